//! What `set` and `add` change. All effects read the session as it was, and apply together.

use smallvec::SmallVec;

use super::oracle::Oracle;
use super::{EvalError, EvalScope};
use crate::base::value::{Truth, Value};
use crate::engine::policy::{Effect, Matcher, Policy, VarId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VarChange {
    pub var: VarId,
    pub adds: bool,
    pub value: Value,
}

/// In the order of their vars. Additions to one var keep the order in which they were made.
pub(super) type Changes = SmallVec<[VarChange; 4]>;

/// Works out `effects`, and joins them to `changes`.
pub(super) fn gather<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    effects: &[Effect],
    changes: &mut Changes,
) -> Result<(), EvalError> {
    for effect in effects {
        let truth = effect.when.as_ref().map_or(Ok(Truth::True), |when| scope.truth(when))?;
        // Data is unknown whether it is set or not, so there is no need to go both ways.
        let is_moot = !O::LIVE && truth == Truth::Unknown && !policy[effect.var].is_finite();
        if is_moot || scope.oracle.settle(truth)? {
            let value = scope.value(&effect.value)?.into_owned();
            if O::LIVE && value.is_unknown() {
                return Err(EvalError::Undefined);
            }
            check_patterns(scope.oracle, &policy[effect.var].matchers, &value)?;
            let value = if is_moot { Value::Unknown } else { value };
            join(scope.oracle, changes, VarChange { var: effect.var, adds: effect.adds, value })?;
        }
    }
    Ok(())
}

fn check_patterns(
    oracle: &impl Oracle,
    matchers: &[Matcher],
    value: &Value,
) -> Result<(), EvalError> {
    for matcher in matchers {
        let mut texts = value.items().iter().filter_map(Value::as_str);
        if value.is_unknown() || !texts.all(|text| matcher.is_valid(text)) {
            oracle.fault(EvalError::BadPattern)?;
        }
    }
    Ok(())
}

/// Joins one change to the others. Additions pile up, and a var can be set to only one value.
pub(super) fn join(
    oracle: &impl Oracle,
    changes: &mut Changes,
    change: VarChange,
) -> Result<(), EvalError> {
    let end = changes.partition_point(|other| other.var <= change.var);
    match changes[..end].last_mut().filter(|other| other.var == change.var) {
        Some(other) if other.adds && change.adds => changes.insert(end, change),
        Some(other) if other.value.is_unknown() || change.value.is_unknown() => {
            oracle.doubt();
            // If the two agree, the one that is known says on what.
            if other.value.is_unknown() {
                *other = change;
            }
        }
        Some(other) if *other == change => {}
        Some(_) => return Err(EvalError::Conflict),
        None => changes.insert(end, change),
    }
    Ok(())
}

#[inline]
pub(super) fn commit(vars: &mut [Value], changes: &Changes) {
    for same_var in changes.chunk_by(|a, b| a.var == b.var) {
        let Some(first) = same_var.first() else { continue };
        let var = &mut vars[first.var.index()];
        let added = same_var.iter().map(|change| change.value.clone());
        match var {
            _ if !first.adds => *var = first.value.clone(),
            Value::List(items) => items.extend(added),
            _ => *var = Value::List(var.items().iter().cloned().chain(added).collect()),
        }
    }
}
