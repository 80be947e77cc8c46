//! Searches for an example of a change, starting from what the solver suggests.
//!
//! A solution is only a guess, so [`PolicyComparison::find_example`] tries, in this order:
//!
//! 1. the request that the solution describes;
//! 2. variations of it, with other values for the inputs that the solver could not work out;
//! 3. the same call many times over, in case a rule counts calls.
//!
//! Such an example may start from a session whose vars are simply given, as in "given `isolated =
//! true`". It is more convincing to show how a session gets there, as in "operator sends
//! `isolate`", so a last step looks for such a sequence (see `sequence_search`).

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::PolicyComparison;
use super::example::Example;
use super::replay::Difference;
use super::side::Side;
use super::test_input::{ExampleTarget, TestInput};
use crate::analysis::check::candidate_values::CandidateValues;
use crate::analysis::solver::{InputValue, PathView, PolicyInput, Solution};
use crate::base::value::{Text, Type, TypedValue, Value};
use crate::engine::eval::NamedValues;
use crate::engine::policy::{Policy, RuleTarget};

/// The most variations of one solution that are tried.
const MAX_VARIATIONS: u64 = 200;
/// The highest limit on the count of calls that an example tries to pass.
const MAX_CALL_LIMIT: i64 = 1_000;
/// The most rules of one policy, and the most kinds of call, that a search tries without a solution
/// to guide it.
const MAX_UNGUIDED_TRIES: usize = 24;

/// Which of the vars that requests can change an example may take as given.
#[derive(Clone, Copy, PartialEq, Eq)]
enum GivenVars {
    /// Those that both policies have.
    Shared,
    /// None. The example's own requests have to set them.
    None,
}

