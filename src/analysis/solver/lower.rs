//! From one policy's expressions to formulas.

use std::sync::Arc;

use rust_decimal::Decimal;
use rustc_hash::FxHashSet;

use super::{Address, Formula, Logic, Range, Set, SubjectId, Test, View};
use crate::base::value::pattern::Pattern;
use crate::base::value::{EnumType, Text, Type, Value};
use crate::engine::policy::{Comparison, Expr, Field, Matcher, Patterns, Policy, Read, RuleTarget};

/// Two enums with more values than this are not compared value by value.
const LARGEST_ENUM: usize = 32;
/// A longer constant list is one atom.
const LONGEST_SPELT_OUT: usize = 64;

/// Reads the expressions that judge one target.
pub(in crate::analysis) struct Lowering<'a> {
    pub logic: &'a mut Logic,
    pub policy: &'a Policy,
    pub target: RuleTarget,
}

impl Lowering<'_> {
    /// That `expr` is true, given that it doesn't fail.
    pub fn truth(&mut self, expr: &Expr, view: View) -> Formula {
        match expr {
            Expr::Const(value) => Formula::from(*value == Value::Bool(true)),
            Expr::Not(inner) => !self.truth(inner, view.opposite()),
            Expr::And(items) | Expr::Or(items) => {
                let items: Vec<_> = items.iter().map(|item| self.truth(item, view)).collect();
                if let Expr::And(_) = expr { self.logic.all(items) } else { self.logic.any(items) }
            }
            Expr::Test(read, comparison, value) => {
                self.compare(&Expr::Read(*read), *comparison, value, view)
            }
            Expr::Compare(comparison, sides) => self.compare_sides(*comparison, sides, view),
            Expr::InSet(item, set) => self.in_set(item, set, view),
            Expr::In(sides) if let [item, Expr::Const(Value::List(items))] = &**sides => {
                self.among(item, items.iter(), view)
            }
            Expr::In(sides) if let [Expr::Const(item), list] = &**sides => {
                self.test(list, Test::Contains(item.clone()), view)
            }
            Expr::Match(subject, patterns) if let Some(address) = address(patterns) => {
                let subject = self.subject(subject);
                self.once(address, subject, view, |this| {
                    let tests = tests(patterns).into_iter();
                    tests.map(|test| this.atom(subject, test, view)).collect()
                })
            }
            Expr::If(branches) if !reads_path(expr) => {
                let [when, then, otherwise] = branches.each_ref().map(|it| self.truth(it, view));
                self.choose(when, then, otherwise)
            }
            Expr::Quantifier { all, operands } if !reads_path(expr) => {
                let body = self.truth(&operands[1], View::Exact).signed(!all);
                let list = self.subject(&operands[0]);
                self.atom(list, Test::Any(body), view).signed(!all)
            }
            _ => self.compare(expr, Comparison::Equal, &Value::Bool(true), view),
        }
    }

    /// That `expr` is true, with nothing known of what it says.
    pub fn opaque(&mut self, expr: &Expr) -> Formula {
        let subject = self.term(expr);
        self.atom(subject, Test::HOLDS, View::Exact)
    }

    /// That evaluating `expr` ends in `POLICY_ERROR`, for a request that has `cwd` and `home`.
    /// `view` is that in which its conditions may hold.
    pub fn fault(&mut self, expr: &Expr, view: View) -> Formula {
        match expr {
            _ if !expr.any(&mut fails_itself) => Formula::FALSE,
            Expr::And(items) | Expr::Or(items) => {
                items.iter().rev().fold(Formula::FALSE, |later, item| {
                    let goes_on = match expr {
                        Expr::And(_) => self.truth(item, view),
                        _ => !self.truth(item, view.opposite()),
                    };
                    let either = [self.fault(item, view), self.logic.all([goes_on, later])];
                    self.logic.any(either)
                })
            }
            Expr::Not(_) | Expr::Compare(..) | Expr::In(_) | Expr::InSet(..) => {
                let each: Vec<_> = expr.children().map(|it| self.fault(it, view)).collect();
                self.logic.any(each)
            }
            Expr::Match(text, Patterns::Domains(_)) => {
                let term = self.term(text);
                let either =
                    [self.fault(text, view), self.logic.flag(format!("{term} is no host"))];
                self.logic.any(either)
            }
            _ => {
                let term = self.term(expr);
                self.logic.flag(format!("fault of {term}"))
            }
        }
    }

    /// That `expr` is known to have this truth on a part that has no path and no URL.
    pub fn without_subject(&mut self, expr: &Expr, truth: bool) -> Formula {
        let is_missing =
            |read| matches!(read, Read::Part(it) if it == Field::Path || it.is_of_url());
        let is_read = |expr: &Expr| matches!(expr, Expr::Read(read) if is_missing(*read));
        match expr {
            _ if !expr.reads(is_missing) => self.truth(expr, View::Exact).signed(truth),
            Expr::Not(inner) => self.without_subject(inner, !truth),
            Expr::And(items) | Expr::Or(items) => {
                let each: Vec<_> = items.iter().map(|it| self.without_subject(it, truth)).collect();
                if matches!(expr, Expr::And(_)) == truth {
                    self.logic.all(each)
                } else {
                    self.logic.any(each)
                }
            }
            Expr::Test(..) => Formula::FALSE,
            Expr::Compare(_, sides) if sides.iter().any(is_read) => Formula::FALSE,
            Expr::InSet(item, _) if is_read(item) => Formula::FALSE,
            // Against an empty list, these are known to be false.
            Expr::In(sides) if is_read(&sides[0]) && (truth || is_filled(&sides[1])) => {
                Formula::FALSE
            }
            Expr::Match(subject, patterns)
                if is_read(subject) && (truth || patterns_in(patterns) > 0) =>
            {
                Formula::FALSE
            }
            _ => {
                let term = self.term(expr);
                self.logic.flag(format!("{term} is {truth} without a subject"))
            }
        }
    }

    /// That one of the patterns in `condition` names the chosen path outright.
    pub fn names_path(&mut self, condition: &Expr) -> Formula {
        let mut each = Vec::new();
        condition.any(&mut |expr| {
            let Expr::Match(subject, patterns) = expr else { return false };
            if **subject == Expr::Read(Read::Part(Field::Path)) {
                let subject = self.subject(subject);
                let mut matches: Vec<_> = tests(patterns)
                    .into_iter()
                    .map(|it| self.atom(subject, it, View::Exact))
                    .collect();
                matches.extend(address(patterns).is_none().then(|| self.truth(expr, View::Exact)));
                for matches in matches {
                    let named = self.logic.flag(format!("named by {matches:?}"));
                    each.push(self.logic.all([named, matches]));
                }
            }
            false
        });
        self.logic.any(each)
    }

    /// That `expr`, of a `bool` or an enum type, has value number `n`.
    pub fn is_nth(&mut self, expr: &Expr, ty: &Type, n: u32) -> Formula {
        match expr {
            _ if *ty == Type::Bool => self.truth(expr, View::Exact).signed(n == 1),
            _ => self.compare(expr, Comparison::Equal, &ty.nth(n), View::Exact),
        }
    }

    /// That `read`, of text or an enum, has the value of this name.
    pub fn is_named(&mut self, read: Read, name: &str) -> Formula {
        self.test(&Expr::Read(read), Test::Is(Value::text(name)), View::Exact)
    }

    fn compare_sides(&mut self, comparison: Comparison, sides: &[Expr; 2], view: View) -> Formula {
        let [left, right] = sides;
        if let Expr::Const(value) = right {
            return self.compare(left, comparison, value, view);
        }
        // A call may come in no role at all, so the declared ones are not every case.
        let cases = self.enumeration(right).filter(|_| *right != Expr::Read(Read::Role));
        if let Some(all) = cases.filter(|all| all.values.len() <= LARGEST_ENUM) {
            let each = (0..all.values.len() as u32).map(Value::Enum).map(|value| {
                let is = self.compare(right, Comparison::Equal, &value, view);
                let both = [is, self.compare(left, comparison, &value, view)];
                self.logic.all(both)
            });
            let each: Vec<_> = each.collect();
            return self.logic.any(each);
        }
        // Each comparison of the two is one of their difference with zero.
        let [a, b] = [left, right].map(|side| self.term(side));
        let comparison = if a < b { comparison } else { comparison.mirrored() };
        let difference = self.difference(a.min(b), a.max(b));
        self.compare_subject(difference, comparison, &Value::Int(0), view)
    }

    fn compare(
        &mut self,
        expr: &Expr,
        comparison: Comparison,
        value: &Value,
        view: View,
    ) -> Formula {
        match expr {
            Expr::Const(own) => return Formula::from(compares(own, comparison, value)),
            Expr::If(branches) if !reads_path(expr) => {
                let when = self.truth(&branches[0], view);
                let [a, b] = [1, 2].map(|it| self.compare(&branches[it], comparison, value, view));
                return self.choose(when, a, b);
            }
            Expr::Fallback(sides) if self.input(&sides[0]).is_some() && !reads_path(expr) => {
                let has = self.truth(&Expr::Has(Box::new(sides[0].clone())), view);
                let [a, b] = sides.each_ref().map(|it| self.compare(it, comparison, value, view));
                return self.choose(has, a, b);
            }
            _ => {}
        }
        if comparison == Comparison::Unequal {
            return !self.compare(expr, Comparison::Equal, value, view.opposite());
        }
        let subject = self.subject(expr);
        if let Some(all) = self.enumeration(expr) {
            // One value is said by denying the others: no role at all, which orders after every
            // role, or the last where there can be no more.
            let count = all.values.len() as u32;
            let is_role = *expr == Expr::Read(Read::Role);
            let rest = (is_role || self.logic.is_closed).then_some(count - u32::from(!is_role));
            let fits = |n: u32| compares(&Value::Enum(n), comparison, value);
            let denies = rest.is_some_and(fits);
            let listed = match (comparison, value) {
                (Comparison::Equal, Value::Enum(n)) if !denies => *n..count.min(n + 1),
                _ => 0..count,
            };
            let names = listed.filter(|n| fits(*n) != denies).map(|n| &all.values[n as usize]);
            let is = |name: &Text| Test::Is(Value::Text(name.clone()));
            let each: Vec<_> = names.map(|name| self.atom(subject, is(name), view)).collect();
            return self.logic.any(each).signed(!denies);
        }
        self.compare_subject(subject, comparison, value, view)
    }

    fn compare_subject(
        &mut self,
        subject: SubjectId,
        comparison: Comparison,
        value: &Value,
        view: View,
    ) -> Formula {
        match comparison {
            Comparison::Equal => self.equals(subject, value, view),
            Comparison::Unequal => !self.equals(subject, value, view.opposite()),
            Comparison::Less => self.below(subject, value, false, view),
            Comparison::AtMost => self.below(subject, value, true, view),
            Comparison::AtLeast => !self.below(subject, value, false, view.opposite()),
            Comparison::Greater => !self.below(subject, value, true, view.opposite()),
        }
    }

    fn equals(&mut self, subject: SubjectId, value: &Value, view: View) -> Formula {
        match value {
            Value::Bool(false) => !self.atom(subject, Test::HOLDS, view.opposite()),
            Value::Int(_) | Value::Decimal(_) | Value::Duration(_) => {
                let at_most = self.below(subject, value, true, view);
                let less = self.below(subject, value, false, view.opposite());
                self.logic.all([at_most, !less])
            }
            _ => self.atom(subject, Test::Is(value.clone()), view),
        }
    }

    fn below(&mut self, subject: SubjectId, bound: &Value, or_equal: bool, view: View) -> Formula {
        let range = self.logic.subjects[subject].range;
        let highest = |bound: Decimal| {
            let whole =
                if or_equal { bound.floor() } else { bound.ceil().checked_sub(Decimal::ONE)? };
            i64::try_from(whole).ok().filter(|_| range != Range::Any)
        };
        let highest = match bound {
            Value::Duration(millis) => highest(Decimal::from(*millis)).map(Value::Duration),
            _ => bound.as_decimal().and_then(highest).map(Value::Int),
        };
        match highest {
            Some(Value::Int(..0)) if range == Range::Count => Formula::FALSE,
            Some(highest) => self.atom(subject, Test::Below(highest, true), view),
            None => self.atom(subject, Test::Below(bound.clone(), or_equal), view),
        }
    }

    fn in_set(&mut self, expr: &Expr, set: &Arc<FxHashSet<Value>>, view: View) -> Formula {
        let subject = self.subject(expr);
        self.once((Arc::as_ptr(set).addr(), "set"), subject, view, |this| {
            if set.len() > LONGEST_SPELT_OUT && this.enumeration(expr).is_none() {
                vec![this.atom(subject, Test::Among(Set::new(Arc::clone(set))), view)]
            } else {
                vec![this.among(expr, set.iter(), view)]
            }
        })
    }

    fn among<'v>(
        &mut self,
        expr: &Expr,
        items: impl Iterator<Item = &'v Value>,
        view: View,
    ) -> Formula {
        let each: Vec<_> =
            items.map(|it| self.compare(expr, Comparison::Equal, it, view)).collect();
        self.logic.any(each)
    }

    /// `or` over what `each` makes of the constant list at `address`.
    fn once(
        &mut self,
        address: Address,
        subject: SubjectId,
        view: View,
        each: impl FnOnce(&mut Self) -> Vec<Formula>,
    ) -> Formula {
        if let Some(known) = self.logic.lists.get(&(address, subject, view)) {
            return *known;
        }
        let each = each(self);
        let formula = self.logic.any(each);
        self.logic.lists.insert((address, subject, view), formula);
        formula
    }

    fn choose(&mut self, when: Formula, then: Formula, otherwise: Formula) -> Formula {
        let either = [self.logic.all([when, then]), self.logic.all([!when, otherwise])];
        self.logic.any(either)
    }

    fn test(&mut self, expr: &Expr, test: Test, view: View) -> Formula {
        let subject = self.subject(expr);
        self.atom(subject, test, view)
    }

    fn atom(&mut self, subject: SubjectId, test: Test, view: View) -> Formula {
        let view = if self.logic.subjects[subject].reads_path() { view } else { View::Exact };
        self.logic.atom(subject, test, view)
    }

    fn enumeration(&self, expr: &Expr) -> Option<Arc<EnumType>> {
        let (_, ty) = self.input(expr)?;
        if let Type::Enum(all) = ty.present() { Some(Arc::clone(all)) } else { None }
    }
}

