//! One simple command: its assignments, words and redirects.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind as Direction,
    IoFileRedirectTarget as Target, IoRedirect,
};

use super::Splitter;
use super::argument::Argument;
use super::run::Context;
use super::state::{Outcome, State, Variable};
use super::syntax::{Piece, Script, Word, is_name};
use crate::base::value::{Text, Value};
use crate::engine::parts::{Part, PartKind, ShellCommand};

const MOST_VARIABLES: usize = 128;

/// Variables that change how the shell reads words, or whose values it evaluates or sets itself.
const SHELL_VARIABLES: [&str; 20] = [
    "IFS",
    "HOME",
    "PWD",
    "OLDPWD",
    "CDPATH",
    "cdpath",
    "GLOBIGNORE",
    "POSIXLY_CORRECT",
    "PS4",
    "RANDOM",
    "SRANDOM",
    "SECONDS",
    "OPTIND",
    "HISTCMD",
    "LINENO",
    "PIPESTATUS",
    "UID",
    "EUID",
    "PPID",
    "SHELLOPTS",
];

impl Splitter<'_> {
    pub(super) fn simple(
        &mut self,
        script: &Script,
        simple: &ast::SimpleCommand,
        mut state: Rc<State>,
    ) -> Outcome {
        let (before, first_part) = (Rc::clone(&state), self.parts.len());
        let prefix = simple.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let suffix = simple.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        let name = simple.word_or_name.as_ref().map(|name| script.word(name));
        let text = script.source(range(script, prefix, name, suffix));
        let mut arguments = Vec::with_capacity(1 + suffix.len());
        let mut construct = "";
        match name.map(|name| (name, &*name.pieces)) {
            Some((_, [Piece::Condition(words)])) => {
                self.condition(words, &mut state);
                construct = "[[";
            }
            Some((_, [Piece::Calculation(expression)])) => {
                self.calculate(expression, &mut state);
                construct = "((";
            }
            Some((name, _)) => self.expand(name, &mut state, &mut arguments),
            None => {}
        }
        if !construct.is_empty() && !suffix.iter().all(|item| matches!(item, Item::IoRedirect(_))) {
            self.unknown("the command doesn't parse");
        }
        self.arguments(script, suffix, &mut state, &mut arguments);
        let mut context = Context { text, env: Vec::new(), input: None, in_shell: true };
        if arguments.is_empty() {
            self.assignments(script, prefix, &mut state, &mut context.env);
        } else {
            self.prefixes(script, prefix, &mut state, &mut context.env);
        }
        let mut redirected = false;
        for item in prefix.iter().chain(suffix) {
            if let Item::IoRedirect(redirect) = item {
                redirected = true;
                // What is written to `>(…)` is the output of this command's program.
                let feeds = target(redirect).is_some_and(|word| script.word(word).takes_output());
                let input = match arguments.first().filter(|_| feeds) {
                    Some(program) => self.own_input(|this| {
                        this.fed_by.push(program.text.clone());
                        this.redirect(script, redirect, &mut state)
                    }),
                    None => self.redirect(script, redirect, &mut state),
                };
                context.input = input.or(context.input);
                if arguments.is_empty() && !Rc::ptr_eq(&state, &before) {
                    // Shells differ on whether a redirect sees the assignments beside it.
                    self.redirect(script, redirect, &mut Rc::clone(&before));
                }
            }
        }
        let mut outcome = if arguments.is_empty() {
            let command = self.announce(text, construct, &context.env, &state);
            self.claim(first_part, &command);
            Outcome::either(state)
        } else {
            self.run(arguments, &context, state, first_part)
        };
        if redirected {
            outcome.failed.add(before.into());
        }
        outcome
    }

    fn arguments(
        &mut self,
        script: &Script,
        suffix: &[Item],
        state: &mut Rc<State>,
        arguments: &mut Vec<Argument>,
    ) {
        let declares =
            |name: &Argument| self.programs.get(&name.text).is_some_and(|entry| entry.declares());
        let assigns = suffix.iter().any(|item| matches!(item, Item::AssignmentWord(..)));
        let declares = assigns && arguments.first().is_some_and(declares);
        for item in suffix {
            match item {
                Item::AssignmentWord(_, word) if declares => {
                    let word = script.word(word);
                    let value_at = word.assigns().map_or(0, |(_, length)| length);
                    arguments.push(self.value(&word.pieces, value_at, state));
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    self.expand(script.word(word), state, arguments);
                }
                Item::ProcessSubstitution(..) => self.unknown("the command doesn't parse"),
                Item::IoRedirect(_) => {}
            }
        }
    }

    /// Assignments with no command, which last.
    fn assignments(
        &mut self,
        script: &Script,
        prefix: &[Item],
        state: &mut Rc<State>,
        names: &mut Vec<Text>,
    ) {
        for (word, name, value_at) in assignment_words(script, prefix) {
            let first = self.ran.len();
            let value = self.value(&word.pieces, value_at, state).after(value_at);
            let value = match value_at == name.len() + 1 {
                true => value.into_variable(
                    &self.ran[first..self.ran.len().min(first + super::MOST_FEEDERS)],
                ),
                false => Variable::UNKNOWN,
            };
            self.assign(name, value, state);
            names.push(name.into());
        }
    }

    /// Assignments before a command. Each sees those before it, and the command's words see none.
    fn prefixes(
        &mut self,
        script: &Script,
        prefix: &[Item],
        state: &mut Rc<State>,
        names: &mut Vec<Text>,
    ) {
        for (word, name, value_at) in assignment_words(script, prefix) {
            self.value(&word.pieces, value_at, state);
            // Whether the value outlasts the command depends on the shell and on the command.
            if state.get(name).is_some() || (name != "IFS" && is_shell_variable(name)) {
                self.assign(name, Variable::UNKNOWN, state);
            }
            names.push(name.into());
        }
    }

    pub(super) fn assign(&mut self, name: &str, value: Variable, state: &mut Rc<State>) {
        if is_shell_variable(name) {
            self.unknown(format!("assigning `{name}` changes how the shell reads what follows"));
        } else if state.variables.len() >= MOST_VARIABLES && state.get(name).is_none() {
            self.unknown("the command assigns too many variables");
        } else if name != "_" {
            Rc::make_mut(state).set(name, value);
        }
    }

    /// Adds the `run` part of a command that the shell carries out itself.
    pub(super) fn announce(
        &mut self,
        text: &str,
        program: &str,
        env: &[Text],
        state: &State,
    ) -> Arc<ShellCommand> {
        let env = Value::texts(env.iter().cloned());
        self.start(ShellCommand { env, ..ShellCommand::new(text, program, state.cwd.as_deref()) })
    }

    /// Adds a `run` part for reading a variable whose value isn't known, and so may be a secret.
    /// Gives the text that stands for the value.
    pub(super) fn disclose(&mut self, name: &str, state: &State) -> Text {
        let shown = Text::from_iter(["$", name]);
        let is_known =
            self.lookup(name, state).is_some_and(|it| !matches!(it, Variable::Unknown(_)));
        if is_name(name) && !is_known && self.spend(state.cwd.as_ref().map_or(0, Text::len)) {
            let operands = Value::texts([shown.clone()]);
            self.start(ShellCommand {
                operands,
                ..ShellCommand::new(&shown, "", state.cwd.as_deref())
            });
        }
        shown
    }

    fn start(&mut self, command: ShellCommand) -> Arc<ShellCommand> {
        let command = Arc::new(command);
        self.push(Part {
            command: Some(Arc::clone(&command)),
            ..Part::new(PartKind::Run, Value::None)
        });
        command
    }

    /// Adds the parts of a redirect. Gives what it puts on standard input, if anything.
    pub(super) fn redirect(
        &mut self,
        script: &Script,
        redirect: &IoRedirect,
        state: &mut Rc<State>,
    ) -> Option<Argument> {
        let Some(word) = target(redirect).map(|word| script.word(word)) else {
            if !matches!(redirect, IoRedirect::File(_, _, Target::Fd(_))) {
                self.unknown("the command doesn't parse");
            }
            return None;
        };
        let kinds: &[PartKind] = match redirect {
            IoRedirect::HereDocument(descriptor, _) | IoRedirect::HereString(descriptor, _) => {
                let text = self.value(&word.pieces, 0, state);
                return matches!(descriptor, None | Some(0)).then_some(text);
            }
            IoRedirect::File(None | Some(0), Direction::Read, _) => &[PartKind::Read],
            // What is open for reading as an output can be written through `/dev/stdout`.
            IoRedirect::File(_, Direction::Read | Direction::ReadAndWrite, _)
            | IoRedirect::File(Some(0), ..) => &[PartKind::Read, PartKind::Write],
            _ => &[PartKind::Write],
        };
        let copies = matches!(redirect, IoRedirect::File(_, _, Target::Duplicate(_)));
        let copies_input = matches!(redirect, IoRedirect::File(_, Direction::DuplicateInput, _));
        let mut targets = Vec::new();
        self.expand(word, state, &mut targets);
        for target in &targets {
            let descriptor = |text: &&str| text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
            match target.as_literal().filter(|text| copies && descriptor(text)) {
                Some("-") => {}
                Some(from)
                    if !from.starts_with('0') && kinds == [PartKind::Write] && !copies_input => {}
                Some(_) => self.unknown("an input and an output share a descriptor"),
                None => {
                    kinds.iter().for_each(|kind| self.touch(*kind, target, state.cwd.as_deref()))
                }
            }
        }
        (copies_input || kinds.contains(&PartKind::Read)).then(Argument::supplied)
    }
}

