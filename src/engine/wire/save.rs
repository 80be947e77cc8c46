//! Writes a session as JSON text, in the layout that [`session_keys`](super::session_keys) shows.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::session_keys::{BOOKKEEPING_KEY, Bookkeeping, FactGroup};
use crate::base::value::{Type, TypedValue, Value};
use crate::engine::eval::Session;
use crate::engine::policy::{Fact, Policy, VarId};

impl Policy {
    /// The whole of a session as JSON, by name, for [`Policy::restore`]. A var that still has its
    /// initial value is left out. For a session of another policy the text is empty, and restoring
    /// it fails.
    pub fn save(&self, session: &Session) -> String {
        if !session.belongs_to(self) {
            return String::new();
        }
        serde_json::to_string(&SavedSession { policy: self, session }).unwrap_or_default()
    }
}

/// Serialises a session as an object.
struct SavedSession<'a> {
    policy: &'a Policy,
    session: &'a Session,
}

impl Serialize for SavedSession<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { policy, session } = *self;
        let mut object = serializer.serialize_map(None)?;

        for (index, (var, value)) in policy.vars.iter().zip(&session.vars).enumerate() {
            if index == VarId::STATE.index() || *value != var.initial {
                object.serialize_entry(&var.name, &TypedValue(value, &var.ty))?;
            }
        }

        let own_files = session.fact(Fact::OwnFiles);
        if !own_files.items().is_empty() {
            let ty = Fact::OwnFiles.ty();
            object.serialize_entry(Fact::OwnFiles.name(), &TypedValue(&own_files, &ty))?;
        }

        for group in FactGroup::ALL {
            let saved = SavedGroup::new(policy, session, group);
            if !saved.is_empty() {
                object.serialize_entry(group.name(), &saved)?;
            }
        }
        object.end()
    }
}

/// The facts of one group that differ from those of a new session.
struct SavedGroup {
    facts: Vec<SavedFact>,
    /// Empty in every group but `session`.
    bookkeeping: Bookkeeping,
}

struct SavedFact {
    key: &'static str,
    value: Value,
    ty: Type,
}

impl SavedGroup {
    fn new(policy: &Policy, session: &Session, group: FactGroup) -> Self {
        let facts = group
            .facts()
            .map(|(key, fact)| SavedFact { key, value: session.fact(fact), ty: fact.ty() })
            .filter(|fact| !is_zero_or_empty(&fact.value))
            .collect();
        let bookkeeping = match group {
            FactGroup::Used => Bookkeeping::default(),
            FactGroup::Session => Bookkeeping::of_session(policy, session),
        };

        Self { facts, bookkeeping }
    }

    fn is_empty(&self) -> bool {
        self.facts.is_empty() && self.bookkeeping.is_empty()
    }
}

impl Serialize for SavedGroup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for fact in &self.facts {
            object.serialize_entry(fact.key, &TypedValue(&fact.value, &fact.ty))?;
        }
        if !self.bookkeeping.is_empty() {
            object.serialize_entry(BOOKKEEPING_KEY, &self.bookkeeping)?;
        }
        object.end()
    }
}

fn is_zero_or_empty(value: &Value) -> bool {
    // A decimal zero is equal to `Int(0)`.
    [Value::Int(0), Value::Duration(0), Value::text(""), Value::empty_list()].contains(value)
}