impl PolicyComparison<'_> {
    /// Looks for an example of `difference` at or near `solution`. The request is built from the
    /// declarations of `side`.
    pub(super) fn find_example(
        &mut self,
        side: Side,
        target: ExampleTarget<'_>,
        solution: &Solution,
        difference: Difference<'_>,
    ) -> Option<Example> {
        let candidates = candidate_values(solution);
        let input = TestInput::new(self.policies[side], target, solution);
        let direct = self
            .try_input(input.clone(), difference)
            .or_else(|| self.try_variations(side, target, solution, &candidates, difference))
            .or_else(|| self.try_repeated_call(&input, solution, difference));
        if self.requests_left == 0 {
            return direct;
        }

        let goal = match &direct {
            Some(example) => TestInput {
                session: example.session.clone(),
                request: example.requests.last().cloned(),
            },
            None => input,
        };
        self.find_sequence_leading_to(goal, candidates, difference).or(direct)
    }

    /// Tells whether `side` is milder on the very request that `solution` describes.
    pub(super) fn is_milder_on(
        &self,
        side: Side,
        target: ExampleTarget<'_>,
        solution: &Solution,
    ) -> bool {
        let input = TestInput::new(self.policies[side], target, solution);
        self.try_input(input, Difference::Milder(side)).is_some()
    }

    /// Looks for an example of a change that has no formula. It tries the simplest request for
    /// `target`, and then requests that match the last rules of each policy.
    pub(super) fn find_example_by_rules(
        &mut self,
        side: Side,
        target: ExampleTarget<'_>,
        difference: Difference<'_>,
    ) -> Option<Example> {
        self.find_example_by_rules_with(&Solution::default(), side, target, difference)
    }

    /// Looks for any call on which the new policy is milder, and in which `input` has this value.
    pub(super) fn find_milder_call(&mut self, input: PolicyInput, value: &str) -> Option<Example> {
        let mut fixed = Solution::default();
        fixed.set(InputValue { input, ty: Type::Text, value: Value::text(value) });

        let targets = ExampleTarget::calls_covered_by(self.policies.new, RuleTarget::Any);
        targets.take(MAX_UNGUIDED_TRIES).find_map(|target| {
            self.find_example_by_rules_with(
                &fixed,
                Side::New,
                target,
                Difference::Milder(Side::New),
            )
        })
    }

    /// Does what [`Self::find_example_by_rules`] does, and keeps the values of `fixed` throughout.
    fn find_example_by_rules_with(
        &mut self,
        fixed: &Solution,
        side: Side,
        target: ExampleTarget<'_>,
        difference: Difference<'_>,
    ) -> Option<Example> {
        if let Some(example) = self.find_example(side, target, fixed, difference) {
            return Some(example);
        }

        for rule_side in Side::OLD_FIRST {
            let policy = self.policies[rule_side];
            // An author's own rules come after those of the files that the policy uses.
            let rules = policy.rules.iter().rev().filter_map(|rule| {
                let mut rule_targets = rule.targets.iter().copied();
                let covering =
                    rule_targets.find(|covering| target.is_covered_by(policy, *covering))?;
                Some((rule, covering))
            });

            for (rule, rule_target) in rules.take(MAX_UNGUIDED_TRIES) {
                let mut translator = self.translator(rule_side, rule_target);
                let matches = translator.condition(&rule.when, PathView::Chosen);
                let Some(mut solution) = self.solve(&[matches]) else { continue };
                for value in &fixed.values {
                    solution.set(value.clone());
                }
                if let Some(example) = self.find_example(side, target, &solution, difference) {
                    return Some(example);
                }
            }
        }
        None
    }

    fn try_input(&self, input: TestInput, difference: Difference<'_>) -> Option<Example> {
        let given = self.values_to_give(&input.session, GivenVars::Shared);
        self.replay(given, Vec::from_iter(input.request), difference)
    }

    fn try_variations(
        &mut self,
        side: Side,
        target: ExampleTarget<'_>,
        solution: &Solution,
        candidates: &CandidateValues,
        difference: Difference<'_>,
    ) -> Option<Example> {
        if solution.open_inputs.is_empty() {
            return None;
        }

        (0..MAX_VARIATIONS).take(self.requests_left).find_map(|seed| {
            self.requests_left -= 1;
            let varied = vary_open_inputs(solution, candidates, seed);
            self.try_input(TestInput::new(self.policies[side], target, &varied), difference)
        })
    }

    /// Tries making one call again and again, if a rule counts the calls of that tool. Any small
    /// number among the solution's hints may be the limit, and takes one call more to pass.
    fn try_repeated_call(
        &mut self,
        input: &TestInput,
        solution: &Solution,
        difference: Difference<'_>,
    ) -> Option<Example> {
        let call = input.request.as_ref()?;
        let tool_name = call.tool.as_deref()?;
        let is_counted = self.policies.iter().any(|policy| {
            policy.names.tools.get(tool_name).is_some_and(|tool| policy[*tool].window.is_some())
        });
        if !is_counted {
            return None;
        }

        let call_counts: BTreeSet<usize> = (solution.hints.iter())
            .filter_map(|hint| match hint {
                Value::Int(limit @ 1..=MAX_CALL_LIMIT) => Some(*limit as usize + 1),
                _ => None,
            })
            .collect();
        call_counts.into_iter().find_map(|count| {
            self.requests_left = self.requests_left.checked_sub(count)?;
            let given = self.values_to_give(&input.session, GivenVars::Shared);
            self.replay(given, vec![call.clone(); count], difference)
        })
    }

    /// Looks for an example that ends in the request of `goal`, and whose earlier requests set the
    /// vars that `goal` takes as given.
    fn find_sequence_leading_to(
        &mut self,
        goal: TestInput,
        mut candidates: CandidateValues,
        difference: Difference<'_>,
    ) -> Option<Example> {
        let last_request = goal.request?;
        let given = self.values_to_give(&goal.session, GivenVars::None);
        let vars_to_set: Vec<Text> =
            goal.session.keys().filter(|name| !given.contains_key(*name)).map(Text::from).collect();
        if vars_to_set.is_empty() {
            return None;
        }

        for text in goal.session.values().filter_map(|value| value.as_str()) {
            candidates.add(&Value::text(text));
        }
        let moves = self.requests_that_change(&vars_to_set, &candidates);
        self.find_sequence(given, &moves, &[last_request], difference)
    }

    /// Selects the values of `session` that an example may take as given.
    ///
    /// Those are the facts, such as `used.turns`, the vars that no request changes, and the vars
    /// that `given_vars` allows. A var that has its initial value need not be given.
    fn values_to_give(&self, session: &NamedValues, given_vars: GivenVars) -> NamedValues {
        let may_give = |name: &str, value: &serde_json::Value| {
            let vars = self.policies.map(|policy| Some(&policy[*policy.names.vars.get(name)?]));
            if vars.old.is_none() && vars.new.is_none() {
                return true;
            }

            let mut declared = vars.iter().flatten();
            if declared.all(|var| TypedValue(&var.initial, &var.ty).to_json() == *value) {
                return false;
            }
            let is_shared = vars.old.is_some() && vars.new.is_some();
            (is_shared && given_vars == GivenVars::Shared)
                || !self.policies.iter().any(|policy| can_change_var(policy, name))
        };

        let values = session.iter().filter(|(name, value)| may_give(name, value));
        values.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

/// Tells whether `name` is the lifecycle state, or a var that some effect of `policy` writes.
fn can_change_var(policy: &Policy, name: &str) -> bool {
    let op_effects = policy.ops.iter().flat_map(|op| &op.effects);
    let rule_effects = policy.rules.iter().flat_map(|rule| &rule.effects);
    name == "state" || op_effects.chain(rule_effects).any(|effect| policy[effect.var].name == name)
}

/// Gathers the values that are worth trying near `solution`: its own, its hints, and a few plain
/// ones.
fn candidate_values(solution: &Solution) -> CandidateValues {
    let chosen = solution.values.iter().map(|entry| &entry.value);
    let plain = [Value::Int(0), Value::Duration(0), Value::text("/"), Value::text("/y")];

    let mut candidates = CandidateValues::default();
    for value in chosen.chain(&solution.hints).chain(&plain) {
        candidates.add(value);
    }
    candidates
}

/// Returns `solution` with values from `candidates` for some of its open inputs. The choice looks
/// random, but depends only on `seed`, so the diff's output is the same on every run.
fn vary_open_inputs(solution: &Solution, candidates: &CandidateValues, seed: u64) -> Solution {
    // An input is changed with a chance of 1, 2, 3 or 4 in 4, so that some variations change few
    // inputs and others change all.
    let chance_in_four = seed as usize % 4 + 1;

    let mut varied = Solution { values: solution.values.clone(), ..Solution::default() };
    for (index, (input, ty)) in solution.open_inputs.iter().enumerate() {
        let random = pseudo_random(seed, index);
        if random % 4 < chance_in_four && *input != PolicyInput::Role {
            let values = candidates.of_type(ty.non_optional());
            let value = values[random / 4 % values.len()].clone();
            varied.set(InputValue { input: input.clone(), ty: ty.clone(), value });
        }
    }
    varied
}

/// Mixes two numbers into 32 well-spread bits, by Fibonacci hashing.
fn pseudo_random(seed: u64, index: usize) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (FxBuildHasher.hash_one((seed, index)).wrapping_mul(GOLDEN_RATIO) >> 32) as usize
}
