//! Records each declaration under its name, and looks names up.
//!
//! Each kind of declaration has its own *namespace*, so an op and a rule may share a name. Looking
//! a name up gives its index within its namespace, and notes that the declaration is referred to.
//! A lint later reports the declarations that never were.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::Compiler;
use crate::base::diagnostic::{Span, closest_name};
use crate::base::limits;
use crate::base::value::Type;
use crate::engine::policy::ReasonId;
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode};

/// A kind of declaration. Error messages use the variant's name, in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Namespace {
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
    /// Every `default` has the name `default`, so a second one is a duplicate.
    Default,
    Requirement,
    Test,
}

/// The declarations of one kind, in the order of the source.
#[derive(Default)]
pub(super) struct NamespaceEntries<'a> {
    declarations: Vec<&'a Declaration>,
    /// For each declaration, whether its name has been looked up.
    is_referenced: Vec<Cell<bool>>,
    index_by_name: FxHashMap<&'a str, usize>,
}

/// The policy has more declarations of some kind than its limit allows. The error is reported.
pub(super) struct TooManyDeclarations;

impl Namespace {
    pub const COUNT: usize = Self::Test as usize + 1;

    fn of(body: &DeclBody) -> Option<Self> {
        Some(match body {
            DeclBody::Use { .. } => return None,
            DeclBody::Reason { .. } => Self::Reason,
            DeclBody::Role { .. } => Self::Role,
            DeclBody::State { .. } => Self::State,
            DeclBody::Group { .. } => Self::Group,
            DeclBody::Enum { .. } => Self::Enum,
            DeclBody::Var { .. } => Self::Var,
            DeclBody::Const { .. } => Self::Const,
            DeclBody::Op(_) => Self::Op,
            DeclBody::Trip(_) => Self::Trip,
            DeclBody::Tool(_) => Self::Tool,
            DeclBody::Rule(_) => Self::Rule,
            DeclBody::Default { .. } => Self::Default,
            DeclBody::Require(_) => Self::Requirement,
            DeclBody::Test { .. } => Self::Test,
        })
    }

    /// The other namespaces whose names can stand in the same spots as this one's, and so must
    /// differ from them.
    fn conflicts_with(self) -> &'static [Self] {
        match self {
            Self::State => &[Self::Group],
            Self::Group => &[Self::State, Self::Var, Self::Const],
            Self::Var => &[Self::Const, Self::Group],
            Self::Const => &[Self::Var, Self::Group],
            _ => &[],
        }
    }

    /// Whether the language already gives `name` a meaning where this namespace's names stand.
    fn is_reserved(self, name: &str) -> bool {
        const EXPRESSION_KEYWORDS: [&str; 6] = ["true", "false", "none", "if", "not", "has"];
        const ENGINE_INPUTS: [&str; 8] =
            ["state", "role", "tool", "args", "used", "session", "sender", "own_files"];

        match self {
            Self::Reason => {
                // The engine's reasons after `NO_RULE` may be declared, to change their messages.
                let fixed_reasons = &ReasonId::PREDECLARED[..=ReasonId::NO_RULE.index()];
                fixed_reasons.iter().any(|(reason, _)| *reason == name)
            }
            Self::Role => name == "engine" || EXPRESSION_KEYWORDS.contains(&name),
            Self::State => EXPRESSION_KEYWORDS.contains(&name),
            Self::Enum => {
                matches!(name, "state" | "role")
                    || Type::BUILT_IN.iter().any(|(type_name, _)| *type_name == name)
            }
            Self::Var | Self::Const | Self::Group => {
                EXPRESSION_KEYWORDS.contains(&name) || ENGINE_INPUTS.contains(&name)
            }
            Self::Op => name == "any",
            _ => false,
        }
    }

    fn max_declarations(self) -> usize {
        match self {
            Self::Role => limits::MAX_ROLES,
            Self::State => limits::MAX_STATES,
            Self::Op => limits::MAX_OPS,
            Self::Trip => limits::MAX_TRIPS,
            _ => usize::MAX,
        }
    }
}

impl<'a> NamespaceEntries<'a> {
    fn insert(&mut self, declaration: &'a Declaration) {
        self.index_by_name.insert(&declaration.name.text, self.declarations.len());
        self.declarations.push(declaration);
        self.is_referenced.push(Cell::new(false));
    }
}

