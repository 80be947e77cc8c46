//! Translates one rule, or a policy's `default`, into formulas for the verdict on one part of a
//! call.
//!
//! A verdict has three values and a formula has two, so a verdict is described by two formulas: "it
//! is at least `review`" and "it is `fail`". A part takes the strictest verdict of the rules that
//! match it, which makes each of the two an `or` over the rules. The default joins in unless some
//! rule *covers* the part, that is, matches it in a way that replaces the default.
//!
//! This file mirrors how the evaluator judges a part, and has to change whenever that does.

use super::PolicyComparison;
use super::side::Side;
use crate::analysis::solver::{ExprTranslator, Formula, PathView, Solver, reads_path};
use crate::engine::parts::PartKind;
use crate::engine::policy::{CandidateRule, Expr, RuleTarget, Verdict};

/// A degree of strictness that a verdict may reach.
#[derive(Clone, Copy)]
pub(super) enum Threshold {
    /// The verdict is `review` or `fail`.
    Review,
    /// The verdict is `fail`.
    Fail,
}

/// For each [`Threshold`], the condition under which a verdict reaches it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Strictness {
    review: Formula,
    fail: Formula,
}

/// What one rule, or several rules together, contribute to the verdict on a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct VerdictFormula {
    /// The condition under which the default does not apply.
    pub covers: Formula,
    pub strictness: Strictness,
}

/// All that one rule does with one kind of part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RuleFormula {
    pub verdict: VerdictFormula,
    /// The condition under which the rule's effects apply, if the call's verdict goes with them.
    pub effects_apply: Formula,
    /// The condition under which the rule matters at all: it may match, or its evaluation fails.
    pub is_relevant: Formula,
}

/// How many paths the part that is judged stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PathCount {
    /// One path, or none at all.
    One,
    /// Possibly many, as the part of a search or of `rm -r` does.
    Many,
}

/// The senses in which a rule's condition can match a part. For a single path they are all equal.
struct MatchFormulas {
    /// It is known to hold of every path. Only then does the rule cover the part.
    surely: Formula,
    /// It may hold of some path. That is enough for a `review` or `fail` rule to ask for a review.
    possibly: Formula,
    /// It holds firmly enough for a `fail` rule to refuse the part.
    refusing: Formula,
    /// Its evaluation fails, which refuses the call whatever the rule's verdict.
    error: Formula,
}

impl PolicyComparison<'_> {
    /// Translates `rule`, as it applies through `target` to a part of this kind.
    pub(super) fn rule_formula(
        &mut self,
        side: Side,
        target: RuleTarget,
        rule: &CandidateRule,
        kind: PartKind,
        paths: PathCount,
    ) -> RuleFormula {
        // Only a rule that names `unknown` can pass a part of that kind.
        let may_pass = kind != PartKind::Unknown || target == RuleTarget::Kind(PartKind::Unknown);
        let verdict = match rule.verdict {
            Some(Verdict::Pass) if !may_pass => None,
            verdict => verdict,
        };
        let is_restrictive = verdict > Some(Verdict::Pass);
        let is_fail = verdict == Some(Verdict::Fail);
        let lacks_subject =
            rule.reads_subject && matches!(kind, PartKind::Call | PartKind::Unknown);

        let condition = &self.policies[side][rule.rule].when;
        let mut translator = self.translator(side, target);
        let error = translator.evaluation_fails(condition, paths.view_of_possible_match());
        let of_one_path = translator.condition(condition, PathView::Chosen);
        let matches = if lacks_subject && is_restrictive {
            MatchFormulas::without_subject(&mut translator, condition, error)
        } else if lacks_subject {
            MatchFormulas::uniform(Formula::FALSE, Formula::FALSE)
        } else if paths == PathCount::Many && reads_path(condition) {
            MatchFormulas::on_many_paths(&mut translator, condition, of_one_path, error)
        } else {
            MatchFormulas::uniform(of_one_path, error)
        };

        let only_if = |applies: bool, formula| if applies { formula } else { Formula::FALSE };
        let strictness = Strictness {
            review: self.solver.any([only_if(is_restrictive, matches.possibly), matches.error]),
            fail: self.solver.any([only_if(is_fail, matches.refusing), matches.error]),
        };
        let covers = only_if(verdict.is_some() && rule.replaces_default(target), matches.surely);
        let takes_effect = if is_fail { matches.refusing } else { matches.possibly };
        RuleFormula {
            verdict: VerdictFormula { covers, strictness },
            effects_apply: only_if(!lacks_subject, takes_effect),
            is_relevant: self.solver.any([matches.possibly, matches.error]),
        }
    }

    /// Translates a policy's `default`, which gives the verdict on a part that no rule covers.
    pub(super) fn default_strictness(
        &mut self,
        side: Side,
        kind: PartKind,
        paths: PathCount,
    ) -> Strictness {
        let default = &self.policies[side].default;

        // `unless` lifts the default to `pass`, but never for a part of the kind `unknown`.
        let mut is_lifted = Formula::FALSE;
        let mut error = Formula::FALSE;
        if let Some(unless) = &default.unless
            && kind != PartKind::Unknown
        {
            let view = paths.view_of_possible_match();
            let mut translator = self.translator(side, RuleTarget::Any);
            is_lifted = translator.condition(unless, view);
            error = translator.evaluation_fails(unless, view);
        }

        let mut reaches = |verdict: Verdict| {
            let applies = self.solver.all([!is_lifted, Formula::from(default.verdict >= verdict)]);
            self.solver.any([applies, error])
        };
        Strictness { review: reaches(Verdict::Review), fail: reaches(Verdict::Fail) }
    }
}

