//! For the CPU, where one factor is a vector or nearly so. Each element of the other is then used so
//! few times that packing it would cost more than the sums, so it streams from memory as it lies.

use super::tiling::{Shape, corner};
use warpsmith::prelude::*;
use warpsmith::{Kernel, Result};

const LANES: usize = WARP_SIZE as usize;
/// Memory gives more to a core that reads several rows at once.
const STREAMS: usize = 8;
const DOT_TILE: [usize; 2] = [2 * STREAMS, 1];
/// The most rows of `a` for which `weighted_rows` beats packing.
pub const FEW_ROWS: usize = 2;
const RUN: usize = 2048;

pub fn plan_dots<T: MatrixElement>(shape: Shape) -> Result<(&'static Kernel, Grid)> {
    Ok((dots::kernel::<T>()?, shape.grid(DOT_TILE, LANES)))
}

pub fn plan_weighted_rows<T: MatrixElement>(shape: Shape) -> Result<(&'static Kernel, Grid)> {
    Ok((weighted_rows::kernel::<T>()?, shape.grid([1, RUN], LANES)))
}

/// `b` is one column. The lanes go along the rows of `a`.
#[kernel(fast_math)]
fn dots<T: MatrixElement>(shape: Shape, a: &[T], b: &[T], c: &mut [T]) {
    let (top, lane) = (corner(shape, DOT_TILE).0, lane_id() as usize);
    let b = &b[..shape.depth];
    for first in (top..min(top + DOT_TILE[0], shape.rows)).step_by(STREAMS) {
        // Past the last row, that one is read again.
        let row = |index: usize| min(first + index, shape.rows - 1) * shape.depth;
        let mut sums = [0f32; STREAMS];
        let mut add = |k: usize| {
            let factor = b[k].cast::<f32>();
            for index in 0..STREAMS {
                sums[index] += a[row(index) + k].cast::<f32>() * factor;
            }
        };
        for piece in 0..b.len() / LANES {
            add(piece * LANES + lane);
        }
        if lane < b.len() % LANES {
            add(b.len() / LANES * LANES + lane);
        }
        for index in 0..STREAMS {
            let sum = warp_sum(sums[index]);
            if lane == 0 && first + index < shape.rows {
                c[first + index] = sum.cast();
            }
        }
    }
}

/// A block makes a run of one row of `c`, as a weighted sum of the rows of `b`.
#[kernel(fast_math)]
fn weighted_rows<T: MatrixElement>(shape: Shape, a: &[T], b: &[T], c: &mut [T]) {
    let ((row, left), lane) = (corner(shape, [1, RUN]), lane_id() as usize);
    let width = min(shape.columns - left, RUN);
    let mut sums = [0f32; RUN / LANES];
    let sums = &mut sums[..width.div_ceil(LANES)];
    for first in (0..shape.depth).step_by(STREAMS) {
        let count = min(shape.depth - first, STREAMS);
        let weights: [f32; STREAMS] =
            std::array::from_fn(|k| a[row * shape.depth + first + min(k, count - 1)].cast());
        for (piece, sum) in sums.iter_mut().enumerate() {
            let column = piece * LANES + lane;
            if column < width {
                for k in (0..STREAMS).filter(|&k| k < count) {
                    *sum +=
                        weights[k] * b[(first + k) * shape.columns + left + column].cast::<f32>();
                }
            }
        }
    }
    for (piece, sum) in sums.iter().enumerate() {
        if piece * LANES + lane < width {
            c[row * shape.columns + left + piece * LANES + lane] = sum.cast();
        }
    }
}
