//! For the CPU. A block is two vectors wide, and keeps 6 rows of their sums in 12 of its 16 registers.
//!
//! A slab of `b` is packed to stay in the second-level cache, and a panel of `a` in the first.

use super::tiling::{Shape, corner, element};
use warpsmith::prelude::*;
use warpsmith::{Kernel, Result};

const LANES: usize = 16;
const PANEL_ROWS: usize = 6;
/// With no more rows than this, reading `b` takes much of the time, and wide shallow slabs read it best.
pub const THIN_ROWS: usize = 8 * PANEL_ROWS;

pub fn plan<T: MatrixElement, const PANELS: usize, const STRIPS: usize, const SLAB_DEPTH: usize>(
    shape: Shape,
) -> Result<(&'static Kernel, Grid)> {
    let kernel = multiply::kernel::<T, PANELS, STRIPS, SLAB_DEPTH>()?;
    Ok((kernel, shape.grid([PANELS * PANEL_ROWS, STRIPS * LANES], LANES)))
}

#[kernel(fast_math)]
fn multiply<T: MatrixElement, const PANELS: usize, const STRIPS: usize, const SLAB_DEPTH: usize>(
    shape: Shape,
    a: &[T],
    b: &[T],
    c: &mut [T],
) {
    let tile = [PANELS * PANEL_ROWS, STRIPS * LANES];
    let ((top, left), lane) = (corner(shape, tile), thread_idx().x as usize);
    let panels = (shape.rows - top).div_ceil(PANEL_ROWS).min(PANELS);
    let strips = (shape.columns - left).div_ceil(LANES).min(STRIPS);
    let column = |strip| left + strip * LANES + lane;

    let mut panel = shared::<[f32; SLAB_DEPTH], PANEL_ROWS>();
    let mut slab = [[0f32; SLAB_DEPTH]; STRIPS];
    let mut sums = [[[0f32; PANEL_ROWS]; STRIPS]; PANELS];
    for start in (0..shape.depth).step_by(SLAB_DEPTH) {
        let depth = (shape.depth - start).min(SLAB_DEPTH);
        for k in 0..depth {
            for strip in 0..strips {
                slab[strip][k] = element(b, shape.columns, start + k, column(strip)).cast();
            }
        }
        for (index, sums) in sums[..panels].iter_mut().enumerate() {
            for piece in 0..depth.div_ceil(LANES) {
                for row in 0..PANEL_ROWS {
                    let (from, k) = (top + index * PANEL_ROWS + row, piece * LANES + lane);
                    panel[row][k] = element(a, shape.depth, from, start + k).cast();
                }
            }
            sync_threads();
            for strip in 0..strips {
                let mut running = sums[strip];
                for k in unroll(4, 0..depth) {
                    for row in 0..PANEL_ROWS {
                        running[row] += panel[row][k] * slab[strip][k];
                    }
                }
                sums[strip] = running;
            }
            sync_threads();
        }
    }
    for row in 0..(shape.rows - top).min(tile[0]) {
        for strip in (0..strips).filter(|&strip| column(strip) < shape.columns) {
            let sum = sums[row / PANEL_ROWS][strip][row % PANEL_ROWS];
            c[(top + row) * shape.columns + column(strip)] = sum.cast();
        }
    }
}
