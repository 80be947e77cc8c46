//! `opgate token` manages the bearer tokens with which clients authenticate to `opgate serve`.

use std::io::Write;
use std::process::ExitCode;

use serde::Serialize;

use super::live::{StoreArgs, enclosing_session};
use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliError, CliResult};
use crate::base::diagnostic::printable;
use crate::control::service::{Service, Token};

/// Create, list and revoke the tokens that give access to `opgate serve`
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    subcommand: TokenSubcommand,
    /// The output format
    #[arg(long, value_enum, default_value_t, global = true)]
    format: OutputFormat,
    #[command(flatten)]
    store_args: StoreArgs,
}

const EXAMPLE: &str = "Example:
  opgate token make ana --role operator > ana.token
  opgate token make ci --role agent --lane auth
  opgate token revoke ci

This command always opens the store directly, and never goes through a server.";

#[derive(clap::Subcommand)]
enum TokenSubcommand {
    /// Create a token and print its secret, which is shown only this once
    #[command(after_help = "Example:\n  opgate token make ci --role agent --lane auth")]
    Make {
        /// The name of the token's holder, as policies and the log see it
        name: String,
        /// The holder's role in the policy; an untrusted role can access only the sessions that it
        /// starts
        #[arg(long, required_unless_present = "session")]
        role: Option<String>,
        /// Limit the token to the sessions in this lane
        #[arg(long)]
        lane: Option<String>,
        /// Limit the token to this session and its descendants; without --role, the holder acts as
        /// the session's agent
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Add the holder to this group, which policies see in `sender.groups`; can be repeated
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
    },
    /// List the tokens
    #[command(after_help = "Example:\n  opgate token list --format json")]
    List,
    /// Revoke a token, and any session tokens that were issued with it
    #[command(after_help = "Example:\n  opgate token revoke ci")]
    Revoke {
        /// The token's name
        name: String,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("this runs as the agent of `{session}`, which keeps no tokens")]
struct InsideSessionError {
    session: String,
}

/// The JSON output of `opgate token make`.
#[derive(Serialize)]
struct MakeTokenReport {
    name: String,
    #[serde(rename = "token")]
    secret: String,
}

/// The JSON output of `opgate token revoke`.
#[derive(Serialize)]
struct RevokeTokenReport<'a> {
    /// The token's name.
    revoked: &'a str,
}

pub(super) fn run(args: Args, _: &GlobalArgs) -> CliResult {
    // An agent that could make tokens could give itself any role.
    if let Some(session) = enclosing_session() {
        return Err(InsideSessionError { session }.into());
    }
    let service = Service::open(args.store_args.location()?)?;

    let mut out = output::styled_stdout();
    match args.subcommand {
        TokenSubcommand::Make { name, role, lane, session, groups } => {
            let token = Token { name, role, lane, session, groups, ..Token::default() };
            make_token(&mut out, &service, token, args.format)?;
        }
        TokenSubcommand::List => list_tokens(&mut out, &service, args.format)?,
        TokenSubcommand::Revoke { name } => revoke_token(&mut out, &service, &name, args.format)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn make_token(
    out: &mut impl Write,
    service: &Service,
    token: Token,
    format: OutputFormat,
) -> Result<(), CliError> {
    let name = token.name.clone();
    let secret = service.make_token(token)?;

    match format {
        OutputFormat::Text => writeln!(out, "{secret}")?,
        OutputFormat::Json => output::write_json_line(out, &MakeTokenReport { name, secret })?,
    }
    Ok(())
}

fn list_tokens(
    out: &mut impl Write,
    service: &Service,
    format: OutputFormat,
) -> Result<(), CliError> {
    let tokens = service.tokens()?;

    match format {
        OutputFormat::Text => {
            let headings = ["NAME", "ROLE", "LANE", "SESSION", "GROUPS", "MADE"];
            let rows: Vec<_> = tokens.into_iter().map(table_row).collect();
            output::write_table(out, &headings, &rows)?;
        }
        OutputFormat::Json => output::write_json_line(out, &tokens)?,
    }
    Ok(())
}

fn table_row(token: Token) -> Vec<String> {
    vec![
        token.name,
        token.role.unwrap_or_default(),
        token.lane.unwrap_or_default(),
        token.session.unwrap_or_default(),
        token.groups.join(","),
        format!("{:.0}", token.created),
    ]
}

fn revoke_token(
    out: &mut impl Write,
    service: &Service,
    name: &str,
    format: OutputFormat,
) -> Result<(), CliError> {
    service.revoke_token(name)?;

    match format {
        OutputFormat::Text => writeln!(out, "revoked {}", printable(name))?,
        OutputFormat::Json => output::write_json_line(out, &RevokeTokenReport { revoked: name })?,
    }
    Ok(())
}
