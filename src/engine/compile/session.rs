//! Compiles the declarations that describe a session: reasons, roles, states, groups and vars.
//!
//! Ops, rules and all other declarations refer to these, so they are compiled first.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Compiler;
use super::dependencies::Definition;
use super::namespaces::{Namespace, to_strings};
use crate::base::diagnostic::Span;
use crate::base::value::{EnumType, Text, Type, Value};
use crate::engine::policy::{Mark, Reason, ReasonId, Role, State, StateId, Var, VarId};
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode};

impl Compiler<'_> {
    pub(super) fn compile_session(&mut self) {
        self.compile_reasons();
        self.compile_roles();
        let initial_state = self.compile_states();
        self.compile_groups();
        self.compile_enums();

        // A constant that wrongly reads a var needs the var's type for its error, and a var's
        // initial value may read a constant. So the constants come between the two.
        self.compile_var_types(initial_state);
        self.compile_constants();
        self.compile_initial_values();
    }

    fn compile_reasons(&mut self) {
        for (name, message) in ReasonId::PREDECLARED {
            self.reasons.push(Reason { name: name.into(), message: message.into() });
        }

        for Declaration { name, body } in self.declarations_to_compile(Namespace::Reason) {
            let DeclBody::Reason { message } = body else { continue };

            // Declaring one of the engine's reasons changes its message. The declaration still gets
            // an entry of its own, which keeps the list in step with the namespace.
            if let Some(predeclared) = find_predeclared_reason(&name.text) {
                self.mark_referenced(Namespace::Reason, &name.text);
                self.reasons[predeclared.index()].message = message.text.clone();
            }
            self.reasons.push(Reason { name: name.text.clone(), message: message.text.clone() });
        }
    }

    /// Finds a reason. An unknown one is reported, and `REFUSED` stands in for it.
    pub(super) fn resolve_reason(&mut self, name: &NameNode) -> ReasonId {
        if let Some(predeclared) = find_predeclared_reason(&name.text) {
            return predeclared;
        }
        if let Some(index) = self.look_up(Namespace::Reason, &name.text) {
            return ReasonId((ReasonId::PREDECLARED.len() + index) as u32);
        }

        self.report_unknown("reason", &name.text, name.span, |compiler| {
            to_strings(compiler.reasons.iter().map(|reason| reason.name.as_str()))
        });
        ReasonId::REFUSED
    }

    fn compile_roles(&mut self) {
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Role) {
            let DeclBody::Role { capabilities, is_untrusted } = body else { continue };
            self.roles.push(Role {
                name: name.text.clone(),
                span: name.span,
                capabilities: capabilities
                    .iter()
                    .map(|capability| capability.text.clone())
                    .collect(),
                untrusted: *is_untrusted,
            });
        }

        let role_names = self.names_in(Namespace::Role).chain(["engine"]);
        self.role_type = EnumType::new("role", role_names.map(Text::from).collect());
    }

    /// Compiles the states, and returns the one that a session starts in.
    fn compile_states(&mut self) -> StateId {
        let mut initial_state = StateId(0);
        let mut initial_keyword: Option<Span> = None;

        for Declaration { name, body } in self.declarations_to_compile(Namespace::State) {
            let DeclBody::State { marks, refuses } = body else { continue };
            let (initial_words, marks): (Vec<&NameNode>, Vec<&NameNode>) =
                marks.iter().partition(|word| word.text == "initial");

            for word in initial_words {
                initial_state = StateId(self.states.len() as u32);
                if let Some(earlier) = initial_keyword.replace(word.span) {
                    let earlier = self.sources.source_span(earlier);
                    self.error("initial-state", "only one state can be `initial`", word.span)
                        .related(earlier, "so is this one");
                }
            }

            let state = self.compile_state(name, &marks, refuses);
            self.states.push(state);
        }

        if let Some(first) = self.declared(Namespace::State).first().copied() {
            if initial_keyword.is_none() && !self.sources.unparsed_words.contains("initial") {
                let help =
                    format!("write `state {} initial`, if sessions start there", first.name.text);
                self.error("initial-state", "no state is `initial`", first.name.span).help(help);
            }
        } else {
            let running =
                State { name: "running".into(), span: None, mark: Mark::Runs, refuses: None };
            self.states.push(running);
        }

        let state_names = self.states.iter().map(|state| state.name.clone());
        self.state_type = EnumType::new("state", state_names.collect());
        initial_state
    }

    fn compile_state(
        &mut self,
        name: &NameNode,
        marks: &[&NameNode],
        refuses: &[NameNode],
    ) -> State {
        if let Some(second) = marks.get(1) {
            self.error("repeated-clause", "a state has at most one mark", second.span);
        }
        if let Some(second) = refuses.get(1) {
            self.error("repeated-clause", "a state has at most one `refuses`", second.span);
        }

        let mark = marks.first().and_then(|mark| self.resolve_keyword("mark", mark, &Mark::NAMES));
        State {
            name: name.text.clone(),
            span: Some(name.span),
            mark: mark.unwrap_or(Mark::Runs),
            refuses: refuses.first().map(|reason| self.resolve_reason(reason)),
        }
    }

    /// Expands each group into its states. A group may name other groups, even later ones.
    fn compile_groups(&mut self) {
        let mut member_lists = Vec::new();
        let mut definitions = Vec::new();
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Group) {
            let DeclBody::Group { members } = body else { continue };
            let inner_groups =
                members.iter().filter_map(|member| self.look_up(Namespace::Group, &member.text));
            definitions.push(Definition { name, depends_on: inner_groups.collect() });
            member_lists.push(members);
        }

        self.groups = vec![Vec::new(); definitions.len()];
        for index in self.dependency_order(&definitions) {
            self.groups[index] = self.resolve_states(member_lists[index]).unwrap_or_default();
        }
    }

    /// The states that a list of states and groups stands for, each once. Returns `None` if a name
    /// is unknown, or is a group that has an error.
    pub(super) fn resolve_states(&mut self, names: &[NameNode]) -> Option<Vec<StateId>> {
        let mut states: Vec<StateId> = Vec::new();
        let mut has_error = false;
        for name in names {
            if let Some(group) = self.look_up(Namespace::Group, &name.text) {
                has_error |= self.groups[group].is_empty();
                states.extend(&self.groups[group]);
            } else if let Some(state) = self.resolve_state(name) {
                states.push(state);
            } else {
                has_error = true;
            }
        }
        if has_error {
            return None;
        }

        let mut seen = FxHashSet::default();
        states.retain(|state| seen.insert(*state));
        Some(states)
    }

    /// Finds one state, or reports that `name` is not one.
    pub(super) fn resolve_state(&mut self, name: &NameNode) -> Option<StateId> {
        if self.is_declared(Namespace::Group, &name.text) {
            let message = format!("`{}` is a group, and one state is needed here", name.text);
            self.error("type-mismatch", message, name.span);
            return None;
        }

        let state = self.state_type.index_of(&name.text).map(StateId);
        if state.is_none() {
            self.report_unknown("state", &name.text, name.span, |compiler| {
                to_strings(compiler.state_type.names().chain(compiler.names_in(Namespace::Group)))
            });
        }
        state
    }

    /// Adds the lifecycle state as the first var, then each declared var without its initial value.
    fn compile_var_types(&mut self, initial_state: StateId) {
        self.vars.push(Var {
            name: "state".into(),
            ty: Type::Enum(Arc::clone(&self.state_type)),
            initial: Value::Enum(initial_state.0),
            matchers: Vec::new(),
        });

        for Declaration { name, body } in self.declarations_to_compile(Namespace::Var) {
            let DeclBody::Var { ty, .. } = body else { continue };
            let ty = self.compile_type(ty);
            let name = name.text.clone();
            self.vars.push(Var { name, ty, initial: Value::None, matchers: Vec::new() });
        }
    }

    fn compile_initial_values(&mut self) {
        let declarations = self.declarations_to_compile(Namespace::Var);
        for (index, Declaration { name, body }) in declarations.into_iter().enumerate() {
            let DeclBody::Var { initial, .. } = body else { continue };
            let var = declared_var_id(index);
            let ty = self.vars[var.index()].ty.clone();

            self.vars[var.index()].initial = match (initial, &ty) {
                (Some(initial), _) => self.constant_value(initial, &ty).unwrap_or_default(),
                (None, Type::List(_)) => Value::empty_list(),
                (None, Type::Optional(_) | Type::Never) => Value::None,
                (None, _) => {
                    let message = format!("`{}` has no value to start from", name.text);
                    let help = format!("give it one with `= …`, or make it optional with `{ty}?`");
                    self.error("missing-clause", message, name.span).help(help);
                    Value::None
                }
            };
        }
    }
}

/// The id of the var with this index in its namespace. The lifecycle state has the id 0.
pub(super) fn declared_var_id(index: usize) -> VarId {
    VarId(index as u32 + 1)
}

fn find_predeclared_reason(name: &str) -> Option<ReasonId> {
    let index = ReasonId::PREDECLARED.iter().position(|(reason, _)| *reason == name)?;
    Some(ReasonId(index as u32))
}
