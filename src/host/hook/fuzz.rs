//! The way in for `fuzz/`.

use serde_json::json;

use super::splice::Document;
use super::{Event, Host};
use crate::control::service::Call;

/// Reads `input` as each host's event, and gives the calls. It is also edited as a settings file.
pub fn hook_input(input: &[u8]) -> Vec<Call> {
    if let Ok(mut settings) = Document::new(String::from_utf8_lossy(input).into_owned()) {
        let before = settings.value();
        if before.get("added").is_none()
            && settings.append(&[], Some("added"), &json!([1])).is_some()
        {
            assert_eq!(settings.value()["added"], json!([1]));
            assert_eq!((settings.remove(&["added"]), settings.value()), (Some(()), before));
        }
    }
    let call = |host| Event::read(host, input).ok()??.1.call(None).ok();
    [Host::Claude, Host::Codex, Host::Gemini].into_iter().filter_map(call).collect()
}
