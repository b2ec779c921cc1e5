//! What the warps of one block share.

use crate::address::Shared;
use warpsmith_ir::Kernel;

pub(crate) struct Block {
    /// Its number in the grid, counted with x fastest.
    pub index: u64,
    pub shared: Shared,
    /// How many steps its warps have taken.
    pub steps: u64,
    /// How many of its accesses were out of bounds.
    pub strays: u64,
}

impl Block {
    pub fn new(kernel: &Kernel, dynamic_shared_bytes: u32) -> Self {
        Self { index: 0, shared: Shared::new(kernel, dynamic_shared_bytes), steps: 0, strays: 0 }
    }

    /// Becomes another block of the launch, which saves allocating its shared memory again.
    pub fn restart_as(&mut self, index: u64) {
        self.index = index;
        self.shared.scratch.forget_contents();
        self.steps = 0;
        self.strays = 0;
    }
}
