//! What the checker says of Rust kernels: one of each class of fault, beside its mended form.

use warpsmith::prelude::*;
use warpsmith::{ErrorKind, Result};

/// Launches a kernel that takes a flag and a buffer, on blocks of 64 threads.
macro_rules! launch {
    ($kernel:ident, $blocks:expr, $is_mended:expr) => {
        Device::open("check").and_then(|device| {
            let mut data = device.upload(&[0u32; 64])?;
            $kernel(&device, Grid::new([$blocks, 1, 1], [64, 1, 1]), $is_mended, &mut data)?;
            data.to_vec()
        })
    };
}

/// The mended kernel must pass. The other's report must be of this kind, and hold these phrases.
macro_rules! expect {
    ($kernel:ident, $blocks:expr, $kind:ident, $phrases:expr) => {
        launch!($kernel, $blocks, true).unwrap();
        assert_report(launch!($kernel, $blocks, false), ErrorKind::$kind, &$phrases);
    };
}

#[track_caller]
fn assert_report(result: Result<Vec<u32>>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.unwrap_err();
    let report = error.to_string();
    println!("{report}");
    assert_eq!(error.kind(), kind);
    assert_eq!(report.matches("error[").count(), 1);
    for phrase in phrases.iter().chain(&["checking.rs:"]) {
        assert!(report.contains(phrase), "the report lacks {phrase:?}");
    }
}

#[kernel]
fn neighbours(is_mended: bool, data: &mut [u32]) {
    let mut tile = shared::<u32, 64>();
    let t = thread_idx().x as usize;
    tile[t] = data[t];
    if is_mended {
        sync_threads();
    }
    data[t] = tile[t ^ 1];
}

#[test]
fn a_missing_barrier_shows_both_lines() {
    let lines = ["tile[t] = data[t];", "data[t] = tile[t ^ 1];"];
    let threads = ["written by thread 1 of block 0", "read by thread 0 of block 0"];
    expect!(neighbours, 1, Race, [&["`tile[1]`"][..], &lines, &threads].concat());
}

#[kernel]
fn last_block_sums(is_mended: bool, data: &mut [u32]) {
    if thread_idx().x == 0 {
        data[2 + block_idx().x as usize] = block_idx().x;
        if is_mended {
            thread_fence();
        }
        if atomic_add(&mut data[1], 1) == grid_dim().x - 1 {
            thread_fence();
            for block in 0..grid_dim().x as usize {
                data[0] += data[2 + block];
            }
        }
    }
}

#[test]
fn a_missing_fence_is_a_race_between_blocks() {
    expect!(last_block_sums, 5, Race, ["two blocks use `data[2]`", "thread 0 of block 4"]);
    assert_eq!(launch!(last_block_sums, 5, true).unwrap()[0], 10);
}

#[kernel]
fn one_past(is_mended: bool, data: &mut [u32]) {
    let i = global_index() + if is_mended { 0 } else { 1 };
    // SAFETY: none, unless mended; the checker makes no access that is out of bounds.
    unsafe { *data.get_unchecked_mut(i) = 1 };
}

#[test]
fn an_unchecked_index_is_checked_anyway() {
    expect!(one_past, 1, Bounds, ["`data[64]` is out of bounds", "written by thread 63"]);
}

#[kernel]
fn past_its_row(is_mended: bool, data: &mut [u32]) {
    let (row, t) = (&mut data[..32], global_index() + if is_mended { 0 } else { 1 });
    if global_index() < 32 {
        // SAFETY: none, unless mended; the checker makes no access that is out of bounds.
        unsafe { unchecked(|| row[t] = 1) };
    }
}

#[test]
fn an_unchecked_closure_is_held_to_each_slice() {
    expect!(past_its_row, 1, Bounds, ["the index is 32 but the length is 32"]);
}

#[kernel]
fn partly_written(is_mended: bool, data: &mut [u32]) {
    let mut tile = shared::<u32, 64>();
    let t = thread_idx().x as usize;
    if t < 48 || is_mended {
        tile[t] = 1;
    }
    sync_threads();
    data[t] = tile[63 - t] + 1;
}

#[test]
fn unwritten_shared_memory_is_named() {
    expect!(partly_written, 1, Uninit, ["`tile[63]` was never written", "15 more"]);
}

#[kernel]
fn misaligned(is_mended: bool, data: &mut [u32]) {
    if thread_idx().x == 0 {
        let four = load_vector::<u32, 4>(data, if is_mended { 4 } else { 5 });
        data[0] = four[3];
    }
}

#[test]
fn a_wide_load_must_be_aligned() {
    expect!(misaligned, 1, Align, ["load_vector"]);
}

#[kernel]
fn uneven(is_mended: bool, data: &mut [u32]) {
    for _ in 0..if is_mended { 2 } else { 1 + warp_id() } {
        sync_threads();
    }
    sync_threads();
    data[global_index()] = 1;
}

#[test]
fn warps_must_meet_at_one_barrier() {
    expect!(uneven, 1, Barrier, ["thread 0 of block 0 waits", "thread 32 of block 0 waits"]);
}

#[kernel]
fn waits_for_another(is_mended: bool, data: &mut [u32]) {
    atomic_store(&mut data[block_idx().x as usize], 1);
    while atomic_load(&data[if is_mended { 1 } else { 2 }]) == 0 {}
}

#[test]
fn a_block_may_wait_for_a_later_one_but_not_in_vain() {
    expect!(waits_for_another, 2, Hang, ["waits on `data[2]`"]);
}

#[kernel]
fn all_agree(flag: u32, data: &mut [u32]) {
    data[0] = flag;
}

#[test]
fn writes_of_one_value_do_not_fail_the_launch() {
    assert_eq!(launch!(all_agree, 2, 7).unwrap()[0], 7);
}

#[kernel]
fn strided(data: &mut [u32]) {
    let mut tile = shared::<u32, 128>();
    let t = thread_idx().x as usize;
    tile[4 * t] = data[t];
    data[32 + 8 * t] = 1;
}

#[test]
fn slow_accesses_are_counted_by_line() -> Result<()> {
    let device = Device::open("check")?;
    let mut data = device.zeros(320)?;
    let lines =
        device.count_accesses(|| strided(&device, Grid::new([1; 3], [32, 1, 1]), &mut data))?;
    let counts: Vec<_> = lines.iter().map(|line| (line.uncoalesced, line.bank_conflicts)).collect();
    assert_eq!(counts, [(0, 3), (1, 0)]);
    assert_eq!(lines[1].line, lines[0].line + 1);
    Ok(())
}
