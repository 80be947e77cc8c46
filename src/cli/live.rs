//! The options of the commands that work on running sessions.
//!
//! Sessions live in a store, which is a SQLite file or a PostgreSQL database. A command either
//! opens the store itself, or goes through `opgate serve` with a token. Both can also be set by
//! environment variables, which is how an agent's process inherits them from `opgate run`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use super::options::{BYTE_ORDER_MARK, GlobalArgs, cwd_and_home};
use super::output::CliError;
use crate::base::value::duration;
use crate::control::service::{NewSession, Principal, Selector, Service};
use crate::engine::policy::Policy;
use crate::project;

/// The environment variable that holds the store's path or URL.
pub(super) const STORE_VARIABLE: &str = "OPGATE_STORE";
/// The environment variable that holds the server's URL.
pub(super) const SERVER_VARIABLE: &str = "OPGATE_SERVER";
/// The environment variable that holds the session's id in every process of a session's agent.
pub(super) const SESSION_VARIABLE: &str = "OPGATE_SESSION";
/// The environment variable that holds the token for the server.
const TOKEN_VARIABLE: &str = "OPGATE_TOKEN";
/// The environment variable that names a file with the token in it.
const TOKEN_FILE_VARIABLE: &str = "OPGATE_TOKEN_FILE";

const MAX_TOKEN_FILE_BYTES: usize = 4 * 1024;

/// The options that say how to reach the sessions: in a store, or through a server.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct ConnectionArgs {
    #[command(flatten)]
    store_args: StoreArgs,
    /// Connect to the `opgate serve` at this URL instead of opening the store [default:
    /// $OPGATE_SERVER]
    #[arg(long, global = true, value_name = "URL", conflicts_with = "store")]
    server: Option<String>,
    /// Read the token for the server from this file [default: the token in $OPGATE_TOKEN, or else
    /// the file in $OPGATE_TOKEN_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

/// The option that says where the store is.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct StoreArgs {
    /// Where sessions are stored: a SQLite file or a postgres:// URL [default: $OPGATE_STORE, or
    /// else opgate/store.db in your state folder]
    #[arg(long, global = true, value_name = "FILE|URL")]
    store: Option<String>,
}

/// The options that name a new session and group it with others.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct NewSessionArgs {
    /// The session's id [default: a generated id]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Put the session in this lane, a named group of sessions that can be controlled together
    #[arg(long)]
    pub lane: Option<String>,
    /// Put the session in this wave, a second kind of group that is independent of lanes
    #[arg(long)]
    pub wave: Option<String>,
    /// Give the session this label; can be repeated
    #[arg(long = "label", value_name = "LABEL")]
    pub labels: Vec<String>,
    /// The parent session, whose budget the new session shares [default: the session that this
    /// command runs in]
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
}

/// The options that select a group of existing sessions.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct SelectorArgs {
    /// Select the sessions in this lane
    #[arg(long)]
    lane: Option<String>,
    /// Select the sessions in this wave
    #[arg(long)]
    wave: Option<String>,
    /// Select the sessions with this label; if repeated, a session must have every label
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
}

/// The reasons why the options give no way to reach the sessions.
#[derive(Debug, thiserror::Error)]
enum ConnectionArgsError {
    #[error("the store's path is not UTF-8")]
    StorePathNotUtf8,
    #[error("a server needs a token: set OPGATE_TOKEN, or give --token-file")]
    MissingToken,
    #[error("this runs as the agent of `{session}`, and can take no other role")]
    RoleInsideSession { session: String },
}

impl ConnectionArgs {
    /// Returns the server's URL, or `None` if the command should open the store itself.
    ///
    /// Options override environment variables, so `--store` makes it ignore `$OPGATE_SERVER`.
    pub fn server_url(&self) -> Option<String> {
        match &self.server {
            Some(url) if url.is_empty() => None,
            Some(url) => Some(url.clone()),
            None if self.store_args.store.is_some() => None,
            None => non_empty_variable(SERVER_VARIABLE),
        }
    }

    /// Returns whether the server's policy applies, because there is a server and the user chose
    /// no other policy.
    pub fn uses_server_policy(&self, global: &GlobalArgs) -> Result<bool, project::Error> {
        Ok(self.server_url().is_some() && !global.has_policy()?)
    }

    /// Connects to the sessions. Through a server, the caller is whoever holds the token. On a
    /// store, the caller is the operating system's user, in the role `operator`.
    pub fn connect(&self) -> Result<Service, CliError> {
        if let Some(url) = self.server_url() {
            return Ok(Service::connect(&url, &self.read_token()?)?);
        }

        let service = Service::open(self.store_args.location()?)?;
        Ok(service.acting_as(Principal::new(user_name(), "operator")))
    }

