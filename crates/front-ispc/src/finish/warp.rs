//! On a GPU, the lanes of a warp see each other's writes only after a barrier.

use warpsmith_ir::Function;
use warpsmith_ir::{Alu, Builder, Effect, InstData, Kernel, Op, Space, Special, Values, WarpOp};
use warpsmith_opt::analysis::{Divergence, Signatures};
use warpsmith_opt::rewrite;

/// How many uniform writes may wait for each other, to share one branch.
const MAX_HELD: usize = 32;

/// How the warp has last used memory.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    /// A uniform write, which is left to the first lane.
    FirstLaneWrite,
    Write,
}

/// Puts a barrier between each write and whatever another lane may do before or after it.
pub fn keep_lanes_in_step(kernel: &mut Kernel) {
    let signatures = Signatures::of(kernel);
    let has_shared = kernel.symbols.values().any(|symbol| symbol.space == Space::Shared);
    let callees = std::iter::once(None).chain(kernel.callees.keys().map(Some));
    // Operands are renamed on the way, so the uniform writes are counted out beforehand.
    let survey = |(function, callee)| {
        uniform_stores(
            function,
            &Divergence::with_signatures(function, kernel, callee, &signatures),
        )
    };
    let surveys: Vec<_> = kernel.functions().zip(callees).map(survey).collect();
    for (function, are_uniform) in kernel.functions_mut().zip(surveys) {
        add_barriers(function, are_uniform, has_shared);
    }
}

/// Whether each store is uniform, in program order.
fn uniform_stores(function: &Function, divergence: &Divergence) -> Vec<bool> {
    let mut are_uniform = Vec::new();
    function.walk(function.body, &mut |_, inst| {
        if let Op::Store(_) = inst.op {
            are_uniform.push(inst.args.iter().all(|&arg| divergence.is_uniform(arg)));
        }
    });
    are_uniform
}

fn add_barriers(function: &mut Function, are_uniform: Vec<bool>, has_shared: bool) {
    let mut are_uniform = are_uniform.into_iter();
    // Every path into a region or out of a construct may have read, and none has a write pending.
    let (mut last, mut held) = (Use::Read, Vec::new());
    rewrite(function, |b, inst| {
        let next = match inst.op {
            Op::Store(_) if are_uniform.next() == Some(true) => Use::FirstLaneWrite,
            Op::Store(_) | Op::Atomic(..) => Use::Write,
            Op::Load(access) if access.space == Space::Constant => return None,
            op if op.effect() == Effect::Pure => return None,
            Op::Warp(_) => return None,
            _ => Use::Read,
        };
        if next != Use::FirstLaneWrite || held.len() == MAX_HELD {
            write_in_first_lane(b, std::mem::take(&mut held));
        }
        if std::mem::replace(&mut last, next) != next || next == Use::Write {
            b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        }
        let mut op = inst.op;
        op.access_mut()?.space = if has_shared { Space::Generic } else { Space::Global };
        if next == Use::FirstLaneWrite {
            held.push(InstData { op, ..inst.clone() });
            return Some(Values::new());
        }
        let types = b.types(&inst.results);
        let copy = b.emit(op, &inst.args, &types);
        Some(Values::from_slice(&b[copy].results))
    });
}

fn write_in_first_lane(b: &mut Builder, stores: Vec<InstData>) {
    if stores.is_empty() {
        return;
    }
    let (span, lane) = (b.span, b.special(Special::LaneId));
    let is_first = b.alu_with(Alu::Eq, lane, 0);
    b.when(is_first, |b| {
        for store in stores {
            b.span = store.span;
            b.emit(store.op, &store.args, &[]);
        }
    });
    b.span = span;
}
