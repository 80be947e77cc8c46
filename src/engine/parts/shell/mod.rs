//! A shell command, split into parts.
//!
//! This is an abstract interpreter. It follows every way through the script, tracking the folder
//! and the variables, and asks the table of programs what each command does with its words.

mod argument;
mod arithmetic;
mod braces;
mod effects;
mod expand;
mod flow;
mod invocation;
mod run;
mod simple;
mod state;
mod syntax;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Part, ProgramTable, ShellCommand};
use crate::base::value::Text;
use crate::base::value::path::BaseDirs;
use state::{State, States};
use syntax::{DEEPEST, Dialect, Script, TOO_DEEP};

const LONGEST_COMMAND: usize = 1 << 20;
/// All the work that one command may take, in bytes of text that it expands to.
const FUEL: usize = 16 << 20;
/// What a word or a part costs, beyond its text.
const ITEM_COST: usize = 128;
/// How many times more it costs to judge a part that stands for many paths.
const EXTENT_COST: usize = 64;
const MOST_FEEDERS: usize = 64;

/// Adds the parts of `command`. Whatever can't be known of it is an `unknown` part.
pub(crate) fn split_command(
    command: &str,
    bases: BaseDirs<'_>,
    programs: &ProgramTable,
    parts: &mut Vec<Part>,
) {
    if command.len() > LONGEST_COMMAND {
        return parts.push(Part::unknown("the command is longer than 1 MiB"));
    }
    let mut splitter = Splitter {
        programs,
        home: bases.home,
        parts,
        fuel: FUEL,
        depth: 0,
        ran: Vec::new(),
        fed_by: Vec::new(),
        jumps: States::default(),
        downloads: FxHashMap::default(),
    };
    let state = State { cwd: bases.cwd.map(Text::from), variables: Vec::new() };
    splitter.text(command, Dialect::Bash, &Rc::new(state));
    if splitter.fuel == 0 {
        parts.push(Part::unknown("the command expands to too much to follow"));
    }
}

struct Splitter<'a> {
    programs: &'a ProgramTable,
    home: Option<&'a str>,
    parts: &'a mut Vec<Part>,
    fuel: usize,
    depth: usize,
    /// Every program so far, in order.
    ran: Vec<Text>,
    /// The programs whose output reaches the command at hand.
    fed_by: Vec<Text>,
    /// The states in which `break` or `continue` has left the body of a loop.
    jumps: States,
    /// The files that hold what was fetched, each with the program that fetched it.
    downloads: FxHashMap<Text, Text>,
}

impl Splitter<'_> {
    /// Follows a script that runs in a shell of its own.
    fn text(&mut self, text: &str, dialect: Dialect, state: &Rc<State>) {
        if self.spend(text.len()) {
            match Script::parse(text, dialect, self.depth) {
                Ok(script) => drop(self.script(&script, state)),
                Err(why) => self.unknown(why),
            }
        }
    }

    fn push(&mut self, part: Part) {
        let length = part.subject.as_str().map_or(0, str::len);
        let cost = if part.extent.is_some() { EXTENT_COST * (16 + length) } else { length };
        if self.spend(ITEM_COST + cost) {
            self.parts.push(part);
        }
    }

    fn unknown(&mut self, why: impl Into<Text>) {
        self.push(Part::unknown(why));
    }

    /// Gives `command` to the parts from `first` on that no command within it has claimed.
    fn claim(&mut self, first: usize, command: &Arc<ShellCommand>) {
        for part in &mut self.parts[first..] {
            part.command.get_or_insert_with(|| Arc::clone(command));
        }
    }

    /// Says whether any fuel is left. Once none is, all work winds down at once.
    fn spend(&mut self, cost: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(cost);
        self.fuel > 0
    }

    fn nested<T: Default>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth > DEEPEST {
            self.unknown(TOO_DEEP);
            return T::default();
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Records that the programs from `first` on feed the command at hand.
    fn feed_from(&mut self, first: usize) {
        for at in first..self.ran.len() {
            if self.fed_by.len() > MOST_FEEDERS {
                return self.unknown("too many programs feed one command");
            }
            if !self.fed_by.contains(&self.ran[at]) {
                self.fed_by.push(self.ran[at].clone());
            }
        }
    }

    /// Keeps the feeders that `inner` records from reaching what comes after it.
    fn own_input<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.fed_by.len();
        let result = inner(self);
        self.fed_by.truncate(outer);
        result
    }
}
