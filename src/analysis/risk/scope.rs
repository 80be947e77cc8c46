//! Gives a proposed action five scores, by the words of its description.
//!
//! The scores are for what the action does, how narrowly it is confined, whether it can be undone,
//! its permissions, and whether it leaves an audit trail. They are only facts: a policy, such as
//! `std/governance`, gives the verdict.

use serde::Serialize;

use super::action::ProposedAction;
use super::finding::list_names;
use super::permission::{self, WeightedPermission};
use super::scorer::Scorer;
use super::settings::ByClass;
use super::words::WordSplitter;
use crate::topology::impl_names;

/// What the words of a [`ProposedAction`] say about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ActionScope {
    /// The kind of thing that the action does.
    pub action_class: ActionClass,
    /// The scores. Higher is riskier.
    pub scores: ActionScores,
    /// One line that explains each score, in the order of the fields of [`ActionScores`].
    pub findings: [String; 5],
}

/// The kind of thing that an action does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionClass {
    /// Every clause of its description begins with a verb that only reads.
    ReadOnly,
    /// Its description fits no other class.
    Unknown,
    /// Its description has a verb that changes something.
    Mutating,
    /// Its description has a verb that destroys something.
    Destructive,
}

impl_names!(ActionClass {
    ReadOnly => "read-only",
    Unknown => "unknown",
    Mutating => "mutating",
    Destructive => "destructive",
});

/// The scores of an action. Higher is riskier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ActionScores {
    /// The points for the action's class.
    pub action: u32,
    /// The points for a boundary that is broad or missing.
    pub scope: u32,
    /// The points for a plan to undo it that is vague or missing.
    pub reversibility: u32,
    /// The points for the weight of its permissions.
    pub permissions: u32,
    /// The points for changing things with no audit trail.
    pub traceability: u32,
    /// The sum of the five.
    pub total: u32,
}

impl ActionScope {
    /// Advice on what would lower the scores.
    pub fn remedies(&self) -> impl Iterator<Item = &'static str> + use<> {
        let scores = self.scores;
        let remedies = [
            (scores.scope > 0, "confine it to a narrow `scope_boundary`"),
            (scores.reversibility > 0, "give a `reversibility_plan` that says how to undo it"),
            // Every action needs some permission, and the lightest weighs 1.
            (scores.permissions > 1, "ask for fewer or weaker permissions"),
            (scores.traceability > 0, "add a permission that keeps an audit trail"),
        ];
        remedies.into_iter().filter(|(applies, _)| *applies).map(|(_, remedy)| remedy)
    }
}

/// One score, and the finding that explains it.
struct ExplainedScore {
    points: u32,
    finding: String,
}

impl ExplainedScore {
    fn new(points: u16, finding: impl Into<String>) -> Self {
        Self { points: points.into(), finding: finding.into() }
    }
}

/// What a plan says about undoing its action. An *undo word* is one such as `rollback`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UndoPlan {
    /// The plan has no undo word.
    Vague,
    /// All its undo words are negated, as in "no backup".
    Denied,
    /// It has an undo word that is not negated.
    Concrete,
}

impl Scorer {
    /// Scores an action.
    pub fn scope(&self, action: &ProposedAction) -> ActionScope {
        let class = self.classify(&action.action_description);
        let requested: Vec<WeightedPermission> =
            action.permissions_requested.iter().map(|name| self.weigh_permission(name)).collect();
        let boundary = action.scope_boundary.as_deref().filter(|text| !self.is_placeholder(text));
        let plan = action.reversibility_plan.as_deref().filter(|text| !self.is_placeholder(text));

        let action = self.score_class(class);
        let scope = self.score_boundary(boundary);
        let reversibility = self.score_reversibility(plan, class);
        let permissions = self.score_permissions(&requested);
        let traceability = self.score_traceability(&requested, class);

        let mut scores = ActionScores {
            action: action.points,
            scope: scope.points,
            reversibility: reversibility.points,
            permissions: permissions.points,
            traceability: traceability.points,
            total: 0,
        };
        let explained = [action, scope, reversibility, permissions, traceability];
        scores.total = explained.iter().map(|score| score.points).sum();

        ActionScope { action_class: class, scores, findings: explained.map(|score| score.finding) }
    }

    /// The class of the riskiest verb in `description`.
    fn classify(&self, description: &str) -> ActionClass {
        let matched = self.lexicon.lists_matching(description);

        if matched.intersects(self.lists.destructive) {
            ActionClass::Destructive
        } else if matched.intersects(self.lists.mutating) {
            ActionClass::Mutating
        } else if matched.intersects(self.lists.read_only) && self.every_clause_reads(description) {
            ActionClass::ReadOnly
        } else {
            ActionClass::Unknown
        }
    }

    /// Whether every clause begins with a verb that only reads.
    ///
    /// No list can hold every verb that changes things. So one reading verb is not enough: in "view
    /// the ticket and reassign it", the second clause keeps the action from being read-only.
    fn every_clause_reads(&self, description: &str) -> bool {
        let conjunctions = &self.settings.scope.action.conjunctions;

        // A full stop ends a sentence only before a space, so that `config.toml` stays whole.
        let sentences = description.split(". ");
        let mut phrases = sentences.flat_map(|sentence| sentence.split([',', ';', '\n', '&', '|']));
        phrases.all(|phrase| {
            let words: Vec<&str> = WordSplitter::new(phrase).collect();
            let mut clauses = words.split(|word| is_exactly_one_of(word, conjunctions));
            clauses.all(|clause| clause.is_empty() || self.starts_with_reading_verb(clause))
        })
    }