    /// Connects in order to change sessions, as the user in `role`.
    ///
    /// A command that an agent runs inside its session always acts as that agent, and is refused
    /// if it asks for a role.
    pub fn connect_as_sender(&self, role: Option<&str>) -> Result<Service, CliError> {
        if let Some(session) = enclosing_session() {
            if role.is_some() {
                return Err(ConnectionArgsError::RoleInsideSession { session }.into());
            }
            return Ok(self.connect()?.acting_as(Principal::agent(&session)));
        }

        let service = self.connect()?;
        let mut principal = service.principal().clone();
        if let Some(role) = role {
            principal.role = Some(role.to_owned());
        }
        Ok(service.acting_as(principal))
    }

    /// Returns the environment variables that make a child process reach the same sessions.
    ///
    /// Any other connection variable that this process has is set to empty, which counts as unset.
    /// So the child never inherits this process's token.
    pub fn child_environment(&self) -> Result<Vec<(&'static str, OsString)>, CliError> {
        let (chosen_name, value) = match self.server_url() {
            Some(url) => (SERVER_VARIABLE, url),
            None => (STORE_VARIABLE, self.store_args.location()?),
        };

        let mut environment = Vec::new();
        for name in [STORE_VARIABLE, SERVER_VARIABLE, TOKEN_VARIABLE, TOKEN_FILE_VARIABLE] {
            if name != chosen_name && non_empty_variable(name).is_some() {
                environment.push((name, OsString::new()));
            }
        }
        environment.push((chosen_name, value.into()));
        Ok(environment)
    }

    /// Returns the environment variables for the agent of `session`: those of any child process,
    /// the session's id, and a token for that session if there is a server.
    pub fn agent_environment(
        &self,
        session: &str,
    ) -> Result<Vec<(&'static str, OsString)>, CliError> {
        let mut environment = self.child_environment()?;
        if self.server_url().is_some() {
            let token = self.connect()?.issue_token(session)?;
            environment.push((TOKEN_VARIABLE, token.into()));
        }
        environment.push((SESSION_VARIABLE, session.into()));
        Ok(environment)
    }

    /// Reads the token from the first that is set of `--token-file`, `$OPGATE_TOKEN` and
    /// `$OPGATE_TOKEN_FILE`.
    fn read_token(&self) -> Result<String, CliError> {
        let file = if let Some(file) = &self.token_file {
            file.clone()
        } else if let Some(token) = non_empty_variable(TOKEN_VARIABLE) {
            return Ok(token.trim().to_owned());
        } else if let Some(file) = non_empty_variable(TOKEN_FILE_VARIABLE) {
            PathBuf::from(file)
        } else {
            return Err(ConnectionArgsError::MissingToken.into());
        };

        let text = project::read_text(&file, MAX_TOKEN_FILE_BYTES)?;
        Ok(text.trim_start_matches(BYTE_ORDER_MARK).trim().to_owned())
    }
}

impl StoreArgs {
    /// Returns the store's URL, or the absolute path of its file.
    pub fn location(&self) -> Result<String, CliError> {
        let path = match self.store.clone().or_else(|| non_empty_variable(STORE_VARIABLE)) {
            Some(url) if url.contains("://") => return Ok(url),
            Some(path) => std::path::absolute(path)?,
            None => {
                let folders = etcetera::choose_base_strategy()?;
                let folder = folders.state_dir().unwrap_or_else(|| folders.data_dir());
                folder.join("opgate/store.db")
            }
        };

        let location = path.into_os_string().into_string();
        Ok(location.map_err(|_| ConnectionArgsError::StorePathNotUtf8)?)
    }
}

impl NewSessionArgs {
    /// Describes a new session under `policy`, whose workspace is the working folder.
    pub fn into_new_session(self, global: &GlobalArgs, policy: Policy) -> NewSession {
        let (cwd, _) = cwd_and_home();
        NewSession {
            id: self.session,
            parent: self.parent.or_else(enclosing_session),
            lane: self.lane,
            wave: self.wave,
            labels: self.labels,
            own_files: global.own_files(&policy),
            root: cwd.clone(),
            workspace: cwd,
            ..NewSession::new(policy)
        }
    }
}

impl From<SelectorArgs> for Selector {
    fn from(args: SelectorArgs) -> Self {
        Self { lane: args.lane, wave: args.wave, labels: args.labels, parent: None }
    }
}

/// Returns the id of the session whose agent started this process, if one did.
pub(super) fn enclosing_session() -> Option<String> {
    non_empty_variable(SESSION_VARIABLE)
}

/// Reads an environment variable, and treats an empty one as unset.
fn non_empty_variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?;
    if value.is_empty() {
        return None;
    }
    Some(value.to_string_lossy().into_owned())
}

/// Returns the name under which the log records the operating system's user.
fn user_name() -> String {
    match env::var("USER") {
        Ok(name) if !name.is_empty() => name,
        _ => format!("uid {}", rustix::process::getuid().as_raw()),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", duration::FORMAT_HINT)]
pub(super) struct DurationArgError;

/// Parses the value of an option such as `--timeout 90s`.
pub(super) fn parse_duration(text: &str) -> Result<Duration, DurationArgError> {
    let millis = duration::parse(text).ok_or(DurationArgError)?;
    let millis = u64::try_from(millis).map_err(|_| DurationArgError)?;
    Ok(Duration::from_millis(millis))
}
