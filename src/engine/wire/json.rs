//! JSON read as a declared type.

use std::sync::Arc;

use jiter::{Jiter, JiterError, NumberInt, Peek};
use rust_decimal::Decimal;
use smallvec::SmallVec;

use crate::base::diagnostic::closest;
use crate::base::limits;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Text, Type, Value, duration};
use crate::engine::eval::Arguments;
use crate::engine::parts::parse_url;

/// Why some JSON is not what was wanted.
#[derive(Debug)]
pub(super) struct Flaw(pub Box<str>);

pub(super) type Read<T> = Result<T, Flaw>;

impl From<JiterError> for Flaw {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::new(format!("it is not valid JSON: {error}"))
    }
}

impl Flaw {
    #[cold]
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into().into())
    }

    #[cold]
    pub fn twice(key: &str) -> Self {
        Self::new(format!("the key `{key}` stands twice"))
    }

    #[cold]
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = closest(name, known).map(|near| format!("; did you mean `{near}`?"));
        Self::new(format!("there is no {what} `{name}`{}", hint.unwrap_or_default()))
    }

    #[cold]
    pub fn within(self, name: &str) -> Self {
        Self::new(format!("`{name}`: {}", self.0))
    }
}

/// Whether `text` is one JSON value within the limit of nesting, with no key twice in any object.
pub(crate) fn well_formed(text: &[u8]) -> Result<(), String> {
    Json::whole(text, |json| json.skip().map(drop)).map_err(|flaw| flaw.0.into())
}

/// A place in a JSON text.
#[derive(Clone)]
pub(super) struct Json<'j> {
    pub tokens: Jiter<'j>,
    depth: usize,
    path_bytes: usize,
}

/// The keys of one object, to find any that stands twice.
#[derive(Default)]
pub(super) struct Keys(SmallVec<[Text; 8]>);

impl Keys {
    pub fn note(&mut self, key: &str) {
        self.0.push(key.into());
    }

    #[inline]
    pub fn distinct(&mut self) -> Read<()> {
        if self.0.len() < 2 {
            return Ok(());
        }
        self.0.sort_unstable();
        self.0
            .windows(2)
            .find(|pair| pair[0] == pair[1])
            .map_or(Ok(()), |pair| Err(Flaw::twice(&pair[0])))
    }
}

impl<'j> Json<'j> {
    #[inline]
    pub fn new(text: &'j [u8]) -> Self {
        Self { tokens: Jiter::new(text), depth: 0, path_bytes: 0 }
    }

    /// Reads all of `text` with `read`.
    #[inline]
    pub fn whole<T>(text: &'j [u8], read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        let mut json = Self::new(text);
        let value = read(&mut json)?;
        json.tokens.finish()?;
        Ok(value)
    }

    /// Reads an object, for which `null` may stand. `find` says what each key means, and `read`
    /// then takes its value.
    #[inline]
    pub fn object<K>(
        &mut self,
        mut find: impl FnMut(&str) -> Read<K>,
        mut read: impl FnMut(&mut Self, K) -> Read<()>,
    ) -> Read<()> {
        match self.tokens.peek()? {
            Peek::Object => self.descend()?,
            Peek::Null => return Ok(self.tokens.known_null()?),
            _ => return Err(Flaw::new("it must be an object")),
        }
        let mut key = self.tokens.known_object()?.map(&mut find);
        while let Some(found) = key {
            read(self, found?)?;
            key = self.tokens.next_key()?.map(&mut find);
        }
        self.depth -= 1;
        Ok(())
    }

    fn array(&mut self, mut read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        self.descend()?;
        let mut next = self.tokens.known_array()?;
        while next.is_some() {
            read(self)?;
            next = self.tokens.array_step()?;
        }
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn descend(&mut self) -> Read<()> {
        self.depth += 1;
        if self.depth > limits::MAX_JSON_NESTING {
            return Err(Flaw::new(format!(
                "it nests more than {} levels deep",
                limits::MAX_JSON_NESTING
            )));
        }
        Ok(())
    }

    /// Passes over one well-formed value of any type, and gives its text.
    pub fn skip(&mut self) -> Read<&'j [u8]> {
        let peek = self.tokens.peek()?;
        let start = self.tokens.current_index();
        match peek {
            Peek::Object => {
                let mut keys = Keys::default();
                let note = |key: &str| {
                    keys.note(key);
                    Ok(())
                };
                self.object(note, |json, ()| json.skip().map(drop))?;
                keys.distinct()?;
            }
            Peek::Array => self.array(|json| json.skip().map(drop))?,
            Peek::String => drop(self.tokens.known_str()?),
            _ => self.tokens.known_skip(peek)?,
        }
        Ok(self.tokens.slice_to_current(start))
    }

