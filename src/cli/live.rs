//! The options that live commands share.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use super::options::{Global, cwd_and_home};
use super::output::Failure;
use crate::policy::Policy;
use crate::service::{NewSession, Principal, Selector, Service};
use crate::value::duration;

/// Names the store.
pub(super) const STORE: &str = "OPGATE_STORE";
/// Set for all that runs as a session's agent, to the session's id.
pub(super) const SESSION: &str = "OPGATE_SESSION";

/// Where the sessions are.
#[derive(clap::Args, Debug)]
#[command(about = None, long_about = None)]
pub(super) struct Live {
    /// The store's SQLite file [default: opgate/store.db in your state folder]
    #[arg(long, env = STORE, global = true, value_name = "FILE")]
    store: Option<PathBuf>,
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

impl Live {
    /// The absolute path of the store.
    pub fn path(&self) -> Result<PathBuf, Failure> {
        if let Some(given) = &self.store {
            return Ok(std::path::absolute(given)?);
        }
        let folders = etcetera::choose_base_strategy()?;
        Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("opgate/store.db"))
    }

    /// The plane, as the user in the role `operator`.
    pub fn service(&self) -> Result<Service, Failure> {
        Ok(Service::open(self.path()?)?.acting_as(Principal::new(user(), "operator")))
    }

    /// The plane, for one who changes sessions: the user in `role`, or within a session its agent.
    pub fn sender(&self, role: Option<&str>) -> Result<Service, Failure> {
        let by = match (enclosing_session(), role) {
            (Some(session), None) => Principal::agent(&session),
            (Some(session), Some(_)) => {
                return Err(format!(
                    "this runs as the agent of `{session}`, and can take no other role"
                )
                .into());
            }
            (None, role) => Principal::new(user(), role.unwrap_or("operator")),
        };
        Ok(self.service()?.acting_as(by))
    }

    /// What to set for a process, so that its own live commands reach the same sessions.
    pub fn environment(&self) -> Result<Vec<(&'static str, std::ffi::OsString)>, Failure> {
        Ok(vec![(STORE, self.path()?.into())])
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
    env::var_os(SESSION).filter(|id| !id.is_empty()).map(|id| id.to_string_lossy().into_owned())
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
