//! Runs PTX on the first CUDA GPU.

use crate::Sample;
use crate::gpu::Loaded;
use crate::route::Results;
use warpsmith_back_ptx::Options;
use warpsmith_driver::Error;
use warpsmith_driver::cuda::{Function, Gpu, Stream};
use warpsmith_ir::{Diagnostic, ParamLayout};
use warpsmith_lower::report;

pub(crate) struct Code {
    pub text: String,
    entry: String,
    layout: ParamLayout,
}

pub(crate) fn compile(
    sample: &Sample,
    gpu: &Gpu,
    optimise: bool,
    may_fault: bool,
) -> Result<Code, Diagnostic> {
    let mut kernel = sample.kernel.clone();
    let options = Options { optimise, ..Options::for_card(sample.arch.min(gpu.arch)) };
    // With no report buffer a fault is `__assertfail`, which ends the context.
    if may_fault || sample.has_report_buffer {
        report::attach(&mut kernel, options.native())?;
    }
    let layout = kernel.param_layout();
    let mut ptx = warpsmith_back_ptx::compile(kernel, &options)?;
    Ok(Code { text: ptx.text, entry: ptx.entries.remove(0), layout })
}

pub(crate) fn run(sample: &Sample, gpu: &'static Gpu, code: Code) -> Result<Results, Error> {
    let ParamLayout { offsets, size } = code.layout;
    let function = Function::load(gpu, &code.text, &code.entry, offsets.clone())?;
    let stream = Stream::new(gpu)?;
    // SAFETY: the code is the sample's, which is judged by the checker before any route.
    unsafe { Loaded { stream, function, offsets, argument_bytes: size as usize }.run(sample) }
}
