//! The devices that every machine has: its processor, and the checker.

use super::{Context, DeviceKind, Hardware};
use crate::backend::{CheckerHeap, Compiler, CpuHeap};
use crate::level::host_level;
use crate::warnings::to_stderr;
use crate::{Error, Result};
use warpsmith_driver::cpu::available_threads;

/// As much as a block can have on any NVIDIA card, so that all their kernels run on the host too.
const SHARED_BYTES: u32 = 227 << 10;
const MAX_THREADS: usize = 4096;

impl Context {
    /// The CPU, with each launch spread over this many threads.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        if !(1..=MAX_THREADS).contains(&threads) {
            let message = format!("a CPU device has 1 to {MAX_THREADS} threads, not {threads}");
            return Err(Error::argument(message));
        }
        let level = host_level()?;
        if let Some(feature) = level.missing_feature() {
            to_stderr(format_args!(
                "warning: this processor has no {feature}, so kernels run slowly, on the checker"
            ));
            return Self::open("check");
        }
        let unit = if level.is_avx512() { "AVX-512" } else { "AVX2" };
        let description =
            format!("{unit}, {threads} thread{}", if threads == 1 { "" } else { "s" });
        let hardware = hardware(DeviceKind::Cpu, "cpu", &description, Compiler::X86(level));
        let hardware = Hardware { vector_bytes: Some(level.vector_bytes()), ..hardware };
        Ok(Self::new(hardware, CpuHeap::new(threads)))
    }
}

pub(super) fn cpu() -> Result<Context> {
    Context::cpu_with_threads(available_threads().min(MAX_THREADS))
}

pub(super) fn checker(name: &str, compiler: Compiler) -> Context {
    let description = "an interpreter that finds races and stray accesses";
    Context::new(hardware(DeviceKind::Check, name, description, compiler), CheckerHeap::default())
}

fn hardware(kind: DeviceKind, name: &str, description: &str, compiler: Compiler) -> Hardware {
    Hardware {
        kind,
        name: name.into(),
        description: description.into(),
        is_gpu: false,
        max_shared_bytes: SHARED_BYTES,
        keeps_subnormals: true,
        vector_bytes: None,
        matrix_types: &[],
        compiler,
    }
}
