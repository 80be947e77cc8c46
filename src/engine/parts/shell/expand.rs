//! Expansion of a word into arguments, following any commands inside it.

use std::rc::Rc;

use super::argument::{Argument, Shape};
use super::braces::{self, Atom};
use super::state::{State, Variable};
use super::syntax::{Piece, Word};
use super::{ITEM_COST, Splitter};
use crate::base::value::Text;
use crate::base::value::pattern::{escape, has_wildcard};

/// A glob that takes every number.
pub(super) const ANY_NUMBER: &str = "[-0-9]*";
/// What a process substitution stands for: a descriptor, which names no file.
pub(super) const PIPE: &str = "/dev/fd/pipe";

/// The arguments that one word gives, as they build up.
struct Fields<'o> {
    done: &'o mut Vec<Argument>,
    /// Whether the word is split and globbed, which the value of an assignment is not.
    splits: bool,
    text: Text,
    /// The text as a glob, once it may be one.
    pattern: Option<Text>,
    started: bool,
    many: bool,
    /// The length of the text before the first thing that isn't known.
    known: Option<usize>,
}

impl Splitter<'_> {
    pub(super) fn expand(&mut self, word: &Word, state: &mut Rc<State>, done: &mut Vec<Argument>) {
        let special = |byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'~');
        if let Some(text) = word.bare().filter(|text| !text.bytes().any(special)) {
            self.spend(ITEM_COST + text.len());
            return done.push(Argument::literal(text));
        }
        let expanded = braces::expand(&word.pieces).unwrap_or_else(|why| {
            self.unknown(why);
            None
        });
        let value_at = word.assigns().map_or(0, |(_, length)| length);
        let mut fields = Fields::new(done, true);
        let Some(words) = expanded else {
            self.pieces(word.pieces.iter(), value_at, state, &mut fields);
            return fields.finish();
        };
        for atoms in words {
            let mut runs = Vec::new();
            for run in atoms.chunk_by(|a, b| matches!((a, b), (Atom::Char(_), Atom::Char(_)))) {
                let chars =
                    run.iter().filter_map(|a| if let Atom::Char(c) = a { Some(*c) } else { None });
                runs.push((run[0], Piece::Bare(chars.collect())));
            }
            let pieces =
                runs.iter().map(|(atom, bare)| if let Atom::Piece(p) = atom { *p } else { bare });
            self.pieces(pieces, 0, state, &mut fields);
            fields.finish();
        }
    }

    /// A word that is neither split nor globbed.
    pub(super) fn value(
        &mut self,
        pieces: &[Piece],
        value_at: usize,
        state: &mut Rc<State>,
    ) -> Argument {
        let mut done = Vec::new();
        let mut fields = Fields::new(&mut done, false);
        self.pieces(pieces.iter(), value_at, state, &mut fields);
        fields.finish();
        done.pop().unwrap_or_else(|| Argument::literal(""))
    }

    /// A `~` counts at `value_at`, which is the start of the word or of an assignment's value.
    fn pieces<'p>(
        &mut self,
        pieces: impl ExactSizeIterator<Item = &'p Piece>,
        value_at: usize,
        state: &mut Rc<State>,
        fields: &mut Fields<'_>,
    ) {
        let count = pieces.len();
        for (index, piece) in pieces.enumerate() {
            let before = (fields.done.len(), fields.text.len());
            match piece {
                Piece::Bare(text) if index == 0 && text[value_at..].starts_with('~') => {
                    fields.bare(&text[..value_at]);
                    self.tilde(&text[value_at..], count == 1, state, fields);
                }
                Piece::Bare(text) if value_at > 0 && text.contains(":~") => {
                    fields.bare(text.split(":~").next().unwrap_or(""));
                    fields.unknown(":~", true);
                }
                piece => self.piece(piece, state, fields),
            }
            let words = 1 + fields.done.len() - before.0;
            if !self.spend(ITEM_COST * words + fields.text.len().saturating_sub(before.1)) {
                return;
            }
        }
    }

    fn tilde(&mut self, text: &str, ends_word: bool, state: &State, fields: &mut Fields<'_>) {
        let (prefix, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
        let name = match prefix {
            _ if rest.is_empty() && !ends_word => None,
            "~" => Some("HOME"),
            "~+" => Some("PWD"),
            "~-" => Some("OLDPWD"),
            _ => None,
        };
        match name.and_then(|name| self.lookup(name, state)) {
            Some(Variable::Known(folder)) => fields.quoted(&folder),
            _ => fields.unknown(prefix, true),
        }
        fields.bare(rest);
    }

    fn piece(&mut self, piece: &Piece, state: &mut Rc<State>, fields: &mut Fields<'_>) {
        let first = self.ran.len();
        match piece {
            Piece::Bare(text) => fields.bare(text),
            Piece::Quoted(text) => fields.quoted(text),
            Piece::Variable { name, quoted, .. } => self.variable(name, *quoted, state, fields),
            Piece::Number => fields.matching(ANY_NUMBER),
            Piece::Arithmetic(expression) | Piece::Calculation(expression) => {
                self.calculate(expression, state);
                fields.matching(ANY_NUMBER);
            }
            Piece::Derived { name, words, quoted } => {
                for word in words {
                    self.value(&word.pieces, 0, state);
                }
                fields.unknown(&self.disclose(name, state), *quoted);
            }
            Piece::Condition(_) => fields.unknown("[[", true),
            Piece::Substitution { script, quoted } => {
                self.script(script, state);
                fields.unknown("$(…)", *quoted);
            }
            Piece::Process { script, .. } => {
                self.script(script, state);
                match fields.started {
                    true => fields.unknown("<(…)", true),
                    false => fields.quoted(PIPE),
                }
            }
        }
        if !matches!(piece, Piece::Process { writes: true, .. }) {
            self.feed_from(first);
        }
    }

    fn variable(&mut self, name: &str, quoted: bool, state: &State, fields: &mut Fields<'_>) {
        let whole = quoted || !fields.splits;
        match self.lookup(name, state) {
            Some(Variable::Known(text)) if whole => fields.quoted(&text),
            Some(Variable::Known(text)) if !text.contains('\\') && self.spend(text.len()) => {
                for (index, field) in text.split([' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.finish();
                    }
                    fields.bare(field);
                }
            }
            // Unquoted, a file's name could split into the names of other files.
            Some(Variable::Match(pattern)) if whole => fields.matching(&pattern),
            Some(Variable::Number) => fields.matching(ANY_NUMBER),
            value => {
                if let Some(Variable::Unknown(feeders)) = value {
                    self.ran.extend(feeders);
                }
                fields.unknown(&self.disclose(name, state), quoted);
            }
        }
    }

    pub(super) fn lookup(&self, name: &str, state: &State) -> Option<Variable> {
        match name {
            "HOME" => self.home.map(|home| Variable::Known(home.into())),
            "PWD" => state.cwd.clone().map(Variable::Known),
            "RANDOM" | "SECONDS" => Some(Variable::Number),
            _ => state.get(name).cloned(),
        }
    }
}

