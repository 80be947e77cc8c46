//! Compares the trips of the two policies. A trip sends an op when its condition makes it *due*.
//!
//! Trips are safety devices, so the directions are the reverse of those for ops: a trip that fires
//! less often is a loosening. One that fires more often is a tightening only if all that its op
//! does is to park or stop the session, and is unproved otherwise.
//!
//! Each old trip is first paired with a new one that sends the same op with the same arguments. A
//! trip's name only helps to choose the partner, so to rename a trip is no change.

use super::PolicyComparison;
use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::ExampleTarget;
use crate::analysis::solver::{Formula, PathView};
use crate::base::value::{Type, Value};
use crate::engine::policy::{Comparison, Expr, ExprInput, Mark, RuleTarget, Trip};

/// One policy's trip, in a form that compares across policies.
struct TripFormula<'p> {
    trip: &'p Trip,
    sends: SentOp<'p>,
    /// The trip's condition is true, or its evaluation fails.
    is_due: Formula,
    /// What is known of the request that the trip sends.
    request_facts: Formula,
}

/// The op that a trip sends.
#[derive(PartialEq)]
struct SentOp<'p> {
    name: &'p str,
    /// The name of each argument with a name for its value, sorted.
    arguments: Vec<String>,
}

impl<'p> PolicyComparison<'p> {
    pub(super) fn compare_trips(&mut self) {
        let BySide { old, new } = BySide::from_fn(|side| {
            let trips = self.policies[side].trips.iter();
            trips.map(|trip| self.trip_formula(side, trip)).collect::<Vec<_>>()
        });
        let partners = pair_trips(&old, &new);

        for (old_trip, partner) in old.iter().zip(&partners) {
            if let Some(new_index) = partner {
                self.compare_paired_trips(BySide { old: old_trip, new: &new[*new_index] });
                continue;
            }
            let what = if old_trip.has_namesake_in(&new) {
                "no longer sends what it did"
            } else {
                "is gone"
            };
            self.report_extra_firing(Side::Old, old_trip, &[old_trip.is_due], what);
        }

        for (index, new_trip) in new.iter().enumerate() {
            if !partners.contains(&Some(index)) {
                let what =
                    if new_trip.has_namesake_in(&old) { "sends something else" } else { "is new" };
                self.report_extra_firing(Side::New, new_trip, &[new_trip.is_due], what);
            }
        }

        let new_indexes: Vec<usize> = partners.into_iter().flatten().collect();
        self.compare_trip_order(&new, &new_indexes);
    }

