//! A session as one JSON object: its state and vars by name, beside what the engine keeps.

use std::collections::BTreeMap;

use serde::ser::{Serialize, SerializeMap, Serializer};
use smallvec::SmallVec;

use super::builder::absolute;
use super::json::{Flaw, Json, Keys, Read};
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Type, TypedValue, Value};
use crate::engine::eval::{Identity, Session};
use crate::engine::policy::{Fact, Policy, TripId, VarId};

/// Why some text is not a session of a policy.
#[derive(Debug, thiserror::Error)]
#[error("the session is not valid: {0}")]
pub struct InvalidSession(Box<str>);

/// What a key of the object stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Var(VarId),
    Fact(Fact),
    /// An object of the facts whose names start with this.
    Facts(&'static str),
    Engine,
}

/// What no expression reads. It stands under `session`, which no var can be called.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Engine {
    #[serde(skip_serializing_if = "Option::is_none")]
    root: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    turn_over: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fired: Vec<Text>,
    /// When each counted tool was called, in milliseconds of `used.wall`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    calls: BTreeMap<Text, Vec<i64>>,
}

const GROUPS: [&str; 2] = ["used", "session"];

impl Policy {
    /// The whole of a session as JSON, by name, for [`Policy::restore`]. A var that still has its
    /// first value is left out.
    pub fn save(&self, session: &Session) -> String {
        let whole = (session.policy == self.id).then_some(Saved(self, session));
        whole.and_then(|saved| serde_json::to_string(&saved).ok()).unwrap_or_default()
    }

    /// The session that `json` describes. What it leaves out is as declared, and no trip runs.
    pub fn restore(&self, json: &str) -> Result<Session, InvalidSession> {
        let mut session = self.blank_session();
        let read = Json::whole(json.as_bytes(), |json| {
            read_session(self, json, BaseDirs::default(), &mut session)
        });
        read.map(|()| session).map_err(|flaw| InvalidSession(flaw.0))
    }

    /// Sets the state or a var from `NAME=VALUE`, where text needs no quotes.
    pub(crate) fn assign(
        &self,
        session: &mut Session,
        assignment: &str,
    ) -> Result<VarId, InvalidSession> {
        let mut assigned = || {
            let (name, text) = assignment
                .split_once('=')
                .ok_or_else(|| Flaw::new(format!("write `{assignment}=VALUE`")))?;
            let unknown =
                || Flaw::unknown("var", name, self.vars.iter().map(|var| var.name.as_str()));
            let var = *self.names.vars.get(name).ok_or_else(unknown)?;
            let json = as_json(text, &self[var].ty);
            let value =
                Json::whole(json.as_bytes(), |json| json.value(&self[var].ty, BaseDirs::default()));
            session.vars[var.index()] = value.map_err(|flaw| flaw.within(name))?;
            Ok(var)
        };
        assigned().map_err(|flaw: Flaw| InvalidSession(flaw.0))
    }
}

/// The JSON for a value of type `ty` as a person writes it on a command line, where what JSON
/// would put in quotes has none.
pub(crate) fn as_json(text: &str, ty: &Type) -> String {
    let is_quoted = matches!(
        ty.present(),
        Type::Text | Type::Path | Type::Url | Type::Duration | Type::Enum(_)
    );
    if is_quoted || Json::whole(text.as_bytes(), Json::skip).is_err() {
        return serde_json::Value::from(text).to_string();
    }
    text.to_owned()
}

#[inline]
pub(super) fn read_session(
    policy: &Policy,
    json: &mut Json<'_>,
    bases: BaseDirs<'_>,
    session: &mut Session,
) -> Read<()> {
    let mut seen = SmallVec::<[u64; 2]>::from_elem(0, policy.vars.len().div_ceil(64));
    let mut others = Keys::default();
    let find = |name: &str| {
        let Some(var) = policy.names.vars.get(name) else {
            others.note(name);
            return engine_key(policy, name);
        };
        let (word, bit) = (&mut seen[var.index() / 64], 1 << (var.index() % 64));
        *word ^= bit;
        if *word & bit == 0 { Err(Flaw::twice(name)) } else { Ok(Key::Var(*var)) }
    };
    json.object(find, |json, key| read_entry(policy, json, key, bases, session))?;
    others.distinct()
}

/// `id`, `lane`, `wave` and `labels` need no `session` around them, unless a var has the name.
fn engine_key(policy: &Policy, name: &str) -> Read<Key> {
    let group = GROUPS.into_iter().find(|group| *group == name).map(Key::Facts);
    let fact = || {
        (name == Fact::OwnFiles.name())
            .then_some(Fact::OwnFiles)
            .or_else(|| fact_in("session", name))
    };
    let known = || policy.vars.iter().map(|var| var.name.as_str()).chain(GROUPS);
    group.or_else(|| fact().map(Key::Fact)).ok_or_else(|| Flaw::unknown("var", name, known()))
}

fn facts_in(group: &str) -> impl Iterator<Item = (&'static str, Fact)> {
    Fact::ALL
        .iter()
        .filter_map(move |fact| Some((fact.name().strip_prefix(group)?.strip_prefix('.')?, *fact)))
}

