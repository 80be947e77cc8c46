//! A program's arguments, each with the roles that the program's entry in the table gives it.
//!
//! For `sort -o out a b`, the [`Invocation`] has the flag `-o`, the value `out` with the role
//! `write`, and the operands `a` and `b` with the role `read`. [`parser`] builds it.

mod parser;

use super::argument::ExpandedArg;
use crate::base::value::Text;
use crate::engine::parts::programs::{ArgRole, ArgumentRoles, ProgramEntry, ProgramTrait};

/// The arguments of one run of a program, sorted into flags, values and operands.
pub(super) struct Invocation<'p> {
    /// The entry of the program, or of its innermost subcommand.
    pub entry: &'p ProgramEntry,
    /// The first subcommand, or an empty text.
    pub subcommand: Text,
    /// Every spelling of each flag that is given.
    pub flags: Vec<Text>,
    /// The roles of all those flags together.
    pub flag_roles: ArgumentRoles,
    /// The values of flags in the order in which they are given, and after them the operands.
    pub arguments: Vec<ClassifiedArg<'p>>,
    /// The operands as rules see them. Of a wrapped command, only the first word is among them.
    pub operands: Vec<Text>,
    pub wrapped: Vec<WrappedCommand>,
    /// A message for each thing about the arguments that can't be known.
    pub unknowns: Vec<String>,
}

/// An operand or the value of a flag, with its roles.
pub(super) struct ClassifiedArg<'p> {
    /// The entry that gave the roles. For a flag before a subcommand, it is the program's own.
    pub entry: &'p ProgramEntry,
    pub roles: ArgumentRoles,
    pub value: ExpandedArg,
    pub is_operand: bool,
}

/// A command that the program runs, such as `make` in `timeout 5 make`.
pub(super) struct WrappedCommand {
    /// The roles of the flag or operand that starts the command.
    pub roles: ArgumentRoles,
    pub words: Vec<ExpandedArg>,
    /// How many of [`Invocation::arguments`] come before the command.
    pub arguments_before: usize,
}

impl Invocation<'_> {
    /// Whether the program goes down into the folders among its operands.
    pub fn is_recursive(&self) -> bool {
        self.entry.has_trait(ProgramTrait::Recursive) || self.flag_roles.has(ArgRole::Recursive)
    }

    /// Returns the arguments that have `role`.
    pub fn values_with(&self, role: ArgRole) -> impl Iterator<Item = &ExpandedArg> {
        let with_role = self.arguments.iter().filter(move |argument| argument.roles.has(role));
        with_role.map(|argument| &argument.value)
    }

    /// Whether any argument has `role`.
    pub fn has_argument(&self, role: ArgRole) -> bool {
        self.values_with(role).next().is_some()
    }

    /// Returns the globs to which the first `argument_count` arguments narrow a recursive
    /// operation, such as `*.rs` for `grep -r --include='*.rs'`. The list is empty if nothing
    /// narrows it.
    pub fn name_filters(&self, argument_count: usize) -> Vec<&str> {
        let mut filters = Vec::new();
        if self.flag_roles.has(ArgRole::Widen) {
            return filters;
        }

        for ClassifiedArg { roles, value, .. } in &self.arguments[..argument_count] {
            // To the programs that skip dotfiles, such as `rg`, `!glob` only leaves names out.
            let is_negated =
                self.entry.has_trait(ProgramTrait::SkipsHidden) && value.text.starts_with('!');

            if roles.has(ArgRole::Include) && !is_negated {
                filters.push(if value.is_known() { value.text.as_str() } else { "*" });
            } else if roles.has(ArgRole::Exclude) && filters.is_empty() {
                filters.push("*");
            }
        }
        filters
    }
}
