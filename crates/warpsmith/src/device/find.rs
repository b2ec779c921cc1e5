//! Finding devices, and opening one by its name.

use super::{Device, cuda, host, vulkan};
use crate::backend::Compiler;
use crate::stream::to_stderr;
use crate::{Error, Result};

const VARIABLE: &str = "WARPSMITH_DEVICE";

impl Device {
    /// The device that `WARPSMITH_DEVICE` names, or else a CUDA GPU, a Vulkan GPU or the CPU, in
    /// that order. It passes over software Vulkan drivers.
    pub fn best() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty() && name != "auto") {
            Some(name) => Self::open(&name.to_string_lossy())
                .map_err(|error| error.help(format_args!("{VARIABLE} asks for this device"))),
            None => Self::first_gpu().map_or_else(|| Self::open("cpu"), Ok),
        }
    }

    fn first_gpu() -> Option<Self> {
        gpu_names().find_map(|name| {
            let passed_over = |error: &Error| {
                to_stderr(format_args!("warning: passing over {name}, after {error}"));
            };
            Self::open(&name).inspect_err(passed_over).ok()
        })
    }

    /// Opens `"cpu"`, `"check"`, `"cuda"`, `"vulkan"`, or a GPU by number, such as `"cuda:1"`.
    /// `"auto"` is [`best`](Self::best). Vulkan's devices are numbered best first, with software
    /// drivers after GPUs.
    ///
    /// On a processor with no AVX2, `"cpu"` gives the checker and says so on standard error.
    ///
    /// ```
    /// # use warpsmith::{Device, DeviceKind};
    /// assert_eq!(Device::open("check")?.kind(), DeviceKind::Check);
    /// assert!(Device::open("abacus").is_err());
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn open(name: &str) -> Result<Self> {
        let (kind, number) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, number.parse()) {
            ("auto", Ok(0)) => Self::best(),
            ("cpu", Ok(0)) => host::cpu(),
            ("check", Ok(0)) => Ok(host::checker("check", Compiler::Interpreter)),
            // For warpsmith's own tests: what a GPU would be given, run on the checker.
            #[cfg(feature = "ptx")]
            ("round-trip", Ok(0)) => Ok(host::checker(kind, Compiler::RoundTrip)),
            ("cuda", Ok(ordinal)) => cuda::open(ordinal),
            ("vulkan", Ok(ordinal)) => vulkan::open(ordinal),
            _ => Err(Error::argument(format!("there is no device named `{name}`")).help(
                "the names are `cpu`, `check`, `cuda`, `vulkan`, `cuda:1` and so on, and `auto`",
            )),
        }
    }

    /// The names of the devices that this machine has, best first.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// for name in Device::names() {
    ///     println!("{}", Device::open(&name)?);
    /// }
    /// for (name, reason) in Device::unusable() {
    ///     println!("{name}: {reason}");
    /// }
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn names() -> Vec<String> {
        let software = vulkan::names(true).into_iter();
        let all = gpu_names().chain(["cpu".into()]).chain(software).chain(["check".into()]);
        let unusable = Self::unusable();
        all.filter(|name| unusable.iter().all(|(other, _)| name != other)).collect()
    }

    /// The names that [`names`](Self::names) leaves out, each with the reason: a kind of device that
    /// has no driver here, or a Vulkan device that lacks what every kernel needs.
    pub fn unusable() -> Vec<(String, Error)> {
        let cuda = cuda::unusable().map(|error| ("cuda".into(), error));
        cuda.into_iter().chain(vulkan::unusable()).collect()
    }
}

/// Vulkan is not loaded until CUDA's GPUs have been passed over.
fn gpu_names() -> impl Iterator<Item = String> {
    cuda::names().chain(std::iter::once(false).flat_map(vulkan::names))
}
