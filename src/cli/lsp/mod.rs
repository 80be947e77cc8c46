//! `opgate lsp`.

mod diagnostics;
mod documents;
mod server;
mod symbols;

use super::options::Global;
use super::output::{self, Outcome};

/// Serve an editor: diagnostics while typing, formatting, hover, definitions and completion
#[derive(clap::Args)]
#[command(
    after_help = "Example, in Neovim:\n  vim.lsp.start({ name = 'opgate', cmd = { 'opgate', 'lsp' } })"
)]
pub(super) struct Args {
    /// Some editors pass this. Standard input and output are the only transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub(super) fn run(_: Args, _: &Global) -> Outcome {
    Ok(output::status(server::serve()?))
}
