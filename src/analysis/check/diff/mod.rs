//! What a change of policy does.
//!
//! Two policies are compared on every request in every session, by name. If the new one is never
//! milder, and does the same as the old whenever it lets a request through, then by induction every
//! history that it allows was allowed before. Formulas show that; where they can't, they suggest a
//! request, and only the real evaluator calls it a loosening.

mod calls;
mod clauses;
mod declarations;
mod effects;
mod example;
mod ops;
mod requirements;
mod tools;
mod trial;
mod trips;
mod witness;

use serde::Serialize;

use super::CheckOptions;
use crate::analysis::solver::{Budget, Formula, Logic, Lowering, Model, describe};
use crate::base::diagnostic::{Position, Span};
use crate::base::value::Type;
use crate::engine::policy::{Policy, Read, RuleTarget, Var, VarId};
pub use example::{Example, ExampleRequest, ExampleResult, ExampleSender};

pub use requirements::{LossReason, LostRequirement};

/// The places of the two policies in each pair.
const OLD: usize = 0;
const NEW: usize = 1;

const BUDGET: Budget = Budget { each: 300_000, per_node: 100, in_all: 300_000_000 };

/// How a new policy differs from an old one in what it does.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// What became possible. Each has an example.
    pub loosened: Vec<PolicyChange>,
    /// Changes that could be shown neither to loosen nor not to.
    pub unproved: Vec<PolicyChange>,
    /// What became impossible.
    pub tightened: Vec<PolicyChange>,
    /// What is no longer required, or no longer proved.
    pub requirements: Vec<LostRequirement>,
}

/// One difference.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyChange {
    /// What changed, with names in backticks.
    pub message: String,
    /// Where that stands: in the new policy, unless only the old one has it.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// Requests on which the real evaluator tells the two policies apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
}

impl Diff {
    /// Whether it is shown that nothing loosened.
    pub fn is_no_looser(&self) -> bool {
        self.loosened.is_empty() && self.unproved.is_empty() && self.requirements.is_empty()
    }
}

impl Policy {
    /// What changes if `new` takes this policy's place.
    ///
    /// ```
    /// use opgate::{Policy, check::Options};
    ///
    /// let with = |most: u32| {
    ///     let text = format!("tool pay(sum: int) rule small: pass on pay when args.sum <= {most}");
    ///     Policy::compile("pay.opg", &text)
    /// };
    /// assert!(with(100)?.diff(&with(50)?, &CheckOptions::default()).is_no_looser());
    /// assert_eq!(with(100)?.diff(&with(500)?, &CheckOptions::default()).loosened.len(), 1);
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn diff(&self, new: &Policy, options: &CheckOptions<'_>) -> Diff {
        let mut comparison = Comparison::new([self, new]);
        comparison.declarations();
        comparison.ops();
        comparison.calls();
        comparison.trips();
        comparison.requirements(options);
        comparison.diff
    }
}

struct Comparison<'p> {
    policies: [&'p Policy; 2],
    logic: Logic,
    /// That each enum var has a value which both policies know. Any other is reached only by an
    /// effect or a transition that differs, and that is reported.
    sessions: Formula,
    /// Requests that may still be judged in the search for examples.
    effort: usize,
    diff: Diff,
}

impl<'p> Comparison<'p> {
    fn new(policies: [&'p Policy; 2]) -> Self {
        let (logic, diff, effort) = (Logic::new(BUDGET), Diff::default(), witness::EFFORT);
        let mut this = Self { policies, logic, sessions: Formula::TRUE, effort, diff };
        let mut each = Vec::new();
        for side in [OLD, NEW] {
            for (var, id) in policies[side].vars.iter().zip(0..) {
                let Type::Enum(values) = var.ty.present() else { continue };
                let is_shared = |name: &&str| match this.twin(side, var).map(|it| it.ty.present()) {
                    Some(Type::Enum(others)) => others.find(name).is_some(),
                    _ => true,
                };
                let names: Vec<_> = values.names().filter(is_shared).collect();
                each.push(this.one_of(side, RuleTarget::Any, Read::Var(VarId(id)), names));
            }
        }
        each.retain(|formula| *formula != Formula::FALSE);
        this.sessions = this.logic.all(each);
        this
    }

    fn lower(&mut self, side: usize, target: RuleTarget) -> Lowering<'_> {
        Lowering { logic: &mut self.logic, policy: self.policies[side], target }
    }

    fn one_of<'n>(
        &mut self,
        side: usize,
        target: RuleTarget,
        read: Read,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Formula {
        let mut lowering = self.lower(side, target);
        let each: Vec<_> = names.into_iter().map(|name| lowering.is_named(read, name)).collect();
        self.logic.any(each)
    }

    /// The var of the other policy that has the name and the type of `var`.
    fn twin(&self, side: usize, var: &Var) -> Option<&'p Var> {
        let other = self.policies[other(side)];
        let twin = &other[*other.names.vars.get(&var.name)?];
        (describe(&twin.ty, false) == describe(&var.ty, false)).then_some(twin)
    }

    /// A way in which `goals` may hold together in some session, unless there is surely none.
    fn model(&mut self, goals: &[Formula]) -> Option<Model> {
        self.logic.solve(&[goals, &[self.sessions]].concat())
    }

    fn change(
        &self,
        message: String,
        at: Option<(usize, Span)>,
        example: Option<Example>,
    ) -> PolicyChange {
        PolicyChange {
            message,
            position: at.map(|(side, span)| self.policies[side].position(span)),
            example,
        }
    }

    /// Records that `milder` may allow what the other policy doesn't. If that is the new one, it
    /// takes an example to make it a loosening.
    fn record(&mut self, milder: usize, change: PolicyChange) {
        match (milder, &change.example) {
            (OLD, _) => self.diff.tightened.push(change),
            (_, Some(_)) => self.diff.loosened.push(change),
            (_, None) => self.diff.unproved.push(change),
        }
    }
}

fn other(side: usize) -> usize {
    OLD + NEW - side
}
