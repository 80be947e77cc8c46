//! Compiles `op` declarations.
//!
//! An op's clauses may come in any order. They are first gathered into [`OpClauses`], and then
//! checked for what is missing. `op_table.rs` works out the op's answer in each state.

use std::sync::Arc;

use super::Compiler;
use super::context::ExprContext;
use super::namespaces::{Namespace, to_strings};
use super::op_table::OpTableBuilder;
use crate::base::value::Text;
use crate::engine::policy::{
    Action, Effect, Expr, Landing, OpClass, OpDefinition, OpId, RefuseClause, RoleId, RoleSet,
    RuleTarget, Transition, UnguardedAnswer,
};
use crate::engine::syntax::tree::{
    ClauseKind, ClauseNode, DeclBody, Declaration, NameNode, OpDecl,
};
use crate::topology::KillLevel;

/// The clauses of one op, sorted by kind.
#[derive(Default)]
struct OpClauses<'a> {
    needs: Option<&'a NameNode>,
    at: Option<&'a NameNode>,
    witness: Option<&'a NameNode>,
    does: Option<&'a NameNode>,
    cascades: bool,
    provides: Vec<KillLevel>,
    transitions: Vec<Transition>,
    refusals: Vec<RefuseClause>,
    effects: Vec<Effect>,
}

