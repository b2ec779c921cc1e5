//! The library's primitives, beside the plain Rust that a user would write with rayon.

use crate::{Result, Unavailable, compare, race};
use rayon::prelude::*;
use std::hint::black_box;
use warpsmith::{Device, Pod, View};
use warpsmith_kernels::primitives::{Operation::Sum, Primitives};

/// 64 MiB of words, which is more than the caches hold.
const LEN: usize = 1 << 24;
const CHUNK: usize = 1 << 16;
const COLUMNS: usize = 4096;
const SQUARE: usize = 32;

pub fn measure() -> Result<()> {
    if !cfg!(target_feature = "avx2") {
        let why = "the baselines are to be built with RUSTFLAGS=-Ctarget-cpu=native";
        return Err(Unavailable(why.into()).into());
    }
    let mut counts = vec![1, std::thread::available_parallelism()?.get()];
    counts.dedup();
    for threads in counts {
        let device = Device::cpu_with_threads(threads)?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        println!("{device}");
        pool.install(|| race_all(&device).map_err(|error| error.to_string()))?;
    }
    Ok(())
}

fn race_all(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(0);
    let words = &Vec::from_iter((0..LEN).map(|_| random.u32(..)));
    let bytes = &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()).take(LEN));
    let scores = &Vec::from_iter((0..LEN / 4).map(|_| 16.0 * random.f32() - 8.0));

    duel(device, "reduce u32", words, 1, |it, x, y| it.reduce(Sum, x, y), reduce, u32::eq)?;
    duel(device, "scan u32", words, LEN, |it, x, y| it.inclusive_scan(Sum, x, y), scan, u32::eq)?;
    let ours = |it: &mut Primitives, x: &_, y: &mut View<u64>| {
        y.fill_zeros().and_then(|()| it.histogram(x, y))
    };
    duel(device, "histogram u8", bytes, 256, ours, histogram, u64::eq)?;
    let ours = |it: &mut Primitives, x: &_, y: &mut _| it.softmax(COLUMNS, x, y);
    let is_close = |a: &f32, b: &f32| (a - b).abs() <= 1e-4 * b;
    duel(device, "softmax f32", scores, scores.len(), ours, softmax, is_close)?;
    // A power of two is the worst case for a cache.
    for size @ [rows, columns] in [[4096, 4096], [4000, 4001]] {
        let (name, matrix) = (format!("transpose {rows} × {columns}"), &words[..rows * columns]);
        let ours = |it: &mut Primitives, x: &_, y: &mut _| it.transpose(size, x, y);
        duel(device, &name, matrix, matrix.len(), ours, |x, y| transpose(size, x, y), u32::eq)?;
    }
    Ok(())
}

fn duel<T: Pod, U: Pod>(
    device: &Device,
    name: &str,
    input: &[T],
    len: usize,
    ours: impl Fn(&mut Primitives, &View<T>, &mut View<U>) -> warpsmith::Result<()>,
    theirs: impl Fn(&[T], &mut [U]),
    agree: impl Fn(&U, &U) -> bool,
) -> Result<()> {
    let (mut primitives, uploaded) = (Primitives::new(device)?, device.upload(input)?);
    let (mut got, mut expected) = (device.zeros(len)?, vec![U::zeroed(); len]);
    let times = race(&mut [
        Box::new(|| Ok(ours(&mut primitives, &uploaded, &mut got)?)),
        Box::new(|| {
            theirs(black_box(input), black_box(&mut expected));
            Ok(())
        }),
    ])?;
    if !got.to_vec()?.iter().zip(&expected).all(|(got, expected)| agree(got, expected)) {
        return Err(format!("{name} differs from plain Rust's").into());
    }
    compare(name, times[0], "rayon", times[1]);
    Ok(())
}

fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

fn reduce(values: &[u32], result: &mut [u32]) {
    result[0] = values.par_chunks(CHUNK).map(sum).reduce(|| 0, u32::wrapping_add);
}

/// Each thread has one part, and all but the last are summed first. One thread makes one pass.
fn scan(input: &[u32], output: &mut [u32]) {
    let scan_from = |mut total: u32, from: &[u32], to: &mut [u32]| {
        for (value, result) in from.iter().zip(to) {
            total = total.wrapping_add(*value);
            *result = total;
        }
    };
    let part = input.len().div_ceil(rayon::current_num_threads());
    let mut totals = vec![0; input.len().div_ceil(part) - 1];
    totals.par_chunks_mut(1).zip(input.par_chunks(part)).for_each(|(to, from)| reduce(from, to));
    let parts = input.par_chunks(part).zip(output.par_chunks_mut(part)).enumerate();
    parts.for_each(|(index, (from, to))| scan_from(sum(&totals[..index]), from, to));
}

fn histogram(bytes: &[u8], counts: &mut [u64]) {
    let count = |chunk: &[u8]| {
        let mut counts = [0; 256];
        chunk.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        counts
    };
    let add = |a: [u64; 256], b: [u64; 256]| std::array::from_fn(|bin| a[bin] + b[bin]);
    counts.copy_from_slice(&bytes.par_chunks(CHUNK).map(count).reduce(|| [0; 256], add));
}

fn softmax(input: &[f32], output: &mut [f32]) {
    input.par_chunks(COLUMNS).zip(output.par_chunks_mut(COLUMNS)).for_each(|(from, to)| {
        let peak = from.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        to.iter_mut().zip(from).for_each(|(power, x)| *power = (x - peak).exp());
        let scale = to.iter().sum::<f32>().recip();
        to.iter_mut().for_each(|power| *power *= scale);
    });
}

/// By squares, for the cache's sake.
fn transpose([rows, columns]: [usize; 2], input: &[u32], output: &mut [u32]) {
    output.par_chunks_mut(SQUARE * rows).enumerate().for_each(|(band, to)| {
        for top in (0..rows).step_by(SQUARE) {
            for (x, to) in to.chunks_mut(rows).enumerate() {
                for (y, to) in to[top..].iter_mut().take(SQUARE).enumerate() {
                    *to = input[(top + y) * columns + band * SQUARE + x];
                }
            }
        }
    });
}
