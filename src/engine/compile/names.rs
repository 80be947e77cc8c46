//! The namespaces: what each declaration is called, and what a name refers to.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::Compiler;
use crate::base::diagnostic::{Span, closest};
use crate::base::limits;
use crate::base::value::Type;
use crate::engine::policy::ReasonId;
use crate::engine::syntax::tree::{Body, Declaration, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Reason,
    Role,
    State,
    Group,
    Enum,
    Var,
    Const,
    Op,
    Trip,
    Tool,
    Rule,
    Default,
    Requirement,
    Test,
}

/// The declarations of one kind, in the order of the source.
#[derive(Default)]
pub(super) struct Declared<'a> {
    all: Vec<&'a Declaration>,
    referenced: Vec<Cell<bool>>,
    places: FxHashMap<&'a str, usize>,
}

impl Space {
    pub const COUNT: usize = Self::Test as usize + 1;

    fn of(body: &Body) -> Option<Self> {
        Some(match body {
            Body::Use { .. } => return None,
            Body::Reason { .. } => Self::Reason,
            Body::Role { .. } => Self::Role,
            Body::State { .. } => Self::State,
            Body::Group { .. } => Self::Group,
            Body::Enum { .. } => Self::Enum,
            Body::Var { .. } => Self::Var,
            Body::Const { .. } => Self::Const,
            Body::Op(_) => Self::Op,
            Body::Trip(_) => Self::Trip,
            Body::Tool(_) => Self::Tool,
            Body::Rule(_) => Self::Rule,
            Body::Default { .. } => Self::Default,
            Body::Require(_) => Self::Requirement,
            Body::Test { .. } => Self::Test,
        })
    }

    /// The other kinds whose names can stand in the same places, and so must differ.
    fn rivals(self) -> &'static [Self] {
        match self {
            Self::State => &[Self::Group],
            Self::Group => &[Self::State, Self::Var, Self::Const],
            Self::Var => &[Self::Const, Self::Group],
            Self::Const => &[Self::Var, Self::Group],
            _ => &[],
        }
    }

    fn is_reserved(self, name: &str) -> bool {
        const LITERALS: [&str; 6] = ["true", "false", "none", "if", "not", "has"];
        const OFFERED: [&str; 8] =
            ["state", "role", "tool", "args", "used", "session", "sender", "own_files"];
        match self {
            Self::Reason => ReasonId::PREDECLARED[..=ReasonId::NO_RULE.index()]
                .iter()
                .any(|(other, _)| *other == name),
            Self::Role => name == "engine" || LITERALS.contains(&name),
            Self::State => LITERALS.contains(&name),
            Self::Enum => {
                ["state", "role"].contains(&name)
                    || Type::NAMED.iter().any(|(other, _)| *other == name)
            }
            Self::Var | Self::Const | Self::Group => {
                LITERALS.contains(&name) || OFFERED.contains(&name)
            }
            Self::Op => name == "any",
            _ => false,
        }
    }

    fn limit(self) -> usize {
        match self {
            Self::Role => limits::MAX_ROLES,
            Self::State => limits::MAX_STATES,
            Self::Op => limits::MAX_OPS,
            Self::Trip => limits::MAX_TRIPS,
            _ => usize::MAX,
        }
    }
}

impl<'a> Compiler<'a> {
    /// Files every declaration under its name. Of two with one name, the first counts. Says
    /// whether there was room for all.
    pub(super) fn declare(&mut self) -> bool {
        let mut is_full = [false; Space::COUNT];
        for declaration in &self.sources.declarations {
            let Some(space) = Space::of(&declaration.body) else { continue };
            let (name, keyword) = (&declaration.name, declaration.body.keyword());
            self.check_case(name, space == Space::Reason);
            let mut rivals = [space].into_iter().chain(space.rivals().iter().copied());
            if let Some(first) = rivals.find_map(|space| {
                Some(self.all(space)[*self.spaces[space as usize].places.get(&*name.text)?])
            }) {
                self.duplicate(name, first.name.span);
            } else if space.is_reserved(&name.text) {
                self.error(
                    "duplicate-name",
                    format!("`{}` is the engine's own name", name.text),
                    name.span,
                );
            } else if self.all(space).len() >= space.limit() {
                if !std::mem::replace(&mut is_full[space as usize], true) {
                    let message = format!("a policy has at most {} {keyword}s", space.limit());
                    self.error("limit", message, name.span);
                }
            } else {
                let declared = &mut self.spaces[space as usize];
                declared.places.insert(&name.text, declared.all.len());
                declared.all.push(declaration);
                declared.referenced.push(Cell::new(false));
            }
        }
        !is_full.contains(&true)
    }

