//! Finds the *rivals* of a rule on one of its targets: the other rules that might override or
//! repeat it there.
//!
//! A rival is at least as strict as the rule, and is tried on every request that the rule can
//! match. Whether its condition really takes in the rule's is left to the lints and the solver.
//!
//! Comparing every pair of rules would be quadratic. But a rule that matches everything which this
//! one matches must also match any single example. So this takes one example from the rule's
//! condition, such as the folder in `path under "/etc/ssl"`, and asks the evaluator's rule index
//! which rules could match that.

use crate::base::value::Value;
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Comparison, Expr, ExprInput, Field, OpId, Patterns, Policy, Rule, RuleId, RuleTarget, ToolId,
    Verdict,
};

/// A rule that might match wherever another does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RivalRule {
    pub rule: RuleId,
    /// The index, among the rival's targets, of the one that takes in the other rule's target.
    pub target_index: usize,
}

/// Lists the rivals of `rule` on `target`, in the order of the source. It considers about
/// `max_considered` other rules at most.
pub(super) fn find_rivals(
    policy: &Policy,
    rule: RuleId,
    target: RuleTarget,
    max_considered: usize,
) -> Vec<RivalRule> {
    if policy[rule].verdict.is_none() {
        return Vec::new();
    }

    let mut search =
        RivalSearch { policy, rule, target, max_considered, considered: 0, rivals: Vec::new() };
    match target {
        // A rival of a rule on every op is also on every op, so it is among the first op's rules.
        RuleTarget::AnyOp => search.search_op(OpId(0)),
        RuleTarget::Op(op) => search.search_op(op),
        RuleTarget::Any => search.search_index(None, None),
        RuleTarget::Kind(kind) => search.search_index(None, Some(kind)),
        RuleTarget::Tool(tool) => {
            search.search_index(Some(tool), only_relevant_kind(policy, &policy[rule], tool));
        }
    }
    search.rivals
}

struct RivalSearch<'p> {
    policy: &'p Policy,
    rule: RuleId,
    target: RuleTarget,
    max_considered: usize,
    considered: usize,
    rivals: Vec<RivalRule>,
}

/// Ends a walk over rules once enough have been considered. The rivals found so far still count.
struct LimitReached;

impl RivalSearch<'_> {
    fn search_op(&mut self, op: OpId) {
        let Some(op) = self.policy.ops.get(op.index()) else { return };
        for other in &op.rules {
            if self.consider(*other, &[self.target, RuleTarget::AnyOp]).is_err() {
                break;
            }
        }
    }

    /// Considers the rules on `any`, and those on `tool` and on `kind` where these are given.
    fn search_index(&mut self, tool: Option<ToolId>, kind: Option<PartKind>) {
        let policy = self.policy;
        let rule = &policy[self.rule];
        let target = self.target;
        // Where the condition gives no example, the empty text rules out the rules that need one.
        let example_text = |read| match (read, tool) {
            (ExprInput::Tool, Some(tool)) => Some(policy[tool].name()),
            _ => Some(matching_text(&rule.when, target, read).unwrap_or("")),
        };

        for (bucket_target, bucket) in policy.index.buckets(tool, kind.unwrap_or(PartKind::Call)) {
            if kind.is_none() && matches!(bucket_target, RuleTarget::Kind(_)) {
                continue;
            }

            // A rule on a tool that reads `path` or `url` skips the parts that have neither. It is
            // no rival of a rule that can match those parts.
            let may_match_without_subject =
                matches!(bucket_target, RuleTarget::Tool(_)) && !needs_subject(rule);
            let _ = bucket.try_for_each_candidate(example_text, |other| {
                if may_match_without_subject && other.reads_subject {
                    self.count_considered()
                } else {
                    self.consider(other.rule, &[bucket_target])
                }
            });
        }

        self.rivals.retain(|rival| decides_alone(policy, rule, target, *rival));
        self.rivals.sort_unstable();
        self.rivals.dedup();
    }

    /// Adds `other` as a rival if it is strict enough, and has one of `covering_targets`.
    fn consider(
        &mut self,
        other: RuleId,
        covering_targets: &[RuleTarget],
    ) -> Result<(), LimitReached> {
        let policy = self.policy;
        let mut targets = policy[other].targets.iter();
        if other != self.rule
            && policy[other].verdict >= policy[self.rule].verdict
            && let Some(target_index) = targets.position(|target| covering_targets.contains(target))
        {
            self.rivals.push(RivalRule { rule: other, target_index });
        }
        self.count_considered()
    }

    fn count_considered(&mut self) -> Result<(), LimitReached> {
        self.considered += 1;
        if self.considered < self.max_considered { Ok(()) } else { Err(LimitReached) }
    }
}

