//! Follows a script's lists, pipelines, branches and loops.
//!
//! No condition is evaluated: every command is assumed able both to succeed and to fail. Each
//! method takes the states in which a construct can start, and returns those in which it can end.

use std::mem;
use std::rc::Rc;

use super::argument::ArgShape;
use super::state::{ExitStates, ShellState, ShellStates, VariableValue};
use super::syntax::tree::{
    AndOr, AndOrList, CaseArm, CommandList, CompoundCommand, IfBranch, PipedCommand, Pipeline,
    Script, ShellWord,
};
use super::syntax::{ShellSyntaxError, is_variable_name};
use super::{CommandSplitter, ITEM_COST};
use crate::base::value::Text;
use crate::engine::parts::Part;

/// The number of iterations of a loop that are followed exactly, before its states are merged.
const EXACT_ITERATIONS: usize = 2;

impl CommandSplitter<'_> {
    /// Follows a script that runs in a subshell, so that nothing it changes lasts.
    pub(super) fn follow_script(&mut self, script: &Script, state: &Rc<ShellState>) {
        self.nested(|this| this.follow_list(script, &script.commands, Rc::clone(state).into()));
    }

    fn follow_list(
        &mut self,
        script: &Script,
        list: &CommandList,
        mut states: ShellStates,
    ) -> ExitStates {
        let mut exit = ExitStates::default();
        for and_or in list {
            states = exit.into_all().or_if_unreachable(&states);
            exit = self.follow_and_or(script, and_or, &states);

            // A background command runs in a subshell, so its changes are lost.
            if and_or.in_background {
                exit = ExitStates::on_success_or_failure(states.clone());
            }
        }
        exit
    }

    fn follow_and_or(
        &mut self,
        script: &Script,
        list: &AndOrList,
        states: &ShellStates,
    ) -> ExitStates {
        let mut exit = self.follow_pipeline(script, &list.first, states);
        for (operator, pipeline) in &list.later {
            // The states of one exit status enter the pipeline, and those of the other skip it.
            let entering = match operator {
                AndOr::And => mem::take(&mut exit.succeeded),
                AndOr::Or => mem::take(&mut exit.failed),
            };
            exit.extend(self.follow_pipeline(
                script,
                pipeline,
                &entering.or_if_unreachable(states),
            ));
        }
        exit
    }

    fn follow_pipeline(
        &mut self,
        script: &Script,
        pipeline: &Pipeline,
        states: &ShellStates,
    ) -> ExitStates {
        let mut exit =
            self.with_scoped_feeders(|this| this.follow_stages(script, pipeline, states));

        if pipeline.stages.len() != 1 {
            // Some shells run the last stage in a subshell, so its changes may or may not last.
            let mut after = exit.into_all();
            after.extend(states.clone());
            exit = ExitStates::on_success_or_failure(after);
        }
        if pipeline.is_negated {
            mem::swap(&mut exit.succeeded, &mut exit.failed);
        }
        exit
    }

    /// Follows each stage of a pipeline from the same `states`, and returns how the last one ends.
    fn follow_stages(
        &mut self,
        script: &Script,
        pipeline: &Pipeline,
        states: &ShellStates,
    ) -> ExitStates {
        let mut exit = ExitStates::default();
        let mut first_program = self.programs_run.len();

        for stage in &pipeline.stages {
            // The programs of the previous stage feed this stage and all later ones.
            self.add_feeders_from(first_program);
            first_program = self.programs_run.len();

            exit = ExitStates::default();
            for state in states.iter() {
                exit.extend(
                    self.with_scoped_feeders(|this| this.follow_stage(script, stage, state)),
                );
            }
        }
        exit
    }

    fn follow_stage(
        &mut self,
        script: &Script,
        stage: &PipedCommand,
        state: &Rc<ShellState>,
    ) -> ExitStates {
        if !self.spend(ITEM_COST + state.size() / 16) {
            return ExitStates::default();
        }

        let mut state = Rc::clone(state);
        let compound = match stage {
            PipedCommand::Simple(command) => return self.follow_simple(script, command, state),
            PipedCommand::Compound(compound) => compound,
            PipedCommand::Function(body) => {
                // The body is still followed once, in case it does something that is forbidden.
                self.add_unknown("a function changes what later commands mean");
                body
            }
        };

        for redirect in &compound.redirects {
            self.follow_redirect(redirect, &mut state);
        }
        let mut exit =
            self.nested(|this| this.follow_compound(script, &compound.command, Rc::clone(&state)));

        // If a redirect fails, the command doesn't run at all.
        if !compound.redirects.is_empty() {
            exit.failed.extend(state.into());
        }
        exit
    }

    fn follow_compound(
        &mut self,
        script: &Script,
        command: &CompoundCommand,
        state: Rc<ShellState>,
    ) -> ExitStates {
        let after = match command {
            CompoundCommand::Group(list) => return self.follow_list(script, list, state.into()),
            CompoundCommand::If(branches) => return self.follow_if(script, branches, state.into()),
            CompoundCommand::Subshell(list) => {
                self.follow_list(script, list, Rc::clone(&state).into());
                state.into()
            }
            CompoundCommand::Case { subject, arms } => {
                self.follow_case(script, subject, arms, state)
            }
            CompoundCommand::For { variable, values, body } => {
                self.follow_for(script, variable, values, body, state)
            }
            CompoundCommand::ArithmeticFor { expressions, body } => {
                self.follow_loop(state.into(), |this, states| {
                    let tested = this.update_states(&states, |this, state| {
                        this.follow_arithmetic(expressions, state);
                    });
                    this.follow_optional_body(script, body, tested)
                })
            }
            CompoundCommand::While { condition, body } => {
                self.follow_loop(state.into(), |this, states| {
                    let tested = this.follow_list(script, condition, states).into_all();
                    this.follow_optional_body(script, body, tested)
                })
            }
        };
        ExitStates::on_success_or_failure(after)
    }

    fn follow_if(
        &mut self,
        script: &Script,
        branches: &[IfBranch],
        states: ShellStates,
    ) -> ExitStates {
        let mut exit = ExitStates::default();
        // The states in which every condition so far has failed.
        let mut unmatched = states.clone();

        for branch in branches {
            let mut entering = mem::take(&mut unmatched).or_if_unreachable(&states);
            if let Some(condition) = &branch.condition {
                let tested = self.follow_list(script, condition, entering);
                entering = tested.succeeded;
                unmatched = tested.failed;
            }
            exit.extend(self.follow_list(
                script,
                &branch.body,
                entering.or_if_unreachable(&states),
            ));
        }

        // An `if` that takes no branch succeeds.
        exit.succeeded.extend(unmatched);
        exit
    }

    fn follow_case(
        &mut self,
        script: &Script,
        subject: &ShellWord,
        arms: &[CaseArm],
        mut state: Rc<ShellState>,
    ) -> ShellStates {
        // The words are expanded only for the commands that they may run. Any arm may match.
        let patterns = arms.iter().flat_map(|arm| &arm.patterns);
        for word in patterns.chain([subject]) {
            self.expand_unsplit(word, &mut state);
        }

        let mut entering = ShellStates::from(state);
        let mut after = entering.clone();
        for arm in arms.iter().filter(|arm| !arm.body.is_empty()) {
            let after_arm = self.follow_list(script, &arm.body, entering.clone()).into_all();
            if arm.falls_through {
                entering.extend(after_arm.clone());
            }
            after.extend(after_arm);
        }
        after
    }

    fn follow_for(
        &mut self,
        script: &Script,
        variable: &ShellWord,
        words: &[ShellWord],
        body: &CommandList,
        mut state: Rc<ShellState>,
    ) -> ShellStates {
        let Some(name) = variable.as_unquoted().filter(|name| is_variable_name(name)) else {
            self.add_part(Part::from_error(ShellSyntaxError::UnsupportedConstruct));
            return state.into();
        };
        let values = self.expand_loop_values(words, &mut state);
        self.add_shell_step(script.text(&variable.range), "", &[Text::from(name)], &state);

        let mut states = ShellStates::from(state);
        let mut early_exits = ShellStates::default();
        for value in values {
            let iteration = |this: &mut Self, states: ShellStates| {
                let assigned = this
                    .update_states(&states, |this, state| this.assign(name, value.clone(), state));
                this.follow_loop_body(script, body, assigned).or_if_unreachable(&states)
            };

            // A known value makes exactly one iteration. A glob can make any number.
            states = match value {
                VariableValue::Known(_) => iteration(self, states),
                _ => self.follow_loop(states, iteration),
            };
            early_exits.extend(self.loop_exits.clone());
        }

        states.extend(early_exits);
        states
    }

    /// Returns the values that the variable of a `for` loop takes. There is at least one, so that
    /// the body is always judged.
    fn expand_loop_values(
        &mut self,
        words: &[ShellWord],
        state: &mut Rc<ShellState>,
    ) -> Vec<VariableValue> {
        let mut arguments = Vec::new();
        for word in words {
            self.expand_word(word, state, &mut arguments);
        }
        if arguments.is_empty() {
            return vec![VariableValue::UNKNOWN];
        }

        let values = arguments.into_iter().map(|argument| match argument.shape {
            ArgShape::Glob { pattern, .. } => VariableValue::GlobMatch(pattern),
            _ => argument.into_variable_value(&[]),
        });
        values.collect()
    }

    /// Returns the states after any number of iterations, including none.
    ///
    /// This is a fixed-point computation: iterations are added until they bring no new state. After
    /// the first few, the states are merged, which is known as widening. A merge can only forget,
    /// and a state has only so much to forget, so the computation ends.
    fn follow_loop(
        &mut self,
        mut states: ShellStates,
        iteration: impl Fn(&mut Self, ShellStates) -> ShellStates,
    ) -> ShellStates {
        for count in 1.. {
            let before = states.clone();
            states.extend(iteration(self, before.clone()));
            if count > EXACT_ITERATIONS {
                states.merge_all();
            }

            if states == before || self.is_out_of_budget() {
                break;
            }
        }
        states
    }

    /// Returns the states after a loop's test has either skipped the body or run it once.
    fn follow_optional_body(
        &mut self,
        script: &Script,
        body: &CommandList,
        mut states: ShellStates,
    ) -> ShellStates {
        states.extend(self.follow_loop_body(script, body, states.clone()));
        states
    }

    /// Returns the states at the end of a loop's body, and at each `break` or `continue` in it.
    fn follow_loop_body(
        &mut self,
        script: &Script,
        body: &CommandList,
        states: ShellStates,
    ) -> ShellStates {
        let outer_exits = mem::take(&mut self.loop_exits);
        let mut after = self.follow_list(script, body, states).into_all();
        after.extend(self.loop_exits.clone());

        // `break 2` leaves several loops at once, so this loop's exits count for the outer one too.
        self.loop_exits.extend(outer_exits);
        after
    }

    /// Applies `update` to a copy of each state.
    fn update_states(
        &mut self,
        states: &ShellStates,
        update: impl Fn(&mut Self, &mut Rc<ShellState>),
    ) -> ShellStates {
        let mut updated = ShellStates::default();
        for mut state in states.iter().cloned() {
            update(self, &mut state);
            updated.extend(state.into());
        }
        updated
    }
}
