//! LZ4 on files that are repeated to fill the buffer. Speeds count uncompressed bytes.

use super::{Bench, Work, verify};
use crate::usage;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use warpsmith::{Error, ErrorKind, Result};
use warpsmith_kernels::lz4::{Chunks, Codec};

const MOST_BYTES: usize = 512 << 20;

pub fn read_sample(path: &Path) -> Result<(String, Vec<u8>)> {
    let (mut sample, shown) = (Vec::new(), path.display());
    match File::open(path).and_then(|it| it.take(MOST_BYTES as u64).read_to_end(&mut sample)) {
        Err(cause) => Err(Error::new(ErrorKind::Io, format!("cannot read {shown}: {cause}"))),
        Ok(0) => Err(usage(format!("{shown} is empty"))),
        Ok(_) => Ok((path.file_stem().unwrap_or_default().display().to_string(), sample)),
    }
}

pub fn measure(bench: &mut Bench) -> Result<()> {
    let mut samples = std::mem::take(&mut bench.samples);
    if samples.is_empty() {
        samples.push(("text".into(), made_up_text()));
    }
    let bytes = bench.size(64 << 10, 64 << 20, MOST_BYTES);
    for (name, sample) in samples {
        let data = &sample.repeat(bytes.div_ceil(sample.len()))[..bytes];
        for chunk_bytes in [4 << 10, 64 << 10] {
            bench.attempt(|bench| measure_case(bench, &name, data, chunk_bytes));
        }
    }
    Ok(())
}

fn measure_case(bench: &mut Bench, name: &str, data: &[u8], chunk_bytes: usize) -> Result<()> {
    let (device, bytes) = (&bench.device, data.len());
    let (input, mut codec) = (device.upload(data)?, Codec::new(device)?);
    let chunks = Chunks::even(device, bytes, chunk_bytes)?;
    let mut blocks = device.zeros(chunks.compressed_bound())?;
    let mut offsets = device.zeros(chunks.count() + 1)?;
    let (mut output, mut outcomes) = (device.zeros(bytes)?, device.zeros(chunks.count())?);
    // Other libraries leave each block in a slot of its own, so this is what compares with them.
    let unpacked = bench.time(|| codec.compress_to_slots(&input, &chunks))?;
    let there = bench.time(|| codec.compress(&input, &chunks, &mut blocks, &mut offsets))?;
    let back =
        bench.time(|| codec.decompress(&blocks, &offsets, &mut output, &chunks, &mut outcomes))?;

    let case = format!("{name} {} KiB", chunk_bytes >> 10);
    let are_whole = outcomes.to_vec()?.iter().all(|it| it.result() == Ok(chunk_bytes));
    verify(are_whole && output.to_vec()? == data, &format!("lz4 on {case}"))?;
    let ratio = bytes as f64 / offsets.to_vec()?[chunks.count()] as f64;
    let (report, work) = (&mut bench.report, Work::Bytes(bytes));
    report.add(&format!("lz4 compress {case}"), there, work, &format!("ratio {ratio:.3}"))?;
    report.add(&format!("lz4 unpacked {case}"), unpacked, work, "compress, less its packing")?;
    report.add(&format!("lz4 decompress {case}"), back, work, "")
}

/// Words of random letters, of which a few are common and most are rare.
fn made_up_text() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut word =
        |_| Vec::from_iter((0..random.usize(2..10)).map(|_| random.u8(b'a'..=b'z')).chain([b' ']));
    let words = Vec::from_iter((0..4096).map(&mut word));
    let pick = |_| &words[4096f32.powf(random.f32()) as usize - 1];
    (0..300_000).flat_map(pick).copied().collect()
}
