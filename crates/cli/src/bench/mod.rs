//! `warpsmith bench`: verifies the library's kernels on a device, and times them.

mod copies;
mod lz4;
mod matmul;
mod primitives;
mod report;
mod stencil;

use clap::builder::PossibleValuesParser;
use report::{Report, Work};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use warpsmith::{Device, DeviceKind, Error, ErrorKind, Result};

type Measure = fn(&mut Bench) -> Result<()>;

const BENCHMARKS: &[(&str, Measure)] = &[
    // The yardstick is measured in any case.
    ("copy", |_| Ok(())),
    ("host-copy", copies::with_host),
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
    #[cfg(feature = "testing")]
    #[arg(long, hide = true)]
    no_checks: bool,
    /// For a rehearsal of the GPU bundle: use the checker's sizes on any device
    #[arg(long, hide = true)]
    small: bool,
}

struct Bench {
    device: Device,
    /// What LZ4 compresses, by name.
    samples: Vec<(String, Vec<u8>)>,
    is_small: bool,
    report: Report,
    /// Whatever has gone wrong so far. The other benchmarks still run.
    failures: Vec<Error>,
}

pub fn run(options: &Options) -> Result<()> {
    let device = Device::open(&options.device)?;
    #[cfg(feature = "testing")]
    if options.no_checks {
        // SAFETY: only the library's kernels run here, and none of their checks fails on any input.
        unsafe { device.skip_checks() };
    }
    let samples = options.input.iter().map(|path| lz4::read_sample(path)).collect::<Result<_>>()?;
    let report = Report::new(&device, options.json)?;
    let mut bench =
        Bench { device, samples, is_small: options.small, report, failures: Vec::new() };
    bench.attempt(copies::on_device);
    for (name, measure) in BENCHMARKS {
        if options.names.is_empty() || options.names.iter().any(|wanted| wanted == name) {
            bench.attempt(measure);
        }
    }
    bench.finish()
}

impl Bench {
    fn attempt(&mut self, measure: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = measure(self) {
            self.failures.push(error);
        }
    }

    /// Ends the report, and shows every failure. The last is the command's own error.
    fn finish(mut self) -> Result<()> {
        self.report.finish()?;
        let last = self.failures.pop();
        for failure in &self.failures {
            let _ = writeln!(std::io::stderr(), "{failure}");
        }
        last.map_or(Ok(()), Err)
    }

    /// The one for this kind of device.
    fn size<T>(&self, checker: T, cpu: T, gpu: T) -> T {
        match self.device.kind() {
            _ if self.is_small => checker,
            DeviceKind::Cpu => cpu,
            _ if self.device.is_gpu() => gpu,
            _ => checker,
        }
    }

    /// The median, on the device's clock.
    fn time(&self, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
        median(|| self.device.time(&mut work))
    }
}

fn median(mut run: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let runs = (0..WARM_UPS + RUNS).map(|_| run());
    let mut times = runs.collect::<Result<Vec<_>>>()?.split_off(WARM_UPS);
    times.sort();
    Ok(times[RUNS / 2])
}

fn verify(is_right: bool, name: &str) -> Result<()> {
    match is_right {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Data, format!("{name} gave a wrong result"))),
    }
}

#[test]
fn a_wrong_result_fails_the_run_and_loses_no_other_figure() -> Result<()> {
    let device = Device::open("cpu")?;
    let report = Report::new(&device, true)?;
    let (samples, failures) = (Vec::new(), Vec::new());
    let mut bench = Bench { device, samples, is_small: true, report, failures };
    bench.attempt(|_| verify(false, "the first"));
    bench.attempt(copies::with_host);
    let names = Vec::from_iter(bench.report.results.iter().map(|result| &result["name"]));
    assert_eq!(names, ["upload 64 KiB", "download 64 KiB", "upload 1024 KiB", "download 1024 KiB"]);
    assert!(bench.finish().unwrap_err().to_string().contains("the first gave a wrong result"));
    Ok(())
}
