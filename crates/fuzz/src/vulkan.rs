//! Runs SPIR-V on the best Vulkan device.

use crate::Sample;
use crate::generate::generate_for_warps;
use crate::gpu::Loaded;
use crate::route::Results;
use std::sync::OnceLock;
use warpsmith_back_spirv::{Feature, Options, Spirv, probe};
use warpsmith_check::Arg;
use warpsmith_driver::vulkan::{Function, Gpu, Interface, Stream};
use warpsmith_driver::{Error, Shape};
use warpsmith_ir::{Alu, Builder, Op, Signature, Type, Value, Values, float};
use warpsmith_opt::rewrite;

/// How to compile for the device, if there is one that works.
pub(crate) fn options() -> Option<&'static Options> {
    static OPTIONS: OnceLock<Option<Options>> = OnceLock::new();
    let measure = || {
        let adapter = Gpu::open(0).ok()?.adapter;
        let features = Feature::named(&adapter.features);
        let options = Options {
            subgroup: adapter.subgroup,
            features,
            is_for_lavapipe: adapter.is_lavapipe,
            ..Default::default()
        };
        let arithmetic = probe::measure(&options, |spirv, words| {
            let shape = Shape::new([probe::BLOCKS, 1, 1], [1; 3], 0);
            let buffer = Arg::Buffer(words.iter().flat_map(|word| word.to_le_bytes()).collect());
            // SAFETY: the probe is compiled for this device, and stays inside its words.
            let after = unsafe { load(spirv, vec![0])?.launch(&shape, &[buffer]) }?;
            let after = after[0].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            words.iter_mut().zip(after).for_each(|(word, after)| *word = after);
            Ok::<_, Error>(())
        });
        Some(Options { arithmetic: arithmetic.ok()??, ..options })
    };
    OPTIONS.get_or_init(measure).as_ref()
}

/// The program, with no subnormals if the device may flush them. If `is_narrow`, its warps are as
/// wide as the device's subgroups, or half as wide, provided that a workgroup can hold so many.
pub(crate) fn adapted(sample: &Sample, is_narrow: bool) -> Option<Sample> {
    let options = options()?;
    let flushes = ![Feature::Subnormals32, Feature::Subnormals64]
        .iter()
        .all(|it| options.features.contains(it));
    let narrow =
        sample.case.as_ref().filter(|_| is_narrow).map(|case| {
            generate_for_warps(case, (options.subgroup >> (case.seed % 2)).clamp(2, 32))
        });
    let mut sample = narrow.filter(fits_workgroup).or_else(|| flushes.then(|| sample.clone()))?;
    for function in sample.kernel.functions_mut().filter(|_| flushes) {
        rewrite(function, |b, inst| {
            let computes = match inst.op {
                Op::Alu(alu) => !matches!(alu.signature(), Signature::Select | Signature::Bitcast),
                op => matches!(op, Op::Math(_)),
            };
            let args: Values =
                inst.args.iter().filter(|_| computes).map(|&arg| flushed(b, arg)).collect();
            let result = computes.then(|| b.value(inst.op, &args, b.ty(inst.results[0])))?;
            Some(Values::from_slice(&[flushed(b, result)]))
        });
    }
    Some(sample)
}

/// Each warp takes a subgroup, however narrow it is.
fn fits_workgroup(sample: &Sample) -> bool {
    let warps = sample.block.iter().product::<u32>().div_ceil(sample.kernel.warp_width);
    Gpu::open(0).is_ok_and(|gpu| warps <= gpu.adapter.most_subgroups())
}

/// Zero in place of a float so small that a step of the maths library could make a subnormal of it.
fn flushed(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let least = match ty {
        Type::F32 | Type::BF16 => float::encode(ty, 1e-29),
        Type::F64 => float::encode(ty, 1e-280),
        _ => return value,
    };
    let bits = b.bitcast(value, ty.as_int());
    let magnitude = b.alu_with(Alu::And, bits, !ty.sign_bit());
    let (is_tiny, sign) = (b.alu_with(Alu::LtU, magnitude, least), b.xor(bits, magnitude));
    let zero = b.bitcast(sign, ty);
    b.select(is_tiny, zero, value)
}

pub(crate) fn run(sample: &Sample, spirv: &Spirv, offsets: Vec<u32>) -> Result<Results, Error> {
    // SAFETY: the module is the sample's, compiled for this device. The checker judges each sample
    // before any route.
    unsafe { load(spirv, offsets)?.run(sample) }
}

/// # Safety
///
/// The module was compiled for this device.
unsafe fn load(spirv: &Spirv, offsets: Vec<u32>) -> Result<Loaded<Stream>, Error> {
    let (gpu, entry) = (Gpu::open(0)?, spirv.entries[0].clone());
    let argument_bytes = entry.argument_bytes as usize;
    let interface = Interface {
        name: entry.name,
        argument_bytes: entry.argument_bytes,
        pushes_arguments: entry.pushes_arguments,
        grid_offset: entry.grid_offset,
        tables: entry.tables,
        shared_bytes: entry.shared_bytes,
        subgroup_threads: entry.subgroup_threads,
    };
    // SAFETY: the caller's promise.
    let function = unsafe { Function::load(gpu, &spirv.words, interface) }?;
    Ok(Loaded { stream: Stream::new(gpu)?, function, offsets, argument_bytes })
}
