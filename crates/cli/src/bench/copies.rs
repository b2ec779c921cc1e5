//! Copies within the device, and between it and the host.

use super::{Bench, Work, median, verify};
use std::time::Instant;
use warpsmith::Result;

/// It counts the bytes read and the bytes written, and is the yardstick for the rest.
pub fn on_device(bench: &mut Bench) -> Result<()> {
    let data = vec![1u8; bench.size(64 << 10, 64 << 20, 1 << 30)];
    let (from, mut to) = (bench.device.upload(&data)?, bench.device.zeros(data.len())?);
    let time = bench.time(|| to.copy_from(&from))?;
    verify(to.to_vec()? == data, "a copy")?;
    bench.report.add_yardstick("copy", time, 2 * data.len())
}

/// A short copy shows the cost of a call, and a long one the bandwidth.
pub fn with_host(bench: &mut Bench) -> Result<()> {
    for kibibytes in [64, bench.size(1 << 10, 64 << 10, 256 << 10)] {
        bench.attempt(|bench| there_and_back(bench, kibibytes));
    }
    Ok(())
}

fn there_and_back(bench: &mut Bench, kibibytes: usize) -> Result<()> {
    let bytes = kibibytes << 10;
    let (mut sent, mut received) = (vec![0u8; bytes], vec![0u8; bytes]);
    fastrand::Rng::with_seed(0).fill(&mut sent);
    let mut buffer = bench.device.zeros(bytes)?;
    // A driver stages these copies on the host, which the device's clock would miss.
    let time = |copy: &mut dyn FnMut() -> Result<()>| {
        median(|| {
            let start = Instant::now();
            copy()?;
            bench.device.wait()?;
            Ok(start.elapsed())
        })
    };
    let there = time(&mut || buffer.copy_from_slice(&sent))?;
    let back = time(&mut || buffer.copy_to_slice(&mut received))?;
    verify(received == sent, "a copy to the device and back")?;
    bench.report.add(&format!("upload {kibibytes} KiB"), there, Work::Bytes(bytes), "")?;
    bench.report.add(&format!("download {kibibytes} KiB"), back, Work::Bytes(bytes), "")
}
