//! Compares two policies by what they do, and not by how they are written.
//!
//! A policy is *milder* than another on a request if it gives a lower verdict, in the order `pass`,
//! `review`, `fail`. The diff has to show that the new policy is never milder, or say where it is.
//!
//! # The method
//!
//! Suppose that a rule changes from `pass … when args.amount <= 50` to `… <= 80`.
//!
//! 1. Both policies are translated into formulas of one [solver](crate::analysis::solver). States,
//!    vars, roles, ops and tools are matched by name. What the edit left alone gives equal
//!    formulas, and drops out.
//! 2. For what is left, the solver is asked whether one policy can be milder than the other. Here
//!    the question is whether `amount <= 80 and not amount <= 50` can be true. If it can't, that is
//!    a proof, and there is nothing to report.
//! 3. Otherwise the solver suggests values, here an amount of 51. They are made into a request,
//!    which the real evaluator judges under both policies.
//! 4. If the new policy is indeed milder, the change is *loosened*, with that request as its
//!    example. If no request shows it, the change is *unproved*. The same steps with the two
//!    policies swapped find what is *tightened*.
//!
//! # Why one request at a time is enough
//!
//! The formulas cover every request in every session, whether or not that session can be reached.
//! Besides verdicts, they compare what a request does to the session: transitions, effects and
//! trips. If the new policy is never milder, and does the same as the old whenever it lets a
//! request through, then by induction every history that it allows was allowed before.
//!
//! # The files
//!
//! | Files | Job |
//! |---|---|
//! | `declarations`, `signatures`, `tools` | compare what the conditions take for granted |
//! | `ops`, `op_formula` | compare ops |
//! | `calls`, `rule_group`, `rule_formula`, `call_report` | compare the verdicts on tool calls |
//! | `effects`, `call_effects` | compare what ops and rules write to vars |
//! | `trips`, `requirements` | compare trips and requirements |
//! | `test_input`, `example_search`, `sequence_search`, `replay` | find examples, and check them |
//! | `example`, `side` | the type of an example, and the pair of "old" and "new" |

mod call_effects;
mod call_report;
mod calls;
mod declarations;
mod effects;
mod example;
mod example_search;
mod op_formula;
mod ops;
mod replay;
mod requirements;
mod rule_formula;
mod rule_group;
mod sequence_search;
mod side;
mod signatures;
mod test_input;
mod tools;
mod trips;

use serde::Serialize;

use super::CheckOptions;
use crate::analysis::solver::{
    EnumIdentity, ExprTranslator, Formula, Solution, Solver, SolverBudget, type_signature,
};
use crate::base::diagnostic::Position;
use crate::base::value::Type;
use crate::engine::policy::{ExprInput, Policy, RuleTarget, Var, VarId};
pub use example::{Example, ExampleRequest, ExampleResult, ExampleSender};
pub use requirements::{LossReason, LostRequirement};
use side::{BySide, Side, SideSpan};

const SOLVER_BUDGET: SolverBudget =
    SolverBudget { per_search: 300_000, per_node: 100, total: 300_000_000 };

/// The most requests that one comparison tries in its searches for examples.
const MAX_REQUESTS_TRIED: usize = 500_000;

/// How a new policy differs from an old one in what it does.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The changes that allow something which was not allowed. Each has an example.
    pub loosened: Vec<PolicyChange>,
    /// The changes that were neither proved to be safe nor shown to loosen the policy.
    pub unproved: Vec<PolicyChange>,
    /// The changes that only forbid something which was allowed.
    pub tightened: Vec<PolicyChange>,
    /// The requirements that the new policy no longer states, or no longer meets.
    pub requirements: Vec<LostRequirement>,
}

/// One difference between two policies.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyChange {
    /// What changed, with names in backticks.
    pub message: String,
    /// Where the changed declaration stands: in the new policy, unless only the old one has it.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// Requests on which the real evaluator tells the two policies apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
}

impl Diff {
    /// Tells whether it is proved that nothing was loosened.
    pub fn is_no_looser(&self) -> bool {
        self.loosened.is_empty() && self.unproved.is_empty() && self.requirements.is_empty()
    }
}

impl Policy {
    /// Works out what changes if `new` replaces this policy.
    ///
    /// ```
    /// use opgate::{Policy, check::CheckOptions};
    ///
    /// let with_limit = |max: u32| {
    ///     let text = format!("tool pay(sum: int) rule small: pass on pay when args.sum <= {max}");
    ///     Policy::compile("pay.opg", &text)
    /// };
    /// let old = with_limit(100)?;
    /// let options = CheckOptions::default();
    /// assert!(old.diff(&with_limit(50)?, &options).is_no_looser());
    /// assert_eq!(old.diff(&with_limit(500)?, &options).loosened.len(), 1);
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn diff(&self, new: &Policy, options: &CheckOptions<'_>) -> Diff {
        let mut comparison = PolicyComparison::new(BySide { old: self, new });
        comparison.compare_declarations();
        comparison.compare_ops();
        comparison.compare_calls();
        comparison.compare_trips();
        comparison.compare_requirements(options);
        comparison.diff
    }
}