/// Declaring names.
impl<'a> Compiler<'a> {
    /// Records every declaration in its namespace. Of two with the same name, the first is kept.
    pub(super) fn declare_names(&mut self) -> Result<(), TooManyDeclarations> {
        let mut has_overflowed = [false; Namespace::COUNT];

        for declaration in &self.sources.declarations {
            let Some(namespace) = Namespace::of(&declaration.body) else { continue };
            let name = &declaration.name;
            let max = namespace.max_declarations();

            match namespace {
                Namespace::Reason => self.check_is_upper_case(name),
                _ => self.check_is_not_upper_case(name),
            }

            if let Some(first) = self.conflicting_declaration(namespace, &name.text) {
                self.report_duplicate(name, first.name.span);
            } else if namespace.is_reserved(&name.text) {
                let message = format!("`{}` is the engine's own name", name.text);
                self.error("duplicate-name", message, name.span);
            } else if self.declared(namespace).len() < max {
                self.namespaces[namespace as usize].insert(declaration);
            } else if !has_overflowed[namespace as usize] {
                has_overflowed[namespace as usize] = true;
                let message = format!("a policy has at most {max} {}s", declaration.body.keyword());
                self.error("limit", message, name.span);
            }
        }

        if has_overflowed.contains(&true) { Err(TooManyDeclarations) } else { Ok(()) }
    }

    /// An earlier declaration that keeps `name` from being declared in `namespace`.
    fn conflicting_declaration(&self, namespace: Namespace, name: &str) -> Option<&'a Declaration> {
        let mut searched = std::iter::once(&namespace).chain(namespace.conflicts_with());
        searched.find_map(|namespace| self.find_declaration(*namespace, name))
    }

    /// Checks names that are declared side by side, such as a record's fields or an enum's values.
    /// Returns them without the repeats.
    pub(super) fn check_distinct<'n>(
        &mut self,
        names: impl Iterator<Item = &'n NameNode>,
    ) -> Vec<&'n NameNode> {
        let mut seen = FxHashMap::default();
        let mut distinct = Vec::new();
        for name in names {
            self.check_is_not_upper_case(name);
            match seen.insert(&name.text, name.span) {
                Some(earlier) => self.report_duplicate(name, earlier),
                None => distinct.push(name),
            }
        }
        distinct
    }

    fn report_duplicate(&mut self, name: &NameNode, first: Span) {
        let first_span = self.sources.source_span(first);
        let message = format!("`{}` is declared twice", name.text);
        let error = self.error("duplicate-name", message, name.span);
        error.related(first_span, "first declared here");

        if first.file != name.span.file {
            error.help(format!(
                "to replace it, write `except {}` after the `use` that brings it in",
                name.text
            ));
        }
    }

    fn check_is_upper_case(&mut self, reason: &NameNode) {
        if !is_upper_case(&reason.text) {
            self.error("name-case", "a reason is written in UPPER_CASE", reason.span)
                .help(format!("write `{}`", reason.text.to_uppercase()));
        }
    }

    /// The grammar tells a reason from any other word by its case, so only a quoted name may look
    /// like a reason without being one.
    pub(super) fn check_is_not_upper_case(&mut self, name: &NameNode) {
        if is_upper_case(&name.text) && !name.is_quoted {
            let help = format!(
                "write `{}`; the name of a tool or an argument may be quoted instead",
                name.text.to_lowercase()
            );
            self.error("name-case", "only reasons are written in UPPER_CASE", name.span).help(help);
        }
    }
}

