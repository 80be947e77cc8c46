//! `opgate lsp`, a server of the Language Server Protocol for policy files.
//!
//! An editor starts it, and sends it the text of each open file. `server` runs the message loop,
//! and keeps those texts in `documents`. After each change, `diagnostics` checks the policies
//! again. `requests` answers the editor's questions, for which `symbols` and `cursor` work out what
//! the word under the cursor means.

mod cursor;
mod diagnostics;
mod documents;
mod positions;
mod requests;
mod server;
mod symbols;

use super::options::GlobalArgs;
use super::output::{self, CliResult};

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

pub(super) fn run(_: Args, _: &GlobalArgs) -> CliResult {
    // The protocol asks for a failing status if the editor leaves without a `shutdown` request.
    let ending = server::serve()?;
    Ok(output::exit_code(ending == server::Ending::ShutDown))
}
