//! Splits a shell command into parts, without running it.
//!
//! This is an abstract interpreter. It walks through the script as the shell would, but it takes
//! both sides of every branch, and it tracks only what it can know: the current folder, and the
//! variables that the script itself assigns. So `cd src && cat ../.env` is seen to read `.env`.
//! Whatever can't be known becomes an `unknown` part.
//!
//! A script passes through these stages. From [`control_flow`] on, most of them add methods to
//! [`CommandSplitter`], which holds the parts found so far.
//!
//! 1. [`syntax`] parses the text.
//! 2. [`control_flow`] follows lists, pipelines, branches and loops, and carries the [`state`].
//! 3. [`simple_command`] handles one command's words and assignments, and [`redirect`] its
//!    redirects.
//! 4. [`expand`] turns each word into [`argument`]s, with [`braces`] and [`arithmetic`].
//! 5. [`run`] looks the program up in the program table, and follows any commands that it runs.
//!    [`builtins`] applies what commands such as `cd` do to the shell.
//! 6. [`invocation`] gives each argument its roles, as the program's entry describes them.
//! 7. [`effects`] turns the roles into parts, with [`paths`] for files and [`network`] for URLs.
//!
//! A short command can expand to a vast amount of work, so all work is charged to one *budget*.
//! When it runs out, every loop ends at once, and the command gets an `unknown` part.

mod argument;
mod arithmetic;
mod braces;
mod builtins;
mod control_flow;
mod effects;
mod expand;
mod invocation;
mod network;
mod paths;
mod redirect;
mod run;
mod simple_command;
mod state;
mod syntax;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Part, ProgramTable, ShellCommand};
use crate::base::value::Text;
use crate::base::value::path::BaseDirs;
use state::{ShellState, ShellStates};
use syntax::{Dialect, MAX_DEPTH, ShellSyntaxError};

const MAX_COMMAND_BYTES: usize = 1 << 20;
/// The work that one command may take. The unit is one byte of the text that it expands to.
const WORK_BUDGET: usize = 16 << 20;
/// What a word or a part costs, in addition to its text.
const ITEM_COST: usize = 128;
/// How many times more it costs to judge a part that stands for many paths.
const EXTENT_COST_FACTOR: usize = 64;
/// The number of programs whose output may reach one command.
const MAX_FEEDERS: usize = 64;

/// Adds the parts of a command for bash. Whatever can't be known about it is an `unknown` part.
pub(crate) fn split_command(
    command: &str,
    bases: BaseDirs<'_>,
    programs: &ProgramTable,
    parts: &mut Vec<Part>,
) {
    if command.len() > MAX_COMMAND_BYTES {
        parts.push(Part::unknown("the command is longer than 1 MiB"));
        return;
    }

    let mut splitter = CommandSplitter {
        programs,
        home: bases.home,
        parts,
        budget: WORK_BUDGET,
        depth: 0,
        programs_run: Vec::new(),
        feeders: Vec::new(),
        loop_exits: ShellStates::default(),
        downloads: FxHashMap::default(),
    };
    let state = Rc::new(ShellState::in_folder(bases.cwd.map(Text::from)));
    splitter.follow_text(command, Dialect::Bash, &state);

    if splitter.is_out_of_budget() {
        parts.push(Part::unknown("the command expands to too much to follow"));
    }
}

/// The interpreter's state that is the same along every way through the script.
struct CommandSplitter<'a> {
    programs: &'a ProgramTable,
    home: Option<&'a str>,
    parts: &'a mut Vec<Part>,
    /// What remains of [`WORK_BUDGET`].
    budget: usize,
    /// The number of levels of nesting around the current command.
    depth: usize,
    /// Every program that has produced output so far, in order. To learn which programs a piece of
    /// script runs, note the length before following it, and look at what was added.
    programs_run: Vec<Text>,
    /// The *feeders* of the current command: the programs whose output reaches it, through a pipe,
    /// a substitution, a variable or a downloaded file. Rules see them as `fed_by`.
    feeders: Vec<Text>,
    /// The states in which `break` or `continue` has left the body of a loop.
    loop_exits: ShellStates,
    /// The path of each file that was downloaded, with the program that fetched it.
    downloads: FxHashMap<Text, Text>,
}

impl CommandSplitter<'_> {
    /// Parses and follows a script that runs in a shell of its own.
    fn follow_text(&mut self, text: &str, dialect: Dialect, state: &Rc<ShellState>) {
        if !self.spend(text.len()) {
            return;
        }
        match syntax::parse(text, dialect, self.depth) {
            Ok(script) => self.follow_script(&script, state),
            Err(error) => self.add_part(Part::from_error(error)),
        }
    }

    /// Adds a part, if the budget covers the work of judging it later.
    fn add_part(&mut self, part: Part) {
        let length = part.subject.as_str().map_or(0, str::len);
        let cost = if part.extent.is_some() { EXTENT_COST_FACTOR * (16 + length) } else { length };
        if self.spend(ITEM_COST + cost) {
            self.parts.push(part);
        }
    }

    fn add_unknown(&mut self, message: impl Into<Text>) {
        self.add_part(Part::unknown(message));
    }

    /// Marks the parts from `first_part` on as coming from `command`. Those that come from a
    /// command nested inside it already have their command, and keep it.
    fn attribute_parts(&mut self, first_part: usize, command: &Arc<ShellCommand>) {
        for part in &mut self.parts[first_part..] {
            part.command.get_or_insert_with(|| Arc::clone(command));
        }
    }

    /// Charges `cost` to the budget, and returns whether any budget is left.
    fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        !self.is_out_of_budget()
    }

    fn is_out_of_budget(&self) -> bool {
        self.budget == 0
    }

    /// Calls `follow` one level of nesting deeper. Past the limit, it adds an `unknown` part
    /// instead.
    fn nested<T: Default>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth > MAX_DEPTH {
            self.add_part(Part::from_error(ShellSyntaxError::TooDeep));
            return T::default();
        }

        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;
        result
    }

    /// Records that the programs in `programs_run`, from `first_program` on, feed the current
    /// command.
    fn add_feeders_from(&mut self, first_program: usize) {
        for index in first_program..self.programs_run.len() {
            if self.feeders.len() > MAX_FEEDERS {
                self.add_unknown("too many programs feed one command");
                return;
            }

            let program = &self.programs_run[index];
            if !self.feeders.contains(program) {
                self.feeders.push(program.clone());
            }
        }
    }

    /// Calls `follow`, and then forgets the feeders that it added, so that they don't apply to
    /// later commands.
    fn with_scoped_feeders<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer_count = self.feeders.len();
        let result = follow(self);
        self.feeders.truncate(outer_count);
        result
    }
}
