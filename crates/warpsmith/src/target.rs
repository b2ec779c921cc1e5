//! Compiling ahead of time, with no device.

use crate::{Error, Result};
use warpsmith_back_ptx::Arch;
use warpsmith_back_x86::{Level, Program};
use warpsmith_ir::{Diagnostic, Kernel};
use warpsmith_runtime::{Sources, check_block};

/// What to compile a kernel to, for a listing. No device is needed.
///
/// ```
/// # use warpsmith::{Target, prelude::*};
/// #[kernel]
/// fn clear(out: &mut [u32]) {
///     out[global_index()] = 0;
/// }
///
/// for target in [Target::ptx(), Target::ptx_for(90).block([128, 1, 1]), Target::x86(), Target::ir()] {
///     println!("{}", clear::kernel()?.listing(&target)?);
/// }
/// # #[cfg(feature = "vulkan")]
/// clear::kernel()?.spirv(&Target::spirv_for(64))?;
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Target {
    form: Form,
    block: Option<[u32; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    Ptx {
        /// Missing for the oldest that suits the kernels.
        arch: Option<Arch>,
    },
    #[cfg(feature = "vulkan")]
    Spirv {
        subgroup: u32,
    },
    X86(Level),
    Ir,
}

impl Target {
    /// PTX for `sm_80` and later, or for `sm_90` or `sm_90a` if a kernel has their instructions. It stands
    /// alone: faults use `__assertfail`, and prints `vprintf`.
    pub const fn ptx() -> Self {
        Self { form: Form::Ptx { arch: None }, block: None }
    }

    /// PTX for this architecture and later ones, such as 90 for `sm_90`.
    pub const fn ptx_for(arch: u32) -> Self {
        Self { form: Form::Ptx { arch: Some(Arch::sm(arch)) }, block: None }
    }

    /// PTX for an architecture as nvcc names it. `sm_90a` is for that one alone, and `sm_100f` for
    /// its family.
    ///
    /// ```
    /// # use warpsmith::Target;
    /// assert_eq!(Target::ptx_named("sm_90")?, Target::ptx_for(90));
    /// assert_ne!(Target::ptx_named("sm_90a")?, Target::ptx_for(90));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn ptx_named(arch: &str) -> Result<Self> {
        let arch = arch.parse().map_err(|refusal: Diagnostic| Error::argument(refusal.message))?;
        Ok(Self { form: Form::Ptx { arch: Some(arch) }, block: None })
    }

    /// SPIR-V for Vulkan 1.3, for subgroups of 32 invocations. It stands alone: `docs/vulkan.md`
    /// says how to launch it.
    #[cfg(feature = "vulkan")]
    pub const fn spirv() -> Self {
        Self::spirv_for(32)
    }

    /// SPIR-V for subgroups of this size. Only kernels with warp operations depend on it.
    #[cfg(feature = "vulkan")]
    pub const fn spirv_for(subgroup: u32) -> Self {
        Self { form: Form::Spirv { subgroup }, block: None }
    }

    /// x86-64 with AVX2.
    pub const fn x86() -> Self {
        Self { form: Form::X86(Level::Avx2), block: None }
    }

    /// x86-64 with AVX-512, as every processor has it from Skylake-X and Zen 4 on.
    ///
    /// ```
    /// use warpsmith::{Target, prelude::*};
    ///
    /// #[kernel]
    /// fn clear(data: &mut [f32]) {
    ///     data[global_index()] = 0.0;
    /// }
    /// assert!(clear::kernel()?.listing(&Target::x86_avx512())?.contains("zmm"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub const fn x86_avx512() -> Self {
        Self { form: Form::X86(Level::Avx512), block: None }
    }

    /// The optimised intermediate form. It is for people to read, and changes without notice.
    pub const fn ir() -> Self {
        Self { form: Form::Ir, block: None }
    }

    /// Specialises for one size of block, as a launch does. Otherwise the code takes any size.
    pub const fn block(self, threads: [u32; 3]) -> Self {
        Self { block: Some(threads), ..self }
    }

    /// Whether its code can hold variables, besides constant tables.
    #[cfg(feature = "module")]
    pub(crate) fn has_variables(&self) -> bool {
        matches!(self.form, Form::Ptx { .. } | Form::Ir)
    }

    pub(crate) fn listing(&self, kernels: Vec<Kernel>, sources: &Sources) -> Result<String> {
        let kernels = self.specialise(kernels)?;
        let text = match self.form {
            Form::Ir => kernels.into_iter().map(optimised_text).collect(),
            Form::Ptx { arch } => {
                let arch = arch.unwrap_or_else(|| warpsmith_back_ptx::least_arch(&kernels));
                let options = warpsmith_back_ptx::Options { arch, ..Default::default() };
                warpsmith_back_ptx::compile_module(kernels, &options).map(|ptx| ptx.text)
            }
            #[cfg(feature = "vulkan")]
            Form::Spirv { .. } => {
                let error = Error::argument("SPIR-V is not text, so it has no listing");
                return Err(error
                    .help("give the bytes of `build`, or the words of `spirv`, to `spirv-dis`"));
            }
            Form::X86(level) => {
                kernels.into_iter().map(|it| Ok(machine_code(it, level)?.1.listing())).collect()
            }
        };
        text.map_err(|refusal| Error::with_sources(&refusal, sources))
    }

    #[cfg(feature = "module")]
    pub(crate) fn build(&self, kernels: Vec<Kernel>, sources: &Sources) -> Result<Vec<u8>> {
        #[cfg(feature = "vulkan")]
        if let Form::Spirv { .. } = self.form {
            let words = self.spirv_words(kernels, sources)?;
            return Ok(words.into_iter().flat_map(u32::to_le_bytes).collect());
        }
        let Form::X86(level) = self.form else {
            return self.listing(kernels, sources).map(String::into_bytes);
        };
        let compile = |kernel| refuse_prints(&kernel).and_then(|()| machine_code(kernel, level));
        let programs: Result<Vec<_>, _> =
            self.specialise(kernels)?.into_iter().map(compile).collect();
        Ok(warpsmith_back_x86::object(&programs.map_err(|it| Error::with_sources(&it, sources))?))
    }

    #[cfg(feature = "vulkan")]
    pub(crate) fn spirv_words(&self, kernels: Vec<Kernel>, sources: &Sources) -> Result<Vec<u32>> {
        let Form::Spirv { subgroup } = self.form else {
            return Err(Error::argument("the target is not SPIR-V"));
        };
        let options = warpsmith_back_spirv::Options { subgroup, ..Default::default() };
        let spirv = warpsmith_back_spirv::compile(self.specialise(kernels)?, &options);
        Ok(spirv.map_err(|refusal| Error::with_sources(&refusal, sources))?.words)
    }

    fn specialise(&self, mut kernels: Vec<Kernel>) -> Result<Vec<Kernel>> {
        if let Some(block) = self.block {
            for kernel in &mut kernels {
                check_block(block, kernel)?;
                kernel.block = Some(block);
            }
        }
        Ok(kernels)
    }
}

fn optimised_text(mut kernel: Kernel) -> Result<String, Diagnostic> {
    warpsmith_opt::optimise(&mut kernel, warpsmith_opt::Calls::Large)
        .map(|()| format!("{kernel:#}"))
}

/// Only our own runtime can read what compiled code prints.
#[cfg(feature = "module")]
fn refuse_prints(kernel: &Kernel) -> Result<(), Diagnostic> {
    use warpsmith_ir::{Class, Op};
    let mut insts = kernel.functions().flat_map(|function| function.insts.values());
    let Some(print) = insts.find(|inst| matches!(inst.op, Op::Print(_))) else { return Ok(()) };
    let refusal = kernel.refusal(Class::Unsupported, "prints, which an x86 object cannot");
    Err(refusal.at(kernel.locate(print.span)))
}

fn machine_code(mut kernel: Kernel, level: Level) -> Result<(String, Program), Diagnostic> {
    warpsmith_lower::report::attach(&mut kernel, warpsmith_lower::Native::NONE)?;
    Ok((kernel.name.clone(), warpsmith_back_x86::compile(kernel, level, &Default::default())?))
}
