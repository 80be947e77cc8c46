//! Remembering the calls that the hook refused, in order to notice a host that runs one all the
//! same.
//!
//! Each refused call is an empty file, `refused/CONVERSATION/CALL` in the hook's state folder,
//! where both names are digests. The store would not do: a call is also refused when the store
//! can't be reached, and an agent's token can't read the log.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::event::HookEvent;
use crate::control::plane::sha256_hex;

/// The file that marks one event's call as refused.
///
/// A marker only ever leads to a warning, so its methods ignore errors rather than fail the hook.
pub(crate) struct RefusalMarker {
    conversation_folder: PathBuf,
    file: PathBuf,
}

impl RefusalMarker {
    /// Works out the marker's path. The events before and after one call get the same path.
    pub fn new(state_folder: &Path, event: &HookEvent) -> Self {
        let fields = &event.fields;
        let call_identity = match &fields.tool_use_id {
            Some(id) => json!([fields.agent_id, id]),
            None => {
                // A host may order the arguments' keys differently in the two events.
                let mut args = fields.tool_input.as_ref().map(|args| args.value());
                if let Some(args) = &mut args {
                    args.sort_all_objects();
                }
                json!([fields.agent_id, fields.tool_name, args])
            }
        };

        let conversation_folder =
            state_folder.join("refused").join(sha256_hex(event.conversation()));
        let file = conversation_folder.join(sha256_hex(&call_identity.to_string()));
        Self { conversation_folder, file }
    }

    pub fn create(&self) {
        if DirBuilder::new().recursive(true).mode(0o700).create(&self.conversation_folder).is_ok() {
            let _ = fs::write(&self.file, "");
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.file.exists()
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(&self.file);
    }

    /// Removes the markers of all the conversation's calls.
    pub(super) fn remove_all_of_conversation(&self) {
        let _ = fs::remove_dir_all(&self.conversation_folder);
    }
}
