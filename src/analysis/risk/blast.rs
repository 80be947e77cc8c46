//! The blast-radius assessment: how much a service could damage, and how fast that would end.

use std::borrow::Cow;

use serde::Serialize;
use smallvec::SmallVec;

use super::lexicon::Lists;
use super::permission::{self, Permission};
use super::{Scorer, labels, naming};

/// What one service could damage.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlastRadius {
    /// From 0 to 100.
    pub risk_score: u32,
    /// What the score is made of.
    pub factors: Factors,
    /// The score, as a label.
    pub max_damage_potential: Damage,
    /// How soon misuse would be noticed.
    pub detection_latency: Speed,
    /// How soon it could be contained.
    pub containment_time: Speed,
    /// The permissions, dependencies and limits behind the score.
    pub findings: Vec<Cow<'static, str>>,
    /// Advice on permissions, on dependencies and on limits.
    pub recommended_controls: [&'static str; 3],
}

/// The terms of a risk score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Factors {
    /// Added for what the service may do.
    pub permissions: u32,
    /// Added for what it reaches.
    pub dependencies: u32,
    /// Taken off for its limits.
    pub resource_limit_credit: u32,
}

/// The most damage that a service could do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum Damage {
    Low,
    Medium,
    High,
    Critical,
}
labels!(Damage { Low => "low", Medium => "medium", High => "high", Critical => "critical" });

/// How long detection or containment would take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum Speed {
    Fast,
    Moderate,
    Slow,
}
labels!(Speed { Fast => "fast", Moderate => "moderate", Slow => "slow" });

/// A service's own permissions and limits, weighed.
#[derive(Clone, Debug)]
pub(crate) struct Profile<'a> {
    permissions: SmallVec<[Permission<'a>; 8]>,
    limit_families: u32,
    has_limits: bool,
}

/// What a service reaches, in counts, so that a wide reach needs no list.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dependencies<'a> {
    /// How many there are.
    pub count: usize,
    /// How many of them are external.
    pub external: usize,
    /// Some of them, of which a finding names the first three.
    pub names: &'a [&'a str],
    /// Some of the external ones, likewise.
    pub external_names: &'a [&'a str],
}

