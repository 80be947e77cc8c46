//! Splits a script into tokens.
//!
//! The shell's tokens depend on their context. `done` is a reserved word at the start of a command,
//! but an ordinary word in `echo done`. A `)` may end a subshell, a pattern of a `case`, or the
//! substitution that holds the script. So the lexer tracks what kind of word comes next, and which
//! compound commands are open.
//!
//! The lexer also enforces the limit on nesting. The parser recurses only at a token that opens a
//! compound command, and each of those is counted here, so the parser needs no limit of its own.

use super::cursor::Cursor;
use super::here_document::PendingHereDocument;
use super::token::{ShellSymbol, ShellToken};
use super::tree::{RedirectKind, ShellWord, WordPiece};
use super::{ScriptEnd, ShellSyntaxError, word};

/// A longer run of digits before a redirect is refused. Bash takes it for a descriptor if its value
/// fits an integer, and otherwise for an argument.
const MAX_DESCRIPTOR_DIGITS: usize = 4;

/// The number of levels of nesting that one `case` counts as.
const CASE_LEVELS: usize = 6;

/// The redirect operators, apart from those of here-documents. Each comes before its prefixes.
const REDIRECT_OPERATORS: [(&str, RedirectKind); 10] = [
    (">>", RedirectKind::Write),
    (">&", RedirectKind::CopyOutput),
    (">|", RedirectKind::Write),
    (">", RedirectKind::Write),
    ("<<<", RedirectKind::HereText),
    ("<&", RedirectKind::CopyInput),
    ("<>", RedirectKind::ReadWrite),
    ("<", RedirectKind::Read),
    ("&>>", RedirectKind::WriteBoth),
    ("&>", RedirectKind::WriteBoth),
];

/// The operators that join or separate commands. Each comes before its prefixes.
const CONTROL_OPERATORS: [(&str, ShellSymbol); 9] = [
    ("&&", ShellSymbol::And),
    ("&", ShellSymbol::Ampersand),
    ("||", ShellSymbol::Or),
    ("|&", ShellSymbol::PipeBoth),
    ("|", ShellSymbol::Pipe),
    (";;&", ShellSymbol::FallThrough),
    (";;", ShellSymbol::EndArm),
    (";&", ShellSymbol::FallThrough),
    (";", ShellSymbol::Semicolon),
];

/// Reads the tokens of one script, and leaves the cursor after the script's end.
pub(super) fn tokenize(
    cursor: &mut Cursor<'_>,
    end: ScriptEnd,
) -> Result<Vec<ShellToken>, ShellSyntaxError> {
    let lexer = ShellLexer {
        cursor,
        end,
        tokens: Vec::with_capacity(12),
        next_word: NextWord::Command,
        closers: Vec::new(),
        here_documents: Vec::new(),
    };
    lexer.run()
}

/// The state of reading one script. A substitution inside it gets a lexer of its own.
struct ShellLexer<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    end: ScriptEnd,
    tokens: Vec<ShellToken>,
    next_word: NextWord,
    /// The symbol that will close each open compound command, innermost last.
    closers: Vec<ShellSymbol>,
    /// The here-documents whose bodies start after the current line.
    here_documents: Vec<PendingHereDocument>,
}

/// What the next word would be, which decides whether it can be a reserved word.
#[derive(Clone, Copy, PartialEq)]
enum NextWord {
    /// The first word of a command.
    Command,
    /// A later word of a command, the target of a redirect, or a value of a `for` loop.
    Argument,
    /// The word after `function`.
    FunctionName,
    /// The word after `for` or `case`.
    Subject,
    /// The `in` or `do` after that word.
    InOrDo,
    /// A pattern of a `case`, or its `esac`.
    Pattern,
}

impl ShellLexer<'_, '_> {
    fn run(mut self) -> Result<Vec<ShellToken>, ShellSyntaxError> {
        let is_substitution = self.end == ScriptEnd::ClosingParenthesis;
        loop {
            self.cursor.skip_blanks_and_comment();
            match self.cursor.peek() {
                None if is_substitution => return Err(ShellSyntaxError::UnclosedSubstitution),
                None => break,
                Some(b')') if is_substitution && self.closers.is_empty() => {
                    self.cursor.advance();
                    break;
                }
                Some(b')') => self.read_close_parenthesis()?,
                Some(b'(') => self.read_open_parenthesis()?,
                Some(b'\n') => self.read_newline()?,
                Some(b'<' | b'>') if self.cursor.is_at_process_substitution() => {
                    self.read_word()?
                }
                Some(b'<' | b'>') => self.read_redirect()?,
                Some(b'&') if self.cursor.is_at("&>") => {
                    // In a POSIX shell, `a &> b` runs `a` in the background and then empties `b`.
                    self.cursor.require_bash()?;
                    self.read_redirect()?;
                }
                Some(b'&' | b'|' | b';') => self.read_control_operator()?,
                Some(_) => self.read_word()?,
            }
        }

        if !self.closers.is_empty() || !self.here_documents.is_empty() {
            return Err(ShellSyntaxError::Invalid);
        }
        Ok(self.tokens)
    }

