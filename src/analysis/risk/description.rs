//! Reads the JSON description of a service or an action.
//!
//! Reading is strict. A field that was misspelt, repeated or of the wrong type could lower a score
//! if it were ignored, so any of those is an error, and the description gets no score.

use jiff::civil::Date;
use jiter::{Jiter, JsonValue};
use smallvec::SmallVec;

use super::stage::{PipelineStage, StageError};
use crate::base::diagnostic::closest_name;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Why a description can't be scored.
#[derive(Debug, thiserror::Error)]
pub(super) enum DescriptionError {
    #[error("not JSON: {description}")]
    NotJson {
        /// The parser's message, with a line and a column.
        description: String,
    },
    #[error("a description must be a JSON object; give several one a line, not as a list")]
    NotAnObject,
    #[error("unknown field `{name}`")]
    UnknownField { name: String },
    #[error("unknown field `{name}`; did you mean `{suggestion}`?")]
    MisspeltField { name: String, suggestion: &'static str },
    #[error("`{field}` {error}")]
    InvalidField { field: &'static str, error: FieldError },
    #[error("`target_payload`: {0}")]
    InvalidPayload(#[source] serde_json::Error),
}

/// What is wrong with one field. The message follows the field's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum FieldError {
    #[error("is given twice")]
    Repeated,
    #[error("must be text")]
    NotText,
    #[error("is missing or blank")]
    MissingText,
    #[error("must be a list of texts")]
    NotAListOfTexts,
    #[error("is missing or empty")]
    MissingList,
    #[error("has a blank item")]
    BlankItem,
    #[error("must be an object")]
    NotAnObject,
    #[error("has `{0}` twice")]
    RepeatedKey(String),
    #[error("must be a real day, written YYYY-MM-DD, not `{0}`")]
    NotADate(String),
    #[error("is in the future: {date} is after {today}")]
    FutureDate { date: Date, today: Date },
}

impl DescriptionError {
    /// This error, as the failure of `stage`.
    pub fn in_stage(self, stage: PipelineStage) -> StageError {
        stage.error(self.to_string())
    }
}

/// Splits `text` into descriptions. Each starts on a line of its own, and may span several.
///
/// A description that is not valid JSON is still an item. So it gets its own answer, and doesn't
/// hide those after it.
#[doc(hidden)]
pub fn split_descriptions(text: &str) -> impl Iterator<Item = &str> {
    let mut remaining = text.trim_start_matches(BYTE_ORDER_MARK);

    std::iter::from_fn(move || {
        let text = remaining.trim_start();
        if text.is_empty() {
            return None;
        }

        let (description, following) = text.split_at(first_description_length(text));
        remaining = following;
        Some(description.trim_end())
    })
}

/// The length of the first description in `text`, up to the end of its last line.
fn first_description_length(text: &str) -> usize {
    let end_of_line = |start: usize| match text[start..].find('\n') {
        Some(offset) => start + offset + 1,
        None => text.len(),
    };

    let mut json = Jiter::new(text.as_bytes());
    if json.next_skip().is_ok() {
        return end_of_line(json.current_index());
    }

    // Broken JSON has no clear end. It is taken to go on over the lines that can't start a
    // description: those that are blank or indented, or begin with a key or a closing bracket.
    let mut end = end_of_line(0);
    while text[end..].starts_with([' ', '\t', '\r', '\n', '"', '}', ']']) {
        end = end_of_line(end);
    }
    end
}

pub(super) fn parse_json(json: &[u8]) -> Result<JsonValue<'_>, DescriptionError> {
    let json = json.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(json);
    let allow_inf_nan = false;
    JsonValue::parse(json, allow_inf_nan)
        .map_err(|error| DescriptionError::NotJson { description: error.description(json) })
}

/// Finds the fields called `names` in a description, which may have no others.
pub(super) fn find_fields<'a, const N: usize>(
    description: &'a JsonValue<'a>,
    names: [&'static str; N],
) -> Result<[DescriptionField<'a>; N], DescriptionError> {
    let JsonValue::Object(entries) = description else {
        return Err(DescriptionError::NotAnObject);
    };

    let mut fields = names.map(|name| DescriptionField { name, value: None, is_repeated: false });
    for (key, value) in entries.iter() {
        let Some(field) = fields.iter_mut().find(|field| field.name == key) else {
            let name = key.to_string();
            return Err(match closest_name(key, names) {
                Some(suggestion) => DescriptionError::MisspeltField { name, suggestion },
                None => DescriptionError::UnknownField { name },
            });
        };

        field.is_repeated = field.value.is_some();
        field.value = Some(value);
    }
    Ok(fields)
}

/// One field of a description, which may be absent.
#[derive(Clone, Copy)]
pub(super) struct DescriptionField<'a> {
    name: &'static str,
    value: Option<&'a JsonValue<'a>>,
    /// A repeat is reported only when the field is read, so that the stage that reads it is blamed.
    is_repeated: bool,
}

