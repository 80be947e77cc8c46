//! Changing one place in a JSON file, and no other byte: not its layout, nor its comments.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;

use crate::engine::wire::well_formed;

/// A file that holds one object. A path is a list of keys, with an index written as digits.
pub(super) struct Document {
    pub text: String,
    /// The same text, with a space for each byte of a comment or a byte order mark.
    bare: String,
}

impl Document {
    pub fn new(text: String) -> Result<Self, String> {
        let bare = blank_comments(&text);
        if !serde_json::from_str::<Value>(&bare).map_err(|why| why.to_string())?.is_object() {
            return Err("it doesn't hold an object".into());
        }
        well_formed(bare.as_bytes())?;
        Ok(Self { text, bare })
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.bare).unwrap_or_default()
    }

    pub fn has_comments(&self) -> bool {
        self.text.trim_start_matches('\u{feff}').trim_start() != self.bare.trim_start()
    }

    /// Adds a last member to the object at `path`, or without a `key` an item to the list there.
    pub fn append(&mut self, path: &[&str], key: Option<&str>, value: &Value) -> Option<()> {
        let container = self.find(path)?;
        let unit = self.indent().to_owned();
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let line = |depth: usize| format!("{newline}{}", unit.repeat(depth));
        let mut printed =
            Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(unit.as_bytes()));
        serde::Serialize::serialize(value, &mut printed).ok()?;
        let key = key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        let item = format!("\n{key}{}", String::from_utf8(printed.into_inner()).ok()?);
        let item = item.replace('\n', &line(path.len() + 1));
        let (at, added) = match self.items(&container).pop() {
            Some((_, last)) => (last.end, format!(",{item}")),
            None => (container.start + 1, item + &line(path.len())),
        };
        self.replace(at..at, &added);
        Some(())
    }

    /// Takes out what is at `path`, with its key and its comma.
    pub fn remove(&mut self, path: &[&str]) -> Option<()> {
        let (name, outer) = path.split_last()?;
        let container = self.find(outer)?;
        let items = self.items(&container);
        let place = items.iter().position(|(key, _)| key == name)?;
        let end = items[place].1.end;
        let comma_after =
            |value: &Range<usize>| Some(value.end + self.bare[value.end..].find(',')?);
        let (comma, after) = match place {
            0 if items.len() == 1 => (None, container.start + 1),
            0 => (comma_after(&items[0].1), container.start + 1),
            _ => comma_after(&items[place - 1].1).map(|comma| (Some(comma), comma + 1))?,
        };
        let start = end - self.bare[after..end].trim_start().len();
        // The line break after a comment is what ends it.
        let is_blank = |range: Range<usize>| self.text[range].trim().is_empty();
        let start = if is_blank(after..start) { after } else { start };
        let last = container.end - 1;
        let end = if comma.is_none() && is_blank(end..last) { last } else { end };
        let mut cuts = Vec::from_iter(comma.map(|comma| comma..comma + 1));
        cuts.push(start..end);
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        cuts.into_iter().for_each(|cut| self.replace(cut, ""));
        Some(())
    }

    fn replace(&mut self, range: Range<usize>, with: &str) {
        self.text.replace_range(range.clone(), with);
        self.bare.replace_range(range, with);
    }

    fn find(&self, path: &[&str]) -> Option<Range<usize>> {
        path.iter().try_fold(self.range(self.bare.trim()), |container, name| {
            self.items(&container).into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
        })
    }

    /// The key or the index of each item, and where its value is, in the order of the text.
    fn items(&self, container: &Range<usize>) -> Vec<(String, Range<usize>)> {
        let text = &self.bare[container.clone()];
        let list: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        let all = list.into_iter().enumerate().map(|(index, item)| (index.to_string(), item));
        let mut items =
            Vec::from_iter(all.chain(members).map(|(key, it)| (key, self.range(it.get()))));
        items.sort_by_key(|(_, value)| value.start);
        items
    }

    fn range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.bare.as_ptr().addr();
        start..start + part.len()
    }

    fn indent(&self) -> &str {
        let mut keys = self.text.lines().filter_map(|line| Some(line.split_once('"')?.0));
        keys.find(|before| !before.is_empty() && before.trim().is_empty()).unwrap_or("  ")
    }
}

fn blank_comments(text: &str) -> String {
    let (mut bare, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let (length, is_kept) = match first {
            '"' => {
                let mut is_escaped = true;
                let closes = |c| {
                    let was_escaped = is_escaped;
                    is_escaped = c == '\\' && !was_escaped;
                    c == '"' && !was_escaped
                };
                (rest.find(closes).map_or(rest.len(), |at| at + 1), true)
            }
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => {
                rest[2..].find("*/").map_or((rest.len(), true), |at| (at + 4, false))
            }
            _ => (first.len_utf8(), first != '\u{feff}'),
        };
        let (piece, after) = rest.split_at(length);
        match is_kept {
            true => bare.push_str(piece),
            false => bare.extend(piece.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
        }
        rest = after;
    }
    bare
}
