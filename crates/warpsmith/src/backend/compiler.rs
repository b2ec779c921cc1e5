//! From IR to the code that one kind of device runs.

use crate::cache::Question;
use crate::render::Sources;
use crate::{Error, ErrorKind, Result};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt::Debug;
use std::hash::Hash;
use std::time::{Duration, Instant};
use warpsmith_driver::{cpu, cuda};
use warpsmith_ir::{Diagnostic, Kernel};
use warpsmith_lower::Native;
use warpsmith_lower::report::{self, Sites};

/// Code that takes less than this to compile is not written to the disk.
const WORTH_KEEPING: Duration = Duration::from_millis(3);
const X86_OPTIONS: warpsmith_back_x86::Options = warpsmith_back_x86::Options {
    padded: cpu::Memory::PADDING >= warpsmith_back_x86::PADDING,
    ..warpsmith_back_x86::Options::DEFAULT
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Compiler {
    Interpreter,
    /// Writes what a GPU would get, and reads it back for the interpreter.
    #[cfg(feature = "ptx")]
    RoundTrip,
    X86,
    Cuda(&'static cuda::Gpu),
    #[cfg(feature = "vulkan")]
    Vulkan(&'static warpsmith_driver::vulkan::Gpu),
}

pub(crate) struct Compiled {
    pub code: Code,
    pub sources: Sources,
}

pub(crate) enum Code {
    /// It has sites if it was compiled to write to a report buffer.
    Interpreted(Box<warpsmith_check::Program>, Option<Sites>),
    X86(cpu::Code, Sites),
    Cuda(cuda::Function, Sites),
    #[cfg(feature = "vulkan")]
    Vulkan(Box<warpsmith_driver::vulkan::Function>, Sites),
}

impl Code {
    pub fn sites(&self) -> Option<&Sites> {
        match self {
            Self::Interpreted(_, sites) => sites.as_ref(),
            Self::X86(_, sites) | Self::Cuda(_, sites) => Some(sites),
            #[cfg(feature = "vulkan")]
            Self::Vulkan(_, sites) => Some(sites),
        }
    }
}

impl Compiler {
    pub fn compile(&self, mut kernel: Kernel, sources: &Sources) -> Result<Compiled> {
        let refused = |diagnostic| Error::with_sources(&diagnostic, sources);
        warpsmith_ir::verify(&kernel).map_err(refused)?;
        if *self != Self::Interpreter {
            report::require_short_prints(&kernel).map_err(refused)?;
        }
        let code = match self {
            Self::Interpreter => interpreted(kernel, None).map_err(refused)?,
            #[cfg(feature = "ptx")]
            Self::RoundTrip => return round_trip(kernel, sources),
            Self::Cuda(gpu) => {
                let options = warpsmith_back_ptx::Options { arch: gpu.arch, ..Default::default() };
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
                let sites = report::attach(&mut kernel, Native::NONE).map_err(refused)?;
                Code::Vulkan(super::vulkan::compile(gpu, kernel, sources)?.into(), sites)
            }
            Self::X86 => {
                let sites = report::attach(&mut kernel, Native::NONE).map_err(refused)?;
                let (code, scratch_bytes) = cached(kernel, &X86_OPTIONS, |kernel| {
                    let program = warpsmith_back_x86::compile(kernel, &X86_OPTIONS)?;
                    Ok((program.code, program.scratch_bytes))
                })
                .map_err(refused)?;
                let code = cpu::Code::new(&code, scratch_bytes);
                Code::X86(code.map_err(Error::from_driver)?, sites)
            }
        };
        Ok(Compiled { code, sources: sources.clone() })
    }
}

/// What `compile` gives, from the disk if an earlier run found it slow.
pub(crate) fn cached<K: Hash, T: BorshSerialize + BorshDeserialize>(
    kernel: K,
    options: &impl Debug,
    compile: impl FnOnce(K) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let question = Question::new("code", (&kernel, format!("{options:?}")));
    if let Some(code) = question.recall() {
        return Ok(code);
    }
    let start = Instant::now();
    let code = compile(kernel)?;
    if start.elapsed() > WORTH_KEEPING {
        question.remember(&code);
    }
    Ok(code)
}

/// Passes recurse as deeply as a kernel nests, which may be more than the caller's thread can take.
pub(crate) fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const STACK_BYTES: usize = 32 << 20;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let refused =
            |cause| Error::new(ErrorKind::Memory, format!("cannot start a thread: {cause}"));
        thread.map_err(refused)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn interpreted(mut kernel: Kernel, sites: Option<Sites>) -> Result<Code, Diagnostic> {
    #[cfg(feature = "ptx")]
    for symbol in kernel.symbols.values_mut() {
        if let Some(name) = crate::module::variable_name(&symbol.name) {
            symbol.name = name;
        }
    }
    Ok(Code::Interpreted(warpsmith_check::Program::new(kernel)?.into(), sites))
}

#[cfg(feature = "ptx")]
fn round_trip(mut kernel: Kernel, sources: &Sources) -> Result<Compiled> {
    const FILE: &str = "<round trip>";
    let options = warpsmith_back_ptx::Options::default();
    let sites = report::attach(&mut kernel, options.native())
        .map_err(|refusal| Error::with_sources(&refusal, sources))?;
    let ptx = warpsmith_back_ptx::compile(kernel, &options)
        .map_err(|refusal| Error::with_sources(&refusal, sources))?;
    let code = warpsmith_front_ptx::Module::parse(FILE, ptx.text.as_bytes())
        .and_then(|module| module.kernel(&ptx.entries[0]))
        .and_then(|kernel| interpreted(kernel, Some(sites)));
    let sources = sources.clone().with(FILE.into(), ptx.text.into());
    Ok(Compiled { code: code.map_err(|refusal| Error::with_sources(&refusal, &sources))?, sources })
}