/// Looking names up.
impl<'a> Compiler<'a> {
    fn entries(&self, namespace: Namespace) -> &NamespaceEntries<'a> {
        &self.namespaces[namespace as usize]
    }

    /// The declarations in a namespace, in the order of the source.
    pub(super) fn declared(&self, namespace: Namespace) -> &[&'a Declaration] {
        &self.entries(namespace).declarations
    }

    /// A copy of [`Compiler::declared`], for a loop that changes the compiler as it goes.
    pub(super) fn declarations_to_compile(&self, namespace: Namespace) -> Vec<&'a Declaration> {
        self.declared(namespace).to_vec()
    }

    pub(super) fn names_in(&self, namespace: Namespace) -> impl Iterator<Item = &'a str> {
        self.declared(namespace).iter().map(|declaration| declaration.name.text.as_str())
    }

    /// The declaration with this name. Asking does not count as a reference to it.
    pub(super) fn find_declaration(
        &self,
        namespace: Namespace,
        name: &str,
    ) -> Option<&'a Declaration> {
        let entries = self.entries(namespace);
        entries.index_by_name.get(name).map(|index| entries.declarations[*index])
    }

    /// Whether a name is declared. Asking does not count as a reference to it.
    pub(super) fn is_declared(&self, namespace: Namespace, name: &str) -> bool {
        self.entries(namespace).index_by_name.contains_key(name)
    }

    /// The index of a declaration in its namespace. The declaration then counts as referred to.
    pub(super) fn look_up(&self, namespace: Namespace, name: &str) -> Option<usize> {
        let entries = self.entries(namespace);
        let index = *entries.index_by_name.get(name)?;
        entries.is_referenced[index].set(true);
        Some(index)
    }

    /// Notes that a declaration is referred to, if there is one with this name.
    pub(super) fn mark_referenced(&self, namespace: Namespace, name: &str) {
        self.look_up(namespace, name);
    }

    /// Does what [`Compiler::look_up`] does, and reports a name that is not declared.
    pub(super) fn resolve(&mut self, namespace: Namespace, name: &NameNode) -> Option<usize> {
        let index = self.look_up(namespace, &name.text);
        if index.is_none() {
            let noun = format!("{namespace:?}").to_lowercase();
            self.report_unknown(&noun, &name.text, name.span, |compiler| {
                to_strings(compiler.names_in(namespace))
            });
        }
        index
    }

    /// Finds `name` among words that the language fixes, such as the verdicts, or reports it.
    /// `noun` says what such a word is.
    pub(super) fn resolve_keyword<T: Copy>(
        &mut self,
        noun: &str,
        name: &NameNode,
        keywords: &[(&str, T)],
    ) -> Option<T> {
        if let Some((_, value)) = keywords.iter().find(|(keyword, _)| *keyword == name.text) {
            return Some(*value);
        }

        self.report_unknown(noun, &name.text, name.span, |_| {
            to_strings(keywords.iter().map(|(keyword, _)| *keyword))
        });
        None
    }

    /// Reports that there is no `noun` called `name`, and suggests one of the `candidates`.
    ///
    /// Nothing is reported if a declaration that did not parse may have declared the name. The
    /// candidates come from a closure because they are listed only if the error will be shown.
    pub(super) fn report_unknown(
        &mut self,
        noun: &str,
        name: &str,
        span: Span,
        candidates: impl FnOnce(&Self) -> Vec<String>,
    ) {
        const MAX_LISTED: usize = 8;

        if self.sources.unparsed_words.contains(name) {
            return;
        }

        let candidates = if self.has_room_for_errors() { candidates(self) } else { Vec::new() };
        let help = if self.sources.excepted_names.contains(name) {
            Some("`except` leaves it out, so declare it afresh".to_owned())
        } else if let Some(suggestion) = closest_name(name, candidates.iter().map(String::as_str)) {
            Some(format!("did you mean `{suggestion}`?"))
        } else if (1..=MAX_LISTED).contains(&candidates.len()) {
            Some(format!("it can be `{}`", candidates.join("`, `")))
        } else {
            None
        };
        self.error("unknown-name", format!("there is no {noun} `{name}`"), span).help = help;
    }

    /// The keyword and the name's span of each declaration that nothing refers to. The kinds that
    /// have an effect by themselves, such as rules and ops, are left out.
    pub(super) fn unreferenced_declarations(&self) -> Vec<(&'static str, Span)> {
        const NEED_A_REFERENCE: [Namespace; 7] = [
            Namespace::Reason,
            Namespace::Role,
            Namespace::Group,
            Namespace::Enum,
            Namespace::Var,
            Namespace::Const,
            Namespace::Tool,
        ];

        let mut unreferenced = Vec::new();
        for entries in NEED_A_REFERENCE.map(|namespace| self.entries(namespace)) {
            for (declaration, is_referenced) in
                entries.declarations.iter().zip(&entries.is_referenced)
            {
                if !is_referenced.get() {
                    unreferenced.push((declaration.body.keyword(), declaration.name.span));
                }
            }
        }
        unreferenced
    }
}

/// Collects the candidates for [`Compiler::report_unknown`].
pub(super) fn to_strings<'n>(names: impl IntoIterator<Item = &'n str>) -> Vec<String> {
    names.into_iter().map(str::to_owned).collect()
}

fn is_upper_case(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