    pub(super) fn duplicate(&mut self, name: &Name, first: Span) {
        let place = self.place(first);
        let error =
            self.error("duplicate-name", format!("`{}` is declared twice", name.text), name.span);
        error.related(place, "first declared here");
        if first.file != name.span.file {
            error.help(format!(
                "to replace it, write `except {}` after the `use` that brings it in",
                name.text
            ));
        }
    }

    pub(super) fn check_case(&mut self, name: &Name, is_reason: bool) {
        let text = &name.text;
        let is_upper = text.starts_with(|c: char| c.is_ascii_uppercase())
            && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        if is_reason && !is_upper {
            self.error("name-case", "a reason is written in UPPER_CASE", name.span)
                .help(format!("write `{}`", text.to_uppercase()));
        } else if !is_reason && is_upper && !name.quoted {
            let help = format!(
                "write `{}`; the name of a tool or an argument may be quoted instead",
                text.to_lowercase()
            );
            self.error("name-case", "only reasons are written in UPPER_CASE", name.span).help(help);
        }
    }

    pub(super) fn all(&self, space: Space) -> &[&'a Declaration] {
        &self.spaces[space as usize].all
    }

    /// Each declaration of a kind, without holding on to the compiler.
    pub(super) fn each(
        &self,
        space: Space,
    ) -> impl Iterator<Item = (&'a Name, &'a Body)> + use<'a> {
        self.all(space)
            .to_vec()
            .into_iter()
            .map(|declaration| (&declaration.name, &declaration.body))
    }

    pub(super) fn names(&self, space: Space) -> impl Iterator<Item = &'a str> {
        self.all(space).iter().map(|declaration| declaration.name.text.as_str())
    }

    pub(super) fn is_declared(&self, space: Space, name: &str) -> bool {
        self.spaces[space as usize].places.contains_key(name)
    }

    /// The place of a declaration, which then counts as referred to.
    pub(super) fn find(&self, space: Space, name: &str) -> Option<usize> {
        let declared = &self.spaces[space as usize];
        declared.places.get(name).copied().inspect(|place| declared.referenced[*place].set(true))
    }

    /// As [`Compiler::find`], reporting a name that is not there.
    pub(super) fn require(&mut self, space: Space, name: &Name) -> Option<usize> {
        self.find(space, &name.text).or_else(|| {
            let what = format!("{space:?}").to_lowercase();
            self.unknown(&what, &name.text, name.span, |compiler| {
                compiler.names(space).map(str::to_owned).collect()
            })
        })
    }

    /// Reports a name that is not among those `known`, unless a broken declaration may give it.
    pub(super) fn unknown<T>(
        &mut self,
        what: &str,
        name: &str,
        span: Span,
        known: impl FnOnce(&Self) -> Vec<String>,
    ) -> Option<T> {
        if self.sources.lost_words.contains(name) {
            return None;
        }
        let known = if self.has_room() { known(self) } else { Vec::new() };
        let help = match closest(name, known.iter().map(String::as_str)) {
            _ if self.sources.left_out.contains(name) => {
                Some("`except` leaves it out, so declare it afresh".to_owned())
            }
            Some(near) => Some(format!("did you mean `{near}`?")),
            None if (1..=8).contains(&known.len()) => {
                Some(format!("it can be `{}`", known.join("`, `")))
            }
            None => None,
        };
        self.error("unknown-name", format!("there is no {what} `{name}`"), span).help = help;
        None
    }

    /// One of the words that the language fixes.
    pub(super) fn keyword<T: Copy>(
        &mut self,
        what: &str,
        name: &Name,
        words: &[(&str, T)],
    ) -> Option<T> {
        let found = words.iter().find(|(word, _)| *word == name.text).map(|(_, value)| *value);
        found.or_else(|| {
            self.unknown(what, &name.text, name.span, |_| {
                words.iter().map(|(word, _)| (*word).to_owned()).collect()
            })
        })
    }

    pub(super) fn unreferenced(&self) -> Vec<(&'static str, Span)> {
        let spaces = [
            Space::Reason,
            Space::Role,
            Space::Group,
            Space::Enum,
            Space::Var,
            Space::Const,
            Space::Tool,
        ];
        let declared = spaces.map(|space| &self.spaces[space as usize]);
        let all =
            declared.into_iter().flat_map(|declared| declared.all.iter().zip(&declared.referenced));
        all.filter(|(_, referenced)| !referenced.get())
            .map(|(it, _)| (it.body.keyword(), it.name.span))
            .collect()
    }
}
