//! Ops and trips. Each op gets an answer for every state, or the policy does not compile.

use std::sync::Arc;

use super::expr::Context;
use super::{Compiler, Space};
use crate::base::value::{Text, Type};
use crate::engine::policy::{
    Action, Effect, Landing, Mark, OpClass, OpDefinition, OpId, OpTableCell, Otherwise, ReasonId,
    RefuseClause, RoleId, RoleSet, RuleTarget, StateId, Transition, Trip, VarId,
};
use crate::engine::syntax::tree::{self, Body, Clause, Name};
use crate::topology::Level;

/// The clauses that an op has at most once.
#[derive(Default)]
struct Singles<'a> {
    needs: Option<&'a Name>,
    at: Option<&'a Name>,
    witness: Option<&'a Name>,
    does: Option<&'a Name>,
}

/// What an op's clauses say of each state.
struct Answers {
    guarded: Vec<Vec<u32>>,
    accepted: Vec<Option<u32>>,
    other: Vec<Option<Otherwise>>,
    /// Whether every state that they name is known.
    complete: bool,
}

impl Compiler<'_> {
    pub(super) fn ops(&mut self) -> Vec<OpDefinition> {
        let written = self.each(Space::Op).filter_map(|(name, body)| {
            if let Body::Op(op) = body { Some((name, op)) } else { None }
        });
        written.zip((0..).map(OpId)).map(|((name, op), id)| self.op(id, name, op)).collect()
    }

    fn op(&mut self, id: OpId, name: &Name, written: &tree::Op) -> OpDefinition {
        let parameters = self.record(&written.parameters);
        let shared = Arc::new(parameters.clone());
        self.op_parameters.push(Arc::clone(&shared));
        let context = &mut Context {
            request: true,
            parameters: [(RuleTarget::Op(id), shared)].into(),
            ..Context::of_session("an op")
        };
        let count = self.states.len();
        let mut answers = Answers {
            guarded: vec![Vec::new(); count],
            accepted: vec![None; count],
            other: vec![None; count],
            complete: true,
        };
        let (mut transitions, mut refusals, mut effects, mut provides) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut singles, mut cascades) = (Singles::default(), false);
        for (span, clause) in &written.clauses {
            match clause {
                Clause::Needs(value) => self.once(&mut singles.needs, value, "needs"),
                Clause::At(value) => self.once(&mut singles.at, value, "at"),
                Clause::Witness(value) => self.once(&mut singles.witness, value, "witness"),
                Clause::Does(value) => self.once(&mut singles.does, value, "does"),
                Clause::Cascades => cascades = true,
                Clause::Provides(levels) => provides.extend(self.kill_levels(levels)),
                Clause::Effect(effect) => effects.push(self.effect(effect, context)),
                Clause::Noop(states) => self.answer(&mut answers, states, Otherwise::Noop(*span)),
                Clause::RefuseIn(reason, states) => {
                    let refusal = Otherwise::Refuse(self.reason(reason), Some(*span));
                    self.answer(&mut answers, states, refusal);
                }
                Clause::RefuseWhen(reason, when) => {
                    refusals.push(RefuseClause {
                        span: *span,
                        reason: self.reason(reason),
                        when: self.condition(when, context),
                    });
                }
                Clause::From { states, to, when } => {
                    let when = when.as_ref().map(|when| self.condition(when, context));
                    let (from, complete) = self.state_list(states);
                    let transition = Transition {
                        span: *span,
                        from,
                        to: to.as_ref().and_then(|to| self.state(to)),
                        when,
                    };
                    answers.complete &= complete;
                    self.accept(&mut answers, &transition, transitions.len() as u32);
                    transitions.push(transition);
                }
            }
        }
        // Changes are kept in this order, so each then goes to the end.
        effects.sort_by_key(|effect| effect.var);
        let sets_twice =
            effects.windows(2).any(|two| two[0].var == two[1].var && !(two[0].adds && two[1].adds));
        OpDefinition {
            name: name.text.clone(),
            span: name.span,
            description: written.description.as_ref().map(|description| description.text.clone()),
            parameters,
            needs: singles.needs.map(|needs| needs.text.clone()).unwrap_or_default(),
            senders: self.senders(name, singles.needs),
            delivery: self.delivery(&singles),
            rules: Vec::new(),
            table: self.table(name, answers),
            transitions,
            refusals,
            effects_can_fail: sets_twice
                || effects.iter().flat_map(Effect::expressions).any(|expr| expr.can_fail()),
            effects,
            cascades,
            provides,
            class: OpClass::default(),
            does: singles.does.and_then(|does| {
                self.keyword("action", does, &Action::ALL.map(|it| (it.name(), it)))
            }),
        }
    }

    fn once<'n>(&mut self, slot: &mut Option<&'n Name>, value: &'n Name, keyword: &str) {
        if let Some(first) = slot.replace(value) {
            let first = self.place(first.span);
            self.error("repeated-clause", format!("an op has one `{keyword}`"), value.span)
                .related(first, "this is the first");
        }
    }

    pub(super) fn kill_levels(&mut self, names: &[Name]) -> Vec<Level> {
        names
            .iter()
            .filter_map(|name| {
                self.keyword("kill level", name, &Level::ALL.map(|level| (level.name(), level)))
            })
            .collect()
    }

    fn senders(&mut self, op: &Name, needs: Option<&Name>) -> RoleSet {
        let Some(needs) = needs else {
            let message = format!("`{}` does not say who may send it", op.text);
            self.error("missing-clause", message, op.span)
                .help("add `needs CAPABILITY`, and give that to a role with `can`");
            return RoleSet::default();
        };
        let able: Vec<u32> = (0..)
            .zip(&self.roles)
            .filter(|(_, role)| role.capabilities.contains(&needs.text))
            .map(|(id, _)| id)
            .collect();
        if able.is_empty() {
            self.unknown::<()>("role with the capability", &needs.text, needs.span, |it| {
                let mut known: Vec<String> = it
                    .roles
                    .iter()
                    .flat_map(|role| &role.capabilities)
                    .map(ToString::to_string)
                    .collect();
                known.sort();
                known.dedup();
                known
            });
        }
        able.into_iter().chain([self.roles.len() as u32]).map(RoleId).collect()
    }

    fn delivery(&mut self, singles: &Singles<'_>) -> Option<(Landing, Text)> {
        match (singles.at, singles.witness) {
            (Some(at), Some(witness)) => {
                let landings = Landing::ALL.map(|it| (it.name(), it));
                return Some((self.keyword("landing", at, &landings)?, witness.text.clone()));
            }
            (Some(at), None) => self.error("missing-clause", "an op that the loop takes needs a `witness`", at.span),
            (None, Some(witness)) => self.error("missing-clause", "an op with a witness needs an `at`", witness.span),
            (None, None) => return None,
        }
        .help("write both, as in `at next_turn witness parked`, or neither if the engine completes the op");
        None
    }

    fn accept(&mut self, answers: &mut Answers, transition: &Transition, place: u32) {
        for state in &transition.from {
            if self.states[state.index()].mark == Mark::Final
                && transition.to.is_some_and(|to| to != *state)
            {
                let message = format!(
                    "`{}` is final, so no op may leave it",
                    self.states[state.index()].name
                );
                self.error("leaves-final", message, transition.span);
            }
            match (answers.accepted[state.index()], &transition.when) {
                (Some(_), _) => {}
                (None, Some(_)) => answers.guarded[state.index()].push(place),
                (None, None) => answers.accepted[state.index()] = Some(place),
            }
        }
    }

    /// Records a `noop in` or a `refuse … in`. A no-op goes before a refusal, and otherwise the first.
    fn answer(&mut self, answers: &mut Answers, states: &[Name], answer: Otherwise) {
        let (states, complete) = self.state_list(states);
        answers.complete &= complete;
        for state in states {
            let slot = &mut answers.other[state.index()];
            if matches!(
                (&slot, answer),
                (None, _) | (Some(Otherwise::Refuse(..)), Otherwise::Noop(_))
            ) {
                *slot = Some(answer);
            }
        }
    }

    fn table(&mut self, op: &Name, answers: Answers) -> Vec<OpTableCell> {
        let mut unanswered = Vec::new();
        let cell = |(guarded, state): (Vec<u32>, usize)| {
            let by_state = self.states[state].refuses.map(|reason| Otherwise::Refuse(reason, None));
            let otherwise = answers.accepted[state]
                .map(Otherwise::Accept)
                .or(answers.other[state])
                .or(by_state);
            unanswered.extend(
                otherwise.is_none().then_some((StateId(state as u32), !guarded.is_empty())),
            );
            OpTableCell {
                guarded: guarded.into(),
                otherwise: otherwise.unwrap_or(Otherwise::Refuse(ReasonId::REFUSED, None)),
            }
        };
        let table = answers.guarded.into_iter().zip(0..).map(cell).collect();
        if !unanswered.is_empty() && answers.complete && !self.sources.lost_words.contains("state")
        {
            let names: Vec<&str> = unanswered
                .iter()
                .map(|(state, _)| self.states[state.index()].name.as_str())
                .collect();
            let guarded = if unanswered.iter().any(|(_, guarded)| *guarded) {
                "a `from` with `when` may not fit, so "
            } else {
                ""
            };
            let help = format!(
                "{guarded}add `from`, `noop in` or `refuse REASON in {}`, or give the state a `refuses`",
                names[0]
            );
            let message = format!("`{}` has no answer in `{}`", op.text, names.join("`, `"));
            self.error("not-exhaustive", message, op.span).help(help);
        }
        table
    }

    pub(super) fn effect(&mut self, written: &tree::Effect, context: &mut Context) -> Effect {
        let place = if written.var.text == "state" {
            self.error("type-mismatch", "`state` is not a var", written.var.span)
                .help("an op changes it with `from … to …`");
            None
        } else {
            self.require(Space::Var, &written.var)
        };
        let var = place.map_or(VarId::STATE, |place| VarId(place as u32 + 1));
        let ty = match (place.map(|_| self.vars[var.index()].ty.clone()), written.adds) {
            (Some(ty), false) => ty,
            (Some(Type::List(item)), true) => (*item).clone(),
            (None | Some(Type::Never), _) => Type::Never,
            (Some(ty), true) => {
                self.error(
                    "type-mismatch",
                    format!("`add` needs a list, and `{}` is `{ty}`", written.var.text),
                    written.var.span,
                );
                Type::Never
            }
        };
        let when = written.when.as_ref().map(|when| self.condition(when, context));
        let value = context.given(written.when.as_ref(), true, |context| {
            self.expect(&written.value, &ty, context)
        });
        Effect { var, adds: written.adds, value, when }
    }

    pub(super) fn trips(&mut self) -> Vec<Trip> {
        let all = self.each(Space::Trip);
        let trip = |(name, body): (&Name, &Body)| {
            let Body::Trip(written) = body else { return None };
            let context = &mut Context::of_session("a trip");
            let (reason, when) =
                (self.reason(&written.reason), self.condition(&written.when, context));
            let op = self.require(Space::Op, &written.op)?;
            let parameters = Arc::clone(&self.op_parameters[op]);
            let arguments = context.given(Some(&written.when), true, |context| {
                self.named_values(
                    &written.arguments,
                    &parameters,
                    ("argument", written.op.span),
                    context,
                )
            });
            Some(Trip {
                name: name.text.clone(),
                span: name.span,
                op: OpId(op as u32),
                arguments,
                reason,
                when,
            })
        };
        all.filter_map(trip).collect()
    }
}
