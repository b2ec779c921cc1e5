//! Where warnings go.

use crate::{Finding, Sources, lock};
use rustc_hash::FxHashSet;
use std::sync::Mutex;
use warpsmith_driver::console;
use warpsmith_ir::{Class, Diagnostic, Location};

type Sink = Box<dyn FnMut(Finding) + Send>;

/// The warnings about one context's kernels.
#[derive(Default)]
pub(crate) struct Warnings {
    given: Mutex<FxHashSet<(Class, Vec<Location>)>>,
    /// Standard error, if there is none.
    sink: Mutex<Option<Sink>>,
}

impl Warnings {
    pub fn redirect(&self, sink: Sink) {
        *lock(&self.sink) = Some(sink);
    }

    /// Passes a warning on the first time that its lines cause it.
    pub fn give(&self, warning: &Diagnostic, sources: &Sources) {
        let places = warning.notes.iter().map(|note| note.location.clone()).collect();
        if !lock(&self.given).insert((warning.class, places)) {
            return;
        }
        let finding = Finding::of(warning, sources);
        match &mut *lock(&self.sink) {
            Some(sink) => sink(finding),
            None => to_stderr(finding),
        }
    }
}

/// Unlike `eprintln!`, this takes no lock, and does not panic if standard error is closed.
pub(crate) fn to_stderr(text: impl std::fmt::Display) {
    _ = console::to_stderr(format!("{text}\n").as_bytes());
}
