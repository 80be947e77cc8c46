//! Reads a flat JSON description strictly: what can't be read gets no score.

use jiff::civil::Date;
use jiter::{Jiter, JsonValue};
use serde::Serialize;
use smallvec::SmallVec;

use super::labels;
use crate::base::diagnostic::closest;

/// Why a run is degraded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct StageError {
    /// The stage that could not go on.
    #[serde(rename = "failure_stage")]
    pub stage: PipelineStage,
    /// What was wrong.
    #[serde(rename = "failure_reason")]
    pub reason: String,
}

/// A stage of the resilience or the governance pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineStage {
    /// Reading a service's name, permissions, dependencies and limits.
    BlastRadius,
    /// Reading its kill paths and their test date.
    KillPath,
    /// Reading a proposed action.
    Scope,
    /// Running the command that an action stands for.
    Target,
}
labels!(PipelineStage {
    BlastRadius => "blast-radius-assessor",
    KillPath => "kill-path-auditor",
    Scope => "scope-validator",
    Target => "target",
});

impl PipelineStage {
    pub(crate) fn failed(self, reason: String) -> StageError {
        StageError { stage: self, reason }
    }
}

/// The descriptions in `text`, which holds one a line, or each spread over several.
///
/// One that isn't JSON is still an item, so that it gets its own answer and hides no other.
#[doc(hidden)]
pub fn documents(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim_start_matches('\u{feff}');
    std::iter::from_fn(move || {
        let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at + 1);
        let mut json = Jiter::new(text.as_bytes());
        let mut end = line_end(0);
        if json.next_skip().is_ok() {
            end = line_end(json.current_index());
        } else {
            while text[end..].starts_with([' ', '\t', '\r', '\n', '"', '}', ']']) {
                end = line_end(end);
            }
        }
        rest = &text[end..];
        Some(text[..end].trim_end())
    })
}

pub(super) type Texts<'a> = SmallVec<[&'a str; 8]>;

pub(super) fn parse(json: &[u8]) -> Result<JsonValue<'_>, String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    JsonValue::parse(json, false).map_err(|error| format!("not JSON: {}", error.description(json)))
}

/// One field of a description, which may be absent.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    name: &'static str,
    value: Option<&'a JsonValue<'a>>,
    repeated: bool,
}

/// The fields called `names`. Any other is an error, since a misspelt one could lower a score.
pub(super) fn fields<'a, const N: usize>(
    description: &'a JsonValue<'a>,
    names: [&'static str; N],
) -> Result<[Field<'a>; N], String> {
    let JsonValue::Object(members) = description else {
        return Err("a description must be a JSON object; give several one a line, not as a list"
            .to_owned());
    };
    let mut fields = names.map(|name| Field { name, value: None, repeated: false });
    for (key, value) in members.iter() {
        let Some(field) = fields.iter_mut().find(|field| field.name == key) else {
            let hint = closest(key, names).map(|near| format!("; did you mean `{near}`?"));
            return Err(format!("unknown field `{key}`{}", hint.unwrap_or_default()));
        };
        field.repeated |= field.value.replace(value).is_some();
    }
    Ok(fields)
}

impl<'a> Field<'a> {
    /// The value, unless it is absent or null.
    pub fn given(self) -> Result<Option<&'a JsonValue<'a>>, String> {
        if self.repeated {
            return Err(self.fault("is given twice"));
        }
        Ok(self.value.filter(|value| !matches!(value, JsonValue::Null)))
    }

    pub fn optional_text(self) -> Result<Option<&'a str>, String> {
        match self.given()? {
            None => Ok(None),
            Some(JsonValue::Str(text)) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Some(_) => Err(self.fault("must be text")),
        }
    }

    pub fn text(self) -> Result<&'a str, String> {
        self.optional_text()?.ok_or_else(|| self.fault("is missing or blank"))
    }

    pub fn optional_list(self) -> Result<Texts<'a>, String> {
        let mut items = self.items()?;
        items.retain(|item| !item.is_empty());
        Ok(items)
    }

    pub fn list(self) -> Result<Texts<'a>, String> {
        match self.items()? {
            items if items.is_empty() => Err(self.fault("is missing or empty")),
            items if items.contains(&"") => Err(self.fault("has a blank item")),
            items => Ok(items),
        }
    }

    /// The members of an object. An empty or false value of any type has none.
    pub fn members(self) -> Result<impl Iterator<Item = (&'a str, &'a JsonValue<'a>)>, String> {
        let members = match self.given()? {
            Some(JsonValue::Object(members)) => &members[..],
            None | Some(JsonValue::Bool(false) | JsonValue::Int(0)) => &[],
            Some(JsonValue::Str(text)) if text.is_empty() => &[],
            Some(JsonValue::Array(items)) if items.is_empty() => &[],
            Some(_) => return Err(self.fault("must be an object")),
        };
        let mut keys: Texts = members.iter().map(|(key, _)| key.as_ref()).collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(self.fault(&format!("has `{}` twice", pair[0]))),
            None => Ok(members.iter().map(|(key, value)| (key.as_ref(), value))),
        }
    }

    /// How many days before `today` this date is.
    pub fn days_before(self, today: Date) -> Result<Option<u32>, String> {
        let Some(text) = self.optional_text()? else { return Ok(None) };
        // The parser would also take a time of day, and drop it.
        let date = text.parse::<Date>().ok().filter(|_| text.len() <= "YYYY-MM-DD".len());
        let date = date.ok_or_else(|| {
            self.fault(&format!("must be a real day, written YYYY-MM-DD, not `{text}`"))
        })?;
        u32::try_from(today.duration_since(date).as_hours() / 24)
            .map(Some)
            .map_err(|_| self.fault(&format!("is in the future: {date} is after {today}")))
    }

    fn items(self) -> Result<Texts<'a>, String> {
        let not_texts = || self.fault("must be a list of texts");
        match self.given()? {
            None => Ok(Texts::new()),
            Some(JsonValue::Array(items)) => items
                .iter()
                .map(|item| match item {
                    JsonValue::Str(text) => Ok(text.trim()),
                    _ => Err(not_texts()),
                })
                .collect(),
            Some(_) => Err(not_texts()),
        }
    }

    fn fault(self, what: &str) -> String {
        format!("`{}` {what}", self.name)
    }
}
