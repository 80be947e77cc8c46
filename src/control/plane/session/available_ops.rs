//! Which ops a role could send to a session now, for the session's status.
//!
//! The evaluator answers this by trying each op with its arguments, and every fact such as usage,
//! left unknown. The answer therefore depends only on the role, the state, and the vars that ops
//! read. Most sessions of a policy agree on those, so answers are cached under them, and listing
//! many sessions costs one lookup each.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::base::value::Value;
use crate::engine::eval::Session;
use crate::engine::policy::{ExprInput, OpId, Policy, RoleId, VarId};

/// The cache is emptied when it has this many answers, which bounds its memory.
const MAX_CACHED_ANSWERS: usize = 1_024;

/// The ops that were found available under one policy.
#[derive(Debug, Default)]
pub struct AvailableOpsCache {
    /// The state and the vars that any op reads, found on first use.
    relevant_vars: OnceLock<Vec<VarId>>,
    answers: Mutex<FxHashMap<CacheKey, Arc<[String]>>>,
}

/// Everything that an answer depends on.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CacheKey {
    role: RoleId,
    /// The session's value of each relevant var.
    values: Vec<Value>,
}

impl AvailableOpsCache {
    /// The names of the ops that `role` could send to `session`, in the policy's order. `policy`
    /// must be the same in every call.
    pub fn get(&self, policy: &Policy, session: &Session, role: RoleId) -> Arc<[String]> {
        let relevant_vars = self.relevant_vars.get_or_init(|| vars_read_by_ops(policy));
        let values = relevant_vars.iter().map(|var| session.vars[var.index()].clone()).collect();

        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if answers.len() >= MAX_CACHED_ANSWERS {
            answers.clear();
        }
        let names = answers.entry(CacheKey { role, values }).or_insert_with(|| {
            let available = op_ids(policy).filter(|op| is_available(policy, session, role, *op));
            available.map(|op| policy[op].name.to_string()).collect()
        });
        Arc::clone(names)
    }
}

/// Whether some arguments could make the op pass and have an effect.
fn is_available(policy: &Policy, session: &Session, role: RoleId, op: OpId) -> bool {
    if !policy[op].senders.contains(role) {
        return false;
    }

    let arguments = policy[op].parameters.fields.iter().map(|_| Value::Unknown).collect();
    match policy.op_outcomes(session, op, role, &arguments) {
        Some(outcomes) => outcomes.possible.iter().any(|outcome| !outcome.noop),
        // The evaluator gave up, so the op can't be ruled out.
        None => true,
    }
}

fn vars_read_by_ops(policy: &Policy) -> Vec<VarId> {
    let mut vars = vec![VarId::STATE];
    for expression in op_ids(policy).flat_map(|op| policy.op_expressions(op)) {
        expression.for_each_read(|read| {
            if let ExprInput::Var(var) = read {
                vars.push(var);
            }
        });
    }

    vars.sort_unstable();
    vars.dedup();
    vars
}

fn op_ids(policy: &Policy) -> impl Iterator<Item = OpId> {
    (0..policy.ops.len() as u32).map(OpId)
}
