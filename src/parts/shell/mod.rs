//! A shell command, split into parts.

use super::{Part, Programs};
use crate::value::path::Bases;

/// Adds the parts of `command`. Whatever can't be known of it is an `unknown` part.
pub(crate) fn split_command(_: &str, _: Bases<'_>, _: &Programs, parts: &mut Vec<Part>) {
    parts.push(Part::unknown("shell commands are not read yet"));
}
