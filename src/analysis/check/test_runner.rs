//! Runs a policy's `test` blocks through the real evaluator, as `opgate test` does.
//!
//! Each test starts from a new session and runs its steps in order. A step sets values with
//! `given`, asserts a condition with `expect`, or sends a request and may name the verdict that it
//! expects. The test stops at the first step that goes wrong.

use serde::Serialize;

use super::Remedy;
use crate::analysis::solver::{EXAMPLE_CWD, EXAMPLE_HOME};
use crate::base::diagnostic::{Diagnostic, Position, Span};
use crate::base::value::{Truth, Value};
use crate::engine::eval::{
    ConcreteOracle, Decision, EvalScope, FiredTrip, NamedValues, Request, Session, show_values,
};
use crate::engine::policy::{
    Expr, Fact, GivenTarget, Policy, PolicyTest, StateId, TestRequest, TestStep, Verdict,
};

/// The result of one `test`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// Where the test stands in the source.
    #[serde(flatten)]
    pub position: Position,
    /// Whether every assertion held.
    pub ok: bool,
    /// The first step that went wrong, after which the test stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Diagnostic>,
}

/// Something that happened during a test. Coverage is measured from these.
pub(super) enum TestEvent<'a> {
    /// A request was judged in `session`, and is about to be applied.
    Request { session: &'a Session, request: &'a Request, decision: Decision },
    /// Trips fired, starting in the state `state_before`.
    Trips { state_before: StateId, fired: &'a [FiredTrip] },
}

impl Policy {
    /// Runs each `test`, in the order of the source.
    pub fn run_tests(&self) -> Vec<TestResult> {
        self.run_tests_observed(&mut |_| {})
    }

    /// Runs each `test`, and tells `observer` of every request and trip.
    pub(super) fn run_tests_observed(
        &self,
        observer: &mut dyn FnMut(TestEvent<'_>),
    ) -> Vec<TestResult> {
        self.tests.iter().map(|test| TestRun::new(self, observer).run(test)).collect()
    }
}

/// One test in progress, with all that its `given` steps can set.
struct TestRun<'a> {
    policy: &'a Policy,
    session: Session,
    cwd: String,
    home: String,
    sender_name: String,
    sender_groups: Vec<String>,
    observer: &'a mut dyn FnMut(TestEvent<'_>),
}

