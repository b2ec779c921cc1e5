//! Addresses, accesses, fences and barriers.

use super::Emitter;
use super::names::identifier;
use super::operand::{Bank, Guard, List, Operand, Vector, signed, stored, unsigned, untyped};
use super::uses::place_in_param;
use std::fmt::{self, Display, Formatter};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Entity, InstData, Op, Order, Ordering, Scope, Slot, Space, Type, Value,
};
use warpsmith_opt::address::split;

pub struct Address<T>(T, i32);

impl<T: Display> Display for Address<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self(base, 0) => write!(f, "[{base}]"),
            Self(base, offset) => write!(f, "[{base}+{offset}]"),
        }
    }
}

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Global | Space::Constant => ".global",
        Space::Shared => ".shared",
        Space::Private => ".local",
        Space::Generic => "",
    }
}

pub fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => ".cta",
        Scope::Device => ".gpu",
        Scope::Cluster => ".cluster",
        Scope::System | Scope::Volatile => ".sys",
    }
}

pub fn vector_name(length: usize) -> &'static str {
    ["", ".v2", ".v4"][length / 2]
}

impl Emitter<'_> {
    pub(super) fn memory(&mut self, inst: &InstData) {
        match inst.op {
            Op::SlotAddress(slot) => {
                let to = self.define(inst.results[0]);
                let name = self.slot_name(slot);
                put!(self, "mov.u32 {to}, {name}");
            }
            Op::SymbolAddress(symbol) => {
                let (to, name) = (self.define(inst.results[0]), self.symbols[symbol].clone());
                put!(self, "mov.{} {to}, {name}", unsigned(self.function.ty(inst.results[0])));
            }
            Op::ToGeneric(space) | Op::FromGeneric(space) => self.cast(space, inst),
            Op::IsInSpace(space) => {
                let (to, from) = (self.define(inst.results[0]), self.register(inst.args[0]));
                put!(self, "isspacep{} {to}, {from}", space_name(space));
            }
            Op::Load(access) => self.load(access, inst),
            Op::Store(access) => {
                let (address, values) = (self.address(inst.args[0]), self.sources(&inst.args[2..]));
                let (guard, ty) = (self.guard(inst), stored(self.function.ty(inst.args[2])));
                let (order, scope) = self.order(access, false, true);
                let (space, vector) = (space_name(access.space), vector_name(values.len()));
                put!(
                    self,
                    "{guard}st{order}{scope}{space}{vector}.{ty} {address}, {}",
                    Vector(&values)
                );
            }
            Op::Atomic(op, access) => self.atomic(op, access, inst),
            Op::Fence(Ordering { order: Order::Relaxed, .. }) => {}
            Op::Fence(Ordering { order, scope }) => {
                let order = if order == Order::SeqCst { "sc" } else { "acq_rel" };
                put!(self, "fence.{order}{}", scope_name(scope));
            }
            // Unlike `bar.sync`, this does not claim that every thread of the block comes here, so
            // it is sound after some have ended. ptxas finds out for itself when they all do.
            Op::Barrier => put!(self, "barrier.sync 0"),
            Op::AsyncCopy { bytes } => {
                let (to, from) = (self.address(inst.args[0]), self.address(inst.args[1]));
                let (cache, read) =
                    (if bytes == 16 { "cg" } else { "ca" }, self.source(inst.args[2]));
                put!(self, "cp.async.{cache}.shared.global {to}, {from}, {bytes}, {read}");
            }
            Op::AsyncCommit => put!(self, "cp.async.commit_group"),
            Op::AsyncWait { pending } => put!(self, "cp.async.wait_group {pending}"),
            _ => self.refuse(inst),
        }
    }

    pub(super) fn slot_name(&self, slot: Slot) -> String {
        format!("$local{}_{}", slot.index(), identifier(&self.function.slots[slot].name))
    }

    fn cast(&mut self, space: Space, inst: &InstData) {
        let from = self.register(inst.args[0]);
        if let Space::Global | Space::Constant = space {
            self.operands[inst.results[0]] = Some(from);
            return;
        }
        let (to, wide) = (self.define(inst.results[0]), self.temporary(Bank::Long));
        if let Op::ToGeneric(_) = inst.op {
            put!(self, "cvt.u64.u32 {wide}, {from}");
            put!(self, "cvta{}.u64 {to}, {wide}", space_name(space));
        } else {
            put!(self, "cvta.to{}.u64 {wide}, {from}", space_name(space));
            put!(self, "cvt.u32.u64 {to}, {wide}");
        }
    }

    fn address(&mut self, address: Value) -> Address<Operand> {
        let (base, offset) = split(self.function, address);
        Address(self.register(base), offset)
    }

    /// The guard of an access, whose results are set to the zeros that they are if it is off.
    fn guard(&mut self, inst: &InstData) -> Guard {
        if self.function.bits(inst.args[1]) == Some(1) {
            return Guard(None);
        }
        for &result in &inst.results {
            let to = self.immediate(result);
            self.copy(to, Operand::Immediate(to.bank(), 0));
        }
        Guard(Some(self.source(inst.args[1])))
    }

    /// The qualifiers of an atomic access. One that is sequentially consistent is a fence and then
    /// an access that acquires and releases.
    fn order(&mut self, access: Access, reads: bool, writes: bool) -> (&'static str, &'static str) {
        let is_shared = !matches!(access.space, Space::Private | Space::Constant);
        let Some(Ordering { order, scope }) = access.atomic.filter(|_| is_shared) else {
            return ("", "");
        };
        if scope == Scope::Volatile {
            return (".volatile", "");
        }
        if order == Order::SeqCst {
            put!(self, "fence.sc{}", scope_name(scope));
        }
        let acquires = reads && !matches!(order, Order::Relaxed | Order::Release);
        let releases = writes && !matches!(order, Order::Relaxed | Order::Acquire);
        let order = [[".relaxed", ".release"], [".acquire", ".acq_rel"]];
        (order[usize::from(acquires)][usize::from(releases)], scope_name(scope))
    }

    fn load(&mut self, access: Access, inst: &InstData) {
        let results = self.define_all(&inst.results);
        let (to, guard) = (Vector(&results), self.guard(inst));
        let (vector, ty) = (vector_name(results.len()), stored(self.function.ty(inst.results[0])));
        if let Some((param, offset)) = place_in_param(self.kernel, inst) {
            let address = Address(self.params[param].clone(), offset);
            return put!(self, "{guard}ld.param{vector}.{ty} {to}, {address}");
        }
        let address = self.address(inst.args[0]);
        let (order, scope) = self.order(access, true, false);
        let space =
            if access.space == Space::Constant { ".global.nc" } else { space_name(access.space) };
        put!(self, "{guard}ld{order}{scope}{space}{vector}.{ty} {to}, {address}");
    }

    /// Never `red`, even if the result is unused: a later fence would not make that an acquire.
    fn atomic(&mut self, op: AtomicOp, access: Access, inst: &InstData) {
        let ty = self.function.ty(inst.results[0]);
        let (name, ty) = match op {
            AtomicOp::Exchange => ("exch", untyped(ty)),
            AtomicOp::CompareExchange => ("cas", untyped(ty)),
            AtomicOp::Update(alu) => combiner(alu, ty),
        };
        let (to, address) = (self.define(inst.results[0]), self.address(inst.args[0]));
        let (operands, guard) = (self.sources(&inst.args[2..]), self.guard(inst));
        let ((order, scope), space) = (self.order(access, true, true), space_name(access.space));
        put!(
            self,
            "{guard}atom{order}{scope}{space}.{name}.{ty} {to}, {address}, {}",
            List(&operands)
        );
    }
}

/// The operation and the type by which `atom` and `redux` name an opcode.
pub fn combiner(alu: Alu, ty: Type) -> (&'static str, &'static str) {
    match alu {
        Alu::And => ("and", untyped(ty)),
        Alu::Or => ("or", untyped(ty)),
        Alu::Xor => ("xor", untyped(ty)),
        Alu::MinS => ("min", signed(ty)),
        Alu::MaxS => ("max", signed(ty)),
        Alu::MinU => ("min", unsigned(ty)),
        Alu::MaxU => ("max", unsigned(ty)),
        _ => ("add", unsigned(ty)),
    }
}
