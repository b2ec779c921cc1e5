mod batches;
mod frames;
mod reference;
mod samples;

use std::io::{Seek, Write};
use std::process::Command;

/// A generator for each round. More rounds than the usual few make a test a fuzzer.
fn rounds(usual: u64) -> impl Iterator<Item = fastrand::Rng> {
    let count = std::env::var("WARPSMITH_FUZZ_ROUNDS").map_or(usual, |it| it.parse().unwrap());
    (0..count).map(fastrand::Rng::with_seed)
}

/// What a program makes of its standard input, or `None` if it is not installed.
fn filter(program: &str, args: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    if !warpsmith_testing::have(program) {
        return None;
    }
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let ran = Command::new(program).args(args).stdin(file).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    Some(ran.stdout)
}
