//! Works out and applies *effects*: the `set` and `add` clauses of ops and rules.
//!
//! All the effects of a request read the session as it was before the request. So they are first
//! evaluated into a list of changes, and that list is then committed as a whole.

use smallvec::SmallVec;

use super::decision::EvalError;
use super::oracle::Oracle;
use super::scope::EvalScope;
use crate::base::value::{Truth, Value};
use crate::engine::policy::{Effect, PatternKind, Policy, VarId};

/// An effect whose value has been worked out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VarChange {
    pub var: VarId,
    /// Whether `value` is appended to a list. Otherwise it replaces the var's value.
    pub appends: bool,
    pub value: Value,
}

/// Changes, sorted by var. A var has either one replacement, or any number of appends in the order
/// in which they were made.
pub(super) type VarChanges = SmallVec<[VarChange; 4]>;

/// Evaluates `effects`, and merges those whose conditions hold into `changes`.
pub(super) fn evaluate_effects<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    effects: &[Effect],
    changes: &mut VarChanges,
) -> Result<(), EvalError> {
    for effect in effects {
        let truth = match &effect.when {
            Some(condition) => scope.truth(condition)?,
            None => Truth::True,
        };

        // If an analysis can't tell whether a data var is set, the var is simply unknown
        // afterwards. That saves trying the effect both ways.
        let makes_var_unknown =
            !O::IS_CONCRETE && truth == Truth::Unknown && !policy[effect.var].is_finite();
        if !makes_var_unknown && !scope.oracle.choose_branch(truth)? {
            continue;
        }

        let value = scope.value(&effect.value)?.into_owned();
        if O::IS_CONCRETE && value.is_unknown() {
            return Err(EvalError::Undefined);
        }
        check_patterns(scope.oracle, &policy[effect.var].matchers, &value)?;

        let value = if makes_var_unknown { Value::Unknown } else { value };
        let change = VarChange { var: effect.var, appends: effect.adds, value };
        merge_change(scope.oracle, changes, change)?;
    }
    Ok(())
}

/// Checks that the texts in `value` are valid in each way in which the policy reads its var as a
/// pattern. If an invalid pattern were stored, every later request that met it would fail.
fn check_patterns(
    oracle: &impl Oracle,
    matchers: &[PatternKind],
    value: &Value,
) -> Result<(), EvalError> {
    for matcher in matchers {
        let mut texts = value.items().iter().filter_map(Value::as_str);
        if value.is_unknown() || !texts.all(|text| matcher.is_valid(text)) {
            oracle.raise(EvalError::BadPattern)?;
        }
    }
    Ok(())
}

/// Adds one change to the others. Appends accumulate, but it is a conflict to set one var to two
/// different values.
pub(super) fn merge_change(
    oracle: &impl Oracle,
    changes: &mut VarChanges,
    change: VarChange,
) -> Result<(), EvalError> {
    let index = changes.partition_point(|earlier| earlier.var <= change.var);
    let same_var = changes[..index].last_mut().filter(|earlier| earlier.var == change.var);

    match same_var {
        None => changes.insert(index, change),
        Some(earlier) if earlier.appends && change.appends => changes.insert(index, change),
        Some(earlier) if earlier.value.is_unknown() || change.value.is_unknown() => {
            // The two values may conflict. If they don't, both equal the one that is known.
            oracle.mark_may_fail();
            if earlier.value.is_unknown() {
                *earlier = change;
            }
        }
        Some(earlier) if *earlier == change => {}
        Some(_) => return Err(EvalError::Conflict),
    }
    Ok(())
}

/// Writes `changes` to a session's vars.
#[inline]
pub(super) fn commit_changes(vars: &mut [Value], changes: &VarChanges) {
    for same_var in changes.chunk_by(|left, right| left.var == right.var) {
        let Some(first) = same_var.first() else { continue };
        let var = &mut vars[first.var.index()];
        if !first.appends {
            *var = first.value.clone();
            continue;
        }

        let appended = same_var.iter().map(|change| change.value.clone());
        match var {
            Value::List(items) => items.extend(appended),
            _ => *var = Value::List(var.items().iter().cloned().chain(appended).collect()),
        }
    }
}
