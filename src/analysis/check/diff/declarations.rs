//! Compares the declarations that conditions take for granted: the initial values of vars, the
//! marks of states, the roles, and the table of programs.
//!
//! None of these appears in a formula, so the solver can't prove a change to one harmless. Most
//! such changes are reported as loosened if an example turns up, and as unproved if none does.

use std::collections::BTreeMap;

use super::PolicyComparison;
use super::example::{Example, ExampleRequest};
use super::replay::Difference;
use super::side::{BySide, Side};
use crate::analysis::solver::PolicyInput;
use crate::base::value::TypedValue;
use crate::engine::eval::NamedValues;
use crate::engine::policy::{ExprInput, Policy, ToolAction};

/// A tool that runs shell commands, with the argument that holds the command.
struct ShellTool<'p> {
    name: &'p str,
    argument: &'p str,
}

/// For each program, what each table says of it, in the order in which the tables are merged.
type ProgramEntries = BTreeMap<String, Vec<toml::Value>>;

impl PolicyComparison<'_> {
    pub(super) fn compare_declarations(&mut self) {
        self.compare_initial_values();
        self.compare_marks();
        self.compare_roles();
        self.compare_default_callers();
        self.compare_program_tables();
    }

    /// The lifecycle state is a var too, so this also compares the initial states.
    fn compare_initial_values(&mut self) {
        for old_var in &self.policies.old.vars {
            let Some(new_var) = self.counterpart_var(Side::Old, old_var) else { continue };
            let old_value = TypedValue(&old_var.initial, &old_var.ty).to_string();
            let new_value = TypedValue(&new_var.initial, &new_var.ty).to_string();
            if old_value == new_value {
                continue;
            }

            let name = &old_var.name;
            let new_session = if name == "state" {
                self.replay(NamedValues::new(), Vec::new(), Difference::State)
            } else {
                None
            };
            let example = new_session.or_else(|| self.find_loosening_through_var(name));
            let message =
                format!("`{name}` starts as `{new_value}`, and no longer as `{old_value}`");
            self.record(Side::New, self.change(message, None, example));
        }
    }

    fn compare_marks(&mut self) {
        let BySide { old, new } = self.policies;
        for state in &new.states {
            let Some(old_index) = old.names.states.index_of(&state.name) else { continue };
            if old.states[old_index as usize].mark == state.mark {
                continue;
            }

            let example = self.find_milder_call(PolicyInput::Var("state".into()), &state.name);
            let message = format!("the agent's loop does something else in state `{}`", state.name);
            let location = state.span.map(|span| Side::New.at(span));
            self.record(Side::New, self.change(message, location, example));
        }
    }

    /// Compares which roles a call may name, and which are trusted. The ops that a role may send
    /// are compared with each op.
    fn compare_roles(&mut self) {
        let BySide { old, new } = self.policies;

        for role in &new.roles {
            let location = Some(Side::New.at(role.span));
            match old.find_role(&role.name) {
                // A policy without roles lets a call name any, so no role is new to it.
                None if !old.roles.is_empty() => {
                    let example = self.find_milder_call(PolicyInput::Role, &role.name);
                    let message = format!("role `{}` is new", role.name);
                    self.record(Side::New, self.change(message, location, example));
                }
                Some(old_role) if old[old_role].untrusted && !role.untrusted => {
                    let message = format!("role `{}` is no longer `untrusted`", role.name);
                    self.record(Side::New, self.change(message, location, None));
                }
                _ => {}
            }
        }

        for role in old.roles.iter().filter(|role| new.find_role(&role.name).is_none()) {
            let message = format!("role `{}` is gone", role.name);
            self.record(Side::Old, self.change(message, Some(Side::Old.at(role.span)), None));
        }

        if new.roles.is_empty() && !old.roles.is_empty() {
            let example = self.find_milder_call(PolicyInput::Role, "stranger");
            let message = "a call may now name any role".to_owned();
            self.record(Side::New, self.change(message, None, example));
        }
    }

    /// Compares the role that a call gets if it names none.
    fn compare_default_callers(&mut self) {
        let callers = self.policies.map(|policy| policy.role_name(policy.default_caller()));
        if callers.old != callers.new && self.policies.iter().all(|policy| rules_read_role(policy))
        {
            let message = "a call that names no role is taken for another role's".to_owned();
            let example = self.find_milder_call(PolicyInput::Role, "");
            self.record(Side::New, self.change(message, None, example));
        }
    }

    /// Reports each program whose entry changed, since that may change the parts of a command.
    fn compare_program_tables(&mut self) {
        let BySide { old: Some(_), new: Some(shell) } = self.policies.map(ShellTool::first_of)
        else {
            return;
        };
        let tables = self.policies.map(program_table_texts);
        if tables.old == tables.new {
            return;
        }

        let BySide { old, new } = tables.map(parse_program_tables);
        let removed = old.keys().filter(|program| !new.contains_key(*program));
        for program in new.keys().chain(removed) {
            let entries = [old.get(program), new.get(program)];
            if entries[0] != entries[1] {
                let example = self.find_milder_command(&shell, program, &format!("{entries:?}"));
                let message = format!("the table of programs says something else of `{program}`");
                self.record(Side::New, self.change(message, None, example));
            }
        }
    }

    /// Looks for a command of `program` on which the new policy is milder. It tries no flag and
    /// then each flag that `entry_text` mentions, each without an operand and with one.
    fn find_milder_command(
        &self,
        shell: &ShellTool<'_>,
        program: &str,
        entry_text: &str,
    ) -> Option<Example> {
        let words = entry_text.split(|c: char| !c.is_alphanumeric() && c != '-');
        let flags = words.filter(|word| word.starts_with('-'));

        for flag in std::iter::once("").chain(flags) {
            for operand in ["", "/x"] {
                let mut command = vec![program, flag, operand];
                command.retain(|word| !word.is_empty());

                let mut call = ExampleRequest::blank();
                call.tool = Some(shell.name.to_owned());
                call.args.insert(shell.argument.to_owned(), command.join(" ").into());
                let example =
                    self.replay(NamedValues::new(), vec![call], Difference::Milder(Side::New));
                if example.is_some() {
                    return example;
                }
            }
        }
        None
    }
}

impl<'p> ShellTool<'p> {
    fn first_of(policy: &'p Policy) -> Option<Self> {
        policy.tools.iter().find_map(|tool| {
            let mut actions = tool.actions.iter();
            let (_, index) =
                actions.find(|(action, _)| matches!(action, ToolAction::Runs { .. }))?;
            let (argument, _) = &tool.parameters.fields[*index];
            Some(Self { name: tool.name(), argument })
        })
    }
}

/// Tells whether any rule, or the default, reads `role`.
fn rules_read_role(policy: &Policy) -> bool {
    let of_rules = policy.rules.iter().flat_map(|rule| rule.expressions());
    of_rules.chain(&policy.default.unless).any(|expr| expr.reads(|read| read == ExprInput::Role))
}

/// Returns the text of each table of programs that `policy` uses. Those are its TOML sources.
fn program_table_texts(policy: &Policy) -> Vec<&str> {
    let tables =
        policy.sources.iter().filter(|source| source.name.to_lowercase().ends_with(".toml"));
    tables.map(|source| &*source.text).collect()
}

fn parse_program_tables(texts: Vec<&str>) -> ProgramEntries {
    let mut entries = ProgramEntries::new();
    for table in texts.into_iter().filter_map(|text| text.parse::<toml::Table>().ok()) {
        for (program, entry) in table {
            entries.entry(program).or_default().push(entry);
        }
    }
    entries
}
