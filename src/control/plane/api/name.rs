//! The rule for the names that callers choose, such as ids, lanes, labels and idempotency keys.

use super::error::Error;
use crate::control::plane::limits::MAX_NAME_BYTES;

/// Refuses a name that is empty, too long, or could mislead when it is printed. `subject` begins
/// the message, as in "a lane".
pub fn validate_name(subject: &str, name: &str) -> Result<(), Error> {
    let prints_plainly = !name.contains(char::is_control) && name.trim() == name;
    if prints_plainly && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::malformed(format!(
        "{subject} is 1 to {MAX_NAME_BYTES} bytes, with no control character and no space at \
         either end"
    )))
}

/// Applies [`validate_name`] to each of `names`.
pub fn validate_names<'a>(
    subject: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), Error> {
    names.into_iter().try_for_each(|name| validate_name(subject, name))
}
