//! Parses shell text into a syntax tree.
//!
//! [`lexer`] splits the text into tokens, with [`word`] for the quotes and expansions inside each
//! word, and [`here_document`] for the bodies of `<<`. [`parser`] then builds the [`tree`] from the
//! tokens. A substitution such as `$(…)` holds a script of its own, so [`word`] calls back into
//! [`parse_script`]: this cycle is in the shell's grammar itself.
//!
//! The parser serves a gate, which puts two demands on it.
//!
//! - It must agree with bash on where each word and command ends. Text that bash and other shells
//!   read in different ways is refused, and so is syntax that isn't supported. The caller turns
//!   every refusal into an `unknown` part.
//! - It must be safe on any input. It never backtracks, so its time is linear, and [`MAX_DEPTH`]
//!   bounds its recursion.

mod cursor;
mod error;
mod here_document;
mod lexer;
mod parser;
mod token;
pub(super) mod tree;
mod word;

use std::rc::Rc;

use cursor::Cursor;
pub(super) use error::ShellSyntaxError;
use tree::Script;

/// How deeply compound commands, substitutions and programs that run other programs may nest, all
/// counted together.
pub(super) const MAX_DEPTH: usize = 32;

/// The kind of shell that will run a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Bash,
    /// A shell such as `sh`, which may be bash or may lack its extensions.
    Posix,
}

/// Where a script ends.
#[derive(Clone, Copy, PartialEq)]
enum ScriptEnd {
    EndOfText,
    /// The script is inside `$(…)`, `<(…)` or `>(…)`.
    ClosingParenthesis,
}

/// Parses a whole script. `depth` is the number of levels of nesting that already surround it.
pub(super) fn parse(
    text: &str,
    dialect: Dialect,
    depth: usize,
) -> Result<Script, ShellSyntaxError> {
    if text.contains('\0') {
        return Err(ShellSyntaxError::NulCharacter);
    }

    let source = Rc::from(text);
    parse_script(&mut Cursor::new(&source, dialect, depth), ScriptEnd::EndOfText)
}

/// Parses the script that starts at the cursor, and leaves the cursor after its end.
fn parse_script(cursor: &mut Cursor<'_>, end: ScriptEnd) -> Result<Script, ShellSyntaxError> {
    let tokens = lexer::tokenize(cursor, end)?;
    let commands = parser::parse_tokens(tokens)?;
    Ok(Script { commands, source: Rc::clone(cursor.source) })
}

/// Whether `text` can be the name of a variable.
pub(super) fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[cfg(test)]
mod tests;
