//! The search for examples. Whatever suggests one, the real evaluator runs it under both policies.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::example::{Example, ExampleRequest, ExampleResult, Values};
use super::trial::{self, Aim, Trial};
use super::{Comparison, NEW, OLD, other};
use crate::analysis::check::examples::{Examples, rows};
use crate::analysis::solver::{Input, Model, View};
use crate::base::value::{Text, TypedValue, Value};
use crate::engine::eval::{Request, Session};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Expr, Policy, Read, Rule, RuleTarget, Verdict};

/// Requests judged in one comparison, and in one search for a sequence.
pub(super) const EFFORT: usize = 500_000;
const EFFORT_OF_A_WALK: usize = 3_000;
/// Variations of one model that are tried.
const VARIATIONS: u64 = 200;
/// How often an example may make one call.
const MOST_REPEATS: i64 = 1_000;
/// Rules of one policy whose calls a sequence may use.
const RULES_IN_A_WALK: usize = 16;

/// The difference that an example must show.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    /// This side gives the milder verdict.
    Milder(usize),
    /// The verdicts agree, and the states afterwards don't.
    State,
    /// The verdicts agree, and the values of this var afterwards don't.
    Var(&'a str),
    /// This side fires more trips, and the sessions differ afterwards.
    Fires(usize),
}

type Sessions = [Session; 2];

