//! The resilience pipeline: blast radius, then kill paths, then a verdict on the two.

use compact_str::CompactString;
use jiff::civil::Date;
use jiter::JsonValue;
use serde::{Deserialize, Serialize};

use super::input::{self, Field, Texts};
use super::{BlastRadius, Dependencies, KillPathScore, PipelineStage, Scorer, StageError, labels};
use crate::topology::Level;

/// The answer for one described service.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "pipeline_status", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum ServiceAudit {
    /// The description was scored.
    Ok(Resilience),
    /// It was invalid, and has no score.
    Degraded(StageError),
}

/// A service's risk, set against its means of being stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resilience {
    /// The service.
    pub service_name: CompactString,
    /// Whether the kill paths are enough for the risk.
    pub resilience_verdict: ResilienceVerdict,
    /// What it could damage.
    pub blast_radius: BlastRadius,
    /// How it can be stopped.
    pub kill_path: KillPathScore,
}

/// Whether a service's kill paths are enough for its risk, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum ResilienceVerdict {
    Adequate,
    Partial,
    AtRisk,
    Inadequate,
}
labels!(ResilienceVerdict {
    Adequate => "adequate",
    Partial => "partial",
    AtRisk => "at-risk",
    Inadequate => "inadequate",
});

impl ServiceAudit {
    /// Whether a deployment may go ahead on this answer.
    pub fn passes(&self) -> bool {
        matches!(self, Self::Ok(report) if report.resilience_verdict.passes())
    }
}

impl ResilienceVerdict {
    /// Whether a deployment may go ahead on this verdict.
    pub fn passes(self) -> bool {
        self <= Self::Partial
    }
}

impl Scorer {
    /// Audits the service that one JSON object describes.
    pub fn audit(&self, json: &[u8], today: Date) -> ServiceAudit {
        self.resilience(json, today).map_or_else(ServiceAudit::Degraded, ServiceAudit::Ok)
    }

    /// The verdict for a risk score, with `coverage` of the four kill paths.
    pub(crate) fn verdict(&self, risk_score: u32, coverage: usize) -> ResilienceVerdict {
        let row = self.settings.resilience.get_ref().iter().rfind(|row| row.from <= risk_score);
        let verdict = row.and_then(|row| row.verdicts.get(coverage));
        verdict.copied().unwrap_or(ResilienceVerdict::Inadequate)
    }

    fn resilience(&self, json: &[u8], today: Date) -> Result<Resilience, StageError> {
        const FIELDS: [&str; 6] = [
            "service_name",
            "permissions",
            "dependencies",
            "resource_limits",
            "capabilities",
            "last_tested",
        ];
        let in_blast = |reason| PipelineStage::BlastRadius.failed(reason);
        let description = input::parse(json).map_err(in_blast)?;
        let [name, permissions, dependencies, limits, capabilities, tested] =
            input::fields(&description, FIELDS).map_err(in_blast)?;
        let service_name = name.text().map_err(in_blast)?.into();
        let blast_radius =
            self.described_blast(permissions, dependencies, limits).map_err(in_blast)?;
        let kill_path = self
            .described_kill_path(capabilities, tested, today)
            .map_err(|reason| PipelineStage::KillPath.failed(reason))?;
        let resilience_verdict = self.verdict(blast_radius.risk_score, kill_path.coverage_score);
        Ok(Resilience { service_name, resilience_verdict, blast_radius, kill_path })
    }

    fn described_blast(
        &self,
        permissions: Field,
        dependencies: Field,
        limits: Field,
    ) -> Result<BlastRadius, String> {
        let permissions = permissions.list()?;
        let names = dependencies.optional_list()?;
        let limits = limits.members()?.filter(|(_, value)| match value {
            JsonValue::Null | JsonValue::Bool(false) => false,
            JsonValue::Str(text) => self.is_limit(text),
            _ => true,
        });
        let profile = self.profile(permissions, limits.map(|(key, _)| key));
        let external: Texts = names.iter().copied().filter(|it| self.is_external(it)).collect();
        let dependencies = Dependencies {
            count: names.len(),
            external: external.len(),
            names: &names,
            external_names: &external,
        };
        Ok(self.blast_radius(&profile, &dependencies))
    }

    fn described_kill_path(
        &self,
        capabilities: Field,
        tested: Field,
        today: Date,
    ) -> Result<KillPathScore, String> {
        let mut present = [false; Level::ALL.len()];
        for (key, how) in capabilities.members()? {
            if let Some(level) = Level::ALL.iter().position(|level| level.name() == key) {
                present[level] = matches!(how, JsonValue::Str(how) if !self.is_placeholder(how));
            }
        }
        Ok(self.kill_path(present, tested.days_before(today)?))
    }
}
