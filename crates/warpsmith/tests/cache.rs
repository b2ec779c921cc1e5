//! What is kept on disk between runs of a program: compiled code, and the tuner's winners.

use std::cell::Cell;
use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;
use warpsmith::prelude::*;
use warpsmith::{Arg, ErrorKind, Kernel, Result};

#[kernel]
fn mark(out: &mut [u8]) {
    out[global_index()] = 1;
}

/// Tunes over block sizes, and gives the winner with the number of runs.
fn tune(device: &str, key: &str, sizes: &[u32]) -> Result<(u32, u32)> {
    tune_for(device, key, sizes, 0..=u32::MAX)
}

fn tune_for(
    device: &str,
    key: &str,
    sizes: &[u32],
    allowed: RangeInclusive<u32>,
) -> Result<(u32, u32)> {
    let (device, runs) = (Device::open(device)?, Cell::new(0));
    let mut out = device.zeros(64)?;
    let winner = device.tune(key, sizes, |&threads| {
        runs.set(runs.get() + 1);
        let threads = if allowed.contains(&threads) { threads } else { u32::MAX };
        mark(&device, Grid::new([1; 3], [threads, 1, 1]), &mut out)
    })?;
    Ok((*winner, runs.get()))
}

#[test]
#[ignore = "`a_winner_is_remembered` runs it, with a cache of its own"]
fn one_run() {
    let allowed = std::env::var("ALLOWED").map_or(64, |it| it.parse().unwrap());
    let tune = || tune_for("cpu", "mark", &[2048, 64, 32], allowed..=allowed).unwrap();
    let (winner, runs) = tune();
    assert_eq!((winner, tune()), (allowed, (allowed, 0)));
    println!("{}", if runs == 1 { "recalled" } else { "timed" });
}

/// Runs an ignored test of this file in a process of its own.
fn run_alone(test: &str, cache: &Path, variables: &[(&str, &str)]) -> String {
    let mut program = Command::new(std::env::current_exe().unwrap());
    program.args([test, "--ignored", "--nocapture"]).envs(variables.iter().copied());
    let ran = program.env("WARPSMITH_CACHE", cache).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
    String::from_utf8(ran.stdout).unwrap()
}

fn files(folder: PathBuf) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_winner_is_remembered() {
    let is_recalled = |cache: &Path| run_alone("one_run", cache, &[]).contains("recalled");
    let cache = tempfile::tempdir().unwrap();
    assert!(!is_recalled(cache.path()) && is_recalled(cache.path()));
    let file = files(cache.path().join("tuning")).remove(0);
    fs::write(&file, [0; 16]).unwrap();
    assert!(!is_recalled(cache.path()) && is_recalled(cache.path()));
    assert!(run_alone("one_run", cache.path(), &[("ALLOWED", "32")]).contains("timed"));
    // A file stands where its folder should be.
    assert!(!is_recalled(&file) && !is_recalled(&file));
    assert!(!is_recalled("off".as_ref()) && !is_recalled("off".as_ref()));
}

#[test]
#[ignore = "`code_is_kept_and_a_bad_file_is_harmless` runs it, with a cache of its own"]
fn one_long_kernel() -> Result<()> {
    let factor: u32 = std::env::var("FACTOR").map_or(3, |it| it.parse().unwrap());
    let kernel = Kernel::new("long", |declare| {
        let out = declare.slice_mut::<u32>("out");
        out.set(0, (0..2000).fold(out.at(0), |x, step: u32| (x * factor) ^ step));
    })?;
    let device = Device::best()?;
    let mut out = device.upload(&[1u32])?;
    kernel.launch(&device, Grid::new([1; 3], [1; 3]), &[Arg::slice_mut(&mut out)])?;
    assert_eq!(out.to_vec()?, [(0..2000).fold(1u32, |x, step| x.wrapping_mul(factor) ^ step)]);
    Ok(())
}

#[test]
fn code_is_kept_and_a_bad_file_is_harmless() {
    for name in Device::names() {
        if Device::open(&name).unwrap().kind() == warpsmith::DeviceKind::Check {
            continue;
        }
        let launch = |cache: &Path, factor| {
            run_alone("one_long_kernel", cache, &[("WARPSMITH_DEVICE", &name), ("FACTOR", factor)])
        };
        let run = |cache: &Path, factor| {
            launch(cache, factor);
            files(cache.join("code")).remove(0)
        };
        let (cache, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        // Writers replace each other's file, so the folder is not listed until all have ended.
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| launch(cache.path(), "3"));
            }
        });
        let file = run(cache.path(), "3");
        File::options().write(true).open(&file).unwrap().set_modified(UNIX_EPOCH).unwrap();
        let written = run(cache.path(), "3").metadata().unwrap().modified().unwrap();
        assert_eq!(written, UNIX_EPOCH, "{name} compiled it again");

        let (good, stale) = (fs::read(&file).unwrap(), fs::read(run(other.path(), "5")).unwrap());
        let mut flipped = good.clone();
        flipped[good.len() / 2] ^= 1;
        for bad in [&flipped, &good[..good.len() / 2], &stale] {
            fs::write(&file, bad).unwrap();
            assert!(fs::read(run(cache.path(), "3")).unwrap() == good);
        }
    }
}

#[test]
fn failures_are_returned_and_the_checker_times_nothing() {
    let failure = |sizes| tune("cpu", "failing", sizes).unwrap_err().kind();
    assert_eq!(failure(&[]), ErrorKind::Argument);
    assert_eq!(failure(&[2048, 4096]), ErrorKind::Limit);
    assert_eq!(failure(&[64, 128]), ErrorKind::Bounds);
    assert_eq!(tune("check", "failing", &[2048, 64, 128]).unwrap(), (64, 2));
}
