//! The start of a kernel: its parameters and its options.

use super::{Entry, Handle, Slice, SliceMut, Val};
use crate::Data;
use crate::trace::place::Place;
use crate::trace::signature::{Parameter, Passing};
use crate::trace::{self, with};
use bytemuck::Pod;
use std::marker::PhantomData;
use warpsmith_ir::{Diagnostic, Kernel};

/// Declares the parameters of a kernel, in order, and its options. See `Kernel::new`.
#[derive(Debug)]
pub struct Declarations {
    /// Nothing is declared through this but in the kernel whose first handle it is.
    owner: Handle,
}

impl Declarations {
    /// A parameter of type `T`.
    #[track_caller]
    pub fn value<T: Data + 'static>(&mut self, name: &str) -> Val<T> {
        Val(self.declare(Parameter::value::<T>(name)), PhantomData)
    }

    /// A parameter of type `&[T]`.
    #[track_caller]
    pub fn slice<T: Data + Pod>(&mut self, name: &str) -> Slice<T> {
        Slice(self.declare(Parameter::buffer::<T>(name, Passing::Shared, false)), PhantomData)
    }

    /// A parameter of type `&mut [T]`.
    #[track_caller]
    pub fn slice_mut<T: Data + Pod>(&mut self, name: &str) -> SliceMut<T> {
        SliceMut(Slice(
            self.declare(Parameter::buffer::<T>(name, Passing::Mutable, false)),
            PhantomData,
        ))
    }

    /// As `#[kernel(fast_math)]`.
    pub fn fast_math(&mut self) {
        with(|state| state.kernel.fast_math = true);
    }

    /// As `#[kernel(max_threads = N)]`.
    pub fn max_threads(&mut self, threads: u32) {
        with(|state| state.kernel.max_threads = Some(threads));
    }

    /// As `#[kernel(min_blocks = N)]`.
    pub fn min_blocks(&mut self, blocks: u32) {
        with(|state| state.kernel.min_blocks = Some(blocks));
    }

    #[track_caller]
    fn declare(&mut self, parameter: Parameter) -> Handle {
        with(|state| state.parameters.push(parameter.clone()));
        Handle::to_place(|| {
            self.owner.entry().and_then(|_| Place::of(parameter.declare()?).deref())
        })
    }
}

/// The kernel that `body` describes, and its parameters.
pub fn build(
    name: &str,
    body: impl FnOnce(&mut Declarations),
) -> Result<(Kernel, Vec<Parameter>), Diagnostic> {
    let (mut body, mut parameters) = (Some(body), Vec::new());
    let kernel = trace::trace(name, || {
        // The builder's variables are in memory from the start, so nothing asks for a second trace.
        body.take().expect("one trace is enough")(&mut Declarations {
            owner: Handle::new(Entry::Unreached),
        });
        parameters = with(|state| std::mem::take(&mut state.parameters));
    })?;
    Ok((kernel, parameters))
}
