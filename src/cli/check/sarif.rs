//! Converts annotations to a SARIF 2.1.0 log, the JSON format that code-scanning tools read.
//!
//! In SARIF a *rule* is a kind of finding (here, a lint or an error code, not a policy's rule), and
//! a *result* is one finding.

use serde_json::{Value, json};
use url::Url;

use super::annotation::{Annotation, FileRegion, REFUTED_CODE, UNPROVED_CODE};
use crate::analysis::check::Lint;
use crate::base::diagnostic::Severity;

const SCHEMA_URL: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) fn build_log(annotations: &[Annotation]) -> Value {
    // The list of rules has every lint, followed by the other codes in the order that they occur.
    let mut codes: Vec<&str> = Lint::ALL.iter().map(|lint| lint.code).collect();
    let mut results = Vec::new();
    for annotation in annotations {
        let rule_index = match codes.iter().position(|code| *code == annotation.code) {
            Some(index) => index,
            None => {
                codes.push(annotation.code);
                codes.len() - 1
            }
        };
        results.push(build_result(annotation, rule_index));
    }

    let rules: Vec<Value> = codes.into_iter().map(build_rule).collect();
    json!({
        "$schema": SCHEMA_URL,
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": {
                    "name": env!("CARGO_PKG_NAME"),
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": rules,
                },
            },
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn build_result(annotation: &Annotation, rule_index: usize) -> Value {
    let mut related_locations = Vec::new();
    for (id, related) in annotation.related.iter().enumerate() {
        related_locations.push(json!({
            "id": id,
            "physicalLocation": build_location(&related.region),
            "message": { "text": related.label },
        }));
    }

    json!({
        "ruleId": annotation.code,
        "ruleIndex": rule_index,
        "level": annotation.severity,
        "message": { "text": escape_links(&annotation.lines.join("\n")) },
        "locations": [{ "physicalLocation": build_location(&annotation.region) }],
        "relatedLocations": related_locations,
    })
}

fn build_rule(code: &str) -> Value {
    let lint = Lint::find(code);
    let summary = match (lint, code) {
        (Some(lint), _) => lint.summary,
        (None, REFUTED_CODE) => "A requirement does not hold",
        (None, UNPROVED_CODE) => "A requirement can't be settled",
        (None, _) => "The policy does not compile",
    };
    let explanation = lint.map_or(summary, |lint| lint.explanation);
    let severity = lint.map_or(Severity::Error, |lint| lint.severity);

    json!({
        "id": code,
        "shortDescription": { "text": summary },
        "fullDescription": { "text": explanation },
        "help": { "text": explanation, "markdown": explanation },
        "defaultConfiguration": { "level": severity },
    })
}

fn build_location(FileRegion { start, end }: &FileRegion) -> Value {
    let mut region = json!({ "startLine": start.line, "startColumn": start.column });
    if let Some(end) = end {
        region["endLine"] = json!(end.line);
        region["endColumn"] = json!(end.column);
    }
    json!({ "artifactLocation": { "uri": path_to_uri(&start.file) }, "region": region })
}

/// Returns a `file:` URL for an absolute path, and a relative URI for a relative path.
fn path_to_uri(path: &str) -> String {
    if let Ok(url) = Url::from_file_path(path) {
        return url.into();
    }

    let segments: Vec<String> = path.split(std::path::is_separator).map(percent_encode).collect();
    segments.join("/")
}

fn percent_encode(segment: &str) -> String {
    // Form encoding writes a space as `+`, which in a path would be a literal plus sign.
    let form_encoded: String = url::form_urlencoded::byte_serialize(segment.as_bytes()).collect();
    form_encoded.replace('+', "%20")
}

/// Escapes the brackets in a message that SARIF would otherwise read as a `[text](target)` link.
fn escape_links(text: &str) -> String {
    if text.contains("](") { text.replace('[', "\\[").replace(']', "\\]") } else { text.to_owned() }
}
