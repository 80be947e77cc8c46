//! Reads a program's arguments as the program itself would, guided by its entry in the table.
//!
//! The usual conventions are the default: `--name=value`, `--name value`, *clusters* of short flags
//! such as `-la` or `-ofile`, and `--` to end the flags. An entry's traits describe the exceptions.
//!
//! An argument may be only partly known, as in `--out=$dir`. Wherever the unknown text could change
//! how the arguments are read, a message goes into [`Invocation::unknowns`].

use std::vec::IntoIter;

use super::{ClassifiedArg, Invocation, WrappedCommand};
use crate::base::value::Text;
use crate::engine::parts::ProgramTable;
use crate::engine::parts::programs::{
    ArgRole, ArgumentRoles, FlagSpec, ProgramEntry, ProgramTrait,
};
use crate::engine::parts::shell::argument::{ArgShape, ExpandedArg};

/// No real program has this many distinct flags.
const MAX_FLAGS: usize = 256;

/// The spelling under which the table lists a flag that is any number, as in `head -20`.
const NUMERIC_FLAG: &str = "-#";

impl<'p> Invocation<'p> {
    /// Reads the `words` that follow the name of the program that `entry` describes.
    pub fn parse(
        programs: &'p ProgramTable,
        entry: &'p ProgramEntry,
        words: IntoIter<ExpandedArg>,
    ) -> Self {
        let mut parser = InvocationParser {
            programs,
            words,
            pending_operands: Vec::new(),
            flags_ended: has_only_data_arguments(entry),
            invocation: Self {
                entry,
                subcommand: Text::default(),
                flags: Vec::new(),
                flag_roles: ArgumentRoles::default(),
                arguments: Vec::new(),
                operands: Vec::new(),
                wrapped: Vec::new(),
                unknowns: Vec::new(),
            },
        };

        parser.read_all();
        parser.invocation
    }
}

/// The state of reading one program's arguments.
struct InvocationParser<'p> {
    programs: &'p ProgramTable,
    /// The words that have not been read yet.
    words: IntoIter<ExpandedArg>,
    /// The operands that have no roles yet. Their roles can depend on how many there are, and on
    /// flags that come after them.
    pending_operands: Vec<ExpandedArg>,
    /// Whether all further words are operands, even if they start with a dash.
    flags_ended: bool,
    invocation: Invocation<'p>,
}

impl<'p> InvocationParser<'p> {
    fn read_all(&mut self) {
        if self.has_trait(ProgramTrait::Bundled) {
            self.read_bundle();
        }

        while let Some(word) = self.words.next() {
            let is_supplied_path = matches!(word.shape, ArgShape::FromInput | ArgShape::Found(_));
            if is_supplied_path && self.has_trait(ProgramTrait::Discreet) {
                continue;
            }

            if self.flags_ended {
                self.read_operand(word);
            } else if word.as_literal() == Some("--") {
                // An entry such as `cargo clippy --` describes the words after the `--`.
                match self.programs.subcommand(self.invocation.entry, "--") {
                    Some(entry) => self.switch_entry(entry),
                    None => self.flags_ended = true,
                }
            } else if !self.try_read_flag(&word) {
                self.read_operand(word);
            }
        }
        self.classify_operands();
    }

    /// Reads a first word without a dash as flags, as in `tar xzf FILE`. Each of them that takes a
    /// value takes the next word.
    fn read_bundle(&mut self) {
        if self.peek_literal().is_some_and(|text| !text.starts_with('-'))
            && let Some(bundle) = self.words.next()
        {
            for letter in bundle.text.chars() {
                self.try_read_flag(&ExpandedArg::literal(format!("-{letter}")));
            }
        }
    }

    /// Reads `word` if it is a flag or a cluster of flags, and returns whether it was.
    fn try_read_flag(&mut self, word: &ExpandedArg) -> bool {
        let entry = self.invocation.entry;
        let prefix = word.known_prefix();

        // For `--out=a`, the name is `--out`. The table may also list the spelling `--out=`.
        let equals = prefix.find('=');
        let name = &prefix[..equals.unwrap_or(prefix.len())];
        let value_start = equals.map(|offset| offset + 1);
        let spelling = &prefix[..value_start.unwrap_or(prefix.len())];
        let is_name_complete = word.is_literal() || equals.is_some();
        let attached_value = || value_start.map(|start| word.suffix_from(start));

        // A lone `-` is an operand. Without a dash, only a listed word is a flag, such as
        // `if=FILE`, `+nightly` or `!`.
        if !prefix.starts_with('-') || word.as_literal() == Some("-") {
            return match entry.flag(spelling) {
                Some(flag) if is_name_complete => {
                    self.read_listed_flag(flag, attached_value());
                    true
                }
                _ => false,
            };
        }

        let is_numeric = word.is_literal() && prefix[1..].bytes().all(|byte| byte.is_ascii_digit());
        let is_long = prefix.starts_with("--") || entry.has_trait(ProgramTrait::Unclustered);
        // `-o=x` is left to `read_cluster`, which judges both readings of its `=`.
        let is_short_with_equals = !is_long && name.len() <= 2 && equals.is_some();

        let listed = entry
            .flag(name)
            .or_else(|| entry.flag(if is_numeric { NUMERIC_FLAG } else { spelling }));
        match listed {
            Some(flag) if is_name_complete && !is_short_with_equals => {
                self.read_listed_flag(flag, attached_value());
            }
            _ if is_long => self.read_unlisted_flag(name, word, value_start),
            _ => self.read_cluster(word),
        }
        true
    }

