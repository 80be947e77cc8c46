//! The names that a policy can use, and which one a word means.
//!
//! This works on the declarations that parse, and on the words before the cursor, since a text
//! that is being typed seldom compiles.

use super::documents::{Documents, Open};
use crate::base::diagnostic::{Source, Span};
use crate::base::value::Type;
use crate::engine::compile::Sources;
use crate::engine::policy::{Action, Fact, Field, Landing, ReasonId};
use crate::engine::syntax::tree::{Body, Declaration, Name};
use crate::topology::Level;

/// The keywords: each word that the grammar has in quotes, and the three that are values.
fn keywords() -> impl Iterator<Item = &'static str> {
    let between_quotes = include_str!("../../../grammar/opgate.pest").split('"');
    let is_word = |text: &&str| text.len() > 1 && text.bytes().all(|it| it.is_ascii_lowercase());
    between_quotes.filter(is_word).chain(["true", "false", "none"])
}

/// In the order in which they are preferred, where the word before doesn't tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Argument,
    Var,
    Const,
    Group,
    State,
    Value,
    Offered,
    Reason,
    Role,
    Enum,
    Tool,
    Op,
    Capability,
    File,
    /// A rule, a trip, a requirement or a test. Nothing refers to these but `except`.
    Declaration,
    Keyword,
}

#[derive(Clone)]
pub(super) struct Symbol {
    pub name: String,
    pub kind: Kind,
    /// Where it is declared, unless it is the engine's own.
    pub span: Option<Span>,
    /// What to say of one that is the engine's own.
    about: String,
}

pub(super) struct Symbols(Sources);

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The protocol's `CompletionItemKind`.
    pub fn icon(self) -> u8 {
        match self {
            Self::Op | Self::Tool => 3,
            Self::Argument | Self::Offered => 5,
            Self::Var => 6,
            Self::Enum | Self::Group => 13,
            Self::Keyword => 14,
            Self::State | Self::Value => 20,
            _ => 21,
        }
    }

    /// The kinds that can follow `word`, if it narrows them.
    fn after(word: &str) -> &'static [Self] {
        match word {
            "sends" | "send" | "op" => &[Self::Op],
            "calls" | "tool" => &[Self::Tool],
            "on" => &[Self::Tool, Self::Keyword],
            "needs" => &[Self::Capability],
            "from" => &[Self::State, Self::Group],
            "set" => &[Self::Var],
            "refuse" | "refuses" | "because" => &[Self::Reason],
            "fail" | "review" => &[Self::Reason, Self::Keyword],
            "rule" | "trip" | "require" => &[Self::Declaration],
            _ => &[],
        }
    }
}

impl Symbols {
    pub fn of(documents: &Documents, open: &Open) -> Self {
        Self(Sources::read(&open.source.name, &open.source.text, &documents.loader(open)))
    }

    pub fn source(&self, span: Span) -> &Source {
        &self.0.files[span.file as usize]
    }

    fn text(&self) -> &str {
        &self.source(Span::default()).text
    }

    /// What the word or the quoted name at `offset` refers to.
    pub fn at(&self, offset: usize) -> Option<Symbol> {
        let text = self.text();
        let word = |marks: &str| {
            let start = word_start(text, offset, marks);
            (
                start,
                &text[start
                    ..text[offset..]
                        .find(|c| !is_in_word(c, marks))
                        .map_or(text.len(), |end| offset + end)],
            )
        };
        let quoted = text[..offset].rsplit_once('"').zip(text[offset..].split_once('"'));
        let quoted = quoted.map(|((before, _), (after, _))| {
            (before.len(), &text[before.len() + 1..offset + after.len()])
        });
        let all = self.all(offset);
        [word(".-"), word("."), word("")].into_iter().chain(quoted).find_map(|(start, name)| {
            let likely = Kind::after(word_before(text, start));
            let named =
                all.iter().filter(|symbol| symbol.name == name && symbol.kind != Kind::Keyword);
            named.min_by_key(|symbol| (!likely.contains(&symbol.kind), symbol.kind)).cloned()
        })
    }

    /// Where the word that ends at `offset` starts, and what it could become.
    pub fn completions(&self, offset: usize) -> (usize, Vec<Symbol>) {
        let text = self.text();
        let likely = Kind::after(word_before(text, word_start(text, offset, ".-")));
        let start = word_start(text, offset, if likely.is_empty() { "." } else { ".-" });
        let owner = text[start..offset].rfind('.').map_or("", |dot| &text[start..=start + dot]);
        let mut found = self.all(offset);
        found.retain(|it| {
            if likely.is_empty() {
                !matches!(it.kind, Kind::File | Kind::Declaration)
            } else {
                likely.contains(&it.kind)
            }
        });
        found.retain(|symbol| symbol.name.starts_with(owner));
        found.sort_by(|a, b| (&a.name, a.kind).cmp(&(&b.name, b.kind)));
        found.dedup_by(|a, b| a.name == b.name);
        (start, found)
    }

