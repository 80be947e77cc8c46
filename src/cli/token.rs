//! `opgate token`.

use super::options::Global;
use super::output::Outcome;

/// Not built yet
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args, _: &Global) -> Outcome {
    Err("this command is not built yet".into())
}
