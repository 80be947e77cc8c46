//! The names that a policy can use, and which of them a word means.
//!
//! A text that is being typed seldom compiles, so this does not use the compiled policy. It lists
//! the names in the declarations that do parse. Where several *symbols* share a name, the word
//! before the cursor tells which kind is likely: after `sends`, for example, it is an op.

use gen_lsp_types::CompletionItemKind;

use super::cursor;
use super::documents::{OpenDocument, OpenDocuments};
use crate::base::diagnostic::{Source, Span};
use crate::base::value::Type;
use crate::engine::compile::ParsedSources;
use crate::engine::parts::PartKind;
use crate::engine::policy::{Action, Fact, Field, Landing, ReasonId};
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode};
use crate::topology::KillLevel;

/// The declarations of an open document, and of the files that it uses.
pub(super) struct SymbolTable {
    sources: ParsedSources,
}

/// A name that has a meaning in the policy.
#[derive(Clone)]
pub(super) struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub origin: SymbolOrigin,
}

/// Where a symbol comes from.
#[derive(Clone)]
pub(super) enum SymbolOrigin {
    /// The policy declares the name at this span.
    Declared(Span),
    /// The language provides the name. The description is Markdown.
    BuiltIn { description: String },
}

/// What a symbol names. Where the word before does not tell, an earlier variant is preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SymbolKind {
    Argument,
    Var,
    Const,
    Group,
    State,
    EnumValue,
    /// A value that the engine or a part of a call offers, such as `used.turns` or `path`.
    Offered,
    Reason,
    Role,
    Enum,
    Tool,
    Op,
    Capability,
    /// The path after `use`.
    File,
    /// A rule, a trip, a requirement, a test or the default. Only `except` refers to these.
    OtherDeclaration,
    Keyword,
}

/// What the word before the cursor could become.
pub(super) struct Completions {
    /// Where the word starts. A completion replaces the text from here to the cursor.
    pub word_start: usize,
    /// Sorted by name, with one symbol for each name.
    pub symbols: Vec<Symbol>,
}

impl SymbolTable {
    pub fn read(documents: &OpenDocuments, document: &OpenDocument) -> Self {
        let source = &document.source;
        let loader = documents.loader_for(document);
        Self { sources: ParsedSources::read(&source.name, &source.text, &loader) }
    }

    /// The file that `span` is in.
    pub fn source_of(&self, span: Span) -> &Source {
        &self.sources.files[span.file as usize]
    }

    fn document_text(&self) -> &str {
        &self.sources.files[0].text
    }

    /// The symbol that the word or the quoted name at `offset` refers to.
    pub fn symbol_at(&self, offset: usize) -> Option<Symbol> {
        let text = self.document_text();
        let symbols = self.visible_symbols(offset);

        cursor::readings_at(text, offset).into_iter().find_map(|word| {
            let likely_kinds = SymbolKind::likely_after(cursor::previous_word(text, word.start));
            symbols
                .iter()
                .filter(|symbol| symbol.name == word.text && symbol.kind != SymbolKind::Keyword)
                .min_by_key(|symbol| (!likely_kinds.contains(&symbol.kind), symbol.kind))
                .cloned()
        })
    }

    /// The symbols that could complete the word which ends at `offset`. The editor narrows them
    /// down by the letters that have been typed.
    pub fn completions_at(&self, offset: usize) -> Completions {
        let text = self.document_text();
        let previous_word = cursor::previous_word(text, cursor::word_start(text, offset, ".-"));
        let likely_kinds = SymbolKind::likely_after(previous_word);

        // With no keyword before it the word is probably in an expression, where `-` subtracts.
        let joiners = if likely_kinds.is_empty() { "." } else { ".-" };
        let word_start = cursor::word_start(text, offset, joiners);

        // After `used.t`, only the names that start with `used.` are of use.
        let typed = &text[word_start..offset];
        let prefix = typed.rfind('.').map_or("", |dot| &typed[..=dot]);

        let mut symbols = self.visible_symbols(offset);
        symbols.retain(|symbol| {
            let is_suitable = if likely_kinds.is_empty() {
                !matches!(symbol.kind, SymbolKind::File | SymbolKind::OtherDeclaration)
            } else {
                likely_kinds.contains(&symbol.kind)
            };
            is_suitable && symbol.name.starts_with(prefix)
        });
        symbols.sort_by(|a, b| a.name.cmp(&b.name).then(a.kind.cmp(&b.kind)));
        symbols.dedup_by(|a, b| a.name == b.name);
        Completions { word_start, symbols }
    }

    /// Every symbol that can be used at `offset`. Only the arguments depend on the offset.
    fn visible_symbols(&self, offset: usize) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        for declaration in &self.sources.declarations {
            add_declared_symbols(declaration, &mut symbols);
        }
        self.add_arguments(offset, &mut symbols);

        for link in self.sources.links.iter().filter(|link| link.from == 0) {
            let top_of_file = Span { file: link.to, start: 0, end: 0 };
            let origin = SymbolOrigin::Declared(top_of_file);
            symbols.push(Symbol { name: link.path.to_string(), kind: SymbolKind::File, origin });
        }

