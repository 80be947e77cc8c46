//! Trips. One that fires less is a loosening. One that fires more is a tightening only if all
//! that its op does is to park or stop the session.

use super::trial::Aim;
use super::witness::Wanted;
use super::{Comparison, NEW, OLD, other};
use crate::analysis::solver::{Formula, View};
use crate::base::value::{Type, Value};
use crate::engine::policy::Comparison::Equal;
use crate::engine::policy::{Expr, Mark, OpId, Policy, Read, RuleTarget, Trip};

/// A trip, with its op's name and arguments.
struct Wired<'p> {
    trip: &'p Trip,
    sends: (&'p str, Vec<String>),
    due: Formula,
    /// What is known of its request.
    request: Formula,
}

impl<'p> Comparison<'p> {
    pub(super) fn trips(&mut self) {
        let [old, new] = [OLD, NEW].map(|side| {
            self.policies[side].trips.iter().map(|trip| self.wired(side, trip)).collect::<Vec<_>>()
        });
        let likenesses: [fn(&Wired<'_>, &Wired<'_>) -> bool; 3] =
            [|a, b| a.due == b.due, |a, b| a.trip.name == b.trip.name, |_, _| true];
        let mut twins = vec![None; old.len()];
        for alike in likenesses {
            for (place, was) in old.iter().enumerate() {
                if twins[place].is_some() {
                    continue;
                }
                let fits = |it: &usize| was.sends == new[*it].sends && alike(was, &new[*it]);
                let twin = (0..new.len()).filter(fits).find(|it| !twins.contains(&Some(*it)));
                twins[place] = twin;
            }
        }
        for (was, twin) in old.iter().zip(&twins) {
            match twin {
                Some(twin) => self.trip([was, &new[*twin]]),
                None if new.iter().any(|is| is.trip.name == was.trip.name) => {
                    self.fires_alone(OLD, was, &[was.due], "no longer sends what it did")
                }
                None => self.fires_alone(OLD, was, &[was.due], "is gone"),
            }
        }
        for (_, is) in new.iter().enumerate().filter(|(place, _)| !twins.contains(&Some(*place))) {
            let is_known = old.iter().any(|was| was.trip.name == is.trip.name);
            self.fires_alone(
                NEW,
                is,
                &[is.due],
                if is_known { "sends something else" } else { "is new" },
            );
        }
        let kept: Vec<usize> = twins.into_iter().flatten().collect();
        self.order(&new, &kept);
    }

