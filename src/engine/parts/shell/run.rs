//! Running one program: its `run` part, the commands that it wraps, and what it does to the shell.

use std::rc::Rc;
use std::sync::Arc;

use super::argument::{Argument, Shape};
use super::invocation::{Invocation, Wrapped};
use super::state::{Outcome, State, Variable};
use super::syntax::{Dialect, is_name};
use super::{ITEM_COST, Splitter};
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Value};
use crate::engine::parts::place::Place;
use crate::engine::parts::programs::{Role, Trait};
use crate::engine::parts::{Part, PartKind, ShellCommand, split_patch};

/// A program in one of these is the program of that name.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// What a command takes from the simple command that it stands in.
#[derive(Clone)]
pub(super) struct Context<'t> {
    pub text: &'t str,
    /// The names that are assigned for it.
    pub env: Vec<Text>,
    /// The here-document or here-string on its input.
    pub input: Option<Argument>,
    /// Whether the shell itself runs it, so that a builtin can change the shell.
    pub in_shell: bool,
}

impl Context<'_> {
    /// What it costs to hand it to a command.
    fn size(&self) -> usize {
        let names: usize = self.env.iter().map(|name| ITEM_COST + name.len()).sum();
        names + self.input.as_ref().map_or(0, |input| input.text.len())
    }
}