impl<'o> Fields<'o> {
    fn new(done: &'o mut Vec<Argument>, splits: bool) -> Self {
        let text = Text::default();
        Self { done, splits, text, pattern: None, started: false, many: false, known: None }
    }

    fn quoted(&mut self, text: &str) {
        self.started = true;
        self.text.push_str(text);
        if let Some(pattern) = &mut self.pattern {
            escape(text, pattern);
        }
    }

    fn bare(&mut self, text: &str) {
        if self.splits && (self.pattern.is_some() || text.contains(['*', '?', '['])) {
            self.many |= text.contains(['*', '?', '[']);
            self.matching(text);
        } else if !text.is_empty() {
            self.quoted(text);
        }
    }

    fn matching(&mut self, glob: &str) {
        let pattern = self.pattern.get_or_insert_with(|| {
            let mut pattern = Text::default();
            escape(&self.text, &mut pattern);
            pattern
        });
        pattern.push_str(glob);
        self.text.push_str(glob);
        self.started = true;
    }

    fn unknown(&mut self, shown: &str, quoted: bool) {
        let wildcard = self.pattern.as_ref().and_then(|_| self.text.find(['*', '?', '[']));
        self.known.get_or_insert(wildcard.unwrap_or(self.text.len()));
        self.many |= self.splits && !quoted;
        self.quoted(shown);
    }

    fn finish(&mut self) {
        let (text, many) = (std::mem::take(&mut self.text), std::mem::take(&mut self.many));
        let shape = match (self.known.take(), self.pattern.take()) {
            (Some(known), _) => Shape::Unknown { known, many },
            (None, Some(pattern)) if has_wildcard(&pattern) => Shape::Glob { pattern, many },
            (None, _) => Shape::Literal,
        };
        if std::mem::take(&mut self.started) {
            self.done.push(Argument { text, shape });
        }
    }
}
