//! A time step of the wave equation in three dimensions, on a 19-point stencil of `f64`.

mod kernels;
#[cfg(test)]
mod tests;

use warpsmith::prelude::*;
use warpsmith::{DeviceKind, Error, ErrorKind, Result, Target};

/// A step leaves this many points at each side of the volume as they are.
/// See [`wave_step`].
pub const BORDER: usize = 4;

/// The coefficients of the sixth-order Laplacian. With them, steps are stable while `vsq < 0.22`.
/// See [`wave_step`].
pub const LAPLACIAN: [f64; 4] = [-49.0 / 6.0, 3.0 / 2.0, -3.0 / 20.0, 1.0 / 90.0];

/// What a GPU chooses from. It takes the first for a volume too small to be worth tuning.
const GPU_VARIANTS: [Variant; 12] = [
    Variant::Points([64, 2, 2]),
    Variant::Points([128, 1, 1]),
    Variant::Points([32, 8, 1]),
    Variant::Points([32, 4, 4]),
    Variant::Columns([32, 8, 8]),
    Variant::Columns([64, 4, 8]),
    Variant::Columns([128, 2, 8]),
    Variant::Columns([32, 16, 8]),
    Variant::Columns([32, 8, 56]),
    Variant::Columns([64, 4, 56]),
    Variant::Columns([128, 2, 56]),
    Variant::Columns([32, 16, 56]),
];
const WORTH_TUNING: usize = 1 << 22;
const MOST_THREADS: u32 = 1024;
/// Rounding a row's block up to this keeps the number of compiled forms small.
const ROW_GRAIN: u32 = 8;
/// A grid has at most this many blocks along y and z, so a longer volume takes several launches.
const MOST_BLOCKS: usize = 65_535;

/// Turns `next` from the field one step before `current` into the field one step after it.
///
/// Each buffer holds a volume of `size` points along x, y and z, with x fastest. For each point
/// inside the [`BORDER`], with `c` the coefficients:
///
/// ```text
/// next = 2 * current - next + vsq * (c[0] * current + Σ c[r] * (six neighbours at distance r))
/// ```
///
/// Multiplications and additions may be fused, so the last bits can differ between devices. A GPU's
/// first step of each large size [tunes](Device::tune) the kernel, on a spare copy of `next`.
///
/// ```
/// use warpsmith_kernels::stencil::{LAPLACIAN, wave_step};
///
/// let device = warpsmith::Device::best()?;
/// let (vsq, current) = (device.upload(&[0.1; 729])?, device.upload(&[1.0; 729])?);
/// let mut next = device.zeros(729)?;
/// wave_step([9, 9, 9], LAPLACIAN, &vsq, &current, &mut next)?;
/// assert!((next.to_vec()?[364] - 2.0).abs() < 1e-12);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub fn wave_step(
    size: [usize; 3],
    coefficients: [f64; 4],
    vsq: &View<f64>,
    current: &View<f64>,
    next: &mut View<f64>,
) -> Result<()> {
    let points = size.iter().try_fold(1usize, |points, &len| points.checked_mul(len));
    let lens = [vsq.len(), current.len(), next.len()];
    if lens.map(Some) != [points; 3] {
        let message = format!("buffers of {lens:?} elements do not each hold a volume of {size:?}");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    if size.iter().any(|&len| len <= 2 * BORDER) {
        return Ok(());
    }
    let [Ok(nx), Ok(ny), Ok(nz)] = size.map(u32::try_from) else {
        return Err(Error::new(ErrorKind::Limit, "a side of the volume has 2^32 points or more"));
    };
    let (device, step) = (vsq.device(), Step { size: [nx, ny, nz], coefficients, vsq, current });
    let variant = match device.kind() {
        DeviceKind::Cpu => Variant::Rows,
        _ if device.is_gpu() && next.len() >= WORTH_TUNING => step.tuned()?,
        _ => GPU_VARIANTS[0],
    };
    step.run(variant, next)
}

/// How many points a block covers along x, y and z.
#[derive(Clone, Copy, Debug, Hash)]
enum Variant {
    /// A CPU's prefetchers want whole rows.
    Rows,
    Points([u32; 3]),
    Columns([u32; 3]),
}

struct Step<'a> {
    size: [u32; 3],
    coefficients: [f64; 4],
    vsq: &'a View<f64>,
    current: &'a View<f64>,
}

impl Step<'_> {
    fn tuned(&self) -> Result<Variant> {
        let (device, mut spare) = (self.vsq.device(), None);
        let winner =
            device.tune(("wave_step", self.size), &GPU_VARIANTS, |&variant| match &mut spare {
                Some(spare) => self.run(variant, spare as &mut Buffer<f64>),
                None => self.run(variant, spare.insert(device.zeros(self.vsq.len())?)),
            });
        match winner {
            Err(error) if error.kind() == ErrorKind::Memory => Ok(GPU_VARIANTS[0]),
            _ => winner.copied(),
        }
    }

    fn run(&self, variant: Variant, next: &mut View<f64>) -> Result<()> {
        let Self { size: size @ [nx, ny, nz], coefficients: c, vsq, current } = *self;
        // A GPU's warps should start on whole cache lines.
        let (x0, part) = match variant {
            Variant::Rows => (BORDER as u32, [row_block(nx - 2 * BORDER as u32), 1, 1]),
            Variant::Points(part) | Variant::Columns(part) => (0, part),
        };
        let (device, width) = (vsq.device(), (nx - BORDER as u32 - x0).div_ceil(part[0]));
        for (z0, depth) in spans(nz, part[2]) {
            for (y0, height) in spans(ny, part[1]) {
                let (grid, origin) =
                    (|block| Grid::new([width, height, depth], block), [x0, y0, z0]);
                match variant {
                    Variant::Columns([x, y, z]) => kernels::columns(
                        device,
                        grid([x, y, 1]),
                        size,
                        origin,
                        z,
                        c,
                        vsq,
                        current,
                        next,
                    ),
                    _ => kernels::points(device, grid(part), size, origin, c, vsq, current, next),
                }?;
            }
        }
        Ok(())
    }
}

/// The plainest kernel behind [`wave_step`] as text, for warpsmith's own benchmarks. It is not stable.
#[doc(hidden)]
pub fn listing(target: &Target) -> Result<String> {
    kernels::points::kernel()?.listing(target)
}

/// The block that splits a row evenly into as few as it can.
fn row_block(points: u32) -> u32 {
    points.div_ceil(points.div_ceil(MOST_THREADS)).next_multiple_of(ROW_GRAIN)
}

/// The first point and the number of blocks of each launch that covers the inside of one axis.
fn spans(len: u32, points: u32) -> impl Iterator<Item = (u32, u32)> {
    let end = len - BORDER as u32;
    let firsts = (BORDER as u32..end).step_by(MOST_BLOCKS * points as usize);
    firsts.map(move |first| (first, (end - first).div_ceil(points).min(MOST_BLOCKS as u32)))
}