impl Scorer {
    /// Weighs a service's permissions, and the names of those limits that really are set.
    pub(crate) fn profile<'a, 'b>(
        &self,
        permissions: impl IntoIterator<Item = &'a str>,
        limit_keys: impl IntoIterator<Item = &'b str>,
    ) -> Profile<'a> {
        let mut limit_keys = limit_keys.into_iter().peekable();
        let has_limits = limit_keys.peek().is_some();
        let hits: Lists = limit_keys.map(|key| self.lexicon.hits(key)).collect();
        Profile {
            permissions: permissions.into_iter().map(|name| self.weigh(name)).collect(),
            limit_families: (hits & self.lists.limit_families).count(),
            has_limits,
        }
    }

    /// Whether a limit with this value limits anything: `unlimited` and `TBD` don't.
    pub(crate) fn is_limit(&self, value: &str) -> bool {
        !self.is_placeholder(value) && !self.no_limit.contains(value)
    }

    /// Whether the name of a dependency says that it lies outside the organisation.
    pub(super) fn is_external(&self, name: &str) -> bool {
        self.lexicon.hits(name).meets(self.lists.external)
    }

    /// The score alone, without the cost of findings.
    pub(crate) fn risk_score(&self, profile: &Profile, dependencies: &Dependencies) -> u32 {
        self.factors(profile, dependencies).score()
    }

    /// The whole assessment.
    pub(crate) fn blast_radius(
        &self,
        profile: &Profile,
        dependencies: &Dependencies,
    ) -> BlastRadius {
        let blast = &self.settings.blast;
        let factors = self.factors(profile, dependencies);
        let score = factors.score();
        let exposed = dependencies.external > 0
            || profile.permissions.iter().any(|it| it.hits.meets(self.lists.external));
        BlastRadius {
            risk_score: score,
            factors,
            max_damage_potential: match score {
                _ if score >= blast.damage.critical => Damage::Critical,
                _ if score >= blast.damage.high => Damage::High,
                _ if score >= blast.damage.medium => Damage::Medium,
                _ => Damage::Low,
            },
            detection_latency: match score {
                _ if exposed => Speed::Slow,
                _ if score >= blast.detection.moderate => Speed::Moderate,
                _ => Speed::Fast,
            },
            containment_time: self.containment(score, profile, dependencies.count),
            findings: self.findings(profile, dependencies),
            recommended_controls: self.controls(profile, dependencies.count, exposed),
        }
    }

    fn factors(&self, profile: &Profile, dependencies: &Dependencies) -> Factors {
        let blast = &self.settings.blast;
        let times = |count: usize, points: u16| {
            u16::try_from(count).unwrap_or(u16::MAX).saturating_mul(points)
        };
        let reached = times(dependencies.count, blast.per_dependency)
            .saturating_add(times(dependencies.external, blast.per_external_dependency));
        let credit = profile.limit_families * u32::from(blast.per_limit_family);
        Factors {
            permissions: permission::total(&profile.permissions, blast.permissions_cap),
            dependencies: reached.min(blast.dependencies_cap).into(),
            resource_limit_credit: credit.min(blast.credit_cap.into()),
        }
    }

    fn containment(&self, score: u32, profile: &Profile, dependencies: usize) -> Speed {
        let from = &self.settings.blast.containment;
        let unbounded = score >= from.slow_without_limits && !profile.has_limits;
        if dependencies >= from.slow_dependencies || unbounded {
            Speed::Slow
        } else if dependencies >= from.moderate_dependencies || score >= from.moderate {
            Speed::Moderate
        } else {
            Speed::Fast
        }
    }

    fn findings(&self, profile: &Profile, dependencies: &Dependencies) -> Vec<Cow<'static, str>> {
        let Dependencies { count, external, names, external_names } = *dependencies;
        let weights = &self.settings.permissions;
        let held = &profile.permissions;
        let heavy =
            permission::finding("high-impact permissions", held, |it| it.weight >= weights.severe)
                .or_else(|| {
                    permission::finding("sensitive permissions", held, |it| {
                        it.weight >= weights.notable
                    })
                });
        let exposure = if external > 0 {
            Some(naming(
                "reaches outside the organisation",
                external_names.iter().copied(),
                external,
            ))
        } else {
            permission::finding("may act outside the organisation", held, |it| {
                it.hits.meets(self.lists.external)
            })
        };
        let reach = (count > 0).then(|| {
            let noun = if count == 1 { "dependency" } else { "dependencies" };
            let lead = compact_str::format_compact!("{count} {noun}");
            naming(&lead, names.iter().copied(), count)
        });
        let limits = match (profile.has_limits, profile.limit_families) {
            (false, _) => "no resource limit is set",
            (true, 0) => "resource limits are set, but none of a kind that lowers the score",
            (true, _) => "resource limits are set",
        };
        let mut findings = Vec::with_capacity(4);
        findings.extend([heavy, exposure, reach].into_iter().flatten().map(Cow::Owned));
        findings.push(limits.into());
        findings
    }

    fn controls(&self, profile: &Profile, dependencies: usize, exposed: bool) -> [&'static str; 3] {
        let severe = self.settings.permissions.severe;
        [
            if profile.permissions.iter().any(|it| it.weight >= severe) {
                "move the high-impact permissions to a separate role"
            } else {
                "keep each permission as narrow as its task"
            },
            match dependencies {
                _ if exposed => "allow outbound traffic only to named destinations",
                2.. => "add points at which each dependency can be cut off",
                _ => "record who owns each dependency",
            },
            if profile.has_limits {
                "check that hitting a limit raises an alert"
            } else {
                "set limits on rate, budget, concurrency and time"
            },
        ]
    }
}

impl Factors {
    fn score(self) -> u32 {
        (self.permissions + self.dependencies).saturating_sub(self.resource_limit_credit).min(100)
    }
}
