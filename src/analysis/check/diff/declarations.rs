//! What conditions take for granted: states, first values, roles, arguments and the programs' table.

use std::collections::BTreeMap;

use super::example::{Example, ExampleRequest, Values};
use super::trial::{self, Aim};
use super::witness::Wanted;
use super::{Comparison, NEW, OLD, other, tools};
use crate::analysis::check::examples::Examples;
use crate::analysis::explore::sample;
use crate::analysis::solver::{Formula, Input, Model, View, describe};
use crate::base::diagnostic::Span;
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::policy::{Policy, Read, RuleTarget, ToolAction};

/// Calls and conditions that are tried where nothing points to one.
const PROBES: usize = 24;

impl Comparison<'_> {
    pub(super) fn declarations(&mut self) {
        self.first_values();
        self.marks();
        self.roles();
        self.programs();
    }

    fn first_values(&mut self) {
        for var in &self.policies[OLD].vars {
            let Some(twin) = self.twin(OLD, var) else { continue };
            let [was, is] = [var, twin].map(|it| TypedValue(&it.initial, &it.ty).to_string());
            if was != is {
                let example = self.run(Values::new(), Vec::new(), Wanted::State);
                let example =
                    example.filter(|_| var.name == "state").or_else(|| self.consequence(&var.name));
                let message = format!("`{}` starts as `{is}`, and no longer as `{was}`", var.name);
                self.record(NEW, self.change(message, None, example));
            }
        }
    }

    fn marks(&mut self) {
        let [old, new] = self.policies;
        for state in &new.states {
            let was = old.names.states.find(&state.name).map(|it| old.states[it as usize].mark);
            if was.is_some_and(|was| was != state.mark) {
                let example = self.any_call(Input::Var("state".into()), &state.name);
                let message =
                    format!("the agent's loop does something else in state `{}`", state.name);
                self.record(NEW, self.change(message, state.span.map(|it| (NEW, it)), example));
            }
        }
    }

    /// What roles may send is compared with each op. This is about their calls, and about trust.
    fn roles(&mut self) {
        let [old, new] = self.policies;
        for role in &new.roles {
            let (message, example) = match old.find_role(&role.name).map(|id| &old[id]) {
                None if !old.roles.is_empty() => ("is new", self.any_call(Input::Role, &role.name)),
                Some(was) if was.untrusted && !role.untrusted => ("is no longer `untrusted`", None),
                _ => continue,
            };
            let message = format!("role `{}` {message}", role.name);
            self.record(NEW, self.change(message, Some((NEW, role.span)), example));
        }
        for role in old.roles.iter().filter(|role| new.find_role(&role.name).is_none()) {
            let change =
                self.change(format!("role `{}` is gone", role.name), Some((OLD, role.span)), None);
            self.record(OLD, change);
        }
        if new.roles.is_empty() && !old.roles.is_empty() {
            let example = self.any_call(Input::Role, "stranger");
            self.record(NEW, self.change("a call may now name any role".to_owned(), None, example));
        }
        let reads_role = |policy: &&Policy| {
            let mut all =
                policy.rules.iter().flat_map(|it| it.expressions()).chain(&policy.default.unless);
            all.any(|expr| expr.reads(|read| read == Read::Role))
        };
        let [was, is] = self.policies.map(|policy| policy.role_name(policy.default_caller()));
        if was != is && self.policies.iter().all(reads_role) {
            let message = "a call that names no role is taken for another role's".to_owned();
            let example = self.any_call(Input::Role, "");
            self.record(NEW, self.change(message, None, example));
        }
    }

    /// Any change to an entry may change the parts of a command.
    fn programs(&mut self) {
        let shell = |policy: &Policy| {
            policy.tools.iter().find_map(|tool| {
                let (_, place) =
                    tool.acts.iter().find(|(act, _)| matches!(act, ToolAction::Runs { .. }))?;
                Some((tool.name().to_owned(), tool.parameters.fields[*place].0.to_string()))
            })
        };
        let [Some(_), Some((tool, argument))] = self.policies.map(shell) else { return };
        let texts = self.policies.map(|policy| {
            let tables =
                policy.sources.iter().filter(|it| it.name.to_lowercase().ends_with(".toml"));
            tables.map(|source| &*source.text).collect::<Vec<&str>>()
        });
        if texts[OLD] == texts[NEW] {
            return;
        }
        let [was, is] = texts.map(entries);
        let gone = was.keys().filter(|name| !is.contains_key(*name));
        for name in is.keys().chain(gone).filter(|name| was.get(*name) != is.get(*name)) {
            let written = format!("{:?}", [was.get(name), is.get(name)]);
            let words = written.split(|c: char| !c.is_alphanumeric() && c != '-');
            let flags = std::iter::once("").chain(words.filter(|word| word.starts_with('-')));
            let example = flags
                .flat_map(|flag| ["", "/x"].map(|operand| [name, flag, operand]))
                .find_map(|words| {
                    let command =
                        words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
                    let args = Values::from_iter([(argument.clone(), command.into())]);
                    let call = ExampleRequest { tool: Some(tool.clone()), args, ..trial::blank() };
                    self.run(Values::new(), vec![call], Wanted::Milder(NEW))
                });
            let message = format!("the table of programs says something else of `{name}`");
            self.record(NEW, self.change(message, None, example));
        }
    }

    /// Reports arguments that one policy takes and the other calls `MALFORMED`.
    pub(super) fn signatures(
        &mut self,
        (subject, at): (&str, Option<(usize, Span)>),
        aim: Aim<'_>,
        parameters: [&RecordType; 2],
        passes: &[Formula],
    ) {
        for side in [NEW, OLD] {
            let (own, others) = (parameters[side], parameters[other(side)]);
            if takes_no_more(own, others) {
                continue;
            }
            let base = self.model(passes).unwrap_or_default();
            let odd = Type::Text;
            let extra = others.fields.iter().filter(|(name, _)| own.find(name).is_none());
            let mut tries = vec![base.clone()];
            for (name, ty) in &own.fields {
                let values = Examples::of([]).values(ty).into_iter().chain(fraction(ty));
                tries.extend(values.map(|value| {
                    let given = (Input::Argument(name.clone()), ty.clone(), value);
                    Model { values: [&[given], &base.values[..]].concat(), ..base.clone() }
                }));
            }
            let wanted = Wanted::Milder(side);
            let mut example = tries.iter().find_map(|model| self.witness(side, aim, model, wanted));
            for name in extra.map(|(name, _)| name.as_str()).chain(["extra"]).filter(|_| own.open) {
                example = example.or_else(|| {
                    let mut request = trial::Trial::new(self.policies[side], aim, &base).request?;
                    request.args.insert(name.to_owned(), TypedValue(&sample(&odd), &odd).to_json());
                    self.run(Values::new(), vec![request], wanted)
                });
            }
            let message = format!("{subject} takes {} arguments", ["fewer", "more"][side]);
            self.record(side, self.change(message, at, example));
        }
    }

    /// That each enum argument has one of its values.
    pub(super) fn well_formed(
        &mut self,
        side: usize,
        target: RuleTarget,
        parameters: &RecordType,
    ) -> Formula {
        let each = parameters.fields.iter().zip(0..).filter_map(|((_, ty), place)| {
            let Type::Enum(values) = ty.present() else { return None };
            Some(self.one_of(side, target, Read::Argument(place), values.names()))
        });
        let each: Vec<_> = each.collect();
        self.logic.all(each)
    }

    /// An example among the plainest call, and those that match the last rules of either policy.
    pub(super) fn probe(
        &mut self,
        side: usize,
        aim: Aim<'_>,
        wanted: Wanted<'_>,
    ) -> Option<Example> {
        self.probe_from(&Model::default(), side, aim, wanted)
    }

    fn probe_from(
        &mut self,
        base: &Model,
        side: usize,
        aim: Aim<'_>,
        wanted: Wanted<'_>,
    ) -> Option<Example> {
        self.witness(side, aim, base, wanted).or_else(|| {
            let rules = self.policies.map(|policy| {
                let covers = move |target: &RuleTarget| match (*target, aim) {
                    (RuleTarget::Kind(own), Aim::Call(_, kind)) => own == kind,
                    (RuleTarget::Tool(own), Aim::Call(name, _)) => Some(policy[own].name()) == name,
                    (target, _) => target == RuleTarget::Any,
                };
                let rules = policy.rules.iter().rev();
                rules
                    .filter_map(move |it| Some((it, it.targets.iter().copied().find(covers)?)))
                    .take(PROBES)
            });
            rules.into_iter().enumerate().find_map(|(owner, mut rules)| {
                rules.find_map(|(rule, target)| {
                    let matches = self.lower(owner, target).truth(&rule.when, View::Exact);
                    let mut model = self.model(&[matches])?;
                    model.values.retain(|it| base.values.iter().all(|(input, ..)| *input != it.0));
                    model.values.extend(base.values.iter().cloned());
                    self.witness(side, aim, &model, wanted)
                })
            })
        })
    }

    /// A call to which the new policy is milder, where `input` is `name`.
    fn any_call(&mut self, input: Input, name: &str) -> Option<Example> {
        let base =
            Model { values: vec![(input, Type::Text, Value::text(name))], ..Model::default() };
        let mut aims = tools::aims(self.policies[NEW], RuleTarget::Any).take(PROBES);
        aims.find_map(|aim| self.probe_from(&base, NEW, aim, Wanted::Milder(NEW)))
    }
}

