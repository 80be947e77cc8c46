//! Works out what an op does in each state.
//!
//! An op must have an answer in every state, or the policy does not compile. In each state the
//! first of these that applies is the answer:
//!
//! 1. the `from` clauses, in the order of the source;
//! 2. `noop in`;
//! 3. the op's first `refuse … in`;
//! 4. the state's own `refuses`.
//!
//! A `from` with a `when` is *guarded*. It may not apply, so it does not count as an answer.

use super::Compiler;
use crate::engine::policy::{OpTableCell, ReasonId, StateId, Transition, UnguardedAnswer};
use crate::engine::syntax::tree::NameNode;

/// Gathers what an op's clauses say about each state.
pub(super) struct OpTableBuilder {
    /// Indexed by [`StateId`].
    cells: Vec<PartialCell>,
    /// Whether some clause's list of states had an error. That clause may have been meant to cover
    /// the states that have no answer, so those are not reported.
    has_faulty_state_list: bool,
}

/// What the clauses so far say about one state. Transitions are indexes into the op's list.
#[derive(Clone, Default)]
struct PartialCell {
    /// The guarded transitions that come before any unguarded one.
    guarded: Vec<u32>,
    /// The first unguarded transition. No later one can be reached.
    unguarded: Option<u32>,
    noop_or_refusal: Option<UnguardedAnswer>,
}

impl OpTableBuilder {
    pub fn new(state_count: usize) -> Self {
        Self { cells: vec![PartialCell::default(); state_count], has_faulty_state_list: false }
    }

    /// Records the `from` clause that has this index among the op's transitions.
    pub fn add_transition(&mut self, transition: &Transition, index: u32) {
        for state in &transition.from {
            let cell = &mut self.cells[state.index()];
            if cell.unguarded.is_some() {
                continue;
            }
            match transition.when {
                Some(_) => cell.guarded.push(index),
                None => cell.unguarded = Some(index),
            }
        }
    }

    /// Records a `noop in` or a `refuse … in`.
    pub fn add_noop_or_refusal(&mut self, states: &[StateId], answer: UnguardedAnswer) {
        for state in states {
            let slot = &mut self.cells[state.index()].noop_or_refusal;
            let takes_precedence = match slot {
                None => true,
                Some(UnguardedAnswer::Refuse(..)) => matches!(answer, UnguardedAnswer::Noop(_)),
                Some(_) => false,
            };
            if takes_precedence {
                *slot = Some(answer);
            }
        }
    }
}

impl Compiler<'_> {
    /// Resolves the states that a clause lists. A list with an error counts as empty.
    pub(super) fn resolve_clause_states(
        &mut self,
        names: &[NameNode],
        table: &mut OpTableBuilder,
    ) -> Vec<StateId> {
        let states = self.resolve_states(names);
        table.has_faulty_state_list |= states.is_none();
        states.unwrap_or_default()
    }

    /// Makes the table of `op`, and reports the states in which it has no answer.
    pub(super) fn finish_op_table(
        &mut self,
        op: &NameNode,
        table: OpTableBuilder,
    ) -> Vec<OpTableCell> {
        let mut cells = Vec::with_capacity(table.cells.len());
        let mut unanswered: Vec<&str> = Vec::new();
        let mut relies_on_guard = false;

        for (cell, state) in table.cells.into_iter().zip(&self.states) {
            let accepted = cell.unguarded.map(UnguardedAnswer::Accept);
            let refused_by_state =
                state.refuses.map(|reason| UnguardedAnswer::Refuse(reason, None));
            let answer = accepted.or(cell.noop_or_refusal).or(refused_by_state);
            if answer.is_none() {
                unanswered.push(&state.name);
                relies_on_guard |= !cell.guarded.is_empty();
            }

            let otherwise = answer.unwrap_or(UnguardedAnswer::Refuse(ReasonId::REFUSED, None));
            cells.push(OpTableCell { guarded: cell.guarded.into(), otherwise });
        }

        let follows_from_other_error =
            table.has_faulty_state_list || self.sources.unparsed_words.contains("state");
        if let Some(example) = unanswered.first()
            && !follows_from_other_error
        {
            let message = format!("`{}` has no answer in `{}`", op.text, unanswered.join("`, `"));
            let caveat = if relies_on_guard { "a `from` with `when` may not fit, so " } else { "" };
            let help = format!(
                "{caveat}add `from`, `noop in` or `refuse REASON in {example}`, or give the state a `refuses`"
            );
            self.error("not-exhaustive", message, op.span).help(help);
        }
        cells
    }
}
