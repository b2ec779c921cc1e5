//! Generated code, run on this processor and compared with the opcode table and the interpreter.
#![cfg(all(target_arch = "x86_64", unix))]

mod arithmetic;
mod idioms;
mod lanes;
mod waiting;

use warpsmith_back_x86::{Level, Options, compile};
use warpsmith_check::Arg;
use warpsmith_driver::{Shape, cpu};
use warpsmith_ir::{
    Access, Alu, Axis, Builder, Diagnostic, Kernel, Param, ParamKind, Space, Special, Type, Value,
};
use warpsmith_lower::report::{self, Header};

const GLOBAL: Access = Access { space: Space::Global, align: 1, atomic: None };

/// A kernel of `N` buffers.
fn kernel<const N: usize>(body: impl FnOnce(&mut Kernel, &mut Builder, [Value; N])) -> Kernel {
    let (mut kernel, mut b) = (Kernel::new("test"), Builder::default());
    let buffers = std::array::from_fn(|index| {
        let kind = ParamKind::Buffer { align: 16, writable: true };
        kernel.params.push(Param::new(format!("buffer{index}"), kind));
        b.param(Type::I64)
    });
    body(&mut kernel, &mut b, buffers);
    Kernel { body: b.finish(), ..kernel }
}

/// The thread's number in a grid whose blocks lie along x.
fn thread_number(b: &mut Builder) -> Value {
    Axis::ALL.into_iter().rev().fold(b.special(Special::BlockIdx(Axis::X)), |outer, axis| {
        let (size, index) =
            (b.special(Special::BlockDim(axis)), b.special(Special::ThreadIdx(axis)));
        let first = b.mul(outer, size);
        b.add(first, index)
    })
}

fn element(b: &mut Builder, buffer: Value, ty: Type, index: Value) -> Value {
    let index = b.resize(index, Type::I64, false);
    let offset = b.alu_with(Alu::Mul, index, ty.bytes().into());
    b.add(buffer, offset)
}

fn get(b: &mut Builder, buffer: Value, ty: Type, index: Value) -> Value {
    let address = element(b, buffer, ty, index);
    b.load(ty, GLOBAL, address)
}

fn put(b: &mut Builder, buffer: Value, index: Value, value: Value) {
    let address = element(b, buffer, b.ty(value), index);
    b.store(GLOBAL, address, value);
}

/// The buffers after a launch, or `None` if this processor cannot run it. Every level that it has
/// must give the same.
#[track_caller]
fn run(
    kernel: Kernel,
    blocks: u32,
    block: [u32; 3],
    buffers: &[Vec<u8>],
) -> Option<Result<Vec<Vec<u8>>, Diagnostic>> {
    if let Some(feature) = Level::Avx2.missing_feature() {
        warpsmith_testing::skip(&format!("a processor with {feature}"));
        return None;
    }
    let first = run_at(Level::Avx2, kernel.clone(), blocks, block, buffers);
    for level in Level::present().skip(1) {
        let other = run_at(level, kernel.clone(), blocks, block, buffers);
        assert!(other.as_ref().ok() == first.as_ref().ok(), "{level:?} differs:\n{kernel}");
    }
    Some(first)
}

fn run_at(
    level: Level,
    mut kernel: Kernel,
    blocks: u32,
    block: [u32; 3],
    buffers: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>, Diagnostic> {
    let sites = report::attach(&mut kernel, warpsmith_lower::Native::NONE).unwrap();
    let program = compile(kernel, level, &Options::default()).unwrap();
    let code = cpu::Code::new(&program.code, program.scratch_bytes).unwrap();
    // Each buffer ends with its page, so that a read past it is a fault.
    let fenced = |bytes: &Vec<u8>| cpu::Fenced::zeroed(bytes.len().next_multiple_of(16)).unwrap();
    let memory: Vec<_> = buffers.iter().map(fenced).collect();
    let start = |fenced: &cpu::Fenced| {
        std::ptr::with_exposed_provenance_mut::<u8>(fenced.address() as usize)
    };
    for (fenced, bytes) in memory.iter().zip(buffers) {
        // SAFETY: it has room for them.
        unsafe { start(fenced).copy_from(bytes.as_ptr(), bytes.len()) };
    }
    let (mut words, mut report) = ([0u128; 8], [0u64; report::HEADER_BYTES / 8]);
    let arguments = bytemuck::cast_slice_mut::<_, u64>(&mut words);
    for (argument, buffer) in arguments.iter_mut().zip(&memory) {
        *argument = buffer.address();
    }
    let arguments = bytemuck::cast_slice_mut(arguments);
    sites.fill(arguments, report.as_mut_ptr().expose_provenance() as u64, 0);
    let shape = Shape::new([blocks, 1, 1], block, 0);
    // SAFETY: the processor has the features, and the tests' kernels stay in their buffers and print nothing.
    unsafe { cpu::Runner::new(1).run(&code, &shape, arguments, &|| false) }.unwrap();
    let fault = Header(bytemuck::cast_slice(&report).try_into().unwrap()).fault(&[&sites]);
    let finals = memory.iter().zip(buffers).map(|(fenced, first)| {
        // SAFETY: it has so many bytes, and the launch has ended.
        unsafe { std::slice::from_raw_parts(start(fenced), first.len()) }.to_vec()
    });
    fault.map_or(Ok(finals.collect()), Err)
}

/// Runs a kernel on the interpreter, then as x86 code with and without knowing its block's size.
#[track_caller]
fn check(kernel: &Kernel, blocks: u32, block: [u32; 3], buffers: &[Vec<u8>]) {
    let args: Vec<_> = buffers.iter().cloned().map(Arg::Buffer).collect();
    let expected = warpsmith_check::run(kernel, [blocks, 1, 1], block, 0, &args)
        .unwrap()
        .clean()
        .unwrap()
        .args;
    for known in [Some(block), None] {
        let Some(got) = run(Kernel { block: known, ..kernel.clone() }, blocks, block, buffers)
        else {
            return;
        };
        assert!(got.unwrap() == expected, "{block:?}, known as {known:?}:\n{kernel}");
    }
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(bytes as u64);
    (0..bytes).map(|_| rng.u8(..)).collect()
}
