//! Works out each op's [`OpClass`]: whether it stops a session, pauses it or lets it run again.
//!
//! This runs last, when the op's transitions and the rules that name it are all known.

use crate::engine::policy::{Action, ExprInput, Mark, OpClass, OpDefinition, Rule, State};
use crate::topology::KillLevel;

/// Classifies `op`, given all the policy's states and rules.
pub(super) fn classify_op(op: &OpDefinition, states: &[State], rules: &[Rule]) -> OpClass {
    let target_marks = || op.target_states().map(|state| states[state.index()].mark);
    let is_hard_stop = op.provides.contains(&KillLevel::HardStop);

    OpClass {
        is_hard_stop,
        is_stop: is_hard_stop
            || op.does == Some(Action::Finish)
            || target_marks().any(Mark::is_stopping_or_ended),
        restrains: !op.provides.is_empty() || target_marks().any(Mark::is_restrained),
        changes_state: target_marks().next().is_some(),
        can_resume: target_marks().any(|mark| mark == Mark::Runs),
        can_drain: target_marks().any(|mark| mark == Mark::Drains),
        only_restrains_to: only_restrains_to(op, states, rules),
    }
}

/// Computes [`OpClass::only_restrains_to`].
fn only_restrains_to(op: &OpDefinition, states: &[State], rules: &[Rule]) -> Option<Mark> {
    if !op.effects.is_empty() || op.does.is_some() {
        return None;
    }

    // An op that looks at its sender's role may do for a trip what it would do for nobody else.
    let rule_conditions = op.rules.iter().map(|rule| &rules[rule.index()].when);
    let mut expressions = rule_conditions.chain(op.expressions());
    if expressions.any(|expr| expr.reads(|read| read == ExprInput::Role)) {
        return None;
    }

    let mut mildest: Option<Mark> = None;
    for transition in &op.transitions {
        let target = states[transition.to?.index()].mark;
        let loosens = transition.from.iter().any(|from| states[from.index()].mark > target);
        if loosens || !target.is_restrained() {
            return None;
        }
        mildest = Some(mildest.map_or(target, |mark| mark.min(target)));
    }
    mildest
}