impl Compiler<'_> {
    pub(super) fn compile_ops(&mut self) -> Vec<OpDefinition> {
        let mut ops = Vec::new();
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Op) {
            let DeclBody::Op(decl) = body else { continue };
            let id = OpId(ops.len() as u32);
            ops.push(self.compile_op(id, name, decl));
        }
        ops
    }

    fn compile_op(&mut self, id: OpId, name: &NameNode, decl: &OpDecl) -> OpDefinition {
        let parameters = self.compile_record_type(&decl.parameters);
        let shared_parameters = Arc::new(parameters.clone());
        self.op_parameters.push(Arc::clone(&shared_parameters));

        let mut context = ExprContext {
            has_request: true,
            parameters: [(RuleTarget::Op(id), shared_parameters)].into(),
            ..ExprContext::for_session("an op")
        };
        let mut clauses = OpClauses::default();
        let mut table = OpTableBuilder::new(self.states.len());
        for clause in &decl.clauses {
            self.add_clause(clause, &mut clauses, &mut table, &mut context);
        }

        // The evaluator keeps an op's changes sorted by var. With the effects in that order too,
        // each new change goes at the end.
        clauses.effects.sort_by_key(|effect| effect.var);

        let senders = self.compile_senders(name, clauses.needs);
        let delivery = self.compile_delivery(&clauses);
        let table = self.finish_op_table(name, table);
        let actions = Action::ALL.map(|action| (action.name(), action));
        let does = clauses.does.and_then(|does| self.resolve_keyword("action", does, &actions));

        OpDefinition {
            name: name.text.clone(),
            span: name.span,
            description: decl.description.as_ref().map(|description| description.text.clone()),
            parameters,
            needs: clauses.needs.map(|needs| needs.text.clone()).unwrap_or_default(),
            senders,
            delivery,
            table,
            transitions: clauses.transitions,
            refusals: clauses.refusals,
            effects_can_fail: effects_can_fail(&clauses.effects),
            effects: clauses.effects,
            cascades: clauses.cascades,
            provides: clauses.provides,
            does,
            // These two are filled in once the rules have been compiled.
            rules: Vec::new(),
            class: OpClass::default(),
        }
    }

    fn add_clause<'n>(
        &mut self,
        clause: &'n ClauseNode,
        clauses: &mut OpClauses<'n>,
        table: &mut OpTableBuilder,
        context: &mut ExprContext,
    ) {
        let span = clause.span;

        match &clause.kind {
            ClauseKind::Needs(name) => self.set_once(&mut clauses.needs, name, "needs"),
            ClauseKind::At(name) => self.set_once(&mut clauses.at, name, "at"),
            ClauseKind::Witness(name) => self.set_once(&mut clauses.witness, name, "witness"),
            ClauseKind::Does(name) => self.set_once(&mut clauses.does, name, "does"),
            ClauseKind::Cascades => clauses.cascades = true,
            ClauseKind::Provides(levels) => {
                clauses.provides.extend(self.resolve_kill_levels(levels))
            }
            ClauseKind::Effect(effect) => {
                clauses.effects.push(self.compile_effect(effect, context))
            }
            ClauseKind::Noop { states } => {
                let states = self.resolve_clause_states(states, table);
                table.add_noop_or_refusal(&states, UnguardedAnswer::Noop(span));
            }
            ClauseKind::RefuseIn { reason, states } => {
                let reason = self.resolve_reason(reason);
                let states = self.resolve_clause_states(states, table);
                table.add_noop_or_refusal(&states, UnguardedAnswer::Refuse(reason, Some(span)));
            }
            ClauseKind::RefuseWhen { reason, when } => {
                let reason = self.resolve_reason(reason);
                let when = self.check_condition(when, context);
                clauses.refusals.push(RefuseClause { span, reason, when });
            }
            ClauseKind::From { states, to, when } => {
                let when = when.as_ref().map(|when| self.check_condition(when, context));
                let from = self.resolve_clause_states(states, table);
                let to = to.as_ref().and_then(|to| self.resolve_state(to));
                let transition = Transition { span, from, to, when };

                self.check_leaves_no_final_state(&transition);
                table.add_transition(&transition, clauses.transitions.len() as u32);
                clauses.transitions.push(transition);
            }
        }
    }

    /// Stores the `name` after a `keyword` that an op may have only once.
    fn set_once<'n>(&mut self, slot: &mut Option<&'n NameNode>, name: &'n NameNode, keyword: &str) {
        if let Some(earlier) = slot.replace(name) {
            let earlier = self.sources.source_span(earlier.span);
            self.error("repeated-clause", format!("an op has one `{keyword}`"), name.span)
                .related(earlier, "this is the first");
        }
    }

    fn check_leaves_no_final_state(&mut self, transition: &Transition) {
        let Some(to) = transition.to else { return };
        for &from in &transition.from {
            let state = &self.states[from.index()];
            if state.mark.has_ended() && to != from {
                let message = format!("`{}` is final, so no op may leave it", state.name);
                self.error("leaves-final", message, transition.span);
            }
        }
    }

    /// Finds kill levels such as `hard_stop`. An unknown one is reported and left out.
    pub(super) fn resolve_kill_levels(&mut self, names: &[NameNode]) -> Vec<KillLevel> {
        let levels = KillLevel::ALL.map(|level| (level.name(), level));
        names.iter().filter_map(|name| self.resolve_keyword("kill level", name, &levels)).collect()
    }

    /// The roles that have the capability which `op` needs, and `engine`, which needs none.
    fn compile_senders(&mut self, op: &NameNode, needs: Option<&NameNode>) -> RoleSet {
        let Some(capability) = needs else {
            let message = format!("`{}` does not say who may send it", op.text);
            self.error("missing-clause", message, op.span)
                .help("add `needs CAPABILITY`, and give that to a role with `can`");
            return RoleSet::default();
        };

        let mut senders = Vec::new();
        for (role, id) in self.roles.iter().zip(0..) {
            if role.capabilities.contains(&capability.text) {
                senders.push(RoleId(id));
            }
        }
        if senders.is_empty() {
            let noun = "role with the capability";
            self.report_unknown(noun, &capability.text, capability.span, Self::all_capabilities);
        }

        let engine = RoleId(self.roles.len() as u32);
        senders.into_iter().chain([engine]).collect()
    }

    /// The capabilities of all the roles, sorted, each once.
    fn all_capabilities(&self) -> Vec<String> {
        let capabilities = self.roles.iter().flat_map(|role| &role.capabilities);
        let mut capabilities = to_strings(capabilities.map(Text::as_str));
        capabilities.sort();
        capabilities.dedup();
        capabilities
    }

    /// Compiles `at LANDING witness NAME`. An op has both clauses or neither.
    fn compile_delivery(&mut self, clauses: &OpClauses<'_>) -> Option<(Landing, Text)> {
        const HELP: &str = "write both, as in `at next_turn witness parked`, or neither if the engine completes the op";

        match (clauses.at, clauses.witness) {
            (Some(at), Some(witness)) => {
                let landings = Landing::ALL.map(|landing| (landing.name(), landing));
                let landing = self.resolve_keyword("landing", at, &landings)?;
                return Some((landing, witness.text.clone()));
            }
            (Some(at), None) => {
                let message = "an op that the loop takes needs a `witness`";
                self.error("missing-clause", message, at.span).help(HELP);
            }
            (None, Some(witness)) => {
                let message = "an op with a witness needs an `at`";
                self.error("missing-clause", message, witness.span).help(HELP);
            }
            (None, None) => {}
        }
        None
    }
}

/// Whether effects, sorted by var, could give one var two values or fail in an expression.
fn effects_can_fail(effects: &[Effect]) -> bool {
    let can_conflict =
        |first: &Effect, second: &Effect| first.var == second.var && !(first.adds && second.adds);

    effects.windows(2).any(|pair| can_conflict(&pair[0], &pair[1]))
        || effects.iter().flat_map(Effect::expressions).any(Expr::can_fail)
}