pub(super) type TextList<'a> = SmallVec<[&'a str; 8]>;

impl<'a> DescriptionField<'a> {
    /// The value, unless it is absent or `null`.
    pub fn optional_value(self) -> Result<Option<&'a JsonValue<'a>>, DescriptionError> {
        if self.is_repeated {
            return Err(self.error(FieldError::Repeated));
        }
        Ok(self.value.filter(|value| !matches!(value, JsonValue::Null)))
    }

    /// The trimmed text, unless it is absent or blank.
    pub fn optional_text(self) -> Result<Option<&'a str>, DescriptionError> {
        let text = match self.optional_value()? {
            None => "",
            Some(JsonValue::Str(text)) => text.trim(),
            Some(_) => return Err(self.error(FieldError::NotText)),
        };
        Ok(if text.is_empty() { None } else { Some(text) })
    }

    pub fn required_text(self) -> Result<&'a str, DescriptionError> {
        self.optional_text()?.ok_or_else(|| self.error(FieldError::MissingText))
    }

    /// The items of a list that may be absent. Blank items are dropped.
    pub fn optional_list(self) -> Result<TextList<'a>, DescriptionError> {
        let mut items = self.trimmed_items()?;
        items.retain(|item| !item.is_empty());
        Ok(items)
    }

    /// The items of a list that must have some, none of them blank.
    pub fn required_list(self) -> Result<TextList<'a>, DescriptionError> {
        let items = self.trimmed_items()?;
        if items.is_empty() {
            return Err(self.error(FieldError::MissingList));
        }
        if items.contains(&"") {
            return Err(self.error(FieldError::BlankItem));
        }
        Ok(items)
    }

    /// The entries of an object. `false`, `0`, `""` and `[]` count as an empty one.
    pub fn entries(
        self,
    ) -> Result<impl Iterator<Item = (&'a str, &'a JsonValue<'a>)>, DescriptionError> {
        let entries = match self.optional_value()? {
            Some(JsonValue::Object(entries)) => &entries[..],
            None | Some(JsonValue::Bool(false) | JsonValue::Int(0)) => &[],
            Some(JsonValue::Str(text)) if text.is_empty() => &[],
            Some(JsonValue::Array(items)) if items.is_empty() => &[],
            Some(_) => return Err(self.error(FieldError::NotAnObject)),
        };

        let mut keys: TextList = entries.iter().map(|(key, _)| key.as_ref()).collect();
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(self.error(FieldError::RepeatedKey(pair[0].to_owned())));
        }

        Ok(entries.iter().map(|(key, value)| (key.as_ref(), value)))
    }

    /// How many days before `today` the field's date is, if it has one.
    pub fn days_before(self, today: Date) -> Result<Option<u32>, DescriptionError> {
        let Some(text) = self.optional_text()? else { return Ok(None) };

        // The parser would also accept a time of day, and drop it.
        let is_only_a_date = text.len() <= "YYYY-MM-DD".len();
        let date = match text.parse::<Date>() {
            Ok(date) if is_only_a_date => date,
            _ => return Err(self.error(FieldError::NotADate(text.to_owned()))),
        };

        let days = today.duration_since(date).as_hours() / 24;
        match u32::try_from(days) {
            Ok(days) => Ok(Some(days)),
            Err(_) => Err(self.error(FieldError::FutureDate { date, today })),
        }
    }

    fn trimmed_items(self) -> Result<TextList<'a>, DescriptionError> {
        let items = match self.optional_value()? {
            None => return Ok(TextList::new()),
            Some(JsonValue::Array(items)) => items,
            Some(_) => return Err(self.error(FieldError::NotAListOfTexts)),
        };

        let trim = |item: &'a JsonValue<'a>| match item {
            JsonValue::Str(text) => Ok(text.trim()),
            _ => Err(self.error(FieldError::NotAListOfTexts)),
        };
        items.iter().map(trim).collect()
    }

    fn error(self, error: FieldError) -> DescriptionError {
        DescriptionError::InvalidField { field: self.name, error }
    }
}
