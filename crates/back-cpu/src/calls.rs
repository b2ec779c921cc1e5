//! Makes callees fit to be widened: each gets from its parameters all that it needs of its thread,
//! and comes back to its caller with every lane that it was given.

use crate::gangs::Gangs;
use smallvec::smallvec;
use warpsmith_ir::limits::{MAX_CALL_DEPTH, MAX_PRIVATE_BYTES};
use warpsmith_ir::{
    Alu, Builder, Callee, Class, Diagnostic, Function, InstData, Kernel, Message, MessageData, Op,
    Purpose, SideTable, Special, Type, Value, Values,
};
use warpsmith_lower::PrivateMemory;
use warpsmith_opt::analysis::CallGraph;
use warpsmith_opt::{edit, rewrite};

/// Frames start at a multiple of this, as a thread's private memory does.
const FRAME_ALIGN: u32 = 16;
/// For the threads that one processor has under way, which with a barrier is the whole block.
const ALL_STACKS_BYTES: u32 = 64 << 20;

/// Emits a call again with more arguments.
fn call_with(b: &mut Builder, call: &InstData, more: &[Value]) -> Values {
    let types = b.types(&call.results);
    b.results_of(call.op, &[&call.args, more].concat(), &types)
}

/// Puts the slots of callees on a stack in private memory, and makes it a fault to recurse too deeply.
/// Gives how much private memory a thread needs in all.
///
/// A call passes its depth and the start of its frame. Lanes call together, so both are uniform.
pub fn give_callees_a_stack(kernel: &mut Kernel, gangs: &Gangs) -> Result<u32, Diagnostic> {
    let frames: Vec<_> = kernel
        .functions()
        .map(|function| PrivateMemory::of(function, kernel, 1))
        .collect::<Result<_, _>>()?;
    if kernel.callees.is_empty() {
        return Ok(frames[0].bytes);
    }
    let slots = kernel.callees.values().flat_map(|function| function.slots.values());
    let align = slots.map(|slot| slot.align).fold(FRAME_ALIGN, u32::max);
    let size = |frame: &PrivateMemory| frame.bytes.next_multiple_of(align);
    let mut limit =
        PrivateMemory::within_limit(kernel, frames.iter().map(|it| u64::from(size(it))).sum())?;
    let recurses = CallGraph::of(kernel).has_recursion();
    if recurses && limit > size(&frames[0]) {
        let share = ALL_STACKS_BYTES / (gangs.fibers() * gangs.lanes);
        limit = limit.max(size(&frames[0]) + share.min(MAX_PRIVATE_BYTES));
    }
    let overflow = recurses.then(|| {
        // With no report buffer the message is never shown.
        let reserved = kernel.message_for(Purpose::DeepCalls);
        reserved.unwrap_or_else(|| kernel.messages.push(MessageData::default()))
    });
    for (function, frame) in kernel.functions_mut().zip(&frames) {
        Frame { memory: frame, bytes: size(frame), limit, overflow }.place(function);
    }
    Ok(limit)
}

struct Frame<'a> {
    memory: &'a PrivateMemory,
    bytes: u32,
    /// Where the stack ends.
    limit: u32,
    /// The fault for passing that or the greatest depth, if either can happen.
    overflow: Option<Message>,
}

impl Frame<'_> {
    fn place(&self, function: &mut Function) {
        let is_callee = function.is_callee();
        let enter = |b: &mut Builder| {
            let [depth, start] =
                [(); 2].map(|()| if is_callee { b.param(Type::I32) } else { b.i32(0) });
            let deeper = b.alu_with(Alu::Add, depth, 1);
            let end = b.alu_with(Alu::Add, start, self.bytes.into());
            if let (Some(message), true) = (self.overflow, is_callee) {
                let is_shallow = b.alu_with(Alu::LeU, depth, MAX_CALL_DEPTH as u64);
                let has_room = b.alu_with(Alu::LeU, end, self.limit.into());
                let fits = b.and(is_shallow, has_room);
                b.emit(Op::Check(Class::Bounds, message), &[fits], &[]);
            }
            (start, [deeper, end])
        };
        let (start, next) = edit(function, |b| b.prepend(b.body, enter));
        rewrite(function, |b, inst| match inst.op {
            Op::SlotAddress(slot) if is_callee => {
                let offset = self.memory.offsets[slot]?;
                Some(smallvec![b.alu_with(Alu::Add, start, offset.into())])
            }
            Op::Call(_) => Some(call_with(b, inst, &next)),
            _ => None,
        });
    }
}

/// Leads every way out of a callee to one `Return`. One in which a thread may end gets a last result
/// that says so, and its caller ends the thread.
pub fn return_in_one_place(kernel: &mut Kernel) {
    if kernel.callees.is_empty() {
        return;
    }
    let may_end = CallGraph::of(kernel).reaches(kernel, |inst| inst.op == Op::Exit);
    for function in kernel.functions_mut() {
        end_after_calls(function, &may_end);
    }
    for callee in kernel.callees.keys() {
        edit(&mut kernel.callees[callee], |b| gather_returns(b, may_end[callee]));
    }
}

fn end_after_calls(function: &mut Function, may_end: &SideTable<Callee, bool>) {
    rewrite(function, |b, inst| {
        if !matches!(inst.op, Op::Call(callee) if may_end[callee]) {
            return None;
        }
        let mut types = b.types(&inst.results);
        types.push(Type::BOOL);
        let mut results = b.results_of(inst.op, &inst.args, &types);
        let has_ended = results.pop()?;
        b.when(has_ended, |b| _ = b.emit(Op::Exit, &[], &[]));
        Some(results)
    });
}

fn gather_returns(b: &mut Builder, may_end: bool) {
    let mut ways_out = Vec::new();
    b.walk(b.body, &mut |inst, data| {
        if let Op::Return | Op::Exit = data.op {
            ways_out.push(inst);
        }
    });
    let (body, own_types) = (b.body, b.results.clone());
    if may_end {
        b.results.push(Type::BOOL);
    }
    let insts = std::mem::take(&mut b[body].insts);
    let whole = b.begin_block(&b.results.clone());
    insts.into_iter().for_each(|inst| b.append(inst));
    let results = b.end();
    b.emit(Op::Return, &results, &[]);
    for inst in ways_out {
        let ends = b[inst].op == Op::Exit;
        if ends {
            b[inst].args = own_types.iter().map(|&ty| b.undef(ty)).collect();
        }
        if may_end {
            let flag = b.bool(ends);
            b[inst].args.push(flag);
        }
        b[inst].op = Op::Break(whole);
    }
}

/// Passes down from the body what callees ask of the launch. A lane knows its own number anywhere.
pub fn pass_specials(kernel: &mut Kernel) {
    let mut specials = Vec::new();
    for function in kernel.callees.values() {
        function.walk(function.body, &mut |_, inst| match inst.op {
            Op::Special(Special::LaneId) => {}
            Op::Special(special) if !specials.contains(&special) => specials.push(special),
            _ => {}
        });
    }
    if specials.is_empty() {
        return;
    }
    for function in kernel.functions_mut() {
        let receive = |b: &mut Builder| {
            let one =
                |&special| if b.is_callee() { b.param(Type::I32) } else { b.special(special) };
            specials.iter().map(one).collect::<Vec<_>>()
        };
        let values = edit(function, |b| b.prepend(b.body, receive));
        rewrite(function, |b, inst| match inst.op {
            Op::Special(special) if b.is_callee() => {
                Some(smallvec![values[specials.iter().position(|&it| it == special)?]])
            }
            Op::Call(_) => Some(call_with(b, inst, &values)),
            _ => None,
        });
    }
}
