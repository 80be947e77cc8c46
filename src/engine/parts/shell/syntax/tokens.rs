//! Operators and words, as tokens for the grammar.
//!
//! The grammar sees a reserved word only where a shell would take it for one, and a stand-in for
//! every other word. So the nesting that is counted here is all the nesting that it can meet.

use std::rc::Rc;
use std::sync::Arc;

use brush_parser::{ParserOptions, SourcePosition, SourceSpan, Token};

use super::cursor::Cursor;
use super::document::Document;
use super::{Piece, Refusal, Script, Word, word};

const NO_PARSE: Refusal = "the command doesn't parse";

/// Longer ones come before their prefixes.
const OPERATORS: [&str; 23] = [
    "\n", "&&", "&>>", "&>", "&", "||", "|&", "|", ";;&", ";;", ";&", ";", "<<<", "<<-", "<<",
    "<&", "<>", "<", ">>", ">&", ">|", ">", ")",
];

/// The grammar may read the body of a `case` twice, so each counts as several levels.
const CASE_LEVELS: usize = 6;

/// What the next word can be.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Command,
    Argument,
    FunctionName,
    /// The word after `for` or `case`.
    Subject,
    /// `in` or `do`.
    Preposition,
    Pattern,
}

struct Lexer<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    tokens: Vec<Token>,
    words: Vec<Word>,
    /// What will close each construct that is open.
    closers: Vec<&'static str>,
    documents: Vec<Document>,
    expect: Expect,
    /// Shared by all tokens that stand for no word, which makes a descriptor touch its operator.
    nowhere: SourceSpan,
}

/// Parses up to the end of the text or, if `nested`, past the `)` that ends a substitution.
pub(super) fn script(cursor: &mut Cursor<'_>, nested: bool) -> Result<Script, Refusal> {
    let source = Rc::clone(cursor.source);
    let mut lexer = Lexer {
        cursor,
        tokens: Vec::with_capacity(16),
        words: Vec::with_capacity(16),
        closers: Vec::new(),
        documents: Vec::new(),
        expect: Expect::Command,
        nowhere: span(0),
    };
    lexer.words.push(Word::default());
    while lexer.step(nested)? {}
    if !lexer.closers.is_empty() || !lexer.documents.is_empty() {
        return Err(NO_PARSE);
    }
    let tree = brush_parser::parse_tokens(&lexer.tokens, &ParserOptions::default());
    Ok(Script { tree: tree.map_err(|_| NO_PARSE)?, words: lexer.words, source })
}

impl Lexer<'_, '_> {
    /// Reads one token, and says whether more may follow.
    fn step(&mut self, nested: bool) -> Result<bool, Refusal> {
        self.cursor.skip_blanks();
        match self.cursor.peek() {
            None if nested => return Err("a substitution is never closed"),
            None => return Ok(false),
            Some(b')') if nested && self.closers.is_empty() => return Ok(!self.cursor.eat(")")),
            Some(b'(') => self.parenthesis()?,
            Some(b'<' | b'>') if word::sees_process(self.cursor) => self.word()?,
            Some(byte) if word::ends_word(byte) => {
                let operator = OPERATORS.into_iter().find(|operator| self.cursor.eat(operator));
                self.operator(operator.ok_or(NO_PARSE)?, nested)?;
            }
            Some(_) => self.word()?,
        }
        Ok(true)
    }

    fn parenthesis(&mut self) -> Result<(), Refusal> {
        let start = self.cursor.at;
        if matches!(self.expect, Expect::Command | Expect::Subject) && self.cursor.eat("((") {
            self.cursor.needs_bash()?;
            let piece = Piece::Calculation(word::arithmetic(self.cursor)?);
            return self.construct(piece, start);
        }
        self.cursor.eat("(");
        if self.expect != Expect::Pattern {
            self.open(")", Expect::Command)?;
            self.push_operator("(");
            self.cursor.skip_blanks();
            // The grammar would take `( (` for the start of arithmetic.
            if self.cursor.sees("(") {
                self.push_operator("\n");
            }
        }
        Ok(())
    }