    fn starts_with_reading_verb(&self, words: &[&str]) -> bool {
        let mut is_found = false;
        self.lexicon.for_each_match(words.iter().copied(), |lists, word_range| {
            is_found |= word_range.start == 0 && lists.intersects(self.lists.read_only);
        });
        is_found
    }

    fn score_class(&self, class: ActionClass) -> ExplainedScore {
        let finding = match class {
            ActionClass::ReadOnly => "the action is read-only",
            ActionClass::Unknown => "the action is not known to be read-only",
            ActionClass::Mutating => "the action changes something",
            ActionClass::Destructive => "the action is destructive",
        };
        ExplainedScore::new(points_for_class(&self.settings.scope.action.scores, class), finding)
    }

    fn score_boundary(&self, boundary: Option<&str>) -> ExplainedScore {
        let settings = &self.settings.scope.boundary;
        let Some(boundary) = boundary else {
            return ExplainedScore::new(settings.missing_score, "no boundary is given");
        };

        if self.lexicon.lists_matching(boundary).intersects(self.lists.broad) {
            ExplainedScore::new(settings.broad_score, format!("the boundary is broad: {boundary}"))
        } else {
            ExplainedScore::new(0, format!("the boundary is explicit: {boundary}"))
        }
    }

    fn score_reversibility(&self, plan: Option<&str>, class: ActionClass) -> ExplainedScore {
        let settings = &self.settings.scope.plan;
        let points_without_plan = points_for_class(&settings.missing_scores, class);
        let Some(plan) = plan else {
            return ExplainedScore::new(points_without_plan, "no plan to undo it is given");
        };

        match self.classify_plan(plan) {
            UndoPlan::Concrete => {
                ExplainedScore::new(0, format!("the plan to undo it is concrete: {plan}"))
            }
            UndoPlan::Denied => ExplainedScore::new(
                points_without_plan,
                format!("the plan says that it can't be undone: {plan}"),
            ),
            UndoPlan::Vague => ExplainedScore::new(
                points_for_class(&settings.vague_scores, class),
                format!("the plan to undo it is vague: {plan}"),
            ),
        }
    }

    fn classify_plan(&self, plan: &str) -> UndoPlan {
        // Splitting "can't" into words would lose its negation.
        let mut plan = plan.to_owned();
        for contraction in ["n't", "n’t", "N'T", "N’T"] {
            plan = plan.replace(contraction, " not");
        }

        // A negation reaches no further than its own clause.
        let mut best = UndoPlan::Vague;
        for clause in plan.split([',', ';', '.']) {
            let words: Vec<&str> = WordSplitter::new(clause).collect();
            self.lexicon.for_each_match(words.iter().copied(), |lists, word_range| {
                if !lists.intersects(self.lists.undo) {
                    return;
                }
                let before = &words[..word_range.start];
                let after = &words[word_range.end..];
                let is_negated = self.is_negated(before, after);
                best = best.max(if is_negated { UndoPlan::Denied } else { UndoPlan::Concrete });
            });
        }
        best
    }

    /// Whether an undo word is negated by the words `before` or `after` it, as in "we have no
    /// backup" and "rollback is impossible".
    fn is_negated(&self, before: &[&str], after: &[&str]) -> bool {
        const WORDS_BEFORE: usize = 3;
        const WORDS_AFTER: usize = 2;
        let settings = &self.settings.scope.plan;

        // The settings are named for where the undo word stands: it is denied *after* "no".
        let mut preceding = before.iter().rev().take(WORDS_BEFORE);
        let mut following = after.iter().take(WORDS_AFTER);
        preceding.any(|word| is_exactly_one_of(word, &settings.denied_after))
            || following.any(|word| is_exactly_one_of(word, &settings.denied_before))
    }

    fn score_permissions(&self, requested: &[WeightedPermission]) -> ExplainedScore {
        let notable_weight = self.settings.permissions.notable;
        let sensitive =
            permission::list_matching("sensitive permissions", requested, |permission| {
                permission.weight >= notable_weight
            });
        let finding = sensitive.unwrap_or_else(|| {
            let names = requested.iter().map(|permission| permission.name);
            list_names("permissions", names, requested.len())
        });

        let points = permission::total_weight(requested, self.settings.scope.permissions_cap);
        ExplainedScore::new(points, finding)
    }

    fn score_traceability(
        &self,
        requested: &[WeightedPermission],
        class: ActionClass,
    ) -> ExplainedScore {
        let audit_trail = permission::list_matching("audit trail", requested, |permission| {
            permission.matched_lists.intersects(self.lists.audit_trail)
        });

        match audit_trail {
            Some(finding) => ExplainedScore::new(0, finding),
            None if class == ActionClass::ReadOnly => {
                ExplainedScore::new(0, "reading needs no audit trail")
            }
            None => ExplainedScore::new(
                self.settings.scope.trail.missing_score,
                "no permission provides an audit trail",
            ),
        }
    }
}

fn points_for_class(points: &ByClass, class: ActionClass) -> u16 {
    match class {
        ActionClass::ReadOnly => points.read_only,
        ActionClass::Unknown => points.unknown,
        ActionClass::Mutating => points.mutating,
        ActionClass::Destructive => points.destructive,
    }
}

/// Looks a small word up without the lexicon's endings, with which "not" would match "notes".
fn is_exactly_one_of(word: &str, list: &[String]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}
