//! One piece of hardware, with the memory and the modules' variables that its streams share.

mod cuda;
mod find;
mod host;
#[cfg_attr(not(feature = "vulkan"), path = "no_vulkan.rs")]
mod vulkan;

use crate::backend::{Compiler, Heap};
use crate::memory::Memory;
use crate::warnings::Warnings;
use crate::{Error, Finding, Result, Stream, lock};
use std::fmt;
use std::sync::Arc;
use warpsmith_ir::Type;

/// A handle to one memory on one piece of hardware. Clones share it, from any thread.
///
/// Each call of [`open`](Self::open) makes a new one, which does not take the others' allocations.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    hardware: Hardware,
    memory: Arc<Memory>,
    warnings: Arc<Warnings>,
    #[cfg(feature = "module")]
    modules: Arc<crate::module::Loaded>,
    #[cfg(feature = "testing")]
    skips_checks: std::sync::atomic::AtomicBool,
}

pub struct Hardware {
    pub kind: DeviceKind,
    /// What [`Context::open`] takes for it.
    pub name: String,
    /// A few words for people.
    pub description: String,
    /// Whether it is a real GPU, and not a software Vulkan driver, the CPU or the checker.
    pub is_gpu: bool,
    /// What one block can have, declared and launch-sized together.
    pub max_shared_bytes: u32,
    /// Whether arithmetic on `f32`, `bf16` and `f64` is sure to keep subnormal numbers.
    pub keeps_subnormals: bool,
    /// The size of the CPU's vector registers. Other devices have none.
    pub vector_bytes: Option<u32>,
    /// The elements of the matrices that it multiplies in hardware.
    pub matrix_types: &'static [Type],
    pub(crate) compiler: Compiler,
}

/// What runs a device's kernels.
/// See `Device::open`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An NVIDIA GPU, through CUDA.
    Cuda,
    /// The host's cores and vector units.
    Cpu,
    /// The interpreter that reports races and stray accesses.
    Check,
    /// Any GPU, or a software driver, through Vulkan.
    Vulkan,
}

impl Context {
    fn new(hardware: Hardware, heap: impl Heap + 'static) -> Self {
        Self(Arc::new(Inner {
            hardware,
            memory: Arc::new(Memory::new(Box::new(heap))),
            warnings: Arc::default(),
            #[cfg(feature = "module")]
            modules: Arc::default(),
            #[cfg(feature = "testing")]
            skips_checks: false.into(),
        }))
    }

    pub fn hardware(&self) -> &Hardware {
        &self.0.hardware
    }

    /// A stream whose work only events order with that of the others.
    pub fn new_stream(&self) -> Result<Stream> {
        let backend = lock(&self.0.memory.heap).new_backend()?;
        Ok(Stream::new(self, backend))
    }

    /// Sends warnings about kernels to `sink`, in place of standard error. Each comes once for the
    /// lines that cause it. The sink runs inside a launch, so it must not use this context.
    pub fn redirect_warnings(&self, sink: impl FnMut(Finding) + Send + 'static) {
        self.0.warnings.redirect(Box::new(sink));
    }

    /// From now on kernels are compiled with checks of bounds, and each launch waits. Call it before
    /// allocating anything. The checker needs none of this, and ISPC on the CPU needs
    /// [`Stream::fenced_zeros`] in its place.
    pub fn confine_kernels(&self) {
        if self.hardware().kind != DeviceKind::Check {
            self.0.memory.confine_kernels();
        }
    }

    /// Compiles all that is launched from now on with no checks but its assertions.
    ///
    /// # Safety
    ///
    /// No check of bounds, alignment or arithmetic may fail in those launches, on any stream.
    #[cfg(feature = "testing")]
    pub unsafe fn skip_checks(&self) {
        self.0.skips_checks.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    #[cfg(feature = "testing")]
    pub(crate) fn skips_checks(&self) -> bool {
        self.0.skips_checks.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Refuses `what`, which is memory of `owner`, unless that is this context.
    pub fn check_owns(&self, owner: &Self, what: impl fmt::Display) -> Result<()> {
        if owner == self {
            return Ok(());
        }
        let (theirs, ours) = (&owner.hardware().name, &self.hardware().name);
        let error = Error::argument(format!("{what} is a buffer of another device ({theirs})"));
        Err(match theirs == ours {
            true => error.help("each `Device::open` makes a new device; clone one to share it"),
            false => error.help(format_args!("copy it to {ours}, with `to_vec` and `upload`")),
        })
    }

    pub(crate) fn memory(&self) -> &Arc<Memory> {
        &self.0.memory
    }

    pub(crate) fn warnings(&self) -> &Arc<Warnings> {
        &self.0.warnings
    }

    #[cfg(feature = "module")]
    pub(crate) fn modules(&self) -> &Arc<crate::module::Loaded> {
        &self.0.modules
    }
}

/// Contexts are equal if one is a clone of the other.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}
