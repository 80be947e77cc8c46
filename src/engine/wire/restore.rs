//! Reads a session from JSON text, in the layout that [`session_keys`](super::session_keys) shows.

use smallvec::SmallVec;

use super::error::{InvalidSession, JsonError, JsonResult};
use super::reader::{JsonReader, SeenKeys, validate_json};
use super::session_keys::{Bookkeeping, BuiltInKey, store_fact};
use crate::base::value::Type;
use crate::base::value::path::BaseDirs;
use crate::engine::eval::Session;
use crate::engine::policy::{Policy, VarId};

impl Policy {
    /// The session that `json` describes. Whatever it leaves out has its declared initial value,
    /// and no trip runs.
    pub fn restore(&self, json: &str) -> Result<Session, InvalidSession> {
        let mut session = self.blank_session();
        JsonReader::read_all(json.as_bytes(), |reader| {
            read_session(self, reader, BaseDirs::default(), &mut session)
        })
        .map_err(InvalidSession)?;
        Ok(session)
    }

    /// Sets the state or the var called `name` from `text`, as [`unquoted_text_to_json`] reads it.
    /// Returns which var was set.
    pub(crate) fn assign_text(
        &self,
        session: &mut Session,
        name: &str,
        text: &str,
    ) -> Result<VarId, InvalidSession> {
        let var = find_var(self, name).map_err(InvalidSession)?;
        let ty = &self[var].ty;

        let json = unquoted_text_to_json(text, ty);
        let value = JsonReader::read_all(json.as_bytes(), |reader| {
            reader.read_value(ty, BaseDirs::default())
        });
        session.vars[var.index()] = value.map_err(|error| InvalidSession(error.under_key(name)))?;
        Ok(var)
    }
}

pub(super) fn find_var(policy: &Policy, name: &str) -> JsonResult<VarId> {
    policy.names.vars.get(name).copied().ok_or_else(|| {
        JsonError::unknown_name("var", name, policy.vars.iter().map(|var| var.name.as_str()))
    })
}

/// Turns a value of type `ty`, as a person types it, into JSON. A person leaves out the quotes
/// around a string, so they are added if the type is written as a string, or if `text` is not JSON.
pub(crate) fn unquoted_text_to_json(text: &str, ty: &Type) -> String {
    let is_written_as_string = matches!(
        ty.non_optional(),
        Type::Text | Type::Path | Type::Url | Type::Duration | Type::Enum(_)
    );
    if is_written_as_string || validate_json(text.as_bytes()).is_err() {
        return serde_json::Value::from(text).to_string();
    }
    text.to_owned()
}

/// What a top-level key of a session's object stands for.
#[derive(Clone, Copy)]
enum SessionKey {
    Var(VarId),
    BuiltIn(BuiltInKey),
}

/// Reads a session's object, and overwrites in `session` whatever the object gives.
#[inline]
pub(super) fn read_session(
    policy: &Policy,
    reader: &mut JsonReader<'_>,
    bases: BaseDirs<'_>,
    session: &mut Session,
) -> JsonResult<()> {
    // Most keys are vars, so duplicates among them are found with one bit for each var.
    let mut seen_vars = SmallVec::<[u64; 2]>::from_elem(0, policy.vars.len().div_ceil(64));
    let mut other_keys = SeenKeys::default();

    let resolve_key = |key: &str| {
        let Some(var) = policy.names.vars.get(key) else {
            other_keys.add(key);
            return BuiltInKey::at_top_level(policy, key).map(SessionKey::BuiltIn);
        };

        let word = &mut seen_vars[var.index() / 64];
        let bit = 1 << (var.index() % 64);
        if *word & bit != 0 {
            return Err(JsonError::duplicate_key(key));
        }
        *word |= bit;
        Ok(SessionKey::Var(*var))
    };
    reader.read_object(resolve_key, |reader, key| match key {
        SessionKey::Var(id) => {
            let var = &policy[id];
            reader
                .read_value_into(&mut session.vars[id.index()], &var.ty, bases)
                .map_err(|error| error.under_key(&var.name))
        }
        SessionKey::BuiltIn(key) => read_built_in(policy, reader, key, bases, session),
    })?;

    other_keys.check_distinct()
}

fn read_built_in(
    policy: &Policy,
    reader: &mut JsonReader<'_>,
    key: BuiltInKey,
    bases: BaseDirs<'_>,
    session: &mut Session,
) -> JsonResult<()> {
    match key {
        BuiltInKey::Fact(fact) => reader
            .read_value(&fact.ty(), bases)
            .and_then(|value| store_fact(session, fact, &value))
            .map_err(|error| error.under_key(fact.name())),
        BuiltInKey::Group(group) => {
            let mut keys = SeenKeys::default();
            let resolve_key = |key: &str| {
                keys.add(key);
                BuiltInKey::in_group(group, key)
            };
            reader.read_object(resolve_key, |reader, key| {
                read_built_in(policy, reader, key, bases, session)
            })?;
            keys.check_distinct()
        }
        BuiltInKey::Bookkeeping => reader.deserialize::<Bookkeeping>()?.store(policy, session),
    }
}
