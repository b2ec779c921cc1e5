//! Which buffer or variable each address was computed from.

use super::{Step, Worklist};
use rustc_hash::FxHashSet;
use warpsmith_ir::{
    Alu, BulkOp, Def, Function, InstData, Kernel, Op, SideTable, Space, Symbol, Value,
};

/// A piece of memory that the kernel names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// The buffer that the parameter with this index points to.
    Param(usize),
    Symbol(Symbol),
    /// Any of the thread's slots.
    Private,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Unreached,
    /// No root went into it. It is a number, or an address that came out of memory.
    Plain,
    Of(Root),
    Mixed,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, known) | (known, Self::Unreached) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

pub struct Origins {
    origins: SideTable<Value, Origin>,
    escaped: FxHashSet<Root>,
}

impl Origins {
    /// For a kernel's body, which has no locals. `is_buffer` tells which of its parameters are roots.
    pub fn of(kernel: &Kernel, is_buffer: impl Fn(usize) -> bool) -> Self {
        let function = &kernel.body;
        let mut this =
            Self { origins: SideTable::beside(&function.values), escaped: FxHashSet::default() };
        for (index, &param) in function.params().iter().enumerate() {
            this.origins[param] =
                if is_buffer(index) { Origin::Of(Root::Param(index)) } else { Origin::Plain };
        }
        let mut work = Worklist::of(function);
        while let Some(step) = work.take() {
            match step {
                Step::Pass { from, to } => {
                    let joined = this.origins[to].join(this.choice(function, from));
                    work.update(&mut this.origins, to, joined);
                }
                Step::Inst { inst, .. } if function[inst].op.regions().is_empty() => {
                    for &result in &function[inst].results {
                        let joined =
                            this.origins[result].join(this.derive(kernel, &function[inst]));
                        work.update(&mut this.origins, result, joined);
                    }
                }
                Step::Inst { .. } => {}
            }
        }
        this.escaped = this.find_escapes(kernel);
        this
    }

    /// The one root that an address can lie in, if that is known.
    pub fn root(&self, address: Value) -> Option<Root> {
        match self.origins[address] {
            Origin::Of(root) => Some(root),
            _ => None,
        }
    }

    /// Whether an address that has no known root may lie in this one.
    pub fn escapes(&self, root: Root) -> bool {
        self.escaped.contains(&root)
    }

    /// What a value adds to a choice among values.
    fn choice(&self, function: &Function, value: Value) -> Origin {
        match function.def(value) {
            Def::Const(_) => Origin::Plain,
            _ => self.origins[value],
        }
    }

    fn operand(&self, function: &Function, value: Value) -> Origin {
        match function.def(value) {
            Def::Undef => Origin::Plain,
            _ => self.choice(function, value),
        }
    }

    fn derive(&self, kernel: &Kernel, inst: &InstData) -> Origin {
        use Origin::*;
        let function = &kernel.body;
        let arg =
            |index: usize| inst.args.get(index).map_or(Plain, |&it| self.operand(function, it));
        let args = || (0..inst.args.len()).map(arg);
        let alu = match inst.op {
            Op::SymbolAddress(symbol) => return Of(Root::Symbol(symbol)),
            Op::SlotAddress(_) => return Of(Root::Private),
            Op::Call(_) => return Mixed,
            Op::ToGeneric(_) | Op::FromGeneric(_) => return arg(0),
            Op::Alu(Alu::Select) => {
                let [then, otherwise] = [1, 2].map(|at| self.choice(function, inst.args[at]));
                return then.join(otherwise);
            }
            _ if inst.op.access().is_some() || function.ty(inst.results[0]).is_bool() => {
                return Plain;
            }
            _ if args().any(|origin| origin == Unreached) => return Unreached,
            _ if args().all(|origin| origin == Plain) => return Plain,
            Op::Alu(alu) => alu,
            _ => return Mixed,
        };
        let mask = inst.args.get(1).and_then(|&arg| function.bits(arg));
        let keeps_top = mask.map(|mask| mask & function.ty(inst.args[0]).sign_bit() != 0);
        match (alu, arg(0), arg(1)) {
            (Alu::Add, Of(root), Plain) | (Alu::Add, Plain, Of(root)) => Of(root),
            (Alu::Sub, Of(root), Plain) => Of(root),
            (Alu::Sub, Of(one), Of(other)) if one == other => Plain,
            // These round an address, or add what its alignment leaves room for.
            (Alu::And, Of(root), Plain) if keeps_top == Some(true) => Of(root),
            (Alu::Or, Of(root), Plain) if keeps_top == Some(false) => Of(root),
            // PTX may hold a 32-bit address in a wider register.
            (Alu::ZeroExtend | Alu::Truncate, Of(root), _) if is_narrow(kernel, root) => Of(root),
            _ => Mixed,
        }
    }

    fn find_escapes(&self, kernel: &Kernel) -> FxHashSet<Root> {
        let function = &kernel.body;
        let mut escaped: FxHashSet<_> =
            kernel.relocations.iter().map(|it| Root::Symbol(it.target)).collect();
        let mut work = Worklist::of(function);
        while let Some(step) = work.take() {
            let is_mixed = |&value: &Value| self.origins[value] == Origin::Mixed;
            let lost = match &step {
                Step::Pass { from, to } if is_mixed(to) => std::slice::from_ref(from),
                Step::Inst { inst, .. } => match &function[*inst] {
                    InstData { op: Op::Call(_), args, .. } => args,
                    InstData { op: Op::Bulk(BulkOp::Replace(..)), args, .. } => &args[1..],
                    InstData { op: Op::Bulk(BulkOp::Post(_)), args, .. } => &args[2..],
                    InstData { op, args, .. } if op.access().is_some() => &args[2..],
                    InstData { op, args, results, .. }
                        if op.regions().is_empty() && results.iter().any(is_mixed) =>
                    {
                        args
                    }
                    _ => continue,
                },
                Step::Pass { .. } => continue,
            };
            escaped.extend(lost.iter().filter_map(|&value| self.root(value)));
        }
        escaped
    }
}

fn is_narrow(kernel: &Kernel, root: Root) -> bool {
    match root {
        Root::Param(_) => false,
        Root::Symbol(symbol) => kernel.symbols[symbol].space == Space::Shared,
        Root::Private => true,
    }
}
