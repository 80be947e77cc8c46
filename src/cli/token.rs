//! `opgate token`.

use std::io::Write;

use super::live::{Location, enclosing_session};
use super::options::{Format, Global};
use super::output::{self, Outcome};
use crate::base::diagnostic::printable;
use crate::control::service::{Service, Token};

/// Make, list and revoke the tokens that `opgate serve` takes
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(subcommand)]
    task: Task,
    /// The form of the output
    #[arg(long, value_enum, default_value_t, global = true)]
    format: Format,
    #[command(flatten)]
    location: Location,
}

const EXAMPLE: &str = "Example:
  opgate token make ana --role operator > ana.token
  opgate token make ci --role agent --lane auth
  opgate token revoke ci

It works on the store itself, and never through a server.";

#[derive(clap::Subcommand)]
enum Task {
    /// Make a token, and print its secret, which can't be had again
    #[command(after_help = "Example:\n  opgate token make ci --role agent --lane auth")]
    Make {
        /// What records and policies call its holder
        name: String,
        /// One of the policy's roles; an untrusted one reaches only the sessions that it starts
        #[arg(long, required_unless_present = "session")]
        role: Option<String>,
        /// The only lane that it reaches
        #[arg(long)]
        lane: Option<String>,
        /// The only session that it reaches, with its descendants; with no role, as its agent
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// One of its holder's `sender.groups`; give this once for each
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
    },
    /// List the tokens
    #[command(after_help = "Example:\n  opgate token list --format json")]
    List,
    /// Revoke a token, and those that were issued with it for sessions
    #[command(after_help = "Example:\n  opgate token revoke ci")]
    Revoke {
        /// Its name
        name: String,
    },
}

pub(super) fn run(args: Args, _: &Global) -> Outcome {
    if let Some(session) = enclosing_session() {
        return Err(format!("this runs as the agent of `{session}`, which keeps no tokens").into());
    }
    let (service, mut out) = (Service::open(args.location.store()?)?, output::text());
    match (args.task, args.format) {
        (Task::Make { name, role, lane, session, groups }, format) => {
            let token =
                Token { name: name.clone(), role, lane, session, groups, ..Token::default() };
            let secret = service.make_token(token)?;
            match format {
                Format::Text => writeln!(out, "{secret}")?,
                Format::Json => {
                    output::json_line(
                        &mut out,
                        &serde_json::json!({ "name": name, "token": secret }),
                    )?;
                }
            }
        }
        (Task::List, Format::Json) => output::json_line(&mut out, &service.tokens()?)?,
        (Task::List, Format::Text) => {
            let rows: Vec<_> = service.tokens()?.into_iter().map(row).collect();
            output::table(&mut out, &["NAME", "ROLE", "LANE", "SESSION", "GROUPS", "MADE"], &rows)?;
        }
        (Task::Revoke { name }, format) => {
            service.revoke_token(&name)?;
            match format {
                Format::Text => writeln!(out, "revoked {}", printable(&name))?,
                Format::Json => {
                    output::json_line(&mut out, &serde_json::json!({ "revoked": name }))?
                }
            }
        }
    }
    out.flush()?;
    Ok(output::status(true))
}

fn row(Token { name, role, groups, lane, session, created }: Token) -> Vec<String> {
    let [role, lane, session] = [role, lane, session].map(Option::unwrap_or_default);
    vec![name, role, lane, session, groups.join(","), format!("{created:.0}")]
}
