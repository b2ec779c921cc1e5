//! `warpsmith bench`: verifies the library's kernels on a device, and times them.

mod lz4;
mod matmul;
mod primitives;
mod report;
mod stencil;

use clap::builder::PossibleValuesParser;
use report::{Report, Work};
use std::path::PathBuf;
use std::time::Duration;
use warpsmith::{Device, DeviceKind, Error, ErrorKind, Result};

type Measure = fn(&mut Bench) -> Result<()>;

const BENCHMARKS: &[(&str, Measure)] = &[
    ("reduce", primitives::reduce),
    ("scan", primitives::scan),
    ("histogram", primitives::histogram),
    ("sort", primitives::sort),
    ("transpose", primitives::transpose),
    ("softmax", primitives::softmax),
    ("rms-norm", primitives::rms_norm),
    ("matmul", matmul::measure),
    ("stencil", stencil::measure),
    ("lz4", lz4::measure),
];
const WARM_UPS: usize = 2;
const RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|it| it.0)))]
    names: Vec<String>,
    /// A name from `warpsmith devices`, or auto for $WARPSMITH_DEVICE or else the best there is
    #[arg(long, default_value = "auto")]
    device: String,
    /// A file for lz4 to compress; it may be repeated [default: made-up text]
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// For the GPU bundle: compile the kernels without their checks, to show what those cost
    #[arg(long, hide = true)]
    no_checks: bool,
}

struct Bench {
    device: Device,
    /// What LZ4 compresses, by name.
    samples: Vec<(String, Vec<u8>)>,
    report: Report,
}

pub fn run(options: &Options) -> Result<()> {
    let device = Device::open(&options.device)?;
    if options.no_checks {
        // SAFETY: only the library's kernels run here, and none of their checks fails on any input.
        unsafe { device.skip_checks() };
    }
    let samples = options.input.iter().map(|path| lz4::read_sample(path)).collect::<Result<_>>()?;
    let mut bench = Bench { report: Report::new(&device, options.json)?, device, samples };
    measure_copy(&mut bench)?;
    for (name, measure) in BENCHMARKS {
        if options.names.is_empty() || options.names.iter().any(|wanted| wanted == name) {
            measure(&mut bench)?;
        }
    }
    bench.report.finish()
}

/// It counts the bytes read and the bytes written, and is the yardstick for the rest.
fn measure_copy(bench: &mut Bench) -> Result<()> {
    let data = vec![1u8; bench.size(64 << 10, 64 << 20, 1 << 30)];
    let (from, mut to) = (bench.device.upload(&data)?, bench.device.zeros(data.len())?);
    let time = bench.time(|| to.copy_from(&from))?;
    verify(to.to_vec()? == data, "a copy")?;
    bench.report.add("copy", time, Work::Bytes(2 * data.len()), "")
}

impl Bench {
    /// The one for this kind of device.
    fn size<T>(&self, checker: T, cpu: T, gpu: T) -> T {
        match self.device.kind() {
            DeviceKind::Cpu => cpu,
            _ if self.device.is_gpu() => gpu,
            _ => checker,
        }
    }

    /// The median, on the device's clock.
    fn time(&self, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
        let runs = (0..WARM_UPS + RUNS).map(|_| self.device.time(&mut work));
        let mut times = runs.collect::<Result<Vec<_>>>()?.split_off(WARM_UPS);
        times.sort();
        Ok(times[RUNS / 2])
    }
}

fn verify(is_right: bool, name: &str) -> Result<()> {
    match is_right {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Data, format!("{name} gave a wrong result"))),
    }
}
