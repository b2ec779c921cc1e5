//! A thread's slots, laid end to end.

use warpsmith_ir::limits::MAX_PRIVATE_BYTES;
use warpsmith_ir::{Class, Diagnostic, Function, Kernel, Op, SideTable, Slot};

pub struct PrivateMemory {
    /// `None` for a slot that nothing uses.
    pub offsets: SideTable<Slot, Option<u32>>,
    pub bytes: u32,
}

impl PrivateMemory {
    /// Refuses a function of the kernel that needs too much. It does the work of this many threads.
    pub fn of(function: &Function, kernel: &Kernel, threads: u32) -> Result<Self, Diagnostic> {
        let (mut offsets, mut end) = (SideTable::default(), 0u64);
        function.walk(function.body, &mut |_, inst| {
            if let Op::SlotAddress(slot) = inst.op
                && Option::is_none(&offsets[slot])
            {
                end = end.next_multiple_of(function.slots[slot].align.into());
                offsets[slot] = Some(end as u32);
                end += u64::from(function.slots[slot].size);
            }
        });
        Self::within_limit(kernel, end / u64::from(threads))?;
        Ok(Self { offsets, bytes: end as u32 })
    }

    /// Gives back a thread's bytes, unless they are too many.
    pub fn within_limit(kernel: &Kernel, each: u64) -> Result<u32, Diagnostic> {
        if each > MAX_PRIVATE_BYTES.into() {
            let why = format!(
                "needs {each} bytes of private memory a thread; the most is {MAX_PRIVATE_BYTES}"
            );
            return Err(kernel.refusal(Class::Limit, why));
        }
        Ok(each as u32)
    }
}
