//! What the macros' output refers to. None of it is stable.

use crate::{Data, Error, Kernel, Pod, Result};
use std::any::TypeId;
use warpsmith_front_rust::source;

pub use std::{boxed::Box, sync::OnceLock, vec};
pub use warpsmith_front_rust::probe::*;
pub use warpsmith_front_rust::source::syntax;
pub use warpsmith_front_rust::{Constant, Parameter, Passing, Ty};
pub use warpsmith_macros::{has_inherent, lacks_the_device_attribute};

pub mod the_only_macros_that_kernels_know {
    pub use std::{
        assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne, matches,
        panic, print, println, todo, unimplemented, unreachable,
    };
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a buffer of `{Self}`",
    note = "use numbers or arrays of them, and `u8` in place of `bool`; put `#[repr(C)]` and \
            `#[derive(Clone, Copy, Data, Pod)]` on a struct of your own"
)]
pub trait Element {}

#[diagnostic::do_not_recommend]
impl<T: Data + Pod> Element for T {}

pub struct Definition {
    pub function: Function,
    pub parameters: Vec<Parameter>,
    pub fast_math: bool,
    pub max_threads: Option<u32>,
    pub min_blocks: Option<u32>,
}

/// The traced forms of one `#[kernel]`: a list that only grows, so a launch takes no lock.
#[derive(Default)]
pub struct Instances(OnceLock<Box<Instance>>);

struct Instance {
    key: TypeId,
    kernel: OnceLock<Result<Kernel>>,
    next: Instances,
}

impl Instances {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// A closure has another type for each choice of the generics around it.
    pub fn get<F: Fn() -> Definition + 'static>(&self, define: F) -> Result<&Kernel> {
        self.find(TypeId::of::<F>(), &define)
    }

    fn find(&self, key: TypeId, define: &dyn Fn() -> Definition) -> Result<&Kernel> {
        let new = || Box::new(Instance { key, kernel: OnceLock::new(), next: Self::new() });
        let mut instance = self.0.get_or_init(new);
        while instance.key != key {
            instance = instance.next.0.get_or_init(new);
        }
        instance.kernel.get_or_init(|| trace(define())).as_ref().map_err(Error::clone)
    }
}

fn trace(definition: Definition) -> Result<Kernel> {
    let Definition { function, parameters, fast_math, max_threads, min_blocks } = definition;
    let mut kernel = source::compile(function, &parameters).map_err(Error::from_diagnostic)?;
    (kernel.fast_math, kernel.max_threads, kernel.min_blocks) =
        (fast_math, max_threads, min_blocks);
    Kernel::traced(kernel, parameters)
}
