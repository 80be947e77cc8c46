//! Which of a policy's rules, clauses and trips its tests reach.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::TestResult;
use super::tests::Event;
use crate::base::diagnostic::{Position, Span};
use crate::base::value::Truth;
use crate::engine::eval::{
    ConcreteOracle, Decision, DecisionCause, EvalScope, FiredTrip, Request, RequestKind, Session,
    ToolCall,
};
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Field, OpDefinition, Otherwise, Policy, Read, RuleTarget, StateId, Verdict,
};

/// What a policy's tests reach, and what they don't.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// By file, and then in the order of the source.
    pub items: Vec<CoverageItem>,
}

/// One thing that a test can reach.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CoverageItem {
    /// What it is.
    pub kind: CoverageItemKind,
    /// The name of the rule or the trip, or of the op that has the clause.
    pub name: String,
    /// For a clause, its first line as it is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
    /// Where it stands.
    #[serde(flatten)]
    pub position: Position,
    /// Whether a test reaches it.
    pub covered: bool,
}

/// The kinds of thing that coverage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageItemKind {
    /// A rule. It is reached when it matches a request that gets its verdict, or its effects apply.
    Rule,
    /// An op's `from` or `noop in`.
    Transition,
    /// An op's `refuse`.
    Refusal,
    /// A trip. It is reached when it fires.
    Trip,
}

impl Coverage {
    /// How many items a test reaches.
    pub fn covered(&self) -> usize {
        self.items.iter().filter(|item| item.covered).count()
    }

    /// The share that is covered, from 0 to 100. With nothing to cover, that is 100.
    pub fn percent(&self) -> f64 {
        match self.items.len() {
            0 => 100.0,
            all => (self.covered() * 100) as f64 / all as f64,
        }
    }
}

/// An item that several policies share counts once, as covered if the tests of any reach it.
impl FromIterator<CoverageItem> for Coverage {
    fn from_iter<I: IntoIterator<Item = CoverageItem>>(items: I) -> Self {
        let mut merged: BTreeMap<_, CoverageItem> = BTreeMap::new();
        for item in items {
            let (Position { file, line, column }, covered) = (item.position.clone(), item.covered);
            merged.entry((file, line, column)).or_insert(item).covered |= covered;
        }
        Self { items: merged.into_values().collect() }
    }
}

impl Policy {
    /// As [`Policy::run_tests`], and also says what they reach. What lies in a built-in policy that
    /// this one uses is not counted, and neither is a rule on parts that no tool gives.
    pub fn run_tests_with_coverage(&self) -> (Vec<TestResult>, Coverage) {
        let mut reached = Reached { policy: self, spans: FxHashSet::default() };
        let results = self.run_tests_watched(&mut |event| match event {
            Event::Request(before, request, decision) => reached.request(before, request, decision),
            Event::Trips(before, fired) => reached.trips(before, fired),
        });
        let item = |(kind, name, span): (CoverageItemKind, &str, Span)| CoverageItem {
            kind,
            name: name.to_owned(),
            clause: matches!(kind, CoverageItemKind::Transition | CoverageItemKind::Refusal)
                .then(|| self.text(span).lines().next().unwrap_or_default().trim().to_owned()),
            position: self.position(span),
            covered: reached.spans.contains(&span),
        };
        (results, self.coverable().filter(|(.., span)| self.is_own(*span)).map(item).collect())
    }

    fn coverable(&self) -> impl Iterator<Item = (CoverageItemKind, &str, Span)> {
        let given = self.kinds_given();
        let is_given =
            move |it: &RuleTarget| !matches!(it, RuleTarget::Kind(kind) if !given.contains(kind));
        let rules = self.rules.iter().filter(move |rule| rule.targets.iter().any(&is_given));
        let rules = rules.map(|rule| (CoverageItemKind::Rule, rule.name.as_str(), rule.span));
        let trips =
            self.trips.iter().map(|trip| (CoverageItemKind::Trip, trip.name.as_str(), trip.span));
        let clauses = self.ops.iter().flat_map(|op| {
            clauses(op).into_iter().map(|(span, kind)| (kind, op.name.as_str(), span))
        });
        rules.chain(trips).chain(clauses)
    }
}

fn clauses(op: &OpDefinition) -> BTreeMap<Span, CoverageItemKind> {
    let by_state = op.table.iter().filter_map(|cell| match cell.otherwise {
        Otherwise::Noop(span) => Some((span, CoverageItemKind::Transition)),
        Otherwise::Refuse(_, span) => Some((span?, CoverageItemKind::Refusal)),
        Otherwise::Accept(_) => None,
    });
    let transitions = op.transitions.iter().map(|it| (it.span, CoverageItemKind::Transition));
    by_state
        .chain(transitions)
        .chain(op.refusals.iter().map(|it| (it.span, CoverageItemKind::Refusal)))
        .collect()
}

struct Reached<'p> {
    policy: &'p Policy,
    spans: FxHashSet<Span>,
}

impl Reached<'_> {
    fn request(&mut self, before: &Session, request: &Request, decision: Decision) {
        self.spans.extend(self.policy.deciding_clause(decision, request).0);
        if let (RequestKind::Call(call), DecisionCause::Rule(_) | DecisionCause::Default) =
            (&request.intent, decision.cause)
        {
            self.rules(before, request, call, decision.verdict);
        }
    }

    /// A decision names one rule, and others may have had a share in it.
    fn rules(&mut self, before: &Session, request: &Request, call: &ToolCall, verdict: Verdict) {
        let (policy, oracle) = (self.policy, ConcreteOracle::default());
        let scope = EvalScope::new(before, request, &oracle);
        for part in call.all_parts() {
            let text = |read| match read {
                Read::Argument(place) => request.arguments.get(place as usize)?.as_str(),
                Read::Part(Field::Path) if part.extent.is_none() => part.subject.as_str(),
                _ => None,
            };
            for (target, bucket) in policy.index.buckets(call.tool, part.kind) {
                let may_pass =
                    part.kind != PartKind::Unknown || target == RuleTarget::Kind(PartKind::Unknown);
                let has_subject = !matches!(part.kind, PartKind::Call | PartKind::Unknown);
                let Ok(()) = bucket.nominate::<std::convert::Infallible>(text, |rule| {
                    let has_share = rule.verdict.unwrap_or(Verdict::Pass) == verdict
                        && (may_pass || rule.verdict != Some(Verdict::Pass))
                        && (has_subject || !rule.reads_subject);
                    if has_share && scope.on(part).truth(&rule.when) == Ok(Truth::True) {
                        self.spans.insert(policy[rule.rule].span);
                    }
                    Ok(())
                });
            }
        }
    }

    /// A trip also reaches a clause of its op, if only one could have led where it did.
    fn trips(&mut self, mut state: StateId, all: &[FiredTrip]) {
        for fired in all {
            let op = &self.policy[fired.op];
            let cell = &op.table[state.index()];
            self.spans.insert(self.policy[fired.trip].span);
            let unguarded =
                if let Otherwise::Accept(it) = cell.otherwise { Some(it) } else { None };
            let tried = cell.guarded.iter().copied().chain(unguarded);
            let mut fitting = tried
                .map(|place| &op.transitions[place as usize])
                .filter(|it| it.to.unwrap_or(state) == fired.state);
            self.spans.extend(match (cell.otherwise, fitting.next(), fitting.next()) {
                (Otherwise::Noop(span), ..) if fired.noop => Some(span),
                (_, Some(only), None) => Some(only.span),
                _ => None,
            });
            state = fired.state;
        }
    }
}
