//! What the compiler adds to a kernel for its own ends, so that a later pass can find it again.

use crate::{ParamKind, Type};

/// A parameter that the source does not declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hidden {
    /// The buffer for faults and prints.
    Report,
    /// Tells which kernel wrote a record of that buffer.
    Tag,
    /// The word for faults, where there is no such buffer.
    Fault,
    /// The sizes of buffers, for checks that the source lacks.
    Bounds,
    /// The addresses of the module's variables.
    Variables,
    /// A copy of the kernel's constant symbols.
    Tables,
    /// How many blocks along x precede this dispatch.
    FirstBlock,
    /// How many the whole launch has.
    Blocks,
    /// The range of blocks that a processor is to run, with the launch's shape.
    Task,
    /// That processor's memory for the block.
    Scratch,
    /// The number of the gang that runs in this frame.
    Fiber,
}

impl Hidden {
    pub const fn declaration(self) -> (ParamKind, Type) {
        let (align, writable) = match self {
            Self::Tag | Self::FirstBlock | Self::Blocks | Self::Fiber => {
                return (ParamKind::Scalar, Type::I32);
            }
            Self::Fault => return (ParamKind::Scalar, Type::I64),
            Self::Bounds | Self::Variables => (8, false),
            Self::Tables => (256, false),
            Self::Report | Self::Task => (8, true),
            Self::Scratch => (64, true),
        };
        (ParamKind::Buffer { align, writable }, Type::I64)
    }
}

/// Why the compiler made a message of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Its check looks for another thread's fault. A thread that fails it ends, and records nothing.
    Poll,
    /// Its check is made only as the thread ends.
    Deferred,
    /// For a device whose lanes run in step, to report a lock that never comes free.
    StuckLock,
    /// For a device on which one warp may starve another.
    StuckWait,
    /// For a matrix operation in a warp that has lost a lane.
    ShortWarp,
    /// For recursion that has used up the stack.
    DeepCalls,
    /// Its check always holds, and guards a recursive call that may never be reached. Where recursion
    /// cannot run, the check fails instead, so that the kernel need not be refused.
    Recursion,
}
