//! Shows how far a long check has come, on standard error.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use warpsmith::Device;

/// Between the lines that a log keeps.
const PLAIN_PAUSE: Duration = Duration::from_secs(10);
const ERASE_LINE: &str = "\x1b[K";

/// Its line is gone from a terminal once this is dropped.
pub struct Progress {
    is_drawn: Arc<AtomicBool>,
}

impl Progress {
    pub fn of(device: &Device) -> Self {
        let is_drawn = Arc::new(AtomicBool::new(false));
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        if std::io::stderr().is_terminal() && !is_dumb {
            let is_drawn = is_drawn.clone();
            // The cursor waits at the start of the line, so that a warning overwrites it.
            device.on_progress(move |done, all| {
                is_drawn.store(done < all, Ordering::Relaxed);
                let words = if done < all { words(done, all) } else { String::new() };
                show(&format!("{words}{ERASE_LINE}\r"));
            });
        } else {
            let mut last = Instant::now();
            device.on_progress(move |done, all| {
                if last.elapsed() >= PLAIN_PAUSE {
                    last = Instant::now();
                    show(&format!("{}\n", words(done, all)));
                }
            });
        }
        Self { is_drawn }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn.load(Ordering::Relaxed) {
            show(ERASE_LINE);
        }
    }
}

fn words(done: u64, all: u64) -> String {
    format!("checking: {done} of {all} blocks")
}

fn show(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
