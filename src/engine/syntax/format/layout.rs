//! Puts tokens and comments on indented lines.
//!
//! A *gap* is the original text between two tokens, which holds only white space and comments. The
//! layout copies each gap's comments, and decides whether the next token starts a new line.
//! `tokens.rs` defines *block*, *clause* and *bracket*.

use super::columns::second_column_start;
use super::line::OutputLine;
use super::tokens::{DeclarationTokens, LayoutToken};
use crate::engine::syntax::grammar::Rule;

/// The number of spaces in one level of indentation.
const INDENT: usize = 2;

/// Lays out the `declarations` that were read from `text`.
pub(super) fn lay_out<'t>(
    text: &'t str,
    declarations: &[DeclarationTokens],
) -> Vec<OutputLine<'t>> {
    let mut writer = LineWriter { text, lines: Vec::new(), offset: 0 };
    for declaration in declarations {
        writer.write_declaration(declaration);
    }

    writer.copy_gap(text.len(), LineBreak::Always, 0);
    writer.lines
}

/// Builds the output's lines while it moves through the original text.
struct LineWriter<'t> {
    text: &'t str,
    lines: Vec<OutputLine<'t>>,
    /// How much of `text` has been written.
    offset: usize,
}

/// Whether a line break stands between two tokens. A comment between them always forces one.
#[derive(Clone, Copy, PartialEq)]
enum LineBreak {
    Never,
    /// There is a break if the author wrote one.
    AsWritten,
    Always,
    /// There is a break, and also a blank line if the author wrote one.
    Paragraph,
}

/// How the clauses of a block are set.
#[derive(Clone, Copy, PartialEq)]
enum BlockStyle {
    OneLine,
    LinePerClause,
}

impl<'t> LineWriter<'t> {
    /// Writes a declaration, and the comments before it.
    fn write_declaration(&mut self, declaration: &DeclarationTokens) {
        let start = declaration.tokens.first().map_or(0, |token| token.range.start);
        let end = declaration.tokens.last().map_or(start, |token| token.range.end);
        self.copy_gap(start, LineBreak::Paragraph, 0);

        // A block stays on one line only if the author wrote it so and it fits.
        let first_line = self.lines.len();
        let has_line_break = self.text[start..end].contains('\n');
        let style = if has_line_break { BlockStyle::LinePerClause } else { BlockStyle::OneLine };
        self.write_tokens(declaration, style);
        if self.lines[first_line..].iter().any(OutputLine::is_too_wide) {
            self.lines.truncate(first_line);
            self.offset = start;
            self.write_tokens(declaration, BlockStyle::LinePerClause);
        }

        // Only a declaration of one line takes part in columns.
        if let [line] = &mut self.lines[first_line..] {
            if second_column_start(declaration.kind).is_some() {
                line.aligned_kind = Some(declaration.kind);
            }
        } else {
            for line in &mut self.lines[first_line..] {
                line.cells.retain(|cell| !cell.is_empty());
            }
        }
    }

    fn write_tokens(&mut self, declaration: &DeclarationTokens, style: BlockStyle) {
        // A margin is the indentation for a line that starts here. The stack has one for the
        // declaration or clause, and one for each expression and bracket that is open.
        let mut margins = vec![INDENT];
        let mut previous: Option<&LayoutToken> = None;
        self.lines.push(OutputLine::default());

        for (index, token) in declaration.tokens.iter().enumerate() {
            let mut starts_new_line = false;
            if let Some(previous) = previous {
                let margin = margins.last().copied().unwrap_or(INDENT);
                starts_new_line = self.break_line_if_needed(previous, token, style, margin);
            }

            let neighbour = if starts_new_line { None } else { previous };
            let line_indent = self.append_token(declaration.kind, index, token, neighbour);

            if token.opens_clause {
                margins = vec![2 * INDENT];
            }
            if token.opens_expression {
                // An expression that starts its own line continues flush with that line.
                margins.push(if starts_new_line { line_indent } else { line_indent + INDENT });
            }
            if token.opens_bracket() {
                margins.push(line_indent + INDENT);
            }
            if token.closes_bracket() {
                margins.pop();
            }
            if token.closes_expression {
                margins.pop();
            }
            previous = Some(token);
        }
    }

    /// Copies the gap before `token`, and starts a line for the token if it needs one. Returns
    /// whether a line was started.
    fn break_line_if_needed(
        &mut self,
        previous: &LayoutToken,
        token: &LayoutToken,
        style: BlockStyle,
        margin: usize,
    ) -> bool {
        // A closing brace or bracket steps out one level, but the comments above it stay inside.
        let is_block_level = token.is_block_brace() || token.opens_clause;
        let comment_indent = if is_block_level { INDENT } else { margin };
        let indent = if token.is_block_brace() {
            0
        } else if token.opens_clause {
            INDENT
        } else if token.closes_bracket() {
            margin.saturating_sub(INDENT)
        } else {
            margin
        };

        let line_break = line_break_between(previous, token, style);
        let starts_new_line = self.copy_gap(token.range.start, line_break, comment_indent);
        if starts_new_line {
            self.lines.push(OutputLine { indent, ..OutputLine::default() });
        }
        starts_new_line
    }

