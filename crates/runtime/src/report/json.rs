//! Our own form. Keys may be added, and `version` changes if any other change is made.

use super::{severity, source_name};
use crate::{Finding, Place};
use serde_json::{Value, json};

pub(super) fn report(findings: &[Finding]) -> Value {
    json!({ "version": 1, "findings": Vec::from_iter(findings.iter().map(finding)) })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "class": finding.kind.to_string(),
        "severity": severity(finding),
        "suppressed": finding.is_suppressed,
        "kernel": finding.kernel,
        "kernel_demangled": finding.kernel.as_deref().map(source_name),
        "message": finding.message,
        "places": Vec::from_iter(finding.places.iter().map(place)),
        "help": finding.help,
        "text": finding.to_string(),
    })
}

fn place(own: &Place) -> Value {
    json!({
        "file": own.file,
        "line": own.line,
        "column": own.column,
        "label": own.label,
        "related": Vec::from_iter(own.related.iter().map(place)),
    })
}