impl Splitter<'_> {
    /// The command claims the parts from `first_part` on.
    pub(super) fn run(
        &mut self,
        words: Vec<Argument>,
        context: &Context<'_>,
        state: Rc<State>,
        first_part: usize,
    ) -> Outcome {
        let mut words = words.into_iter();
        let Some(name) = words.next() else { return Outcome::either(state) };
        if !self.spend(context.size() + state.cwd.as_ref().map_or(0, Text::len)) {
            return Outcome::either(state);
        }
        let program = self.program(&name, state.cwd.as_deref());
        let entry = self.programs.of_program(program);
        let mut invocation = Invocation::read(self.programs, entry, words);
        self.push(Part::new(PartKind::Run, Value::None));
        for doubt in std::mem::take(&mut invocation.doubts) {
            self.unknown(doubt);
        }
        let cwd = self.effects(&invocation, state.cwd.clone());
        if invocation.entry.is(Trait::Patches) {
            self.patch(&invocation, context, cwd.as_deref());
        }
        self.take_downloads(first_part);
        let mut context = Context {
            in_shell: context.in_shell
                && invocation.entry.is(Trait::Builtin)
                && !name.text.contains('/')
                && self.programs.lists(program),
            ..context.clone()
        };
        context.env.extend(assigned(&invocation).map(|(name, _)| name.into()));
        if context.env.iter().any(|name| name == "IFS")
            && invocation.with(Role::Variable).next().is_none()
        {
            self.unknown("assigning `IFS` changes how the shell reads what follows");
        }
        let command = Arc::new(ShellCommand {
            subcommand: Value::Text(std::mem::take(&mut invocation.subcommand)),
            flags: texts(&invocation.flags),
            operands: texts(&invocation.operands),
            env: texts(&context.env),
            fed_by: texts(&self.fed_by),
            ..ShellCommand::new(context.text, program, cwd.as_deref())
        });
        self.ran.push(program.into());
        let wrapped = self.inner(&invocation, &context, &state, cwd);
        let outcome = match wrapped {
            Some(outcome) if context.in_shell => outcome,
            _ if context.in_shell => self.builtin(&invocation, state),
            _ => Outcome::either(state),
        };
        self.claim(first_part, &command);
        self.keep_downloads(first_part);
        outcome
    }

    fn patch(&mut self, invocation: &Invocation<'_>, context: &Context<'_>, cwd: Option<&str>) {
        let operand = invocation.uses.iter().find(|used| used.is_operand);
        let patch = operand.map(|used| &used.argument).or(context.input.as_ref());
        let Some(text) = patch.and_then(Argument::as_literal) else {
            return self.unknown("the text of the patch is not known");
        };
        // Each name may be joined to the folder.
        let mut parts = Vec::new();
        if self.spend(text.len() + text.lines().count() * cwd.map_or(0, str::len)) {
            split_patch(text, BaseDirs { cwd, home: self.home }, &mut parts);
        }
        parts.into_iter().for_each(|part| self.push(part));
    }

    /// A command that fetches leaves what it fetched in the files that it writes.
    fn keep_downloads(&mut self, first_part: usize) {
        let parts = &self.parts[first_part..];
        let fetch = parts.iter().find(|part| part.kind == PartKind::Fetch);
        if let Some(program) = fetch.and_then(|part| part.command.as_ref()?.program.as_str()) {
            let written = paths(parts, PartKind::Write);
            self.downloads.extend(written.map(|path| (path.into(), program.into())));
        }
    }

    /// A command that reads such a file is fed by the program that fetched it.
    fn take_downloads(&mut self, first_part: usize) {
        if !self.downloads.is_empty() {
            let (first, read) = (self.ran.len(), paths(&self.parts[first_part..], PartKind::Read));
            self.ran.extend(read.filter_map(|path| self.downloads.get(path)).cloned());
            self.feed_from(first);
        }
    }

    /// The program's name, which keeps its folder unless that is one of the system's.
    fn program<'n>(&mut self, name: &'n Argument, cwd: Option<&str>) -> &'n str {
        if name.as_literal().is_none_or(str::is_empty) {
            self.unknown(format!("the program `{}` is not known", name.text));
        }
        let is_system = |folder| {
            Place::literal(folder, cwd).is_ok_and(|place| SYSTEM_FOLDERS.contains(&&*place.path))
        };
        match name.text.rsplit_once('/') {
            Some((folder, program)) if is_system(folder) && !program.is_empty() => program,
            _ => &name.text,
        }
    }

    /// Follows the scripts and commands that a program runs, and gives the last one's outcome.
    fn inner(
        &mut self,
        invocation: &Invocation<'_>,
        context: &Context<'_>,
        state: &Rc<State>,
        cwd: Option<Text>,
    ) -> Option<Outcome> {
        let scripts = [(Role::Script, Dialect::Bash), (Role::PosixScript, Dialect::Posix)];
        let is_shell = invocation.entry.is(Trait::Shell);
        if invocation.wrapped.is_empty()
            && !is_shell
            && scripts.iter().all(|(role, _)| invocation.with(*role).next().is_none())
        {
            return None;
        }
        // Which variables are exported isn't known, so another process gets none.
        let child = Rc::new(State { cwd, variables: Vec::new() });
        for (role, dialect) in scripts {
            for script in invocation.with(role) {
                self.script_argument(script, dialect, &child);
            }
        }
        if is_shell && invocation.operands.is_empty() {
            match &context.input {
                Some(input) => self.script_argument(input, Dialect::Bash, &child),
                None => self.unknown("the shell reads its script from its input"),
            }
        }
        let mut outcome = None;
        for wrapped in &invocation.wrapped {
            let mut state = Rc::clone(if context.in_shell { state } else { &child });
            if wrapped.roles.has(Role::Elsewhere) {
                Rc::make_mut(&mut state).cwd = None;
            }
            for words in self.wrapped_words(invocation, wrapped, child.cwd.as_deref()) {
                let first_part = self.parts.len();
                outcome = Some(
                    self.nested(|this| this.run(words, context, Rc::clone(&state), first_part)),
                );
            }
        }
        outcome
    }

    fn script_argument(&mut self, script: &Argument, dialect: Dialect, state: &Rc<State>) {
        match script.as_literal() {
            Some(text) => self.text(text, dialect, state),
            None => self.unknown(format!("the script `{}` is not known", script.text)),
        }
    }

    /// The words of a wrapped command, once for each place that a search puts into them.
    fn wrapped_words(
        &mut self,
        invocation: &Invocation<'_>,
        wrapped: &Wrapped,
        cwd: Option<&str>,
    ) -> Vec<Vec<Argument>> {
        let cost: usize = wrapped.words.iter().map(|word| ITEM_COST + word.text.len()).sum();
        let filled = |mark: &str, shape: Shape| -> Vec<Argument> {
            let fill = |word: &Argument| match word.text.find(mark) {
                None => word.clone(),
                Some(_) if word.text == mark => {
                    Argument { text: mark.into(), shape: shape.clone() }
                }
                Some(at) => {
                    let known = at.min(word.known_start().len());
                    Argument {
                        text: word.text.clone(),
                        shape: Shape::Unknown { known, many: word.is_many() },
                    }
                }
            };
            wrapped.words.iter().map(fill).collect()
        };
        if wrapped.roles.has(Role::Each) {
            let places = self.found(invocation, wrapped.after, cwd).into_iter();
            let affordable = places.take_while(|_| self.spend(cost));
            return affordable.map(|place| filled("{}", Shape::Found(place.into()))).collect();
        }
        let mut words = match invocation.with(Role::Placeholder).last() {
            Some(mark) => filled(&mark.text, Shape::Supplied),
            None => wrapped.words.clone(),
        };
        // A later flag can turn a placeholder off again, so words may be added either way.
        if invocation.entry.is(Trait::Supplies) {
            words.push(Argument::supplied());
        }
        if self.spend(cost) { vec![words] } else { Vec::new() }
    }

    /// What a builtin does to the shell that runs it.
    fn builtin(&mut self, invocation: &Invocation<'_>, before: Rc<State>) -> Outcome {
        let mut state = Rc::clone(&before);
        if invocation.entry.is(Trait::Exits)
            && invocation.operands.len() < 2
            && invocation.flags.is_empty()
        {
            return Outcome::default();
        } else if invocation.entry.is(Trait::Jumps) {
            self.jumps.add(Rc::clone(&state).into());
        }
        for (name, value) in assigned(invocation) {
            if !is_name(name) {
                self.unknown(format!("`{name}` is not a plain variable"));
            } else if let Some(value) = value {
                self.assign(name, value, &mut state);
            }
        }
        let Some(target) = invocation.with(Role::ChangeFolder).last() else {
            return Outcome::either(state);
        };
        let moved = Rc::make_mut(&mut state);
        let folder = self.folder(target, &before);
        moved.set("OLDPWD", before.cwd.clone().map_or(Variable::UNKNOWN, Variable::Known));
        moved.cwd = folder;
        Outcome { ok: state.into(), failed: before.into() }
    }

    fn folder(&mut self, target: &Argument, state: &State) -> Option<Text> {
        let named = match target.as_literal() {
            Some("-") => self.lookup("OLDPWD", state),
            Some("~") => self.lookup("HOME", state),
            _ => return self.enter(target, state.cwd.as_deref()),
        };
        let Some(Variable::Known(folder)) = named else {
            self.unknown(format!("the folder `{}` is not known", target.text));
            return None;
        };
        self.enter(&Argument::literal(folder), None)
    }
}

/// The variables that a program sets, each with its value unless it is only exported.
fn assigned<'i>(
    invocation: &'i Invocation<'_>,
) -> impl Iterator<Item = (&'i str, Option<Variable>)> {
    let assignments =
        invocation.with(Role::Assign).map(|word| match word.known_start().split_once('=') {
            Some((name, _)) => (name, Some(word.after(name.len() + 1).into_variable(&[]))),
            None => (&*word.text, None),
        });
    let unknown =
        invocation.with(Role::Variable).map(|word| (&*word.text, Some(Variable::UNKNOWN)));
    assignments.chain(unknown)
}

fn paths(parts: &[Part], kind: PartKind) -> impl Iterator<Item = &str> {
    parts.iter().filter(move |part| part.kind == kind).filter_map(|part| part.subject.as_str())
}

fn texts(texts: &[Text]) -> Value {
    if texts.is_empty() { Value::empty_list() } else { Value::texts(texts.iter().cloned()) }
}
