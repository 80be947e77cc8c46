//! Measures which of a policy's rules, clauses and trips its `test` blocks reach.
//!
//! The tests are run with an observer, which notes the span of each declaration that has a share in
//! a decision. A declaration is *covered* if its span was noted.

use std::collections::BTreeMap;
use std::convert::Infallible;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::TestResult;
use super::test_runner::TestEvent;
use crate::base::diagnostic::{Position, Span};
use crate::base::value::Truth;
use crate::engine::eval::{
    ConcreteOracle, Decision, DecisionCause, EvalScope, FiredTrip, Request, Session, ToolCall,
};
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    ExprInput, Field, OpDefinition, Policy, RuleTarget, StateId, UnguardedAnswer, Verdict,
};

/// What a policy's tests reach, and what they don't.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Everything that a test could reach, by file and then in the order of the source.
    pub items: Vec<CoverageItem>,
}

/// One rule, clause or trip that a test can reach.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoverageItem {
    /// The kind of declaration that the item is.
    pub kind: CoverageItemKind,
    /// The name of the rule or the trip, or of the op that has the clause.
    pub name: String,
    /// For a clause, its first line as it is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
    /// Where the item stands in the source.
    #[serde(flatten)]
    pub position: Position,
    /// Whether a test reaches the item.
    pub covered: bool,
}

/// The kinds of declaration that coverage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageItemKind {
    /// A rule. It is reached when it matches a request that gets its verdict, or its effects apply.
    Rule,
    /// An op's `from` or `noop in` clause.
    Transition,
    /// An op's `refuse` clause.
    Refusal,
    /// A trip. It is reached when it fires.
    Trip,
}

impl Coverage {
    /// Counts the items that a test reaches.
    pub fn covered(&self) -> usize {
        self.items.iter().filter(|item| item.covered).count()
    }

    /// Returns the share that is covered, from 0 to 100. With nothing to cover, that is 100.
    pub fn percent(&self) -> f64 {
        match self.items.len() {
            0 => 100.0,
            total => (self.covered() * 100) as f64 / total as f64,
        }
    }
}

/// Sorts the items. One that several policies share counts once, and is covered if any covers it.
impl FromIterator<CoverageItem> for Coverage {
    fn from_iter<I: IntoIterator<Item = CoverageItem>>(items: I) -> Self {
        let mut by_position: BTreeMap<_, CoverageItem> = BTreeMap::new();
        for item in items {
            let Position { file, line, column } = item.position.clone();
            let covered = item.covered;
            by_position.entry((file, line, column)).or_insert(item).covered |= covered;
        }
        Self { items: by_position.into_values().collect() }
    }
}

impl Policy {
    /// Runs the tests as [`Policy::run_tests`] does, and also reports what they reach.
    ///
    /// Declarations in a built-in policy that this one uses are not counted. Neither is a rule that
    /// is only on kinds of part which no tool gives.
    pub fn run_tests_with_coverage(&self) -> (Vec<TestResult>, Coverage) {
        let mut recorder = CoverageRecorder { policy: self, reached: FxHashSet::default() };
        let results = self.run_tests_observed(&mut |event| recorder.record(event));
        (results, recorder.into_coverage())
    }
}

/// Notes the declarations that tests reach.
struct CoverageRecorder<'p> {
    policy: &'p Policy,
    reached: FxHashSet<Span>,
}

