//! Builds the syntax tree from tokens, by recursive descent.
//!
//! There is one method for each rule of this grammar. `NL` is a line break.
//!
//! ```text
//! list      = NL* (and_or ((";" | "&" | NL) NL* and_or)* (";" | "&")? NL*)?
//! and_or    = pipeline (("&&" | "||") NL* pipeline)*
//! pipeline  = ("time" "-p"?)? "!"* (stage (("|" | "|&") NL* stage)*)?
//! stage     = simple | compound redirect* | function
//! simple    = (WORD | redirect)+
//! function  = (WORD "(" ")" | "function" WORD ("(" ")")?) NL* compound redirect*
//! redirect  = DESCRIPTOR? REDIRECT WORD
//! compound  = "{" body "}" | "(" body ")" | if | case | for | "while" body do_group
//! if        = "if" body "then" body ("elif" body "then" body)* ("else" body)? "fi"
//! case      = "case" WORD NL* "in" NL* (arm (";;" | ";&" | ";;&") NL*)* arm? "esac"
//! arm       = "("? WORD ("|" WORD)* ")" list
//! for       = "for" WORD (NL* "in" WORD* (";" | NL) | ";")? NL* do_group
//! do_group  = "do" body "done"
//! body      = a list that is not empty
//! ```
//!
//! The next few tokens always decide which rule applies, so the parser never backtracks. Long lists
//! and pipelines are read by loops. Only compound commands recurse, and the lexer has already
//! limited their nesting.

use std::vec::IntoIter;

use super::ShellSyntaxError;
use super::token::{ShellSymbol, ShellToken};
use super::tree::{
    AndOr, AndOrList, CaseArm, CommandList, CompoundCommand, IfBranch, PipedCommand, Pipeline,
    Redirect, RedirectKind, RedirectedCompound, ShellWord, SimpleCommand, WordPiece,
};

type ParseResult<T> = Result<T, ShellSyntaxError>;

/// Parses all the tokens of one script.
pub(super) fn parse_tokens(tokens: Vec<ShellToken>) -> ParseResult<CommandList> {
    let mut parser = ShellParser { tokens: tokens.into_iter() };
    let commands = parser.parse_list()?;

    if parser.peek(0).is_some() { Err(ShellSyntaxError::Invalid) } else { Ok(commands) }
}

/// The tokens that have not been parsed yet.
struct ShellParser {
    tokens: IntoIter<ShellToken>,
}

// The rules for lists, pipelines and simple commands.
impl ShellParser {
    /// Parses commands up to the first token that can't start one, such as `fi` or `)`.
    fn parse_list(&mut self) -> ParseResult<CommandList> {
        let mut list = Vec::new();
        self.skip_newlines();

        while self.is_at_pipeline() {
            let and_or = self.parse_and_or()?;
            let has_separator = and_or.in_background
                || self.eat(ShellSymbol::Semicolon)
                || self.eat(ShellSymbol::Newline);
            list.push(and_or);

            if !has_separator {
                break;
            }
            self.skip_newlines();
        }
        Ok(list)
    }

    /// Parses a list that must hold at least one command.
    fn parse_body(&mut self) -> ParseResult<CommandList> {
        let list = self.parse_list()?;
        if list.is_empty() { Err(ShellSyntaxError::Invalid) } else { Ok(list) }
    }

    /// Parses a body, and the `end` that must follow it.
    fn parse_body_until(&mut self, end: ShellSymbol) -> ParseResult<CommandList> {
        let body = self.parse_body()?;
        self.expect(end)?;
        Ok(body)
    }

    /// Parses an and-or list, and the `&` that may follow it.
    fn parse_and_or(&mut self) -> ParseResult<AndOrList> {
        let first = self.parse_pipeline()?;

        let mut later = Vec::new();
        loop {
            let operator = if self.eat(ShellSymbol::And) {
                AndOr::And
            } else if self.eat(ShellSymbol::Or) {
                AndOr::Or
            } else {
                break;
            };
            self.skip_newlines();
            later.push((operator, self.parse_pipeline()?));
        }

        let in_background = self.eat(ShellSymbol::Ampersand);
        Ok(AndOrList { first, later, in_background })
    }

    fn parse_pipeline(&mut self) -> ParseResult<Pipeline> {
        if !self.is_at_pipeline() {
            return Err(ShellSyntaxError::Invalid);
        }

        if self.eat(ShellSymbol::Time) {
            self.eat(ShellSymbol::TimeOption);
        }
        let mut is_negated = false;
        while self.eat(ShellSymbol::Bang) {
            is_negated = !is_negated;
        }

        // Here bash takes `time` for a reserved word, and other shells for a program. So they
        // differ on whether `! time cd src` changes the shell's folder.
        if self.peek_symbol(0) == Some(ShellSymbol::Time) {
            return Err(ShellSyntaxError::UnsupportedConstruct);
        }
        // `time` and `!` may stand alone.
        if !self.is_at_stage() {
            return Ok(Pipeline { is_negated, stages: Vec::new() });
        }

        let mut stages = vec![self.parse_stage()?];
        while self.eat(ShellSymbol::Pipe) || self.eat(ShellSymbol::PipeBoth) {
            self.skip_newlines();
            stages.push(self.parse_stage()?);
        }
        Ok(Pipeline { is_negated, stages })
    }