    /// Tries `read`. If that fails, the value is only checked to be JSON, and its text is given.
    #[inline]
    pub fn attempt(&mut self, read: impl FnOnce(&mut Self) -> Read<()>) -> Read<Option<&'j [u8]>> {
        let before = self.clone();
        if read(self).is_ok() {
            return Ok(None);
        }
        *self = before;
        self.skip().map(Some)
    }

    /// Text, or `None` for `null`.
    #[inline]
    pub fn text(&mut self) -> Read<Option<&str>> {
        match self.tokens.peek()? {
            Peek::String => Ok(Some(self.tokens.known_str()?)),
            Peek::Null => Ok(self.tokens.known_null().map(|()| None)?),
            _ => Err(Flaw::new("it must be text")),
        }
    }

    /// Makes `values` the fields of an object, in the order of `record`.
    #[inline]
    pub fn fields(
        &mut self,
        record: &RecordType,
        what: &str,
        bases: BaseDirs<'_>,
        values: &mut Arguments,
    ) -> Read<()> {
        // `Unknown` marks a field that has not been given yet.
        values.clear();
        record.fields.iter().for_each(|_| values.push(Value::Unknown));
        let values = values.as_mut_slice();
        let mut missing = values.len();
        let mut others = Keys::default();
        let find = |key: &str| match record.find(key) {
            None if !record.open => Err(Flaw::unknown(what, key, record.names())),
            None => match record.names().find(|name| is_same_but_for_case(name, key)) {
                // Some readers of JSON, such as Go's, would take it for the declared one.
                Some(name) => Err(Flaw::new(format!("`{key}` could be taken for `{name}`"))),
                None => {
                    others.note(key);
                    Ok(None)
                }
            },
            place => Ok(place),
        };
        self.object(find, |json, place| {
            let Some(place) = place else { return json.skip().map(drop) };
            let (name, ty) = &record.fields[place];
            if !values[place].is_unknown() {
                return Err(Flaw::twice(name));
            }
            missing -= 1;
            json.value_into(&mut values[place], ty, bases).map_err(|flaw| flaw.within(name))
        })?;
        others.distinct()?;
        if missing == 0 {
            return Ok(());
        }
        for (value, (name, ty)) in values.iter_mut().zip(&record.fields) {
            match value {
                Value::Unknown if ty.is_optional() => *value = Value::None,
                Value::Unknown => return Err(Flaw::new(format!("the {what} `{name}` is missing"))),
                _ => {}
            }
        }
        Ok(())
    }

    /// As [`Json::value`]. The commonest values go straight to their place, which spares a copy.
    #[inline]
    pub fn value_into(&mut self, place: &mut Value, ty: &Type, bases: BaseDirs<'_>) -> Read<()> {
        let peek = self.tokens.peek()?;
        match (ty.present(), peek) {
            (Type::Text, Peek::String) => *place = Value::text(self.tokens.known_str()?),
            (Type::Path, Peek::String) => {
                let path = path::resolve(self.tokens.known_str()?, bases).map_err(Flaw::new)?;
                self.path_bytes += path.len();
                if self.path_bytes > limits::MAX_PATH_BYTES {
                    return Err(Flaw::new(path::TOO_MANY));
                }
                *place = Value::Text(path);
            }
            (Type::Enum(values), Peek::String) => {
                let name = self.tokens.known_str()?;
                *place = Value::Enum(
                    values
                        .find(name)
                        .ok_or_else(|| Flaw::unknown(&values.name, name, values.names()))?,
                );
            }
            // What is no plain integer is left unread.
            (Type::Int | Type::Decimal, _)
                if peek.is_num()
                    && let Ok(NumberInt::Int(n)) = self.tokens.known_int(peek) =>
            {
                *place = Value::Int(n);
            }
            _ => *place = self.rarer_value(peek, ty, bases)?,
        }
        Ok(())
    }

    pub fn value(&mut self, ty: &Type, bases: BaseDirs<'_>) -> Read<Value> {
        let mut value = Value::None;
        self.value_into(&mut value, ty, bases).map(|()| value)
    }

    fn rarer_value(&mut self, peek: Peek, ty: &Type, bases: BaseDirs<'_>) -> Read<Value> {
        Ok(match (ty.present(), peek) {
            (_, Peek::Null) if ty.is_optional() => {
                self.tokens.known_null().map(|()| Value::None)?
            }
            (Type::Bool, Peek::True | Peek::False) => Value::Bool(self.tokens.known_bool(peek)?),
            (Type::Int | Type::Decimal, _) if peek.is_num() => {
                self.number(peek, *ty.present() == Type::Int)?
            }
            (Type::Duration, Peek::String) => Value::Duration(
                duration::parse(self.tokens.known_str()?)
                    .ok_or_else(|| Flaw::new(duration::ADVICE))?,
            ),
            (Type::Duration, _) => {
                return Err(Flaw::new(format!("it must be text: {}", duration::ADVICE)));
            }
            (Type::Url, Peek::String) => {
                let url = parse_url(self.tokens.known_str()?)
                    .ok_or_else(|| Flaw::new("it is not a URL with a host"))?;
                Value::Url(Arc::new(url))
            }
            (Type::List(item), Peek::Array) => {
                let mut items = Arguments::new();
                self.array(|json| json.value(item, bases).map(|value| items.push(value)))?;
                Value::List(items.into_iter().collect())
            }
            (Type::Record(record), Peek::Object) => {
                let mut values = Arguments::new();
                self.fields(record, "field", bases, &mut values)?;
                Value::List(values.into_iter().collect())
            }
            (Type::Json, _) => Value::Json(Arc::new(self.deserialize()?)),
            (wanted, _) => return Err(Flaw::new(format!("it must be of type `{wanted}`"))),
        })
    }

    /// For what is too rare to be worth reading by hand.
    pub fn deserialize<T: serde::de::DeserializeOwned>(&mut self) -> Read<T> {
        serde_json::from_slice(self.skip()?).map_err(|error| Flaw::new(error.to_string()))
    }

    fn number(&mut self, peek: Peek, whole: bool) -> Read<Value> {
        let text = String::from_utf8_lossy(self.tokens.known_number_bytes(peek)?);
        let number = exact(&text)
            .ok_or_else(|| Flaw::new("the number is too large, or too fine, to be exact"))?;
        if !whole {
            return Ok(Value::Decimal(number));
        }
        let int = i64::try_from(number).ok().filter(|_| number.is_integer());
        int.map(Value::Int).ok_or_else(|| Flaw::new("it must be a whole number that fits 64 bits"))
    }
}

fn is_same_but_for_case(a: &str, b: &str) -> bool {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { folded(a).eq(folded(b)) }
}

/// `Decimal`'s own reading of an exponent may round, so the digits are shifted here.
fn exact(number: &str) -> Option<Decimal> {
    // Zeros that only pad a fraction don't count against its digits.
    let read = |digits: &str| {
        let unpadded = digits.contains('.').then(|| digits.trim_end_matches('0'));
        Decimal::from_str_exact(digits).ok().or_else(|| Decimal::from_str_exact(unpadded?).ok())
    };
    let Some((digits, exponent)) = number.split_once(['e', 'E']) else { return read(number) };
    let digits = read(digits)?.normalize();
    let scale = i64::from(digits.scale()) - i64::from(exponent.parse::<i32>().ok()?);
    let shifted =
        digits.mantissa().checked_mul(10_i128.checked_pow(u32::try_from(-scale).unwrap_or(0))?)?;
    Decimal::try_from_i128_with_scale(shifted, u32::try_from(scale).unwrap_or(0)).ok()
}
