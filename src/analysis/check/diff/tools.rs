//! Tools' declarations, and the kinds of part that their calls can have.

use std::collections::BTreeSet;

use super::trial::Aim;
use super::witness::Wanted;
use super::{Comparison, NEW, OLD, other};
use crate::analysis::solver::Formula;
use crate::base::value::{RecordType, Type};
use crate::engine::eval::ToolCall;
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Field, Mark, Policy, Read, Rule, RuleTarget, Tool, ToolAction, ToolId, VarId,
};

/// One kind of part of one tool.
pub(super) struct Scene<'p> {
    /// `None` stands for every tool that neither policy declares.
    name: Option<&'p str>,
    pub tools: [Option<ToolId>; 2],
    pub kind: PartKind,
    /// Whether the part can stand for many paths.
    pub takes_many: bool,
    has_command: bool,
}

impl<'p> Scene<'p> {
    pub fn aim(&self) -> Aim<'p> {
        Aim::Call(self.name, self.kind)
    }

    pub fn target(&self, side: usize) -> RuleTarget {
        self.tools[side].map_or(RuleTarget::Any, RuleTarget::Tool)
    }
}

impl<'p> Comparison<'p> {
    /// Compares the declarations, and gives the parts that a call could have under the old policy.
    pub(super) fn scenes(&mut self) -> Vec<Scene<'p>> {
        let [old, new] = self.policies;
        let gone = old.tools.iter().filter(|tool| !new.names.tools.contains_key(tool.name()));
        let names = new.tools.iter().chain(gone).map(|tool| Some(tool.name()));
        let mut scenes = Vec::new();
        for name in names.chain([None]) {
            let tools = self.policies.map(|policy| policy.names.tools.get(name?).copied());
            let acts = || tools[OLD].iter().flat_map(|id| &old[*id].acts).map(|(act, _)| act);
            let has_command = acts().any(|act| matches!(act, ToolAction::Runs { .. }));
            let spreads =
                has_command || acts().any(|act| matches!(act, ToolAction::Searches { .. }));
            let scene = |kind: PartKind| Scene {
                name,
                tools,
                kind,
                takes_many: spreads && kind.has_path(),
                has_command,
            };
            if let Some(name) = name {
                self.declaration(name, &scene(PartKind::Call));
            }
            scenes.extend(kinds(old, tools[OLD]).into_iter().map(scene));
        }
        // A shell command is the least plain way to show anything.
        scenes.sort_by_key(|scene| scene.has_command);
        scenes
    }

    /// What is known of any call in `scene` that the new policy doesn't refuse outright.
    pub(super) fn setting(&mut self, scene: &Scene<'_>) -> Formula {
        let new = self.policies[NEW];
        let running = new.states.iter().filter(|it| matches!(it.mark, Mark::Runs | Mark::Drains));
        let names = running.map(|state| state.name.as_str());
        let mut known = vec![self.one_of(NEW, RuleTarget::Any, Read::Var(VarId::STATE), names)];
        let declared = self.policies.into_iter().flat_map(|it| &it.tools).map(Tool::name);
        known.push(match scene.name {
            Some(name) => self.one_of(NEW, RuleTarget::Any, Read::Tool, [name]),
            None => !self.one_of(NEW, RuleTarget::Any, Read::Tool, declared),
        });
        for field in [Field::Program, Field::Subcommand].into_iter().filter(|_| !scene.has_command)
        {
            known.push(self.one_of(NEW, RuleTarget::Any, Read::Part(field), [""]));
        }
        if let Some(tool) = scene.tools[NEW] {
            known.push(self.well_formed(NEW, RuleTarget::Tool(tool), &new[tool].parameters));
        }
        self.logic.all(known)
    }

    fn declaration(&mut self, name: &str, scene: &Scene<'_>) {
        let tools = [OLD, NEW].map(|side| scene.tools[side].map(|id| &self.policies[side][id]));
        let subject = format!("tool `{name}`");
        let anything = RecordType::new(Vec::new(), true);
        let parameters = tools.map(|tool| tool.map_or(&anything, |it| &it.parameters));
        self.signatures((&subject, None), scene.aim(), parameters, &[]);
        let [was, is] = tools.map(acts);
        let [was_only, is_only] =
            tools.map(|it| it.is_some_and(|it| it.only && !it.acts.is_empty()));
        if (&was, was_only) == (&is, is_only) {
            return;
        }
        // More parts can only make a verdict stricter, but they can set off more effects.
        let may_be_new = |target: &RuleTarget| match *target {
            RuleTarget::Kind(kind) => kind == PartKind::Call || was != is,
            RuleTarget::Tool(tool) => Some(tool) == scene.tools[NEW],
            _ => true,
        };
        let sets_off =
            |rule: &Rule| !rule.effects.is_empty() && rule.targets.iter().any(may_be_new);
        let keeps_parts = was.is_subset(&is)
            && (!is_only || (was_only && tools[OLD].is_some_and(always_acts)))
            && !self.policies[NEW].rules.iter().any(sets_off);
        let side = if keeps_parts { OLD } else { NEW };
        let example = [side, other(side)].into_iter().find_map(|declarer| {
            let policy = self.policies[declarer];
            kinds(policy, scene.tools[declarer]).into_iter().find_map(|kind| {
                self.probe(declarer, Aim::Call(Some(name), kind), Wanted::Milder(side))
            })
        });
        self.record(
            side,
            self.change(format!("{subject} is split into other parts"), None, example),
        );
    }
}

/// Calls that between them have each part which `target` covers.
pub(super) fn aims(policy: &Policy, target: RuleTarget) -> impl Iterator<Item = Aim<'_>> {
    let tools = (0..policy.tools.len() as u32).map(|id| Some(ToolId(id))).chain([None]);
    let tools =
        tools.filter(move |id| !matches!(target, RuleTarget::Tool(own) if Some(own) != *id));
    tools.flat_map(move |id| {
        let kinds = kinds(policy, id).into_iter();
        let covered =
            kinds.filter(move |kind| !matches!(target, RuleTarget::Kind(own) if own != *kind));
        covered.map(move |kind| Aim::Call(id.map(|id| policy[id].name()), kind))
    })
}

fn kinds(policy: &Policy, tool: Option<ToolId>) -> BTreeSet<PartKind> {
    match tool {
        Some(tool) => ToolCall::unknown(policy, tool).all_parts().map(|part| part.kind).collect(),
        None => [PartKind::Call].into(),
    }
}

/// What a tool does, with its arguments by name and type.
fn acts(tool: Option<&Tool>) -> BTreeSet<String> {
    let each = tool.into_iter().flat_map(|tool| {
        let argument = |place: usize| {
            let (name, ty) = &tool.parameters.fields[place];
            format!("{name}: {}", ty.present())
        };
        tool.acts.iter().map(move |(act, place)| match act {
            ToolAction::Searches { filter } => {
                format!("searches {} {:?}", argument(*place), filter.map(argument))
            }
            ToolAction::Runs { folder } => {
                format!("runs {} {:?}", argument(*place), folder.map(argument))
            }
            _ => format!("{act:?} {}", argument(*place)),
        })
    });
    each.collect()
}

/// Whether every call of it has a part besides the one of kind `call`.
fn always_acts(tool: &Tool) -> bool {
    tool.acts
        .iter()
        .any(|(_, place)| matches!(tool.parameters.fields[*place].1, Type::Path | Type::Url))
}
