//! Finds the ops that lead from each state to each other state, with the text of their guards.
//!
//! A *guard* is the condition after `when` in a clause such as `from paused to running when ready`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::policy::{Policy, Transition, UnguardedAnswer};

/// The ops that leave one state, keyed by the index of the state that they lead to.
pub(super) type OutgoingOps<'p> = BTreeMap<usize, Vec<ArrowOp<'p>>>;

/// One of the ops that label an arrow.
#[derive(PartialEq, Serialize)]
pub(super) struct ArrowOp<'p> {
    #[serde(rename = "op")]
    pub name: &'p str,
    #[serde(rename = "when")]
    pub guard: Option<String>,
}

/// Returns the outgoing ops of each state. An op that stays in its state is left out.
///
/// It reads the same compiled table as the evaluator, so it also leaves out a clause that can never
/// apply because an earlier clause always does.
pub(super) fn outgoing_ops_by_state(policy: &Policy) -> Vec<OutgoingOps<'_>> {
    let mut outgoing: Vec<OutgoingOps> = policy.states.iter().map(|_| BTreeMap::new()).collect();
    for op in &policy.ops {
        for (from, cell) in op.table.iter().enumerate() {
            let unguarded = match cell.otherwise {
                UnguardedAnswer::Accept(index) => Some(index),
                _ => None,
            };

            for index in cell.guarded.iter().copied().chain(unguarded) {
                let transition = &op.transitions[index as usize];
                if let Some(to) = transition.to
                    && to.index() != from
                {
                    let arrow_op =
                        ArrowOp { name: &op.name, guard: guard_text(policy, transition) };
                    outgoing[from].entry(to.index()).or_default().push(arrow_op);
                }
            }
        }
    }
    outgoing
}

/// Returns a transition's guard as the author wrote it, on one line and without comments.
fn guard_text(policy: &Policy, transition: &Transition) -> Option<String> {
    transition.when.as_ref()?;

    // The compiled transition has the span of the whole clause, so the guard is cut out of that.
    let lines = policy.text(transition.span).lines().map(strip_comment);
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let clause = words.join(" ");
    Some(text_after_when(&clause).trim_start().to_owned())
}

/// Returns the text after the keyword `when`, or the whole clause if the keyword isn't found.
///
/// The language has no reserved words. After `from`, `to` or a comma, `when` is a state's name, as
/// in `from open to when when ready`.
fn text_after_when(clause: &str) -> &str {
    for (offset, matched) in clause.match_indices(" when") {
        let before = &clause[..offset];
        let after = &clause[offset + matched.len()..];

        let is_state_name = before == "from" || before.ends_with(',') || before.ends_with(" to");
        let is_longer_word = after.starts_with(|next: char| next.is_alphanumeric() || next == '_');
        if !is_state_name && !is_longer_word {
            return after;
        }
    }
    clause
}

/// Cuts a line at the first `#` that is outside a string.
fn strip_comment(line: &str) -> &str {
    let mut in_string = false;
    let mut is_escaped = false;
    for (offset, character) in line.char_indices() {
        match character {
            '"' if !is_escaped => in_string = !in_string,
            '#' if !in_string => return &line[..offset],
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    line
}
