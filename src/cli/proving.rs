//! What the commands that prove a policy's requirements take.

use std::path::PathBuf;

use jiff::civil::Date;

use super::govern::RiskArgs;
use super::options::Global;
use crate::analysis::check::{CheckOptions, DatedSystem, Limits};
use crate::analysis::reach::System;
use crate::analysis::risk::Scorer;
use crate::base::limits;
use crate::project;
use crate::topology::import::compose;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct ProofArgs {
    /// The topology, or Compose project, that the policy governs [default: that of opgate.toml]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    #[command(flatten)]
    risk: RiskArgs,
    /// Past so many reachable states, a requirement is `unknown`
    #[arg(long, value_name = "N", default_value_t = limits::MAX_GRAPH_STATES)]
    max_states: usize,
}

/// What [`ProofArgs`] name, read from disk.
pub(super) struct Grounds {
    scored: Option<(System, Scorer)>,
    today: Date,
    max_states: usize,
}

impl ProofArgs {
    pub fn load(&self, global: &Global) -> Result<Grounds, project::Error> {
        let today = global.today();
        let load = |file| -> Result<_, project::Error> {
            let system =
                project::topology::load(&[file], &compose::ImportOptions::default(), today)?;
            Ok((system, self.risk.scorer(global)?))
        };
        let scored = global.topology(self.topology.clone())?.map(load).transpose()?;
        Ok(Grounds { scored, today, max_states: self.max_states })
    }
}

impl Grounds {
    pub fn system(&self) -> Option<&System> {
        self.scored.as_ref().map(|(system, _)| system)
    }

    pub fn options(&self) -> CheckOptions<'_> {
        let today = self.today;
        CheckOptions {
            limits: Limits { max_states: self.max_states, progress: None },
            subject: self.scored.as_ref().map(|(system, scorer)| DatedSystem {
                system,
                scorer,
                today,
            }),
        }
    }
}
