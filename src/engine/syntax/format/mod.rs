//! The formatter behind `opgate fmt`. It changes only the space between a policy's tokens.
//!
//! Each declaration, clause and test step gets a line of its own. Within one of those the author's
//! line breaks stay, and only spacing and indentation are set, as gofmt does it.
//!
//! There are three steps. [`tokens`] flattens each declaration into its tokens, [`layout`] puts the
//! tokens and the comments on indented lines, and [`columns`] aligns neighbouring lines.

mod columns;
mod layout;
mod line;
mod tokens;

use std::sync::Arc;

use crate::base::diagnostic::{Diagnostics, Source};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns a policy's text as `opgate fmt` lays it out. The text keeps its byte-order mark, and
/// every line gets the line ending of the first.
///
/// # Errors
/// Returns the syntax errors in `text`. They give `name` as the name of the file.
pub fn format(name: &str, text: &str) -> Result<String, Diagnostics> {
    let mut formatted = format_source(&Source::new(name, text))?;

    let first_line = text.split('\n').next().unwrap_or_default();
    if first_line.ends_with('\r') {
        formatted = formatted.replace('\n', "\r\n");
    }
    if text.starts_with(BYTE_ORDER_MARK) {
        formatted.insert(0, BYTE_ORDER_MARK);
    }
    Ok(formatted)
}

/// Formats a source, ending each line with a line feed.
fn format_source(source: &Arc<Source>) -> Result<String, Diagnostics> {
    let errors = super::parse(source, 0).errors;
    if !errors.is_empty() {
        return Err(Diagnostics(errors));
    }

    let declarations = tokens::tokenize(&source.text);
    let mut lines = layout::lay_out(&source.text, &declarations);
    columns::align(&mut lines);

    let mut formatted = String::with_capacity(source.text.len());
    for line in &lines {
        line.write_to(&mut formatted);
    }
    Ok(formatted)
}
