//! Expands a word into arguments, and follows any commands inside it.
//!
//! As in the shell, braces come first. Then come `~`, variables and substitutions, whose unquoted
//! results are split at blanks into *fields*. Each field becomes one argument. Globs are not
//! matched against the disk, but are kept as patterns.

use std::mem;
use std::rc::Rc;

use super::argument::{ANY_NUMBER, ArgShape, ExpandedArg, PIPE_PATH};
use super::braces::{self, BraceAtom};
use super::state::{ShellState, VariableValue};
use super::syntax::tree::{ShellWord, WordPiece};
use super::{CommandSplitter, ITEM_COST};
use crate::base::value::Text;
use crate::base::value::pattern::{escape, has_wildcard};
use crate::engine::parts::Part;

const WILDCARDS: [char; 3] = ['*', '?', '['];

impl CommandSplitter<'_> {
    /// Expands `word` fully, and appends the results to `arguments`.
    pub(super) fn expand_word(
        &mut self,
        word: &ShellWord,
        state: &mut Rc<ShellState>,
        arguments: &mut Vec<ExpandedArg>,
    ) {
        // Most words have nothing to expand.
        if let Some(text) = word.as_unquoted()
            && !text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'~'))
        {
            self.spend(ITEM_COST + text.len());
            arguments.push(ExpandedArg::literal(text));
            return;
        }

        let brace_words = braces::expand(&word.pieces).unwrap_or_else(|error| {
            self.add_part(Part::from_error(error));
            None
        });

        let mut fields = FieldBuilder::new(arguments, Splitting::On);
        match brace_words {
            Some(brace_words) => {
                for atoms in brace_words {
                    self.expand_atoms(&atoms, state, &mut fields);
                }
            }
            None => {
                let value_start = word.assignment_target().map_or(0, |target| target.value_start);
                self.expand_pieces(word.pieces.iter(), value_start, state, &mut fields);
            }
        }
    }

    /// Expands a word that is neither split into fields nor globbed, such as a here-string.
    pub(super) fn expand_unsplit(
        &mut self,
        word: &ShellWord,
        state: &mut Rc<ShellState>,
    ) -> ExpandedArg {
        self.expand_assignment(word, 0, state)
    }

    /// Expands a whole `NAME=VALUE` word, whose value starts at the offset `value_start`. The value
    /// is neither split into fields nor globbed.
    pub(super) fn expand_assignment(
        &mut self,
        word: &ShellWord,
        value_start: usize,
        state: &mut Rc<ShellState>,
    ) -> ExpandedArg {
        let mut arguments = Vec::new();
        let mut fields = FieldBuilder::new(&mut arguments, Splitting::Off);
        self.expand_pieces(word.pieces.iter(), value_start, state, &mut fields);
        arguments.pop().unwrap_or_else(|| ExpandedArg::literal(""))
    }

    /// Expands one of the words that came out of brace expansion.
    fn expand_atoms(
        &mut self,
        atoms: &[BraceAtom<'_>],
        state: &mut Rc<ShellState>,
        fields: &mut FieldBuilder<'_>,
    ) {
        // Each run of characters is joined into a piece again. Every other atom is a run by itself.
        let runs =
            atoms.chunk_by(|left, right| left.as_char().is_some() && right.as_char().is_some());
        let joined_runs: Vec<_> = runs
            .clone()
            .map(|run| WordPiece::Unquoted(run.iter().filter_map(|atom| atom.as_char()).collect()))
            .collect();

        let pieces = runs.zip(&joined_runs).map(|(run, joined)| match run {
            [BraceAtom::Piece(piece)] => *piece,
            _ => joined,
        });
        self.expand_pieces(pieces, 0, state, fields);
    }

    /// Expands the pieces of one word, and finishes its last field.
    ///
    /// A `~` is expanded only at `value_start`, which is the start of an assignment's value, or 0
    /// for any other word.
    fn expand_pieces<'p>(
        &mut self,
        pieces: impl Iterator<Item = &'p WordPiece>,
        value_start: usize,
        state: &mut Rc<ShellState>,
        fields: &mut FieldBuilder<'_>,
    ) {
        let mut pieces = pieces.enumerate().peekable();
        while let Some((index, piece)) = pieces.next() {
            let count_before = fields.arguments.len();
            let length_before = fields.text.len();

            match piece {
                WordPiece::Unquoted(text) if index == 0 && text[value_start..].starts_with('~') => {
                    let (before_tilde, from_tilde) = text.split_at(value_start);
                    fields.push_unquoted(before_tilde);
                    self.expand_tilde(from_tilde, pieces.peek().is_none(), state, fields);
                }
                // An assignment also expands a `~` after each colon, as in `PATH=a:~/bin`.
                WordPiece::Unquoted(text)
                    if value_start > 0
                        && let Some((before_colon, _)) = text.split_once(":~") =>
                {
                    fields.push_unquoted(before_colon);
                    fields.push_unknown(":~");
                }
                _ => self.expand_piece(piece, state, fields),
            }

            let field_count = 1 + fields.arguments.len() - count_before;
            let added_length = fields.text.len().saturating_sub(length_before);
            if !self.spend(ITEM_COST * field_count + added_length) {
                break;
            }
        }
        fields.finish_field();
    }

    /// Expands unquoted text that starts with `~`. `ends_word` says that no other piece follows.
    fn expand_tilde(
        &mut self,
        text: &str,
        ends_word: bool,
        state: &ShellState,
        fields: &mut FieldBuilder<'_>,
    ) {
        let (prefix, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        let variable = match prefix {
            // The prefix goes on into the next piece, as in `~"name"`.
            _ if path.is_empty() && !ends_word => None,
            "~" => Some("HOME"),
            "~+" => Some("PWD"),
            "~-" => Some("OLDPWD"),
            _ => None,
        };

        match variable.and_then(|name| self.variable_value(name, state)) {
            Some(VariableValue::Known(folder)) => fields.push_literal(&folder),
            _ => fields.push_unknown(prefix),
        }
        fields.push_unquoted(path);
    }

    fn expand_piece(
        &mut self,
        piece: &WordPiece,
        state: &mut Rc<ShellState>,
        fields: &mut FieldBuilder<'_>,
    ) {
        let first_program = self.programs_run.len();

        match piece {
            WordPiece::Unquoted(text) => fields.push_unquoted(text),
            WordPiece::Quoted(text) => fields.push_literal(text),
            WordPiece::Variable { name, quoted, .. } => {
                self.expand_variable(name, *quoted, state, fields);
            }
            WordPiece::Number => fields.push_glob(ANY_NUMBER),
            WordPiece::ArithmeticExpansion(expression)
            | WordPiece::ArithmeticCommand(expression) => {
                self.follow_arithmetic(expression, state);
                fields.push_glob(ANY_NUMBER);
            }
            WordPiece::Opaque { name, inner_words, quoted } => {
                for word in inner_words {
                    self.expand_unsplit(word, state);
                }
                fields.push_unknown_expansion(&self.note_variable_read(name, state), *quoted);
            }
            WordPiece::Condition(_) => fields.push_unknown("[["),
            WordPiece::CommandSubstitution { script, quoted } => {
                self.follow_script(script, state);
                fields.push_unknown_expansion("$(…)", *quoted);
            }
            WordPiece::ProcessSubstitution { script, .. } => {
                self.follow_script(script, state);
                if fields.has_field {
                    fields.push_unknown("<(…)");
                } else {
                    fields.push_literal(PIPE_PATH);
                }
            }
        }

        // The output of whatever the piece ran reaches the command, except from `>(…)`.
        if !matches!(piece, WordPiece::ProcessSubstitution { is_output: true, .. }) {
            self.add_feeders_from(first_program);
        }
    }

    fn expand_variable(
        &mut self,
        name: &str,
        quoted: bool,
        state: &ShellState,
        fields: &mut FieldBuilder<'_>,
    ) {
        let stays_whole = quoted || fields.splitting == Splitting::Off;

        match self.variable_value(name, state) {
            Some(VariableValue::Known(text)) if stays_whole => fields.push_literal(&text),
            // Shells differ on what a backslash in an unquoted value does to a glob.
            Some(VariableValue::Known(text)) if !text.contains('\\') && self.spend(text.len()) => {
                for (index, field) in text.split([' ', '\t', '\n']).enumerate() {
                    if index > 0 {
                        fields.finish_field();
                    }
                    fields.push_unquoted(field);
                }
            }
            // Without quotes, a file's name could split into the names of other files.
            Some(VariableValue::GlobMatch(pattern)) if stays_whole => fields.push_glob(&pattern),
            Some(VariableValue::Number) => fields.push_glob(ANY_NUMBER),
            value => {
                // The programs that produced the value feed this command, as if they had run here.
                if let Some(VariableValue::Unknown { feeders }) = value {
                    self.programs_run.extend(feeders);
                }
                fields.push_unknown_expansion(&self.note_variable_read(name, state), quoted);
            }
        }
    }

    /// Returns what is known about a variable, including those that the shell sets itself.
    pub(super) fn variable_value(&self, name: &str, state: &ShellState) -> Option<VariableValue> {
        match name {
            "HOME" => self.home.map(|home| VariableValue::Known(home.into())),
            "PWD" => state.cwd.clone().map(VariableValue::Known),
            "RANDOM" | "SECONDS" => Some(VariableValue::Number),
            _ => state.get(name).cloned(),
        }
    }
}

