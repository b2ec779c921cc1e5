//! `wgmma` and `setmaxnreg`.

use super::Emitter;
use super::operand::{List, Operand, unsigned};
use warpsmith_ir::{Factor, Function, InstData, Op, WarpOp, WarpgroupOp, WarpgroupShape};

/// How many registers each thread must begin with, if the kernel changes that.
pub fn initial_registers(function: &Function) -> Option<u16> {
    let mut found = None;
    function.walk(function.body, &mut |_, inst| {
        if let Op::Warp(WarpOp::Warpgroup(WarpgroupOp::SetRegisters { initial, .. })) = inst.op {
            found = Some(initial);
        }
    });
    found
}

/// Whether one instruction may need more registers than a thread of the largest block has.
pub fn has_products(function: &Function) -> bool {
    function.has(&mut |inst: &InstData| {
        matches!(inst.op, Op::Warp(WarpOp::Warpgroup(WarpgroupOp::Multiply(_))))
    })
}

impl Emitter<'_> {
    pub(super) fn warpgroup(&mut self, op: WarpgroupOp, inst: &InstData) {
        match op {
            WarpgroupOp::Multiply(shape) => self.start_product(shape, inst),
            WarpgroupOp::Fence => put!(self, "wgmma.fence.sync.aligned"),
            WarpgroupOp::Commit => put!(self, "wgmma.commit_group.sync.aligned"),
            WarpgroupOp::Wait { pending } => put!(self, "wgmma.wait_group.sync.aligned {pending}"),
            WarpgroupOp::SetRegisters { count, raises, .. } => {
                let action = if raises { "inc" } else { "dec" };
                put!(self, "setmaxnreg.{action}.sync.aligned.u32 {count}");
            }
        }
    }

    fn start_product(&mut self, shape: WarpgroupShape, inst: &InstData) {
        let (factors, addends) = inst.args.split_at(shape.a_operands() + 2);
        let factors: Vec<_> = factors.iter().map(|&arg| self.register(arg)).collect();
        // The instruction adds in place. Within a web these copies are not written.
        let sums = self.define_all(&inst.results);
        for (&sum, &addend) in sums.iter().zip(addends) {
            let addend = self.immediate(addend);
            self.copy(sum, addend);
        }
        if !shape.a.is_float() && shape.a != shape.b {
            self.module.require_version(84);
        }
        let (opcode, operands) = (opcode(shape), operands(shape, &factors));
        put!(self, "{opcode} {{{}}}, {operands}", List(&sums));
    }
}

fn opcode(shape: WarpgroupShape) -> String {
    let (n, k, a, b) = (shape.n, shape.k(), shape.a.name(), shape.b.name());
    let sum = if shape.accumulator.is_int() { "s32" } else { unsigned(shape.accumulator) };
    let clamp = if shape.saturates { ".satfinite" } else { "" };
    let count = if shape.a == Factor::B1 { ".and.popc" } else { "" };
    format!("wgmma.mma_async.sync.aligned.m64n{n}k{k}{clamp}.{sum}.{a}.{b}{count}")
}

/// All that follows the sums.
fn operands(shape: WarpgroupShape, factors: &[Operand]) -> String {
    let (a, rest) = factors.split_at(shape.a_operands());
    let mut text = match shape.a_in_registers {
        true => format!("{{{}}}, {}", List(a), List(rest)),
        false => List(factors).to_string(),
    };
    if shape.a.is_float() {
        text += if shape.negated { ", -1, 1" } else { ", 1, 1" };
    }
    if shape.a.bits() == 16 {
        for &is_transposed in &shape.transposed[usize::from(shape.a_in_registers)..] {
            text += if is_transposed { ", 1" } else { ", 0" };
        }
    }
    text
}