    fn trip_formula(&mut self, side: Side, trip: &'p Trip) -> TripFormula<'p> {
        let op = &self.policies[side][trip.op];
        let mut translator = self.translator(side, RuleTarget::Any);

        let mut arguments = Vec::new();
        for (value, (name, ty)) in trip.arguments.iter().zip(&op.parameters.fields) {
            arguments.push(format!("{name}: {}", translator.value_name(value, ty)));
        }
        arguments.sort_unstable();

        let holds = translator.condition(&trip.when, PathView::Chosen);
        let fails = translator.evaluation_fails(&trip.when, PathView::Chosen);
        TripFormula {
            trip,
            sends: SentOp { name: &op.name, arguments },
            is_due: self.solver.any([holds, fails]),
            request_facts: self.trip_request_facts(side, trip),
        }
    }

    /// Builds what is known of a trip's request: its role, and each argument that is a constant.
    /// The solver takes an argument's presence, size and value as unrelated, so each is stated.
    fn trip_request_facts(&mut self, side: Side, trip: &Trip) -> Formula {
        let mut facts = vec![self.is_sent_by_trip()];
        let parameters = &self.policies[side][trip.op].parameters.fields;
        let mut translator = self.translator(side, RuleTarget::Op(trip.op));
        let mut add_equality = |expr: Expr, value: Value| {
            let equality = Expr::Compare(Comparison::Equal, Box::new([expr, Expr::Const(value)]));
            facts.push(translator.condition(&equality, PathView::Chosen));
        };

        for ((expr, (_, ty)), index) in trip.arguments.iter().zip(parameters).zip(0..) {
            let Expr::Const(value) = expr else { continue };
            let argument = Expr::Read(ExprInput::Argument(index));
            let is_present = *value != Value::None;

            if ty.is_optional() {
                add_equality(Expr::Has(Box::new(argument.clone())), Value::Bool(is_present));
            }
            if let (Value::Text(text), Type::Text) = (value, ty.non_optional()) {
                let size = Value::Int(text.chars().count() as i64);
                add_equality(Expr::Size(Box::new(argument.clone())), size);
            }
            if is_present {
                add_equality(argument, value.clone());
            }
        }
        self.solver.all(facts)
    }

    fn compare_paired_trips(&mut self, trips: BySide<&TripFormula<'p>>) {
        let BySide { old, new } = trips;
        let fires = BySide::from_fn(|side| {
            let op_passes = self.op_formula(side, trips[side].trip.op).passes;
            self.solver.all([trips[side].is_due, op_passes])
        });
        self.report_extra_firing(Side::Old, old, &[fires.old, !fires.new], "fires less often");

        // A trip that has fired does not fire again for as long as it stays due. So a trip that is
        // due more often can miss a firing that the old one had. That matters unless its op stops
        // the session for good.
        let restrains_to = self.policies.new[new.trip.op].class.only_restrains_to;
        let stops_for_good = restrains_to.is_some_and(|mark| mark != Mark::Waits);
        if !stops_for_good && let Some(solution) = self.solve(&[new.is_due, !old.is_due]) {
            let difference = Difference::MoreTrips(Side::New);
            let example = self.find_example(Side::New, ExampleTarget::Trips, &solution, difference);
            let message =
                format!("trip `{}` is due more often, and so re-arms later", new.trip.name);
            self.diff.unproved.push(self.change(
                message,
                Some(Side::New.at(new.trip.span)),
                example,
            ));
        } else {
            self.report_extra_firing(Side::New, new, &[fires.new, !fires.old], "fires more often");
        }
    }

    /// Reports a trip of `side` if it can fire where `goals` are true. The goals say that no trip
    /// of the other policy does the same there. `what` is the end of the message.
    fn report_extra_firing(
        &mut self,
        side: Side,
        formula: &TripFormula<'p>,
        goals: &[Formula],
        what: &str,
    ) {
        let trip = formula.trip;
        let op_passes = self.op_formula(side, trip.op).passes;
        let Some(solution) = self.solve(&[goals, &[formula.request_facts, op_passes]].concat())
        else {
            return;
        };

        let example =
            self.find_example(side, ExampleTarget::Trips, &solution, Difference::MoreTrips(side));
        let message = format!("trip `{}` {what}", trip.name);
        let change = self.change(message, Some(side.at(trip.span)), example);

        let only_restrains = self.policies[side][trip.op].class.only_restrains_to.is_some();
        match side {
            Side::Old => self.record(Side::New, change),
            Side::New if only_restrains => self.diff.tightened.push(change),
            Side::New => self.diff.unproved.push(change),
        }
    }

    /// Reports the first two trips that changed their order, can be due together, and send
    /// different ops. Trips fire in the order of the source, so the session may then end up
    /// differently.
    ///
    /// `new_indexes` has the index in `new_trips` of each old trip's partner, in the old order.
    fn compare_trip_order(&mut self, new_trips: &[TripFormula<'p>], new_indexes: &[usize]) {
        for (position, first_index) in new_indexes.iter().enumerate() {
            for second_index in new_indexes[position..].iter().filter(|index| *index < first_index)
            {
                let was_first = &new_trips[*first_index];
                let is_first = &new_trips[*second_index];
                let Some(solution) = self.solve(&[was_first.is_due, is_first.is_due]) else {
                    continue;
                };
                if was_first.sends == is_first.sends {
                    continue;
                }

                let example = self.find_example(
                    Side::New,
                    ExampleTarget::Trips,
                    &solution,
                    Difference::State,
                );
                let message = format!(
                    "trip `{}` now fires before `{}`",
                    is_first.trip.name, was_first.trip.name
                );
                let location = Some(Side::New.at(is_first.trip.span));
                self.diff.unproved.push(self.change(message, location, example));
                return;
            }
        }
    }
}

impl TripFormula<'_> {
    fn has_namesake_in(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.trip.name == self.trip.name)
    }
}

/// Returns, for each old trip, the index of the new trip that is its partner.
///
/// Partners always send the same. They are chosen in three passes: first those with the same
/// condition, then those with the same name, and then any that are left.
fn pair_trips(old: &[TripFormula<'_>], new: &[TripFormula<'_>]) -> Vec<Option<usize>> {
    let passes: [fn(&TripFormula<'_>, &TripFormula<'_>) -> bool; 3] = [
        |old, new| old.is_due == new.is_due,
        |old, new| old.trip.name == new.trip.name,
        |_, _| true,
    ];

    let mut partners = vec![None; old.len()];
    for are_alike in passes {
        for (old_index, old_trip) in old.iter().enumerate() {
            if partners[old_index].is_some() {
                continue;
            }
            partners[old_index] = (0..new.len()).find(|new_index| {
                let new_trip = &new[*new_index];
                old_trip.sends == new_trip.sends
                    && are_alike(old_trip, new_trip)
                    && !partners.contains(&Some(*new_index))
            });
        }
    }
    partners
}
