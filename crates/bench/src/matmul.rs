//! The `f32` product beside the `matrixmultiply` crate's, on one thread each.

use crate::{Result, compare, race};
use warpsmith::prelude::*;
use warpsmith_kernels::matmul::matmul;

const SIDE: usize = 1024;

fn run_baseline(a: &[f32], b: &[f32], c: &mut [f32]) {
    let (a, b, c, row) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), SIDE as isize);
    // SAFETY: each matrix has this many rows of this length.
    unsafe { matrixmultiply::sgemm(SIDE, SIDE, SIDE, 1.0, a, row, 1, b, row, 1, 0.0, c, row, 1) }
}

pub fn measure() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || Vec::from_iter((0..SIDE * SIDE).map(|_| random.f32() - 0.5));
    let (a, b, mut theirs) = (noise(), noise(), noise());
    let device = Device::cpu_with_threads(1)?;
    let (left, right, mut ours) = (device.upload(&a)?, device.upload(&b)?, device.zeros(a.len())?);
    let times = race(&mut [
        Box::new(|| Ok(matmul([SIDE; 3], &left, &right, &mut ours)?)),
        Box::new(|| {
            run_baseline(&a, &b, &mut theirs);
            Ok(())
        }),
    ])?;
    if !ours.to_vec()?.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3) {
        return Err("the product differs from matrixmultiply's".into());
    }
    compare("matmul", times[0], "matrixmultiply", times[1]);
    Ok(())
}