pub(in crate::analysis) fn reads_path(expr: &Expr) -> bool {
    expr.reads(|read| read == Read::Part(Field::Path))
}

/// As [`Expr::can_fail_itself`], but for a missing base and the limit on nested walks.
fn fails_itself(expr: &Expr) -> bool {
    expr.can_fail_itself()
        && !matches!(
            expr,
            Expr::Path(_) | Expr::Match(_, Patterns::Fixed { .. }) | Expr::Quantifier { .. }
        )
}

fn is_filled(list: &Expr) -> bool {
    matches!(list, Expr::Const(list) if !list.items().is_empty())
}

/// How many constant patterns there are.
pub(in crate::analysis) fn patterns_in(patterns: &Patterns) -> usize {
    match patterns {
        Patterns::Folders(items) | Patterns::Domains(items) => items.len(),
        Patterns::Fixed { patterns, .. } => patterns.len(),
        Patterns::Computed(..) => 0,
    }
}

fn compares(left: &Value, comparison: Comparison, right: &Value) -> bool {
    match comparison {
        Comparison::Equal => left == right,
        Comparison::Unequal => left != right,
        _ => left.order(right).is_some_and(|order| comparison.accepts(order)),
    }
}

/// Where constant patterns are kept.
pub(super) fn address(patterns: &Patterns) -> Option<Address> {
    match patterns {
        Patterns::Folders(items) => Some((items.as_ptr().addr(), "folders")),
        Patterns::Domains(items) => Some((items.as_ptr().addr(), "domains")),
        Patterns::Fixed { patterns, .. } => Some((patterns.as_ptr().addr(), "globs")),
        Patterns::Computed(..) => None,
    }
}

fn tests(patterns: &Patterns) -> Vec<Test> {
    let matches = |pattern| Test::Matches(Arc::new(pattern));
    match patterns {
        Patterns::Folders(items) => {
            let folders = items.iter().filter_map(Value::as_str);
            folders.flat_map(|folder| Matcher::Folder.pattern(folder)).map(matches).collect()
        }
        Patterns::Domains(items) => {
            items.iter().filter_map(Value::as_str).map(|it| Test::InDomain(it.into())).collect()
        }
        Patterns::Fixed { patterns, .. } => {
            patterns.iter().flat_map(Pattern::alternatives).map(matches).collect()
        }
        Patterns::Computed(..) => Vec::new(),
    }
}
