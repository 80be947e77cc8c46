//! `{a,b}` in a glob.

use smallvec::{SmallVec, smallvec};

use crate::base::value::Text;

const MOST_CHOICES: usize = 256;
const MOST_BRACES: usize = 64;
/// Bytes in a glob that has braces, since each way through them is a copy.
const LONGEST: usize = 4 << 10;

/// Each way through the braces of `glob`, in order.
pub(crate) fn expand(glob: &str) -> Result<SmallVec<[Text; 1]>, String> {
    if glob.matches('{').count() > MOST_BRACES {
        return Err(format!("a pattern can hold at most {MOST_BRACES} `{{`"));
    }
    let mut done = SmallVec::new();
    let mut pending: SmallVec<[Text; 1]> = smallvec![glob.into()];
    while let Some(glob) = pending.pop() {
        let marks = first_group(&glob)?;
        let (Some(&open), Some(&close)) = (marks.first(), marks.last()) else {
            done.push(glob);
            continue;
        };
        if glob.len() > LONGEST {
            return Err(format!("a pattern with braces can have at most {LONGEST} bytes"));
        }
        if done.len() + pending.len() + marks.len() - 1 > MOST_CHOICES {
            return Err(format!("the braces give more than {MOST_CHOICES} patterns"));
        }
        pending.extend(marks.windows(2).rev().map(|ends| {
            Text::from_iter([&glob[..open], &glob[ends[0] + 1..ends[1]], &glob[close + 1..]])
        }));
    }
    Ok(done)
}

/// The offsets of the first group's `{`, commas and `}`, or nothing if there is no group.
fn first_group(glob: &str) -> Result<Vec<usize>, String> {
    let (mut marks, mut depth, mut at) = (Vec::new(), 0, 0);
    while let Some(byte) = glob.as_bytes().get(at) {
        match (byte, depth) {
            (b'\\', _) => at += 1,
            (b'[', _) => at += super::name::class_length(&glob[at + 1..]).map_or(0, |n| n + 1),
            (b'{', 0) | (b',', 1) => {
                marks.push(at);
                depth = 1;
            }
            (b'}', 1) => {
                marks.push(at);
                return Ok(marks);
            }
            (b'{', _) => depth += 1,
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    match depth {
        0 => Ok(marks),
        _ => Err("a `{` is never closed; write `\\{` for the character itself".into()),
    }
}
