//! The host's side: reading what kernels left in a report buffer.
//!
//! A kernel with raw pointers can overwrite the buffer, so nothing read from it is trusted.

use super::{CURSOR, HEADER_BYTES, LAST_RESORT, MAX_FIELDS, MAX_RECORD_BYTES, PRINT_BYTES};
use warpsmith_ir::{Class, Diagnostic, Hidden, Kernel, Location, MessageData};

/// One check or print in the source.
#[derive(Clone, Debug)]
pub struct Site {
    /// `None` for a print.
    pub class: Option<Class>,
    pub message: MessageData,
    pub location: Option<Location>,
}

/// What the host needs to launch one kernel with a report buffer, and to read its records.
#[derive(Debug)]
pub struct Sites {
    kernel: String,
    sites: Vec<Site>,
    buffer_offset: usize,
    tag_offset: usize,
}

impl Sites {
    pub(super) fn new(kernel: &Kernel, sites: Vec<Site>) -> Self {
        let [buffer_offset, tag_offset] = [Hidden::Report, Hidden::Tag]
            .map(|hidden| kernel.hidden_offset(hidden).expect("it has just been added") as usize);
        Self { kernel: kernel.name.clone(), sites, buffer_offset, tag_offset }
    }

    /// The size of the argument block, with the hidden parameters.
    pub fn argument_bytes(&self) -> usize {
        self.tag_offset + 4
    }

    /// Writes the hidden arguments. A [`Header`] takes `tag` as an index into its `kernels`.
    pub fn fill(&self, arguments: &mut [u8], buffer: u64, tag: u32) {
        arguments[self.buffer_offset..][..8].copy_from_slice(&buffer.to_le_bytes());
        arguments[self.tag_offset..][..4].copy_from_slice(&tag.to_le_bytes());
    }

    /// Whether the kernel has nothing to report, whatever it is given.
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }
}

/// A copy of the start of a report buffer.
pub struct Header(pub [u8; HEADER_BYTES]);

impl Header {
    pub const CLEAR: Self = Self([0; HEADER_BYTES]);

    /// Whether no kernel has faulted or printed.
    pub fn is_clear(&self) -> bool {
        !self.has_fault() && self.reserved() == 0
    }

    /// The first fault, if there was one.
    pub fn fault(&self, kernels: &[&Sites]) -> Option<Diagnostic> {
        self.has_fault().then(|| match Record::read(self.fault_record(), kernels) {
            Some(Record { kernel, site: site @ Site { class: Some(class), .. }, text, .. }) => {
                let text = String::from_utf8_lossy(&text);
                Diagnostic::error(*class, format!("{text}, in kernel `{kernel}`"))
                    .at(site.location.clone())
            }
            _ => Diagnostic::error(Class::Bounds, "a kernel wrote outside its buffers"),
        })
    }

    /// The tag of the kernel that faulted.
    pub fn fault_tag(&self) -> u32 {
        u32::from_le_bytes(self.fault_record().as_chunks().0[1])
    }

    /// How many of the bytes after the header [`prints`](Self::prints) needs.
    pub fn print_bytes(&self) -> usize {
        self.reserved().min((PRINT_BYTES + MAX_RECORD_BYTES) as u64) as usize
    }

    /// What kernels printed, and an error if some of it was lost.
    pub fn prints(&self, records: &[u8], kernels: &[&Sites]) -> (String, Option<Diagnostic>) {
        let mut text = Vec::new();
        let mut start = 0;
        while start < PRINT_BYTES
            && let Some(record) = records.get(start..).and_then(|rest| Record::read(rest, kernels))
        {
            text.extend(record.text);
            start += record.bytes;
        }
        let loss = (self.reserved() > start as u64).then(|| {
            let message = format!(
                "some of what kernels printed was lost: a device keeps {} MiB between waits",
                PRINT_BYTES >> 20
            );
            Diagnostic::error(Class::Limit, message).help("print from fewer threads")
        });
        (String::from_utf8_lossy(&text).into_owned(), loss)
    }

    fn has_fault(&self) -> bool {
        self.fault_record()[..8] != [0; 8]
    }

    fn fault_record(&self) -> &[u8] {
        if self.0[..8] != [0; 8] { &self.0 } else { &self.0[LAST_RESORT..] }
    }

    fn reserved(&self) -> u64 {
        u64::from_le_bytes(self.0[CURSOR..].as_chunks().0[0])
    }
}

struct Record<'a> {
    kernel: &'a str,
    site: &'a Site,
    text: Vec<u8>,
    bytes: usize,
}

impl<'a> Record<'a> {
    fn read(bytes: &[u8], kernels: &[&'a Sites]) -> Option<Self> {
        let (&first, words) = bytes.as_chunks().0.split_first()?;
        let first = u64::from_le_bytes(first);
        let sites = *kernels.get((first >> 32) as usize)?;
        let site = sites.sites.get((first as u32).checked_sub(1)? as usize)?;
        let count = site.message.fields().count().min(MAX_FIELDS);
        let fields: Vec<_> = words.get(..count)?.iter().copied().map(u64::from_le_bytes).collect();
        let text = site.message.render_bytes(&fields);
        Some(Self { kernel: &sites.kernel, site, text, bytes: 8 * (1 + count) })
    }
}
