//! What a host writes to its hook.

use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use super::{HookStage, Host};
use crate::base::limits;
use crate::control::service::{Call, Json};
use crate::project::read_all;

/// Events that name a tool, and that decide nothing which the event before the tool has not.
const BYSTANDERS: [&str; 3] = ["PermissionRequest", "PermissionDenied", "Notification"];
/// How much of an oversize event is read and dropped, so that the host's write doesn't fail.
const MOST_DROPPED: u64 = 256 << 20;

/// One event. Hosts add fields with each release, so the unknown ones are ignored.
#[derive(Debug, Deserialize)]
pub(crate) struct HookEvent {
    #[serde(rename = "hook_event_name")]
    pub(super) name: String,
    #[serde(rename = "session_id")]
    pub conversation: String,
    #[serde(rename = "agent_id")]
    pub(super) agent: Option<String>,
    cwd: Option<String>,
    workspace_cwd: Option<String>,
    pub(super) transcript_path: Option<String>,
    pub(super) permission_mode: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) tool_input: Option<Json>,
    pub(super) tool_use_id: Option<String>,
    tool_target_is_remote: Option<bool>,
    /// Nothing will run.
    pub(super) review_only: Option<bool>,
}

impl HookEvent {
    /// Reads an event, unless it is of a kind that the hook has no business with.
    pub fn read(host: Host, mut input: impl Read) -> Result<Option<(HookStage, Self)>, String> {
        let text = read_all(&mut input, limits::MAX_REQUEST_BYTES).map_err(|why| {
            let _ = io::copy(&mut input.take(MOST_DROPPED), &mut io::sink());
            format!("the event can't be read: {why}")
        })?;
        let event: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|why| format!("the input is not an event of {}: {why}", host.title()))?;
        match host.stage(&event.name) {
            Some(stage) => Ok(Some((stage, event))),
            None if event.tool_name.is_none() || BYSTANDERS.contains(&&*event.name) => Ok(None),
            None => Err(format!("`{}` is not an event of {}", event.name, host.title())),
        }
    }

    /// The folder in which a session that begins with this event works.
    pub(super) fn workspace(&self) -> io::Result<String> {
        self.real(self.workspace_cwd.as_ref().or(self.cwd.as_ref()))
    }

    /// The call, as yet without a look at the disk.
    pub(super) fn call(&self, home: Option<String>) -> io::Result<Call> {
        let lacks = |field| io::Error::other(format!("the event has no `{field}`"));
        let tool = self.tool_name.as_ref().ok_or_else(|| lacks("tool_name"))?;
        let args = self.tool_input.clone().ok_or_else(|| lacks("tool_input"))?;
        Ok(Call { cwd: Some(self.real(self.cwd.as_ref())?), home, ..Call::new(tool, args) })
    }

    /// Whether its paths are this machine's.
    pub(super) fn is_local(&self) -> bool {
        self.tool_target_is_remote != Some(true)
    }

    /// A process that starts in a link is in the link's target.
    fn real(&self, folder: Option<&String>) -> io::Result<String> {
        let folder = folder.filter(|folder| folder.starts_with('/'));
        let folder = folder.ok_or_else(|| io::Error::other("the event has no absolute `cwd`"))?;
        let real = self.is_local().then(|| Path::new(folder).canonicalize().ok()).flatten();
        real.map_or(Ok(folder.clone()), |real| real.into_os_string().into_string())
            .map_err(|_| io::Error::other("the event's `cwd` leads to a name that is not text"))
    }
}