/// Whether the unquoted parts of a word are split into fields and globbed.
#[derive(Clone, Copy, PartialEq)]
enum Splitting {
    On,
    Off,
}

/// Builds arguments from expanded text, one field at a time.
struct FieldBuilder<'a> {
    /// Where each finished field goes.
    arguments: &'a mut Vec<ExpandedArg>,
    splitting: Splitting,
    /// Whether a field has been started. Its text may still be empty, as for `""`.
    has_field: bool,
    text: Text,
    /// The field as a glob, with its quoted characters escaped, from the first wildcard on.
    pattern: Option<Text>,
    may_be_several: bool,
    /// The length of the text that is certain, once something unknown has been added.
    known_length: Option<usize>,
}

impl<'a> FieldBuilder<'a> {
    fn new(arguments: &'a mut Vec<ExpandedArg>, splitting: Splitting) -> Self {
        Self {
            arguments,
            splitting,
            has_field: false,
            text: Text::default(),
            pattern: None,
            may_be_several: false,
            known_length: None,
        }
    }

    /// Appends text that stands for itself.
    fn push_literal(&mut self, text: &str) {
        self.has_field = true;
        self.text.push_str(text);
        if let Some(pattern) = &mut self.pattern {
            escape(text, pattern);
        }
    }

    /// Appends text in which wildcards have their meaning.
    fn push_unquoted(&mut self, text: &str) {
        if self.splitting == Splitting::On && (self.pattern.is_some() || text.contains(WILDCARDS)) {
            self.may_be_several |= text.contains(WILDCARDS);
            self.push_glob(text);
        } else if !text.is_empty() {
            self.push_literal(text);
        }
    }

