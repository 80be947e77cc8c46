//! Reads one word: its quotes, its escapes, and the expansions in it.
//!
//! Each function starts at the cursor, and leaves the cursor after what it has read. An expansion
//! that could run code or assign a variable in a way that the analysis can't follow, such as
//! `${name:=value}` or `${!name}`, is refused.

use std::rc::Rc;

use super::cursor::Cursor;
use super::tree::{Script, ShellWord, WordPiece};
use super::{ScriptEnd, ShellSyntaxError, is_name_byte, parse_script};
use crate::base::value::Text;

/// The operators of `${name…}` that a word follows, and that assign nothing.
const PARAMETER_OPERATORS: [&str; 11] = [":-", ":+", ":?", "-", "+", "?", "#", "%", "/", "^", ","];

/// What surrounds the text that is being read. It decides which characters are special, and which
/// character ends the text.
#[derive(Clone, Copy, PartialEq)]
enum WordContext {
    Unquoted,
    DoubleQuotes,
    /// The body of a here-document whose tag is not quoted.
    HereDocument,
    /// The inside of `((…))`.
    Arithmetic,
    /// The word after the operator in `${name…}`. The whole expansion may be `quoted`.
    ParameterOperand {
        quoted: bool,
    },
}

impl WordContext {
    /// Whether wildcards and blanks are ordinary characters here.
    fn is_quoted(self) -> bool {
        !matches!(self, Self::Unquoted | Self::ParameterOperand { quoted: false })
    }

    /// Appends to `word` a text that has no quotes of its own.
    fn push_text(self, text: &str, word: &mut ShellWord) {
        if self.is_quoted() { word.push_quoted(text) } else { word.push_unquoted(text) }
    }
}

/// Reads a word of a command. An assignment of an array, `name=(a b)`, is one word.
pub(super) fn read_word(cursor: &mut Cursor<'_>) -> Result<ShellWord, ShellSyntaxError> {
    let mut word = read_in_context(cursor, WordContext::Unquoted)?;

    if is_assignment_without_value(&word) && cursor.eat("(") {
        let elements = cursor.nested(read_array_elements)?;
        word.pieces.push(WordPiece::Opaque {
            name: "(…)".into(),
            inner_words: elements,
            quoted: true,
        });
        word.range.end = cursor.offset;
    }
    Ok(word)
}

/// Reads all the text as the body of a here-document whose tag is not quoted.
pub(super) fn read_here_document_body(
    cursor: &mut Cursor<'_>,
) -> Result<ShellWord, ShellSyntaxError> {
    read_in_context(cursor, WordContext::HereDocument)
}

/// Reads what follows `((`, up to and including its `))`.
pub(super) fn read_arithmetic(cursor: &mut Cursor<'_>) -> Result<Box<ShellWord>, ShellSyntaxError> {
    let expression = read_in_context(cursor, WordContext::Arithmetic)?;
    expect_closing(cursor, "))")?;
    Ok(Box::new(expression))
}

/// Reads what follows `[[`, up to and including its `]]`. Operators such as `&&`, `<` and `(` are
/// dropped, because only the words can touch files or run commands.
///
/// In a regular expression or a pattern, bash keeps `|` and all that stands between parentheses
/// inside one word, so a `]]` there does not end the condition. To end it too early could turn a
/// command into a comment, as in `[[ a =~ (]] #) ]]; sudo ls`. So only a `]]` that follows a blank,
/// outside all parentheses, is accepted.
pub(super) fn read_condition(cursor: &mut Cursor<'_>) -> Result<Vec<ShellWord>, ShellSyntaxError> {
    let mut words = Vec::new();
    let mut open_parentheses = 0_usize;

    loop {
        let follows_blank = matches!(cursor.peek(), Some(b' ' | b'\t'));
        cursor.skip_blanks();

        match cursor.peek() {
            None | Some(b'\n' | b';' | b'#') => return Err(ShellSyntaxError::UnclosedCondition),
            Some(b'(') => {
                open_parentheses += 1;
                cursor.advance();
            }
            Some(b')') => {
                open_parentheses =
                    open_parentheses.checked_sub(1).ok_or(ShellSyntaxError::Invalid)?;
                cursor.advance();
            }
            Some(byte) if ends_word(byte) && !cursor.is_at_process_substitution() => {
                cursor.advance();
            }
            Some(_) => {
                let word = read_in_context(cursor, WordContext::Unquoted)?;
                let is_end = word.as_unquoted() == Some("]]");
                if is_end && follows_blank && open_parentheses == 0 {
                    return Ok(words);
                }

                // Within a group, bash also counts a parenthesis that stands inside `${…}`.
                let is_text =
                    |piece: &_| matches!(piece, WordPiece::Unquoted(_) | WordPiece::Quoted(_));
                let may_upset_count = open_parentheses > 0
                    && !word.pieces.iter().all(is_text)
                    && cursor.source[word.range.clone()].contains(['(', ')']);
                if is_end || may_upset_count {
                    return Err(ShellSyntaxError::UnsupportedConstruct);
                }
                words.push(word);
            }
        }
    }
}

