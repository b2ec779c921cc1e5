//! The calling convention of widened code: arguments and results pass through one area of the
//! scratch memory. Each side reads it at once, and no callee yields, so one area serves every call.
//!
//! A call then has no operands, and a back end need only keep the frames apart.

use crate::barriers::Counters;
use warpsmith_ir::{
    Access, Alu, Builder, Def, Function, Hidden, Kernel, Op, Space, Type, Value, Values,
};
use warpsmith_opt::{edit, rewrite};

const ACCESS: Access = Access { space: Space::Global, align: 1, atomic: None };

/// How large the area must be, before widening has given each callee a mask.
pub fn area_bytes(kernel: &Kernel, lanes: u32) -> usize {
    let values = |function: &Function| function.results.len().max(function.params().len() + 1);
    let most = kernel.callees.values().map(values).max().unwrap_or(0);
    (most * 8 * lanes as usize).next_multiple_of(64)
}

pub fn pass_arguments_in_memory(kernel: &mut Kernel) {
    let Some(scratch) = kernel.hidden_index(Hidden::Scratch) else { return };
    if kernel.callees.is_empty() {
        return;
    }
    let area = Area { scratch, stride: 8 * u64::from(kernel.warp_width) };
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| match inst.op {
            Op::Call(_) => {
                area.write(b, &inst.args);
                b.emit(inst.op, &[], &[]);
                Some(area.read(b, &inst.results))
            }
            Op::Return if b.is_callee() => {
                area.write(b, &inst.args);
                Some(b.results_of(Op::Return, &[], &[]))
            }
            _ => None,
        });
    }
    for function in kernel.callees.values_mut() {
        area.receive(function);
    }
}

#[derive(Clone, Copy)]
struct Area {
    /// The parameter with the address of the scratch memory.
    scratch: usize,
    /// The room for each value.
    stride: u64,
}

impl Area {
    fn address(self, b: &mut Builder, index: usize) -> Value {
        let scratch = b.kernel_param(self.scratch, Type::I64);
        b.alu_with(Alu::Add, scratch, u64::from(Counters::BYTES) + index as u64 * self.stride)
    }

    /// Memory holds no bools, so those travel as words.
    fn write(self, b: &mut Builder, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            let address = self.address(b, index);
            let is_bool = b.ty(value).is_bool();
            let stored = if is_bool { b.resize(value, Type::I32, false) } else { value };
            b.store(ACCESS, address, stored);
        }
    }

    /// Values of the same types as `models`.
    fn read(self, b: &mut Builder, models: &[Value]) -> Values {
        let each = models.iter().enumerate().map(|(index, &model)| {
            let (address, ty) = (self.address(b, index), b.ty(model));
            if !ty.is_bool() {
                return b.load(ty, ACCESS, address);
            }
            let word = b.load(Type::I32.with_lanes(ty.lanes), ACCESS, address);
            b.alu_with(Alu::Ne, word, 0)
        });
        each.collect()
    }

    fn receive(self, function: &mut Function) {
        let body = function.body;
        let params = std::mem::take(&mut function[body].params);
        function.results.clear();
        let values = edit(function, |b| b.prepend(body, |b| self.read(b, &params)));
        let Function { insts, values: defs, .. } = function;
        for arg in insts.values_mut().flat_map(|inst| &mut inst.args) {
            if defs[*arg].1 == Def::Param(body) {
                *arg = values[params.binary_search(arg).expect("parameters are made in order")];
            }
        }
    }
}