fn fact_in(group: &str, name: &str) -> Option<Fact> {
    facts_in(group).find(|(other, _)| *other == name).map(|(_, fact)| fact)
}

#[inline]
fn read_entry(
    policy: &Policy,
    json: &mut Json<'_>,
    key: Key,
    bases: BaseDirs<'_>,
    session: &mut Session,
) -> Read<()> {
    match key {
        Key::Var(id) => {
            let var = &policy[id];
            json.value_into(&mut session.vars[id.index()], &var.ty, bases)
                .map_err(|flaw| flaw.within(&var.name))
        }
        _ => read_engine_entry(policy, json, key, bases, session),
    }
}

fn read_engine_entry(
    policy: &Policy,
    json: &mut Json<'_>,
    key: Key,
    bases: BaseDirs<'_>,
    session: &mut Session,
) -> Read<()> {
    match key {
        Key::Fact(fact) => {
            match json.value(&fact.ty(), bases).map_err(|flaw| flaw.within(fact.name()))? {
                Value::Duration(..0) => {
                    return Err(Flaw::new("it can't be negative").within(fact.name()));
                }
                value => session.set_fact(fact, &value),
            }
        }
        Key::Facts(group) => {
            let mut keys = Keys::default();
            let find = |name: &str| {
                keys.note(name);
                let engine = (group == "session" && name == "engine").then_some(Key::Engine);
                let unknown = || {
                    Flaw::unknown("key", name, facts_in(group).map(|(name, _)| name)).within(group)
                };
                fact_in(group, name).map(Key::Fact).or(engine).ok_or_else(unknown)
            };
            json.object(find, |json, key| read_entry(policy, json, key, bases, session))?;
            keys.distinct()?;
        }
        Key::Engine | Key::Var(_) => json.deserialize::<Engine>()?.restore(policy, session)?,
    }
    Ok(())
}

impl Engine {
    fn of(policy: &Policy, session: &Session) -> Self {
        let calls = session
            .recent
            .iter()
            .map(|(tool, times)| (policy[*tool].name().into(), times.iter().copied().collect()));
        Self {
            root: session.identity.as_ref().and_then(|known| known.identity.root.clone()),
            turn_over: session.turn_over,
            fired: session.fired.iter().map(|trip| policy[*trip].name.clone()).collect(),
            calls: calls.collect(),
        }
    }

    fn restore(self, policy: &Policy, session: &mut Session) -> Read<()> {
        let trip = |name: &Text| {
            let place = policy.trips.iter().position(|trip| trip.name == name);
            place.map(|place| TripId(place as u32)).ok_or_else(|| Flaw::unknown("trip", name, []))
        };
        let calls = |(name, mut times): (Text, Vec<i64>)| {
            times.sort_unstable();
            Ok((
                *policy.names.tools.get(&name).ok_or_else(|| Flaw::unknown("tool", &name, []))?,
                times.into(),
            ))
        };
        session.fired = self.fired.iter().map(trip).collect::<Read<_>>()?;
        session.recent = self.calls.into_iter().map(calls).collect::<Read<_>>()?;
        session.recent.sort_unstable_by_key(|(tool, _)| *tool);
        session.turn_over = self.turn_over;
        if let Some(root) = self.root {
            session
                .identify(Identity { root: Some(absolute(&root)?.into()), ..session.identity() });
        }
        Ok(())
    }
}

struct Saved<'a>(&'a Policy, &'a Session);

/// The facts of one group that differ from a new session's, and perhaps the engine's own notes.
struct Group(Vec<(&'static str, Value, Type)>, Engine);

impl Serialize for Saved<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(policy, session) = *self;
        let mut map = to.serialize_map(None)?;
        for (place, (var, value)) in policy.vars.iter().zip(&session.vars).enumerate() {
            if place == VarId::STATE.index() || *value != var.initial {
                map.serialize_entry(&var.name, &TypedValue(value, &var.ty))?;
            }
        }
        let own_files = session.fact(Fact::OwnFiles);
        if !own_files.items().is_empty() {
            map.serialize_entry(
                Fact::OwnFiles.name(),
                &TypedValue(&own_files, &Fact::OwnFiles.ty()),
            )?;
        }
        for (name, engine) in
            GROUPS.into_iter().zip([Engine::default(), Engine::of(policy, session)])
        {
            let facts = facts_in(name).map(|(name, fact)| (name, session.fact(fact), fact.ty()));
            let group = Group(facts.filter(|(_, value, _)| !is_blank(value)).collect(), engine);
            if !group.0.is_empty() || group.1 != Engine::default() {
                map.serialize_entry(name, &group)?;
            }
        }
        map.end()
    }
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        self.0
            .iter()
            .try_for_each(|(name, value, ty)| map.serialize_entry(name, &TypedValue(value, ty)))?;
        if self.1 != Engine::default() {
            map.serialize_entry("engine", &self.1)?;
        }
        map.end()
    }
}

fn is_blank(fact: &Value) -> bool {
    [Value::Int(0), Value::Duration(0), Value::text(""), Value::empty_list()].contains(fact)
}
