//! Values worth trying in a request: those that conditions name, and their neighbours.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::analysis::explore::sample;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Type, Value};
use crate::engine::parts::parse_url;
use crate::engine::policy::{Expr, Patterns};

/// The constants of some expressions, in the order in which they stand.
#[derive(Default)]
pub(super) struct Examples(Vec<Value>);

impl Examples {
    /// How many items of one list are taken.
    const OF_A_LIST: usize = 4;

    pub fn of<'e>(expressions: impl IntoIterator<Item = &'e Expr>) -> Self {
        let mut examples = Self::default();
        for whole in expressions {
            whole.any(&mut |expr| {
                match expr {
                    Expr::Const(value) | Expr::Test(_, _, value) => examples.add(value),
                    Expr::InSet(_, set) => {
                        set.iter().take(Self::OF_A_LIST).for_each(|item| examples.add(item))
                    }
                    Expr::Match(_, Patterns::Folders(items) | Patterns::Domains(items)) => {
                        examples.add(&Value::List(items.clone().into()))
                    }
                    _ => {}
                }
                false
            });
        }
        examples
    }

    pub fn add(&mut self, value: &Value) {
        match value {
            Value::List(items) => items.iter().take(Self::OF_A_LIST).for_each(|it| self.add(it)),
            Value::None | Value::Unknown | Value::Bool(_) | Value::Enum(_) => {}
            _ => self.0.push(value.clone()),
        }
    }

    /// Distinct values of a type, the plainest first.
    pub fn values(&self, ty: &Type) -> Vec<Value> {
        let mut all = vec![sample(ty)];
        match ty {
            Type::Optional(present) => all.extend(self.values(present)),
            Type::Bool | Type::Enum(_) => {
                all.extend((0..ty.cardinality().unwrap_or(0)).map(|n| ty.nth(n)))
            }
            Type::List(item) => {
                all.extend(self.values(item).into_iter().map(|item| Value::List([item].into())))
            }
            Type::Record(record) => {
                let columns: Vec<_> = record.fields.iter().map(|(_, ty)| self.values(ty)).collect();
                all.extend(rows(&columns, 64).into_iter().map(|row| Value::List(row.into())));
            }
            _ => all.extend(self.0.iter().flat_map(|constant| near(constant, ty))),
        }
        let mut seen = FxHashSet::default();
        all.retain(|value| seen.insert(value.clone()));
        all
    }
}

/// The values of type `ty` that a condition on `constant` is likely to tell apart.
fn near(constant: &Value, ty: &Type) -> Vec<Value> {
    let around = |n: i64, step: i64| [n, n.saturating_add(step), n.saturating_sub(step)];
    match (constant, ty) {
        (Value::Int(n), Type::Int | Type::Decimal) => around(*n, 1).map(Value::Int).into(),
        (Value::Decimal(n), Type::Decimal) => {
            let step = rust_decimal::Decimal::new(1, n.scale());
            [*n, n.saturating_add(step), n.saturating_sub(step)].map(Value::Decimal).into()
        }
        (Value::Duration(n), Type::Duration) => around(*n, 1_000).map(Value::Duration).into(),
        (Value::Text(_), Type::Text) | (Value::Url(_), Type::Url) => vec![constant.clone()],
        (Value::Text(text), Type::Path) => {
            let resolved = path::resolve(text, BaseDirs::default());
            resolved
                .into_iter()
                .flat_map(|it| [path::join(&it, "x"), it])
                .map(Value::Text)
                .collect()
        }
        (Value::Text(host), Type::Url) => {
            let url = parse_url(&format!("https://{host}/"));
            url.into_iter().map(|url| Value::Url(Arc::new(url))).collect()
        }
        _ => Vec::new(),
    }
}

/// Rows with one value of each column: all of them if there are at most `most`, and otherwise the
/// first row, and those that differ from it in one place.
pub(super) fn rows(columns: &[Vec<Value>], most: usize) -> Vec<Vec<Value>> {
    let is_small = columns.iter().fold(1_usize, |n, it| n.saturating_mul(it.len())) <= most;
    let mut all = vec![columns.iter().filter_map(|it| it.first().cloned()).collect::<Vec<_>>()];
    for (place, column) in columns.iter().enumerate() {
        let bases = if is_small { all.len() } else { 1 };
        for value in column.iter().skip(1) {
            for base in 0..bases {
                let mut row = all[base].clone();
                row[place] = value.clone();
                all.push(row);
            }
        }
    }
    all
}
