//! Turns what was found about tool calls into the changes that the diff reports.
//!
//! One edited rule may make a difference to many tools, and is reported once. Several rules may
//! lead to the same example, and are then reported together.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::side::{BySide, Side, SideSpan};
use super::{Example, PolicyChange, PolicyComparison};
use crate::base::diagnostic::Span;
use crate::base::value::Text;

/// The most rules that the message of one change names.
const MAX_RULES_NAMED: usize = 4;

/// Each rule or default that could not be proved to make no difference.
pub(super) type CallFindings = BTreeMap<ChangeCause, ExampleAttempts>;

/// A rule or a default because of which one policy may be milder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChangeCause {
    pub milder: Side,
    /// `None` stands for the default.
    pub rule_name: Option<Text>,
}

/// How the searches for an example of one [`ChangeCause`] went.
pub(super) struct ExampleAttempts {
    pub example: Option<Example>,
    pub searches: usize,
}

/// One finding, put into words.
struct DescribedFinding {
    milder: Side,
    message: String,
    location: Option<SideSpan>,
    example: Option<Example>,
}

/// A change that stands for all findings which have its example.
struct MergedChange {
    milder: Side,
    change: PolicyChange,
    finding_count: usize,
}

impl PolicyComparison<'_> {
    /// Records the findings in the order of the source, the new policy's before the old one's.
    pub(super) fn report_call_findings(&mut self, findings: CallFindings) {
        let rule_spans: BySide<FxHashMap<&Text, Span>> = self
            .policies
            .map(|policy| policy.rules.iter().map(|rule| (&rule.name, rule.span)).collect());
        let mut described: Vec<DescribedFinding> = findings
            .into_iter()
            .map(|(cause, attempts)| self.describe_finding(cause, attempts.example, &rule_spans))
            .collect();
        described.sort_by_key(|finding| {
            finding.location.map(|location| (location.side == Side::Old, location.span))
        });

        for merged in self.merge_by_example(described) {
            self.record(merged.milder, merged.change);
        }
    }

    fn describe_finding(
        &self,
        ChangeCause { milder, rule_name }: ChangeCause,
        example: Option<Example>,
        rule_spans: &BySide<FxHashMap<&Text, Span>>,
    ) -> DescribedFinding {
        let Some(name) = rule_name else {
            let message = "the default changed".to_owned();
            let location = self.policies.new.default.span.map(|span| Side::New.at(span));
            return DescribedFinding { milder, message, location, example };
        };

        let old_location = rule_spans.old.get(&name).map(|span| Side::Old.at(*span));
        let new_location = rule_spans.new.get(&name).map(|span| Side::New.at(*span));
        let message = match (old_location, new_location) {
            (Some(_), Some(_)) => format!("rule `{name}` changed"),
            (None, Some(_)) => format!("rule `{name}` is new"),
            (_, None) => format!("rule `{name}` is gone"),
        };
        DescribedFinding { milder, message, location: new_location.or(old_location), example }
    }

    /// Joins each finding to the first one that has the same example and the same milder side.
    fn merge_by_example(&self, findings: Vec<DescribedFinding>) -> Vec<MergedChange> {
        let mut changes: Vec<MergedChange> = Vec::new();
        let mut index_by_example: FxHashMap<(Side, String), usize> = FxHashMap::default();

        for DescribedFinding { milder, message, location, example } in findings {
            if let Some(example) = &example {
                match index_by_example.entry((milder, example.to_string())) {
                    Entry::Occupied(first) => {
                        changes[*first.get()].add_finding(&message);
                        continue;
                    }
                    Entry::Vacant(slot) => _ = slot.insert(changes.len()),
                }
            }
            let change = self.change(message, location, example);
            changes.push(MergedChange { milder, change, finding_count: 1 });
        }
        changes
    }
}

impl MergedChange {
    fn add_finding(&mut self, message: &str) {
        if self.finding_count < MAX_RULES_NAMED {
            self.change.message += &format!(", {message}");
        } else if self.finding_count == MAX_RULES_NAMED {
            self.change.message += ", and more";
        }
        self.finding_count += 1;
    }
}