    /// Appends some text that `glob` matches.
    fn push_glob(&mut self, glob: &str) {
        let pattern = self.pattern.get_or_insert_with(|| {
            let mut pattern = Text::default();
            escape(&self.text, &mut pattern);
            pattern
        });

        pattern.push_str(glob);
        self.text.push_str(glob);
        self.has_field = true;
    }

    /// Appends text that isn't known, which `stand_in` represents in messages.
    fn push_unknown(&mut self, stand_in: &str) {
        if self.known_length.is_none() {
            let first_wildcard =
                if self.pattern.is_some() { self.text.find(WILDCARDS) } else { None };
            self.known_length = Some(first_wildcard.unwrap_or(self.text.len()));
        }
        self.push_literal(stand_in);
    }

    /// Appends the unknown value of an expansion, which may split into several fields unless it is
    /// `quoted`.
    fn push_unknown_expansion(&mut self, stand_in: &str, quoted: bool) {
        self.may_be_several |= self.splitting == Splitting::On && !quoted;
        self.push_unknown(stand_in);
    }

    /// Turns the current field, if there is one, into an argument.
    fn finish_field(&mut self) {
        let text = mem::take(&mut self.text);
        let may_be_several = mem::take(&mut self.may_be_several);
        let shape = match (self.known_length.take(), self.pattern.take()) {
            (Some(known_length), _) => ArgShape::Unknown { known_length, may_be_several },
            (None, Some(pattern)) if has_wildcard(&pattern) => {
                ArgShape::Glob { pattern, may_be_several }
            }
            (None, _) => ArgShape::Literal,
        };

        if mem::take(&mut self.has_field) {
            self.arguments.push(ExpandedArg { text, shape });
        }
    }
}