    /// Reads a word such as `-la` letter by letter. The first flag that can have a value takes the
    /// rest of the word.
    fn read_cluster(&mut self, word: &ExpandedArg) {
        let prefix = word.known_prefix();
        if self.has_trait(ProgramTrait::Open) {
            // Such a program may take the whole word for one flag, so rules see that too.
            self.record_flag(&prefix[..prefix.find('=').unwrap_or(prefix.len())]);
        }

        for (offset, letter) in prefix.char_indices().skip(1).take(MAX_FLAGS) {
            let name = Text::from_iter(['-', letter]);
            let end = offset + letter.len_utf8();

            match self.invocation.entry.flag(&name) {
                Some(flag) if may_have_value(flag) => {
                    self.read_last_flag_of_cluster(flag, word, end);
                    return;
                }
                Some(flag) => self.read_listed_flag(flag, None),
                None if letter.is_ascii_alphanumeric() => {
                    self.read_unlisted_flag(&name, &ExpandedArg::literal(name.clone()), None);
                }
                None => {
                    // This character can't be a flag, so a value starts here, as in `-I/usr/lib`.
                    let value_start = if letter == '=' { end } else { offset };
                    self.read_unlisted_flag(&name, word, Some(value_start));
                    return;
                }
            }
        }

        if word.as_literal().is_none_or(|text| text.len() > MAX_FLAGS) {
            self.add_unknown(format!("the flags in `{}` are not known", word.text));
        }
    }

    /// Reads a flag whose value, if it is attached, is `word` from the offset `value_start` on.
    fn read_last_flag_of_cluster(
        &mut self,
        flag: &FlagSpec,
        word: &ExpandedArg,
        value_start: usize,
    ) {
        if value_start >= word.text.len() {
            self.read_listed_flag(flag, None);
            return;
        }

        // Programs differ on whether the `=` of `-o=x` is part of the value, so both are judged.
        let value = word.suffix_from(value_start);
        if value.known_prefix().starts_with('=') {
            self.read_listed_flag(flag, Some(value.suffix_from(1)));
        }
        self.read_listed_flag(flag, Some(value));
    }

    /// Reads a flag that the entry doesn't list. `value_start` is the offset in `word` of its
    /// attached value, if it has one.
    fn read_unlisted_flag(&mut self, name: &str, word: &ExpandedArg, value_start: Option<usize>) {
        let entry = self.invocation.entry;
        let value = value_start.map(|start| word.suffix_from(start));

        let is_name_complete = value.is_some() || word.is_literal();
        if !entry.has_trait(ProgramTrait::Open) || !is_name_complete {
            let program = entry.names.first().map_or("the program", Text::as_str);
            self.add_unknown(format!("`{name}` is not a listed flag of `{program}`"));
        }
        self.record_flag(name);

        // Many programs accept the beginning of a long flag for the whole flag.
        if name.len() > 2
            && let Some(flag) = entry.flag_with_prefix(name)
        {
            self.read_listed_flag(flag, value);
        } else if let Some(value) = value {
            self.add_value(ArgRole::Argument.into(), value);
        }
    }

    /// Reads a flag that the entry lists, and its value, which is either `attached` or the next
    /// word.
    fn read_listed_flag(&mut self, flag: &FlagSpec, attached: Option<ExpandedArg>) {
        let roles = flag.roles;
        for spelling in flag.spellings.iter() {
            self.record_flag(spelling);
        }
        self.invocation.flag_roles = self.invocation.flag_roles.with(roles);
        if roles.has(ArgRole::Unknown) {
            self.add_unknown(format!("what `{}` does can't be known", flag.spellings[0]));
        }

        if roles.has(ArgRole::Negate) {
            self.read_negation();
        } else if roles.has(ArgRole::DeleteFound) {
            // The empty value marks the flag's position among the filters of the search.
            self.add_value(roles, ExpandedArg::literal(""));
            return;
        } else if roles.has(ArgRole::Each) {
            self.read_command_for_each(roles);
            return;
        }

        // The `sed` of macOS takes an empty suffix as a separate word: `sed -i '' …`.
        let has_empty_suffix = roles.has(ArgRole::Backup) && self.peek_literal() == Some("");
        match attached {
            Some(value) if roles.has(ArgRole::Command) => self.read_wrapped_command(roles, value),
            Some(value) => self.add_value(roles, value),
            None if roles.takes_value() || has_empty_suffix => self.read_separate_value(roles),
            None => {}
        }
    }

