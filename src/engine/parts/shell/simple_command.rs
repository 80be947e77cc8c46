//! Follows one simple command, such as `LANG=C sort a > b`.
//!
//! To *follow* a command is to work out, without running it, how it changes the shell's state, and
//! which *parts* (runs, reads, writes) it gives the rules to judge.
//!
//! The steps are in the shell's own order: the words are expanded, then the assignments, then the
//! redirects, and then the program runs.

use std::rc::Rc;
use std::sync::Arc;

use super::argument::ExpandedArg;
use super::run::InheritedContext;
use super::state::{ExitStates, ShellState, VariableValue};
use super::syntax::tree::{AssignmentTarget, Script, ShellWord, SimpleCommand, WordPiece};
use super::syntax::{ShellSyntaxError, is_variable_name};
use super::{CommandSplitter, MAX_FEEDERS};
use crate::base::value::{Text, Value};
use crate::engine::parts::{Part, PartKind, ShellCommand};

const MAX_VARIABLES: usize = 128;

/// Variables that change how the shell reads words, or whose values it evaluates or sets itself.
/// Those whose names start with `BASH` count too.
const SPECIAL_VARIABLES: [&str; 20] = [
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

impl CommandSplitter<'_> {
    pub(super) fn follow_simple(
        &mut self,
        script: &Script,
        command: &SimpleCommand,
        mut state: Rc<ShellState>,
    ) -> ExitStates {
        let state_before = Rc::clone(&state);
        let first_part = self.parts.len();

        let mut arguments = Vec::with_capacity(command.words.len());
        let mut keyword = None;
        if let [name, later_words @ ..] = &command.words[..] {
            keyword = self.follow_keyword_command(name, &mut state);
            if keyword.is_none() {
                self.expand_word(name, &mut state, &mut arguments);
            } else if !later_words.is_empty() {
                self.add_part(Part::from_error(ShellSyntaxError::Invalid));
            }
            self.expand_arguments(later_words, &mut state, &mut arguments);
        }

        let assigned_names = if arguments.is_empty() {
            self.follow_lasting_assignments(&command.assignments, &mut state)
        } else {
            self.follow_prefix_assignments(&command.assignments, &mut state)
        };
        let input = self.follow_redirects(command, arguments.first(), &state_before, &mut state);

        let text = script.text(&command.range);
        let mut exit = if arguments.is_empty() {
            let step = self.add_shell_step(text, keyword.unwrap_or(""), &assigned_names, &state);
            self.attribute_parts(first_part, &step);
            ExitStates::on_success_or_failure(state)
        } else {
            let context = InheritedContext { text, assigned_names, input, runs_in_shell: true };
            self.run_program(arguments, &context, state, first_part)
        };

        // If a redirect fails, the command doesn't run at all.
        if !command.redirects.is_empty() {
            exit.failed.extend(state_before.into());
        }
        exit
    }

    /// Follows `word` if it is `[[ … ]]` or `((…))`, and returns the name that rules see for it.
    fn follow_keyword_command(
        &mut self,
        word: &ShellWord,
        state: &mut Rc<ShellState>,
    ) -> Option<&'static str> {
        match &*word.pieces {
            [WordPiece::Condition(words)] => {
                self.follow_condition(words, state);
                Some("[[")
            }
            [WordPiece::ArithmeticCommand(expression)] => {
                self.follow_arithmetic(expression, state);
                Some("((")
            }
            _ => None,
        }
    }

    /// Expands the words after the program's name, and appends them to `arguments`.
    fn expand_arguments(
        &mut self,
        words: &[ShellWord],
        state: &mut Rc<ShellState>,
        arguments: &mut Vec<ExpandedArg>,
    ) {
        // In `export a=$b`, the value is not split into words, as it would be for another program.
        let is_declaration = words.iter().any(|word| word.assignment_target().is_some())
            && arguments
                .first()
                .and_then(|name| self.programs.get(&name.text))
                .is_some_and(|entry| entry.is_declaration_builtin());

        for word in words {
            if is_declaration && let Some(target) = word.assignment_target() {
                arguments.push(self.expand_assignment(word, target.value_start, state));
            } else {
                self.expand_word(word, state, arguments);
            }
        }
    }

    /// Follows assignments that no command comes after, and returns the names of their variables.
    fn follow_lasting_assignments(
        &mut self,
        words: &[ShellWord],
        state: &mut Rc<ShellState>,
    ) -> Vec<Text> {
        let mut names = Vec::new();
        for word in words {
            let Some(target) = word.assignment_target() else { continue };
            let first_program = self.programs_run.len();
            let expanded = self.expand_assignment(word, target.value_start, state);

            let value = if target.appends {
                VariableValue::UNKNOWN
            } else {
                let feeders = &self.programs_run[first_program..];
                let feeders = &feeders[..feeders.len().min(MAX_FEEDERS)];
                expanded.suffix_from(target.value_start).into_variable_value(feeders)
            };
            self.assign(target.name, value, state);
            names.push(target.name.into());
        }
        names
    }

    /// Follows the assignments before a command, and returns the names of their variables.
    fn follow_prefix_assignments(
        &mut self,
        words: &[ShellWord],
        state: &mut Rc<ShellState>,
    ) -> Vec<Text> {
        let mut names = Vec::new();
        for word in words {
            let Some(AssignmentTarget { name, value_start, .. }) = word.assignment_target() else {
                continue;
            };
            self.expand_assignment(word, value_start, state);

            // Whether the value outlasts the command depends on the shell and on the command, so an
            // earlier value is forgotten. `IFS` is checked later, to allow `IFS= read`.
            if state.get(name).is_some() || (name != "IFS" && is_special_variable(name)) {
                self.assign(name, VariableValue::UNKNOWN, state);
            }
            names.push(name.into());
        }
        names
    }

    /// Follows a command's redirects, and returns what the last of them puts on standard input.
    fn follow_redirects(
        &mut self,
        command: &SimpleCommand,
        program: Option<&ExpandedArg>,
        state_before: &Rc<ShellState>,
        state: &mut Rc<ShellState>,
    ) -> Option<ExpandedArg> {
        let mut input = None;
        for redirect in &command.redirects {
            let new_input = match program {
                // In `a > >(b)`, the program `a` feeds `b`.
                Some(program) if redirect.target.is_output_substitution() => self
                    .with_scoped_feeders(|this| {
                        this.feeders.push(program.text.clone());
                        this.follow_redirect(redirect, state)
                    }),
                _ => self.follow_redirect(redirect, state),
            };
            input = new_input.or(input);

            // Shells differ on whether the redirect in `a=b > $a` sees the new value or the old.
            if program.is_none() && !Rc::ptr_eq(state, state_before) {
                self.follow_redirect(redirect, &mut Rc::clone(state_before));
            }
        }
        input
    }

    /// Records a new value for a variable, or adds an `unknown` part if that can't be tracked.
    pub(super) fn assign(&mut self, name: &str, value: VariableValue, state: &mut Rc<ShellState>) {
        if is_special_variable(name) {
            self.add_unknown(format!(
                "assigning `{name}` changes how the shell reads what follows"
            ));
        } else if state.variables.len() >= MAX_VARIABLES && state.get(name).is_none() {
            self.add_unknown("the command assigns too many variables");
        } else if name != "_" {
            // The shell overwrites `_` after every command, so its value is never known.
            Rc::make_mut(state).set(name, value);
        }
    }

    /// Adds the `run` part for a step that the shell carries out without a program, such as an
    /// assignment. `keyword` is what rules see as the program.
    pub(super) fn add_shell_step(
        &mut self,
        text: &str,
        keyword: &str,
        assigned_names: &[Text],
        state: &ShellState,
    ) -> Arc<ShellCommand> {
        self.add_run_part(ShellCommand {
            env: Value::texts(assigned_names.iter().cloned()),
            ..ShellCommand::new(text, keyword, state.cwd.as_deref())
        })
    }

    /// Returns `$NAME`, as the stand-in for a variable's value.
    ///
    /// If the value isn't known, it may be a secret from the environment. So this also adds a `run`
    /// part with `$NAME` as its operand, which lets a rule refuse `echo $API_KEY`.
    pub(super) fn note_variable_read(&mut self, name: &str, state: &ShellState) -> Text {
        let stand_in = Text::from_iter(["$", name]);
        let is_unknown =
            matches!(self.variable_value(name, state), None | Some(VariableValue::Unknown { .. }));

        if is_variable_name(name) && is_unknown && self.spend(state.cwd_length()) {
            self.add_run_part(ShellCommand {
                operands: Value::texts([stand_in.clone()]),
                ..ShellCommand::new(&stand_in, "", state.cwd.as_deref())
            });
        }
        stand_in
    }

    fn add_run_part(&mut self, command: ShellCommand) -> Arc<ShellCommand> {
        let command = Arc::new(command);
        self.add_part(Part {
            command: Some(Arc::clone(&command)),
            ..Part::new(PartKind::Run, Value::None)
        });
        command
    }
}

fn is_special_variable(name: &str) -> bool {
    SPECIAL_VARIABLES.contains(&name) || name.starts_with("BASH")
}
