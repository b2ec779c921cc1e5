//! A divergent loop of pure arithmetic.

use crate::{Contender, Result, compare, ispc, race};
use std::cell::RefCell;
use warpsmith::prelude::*;

const WIDTH: u32 = 903;
const HEIGHT: u32 = 701;
const CORNER: [f32; 2] = [-2.1, -1.155];
const PITCH: f32 = 0.0033;
const LIMIT: u32 = 256;
const BLOCK: [u32; 3] = [64, 4, 1];
/// Fused multiply-adds round differently, which moves the escape of points near the set's edge.
const SHARE_THAT_MAY_DIFFER: f64 = 0.005;

#[device]
fn escape_time(c_re: f32, c_im: f32, limit: u32) -> u32 {
    let (mut re, mut im) = (0.0f32, 0.0f32);
    for steps in 0..limit {
        let (re2, im2) = (re * re, im * im);
        if re2 + im2 > 4.0 {
            return steps;
        }
        im = 2.0 * re * im + c_im;
        re = re2 - im2 + c_re;
    }
    limit
}

#[device]
fn draw(width: u32, height: u32, corner: [f32; 2], pitch: f32, limit: u32, image: &mut [u32]) {
    let x = block_idx().x * block_dim().x + thread_idx().x;
    let y = block_idx().y * block_dim().y + thread_idx().y;
    if x < width && y < height {
        let steps = escape_time(corner[0] + x as f32 * pitch, corner[1] + y as f32 * pitch, limit);
        image[y as usize * width as usize + x as usize] = steps;
    }
}

#[kernel]
fn strict(width: u32, height: u32, corner: [f32; 2], pitch: f32, limit: u32, image: &mut [u32]) {
    draw(width, height, corner, pitch, limit, image);
}

/// ispc contracts unless told not to, so this is its like.
#[kernel(fast_math)]
fn contracted(
    width: u32,
    height: u32,
    corner: [f32; 2],
    pitch: f32,
    limit: u32,
    image: &mut [u32],
) {
    draw(width, height, corner, pitch, limit, image);
}

type Export = unsafe extern "C" fn(u32, u32, f32, f32, f32, u32, *mut u32);

pub fn measure() -> Result<()> {
    let pixels = (WIDTH * HEIGHT) as usize;
    let libraries = ispc::build(include_str!("../ispc/mandelbrot.ispc"))?;
    let grid = Grid::new([WIDTH.div_ceil(BLOCK[0]), HEIGHT.div_ceil(BLOCK[1]), 1], BLOCK);
    let expected = &RefCell::new(vec![0; pixels]);
    let mut contenders: Vec<Contender<'_>> = Vec::new();
    for library in &libraries {
        // SAFETY: the export has this signature.
        let export = unsafe { library.get::<Export>("mandelbrot") }?;
        contenders.push(Box::new(move || {
            // SAFETY: the image has room for every pixel.
            unsafe {
                export(
                    WIDTH,
                    HEIGHT,
                    CORNER[0],
                    CORNER[1],
                    PITCH,
                    LIMIT,
                    expected.borrow_mut().as_mut_ptr(),
                )
            };
            Ok(())
        }));
    }
    contenders[0]()?;
    for (threads, contract) in [(1, true), (1, false), (2, true)] {
        let device = Device::cpu_with_threads(threads)?;
        let launch = if contract { contracted } else { strict };
        let mut image = device.zeros(pixels)?;
        launch(&device, grid, WIDTH, HEIGHT, CORNER, PITCH, LIMIT, &mut image)?;
        let differing = image
            .to_vec()?
            .iter()
            .zip(&*expected.borrow())
            .filter(|(ours, theirs)| ours != theirs)
            .count();
        if differing as f64 > SHARE_THAT_MAY_DIFFER * pixels as f64 {
            return Err(format!("{differing} pixels differ from ispc's").into());
        }
        contenders.push(Box::new(move || {
            Ok(launch(&device, grid, WIDTH, HEIGHT, CORNER, PITCH, LIMIT, &mut image)?)
        }));
    }
    let times = race(&mut contenders)?;
    let (baselines, ours) = times.split_at(libraries.len());
    let (baseline, theirs) = ispc::fastest(baselines);
    compare("mandelbrot, fast_math", ours[0], &baseline, theirs);
    compare("mandelbrot, strict", ours[1], &baseline, theirs);
    compare("mandelbrot, two threads", ours[2], "one thread", ours[0]);
    Ok(())
}
