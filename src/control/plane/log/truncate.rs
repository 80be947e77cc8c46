//! Cutting a JSON value down to the size that a record keeps, while it stays valid JSON.

use serde_json::Value;

/// The levels of nesting that are kept. This is well within the 128 that `serde_json` reads back.
const MAX_DEPTH: usize = 72;
/// What each value counts for beside its text, so that a long list of small values is cut too.
const BYTES_PER_VALUE: usize = 4;

/// Cuts `value` to about `max_bytes`, and returns whether that changed it.
///
/// Values are kept in order while there is room. A string that doesn't fit is shortened and ends
/// with its full length, as in `"abc… (90000 bytes)"`. Once the room is used up, the remaining
/// elements and members are dropped.
pub fn truncate_json(value: &mut Value, max_bytes: usize) -> bool {
    let mut truncation = Truncation { bytes_left: max_bytes, has_cut: false };
    truncation.visit(value, 0);
    truncation.has_cut
}

/// The progress of one walk over a value.
struct Truncation {
    bytes_left: usize,
    has_cut: bool,
}

impl Truncation {
    fn visit(&mut self, value: &mut Value, depth: usize) {
        self.spend(BYTES_PER_VALUE);

        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => {
                *value = "…".into();
                self.has_cut = true;
            }
            Value::String(text) => self.visit_string(text),
            Value::Array(elements) => {
                elements.retain_mut(|element| self.visit_child("", element, depth));
            }
            Value::Object(members) => {
                members.retain(|key, member| self.visit_child(key, member, depth));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn visit_string(&mut self, text: &mut String) {
        if text.len() <= self.bytes_left {
            self.spend(text.len());
            return;
        }

        // One long string takes only half of what is left, to leave room for the values after it.
        let kept_bytes = self.bytes_left / 2;
        let kept = &text[..text.floor_char_boundary(kept_bytes)];
        *text = format!("{kept}… ({} bytes)", text.len());
        self.spend(kept_bytes);
        self.has_cut = true;
    }

    /// Visits a member of an object, or an element of an array, whose `key` is empty. Returns
    /// whether to keep it.
    fn visit_child(&mut self, key: &str, child: &mut Value, parent_depth: usize) -> bool {
        let fits = self.bytes_left > key.len();
        self.spend(key.len());

        if fits {
            self.visit(child, parent_depth + 1);
        } else {
            self.has_cut = true;
        }
        fits
    }

    fn spend(&mut self, bytes: usize) {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
    }
}
