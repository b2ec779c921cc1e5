//! Builds and loads the baseline's code.

use crate::{Result, Unavailable};
use libloading::Library;
use std::process::Command;
use std::time::Duration;

/// ispc's targets for this processor. Each figure is held to the fastest.
fn targets() -> &'static [&'static str] {
    const ALL: [&str; 4] = ["avx2-i32x8", "avx2-i32x16", "avx512skx-x16", "avx512skx-x32"];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl") {
        return &ALL;
    }
    &ALL[..2]
}

/// The source, built for each target.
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
    targets().iter().copied().map(load).collect()
}

/// The name and the time of the fastest target, given a time for each.
pub fn fastest(times: &[Duration]) -> (String, Duration) {
    let (time, target) = times.iter().zip(targets()).min().expect("there are targets");
    (format!("ispc {target}"), *time)
}
