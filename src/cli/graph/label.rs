//! The text on a diagram's states and arrows, which is the same in every format.

use super::diagram::{DiagramArrow, DiagramState};
use crate::engine::policy::Mark;

/// A longer guard is cut short.
const MAX_GUARD_CHARS: usize = 36;
/// A longer list of steps is shown by its first and last number.
const MAX_LISTED_STEPS: usize = 4;

/// One line of a label.
pub(super) struct LabelLine {
    pub text: String,
    pub kind: LabelLineKind,
}

/// What a line of a label says, which decides its style in SVG.
#[derive(Clone, Copy)]
pub(super) enum LabelLineKind {
    /// The name of a state or an op.
    Name,
    /// A state's mark, or an op's guard.
    Note,
    /// The numbers of steps in the trace.
    Trace,
}

/// Returns a state's name, then its mark and whether it is initial, then its steps of the trace.
pub(super) fn state_label(state: &DiagramState<'_>) -> Vec<LabelLine> {
    let mut lines = vec![LabelLine { text: state.name.to_owned(), kind: LabelLineKind::Name }];

    let mut notes = Vec::new();
    if state.initial {
        notes.push("initial");
    }
    // `Mark::Runs` is the default, and has no keyword.
    if let Some((keyword, _)) = Mark::NAMES.iter().find(|(_, mark)| *mark == state.mark) {
        notes.push(keyword);
    }
    if !notes.is_empty() {
        lines.push(LabelLine { text: notes.join(", "), kind: LabelLineKind::Note });
    }

    lines.extend(steps_line(&state.steps));
    lines
}

/// Returns each op of an arrow with its guard, then the arrow's steps of the trace.
pub(super) fn arrow_label(arrow: &DiagramArrow<'_>) -> Vec<LabelLine> {
    let mut lines = Vec::new();
    for op in &arrow.ops {
        lines.push(LabelLine { text: op.name.to_owned(), kind: LabelLineKind::Name });
        if let Some(guard) = &op.guard {
            let shown: String = guard.chars().take(MAX_GUARD_CHARS).collect();
            let ellipsis = if shown.len() < guard.len() { "…" } else { "" };
            let text = format!("when {shown}{ellipsis}");
            lines.push(LabelLine { text, kind: LabelLineKind::Note });
        }
    }

    lines.extend(steps_line(&arrow.steps));
    lines
}

fn steps_line(steps: &[usize]) -> Option<LabelLine> {
    let text = match steps {
        [] => return None,
        [only] => format!("step {only}"),
        [first, .., last] if steps.len() > MAX_LISTED_STEPS => format!("steps {first}, …, {last}"),
        _ => {
            let numbers: Vec<String> = steps.iter().map(usize::to_string).collect();
            format!("steps {}", numbers.join(", "))
        }
    };
    Some(LabelLine { text, kind: LabelLineKind::Trace })
}