/// Returns the kind of part that `rule` can decide in a call of `tool`, if there is just one. Only
/// then can a rule on a kind of part take in a rule on the tool.
fn only_relevant_kind(policy: &Policy, rule: &Rule, tool: ToolId) -> Option<PartKind> {
    let mut kinds = policy.part_kinds_of(tool);
    // A part of the kind `unknown` has no path, and only a rule that names that kind can pass it.
    if rule.verdict == Some(Verdict::Pass) || needs_subject(rule) {
        kinds.remove(&PartKind::Unknown);
    }
    if kinds.len() == 1 { kinds.first().copied() } else { None }
}

/// Finds one of the texts, folders or domains with which `condition` compares `read`.
fn matching_text(condition: &Expr, target: RuleTarget, read: ExprInput) -> Option<&str> {
    let is_read = |expr: &Expr| match (expr, read) {
        (Expr::ArgumentByTarget(indexes), ExprInput::Argument(index)) => {
            indexes.contains(&(target, index as usize))
        }
        _ => *expr == Expr::Read(read),
    };

    match condition {
        Expr::And(operands) | Expr::Or(operands) => {
            operands.iter().find_map(|operand| matching_text(operand, target, read))
        }
        Expr::CompareToConst(tested, Comparison::Equal, value) if *tested == read => value.as_str(),
        Expr::Compare(Comparison::Equal, sides) | Expr::In(sides) => match &**sides {
            [left, Expr::Const(value)] if is_read(left) => value.items().first()?.as_str(),
            _ => None,
        },
        Expr::InSet(item, set) if is_read(item) => set.iter().find_map(Value::as_str),
        Expr::Match(text, patterns) if is_read(text) => match patterns {
            Patterns::Folders(items) | Patterns::Domains(items) => items.first()?.as_str(),
            Patterns::Fixed { patterns, .. } => patterns.first()?.literal_folder(),
            Patterns::Computed(..) => None,
        },
        _ => None,
    }
}

/// Tells whether a part that `rival` matches would get the rival's verdict even without `rule`.
fn decides_alone(policy: &Policy, rule: &Rule, target: RuleTarget, rival: RivalRule) -> bool {
    let other = &policy[rival.rule];
    let other_target = other.targets[rival.target_index];
    let is_on_any = |rule: &Rule, target| target == RuleTarget::Any || rule.is_any_except;

    match other.verdict {
        // A `review` on `any` leaves `default fail` in force. So `rule` still matters if it
        // replaces that default, which it does unless it is a `review` on `any` too.
        Some(Verdict::Review) if is_on_any(other, other_target) => {
            policy.default.verdict != Verdict::Fail
                || (rule.verdict == Some(Verdict::Review) && is_on_any(rule, target))
        }
        // A `pass` on `any` does not pass a part of the kind `unknown`.
        Some(Verdict::Pass) if other_target == RuleTarget::Any => {
            target != RuleTarget::Kind(PartKind::Unknown)
        }
        _ => true,
    }
}

/// Tells whether `rule` surely has no say on a part without a *subject*, that is, a path or a URL.
fn needs_subject(rule: &Rule) -> bool {
    let is_about_subject = |read| matches!(read, ExprInput::Part(field) if field.is_of_subject());
    // `recursive` has a value even where there is no subject.
    let is_missing =
        |read: ExprInput| is_about_subject(read) && read != ExprInput::Part(Field::Recursive);
    let tests_missing_field = |conjunct: &Expr| match conjunct {
        Expr::CompareToConst(read, ..) => is_missing(*read),
        Expr::Match(text, _) => matches!(**text, Expr::Read(read) if is_missing(read)),
        _ => false,
    };

    match rule.verdict {
        // These still restrict such a part if their condition holds whatever the subject.
        Some(Verdict::Review | Verdict::Fail) => {
            rule.when.conjuncts().iter().any(tests_missing_field)
        }
        Some(Verdict::Pass) | None => rule.expressions().any(|expr| expr.reads(is_about_subject)),
    }
}
