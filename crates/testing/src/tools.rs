//! Outside programs that judge or feed the compiler.

use crate::require;
use std::env::consts::EXE_SUFFIX;
use std::process::Command;

/// Whether a program is on the path, as it must be in CI.
#[track_caller]
pub fn have(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let file = format!("{program}{EXE_SUFFIX}");
    let is_found = std::env::split_paths(&path).any(|folder| folder.join(&file).is_file());
    require(is_found, &format!("`{program}`"))
}

/// Runs a program that must succeed, and gives its standard output.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
