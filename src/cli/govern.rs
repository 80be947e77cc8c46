//! `opgate govern`.

use super::options::Global;
use super::output::Outcome;

/// Not built yet
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args, _: &Global) -> Outcome {
    Err("this command is not built yet".into())
}

/// What the commands that score take.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct RiskArgs {
    /// Words, weights and thresholds to lay over std/risk.toml [default: those of opgate.toml]
    #[arg(long, value_name = "FILE")]
    risk: Option<std::path::PathBuf>,
}

impl RiskArgs {
    pub fn scorer(&self, global: &Global) -> Result<crate::risk::Scorer, crate::project::Error> {
        let file = match &self.risk {
            None => global.settings()?.risk,
            given => given.clone(),
        };
        let Some(file) = file else { return Ok(crate::risk::Scorer::standard()) };
        let text = crate::project::read_text(&file, crate::limits::FILE_BYTES)?;
        Ok(crate::risk::Scorer::with_overrides(&file.to_string_lossy(), &text)?)
    }
}
