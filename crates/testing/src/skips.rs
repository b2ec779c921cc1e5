//! Reports of what a test leaves out. Rust's harness has no verdict for a skip at run time.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

/// Reports that tests are left out for lack of `what`, such as "a CUDA card".
///
/// Each lack is reported once in a process: on standard error, and in the file that
/// `WARPSMITH_SKIP_LOG` names, from which `cargo xtask` makes its summary.
pub fn skip(what: &str) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = REPORTED.lock().unwrap().insert(what.into());
    if !is_new {
        return;
    }
    // The harness hides what a passing test gives to `eprintln!`, but not a direct write.
    let message = format!("skipped: tests that need {what}\n");
    std::io::stderr().write_all(message.as_bytes()).unwrap();

    if let Some(path) = std::env::var_os("WARPSMITH_SKIP_LOG") {
        let mut log = File::options().create(true).append(true).open(path).unwrap();
        // One write, so that lines from several processes do not mix.
        log.write_all(format!("{what}\n").as_bytes()).unwrap();
    }
}

/// Gives `is_present` back, after a [`skip`] if it is false. For what `cargo xtask setup` installs.
///
/// # Panics
///
/// If it is false in CI, where a failed installation must not pass for a clean run.
#[track_caller]
pub fn require(is_present: bool, what: &str) -> bool {
    if !is_present {
        assert!(std::env::var_os("CI").is_none(), "CI needs {what}");
        skip(what);
    }
    is_present
}
