//! Places shared and private memory in the scratch area, so that every address is the host's.

use crate::arguments::area_bytes;
use crate::barriers::Counters;
use crate::gangs::Gangs;
use crate::hosted::call;
use crate::task::{Field, Supplied};
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, Builder, Class, ClusterOp, Diagnostic, Function, InstData, Kernel, Op, Order,
    Ordering, Scope, SideTable, Slot, Space, Symbol, Type, Value, Values,
};
use warpsmith_lower::{Ability, PrivateMemory};
use warpsmith_opt::address::moved;
use warpsmith_opt::has;

/// The scratch area holds the counters, the arguments of a call, each fiber's private memory, and then shared memory.
pub struct Layout {
    slots: SideTable<Slot, Option<u32>>,
    symbols: SideTable<Symbol, Option<u32>>,
    lanes: u32,
    /// One thread's private memory.
    private_bytes: u32,
    /// If set, lanes take turns in private memory in pieces of this size, so that the same element
    /// of an array makes one vector. Otherwise each lane's memory is whole, as a pointer needs.
    granule: Option<u32>,
    private_start: usize,
    shared_start: usize,
    shared_bytes: usize,
    /// What the host's address of the shared memory is rounded up to.
    shared_align: usize,
    cluster_blocks: u32,
    /// Up to the end of the fixed shared memory.
    pub bytes: usize,
}

impl Layout {
    pub fn of(kernel: &Kernel, gangs: &Gangs, private_bytes: u32) -> Result<Self, Diagnostic> {
        refuse_global_variables(kernel)?;
        let slots = PrivateMemory::of(&kernel.body, kernel, 1)?.offsets;
        let private_bytes = private_bytes.next_multiple_of(64);
        let granule = if gangs.lanes > 1 { private_granule(kernel) } else { None };

        let shared = || kernel.symbols.iter().filter(|(_, data)| data.space == Space::Shared);
        let (mut symbols, mut shared_bytes) = (SideTable::default(), 0usize);
        for (symbol, data) in shared().filter(|(_, data)| data.size.is_some()) {
            shared_bytes = shared_bytes.next_multiple_of(data.align as usize);
            symbols[symbol] = Some(shared_bytes as u32);
            shared_bytes += data.size.unwrap_or(0) as usize;
        }
        shared_bytes = shared_bytes
            .next_multiple_of(shared().map(|(_, data)| data.align).fold(64, u32::max) as usize);
        for (symbol, _) in shared().filter(|(_, data)| data.size.is_none()) {
            symbols[symbol] = Some(shared_bytes as u32);
        }
        if shared_bytes > i32::MAX as usize {
            let why = format!("needs {shared_bytes} bytes of shared memory");
            return Err(kernel.refusal(Class::Limit, why));
        }
        let private_start = Counters::BYTES as usize + area_bytes(kernel, gangs.lanes);
        let shared_start =
            private_start + (gangs.fibers() * gangs.lanes) as usize * private_bytes as usize;
        // Only a generic address shows where shared memory lies, and kernels round those up for swizzles.
        let is_shown = has(kernel, |inst| {
            matches!(inst.op, Op::ToGeneric(Space::Shared) | Op::Cluster(ClusterOp::ToGeneric))
        });
        let shared_align = if is_shown {
            shared().map(|(_, data)| data.align).fold(1024, u32::max) as usize
        } else {
            1
        };
        let slack = if is_shown { shared_align } else { 0 };
        let (lanes, bytes) = (gangs.lanes, shared_start + shared_bytes + slack);
        Ok(Self {
            slots,
            symbols,
            lanes,
            private_bytes,
            granule,
            private_start,
            shared_start,
            shared_align,
            shared_bytes,

            cluster_blocks: kernel.cluster.map_or(1, |cluster| cluster.iter().product()),
            bytes,
        })
    }
}

fn walk_all(kernel: &Kernel, mut visit: impl FnMut(&Function, &InstData)) {
    for function in kernel.functions() {
        function.walk(function.body, &mut |_, inst| visit(function, inst));
    }
}

fn refuse_global_variables(kernel: &Kernel) -> Result<(), Diagnostic> {
    let (mut is_linked, mut refusal) = (SideTable::<Symbol, bool>::default(), Ok(()));
    kernel.relocations.iter().for_each(|it| is_linked[it.holder] = true);
    walk_all(kernel, |_, inst| {
        if let Op::SymbolAddress(symbol) = inst.op
            && (kernel.symbols[symbol].space == Space::Global || is_linked[symbol])
        {
            let name = &kernel.symbols[symbol].name;
            let why = format!("uses the global variable `{name}`, which x86 code cannot hold");
            refusal = Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(inst.span)));
        }
    });
    refusal
}

