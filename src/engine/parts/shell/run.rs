//! Follows one run of a program: its `run` part, its effects, and the commands that it runs in
//! turn.
//!
//! A *wrapper* is a program that runs another command, such as `timeout 5 make` or `xargs rm`. The
//! wrapped command is followed like any other, so no wrapper hides it from the rules.

use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::argument::{ArgShape, ExpandedArg};
use super::builtins::variable_changes;
use super::invocation::{Invocation, WrappedCommand};
use super::state::{ExitStates, ShellState};
use super::syntax::Dialect;
use super::{CommandSplitter, ITEM_COST};
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Value};
use crate::engine::parts::path_set::PathSet;
use crate::engine::parts::programs::{ArgRole, ProgramTrait};
use crate::engine::parts::{Part, PartKind, ShellCommand, split_patch};

/// Rules see a program in one of these folders by its name alone: `/bin/cat` is `cat`.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// The roles of arguments that are scripts, each with the dialect of the script.
const SCRIPT_ROLES: [(ArgRole, Dialect); 2] =
    [(ArgRole::Script, Dialect::Bash), (ArgRole::PosixScript, Dialect::Posix)];

/// What a program inherits from the simple command, and from any wrappers, around it.
#[derive(Clone)]
pub(super) struct InheritedContext<'a> {
    /// The source text of the whole simple command.
    pub text: &'a str,
    /// The names of the variables that are assigned for the program.
    pub assigned_names: Vec<Text>,
    /// What a redirect puts on standard input.
    pub input: Option<ExpandedArg>,
    /// Whether the shell runs the program directly, so that a builtin can change the shell's state.
    pub runs_in_shell: bool,
}

impl InheritedContext<'_> {
    /// Returns what it costs to copy the context for one more command.
    fn cost(&self) -> usize {
        let names: usize = self.assigned_names.iter().map(|name| ITEM_COST + name.len()).sum();
        names + self.input.as_ref().map_or(0, |input| input.text.len())
    }
}

