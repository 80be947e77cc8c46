//! The event that a host writes to its hook's standard input.

use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use super::hosts::{HookStage, Host};
use crate::base::limits;
use crate::control::service::{Call, Json};
use crate::project::read_all;

/// Events that name a tool, but decide nothing that the event before the tool has not decided.
const IGNORED_TOOL_EVENTS: [&str; 3] = ["PermissionRequest", "PermissionDenied", "Notification"];
/// How much of an oversize event is read and discarded, so that the host's write does not fail.
const MAX_DISCARDED_BYTES: u64 = 256 << 20;

/// One event, of a kind that the hook acts on.
#[derive(Debug)]
pub(crate) struct HookEvent {
    pub host: Host,
    pub stage: HookStage,
    pub(super) fields: EventFields,
}

/// The JSON of an event. Hosts add fields with each release, so unknown ones are ignored.
#[derive(Debug, Deserialize)]
#[serde(expecting = "struct HookEvent")]
pub(super) struct EventFields {
    pub hook_event_name: String,
    /// The host's id for the conversation.
    #[serde(rename = "session_id")]
    pub conversation: String,
    /// The subagent that the event comes from. It is absent or empty for the main agent.
    pub agent_id: Option<String>,
    cwd: Option<String>,
    /// The project's folder, where a host tells it apart from `cwd`.
    workspace_cwd: Option<String>,
    pub transcript_path: Option<String>,
    pub permission_mode: Option<String>,
    pub tool_name: Option<String>,
    pub tool_input: Option<Json>,
    pub tool_use_id: Option<String>,
    /// Whether the tool runs on another machine.
    tool_target_is_remote: Option<bool>,
    /// Whether the host only wants a verdict, and will run nothing.
    review_only: Option<bool>,
}

/// Why the hook's input is not a usable event.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EventError {
    #[error("the event can't be read: {0}")]
    Unreadable(#[source] io::Error),
    #[error("the input is not an event of {}: {source}", host.title())]
    Malformed { host: Host, source: serde_json::Error },
    #[error("`{name}` is not an event of {}", host.title())]
    UnknownToolEvent { host: Host, name: String },
}

impl HookEvent {
    /// Reads an event. Returns `None` for a kind of event that the hook has nothing to do with.
    pub fn read(host: Host, mut input: impl Read) -> Result<Option<Self>, EventError> {
        let text = match read_all(&mut input, limits::MAX_REQUEST_BYTES) {
            Ok(text) => text,
            Err(error) => {
                let _ = io::copy(&mut input.take(MAX_DISCARDED_BYTES), &mut io::sink());
                return Err(EventError::Unreadable(error));
            }
        };
        let fields: EventFields = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|source| EventError::Malformed { host, source })?;

        if let Some(stage) = host.stage_of(&fields.hook_event_name) {
            return Ok(Some(Self { host, stage, fields }));
        }

        // An unknown event that names a tool may be another host's event before a tool. Ignoring it
        // would let that tool run unjudged.
        let name = fields.hook_event_name;
        if fields.tool_name.is_some() && !IGNORED_TOOL_EVENTS.contains(&name.as_str()) {
            return Err(EventError::UnknownToolEvent { host, name });
        }
        Ok(None)
    }

    /// The host's id for the conversation.
    pub fn conversation(&self) -> &str {
        &self.fields.conversation
    }

    /// The id of the subagent that the event comes from, or `None` for the main agent.
    pub(super) fn subagent(&self) -> Option<&str> {
        self.fields.agent_id.as_deref().filter(|id| !id.is_empty())
    }

    /// Whether the event's paths are on this machine.
    pub(super) fn is_local(&self) -> bool {
        self.fields.tool_target_is_remote != Some(true)
    }

    /// Whether the host only wants a verdict, and will run nothing.
    pub(super) fn is_review_only(&self) -> bool {
        self.fields.review_only == Some(true)
    }

    /// The workspace for a session that begins with this event.
    pub(super) fn workspace(&self) -> io::Result<String> {
        self.resolve_folder(self.fields.workspace_cwd.as_deref().or(self.fields.cwd.as_deref()))
    }

    /// The tool call that the event is about. `home` is the folder that `~` stands for.
    pub(super) fn to_call(&self, home: Option<String>) -> io::Result<Call> {
        let missing = |field| io::Error::other(format!("the event has no `{field}`"));
        let tool = self.fields.tool_name.as_ref().ok_or_else(|| missing("tool_name"))?;
        let args = self.fields.tool_input.clone().ok_or_else(|| missing("tool_input"))?;

        let cwd = self.resolve_folder(self.fields.cwd.as_deref())?;
        Ok(Call { cwd: Some(cwd), home, ..Call::new(tool, args) })
    }

    /// Follows the symbolic links in a working folder, because a process that starts in a link is
    /// really in the link's target. A folder that is not on this machine stays as it is written.
    fn resolve_folder(&self, folder: Option<&str>) -> io::Result<String> {
        let Some(folder) = folder.filter(|folder| folder.starts_with('/')) else {
            return Err(io::Error::other("the event has no absolute `cwd`"));
        };

        if self.is_local()
            && let Ok(real_path) = Path::new(folder).canonicalize()
        {
            let not_text =
                |_| io::Error::other("the event's `cwd` leads to a name that is not text");
            return real_path.into_os_string().into_string().map_err(not_text);
        }
        Ok(folder.to_owned())
    }
}