/// A comparison in progress. The other files of this folder each add methods to it.
struct PolicyComparison<'p> {
    policies: BySide<&'p Policy>,
    solver: Solver,
    /// Says that each enum var has a value which both policies declare. Only those sessions are
    /// compared. Any other is reached by an effect or a transition that differs, which is reported.
    is_shared_session: Formula,
    /// How many more requests the searches for examples may try.
    requests_left: usize,
    /// What has been found so far.
    diff: Diff,
}

/// The op, tool or rule that a change is about.
#[derive(Clone, Copy)]
struct ChangeSubject<'a> {
    /// The start of the change's message, such as ``op `hold` ``.
    label: &'a str,
    location: Option<SideSpan>,
}

impl<'p> PolicyComparison<'p> {
    fn new(policies: BySide<&'p Policy>) -> Self {
        let mut comparison = Self {
            policies,
            solver: Solver::new(SOLVER_BUDGET),
            is_shared_session: Formula::TRUE,
            requests_left: MAX_REQUESTS_TRIED,
            diff: Diff::default(),
        };
        comparison.is_shared_session = comparison.shared_session_formula();
        comparison
    }

    fn shared_session_formula(&mut self) -> Formula {
        let mut constraints = Vec::new();
        for side in Side::OLD_FIRST {
            for (var, id) in self.policies[side].vars.iter().zip((0..).map(VarId)) {
                let Type::Enum(values) = var.ty.non_optional() else { continue };
                let other_type =
                    self.counterpart_var(side, var).map(|other| other.ty.non_optional());
                let shared_names = values.names().filter(|name| match other_type {
                    Some(Type::Enum(other_values)) => other_values.index_of(name).is_some(),
                    _ => true,
                });

                // If no value is shared, the constraint would rule out every session, and every
                // change would then look safe.
                let constraint =
                    self.is_one_of(side, RuleTarget::Any, ExprInput::Var(id), shared_names);
                if constraint != Formula::FALSE {
                    constraints.push(constraint);
                }
            }
        }
        self.solver.all(constraints)
    }

    /// Returns a translator for the expressions of one policy that read the arguments of `target`.
    fn translator(&mut self, side: Side, target: RuleTarget) -> ExprTranslator<'_> {
        ExprTranslator { solver: &mut self.solver, policy: self.policies[side], target }
    }

    /// Builds the formula for "`read` gives one of `names`", as text or as an enum's value.
    fn is_one_of<'n>(
        &mut self,
        side: Side,
        target: RuleTarget,
        read: ExprInput,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Formula {
        let mut translator = self.translator(side, target);
        let alternatives: Vec<Formula> =
            names.into_iter().map(|name| translator.equals_name(read, name)).collect();
        self.solver.any(alternatives)
    }

    /// Finds the other policy's var that has the name and the type of `var`, a var of `side`.
    fn counterpart_var(&self, side: Side, var: &Var) -> Option<&'p Var> {
        let other_policy = self.policies[side.other()];
        let other_var = &other_policy[*other_policy.names.vars.get(&var.name)?];

        let signature = |var: &Var| type_signature(&var.ty, EnumIdentity::ByName);
        (signature(other_var) == signature(var)).then_some(other_var)
    }

    /// Looks for a way to make all `goals` true in some session. `None` means there surely is none.
    fn solve(&mut self, goals: &[Formula]) -> Option<Solution> {
        self.solver.solve(&[goals, &[self.is_shared_session]].concat())
    }

    fn change(
        &self,
        message: String,
        location: Option<SideSpan>,
        example: Option<Example>,
    ) -> PolicyChange {
        let position = location.map(|SideSpan { side, span }| self.policies[side].position(span));
        PolicyChange { message, position, example }
    }

    /// Records that the policy `milder` may allow something that the other does not. If that is the
    /// new policy, the change counts as loosened only with an example.
    fn record(&mut self, milder: Side, change: PolicyChange) {
        match (milder, &change.example) {
            (Side::Old, _) => self.diff.tightened.push(change),
            (Side::New, Some(_)) => self.diff.loosened.push(change),
            (Side::New, None) => self.diff.unproved.push(change),
        }
    }
}