/// Whether `byte` ends an unquoted word. The shell calls these its metacharacters.
fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

/// Whether `word` is just `name=` or `name+=`.
fn is_assignment_without_value(word: &ShellWord) -> bool {
    let Some(text) = word.as_unquoted() else { return false };
    text.ends_with('=')
        && word.assignment_target().is_some_and(|target| target.value_start == text.len())
}

/// Reads what follows `name=(`, up to and including its `)`.
fn read_array_elements(cursor: &mut Cursor<'_>) -> Result<Vec<ShellWord>, ShellSyntaxError> {
    let mut elements = Vec::new();
    loop {
        cursor.skip_blanks_and_comment();
        match cursor.peek() {
            Some(b')') => {
                cursor.advance();
                // With more text attached, as in `name=(a)b`, the value is not an array.
                if cursor.peek().is_none_or(ends_word) {
                    return Ok(elements);
                }
                return Err(ShellSyntaxError::UnsupportedArray);
            }
            Some(b'\n') => cursor.advance(),
            // An element may not be `[index]=value`, because the index is evaluated as code.
            Some(byte) if byte != b'[' && !ends_word(byte) => {
                elements.push(read_in_context(cursor, WordContext::Unquoted)?);
            }
            _ => return Err(ShellSyntaxError::UnsupportedArray),
        }
    }
}

fn read_in_context(
    cursor: &mut Cursor<'_>,
    context: WordContext,
) -> Result<ShellWord, ShellSyntaxError> {
    let mut word = ShellWord::default();
    let start = cursor.offset;
    read_pieces(cursor, context, &mut word)?;
    word.range = start..cursor.offset;
    Ok(word)
}

/// Appends pieces to `word`, and stops before the character that ends the context.
fn read_pieces(
    cursor: &mut Cursor<'_>,
    context: WordContext,
    word: &mut ShellWord,
) -> Result<(), ShellSyntaxError> {
    use WordContext::{Arithmetic, DoubleQuotes, ParameterOperand, Unquoted};

    // In arithmetic, only a `)` that has no `(` of its own ends the context.
    let mut open_parentheses = 0_usize;

    while let Some(byte) = cursor.peek() {
        match (byte, context) {
            (b'$', _) => read_dollar(cursor, context, word)?,
            (b'`', _) => word.pieces.push(read_backquotes(cursor, context)?),

            // Shells differ on whether these characters quote anything here.
            (b'\\' | b'\'' | b'"', Arithmetic) | (b'\'', ParameterOperand { quoted: true }) => {
                return Err(ShellSyntaxError::UnsupportedExpansion);
            }
            (b'\\', _) => read_escape(cursor, context, word),
            (b'"', Unquoted | ParameterOperand { .. }) => read_double_quotes(cursor, word)?,
            (b'\'', _) if !context.is_quoted() => read_single_quotes(cursor, word)?,
            (b'<' | b'>', Unquoted | ParameterOperand { .. })
                if cursor.is_at_process_substitution() =>
            {
                let is_output = byte == b'>';
                cursor.eat(if is_output { ">(" } else { "<(" });
                let script = read_substituted_script(cursor)?;
                word.pieces.push(WordPiece::ProcessSubstitution { script, is_output });
            }

            (b'"', DoubleQuotes) | (b'}', ParameterOperand { .. }) => break,
            (_, Unquoted) if ends_word(byte) => break,
            (b')', Arithmetic) if open_parentheses == 0 => break,

            _ => {
                match (byte, context) {
                    (b'(', Arithmetic) => open_parentheses += 1,
                    (b')', Arithmetic) => open_parentheses -= 1,
                    _ => {}
                }
                context.push_text(take_plain_text(cursor), word);
            }
        }
    }
    Ok(())
}

/// Takes one character, and those after it up to the next that is special in any context.
fn take_plain_text<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let start = cursor.offset;
    cursor.take_raw_char();
    cursor.take_raw_until(|byte| {
        matches!(byte, b'$' | b'`' | b'\\' | b'\'' | b'"' | b'}') || ends_word(byte)
    });
    &cursor.source[start..cursor.offset]
}

fn read_double_quotes(
    cursor: &mut Cursor<'_>,
    word: &mut ShellWord,
) -> Result<(), ShellSyntaxError> {
    cursor.advance();
    // Even an empty pair of quotes makes a word.
    word.push_quoted("");
    read_pieces(cursor, WordContext::DoubleQuotes, word)?;
    expect_closing(cursor, "\"")
}

