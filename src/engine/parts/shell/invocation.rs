//! A program's arguments, sorted into flags and operands by its entry in the table.

use std::vec::IntoIter;

use super::argument::{Argument, Shape};
use crate::base::value::Text;
use crate::engine::parts::ProgramTable;
use crate::engine::parts::programs::{Entry, Flag, Role, Roles, Trait};

/// More distinct flags than any program has.
const MOST_FLAGS: usize = 256;

pub(super) struct Invocation<'p> {
    /// The entry of the program, or of its innermost subcommand.
    pub entry: &'p Entry,
    pub subcommand: Text,
    /// Every spelling of each flag that is given.
    pub flags: Vec<Text>,
    /// The roles of all those flags.
    pub switches: Roles,
    /// The values of flags and the operands, each with its roles.
    pub uses: Vec<Use<'p>>,
    /// The operands as rules see them. Of a wrapped command there is only the first word.
    pub operands: Vec<Text>,
    pub wrapped: Vec<Wrapped>,
    /// What can't be known.
    pub doubts: Vec<String>,
    /// The operands whose roles are not yet settled.
    pending: Vec<Argument>,
    flags_ended: bool,
}

pub(super) struct Use<'p> {
    /// The entry that gives it its roles: a flag before a subcommand is the program's own.
    pub entry: &'p Entry,
    pub roles: Roles,
    pub argument: Argument,
    pub is_operand: bool,
}

pub(super) struct Wrapped {
    pub roles: Roles,
    pub words: Vec<Argument>,
    /// How many of the uses come before it.
    pub after: usize,
}

type Words = IntoIter<Argument>;

impl<'p> Invocation<'p> {
    pub fn read(programs: &'p ProgramTable, entry: &'p Entry, mut words: Words) -> Self {
        let mut this = Self {
            entry,
            subcommand: Text::default(),
            flags: Vec::new(),
            switches: Roles::default(),
            uses: Vec::new(),
            operands: Vec::new(),
            wrapped: Vec::new(),
            doubts: Vec::new(),
            pending: Vec::new(),
            flags_ended: entry.is(Trait::Inert) || entry.is(Trait::Test),
        };
        let bundle = words.as_slice().first().and_then(Argument::as_literal);
        if entry.is(Trait::Bundled) && bundle.is_some_and(|text| !text.starts_with('-')) {
            for letter in words.next().map(|word| word.text).unwrap_or_default().chars() {
                this.flag(&Argument::literal(format!("-{letter}")), &mut words);
            }
        }
        while let Some(word) = words.next() {
            if this.entry.is(Trait::Discreet)
                && matches!(word.shape, Shape::Supplied | Shape::Found(_))
            {
                continue;
            }
            if !this.flags_ended && word.as_literal() == Some("--") {
                match programs.subcommand(this.entry, "--") {
                    Some(entry) => this.enter(entry),
                    None => this.flags_ended = true,
                }
            } else if this.flags_ended || !this.flag(&word, &mut words) {
                this.operand(programs, word, &mut words);
            }
        }
        this.settle();
        this
    }

    /// Reads `word` as a flag, if it is one.
    fn flag(&mut self, word: &Argument, words: &mut Words) -> bool {
        let start = word.known_start();
        let whole = word.as_literal().is_some();
        let dashed = start.starts_with('-') && (start.len() > 1 || !whole);
        let (name, attached) = match start.split_once('=') {
            Some((name, _)) => (name, Some(name.len() + 1)),
            None => (start, None),
        };
        let spelling = attached.map_or(start, |at| &start[..at]);
        if !dashed {
            // Such as `if=FILE`, `+nightly` and `!`.
            let flag = self.entry.flag(spelling).filter(|_| whole || attached.is_some());
            return flag
                .map(|flag| self.take(flag, attached.map(|at| word.after(at)), words))
                .is_some();
        }
        let numeric = whole && start[1..].bytes().all(|byte| byte.is_ascii_digit());
        let long = start.starts_with("--") || self.entry.is(Trait::Unclustered);
        let other = || self.entry.flag(if numeric { "-#" } else { spelling });
        let listed = self.entry.flag(name).or_else(other);
        match listed.filter(|_| whole || attached.is_some()) {
            Some(flag) if long || name.len() > 2 || attached.is_none() => {
                self.take(flag, attached.map(|at| word.after(at)), words);
            }
            _ if long => self.unlisted(name, word, attached, words),
            _ => self.cluster(word, words),
        }
        true
    }

