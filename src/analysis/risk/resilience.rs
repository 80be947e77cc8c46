//! Audits a described service. It scores the service's blast radius and its kill paths, and then
//! gives a verdict on whether the kill paths are enough for that much risk.

use compact_str::CompactString;
use jiff::civil::Date;
use jiter::JsonValue;
use serde::Serialize;

use super::blast::{BlastRadius, DependencySummary};
use super::description::{self, DescriptionError, DescriptionField, TextList};
use super::kill_path::KillPathScore;
use super::scorer::Scorer;
use super::stage::{PipelineStage, StageError};
use super::verdict::ResilienceVerdict;
use crate::topology::KillLevel;

/// The result of auditing one described service.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "pipeline_status", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum ServiceAudit {
    /// The description was scored.
    Ok(ResilienceReport),
    /// The description was invalid, and has no score.
    Degraded(StageError),
}

/// A service's risk, set against the ways in which it can be stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ResilienceReport {
    /// The name that the description gives the service.
    pub service_name: CompactString,
    /// Whether the kill paths are enough for the risk.
    pub resilience_verdict: ResilienceVerdict,
    /// What the service could damage.
    pub blast_radius: BlastRadius,
    /// How the service can be stopped.
    pub kill_path: KillPathScore,
}

impl ServiceAudit {
    /// Whether a deployment may go ahead on this result. An invalid description never passes.
    pub fn passes(&self) -> bool {
        matches!(self, Self::Ok(report) if report.resilience_verdict.passes())
    }
}

impl Scorer {
    /// Audits the service that one JSON object describes.
    pub fn audit(&self, json: &[u8], today: Date) -> ServiceAudit {
        match self.try_audit(json, today) {
            Ok(report) => ServiceAudit::Ok(report),
            Err(error) => ServiceAudit::Degraded(error),
        }
    }

    /// The verdict for a service that has `risk_score`, and `coverage` of the four kill levels.
    pub(crate) fn resilience_verdict(&self, risk_score: u32, coverage: usize) -> ResilienceVerdict {
        // The rows rise, so the last one that the score reaches is the one that applies.
        let rows = self.settings.resilience.get_ref();
        let row = rows.iter().rfind(|row| row.from <= risk_score);

        let verdict = row.and_then(|row| row.verdicts.get(coverage));
        verdict.copied().unwrap_or(ResilienceVerdict::Inadequate)
    }

    fn try_audit(&self, json: &[u8], today: Date) -> Result<ResilienceReport, StageError> {
        const FIELD_NAMES: [&str; 6] = [
            "service_name",
            "permissions",
            "dependencies",
            "resource_limits",
            "capabilities",
            "last_tested",
        ];
        // The blast radius comes first, so that stage also answers for the description as a whole.
        let in_first_stage = |error: DescriptionError| error.in_stage(PipelineStage::BlastRadius);

        let parsed = description::parse_json(json).map_err(in_first_stage)?;
        let [name, permissions, dependencies, limits, capabilities, last_tested] =
            description::find_fields(&parsed, FIELD_NAMES).map_err(in_first_stage)?;
        let service_name = name.required_text().map_err(in_first_stage)?.into();

        let blast_radius =
            self.read_blast_radius(permissions, dependencies, limits).map_err(in_first_stage)?;
        let kill_path = self
            .read_kill_paths(capabilities, last_tested, today)
            .map_err(|error| error.in_stage(PipelineStage::KillPath))?;

        let resilience_verdict =
            self.resilience_verdict(blast_radius.risk_score, kill_path.coverage_score);
        Ok(ResilienceReport { service_name, resilience_verdict, blast_radius, kill_path })
    }

    /// Reads the fields that bear on the blast radius, and scores it.
    fn read_blast_radius(
        &self,
        permissions: DescriptionField,
        dependencies: DescriptionField,
        limits: DescriptionField,
    ) -> Result<BlastRadius, DescriptionError> {
        let permissions = permissions.required_list()?;
        let names = dependencies.optional_list()?;
        let real_limits = limits.entries()?.filter(|(_, value)| match value {
            JsonValue::Null | JsonValue::Bool(false) => false,
            JsonValue::Str(text) => self.is_real_limit(text),
            _ => true,
        });
        let profile = self.service_profile(permissions, real_limits.map(|(name, _)| name));

        let is_external =
            |name: &&str| self.lexicon.lists_matching(name).intersects(self.lists.external);
        let external_names: TextList = names.iter().copied().filter(is_external).collect();
        let dependencies = DependencySummary {
            count: names.len(),
            external_count: external_names.len(),
            names: &names,
            external_names: &external_names,
        };

        Ok(self.blast_radius(&profile, &dependencies))
    }

    /// Reads the fields that bear on the kill paths, and scores them.
    fn read_kill_paths(
        &self,
        capabilities: DescriptionField,
        last_tested: DescriptionField,
        today: Date,
    ) -> Result<KillPathScore, DescriptionError> {
        // A level counts only if the description says how it is done.
        let mut has_level = [false; KillLevel::ALL.len()];
        for (key, value) in capabilities.entries()? {
            if let Some(index) = KillLevel::ALL.iter().position(|level| level.name() == key) {
                has_level[index] =
                    matches!(value, JsonValue::Str(method) if !self.is_placeholder(method));
            }
        }

        Ok(self.score_kill_paths(has_level, last_tested.days_before(today)?))
    }
}
