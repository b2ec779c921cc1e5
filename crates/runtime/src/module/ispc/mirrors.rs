//! The host's copies of a device's allocations, each made when the host's code first touches it.

use crate::{Error, Result, Stream};
use std::collections::BTreeMap;
use std::ops::Range;

/// By the addresses at which they start.
#[derive(Default)]
pub(super) struct Mirrors(BTreeMap<u64, Mirror>);

#[derive(Default)]
struct Mirror {
    /// Where it ends on the device, and how far the copy is from there.
    window: [u64; 2],
    /// Words, since the code may use atomics on them.
    copy: Vec<u64>,
    is_current: bool,
    is_changed: bool,
}

impl Mirrors {
    /// The range must stay allocated while it is here. Those that it overlaps may not have been reached.
    pub fn add(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some((&other, mirror)) =
            self.0.range(..end).next_back().filter(|(_, it)| it.window[0] > start)
        {
            (start, end) = (start.min(other), end.max(mirror.window[0]));
            self.0.remove(&other);
        }
        if start < end {
            self.0.insert(start, Mirror { window: [end, 0], ..Mirror::default() });
        }
    }

    pub fn remove(&mut self, start: u64) {
        self.0.remove(&start);
    }

    /// The window of the allocation that holds these bytes, which is good until the next change here.
    pub fn reach(
        &mut self,
        stream: &Stream,
        address: u64,
        bytes: u64,
        writes: bool,
    ) -> Result<Option<*const [u64; 2]>> {
        let holds =
            |mirror: &Mirror| address.checked_add(bytes).is_some_and(|end| end <= mirror.window[0]);
        let Some((&start, mirror)) =
            self.0.range_mut(..=address).next_back().filter(|(_, it)| holds(it))
        else {
            return Ok(None);
        };
        if !mirror.is_current {
            let bytes = (mirror.window[0] - start) as usize;
            if mirror.copy.is_empty() {
                let lacking =
                    |()| Error::from_driver(warpsmith_driver::Error::OutOfMemory { bytes });
                mirror.copy = bytemuck::try_zeroed_vec(bytes.div_ceil(8)).map_err(lacking)?;
            }
            // SAFETY: the range is allocated, as `add` requires.
            unsafe {
                stream.read(start, &mut bytemuck::cast_slice_mut(&mut mirror.copy)[..bytes])
            }?;
            mirror.window[1] =
                (mirror.copy.as_mut_ptr().expose_provenance() as u64).wrapping_sub(start);
            mirror.is_current = true;
        }
        mirror.is_changed |= writes;
        Ok(Some(&raw const mirror.window))
    }

    /// Writes back what has changed, and takes it that the device will change anything.
    pub fn flush(&mut self, stream: &Stream) -> Result<()> {
        for (&start, mirror) in &mut self.0 {
            mirror.is_current = false;
            if std::mem::take(&mut mirror.is_changed) {
                let bytes =
                    &bytemuck::cast_slice(&mirror.copy)[..(mirror.window[0] - start) as usize];
                // SAFETY: the range is allocated, as `add` requires.
                unsafe { stream.write(start, bytes) }?;
            }
        }
        Ok(())
    }
}
