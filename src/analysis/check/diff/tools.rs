//! Compares the declarations of tools, and lists the cases in which their calls are compared.
//!
//! A tool's declaration says how a call is split into parts: `tool open(file: path) reads file`
//! gives each call a part of the kind `read`. Rules are compared one part at a time, which is valid
//! only if both policies split a call alike. So a change to the splitting is reported here.

use std::collections::BTreeSet;

use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::{ExampleTarget, part_kinds};
use super::{ChangeSubject, PolicyComparison};
use crate::analysis::solver::Formula;
use crate::base::value::{RecordType, Type};
use crate::engine::parts::PartKind;
use crate::engine::policy::{ExprInput, Field, RuleTarget, Tool, ToolAction, ToolId, VarId};

/// One kind of part of the calls of one tool.
pub(super) struct PartCase<'p> {
    /// `None` stands for every tool that neither policy declares.
    tool_name: Option<&'p str>,
    /// The tool's id in each policy that declares it.
    pub tools: BySide<Option<ToolId>>,
    pub kind: PartKind,
    /// Whether the part can stand for many paths, as one of a search or of `rm -r` does.
    pub may_have_many_paths: bool,
    /// Whether the tool runs a shell command.
    runs_command: bool,
}

impl<'p> PartCase<'p> {
    /// Says what kind of request an example of this case needs.
    pub fn request_target(&self) -> ExampleTarget<'p> {
        ExampleTarget::Call { tool: self.tool_name, kind: self.kind }
    }

    /// Returns the target whose arguments the rules of `side` read in this case.
    pub fn rule_target(&self, side: Side) -> RuleTarget {
        self.tools[side].map_or(RuleTarget::Any, RuleTarget::Tool)
    }
}

impl<'p> PolicyComparison<'p> {
    /// Compares each tool's declarations, and lists the parts that calls have under the old policy.
    pub(super) fn compare_tools_and_list_cases(&mut self) -> Vec<PartCase<'p>> {
        let BySide { old, new } = self.policies;
        let removed = old.tools.iter().filter(|tool| !new.names.tools.contains_key(tool.name()));
        let declared_names = new.tools.iter().chain(removed).map(|tool| Some(tool.name()));

        let mut cases = Vec::new();
        for tool_name in declared_names.chain([None]) {
            let tools = self.policies.map(|policy| policy.names.tools.get(tool_name?).copied());
            if let Some(name) = tool_name {
                self.compare_tool_declarations(name, tools);
            }

            let old_actions = tools.old.map_or(&[][..], |tool| &old[tool].actions);
            let runs_command =
                old_actions.iter().any(|(action, _)| matches!(action, ToolAction::Runs { .. }));
            let searches =
                old_actions.iter().any(|(action, _)| matches!(action, ToolAction::Searches { .. }));
            for kind in part_kinds(old, tools.old) {
                let may_have_many_paths = (runs_command || searches) && kind.has_path();
                cases.push(PartCase { tool_name, tools, kind, may_have_many_paths, runs_command });
            }
        }

