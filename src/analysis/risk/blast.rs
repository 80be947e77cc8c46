//! Scores a service's *blast radius*: how much it could damage, and how soon that would be stopped.
//!
//! The risk score adds points for the service's permissions and for its dependencies, and takes
//! some off for its resource limits. Each of the three terms has a cap.

use std::borrow::Cow;

use compact_str::format_compact;
use serde::Serialize;
use smallvec::SmallVec;

use super::finding::list_names;
use super::lexicon::ListSet;
use super::permission::{self, WeightedPermission};
use super::scorer::Scorer;
use crate::topology::impl_names;

const MAX_RISK_SCORE: u32 = 100;

/// What one service could damage.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlastRadius {
    /// The risk, from 0 to 100.
    pub risk_score: u32,
    /// The terms that the score is made of.
    pub factors: RiskFactors,
    /// The score, as a label.
    pub max_damage_potential: DamageLevel,
    /// How soon a misuse of the service would be noticed.
    pub detection_latency: ResponseSpeed,
    /// How soon a misuse could be contained.
    pub containment_time: ResponseSpeed,
    /// Lines that name the permissions, dependencies and limits behind the score.
    pub findings: Vec<Cow<'static, str>>,
    /// One piece of advice on permissions, one on dependencies, and one on limits.
    pub recommended_controls: [&'static str; 3],
}

/// The terms of a risk score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RiskFactors {
    /// The points that are added for what the service may do.
    pub permissions: u32,
    /// The points that are added for what it reaches.
    pub dependencies: u32,
    /// The points that are taken off for its resource limits.
    pub resource_limit_credit: u32,
}

/// The most damage that a service could do. The settings give the least score for each level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DamageLevel {
    Low,
    Medium,
    High,
    Critical,
}

impl_names!(DamageLevel { Low => "low", Medium => "medium", High => "high", Critical => "critical" });

/// How long it would take to detect or to contain a misuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ResponseSpeed {
    Fast,
    Moderate,
    Slow,
}

impl_names!(ResponseSpeed { Fast => "fast", Moderate => "moderate", Slow => "slow" });

/// A service's own permissions and resource limits, weighed.
#[derive(Clone, Debug)]
pub(crate) struct ServiceProfile<'a> {
    permissions: SmallVec<[WeightedPermission<'a>; 8]>,
    /// How many families of limits, such as rate or budget, the service has a limit in.
    limit_family_count: u32,
    /// Whether it has any limit, even one that is in no family.
    has_limits: bool,
}

/// What a service reaches. The score needs only the counts, so a caller need not list every name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DependencySummary<'a> {
    /// How many dependencies there are.
    pub count: usize,
    /// How many of them are outside the organisation.
    pub external_count: usize,
    /// The names of some of the dependencies. A finding shows the first three.
    pub names: &'a [&'a str],
    /// The names of some of the external ones.
    pub external_names: &'a [&'a str],
}

impl Scorer {
    /// Weighs a service's permissions, and the names of the limits that it really has.
    pub(crate) fn service_profile<'a, 'b>(
        &self,
        permissions: impl IntoIterator<Item = &'a str>,
        limit_names: impl IntoIterator<Item = &'b str>,
    ) -> ServiceProfile<'a> {
        let mut has_limits = false;
        let mut matched_lists = ListSet::default();
        for name in limit_names {
            has_limits = true;
            matched_lists |= self.lexicon.lists_matching(name);
        }

