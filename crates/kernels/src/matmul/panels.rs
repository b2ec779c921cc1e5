//! For the CPU. A block is two vectors wide, and keeps a panel's rows of their sums in most of the
//! registers.
//!
//! A slab of `b` is packed to stay in the second-level cache, and a panel of `a` in the first.

use super::tiling::{Shape, corner, element};
use warpsmith::prelude::*;
use warpsmith::{Kernel, Result};

const PANELS: usize = 44;
const STRIPS: usize = 8;
const SLAB_DEPTH: usize = 256;

/// With no more rows than this, reading `b` takes much of the time.
pub const THIN_ROWS: usize = 48;
const THIN_STRIPS: usize = 32;
/// The processor fetches ahead along about this many rows at once.
const THIN_DEPTH: usize = 16;

pub fn plan<T: MatrixElement, const LANES: usize, const PANEL_ROWS: usize>(
    shape: Shape,
) -> Result<(&'static Kernel, Grid)> {
    let grid = shape.grid([PANELS * PANEL_ROWS, STRIPS * LANES], LANES);
    Ok((multiply::kernel::<T, LANES, PANEL_ROWS>()?, grid))
}

/// The panels make up [`THIN_ROWS`].
pub fn plan_thin<
    T: MatrixElement,
    const LANES: usize,
    const PANEL_ROWS: usize,
    const THIN_PANELS: usize,
>(
    shape: Shape,
) -> Result<(&'static Kernel, Grid)> {
    const { assert!(PANEL_ROWS * THIN_PANELS == THIN_ROWS) };
    let grid = shape.grid([THIN_ROWS, THIN_STRIPS * LANES], LANES);
    Ok((multiply_thin::kernel::<T, LANES, PANEL_ROWS, THIN_PANELS>()?, grid))
}

#[kernel(fast_math)]
fn multiply<T: MatrixElement, const LANES: usize, const PANEL_ROWS: usize>(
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

/// Uses each piece of `b` for all of `a` as soon as it has come, so that memory works during the sums.
#[kernel(fast_math)]
fn multiply_thin<
    T: MatrixElement,
    const LANES: usize,
    const PANEL_ROWS: usize,
    const THIN_PANELS: usize,
>(
    shape: Shape,
    a: &[T],
    b: &[T],
    c: &mut [T],
) {
    let ((top, left), lane) =
        (corner(shape, [THIN_ROWS, THIN_STRIPS * LANES]), thread_idx().x as usize);
    let panels = (shape.rows - top).div_ceil(PANEL_ROWS).min(THIN_PANELS);
    let strips = (shape.columns - left).div_ceil(LANES).min(THIN_STRIPS);
    let column = |strip| left + strip * LANES + lane;

    let mut packed = shared::<[[f32; THIN_DEPTH]; PANEL_ROWS], THIN_PANELS>();
    let mut sums = [[[0f32; PANEL_ROWS]; THIN_PANELS]; THIN_STRIPS];
    let mut piece = [0f32; THIN_DEPTH];
    for start in (0..shape.depth).step_by(THIN_DEPTH) {
        let depth = (shape.depth - start).min(THIN_DEPTH);
        for index in 0..panels {
            for row in 0..PANEL_ROWS {
                let from = top + index * PANEL_ROWS + row;
                if lane < THIN_DEPTH {
                    packed[index][row][lane] = element(a, shape.depth, from, start + lane).cast();
                }
            }
        }
        sync_threads();
        for (strip, sums) in sums[..strips].iter_mut().enumerate() {
            for k in 0..depth {
                piece[k] = element(b, shape.columns, start + k, column(strip)).cast();
            }
            for (panel, sums) in packed.iter().zip(&mut sums[..panels]) {
                let mut running = *sums;
                for k in unroll(4, 0..depth) {
                    for row in 0..PANEL_ROWS {
                        running[row] += panel[row][k] * piece[k];
                    }
                }
                *sums = running;
            }
        }
        sync_threads();
    }
    for row in 0..(shape.rows - top).min(THIN_ROWS) {
        for strip in (0..strips).filter(|&strip| column(strip) < shape.columns) {
            let sum = sums[strip][row / PANEL_ROWS][row % PANEL_ROWS];
            c[(top + row) * shape.columns + column(strip)] = sum.cast();
        }
    }
}
