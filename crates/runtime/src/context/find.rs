//! Finding devices, and opening one by its name.

use super::{Context, cuda, host, vulkan};
use crate::backend::Compiler;
use crate::warnings::to_stderr;
use crate::{Error, Result, Stream};

const VARIABLE: &str = "WARPSMITH_DEVICE";

impl Stream {
    /// The first stream of a new context, with a name that [`Context::open`] takes, or `"auto"`.
    pub fn open(name: &str) -> Result<Self> {
        match split_name(name) {
            ("auto", Some(0)) => Self::best(),
            _ => Context::open(name)?.new_stream(),
        }
    }

    /// Likewise on the device that `WARPSMITH_DEVICE` names, or else a CUDA GPU, a Vulkan GPU or the
    /// CPU, in that order. It passes over software Vulkan drivers, and GPUs that cannot make a stream.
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
}

impl Context {
    /// Opens `"cpu"`, `"check"`, `"cuda"`, `"vulkan"`, or a GPU by number, such as `"cuda:1"`.
    pub fn open(name: &str) -> Result<Self> {
        match split_name(name) {
            ("cpu", Some(0)) => host::cpu(),
            ("check", Some(0)) => host::checker("check", Compiler::Interpreter).with_suppressions(),
            #[cfg(all(feature = "testing", feature = "ptx"))]
            ("round-trip", Some(0)) => Ok(host::checker("round-trip", Compiler::RoundTrip)),
            ("cuda", Some(ordinal)) => cuda::open(ordinal),
            ("vulkan", Some(ordinal)) => vulkan::open(ordinal),
            _ => Err(Error::argument(format!("there is no device named `{name}`")).help(
                "the names are `cpu`, `check`, `cuda`, `vulkan`, `cuda:1` and so on, and `auto`",
            )),
        }
    }

    /// The names of the devices that this machine has, best first.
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

/// The kind of device, and its number if that is well formed.
fn split_name(name: &str) -> (&str, Option<usize>) {
    let (kind, number) = name.split_once(':').unwrap_or((name, "0"));
    (kind, number.parse().ok())
}

/// Vulkan is not loaded until CUDA's GPUs have been passed over.
fn gpu_names() -> impl Iterator<Item = String> {
    cuda::names().chain(std::iter::once(false).flat_map(vulkan::names))
}
