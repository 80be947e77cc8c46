//! The lines at the bottom of the console: any warnings, and what the keys do at the moment.

use ratatui::text::Line;

use super::console::{Console, Pane};
use super::dialog::{CallReview, Dialog};
use super::shortcuts::AvailableOp;
use super::text::{BAD, FAINT, STRONG, key_hints, span, wrap};
use crate::control::service::ApprovalRequest;
use crate::engine::policy::Action;

/// A key, and what it does.
type KeyHint = (&'static str, &'static str);

const SCROLL_HINT: KeyHint = ("↑ ↓ space", "scroll");
const BACK_HINT: KeyHint = ("esc", "back");
const SELECT_HINT: KeyHint = ("↑ ↓", "select");
const INBOX_HINT: KeyHint = ("tab", "inbox");

/// A longer notice is cut.
const MAX_LINES_PER_NOTICE: usize = 2;

/// Returns the warning that the screen is out of date, and the notice about the last key, if any.
pub(super) fn notice_lines(console: &Console, width: usize) -> Vec<Line<'static>> {
    let warning = console.staleness_warning().map(|warning| span(warning, BAD));

    let mut lines = Vec::new();
    for notice in [warning, console.notice.clone()].into_iter().flatten() {
        lines.extend(wrap(&[notice], width).into_iter().take(MAX_LINES_PER_NOTICE));
    }
    lines
}

/// Returns the screen's last line, which lists keys, or holds the filter while that is being typed.
pub(super) fn bottom_line(console: &Console, width: usize) -> Line<'static> {
    match &console.dialog {
        None => match console.focused_pane {
            Pane::Sessions => sessions_hints(console, width),
            Pane::Inbox => inbox_hints(console),
        },
        Some(Dialog::Filter) => {
            [span("/", STRONG)].into_iter().chain(console.filter.render(width - 1)).collect()
        }
        Some(Dialog::Pager(_)) => key_hints(&[SCROLL_HINT, BACK_HINT]),
        Some(Dialog::CallReview(review)) => review_hints(console, review),
        // These are popups, which show their keys themselves.
        Some(Dialog::OpMenu(_) | Dialog::OpForm(_) | Dialog::ArgsEditor(_)) => Line::default(),
    }
}

fn sessions_hints(console: &Console, width: usize) -> Line<'static> {
    let Some(status) = console.sessions.selected() else {
        return key_hints(&[SELECT_HINT, INBOX_HINT]);
    };
    match console.session_ops(status) {
        Ok(ops) => op_hints(&ops, width),
        Err(error) => span(error.to_string(), FAINT).into(),
    }
}

/// Lists as many of the ops' shortcuts as fit, followed by the keys that are always shown.
fn op_hints(ops: &[AvailableOp], width: usize) -> Line<'static> {
    let fixed_hints = if ops.is_empty() {
        key_hints(&[INBOX_HINT])
    } else {
        key_hints(&[("enter", "all ops"), INBOX_HINT])
    };

    let mut shortcuts = Vec::new();
    for op in ops {
        if let Some(key) = op.key {
            shortcuts.push((key.to_string(), op.definition().name.as_str()));
        }
    }

    // The last hint ends in two spaces, which may run off the screen.
    let max_width = width + 2;
    while !shortcuts.is_empty() && key_hints(&shortcuts).width() + fixed_hints.width() > max_width {
        shortcuts.pop();
    }
    key_hints(&shortcuts).spans.into_iter().chain(fixed_hints.spans).collect()
}

fn inbox_hints(console: &Console) -> Line<'static> {
    let mut hints = Vec::new();
    match console.inbox.selected() {
        Some(request) => {
            hints.push(("enter", "read"));
            hints.extend(edit_and_deny_hints(console, request));
        }
        None => hints.push(SELECT_HINT),
    }
    hints.push(("tab", "sessions"));
    key_hints(&hints)
}

fn review_hints(console: &Console, review: &CallReview) -> Line<'static> {
    let can_approve =
        review.pager.has_shown_end && console.op_for_call(&review.request, Action::Approve).is_ok();

    let mut hints = vec![if can_approve { ("y", Action::Approve.name()) } else { SCROLL_HINT }];
    hints.extend(edit_and_deny_hints(console, &review.request));
    hints.push(BACK_HINT);
    key_hints(&hints)
}

/// Returns the hints for editing and denying a call, where the policy lets this user do so.
fn edit_and_deny_hints(console: &Console, request: &ApprovalRequest) -> Vec<KeyHint> {
    let mut hints = Vec::new();
    if console.op_for_call(request, Action::Approve).is_ok_and(|op| op.accepts_edited_args()) {
        hints.push(("e", "edit"));
    }
    if console.op_for_call(request, Action::Deny).is_ok() {
        hints.push(("d", Action::Deny.name()));
    }
    hints
}
