//! The primitives on random data. A GPU gets 2²⁸ elements, as the baselines in the GPU bundle do.

use super::{Bench, Work, verify};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::prelude::*;
use warpsmith_kernels::primitives::{Operation::Sum, Primitives};

/// A matrix repeats after this many rows, so that the host can afford to check them all.
const DISTINCT_ROWS: usize = 13;
const EPSILON: f32 = 1e-6;

fn len(bench: &Bench) -> usize {
    bench.size(1 << 15, 1 << 24, 1 << 28)
}

fn noise(bench: &Bench) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(0);
    (0..len(bench)).map(|_| random.u32(..)).collect()
}

/// How long `work` takes, and the `len` elements that it makes.
fn time<T: Pod, U: Pod>(
    bench: &Bench,
    input: &[T],
    len: usize,
    mut work: impl FnMut(&mut Primitives, &View<T>, &mut View<U>) -> Result<()>,
) -> Result<(Duration, Vec<U>)> {
    let (input, mut output) = (bench.device.upload(input)?, bench.device.zeros(len)?);
    let mut primitives = Primitives::new(&bench.device)?;
    Ok((bench.time(|| work(&mut primitives, &input, &mut output))?, output.to_vec()?))
}

fn report(
    bench: &mut Bench,
    name: &str,
    is_right: bool,
    time: Duration,
    bytes: usize,
) -> Result<()> {
    verify(is_right, name)?;
    bench.report.add(name, time, Work::Bytes(bytes), "")
}

fn running_sums(words: &[u32]) -> impl Iterator<Item = u32> {
    words.iter().scan(0, |sum, word| {
        *sum = word.wrapping_add(*sum);
        Some(*sum)
    })
}

pub fn reduce(bench: &mut Bench) -> Result<()> {
    let words = &noise(bench)[..];
    let (time, sum) = time(bench, words, 1, |it, x, y| it.reduce(Sum, x, y))?;
    report(
        bench,
        "reduce u32",
        running_sums(words).last() == Some(sum[0]),
        time,
        size_of_val(words),
    )
}

pub fn scan(bench: &mut Bench) -> Result<()> {
    let words = &noise(bench)[..];
    let (time, sums) = time(bench, words, words.len(), |it, x, y| it.inclusive_scan(Sum, x, y))?;
    report(bench, "scan u32", running_sums(words).eq(sums), time, 2 * size_of_val(words))
}

pub fn histogram(bench: &mut Bench) -> Result<()> {
    let (words, mut expected) = (&noise(bench)[..], [0; 256]);
    let (time, counts) = time(bench, words, expected.len(), |it, x, y| {
        y.fill_zeros()?;
        it.histogram(&*x.cast::<u8>()?, y)
    })?;
    let bytes = words.iter().flat_map(|word| word.to_ne_bytes());
    bytes.for_each(|byte| expected[usize::from(byte)] += 1);
    report(bench, "histogram u8", counts == expected, time, size_of_val(words))
}

/// Each key's value is its index, so pairs in strictly rising order are all the pairs, sorted.
pub fn sort(bench: &mut Bench) -> Result<()> {
    let (keys, device) = (&noise(bench)[..], &bench.device);
    let (alone, sorted) = time(bench, keys, keys.len(), |it, x, y| it.sort(x, y))?;
    let indexes = device.upload(&Vec::from_iter(0..keys.len() as u32))?;
    let mut order = device.zeros(keys.len())?;
    let (paired, again) =
        time(bench, keys, keys.len(), |it, x, y| it.sort_pairs(x, &indexes, y, &mut order))?;
    let order = order.to_vec()?;
    let pairs = || again.iter().zip(&order);
    let is_right = pairs().is_sorted_by(|a, b| a < b)
        && pairs().all(|(key, &index)| keys.get(index as usize) == Some(key));
    report(bench, "sort pairs u32", is_right, paired, 4 * size_of_val(keys))?;
    report(bench, "sort u32", sorted == again, alone, 2 * size_of_val(keys))
}

pub fn transpose(bench: &mut Bench) -> Result<()> {
    let matrix = &noise(bench)[..];
    let rows = 1 << (matrix.len().ilog2() / 2);
    let size @ [_, columns] = [rows, matrix.len() / rows];
    let (time, turned) = time(bench, matrix, matrix.len(), |it, x, y| it.transpose(size, x, y))?;
    let is_right = (turned.chunks(rows).enumerate())
        .all(|(x, column)| matrix[x..].iter().step_by(columns).eq(column));
    report(bench, "transpose u32", is_right, time, 2 * size_of_val(matrix))
}

pub fn softmax(bench: &mut Bench) -> Result<()> {
    fn measure<T: Float>(bench: &mut Bench, name: &str, columns: usize) -> Result<()> {
        let expected = |row: &[f64]| {
            let sum: f64 = row.iter().map(|x| x.exp()).sum();
            row.iter().map(|x| x.exp() / sum).collect()
        };
        measure_rows::<T>(bench, name, columns, expected, |it, x, y| it.softmax(columns, x, y))
    }
    for columns in [256, 4096, 32_768] {
        bench.attempt(|bench| measure::<f32>(bench, "softmax f32", columns));
    }
    measure::<bf16>(bench, "softmax bf16", 4096)
}

pub fn rms_norm(bench: &mut Bench) -> Result<()> {
    fn measure<T: Float>(bench: &mut Bench, name: &str, columns: usize) -> Result<()> {
        let weight = |column: usize| (column % 7 + 1) as f64;
        let weights = Vec::from_iter((0..columns).map(|column| weight(column).cast()));
        let weights = bench.device.upload(&weights)?;
        let expected = |row: &[f64]| {
            let mean = row.iter().map(|x| x * x).sum::<f64>() / columns as f64;
            let root = (mean + f64::from(EPSILON)).sqrt();
            row.iter().enumerate().map(|(column, x)| x / root * weight(column)).collect()
        };
        measure_rows::<T>(bench, name, columns, expected, |it, x, y| {
            it.rms_norm(EPSILON, &weights, x, y)
        })
    }
    bench.attempt(|bench| measure::<f32>(bench, "rms-norm f32", 4096));
    measure::<bf16>(bench, "rms-norm bf16", 4096)
}

fn measure_rows<T: Float>(
    bench: &mut Bench,
    name: &str,
    columns: usize,
    expected: impl Fn(&[f64]) -> Vec<f64>,
    work: impl FnMut(&mut Primitives, &View<T>, &mut View<T>) -> Result<()>,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(0);
    let sample = (0..DISTINCT_ROWS * columns).map(|_| (16.0 * random.f32() - 8.0).cast::<T>());
    let sample = Vec::from_iter(sample);
    let matrix = &sample.repeat(len(bench).div_ceil(sample.len()))[..len(bench)];
    let (time, found) = time(bench, matrix, matrix.len(), work)?;

    let exact = Vec::from_iter(sample.iter().map(|x| x.cast()));
    let expected = Vec::from_iter(exact.chunks(columns).flat_map(expected));
    let tolerance = T::EPSILON.cast::<f64>().max(1e-5);
    let is_right = (found.iter().zip(expected.iter().cycle())).all(|(found, expected)| {
        (found.cast::<f64>() - expected).abs() <= tolerance * expected.abs()
    });
    report(bench, &format!("{name} by {columns}"), is_right, time, 2 * size_of_val(matrix))
}
