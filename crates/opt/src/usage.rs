//! What a kernel really uses of a launch and of its module, once its dead code is gone.

use crate::address::moved;
use crate::analysis::{Floats, Origins, Reach, Root};
use crate::pipeline::expose_addresses;
use rustc_hash::FxHashMap;
use warpsmith_ir::{BulkOp, Function, InstData, Kernel, Op, Space, Special, Symbol, Type, Value};

pub struct Usage {
    /// It looks at its thread's place in the block, at the block's size, or at its warp.
    pub uses_block: bool,
    pub uses_dynamic_shared: bool,
    named: FxHashMap<Root, Accesses>,
    /// Those to global memory whose root is not known.
    unknown: Accesses,
    /// Missing if the kernel's calls cannot be inlined, so that no root is known.
    origins: Option<Origins>,
}

/// What some accesses have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accesses {
    pub exist: bool,
    /// One writes, or expects that another may.
    pub may_write: bool,
    /// The type of float that each of them moves.
    pub float: Option<Type>,
    /// Each moves several values that are not computed with, as a copy of any data may.
    pub are_wide_copies: bool,
    /// One moves a float of which only the bits are used, as they may be for an integer.
    pub takes_bits: bool,
    /// Each stores constants that may be floats, which compilers write as integers.
    are_constants: bool,
}

/// Whether it is a constant, and no small integer other than zero.
fn may_be_float_constant(function: &Function, value: Value) -> bool {
    let Some(bits) = function.bits(value) else { return false };
    let width = function.ty(value).bits();
    width >= 16 && (bits == 0 || bits >> (width - 9) != 0)
}

impl Accesses {
    fn join(self, other: Self) -> Self {
        match (self.exist, other.exist) {
            (_, false) => self,
            (false, _) => other,
            _ => Self {
                exist: true,
                may_write: self.may_write || other.may_write,
                float: match (self.are_constants, other.are_constants) {
                    (true, _) => other.float,
                    (_, true) => self.float,
                    _ => self.float.filter(|_| self.float == other.float),
                },
                are_constants: self.are_constants && other.are_constants,
                are_wide_copies: self.are_wide_copies && other.are_wide_copies,
                takes_bits: self.takes_bits || other.takes_bits,
            },
        }
    }

    /// Those of a copy, which moves data of any type.
    fn of_bytes(may_write: bool) -> Self {
        Self { exist: true, may_write, ..Self::default() }
    }

    fn of(function: &Function, inst: &InstData, reach: Reach, floats: &mut Floats) -> Self {
        let Some(access) = inst.op.access() else { return Self::of_bytes(reach.writes) };
        let values = moved(inst);
        let float = floats.float(values[0]);
        Self {
            exist: true,
            may_write: reach.writes || access.atomic.is_some(),
            float: float.filter(|_| values.iter().all(|&it| floats.float(it) == float)),
            are_wide_copies: values.len() > 1
                && !values.iter().any(|&it| floats.is_computed_with(it)),
            takes_bits: values.iter().any(|&it| floats.is_taken_as_bits(it)),
            are_constants: float.is_none()
                && values.iter().all(|&it| may_be_float_constant(function, it)),
        }
    }
}

impl Usage {
    /// Takes unoptimised IR. `is_buffer` tells which of its parameters get buffers.
    pub fn of(mut kernel: Kernel, is_buffer: impl Fn(usize) -> bool) -> Self {
        let is_flat = expose_addresses(&mut kernel).is_ok() && kernel.callees.is_empty();
        let mut usage = Self {
            uses_block: false,
            uses_dynamic_shared: false,
            named: FxHashMap::default(),
            unknown: Accesses::default(),
            origins: is_flat.then(|| Origins::of(&kernel, is_buffer)),
        };
        // A kernel may reach shared memory by bare numbers, and then names no variable.
        let is_all_dynamic =
            !kernel.symbols.values().any(|it| it.space == Space::Shared && it.size.is_some());
        for function in kernel.functions() {
            let mut floats = Floats::of(function);
            function.walk(function.body, &mut |_, inst| {
                usage.note_launch(&kernel, inst.op);
                if let Op::Bulk(BulkOp::Copy(copy)) = inst.op
                    && copy.is_tensor()
                {
                    usage.unknown = usage.unknown.join(Accesses::of_bytes(!copy.writes_shared()));
                }
                for reach in Reach::of(inst) {
                    usage.uses_dynamic_shared |= is_all_dynamic && reach.space == Space::Shared;
                    usage.note_access(reach, Accesses::of(function, inst, reach, &mut floats));
                }
            });
        }
        usage
    }

    fn note_launch(&mut self, kernel: &Kernel, op: Op) {
        match op {
            Op::Special(Special::ThreadIdx(_) | Special::BlockDim(_) | Special::LaneId)
            | Op::NamedBarrier(_)
            | Op::Warp(_) => self.uses_block = true,
            Op::Special(Special::DynamicSharedBytes) => self.uses_dynamic_shared = true,
            Op::SymbolAddress(symbol) if kernel.symbols[symbol].size.is_none() => {
                self.uses_dynamic_shared = true;
            }
            _ => {}
        }
    }

    fn note_access(&mut self, reach: Reach, access: Accesses) {
        let all = match self.origins.as_ref().and_then(|it| it.root(reach.address)) {
            Some(root) => self.named.entry(root).or_default(),
            None if reach.may_be_global() => &mut self.unknown,
            None => return,
        };
        *all = all.join(access);
    }

    /// All the accesses that may reach the buffer of a parameter.
    pub fn of_buffer(&self, index: usize) -> Accesses {
        self.of_root(Root::Param(index))
    }

    /// Whether the kernel may write a variable, or give its address to another that might.
    pub fn may_change(&self, symbol: Symbol) -> bool {
        let root = Root::Symbol(symbol);
        self.escapes(root) || self.of_root(root).may_write
    }

    /// Whether each access to the buffer of a parameter is known for one.
    pub fn is_traced(&self, index: usize) -> bool {
        !self.escapes(Root::Param(index))
    }

    fn of_root(&self, root: Root) -> Accesses {
        let named = self.named.get(&root).copied().unwrap_or_default();
        if self.escapes(root) { named.join(self.unknown) } else { named }
    }

    fn escapes(&self, root: Root) -> bool {
        self.origins.as_ref().is_none_or(|origins| origins.escapes(root))
    }
}
