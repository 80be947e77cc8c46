//! The options of the commands that prove a policy's requirements: `check`, `diff` and `serve`.
//!
//! A requirement about sessions is proved from the policy alone. A requirement about nodes also
//! needs a topology (the system that the agent runs in) and the settings that score its risk.

use std::path::PathBuf;

use jiff::civil::Date;

use super::govern::RiskArgs;
use super::options::GlobalArgs;
use crate::analysis::check::{CheckOptions, DatedSystem, ExploreLimits};
use crate::analysis::reach::System;
use crate::analysis::risk::Scorer;
use crate::base::limits;
use crate::project;
use crate::topology::import::compose;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct ProofArgs {
    /// The topology file or Compose project that describes the system [default: the topology in
    /// opgate.toml]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    #[command(flatten)]
    risk: RiskArgs,
    /// Explore at most this many states; a requirement that needs more is reported as `unknown`
    #[arg(long, value_name = "N", default_value_t = limits::MAX_GRAPH_STATES)]
    max_states: usize,
}

/// Everything that a proof needs besides the policy, with the files already read.
pub(super) struct ProofInputs {
    /// This is `None` if neither an option nor `opgate.toml` names a topology.
    topology: Option<ScoredSystem>,
    today: Date,
    max_states: usize,
}

/// A system, with the scorer that rates the risk of its nodes.
struct ScoredSystem {
    system: System,
    scorer: Scorer,
}

impl ProofArgs {
    /// Reads the files that the options name.
    pub fn load(&self, global: &GlobalArgs) -> Result<ProofInputs, project::Error> {
        let today = global.today();

        let mut topology = None;
        if let Some(path) = global.topology_path(self.topology.clone())? {
            let import_options = compose::ImportOptions::default();
            let system = project::topology::load(&[path], &import_options, today)?;
            let scorer = self.risk.scorer(global)?;
            topology = Some(ScoredSystem { system, scorer });
        }

        Ok(ProofInputs { topology, today, max_states: self.max_states })
    }
}

impl ProofInputs {
    pub fn system(&self) -> Option<&System> {
        self.topology.as_ref().map(|scored| &scored.system)
    }

    pub fn check_options(&self) -> CheckOptions<'_> {
        let subject = self.topology.as_ref().map(|scored| DatedSystem {
            system: &scored.system,
            scorer: &scored.scorer,
            today: self.today,
        });
        CheckOptions {
            limits: ExploreLimits { max_states: self.max_states, progress: None },
            system: subject,
        }
    }
}
