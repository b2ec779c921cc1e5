//! A variable as a linker sees it, whether that writes an object file or fills a device's memory.

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    pub size: usize,
    pub align: u32,
    /// The first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// The symbols whose addresses are added to the words at these offsets.
    pub addresses: Vec<(usize, String)>,
    pub is_exported: bool,
    pub is_read_only: bool,
}

impl Definition {
    pub fn zeros(name: String, size: usize, align: u32) -> Self {
        Self { name, size, align, ..Self::default() }
    }
}
