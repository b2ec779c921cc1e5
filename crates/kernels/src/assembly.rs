//! What `ptxas` makes of each kernel, which is all that can be known of its speed with no GPU.

use crate::lz4::{warp_compress, warp_decompress};
use std::process::Command;
use warpsmith::{Kernel, Result, Target};

#[track_caller]
fn check(kernel: Result<&Kernel>, threads: u32, most_registers: u32) {
    check_block(kernel, [threads, 1, 1], most_registers);
}

#[track_caller]
pub fn check_block(kernel: Result<&Kernel>, block: [u32; 3], most_registers: u32) {
    let text = kernel.unwrap().listing(&Target::ptx_for(90).block(block)).unwrap();
    if !warpsmith_testing::have("ptxas") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), text).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-arch=sm_90", "-v", "kernel.ptx"]).current_dir(&folder);
    let report = String::from_utf8(ptxas.output().unwrap().stderr).unwrap();
    let number_before = |words| report.split_once(words)?.0.rsplit(' ').next()?.parse::<u32>().ok();
    assert_eq!(number_before(" bytes spill stores"), Some(0), "{report}");
    assert!(number_before(" registers").is_some_and(|used| used <= most_registers), "{report}");
}

#[test]
fn lz4_fits_in_few_registers() {
    check(warp_compress::compress::kernel::<2048, 1>(), 64, 64);
    check(warp_compress::compress::kernel::<4096, 2>(), 64, 64);
    check(warp_decompress::decompress::kernel(), 64, 64);
}
