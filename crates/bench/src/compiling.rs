//! The CPU time from a kernel's unoptimised IR to its code, and how that grows with the kernel.

use crate::Result;
use crate::shapes::{SHAPES, kernel_of};
use cpu_time::ProcessTime;
use std::time::Duration;
use warpsmith::{Arg, Device, Grid, Kernel, Target};
use warpsmith_kernels::stencil;

const THREADS: u32 = 64;
const SIZES: [usize; 2] = [100, 1000];

type Compile = fn(&Kernel) -> warpsmith::Result<()>;

const ROUTES: [(&str, Compile); 4] = [
    ("PTX", |kernel| kernel.listing(&Target::ptx().block([THREADS, 1, 1])).map(drop)),
    ("SPIR-V", |kernel| kernel.spirv(&Target::spirv().block([THREADS, 1, 1])).map(drop)),
    ("x86", |kernel| kernel.listing(&Target::x86().block([THREADS, 1, 1])).map(drop)),
    ("checker", check_once),
];

pub fn measure() -> Result<()> {
    for (name, target) in [("PTX", Target::ptx()), ("an x86 listing", Target::x86())] {
        let target = target.block([64, 2, 2]);
        let time = least_time(100, || stencil::listing(&target).map(drop))?;
        println!("the stencil, from IR to {name}: {time:.2?}");
    }
    println!("ms for {} and {} parts", SIZES[0], SIZES[1]);
    println!("{:16}{}", "", ROUTES.map(|(name, _)| format!("{name:>16}")).concat());
    for (name, write) in SHAPES {
        print!("{name:16}");
        for (_, compile) in ROUTES {
            for size in SIZES {
                // A kernel keeps the code of its launches, so each round needs its own.
                let kernels = (0..3).map(|_| kernel_of(write, size));
                let kernels = kernels.collect::<warpsmith::Result<Vec<_>>>()?;
                let mut unused = kernels.iter();
                let time = least_time(kernels.len(), || unused.next().map_or(Ok(()), compile))?;
                print!("{:8.1}", time.as_secs_f64() * 1e3);
            }
        }
        println!();
    }
    Ok(())
}

fn least_time(rounds: usize, mut work: impl FnMut() -> warpsmith::Result<()>) -> Result<Duration> {
    (0..rounds).try_fold(Duration::MAX, |least, _| {
        let start = ProcessTime::now();
        work()?;
        Ok(least.min(start.elapsed()))
    })
}

/// Runs one block, in which each loop has one turn.
fn check_once(kernel: &Kernel) -> warpsmith::Result<()> {
    let device = Device::open("check")?;
    let (input, mut output) = (device.zeros::<f32>(1 << 16)?, device.zeros::<f32>(1 << 16)?);
    let args = [Arg::value(&1usize), Arg::slice(&input), Arg::slice_mut(&mut output)];
    kernel.launch(&device, Grid::new([1; 3], [THREADS, 1, 1]), &args)?;
    device.wait()
}
