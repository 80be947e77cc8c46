//! Sessions, calls and records as rows.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::list::Row;
use super::text::{BAD, Cells, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG, cell};
use crate::cli::live::roughly;
use crate::cli::{log, ps};
use crate::control::service::{ApprovalRequest, Delivery, Record, SessionStatus};
use crate::engine::policy::Mark;

pub(super) const SESSION_HEADINGS: [&str; 6] =
    ["SESSION", "STATE", "LANE", "TIME", "USED", "ATTENTION"];

pub(super) fn session(status: SessionStatus) -> Row<SessionStatus> {
    let state = match status.mark {
        Mark::Runs => GOOD,
        Mark::Waits | Mark::Drains => DOUBTFUL,
        Mark::Aborts => BAD,
        Mark::Final => FAINT,
    };
    let (attention, lane) = (attention(&status), status.lane.as_deref().unwrap_or_default());
    let cells = vec![
        cell(&status.session, STRONG),
        cell(&status.state, state),
        cell(lane, PLAIN),
        cell(roughly(status.wall_ms), PLAIN),
        cell(ps::usage(&status), PLAIN),
        cell(&attention, if status.overdue > 0 { BAD } else { DOUBTFUL }),
    ];
    let named = [&status.session, &status.state, &attention].into_iter();
    let words = named.chain(&status.lane).chain(&status.wave).chain(&status.labels);
    let words = words.map(|word| word.to_lowercase()).collect::<Vec<_>>().join(" ");
    Row { key: status.session.clone(), cells, words, item: status }
}

/// What a person should know of a session, the most urgent first.
fn attention(status: &SessionStatus) -> String {
    let ops = |word: &str, overdue: bool| {
        let mut ops = status.pending.iter().filter(|op: &&Delivery| op.overdue == overdue);
        let first = ops.next()?;
        Some(match ops.count() {
            0 => format!("{word} {}", first.op),
            more => format!("{word} {} +{more}", first.op),
        })
    };
    let asks = (status.asking > 0).then(|| format!("{} in the inbox", status.asking));
    let notes = [ops("overdue", true), asks, status.cause.clone(), ops("sent", false)];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn question(question: ApprovalRequest) -> Row<ApprovalRequest> {
    let cells = vec![
        cell(&question.session, STRONG),
        cell(&question.call, PLAIN),
        cell(format!("{} left", time_left(&question)), FAINT),
        cell(question.reason.as_deref().unwrap_or_default(), DOUBTFUL),
        cell(format!("{} {}", question.tool, question.args), PLAIN),
    ];
    let key = format!("{} {} {}", question.asked, question.call, question.session);
    Row { key, cells, words: String::new(), item: question }
}

pub(super) fn time_left(question: &ApprovalRequest) -> String {
    roughly(question.expires.as_millisecond() - Timestamp::now().as_millisecond())
}

pub(super) fn record(record: &Record) -> Cells {
    let envelope = &record.envelope;
    let word = match envelope.verdict {
        Some(verdict) => cell(verdict.name(), [GOOD, DOUBTFUL, BAD][verdict as usize]),
        None => cell(envelope.event.name(), FAINT),
    };
    vec![
        cell(format!("{:.0}", TimeZone::system().to_datetime(envelope.time).time()), FAINT),
        cell(&envelope.session, PLAIN),
        word,
        cell(log::summary(record), PLAIN),
    ]
}