/// The widest element in private memory, if all are aligned and no pointer leads there.
fn private_granule(kernel: &Kernel) -> Option<u32> {
    let mut granule = Some(1);
    walk_all(kernel, |function, inst| match inst.op.access() {
        Some(Access { space: Space::Private, align, .. }) => {
            let size = function.ty(moved(inst)[0]).bytes();
            granule = granule.filter(|_| u32::from(align) >= size).map(|most| size.max(most));
        }
        _ if inst.op == Op::ToGeneric(Space::Private) => granule = None,
        _ => {}
    });
    granule
}

/// The layout, with the addresses that it has in one run.
pub struct Memory<'a> {
    layout: &'a Layout,
    supplied: Supplied,
    shared: Value,
    shared_bytes: Value,
    /// This lane's first byte.
    private: Value,
}

impl<'a> Memory<'a> {
    pub fn new(
        b: &mut Builder,
        layout: &'a Layout,
        supplied: Supplied,
        dynamic_bytes: Value,
    ) -> Self {
        let data = b.kernel_param(supplied.scratch, Type::I64);
        let (fiber, lane) = (b.kernel_param(supplied.fiber, Type::I32), b.lane());
        let step = |b: &mut Builder, base, count, bytes: u32| {
            let count = b.resize(count, Type::I64, false);
            let offset = b.alu_with(Alu::Mul, count, bytes.into());
            b.add(base, offset)
        };
        let first = b.alu_with(Alu::Add, data, layout.private_start as u64);
        let gang = step(b, first, fiber, layout.private_bytes * layout.lanes);
        let slack = layout.shared_align as u64 - 1;
        let past_shared = b.alu_with(Alu::Add, data, layout.shared_start as u64 + slack);
        let dynamic_bytes = b.resize(dynamic_bytes, Type::I64, false);
        Self {
            layout,
            supplied,
            private: step(b, gang, lane, layout.granule.unwrap_or(layout.private_bytes)),
            shared: b.alu_with(Alu::And, past_shared, !slack),
            shared_bytes: b.alu_with(Alu::Add, dynamic_bytes, layout.shared_bytes as u64),
        }
    }

    /// Rewrites an instruction that knows of spaces. It also leaves one value to each access.
    pub fn lower(&self, b: &mut Builder, inst: &InstData) -> Option<Values> {
        let value = match inst.op {
            Op::SlotAddress(slot) => b.i32(self.layout.slots[slot]?),
            Op::SymbolAddress(symbol) => b.i32(self.layout.symbols[symbol]?),
            Op::ToGeneric(space) => self.host_address(b, space, inst.args[0], 1),
            Op::FromGeneric(space) => match self.extent(b, space) {
                Some((start, _)) => {
                    let offset = b.sub(inst.args[0], start);
                    b.resize(offset, Type::I32, false)
                }
                None => inst.args[0],
            },
            Op::IsInSpace(space) => self.is_in(b, space, inst.args[0]),
            Op::Clock(_) => call(b, self.supplied, Field::Clock, &[], &[Type::I64])[0],
            Op::Cluster(op) => self.in_cluster(b, op, &inst.args),
            _ if Ability::of(inst) == Some(Ability::WideAtomics) => {
                return inst.op.access().map(|access| self.guarded(b, access, inst));
            }
            op => return op.access().map(|access| self.access(b, access, inst)),
        };
        Some(smallvec![value])
    }

    /// The blocks of a cluster lie a stride apart, and a cluster address counts from the block's own shared memory.
    fn in_cluster(&self, b: &mut Builder, op: ClusterOp, args: &[Value]) -> Value {
        let [rank, stride] = [Field::Rank, Field::ClusterStride]
            .map(|field| self.supplied.read(b, field, Type::I32));
        let (before, within) = (b.mul(rank, stride), b.alu_with(Alu::Sub, stride, 1));
        match op {
            ClusterOp::Map => {
                let (offset, start) = (b.and(args[0], within), b.mul(args[1], stride));
                let distance = b.sub(start, before);
                b.add(distance, offset)
            }
            ClusterOp::Rank => {
                let from_first = b.add(args[0], before);
                b.alu(Alu::DivU, &[from_first, stride])
            }
            ClusterOp::ToGeneric => self.host_address(b, Space::Shared, args[0], 1),
            ClusterOp::FromGeneric => {
                let offset = b.sub(args[0], self.shared);
                b.resize(offset, Type::I32, false)
            }
            _ => self.is_in_cluster(b, args[0]),
        }
    }

    fn is_in_cluster(&self, b: &mut Builder, address: Value) -> Value {
        let stride = self.supplied.read(b, Field::ClusterStride, Type::I64);
        let rank = self.supplied.read(b, Field::Rank, Type::I32);
        let rank = b.resize(rank, Type::I64, false);
        let (before, within) = (b.mul(rank, stride), b.alu_with(Alu::Sub, stride, 1));
        let (first, all) = (
            b.sub(self.shared, before),
            b.alu_with(Alu::Mul, stride, self.layout.cluster_blocks.into()),
        );
        let from_first = b.sub(address, first);
        let offset = b.and(from_first, within);
        let (is_near, is_shared) =
            (b.alu(Alu::LtU, &[from_first, all]), b.alu(Alu::LtU, &[offset, self.shared_bytes]));
        b.and(is_near, is_shared)
    }

