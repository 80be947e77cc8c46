//! Turns sessions, waiting calls, log records and ops into the rows that the console shows.

use jiff::tz::TimeZone;

use super::list::ListRow;
use super::shortcuts::AvailableOp;
use super::text::{BAD, Cells, FAINT, GOOD, KEY, PLAIN, STRONG, WARNING, cell};
use crate::cli::output::approximate_duration;
use crate::cli::{inbox, log, ps};
use crate::control::service::{ApprovalRequest, Delivery, Record, SessionStatus};
use crate::engine::policy::{Mark, Verdict};

/// The headings of the cells that [`session_row`] makes.
pub(super) const SESSION_HEADINGS: [&str; 6] =
    ["SESSION", "STATE", "LANE", "TIME", "USED", "ATTENTION"];

pub(super) fn session_row(status: SessionStatus) -> ListRow<SessionStatus> {
    let state_style = match status.mark {
        Mark::Runs => GOOD,
        Mark::Waits | Mark::Drains => WARNING,
        Mark::Aborts => BAD,
        Mark::Final => FAINT,
    };
    let attention = attention_notes(&status);
    let attention_style = if status.overdue > 0 { BAD } else { WARNING };
    let cells = vec![
        cell(&status.session, STRONG),
        cell(&status.state, state_style),
        cell(status.lane.as_deref().unwrap_or_default(), PLAIN),
        cell(approximate_duration(status.wall_ms), PLAIN),
        cell(ps::describe_usage(&status), PLAIN),
        cell(&attention, attention_style),
    ];

    let mut searchable = vec![&status.session, &status.state, &attention];
    searchable.extend(&status.lane);
    searchable.extend(&status.wave);
    searchable.extend(&status.labels);
    let search_words: Vec<String> = searchable.iter().map(|text| text.to_lowercase()).collect();

    ListRow { id: status.session.clone(), cells, search_text: search_words.join(" "), item: status }
}

/// Lists what a person should know about a session, with the most urgent first.
///
/// A *pending* op is one that the agent's loop hasn't yet confirmed. It is *overdue* once it has
/// been pending for too long.
fn attention_notes(status: &SessionStatus) -> String {
    let mut notes = Vec::new();
    notes.extend(summarise_ops("overdue", status.pending.iter().filter(|op| op.overdue)));
    if status.asking > 0 {
        notes.push(format!("{} in the inbox", status.asking));
    }
    // The cause is the reason of the trip that put the session in this state.
    notes.extend(status.cause.clone());
    notes.extend(summarise_ops("sent", status.pending.iter().filter(|op| !op.overdue)));
    notes.join(", ")
}

/// Names the first of `ops` and counts the others, as in `sent hold +2`.
fn summarise_ops<'a>(label: &str, mut ops: impl Iterator<Item = &'a Delivery>) -> Option<String> {
    let first = ops.next()?;
    match ops.count() {
        0 => Some(format!("{label} {}", first.op)),
        others => Some(format!("{label} {} +{others}", first.op)),
    }
}

pub(super) fn call_row(request: ApprovalRequest) -> ListRow<ApprovalRequest> {
    let cells = vec![
        cell(&request.session, STRONG),
        cell(&request.call, PLAIN),
        cell(format!("{} left", inbox::time_until_expiry(&request)), FAINT),
        cell(request.reason.as_deref().unwrap_or_default(), WARNING),
        cell(format!("{} {}", request.tool, request.args), PLAIN),
    ];

    // The id includes the time of asking, so that a later call with the same id is another row.
    let id = format!("{} {} {}", request.asked, request.call, request.session);
    ListRow { id, cells, search_text: String::new(), item: request }
}

pub(super) fn record_cells(record: &Record) -> Cells {
    let envelope = &record.envelope;
    let local_time = TimeZone::system().to_datetime(envelope.time).time();
    let verdict_or_kind = match envelope.verdict {
        Some(verdict @ Verdict::Pass) => cell(verdict.name(), GOOD),
        Some(verdict @ Verdict::Review) => cell(verdict.name(), WARNING),
        Some(verdict @ Verdict::Fail) => cell(verdict.name(), BAD),
        None => cell(envelope.event.name(), FAINT),
    };

    vec![
        cell(format!("{local_time:.0}"), FAINT),
        cell(&envelope.session, PLAIN),
        verdict_or_kind,
        cell(log::summary::summarise_record(record), PLAIN),
    ]
}

/// Makes a row for the menu of ops.
pub(super) fn op_row(op: AvailableOp) -> ListRow<AvailableOp> {
    let definition = op.definition();
    let cells = vec![
        cell(op.key.map(String::from).unwrap_or_default(), KEY),
        cell(&definition.name, STRONG),
        cell(definition.description.as_deref().unwrap_or_default(), FAINT),
    ];

    let name = definition.name.to_string();
    ListRow { search_text: name.to_lowercase(), id: name, cells, item: op }
}
