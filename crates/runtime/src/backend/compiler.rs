//! From IR to the code that one kind of device runs.

use crate::cache::cached;
use crate::render::Sources;
use crate::{Error, ErrorKind, Result};
use warpsmith_driver::{cpu, cuda};
use warpsmith_ir::{Diagnostic, Kernel, Symbol};
use warpsmith_lower::Native;
use warpsmith_lower::report::{self, Sites};

/// Whether the CPU's code may read a little past the memory that a launch is given. It then loads a
/// whole vector where only some lanes are on, which is quicker. Other devices take no notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Padding {
    /// All that the kernel touches has 256 readable bytes on each side, as an allocation has unless
    /// it is fenced.
    Present,
    /// Some of it may end where the readable memory does, as another library's array may.
    Absent,
}

const _: () = assert!(cpu::Memory::PADDING >= warpsmith_back_x86::PADDING);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Compiler {
    Interpreter,
    /// Writes what a GPU would get, and reads it back for the interpreter.
    #[cfg(all(feature = "testing", feature = "ptx"))]
    RoundTrip,
    X86(warpsmith_back_x86::Level),
    Cuda(&'static cuda::Gpu),
    #[cfg(feature = "vulkan")]
    Vulkan(&'static warpsmith_driver::vulkan::Gpu),
}

pub(crate) struct Compiled {
    pub code: Code,
    pub sources: Sources,
}

pub(crate) enum Code {
    Interpreted {
        program: Box<warpsmith_check::Program>,
        /// Set if it was compiled to write to a report buffer.
        sites: Option<Sites>,
        /// The addresses of its module's variables.
        linked: Vec<(Symbol, u64)>,
    },
    X86(cpu::Code, Sites),
    Cuda(cuda::Function, Sites),
    #[cfg(feature = "vulkan")]
    Vulkan(Box<warpsmith_driver::vulkan::Function>, Sites),
}

impl Code {
    pub fn sites(&self) -> Option<&Sites> {
        match self {
            Self::Interpreted { sites, .. } => sites.as_ref(),
            Self::X86(_, sites) | Self::Cuda(_, sites) => Some(sites),
            #[cfg(feature = "vulkan")]
            Self::Vulkan(_, sites) => Some(sites),
        }
    }
}

impl Compiler {
    /// Only the interpreter takes the addresses of symbols, as `linked`.
    pub fn compile(
        &self,
        mut kernel: Kernel,
        sources: &Sources,
        padding: Padding,
        linked: &[(Symbol, u64)],
    ) -> Result<Compiled> {
        let refused = |diagnostic| Error::with_sources(&diagnostic, sources);
        warpsmith_ir::verify(&kernel).map_err(refused)?;
        if *self != Self::Interpreter {
            report::require_short_prints(&kernel).map_err(refused)?;
        }
        let code = match self {
            Self::Interpreter => interpreted(kernel, None, linked.into()).map_err(refused)?,
            #[cfg(all(feature = "testing", feature = "ptx"))]
            Self::RoundTrip => return super::round_trip::compile(kernel, sources),
            Self::Cuda(gpu) => {
                let options = warpsmith_back_ptx::Options::to_run(&kernel, gpu.arch);
                let sites = report::attach(&mut kernel, options.native()).map_err(refused)?;
                let offsets = kernel.param_layout().offsets;
                let (text, entries) = cached(kernel, &options, |kernel| {
                    warpsmith_back_ptx::compile(kernel, &options).map(|it| (it.text, it.entries))
                })
                .map_err(refused)?;
                let function = cuda::Function::load(gpu, &text, &entries[0], offsets);
                Code::Cuda(function.map_err(Error::from_driver)?, sites)
            }
            #[cfg(feature = "vulkan")]
            Self::Vulkan(gpu) => {
                warpsmith_back_spirv::fit_abilities(&mut kernel).map_err(refused)?;
                let sites = report::attach(&mut kernel, Native::NONE).map_err(refused)?;
                Code::Vulkan(super::vulkan::compile(gpu, kernel, sources)?.into(), sites)
            }
            Self::X86(level) => {
                let sites = report::attach(&mut kernel, Native::CPU).map_err(refused)?;
                let padded = padding == Padding::Present;
                let options =
                    warpsmith_back_x86::Options { padded, hosted: true, ..Default::default() };
                Code::X86(super::cpu::compile(kernel, *level, options, sources)?, sites)
            }
        };
        Ok(Compiled { code, sources: sources.clone() })
    }
}

/// Passes recurse as deeply as a kernel nests, which may be more than the caller's thread can take.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const STACK_BYTES: usize = 32 << 20;
    let work = || crate::passes::watched(work);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let refused =
            |cause| Error::new(ErrorKind::Memory, format!("cannot start a thread: {cause}"));
        thread.map_err(refused)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub(super) fn interpreted(
    kernel: Kernel,
    sites: Option<Sites>,
    linked: Vec<(Symbol, u64)>,
) -> Result<Code, Diagnostic> {
    #[cfg(feature = "module")]
    let kernel = with_declared_names(kernel);
    let program = Box::new(warpsmith_check::Program::new(kernel)?);
    Ok(Code::Interpreted { program, sites, linked })
}

/// Reports name a variable as its source does.
#[cfg(feature = "module")]
fn with_declared_names(mut kernel: Kernel) -> Kernel {
    for symbol in kernel.symbols.values_mut() {
        symbol.name = warpsmith_lower::import::declared_name(&symbol.name);
    }
    kernel
}
