//! Scores a service's *kill paths*: the ways in which an operator can stop it.
//!
//! There are four levels, from mildest to hardest: throttle, degrade, isolate and hard stop. The
//! score says which of them the service has, and whether they have been tested lately.

use std::borrow::Cow;

use serde::Serialize;

use super::scorer::Scorer;
use crate::topology::{KillLevel, impl_names};

/// How well one service can be stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillPathScore {
    /// How many of the four levels the service has.
    pub coverage_score: usize,
    /// The levels that it lacks, mildest first.
    pub missing_levels: Vec<KillLevel>,
    /// How lately its kill paths were tested.
    pub recency_state: TestRecency,
    /// The coverage and the recency together.
    pub escalation_readiness: EscalationReadiness,
    /// One line for each missing level, and one for a missing or stale test.
    pub gaps: Vec<Cow<'static, str>>,
    /// What to do, most pressing first.
    pub recommended_actions: [&'static str; 3],
}

/// How lately a service's kill paths were tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestRecency {
    /// They were tested within the number of days that the settings allow.
    Recent,
    /// They were tested longer ago.
    Stale,
    /// No test is on record.
    Unknown,
}

impl_names!(TestRecency { Recent => "recent", Stale => "stale", Unknown => "unknown" });

/// Whether an operator could escalate from a throttle to a hard stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EscalationReadiness {
    /// The service has all four levels, and they were tested recently.
    Ready,
    /// It has enough levels for a partial escalation.
    Partial,
    /// It has too few.
    Unprepared,
}

impl_names!(EscalationReadiness { Ready => "ready", Partial => "partial", Unprepared => "unprepared" });

impl Scorer {
    /// Scores a service's kill paths. `has_level` says for each of [`KillLevel::ALL`] whether the
    /// service has it.
    pub(crate) fn score_kill_paths(
        &self,
        has_level: [bool; 4],
        days_since_test: Option<u32>,
    ) -> KillPathScore {
        let settings = &self.settings.kill_path;

        let mut missing_levels = Vec::new();
        let mut gaps = Vec::with_capacity(KillLevel::ALL.len() + 1);
        for (level, is_present) in KillLevel::ALL.into_iter().zip(has_level) {
            if !is_present {
                missing_levels.push(level);
                gaps.push(describe_gap(level).into());
            }
        }
        let coverage = KillLevel::ALL.len() - missing_levels.len();

        let recency = match days_since_test {
            Some(days) if days <= settings.recent_days => TestRecency::Recent,
            Some(days) => {
                gaps.push(format!("last tested {days} days ago").into());
                TestRecency::Stale
            }
            None => {
                gaps.push("no test of the kill paths is on record".into());
                TestRecency::Unknown
            }
        };

        let readiness = if missing_levels.is_empty() && recency == TestRecency::Recent {
            EscalationReadiness::Ready
        } else if coverage >= settings.partial_coverage {
            EscalationReadiness::Partial
        } else {
            EscalationReadiness::Unprepared
        };

        KillPathScore {
            coverage_score: coverage,
            recommended_actions: recommend_actions(&missing_levels, recency),
            missing_levels,
            recency_state: recency,
            escalation_readiness: readiness,
            gaps,
        }
    }
}

fn describe_gap(missing: KillLevel) -> &'static str {
    match missing {
        KillLevel::Throttle => "no throttle: it can't be slowed down",
        KillLevel::Degrade => "no degrade: it can't be limited to safe work",
        KillLevel::Isolate => "no isolate: it can't be cut off from what it reaches",
        KillLevel::HardStop => "no hard_stop: it can't be ended from outside",
    }
}

fn recommend_actions(missing_levels: &[KillLevel], recency: TestRecency) -> [&'static str; 3] {
    let most_pressing = match missing_levels.first() {
        Some(KillLevel::Throttle) => "build a throttle that slows it without stopping it",
        Some(KillLevel::Degrade) => "build a degraded mode, such as read-only",
        Some(KillLevel::Isolate) => "build a way to cut it off from its dependencies",
        Some(KillLevel::HardStop) => "build a hard stop that ends it from outside",
        None if recency == TestRecency::Recent => {
            "confirm that each level works without the others"
        }
        None => "run a drill of all four levels",
    };

    [
        most_pressing,
        "drill the kill paths every quarter",
        "confirm that the hard stop needs no help from the application",
    ]
}
