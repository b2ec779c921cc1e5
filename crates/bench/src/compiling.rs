//! The time from a kernel's unoptimised IR to its code, and how that grows with the kernel.

use crate::{Result, race};
use std::time::Instant;
use warpsmith::builder::{Val, Var, for_each, global_index, if_then, shuffle_xor, sync_threads};
use warpsmith::{Kernel, Target};
use warpsmith_kernels::stencil;

pub fn measure() -> Result<()> {
    for (name, target) in [("PTX", Target::ptx()), ("an x86 listing", Target::x86())] {
        let target = target.block([64, 2, 2]);
        let times = race(&mut [Box::new(|| Ok(stencil::listing(&target).map(drop)?))])?;
        println!("{:<34}{:>10.2?}", format!("stencil, from IR to {name}"), times[0]);
    }
    for (name, target) in
        [("PTX", Target::ptx()), ("SPIR-V", Target::spirv()), ("x86", Target::x86())]
    {
        let (target, mut row) = (
            target.block([64, 1, 1]),
            format!("{:<34}", format!("10, 100 and 1000 parts to {name}")),
        );
        for parts in [10, 100, 1000] {
            let start = Instant::now();
            let kernel = kernel_of(parts)?;
            if name == "SPIR-V" {
                kernel.spirv(&target).map(drop)
            } else {
                kernel.listing(&target).map(drop)
            }?;
            row += &format!("{:>10.2?}", start.elapsed());
        }
        println!("{row}");
    }
    Ok(())
}

/// Each part has a loop, a branch, checked accesses, a shuffle and a barrier.
fn kernel_of(parts: usize) -> warpsmith::Result<Kernel> {
    Kernel::new("parts", |declare| {
        let (turns, data) = (declare.value::<usize>("turns"), declare.slice_mut::<f32>("data"));
        let (sum, i) = (Var::<f32>::new(0.0), global_index());
        for part in 0..parts {
            for_each(Val::new(0)..turns, |turn| {
                sum.set(sum.get() * 0.5 + data.at(i + turn * part))
            });
            if_then(sum.get().gt(part as f32), || data.set(i + part, sum.get().sqrt()));
            sum.set(shuffle_xor::<f32>(sum.get(), 1));
            sync_threads();
        }
    })
}