impl CoverageRecorder<'_> {
    fn record(&mut self, event: TestEvent<'_>) {
        match event {
            TestEvent::Request { session, request, decision } => {
                self.record_request(session, request, decision);
            }
            TestEvent::Trips { state_before, fired } => self.record_trips(state_before, fired),
        }
    }

    fn record_request(&mut self, session: &Session, request: &Request, decision: Decision) {
        self.reached.extend(self.policy.find_deciding_clause(decision, request).span);

        let was_judged_by_rules =
            matches!(decision.cause, DecisionCause::Rule(_) | DecisionCause::Default);
        if was_judged_by_rules && let Some(call) = request.as_call() {
            self.record_matching_rules(session, request, call, decision.verdict);
        }
    }

    /// Notes every rule that matches a part of `call` and agrees with its verdict. A decision names
    /// only one rule, though several may have had a share in it.
    fn record_matching_rules(
        &mut self,
        session: &Session,
        request: &Request,
        call: &ToolCall,
        verdict: Verdict,
    ) {
        let policy = self.policy;
        let oracle = ConcreteOracle::default();
        let scope = EvalScope::new(session, request, &oracle);

        for part in call.all_parts() {
            let has_subject = !matches!(part.kind, PartKind::Call | PartKind::Unknown);
            // The rule index uses these texts to skip the rules that can't match.
            let index_key = |read| match read {
                ExprInput::Argument(index) => request.arguments.get(index as usize)?.as_str(),
                ExprInput::Part(Field::Path) if part.extent.is_none() => part.subject.as_str(),
                _ => None,
            };

            for (target, bucket) in policy.index.buckets(call.tool, part.kind) {
                // Only a rule that names `unknown` can pass a part of that kind.
                let may_pass =
                    part.kind != PartKind::Unknown || target == RuleTarget::Kind(PartKind::Unknown);
                let Ok(()) = bucket.try_for_each_candidate::<Infallible>(index_key, |rule| {
                    // A rule that only has effects counts when the call passes.
                    let can_have_share = rule.verdict.unwrap_or(Verdict::Pass) == verdict
                        && (may_pass || rule.verdict != Some(Verdict::Pass))
                        && (has_subject || !rule.reads_subject);
                    if can_have_share && scope.with_part(part).truth(&rule.when) == Ok(Truth::True)
                    {
                        self.reached.insert(policy[rule.rule].span);
                    }
                    Ok(())
                });
            }
        }
    }

    fn record_trips(&mut self, mut state: StateId, fired_trips: &[FiredTrip]) {
        for fired in fired_trips {
            self.reached.insert(self.policy[fired.trip].span);
            self.reached.extend(clause_taken_by_trip(&self.policy[fired.op], state, fired));
            state = fired.state;
        }
    }

    /// Lists every declaration that counts, and marks those that were reached.
    fn into_coverage(self) -> Coverage {
        let policy = self.policy;
        let mut items = Vec::new();
        let mut add_item = |kind, name: &str, span: Span| {
            if !policy.is_editable(span) {
                return;
            }
            let clause = match kind {
                CoverageItemKind::Transition | CoverageItemKind::Refusal => {
                    Some(policy.text(span).lines().next().unwrap_or_default().trim().to_owned())
                }
                CoverageItemKind::Rule | CoverageItemKind::Trip => None,
            };
            items.push(CoverageItem {
                kind,
                name: name.to_owned(),
                clause,
                position: policy.position(span),
                covered: self.reached.contains(&span),
            });
        };

        let possible_kinds = policy.possible_part_kinds();
        let can_occur = |target: &RuleTarget| match target {
            RuleTarget::Kind(kind) => possible_kinds.contains(kind),
            _ => true,
        };
        for rule in policy.rules.iter().filter(|rule| rule.targets.iter().any(can_occur)) {
            add_item(CoverageItemKind::Rule, &rule.name, rule.span);
        }
        for trip in &policy.trips {
            add_item(CoverageItemKind::Trip, &trip.name, trip.span);
        }
        for op in &policy.ops {
            for (span, kind) in clauses_of(op) {
                add_item(kind, &op.name, span);
            }
        }
        Coverage::from_iter(items)
    }
}

/// Works out which clause of `op` a trip took from `state`. A fired trip records only the state
/// that it led to, so the clause is known only if no other could have led there.
fn clause_taken_by_trip(op: &OpDefinition, state: StateId, fired: &FiredTrip) -> Option<Span> {
    let cell = &op.table[state.index()];
    let unguarded = match cell.otherwise {
        UnguardedAnswer::Noop(span) if fired.noop => return Some(span),
        UnguardedAnswer::Accept(index) => Some(index),
        UnguardedAnswer::Noop(_) | UnguardedAnswer::Refuse(..) => None,
    };

    let mut leading_there = (cell.guarded.iter().copied())
        .chain(unguarded)
        .map(|index| &op.transitions[index as usize])
        .filter(|transition| transition.to.unwrap_or(state) == fired.state);
    match (leading_there.next(), leading_there.next()) {
        (Some(only), None) => Some(only.span),
        _ => None,
    }
}

/// Lists the `from`, `noop in` and `refuse` clauses of `op`, each once.
fn clauses_of(op: &OpDefinition) -> BTreeMap<Span, CoverageItemKind> {
    let mut clauses = BTreeMap::new();
    // `noop in` and `refuse … in` are kept only in the table, once for each state that they name.
    for cell in &op.table {
        match cell.otherwise {
            UnguardedAnswer::Noop(span) => _ = clauses.insert(span, CoverageItemKind::Transition),
            UnguardedAnswer::Refuse(_, Some(span)) => {
                _ = clauses.insert(span, CoverageItemKind::Refusal)
            }
            UnguardedAnswer::Refuse(_, None) | UnguardedAnswer::Accept(_) => {}
        }
    }
    for transition in &op.transitions {
        clauses.insert(transition.span, CoverageItemKind::Transition);
    }
    for refusal in &op.refusals {
        clauses.insert(refusal.span, CoverageItemKind::Refusal);
    }
    clauses
}