fn is_shell_variable(name: &str) -> bool {
    SHELL_VARIABLES.contains(&name) || name.starts_with("BASH")
}

fn assignment_words<'s>(
    script: &'s Script,
    prefix: &[Item],
) -> impl Iterator<Item = (&'s Word, &'s str, usize)> {
    prefix.iter().filter_map(|item| {
        let Item::AssignmentWord(_, word) = item else { return None };
        let word = script.word(word);
        word.assigns().map(|(name, value_at)| (word, name, value_at))
    })
}

fn target(redirect: &IoRedirect) -> Option<&ast::Word> {
    match redirect {
        IoRedirect::File(_, _, Target::Filename(word) | Target::Duplicate(word))
        | IoRedirect::HereString(_, word)
        | IoRedirect::OutputAndError(word, _) => Some(word),
        IoRedirect::HereDocument(_, document) => Some(&document.doc),
        IoRedirect::File(..) => None,
    }
}

/// From the command's first word to its last.
fn range(script: &Script, prefix: &[Item], name: Option<&Word>, suffix: &[Item]) -> Range<usize> {
    let word = |item: &Item| match item {
        Item::Word(word) | Item::AssignmentWord(_, word) => Some(script.word(word)),
        Item::IoRedirect(redirect) => target(redirect).map(|word| script.word(word)),
        Item::ProcessSubstitution(..) => None,
    };
    let mut words =
        prefix.iter().filter_map(word).chain(name).chain(suffix.iter().filter_map(word));
    let first = words.next().map_or(0..0, |word| word.range.clone());
    first.start..words.next_back().map_or(first.end, |word| word.range.end)
}
