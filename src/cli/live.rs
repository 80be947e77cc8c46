//! The options that live commands share.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use super::options::{Global, cwd_and_home};
use super::output::Failure;
use crate::base::value::duration;
use crate::control::service::{NewSession, Principal, Selector, Service};
use crate::engine::policy::Policy;
use crate::project;

/// Names the store.
pub(super) const STORE: &str = "OPGATE_STORE";
/// Set for all that runs as a session's agent, to the session's id.
pub(super) const SESSION: &str = "OPGATE_SESSION";

/// Names the server.
pub(super) const SERVER: &str = "OPGATE_SERVER";
/// Holds the token for it, or else names the file that does.
const TOKEN: &str = "OPGATE_TOKEN";
const TOKEN_FILE: &str = "OPGATE_TOKEN_FILE";

/// Where the store is.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Location {
    /// A SQLite file or a postgres:// URL [default: $OPGATE_STORE, else opgate/store.db in your state
    /// folder]
    #[arg(long, global = true, value_name = "FILE|URL")]
    store: Option<String>,
}

/// Where the sessions are.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Live {
    #[command(flatten)]
    location: Location,
    /// Go through this `opgate serve` [default: $OPGATE_SERVER]
    #[arg(long, global = true, value_name = "URL", conflicts_with = "store")]
    server: Option<String>,
    /// The file that holds the server's token [default: $OPGATE_TOKEN itself, else $OPGATE_TOKEN_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

/// Where a new session stands among the others.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Placement {
    /// The session's id [default: a new one]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Its lane
    #[arg(long)]
    pub lane: Option<String>,
    /// Its wave
    #[arg(long)]
    pub wave: Option<String>,
    /// A label for it; give this once for each
    #[arg(long = "label", value_name = "LABEL")]
    pub labels: Vec<String>,
    /// The session whose budget it draws on [default: the one that this runs in]
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
}

/// Which sessions are meant.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Selection {
    /// The sessions of this lane
    #[arg(long)]
    lane: Option<String>,
    /// The sessions of this wave
    #[arg(long)]
    wave: Option<String>,
    /// The sessions with this label; given again, with both
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
}

impl Location {
    /// The store's URL, or the absolute path of its file.
    pub fn store(&self) -> Result<String, Failure> {
        let path = match self.store.clone().or_else(|| variable(STORE)) {
            Some(url) if url.contains("://") => return Ok(url),
            Some(given) => std::path::absolute(given)?,
            None => {
                let folders = etcetera::choose_base_strategy()?;
                folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("opgate/store.db")
            }
        };
        Ok(path.into_os_string().into_string().map_err(|_| "the store's path is not UTF-8")?)
    }
}

impl Live {
    /// Whether the policy is the server's, since nobody has chosen another.
    pub fn defers_to_server(&self, global: &Global) -> Result<bool, crate::project::Error> {
        Ok(self.server().is_some() && !global.has_policy()?)
    }

    /// The server's URL, if the sessions are behind one. An option goes before a variable.
    pub fn server(&self) -> Option<String> {
        let inherited = || variable(SERVER).filter(|_| self.location.store.is_none());
        self.server.clone().or_else(inherited).filter(|url| !url.is_empty())
    }

    fn token(&self) -> Result<String, Failure> {
        let file = match (&self.token_file, variable(TOKEN)) {
            (None, Some(token)) => return Ok(token.trim().to_owned()),
            (given, _) => given.clone().or_else(|| variable(TOKEN_FILE).map(PathBuf::from)),
        };
        let file = file.ok_or("a server needs a token: set OPGATE_TOKEN, or give --token-file")?;
        Ok(project::read_text(&file, 4 << 10)?.trim_start_matches('\u{feff}').trim().to_owned())
    }

    /// The plane, as the token's holder, or on a store as the user in the role `operator`.
    pub fn service(&self) -> Result<Service, Failure> {
        Ok(match self.server() {
            Some(url) => Service::connect(&url, &self.token()?)?,
            None => {
                Service::open(self.location.store()?)?.acting_as(Principal::new(user(), "operator"))
            }
        })
    }

    /// The plane, for one who changes sessions: the user in `role`, or within a session its agent.
    pub fn sender(&self, role: Option<&str>) -> Result<Service, Failure> {
        let session = enclosing_session();
        if let (Some(session), Some(_)) = (&session, role) {
            let why = format!("this runs as the agent of `{session}`, and can take no other role");
            return Err(why.into());
        }
        let service = self.service()?;
        let own = service.principal().clone();
        Ok(service.acting_as(match session {
            Some(session) => Principal::agent(&session),
            None => Principal { role: role.map(str::to_owned).or(own.role), ..own },
        }))
    }

    /// What to set for a process, so that its own live commands reach the same sessions. It gets
    /// none of this process's tokens.
    pub fn environment(&self) -> Result<Vec<(&'static str, OsString)>, Failure> {
        let (name, place) = match self.server() {
            Some(url) => (SERVER, url),
            None => (STORE, self.location.store()?),
        };
        let others = [STORE, SERVER, TOKEN, TOKEN_FILE].into_iter().filter(|other| *other != name);
        let cleared = others.filter(|other| variable(other).is_some());
        Ok(cleared.map(|other| (other, OsString::new())).chain([(name, place.into())]).collect())
    }

    /// The same, for the agent of `session`. Behind a server it gets a token of its own.
    pub fn environment_of(&self, session: &str) -> Result<Vec<(&'static str, OsString)>, Failure> {
        let mut environment = self.environment()?;
        if self.server().is_some() {
            environment.push((TOKEN, self.service()?.issue_token(session)?.into()));
        }
        environment.push((SESSION, session.into()));
        Ok(environment)
    }
}

impl Placement {
    /// A session in this place, under `policy`, that begins in the working folder.
    pub fn session(self, global: &Global, policy: Policy) -> NewSession {
        let (workspace, _) = cwd_and_home();
        NewSession {
            id: self.session,
            parent: self.parent.or_else(enclosing_session),
            lane: self.lane,
            wave: self.wave,
            labels: self.labels,
            own_files: global.own_files(&policy),
            root: workspace.clone(),
            workspace,
            ..NewSession::new(policy)
        }
    }
}

impl From<Selection> for Selector {
    fn from(Selection { lane, wave, labels }: Selection) -> Self {
        Self { lane, wave, labels, parent: None }
    }
}

/// The session whose agent started this process.
pub(super) fn enclosing_session() -> Option<String> {
    variable(SESSION)
}

/// One that is empty is not set.
fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|it| !it.is_empty()).map(|it| it.to_string_lossy().into_owned())
}

fn user() -> String {
    let named = env::var("USER").ok().filter(|name| !name.is_empty());
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

/// Reads an option such as `--timeout 90s`.
pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let millis = duration::parse(text).and_then(|millis| millis.try_into().ok());
    millis.map(Duration::from_millis).ok_or(duration::ADVICE)
}

/// A length of time in its two largest units, such as `4m12s`.
pub(super) fn roughly(millis: i64) -> String {
    let unit = [(86_400_000, 3_600_000), (3_600_000, 60_000)]
        .into_iter()
        .find(|(least, _)| millis >= *least);
    let unit = unit.map_or(1_000, |(_, unit)| unit);
    duration::format(millis.max(0) / unit * unit)
}
