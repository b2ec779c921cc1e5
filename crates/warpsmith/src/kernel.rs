//! A kernel written in Rust, and the checks that make launching one safe.

use crate::{Data, Device, Error, ErrorKind, Grid, Pod, Result, Target, View};
use smallvec::{SmallVec, smallvec};
use std::any::{TypeId, type_name};
use std::fmt;
use warpsmith_front_rust::{Constant, Parameter, Passing, builder};
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_runtime::{Argument, Padding, Program, Slice, with_deep_stack};

/// A kernel that is ready to launch on any device. It keeps the code that it has compiled.
///
/// `name::kernel()` gives the one behind a `#[kernel]`, and [`Kernel::new`] makes one at run time.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn fill(value: u32, out: &mut [u32]) {
///     out[global_index()] = value;
/// }
///
/// assert_eq!(fill::kernel()?.name(), "fill");
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Kernel {
    program: Program,
    parameters: Vec<Parameter>,
}

/// One argument of [`Kernel::launch`].
/// See [`Kernel::new`].
pub struct Arg<'a> {
    content: Content<'a>,
    type_id: TypeId,
    type_name: &'static str,
}

enum Content<'a> {
    Value(Constant),
    Buffer(Slice<'a>),
}

impl<'a> Arg<'a> {
    /// For a parameter of type `T`.
    pub fn value<T: Data + 'static>(value: &T) -> Self {
        Self::of::<T>(Content::Value(value.device_value()))
    }

    /// For a parameter of type `&[T]`.
    pub fn slice<T: Pod>(view: &'a View<T>) -> Self {
        Self::of::<T>(Content::Buffer(view.lend(false)))
    }

    /// For a parameter of type `&mut [T]`.
    pub fn slice_mut<T: Pod>(view: &'a mut View<T>) -> Self {
        Self::of::<T>(Content::Buffer(view.lend(true)))
    }

    fn of<T: 'static>(content: Content<'a>) -> Self {
        Self { content, type_id: TypeId::of::<T>(), type_name: type_name::<T>() }
    }

    fn passing(&self) -> Passing {
        match self.content {
            Content::Value(_) => Passing::Value,
            Content::Buffer(Slice { is_writable: false, .. }) => Passing::Shared,
            Content::Buffer(Slice { is_writable: true, .. }) => Passing::Mutable,
        }
    }
}

fn spelled(passing: Passing, type_name: &str) -> String {
    match passing {
        Passing::Value => type_name.into(),
        Passing::Shared => format!("&[{type_name}]"),
        Passing::Mutable => format!("&mut [{type_name}]"),
    }
}

