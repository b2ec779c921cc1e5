//! Buffers around which the hardware stands guard, for native code that checks no bounds.

use crate::{Error, Result};
use memmap2::{MmapOptions, MmapRaw};

/// As far as a varying index of ISPC reaches.
const MARGIN: usize = 2 << 30;
/// A multiple of every size of page.
const GRAIN: usize = 64 << 10;

/// Zeroed memory that ends at the end of a page, between two stretches that cannot be touched.
///
/// Its start is aligned only as its size is. The bytes from the start of the page up to it hold a
/// pattern, since the hardware cannot watch those.
#[derive(Debug)]
pub struct Fenced {
    mapping: MmapRaw,
    slack: usize,
}

impl Fenced {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        let lacking = || Error::OutOfMemory { bytes };
        let open = bytes.checked_next_multiple_of(GRAIN).ok_or_else(lacking)?;
        // The margins are only addresses, so they must not count against what the system can commit.
        let mapping =
            MmapOptions::new().len(open.saturating_add(2 * MARGIN)).no_reserve_swap().map_anon();
        let mut fenced =
            Self { mapping: mapping.map_err(|_| lacking())?.into(), slack: open - bytes };
        for start in [0, MARGIN + open] {
            let margin = fenced.mapping.as_mut_ptr().wrapping_add(start);
            // SAFETY: these are whole pages of our own mapping, and nothing refers to them.
            if unsafe { libc::mprotect(margin.cast(), MARGIN, libc::PROT_NONE) } != 0 {
                return Err(lacking());
            }
        }
        // SAFETY: nobody has the address yet.
        unsafe { fenced.renew_pattern() };
        Ok(fenced)
    }

    pub fn address(&self) -> u64 {
        (self.first_open().expose_provenance() + self.slack) as u64
    }

    /// Writes the pattern before the memory, and says whether it was there already.
    ///
    /// # Safety
    ///
    /// No code that has the address may be running.
    pub unsafe fn renew_pattern(&mut self) -> bool {
        // SAFETY: the slack lies between the margins, and the caller promises that it is not in use.
        let slack = unsafe { std::slice::from_raw_parts_mut(self.first_open(), self.slack) };
        let mut was_intact = true;
        for (byte, wanted) in slack.iter_mut().zip(self.pattern()) {
            was_intact &= std::mem::replace(byte, wanted) == wanted;
        }
        was_intact
    }

    fn first_open(&self) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(MARGIN)
    }

    /// It differs among buffers, so that a copy from one's slack to another's shows. As floats its
    /// words are small, so that adding to one shows too.
    fn pattern(&self) -> impl Iterator<Item = u8> + use<> {
        let page = (self.first_open().addr() / 4096) as u32;
        let word = page.wrapping_mul(0x9e37_79b9) >> 8 | 0xa501_0101;
        word.to_le_bytes().into_iter().cycle()
    }
}
