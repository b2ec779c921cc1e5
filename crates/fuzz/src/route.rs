//! The ways in which a program can be run, and the comparison of what they give.

use crate::generate::TRESPASS;
use crate::{Case, generate_with_race};
use crate::{Sample, cuda, native, vulkan};
use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Stdio};
use warpsmith_back_spirv::{Arithmetic, Feature, Spirv};
use warpsmith_back_x86::{Level, Program};
use warpsmith_check::Arg;
use warpsmith_driver::cuda::Gpu;
use warpsmith_ir::{Class, Kernel};
use warpsmith_lower::Native;
use warpsmith_lower::report::{self, HEADER_BYTES, Header, Sites};
use warpsmith_opt::Calls;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Route {
    /// The checker, after the optimiser.
    Optimised,
    /// The checker, on PTX that was written with only the needed passes and then read back.
    PlainPtx,
    /// The same with every pass.
    Ptx,
    /// This processor, on AVX2 code that was compiled with only the needed passes.
    PlainX86,
    X86,
    /// The same with AVX-512, as Skylake has it.
    PlainAvx512,
    /// With every pass, and all of AVX-512 that this processor has.
    Avx512,
    /// The Vulkan device, with only the needed passes, and with exact division and square roots
    /// written out. Some of the modules stand alone.
    PlainVulkan,
    Vulkan,
    /// The same, with warps as wide as the device's subgroups, or half as wide. So any device runs
    /// the kinds of code that those with subgroups of 32 and of 64 get.
    NarrowVulkan,
    /// The first CUDA GPU, on PTX that was written with only the needed passes.
    PlainCuda,
    Cuda,
}

/// A route that disagrees with the checker; with no route, the program itself is at fault.
#[derive(Debug)]
pub struct Failure {
    route: Option<Route>,
    kind: &'static str,
    detail: String,
}

impl Failure {
    /// The kind after which a GPU may be of no more use to this process.
    pub const IN_DRIVER: &str = "fails in the driver";
}

/// A kind of failure, and its detail.
type Trouble = (&'static str, String);

/// The final bytes of each argument, or `None` after a failed check.
pub type Results = Option<Vec<Vec<u8>>>;

/// What the checker makes of a program as it stands.
pub fn expected(sample: &Sample) -> Result<Results, Failure> {
    attempt(None, || interpret(sample, &sample.kernel, &sample.args))
}

/// Fails unless the checker reports the race in the case's twin, at the line of the trespass.
pub fn find_planted_race(case: &Case) -> Result<(), Failure> {
    let Some(Sample { kernel, grid, block, shared_bytes, args, .. }) = generate_with_race(case)
    else {
        return Ok(());
    };
    attempt(None, || {
        let ran = warpsmith_check::run(&kernel, grid, block, shared_bytes, &args);
        let reports =
            ran.map_err(|refusal| ("is refused", refusal.to_string()))?.outcome.diagnostics;
        // A failed check may have ended one of the two threads.
        if reports.iter().any(|report| matches!(report.class, Class::Assert)) {
            return Ok(());
        }
        let mut places = reports
            .iter()
            .filter(|report| report.class == Class::Race)
            .flat_map(|report| &report.notes);
        match places.any(|note| &*note.location.file == TRESPASS) {
            true => Ok(()),
            false => Err(("misses a planted race", format!("{reports:?}\n{kernel}"))),
        }
    })
}

/// Runs a program by each route, and gives the first failure.
pub fn judge(sample: &Sample, routes: &[Route]) -> Result<(), Failure> {
    let usual = expected(sample)?;
    routes.iter().try_for_each(|&route| {
        let own = route.own_form(sample);
        let own_expected = own.as_ref().map(expected).transpose()?;
        let (sample, expected) =
            (own.as_ref().unwrap_or(sample), own_expected.as_ref().unwrap_or(&usual));
        attempt(Some(route), || compare(sample, expected, &route.run(sample, expected)?))
    })
}

fn attempt<T>(
    route: Option<Route>,
    work: impl FnOnce() -> Result<T, Trouble>,
) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<&str>().map(ToString::to_string);
        Err(("panics", text.or(panic.downcast_ref::<String>().cloned()).unwrap_or_default()))
    });
    result.map_err(|(kind, detail)| Failure { route, kind, detail })
}

fn compare(sample: &Sample, expected: &Results, got: &Results) -> Result<(), Trouble> {
    let (expected, got) = match (expected, got) {
        (Some(expected), Some(got)) => (expected, got),
        (None, None) => return Ok(()),
        (None, Some(_)) => return Err(("misses a fault", "every check passed".into())),
        (Some(_), None) => return Err(("invents a fault", "a check failed".into())),
    };
    for ((param, expected), got) in sample.kernel.params.iter().zip(expected).zip(got) {
        let mut words = expected.chunks(8).zip(got.chunks(8)).enumerate();
        if let Some((index, (expected, got))) = words.find(|(_, (expected, got))| expected != got) {
            let (name, offset) = (&param.name, 8 * index);
            return Err((
                "differs",
                format!("`{name}` has {got:02x?} at {offset}, not {expected:02x?}"),
            ));
        }
    }
    Ok(())
}