    fn extent(&self, b: &mut Builder, space: Space) -> Option<(Value, Value)> {
        match space {
            Space::Shared => Some((self.shared, self.shared_bytes)),
            Space::Private => Some((self.private, b.i64(self.layout.private_bytes.into()))),
            _ => None,
        }
    }

    fn is_in(&self, b: &mut Builder, space: Space, address: Value) -> Value {
        let Some((start, bytes)) = self.extent(b, space) else {
            let [shared, private] =
                [Space::Shared, Space::Private].map(|other| self.is_in(b, other, address));
            let shared = if self.layout.cluster_blocks > 1 {
                self.is_in_cluster(b, address)
            } else {
                shared
            };
            let elsewhere = b.or(shared, private);

            return b.not(elsewhere);
        };
        let offset = b.sub(address, start);
        b.alu(Alu::LtU, &[offset, bytes])
    }

    fn host_address(&self, b: &mut Builder, space: Space, address: Value, size: u32) -> Value {
        let Some((start, _)) = self.extent(b, space) else { return address };
        let mut offset = address;
        if let (Space::Private, Some(granule)) = (space, self.layout.granule) {
            let within = b.alu_with(
                Alu::And,
                address,
                if size < granule { (granule - 1).into() } else { 0 },
            );
            let whole = b.sub(address, within);
            let spread = b.alu_with(Alu::Mul, whole, self.layout.lanes.into());
            offset = b.add(spread, within);
        }
        // An offset is small, so a small constant in it made nothing wrap. Added last, it costs nothing.
        let is_small = |&(_, bits): &(Value, u64)| Type::I32.signed(bits).abs() < 1 << 30;
        let (offset, last) =
            b.with_constant(Alu::Add, offset).filter(is_small).unwrap_or((offset, 0));
        // Only that of another block of the cluster is negative. A signed one needs no test that lanes do not wrap.
        let offset = b.resize(offset, Type::I64, true);
        let address = b.add(start, offset);
        b.alu_with(Alu::Add, address, Type::I32.signed(last) as u64)
    }

    /// No instruction of ours moves 16 bytes atomically, so all that do share one lock.
    fn guarded(&self, b: &mut Builder, access: Access, inst: &InstData) -> Values {
        let [give_up, take] = [0, 1].map(|operand| b.i64(operand));
        call(b, self.supplied, Field::Guard, &[take], &[]);
        let results = self.access(b, access, inst);
        call(b, self.supplied, Field::Guard, &[give_up], &[]);
        results
    }

    fn access(&self, b: &mut Builder, access: Access, inst: &InstData) -> Values {
        let is_own = matches!(access.space, Space::Shared | Space::Private);
        let space = if access.space == Space::Constant { Space::Constant } else { Space::Global };
        // Every aligned load and store of x86 is atomic, and only we could reorder them.
        let plain = Access { space, align: 1, atomic: None };
        let fence = |b: &mut Builder| {
            if let Some(ordering) = access.atomic.filter(|it| it.order != Order::Relaxed) {
                b.emit(Op::Fence(ordering), &[], &[]);
            }
        };
        let at = |b: &mut Builder, index: usize, ty: Type| {
            let address = b.alu_with(Alu::Add, inst.args[0], (index as u32 * ty.bytes()).into());
            self.host_address(b, access.space, address, ty.bytes())
        };
        let mut results = Values::new();
        match inst.op {
            Op::Load(_) => {
                for (index, &result) in inst.results.iter().enumerate() {
                    let ty = b.ty(result);
                    let address = at(b, index, ty);
                    results.push(b.value(Op::Load(plain), &[address, inst.args[1]], ty));
                }
                fence(b);
            }
            Op::Atomic(op, _) => {
                // One processor runs the whole block, so its own memory needs no lock.
                let scope = if is_own { Scope::Block } else { Scope::Device };
                let atomic = Some(Ordering { order: Order::SeqCst, scope });
                let (ty, mut args) = (b.ty(inst.results[0]), inst.args.clone());
                args[0] = at(b, 0, ty);
                results.push(b.value(
                    Op::Atomic(op, Access { space, atomic, ..access }),
                    &args,
                    ty,
                ));
            }
            _ => {
                for (index, &value) in inst.args[2..].iter().enumerate() {
                    let address = at(b, index, b.ty(value));
                    b.emit(Op::Store(plain), &[address, inst.args[1], value], &[]);
                }
                fence(b);
            }
        }
        results
    }
}