    fn wired(&mut self, side: usize, trip: &'p Trip) -> Wired<'p> {
        let op = &self.policies[side][trip.op];
        let mut lowering = self.lower(side, RuleTarget::Any);
        let given = trip.arguments.iter().zip(&op.parameters.fields);
        let given =
            given.map(|(value, (name, ty))| format!("{name}: {}", lowering.value(value, ty)));
        let mut arguments: Vec<_> = given.collect();
        arguments.sort_unstable();
        let due =
            [lowering.truth(&trip.when, View::Exact), lowering.fault(&trip.when, View::Exact)];
        let (due, request) = (self.logic.any(due), self.request_of(side, trip));
        Wired { trip, sends: (&op.name, arguments), due, request }
    }

    /// The role, and the arguments that are constants.
    fn request_of(&mut self, side: usize, trip: &Trip) -> Formula {
        let mut known = vec![self.sent_by_trip()];
        let fields = &self.policies[side][trip.op].parameters.fields;
        let mut lowering = self.lower(side, RuleTarget::Op(trip.op));
        for ((argument, (_, ty)), place) in trip.arguments.iter().zip(fields).zip(0..) {
            let Expr::Const(value) = argument else { continue };
            let (read, is_given) = (Expr::Read(Read::Argument(place)), *value != Value::None);
            let mut is = |subject: Expr, value: Value| {
                let sides = Box::new([subject, Expr::Const(value)]);
                known.push(lowering.truth(&Expr::Compare(Equal, sides), View::Exact));
            };
            if ty.is_optional() {
                is(Expr::Has(Box::new(read.clone())), Value::Bool(is_given));
            }
            if let (Value::Text(text), Type::Text) = (value, ty.present()) {
                is(Expr::Size(Box::new(read.clone())), Value::Int(text.chars().count() as i64));
            }
            if is_given {
                is(read, value.clone());
            }
        }
        self.logic.all(known)
    }

    fn trip(&mut self, pair: [&Wired<'p>; 2]) {
        let fires = [OLD, NEW].map(|side| {
            let passes = self.judged(side, pair[side].trip.op).passes;
            self.logic.all([pair[side].due, passes])
        });
        for (side, what) in [(OLD, "fires less often"), (NEW, "fires more often")] {
            let goals = [fires[side], !fires[other(side)]];
            // A trip that stays due doesn't fire again, so one that is due for longer can miss a
            // turn. That matters unless its op stops the session for good.
            let longer = [pair[side].due, !pair[other(side)].due];
            let new = self.policies[NEW];
            let stops = brake(new, pair[NEW].trip.op).is_some_and(|mark| mark != Mark::Waits);
            if side == NEW
                && !stops
                && let Some(model) = self.model(&longer)
            {
                let example = self.witness(NEW, Aim::Trips, &model, Wanted::Fires(NEW));
                let message = format!(
                    "trip `{}` is due more often, and so re-arms later",
                    pair[NEW].trip.name
                );
                self.diff.unproved.push(self.change(
                    message,
                    Some((NEW, pair[NEW].trip.span)),
                    example,
                ));
            } else {
                self.fires_alone(side, pair[side], &goals, what);
            }
        }
    }

    /// Reports a trip of `side` that fires where `goals` hold, and has no twin that does.
    fn fires_alone(&mut self, side: usize, wired: &Wired<'p>, goals: &[Formula], what: &str) {
        let (policy, trip) = (self.policies[side], wired.trip);
        let judged = self.judged(side, trip.op);
        let Some(model) = self.model(&[goals, &[wired.request, judged.passes]].concat()) else {
            return;
        };
        let example = self.witness(side, Aim::Trips, &model, Wanted::Fires(side));
        let change =
            self.change(format!("trip `{}` {what}", trip.name), Some((side, trip.span)), example);
        match (side, brake(policy, trip.op)) {
            (OLD, _) => self.record(NEW, change),
            (_, Some(_)) => self.diff.tightened.push(change),
            (_, None) => self.diff.unproved.push(change),
        }
    }

    /// Trips fire in the order of the source. `kept` has the new places of the old ones.
    fn order(&mut self, new: &[Wired<'p>], kept: &[usize]) {
        for (place, first) in kept.iter().enumerate() {
            for second in kept[place..].iter().filter(|second| *second < first) {
                let (a, b) = (&new[*first], &new[*second]);
                let Some(model) = self.model(&[a.due, b.due]).filter(|_| a.sends != b.sends) else {
                    continue;
                };
                let example = self.witness(NEW, Aim::Trips, &model, Wanted::State);
                let message = format!("trip `{}` now fires before `{}`", b.trip.name, a.trip.name);
                self.diff.unproved.push(self.change(message, Some((NEW, b.trip.span)), example));
                return;
            }
        }
    }
}

/// The mildest mark that `op` leads to, if all that it does is to make the loop run less, as a role
/// could have it do at any time.
fn brake(policy: &Policy, id: OpId) -> Option<Mark> {
    let op = &policy[id];
    if policy.op_expressions(id).any(|expr| expr.reads(|read| read == Read::Role)) {
        return None;
    }
    let marks = op.transitions.iter().map(|transition| {
        let to = policy[transition.to?].mark;
        let is_onward = transition.from.iter().all(|from| policy[*from].mark as u8 <= to as u8);
        (is_onward && to != Mark::Runs).then_some(to)
    });
    let marks: Option<Vec<Mark>> = marks.collect();
    marks
        .filter(|_| op.effects.is_empty() && op.does.is_none())?
        .into_iter()
        .min_by_key(|it| *it as u8)
}