impl Route {
    /// Every route that this machine can take.
    pub fn available() -> Vec<Self> {
        let mut routes = vec![Self::Optimised, Self::PlainPtx, Self::Ptx];
        if Level::Avx2.missing_feature().is_none() {
            routes.extend([Self::PlainX86, Self::X86]);
        }
        if Level::Avx512.missing_feature().is_none() {
            routes.extend([Self::PlainAvx512, Self::Avx512]);
        }
        if vulkan::options().is_some() {
            routes.extend([Self::PlainVulkan, Self::Vulkan, Self::NarrowVulkan]);
        }
        if Gpu::open(0).is_ok() {
            routes.extend([Self::PlainCuda, Self::Cuda]);
        }
        routes
    }

    /// The program as this route takes it, if that differs.
    pub fn own_form(self, sample: &Sample) -> Option<Sample> {
        match self {
            Self::PlainVulkan | Self::Vulkan => vulkan::adapted(sample, false),
            Self::NarrowVulkan => vulkan::adapted(sample, true),
            _ => None,
        }
    }

    /// For a route on this processor.
    fn level(self) -> Level {
        match self {
            Self::Avx512 if Level::Avx512Icl.missing_feature().is_none() => Level::Avx512Icl,
            Self::Avx512 | Self::PlainAvx512 => Level::Avx512,
            _ => Level::Avx2,
        }
    }

    fn run(self, sample: &Sample, expected: &Results) -> Result<Results, Trouble> {
        match self {
            Self::Optimised => interpret(sample, &optimised(sample)?, &sample.args),
            Self::PlainPtx | Self::Ptx => round_trip(sample, &ptx(sample, self == Self::Ptx)?),
            Self::PlainX86 | Self::X86 | Self::PlainAvx512 | Self::Avx512 => {
                let (program, sites) = x86(sample, self)?;
                native::run(sample, self.level(), &program, &sites).map_err(refused)
            }
            Self::PlainVulkan | Self::Vulkan | Self::NarrowVulkan => {
                let (spirv, offsets) =
                    spirv(sample, self != Self::PlainVulkan, expected.is_none())?;
                vulkan::run(sample, &spirv, offsets).map_err(driver_failed)
            }
            Self::PlainCuda | Self::Cuda => {
                let gpu = Gpu::open(0).map_err(refused)?;
                let code = cuda::compile(sample, gpu, self == Self::Cuda, expected.is_none());
                cuda::run(sample, gpu, code.map_err(refused)?).map_err(driver_failed)
            }
        }
    }

    /// What the route makes of a program, or why it makes nothing.
    pub fn listing(self, sample: &Sample) -> Result<String, String> {
        let own = self.own_form(sample);
        let sample = own.as_ref().unwrap_or(sample);
        let listing = attempt(Some(self), || match self {
            Self::Optimised => Ok(optimised(sample)?.to_string()),
            Self::PlainPtx | Self::Ptx => ptx(sample, self == Self::Ptx),
            Self::PlainX86 | Self::X86 | Self::PlainAvx512 | Self::Avx512 => {
                Ok(x86(sample, self)?.0.listing())
            }
            Self::PlainVulkan | Self::Vulkan | Self::NarrowVulkan => {
                Ok(disassembled(&spirv(sample, self != Self::PlainVulkan, false)?.0))
            }
            Self::PlainCuda | Self::Cuda => {
                let gpu = Gpu::open(0).map_err(refused)?;
                Ok(cuda::compile(sample, gpu, self == Self::Cuda, false).map_err(refused)?.text)
            }
        });
        listing.map_err(|failure| failure.to_string())
    }
}

fn refused(reason: impl ToString) -> Trouble {
    ("refuses", reason.to_string())
}

fn driver_failed(error: warpsmith_driver::Error) -> Trouble {
    (Failure::IN_DRIVER, error.to_string())
}

fn interpret(sample: &Sample, kernel: &Kernel, args: &[Arg]) -> Result<Results, Trouble> {
    let ran = warpsmith_check::run(kernel, sample.grid, sample.block, sample.shared_bytes, args)
        .map_err(refused)?;

    // Only a round trip has more arguments than the sample, and the first of them is its report buffer.
    let recorded = ran.args.get(sample.args.len()).is_some_and(|report| *report != Header::CLEAR.0);
    // Threads that fail different checks meet in the tail that records them, which the checker
    // cannot tell from lanes that skipped a warp operation.
    let is_expected = |class| class == Class::Assert || recorded && class == Class::Barrier;
    let (checks, others): (Vec<_>, Vec<_>) =
        ran.outcome.diagnostics.iter().partition(|found| is_expected(found.class));
    match others.first() {
        Some(found) => Err(("is reported", found.to_string())),
        None => Ok((checks.is_empty() && !recorded).then_some(ran.args)),
    }
}