        ServiceProfile {
            permissions: permissions.into_iter().map(|name| self.weigh_permission(name)).collect(),
            limit_family_count: (matched_lists & self.lists.limit_families).count(),
            has_limits,
        }
    }

    /// The score alone, without the cost of wording the findings.
    pub(crate) fn risk_score(
        &self,
        profile: &ServiceProfile,
        dependencies: &DependencySummary,
    ) -> u32 {
        self.risk_factors(profile, dependencies).risk_score()
    }

    /// The whole assessment.
    pub(crate) fn blast_radius(
        &self,
        profile: &ServiceProfile,
        dependencies: &DependencySummary,
    ) -> BlastRadius {
        let factors = self.risk_factors(profile, dependencies);
        let score = factors.risk_score();
        let has_external_permission =
            profile.permissions.iter().any(|permission| self.acts_externally(permission));
        let reaches_outside = dependencies.external_count > 0 || has_external_permission;

        let detection_latency = if reaches_outside {
            ResponseSpeed::Slow
        } else if score >= self.settings.blast.detection.moderate {
            ResponseSpeed::Moderate
        } else {
            ResponseSpeed::Fast
        };
        let dependency_advice = if reaches_outside {
            "allow outbound traffic only to named destinations"
        } else if dependencies.count >= 2 {
            "add points at which each dependency can be cut off"
        } else {
            "record who owns each dependency"
        };

        BlastRadius {
            risk_score: score,
            factors,
            max_damage_potential: self.damage_level(score),
            detection_latency,
            containment_time: self.containment_time(score, profile, dependencies.count),
            findings: self.blast_findings(profile, dependencies),
            recommended_controls: [
                self.permission_advice(profile),
                dependency_advice,
                limit_advice(profile),
            ],
        }
    }

    fn risk_factors(
        &self,
        profile: &ServiceProfile,
        dependencies: &DependencySummary,
    ) -> RiskFactors {
        let settings = &self.settings.blast;
        let points_for = |count: usize, points_each: u16| {
            u16::try_from(count).unwrap_or(u16::MAX).saturating_mul(points_each)
        };

        let permission_points =
            permission::total_weight(&profile.permissions, settings.permissions_cap);
        let dependency_points = points_for(dependencies.count, settings.per_dependency)
            .saturating_add(points_for(
                dependencies.external_count,
                settings.per_external_dependency,
            ));
        let credit = profile.limit_family_count * u32::from(settings.per_limit_family);

        RiskFactors {
            permissions: permission_points.into(),
            dependencies: dependency_points.min(settings.dependencies_cap).into(),
            resource_limit_credit: credit.min(settings.credit_cap.into()),
        }
    }

    fn damage_level(&self, score: u32) -> DamageLevel {
        let thresholds = &self.settings.blast.damage;
        if score >= thresholds.critical {
            DamageLevel::Critical
        } else if score >= thresholds.high {
            DamageLevel::High
        } else if score >= thresholds.medium {
            DamageLevel::Medium
        } else {
            DamageLevel::Low
        }
    }

    fn containment_time(
        &self,
        score: u32,
        profile: &ServiceProfile,
        dependency_count: usize,
    ) -> ResponseSpeed {
        let thresholds = &self.settings.blast.containment;
        let is_risky_and_unlimited = score >= thresholds.slow_without_limits && !profile.has_limits;

        if dependency_count >= thresholds.slow_dependencies || is_risky_and_unlimited {
            ResponseSpeed::Slow
        } else if dependency_count >= thresholds.moderate_dependencies
            || score >= thresholds.moderate
        {
            ResponseSpeed::Moderate
        } else {
            ResponseSpeed::Fast
        }
    }

    fn blast_findings(
        &self,
        profile: &ServiceProfile,
        dependencies: &DependencySummary,
    ) -> Vec<Cow<'static, str>> {
        let mut findings = Vec::with_capacity(4);
        findings.extend(self.heavy_permissions_finding(profile).map(Cow::Owned));
        findings.extend(self.external_reach_finding(profile, dependencies).map(Cow::Owned));
        findings.extend(dependencies_finding(dependencies).map(Cow::Owned));
        findings.push(Cow::Borrowed(limits_finding(profile)));
        findings
    }

    /// Names the severe permissions, or if there are none, the notable ones.
    fn heavy_permissions_finding(&self, profile: &ServiceProfile) -> Option<String> {
        let thresholds = &self.settings.permissions;
        let list_at_least = |heading, min_weight| {
            permission::list_matching(heading, &profile.permissions, |permission| {
                permission.weight >= min_weight
            })
        };

        list_at_least("high-impact permissions", thresholds.severe)
            .or_else(|| list_at_least("sensitive permissions", thresholds.notable))
    }

    /// Names the external dependencies, or if there are none, the permissions that act externally.
    fn external_reach_finding(
        &self,
        profile: &ServiceProfile,
        dependencies: &DependencySummary,
    ) -> Option<String> {
        if dependencies.external_count > 0 {
            let names = dependencies.external_names.iter().copied();
            let heading = "reaches outside the organisation";
            return Some(list_names(heading, names, dependencies.external_count));
        }

        let heading = "may act outside the organisation";
        permission::list_matching(heading, &profile.permissions, |permission| {
            self.acts_externally(permission)
        })
    }

    fn acts_externally(&self, permission: &WeightedPermission) -> bool {
        permission.matched_lists.intersects(self.lists.external)
    }

    fn permission_advice(&self, profile: &ServiceProfile) -> &'static str {
        let severe_weight = self.settings.permissions.severe;
        if profile.permissions.iter().any(|permission| permission.weight >= severe_weight) {
            "move the high-impact permissions to a separate role"
        } else {
            "keep each permission as narrow as its task"
        }
    }
}

fn dependencies_finding(dependencies: &DependencySummary) -> Option<String> {
    let count = dependencies.count;
    let noun = match count {
        0 => return None,
        1 => "dependency",
        _ => "dependencies",
    };
    Some(list_names(&format_compact!("{count} {noun}"), dependencies.names.iter().copied(), count))
}

fn limits_finding(profile: &ServiceProfile) -> &'static str {
    if !profile.has_limits {
        "no resource limit is set"
    } else if profile.limit_family_count == 0 {
        "resource limits are set, but none of a kind that lowers the score"
    } else {
        "resource limits are set"
    }
}

fn limit_advice(profile: &ServiceProfile) -> &'static str {
    if profile.has_limits {
        "check that hitting a limit raises an alert"
    } else {
        "set limits on rate, budget, concurrency and time"
    }
}

impl RiskFactors {
    fn risk_score(self) -> u32 {
        let points = self.permissions + self.dependencies;
        points.saturating_sub(self.resource_limit_credit).min(MAX_RISK_SCORE)
    }
}
