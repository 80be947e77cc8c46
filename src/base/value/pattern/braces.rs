//! Expands the braces in a glob: `*.{ts,tsx}` becomes `*.ts` and `*.tsx`.
//!
//! This is the syntax of policies and of search tools. A shell has different rules for braces,
//! which the shell analysis implements separately.

use smallvec::{SmallVec, smallvec};

use super::error::PatternError;
use super::name::class_length;
use crate::base::value::Text;

const MAX_ALTERNATIVES: usize = 256;
const MAX_BRACES: usize = 64;
/// The size of a glob that has braces is limited, because each alternative is a copy of it.
const MAX_GLOB_BYTES: usize = 4 << 10;

/// Returns the globs without braces that `glob` stands for, in the order in which it lists them.
pub(crate) fn expand(glob: &str) -> Result<SmallVec<[Text; 1]>, PatternError> {
    if glob.matches('{').count() > MAX_BRACES {
        return Err(PatternError::TooManyBraces { limit: MAX_BRACES });
    }

    let mut expanded = SmallVec::new();
    let mut pending: SmallVec<[Text; 1]> = smallvec![glob.into()];
    while let Some(glob) = pending.pop() {
        let delimiters = first_group_delimiters(&glob)?;
        let [open, .., close] = delimiters[..] else {
            expanded.push(glob);
            continue;
        };

        if glob.len() > MAX_GLOB_BYTES {
            return Err(PatternError::TooLongForBraces { limit: MAX_GLOB_BYTES });
        }
        let choice_count = delimiters.len() - 1;
        if expanded.len() + pending.len() + choice_count > MAX_ALTERNATIVES {
            return Err(PatternError::TooManyAlternatives { limit: MAX_ALTERNATIVES });
        }

        // `pending` is a stack, so the choices are pushed in reverse.
        for bounds in delimiters.windows(2).rev() {
            let choice = &glob[bounds[0] + 1..bounds[1]];
            pending.push(Text::from_iter([&glob[..open], choice, &glob[close + 1..]]));
        }
    }
    Ok(expanded)
}

/// Returns the offsets of the first group's `{`, its own commas and its `}`. The list is empty if
/// there is no group.
fn first_group_delimiters(glob: &str) -> Result<Vec<usize>, PatternError> {
    let mut delimiters = Vec::new();
    let mut depth = 0;
    let mut offset = 0;

    while let Some(byte) = glob.as_bytes().get(offset) {
        match (byte, depth) {
            // A brace or a comma has no meaning after a backslash, or inside a character class.
            (b'\\', _) => offset += 1,
            (b'[', _) => offset += class_length(&glob[offset + 1..]).map_or(0, |length| length + 1),
            (b'{', 0) | (b',', 1) => {
                delimiters.push(offset);
                depth = 1;
            }
            (b'}', 1) => {
                delimiters.push(offset);
                return Ok(delimiters);
            }
            (b'{', _) => depth += 1,
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
        offset += 1;
    }

    if depth == 0 { Ok(delimiters) } else { Err(PatternError::UnclosedBrace) }
}
