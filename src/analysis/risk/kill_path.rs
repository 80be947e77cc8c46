//! The kill-path audit: which of the four ways to stop a service exist, and are they tested?

use std::borrow::Cow;

use serde::Serialize;

use super::{Scorer, labels};
use crate::topology::Level;

/// How well one service can be stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillPathScore {
    /// How many of the four levels it has.
    pub coverage_score: usize,
    /// The levels that it lacks, mildest first.
    pub missing_levels: Vec<Level>,
    /// How lately they were tested.
    pub recency_state: Recency,
    /// Coverage and recency together.
    pub escalation_readiness: Readiness,
    /// One line for each missing level, and one for a missing or stale test.
    pub gaps: Vec<Cow<'static, str>>,
    /// What to do, most pressing first.
    pub recommended_actions: [&'static str; 3],
}

/// How lately the kill paths were tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum Recency {
    Recent,
    Stale,
    Unknown,
}
labels!(Recency { Recent => "recent", Stale => "stale", Unknown => "unknown" });

/// Whether an operator could escalate from a throttle to a hard stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum Readiness {
    Ready,
    Partial,
    Unprepared,
}
labels!(Readiness { Ready => "ready", Partial => "partial", Unprepared => "unprepared" });

impl Scorer {
    /// `present` is in the order of [`Level::ALL`].
    pub(crate) fn kill_path(
        &self,
        present: [bool; 4],
        days_since_test: Option<u32>,
    ) -> KillPathScore {
        let settings = &self.settings.kill_path;
        let missing =
            || Level::ALL.into_iter().zip(present).filter(|(_, has)| !has).map(|(it, _)| it);
        let coverage = Level::ALL.len() - missing().count();
        let (recency, test_gap) = match days_since_test {
            None => (Recency::Unknown, Some("no test of the kill paths is on record".into())),
            Some(days) if days <= settings.recent_days => (Recency::Recent, None),
            Some(days) => (Recency::Stale, Some(format!("last tested {days} days ago").into())),
        };
        let first_action = match missing().next() {
            Some(level) => remedy(level),
            None if recency == Recency::Recent => {
                "confirm that each level works without the others"
            }
            None => "run a drill of all four levels",
        };
        let mut gaps = Vec::with_capacity(Level::ALL.len() + 1);
        gaps.extend(missing().map(|level| gap(level).into()).chain(test_gap));
        KillPathScore {
            coverage_score: coverage,
            missing_levels: missing().collect(),
            recency_state: recency,
            escalation_readiness: match coverage {
                4 if recency == Recency::Recent => Readiness::Ready,
                _ if coverage >= settings.partial_coverage => Readiness::Partial,
                _ => Readiness::Unprepared,
            },
            gaps,
            recommended_actions: [
                first_action,
                "drill the kill paths every quarter",
                "confirm that the hard stop needs no help from the application",
            ],
        }
    }
}

fn gap(missing: Level) -> &'static str {
    match missing {
        Level::Throttle => "no throttle: it can't be slowed down",
        Level::Degrade => "no degrade: it can't be limited to safe work",
        Level::Isolate => "no isolate: it can't be cut off from what it reaches",
        Level::HardStop => "no hard_stop: it can't be ended from outside",
    }
}

fn remedy(missing: Level) -> &'static str {
    match missing {
        Level::Throttle => "build a throttle that slows it without stopping it",
        Level::Degrade => "build a degraded mode, such as read-only",
        Level::Isolate => "build a way to cut it off from its dependencies",
        Level::HardStop => "build a hard stop that ends it from outside",
    }
}
