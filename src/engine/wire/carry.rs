//! Carries a state and vars into a session, by name and type.
//!
//! A session belongs to one policy, and holds its values by index. Outside the engine, as in a
//! status or a log record, the same values are held by name, as parsed JSON. From there they can
//! be carried into a session of any policy that has a var of that name whose type fits the value.
//! An enum's value also goes by name, so the two policies may list their states in different
//! orders.
//!
//! Carrying accepts the same objects as [`Policy::restore`], but needs no JSON text.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::convert::{self, InputLimits};
use super::error::{InvalidSession, JsonError, JsonResult};
use super::restore::find_var;
use super::session_keys::{Bookkeeping, BuiltInKey, store_fact};
use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Type, Value};
use crate::engine::eval::Session;
use crate::engine::policy::{Policy, VarId};

impl Policy {
    /// A new session that has the given values, before any trip has run.
    pub(crate) fn session_with<'v>(
        &self,
        values: impl IntoIterator<Item = (&'v String, &'v Json)>,
    ) -> Result<Session, InvalidSession> {
        let mut session = self.blank_session();
        self.carry_values(&mut session, values)?;
        Ok(session)
    }

    /// Overwrites values in a session of this policy. A name may be `state`, a var, or any other
    /// key that [`Policy::restore`] takes, such as `used`. After an error, the values before the
    /// faulty one have been written.
    pub(crate) fn carry_values<'v>(
        &self,
        session: &mut Session,
        values: impl IntoIterator<Item = (&'v String, &'v Json)>,
    ) -> Result<(), InvalidSession> {
        let mut carrier = SessionWriter::new(self, session)?;
        for (name, json) in values {
            carrier.carry_entry(name, json).map_err(InvalidSession)?;
        }
        Ok(())
    }

    /// Overwrites the state or one var in a session of this policy. If the policy has no such var,
    /// or the value does not fit its type, that is an error and the session is unchanged.
    pub(crate) fn carry_var(
        &self,
        session: &mut Session,
        name: &str,
        json: &Json,
    ) -> Result<(), InvalidSession> {
        let var = find_var(self, name).map_err(InvalidSession)?;
        SessionWriter::new(self, session)?.carry_var(var, json).map_err(InvalidSession)
    }
}

/// Converts parsed JSON to the policy's types, and writes it to one session.
struct SessionWriter<'a> {
    policy: &'a Policy,
    session: &'a mut Session,
    limits: InputLimits,
}

impl<'a> SessionWriter<'a> {
    fn new(policy: &'a Policy, session: &'a mut Session) -> Result<Self, InvalidSession> {
        if !session.belongs_to(policy) {
            return Err(InvalidSession(JsonError::new("it was made by another policy")));
        }

        // The session's own object is the first level of nesting, as it is when it is saved.
        let mut limits = InputLimits::default();
        limits.enter_container().map_err(InvalidSession)?;
        Ok(Self { policy, session, limits })
    }

    fn carry_entry(&mut self, name: &str, json: &Json) -> JsonResult<()> {
        match self.policy.names.vars.get(name) {
            Some(var) => self.carry_var(*var, json),
            None => self.carry_built_in(BuiltInKey::at_top_level(self.policy, name)?, json),
        }
    }

    fn carry_var(&mut self, id: VarId, json: &Json) -> JsonResult<()> {
        let var = &self.policy[id];
        let value = self.convert(json, &var.ty).map_err(|error| error.under_key(&var.name))?;
        self.session.vars[id.index()] = value;
        Ok(())
    }

    fn carry_built_in(&mut self, key: BuiltInKey, json: &Json) -> JsonResult<()> {
        match (key, json) {
            (BuiltInKey::Fact(fact), _) => self
                .convert(json, &fact.ty())
                .and_then(|value| store_fact(self.session, fact, &value))
                .map_err(|error| error.under_key(fact.name())),
            (BuiltInKey::Group(group), Json::Object(entries)) => {
                for (key, json) in entries {
                    self.carry_built_in(BuiltInKey::in_group(group, key)?, json)?;
                }
                Ok(())
            }
            (BuiltInKey::Group(_), Json::Null) => Ok(()),
            (BuiltInKey::Group(_), _) => Err(JsonError::not_an_object()),
            (BuiltInKey::Bookkeeping, _) => {
                Bookkeeping::deserialize(json)?.store(self.policy, self.session)
            }
        }
    }

    fn convert(&mut self, json: &Json, ty: &Type) -> JsonResult<Value> {
        match (ty.non_optional(), json) {
            (_, Json::Null) if ty.is_optional() => Ok(Value::None),
            (Type::Bool, Json::Bool(flag)) => Ok(Value::Bool(*flag)),
            (Type::Int | Type::Decimal, Json::Number(number)) => match number.as_i64() {
                Some(int) => Ok(Value::Int(int)),
                None => convert::number_value(&number.to_string(), ty.non_optional()),
            },
            (Type::Text, Json::String(text)) => Ok(Value::text(text)),
            (Type::Path, Json::String(path)) => {
                Ok(Value::Text(self.limits.resolve_path(path, BaseDirs::default())?))
            }
            (Type::Enum(enum_type), Json::String(name)) => convert::enum_value(name, enum_type),
            (Type::Duration, Json::String(text)) => convert::duration_value(text),
            (Type::Url, Json::String(text)) => convert::url_value(text),
            (Type::List(item_type), Json::Array(items)) => self.convert_list(items, item_type),
            (Type::Record(record), Json::Object(entries)) => self.convert_record(entries, record),
            (Type::Json, _) => {
                self.check_nesting(json)?;
                Ok(Value::Json(Arc::new(json.clone())))
            }
            (expected, _) => Err(convert::wrong_type(expected)),
        }
    }

