//! The answers to the editor's requests: formatting, hover, going to a definition, and completion.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use gen_lsp_types as lsp;
use serde::Serialize;
use url::Url;

use super::documents::{OpenDocument, OpenDocuments};
use super::positions::{to_lsp_range, to_offset};
use super::symbols::{SymbolOrigin, SymbolTable};
use crate::base::diagnostic::Source;
use crate::engine::syntax;

/// The protocol's `Location`, with a URI that can stay as the editor spelt it.
#[derive(Serialize)]
pub(super) struct DefinitionLocation {
    uri: String,
    range: lsp::Range,
}

/// One edit that replaces the whole text, or no edit if the text is already formatted. Returns
/// `None` if the document has a syntax error.
pub(super) fn format(document: &OpenDocument) -> Option<Vec<lsp::TextEdit>> {
    let source = &document.source;
    let new_text = syntax::format(&source.name, &source.text).ok()?;
    if new_text == source.text {
        return Some(Vec::new());
    }
    Some(vec![lsp::TextEdit { range: to_lsp_range(source, 0..source.text.len()), new_text }])
}

/// Describes the name at `position`.
pub(super) fn hover(
    documents: &OpenDocuments,
    document: &OpenDocument,
    position: lsp::Position,
) -> Option<lsp::Hover> {
    let table = SymbolTable::read(documents, document);
    let symbol = table.symbol_at(to_offset(&document.source, position))?;

    let markdown = match symbol.origin {
        SymbolOrigin::Declared(span) => {
            quote_declaration(table.source_of(span), span.start as usize)
        }
        SymbolOrigin::BuiltIn { description } => description,
    };
    let contents = lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value: markdown };
    Some(lsp::Hover { contents: lsp::Contents::MarkupContent(contents), range: None })
}

/// Finds where the name at `position` is declared.
pub(super) fn find_definition(
    documents: &OpenDocuments,
    document: &OpenDocument,
    position: lsp::Position,
) -> Option<DefinitionLocation> {
    let table = SymbolTable::read(documents, document);
    let symbol = table.symbol_at(to_offset(&document.source, position))?;
    let SymbolOrigin::Declared(span) = symbol.origin else { return None };

    let source = table.source_of(span);
    let uri = if span.file == 0 {
        document.uri.clone()
    } else {
        Url::from_file_path(file_for_editor(source)?).ok()?.into()
    };
    Some(DefinitionLocation { uri, range: to_lsp_range(source, span.range()) })
}

/// Lists what the word that ends at `position` could become.
pub(super) fn complete(
    documents: &OpenDocuments,
    document: &OpenDocument,
    position: lsp::Position,
) -> Vec<lsp::CompletionItem> {
    let offset = to_offset(&document.source, position);
    let completions = SymbolTable::read(documents, document).completions_at(offset);
    let range = to_lsp_range(&document.source, completions.word_start..offset);

    let mut items = Vec::with_capacity(completions.symbols.len());
    for symbol in completions.symbols {
        let edit = lsp::TextEdit { range, new_text: symbol.name.clone() };
        items.push(lsp::CompletionItem {
            label: symbol.name,
            kind: Some(symbol.kind.completion_kind()),
            detail: Some(symbol.kind.label().to_owned()),
            text_edit: Some(lsp::CompletionItemTextEdit::TextEdit(edit)),
            ..Default::default()
        });
    }
    items
}

/// Markdown that quotes the declaration at `offset` with the comments above it, and says where it
/// is.
fn quote_declaration(source: &Source, offset: usize) -> String {
    const MAX_LINES: usize = 30;

    let line = source.line_at(offset);
    let lines_above = source.text[..line.start].lines().rev();
    let mut quoted: Vec<&str> = lines_above.take_while(|above| above.starts_with('#')).collect();
    quoted.reverse();

    // A declaration goes on for as long as its lines are indented or close a bracket.
    let mut lines = source.text[line.start..].lines();
    quoted.extend(lines.next());
    quoted.extend(lines.take_while(|below| below.starts_with([' ', '\t', '}', ')', ']'])));
    quoted.truncate(MAX_LINES);

    // Indenting makes a block of code, whatever backticks the text holds.
    let code: String = quoted.iter().map(|line| format!("    {line}\n")).collect();

    let file_name = match Path::new(&source.name).file_name() {
        Some(file_name) if !source.is_built_in() => file_name.to_string_lossy(),
        _ => source.name.as_str().into(),
    };
    format!("{code}\n`{}:{}`", file_name.replace('`', ""), line.number)
}

/// The path at which an editor can open `source`. A built-in policy has no file, so it is first
/// written to the user's cache folder.
fn file_for_editor(source: &Source) -> Option<PathBuf> {
    if !source.is_built_in() {
        return std::path::absolute(&source.name).ok();
    }

    let cache = etcetera::choose_base_strategy().ok()?.cache_dir();
    let file = cache.join("opgate").join(&source.name).with_extension("opg");
    std::fs::create_dir_all(file.parent()?).ok()?;
    std::fs::write(&file, &source.text).ok()?;
    Some(file)
}
