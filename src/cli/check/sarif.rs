//! Findings as a SARIF 2.1.0 log.

use serde_json::{Value, json};
use url::Url;

use super::annotation::{Annotation, Location, REFUTED, UNKNOWN};
use crate::analysis::check::Lint;
use crate::base::diagnostic::Severity;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) fn log(annotations: &[Annotation]) -> Value {
    let mut codes: Vec<&str> = Lint::ALL.iter().map(|lint| lint.code).collect();
    let mut result = |annotation: &Annotation| {
        let known = codes.iter().position(|code| *code == annotation.code);
        let index = known.unwrap_or(codes.len());
        codes.extend(known.is_none().then_some(annotation.code));
        let related = annotation.related.iter().enumerate().map(|(id, (place, label))| {
            json!({ "id": id, "physicalLocation": location(place), "message": { "text": label } })
        });
        json!({
            "ruleId": annotation.code,
            "ruleIndex": index,
            "level": annotation.severity,
            "message": { "text": plain(&annotation.lines.join("\n")) },
            "locations": [{ "physicalLocation": location(&annotation.location) }],
            "relatedLocations": related.collect::<Vec<_>>(),
        })
    };
    let results: Vec<Value> = annotations.iter().map(&mut result).collect();
    let driver = json!({
        "name": env!("CARGO_PKG_NAME"),
        "version": env!("CARGO_PKG_VERSION"),
        "rules": codes.into_iter().map(rule).collect::<Vec<_>>(),
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results }],
    })
}

fn rule(code: &str) -> Value {
    let (summary, explanation, level) = match Lint::find(code) {
        Some(lint) => (lint.summary, lint.explanation, lint.severity),
        None => {
            let of_proof = [REFUTED, UNKNOWN].into_iter().find(|(other, _)| *other == code);
            let summary = of_proof.map_or("The policy does not compile", |(_, summary)| summary);
            (summary, summary, Severity::Error)
        }
    };
    json!({
        "id": code,
        "shortDescription": { "text": summary },
        "fullDescription": { "text": explanation },
        "help": { "text": explanation, "markdown": explanation },
        "defaultConfiguration": { "level": level },
    })
}

fn location(Location { start, end }: &Location) -> Value {
    let mut region = json!({ "startLine": start.line, "startColumn": start.column });
    if let Some((line, column)) = end {
        (region["endLine"], region["endColumn"]) = (json!(line), json!(column));
    }
    json!({ "artifactLocation": { "uri": uri(&start.file) }, "region": region })
}

/// A `file:` URL for an absolute path, and a relative reference for any other.
fn uri(file: &str) -> String {
    let encode = |name: &str| {
        url::form_urlencoded::byte_serialize(name.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    match Url::from_file_path(file) {
        Ok(url) => url.into(),
        Err(()) => file.split(std::path::is_separator).map(encode).collect::<Vec<_>>().join("/"),
    }
}

/// In a SARIF message, `[text](target)` is a link.
fn plain(text: &str) -> String {
    if text.contains("](") { text.replace('[', "\\[").replace(']', "\\]") } else { text.to_owned() }
}