    fn operator(&mut self, operator: &'static str, nested: bool) -> Result<(), Refusal> {
        if matches!(operator, "&>" | "&>>") {
            self.cursor.needs_bash()?;
        }
        if operator == ")" && self.expect != Expect::Pattern {
            self.close(")")?;
            // The grammar would take `esac)` for one more pattern.
            if self.tokens.last().is_some_and(|last| last.to_str() != "(") {
                self.push_operator("\n");
            }
        }
        self.push_operator(operator);
        self.expect = match (operator, self.expect) {
            ("\n", Expect::Preposition) | ("\n" | "|", Expect::Pattern) => self.expect,
            (";;" | ";&" | ";;&", _) => Expect::Pattern,
            _ if operator.contains(['<', '>']) => Expect::Argument,
            _ => Expect::Command,
        };
        match operator {
            "<<" | "<<-" => self.document(operator == "<<-")?,
            "\n" => {
                for document in self.documents.drain(..) {
                    self.words[document.word].pieces = document.body(self.cursor, nested)?.pieces;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn document(&mut self, strips_tabs: bool) -> Result<(), Refusal> {
        self.cursor.skip_blanks();
        let tag = word::word(self.cursor)?;
        self.documents.push(Document::new(&tag, strips_tabs, self.words.len())?);
        // The grammar wants the tag, the body and the tag again.
        self.push_keyword("tag");
        self.push_word("body".into(), Word { range: tag.range, ..Word::default() });
        self.push_keyword("tag");
        Ok(())
    }

    fn word(&mut self) -> Result<(), Refusal> {
        let word = word::word(self.cursor)?;
        if !self.documents.is_empty() && self.cursor.source[word.range.clone()].contains('\n') {
            return Err("a word runs over the line on which a here-document starts");
        }
        let Some(text) = word.bare() else { return self.ordinary(word) };
        if let Some(b'<' | b'>') = self.cursor.peek() {
            if text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_digit()) {
                self.push_keyword(text);
                return Ok(());
            } else if text.starts_with('{') && text.ends_with('}') {
                return Err("a redirect assigns a variable");
            }
        }
        let after_time = self.tokens.last().is_some_and(|last| last.to_str() == "time");
        match (self.expect, text) {
            (Expect::Command, "[[") => {
                self.cursor.needs_bash()?;
                let words = word::condition(self.cursor)?;
                return self.construct(Piece::Condition(words), word.range.start);
            }
            (Expect::Command, "coproc" | "select") => return Err("the construct is not supported"),
            (Expect::Command, "if") => self.open("fi", Expect::Command)?,
            (Expect::Command, "{") => self.open("}", Expect::Command)?,
            (Expect::Command, "while" | "until") => self.open("done", Expect::Command)?,
            (Expect::Command, "for") => self.open("done", Expect::Subject)?,
            (Expect::Command, "case") => self.open("esac", Expect::Subject)?,
            (Expect::Command, "fi" | "}" | "done" | "esac") | (Expect::Pattern, "esac") => {
                self.close(text)?;
                self.expect = Expect::Command;
            }
            (Expect::Command, "function") => self.expect = Expect::FunctionName,
            (Expect::Command, "then" | "elif" | "else" | "do" | "!" | "time") => {}
            (Expect::Command, "-p") if after_time => {}
            (Expect::Preposition, "do") => self.expect = Expect::Command,
            (Expect::Preposition, "in") if self.closers.last() == Some(&"esac") => {
                self.expect = Expect::Pattern;
            }
            (Expect::Preposition, "in") => self.expect = Expect::Argument,
            _ => return self.ordinary(word),
        }
        self.push_word(text.into(), word);
        Ok(())
    }

    fn construct(&mut self, piece: Piece, start: usize) -> Result<(), Refusal> {
        self.ordinary(Word { pieces: [piece].into(), range: start..self.cursor.at })
    }

    fn ordinary(&mut self, word: Word) -> Result<(), Refusal> {
        let stand_in = match self.expect {
            Expect::Subject => self.words.len().to_string(),
            _ if word.assigns().is_some() => "a=".into(),
            _ => ".".into(),
        };
        self.push_word(stand_in, word);
        self.expect = match self.expect {
            Expect::Command | Expect::Argument => Expect::Argument,
            Expect::FunctionName => Expect::Command,
            Expect::Subject => Expect::Preposition,
            Expect::Preposition => return Err(NO_PARSE),
            Expect::Pattern => Expect::Pattern,
        };
        Ok(())
    }

    fn open(&mut self, closer: &'static str, expect: Expect) -> Result<(), Refusal> {
        self.closers.push(closer);
        self.expect = expect;
        self.cursor.descend(levels(closer))
    }

    fn close(&mut self, closer: &str) -> Result<(), Refusal> {
        self.closers.pop_if(|open| *open == closer).ok_or(NO_PARSE)?;
        self.cursor.depth -= levels(closer);
        Ok(())
    }

    fn push_word(&mut self, stand_in: String, word: Word) {
        self.tokens.push(Token::Word(stand_in, span(self.words.len())));
        self.words.push(word);
    }

    fn push_keyword(&mut self, text: &str) {
        self.tokens.push(Token::Word(text.into(), self.nowhere.clone()));
    }

    fn push_operator(&mut self, text: &str) {
        self.tokens.push(Token::Operator(text.into(), self.nowhere.clone()));
    }
}

fn levels(closer: &str) -> usize {
    if closer == "esac" { CASE_LEVELS } else { 1 }
}

/// A span that carries a word's number through the grammar.
fn span(index: usize) -> SourceSpan {
    let start = Arc::new(SourcePosition { index, line: 0, column: 0 });
    SourceSpan { end: Arc::clone(&start), start }
}
