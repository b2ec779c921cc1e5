//! Devices, buffers, launches and errors. The CUDA stand-in's tests run some of these too.

#[cfg(feature = "ptx")]
mod findings;
mod launches;
mod memory;
#[cfg(feature = "ptx")]
mod modules;
#[cfg(feature = "ptx")]
mod nesting;
#[cfg(feature = "vulkan")]
mod own_vulkan;
#[cfg(feature = "llvm")]
mod recursion;
#[cfg(feature = "ptx")]
mod variables;

use warpsmith::prelude::*;
use warpsmith::{ErrorKind, Result};
use warpsmith_testing::devices;

#[test]
fn every_listed_device_opens() {
    assert!(Device::names().iter().all(|name| Device::open(name).is_ok()));
}

#[test]
fn a_missing_device_is_an_error_that_names_the_cause() {
    let refusal = |name| Device::open(name).unwrap_err();
    assert_eq!(refusal("cuda:99").kind(), ErrorKind::Device);
    assert!(refusal("cuda:99").to_string().contains("CUDA driver"));
    assert!(refusal("vulkan:99").to_string().to_lowercase().contains("vulkan"));
    for name in ["", "gpu", "cpu:1", "cuda:", "cuda:-1"] {
        assert!(refusal(name).to_string().contains(&format!("no device named `{name}`")));
    }
    assert_eq!(Device::cpu_with_threads(0).unwrap_err().kind(), ErrorKind::Argument);
}

#[kernel]
fn mark_far_threads(first: usize, marks: &mut [u8]) {
    if global_index() >= first && global_index() - first < marks.len() {
        marks[global_index() - first] = 1;
    }
}

#[test]
fn a_grid_reaches_past_two_to_the_31() -> Result<()> {
    let device = Device::open("cpu")?;
    if device.kind() == warpsmith::DeviceKind::Check {
        warpsmith_testing::skip("a processor with AVX2");
        return Ok(());
    }
    let (first, mut marks) = ((1 << 31) - 100, device.zeros(1000)?);
    mark_far_threads(&device, Grid::over(first + 1000), first, &mut marks)?;
    assert_eq!(marks.to_vec()?, [1; 1000]);
    Ok(())
}

#[kernel]
fn shift(values: &mut [u32]) {
    let mut tile = shared::<u32, 64>();
    let t = thread_idx().x as usize;
    tile[t] = values[t];
    values[t] = tile[(t + 1) % 64];
}

#[test]
fn a_race_shows_both_source_lines() -> Result<()> {
    let device = Device::open("check")?;
    let error = shift(&device, Grid::new([1; 3], [64, 1, 1]), &mut device.zeros(64)?).unwrap_err();
    let text = error.to_string();
    assert!(text.contains("error[race]") && text.contains("main.rs:"), "{text}");
    assert!(
        text.contains("tile[t] = values[t];") && text.contains("tile[(t + 1) % 64];"),
        "{text}"
    );
    Ok(())
}

#[kernel]
fn write_strided(values: &mut [u32]) {
    values[32 * global_index()] = 1;
}

#[test]
fn the_checker_sums_accesses_over_launches() -> Result<()> {
    let device = Device::open("check")?;
    let mut values = device.zeros(32 * 256)?;
    let twice = || (0..2).try_for_each(|_| write_strided(&device, Grid::over(256), &mut values));
    let lines = device.count_accesses(twice)?;
    assert_eq!(
        lines.iter().map(|it| (it.global_requests, it.uncoalesced)).collect::<Vec<_>>(),
        [(16, 16)]
    );
    Ok(())
}

#[kernel]
fn read_past(values: &[u32], out: &mut u32) {
    *out = values[1];
}

#[test]
fn checks_are_skipped_only_where_that_was_asked() -> Result<()> {
    let [trusting, careful] = [Device::open("cpu")?, Device::open("cpu")?];
    // SAFETY: the one index that is out of bounds is still inside its buffer.
    unsafe { trusting.skip_checks() };
    let read = |device: &Device| {
        let (values, mut out) = (device.upload(&[5, 6])?, device.zeros(1)?);
        read_past(device, Grid::new([1; 3], [1; 3]), &values.slice(..1)?, &mut out)?;
        out.to_vec()
    };
    assert!(trusting.kind() == warpsmith::DeviceKind::Check || read(&trusting)? == [6]);
    assert_eq!(read(&careful).unwrap_err().kind(), ErrorKind::Bounds);
    Ok(())
}