    /// Handles a flag such as the `!` of `find`. After it, the name filters no longer narrow the
    /// search, unless what it negates is a harmless test.
    fn read_negation(&mut self) {
        let negated = self.peek_literal().and_then(|next| self.invocation.entry.flag(next));
        if !negated.is_some_and(|flag| flag.roles.is_only(ArgRole::Text)) {
            self.invocation.flag_roles = self.invocation.flag_roles.with(ArgRole::Widen);
        }
    }

    /// Reads the value of a flag from the words that follow it.
    fn read_separate_value(&mut self, roles: ArgumentRoles) {
        if self.has_trait(ProgramTrait::Loose)
            && self.words.as_slice().first().is_some_and(|next| next.text.starts_with('-'))
        {
            return;
        }
        if roles.has(ArgRole::Pair)
            && let Some(name) = self.words.next()
        {
            self.add_value(ArgRole::Text.into(), name);
        }

        let Some(value) = self.words.next() else { return };
        if roles.has(ArgRole::Command) {
            self.read_wrapped_command(roles, value);
            return;
        }

        // The value may be an operand too: if the flags have already ended in some version of the
        // program, or if it is a glob, of which the flag takes only the first match.
        let flags_may_have_ended =
            self.has_trait(ProgramTrait::EitherOrder) && !self.pending_operands.is_empty();
        if flags_may_have_ended || (value.is_known() && value.may_be_several()) {
            self.pending_operands.push(value.clone());
        }
        self.add_value(roles, value);
    }

    /// Reads the command of `find -exec`, which ends at `;`, or at a `+` after `{}`.
    fn read_command_for_each(&mut self, roles: ArgumentRoles) {
        let mut words: Vec<ExpandedArg> = Vec::new();
        while let Some(word) = self.words.next() {
            let follows_placeholder = words.last().is_some_and(|last| last.text == "{}");
            if !word.is_known() || word.may_be_several() {
                self.add_unknown(format!("`{}` may end the command", word.text));
            } else if word.text == ";" || (word.text == "+" && follows_placeholder) {
                break;
            }
            words.push(word);
        }
        self.add_wrapped(roles, words);
    }

    /// Reads all the remaining words as the arguments of `program`.
    fn read_wrapped_command(&mut self, roles: ArgumentRoles, program: ExpandedArg) {
        if let Some(glob) = self.pending_operands.iter().find(|operand| operand.may_be_several()) {
            self.add_unknown(format!("`{}` may hold the command", glob.text));
        }

        self.invocation.operands.push(program.text.clone());
        let words = std::iter::once(program).chain(&mut self.words).collect();
        self.add_wrapped(roles, words);
    }

    fn read_operand(&mut self, word: ExpandedArg) {
        let operand_roles = self.invocation.entry.operand_roles(&self.invocation.flags);
        let roles = operand_roles.non_final(self.pending_operands.len()).unwrap_or_default();

        // A message may be any text, but only as long as the program can't take it for a flag.
        let may_be_flag = !self.flags_ended
            && !word.is_known()
            && (word.may_be_several() || word.known_prefix().is_empty());
        if roles.has(ArgRole::Message) && may_be_flag {
            self.add_unknown(format!("`{}` may be a flag", word.text));
        }
        self.flags_ended |= self.has_trait(ProgramTrait::Ordered);

        // For `env`, the first operand without a `=` starts the command.
        let is_assignment = roles.has(ArgRole::Assign)
            && (word.known_prefix().contains('=') || !roles.has(ArgRole::Command));
        if is_assignment {
            self.add_value(ArgRole::Assign.into(), word);
        } else if roles.has(ArgRole::Command) {
            self.read_wrapped_command(roles, word);
        } else if roles.has(ArgRole::Subcommand) {
            self.read_subcommand(word);
        } else {
            self.invocation.operands.push(word.text.clone());
            self.pending_operands.push(word);
        }
    }