impl<'a> TestRun<'a> {
    fn new(policy: &'a Policy, observer: &'a mut dyn FnMut(TestEvent<'_>)) -> Self {
        Self {
            policy,
            session: policy.blank_session(),
            cwd: EXAMPLE_CWD.to_owned(),
            home: EXAMPLE_HOME.to_owned(),
            sender_name: String::new(),
            sender_groups: Vec::new(),
            observer,
        }
    }

    fn run(mut self, test: &PolicyTest) -> TestResult {
        self.fire_trips();
        let failure = test.steps.iter().find_map(|step| self.run_step(step));
        TestResult {
            name: test.name.to_string(),
            position: self.policy.position(test.span),
            ok: failure.is_none(),
            failure,
        }
    }

    /// Runs one step, and returns what went wrong, if anything did.
    fn run_step(&mut self, step: &TestStep) -> Option<Diagnostic> {
        match step {
            TestStep::Given(settings) => {
                for (target, value) in settings {
                    self.set(*target, value);
                }
                self.fire_trips();
                None
            }
            TestStep::Expect(span, condition) => self.check_condition(*span, condition),
            TestStep::Request(request) => self.send(request),
        }
    }

    fn fire_trips(&mut self) {
        let state_before = self.session.state_id();
        let fired = self.policy.run_trips(&mut self.session);
        (self.observer)(TestEvent::Trips { state_before, fired: &fired });
    }

    fn set(&mut self, target: GivenTarget, value: &Value) {
        let to_text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match target {
            GivenTarget::Var(var) => self.session.vars[var.index()] = value.clone(),
            GivenTarget::Fact(Fact::SenderName) => self.sender_name = to_text(value),
            GivenTarget::Fact(Fact::SenderGroups) => {
                self.sender_groups = value.items().iter().map(to_text).collect();
            }
            GivenTarget::Fact(fact) => self.session.set_fact(fact, value),
            GivenTarget::Cwd => self.cwd = to_text(value),
            GivenTarget::Home => self.home = to_text(value),
        }
    }

    /// Runs an `expect` step.
    fn check_condition(&self, span: Span, condition: &Expr) -> Option<Diagnostic> {
        // The condition may hold relative paths, so it needs a request that gives `cwd` and `home`.
        let request = self.policy.op("").cwd(&self.cwd).home(&self.home).build();
        let oracle = ConcreteOracle::default();
        let scope = EvalScope::new(&self.session, &request, &oracle);
        let message = match scope.truth(condition) {
            Ok(Truth::True) => return None,
            Ok(_) => "this does not hold".to_owned(),
            Err(error) => format!("this can't be evaluated: {error}"),
        };

        let mut failure = self.failure(message, span);
        let mut values = NamedValues::new();
        self.policy.collect_values_read(&scope, condition, &mut values);
        if !values.is_empty() {
            failure.help = Some(format!("here {}", show_values(&values)));
        }
        Some(failure)
    }

    /// Runs a step that sends an op or calls a tool.
    fn send(&mut self, step: &TestRequest) -> Option<Diagnostic> {
        let policy = self.policy;
        let builder = if step.is_op { policy.op(&step.name) } else { policy.call(&step.name) };
        let request = builder
            .role(&step.role)
            .args(&step.arguments)
            .cwd(&self.cwd)
            .home(&self.home)
            .sender(&self.sender_name, &self.sender_groups)
            .build();

        // A failure is explained from the session as it is before the request, so the request is
        // judged first and applied afterwards. To keep a copy of the session would be slower, since
        // each `add` would then have to copy its list.
        let decision = policy.decide(&self.session, &request);
        (self.observer)(TestEvent::Request { session: &self.session, request: &request, decision });
        let failure = self.check_decision(step, &request, decision);

        let fired = policy.apply(&mut self.session, &request).trips;
        (self.observer)(TestEvent::Trips { state_before: decision.state, fired: &fired });
        failure
    }

    /// Compares `decision` with the verdict and the reason that `step` expects, if it expects any.
    fn check_decision(
        &self,
        step: &TestRequest,
        request: &Request,
        decision: Decision,
    ) -> Option<Diagnostic> {
        let policy = self.policy;
        let expected_verdict = step.verdict?;
        let has_expected_reason = step.reason.is_none_or(|reason| decision.reason == Some(reason));
        if decision.verdict == expected_verdict && has_expected_reason {
            return None;
        }

        let expected_reason = step.reason.map(|reason| policy[reason].name.as_str());
        let expected = describe_answer(expected_verdict, expected_reason);
        let actual = describe_answer(decision.verdict, decision.reason(policy));
        let message = format!("expected `{expected}`, and the answer is `{actual}`");

        let mut failure = self.failure(message, step.span);
        if let Some(span) = policy.find_deciding_clause(decision, request).span {
            failure.related(policy.source_span(span), "decided here");
        }
        failure.help(self.explain_wrong_answer(request, expected_verdict));
        Some(failure)
    }

    /// Says why `request` got its answer and, for an op that should pass, what would make it pass.
    fn explain_wrong_answer(&self, request: &Request, expected: Verdict) -> String {
        let explanation = self.policy.explain(&self.session, request);
        let mut help = explanation.message.to_string();
        if !explanation.values.is_empty() {
            help += &format!(", with {}", show_values(&explanation.values));
        }

        if expected == Verdict::Pass {
            match self.policy.remedy(&self.session, request) {
                Some(steps @ Remedy::Found { .. }) => {
                    help += &format!("; after {steps}, it would pass")
                }
                Some(no_remedy) => help += &format!("; {no_remedy}"),
                None => {}
            }
        }
        help
    }

    fn failure(&self, message: String, span: Span) -> Diagnostic {
        Diagnostic::error("test-failed", message, self.policy.source_span(span))
    }
}

/// Writes a verdict and its reason as a test does, such as `fail NO_RULE`.
fn describe_answer(verdict: Verdict, reason: Option<&str>) -> String {
    match reason {
        Some(reason) => format!("{verdict} {reason}"),
        None => verdict.to_string(),
    }
}