/// What each table says of each program, in the order in which the tables are laid over each other.
fn entries(tables: Vec<&str>) -> BTreeMap<String, Vec<toml::Value>> {
    let mut entries: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, entry) in tables.into_iter().flat_map(str::parse::<toml::Table>).flatten() {
        entries.entry(name).or_default().push(entry);
    }
    entries
}

fn fraction(ty: &Type) -> Option<Value> {
    (*ty.present() == Type::Decimal).then(|| Value::Decimal(rust_decimal::Decimal::new(5, 1)))
}

/// Whether `other` takes all the arguments that `own` does.
fn takes_no_more(own: &RecordType, other: &RecordType) -> bool {
    let fits = |own: &Type, other: &Type| match (own.present(), other.present()) {
        _ if own.is_optional() && !other.is_optional() => false,
        (Type::Enum(own), Type::Enum(other)) => own.names().all(|name| other.find(name).is_some()),
        (own, other) => describe(own, true) == describe(other, true),
    };
    let is_taken = |(name, ty): &(_, Type)| match other.find(crate::base::value::Text::as_str(name))
    {
        Some(place) => fits(ty, &other.fields[place].1),
        None => other.open,
    };
    let mut left_out = other.fields.iter().filter(|(name, _)| own.find(name).is_none());
    (other.open || !own.open)
        && own.fields.iter().all(is_taken)
        && left_out.all(|(_, ty)| ty.is_optional() && !own.open)
}
