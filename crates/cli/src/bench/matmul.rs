//! Square products of random factors in each type.

use super::{Bench, Work, verify};
use warpsmith::Result;
use warpsmith::prelude::*;
use warpsmith_kernels::matmul::matmul;

pub fn measure(bench: &mut Bench) -> Result<()> {
    bench.attempt(|bench| measure_type::<f32>(bench, "f32"));
    bench.attempt(|bench| measure_type::<bf16>(bench, "bf16"));
    bench.attempt(|bench| measure_type::<f16>(bench, "f16"));
    Ok(())
}

fn measure_type<T: MatrixElement>(bench: &mut Bench, name: &str) -> Result<()> {
    let (side, mut random) = (bench.size(64, 1024, 4096), fastrand::Rng::with_seed(0));
    let mut noise =
        || Vec::from_iter((0..side * side).map(|_| (2.0 * random.f32() - 1.0).cast::<T>()));
    let (a, b, device) = (noise(), noise(), &bench.device);
    let (left, right, mut product) =
        (device.upload(&a)?, device.upload(&b)?, device.zeros(a.len())?);
    let time = bench.time(|| matmul([side; 3], &left, &right, &mut product))?;

    // The side is a power of two, so these elements lie in every row and every column.
    let product = product.to_vec()?;
    let is_right = (0..side).map(|row| (row, row * 37 % side)).all(|(row, column)| {
        let term = |k: usize| a[row * side + k].cast::<f64>() * b[k * side + column].cast::<f64>();
        let (sum, got) =
            ((0..side).map(term).sum::<f64>(), product[row * side + column].cast::<f64>());
        (got - sum).abs() <= T::EPSILON.cast::<f64>() * sum.abs() + 1e-6 * side as f64
    });
    let name = format!("matmul {name}");
    verify(is_right, &name)?;
    bench.report.add(&name, time, Work::Flops(2 * side.pow(3)), &format!("{side}³"))
}
