//! The result of `opgate diff`, and its arrangement in sections for the text and Markdown formats.

use clap::builder::styling::Style;
use serde::Serialize;

use crate::analysis::check::{Diff, LossReason, LostRequirement, PolicyChange};
use crate::analysis::reach::{Gain, NewReach};
use crate::base::diagnostic::Position;
use crate::cli::output::{BAD, GOOD, WARNING};

/// Every difference between two policies. This is also the JSON output.
#[derive(Serialize)]
pub(super) struct DiffReport<'a> {
    /// Whether the new policy is shown to allow nothing more than the old one.
    pub ok: bool,
    #[serde(flatten)]
    diff: Diff,
    /// The nodes that can be reached only under the new policy, if a topology was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    reach: Option<NewReach<'a>>,
}

/// The differences of one kind.
pub(super) struct DiffSection {
    pub title: &'static str,
    /// The style of the title in a terminal.
    pub style: Style,
    pub items: Vec<DiffItem>,
}

/// One difference, in words.
pub(super) struct DiffItem {
    /// A sentence that says what changed. Names in it are in backticks.
    pub headline: String,
    pub position: Option<Position>,
    /// The lines of an example that shows the difference.
    pub details: Vec<String>,
}

impl<'a> DiffReport<'a> {
    pub fn new(diff: Diff, reach: Option<NewReach<'a>>) -> Self {
        // A search that was cut short may have missed some new reach, so it doesn't pass.
        let has_no_new_reach =
            reach.as_ref().is_none_or(|reach| reach.gains.is_empty() && !reach.truncated);
        Self { ok: diff.is_no_looser() && has_no_new_reach, diff, reach }
    }

    /// Returns the sections that aren't empty, in the order in which they are printed.
    pub fn sections(&self) -> Vec<DiffSection> {
        let loosened = self.diff.loosened.iter().map(DiffItem::from_change).collect();
        let tightened = self.diff.tightened.iter().map(DiffItem::from_change).collect();
        let lost = self.diff.requirements.iter().map(DiffItem::from_lost_requirement).collect();

        let mut unproved: Vec<_> = self.diff.unproved.iter().map(DiffItem::from_change).collect();
        let mut new_reach = Vec::new();
        if let Some(reach) = &self.reach {
            new_reach.extend(reach.gains.iter().map(DiffItem::from_new_reach));
            if reach.truncated {
                unproved.push(DiffItem {
                    headline: "a limit cut the search for new reach short".to_owned(),
                    position: None,
                    details: Vec::new(),
                });
            }
        }

        let mut sections = vec![
            DiffSection { title: "Loosened", style: BAD, items: loosened },
            DiffSection { title: "New reach", style: BAD, items: new_reach },
            DiffSection { title: "Not shown to be safe", style: WARNING, items: unproved },
            DiffSection { title: "Tightened", style: GOOD, items: tightened },
            DiffSection { title: "Requirements lost", style: BAD, items: lost },
        ];
        sections.retain(|section| !section.items.is_empty());
        sections
    }

    /// Returns one line that counts the items in each of this report's `sections`.
    pub fn summary(&self, sections: &[DiffSection]) -> String {
        if sections.is_empty() {
            return "nothing loosened, and nothing tightened".to_owned();
        }

        let counts: Vec<String> = sections
            .iter()
            .map(|section| format!("{}: {}", section.title.to_lowercase(), section.items.len()))
            .collect();
        let counts = counts.join(", ");
        if self.ok { format!("nothing loosened; {counts}") } else { counts }
    }
}

impl DiffItem {
    fn from_change(change: &PolicyChange) -> Self {
        let example = match &change.example {
            Some(example) => example.to_string(),
            None => "no example was found".to_owned(),
        };
        Self {
            headline: change.message.clone(),
            position: change.position.clone(),
            details: example.lines().map(str::to_owned).collect(),
        }
    }

    fn from_lost_requirement(lost: &LostRequirement) -> Self {
        let what_happened = match lost.status {
            LossReason::Dropped => "is dropped",
            LossReason::Weakened => "no longer says as much",
            LossReason::Refuted => "is now refuted",
            LossReason::Unproved => "is no longer proved",
        };

        let mut details = Vec::new();
        if let Some(trace) = &lost.trace {
            details.extend(trace.iter().map(ToString::to_string));
        }
        details.extend(lost.message.clone());

        Self {
            headline: format!("`{}` {what_happened}", lost.name),
            position: Some(lost.position.clone()),
            details,
        }
    }

    fn from_new_reach(gain: &Gain<'_>) -> Self {
        let reached = &gain.to;
        let when = if gain.at_start { "" } else { ", in some later state" };
        let headline = format!(
            "`{}` reaches `{}` ({}, {}){when}",
            gain.from, reached.node, reached.access, reached.gate
        );

        // A whole path has one more node than it has hops. A long one keeps only its end.
        let is_whole_path = reached.hops < reached.path.len();
        let ellipsis = if is_whole_path { "" } else { "… → " };
        let path = format!("{ellipsis}{}", reached.path.join(" → "));

        Self { headline, position: None, details: vec![path] }
    }
}
