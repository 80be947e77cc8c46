//! What builtins such as `cd`, `export`, `exit` and `break` do to the shell that runs them.
//!
//! No builtin is known here by its name. The program table describes them with traits and roles,
//! like any other program.

use std::rc::Rc;

use super::CommandSplitter;
use super::argument::ExpandedArg;
use super::invocation::Invocation;
use super::state::{ExitStates, ShellState, VariableValue};
use super::syntax::is_variable_name;
use crate::base::value::Text;
use crate::engine::parts::programs::{ArgRole, ProgramTrait};

/// A variable that a program's arguments name.
pub(super) struct VariableChange<'a> {
    pub name: &'a str,
    /// The new value, or `None` if the variable keeps its value, as in `export NAME`.
    value: Option<VariableValue>,
}

impl CommandSplitter<'_> {
    /// Returns the states after a builtin has run in `state_before`.
    pub(super) fn apply_builtin(
        &mut self,
        invocation: &Invocation<'_>,
        state_before: Rc<ShellState>,
    ) -> ExitStates {
        // With a flag or a second operand, `exit` may report an error and let the shell go on.
        let certainly_exits = invocation.entry.has_trait(ProgramTrait::Exits)
            && invocation.operands.len() < 2
            && invocation.flags.is_empty();
        if certainly_exits {
            return ExitStates::default();
        }
        if invocation.entry.has_trait(ProgramTrait::Jumps) {
            self.loop_exits.extend(Rc::clone(&state_before).into());
        }

        let mut state = Rc::clone(&state_before);
        for VariableChange { name, value } in variable_changes(invocation) {
            if !is_variable_name(name) {
                self.add_unknown(format!("`{name}` is not a plain variable"));
            } else if let Some(value) = value {
                self.assign(name, value, &mut state);
            }
        }

        let Some(target) = invocation.values_with(ArgRole::ChangeFolder).last() else {
            return ExitStates::on_success_or_failure(state);
        };
        let old_cwd = state_before.cwd.clone().map_or(VariableValue::UNKNOWN, VariableValue::Known);
        let moved = Rc::make_mut(&mut state);
        moved.cwd = self.change_folder(target, &state_before);
        moved.set("OLDPWD", old_cwd);

        // A `cd` that fails leaves the folder as it was.
        ExitStates { succeeded: state.into(), failed: state_before.into() }
    }

    /// Adds the parts of `cd TARGET`, and returns the new folder if it is known.
    fn change_folder(&mut self, target: &ExpandedArg, state: &ShellState) -> Option<Text> {
        let variable = match target.as_literal() {
            Some("-") => "OLDPWD",
            // The table gives `~` as the default operand, so the shell has not expanded it.
            Some("~") => "HOME",
            _ => return self.enter_folder(target, state.cwd.as_deref()),
        };

        let Some(VariableValue::Known(folder)) = self.variable_value(variable, state) else {
            self.add_unknown(format!("the folder `{}` is not known", target.text));
            return None;
        };
        self.enter_folder(&ExpandedArg::literal(folder), None)
    }
}

/// Returns the variables that a program assigns, as `env` and `export` do, or fills, as `read`
/// does.
pub(super) fn variable_changes<'a>(
    invocation: &'a Invocation<'_>,
) -> impl Iterator<Item = VariableChange<'a>> {
    let assigned = invocation.values_with(ArgRole::Assign).map(|word| {
        let Some((name, _)) = word.known_prefix().split_once('=') else {
            return VariableChange { name: &word.text, value: None };
        };
        let value = word.suffix_from(name.len() + 1).into_variable_value(&[]);
        VariableChange { name, value: Some(value) }
    });
    let filled = invocation
        .values_with(ArgRole::Variable)
        .map(|word| VariableChange { name: &word.text, value: Some(VariableValue::UNKNOWN) });

    assigned.chain(filled)
}