fn read_single_quotes(
    cursor: &mut Cursor<'_>,
    word: &mut ShellWord,
) -> Result<(), ShellSyntaxError> {
    cursor.advance();
    word.push_quoted(cursor.take_raw_until(|byte| byte == b'\''));
    expect_closing(cursor, "'")
}

fn expect_closing(cursor: &mut Cursor<'_>, closing: &str) -> Result<(), ShellSyntaxError> {
    if cursor.eat(closing) { Ok(()) } else { Err(ShellSyntaxError::UnclosedQuote) }
}

/// Reads a backslash and the next character. In double quotes and here-documents, a backslash only
/// escapes a few characters, and stands for itself before any other.
fn read_escape(cursor: &mut Cursor<'_>, context: WordContext, word: &mut ShellWord) {
    cursor.advance();
    let next = cursor.take_raw_char();

    let is_escape = match context {
        WordContext::DoubleQuotes => matches!(next, "$" | "`" | "\\" | "\""),
        WordContext::HereDocument => matches!(next, "$" | "`" | "\\"),
        _ => !next.is_empty(),
    };
    if !is_escape {
        word.push_quoted("\\");
    }
    word.push_quoted(next);
}

/// Reads a `$` and the expansion that it starts, if any.
fn read_dollar(
    cursor: &mut Cursor<'_>,
    context: WordContext,
    word: &mut ShellWord,
) -> Result<(), ShellSyntaxError> {
    let quoted = context.is_quoted();
    cursor.advance();

    let piece = if cursor.eat("((") {
        WordPiece::ArithmeticExpansion(cursor.nested(read_arithmetic)?)
    } else if cursor.eat("(") {
        WordPiece::CommandSubstitution { script: read_substituted_script(cursor)?, quoted }
    } else if cursor.eat("{") {
        cursor.nested(|cursor| read_braced_parameter(cursor, quoted))?
    } else if !quoted && cursor.eat("'") {
        cursor.require_bash()?;
        WordPiece::Quoted(read_ansi_c_string(cursor)?)
    } else if cursor.is_at("[") || (!quoted && cursor.is_at("\"")) {
        // `$[…]` is an old form of arithmetic, and `$"…"` is replaced by a translation.
        return Err(ShellSyntaxError::UnsupportedExpansion);
    } else {
        let name = match cursor.peek() {
            // Without braces, `$10` is `$1` and then `0`.
            Some(b'0'..=b'9') => cursor.take_raw_char().into(),
            _ => read_parameter_name(cursor),
        };
        if name.is_empty() {
            context.push_text("$", word);
            return Ok(());
        }

        if is_numeric_parameter(&name) {
            WordPiece::Number
        } else {
            WordPiece::Variable { quoted: quoted && name != "@", name, braced: false }
        }
    };

    word.pieces.push(piece);
    Ok(())
}

/// Reads what follows `$(`, `<(` or `>(`, up to and including its `)`.
fn read_substituted_script(cursor: &mut Cursor<'_>) -> Result<Box<Script>, ShellSyntaxError> {
    cursor.nested(|cursor| parse_script(cursor, ScriptEnd::ClosingParenthesis)).map(Box::new)
}