        add_built_in_symbols(&mut symbols);
        symbols
    }

    /// Adds the arguments of the op that `offset` is in, or of the targets of the rule that it is
    /// in.
    fn add_arguments(&self, offset: usize, symbols: &mut Vec<Symbol>) {
        let owners = cursor::argument_owners(self.document_text(), offset);

        for Declaration { name, body } in &self.sources.declarations {
            let parameters = match body {
                DeclBody::Op(op) => &op.parameters,
                DeclBody::Tool(tool) => &tool.parameters,
                _ => continue,
            };
            if owners.contains(&name.text.as_str()) {
                symbols.extend(parameters.fields.iter().map(|field| Symbol {
                    name: format!("args.{}", field.name.text),
                    kind: SymbolKind::Argument,
                    origin: SymbolOrigin::Declared(field.name.span),
                }));
            }
        }
    }
}

/// Adds a declaration's own name, and any capabilities or enum values that it introduces.
fn add_declared_symbols(declaration: &Declaration, symbols: &mut Vec<Symbol>) {
    let declared = |kind, name: &NameNode| Symbol {
        name: name.text.to_string(),
        kind,
        origin: SymbolOrigin::Declared(name.span),
    };
    symbols.push(declared(SymbolKind::of(&declaration.body), &declaration.name));

    match &declaration.body {
        DeclBody::Role { capabilities, .. } => {
            symbols.extend(capabilities.iter().map(|name| declared(SymbolKind::Capability, name)));
        }
        DeclBody::Enum { values } => {
            symbols.extend(values.iter().map(|name| declared(SymbolKind::EnumValue, name)));
        }
        _ => {}
    }
}

fn add_built_in_symbols(symbols: &mut Vec<Symbol>) {
    let mut add = |kind, name: &str, description: String| {
        let origin = SymbolOrigin::BuiltIn { description };
        symbols.push(Symbol { name: name.to_owned(), kind, origin });
    };

    for fact in Fact::ALL {
        let description = format!("    {}: {}\n\nThe engine offers this.", fact.name(), fact.ty());
        add(SymbolKind::Offered, fact.name(), description);
    }
    for field in Field::ALL {
        let description =
            format!("    {}: {}\n\nA part of a call offers this.", field.name(), field.ty());
        add(SymbolKind::Offered, field.name(), description);
    }
    for (name, message) in ReasonId::PREDECLARED {
        add(SymbolKind::Reason, name, format!("The engine's own reason: {message}."));
    }
    for keyword in keywords() {
        add(SymbolKind::Keyword, keyword, String::new());
    }
}

/// Every word that the language fixes. Some appear more than once.
fn keywords() -> impl Iterator<Item = &'static str> {
    // Reading the grammar's quoted words keeps this list from falling behind the grammar.
    let grammar = include_str!("../../../grammar/opgate.pest");
    let is_word =
        |text: &&str| text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_lowercase());

    grammar
        .split('"')
        .filter(is_word)
        .chain(["true", "false", "none"])
        .chain(Type::BUILT_IN.map(|(name, _)| name))
        .chain(KillLevel::ALL.map(KillLevel::name))
        .chain(PartKind::ALL.map(PartKind::name))
        .chain(Landing::ALL.map(Landing::name))
        .chain(Action::ALL.map(Action::name))
}

impl SymbolKind {
    fn of(body: &DeclBody) -> Self {
        match body {
            DeclBody::Reason { .. } => Self::Reason,
            DeclBody::Role { .. } => Self::Role,
            DeclBody::State { .. } => Self::State,
            DeclBody::Group { .. } => Self::Group,
            DeclBody::Enum { .. } => Self::Enum,
            DeclBody::Var { .. } => Self::Var,
            DeclBody::Const { .. } => Self::Const,
            DeclBody::Op(_) => Self::Op,
            DeclBody::Tool(_) => Self::Tool,
            _ => Self::OtherDeclaration,
        }
    }

    /// The kinds that can follow `word`. The list is empty if the word does not narrow them down.
    fn likely_after(word: &str) -> &'static [Self] {
        match word {
            "sends" | "send" | "op" => &[Self::Op],
            "calls" | "tool" => &[Self::Tool],
            "on" => &[Self::Tool, Self::Keyword],
            "needs" => &[Self::Capability],
            "from" => &[Self::State, Self::Group],
            "set" => &[Self::Var],
            "refuse" | "refuses" | "because" => &[Self::Reason],
            "fail" | "review" => &[Self::Reason, Self::Keyword],
            "rule" | "trip" | "require" => &[Self::OtherDeclaration],
            _ => &[],
        }
    }

    /// The word that an editor shows beside a completion.
    pub fn label(self) -> &'static str {
        match self {
            Self::Argument => "argument",
            Self::Var => "var",
            Self::Const => "const",
            Self::Group => "group",
            Self::State => "state",
            Self::EnumValue => "value",
            Self::Offered => "offered",
            Self::Reason => "reason",
            Self::Role => "role",
            Self::Enum => "enum",
            Self::Tool => "tool",
            Self::Op => "op",
            Self::Capability => "capability",
            Self::File => "file",
            Self::OtherDeclaration => "declaration",
            Self::Keyword => "keyword",
        }
    }

    /// The nearest kind in the protocol, by which an editor picks an icon.
    pub fn completion_kind(self) -> CompletionItemKind {
        match self {
            Self::Op | Self::Tool => CompletionItemKind::Function,
            Self::Argument | Self::Offered => CompletionItemKind::Field,
            Self::Var => CompletionItemKind::Variable,
            Self::Enum | Self::Group => CompletionItemKind::Enum,
            Self::Keyword => CompletionItemKind::Keyword,
            Self::State | Self::EnumValue => CompletionItemKind::EnumMember,
            _ => CompletionItemKind::Constant,
        }
    }
}
