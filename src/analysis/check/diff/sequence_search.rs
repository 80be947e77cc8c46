//! Searches for an example that takes several requests.
//!
//! Some changes show only after the session has been prepared. If `isolate` no longer sets
//! `isolated`, no single request gets another verdict, but "operator sends `isolate`, and then the
//! agent calls a tool" does.
//!
//! The search is breadth-first, over pairs of real sessions, one for each policy. *Moves* are the
//! requests that lead from one pair to the next, and *probes* are the requests that are tried in
//! each pair as the example's last.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::PolicyComparison;
use super::example::{Example, ExampleRequest};
use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::{ExampleTarget, TestInput, arguments_to_json};
use crate::analysis::check::candidate_values::{CandidateValues, combinations};
use crate::analysis::solver::{PathView, Solution};
use crate::base::value::Text;
use crate::engine::eval::{NamedValues, Request, Session};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Effect, Expr, ExprInput, Policy, Rule, RuleTarget, Verdict};

/// The most requests that one search for a sequence tries.
const MAX_REQUESTS_PER_SEARCH: usize = 3_000;
/// The most rules of one policy for which calls are made up.
const MAX_RULES_WITH_CALLS: usize = 16;
/// The most calls that are made up for one target of one rule.
const MAX_CALLS_PER_TARGET: usize = 4;
/// Every combination of an op's arguments is a move, if there are at most this many.
const MAX_ARGUMENT_COMBINATIONS: usize = 16;

/// A pair of sessions that the search has reached.
struct ReachedSessions {
    sessions: BySide<Session>,
    /// The indexes of the moves that lead there from the start.
    path: Vec<usize>,
}

