//! The entry point for the fuzz target of the hook's two parsers.

use serde_json::json;

use super::event::HookEvent;
use super::hosts::Host;
use super::jsonc::{JsoncDocument, PathStep};
use crate::control::service::Call;

/// Reads `input` as an event of each host, and returns the calls that it holds. It also edits
/// `input` as a settings file, and checks that undoing the edit restores the settings.
pub fn hook_input(input: &[u8]) -> Vec<Call> {
    if let Ok(mut document) = JsoncDocument::parse(String::from_utf8_lossy(input).into_owned()) {
        let original = document.value().clone();
        let is_new_key = original.get("added").is_none();

        if is_new_key && document.append(&[], Some("added"), &json!([1])).is_ok() {
            assert_eq!(document.value()["added"], json!([1]));
            assert!(document.remove(&[PathStep::Key("added")]).is_ok());
            assert_eq!(*document.value(), original);
        }
    }

    let read_call = |host| HookEvent::read(host, input).ok()??.to_call(None).ok();
    Host::ALL.into_iter().filter_map(read_call).collect()
}