    fn read_open_parenthesis(&mut self) -> Result<(), ShellSyntaxError> {
        let start = self.cursor.offset;
        let may_be_arithmetic = matches!(self.next_word, NextWord::Command | NextWord::Subject);
        if may_be_arithmetic && self.cursor.eat("((") {
            // A POSIX shell may read `((` as two subshells.
            self.cursor.require_bash()?;
            let expression = word::read_arithmetic(self.cursor)?;
            return self.push_whole_command(WordPiece::ArithmeticCommand(expression), start);
        }

        // A `(` before a pattern is optional, and opens nothing.
        self.cursor.advance();
        if self.next_word != NextWord::Pattern {
            self.open(ShellSymbol::CloseParenthesis)?;
            self.next_word = NextWord::Command;
        }
        self.push_symbol(ShellSymbol::OpenParenthesis);
        Ok(())
    }

    fn read_close_parenthesis(&mut self) -> Result<(), ShellSyntaxError> {
        self.cursor.advance();
        if self.next_word != NextWord::Pattern {
            self.close(ShellSymbol::CloseParenthesis)?;
        }

        self.push_symbol(ShellSymbol::CloseParenthesis);
        self.next_word = NextWord::Command;
        Ok(())
    }

    /// Reads a line break, and then the bodies of the here-documents that the line announced.
    fn read_newline(&mut self) -> Result<(), ShellSyntaxError> {
        self.cursor.advance();
        self.push_symbol(ShellSymbol::Newline);
        if !matches!(self.next_word, NextWord::InOrDo | NextWord::Pattern) {
            self.next_word = NextWord::Command;
        }

        for document in self.here_documents.drain(..) {
            let body = document.read_body(self.cursor, self.end)?;
            self.tokens[document.token_index] = ShellToken::Word(body);
        }
        Ok(())
    }

    fn read_control_operator(&mut self) -> Result<(), ShellSyntaxError> {
        let symbol = self.eat_operator(&CONTROL_OPERATORS)?;
        self.push_symbol(symbol);

        self.next_word = match symbol {
            ShellSymbol::EndArm | ShellSymbol::FallThrough => NextWord::Pattern,
            ShellSymbol::Pipe if self.next_word == NextWord::Pattern => NextWord::Pattern,
            _ => NextWord::Command,
        };
        Ok(())
    }

    fn read_redirect(&mut self) -> Result<(), ShellSyntaxError> {
        self.next_word = NextWord::Argument;

        if self.cursor.is_at("<<<") || !self.cursor.eat("<<") {
            let kind = self.eat_operator(&REDIRECT_OPERATORS)?;
            self.tokens.push(ShellToken::Redirect(kind));
            return Ok(());
        }

        // The body of a here-document starts on the next line. An empty word holds its position
        // among the tokens until then.
        self.tokens.push(ShellToken::Redirect(RedirectKind::HereText));
        self.here_documents.push(PendingHereDocument::read_tag(self.cursor, self.tokens.len())?);
        self.tokens.push(ShellToken::Word(ShellWord::default()));
        Ok(())
    }

    /// Moves past the first of `operators` that comes next, and returns its meaning.
    fn eat_operator<T: Copy>(&mut self, operators: &[(&str, T)]) -> Result<T, ShellSyntaxError> {
        match operators.iter().find(|(text, _)| self.cursor.eat(text)) {
            Some((_, meaning)) => Ok(*meaning),
            None => Err(ShellSyntaxError::Invalid),
        }
    }

    /// Reads a word, which may turn out to be a file descriptor or a reserved word.
    fn read_word(&mut self) -> Result<(), ShellSyntaxError> {
        let word = word::read_word(self.cursor)?;
        if !self.here_documents.is_empty() && self.cursor.source[word.range.clone()].contains('\n')
        {
            return Err(ShellSyntaxError::WordSpansHereDocument);
        }

        // Bash takes `{name}>file` for a redirect that assigns to `name`, and the name may have a
        // subscript with quotes in it.
        let touches_redirect = matches!(self.cursor.peek(), Some(b'<' | b'>'));
        if touches_redirect && is_in_braces(&word) {
            return Err(ShellSyntaxError::RedirectAssignsVariable);
        }

        let Some(text) = word.as_unquoted() else { return self.push_word(word) };

        if touches_redirect {
            if let Some(descriptor) = parse_descriptor(text) {
                // Other shells take more than one digit for an argument.
                if text.len() > 1 {
                    self.cursor.require_bash()?;
                }
                self.tokens.push(ShellToken::Descriptor(descriptor, word));
                return Ok(());
            }
            if text.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(ShellSyntaxError::UnsupportedConstruct);
            }
        }

