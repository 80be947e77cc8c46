//! Control flow: lists, pipelines, branches and loops.

use std::rc::Rc;

use brush_parser::ast::{self, AndOr, CompoundCommand, SeparatorOperator};

use super::argument::Shape;
use super::state::{Outcome, State, States, Variable};
use super::syntax::{Piece, Script, is_name};
use super::{ITEM_COST, Splitter};
use crate::base::value::Text;

/// The rounds of a loop that are followed exactly, before its states are joined.
const EXACT_ROUNDS: usize = 2;

impl Splitter<'_> {
    /// Follows a script in a subshell, so that nothing it changes lasts.
    pub(super) fn script(&mut self, script: &Script, state: &Rc<State>) -> Outcome {
        let items = script.tree.complete_commands.iter().flat_map(|list| &list.0);
        self.nested(|this| this.items(script, items, Rc::clone(state).into()))
    }

    fn list(&mut self, script: &Script, list: &ast::CompoundList, states: States) -> Outcome {
        self.items(script, list.0.iter(), states)
    }

    fn items<'t>(
        &mut self,
        script: &Script,
        items: impl Iterator<Item = &'t ast::CompoundListItem>,
        mut states: States,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        for ast::CompoundListItem(chain, separator) in items {
            states = outcome.states().or(&states);
            outcome = self.chain(script, chain, &states);
            if matches!(separator, SeparatorOperator::Async) {
                outcome = Outcome::either(states.clone());
            }
        }
        outcome
    }

    fn chain(&mut self, script: &Script, chain: &ast::AndOrList, states: &States) -> Outcome {
        let mut outcome = self.pipeline(script, &chain.first, states);
        for link in &chain.additional {
            let (pipeline, before) = match link {
                AndOr::And(pipeline) => (pipeline, &mut outcome.ok),
                AndOr::Or(pipeline) => (pipeline, &mut outcome.failed),
            };
            let after = self.pipeline(script, pipeline, &std::mem::take(before).or(states));
            outcome.add(after);
        }
        outcome
    }

    fn pipeline(&mut self, script: &Script, pipeline: &ast::Pipeline, states: &States) -> Outcome {
        let mut outcome = Outcome::default();
        self.own_input(|this| {
            let mut first = this.ran.len();
            for command in &pipeline.seq {
                this.feed_from(first);
                first = this.ran.len();
                outcome = Outcome::default();
                for state in states.iter() {
                    outcome.add(this.own_input(|this| this.command(script, command, state)));
                }
            }
        });
        if pipeline.seq.len() != 1 {
            // Some shells run the last stage in a subshell, and some don't.
            let mut after = outcome.states();
            after.add(states.clone());
            outcome = Outcome::either(after);
        }
        if pipeline.bang { Outcome { ok: outcome.failed, failed: outcome.ok } } else { outcome }
    }

    fn command(&mut self, script: &Script, command: &ast::Command, state: &Rc<State>) -> Outcome {
        if !self.spend(ITEM_COST + state.size() / 16) {
            return Outcome::default();
        }
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => return self.simple(script, simple, Rc::clone(state)),
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            ast::Command::Function(function) => {
                self.unknown("a function changes what later commands mean");
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(..) => return self.unsupported(state),
        };
        let mut state = Rc::clone(state);
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(script, redirect, &mut state);
        }
        let mut outcome = self.nested(|this| this.compound(script, compound, &state));
        if redirects.is_some() {
            outcome.failed.add(state.into());
        }
        outcome
    }

    fn compound(
        &mut self,
        script: &Script,
        command: &CompoundCommand,
        state: &Rc<State>,
    ) -> Outcome {
        let states = States::from(Rc::clone(state));
        match command {
            CompoundCommand::BraceGroup(group) => self.list(script, &group.list, states),
            CompoundCommand::Subshell(subshell) => {
                self.list(script, &subshell.list, states.clone());
                Outcome::either(states)
            }
            CompoundCommand::IfClause(clause) => self.branches(script, clause, states),
            CompoundCommand::CaseClause(clause) => self.cases(script, clause, Rc::clone(state)),
            CompoundCommand::ForClause(clause) => self.for_each(script, clause, Rc::clone(state)),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                Outcome::either(self.repeat(states, |this, states| {
                    let mut tested = this.list(script, &clause.0, states).states();
                    tested.add(this.body(script, &clause.1.list, tested.clone()));
                    tested
                }))
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => self.unsupported(state),
        }
    }

    fn unsupported(&mut self, state: &Rc<State>) -> Outcome {
        self.unknown("the construct is not supported");
        Outcome::either(Rc::clone(state))
    }

    fn branches(
        &mut self,
        script: &Script,
        clause: &ast::IfClauseCommand,
        states: States,
    ) -> Outcome {
        let others = clause.elses.iter().flatten().map(|arm| (arm.condition.as_ref(), &arm.body));
        let (mut outcome, mut left) = (Outcome::default(), states.clone());
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(others)
        {
            let mut entering = std::mem::take(&mut left).or(&states);
            if let Some(condition) = condition {
                Outcome { ok: entering, failed: left } = self.list(script, condition, entering);
            }
            outcome.add(self.list(script, body, entering.or(&states)));
        }
        outcome.ok.add(left);
        outcome
    }

    fn cases(
        &mut self,
        script: &Script,
        clause: &ast::CaseClauseCommand,
        mut state: Rc<State>,
    ) -> Outcome {
        let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
        for word in patterns.chain([&clause.value]) {
            self.value(&script.word(word).pieces, 0, &mut state);
        }
        let mut entering = States::from(state);
        let mut after = entering.clone();
        for case in &clause.cases {
            let Some(body) = &case.cmd else { continue };
            let left = self.list(script, body, entering.clone()).states();
            if !matches!(case.post_action, ast::CaseItemPostAction::ExitCase) {
                entering.add(left.clone());
            }
            after.add(left);
        }
        Outcome::either(after)
    }

    fn for_each(
        &mut self,
        script: &Script,
        clause: &ast::ForClauseCommand,
        mut state: Rc<State>,
    ) -> Outcome {
        let (head, body) = (script.loop_head(clause), &clause.body.list);
        if let [Piece::Calculation(expression)] = &*head.pieces {
            return Outcome::either(self.repeat(state.into(), |this, states| {
                let mut stepped =
                    this.change(&states, |this, state| this.calculate(expression, state));
                stepped.add(this.body(script, body, stepped.clone()));
                stepped
            }));
        }
        let Some(name) = head.bare().filter(|name| is_name(name)) else {
            return self.unsupported(&state);
        };
        let mut arguments = Vec::new();
        for word in clause.values.iter().flatten() {
            self.expand(script.word(word), &mut state, &mut arguments);
        }
        self.announce(script.source(head.range.clone()), "", &[Text::from(name)], &state);
        let values = arguments.into_iter().map(|argument| match argument.shape {
            Shape::Glob { pattern, .. } => Variable::Match(pattern),
            _ => argument.into_variable(&[]),
        });
        let mut values: Vec<_> = values.collect();
        if values.is_empty() {
            values.push(Variable::UNKNOWN);
        }
        let (mut states, mut left) = (States::from(state), States::default());
        for value in values {
            let round = |this: &mut Self, states: States| {
                let bound =
                    this.change(&states, |this, state| this.assign(name, value.clone(), state));
                this.body(script, body, bound).or(&states)
            };
            states = match value {
                Variable::Known(_) => round(self, states),
                _ => self.repeat(states, round),
            };
            left.add(self.jumps.clone());
        }
        states.add(left);
        Outcome::either(states)
    }

    /// The states at the end of a loop's body, or at a jump out of it.
    fn body(&mut self, script: &Script, body: &ast::CompoundList, states: States) -> States {
        let outer = std::mem::take(&mut self.jumps);
        let mut after = self.list(script, body, states).states();
        after.add(self.jumps.clone());
        // A jump may leave several loops at once.
        self.jumps.add(outer);
        after
    }

    /// The states after any number of rounds.
    fn repeat(
        &mut self,
        mut states: States,
        round: impl Fn(&mut Self, States) -> States,
    ) -> States {
        for count in 1.. {
            let before = states.clone();
            states.add(round(self, before.clone()));
            if count > EXACT_ROUNDS {
                states.join();
            }
            if states == before || self.fuel == 0 {
                break;
            }
        }
        states
    }

    fn change(&mut self, states: &States, edit: impl Fn(&mut Self, &mut Rc<State>)) -> States {
        let mut changed = States::default();
        for mut state in states.iter().cloned() {
            edit(self, &mut state);
            changed.add(state.into());
        }
        changed
    }
}
