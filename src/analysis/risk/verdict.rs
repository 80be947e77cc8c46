//! The verdict of a service's audit. The settings say which risk and coverage give which verdict.

use serde::Deserialize;

use crate::topology::impl_names;

/// Whether a service's kill paths are enough for its risk, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResilienceVerdict {
    /// They are enough.
    Adequate,
    /// They could be better, but a deployment may go ahead.
    Partial,
    /// They are too few for the risk, so a deployment should not go ahead.
    AtRisk,
    /// They are far too few.
    Inadequate,
}

impl_names!(ResilienceVerdict {
    Adequate => "adequate",
    Partial => "partial",
    AtRisk => "at-risk",
    Inadequate => "inadequate",
});

impl ResilienceVerdict {
    /// Whether a deployment may go ahead on this verdict.
    pub fn passes(self) -> bool {
        self <= Self::Partial
    }
}