impl PolicyComparison<'_> {
    /// Looks for a sequence that ends in a milder verdict from the new policy, given that the two
    /// policies give the var `name` different values.
    pub(super) fn find_loosening_through_var(&mut self, name: &str) -> Option<Example> {
        let reads_var = |policy: &Policy, expr: &Expr| {
            expr.reads(|read| matches!(read, ExprInput::Var(var) if policy[var].name == name))
        };
        let new = self.policies.new;
        let simplest_request = |target| TestInput::new(new, target, &Solution::default()).request;

        // The probes are the requests whose verdict may depend on the var.
        let mut probes = self.calls_matching_rules(|policy, rule| reads_var(policy, &rule.when));
        for (op_name, op) in &new.names.ops {
            if new.op_expressions(*op).any(|expr| reads_var(new, expr)) {
                probes.extend(simplest_request(ExampleTarget::Op(op_name)));
            }
        }
        let default_reads_var = self.policies.iter().any(|policy| {
            policy.default.unless.as_ref().is_some_and(|unless| reads_var(policy, unless))
        });
        if default_reads_var {
            probes
                .extend(simplest_request(ExampleTarget::Call { tool: None, kind: PartKind::Call }));
        }
        // The ops came out of a hash map, and its order must not show in the result.
        probes.sort_by(|a, b| a.op.cmp(&b.op));

        let moves = self.requests_that_change(&[Text::from(name)], &CandidateValues::default());
        self.find_sequence(NamedValues::new(), &moves, &probes, Difference::Milder(Side::New))
    }

    /// Finds a shortest sequence of `moves` after which one of `probes` shows `difference`.
    pub(super) fn find_sequence(
        &mut self,
        given: NamedValues,
        moves: &[ExampleRequest],
        probes: &[ExampleRequest],
        difference: Difference<'_>,
    ) -> Option<Example> {
        let policies = self.policies;
        let parse = |request: &ExampleRequest| policies.map(|policy| request.parse_for(policy));
        let parsed_moves: Vec<BySide<Request>> = moves.iter().map(parse).collect();
        let parsed_probes: Vec<BySide<Request>> = probes.iter().map(parse).collect();

        let start = ReachedSessions { sessions: self.start_sessions(&given)?, path: Vec::new() };
        let mut queue = VecDeque::from([start]);
        let mut seen_vars = FxHashSet::default();
        let stop_at = self.requests_left.saturating_sub(MAX_REQUESTS_PER_SEARCH);

        while self.requests_left > stop_at {
            let ReachedSessions { sessions, path } = queue.pop_front()?;
            self.requests_left = self.requests_left.saturating_sub(moves.len() + probes.len());

            for (probe, parsed) in probes.iter().zip(&parsed_probes) {
                // The verdicts are a cheap first test, which saves most replays.
                let verdicts = BySide::from_fn(|side| {
                    policies[side].decide(&sessions[side], &parsed[side]).verdict
                });
                let needs_other_verdict = matches!(difference, Difference::Milder(_));
                if needs_other_verdict != (verdicts.old != verdicts.new) {
                    continue;
                }

                let requests = path.iter().map(|index| &moves[*index]).chain([probe]);
                let example = self.replay(given.clone(), requests.cloned().collect(), difference);
                if example.is_some() {
                    return example;
                }
            }

            for (index, parsed) in parsed_moves.iter().enumerate() {
                if let Some(next) = self.apply_move(&sessions, &moves[index], parsed)
                    && seen_vars.insert(BySide::from_fn(|side| next[side].vars.clone()))
                {
                    let path = [&path[..], &[index]].concat();
                    queue.push_back(ReachedSessions { sessions: next, path });
                }
            }
        }
        None
    }

    /// Returns the sessions after a move, or `None` if an example should not make that move.
    ///
    /// A move on which the policies already disagree would be an example of some other change,
    /// unless it is an op that only one of them has. A move that gets `review` needs a person.
    fn apply_move(
        &self,
        sessions: &BySide<Session>,
        request: &ExampleRequest,
        parsed: &BySide<Request>,
    ) -> Option<BySide<Session>> {
        let mut next = sessions.clone();
        let old_verdict = self.policies.old.apply(&mut next.old, &parsed.old).decision.verdict;
        let new_verdict = self.policies.new.apply(&mut next.new, &parsed.new).decision.verdict;
        if old_verdict == new_verdict && old_verdict != Verdict::Review {
            return Some(next);
        }

        let op = request.op.as_deref()?;
        let is_in_both = self.policies.iter().all(|policy| policy.names.ops.contains_key(op));
        if is_in_both { None } else { Some(next) }
    }

    /// Lists ops and calls that may change the lifecycle state or one of `vars`, in either policy.
    pub(super) fn requests_that_change(
        &mut self,
        vars: &[Text],
        candidates: &CandidateValues,
    ) -> Vec<ExampleRequest> {
        let mut requests = Vec::new();
        for policy in self.policies.iter() {
            add_ops_that_change(policy, vars, candidates, &mut requests);
        }
        requests.extend(
            self.calls_matching_rules(|policy, rule| writes_any(policy, &rule.effects, vars)),
        );

        // A rule that only has effects needs another rule to pass its calls.
        let mut targets_to_pass: FxHashSet<RuleTarget> = FxHashSet::default();
        for policy in self.policies.iter() {
            for rule in &policy.rules {
                if rule.verdict.is_none() && writes_any(policy, &rule.effects, vars) {
                    targets_to_pass.extend(&rule.targets);
                }
            }
        }
        requests.extend(self.calls_matching_rules(|_, rule| {
            rule.verdict == Some(Verdict::Pass)
                && rule.targets.iter().any(|target| targets_to_pass.contains(target))
        }));
        requests
    }

    /// Makes up a few calls for each rule, of either policy, that `is_wanted` accepts. The solver
    /// chooses their arguments so that the rule is likely to match.
    fn calls_matching_rules(
        &mut self,
        is_wanted: impl Fn(&Policy, &Rule) -> bool,
    ) -> Vec<ExampleRequest> {
        let mut calls = Vec::new();
        for side in Side::OLD_FIRST {
            let policy = self.policies[side];
            let rules = policy.rules.iter().filter(|rule| is_wanted(policy, rule));
            for rule in rules.take(MAX_RULES_WITH_CALLS) {
                for &rule_target in &rule.targets {
                    if matches!(rule_target, RuleTarget::Op(_) | RuleTarget::AnyOp) {
                        continue;
                    }
                    let mut translator = self.translator(side, rule_target);
                    let matches = translator.condition(&rule.when, PathView::Chosen);
                    let Some(solution) = self.solve(&[matches]) else { continue };

                    let targets = ExampleTarget::calls_covered_by(policy, rule_target);
                    for target in targets.take(MAX_CALLS_PER_TARGET) {
                        calls.extend(TestInput::new(policy, target, &solution).request);
                    }
                }
            }
        }
        calls
    }
}

/// Adds requests for the ops of `policy` that change the lifecycle state or one of `vars`. Each is
/// sent by the first role that may send it.
fn add_ops_that_change(
    policy: &Policy,
    vars: &[Text],
    candidates: &CandidateValues,
    requests: &mut Vec<ExampleRequest>,
) {
    for op in &policy.ops {
        let has_destination = op.target_states().next().is_some();
        if !has_destination && !writes_any(policy, &op.effects, vars) {
            continue;
        }
        let Some(role) = op.senders.iter().next() else { continue };

        let choices: Vec<_> =
            op.parameters.fields.iter().map(|(_, ty)| candidates.of_type(ty)).collect();
        for arguments in combinations(&choices, MAX_ARGUMENT_COMBINATIONS) {
            let request = ExampleRequest {
                role: Some(policy.role_name(role).to_owned()),
                op: Some(op.name.to_string()),
                args: arguments_to_json(&op.parameters, arguments),
                ..ExampleRequest::blank()
            };
            if !requests.contains(&request) {
                requests.push(request);
            }
        }
    }
}

fn writes_any(policy: &Policy, effects: &[Effect], vars: &[Text]) -> bool {
    effects.iter().any(|effect| vars.contains(&policy[effect.var].name))
}
