//! Contiguous loads, with a bounds check on each.

use crate::{Contender, Result, compare, ispc, race};
use warpsmith::prelude::*;
use warpsmith_kernels::stencil::{BORDER, LAPLACIAN, wave_step};

/// Rows of 131 points inside the border, so that each ends in a partly filled vector.
const SIZE: [usize; 3] = [139, 63, 55];
const STEPS: i32 = 20;

#[rustfmt::skip]
type Export = unsafe extern "C" fn(
    i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, *const f64, *const f64, *mut f64, *mut f64,
);

fn run_baseline(export: Export, vsq: &[f64], [even, odd]: &mut [Vec<f64>; 2]) {
    let ([nx, ny, nz], low) = (SIZE.map(|size| size as i32), BORDER as i32);
    let (c, vsq, even, odd) =
        (LAPLACIAN.as_ptr(), vsq.as_ptr(), even.as_mut_ptr(), odd.as_mut_ptr());
    // SAFETY: the arrays have this size, and the stencil reaches no further than the border.
    unsafe {
        export(0, STEPS, low, nx - low, low, ny - low, low, nz - low, nx, ny, nz, c, vsq, even, odd)
    }
}

fn run_ours(vsq: &Buffer<f64>, [even, odd]: &mut [Buffer<f64>; 2]) -> Result<()> {
    for _ in 0..STEPS / 2 {
        wave_step(SIZE, LAPLACIAN, vsq, even, odd)?;
        wave_step(SIZE, LAPLACIAN, vsq, odd, even)?;
    }
    Ok(())
}

pub fn measure() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = |low: f64, high: f64| {
        (0..SIZE.iter().product()).map(|_| low + (high - low) * rng.f64()).collect::<Vec<_>>()
    };
    let (vsq, fields) = (&noise(0.02, 0.15), [noise(-1.0, 1.0), noise(-1.0, 1.0)]);
    let device = Device::cpu_with_threads(1)?;
    let (our_vsq, mut ours) =
        (device.upload(vsq)?, [device.upload(&fields[0])?, device.upload(&fields[1])?]);
    run_ours(&our_vsq, &mut ours)?;
    let got = ours[0].to_vec()?;

    let libraries = ispc::build(include_str!("../ispc/stencil.ispc"))?;
    let mut contenders: Vec<Contender<'_>> = Vec::new();
    for library in &libraries {
        // SAFETY: the export has this signature.
        let (export, mut theirs) =
            (*unsafe { library.get::<Export>("loop_stencil_ispc") }?, fields.clone());
        run_baseline(export, vsq, &mut theirs);
        if !got.iter().zip(&theirs[0]).all(|(ours, theirs)| (ours - theirs).abs() < 1e-10) {
            return Err("the stencil's result differs from ispc's".into());
        }
        contenders.push(Box::new(move || {
            run_baseline(export, vsq, &mut theirs);
            Ok(())
        }));
    }
    contenders.push(Box::new(|| run_ours(&our_vsq, &mut ours)));
    let times = race(&mut contenders)?;
    let (baselines, ours) = times.split_at(libraries.len());
    let (baseline, theirs) = ispc::fastest(baselines);
    compare("stencil", ours[0], &baseline, theirs);
    Ok(())
}
