//! One call that runs a kernel on some bytes, for the tests of other crates.

use crate::{Context, Launch, Outcome, Program};
use bytemuck::Pod;
use warpsmith_ir::{Class, Diagnostic, Kernel};

/// The argument for one parameter.
#[derive(Clone, Debug)]
pub enum Arg {
    /// The parameter's own bytes.
    Value(Vec<u8>),
    /// The contents of a buffer, whose address is passed.
    Buffer(Vec<u8>),
}

impl Arg {
    pub fn value(value: impl Pod) -> Self {
        Self::Value(bytemuck::bytes_of(&value).to_vec())
    }

    pub fn buffer<T: Pod>(elements: &[T]) -> Self {
        Self::Buffer(bytemuck::cast_slice(elements).to_vec())
    }
}

/// What [`run`] left behind.
#[derive(Clone, Debug)]
pub struct Ran {
    pub outcome: Outcome,
    /// The final bytes of each argument.
    pub args: Vec<Vec<u8>>,
}

impl Ran {
    /// The elements of the argument with this index, which counts values as well as buffers.
    pub fn buffer<T: Pod>(&self, index: usize) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.args[index])
    }

    /// Itself, if the kernel did nothing wrong, or else the first error.
    pub fn clean(self) -> Result<Self, Diagnostic> {
        let error = self.outcome.errors().next().cloned();
        error.map_or(Ok(self), Err)
    }
}

/// Verifies a kernel and runs it once, with an argument for each parameter. Faults of the running
/// kernel are in the outcome: see [`Ran::clean`].
pub fn run(
    kernel: &Kernel,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    args: &[Arg],
) -> Result<Ran, Diagnostic> {
    warpsmith_ir::verify(kernel)?;
    let misfit = || Diagnostic::error(Class::Invalid, "the arguments do not fit the parameters");
    if args.len() != kernel.params.len() {
        return Err(misfit());
    }
    let mut context = Context::new();
    let (mut packed, mut addresses) = (Vec::new(), Vec::new());
    for (arg, offset) in args.iter().zip(kernel.param_layout().offsets) {
        if packed.len() > offset as usize {
            return Err(misfit());
        }
        packed.resize(offset as usize, 0);
        let mut address = 0;
        match arg {
            Arg::Value(bytes) => packed.extend(bytes),
            Arg::Buffer(bytes) => {
                address = context.memory.allocate_with(bytes.len() as u64, bytes)?;
                packed.extend(address.to_le_bytes());
            }
        }
        addresses.push(address);
    }
    let launch = Launch { shared_bytes, ..Launch::new(grid, block, &packed) };
    let outcome = Program::new(kernel.clone())?.launch(&mut context, &launch);
    let finals =
        args.iter().zip(addresses).map(|(Arg::Value(bytes) | Arg::Buffer(bytes), address)| {
            context.memory.read(address, bytes.len()).unwrap_or(bytes).to_vec()
        });
    Ok(Ran { outcome, args: finals.collect() })
}
