//! Write a data-parallel kernel once, and run it on a CUDA or Vulkan GPU or on the CPU's vector
//! units, or have it checked for races and stray accesses on a machine with no GPU.
//!
//! A [`Device`] runs kernels over a [`Grid`] of threads, on data in [`Buffer`]s.

#![warn(missing_docs)]

// The macros name this crate, and `collective` uses them.
extern crate self as warpsmith;

#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;
mod buffer;
mod collective;
mod device;
#[cfg(feature = "ispc")]
pub mod ispc;
mod kernel;
#[cfg(feature = "module")]
mod module;
pub mod prelude;
mod target;
mod tuning;

pub use buffer::{Buffer, SubView, SubViewMut, View};
pub use device::Device;
pub use half::{bf16, f16};
pub use kernel::{Arg, Kernel};
#[cfg(feature = "module")]
pub use module::{Function, Module};
pub use plain_data::*;
pub use target::Target;
pub use warpsmith_front_rust::builder::{self, Val};
pub use warpsmith_front_rust::{Atomic, Data, Float, Integer, Number};
pub use warpsmith_macros::{Data, Pod, device, kernel};
#[cfg(feature = "module")]
pub use warpsmith_runtime::module::ParamType;
#[cfg(feature = "module")]
#[doc(hidden)]
pub use warpsmith_runtime::module::usage;
pub use warpsmith_runtime::{DeviceKind, Error, ErrorKind, Finding, LineAccesses, Place, Result};
pub use warpsmith_runtime::{Remark, RemarkKind};

// The examples of these types need this crate, so they stand here. The rest of each one's
// documentation follows from the runtime.

/// The threads of one launch: a grid of blocks, each a group of threads that can share memory.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn count(threads: &mut u32) {
///     atomic_add(threads, 1);
/// }
///
/// let device = Device::best()?;
/// let mut threads = device.zeros(1)?;
/// count(&device, Grid::over(100), &mut threads)?; // 256
/// count(&device, Grid::new([2, 3, 1], [8, 8, 1]).shared_bytes(1024), &mut threads)?; // 384
/// assert_eq!(threads.to_vec()?, [640]);
///
/// let checker = Device::open("check")?;
/// let mut threads = checker.zeros(1)?;
/// let grid = Grid::new([4, 1, 1], [32, 1, 1]);
/// count(&checker, grid.cluster([2, 1, 1]), &mut threads)?;
/// count(&checker, grid.cooperative(), &mut threads)?;
/// assert_eq!(threads.to_vec()?, [256]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub use warpsmith_runtime::Grid;

/// An imported kernel's name and parameters.
///
/// ```
/// # use warpsmith::{Module, ParamType};
/// let saxpy = Module::load("tests/saxpy.ptx")?.signature("saxpy")?;
/// assert_eq!((saxpy.name(), saxpy.required_block()), ("saxpy", None));
/// assert_eq!(saxpy.params()[..2], [ParamType::Integer(4), ParamType::Float(4)]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
#[cfg(feature = "module")]
pub use warpsmith_runtime::module::Signature;

/// An argument for an imported kernel. Make one with `into`, from a number or from a reference to a
/// [`Buffer`] or a [`View`], or with [`RawArg::bytes`].
///
/// ```
/// # use warpsmith::{Device, Grid, Module, RawArg};
/// let (device, saxpy) = (Device::open("check")?, Module::load("tests/saxpy.ptx")?.function("saxpy")?);
/// let (x, mut y) = (device.upload(&[2f32])?, device.zeros::<f32>(1)?);
/// saxpy.check(&device, Grid::over(1), &[1.into(), RawArg::bytes(&[1.5f32]), (&x).into(), (&mut y).into()])?;
/// assert_eq!(y.to_vec()?, [3.0]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
#[cfg(feature = "module")]
pub use warpsmith_runtime::module::RawArg;

/// Rules for findings that are not to be shown, and are to fail no launch.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn last_wins(out: &mut [u32]) {
///     out[0] = global_index() as u32;
/// }
///
/// let device = Device::open("check")?;
/// device.suppress(&warpsmith::Suppressions::parse("race kernel=last_*")?);
/// last_wins(&device, Grid::over(64), &mut device.zeros(1)?)?;
/// assert!(device.tolerated_findings()[0].is_suppressed);
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
pub use warpsmith_runtime::Suppressions;

/// Findings in a form for other programs.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn overrun(out: &mut [u32]) {
///     out[1] = 1;
/// }
///
/// let device = Device::open("check")?;
/// let error = overrun(&device, Grid::over(1), &mut device.zeros(1)?).unwrap_err();
/// let report = warpsmith::Report::new([error.findings(), &device.tolerated_findings()].concat());
/// assert!(report.to_json().contains(r#""class": "bounds""#));
/// assert!(report.to_sarif().contains(r#""ruleId": "bounds""#));
/// # Ok::<(), warpsmith::Error>(())
/// ```
///
#[cfg(feature = "reports")]
pub use warpsmith_runtime::Report;

/// Our derive, which needs no other crate, shadows the one that comes through this glob.
mod plain_data {
    pub use bytemuck::{Pod, Zeroable};
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Guide;

#[cfg(all(doctest, feature = "ptx"))]
#[doc = include_str!("../../../docs/runtime.md")]
struct Runtime;

#[cfg(all(doctest, feature = "reports"))]
#[doc = include_str!("../../../docs/findings.md")]
struct Findings;

#[cfg(all(doctest, feature = "ispc"))]
#[doc = include_str!("../../../docs/ispc.md")]
struct IspcGuide;
