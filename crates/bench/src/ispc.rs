//! Builds and loads the baseline's code.

use crate::{Result, Unavailable};
use libloading::Library;
use std::process::Command;
use std::time::Duration;

/// ispc's two AVX2 targets. Each figure is held to the faster.
pub const TARGETS: [&str; 2] = ["avx2-i32x8", "avx2-i32x16"];

/// The source, built for each of [`TARGETS`].
pub fn build(source: &str) -> Result<Vec<Library>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("baseline.ispc"), source)?;
    let run = |program: &str, args: &[&str]| -> Result<()> {
        let status = Command::new(program).args(args).current_dir(&folder).status();
        let status =
            status.map_err(|error| Unavailable(format!("cannot run `{program}`: {error}")))?;
        if status.success() { Ok(()) } else { Err(format!("`{program}` failed").into()) }
    };
    let load = |target: &str| -> Result<Library> {
        let library = format!("{target}.so");
        run(
            "ispc",
            &["baseline.ispc", "-o", "baseline.o", "-O2", "--pic", &format!("--target={target}")],
        )?;
        run("cc", &["-shared", "baseline.o", "-o", &library])?;
        // SAFETY: ispc's objects run nothing when they are loaded.
        Ok(unsafe { Library::new(folder.path().join(library)) }?)
    };
    TARGETS.into_iter().map(load).collect()
}

/// The name and the time of the faster target, given a time for each.
pub fn fastest(times: &[Duration]) -> (String, Duration) {
    let best = usize::from(times[1] < times[0]);
    (format!("ispc {}", &TARGETS[best][5..]), times[best])
}
