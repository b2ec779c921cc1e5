use super::*;
use crate::assembly::check_block;
use warpsmith_testing::devices;

/// Small whole numbers, so that every sum in `f32` is exact.
fn matrix<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.i32(-3..=3).cast()).collect()
}

/// The product starts `offset` elements into its buffer, and nothing around it may change.
fn check<T: MatrixElement>(
    device: &Device,
    variant: Option<Variant>,
    [m, n, k]: [usize; 3],
    offset: usize,
) -> Result<()> {
    let (a, b) = (matrix::<T>(m * k, 1), matrix::<T>(k * n, 2));
    let [left, right] = [&a, &b].map(|it| Vec::from_iter(it.iter().map(|x| x.cast::<f32>())));
    let sum = |i: usize| (0..k).map(|j| left[i / n * k + j] * right[j * n + i % n]).sum::<f32>();
    let mut expected = vec![T::MAX; offset + m * n + 8];
    let mut whole = device.upload(&expected)?;
    (0..m * n).for_each(|i| expected[offset + i] = sum(i).cast());

    let (a, b) = (device.upload(&a)?, device.upload(&b)?);
    let mut c = whole.slice_mut(offset..offset + m * n)?;
    match variant {
        Some(variant) => variant.run(Shape { rows: m, columns: n, depth: k }, &a, &b, &mut c),
        None => matmul([m, n, k], &a, &b, &mut c),
    }?;
    let name = std::any::type_name::<T>();
    assert!(whole.to_vec()? == expected, "{variant:?} of {name}, {m} × {n} × {k}, on {device}");
    Ok(())
}

/// A GPU runs each variant, and the others the last, since the rest differ only in their constants.
fn check_variants<T: MatrixElement>(variants: &[Variant], size: [usize; 3]) -> Result<()> {
    for device in devices() {
        let count = match device.kind() {
            _ if device.is_gpu() && (size_of::<T>() == 4 || device.has_tensor_cores::<T>()) => {
                variants.len()
            }
            // A driver may take minutes to compile products that are written out as shuffles.
            DeviceKind::Vulkan if std::any::type_name::<T>().ends_with("bf16") => 0,
            _ => 1,
        };
        for &variant in variants.iter().rev().take(count) {
            match check::<T>(&device, Some(variant), size, 0) {
                Err(error) if error.to_string().contains("too much shared memory") => {}
                checked => checked?,
            }
        }
    }
    Ok(())
}

#[test]
fn any_size_and_offset_works() -> Result<()> {
    for device in devices() {
        for size in [
            [0, 3, 3],
            [3, 0, 3],
            [3, 5, 0],
            [1, 1, 1],
            [67, 70, 19],
            [3, 2, 300],
            [19, 1, 70],
            [2, 2100, 7],
            [7, 1030, 19],
        ] {
            check::<f32>(&device, None, size, 0)?;
            check::<f16>(&device, None, size, 0)?;
        }
        check::<f32>(&device, None, [8, 8, 8], 1)?;
        check::<bf16>(&device, None, [65, 72, 40], 0)?;
    }
    Ok(())
}

#[test]
fn tiles_past_the_first_band_find_their_place() -> Result<()> {
    let cpu = Device::open("cpu")?;
    check::<f32>(&cpu, Some(Variant::Squares64), [64 * 9 + 1, 130, 3], 0)?;
    check::<f32>(&cpu, Some(Variant::Panels16), [271, 135, 259], 0)?;
    check::<f32>(&cpu, Some(Variant::Panels32), [541, 263, 259], 0)
}

#[test]
fn panels_of_either_width_multiply_on_any_processor() -> Result<()> {
    use Variant::*;
    let cpu = Device::open("cpu")?;
    let variants = [ThinPanels16, ThinPanels32, Panels16, Panels32];
    variants.into_iter().try_for_each(|it| check::<f32>(&cpu, Some(it), [43, 1030, 37], 0))
}

#[test]
fn squares_multiply() -> Result<()> {
    check_variants::<f32>(Variant::SQUARES, [130, 132, 36])
}

#[test]
fn tensor_cores_multiply() -> Result<()> {
    check_variants::<bf16>(Variant::TENSOR, [70, 264, 200])?;
    check_variants::<f16>(&[Variant::Tensor64], [70, 72, 136])?;
    check_variants::<bf16>(&[Variant::Tensor128x64], [33, 67, 69])
}

#[test]
fn lengths_that_do_not_fit_are_refused() -> Result<()> {
    let device = Device::open("cpu")?;
    let (a, mut c) = (device.zeros::<f32>(4)?, device.zeros(4)?);
    for size in [[2, 2, 3], [4, 1, 1], [1 << 63, 2, 2]] {
        assert_eq!(matmul(size, &a, &a, &mut c).unwrap_err().kind(), ErrorKind::Argument);
    }
    Ok(())
}

#[test]
fn accesses_are_coalesced_and_free_of_bank_conflicts() -> Result<()> {
    let device = Device::open("check")?;
    let lines = device.count_accesses(|| {
        check::<f32>(&device, Some(Variant::Squares128Deep), [128, 128, 32], 0)?;
        check::<bf16>(&device, Some(Variant::Tensor128), [128, 128, 64], 0)
    })?;
    let wasteful = Vec::from_iter(lines.iter().filter(|it| it.uncoalesced + it.bank_conflicts > 0));
    assert!(!lines.is_empty() && wasteful.is_empty(), "{wasteful:#?}");
    Ok(())
}

#[test]
fn nothing_spills() {
    fn assemble<T: MatrixElement>(variant: Variant, threads: u32, most_registers: u32) {
        let plan = variant.plan::<T, true>(Shape { rows: 1, columns: 1, depth: 1 });
        check_block(plan.map(|(kernel, _)| kernel), [threads, 1, 1], most_registers);
    }
    assemble::<f32>(Variant::Squares64, 64, 168);
    assemble::<f32>(Variant::Squares128, 256, 168);
    assemble::<f32>(Variant::Squares128Deep, 256, 192);
    assemble::<bf16>(Variant::Tensor64, 32, 255);
    assemble::<bf16>(Variant::Tensor128Deep, 128, 255);
    assemble::<f16>(Variant::Tensor128x256Deep, 256, 255);
}
