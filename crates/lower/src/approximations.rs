//! The maths functions: the hardware's approximations under fast maths, and otherwise the library.

use crate::maths::lower_maths_except;
use std::f64::consts::{LN_2, LOG2_E, LOG10_2};
use warpsmith_ir::{Alu, Builder, InstData, Kernel, Math, Op, Type, Value};
use warpsmith_opt::{has, replace_values};

/// Whose approximations there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gpu {
    Cuda { has_tanh: bool },
    Vulkan,
}

/// Leaves `Exp2`, `Log2`, `Sin`, `Cos`, `Rsqrt` and perhaps `Tanh` on `f32`, where they may be
/// approximated. Vulkan promises less than CUDA, so there only a whole kernel can ask for that.
pub fn lower_gpu_maths(kernel: &mut Kernel, gpu: Gpu) {
    if !has(kernel, |inst| matches!(inst.op, Op::Math(_))) {
        return;
    }
    let (fast, has_tanh) = (kernel.fast_math, gpu == Gpu::Cuda { has_tanh: true });
    let approximates = |math: Math| fast || gpu != Gpu::Vulkan && math != math.exact();
    replace_values(kernel, |b, inst| match inst.op {
        Op::Math(math) if approximates(math) => approximate(b, math.exact(), inst),
        _ => None,
    });
    lower_maths_except(kernel, |math, ty| {
        let is_instruction =
            matches!(math.exact(), Math::Exp2 | Math::Log2 | Math::Sin | Math::Cos | Math::Rsqrt);
        approximates(math) && ty == Type::F32 && (is_instruction || math == Math::Tanh && has_tanh)
    });
    for inst in kernel.body.insts.values_mut() {
        if let Op::Math(math) = &mut inst.op {
            *math = math.exact();
        }
    }
}

/// Writes a function in terms of those that are instructions.
fn approximate(b: &mut Builder, math: Math, inst: &InstData) -> Option<Value> {
    let x = inst.args[0];
    let ty = b.ty(x);
    let single = |b: &mut Builder| b.convert(Alu::FloatToFloat, x, Type::F32);
    let call = |b: &mut Builder, math: Math, x| b.value(Op::Math(math.fast()), &[x], Type::F32);
    let times = |b: &mut Builder, x, factor| {
        let factor = b.float(Type::F32, factor);
        b.fmul(x, factor)
    };
    let result = match math {
        _ if ty == Type::F64 => return None,
        Math::Exp => {
            let x = single(b);
            let power = times(b, x, LOG2_E);
            call(b, Math::Exp2, power)
        }
        Math::Ln | Math::Log10 => {
            let x = single(b);
            let log2 = call(b, Math::Log2, x);
            times(b, log2, if math == Math::Ln { LN_2 } else { LOG10_2 })
        }
        Math::Tan => {
            let x = single(b);
            let (sin, cos) = (call(b, Math::Sin, x), call(b, Math::Cos, x));
            b.fdiv(sin, cos)
        }
        // A remainder is useless unless it is exact, and only f64 still has an exact division.
        Math::Rem => {
            let args = [x, inst.args[1]].map(|arg| b.convert(Alu::FloatToFloat, arg, Type::F64));
            b.value(inst.op, &args, Type::F64)
        }
        _ => return None,
    };
    Some(b.convert(Alu::FloatToFloat, result, ty))
}
