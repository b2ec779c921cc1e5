//! Shows the IR after the passes that an environment variable names.

use crate::warnings::to_stderr;
use warpsmith_ir::Kernel;

/// Names of passes with commas between them, or `all`.
const VARIABLE: &str = "WARPSMITH_PRINT_AFTER";

fn wanted() -> Option<String> {
    std::env::var(VARIABLE).ok().filter(|names| !names.is_empty())
}

pub(crate) fn are_watched() -> bool {
    wanted().is_some()
}

pub(crate) fn watched<T>(compile: impl FnOnce() -> T) -> T {
    if are_watched() { warpsmith_opt::watch_passes(print_if_wanted, compile) } else { compile() }
}

fn print_if_wanted(pass: &str, kernel: &Kernel) {
    let names = wanted().unwrap_or_default();
    if names.split(',').map(str::trim).any(|name| name == pass || name == "all") {
        to_stderr(format_args!("; after {pass}\n{kernel}"));
    }
}
