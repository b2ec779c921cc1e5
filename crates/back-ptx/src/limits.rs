//! Refuses, by name, the kernels that the driver would refuse less clearly.

use crate::target::Target;
use warpsmith_ir::limits::MAX_FIXED_SHARED_BYTES;
use warpsmith_ir::{
    Class, Diagnostic, Kernel, MmaShape, Op, ParamKind, SideTable, Space, Type, WarpOp,
};

const MAX_PARAM_BYTES: u32 = 32_764;

pub fn check(kernel: &Kernel, target: Target) -> Result<(), Diagnostic> {
    let refuse = |class, why: String| kernel.refusal(class, why);
    if kernel.warp_width != 32 {
        let why = format!("has warps of {} lanes, and CUDA's have 32", kernel.warp_width);
        return Err(refuse(Class::Unsupported, why));
    }
    let param_bytes = kernel.param_layout().size;
    if param_bytes > MAX_PARAM_BYTES {
        let why =
            format!("has {param_bytes} bytes of arguments, and CUDA allows {MAX_PARAM_BYTES}");
        return Err(refuse(Class::Limit, why).help("pass the large ones in buffers"));
    }
    if let Some(empty) =
        kernel.params.iter().find(|it| matches!(it.kind, ParamKind::Bytes { size: 0, .. }))
    {
        let why = format!("has a parameter of no size, `{}`, which PTX cannot declare", empty.name);
        return Err(refuse(Class::Unsupported, why));
    }

    let (mut used, mut odd_matrices) = (SideTable::default(), None);
    kernel.body.walk(kernel.body.body, &mut |_, inst| match inst.op {
        Op::SymbolAddress(symbol) => used[symbol] = true,
        Op::Warp(WarpOp::Mma(shape)) if target.has_matrices() && !is_instruction(shape) => {
            odd_matrices = Some((shape, inst.span));
        }
        _ => {}
    });
    if let Some((MmaShape { k, input, accumulator, .. }, span)) = odd_matrices {
        let why = format!(
            "multiplies 16×{k} matrices of {input:?} into {accumulator:?}, which PTX cannot"
        );
        return Err(refuse(Class::Unsupported, why).at(kernel.locate(span)));
    }
    let shared =
        kernel.symbols.iter().filter(|&(symbol, data)| used[symbol] && data.space == Space::Shared);
    let shared_bytes = shared.fold(0u64, |end, (_, data)| {
        end.next_multiple_of(data.align.into()) + u64::from(data.size.unwrap_or(0))
    });
    if shared_bytes > MAX_FIXED_SHARED_BYTES {
        let why = format!(
            "has {shared_bytes} bytes of shared memory of fixed size, and CUDA allows {MAX_FIXED_SHARED_BYTES}"
        );
        return Err(
            refuse(Class::Limit, why).help("size it at launch, which allows all that the card has")
        );
    }
    Ok(())
}

fn is_instruction(shape: MmaShape) -> bool {
    matches!(
        (shape.input, shape.accumulator, shape.k),
        (Type::F16, Type::F16 | Type::F32, 8 | 16)
            | (Type::BF16, Type::F32, 8 | 16)
            | (Type::F32, Type::F32, 4 | 8)
            | (Type::I8, Type::I32, 16 | 32)
    )
}
