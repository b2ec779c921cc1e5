//! Making a kernel while the program runs, with no macro.
//!
//! The closure given to `Kernel::new` runs once, on the host. Each operation on a [`Val`] adds
//! itself to the kernel, and means what it does in a `#[kernel]`. Rust's own `if` and `for` shape
//! the kernel; [`if_then`], [`for_each`] and their like run in it.
//!
//! A handle is good until the closure in which it was made returns. Using it later, or in another
//! kernel, makes `Kernel::new` fail. Using one outside `Kernel::new` panics.

/// A documentation test of these lines, in a kernel that is being built.
macro_rules! example {
    ($($line:expr),* $(,)?) => {
        concat!(
            "\n\n```\n# use warpsmith::{Arg, Device, Grid, Kernel, builder::*, prelude::{Order, Scope}};\n",
            "# let kernel = Kernel::new(\"example\", |declare| {\n",
            "# let out = declare.slice_mut::<u32>(\"out\");\n",
            "// In `Kernel::new`, for one thread, where `out` is a buffer of 8 zeros:\n",
            $($line, "\n",)*
            "# })?;\n# let device = Device::best()?;\n# let mut out = device.zeros::<u32>(8)?;\n",
            "# kernel.launch(&device, Grid::new([1; 3], [1; 3]), &[Arg::slice_mut(&mut out)])?;\n",
            "# device.wait()?;\n# Ok::<(), warpsmith::Error>(())\n```\n"
        )
    };
}

mod control;
pub(crate) mod declarations;
mod grid;
mod memory;
mod val;

pub use control::{
    Label, assert, block, exit, for_each, for_each_step, if_else, if_then, println, repeat,
    while_loop,
};
pub use declarations::Declarations;
pub use grid::*;
pub use memory::{Slice, SliceMut, Var};
pub use val::Val;

use crate::trace::control::Exit;
use crate::trace::place::Place;
use crate::trace::{self, Diverged, Flow, reject, with};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use warpsmith_ir::{Class, Diagnostic};

/// What a handle stands for.
#[derive(Clone)]
pub(crate) enum Entry {
    Place(Place),
    Exit(Exit),
    /// It was made where control does not get to.
    Unreached,
}

/// An entry in the table of the kernel being built. No two ever have the same serial number.
#[derive(Clone, Copy, Debug)]
struct Handle {
    index: usize,
    serial: u64,
    /// The table belongs to one thread.
    thread: PhantomData<*const ()>,
}

impl Handle {
    fn new(entry: Entry) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        with(|state| {
            state.handles.push((serial, entry));
            Self { index: state.handles.len() - 1, serial, thread: PhantomData }
        })
    }

    #[track_caller]
    fn to_place(make: impl FnOnce() -> Flow<Place>) -> Self {
        Self::new(here(make).map_or(Entry::Unreached, Entry::Place))
    }

    fn entry(self) -> Flow<Entry> {
        match with(|state| state.handles.get(self.index).cloned()) {
            Some((serial, entry)) if serial == self.serial => Ok(entry),
            _ => reject(
                Diagnostic::error(
                    Class::Invalid,
                    "a value is used outside the closure that made it",
                )
                .help("return it from the closure, or keep it in a `Var` that is made outside"),
            ),
        }
    }

    fn place(self) -> Flow<Place> {
        if let Entry::Place(place) = self.entry()? { Ok(place) } else { Err(Diverged) }
    }
}

/// Runs `action` at the caller's place in the source.
#[track_caller]
fn here<R>(action: impl FnOnce() -> Flow<R>) -> Flow<R> {
    let caller = Location::caller();
    trace::locate(caller.file(), caller.line(), caller.column());
    trace::within_limits()?;
    action()
}

/// Runs a closure of the user's, and then forgets the handles that it made.
fn scoped<R>(body: impl FnOnce() -> R) -> R {
    let count = with(|state| state.handles.len());
    let result = trace::keeping_span(body);
    with(|state| state.handles.truncate(count));
    result
}