    fn cluster(&mut self, word: &Argument, words: &mut Words) {
        let start = word.known_start();
        if self.entry.is(Trait::Open) {
            self.note(&start[..start.find('=').unwrap_or(start.len())]);
        }
        for (at, letter) in start.char_indices().skip(1).take(MOST_FLAGS) {
            let (name, end) = (Text::from_iter(['-', letter]), at + letter.len_utf8());
            let Some(flag) = self.entry.flag(&name) else {
                if !letter.is_ascii_alphanumeric() {
                    return self.unlisted(
                        &name,
                        word,
                        Some(if letter == '=' { end } else { at }),
                        words,
                    );
                }
                self.unlisted(&name, &Argument::literal(name.clone()), None, words);
                continue;
            };
            if flag.roles.takes_value()
                || flag.roles.has(Role::Optional)
                || flag.roles.has(Role::Backup)
            {
                let value = (end < word.text.len()).then(|| word.after(end));
                // Programs differ on whether the `=` of `-o=x` is part of the value.
                if let Some(value) =
                    value.as_ref().filter(|value| value.known_start().starts_with('='))
                {
                    self.take(flag, Some(value.after(1)), words);
                }
                return self.take(flag, value, words);
            }
            self.take(flag, None, words);
        }
        if word.as_literal().is_none_or(|text| text.len() > MOST_FLAGS) {
            self.doubts.push(format!("the flags in `{}` are not known", word.text));
        }
    }

    fn unlisted(
        &mut self,
        name: &str,
        word: &Argument,
        attached: Option<usize>,
        words: &mut Words,
    ) {
        let value = attached.map(|at| word.after(at));
        if !self.entry.is(Trait::Open) || (value.is_none() && word.as_literal().is_none()) {
            let program = self.entry.names.first().map_or("the program", |name| name);
            self.doubts.push(format!("`{name}` is not a listed flag of `{program}`"));
        }
        self.note(name);
        // Many programs take the start of a long flag for the flag.
        match self.entry.abbreviated(name).filter(|_| name.len() > 2) {
            Some(flag) => self.take(flag, value, words),
            None => self.value(Role::Argument.into(), value),
        }
    }

    fn take(&mut self, flag: &Flag, attached: Option<Argument>, words: &mut Words) {
        let roles = flag.roles;
        flag.spellings.iter().for_each(|spelling| self.note(spelling));
        self.switches = self.switches.with(roles);
        if roles.has(Role::Unknown) {
            self.doubts.push(format!("what `{}` does can't be known", flag.spellings[0]));
        }
        if roles.has(Role::Negate) {
            let next = words.as_slice().first().and_then(Argument::as_literal);
            let negated = next.and_then(|next| self.entry.flag(next));
            if negated.is_none_or(|flag| flag.roles != Role::Text.into()) {
                self.switches = self.switches.with(Role::Widen);
            }
        } else if roles.has(Role::DeleteFound) {
            return self.value(roles, Some(Argument::literal("")));
        } else if roles.has(Role::Each) {
            return self.each(roles, words);
        }
        let empty_suffix = roles.has(Role::Backup)
            && words.as_slice().first().is_some_and(|next| next.as_literal() == Some(""));
        if attached.is_some() || !(roles.takes_value() || empty_suffix) {
            return match attached {
                Some(first) if roles.has(Role::Command) => self.wrap(roles, first, words),
                attached => self.value(roles, attached),
            };
        }
        let next = words.as_slice().first();
        if self.entry.is(Trait::Loose) && next.is_some_and(|next| next.text.starts_with('-')) {
            return;
        }
        if roles.has(Role::Pair) {
            self.value(Role::Text.into(), words.next());
        }
        match words.next() {
            Some(first) if roles.has(Role::Command) => self.wrap(roles, first, words),
            value => {
                // A glob's further matches are operands.
                let is_late = self.entry.is(Trait::EitherOrder) && !self.pending.is_empty();
                let is_operand = |v: &&Argument| is_late || (v.is_known() && v.is_many());
                self.pending.extend(value.as_ref().filter(is_operand).cloned());
                self.value(roles, value);
            }
        }
    }

    fn value(&mut self, roles: Roles, value: Option<Argument>) {
        let Some(argument) = value else { return };
        if !argument.is_known() && argument.is_many() {
            self.doubts.push(format!("`{}` may be several words", argument.text));
        }
        self.uses.push(Use { entry: self.entry, roles, argument, is_operand: false });
    }

    fn each(&mut self, roles: Roles, words: &mut Words) {
        let mut command: Vec<Argument> = Vec::new();
        for word in words.by_ref() {
            let after_braces = command.last().is_some_and(|last| last.text == "{}");
            if !word.is_known() || word.is_many() {
                self.doubts.push(format!("`{}` may end the command", word.text));
            } else if word.text == ";" || (word.text == "+" && after_braces) {
                break;
            }
            command.push(word);
        }
        self.wrapped.push(Wrapped { roles, words: command, after: self.uses.len() });
    }