    fn convert_list(&mut self, items: &[Json], item_type: &Type) -> JsonResult<Value> {
        self.limits.enter_container()?;
        let values = items.iter().map(|item| self.convert(item, item_type));
        let values: Vec<Value> = values.collect::<JsonResult<_>>()?;
        self.limits.leave_container();

        Ok(Value::List(values.into()))
    }

    fn convert_record(
        &mut self,
        entries: &Map<String, Json>,
        record: &RecordType,
    ) -> JsonResult<Value> {
        let mut values = vec![Value::Unknown; record.fields.len()];

        self.limits.enter_container()?;
        for (key, json) in entries {
            match convert::find_field(record, "field", key)? {
                Some(index) => {
                    let (_, ty) = &record.fields[index];
                    values[index] = self.convert(json, ty).map_err(|error| error.under_key(key))?;
                }
                None => self.check_nesting(json)?,
            }
        }
        self.limits.leave_container();

        convert::fill_missing_fields(record, "field", &mut values)?;
        Ok(Value::List(values.into()))
    }

    /// Applies the limit on nesting to JSON that has no declared structure. A session that went
    /// past the limit could be saved, but never restored.
    fn check_nesting(&mut self, json: &Json) -> JsonResult<()> {
        match json {
            Json::Array(items) => self.check_children(items),
            Json::Object(entries) => self.check_children(entries.values()),
            _ => Ok(()),
        }
    }

    fn check_children<'j>(
        &mut self,
        children: impl IntoIterator<Item = &'j Json>,
    ) -> JsonResult<()> {
        self.limits.enter_container()?;
        for child in children {
            self.check_nesting(child)?;
        }
        self.limits.leave_container();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const POLICY: &str = "
        enum Level = low, high
        state running initial
        state paused waits
        var flag: bool = false
        var count: int = 0
        var price: decimal?
        var gap: duration?
        var note: text?
        var folder: path?
        var link: url?
        var extra: json?
        var tier: Level = low
        var notes: [text] = []
        var pair: { left: int, right: text?, .. }?
    ";

    fn compile(text: &str) -> Policy {
        Policy::compile("test.opg", text).unwrap()
    }

    fn nested_arrays(depth: usize) -> Json {
        (0..depth).fold(json!(1), |inner, _| json!([inner]))
    }

    #[test]
    fn carrying_agrees_with_restoring_on_every_key_and_value() {
        let policy = compile(POLICY);
        let max_depth = crate::base::limits::MAX_JSON_NESTING;
        let scalars = json!([
            null,
            true,
            0,
            -3,
            2.0,
            2.5,
            1e30,
            u64::MAX,
            i64::MAX,
            "",
            "x",
            "paused",
            "high",
            "5s",
            "-5s",
            "/a/../b",
            "https://Example.com"
        ]);
        let containers = json!([
            [], ["/a"], [1], {}, { "left": 1 }, { "left": 1, "right": "r", "more": [2] },
            { "Left": 1 }, { "left": "x" }, { "turns": 3, "wall": "2m" }, { "lane": "a" },
            { "engine": { "turn_over": true, "root": "/r" } }, { "engine": { "fired": ["x"] } },
            nested_arrays(max_depth - 1), nested_arrays(max_depth)
        ]);
        let values = [scalars, containers].map(|list| list.as_array().unwrap().clone()).concat();
        let var_names = policy.vars.iter().map(|var| var.name.as_str());

        for name in var_names.chain(["used", "session", "own_files", "lane", "flog"]) {
            for value in &values {
                let object = json!({ name: value });
                let carried = policy.session_with(object.as_object().unwrap());
                let restored = policy.restore(&object.to_string());

                assert_eq!(
                    carried.map_err(|error| error.to_string()),
                    restored.map_err(|error| error.to_string()),
                    "{object}"
                );
            }
        }
    }

    #[test]
    fn a_var_that_is_missing_or_has_another_type_is_not_carried() {
        let policy = compile(POLICY);
        let mut session = policy.blank_session();

        assert!(policy.carry_var(&mut session, "gone", &json!(1)).is_err());
        assert!(policy.carry_var(&mut session, "count", &json!("many")).is_err());
        assert!(policy.carry_var(&mut session, "lane", &json!("a")).is_err());
        assert_eq!(session, policy.blank_session());

        policy.carry_var(&mut session, "state", &json!("paused")).unwrap();
        assert_eq!(session.state(&policy), "paused");
    }

    #[test]
    fn nothing_is_carried_into_a_session_of_another_policy() {
        let mut session = compile("state running initial").blank_session();
        assert!(compile(POLICY).carry_var(&mut session, "count", &json!(1)).is_err());
    }
}
