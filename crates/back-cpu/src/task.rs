//! `struct task`, which tells a kernel's code what to run.

use warpsmith_ir::{Access, Alu, Builder, Hidden, Kernel, Space, Type, Value};

/// Each is its offset.
#[derive(Clone, Copy)]
pub enum Field {
    FirstBlock = 0,
    EndBlock = 8,
    Grid = 16,
    Block = 28,
    DynamicSharedBytes = 40,
    // Only hosted code reads the rest.
    /// The block's rank in its cluster.
    Rank = 44,
    /// A power of two: how far apart the scratch memory of a cluster's blocks lies.
    ClusterStride = 48,
    /// An `i32` for each warp of the cluster: how often it has arrived at the cluster's barrier.
    Arrivals = 56,
    Workspace = 64,
    /// The host's functions, each of which takes the task first.
    Pause = 72,
    Allocate = 80,
    Free = 88,
    Clock = 96,
    /// Takes the lock of the atomic accesses of 16 bytes if it is passed 1, and gives it up if 0.
    Guard = 104,
}

/// `index` counts values of the type from the field's start.
pub fn read(b: &mut Builder, task: Value, field: Field, index: u64, ty: Type) -> Value {
    let address = b.alu_with(Alu::Add, task, field as u64 + index * u64::from(ty.bytes()));
    b.load(ty, Access::new(Space::Constant, ty.bytes()), address)
}

/// The places of the three parameters that the prologue supplies.
#[derive(Clone, Copy)]
pub struct Supplied {
    pub task: usize,
    /// The scratch memory that lies past the frames.
    pub scratch: usize,
    pub fiber: usize,
}

impl Supplied {
    /// Appends them, unless the kernel has them.
    pub fn of(kernel: &mut Kernel) -> Self {
        let [task, scratch, fiber] = [Hidden::Task, Hidden::Scratch, Hidden::Fiber].map(|hidden| {
            kernel.hidden_index(hidden).unwrap_or_else(|| {
                kernel.add_hidden(hidden);
                kernel.params.len() - 1
            })
        });
        Self { task, scratch, fiber }
    }

    pub fn read(self, b: &mut Builder, field: Field, ty: Type) -> Value {
        let task = b.kernel_param(self.task, Type::I64);
        read(b, task, field, 0, ty)
    }
}
