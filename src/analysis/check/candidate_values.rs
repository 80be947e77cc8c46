//! Makes up values that are worth trying as the arguments of a request.
//!
//! The searches for a remedy and for an example of a diff can't try every value. The ones most
//! likely to change a verdict are the constants that conditions name, and their neighbours: for
//! `args.turns > 10`, those are 10, 11 and 9.

use std::sync::Arc;

use rust_decimal::Decimal;
use rustc_hash::FxHashSet;

use crate::analysis::explore::sample_value;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Type, Value};
use crate::engine::parts::parse_url;
use crate::engine::policy::{Expr, Patterns};

/// The most items that are taken from one constant list.
const MAX_ITEMS_PER_LIST: usize = 4;
/// Every combination of a record's fields is tried, if there are at most this many.
const MAX_RECORD_COMBINATIONS: usize = 64;

/// A collection of constants, from which candidates of any type are made.
#[derive(Default)]
pub(super) struct CandidateValues {
    /// The constants, in the order in which they were added.
    constants: Vec<Value>,
}

impl CandidateValues {
    /// Collects the constants that appear in `expressions`.
    pub fn from_expressions<'e>(expressions: impl IntoIterator<Item = &'e Expr>) -> Self {
        let mut candidates = Self::default();
        for expr in expressions {
            candidates.add_constants_of(expr);
        }
        candidates
    }

    fn add_constants_of(&mut self, expr: &Expr) {
        match expr {
            Expr::Const(value) | Expr::CompareToConst(_, _, value) => self.add(value),
            Expr::InSet(_, set) => self.add_first_items(set.iter()),
            Expr::Match(_, Patterns::Folders(items) | Patterns::Domains(items)) => {
                self.add_first_items(items.iter());
            }
            _ => {}
        }
        for child in expr.children() {
            self.add_constants_of(child);
        }
    }

    /// Adds a constant, or the first items of a list.
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::List(items) => self.add_first_items(items.iter()),
            // Every value of a `bool` or an enum is tried anyway.
            Value::None | Value::Unknown | Value::Bool(_) | Value::Enum(_) => {}
            _ => self.constants.push(value.clone()),
        }
    }

    fn add_first_items<'v>(&mut self, items: impl Iterator<Item = &'v Value>) {
        for item in items.take(MAX_ITEMS_PER_LIST) {
            self.add(item);
        }
    }

    /// Lists distinct values of type `ty`, the simplest first. The list is never empty.
    pub fn of_type(&self, ty: &Type) -> Vec<Value> {
        let mut values = vec![sample_value(ty)];
        match ty {
            Type::Optional(present) => values.extend(self.of_type(present)),
            Type::Bool | Type::Enum(_) => {
                values.extend((0..ty.cardinality().unwrap_or(0)).map(|index| ty.nth_value(index)));
            }
            Type::List(item_type) => {
                let items = self.of_type(item_type).into_iter();
                values.extend(items.map(|item| Value::List([item].into())));
            }
            // A record's value is the list of its fields' values.
            Type::Record(record) => {
                let choices: Vec<_> =
                    record.fields.iter().map(|(_, ty)| self.of_type(ty)).collect();
                let records = combinations(&choices, MAX_RECORD_COMBINATIONS).into_iter();
                values.extend(records.map(|fields| Value::List(fields.into())));
            }
            _ => {
                values.extend(self.constants.iter().flat_map(|constant| values_near(constant, ty)))
            }
        }

        let mut seen = FxHashSet::default();
        values.retain(|value| seen.insert(value.clone()));
        values
    }
}

/// Lists values of type `ty` that a condition on `constant` is likely to tell apart.
fn values_near(constant: &Value, ty: &Type) -> Vec<Value> {
    const ONE_SECOND: i64 = 1_000;
    let around =
        |middle: i64, step| [middle, middle.saturating_add(step), middle.saturating_sub(step)];

    match (constant, ty) {
        (Value::Int(number), Type::Int | Type::Decimal) => {
            around(*number, 1).map(Value::Int).into()
        }
        (Value::Decimal(number), Type::Decimal) => {
            let last_digit = Decimal::new(1, number.scale());
            let above = number.saturating_add(last_digit);
            let below = number.saturating_sub(last_digit);
            [*number, above, below].map(Value::Decimal).into()
        }
        (Value::Duration(millis), Type::Duration) => {
            around(*millis, ONE_SECOND).map(Value::Duration).into()
        }
        (Value::Text(_), Type::Text) | (Value::Url(_), Type::Url) => vec![constant.clone()],
        (Value::Text(text), Type::Path) => match path::to_absolute(text, BaseDirs::default()) {
            Ok(folder) => vec![Value::Text(path::join(&folder, "x")), Value::Text(folder)],
            Err(_) => Vec::new(),
        },
        (Value::Text(host), Type::Url) => {
            let url = parse_url(&format!("https://{host}/"));
            url.into_iter().map(|url| Value::Url(Arc::new(url))).collect()
        }
        _ => Vec::new(),
    }
}

/// Lists ways to pick one value from each of `choices`.
///
/// If there are at most `max_count` ways, it lists them all. Otherwise it lists the way that takes
/// every first value, and those that differ from it in a single position.
pub(super) fn combinations(choices: &[Vec<Value>], max_count: usize) -> Vec<Vec<Value>> {
    let total = choices.iter().fold(1_usize, |total, values| total.saturating_mul(values.len()));
    let first: Vec<Value> = choices.iter().filter_map(|values| values.first().cloned()).collect();

    let mut rows = vec![first];
    for (position, values) in choices.iter().enumerate() {
        let rows_to_vary = if total <= max_count { rows.len() } else { 1 };
        for value in values.iter().skip(1) {
            for row_index in 0..rows_to_vary {
                let mut row = rows[row_index].clone();
                row[position] = value.clone();
                rows.push(row);
            }
        }
    }
    rows
}
