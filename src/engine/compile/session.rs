//! What a session is made of: reasons, roles, states, types and vars.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Compiler, Space};
use crate::base::value::{EnumType, RecordType, Text, Type, Value};
use crate::engine::policy::{Mark, Reason, ReasonId, Role, State, StateId, Var};
use crate::engine::syntax::tree::{self, Body, Name};

impl Compiler<'_> {
    pub(super) fn session(&mut self) {
        self.declare_reasons();
        self.declare_roles();
        let initial = self.declare_states();
        self.declare_groups();
        self.declare_enums();
        self.vars.push(Var {
            name: "state".into(),
            ty: Type::Enum(Arc::clone(&self.state_type)),
            initial: Value::Enum(initial.0),
            matchers: Vec::new(),
        });
        for (name, body) in self.each(Space::Var) {
            let Body::Var { ty, .. } = body else { continue };
            let ty = self.ty(ty);
            self.vars.push(Var {
                name: name.text.clone(),
                ty,
                initial: Value::None,
                matchers: Vec::new(),
            });
        }
        self.declare_constants();
        for ((name, body), place) in self.each(Space::Var).zip(1..) {
            let (Body::Var { initial, .. }, ty) = (body, self.vars[place].ty.clone()) else {
                continue;
            };
            self.vars[place].initial = match (initial, &ty) {
                (Some(initial), _) => self.constant(initial, &ty).unwrap_or_default(),
                (None, Type::List(_)) => Value::empty_list(),
                (None, Type::Optional(_) | Type::Never) => Value::None,
                (None, _) => {
                    let help = format!("give it one with `= …`, or make it optional with `{ty}?`");
                    self.error(
                        "missing-clause",
                        format!("`{}` has no value to start from", name.text),
                        name.span,
                    )
                    .help(help);
                    Value::None
                }
            };
        }
    }

    fn declare_reasons(&mut self) {
        self.reasons.extend(
            ReasonId::PREDECLARED
                .map(|(name, message)| Reason { name: name.into(), message: message.into() }),
        );
        for (name, body) in self.each(Space::Reason) {
            let Body::Reason { message } = body else { continue };
            if let Some(place) = predeclared(&name.text) {
                self.find(Space::Reason, &name.text);
                self.reasons[place].message = message.text.clone();
            }
            self.reasons.push(Reason { name: name.text.clone(), message: message.text.clone() });
        }
    }

    pub(super) fn reason(&mut self, name: &Name) -> ReasonId {
        let declared = || {
            self.find(Space::Reason, &name.text).map(|place| place + ReasonId::PREDECLARED.len())
        };
        let place = predeclared(&name.text).or_else(declared).or_else(|| {
            self.unknown("reason", &name.text, name.span, |it| {
                it.reasons.iter().map(|reason| reason.name.to_string()).collect()
            })
        });
        place.map_or(ReasonId::REFUSED, |place| ReasonId(place as u32))
    }

    fn declare_roles(&mut self) {
        for (name, body) in self.each(Space::Role) {
            let Body::Role { capabilities, untrusted } = body else { continue };
            let capabilities =
                capabilities.iter().map(|capability| capability.text.clone()).collect();
            self.roles.push(Role {
                name: name.text.clone(),
                span: name.span,
                capabilities,
                untrusted: *untrusted,
            });
        }
        self.role_type = EnumType::new(
            "role",
            self.names(Space::Role).chain(["engine"]).map(Text::from).collect(),
        );
    }

    /// Gives the initial one.
    fn declare_states(&mut self) -> StateId {
        let mut initial: Option<(StateId, &Name)> = None;
        for ((name, body), id) in self.each(Space::State).zip((0..).map(StateId)) {
            let Body::State { marks, refuses } = body else { continue };
            let (starts, marks): (Vec<&Name>, Vec<&Name>) =
                marks.iter().partition(|mark| mark.text == "initial");
            for start in starts {
                if let Some((_, first)) = initial.replace((id, start)) {
                    let first = self.place(first.span);
                    self.error("initial-state", "only one state can be `initial`", start.span)
                        .related(first, "so is this one");
                }
            }
            for (extra, what) in [(marks.get(1).copied(), "mark"), (refuses.get(1), "`refuses`")] {
                if let Some(extra) = extra {
                    self.error(
                        "repeated-clause",
                        format!("a state has at most one {what}"),
                        extra.span,
                    );
                }
            }
            let mark = marks
                .first()
                .and_then(|mark| self.keyword("mark", mark, &Mark::NAMES))
                .unwrap_or(Mark::Runs);
            let refuses = refuses.first().map(|reason| self.reason(reason));
            self.states.push(State {
                name: name.text.clone(),
                span: Some(name.span),
                mark,
                refuses,
            });
        }
        match self.all(Space::State).first() {
            None => self.states.push(State {
                name: "running".into(),
                span: None,
                mark: Mark::Runs,
                refuses: None,
            }),
            Some(first) if initial.is_none() && !self.sources.lost_words.contains("initial") => {
                let help =
                    format!("write `state {} initial`, if sessions start there", first.name.text);
                self.error("initial-state", "no state is `initial`", first.name.span).help(help);
            }
            Some(_) => {}
        }
        self.state_type =
            EnumType::new("state", self.states.iter().map(|state| state.name.clone()).collect());
        initial.map_or(StateId(0), |(id, _)| id)
    }

    /// A group may name other groups, in any order.
    fn declare_groups(&mut self) {
        let groups: Vec<(&Name, &[Name])> = self
            .each(Space::Group)
            .filter_map(|(name, body)| {
                if let Body::Group { members } = body { Some((name, &members[..])) } else { None }
            })
            .collect();
        self.groups = vec![Vec::new(); groups.len()];
        let inner = |group: usize| {
            groups[group]
                .1
                .iter()
                .filter_map(|member| self.find(Space::Group, &member.text))
                .collect()
        };
        let names: Vec<&Name> = groups.iter().map(|(name, _)| *name).collect();
        let needs = (0..groups.len()).map(inner).collect();
        for place in self.in_dependency_order(&names, needs) {
            self.groups[place] = self.state_list(groups[place].1).0;
        }
    }

    /// The states that `names` stand for, each once, and whether every name was known.
    pub(super) fn state_list(&mut self, names: &[Name]) -> (Vec<StateId>, bool) {
        let (mut states, mut complete) = (Vec::new(), true);
        for name in names {
            match self.find(Space::Group, &name.text) {
                Some(group) => {
                    complete &= !self.groups[group].is_empty();
                    states.extend(&self.groups[group]);
                }
                None => match self.state(name) {
                    Some(state) => states.push(state),
                    None => complete = false,
                },
            }
        }
        let mut seen = FxHashSet::default();
        states.retain(|state| seen.insert(*state));
        (if complete { states } else { Vec::new() }, complete)
    }

    pub(super) fn state(&mut self, name: &Name) -> Option<StateId> {
        if self.is_declared(Space::Group, &name.text) {
            self.error(
                "type-mismatch",
                format!("`{}` is a group, and one state is needed here", name.text),
                name.span,
            );
            return None;
        }
        let known = |it: &Self| {
            it.state_type.names().chain(it.names(Space::Group)).map(str::to_owned).collect()
        };
        self.state_type
            .find(&name.text)
            .map(StateId)
            .or_else(|| self.unknown("state", &name.text, name.span, known))
    }

    fn declare_enums(&mut self) {
        for (name, body) in self.each(Space::Enum) {
            let Body::Enum { values } = body else { continue };
            let values = self.distinct(values.iter()).map(|value| value.text.clone()).collect();
            self.enums.push(EnumType::new(name.text.clone(), values));
        }
        for owner in self.enums.iter().chain([&self.state_type, &self.role_type]) {
            for value in &owner.values {
                self.enums_with.entry(value.clone()).or_default().push(Arc::clone(owner));
            }
        }
    }

    /// The first of each name among `names`, which are being declared side by side.
    pub(super) fn distinct<'n>(
        &mut self,
        names: impl Iterator<Item = &'n Name>,
    ) -> std::vec::IntoIter<&'n Name> {
        let mut seen = FxHashMap::default();
        let mut kept = Vec::new();
        for name in names {
            self.check_case(name, false);
            match seen.insert(&name.text, name.span) {
                Some(first) => self.duplicate(name, first),
                None => kept.push(name),
            }
        }
        kept.into_iter()
    }

    pub(super) fn ty(&mut self, written: &tree::Type) -> Type {
        match written {
            tree::Type::List(item) => self.ty(item).list(),
            tree::Type::Optional(inner) => match self.ty(inner) {
                Type::Never => Type::Never,
                inner => inner.optional(),
            },
            tree::Type::Record(fields) => Type::Record(Arc::new(self.record(fields))),
            tree::Type::Named(name) => {
                let plain = Type::NAMED
                    .iter()
                    .find(|(word, _)| *word == name.text)
                    .map(|(_, ty)| ty.clone());
                let declared = || {
                    self.find(Space::Enum, &name.text)
                        .map(|place| Type::Enum(Arc::clone(&self.enums[place])))
                };
                let known = |it: &Self| {
                    Type::NAMED
                        .map(|(word, _)| word)
                        .into_iter()
                        .chain(it.names(Space::Enum))
                        .map(str::to_owned)
                        .collect()
                };
                plain
                    .or_else(declared)
                    .or_else(|| self.unknown("type", &name.text, name.span, known))
                    .unwrap_or(Type::Never)
            }
        }
    }

    pub(super) fn record(&mut self, written: &tree::Fields) -> RecordType {
        self.distinct(written.fields.iter().map(|(name, _)| name));
        let fields = written.fields.iter().map(|(name, ty)| (name.text.clone(), self.ty(ty)));
        RecordType::new(fields.collect(), written.open)
    }
}

fn predeclared(reason: &str) -> Option<usize> {
    ReasonId::PREDECLARED.iter().position(|(name, _)| *name == reason)
}