    fn read_subcommand(&mut self, word: ExpandedArg) {
        if !word.is_literal() {
            self.add_unknown(format!("the subcommand `{}` is not known", word.text));
        }
        let entry = self.programs.subcommand(self.invocation.entry, &word.text);
        self.switch_entry(entry.unwrap_or(ProgramEntry::unlisted()));

        // Rules see a nested subcommand, such as the `drop` of `git stash drop`, as an operand.
        if self.invocation.subcommand.is_empty() && !word.text.is_empty() {
            self.invocation.subcommand = word.text;
        } else {
            self.invocation.operands.push(word.text);
        }
    }

    /// Finishes the current entry, and reads the remaining words by `entry`.
    fn switch_entry(&mut self, entry: &'p ProgramEntry) {
        self.classify_operands();
        self.invocation.entry = entry;
        self.flags_ended = false;
    }

    /// Gives the pending operands their roles, once their number and all the flags are known.
    fn classify_operands(&mut self) {
        let invocation = &mut self.invocation;
        let entry = invocation.entry;
        let operand_roles = entry.operand_roles(&invocation.flags);
        let count = self.pending_operands.len();

        let mut may_shift = false;
        for (index, value) in self.pending_operands.drain(..).enumerate() {
            may_shift |= value.may_be_several();
            let roles = match operand_roles.for_operand(index, count, may_shift) {
                _ if has_only_data_arguments(entry) => ArgRole::Message.into(),
                // If the last operand has several matches, all but one of them are not the last.
                Some(roles) if value.may_be_several() => {
                    roles.with(operand_roles.non_final(index).unwrap_or_default())
                }
                Some(roles) => roles,
                None => {
                    invocation
                        .unknowns
                        .push(format!("what `{}` means here is not listed", value.text));
                    ArgRole::Argument.into()
                }
            };
            invocation.arguments.push(ClassifiedArg { entry, roles, value, is_operand: true });
        }

        self.add_default_operand(count);
        if let Some(reason) = &entry.unknown_reason {
            let program = entry.names.first().map_or("", Text::as_str);
            self.add_unknown(format!("`{program}` {reason}"));
        }
    }

    /// Adds the entry's default operand if the program would use it, as `rg KEY` searches `.`.
    fn add_default_operand(&mut self, operand_count: usize) {
        let entry = self.invocation.entry;
        let Some(default) = &entry.default_operand else { return };
        let operand_roles = entry.operand_roles(&self.invocation.flags);
        let Some(roles) = operand_roles.non_final(operand_count) else { return };

        // A program that isn't recursive reads its input, and not the folder.
        let reads_input = roles.has(ArgRole::Read) && !self.invocation.is_recursive();
        let has_such_operand =
            operand_count > 0 && operand_roles.non_final(operand_count - 1) == Some(roles);
        if !reads_input && !has_such_operand {
            let value = ExpandedArg::literal(default.clone());
            self.invocation.arguments.push(ClassifiedArg { entry, roles, value, is_operand: true });
        }
    }

    /// Adds the value of a flag, or an assignment.
    fn add_value(&mut self, roles: ArgumentRoles, value: ExpandedArg) {
        if !value.is_known() && value.may_be_several() {
            self.add_unknown(format!("`{}` may be several words", value.text));
        }

        let entry = self.invocation.entry;
        self.invocation.arguments.push(ClassifiedArg { entry, roles, value, is_operand: false });
    }

    fn add_wrapped(&mut self, roles: ArgumentRoles, words: Vec<ExpandedArg>) {
        let arguments_before = self.invocation.arguments.len();
        self.invocation.wrapped.push(WrappedCommand { roles, words, arguments_before });
    }

    /// Adds a spelling to the flags that rules see.
    fn record_flag(&mut self, spelling: &str) {
        let flags = &mut self.invocation.flags;
        if flags.len() > MAX_FLAGS {
            self.add_unknown("the command has too many flags".to_owned());
        } else if !flags.iter().any(|recorded| recorded == spelling) {
            flags.push(spelling.into());
        }
    }

    fn add_unknown(&mut self, message: String) {
        self.invocation.unknowns.push(message);
    }

    fn has_trait(&self, wanted: ProgramTrait) -> bool {
        self.invocation.entry.has_trait(wanted)
    }

    /// Returns the next word, if it is literal, without taking it.
    fn peek_literal(&self) -> Option<&str> {
        self.words.as_slice().first()?.as_literal()
    }
}

/// Whether the program has no flags, and gives no operand a role by its position.
fn has_only_data_arguments(entry: &ProgramEntry) -> bool {
    entry.has_trait(ProgramTrait::Inert) || entry.has_trait(ProgramTrait::Test)
}

fn may_have_value(flag: &FlagSpec) -> bool {
    flag.roles.takes_value() || flag.roles.has_any(&[ArgRole::Optional, ArgRole::Backup])
}
