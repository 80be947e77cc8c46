//! Tokens and comments, set in indented lines.

use super::tokens::{Token, Tokens};
use super::{WIDTH, opens_column};
use crate::engine::syntax::Rule;

const INDENT: usize = 2;

#[derive(Default)]
pub(super) struct Line<'t> {
    pub indent: usize,
    /// Its code, in columns. A blank line and a comment's own line have none.
    pub cells: Vec<String>,
    pub comment: &'t str,
    /// The kind of declaration, if the line is a whole one and has columns.
    pub aligned: Option<Rule>,
}

struct Writer<'t> {
    text: &'t str,
    lines: Vec<Line<'t>>,
    /// The end of the last token.
    offset: usize,
}

/// Where a line that starts inside a bracket, an expression or a statement is indented to.
type Margins = Vec<usize>;

/// What may stand between two tokens, apart from comments.
#[derive(Clone, Copy, PartialEq)]
enum Break {
    Never,
    /// The author's own line break.
    Kept,
    Always,
    /// A line break, and the author's own blank line.
    Paragraph,
}

pub(super) fn lay_out<'t>(text: &'t str, declarations: &[Tokens]) -> Vec<Line<'t>> {
    let mut writer = Writer { text, lines: Vec::new(), offset: 0 };
    for declaration in declarations {
        writer.gap(
            declaration.all.first().map_or(0, |token| token.range.start),
            Break::Paragraph,
            0,
        );
        let (first, offset) = (writer.lines.len(), writer.offset);
        let end = declaration.all.last().map_or(offset, |token| token.range.end);
        writer.declaration(declaration, text[offset..end].contains('\n'));
        if writer.lines[first..].iter().any(Line::is_too_wide) {
            writer.lines.truncate(first);
            writer.offset = offset;
            writer.declaration(declaration, true);
        }
        match &mut writer.lines[first..] {
            [only] => only.aligned = opens_columns(declaration.kind).then_some(declaration.kind),
            several => {
                several.iter_mut().for_each(|line| line.cells.retain(|cell| !cell.is_empty()))
            }
        }
    }
    writer.gap(text.len(), Break::Always, 0);
    writer.lines
}

fn opens_columns(kind: Rule) -> bool {
    opens_column(kind, 2) || opens_column(kind, 3)
}

impl Line<'_> {
    fn is_too_wide(&self) -> bool {
        self.cells.iter().map(|cell| cell.chars().count() + 1).sum::<usize>() > WIDTH + 1
    }
}

impl<'t> Writer<'t> {
    /// With `spread`, each clause or step has its own line.
    fn declaration(&mut self, declaration: &Tokens, spread: bool) {
        let mut margins: Margins = vec![INDENT];
        self.lines.push(Line::default());
        for (place, token) in declaration.all.iter().enumerate() {
            let before = place.checked_sub(1).map(|place| &declaration.all[place]);
            let closes = matches!(token.rule, Rule::close | Rule::close_list | Rule::close_brace)
                && !token.is_of_block();
            let margin = margins.last().copied().unwrap_or(INDENT);
            let (indent, comment_indent) = match token {
                _ if token.is_of_block() => (0, INDENT),
                _ if token.opens_clause => (INDENT, INDENT),
                _ if closes => (margin.saturating_sub(INDENT), margin),
                _ => (margin, margin),
            };
            let breaks = before.is_some_and(|before| {
                self.gap(token.range.start, allowed(before, token, spread), comment_indent)
            });
            if breaks {
                self.lines.push(Line { indent, ..Line::default() });
            }
            let indent = self.write(declaration.kind, place, token, before.filter(|_| !breaks));
            if token.opens_clause {
                margins = vec![2 * INDENT];
            }
            if token.opens_expression {
                margins.push(if breaks { indent } else { indent + INDENT });
            }
            if matches!(token.rule, Rule::open | Rule::open_list | Rule::open_brace)
                && !token.is_of_block()
            {
                margins.push(indent + INDENT);
            }
            margins.truncate(
                margins.len() - usize::from(closes) - usize::from(token.closes_expression),
            );
        }
    }

    /// Adds a token to the last line, and gives that line's indentation.
    fn write(&mut self, kind: Rule, place: usize, token: &Token, before: Option<&Token>) -> usize {
        let Some(line) = self.lines.last_mut() else { return 0 };
        let is_last_column =
            kind == Rule::state && token.rule == Rule::kw_refuses && before.is_some();
        if before.is_none() || opens_column(kind, place) {
            line.cells.push(String::new());
        }
        if is_last_column && line.cells.len() == 2 {
            line.cells.push(String::new());
        }
        if let Some(cell) = line.cells.last_mut() {
            if !cell.is_empty() && before.is_some_and(|before| is_spaced(self.text, before, token))
            {
                cell.push(' ');
            }
            cell.push_str(&self.text[token.range.clone()]);
        }
        self.offset = token.range.end;
        line.indent
    }

    /// Keeps the comments up to `end`, and says whether what follows starts a line.
    fn gap(&mut self, end: usize, allowed: Break, indent: usize) -> bool {
        let gap: &'t str = &self.text[self.offset..end];
        let pieces: Vec<&'t str> = gap.split('\n').map(str::trim).collect();
        let mut is_after_blank = false;
        for (place, piece) in pieces.iter().enumerate() {
            match self.lines.last_mut() {
                _ if piece.is_empty() => is_after_blank |= place > 0 && place + 1 < pieces.len(),
                Some(line) if place == 0 => line.comment = piece,
                _ => {
                    self.blank_line(std::mem::take(&mut is_after_blank));
                    self.lines.push(Line { indent, comment: piece, ..Line::default() });
                }
            }
        }
        self.blank_line(is_after_blank && allowed == Break::Paragraph);
        self.offset = end;
        gap.contains('#')
            || matches!(allowed, Break::Always | Break::Paragraph)
            || (allowed == Break::Kept && pieces.len() > 1)
    }

    /// None stands at the top of a file or of a block.
    fn blank_line(&mut self, is_wanted: bool) {
        let is_top = self
            .lines
            .last()
            .is_none_or(|line| line.cells.last().is_some_and(|cell| cell.ends_with('{')));
        if is_wanted && !is_top {
            self.lines.push(Line::default());
        }
    }
}

fn allowed(before: &Token, token: &Token, spread: bool) -> Break {
    match token.rule {
        Rule::open_brace if token.is_of_block() => Break::Never,
        Rule::close_brace if token.is_of_block() && spread && !before.is_of_block() => {
            Break::Always
        }
        Rule::close_brace if token.is_of_block() => Break::Never,
        Rule::kw_witness if token.opens_clause && before.parent == Rule::at => Break::Never,
        _ if token.opens_clause && spread => Break::Paragraph,
        Rule::comma | Rule::colon | Rule::question => Break::Never,
        _ => Break::Kept,
    }
}

fn is_spaced(text: &str, before: &Token, token: &Token) -> bool {
    match (before.rule, token.rule) {
        (_, Rule::comma | Rule::colon | Rule::question | Rule::close | Rule::close_list) => false,
        (Rule::open | Rule::open_list, _) | (Rule::open_brace, Rule::close_brace) => false,
        (Rule::prefix, _) => &text[before.range.clone()] != "-",
        (_, Rule::open) => token.parent == Rule::parens,
        _ => true,
    }
}
