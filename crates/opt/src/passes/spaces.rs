//! Finds the space that a generic address points into, and accesses that space directly.

use crate::analysis::{Step, Worklist};
use crate::rewrite;
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, Builder, Def, Function, InstData, Kernel, Op, ParamKind, SideTable, Space, Type,
    Value,
};

pub fn infer_address_spaces(kernel: &mut Kernel) {
    kernel.edit_functions(|function, kernel| infer(function, kernel));
}

fn infer(function: &mut Function, kernel: &Kernel) {
    let is_generic = |inst: &InstData| match inst.op {
        Op::IsInSpace(_) | Op::FromGeneric(Space::Shared | Space::Private) => true,
        op => op.access().is_some_and(|access| access.space == Space::Generic),
    };
    if !function.has(is_generic) {
        return;
    }
    let mut inference =
        Inference { spaces: solve(function, kernel), offsets: SideTable::default() };
    rewrite(function, |b, inst| {
        if !is_generic(inst) {
            inference.follow(b, inst);
            return None;
        }
        let address = inst.args[0];
        let space = inference.space(address)?;
        let mut op = inst.op;
        match op {
            Op::IsInSpace(asked) => return Some(smallvec![b.bool(asked == writable(space))]),
            Op::FromGeneric(asked) => {
                return (asked == space)
                    .then(|| smallvec![inference.address_in(b, space, address)]);
            }
            // No other thread sees it.
            Op::Load(access) | Op::Store(access) if space == Space::Private => {
                *op.access_mut()? = Access { space, atomic: None, ..access }
            }
            Op::Load(_) => op.access_mut()?.space = space,
            _ => op.access_mut()?.space = writable(space),
        }
        let mut args = inst.args.clone();
        args[0] = inference.address_in(b, space, address);
        let types = b.types(&inst.results);
        Some(b.results_of(op, &args, &types))
    });
}

/// Removes conversions that change no bits, once inference has no more use for them.
pub fn drop_space_hints(function: &mut Function) {
    rewrite(function, |_, inst| match inst.op {
        Op::ToGeneric(space) | Op::FromGeneric(space) if is_global(space) => {
            Some(inst.args.clone())
        }
        _ => None,
    });
}

fn is_global(space: Space) -> bool {
    matches!(space, Space::Global | Space::Constant)
}

fn writable(space: Space) -> Space {
    if space == Space::Constant { Space::Global } else { space }
}

/// `None` is a value that is undefined or not reached yet, and `Generic` is
/// one of which nothing is known.
type Spaces = SideTable<Value, Option<Space>>;

fn join(a: Option<Space>, b: Option<Space>) -> Option<Space> {
    match (a, b) {
        (None, other) | (other, None) => other,
        (Some(a), Some(b)) if a == b => Some(a),
        (Some(a), Some(b)) if is_global(a) && is_global(b) => Some(Space::Global),
        _ => Some(Space::Generic),
    }
}

fn solve(function: &Function, kernel: &Kernel) -> Spaces {
    let mut spaces = Spaces::beside(&function.values);
    for (index, &value) in function.params().iter().enumerate() {
        spaces[value] = Some(match kernel.params_of(function).get(index).map(|param| param.kind) {
            Some(ParamKind::Buffer { .. }) => Space::Global,
            Some(ParamKind::Bytes { .. }) => Space::Constant,
            _ => Space::Generic,
        });
    }
    let mut work = Worklist::of(function);
    while let Some(step) = work.take() {
        match step {
            Step::Pass { from, to } => {
                let joined = join(spaces[to], merged(function, &spaces, from));
                work.update(&mut spaces, to, joined);
            }
            Step::Inst { inst, .. } if function[inst].op.regions().is_empty() => {
                for &result in &function[inst].results {
                    let space = space_of(function, kernel, &spaces, &function[inst]);
                    work.update(&mut spaces, result, space);
                }
            }
            Step::Inst { .. } => {}
        }
    }
    spaces
}

/// What a value adds to a choice among values.
fn merged(function: &Function, spaces: &Spaces, value: Value) -> Option<Space> {
    match function.def(value) {
        Def::Undef => None,
        Def::Const(_) => Some(Space::Generic),
        _ => spaces[value],
    }
}

fn space_of(
    function: &Function,
    kernel: &Kernel,
    spaces: &Spaces,
    inst: &InstData,
) -> Option<Space> {
    let arg = |index: usize| merged(function, spaces, inst.args[index]);
    Some(match inst.op {
        Op::ToGeneric(space) => space,
        Op::FromGeneric(space) if is_global(space) => space,
        Op::SymbolAddress(symbol) if is_global(kernel.symbols[symbol].space) => {
            kernel.symbols[symbol].space
        }
        Op::Alu(Alu::Select) => return join(arg(1), arg(2)),
        Op::Alu(Alu::Add) => match (arg(0), arg(1)) {
            (Some(Space::Generic), Some(space)) | (Some(space), Some(Space::Generic)) => space,
            _ => Space::Generic,
        },
        // Less an address, an address is a distance.
        Op::Alu(Alu::Sub) if is_distance(function, inst.args[1]) => arg(0)?,
        _ => Space::Generic,
    })
}

fn is_distance(function: &Function, value: Value) -> bool {
    let scaled = |(alu, _)| matches!(alu, Alu::Mul | Alu::Shl | Alu::ZeroExtend | Alu::SignExtend);
    function.bits(value).is_some() || function.as_alu(value).is_some_and(scaled)
}

struct Inference {
    spaces: Spaces,
    /// The 32-bit twin of a generic address in shared or private memory.
    offsets: SideTable<Value, Option<Value>>,
}

impl Inference {
    fn space(&self, value: Value) -> Option<Space> {
        self.spaces[value].filter(|&space| space != Space::Generic)
    }

    fn address_in(&self, b: &mut Builder, space: Space, generic: Value) -> Value {
        if is_global(space) {
            return generic;
        }
        self.offsets[generic]
            .unwrap_or_else(|| b.value(Op::FromGeneric(space), &[generic], Type::I32))
    }

    /// Repeats arithmetic on a generic address with its twin. Whichever goes unused is dropped later.
    fn follow(&mut self, b: &mut Builder, inst: &InstData) {
        let [result] = *inst.results else { return };
        let Some(space) = self.space(result).filter(|&space| !is_global(space)) else { return };
        let mut twin = |arg: Value| match self.space(arg) {
            Some(_) => self.address_in(b, space, arg),
            None => b.resize(arg, Type::I32, false),
        };
        self.offsets[result] = match inst.op {
            Op::ToGeneric(_) => Some(inst.args[0]),
            Op::Alu(Alu::Select) => {
                let (if_true, if_false) = (twin(inst.args[1]), twin(inst.args[2]));
                Some(b.select(inst.args[0], if_true, if_false))
            }
            Op::Alu(alu) => {
                let args = [twin(inst.args[0]), twin(inst.args[1])];
                Some(b.alu(alu, &args))
            }
            _ => None,
        };
    }
}