impl Kernel {
    pub(crate) fn traced(kernel: warpsmith_ir::Kernel, parameters: Vec<Parameter>) -> Result<Self> {
        if let Some(threads) = kernel.max_threads.filter(|it| !(1..=MAX_BLOCK_THREADS).contains(it))
        {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!(
                    "`max_threads` of kernel `{}` is {threads}, and a block has 1 to {MAX_BLOCK_THREADS}",
                    kernel.name
                ),
            ));
        }
        Ok(Self { program: Program::new(kernel), parameters })
    }

    /// Makes a kernel while the program runs. `body` runs once, now: see [`builder`].
    ///
    /// ```
    /// use warpsmith::builder::{global_index, if_then};
    /// use warpsmith::{Arg, Device, Grid, Kernel};
    ///
    /// let saxpy = Kernel::new("saxpy", |declare| {
    ///     let a = declare.value::<f32>("a");
    ///     let x = declare.slice::<f32>("x");
    ///     let y = declare.slice_mut::<f32>("y");
    ///     let i = global_index();
    ///     if_then(i.lt(y.len()), || y.set(i, y.at(i) + a * x.at(i)));
    /// })?;
    ///
    /// let device = Device::best()?;
    /// let (x, mut y) = (device.upload(&[1f32, 2.0])?, device.zeros::<f32>(2)?);
    /// saxpy.launch(&device, Grid::over(2), &[Arg::value(&2f32), Arg::slice(&x), Arg::slice_mut(&mut y)])?;
    /// assert_eq!(y.to_vec()?, [2.0, 4.0]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn new(name: &str, body: impl FnOnce(&mut builder::Declarations)) -> Result<Self> {
        let (kernel, parameters) =
            warpsmith_front_rust::build(name, body).map_err(Error::from_diagnostic)?;
        Self::traced(kernel, parameters)
    }

    /// The name that errors and listings use.
    pub fn name(&self) -> &str {
        &self.program.kernel().name
    }

    /// The kernel as text for `target`. No device is needed.
    ///
    /// PTX is ready for a loader of your own. Its entry has the kernel's parameters, with each
    /// reference as an address and then a `u64` count of elements. `docs/runtime.md` has the rest.
    ///
    /// ```
    /// # use warpsmith::{Target, prelude::*};
    /// #[kernel]
    /// fn fill(value: u32, out: &mut [u32]) {
    ///     out[global_index()] = value;
    /// }
    ///
    /// let ptx = fill::kernel()?.listing(&Target::ptx())?;
    /// assert!(ptx.contains(".entry fill("));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn listing(&self, target: &Target) -> Result<String> {
        let program = &self.program;
        with_deep_stack(|| target.listing(vec![program.kernel().clone()], program.sources()))
    }

    /// What is slow in the kernel on the CPU, by source line. `block` is the size of a launch's
    /// blocks, and by default that of [`Grid::over`].
    ///
    /// ```
    /// # use warpsmith::{RemarkKind, prelude::*};
    /// #[kernel]
    /// fn pick(table: &[f32], indexes: &[u32], out: &mut [f32]) {
    ///     out[global_index()] = table[indexes[global_index()] as usize];
    /// }
    ///
    /// let remarks = pick::kernel()?.remarks(None)?;
    /// assert!(remarks.iter().any(|remark| remark.kind == RemarkKind::Gather));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn remarks(&self, block: Option<[u32; 3]>) -> Result<Vec<crate::Remark>> {
        let program = &self.program;
        with_deep_stack(|| {
            warpsmith_runtime::remarks(program.kernel().clone(), block, program.sources())
        })
    }

    /// The kernel as a SPIR-V module, for a target from [`Target::spirv`] or [`Target::spirv_for`].
    ///
    /// ```
    /// # use warpsmith::{Target, prelude::*};
    /// #[kernel]
    /// fn fill(value: u32, out: &mut [u32]) {
    ///     out[global_index()] = value;
    /// }
    ///
    /// let words = fill::kernel()?.spirv(&Target::spirv())?;
    /// assert_eq!(words[0], 0x0723_0203);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    #[cfg(feature = "vulkan")]
    pub fn spirv(&self, target: &Target) -> Result<Vec<u32>> {
        let program = &self.program;
        with_deep_stack(|| target.spirv_words(vec![program.kernel().clone()], program.sources()))
    }

    /// Queues a launch. It is an error if `args` do not have the types of the parameters.
    pub fn launch(&self, device: &Device, grid: Grid, args: &[Arg<'_>]) -> Result<()> {
        self.check(args)?;
        let size = self.parameters.iter().map(Parameter::value_bytes).sum();
        let mut bytes: SmallVec<[u8; 256]> = smallvec![0; size];
        let mut unused = &mut bytes[..];
        let mut arguments = SmallVec::<[Argument<'_>; 16]>::new();
        for (parameter, arg) in self.parameters.iter().zip(args) {
            match &arg.content {
                Content::Buffer(slice) => arguments.push(Argument::Buffer(*slice)),
                Content::Value(value) => {
                    let room;
                    (room, unused) = unused.split_at_mut(parameter.value_bytes());
                    arguments.extend(parameter.encode(value, room).map(Argument::Value));
                }
            }
        }
        // SAFETY: outside `unsafe` blocks, a traced kernel checks each index against a buffer's
        // length and writes only through `&mut`. `check` saw that the buffers have the elements
        // that it expects, and that those it writes are borrowed exclusively. They lie in the
        // allocations of a context that has no other stream.
        unsafe { self.program.launch(device.stream(), grid, &arguments, Padding::Present) }
    }

    fn check(&self, args: &[Arg<'_>]) -> Result<()> {
        let (name, wanted) = (self.name(), self.parameters.len());
        if args.len() != wanted {
            let message = format!("kernel `{name}` takes {wanted} arguments, not {}", args.len());
            return Err(Error::argument(message));
        }
        let mut pairs = self.parameters.iter().zip(args);
        match pairs.find(|(it, arg)| (it.type_id, it.passing) != (arg.type_id, arg.passing())) {
            Some((parameter, arg)) => Err(Error::argument(format!(
                "kernel `{name}` takes `{}: {}`, not `{arg:?}`",
                parameter.name,
                spelled(parameter.passing, parameter.type_name),
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spelled(self.passing(), self.type_name))
    }
}