    /// Markdown: the declaration's text with the comments above it, and where it stands.
    pub fn describe(&self, symbol: &Symbol) -> String {
        const MOST_LINES: usize = 30;
        let Some(span) = symbol.span else { return symbol.about.clone() };
        let source = self.source(span);
        let (line, start) = source.line_of(span.start as usize);
        let comments = source.text[..start]
            .lines()
            .rev()
            .take_while(|line| line.starts_with('#'))
            .collect::<Vec<_>>();
        let mut below = source.text[start..].lines();
        let own = below
            .next()
            .into_iter()
            .chain(below.take_while(|line| line.starts_with([' ', '\t', '}', ')', ']'])));
        // Indenting makes it a block of code, whatever backticks it holds.
        let code: String = comments
            .into_iter()
            .rev()
            .chain(own)
            .take(MOST_LINES)
            .map(|line| format!("    {line}\n"))
            .collect();
        let file = std::path::Path::new(&source.name).file_name().filter(|_| !source.is_built_in());
        format!(
            "{code}\n`{}:{line}`",
            file.map_or(source.name.as_str().into(), |name| name.to_string_lossy())
                .replace('`', "")
        )
    }

    fn all(&self, offset: usize) -> Vec<Symbol> {
        let declared = |kind, name: &Name| Symbol {
            name: name.text.to_string(),
            kind,
            span: Some(name.span),
            about: String::new(),
        };
        let mut all = Vec::new();
        for Declaration { name, body } in &self.0.declarations {
            let (kind, members) = match body {
                Body::Role { capabilities, .. } => {
                    (Kind::Role, Some((Kind::Capability, capabilities)))
                }
                Body::Enum { values } => (Kind::Enum, Some((Kind::Value, values))),
                Body::Reason { .. } => (Kind::Reason, None),
                Body::State { .. } => (Kind::State, None),
                Body::Group { .. } => (Kind::Group, None),
                Body::Var { .. } => (Kind::Var, None),
                Body::Const { .. } => (Kind::Const, None),
                Body::Op(_) => (Kind::Op, None),
                Body::Tool(_) => (Kind::Tool, None),
                _ => (Kind::Declaration, None),
            };
            all.push(declared(kind, name));
            all.extend(
                members
                    .into_iter()
                    .flat_map(|(kind, names)| names.iter().map(move |name| declared(kind, name))),
            );
        }
        let arguments = self.arguments(offset).map(|name| Symbol {
            name: format!("args.{}", name.text),
            ..declared(Kind::Argument, name)
        });
        let files = self.0.links.iter().filter(|link| link.from == 0).map(|link| Symbol {
            name: link.path.to_string(),
            kind: Kind::File,
            span: Some(Span { file: link.to, ..Span::default() }),
            about: String::new(),
        });
        all.into_iter().chain(arguments).chain(files).chain(engines_own()).collect()
    }

    /// The arguments of the op that `offset` is in, or of the tools and ops that its rule is on.
    fn arguments(&self, offset: usize) -> impl Iterator<Item = &Name> {
        let before = &self.text()[..offset];
        let opens = |line: &&str| line.starts_with("op ") || line.starts_with("rule ");
        let head = before
            .rsplit('\n')
            .take_while(|line| !opens(line))
            .map(|line| line.len() + 1)
            .sum::<usize>();
        let head = &before
            [before[..before.len().saturating_sub(head)].rfind('\n').map_or(0, |at| at + 1)..];
        let words = head.split(|c| !is_in_word(c, "-")).filter(|word| !word.is_empty());
        let named: Vec<&str> = if head.starts_with("op ") {
            words.skip(1).take(1).collect()
        } else {
            words.skip(2).take_while(|word| *word != "when").collect()
        };
        let fields = self
            .0
            .declarations
            .iter()
            .filter(move |it| named.contains(&it.name.text.as_str()))
            .filter_map(|it| match &it.body {
                Body::Op(op) => Some(&op.parameters.fields),
                Body::Tool(tool) => Some(&tool.parameters.fields),
                _ => None,
            });
        fields.flatten().map(|(name, _)| name)
    }
}

fn engines_own() -> impl Iterator<Item = Symbol> {
    let own =
        |kind, name: &str, about: String| Symbol { name: name.to_owned(), kind, span: None, about };
    let facts = Fact::ALL.iter().map(|fact| (fact.name(), fact.ty(), "The engine offers this."));
    let fields =
        Field::ALL.iter().map(|field| (field.name(), field.ty(), "A part of a call offers this."));
    let offered = facts.chain(fields).map(move |(name, ty, about)| {
        own(Kind::Offered, name, format!("    {name}: {ty}\n\n{about}"))
    });
    let reasons = ReasonId::PREDECLARED.map(|(name, message)| {
        own(Kind::Reason, name, format!("The engine's own reason: {message}."))
    });
    let words =
        keywords().chain(Type::NAMED.map(|(name, _)| name)).chain(Level::ALL.map(Level::name));
    let words =
        words.chain(crate::engine::parts::PartKind::ALL.map(crate::engine::parts::PartKind::name));
    let words = words.chain(Landing::ALL.map(Landing::name)).chain(Action::ALL.map(Action::name));
    offered.chain(reasons).chain(words.map(move |word| own(Kind::Keyword, word, String::new())))
}

fn is_in_word(c: char, marks: &str) -> bool {
    c.is_alphanumeric() || c == '_' || marks.contains(c)
}

fn word_start(text: &str, offset: usize, marks: &str) -> usize {
    text[..offset].trim_end_matches(|c| is_in_word(c, marks)).len()
}

fn word_before(text: &str, offset: usize) -> &str {
    let before = text[..offset].trim_end();
    &before[word_start(before, before.len(), "")..]
}
