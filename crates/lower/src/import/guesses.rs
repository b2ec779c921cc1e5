//! CUDA's manual starts a compare-and-swap loop with a plain load. The swap makes up for a stale
//! guess, so we take that load as atomic rather than report its race.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Alu, AtomicOp, Function, Inst, InstData, Local, Op, Order, Ordering, Scope, Space, Value,
};

/// Where a thread keeps a value on its way from the load to the swap.
#[derive(PartialEq, Eq, Hash)]
enum Holder {
    Local(Local),
    /// A private variable, by its address.
    Variable(Value),
}

/// The loads that give a swap its expected value, directly or through copies and masks.
pub struct Guesses(Vec<Inst>);

impl Guesses {
    /// `emulated` has the expected values of the swaps that have no instruction of their own.
    /// `variable` gives one name to all the addresses of a place that is the thread's own.
    pub fn find(
        function: &Function,
        emulated: &[Value],
        variable: impl Fn(Value) -> Option<Value>,
    ) -> Self {
        let mut work = emulated.to_vec();
        for inst in function.insts.values() {
            if let Op::Atomic(AtomicOp::CompareExchange, _) = inst.op {
                work.push(inst.args[2]);
            }
        }
        if work.is_empty() {
            return Self(Vec::new());
        }
        let holder_of = |inst: &InstData| match inst.op {
            Op::Get(local) | Op::Set(local) => Some(Holder::Local(local)),
            Op::Load(_) | Op::Store(_) => variable(inst.args[0]).map(Holder::Variable),
            _ => None,
        };
        let mut held = FxHashMap::<Holder, Vec<Value>>::default();
        for inst in function.insts.values() {
            if let (Op::Set(_) | Op::Store(_), Some(holder)) = (inst.op, holder_of(inst)) {
                held.entry(holder).or_default().extend(inst.args.last());
            }
        }

        let mut seen = FxHashSet::default();
        while let Some(value) = work.pop() {
            let Some(source) = function.source(value) else { continue };
            if !seen.insert(value) {
                continue;
            }
            match (holder_of(source), source.op) {
                (Some(holder), _) => work.extend(held.remove(&holder).unwrap_or_default()),
                (_, Op::Alu(Alu::Bitcast | Alu::And | Alu::Or)) => work.extend(&source.args),
                (_, Op::Alu(Alu::Select)) => work.extend(&source.args[1..]),
                _ => {}
            }
        }
        let is_guess = |inst: &InstData| match (inst.op, &*inst.results) {
            (Op::Load(access), &[value]) => {
                seen.contains(&value)
                    && variable(inst.args[0]).is_none()
                    && !matches!(access.space, Space::Private | Space::Constant)
                    && u32::from(access.align) >= function.ty(value).bytes()
            }
            _ => false,
        };
        Self(function.insts.keys().filter(|&inst| is_guess(&function[inst])).collect())
    }

    pub fn make_atomic(self, function: &mut Function) {
        for load in self.0 {
            if let Some(access) = function[load].op.access_mut()
                && access.atomic.is_none_or(|it| it.scope == Scope::Volatile)
            {
                access.atomic = Some(Ordering { order: Order::Relaxed, scope: Scope::System });
            }
        }
    }
}