        match (self.next_word, text) {
            (NextWord::Command, "[[") => {
                self.cursor.require_bash()?;
                let operands = word::read_condition(self.cursor)?;
                self.push_whole_command(WordPiece::Condition(operands), word.range.start)
            }
            // After `time`, bash skips a `--` and runs what follows it.
            (NextWord::Command, "coproc" | "select" | "--") => {
                Err(ShellSyntaxError::UnsupportedConstruct)
            }
            _ => match self.reserved_word(text) {
                Some(symbol) => self.push_reserved_word(symbol),
                None => self.push_word(word),
            },
        }
    }

    /// Returns the reserved word that `text` is in the current position, if it is one.
    fn reserved_word(&self, text: &str) -> Option<ShellSymbol> {
        let mut earlier_symbols = self.tokens.iter().rev().map(ShellToken::as_symbol);
        match (self.next_word, text) {
            (NextWord::Command, "time") => {
                // Only a whole pipeline can be timed. After a pipe, `time` is an ordinary program.
                match earlier_symbols.find(|symbol| *symbol != Some(ShellSymbol::Newline)) {
                    Some(Some(ShellSymbol::Pipe | ShellSymbol::PipeBoth)) => None,
                    _ => Some(ShellSymbol::Time),
                }
            }
            (NextWord::Command, "-p")
                if earlier_symbols.next() == Some(Some(ShellSymbol::Time)) =>
            {
                Some(ShellSymbol::TimeOption)
            }
            (NextWord::Command, _) => ShellSymbol::from_reserved_word(text),
            (NextWord::InOrDo, "in") => Some(ShellSymbol::In),
            (NextWord::InOrDo, "do") => Some(ShellSymbol::Do),
            (NextWord::Pattern, "esac") => Some(ShellSymbol::Esac),
            _ => None,
        }
    }

    fn push_reserved_word(&mut self, symbol: ShellSymbol) -> Result<(), ShellSyntaxError> {
        use ShellSymbol::{Case, CloseBrace, Done, Esac, Fi, For, Function, In};

        if let Some(closer) = symbol.closer() {
            self.open(closer)?;
        } else if matches!(symbol, CloseBrace | Done | Esac | Fi) {
            self.close(symbol)?;
        }

        self.push_symbol(symbol);
        self.next_word = match symbol {
            For | Case => NextWord::Subject,
            Function => NextWord::FunctionName,
            In if self.closers.last() == Some(&Esac) => NextWord::Pattern,
            In => NextWord::Argument,
            _ => NextWord::Command,
        };
        Ok(())
    }

    /// Adds `[[ … ]]` or `((…))`, which reaches from `start` to the cursor, as a single word.
    fn push_whole_command(
        &mut self,
        piece: WordPiece,
        start: usize,
    ) -> Result<(), ShellSyntaxError> {
        self.push_word(ShellWord { pieces: [piece].into(), range: start..self.cursor.offset })
    }

    fn push_word(&mut self, word: ShellWord) -> Result<(), ShellSyntaxError> {
        self.tokens.push(ShellToken::Word(word));
        self.next_word = match self.next_word {
            NextWord::Command | NextWord::Argument => NextWord::Argument,
            NextWord::FunctionName => NextWord::Command,
            NextWord::Subject => NextWord::InOrDo,
            NextWord::InOrDo => return Err(ShellSyntaxError::Invalid),
            NextWord::Pattern => NextWord::Pattern,
        };
        Ok(())
    }

    fn push_symbol(&mut self, symbol: ShellSymbol) {
        self.tokens.push(ShellToken::Symbol(symbol));
    }

    /// Records the start of a compound command that `closer` will end.
    fn open(&mut self, closer: ShellSymbol) -> Result<(), ShellSyntaxError> {
        self.closers.push(closer);
        self.cursor.descend(nesting_levels(closer))
    }

    /// Records the end of the innermost compound command, which `closer` must be able to end.
    fn close(&mut self, closer: ShellSymbol) -> Result<(), ShellSyntaxError> {
        if self.closers.pop() != Some(closer) {
            return Err(ShellSyntaxError::Invalid);
        }
        self.cursor.depth -= nesting_levels(closer);
        Ok(())
    }
}

fn nesting_levels(closer: ShellSymbol) -> usize {
    if closer == ShellSymbol::Esac { CASE_LEVELS } else { 1 }
}

/// Whether a word starts with an unquoted `{` and ends with an unquoted `}`.
fn is_in_braces(word: &ShellWord) -> bool {
    matches!(word.pieces.first(), Some(WordPiece::Unquoted(text)) if text.starts_with('{'))
        && matches!(word.pieces.last(), Some(WordPiece::Unquoted(text)) if text.ends_with('}'))
}

fn parse_descriptor(text: &str) -> Option<u16> {
    if text.len() > MAX_DESCRIPTOR_DIGITS || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}