    fn parse_stage(&mut self) -> ParseResult<PipedCommand> {
        match self.peek(0) {
            None => Err(ShellSyntaxError::Invalid),
            Some(ShellToken::Symbol(ShellSymbol::Function)) => self.parse_function(),
            Some(ShellToken::Symbol(_)) => self.parse_compound().map(PipedCommand::Compound),
            Some(ShellToken::Word(_)) if self.is_at_empty_parentheses(1) => self.parse_function(),
            Some(_) => self.parse_simple().map(PipedCommand::Simple),
        }
    }

    fn parse_simple(&mut self) -> ParseResult<SimpleCommand> {
        let mut command = SimpleCommand::default();
        let mut start = None;

        loop {
            let range = if self.is_at_redirect() {
                let redirect = self.parse_redirect()?;
                let range = redirect.target.range.clone();
                command.redirects.push(redirect);
                range
            } else if let Some(word) = self.eat_word() {
                let range = word.range.clone();
                // After the program's name, `a=b` is an ordinary argument.
                if command.words.is_empty() && word.assignment_target().is_some() {
                    command.assignments.push(word);
                } else {
                    command.words.push(word);
                }
                range
            } else {
                return Ok(command);
            };

            command.range = *start.get_or_insert(range.start)..range.end;
        }
    }

    fn parse_redirect(&mut self) -> ParseResult<Redirect> {
        let mut descriptor = None;
        if let Some(ShellToken::Descriptor(number, _)) = self.peek(0) {
            descriptor = Some(*number);
            self.tokens.next();
        }
        let Some(ShellToken::Redirect(kind)) = self.tokens.next() else {
            return Err(ShellSyntaxError::Invalid);
        };

        // In `2>&1>log`, the `1` touches the next operator, but it is the target of `>&`.
        let is_copy = matches!(kind, RedirectKind::CopyInput | RedirectKind::CopyOutput);
        let target = match self.tokens.next() {
            Some(ShellToken::Word(word)) => word,
            Some(ShellToken::Descriptor(_, word)) if is_copy => word,
            _ => return Err(ShellSyntaxError::Invalid),
        };

        // After `>&` or `<&`, bash ends the target at a `-`, and reads the rest as a word of its
        // own. So `2>&-sudo ls` runs `sudo`, where other shells take `-sudo` for the target.
        let starts_with_dash = matches!(target.pieces.first(), Some(WordPiece::Unquoted(text)) if text.starts_with('-'));
        if is_copy && starts_with_dash && target.as_unquoted() != Some("-") {
            return Err(ShellSyntaxError::UnsupportedConstruct);
        }

        Ok(Redirect { descriptor, kind, target })
    }

    fn parse_function(&mut self) -> ParseResult<PipedCommand> {
        self.eat(ShellSymbol::Function);
        let name = self.expect_word()?;
        if name.assignment_target().is_some() {
            return Err(ShellSyntaxError::Invalid);
        }

        // After `function NAME`, a `(` may also start a body that is a subshell.
        if self.is_at_empty_parentheses(0) {
            self.expect(ShellSymbol::OpenParenthesis)?;
            self.expect(ShellSymbol::CloseParenthesis)?;
        }
        self.skip_newlines();
        self.parse_compound().map(PipedCommand::Function)
    }
}

// The rules for compound commands. The method for each kind starts after its first token.
impl ShellParser {
    /// Parses a compound command, and the redirects that follow it.
    fn parse_compound(&mut self) -> ParseResult<Box<RedirectedCompound>> {
        let command = match self.tokens.next().and_then(|token| token.as_symbol()) {
            Some(ShellSymbol::OpenBrace) => {
                CompoundCommand::Group(self.parse_body_until(ShellSymbol::CloseBrace)?)
            }
            Some(ShellSymbol::OpenParenthesis) => {
                CompoundCommand::Subshell(self.parse_body_until(ShellSymbol::CloseParenthesis)?)
            }
            Some(ShellSymbol::If) => self.parse_if()?,
            Some(ShellSymbol::Case) => self.parse_case()?,
            Some(ShellSymbol::For) => self.parse_for()?,
            Some(ShellSymbol::While) => {
                let condition = self.parse_body()?;
                CompoundCommand::While { condition, body: self.parse_do_group()? }
            }
            _ => return Err(ShellSyntaxError::Invalid),
        };

        let mut redirects = Vec::new();
        while self.is_at_redirect() {
            redirects.push(self.parse_redirect()?);
        }
        Ok(Box::new(RedirectedCompound { command, redirects }))
    }