impl Comparison<'_> {
    /// An example near `model`, in which the request is one that `side` takes.
    pub(super) fn witness(
        &mut self,
        side: usize,
        aim: Aim<'_>,
        model: &Model,
        wanted: Wanted<'_>,
    ) -> Option<Example> {
        let mut examples = Examples::default();
        let plain = [Value::Int(0), Value::Duration(0), Value::text("/"), Value::text("/y")];
        let held = model.values.iter().map(|(.., value)| value);
        held.chain(&model.hints).chain(&plain).for_each(|value| examples.add(value));
        let first = Trial::new(self.policies[side], aim, model);
        let policy = self.policies[side];
        let count = if model.unsettled.is_empty() { 0 } else { VARIATIONS };
        let mut varied =
            (0..count).map(|seed| Trial::new(policy, aim, &vary(model, &examples, seed)));
        let direct = self.attempt(first.clone(), wanted).or_else(|| {
            varied.by_ref().take(self.effort).find_map(|trial| {
                self.effort -= 1;
                self.attempt(trial, wanted)
            })
        });
        let direct = direct.or_else(|| self.repeated(&first, model, wanted));
        if self.effort == 0 {
            return direct;
        }
        // Ops that lead to the session say more than the session does.
        let trial = direct.as_ref().map_or(first, |it| Trial {
            session: it.session.clone(),
            request: it.requests.last().cloned(),
        });
        let fixed = self.given(&trial.session, false);
        let vars = trial.session.keys().filter(|name| !fixed.contains_key(*name));
        let vars: Vec<Text> = vars.map(Text::from).collect();
        let walked = trial.request.filter(|_| !vars.is_empty()).and_then(|last| {
            trial
                .session
                .values()
                .filter_map(|it| it.as_str())
                .for_each(|it| examples.add(&Value::text(it)));
            let moves = self.moves(&vars, examples);
            self.walk(fixed, &moves, &[last], wanted)
        });
        walked.or(direct)
    }

    /// Whether `side` is milder to the very request that `model` describes.
    pub(super) fn shows(&self, side: usize, aim: Aim<'_>, model: &Model) -> bool {
        self.attempt(Trial::new(self.policies[side], aim, model), Wanted::Milder(side)).is_some()
    }

    /// An example in which one call is made again and again, until it meets a limit on calls.
    fn repeated(&mut self, trial: &Trial, model: &Model, wanted: Wanted<'_>) -> Option<Example> {
        let call = trial.request.as_ref()?;
        let is_counted = |policy: &&Policy| {
            let tool = call.tool.as_deref().and_then(|name| policy.names.tools.get(name));
            tool.is_some_and(|tool| policy[*tool].window.is_some())
        };
        let counts = model.hints.iter().filter_map(|hint| match hint {
            Value::Int(count @ 1..=MOST_REPEATS) => Some(*count as usize + 1),
            _ => None,
        });
        let counts = BTreeSet::from_iter(counts.filter(|_| self.policies.iter().any(is_counted)));
        counts.into_iter().find_map(|count| {
            self.effort = self.effort.checked_sub(count)?;
            self.run(self.given(&trial.session, true), vec![call.clone(); count], wanted)
        })
    }

    fn attempt(&self, trial: Trial, wanted: Wanted<'_>) -> Option<Example> {
        self.run(self.given(&trial.session, true), Vec::from_iter(trial.request), wanted)
    }

    /// A sequence after which the new policy is milder, where the two treat `var` differently.
    pub(super) fn consequence(&mut self, var: &str) -> Option<Example> {
        let vars = [Text::from(var)];
        let reads = |policy: &Policy, expr: &Expr| {
            expr.reads(|read| matches!(read, Read::Var(id) if policy[id].name == var))
        };
        let mut probes = self.calls_of(|policy, rule| reads(policy, &rule.when));
        let new = self.policies[NEW];
        for (name, op) in &new.names.ops {
            if new.op_expressions(*op).any(|expr| reads(new, expr)) {
                probes.extend(Trial::new(new, Aim::Op(name), &Model::default()).request);
            }
        }
        if self
            .policies
            .iter()
            .any(|it| it.default.unless.as_ref().is_some_and(|expr| reads(it, expr)))
        {
            probes.extend(
                Trial::new(new, Aim::Call(None, PartKind::Call), &Model::default()).request,
            );
        }
        probes.sort_by(|a, b| a.op.cmp(&b.op));
        let moves = self.moves(&vars, Examples::default());
        self.walk(Values::new(), &moves, &probes, Wanted::Milder(NEW))
    }

    /// Runs `requests` under both policies, and keeps the run if it shows what is wanted.
    pub(super) fn run(
        &self,
        session: Values,
        requests: Vec<ExampleRequest>,
        wanted: Wanted<'_>,
    ) -> Option<Example> {
        let mut sessions = self.start(&session)?;
        let [mut old, mut new] = [OLD, NEW].map(|side| {
            let (policy, session) = (self.policies[side], &mut sessions[side]);
            let last = requests.iter().map(|it| policy.apply(session, &request(policy, it))).last();
            let decision = last.as_ref().map(|applied| applied.decision);
            let trips = last.map_or_else(|| policy.run_trips(session), |applied| applied.trips);
            ExampleResult {
                verdict: decision.map(|it| it.verdict()),
                reason: decision.and_then(|it| it.reason(policy)).map(str::to_owned),
                rule: decision.and_then(|it| it.rule(policy)).map(str::to_owned),
                trips: trips.iter().map(|fired| fired.name(policy).to_owned()).collect(),
                state: session.state(policy).to_owned(),
                vars: Values::new(),
            }
        });
        for var in self.policies[OLD].vars.iter().skip(1).filter(|_| old.verdict == new.verdict) {
            let values = [OLD, NEW].map(|side| sessions[side].var(self.policies[side], &var.name));
            if let [Some(was), Some(is)] = values
                && was != is
            {
                old.vars.insert(var.name.to_string(), was);
                new.vars.insert(var.name.to_string(), is);
            }
        }
        let both = [&old, &new];
        let shows = match wanted {
            Wanted::Milder(side) => both[side].verdict < both[other(side)].verdict,
            Wanted::State => old.verdict == new.verdict && old.state != new.state,
            Wanted::Var(name) => old.vars.contains_key(name),
            Wanted::Fires(side) => {
                both[side].trips.len() > both[other(side)].trips.len()
                    && (old.state != new.state || !old.vars.is_empty())
            }
        };
        shows.then_some(Example { session, requests, old, new })
    }

    /// As `opgate decide` lays a request's `session` over a new one. For a trip to be seen firing,
    /// none has fired yet where nothing is given.
    fn start(&self, given: &Values) -> Option<Sessions> {
        let [old, new] = [OLD, NEW].map(|side| {
            let (policy, other) = (self.policies[side], self.policies[other(side)]);
            let knows = |policy: &Policy, name: &str| policy.names.vars.contains_key(name);
            let mut all: Values = serde_json::from_str(&policy.save(&policy.session())).ok()?;
            let own = given.iter().filter(|(name, _)| knows(policy, name) || !knows(other, name));
            all.extend(own.map(|(name, value)| (name.clone(), value.clone())));
            policy.restore(&serde_json::to_string(&all).ok()?).ok()
        });
        Some([old?, new?])
    }

    /// What of `session` may be taken as given: what no request changes, and with `shared` also the
    /// vars that both policies have. A var that is as in a new session is left out.
    fn given(&self, session: &Values, shared: bool) -> Values {
        let keeps = |name: &str, value: &serde_json::Value| {
            let mut vars =
                self.policies.iter().filter_map(|it| Some(&it[*it.names.vars.get(name)?]));
            let count = vars.clone().count();
            let is_usual =
                count > 0 && vars.all(|var| TypedValue(&var.initial, &var.ty).to_json() == *value);
            let is_written = |policy: &&Policy| {
                let (ops, rules) = (policy.ops.iter(), policy.rules.iter());
                let mut effects =
                    ops.flat_map(|it| &it.effects).chain(rules.flat_map(|it| &it.effects));
                name == "state" || effects.any(|effect| policy[effect.var].name == name)
            };
            !is_usual
                && (count == 0 || (shared && count == 2) || !self.policies.iter().any(is_written))
        };
        let kept = session.iter().filter(|(name, value)| keeps(name, value));
        kept.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Requests that change the state or one of `vars`.
    fn moves(&mut self, vars: &[Text], examples: Examples) -> Vec<ExampleRequest> {
        let mut moves = Vec::new();
        for policy in self.policies {
            for op in &policy.ops {
                let matters = op.transitions.iter().any(|it| it.to.is_some())
                    || op.effects.iter().any(|effect| vars.contains(&policy[effect.var].name));
                let role = op.senders.iter().next().filter(|_| matters);
                let Some(role) = role.map(|it| policy.role_name(it).to_owned()) else { continue };
                let columns: Vec<_> =
                    op.parameters.fields.iter().map(|(_, ty)| examples.values(ty)).collect();
                for row in rows(&columns, 16) {
                    let (role, args) = (Some(role.clone()), trial::arguments(&op.parameters, row));
                    let sent = ExampleRequest {
                        role,
                        op: Some(op.name.to_string()),
                        args,
                        ..trial::blank()
                    };
                    moves.extend((!moves.contains(&sent)).then_some(sent));
                }
            }
        }
        let writes = |policy: &Policy, rule: &Rule| {
            rule.effects.iter().any(|effect| vars.contains(&policy[effect.var].name))
        };
        moves.extend(self.calls_of(writes));
        // A rule with effects alone needs another to pass its calls.
        let targets = self.policies.into_iter().flat_map(|policy| {
            let writers =
                policy.rules.iter().filter(move |it| it.verdict.is_none() && writes(policy, it));
            writers.flat_map(|rule| rule.targets.iter().copied())
        });
        let targets: FxHashSet<RuleTarget> = targets.collect();
        moves.extend(self.calls_of(|_, rule| {
            rule.verdict == Some(Verdict::Pass)
                && rule.targets.iter().any(|it| targets.contains(it))
        }));
        moves
    }

    /// For each rule that is `chosen`, some calls that it may match.
    fn calls_of(&mut self, chosen: impl Fn(&Policy, &Rule) -> bool) -> Vec<ExampleRequest> {
        let mut calls = Vec::new();
        for (side, policy) in self.policies.into_iter().enumerate() {
            for rule in policy.rules.iter().filter(|it| chosen(policy, it)).take(RULES_IN_A_WALK) {
                for target in rule
                    .targets
                    .iter()
                    .filter(|it| !matches!(it, RuleTarget::Op(_) | RuleTarget::AnyOp))
                {
                    let matches = self.lower(side, *target).truth(&rule.when, View::Exact);
                    let Some(model) = self.model(&[matches]) else { continue };
                    let aims = super::tools::aims(policy, *target).take(4);
                    calls.extend(aims.filter_map(|aim| Trial::new(policy, aim, &model).request));
                }
            }
        }
        calls
    }

    /// A shortest sequence of `moves` after which one of `probes` shows what is wanted.
    fn walk(
        &mut self,
        given: Values,
        moves: &[ExampleRequest],
        probes: &[ExampleRequest],
        wanted: Wanted<'_>,
    ) -> Option<Example> {
        let policies = self.policies;
        let both = |sent: &ExampleRequest| policies.map(|policy| request(policy, sent));
        let requests: Vec<_> = moves.iter().map(both).collect();
        let lasts: Vec<_> = probes.iter().map(both).collect();
        let mut found = vec![(self.start(&given)?, Vec::new())];
        let mut seen = FxHashSet::default();
        let least = self.effort.saturating_sub(EFFORT_OF_A_WALK);
        for place in 0.. {
            let (sessions, path) = found.get(place).filter(|_| self.effort > least)?.clone();
            self.effort = self.effort.saturating_sub(moves.len() + probes.len());
            for (probe, last) in probes.iter().zip(&lasts) {
                let [old, new] =
                    [OLD, NEW].map(|it| policies[it].decide(&sessions[it], &last[it]).verdict);
                let is_likely = matches!(wanted, Wanted::Milder(_)) == (old != new);
                let all =
                    || path.iter().map(|by: &usize| &moves[*by]).chain([probe]).cloned().collect();
                if is_likely && let Some(example) = self.run(given.clone(), all(), wanted) {
                    return Some(example);
                }
            }
            for (by, request) in requests.iter().enumerate() {
                let mut next = sessions.clone();
                let [old, new] =
                    [OLD, NEW].map(|it| policies[it].apply(&mut next[it], &request[it]).decision);
                // A step on which the two already disagree would be an example of something else.
                let is_new_op =
                    |op: &String| policies.iter().any(|it| !it.names.ops.contains_key(op.as_str()));
                let agree = old.verdict == new.verdict && old.verdict != Verdict::Review;
                if (agree || moves[by].op.as_ref().is_some_and(is_new_op))
                    && seen.insert(next.each_ref().map(|it| it.vars.clone()))
                {
                    found.push((next, [&path[..], &[by]].concat()));
                }
            }
        }
        None
    }
}

fn request(policy: &Policy, sent: &ExampleRequest) -> Request {
    policy.request(serde_json::to_vec(sent).unwrap_or_default())
}

/// `model`, with other values for some of what it leaves unsettled.
fn vary(model: &Model, examples: &Examples, seed: u64) -> Model {
    let mut varied = Model { values: model.values.clone(), ..Model::default() };
    for (place, (input, ty)) in model.unsettled.iter().enumerate() {
        let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, (seed, place));
        let draw = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        // Some variations change few inputs, and others all.
        if draw % 4 <= seed as usize % 4 && *input != Input::Role {
            let values = examples.values(ty.present());
            varied.values.retain(|(other, ..)| other != input);
            varied.values.push((
                input.clone(),
                ty.clone(),
                values[draw / 4 % values.len()].clone(),
            ));
        }
    }
    varied
}