impl MatchFormulas {
    fn uniform(matches: Formula, error: Formula) -> Self {
        Self { surely: matches, possibly: matches, refusing: matches, error }
    }

    /// For a `review` or `fail` rule that reads `path` or `url`, on a part that has neither. The
    /// rule still restricts the part if its condition holds whatever they might be.
    fn without_subject(
        translator: &mut ExprTranslator<'_>,
        condition: &Expr,
        error_with_subject: Formula,
    ) -> Self {
        let holds_anyway = translator.known_without_subject(condition, true);
        let error = if error_with_subject == Formula::FALSE {
            Formula::FALSE
        } else {
            let term = translator.opaque_term(condition);
            translator.solver.free_variable(format!("fault of {term} without a subject"))
        };
        Self { surely: Formula::FALSE, possibly: holds_anyway, refusing: holds_anyway, error }
    }

    /// For a condition on `path`, on a part with many paths. A `fail` rule refuses the part if it
    /// holds of every path, or of a path that one of its patterns or the part itself spells out.
    fn on_many_paths(
        translator: &mut ExprTranslator<'_>,
        condition: &Expr,
        of_chosen_path: Formula,
        error: Formula,
    ) -> Self {
        let surely = translator.condition(condition, PathView::Every);
        let possibly = translator.condition(condition, PathView::Possible);

        let named_by_rule = translator.names_chosen_path(condition);
        let solver = &mut *translator.solver;
        let named_by_part = solver.free_variable("the part names it".to_owned());
        let is_named = solver.any([named_by_rule, named_by_part]);
        let of_named_path = solver.all([is_named, of_chosen_path]);
        Self { surely, possibly, refusing: solver.any([surely, of_named_path]), error }
    }
}

impl VerdictFormula {
    /// The contribution of a rule that never matches.
    pub const NONE: Self = Self {
        covers: Formula::FALSE,
        strictness: Strictness { review: Formula::FALSE, fail: Formula::FALSE },
    };

    /// Builds what several rules contribute together.
    pub fn combine(solver: &mut Solver, rules: &[Self]) -> Self {
        let covers = solver.any(rules.iter().map(|rule| rule.covers));
        let review = solver.any(rules.iter().map(|rule| rule.strictness.review));
        let fail = solver.any(rules.iter().map(|rule| rule.strictness.fail));
        Self { covers, strictness: Strictness { review, fail } }
    }

    /// Builds the condition under which these rules and the default together reach `threshold`.
    pub fn reaches_with_default(
        self,
        solver: &mut Solver,
        default: Strictness,
        threshold: Threshold,
    ) -> Formula {
        let by_default = solver.all([!self.covers, default.reaches(threshold)]);
        solver.any([self.strictness.reaches(threshold), by_default])
    }
}

impl Strictness {
    /// Returns the condition under which the verdict is at least as strict as `threshold`.
    pub fn reaches(self, threshold: Threshold) -> Formula {
        match threshold {
            Threshold::Review => self.review,
            Threshold::Fail => self.fail,
        }
    }
}

impl Threshold {
    pub const ALL: [Self; 2] = [Self::Review, Self::Fail];
}

impl PathCount {
    /// Returns the view in which a condition is "not known to be false" of such a part.
    fn view_of_possible_match(self) -> PathView {
        match self {
            Self::One => PathView::Chosen,
            Self::Many => PathView::Possible,
        }
    }
}
