use super::*;
use crate::assembly::check_block;
use warpsmith_testing::devices;

const COEFFICIENTS: [f64; 4] = [0.5, -0.25, 0.125, 2.0];

/// Small whole numbers, so that every sum is exact.
fn volume(size: [usize; 3], seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..size.iter().product()).map(|_| random.i8(..).into()).collect()
}

fn step_on_the_host([nx, ny, nz]: [usize; 3], [vsq, current, next]: &[Vec<f64>; 3]) -> Vec<f64> {
    let point = |i: usize| {
        let place = [(i % nx, nx), (i / nx % ny, ny), (i / nx / ny, nz)];
        if place.iter().any(|&(at, len)| at < BORDER || at + BORDER >= len) {
            return next[i];
        }
        let ring = |r| [r, r * nx, r * nx * ny].map(|far| current[i + far] + current[i - far]);
        let rings: f64 = (1..4).map(|r| COEFFICIENTS[r] * ring(r).iter().sum::<f64>()).sum();
        2.0 * current[i] - next[i] + vsq[i] * (COEFFICIENTS[0] * current[i] + rings)
    };
    (0..next.len()).map(point).collect()
}

fn check(device: &Device, variant: Variant, size: [usize; 3]) -> Result<()> {
    let host = [1, 2, 3].map(|seed| volume(size, seed));
    let (vsq, current) = (&device.upload(&host[0])?, &device.upload(&host[1])?);
    let mut next = device.upload(&host[2])?;
    let step = Step { size: size.map(|len| len as u32), coefficients: COEFFICIENTS, vsq, current };
    step.run(variant, &mut next)?;
    assert!(next.to_vec()? == step_on_the_host(size, &host), "{variant:?}, {size:?}, {device}");
    Ok(())
}

#[test]
fn every_variant_steps_as_the_host_does() -> Result<()> {
    for device in devices() {
        for variant in [Variant::Rows, GPU_VARIANTS[0], GPU_VARIANTS[4], GPU_VARIANTS[9]] {
            for size in [[9, 9, 9], [75, 19, 21], [10, 9, 67]] {
                check(&device, variant, size)?;
            }
        }
    }
    let cpu = Device::open("cpu")?;
    GPU_VARIANTS.into_iter().try_for_each(|variant| check(&cpu, variant, [137, 25, 13]))
}

#[test]
fn a_long_axis_takes_several_launches() {
    assert_eq!(spans(131_090, 2).collect::<Vec<_>>(), [(4, 65_535), (131_074, 6)]);
}

#[test]
fn nothing_spills() {
    check_block(kernels::points::kernel(), [64, 2, 2], 64);
    check_block(kernels::columns::kernel(), [32, 16, 1], 128);
}