/// Reads the name of a variable, or a special parameter such as `?`. The result may be empty.
fn read_parameter_name(cursor: &mut Cursor<'_>) -> Text {
    match cursor.peek() {
        Some(b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => cursor.take_raw_char().into(),
        _ => cursor.take_while(is_name_byte),
    }
}

/// Whether `name` is a special parameter that holds a count, an exit status or a process id.
fn is_numeric_parameter(name: &str) -> bool {
    matches!(name, "#" | "?" | "$" | "!")
}

/// Reads what follows `${`, up to and including its `}`.
fn read_braced_parameter(
    cursor: &mut Cursor<'_>,
    in_quotes: bool,
) -> Result<WordPiece, ShellSyntaxError> {
    // `${#name}` is a length, but `${#}` is the parameter `#`.
    let is_length = !cursor.is_at("#}") && cursor.eat("#");
    let name = read_parameter_name(cursor);
    let index = read_array_index(cursor)?;
    if name.is_empty() {
        return Err(ShellSyntaxError::UnsupportedExpansion);
    }

    // `"$@"` and `"${array[@]}"` give several words in spite of their quotes.
    let quoted = in_quotes && name != "@" && index.as_deref() != Some("@");

    if cursor.eat("}") {
        return Ok(match index {
            _ if is_length => WordPiece::Number,
            Some(_) => WordPiece::Opaque { name, inner_words: Vec::new(), quoted },
            None if is_numeric_parameter(&name) => WordPiece::Number,
            None => WordPiece::Variable { name, quoted, braced: true },
        });
    }

    let mut inner_words = Vec::new();
    if name != "!" && PARAMETER_OPERATORS.iter().any(|operator| cursor.eat(operator)) {
        let context = WordContext::ParameterOperand { quoted: in_quotes };
        inner_words.push(read_in_context(cursor, context)?);
    } else {
        // The one other form that is accepted is a substring with literal bounds: `${name:1:2}`.
        cursor.take_while(|byte| byte.is_ascii_digit() || b": -".contains(&byte));
    }
    if !cursor.eat("}") {
        return Err(ShellSyntaxError::UnsupportedExpansion);
    }

    // An expansion in the operand can give several words too, as in `"${a:-$@}"`.
    let mut inner_pieces = inner_words.iter().flat_map(|word| &word.pieces);
    let quoted = quoted && inner_pieces.all(|piece| matches!(piece, WordPiece::Quoted(_)));
    Ok(WordPiece::Opaque { name, inner_words, quoted })
}

/// Reads `[index]` if it comes next. The index must be a number, `@` or `*`, because any other is
/// evaluated as code.
fn read_array_index(cursor: &mut Cursor<'_>) -> Result<Option<Text>, ShellSyntaxError> {
    if !cursor.eat("[") {
        return Ok(None);
    }

    let index = cursor.take_while(|byte| byte.is_ascii_digit() || b"@*".contains(&byte));
    if cursor.eat("]") { Ok(Some(index)) } else { Err(ShellSyntaxError::UnsupportedExpansion) }
}

/// Reads a command substitution in backquotes. The shell first removes one level of backslashes
/// from the text, and then parses the result as a script.
fn read_backquotes(
    cursor: &mut Cursor<'_>,
    context: WordContext,
) -> Result<WordPiece, ShellSyntaxError> {
    cursor.advance();

    let mut text = String::new();
    loop {
        text.push_str(cursor.take_raw_until(|byte| matches!(byte, b'`' | b'\\')));
        match cursor.take_raw_char() {
            "" => return Err(ShellSyntaxError::UnclosedQuote),
            "`" => break,
            _backslash => match cursor.take_raw_char() {
                "\n" => {}
                escaped @ ("$" | "`" | "\\") => text.push_str(escaped),
                "\"" if context != WordContext::Unquoted => {
                    return Err(ShellSyntaxError::EscapedQuoteInBackquotes);
                }
                other => text.extend(["\\", other]),
            },
        }
    }

    let source = Rc::from(text);
    let mut inner_cursor = Cursor::new(&source, cursor.dialect, cursor.depth);
    let script = inner_cursor.nested(|cursor| parse_script(cursor, ScriptEnd::EndOfText))?;
    Ok(WordPiece::CommandSubstitution { script: Box::new(script), quoted: context.is_quoted() })
}

/// Reads what follows `$'`, up to and including its `'`, and decodes the C-style escapes in it.
fn read_ansi_c_string(cursor: &mut Cursor<'_>) -> Result<Text, ShellSyntaxError> {
    let mut text = Text::default();
    loop {
        text.push_str(cursor.take_raw_until(|byte| matches!(byte, b'\'' | b'\\')));
        match cursor.take_raw_char() {
            "" => return Err(ShellSyntaxError::UnclosedQuote),
            "'" => return Ok(text),
            _backslash => {
                text.push(read_ansi_c_escape(cursor).ok_or(ShellSyntaxError::UnsupportedEscape)?);
            }
        }
    }
}

/// Decodes what follows a backslash in `$'…'`.
fn read_ansi_c_escape(cursor: &mut Cursor<'_>) -> Option<char> {
    // An octal or `\x` escape gives one byte, which is only text by itself if it is ASCII.
    if cursor.raw_remainder().starts_with(|c: char| c.is_digit(8)) {
        return read_character_code(cursor, 8, 3).filter(char::is_ascii);
    }

    match cursor.take_raw_char() {
        "x" => read_character_code(cursor, 16, 2).filter(char::is_ascii),
        "u" => read_character_code(cursor, 16, 4),
        "U" => read_character_code(cursor, 16, 8),
        "a" => Some('\x07'),
        "b" => Some('\x08'),
        "e" | "E" => Some('\x1b'),
        "f" => Some('\x0c'),
        "n" => Some('\n'),
        "r" => Some('\r'),
        "t" => Some('\t'),
        "v" => Some('\x0b'),
        literal @ ("\\" | "'" | "\"" | "?") => literal.chars().next(),
        _ => None,
    }
}

/// Reads up to `max_digits` digits, and returns the character with that code.
fn read_character_code(cursor: &mut Cursor<'_>, radix: u32, max_digits: usize) -> Option<char> {
    let candidates = cursor.raw_remainder().chars().take(max_digits);
    let digit_count = candidates.take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(cursor.take_raw(digit_count), radix).ok()?;

    // The shell would cut the word short at a NUL.
    if code == 0 { None } else { char::from_u32(code) }
}
