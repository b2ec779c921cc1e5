//! ISPC, from its text to its results on each device.

#![cfg(feature = "ispc")]

mod functional;
mod mixed;
mod recursion;
mod sources;
mod tasks;
mod vectors;

use warpsmith::ispc::Compiler;
use warpsmith::{Device, Grid, Module, RawArg, Result};
use warpsmith_testing::devices;

fn load(text: impl AsRef<[u8]>) -> Result<Module> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.ispc");
    std::fs::write(&path, text).unwrap();
    Compiler::new().load(path)
}

fn call(module: &Module, name: &str, device: &Device, args: &[RawArg<'_>]) -> Result<()> {
    // SAFETY: the tests' programs stay inside their buffers, unless they are run on the checker.
    unsafe { module.function(name)?.launch(device, Grid::over(1), args) }?;
    device.wait()
}

/// What `f(uniform int out[])` leaves in so many zeros.
fn run(module: &Module, device: &Device, length: usize) -> Result<Vec<i32>> {
    let mut out = device.zeros::<i32>(length)?;
    call(module, "f", device, &[(&mut out).into()])?;
    out.to_vec()
}