    /// Adds a token to the last line, and returns that line's indentation.
    ///
    /// The token has this `index` in a declaration of this `kind`. `neighbour` is the token before
    /// it on the same line.
    fn append_token(
        &mut self,
        kind: Rule,
        index: usize,
        token: &LayoutToken,
        neighbour: Option<&LayoutToken>,
    ) -> usize {
        let Some(line) = self.lines.last_mut() else { return 0 };

        if neighbour.is_none() || second_column_start(kind) == Some(index) {
            line.cells.push(String::new());
        }
        // A state's `refuses` stands in a third column, even if the second one is empty.
        let is_refuses = kind == Rule::state && token.rule == Rule::kw_refuses;
        if is_refuses && neighbour.is_some() && line.cells.len() == 2 {
            line.cells.push(String::new());
        }

        if let Some(cell) = line.cells.last_mut() {
            if let Some(neighbour) = neighbour
                && !cell.is_empty()
                && has_space_between(self.text, neighbour, token)
            {
                cell.push(' ');
            }
            cell.push_str(&self.text[token.range.clone()]);
        }
        self.offset = token.range.end;
        line.indent
    }

    /// Copies the comments in the gap that ends at `end`, and returns whether the token after the
    /// gap must start a line.
    fn copy_gap(&mut self, end: usize, line_break: LineBreak, comment_indent: usize) -> bool {
        let gap: &'t str = &self.text[self.offset..end];
        self.offset = end;

        // The first piece is on the line of the token before the gap, and the last piece is on the
        // line of the token after it. Only an empty piece between those two is a blank line.
        let pieces: Vec<&'t str> = gap.split('\n').map(str::trim).collect();
        let mut follows_blank_line = false;
        for (index, &comment) in pieces.iter().enumerate() {
            if comment.is_empty() {
                follows_blank_line |= index > 0 && index + 1 < pieces.len();
            } else if index == 0
                && let Some(line) = self.lines.last_mut()
            {
                line.comment = comment;
            } else {
                if follows_blank_line {
                    self.push_blank_line();
                    follows_blank_line = false;
                }
                self.lines.push(OutputLine {
                    indent: comment_indent,
                    comment,
                    ..Default::default()
                });
            }
        }
        if follows_blank_line && line_break == LineBreak::Paragraph {
            self.push_blank_line();
        }

        let has_comment = gap.contains('#');
        match line_break {
            LineBreak::Never => has_comment,
            LineBreak::AsWritten => has_comment || pieces.len() > 1,
            LineBreak::Always | LineBreak::Paragraph => true,
        }
    }

    /// Adds a blank line, unless it would stand at the top of the file or right after a `{`.
    fn push_blank_line(&mut self) {
        let Some(last_line) = self.lines.last() else { return };
        let follows_brace = last_line.cells.last().is_some_and(|cell| cell.ends_with('{'));
        if !follows_brace {
            self.lines.push(OutputLine::default());
        }
    }
}

fn line_break_between(previous: &LayoutToken, token: &LayoutToken, style: BlockStyle) -> LineBreak {
    let is_spread = style == BlockStyle::LinePerClause;

    if token.is_block_brace() {
        let closes_clauses = token.rule == Rule::close_brace && !previous.is_block_brace();
        return if closes_clauses && is_spread { LineBreak::Always } else { LineBreak::Never };
    }

    match token.rule {
        // `at LANDING witness NAME` is two clauses that read as one.
        Rule::kw_witness if token.opens_clause && previous.parent == Rule::at => LineBreak::Never,
        _ if token.opens_clause && is_spread => LineBreak::Paragraph,
        Rule::comma | Rule::colon | Rule::question => LineBreak::Never,
        _ => LineBreak::AsWritten,
    }
}

/// Whether a space separates two tokens that stand on one line.
fn has_space_between(text: &str, previous: &LayoutToken, token: &LayoutToken) -> bool {
    match (previous.rule, token.rule) {
        (_, Rule::comma | Rule::colon | Rule::question | Rule::close | Rule::close_list) => false,
        (Rule::open | Rule::open_list, _) | (Rule::open_brace, Rule::close_brace) => false,
        // The space tells `not x` from `-x`.
        (Rule::prefix, _) => &text[previous.range.clone()] != "-",
        // It also tells `a and (b)` from `size(b)`.
        (_, Rule::open) => token.parent == Rule::parens,
        _ => true,
    }
}
