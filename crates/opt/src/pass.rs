//! Runs one pass, verifies what it made, and shows that to whoever is watching.

use std::cell::Cell;
use warpsmith_ir::{Function, Kernel, Phase};

/// Is given the name of each pass, and the kernel as that pass left it.
pub type Watcher = fn(&str, &Kernel);

thread_local! {
    static WATCHER: Cell<Option<Watcher>> = const { Cell::new(None) };
}

/// Calls `pass(kernel, arguments...)` as a step of a pipeline, or with `each`, `pass(function,
/// arguments...)` for each of the kernel's functions.
#[macro_export]
macro_rules! run {
    ($kernel:expr, each $pass:path $(, $argument:expr)*) => {{
        let kernel: &mut $crate::Kernel = $kernel;
        let result = $crate::each_function(kernel, |function| $pass(function $(, $argument)*));
        $crate::after_pass(stringify!($pass), kernel);
        result
    }};
    ($kernel:expr, $pass:path $(, $argument:expr)*) => {{
        let kernel: &mut $crate::Kernel = $kernel;
        let result = $pass(kernel $(, $argument)*);
        $crate::after_pass(stringify!($pass), kernel);
        result
    }};
}

/// What a pass gives: nothing, or whether it has changed anything.
pub trait Outcome: Default {
    fn merge(self, other: Self) -> Self;
}

impl Outcome for () {
    fn merge(self, (): Self) {}
}

impl Outcome for bool {
    fn merge(self, other: Self) -> Self {
        self | other
    }
}

pub fn each_function<T: Outcome>(kernel: &mut Kernel, pass: impl FnMut(&mut Function) -> T) -> T {
    kernel.functions_mut().map(pass).fold(T::default(), T::merge)
}

#[doc(hidden)]
pub fn after_pass(path: &str, kernel: &Kernel) {
    let name = path.rsplit([':', ' ']).next().unwrap_or(path);
    show(name, kernel);
    verify_in_debug_build(name, kernel);
}

pub(crate) fn show(step: &str, kernel: &Kernel) {
    if let Some(watcher) = WATCHER.get() {
        watcher(step, kernel);
    }
}

/// From here on the verifier allows only the opcodes of `phase`.
pub fn enter(kernel: &mut Kernel, phase: Phase) {
    kernel.phase = phase;
    verify_in_debug_build("a change of phase", kernel);
}

fn verify_in_debug_build(step: &str, kernel: &Kernel) {
    if cfg!(debug_assertions)
        && let Err(broken) = warpsmith_ir::verify(kernel)
    {
        panic!("after {step}: {broken}\n{kernel}");
    }
}

/// Shows `watcher` each pass that `compile` runs on this thread.
pub fn watch_passes<T>(watcher: Watcher, compile: impl FnOnce() -> T) -> T {
    let outer = WATCHER.replace(Some(watcher));
    let result = compile();
    WATCHER.set(outer);
    result
}
