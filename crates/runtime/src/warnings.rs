//! Where the findings go that fail no launch: warnings, and what the user has suppressed.

use crate::{Context, Finding, Result, Sources, Suppressions, lock};
use rustc_hash::FxHashSet;
use std::sync::Mutex;
use warpsmith_driver::console;
use warpsmith_ir::{Class, Diagnostic, Location, Severity};

type Sink = Box<dyn FnMut(Finding) + Send>;

/// Those about one context's kernels.
#[derive(Default)]
pub(crate) struct Warnings {
    suppressions: Mutex<Suppressions>,
    known: Mutex<FxHashSet<Key>>,
    tolerated: Mutex<Vec<Finding>>,
    /// Standard error, if there is none.
    sink: Mutex<Option<Sink>>,
}

/// Findings with one key are repeats of each other.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    class: Class,
    is_warning: bool,
    is_suppressed: bool,
    places: Vec<Location>,
}

impl Warnings {
    pub fn redirect(&self, sink: Sink) {
        *lock(&self.sink) = Some(sink);
    }

    /// Whether a launch may go on to succeed after this. If so it is kept, and a warning is passed on,
    /// the first time that its lines cause it.
    pub fn tolerate(&self, diagnostic: &Diagnostic, sources: &Sources) -> bool {
        let is_warning = diagnostic.severity == Severity::Warning;
        let is_suppressed = lock(&self.suppressions).cover(diagnostic, sources.kernel());
        if !is_warning && !is_suppressed {
            return false;
        }
        let places = diagnostic.notes.iter().map(|note| note.location.clone()).collect();
        let key = Key { class: diagnostic.class, is_warning, is_suppressed, places };
        if !lock(&self.known).insert(key) {
            return true;
        }
        let mut finding = Finding::of(diagnostic, sources);
        finding.is_suppressed = is_suppressed;
        lock(&self.tolerated).push(finding.clone());
        match &mut *lock(&self.sink) {
            _ if is_suppressed => {}
            Some(sink) => sink(finding),
            None => to_stderr(finding),
        }
        true
    }
}

impl Context {
    /// From now on, what fits these rules is not shown and fails no launch. Earlier rules stay.
    pub fn suppress(&self, suppressions: &Suppressions) {
        lock(&self.warnings().suppressions).extend(suppressions);
    }

    /// The warnings and the suppressed errors so far, each once for the lines that cause it.
    pub fn tolerated_findings(&self) -> Vec<Finding> {
        lock(&self.warnings().tolerated).clone()
    }

    /// With those that the environment names.
    pub(crate) fn with_suppressions(self) -> Result<Self> {
        self.suppress(&Suppressions::from_environment()?);
        Ok(self)
    }
}

/// Unlike `eprintln!`, this takes no lock, and does not panic if standard error is closed.
pub(crate) fn to_stderr(text: impl std::fmt::Display) {
    _ = console::to_stderr(format!("{text}\n").as_bytes());
}
