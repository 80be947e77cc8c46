//! Runs a policy's `test` blocks through the real evaluator.

use serde::Serialize;

use super::Remedy;
use crate::base::diagnostic::{Diagnostic, Position, Span};
use crate::base::value::{Truth, Value};
use crate::engine::eval::{
    ConcreteOracle, Decision, EvalScope, FiredTrip, Request, Session, show_values,
};
use crate::engine::policy::{
    Expr, Fact, GivenTarget, Policy, PolicyTest, StateId, TestRequest, TestStep, Verdict,
};

/// What came of one `test`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// Its name.
    pub name: String,
    /// Where it stands.
    #[serde(flatten)]
    pub position: Position,
    /// Whether every assertion held.
    pub ok: bool,
    /// The first step that went wrong, after which it stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Diagnostic>,
}

/// Something that a test made happen.
pub(super) enum Event<'a> {
    /// With the session as it was before.
    Request(&'a Session, &'a Request, Decision),
    /// Trips that fired, with the state before them.
    Trips(StateId, &'a [FiredTrip]),
}

/// Where a test's paths start, unless it says otherwise with `given`.
const CWD: &str = "/workspace";
const HOME: &str = "/home/user";

impl Policy {
    /// Runs each `test`, in the order of the source.
    pub fn run_tests(&self) -> Vec<TestResult> {
        self.run_tests_watched(&mut |_| {})
    }

    pub(super) fn run_tests_watched(&self, watch: &mut dyn FnMut(Event<'_>)) -> Vec<TestResult> {
        let run = |test: &PolicyTest| {
            let mut run = Run {
                policy: self,
                session: self.blank_session(),
                cwd: CWD.to_owned(),
                home: HOME.to_owned(),
                sender: (String::new(), Vec::new()),
                watch,
            };
            run.trips();
            let failure = test.steps.iter().find_map(|step| run.step(step));
            TestResult {
                name: test.name.to_string(),
                position: self.position(test.span),
                ok: failure.is_none(),
                failure,
            }
        };
        self.tests.iter().map(run).collect()
    }
}

struct Run<'a> {
    policy: &'a Policy,
    session: Session,
    cwd: String,
    home: String,
    sender: (String, Vec<String>),
    watch: &'a mut dyn FnMut(Event<'_>),
}

impl Run<'_> {
    fn step(&mut self, step: &TestStep) -> Option<Diagnostic> {
        match step {
            TestStep::Given(settings) => {
                settings.iter().for_each(|(setting, value)| self.set(*setting, value));
                self.trips();
                None
            }
            TestStep::Expect(span, condition) => self.expect(*span, condition),
            TestStep::Request(request) => self.send(request),
        }
    }

    fn trips(&mut self) {
        let before = self.session.state_id();
        let fired = self.policy.run_trips(&mut self.session);
        (self.watch)(Event::Trips(before, &fired));
    }

    fn set(&mut self, setting: GivenTarget, value: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match setting {
            GivenTarget::Var(var) => self.session.vars[var.index()] = value.clone(),
            GivenTarget::Fact(Fact::SenderName) => self.sender.0 = text(value),
            GivenTarget::Fact(Fact::SenderGroups) => {
                self.sender.1 = value.items().iter().map(text).collect()
            }
            GivenTarget::Fact(fact) => self.session.set_fact(fact, value),
            GivenTarget::Cwd => self.cwd = text(value),
            GivenTarget::Home => self.home = text(value),
        }
    }

    fn expect(&self, span: Span, condition: &Expr) -> Option<Diagnostic> {
        let (oracle, place) =
            (ConcreteOracle::default(), self.policy.op("").cwd(&self.cwd).home(&self.home).build());
        let scope = EvalScope::new(&self.session, &place, &oracle);
        let message = match scope.truth(condition) {
            Ok(Truth::True) => return None,
            Ok(_) => "this does not hold".to_owned(),
            Err(fault) => format!("this can't be evaluated: {fault}"),
        };
        let mut values = serde_json::Map::new();
        self.policy.values_read(&scope, condition, &mut values);
        let mut failure = self.failure(message, span);
        failure.help = (!values.is_empty()).then(|| format!("here {}", show_values(&values)));
        Some(failure)
    }

    fn send(&mut self, step: &TestRequest) -> Option<Diagnostic> {
        let policy = self.policy;
        let builder = if step.is_op { policy.op(&step.name) } else { policy.call(&step.name) };
        let builder =
            builder.role(&step.role).args(&step.arguments).cwd(&self.cwd).home(&self.home);
        let request = builder.sender(&self.sender.0, &self.sender.1).build();
        // A copy of the session, to explain a failure by, would make each `add` copy its list.
        let decision = policy.decide(&self.session, &request);
        (self.watch)(Event::Request(&self.session, &request, decision));
        let failure = self.wrong_answer(step, &request, decision);
        let fired = policy.apply(&mut self.session, &request).trips;
        (self.watch)(Event::Trips(decision.state, &fired));
        failure
    }

    fn wrong_answer(
        &self,
        step: &TestRequest,
        request: &Request,
        decision: Decision,
    ) -> Option<Diagnostic> {
        let (policy, before, wanted) = (self.policy, &self.session, step.verdict?);
        if decision.verdict == wanted
            && step.reason.is_none_or(|reason| decision.reason == Some(reason))
        {
            return None;
        }
        let answer = |verdict, reason: Option<&str>| {
            format!("{verdict} {}", reason.unwrap_or_default()).trim_end().to_owned()
        };
        let expected = answer(wanted, step.reason.map(|reason| policy[reason].name.as_str()));
        let given = answer(decision.verdict, decision.reason(policy));
        let mut failure =
            self.failure(format!("expected `{expected}`, and the answer is `{given}`"), step.span);
        if let (Some(span), _) = policy.deciding_clause(decision, request) {
            failure.related(policy.place(span), "decided here");
        }
        let why = policy.explain(before, request);
        let values =
            (!why.values.is_empty()).then(|| format!(", with {}", show_values(&why.values)));
        let remedy = match (wanted == Verdict::Pass).then(|| policy.remedy(before, request)) {
            Some(Some(steps @ Remedy::Found { .. })) => format!("; after {steps}, it would pass"),
            Some(Some(none)) => format!("; {none}"),
            _ => String::new(),
        };
        failure.help(format!("{}{}{remedy}", why.message, values.unwrap_or_default()));
        Some(failure)
    }

    fn failure(&self, message: String, span: Span) -> Diagnostic {
        Diagnostic::error("test-failed", message, self.policy.place(span))
    }
}