impl CommandSplitter<'_> {
    /// Follows a program, given its name and its arguments. The parts from `first_part` on, which
    /// may include those of its redirects, are attributed to it.
    pub(super) fn run_program(
        &mut self,
        words: Vec<ExpandedArg>,
        outer: &InheritedContext<'_>,
        state: Rc<ShellState>,
        first_part: usize,
    ) -> ExitStates {
        let mut words = words.into_iter();
        let Some(name) = words.next() else { return ExitStates::on_success_or_failure(state) };
        if !self.spend(outer.cost() + state.cwd_length()) {
            return ExitStates::on_success_or_failure(state);
        }

        let program = self.program_name(&name, state.cwd.as_deref());
        let mut invocation =
            Invocation::parse(self.programs, self.programs.entry_for(program), words);
        self.add_part(Part::new(PartKind::Run, Value::None));
        for message in mem::take(&mut invocation.unknowns) {
            self.add_unknown(message);
        }

        let cwd = self.add_effects(&invocation, state.cwd.clone());
        if invocation.entry.has_trait(ProgramTrait::Patches) {
            self.add_patch_parts(&invocation, outer, cwd.as_deref());
        }
        self.add_download_feeders(first_part);

        // A path such as `./cd`, or a name in another case, runs a file and not the builtin.
        let is_builtin = outer.runs_in_shell
            && invocation.entry.has_trait(ProgramTrait::Builtin)
            && !name.text.contains('/')
            && self.programs.has_entry_for(program);
        let mut context = InheritedContext { runs_in_shell: is_builtin, ..outer.clone() };
        context
            .assigned_names
            .extend(variable_changes(&invocation).map(|change| change.name.into()));
        self.check_ifs(&invocation, &context);

        let command = Arc::new(ShellCommand {
            subcommand: Value::Text(mem::take(&mut invocation.subcommand)),
            flags: text_list(&invocation.flags),
            operands: text_list(&invocation.operands),
            env: text_list(&context.assigned_names),
            fed_by: text_list(&self.feeders),
            ..ShellCommand::new(context.text, program, cwd.as_deref())
        });
        self.programs_run.push(program.into());

        let wrapped_exit = self.follow_inner_commands(&invocation, &context, &state, cwd);
        let exit = match wrapped_exit {
            _ if !is_builtin => ExitStates::on_success_or_failure(state),
            // A builtin wrapper, as in `command cd src`, runs its command in the same shell.
            Some(exit) => exit,
            None => self.apply_builtin(&invocation, state),
        };

        self.attribute_parts(first_part, &command);
        self.record_downloads(first_part);
        exit
    }

    /// Returns the program's name as rules see it, which keeps its folder unless that is one of the
    /// system's.
    fn program_name<'n>(&mut self, name: &'n ExpandedArg, cwd: Option<&str>) -> &'n str {
        if name.as_literal().is_none_or(str::is_empty) {
            self.add_unknown(format!("the program `{}` is not known", name.text));
        }

        if let Some((folder, file_name)) = name.text.rsplit_once('/')
            && !file_name.is_empty()
            && let Ok(folder) = PathSet::from_literal(folder, cwd)
            && SYSTEM_FOLDERS.contains(&folder.root.as_str())
        {
            return file_name;
        }
        &name.text
    }

    /// Adds an `unknown` part if `IFS` is assigned for any program but one such as `read`, which
    /// uses it only to split its own input.
    fn check_ifs(&mut self, invocation: &Invocation<'_>, context: &InheritedContext<'_>) {
        let assigns_ifs = context.assigned_names.iter().any(|name| name == "IFS");
        if assigns_ifs && !invocation.has_argument(ArgRole::Variable) {
            self.add_unknown("assigning `IFS` changes how the shell reads what follows");
        }
    }

    /// Adds the parts of the patch that a program applies.
    fn add_patch_parts(
        &mut self,
        invocation: &Invocation<'_>,
        context: &InheritedContext<'_>,
        cwd: Option<&str>,
    ) {
        let patch = match invocation.arguments.iter().find(|argument| argument.is_operand) {
            Some(operand) => Some(&operand.value),
            None => context.input.as_ref(),
        };
        let Some(text) = patch.and_then(ExpandedArg::as_literal) else {
            self.add_unknown("the text of the patch is not known");
            return;
        };

        // Each line may name a file, whose path is then joined to the folder.
        if !self.spend(text.len() + text.lines().count() * cwd.map_or(0, str::len)) {
            return;
        }
        let mut parts = Vec::new();
        split_patch(text, BaseDirs { cwd, home: self.home }, &mut parts);
        for part in parts {
            self.add_part(part);
        }
    }

    /// If the parts from `first_part` on include a fetch, records the files that they write as
    /// downloads.
    fn record_downloads(&mut self, first_part: usize) {
        let parts = &self.parts[first_part..];
        let Some(fetch) = parts.iter().find(|part| part.kind == PartKind::Fetch) else { return };
        let Some(program) = fetch.command.as_ref().and_then(|command| command.program.as_str())
        else {
            return;
        };

        for path in paths_of_kind(parts, PartKind::Write) {
            self.downloads.insert(path.into(), program.into());
        }
    }

    /// If the parts from `first_part` on read a download, makes the program that fetched it a
    /// feeder. So `curl -o a URL; sh a` looks like `curl URL | sh` to the rules.
    fn add_download_feeders(&mut self, first_part: usize) {
        if self.downloads.is_empty() {
            return;
        }

        let first_program = self.programs_run.len();
        for path in paths_of_kind(&self.parts[first_part..], PartKind::Read) {
            self.programs_run.extend(self.downloads.get(path).cloned());
        }
        self.add_feeders_from(first_program);
    }

    /// Follows the scripts and the wrapped commands that a program runs in the folder `cwd`.
    /// Returns how the last wrapped command ends, if there is one.
    fn follow_inner_commands(
        &mut self,
        invocation: &Invocation<'_>,
        context: &InheritedContext<'_>,
        state: &Rc<ShellState>,
        cwd: Option<Text>,
    ) -> Option<ExitStates> {
        let is_shell = invocation.entry.has_trait(ProgramTrait::Shell);
        let has_script = SCRIPT_ROLES.iter().any(|(role, _)| invocation.has_argument(*role));
        if invocation.wrapped.is_empty() && !is_shell && !has_script {
            return None;
        }

        // Which variables are exported isn't tracked, so none is known in another process.
        let child_state = Rc::new(ShellState::in_folder(cwd));
        for (role, dialect) in SCRIPT_ROLES {
            for script in invocation.values_with(role) {
                self.follow_script_argument(script, dialect, &child_state);
            }
        }
        if is_shell && invocation.operands.is_empty() {
            let is_bash = invocation.entry.names.first().is_some_and(|name| name == "bash");
            let dialect = if is_bash { Dialect::Bash } else { Dialect::Posix };
            match &context.input {
                Some(input) => self.follow_script_argument(input, dialect, &child_state),
                None => self.add_unknown("the shell reads its script from its input"),
            }
        }

        let mut last_exit = None;
        for wrapped in &invocation.wrapped {
            let mut state = Rc::clone(if context.runs_in_shell { state } else { &child_state });
            if wrapped.roles.has(ArgRole::Elsewhere) {
                Rc::make_mut(&mut state).cwd = None;
            }

            for words in self.wrapped_command_lines(invocation, wrapped, child_state.cwd.as_deref())
            {
                let first_part = self.parts.len();
                let state = Rc::clone(&state);
                last_exit =
                    Some(self.nested(|this| this.run_program(words, context, state, first_part)));
            }
        }
        last_exit
    }

    fn follow_script_argument(
        &mut self,
        script: &ExpandedArg,
        dialect: Dialect,
        state: &Rc<ShellState>,
    ) {
        match script.as_literal() {
            Some(text) => self.follow_text(text, dialect, state),
            None => self.add_unknown(format!("the script `{}` is not known", script.text)),
        }
    }

    /// Returns the words of a wrapped command, with what the wrapper puts into them. A search such
    /// as `find -exec` gives one command line for each set of paths that it can find.
    fn wrapped_command_lines(
        &mut self,
        invocation: &Invocation<'_>,
        wrapped: &WrappedCommand,
        cwd: Option<&str>,
    ) -> Vec<Vec<ExpandedArg>> {
        let cost: usize = wrapped.words.iter().map(|word| ITEM_COST + word.text.len()).sum();

        if wrapped.roles.has(ArgRole::Each) {
            let mut lines = Vec::new();
            for found in self.found_paths(invocation, wrapped.arguments_before, cwd) {
                if !self.spend(cost) {
                    break;
                }
                lines.push(fill_placeholder(&wrapped.words, "{}", &ArgShape::Found(found.into())));
            }
            return lines;
        }

        let mut words = match invocation.values_with(ArgRole::Placeholder).last() {
            Some(placeholder) => {
                fill_placeholder(&wrapped.words, &placeholder.text, &ArgShape::FromInput)
            }
            None => wrapped.words.clone(),
        };
        // A later flag can turn a placeholder off again, so words may be added even if there is
        // one.
        if invocation.entry.has_trait(ProgramTrait::Supplies) {
            words.push(ExpandedArg::from_input());
        }
        if self.spend(cost) { vec![words] } else { Vec::new() }
    }
}

/// Copies `words`, and gives `shape` to each that is exactly `placeholder`. A word that only
/// contains the placeholder is unknown from there on.
fn fill_placeholder(
    words: &[ExpandedArg],
    placeholder: &str,
    shape: &ArgShape,
) -> Vec<ExpandedArg> {
    let fill = |word: &ExpandedArg| {
        let shape = match word.text.find(placeholder) {
            None => word.shape.clone(),
            Some(_) if word.text == placeholder => shape.clone(),
            Some(offset) => ArgShape::Unknown {
                known_length: offset.min(word.known_prefix().len()),
                may_be_several: word.may_be_several(),
            },
        };
        ExpandedArg { text: word.text.clone(), shape }
    };
    words.iter().map(fill).collect()
}

fn paths_of_kind(parts: &[Part], kind: PartKind) -> impl Iterator<Item = &str> {
    parts.iter().filter(move |part| part.kind == kind).filter_map(|part| part.subject.as_str())
}

/// Converts texts to a list value, without allocating if there are none.
fn text_list(texts: &[Text]) -> Value {
    if texts.is_empty() { Value::empty_list() } else { Value::texts(texts.iter().cloned()) }
}
