//! Long runs of early exits, and deep branches. Lavapipe silently ignores branches past its 80th level.

use crate::devices;
use warpsmith::{Device, DeviceKind, ErrorKind, Grid, Module, Result};

const THREADS: u32 = 128;

/// Each thread counts in its own word. `%t` is its number.
fn counts(body: &str, device: &Device) -> Result<Vec<u32>> {
    let module = Module::from_ptx(&format!(
        ".version 7.0
        .target sm_80
        .address_size 64
        .entry k(.param .u64 out) {{
            .reg .u32 %t, %x, %round;
            .reg .u64 %own;
            .reg .pred %p;
            mov.u32 %t, %tid.x;
            ld.param.u64 %own, [out];
            mad.wide.u32 %own, %t, 4, %own;
            {body}
        }}"
    ))?;
    let mut out = device.zeros::<u32>(THREADS as usize)?;
    let grid = Grid::new([1; 3], [THREADS, 1, 1]);
    // SAFETY: each thread uses its own element.
    unsafe { module.function("k")?.launch(device, grid, &[(&mut out).into()]) }?;
    out.to_vec()
}

const COUNT: &str = "red.global.add.u32 [%own], 1;";

#[test]
fn each_of_many_early_exits_is_taken() -> Result<()> {
    let steps = |exit: &str| -> String {
        (0..100).map(|step| format!("setp.eq.u32 %p, %t, {step}; @%p {exit}; {COUNT}\n")).collect()
    };
    let twice = format!(
        "mov.u32 %round, 0;
        again: {}
        next: ld.volatile.global.u32 %x, [%own]; add.u32 %round, %round, 1;
        setp.lt.u32 %p, %round, 2; @%p bra again;",
        steps("bra next")
    );
    for (body, rounds) in [(steps("ret"), 1), (twice, 2)] {
        let expected: Vec<u32> = (0..THREADS).map(|thread| rounds * thread.min(100)).collect();
        for device in devices() {
            assert_eq!(counts(&body, &device)?, expected, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn deep_branches_run_rightly_or_are_refused() {
    for depth in [60, 72, 100] {
        let enter = |level| format!("setp.eq.u32 %p, %t, {level}; @%p bra end{level}; {COUNT}\n");
        let leave = |level| format!("{COUNT} end{level}:\n");
        let body: String = (0..depth).map(enter).chain((0..depth).rev().map(leave)).collect();
        let expected: Vec<u32> = (0..THREADS).map(|thread| 2 * thread.min(depth)).collect();
        for device in devices() {
            match counts(&format!("{body} ret;"), &device) {
                Err(error) if depth > 74 && device.kind() == DeviceKind::Vulkan => {
                    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
                }
                found => assert_eq!(found.unwrap(), expected, "{depth} deep on {device}"),
            }
        }
    }
}
