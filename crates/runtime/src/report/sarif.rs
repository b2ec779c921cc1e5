//! OASIS's Static Analysis Results Interchange Format, version 2.1.0.

use super::{severity, source_name};
use crate::{ErrorKind, Finding, Place};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// All but the slash and what RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn log(findings: &[Finding]) -> Value {
    let (faults, others): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.kind.is_fault());
    let run = json!({
        "tool": { "driver": {
            "name": "warpsmith",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": ErrorKind::FAULTS.map(rule),
        } },
        "invocations": [{
            "executionSuccessful": others.iter().all(|it| it.is_warning),
            "toolExecutionNotifications": Vec::from_iter(others.into_iter().map(notification)),
        }],
        "columnKind": "unicodeCodePoints",
        "results": Vec::from_iter(faults.into_iter().map(result)),
    });
    json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })
}

fn rule(kind: ErrorKind) -> Value {
    let description = match kind {
        ErrorKind::Race => "Two threads use the same memory with nothing to order them.",
        ErrorKind::Bounds => "A kernel uses an index or an address outside its memory.",
        ErrorKind::Uninit => "A kernel relies on a value that nothing has written.",
        ErrorKind::Align => "A kernel uses a misaligned address.",
        ErrorKind::Barrier => "Threads that have to meet do not.",
        ErrorKind::Assert => "A kernel fails an assertion, panics or traps.",
        ErrorKind::Arithmetic => "A kernel divides by zero, or its quotient does not fit.",
        ErrorKind::Hang => "A kernel stops making progress.",
        _ => unreachable!("only faults have rules"),
    };
    json!({ "id": kind.to_string(), "shortDescription": { "text": description } })
}

fn result(finding: &Finding) -> Value {
    let mut places = Vec::from_iter(&finding.places);
    for related in finding.places.iter().flat_map(|place| &place.related) {
        if !places.contains(&related) {
            places.push(related);
        }
    }
    let mut main = places.first().map_or(json!({}), |place| location(place));
    if let Some(kernel) = &finding.kernel {
        main["logicalLocations"] = json!([{
            "fullyQualifiedName": source_name(kernel),
            "decoratedName": kernel,
            "kind": "function",
        }]);
    }
    let related = places.iter().enumerate().skip(1).map(|(id, place)| {
        let mut location = location(place);
        location["id"] = id.into();
        location
    });
    // Either every result of a run has this list, or none does.
    let suppressions =
        if finding.is_suppressed { json!([{ "kind": "external" }]) } else { json!([]) };
    json!({
        "ruleId": finding.kind.to_string(),
        "ruleIndex": ErrorKind::FAULTS.iter().position(|&kind| kind == finding.kind),
        "level": severity(finding),
        "message": words(finding),
        "locations": [main],
        "relatedLocations": Vec::from_iter(related),
        "suppressions": suppressions,
    })
}

fn notification(finding: &Finding) -> Value {
    json!({
        "descriptor": { "id": finding.kind.to_string() },
        "level": severity(finding),
        "message": words(finding),
        "locations": Vec::from_iter(finding.places.first().map(location)),
    })
}

fn location(place: &Place) -> Value {
    let mut region = json!({ "startLine": place.line.max(1) });
    if let Some(column) = place.column {
        region["startColumn"] = column.into();
    }
    let physical = json!({ "artifactLocation": { "uri": uri(&place.file) }, "region": region });
    let mut location = json!({ "physicalLocation": physical });
    if !place.label.is_empty() {
        location["message"] = message(&place.label);
    }
    location
}

fn words(finding: &Finding) -> Value {
    let help: String = finding.help.iter().map(|help| format!("\nhelp: {help}")).collect();
    message(&format!("{}{help}", finding.message))
}

/// A single brace would start a placeholder.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

/// A `file` URI for an absolute path, and otherwise a relative reference. The kernel may have been
/// compiled on another system, so either form of path is known everywhere.
fn uri(file: &str) -> String {
    let path = file.replace('\\', "/");
    let escaped = |text| utf8_percent_encode(text, ESCAPED);
    match path.as_bytes() {
        [b'/', ..] => format!("file://{}", escaped(&path)),
        [drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("file:///{}{}", &path[..2], escaped(&path[2..]))
        }
        _ => escaped(path.trim_start_matches("./")).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_become_uris() {
        assert_eq!(uri("/my app/café.cu"), "file:///my%20app/caf%C3%A9.cu");
        assert_eq!(uri("C:\\src\\a#1.cu"), "file:///C:/src/a%231.cu");
        assert_eq!(uri("./src/k.cu"), "src/k.cu");
        assert_eq!(uri("a:b.bc(f)"), "a%3Ab.bc%28f%29");
    }

    #[test]
    fn braces_are_no_placeholders() {
        assert_eq!(message("a[0] is {0}")["text"], "a[0] is {{0}}");
    }
}
