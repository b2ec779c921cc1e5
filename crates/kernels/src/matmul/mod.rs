//! Products of matrices of `f32`, `f16` or `bf16`.

#![allow(clippy::needless_range_loop, reason = "an index goes with several arrays")]

mod panels;
mod squares;
mod tensor_cores;
#[cfg(test)]
mod tests;
mod tiling;
mod vectors;

use tiling::Shape;
use warpsmith::prelude::*;
use warpsmith::{Arg, DeviceKind, Error, ErrorKind, Kernel, Result};

/// With fewer multiplications than this, a GPU takes small tiles and tunes nothing.
const WORTH_TUNING: u128 = 1 << 28;

/// Sets `c` to `a × b`, where `a` has `m` rows of `k`, `b` has `k` rows of `n`, and `c` has `m` of `n`.
///
/// Products are summed in `f32`, and `f32` factors keep all their bits. The order of the sums
/// depends on the device and on the variant that [tuning](Device::tune) chooses, on a GPU's first
/// product of each large size. A GPU is fastest if rows are a multiple of 16 bytes long.
///
/// ```
/// use warpsmith_kernels::matmul::matmul;
///
/// let device = warpsmith::Device::best()?;
/// let (a, b) = (device.upload(&[1f32, 2.0, 3.0, 4.0])?, device.upload(&[10.0, 100.0])?);
/// let mut c = device.zeros(2)?;
/// matmul([2, 1, 2], &a, &b, &mut c)?;
/// assert_eq!(c.to_vec()?, [210.0, 430.0]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn matmul<T: MatrixElement>(
    [m, n, k]: [usize; 3],
    a: &View<T>,
    b: &View<T>,
    c: &mut View<T>,
) -> Result<()> {
    let lens = [a.len(), b.len(), c.len()];
    if lens.map(Some) != [m.checked_mul(k), k.checked_mul(n), m.checked_mul(n)] {
        let message =
            format!("buffers of {lens:?} elements do not hold {m} × {k}, {k} × {n} and {m} × {n}");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    let (device, shape) = (a.device(), Shape { rows: m, columns: n, depth: k });
    // Tensor cores would cut an `f32` short.
    let has_cores = size_of::<T>() == 2 && device.has_tensor_cores::<T>();
    let variant = match device.kind() {
        _ if c.is_empty() => return Ok(()),
        DeviceKind::Cpu if n == 1 => Variant::Dots,
        DeviceKind::Cpu if m <= vectors::FEW_ROWS => Variant::WeightedRows,
        DeviceKind::Cpu => {
            match (m <= panels::THIN_ROWS, device.vector_bytes() >= Some(64) && n > 16) {
                (true, false) => Variant::ThinPanels16,
                (true, true) => Variant::ThinPanels32,
                (false, false) => Variant::Panels16,
                (false, true) => Variant::Panels32,
            }
        }
        _ if device.is_gpu() && c.len() as u128 * k as u128 >= WORTH_TUNING => {
            let sizes = [m, n, k].map(usize::ilog2);
            let key = ("matmul", std::any::type_name::<T>(), sizes, is_aligned(shape, a, b, c));
            let variants = if has_cores { Variant::TENSOR } else { Variant::SQUARES };
            *device.tune(key, variants, |variant| variant.run(shape, a, b, c))?
        }
        DeviceKind::Cuda if has_cores => Variant::Tensor64,
        _ => Variant::Squares64,
    };
    variant.run(shape, a, b, c)
}

/// Named by their kernel and by the size of a block's tile.
#[derive(Clone, Copy, Debug, Hash)]
enum Variant {
    Dots,
    WeightedRows,
    ThinPanels16,
    ThinPanels32,
    Panels16,
    Panels32,
    Squares64,
    Squares128,
    Squares128Deep,
    Tensor64,
    Tensor128x64,
    Tensor128Shallow,
    Tensor128,
    Tensor128Deep,
    Tensor128x256,
    Tensor128x256Deep,
}

/// Whether every row starts at a multiple of 16 bytes.
fn is_aligned<T>(shape: Shape, a: &View<T>, b: &View<T>, c: &View<T>) -> bool {
    [a, b, c].iter().all(|matrix| matrix.address().is_multiple_of(16))
        && [shape.columns, shape.depth].iter().all(|len| len.is_multiple_of(16 / size_of::<T>()))
}

impl Variant {
    const SQUARES: &[Self] = &[Self::Squares64, Self::Squares128, Self::Squares128Deep];
    /// The first three are for devices with little shared memory.
    const TENSOR: &[Self] = &[
        Self::Tensor64,
        Self::Tensor128x64,
        Self::Tensor128Shallow,
        Self::Tensor128,
        Self::Tensor128Deep,
        Self::Tensor128x256,
        Self::Tensor128x256Deep,
    ];

    fn run<T: MatrixElement>(
        self,
        shape: Shape,
        a: &View<T>,
        b: &View<T>,
        c: &mut View<T>,
    ) -> Result<()> {
        let (kernel, grid) = match is_aligned(shape, a, b, c) {
            true => self.plan::<T, true>(shape),
            false => self.plan::<T, false>(shape),
        }?;
        kernel.launch(
            a.device(),
            grid,
            &[Arg::value(&shape), Arg::slice(a), Arg::slice(b), Arg::slice_mut(c)],
        )
    }

    fn plan<T: MatrixElement, const ALIGNED: bool>(
        self,
        shape: Shape,
    ) -> Result<(&'static Kernel, Grid)> {
        match self {
            Self::Dots => vectors::plan_dots::<T>(shape),
            Self::WeightedRows => vectors::plan_weighted_rows::<T>(shape),
            Self::ThinPanels16 => panels::plan_thin::<T, 16, 6, 8>(shape),
            Self::ThinPanels32 => panels::plan_thin::<T, 32, 8, 6>(shape),
            Self::Panels16 => panels::plan::<T, 16, 6>(shape),
            Self::Panels32 => panels::plan::<T, 32, 12>(shape),
            Self::Squares64 => squares::plan::<T, 64, 2, ALIGNED>(shape),
            Self::Squares128 => squares::plan::<T, 128, 1, ALIGNED>(shape),
            Self::Squares128Deep => squares::plan::<T, 128, 2, ALIGNED>(shape),
            Self::Tensor64 => tensor_cores::plan::<T, 64, 64, 32, 3, ALIGNED>(shape),
            Self::Tensor128x64 => tensor_cores::plan::<T, 128, 64, 32, 2, ALIGNED>(shape),
            Self::Tensor128Shallow => tensor_cores::plan::<T, 128, 128, 32, 2, ALIGNED>(shape),
            Self::Tensor128 => tensor_cores::plan::<T, 128, 128, 32, 4, ALIGNED>(shape),
            Self::Tensor128Deep => tensor_cores::plan::<T, 128, 128, 64, 3, ALIGNED>(shape),
            Self::Tensor128x256 => tensor_cores::plan::<T, 128, 256, 32, 3, ALIGNED>(shape),
            Self::Tensor128x256Deep => tensor_cores::plan::<T, 128, 256, 64, 3, ALIGNED>(shape),
        }
    }
}
