//! What a kernel needs of a launch, beyond its signature. It serves the command, and is not stable.

pub use super::element::Element;
use warpsmith_ir::Kernel;

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// It looks at its thread's place in the block, at the block's size, or at its warp.
    pub uses_block: bool,
    pub uses_dynamic_shared: bool,
    /// One for each parameter.
    pub buffers: Vec<BufferUsage>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BufferUsage {
    /// The type that the source gives its elements.
    pub declared: Option<Element>,
    /// The type of float that every access to it moves.
    pub accessed: Option<Element>,
    /// Each access moves several values that are not computed with, as a copy of any data may.
    pub is_only_copied: bool,
    /// Some of those floats are only used for their bits, as they may be for integers.
    pub is_taken_as_bits: bool,
    pub is_touched: bool,
    /// On a device that confines kernels, every access to it is checked against its bounds.
    pub is_traced: bool,
}

impl Usage {
    pub(super) fn of(kernel: Kernel, declared: &[Option<Element>], buffers: &[bool]) -> Self {
        let has_one_thread = kernel.max_threads == Some(1);
        let found = warpsmith_opt::Usage::of(kernel, |index| buffers.get(index) == Some(&true));
        let buffer = |(index, &declared)| {
            let accesses = found.of_buffer(index);
            BufferUsage {
                declared,
                accessed: accesses.float.map(Element::of_float),
                is_only_copied: accesses.are_wide_copies,
                is_taken_as_bits: accesses.takes_bits,
                is_touched: accesses.exist,
                is_traced: found.is_traced(index),
            }
        };
        Self {
            uses_block: found.uses_block && !has_one_thread,
            uses_dynamic_shared: found.uses_dynamic_shared,
            buffers: declared.iter().enumerate().map(buffer).collect(),
        }
    }
}
