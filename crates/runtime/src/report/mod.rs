//! Findings for other programs to read.

mod json;
mod sarif;

use crate::Finding;

/// A list of findings, which may be empty, to write as JSON or as SARIF.
#[derive(Clone, Debug)]
pub struct Report {
    findings: Vec<Finding>,
}

impl Report {
    /// A report of these findings, in this order.
    pub fn new(findings: impl IntoIterator<Item = Finding>) -> Self {
        Self { findings: findings.into_iter().collect() }
    }

    /// An object whose `findings` have all the fields of a [`Finding`].
    pub fn to_json(&self) -> String {
        format!("{:#}\n", json::report(&self.findings))
    }

    /// A SARIF 2.1.0 log with one run. Faults and warnings are its results. Any other error is a
    /// notification, and marks the run as not successful.
    pub fn to_sarif(&self) -> String {
        format!("{:#}\n", sarif::log(&self.findings))
    }
}

fn severity(finding: &Finding) -> &'static str {
    if finding.is_warning { "warning" } else { "error" }
}

/// A kernel's name as its author knows it.
fn source_name(kernel: &str) -> String {
    #[cfg(feature = "module")]
    if let Some(declaration) = crate::module::names::demangled(kernel) {
        return declaration;
    }
    kernel.into()
}