fn optimised(sample: &Sample) -> Result<Kernel, Trouble> {
    let mut kernel = sample.kernel.clone();
    warpsmith_opt::optimise(&mut kernel, Calls::All).map_err(refused)?;
    Ok(kernel)
}

fn ptx(sample: &Sample, optimise: bool) -> Result<String, Trouble> {
    let mut kernel = sample.kernel.clone();
    let options = warpsmith_back_ptx::Options {
        optimise,
        ..warpsmith_back_ptx::Options::for_card(sample.arch)
    };
    if sample.has_report_buffer {
        report::attach(&mut kernel, options.native()).map_err(refused)?;
    }
    Ok(warpsmith_back_ptx::compile(kernel, &options).map_err(refused)?.text)
}

fn x86(sample: &Sample, route: Route) -> Result<(Program, Sites), Trouble> {
    let optimise = matches!(route, Route::X86 | Route::Avx512);
    let mut kernel = sample.kernel.clone();
    let sites = report::attach(&mut kernel, Native::NONE).map_err(refused)?;
    // Random functions are small, so they would hardly ever stay calls by themselves.
    let calls = if sample.has_report_buffer { Calls::All } else { Calls::Large };
    // The card means nothing here, so it chooses between the other forms that a launch may take.
    let (scalar, padded) = (sample.arch == 70, optimise && sample.arch == 80);
    let options = warpsmith_back_x86::Options { optimise, padded, calls, scalar, hosted: false };
    let program = warpsmith_back_x86::compile(kernel, route.level(), &options);
    Ok((program.map_err(refused)?, sites))
}

/// The module, and the offsets of its arguments.
fn spirv(sample: &Sample, optimise: bool, may_fault: bool) -> Result<(Spirv, Vec<u32>), Trouble> {
    let mut options =
        vulkan::options().ok_or_else(|| refused("there is no Vulkan device"))?.clone();
    let mut kernel = sample.kernel.clone();
    if optimise || may_fault || sample.has_report_buffer {
        report::attach(&mut kernel, Native::NONE).map_err(refused)?;
    }
    if !optimise {
        let fused_multiply_add = [sample.arch != 70, options.arithmetic.fused_multiply_add[1]];
        let (division, square_root) = ([false; 2], [false; 2]);
        (options.optimise, options.arithmetic) =
            (false, Arithmetic { fused_multiply_add, division, square_root });
        options.features.retain(|feature| !feature.is_only_for_speed());
    }
    let offsets = kernel.param_layout().offsets;
    let compile = |options| warpsmith_back_spirv::compile(vec![kernel.clone()], options);
    // Many drivers give shared memory only one type, which rules out some programs.
    let mut one_type = options.clone();
    one_type.features.retain(|&feature| feature != Feature::SharedViews);
    let with_one_type = sample
        .case
        .as_ref()
        .is_some_and(|case| case.seed.is_multiple_of(3))
        .then(|| compile(&one_type).ok());
    Ok((with_one_type.flatten().map_or_else(|| compile(&options), Ok).map_err(refused)?, offsets))
}

fn disassembled(spirv: &Spirv) -> String {
    let run = || {
        let mut child =
            Command::new("spirv-dis").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let bytes: Vec<_> = spirv.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        child.stdin.take().map_or(Ok(()), |mut input| input.write_all(&bytes))?;
        child.wait_with_output()
    };
    match run() {
        Ok(ran) => String::from_utf8_lossy(&ran.stdout).into(),
        Err(cause) => format!("cannot run spirv-dis: {cause}"),
    }
}

fn round_trip(sample: &Sample, ptx: &str) -> Result<Results, Trouble> {
    let module =
        warpsmith_front_ptx::Module::parse("random.ptx", ptx.as_bytes()).map_err(refused)?;
    let kernel = module.kernel(&sample.kernel.name).map_err(refused)?;
    if !sample.has_report_buffer {
        return interpret(sample, &kernel, &sample.args);
    }
    let hidden = [Arg::Buffer(vec![0; HEADER_BYTES]), Arg::value(0u32)];
    interpret(sample, &kernel, &[&sample.args[..], &hidden].concat())
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self)
            .map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let route = self.route.map_or("the program as written".into(), |route| route.to_string());
        write!(f, "{route} {}: {}", self.kind, self.detail)
    }
}
