//! A kernel that finds out how a driver rounds, and whether it finishes long loops,
//! since Vulkan has no way to ask.
//!
//! An approximate division or square root is wrong for a large share of all operands, and so is a
//! multiply-add that rounds twice. A few hundred samples tell them from exact ones.

use crate::{Arithmetic, Feature, Options, Spirv, compile};
use warpsmith_ir::{
    Access, Alu, Axis, Builder, Kernel, Param, ParamKind, Space, Special, Type, float,
};

/// The kernel runs this many blocks of one thread.
pub const BLOCKS: u32 = 512;

/// Old versions of lavapipe leave any loop after 65,535 turns.
const TURNS: u64 = 70_000;
const TYPES: [Type; 2] = [Type::F32, Type::F64];
const OPCODES: [Alu; 3] = [Alu::Fma, Alu::FDiv, Alu::Sqrt];

/// `run` launches the module, whose one argument is a buffer that starts and ends with these words.
/// This gives `None` for a driver that cuts loops short.
pub fn measure<E>(
    options: &Options,
    run: impl FnOnce(&Spirv, &mut [u64]) -> Result<(), E>,
) -> Result<Option<Arithmetic>, E> {
    let can_run = |ty: &&Type| {
        let is_there = **ty == Type::F32 || options.has(Feature::Float64);
        is_there && Feature::for_ieee(ty.bits()).iter().all(|&it| options.has(it))
    };
    let types = &TYPES[..TYPES.iter().take_while(can_run).count()];
    let options = Options { arithmetic: Arithmetic::EXACT, ..options.clone() };
    let spirv = compile(vec![kernel(types)], &options).expect("any device can run it");
    // Each block has three operands of each type, and puts the three results in their place.
    let operand = |index: u64| {
        let fraction = index.wrapping_mul(index + 7).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11;
        float::encode(TYPES[index as usize / 3 % 2], 0.5 + fraction as f64 / (1u64 << 51) as f64)
    };
    let operands: Vec<_> = (0..6 * u64::from(BLOCKS)).map(operand).collect();
    let mut results = [&operands[..], &[TURNS]].concat();
    run(&spirv, &mut results)?;
    let [fused_multiply_add, division, square_root] = [0, 1, 2].map(|at| {
        [0, 1].map(|width| {
            let samples = operands.as_chunks().0.iter().zip(results.chunks(3));
            samples.skip(width).step_by(2).all(|(&operands, results)| {
                results[at] == OPCODES[at].evaluate(TYPES[width], TYPES[width], operands)
            })
        })
    });
    let has_finished = results[operands.len()] == (0..TURNS).sum();
    Ok(has_finished.then_some(Arithmetic { fused_multiply_add, division, square_root }))
}

fn kernel(types: &[Type]) -> Kernel {
    let mut b = Builder::default();
    let (buffer, block) = (b.param(Type::I64), b.special(Special::BlockIdx(Axis::X)));
    let block = b.resize(block, Type::I64, false);
    let offset = b.alu_with(Alu::Mul, block, 48);
    let (own, access) = (b.add(buffer, offset), Access::new(Space::Global, 8));
    for (start, &ty) in [0, 24].into_iter().zip(types) {
        let addresses = [0, 8, 16].map(|offset| b.alu_with(Alu::Add, own, start + offset));
        let operands = addresses.map(|address| b.load(ty, access, address));
        for (alu, address) in OPCODES.into_iter().zip(addresses) {
            let result = b.alu(alu, &operands[..alu.signature().arity()]);
            b.store(access, address, result);
        }
    }
    let is_first = b.alu_with(Alu::Eq, block, 0);
    b.when(is_first, |b| {
        let last = b.alu_with(Alu::Add, buffer, 48 * u64::from(BLOCKS));
        let (turns, zero) = (b.load(Type::I64, access, last), b.i64(0));
        let (label, params) = b.begin_loop(&[zero, zero], &[Type::I64]);
        let is_done = b.alu(Alu::Eq, &[params[0], turns]);
        b.when(is_done, |b| b.break_to(label, &[params[1]]));
        let sum = b.add(params[1], params[0]);
        let next = b.alu_with(Alu::Add, params[0], 1);
        b.continue_to(label, &[next, sum]);
        let sum = b.end()[0];
        b.store(access, last, sum);
    });
    let param = Param::new("samples", ParamKind::Buffer { align: 8, writable: true });
    Kernel { params: vec![param], body: b.finish(), block: Some([1; 3]), ..Kernel::new("probe") }
}
