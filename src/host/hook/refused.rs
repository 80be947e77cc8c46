//! The calls that were refused, so that one which ran all the same is known for a leak.
//!
//! Each is an empty file. They are kept out of the store, since a call is also refused when the
//! store can't be reached, and since an agent's token can't read the log.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{HookEvent, digest};

/// The place of one event's call among the refused ones. No failure here changes an answer.
pub(crate) struct Refused {
    conversation: PathBuf,
    call: PathBuf,
}

impl Refused {
    pub fn new(memory: &Path, event: &HookEvent) -> Self {
        let conversation = memory.join("refused").join(digest(&event.conversation));
        let call = match &event.tool_use_id {
            Some(id) => json!([event.agent, id]),
            None => {
                let mut args = event.tool_input.as_ref().map(|args| args.value());
                args.iter_mut().for_each(serde_json::Value::sort_all_objects);
                json!([event.agent, event.tool_name, args])
            }
        };
        Self { call: conversation.join(digest(&call.to_string())), conversation }
    }

    pub fn add(&self) {
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(&self.conversation);
        let _: io::Result<()> = folder.and_then(|()| fs::write(&self.call, ""));
    }

    pub(super) fn has(&self) -> bool {
        self.call.exists()
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(&self.call);
    }

    /// Forgets all of the conversation's.
    pub(super) fn clear(&self) {
        let _ = fs::remove_dir_all(&self.conversation);
    }
}