    fn parse_if(&mut self) -> ParseResult<CompoundCommand> {
        let mut branches = Vec::new();
        loop {
            let condition = self.parse_body_until(ShellSymbol::Then)?;
            branches.push(IfBranch { condition: Some(condition), body: self.parse_body()? });
            if !self.eat(ShellSymbol::Elif) {
                break;
            }
        }

        if self.eat(ShellSymbol::Else) {
            branches.push(IfBranch { condition: None, body: self.parse_body()? });
        }
        self.expect(ShellSymbol::Fi)?;
        Ok(CompoundCommand::If(branches))
    }

    fn parse_case(&mut self) -> ParseResult<CompoundCommand> {
        let subject = self.expect_word()?;
        self.skip_newlines();
        self.expect(ShellSymbol::In)?;
        self.skip_newlines();

        let mut arms = Vec::new();
        while !self.eat(ShellSymbol::Esac) {
            arms.push(self.parse_case_arm()?);
        }
        Ok(CompoundCommand::Case { subject, arms })
    }

    /// Parses one arm of a `case`, and the operator that ends it.
    fn parse_case_arm(&mut self) -> ParseResult<CaseArm> {
        self.eat(ShellSymbol::OpenParenthesis);
        let mut patterns = vec![self.expect_word()?];
        while self.eat(ShellSymbol::Pipe) {
            patterns.push(self.expect_word()?);
        }
        self.expect(ShellSymbol::CloseParenthesis)?;

        let body = self.parse_list()?;

        // The last arm needs no operator.
        let falls_through = self.eat(ShellSymbol::FallThrough);
        if !falls_through && self.peek_symbol(0) != Some(ShellSymbol::Esac) {
            self.expect(ShellSymbol::EndArm)?;
        }
        self.skip_newlines();
        Ok(CaseArm { patterns, body, falls_through })
    }

    fn parse_for(&mut self) -> ParseResult<CompoundCommand> {
        let mut head = self.expect_word()?;
        let has_semicolon = self.eat(ShellSymbol::Semicolon);
        self.skip_newlines();

        if let [WordPiece::ArithmeticCommand(expressions)] = &mut *head.pieces {
            let expressions = std::mem::take(expressions);
            return Ok(CompoundCommand::ArithmeticFor {
                expressions,
                body: self.parse_do_group()?,
            });
        }

        let mut values = Vec::new();
        if !has_semicolon && self.eat(ShellSymbol::In) {
            while let Some(value) = self.eat_word() {
                values.push(value);
            }
            if !self.eat(ShellSymbol::Semicolon) {
                self.expect(ShellSymbol::Newline)?;
            }
            self.skip_newlines();
        }
        Ok(CompoundCommand::For { variable: head, values, body: self.parse_do_group()? })
    }

    fn parse_do_group(&mut self) -> ParseResult<CommandList> {
        self.expect(ShellSymbol::Do)?;
        self.parse_body_until(ShellSymbol::Done)
    }
}

// Looking at tokens, and taking them.
impl ShellParser {
    /// Returns the token that is `distance` tokens after the next one.
    fn peek(&self, distance: usize) -> Option<&ShellToken> {
        self.tokens.as_slice().get(distance)
    }

    fn peek_symbol(&self, distance: usize) -> Option<ShellSymbol> {
        self.peek(distance)?.as_symbol()
    }

    fn is_at_pipeline(&self) -> bool {
        self.is_at_stage()
            || matches!(self.peek_symbol(0), Some(ShellSymbol::Time | ShellSymbol::Bang))
    }

    fn is_at_stage(&self) -> bool {
        match self.peek(0) {
            None => false,
            Some(ShellToken::Symbol(ShellSymbol::Function)) => true,
            Some(ShellToken::Symbol(symbol)) => symbol.closer().is_some(),
            Some(_) => true,
        }
    }

    fn is_at_redirect(&self) -> bool {
        matches!(self.peek(0), Some(ShellToken::Descriptor(..) | ShellToken::Redirect(_)))
    }

    /// Whether the `()` of a function definition starts `distance` tokens after the next one.
    fn is_at_empty_parentheses(&self, distance: usize) -> bool {
        self.peek_symbol(distance) == Some(ShellSymbol::OpenParenthesis)
            && self.peek_symbol(distance + 1) == Some(ShellSymbol::CloseParenthesis)
    }

    /// Takes the next token if it is `symbol`, and returns whether it was.
    fn eat(&mut self, symbol: ShellSymbol) -> bool {
        let is_next = self.peek_symbol(0) == Some(symbol);
        if is_next {
            self.tokens.next();
        }
        is_next
    }

    fn expect(&mut self, symbol: ShellSymbol) -> ParseResult<()> {
        if self.eat(symbol) { Ok(()) } else { Err(ShellSyntaxError::Invalid) }
    }

    /// Takes the next token if it is a word.
    fn eat_word(&mut self) -> Option<ShellWord> {
        let ShellToken::Word(word) = self.tokens.as_mut_slice().first_mut()? else { return None };
        let word = std::mem::take(word);
        self.tokens.next();
        Some(word)
    }

    fn expect_word(&mut self) -> ParseResult<ShellWord> {
        self.eat_word().ok_or(ShellSyntaxError::Invalid)
    }

    fn skip_newlines(&mut self) {
        while self.eat(ShellSymbol::Newline) {}
    }
}