    fn operand(&mut self, programs: &'p ProgramTable, word: Argument, words: &mut Words) {
        let roles = self.entry.slots(&self.flags).at(self.pending.len()).unwrap_or_default();
        let may_be_flag = word.is_many() || word.known_start().is_empty();
        if roles.has(Role::Message) && !self.flags_ended && !word.is_known() && may_be_flag {
            self.doubts.push(format!("`{}` may be a flag", word.text));
        }
        self.flags_ended |= self.entry.is(Trait::Ordered);
        if roles.has(Role::Assign)
            && (word.known_start().contains('=') || !roles.has(Role::Command))
        {
            self.value(Role::Assign.into(), Some(word));
        } else if roles.has(Role::Command) {
            self.wrap(roles, word, words);
        } else if roles.has(Role::Subcommand) {
            if word.as_literal().is_none() {
                self.doubts.push(format!("the subcommand `{}` is not known", word.text));
            }
            self.enter(programs.subcommand(self.entry, &word.text).unwrap_or(Entry::unlisted()));
            match self.subcommand.is_empty() && !word.text.is_empty() {
                true => self.subcommand = word.text,
                false => self.operands.push(word.text),
            }
        } else {
            self.operands.push(word.text.clone());
            self.pending.push(word);
        }
    }

    fn wrap(&mut self, roles: Roles, first: Argument, words: &mut Words) {
        if let Some(glob) = self.pending.iter().find(|operand| operand.is_many()) {
            self.doubts.push(format!("`{}` may hold the command", glob.text));
        }
        self.operands.push(first.text.clone());
        let words = [first].into_iter().chain(words).collect();
        self.wrapped.push(Wrapped { roles, words, after: self.uses.len() });
    }

    fn enter(&mut self, entry: &'p Entry) {
        self.settle();
        (self.entry, self.flags_ended) = (entry, false);
    }

    /// Gives the pending operands their roles, now that their number and the flags are known.
    fn settle(&mut self) {
        let slots = self.entry.slots(&self.flags);
        let count = self.pending.len();
        let mut shifts = false;
        for (index, argument) in self.pending.drain(..).enumerate() {
            shifts |= argument.is_many();
            let roles = match slots.of(index, count, shifts) {
                _ if self.entry.is(Trait::Inert) || self.entry.is(Trait::Test) => {
                    Role::Message.into()
                }
                // Of a last operand's several matches, all but one come before the last.
                Some(roles) if argument.is_many() => {
                    roles.with(slots.at(index).unwrap_or_default())
                }
                Some(roles) => roles,
                None => {
                    self.doubts.push(format!("what `{}` means here is not listed", argument.text));
                    Role::Argument.into()
                }
            };
            self.uses.push(Use { entry: self.entry, roles, argument, is_operand: true });
        }
        let recurses = self.is_recursive();
        let next = slots.at(count).filter(|roles| recurses || !roles.has(Role::Read));
        let first_path = slots.at(count.wrapping_sub(1)) != next || count == 0;
        if let Some((default, roles)) = self.entry.default.clone().zip(next).filter(|_| first_path)
        {
            let argument = Argument::literal(default);
            self.uses.push(Use { entry: self.entry, roles, argument, is_operand: true });
        }
        let program = self.entry.names.first().map_or("", |name| name);
        self.doubts.extend(self.entry.unknown.iter().map(|why| format!("`{program}` {why}")));
    }

    fn note(&mut self, spelling: &str) {
        if self.flags.len() > MOST_FLAGS {
            self.doubts.push("the command has too many flags".into());
        } else if !self.flags.iter().any(|known| known == spelling) {
            self.flags.push(spelling.into());
        }
    }

    pub fn is_recursive(&self) -> bool {
        self.entry.is(Trait::Recursive) || self.switches.has(Role::Recursive)
    }

    /// The arguments that have `role`.
    pub fn with(&self, role: Role) -> impl Iterator<Item = &Argument> {
        self.uses.iter().filter(move |used| used.roles.has(role)).map(|used| &used.argument)
    }

    /// The globs to which the first `count` uses narrow a recursive operation, if they do.
    pub fn filters(&self, count: usize) -> Vec<&str> {
        let mut filters = Vec::new();
        for Use { roles, argument, .. } in &self.uses[..count] {
            let negated = self.entry.is(Trait::SkipsHidden) && argument.text.starts_with('!');
            if roles.has(Role::Include) && !negated {
                filters.push(if argument.is_known() { &*argument.text } else { "*" });
            } else if roles.has(Role::Exclude) && filters.is_empty() {
                filters.push("*");
            }
        }
        if self.switches.has(Role::Widen) {
            filters.clear();
        }
        filters
    }
}
