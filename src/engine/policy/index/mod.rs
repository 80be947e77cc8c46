//! Finds the rules that could match a part of a call, without looking at all the others.
//!
//! The index has two levels. First the rules are sorted into a [`RuleBucket`] for each target: one
//! for each tool, one for each kind of part, and one for `any`. Then, within a bucket, rules that
//! need the same input to have a certain text are put in a hash table under that text. A rule with
//! `when path under "/srv/app"` goes under `/srv/app`. For the path `/srv/app/main.rs` the index
//! looks up `/srv`, `/srv/app` and the whole path, and so never sees the rules about other folders.
//!
//! The index only picks *candidates*, and the evaluator still tests each one's whole condition. It
//! may therefore offer a rule that does not match, but it must never leave out one that does.

mod bucket;
mod key;

use std::sync::Arc;

use super::{Expr, ExprInput, Rule, RuleId, RuleTarget, ToolId, Verdict};
use crate::engine::parts::PartKind;
use bucket::{IndexEntry, RuleBucket};

/// All of a policy's rules on calls, by target. Rules on ops are listed in the ops themselves.
#[derive(Debug, Default)]
pub(crate) struct RuleIndex {
    any: RuleBucket,
    /// Indexed by [`PartKind`].
    kinds: [RuleBucket; PartKind::ALL.len()],
    /// Indexed by [`ToolId`].
    tools: Vec<RuleBucket>,
}

impl RuleIndex {
    pub fn new(rules: &[Rule], tool_count: usize) -> Self {
        let entries: Vec<IndexEntry<'_>> = rules
            .iter()
            .zip(0..)
            .map(|(rule, id)| IndexEntry {
                candidate: CandidateRule::new(rule, RuleId(id)),
                required: key::required_texts(&rule.when),
            })
            .collect();

        let mut on_any = Vec::new();
        let mut by_kind = [const { Vec::new() }; PartKind::ALL.len()];
        let mut by_tool = vec![Vec::new(); tool_count];
        for (rule, entry) in rules.iter().zip(&entries) {
            for target in &rule.targets {
                match target {
                    RuleTarget::Any => on_any.push(entry),
                    RuleTarget::Kind(kind) => by_kind[*kind as usize].push(entry),
                    RuleTarget::Tool(tool) => by_tool[tool.index()].push(entry),
                    RuleTarget::AnyOp | RuleTarget::Op(_) => {}
                }
            }
        }

        Self {
            any: RuleBucket::new(on_any),
            kinds: by_kind.map(RuleBucket::new),
            tools: by_tool.into_iter().map(RuleBucket::new).collect(),
        }
    }

    /// The buckets that hold rules for a part of this kind in a call of this tool, each with its
    /// target. `tool` is `None` for a tool that the policy does not declare.
    #[inline]
    pub fn buckets(
        &self,
        tool: Option<ToolId>,
        kind: PartKind,
    ) -> impl Iterator<Item = (RuleTarget, &RuleBucket)> {
        static EMPTY: RuleBucket = RuleBucket::empty();

        let of_tool = match tool {
            Some(tool) => (RuleTarget::Tool(tool), &self.tools[tool.index()]),
            // The filter below drops this one.
            None => (RuleTarget::Any, &EMPTY),
        };
        let of_kind = (RuleTarget::Kind(kind), &self.kinds[kind as usize]);
        let of_any = (RuleTarget::Any, &self.any);
        [of_tool, of_kind, of_any].into_iter().filter(|(_, bucket)| !bucket.candidates().is_empty())
    }
}

/// A copy of what the evaluator needs from a rule. It lies next to the other rules of its bucket,
/// so that trying them all reads little memory.
#[derive(Clone, Debug)]
pub(crate) struct CandidateRule {
    pub rule: RuleId,
    pub verdict: Option<Verdict>,
    pub has_effects: bool,
    /// Whether evaluating the condition could end in `POLICY_ERROR`.
    pub can_fail: bool,
    /// Whether the condition or an effect reads the part's path or URL.
    pub reads_subject: bool,
    /// Whether the condition reads nothing of the part, and so has one value for the whole call.
    pub ignores_part: bool,
    /// Whether the rule is written `on any except …`.
    is_any_except: bool,
    pub when: Arc<Expr>,
}

impl CandidateRule {
    fn new(rule: &Rule, id: RuleId) -> Self {
        let is_of_subject = |read| matches!(read, ExprInput::Part(field) if field.is_of_subject());

        Self {
            rule: id,
            verdict: rule.verdict,
            has_effects: !rule.effects.is_empty(),
            can_fail: rule.when.can_fail(),
            reads_subject: rule.expressions().any(|expr| expr.reads(is_of_subject)),
            ignores_part: !rule.when.reads_part(),
            is_any_except: rule.is_any_except,
            when: Arc::new(rule.when.clone()),
        }
    }

    /// Whether the rule's verdict replaces the default, for a part that it matches through
    /// `target`.
    ///
    /// It does, except for a `review` rule on `any`. Such a rule is meant to add caution, so it
    /// must not turn `default fail` into something that a person could approve.
    #[inline]
    pub fn replaces_default(&self, target: RuleTarget) -> bool {
        let is_on_any = self.is_any_except || target == RuleTarget::Any;
        self.verdict != Some(Verdict::Review) || !is_on_any
    }
}
