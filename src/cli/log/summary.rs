//! Summarises a record of the log in one line, for `opgate log` and `opgate top`.
//!
//! A record has two parts. Its *envelope* says who did what, and with which verdict. Its *lineage*
//! has the details, such as a call's arguments, and is gone if the record has been erased.

use serde_json::Value;

use crate::control::service::{Record, RecordKind};

/// Longer arguments are cut short.
const MAX_ARGUMENT_BYTES: usize = 100;

/// Returns what follows a record's kind and verdict on its line, such as
/// `hold (o-1) from ana [running -> paused]`. The caller must make it printable.
pub(in crate::cli) fn summarise_record(record: &Record) -> String {
    let envelope = &record.envelope;
    let mut words = Vec::new();
    words.extend(envelope.reason.clone());

    let has_own_name = !matches!(
        envelope.event,
        RecordKind::Created | RecordKind::Attached | RecordKind::Usage | RecordKind::Ended
    );
    if has_own_name {
        words.push(envelope.name.clone());
    }
    words.extend(summarise_lineage(record));

    if let Some(id) = &envelope.id {
        words.push(format!("({id})"));
    }
    if let Some(rule) = &envelope.rule {
        words.push(format!("by {rule}"));
    }
    if envelope.event == RecordKind::Op {
        words.push(format!("from {}", envelope.sender));
    }
    if let Some(previous_state) = &envelope.from {
        words.push(format!("[{previous_state} -> {}]", envelope.state));
    }
    words.join(" ")
}

fn summarise_lineage(record: &Record) -> Option<String> {
    let lineage = record.lineage.as_ref()?;
    match record.envelope.event {
        RecordKind::Op | RecordKind::Call => abbreviate_json(&lineage.trigger["args"]),
        RecordKind::Usage => summarise_usage(&lineage.trigger),
        RecordKind::Note => abbreviate_json(&lineage.trigger),
        _ => Some(lineage.action_taken.clone()),
    }
}

/// Lists the amounts that are above zero, such as `turns=1 tokens=800`.
fn summarise_usage(usage: &Value) -> Option<String> {
    let mut amounts = Vec::new();
    for (counter, amount) in usage.as_object()? {
        if amount.as_f64().is_some_and(|amount| amount > 0.0) {
            amounts.push(format!("{counter}={amount}"));
        }
    }
    Some(amounts.join(" "))
}

/// Returns the start of a value's JSON text, or `None` for null or an empty object.
pub(super) fn abbreviate_json(value: &Value) -> Option<String> {
    let text = value.to_string();
    if text == "{}" || text == "null" {
        return None;
    }

    let end = text.floor_char_boundary(MAX_ARGUMENT_BYTES);
    let ellipsis = if end < text.len() { "…" } else { "" };
    Some(format!("{}{ellipsis}", &text[..end]))
}