        // The first example of a change is kept, and a shell command makes the least plain one.
        cases.sort_by_key(|case| case.runs_command);
        cases
    }

    /// Builds what is known of any call in `case` that gets as far as the new policy's rules.
    pub(super) fn case_assumptions(&mut self, case: &PartCase<'_>) -> Formula {
        let BySide { old, new } = self.policies;
        let mut is_one_of =
            |read, names: Vec<&str>| self.is_one_of(Side::New, RuleTarget::Any, read, names);
        let mut assumptions = Vec::new();

        let open_states = new.states.iter().filter(|state| state.mark.can_allow_calls());
        let open_states = open_states.map(|state| state.name.as_str()).collect();
        assumptions.push(is_one_of(ExprInput::Var(VarId::STATE), open_states));

        assumptions.push(match case.tool_name {
            Some(name) => is_one_of(ExprInput::Tool, vec![name]),
            None => {
                let declared = old.tools.iter().chain(&new.tools).map(Tool::name).collect();
                !is_one_of(ExprInput::Tool, declared)
            }
        });

        if !case.runs_command {
            assumptions.push(is_one_of(ExprInput::Part(Field::Program), vec![""]));
            assumptions.push(is_one_of(ExprInput::Part(Field::Subcommand), vec![""]));
        }
        if let Some(tool) = case.tools.new {
            let parameters = &new[tool].parameters;
            assumptions.push(self.has_valid_enums(Side::New, RuleTarget::Tool(tool), parameters));
        }
        self.solver.all(assumptions)
    }

    fn compare_tool_declarations(&mut self, name: &str, ids: BySide<Option<ToolId>>) {
        let tools = BySide::from_fn(|side| ids[side].map(|id| &self.policies[side][id]));
        let label = format!("tool `{name}`");

        // A tool that is not declared takes any arguments.
        let any_arguments = RecordType::new(Vec::new(), true);
        let parameters = tools.map(|tool| tool.map_or(&any_arguments, |tool| &tool.parameters));
        let subject = ChangeSubject { label: &label, location: None };
        let target = ExampleTarget::Call { tool: Some(name), kind: PartKind::Call };
        self.compare_signatures(subject, target, parameters, &[]);

        let splitting = tools.map(CallSplitting::of);
        if splitting.old == splitting.new {
            return;
        }

        // More parts can only make a verdict stricter, but they can set off more effects.
        let keeps_call_part = !splitting.new.drops_call_part
            || (splitting.old.drops_call_part && tools.old.is_some_and(always_has_action_part));
        let actions_differ = splitting.old.actions != splitting.new.actions;
        let only_tightens = splitting.old.actions.is_subset(&splitting.new.actions)
            && keeps_call_part
            && !self.may_set_off_more_effects(ids.new, actions_differ);
        let milder = if only_tightens { Side::Old } else { Side::New };

        let example = [milder, milder.other()].into_iter().find_map(|side| {
            part_kinds(self.policies[side], ids[side]).into_iter().find_map(|kind| {
                let target = ExampleTarget::Call { tool: Some(name), kind };
                self.find_example_by_rules(side, target, Difference::Milder(milder))
            })
        });
        let message = format!("{label} is split into other parts");
        self.record(milder, self.change(message, None, example));
    }

    /// Tells whether the new policy has a rule with effects that could match a part which the calls
    /// of `tool` did not have before.
    fn may_set_off_more_effects(&self, tool: Option<ToolId>, actions_differ: bool) -> bool {
        let may_match_added_part = |target: &RuleTarget| match *target {
            RuleTarget::Kind(kind) => kind == PartKind::Call || actions_differ,
            RuleTarget::Tool(target_tool) => Some(target_tool) == tool,
            _ => true,
        };
        let mut rules = self.policies.new.rules.iter();
        rules.any(|rule| !rule.effects.is_empty() && rule.targets.iter().any(may_match_added_part))
    }
}

/// How a declaration splits calls into parts, in a form that compares across policies.
#[derive(Default, PartialEq)]
struct CallSplitting {
    /// What the tool does, with the name and the type of each argument that it does it to.
    actions: BTreeSet<String>,
    /// Whether the tool is declared with `only`, so that a call with other parts has no `call`
    /// part.
    drops_call_part: bool,
}

impl CallSplitting {
    fn of(tool: Option<&Tool>) -> Self {
        let Some(tool) = tool else { return Self::default() };

        let describe_argument = |index: usize| {
            let (name, ty) = &tool.parameters.fields[index];
            format!("{name}: {}", ty.non_optional())
        };
        let actions = tool.actions.iter().map(|(action, index)| {
            let argument = describe_argument(*index);
            match action {
                ToolAction::Searches { filter } => {
                    format!("searches {argument} {:?}", filter.map(describe_argument))
                }
                ToolAction::Runs { folder } => {
                    format!("runs {argument} {:?}", folder.map(describe_argument))
                }
                _ => format!("{action:?} {argument}"),
            }
        });
        Self { actions: actions.collect(), drops_call_part: tool.only && !tool.actions.is_empty() }
    }
}

/// Tells whether every call of `tool` has a part besides the one of the kind `call`. That is so if
/// it acts on a path or a URL that is neither optional nor a list.
fn always_has_action_part(tool: &Tool) -> bool {
    tool.actions.iter().any(|(_, index)| {
        let (_, ty) = &tool.parameters.fields[*index];
        matches!(ty, Type::Path | Type::Url)
    })
}
