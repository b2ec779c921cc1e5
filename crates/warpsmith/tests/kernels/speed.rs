//! What makes kernels quick on the CPU: idioms that must need no gather, and the choice of scalar code.

use warpsmith::prelude::*;
use warpsmith::{Kernel, RemarkKind, Result};

fn costs(kernel: &Kernel) -> Result<Vec<RemarkKind>> {
    let kinds = kernel.remarks(None)?.into_iter().map(|remark| remark.kind);
    Ok(kinds.filter(|&kind| kind != RemarkKind::BoundsCheck).collect())
}

#[device]
fn neighbours(image: &[u32], width: usize, i: usize) -> [u32; 3] {
    let (x, y) = (i % width, i / width);
    let row = &image[y * width..];
    [
        row[x.saturating_sub(1)] + row[min(x + 1, width - 1)],
        row[(x + 1) % width] ^ image[y],
        row[width - 1 - x],
    ]
}

#[kernel]
fn gather_neighbours(image: &[u32], width: usize, out: &mut [[u32; 3]]) {
    if let Some(record) = out.get_mut(global_index()) {
        *record = neighbours(image, width, global_index());
    }
}

#[test]
fn edges_rows_and_records_need_no_gather() -> Result<()> {
    assert_eq!(costs(gather_neighbours::kernel()?)?, []);
    let device = Device::open("cpu")?;
    for width in [1, 3, 16, 17, 100] {
        let image = Vec::from_iter((0..20 * width as u32).map(|it| it * it));
        let (given, mut out) = (device.upload(&image)?, device.zeros(image.len())?);
        gather_neighbours(&device, Grid::over(image.len()), &given, width, &mut out)?;
        let expected = (0..image.len()).map(|i| neighbours(&image, width, i));
        assert!(out.to_vec()?.into_iter().eq(expected), "with rows of {width}");
    }
    Ok(())
}

#[device]
fn chase(links: &[u32], start: usize) -> u32 {
    let (mut at, mut steps) = (start as u32, 0);
    while !at.is_multiple_of(64) {
        at = links[at as usize];
        steps += 1;
    }
    steps
}

#[kernel]
fn count_links(links: &[u32], counts: &mut [u32]) {
    atomic_add(&mut counts[global_index()], chase(links, global_index()));
}

/// It runs for long enough that vector and scalar code take turns.
#[test]
fn each_thread_runs_once_whichever_code_runs_it() -> Result<()> {
    let mut found = costs(count_links::kernel()?)?;
    found.sort();
    assert_eq!(found, [RemarkKind::Gather, RemarkKind::LaneByLane, RemarkKind::DivergentLoop]);

    let links = Vec::from_iter((0..1 << 16).map(|it| (5 * it + 1) % (1 << 16)));
    let device = Device::open("cpu")?;
    let (given, mut counts) = (device.upload(&links)?, device.zeros(links.len())?);
    for _ in 0..10 {
        count_links(&device, Grid::over(links.len()), &given, &mut counts)?;
    }
    assert!(counts.to_vec()?.into_iter().eq((0..links.len()).map(|i| 10 * chase(&links, i))));
    Ok(())
}
