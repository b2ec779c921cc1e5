//! Turns the ways in which the process could die into a message and an exit status.

use crate::{EXIT_FAULT, EXIT_REFUSED};
use std::io::Write;
use warpsmith_driver::process;

pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(std::io::stderr(), "error[internal]: a bug in warpsmith: {panic}");
        process::remove_drafts();
        std::process::exit(EXIT_REFUSED.into());
    }));
}

/// An imported kernel has raw pointers, and on the CPU, or a software Vulkan driver, nothing stands
/// between them and the process. Damage may show long after the launch, so the handlers stay.
pub fn report_stray_accesses() {
    let message = "error[bounds]: the kernel used memory outside its buffers\n  \
        = help: `warpsmith check` finds the line\n";
    process::exit_on_crash(message, EXIT_FAULT);
}
