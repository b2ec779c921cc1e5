//! Finding devices, and opening one by its name.

use crate::{Device, Error, Result};
use warpsmith_runtime::{Context, Stream};

impl Device {
    /// The device that `WARPSMITH_DEVICE` names, or else a CUDA GPU, a Vulkan GPU or the CPU, in
    /// that order. It passes over software Vulkan drivers.
    pub fn best() -> Result<Self> {
        Stream::best().map(Self)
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
        Stream::open(name).map(Self)
    }

    /// The CPU, with launches spread over this many threads instead of one for each core.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// assert_eq!(Device::cpu_with_threads(1)?.upload(&[7])?.to_vec()?, [7]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Context::cpu_with_threads(threads)?.new_stream().map(Self)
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
        Context::names()
    }

    /// The names that [`names`](Self::names) leaves out, each with the reason: a kind of device that
    /// has no driver here, or a Vulkan device that lacks what every kernel needs.
    pub fn unusable() -> Vec<(String, Error)> {
        Context::unusable()
    }
}
