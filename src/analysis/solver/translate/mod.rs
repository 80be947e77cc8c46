//! Translates a policy's conditions into formulas.
//!
//! `and`, `or` and `not` keep their structure, and each comparison becomes a few atoms (see
//! `compare`). Whatever has no better translation becomes the atom "this expression is true", which
//! the solver may take either way.
//!
//! Evaluating a condition can also fail, for example by an overflow. Failure has a formula of its
//! own, from [`ExprTranslator::evaluation_fails`].

mod compare;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::atom::{AtomTest, PathView, ValueSet};
use super::term::TermId;
use super::{Formula, ListAddress, ListKind, Solver};
use crate::base::value::pattern::Pattern;
use crate::base::value::{Type, Value};
use crate::engine::policy::{
    Comparison, Expr, ExprInput, Field, PatternKind, Patterns, Policy, RuleTarget,
};

/// A constant set with more items than this becomes one atom, and not an atom for each item.
const MAX_EXPANDED_SET_ITEMS: usize = 64;

/// Translates the expressions of one policy, as they apply to one target.
pub(in crate::analysis) struct ExprTranslator<'a> {
    pub solver: &'a mut Solver,
    pub policy: &'a Policy,
    /// The op or tool whose arguments the expressions read.
    pub target: RuleTarget,
}

impl ExprTranslator<'_> {
    /// Builds the formula for "`expr` is true", supposing that its evaluation does not fail.
    pub fn condition(&mut self, expr: &Expr, view: PathView) -> Formula {
        match expr {
            Expr::Const(value) => Formula::from(*value == Value::Bool(true)),
            Expr::Not(operand) => !self.condition(operand, view.for_negation()),
            Expr::And(operands) => {
                let operands = self.conditions(operands, view);
                self.solver.all(operands)
            }
            Expr::Or(operands) => {
                let operands = self.conditions(operands, view);
                self.solver.any(operands)
            }
            Expr::CompareToConst(read, comparison, value) => {
                self.compare_with_constant(&Expr::Read(*read), *comparison, value, view)
            }
            Expr::Compare(comparison, sides) => self.compare_expressions(*comparison, sides, view),
            Expr::InSet(item, set) => self.is_in_set(item, set, view),
            Expr::In(sides) if let [item, Expr::Const(Value::List(values))] = &**sides => {
                self.equals_any(item, values.iter(), view)
            }
            Expr::In(sides) if let [Expr::Const(item), list] = &**sides => {
                let list = self.term(list);
                self.atom(list, AtomTest::Contains(item.clone()), view)
            }
            Expr::Match(text, patterns)
                if let Some(address) = ListAddress::of_patterns(patterns) =>
            {
                let term = self.term(text);
                self.cached_list_formula(address, term, view, |translator| {
                    let matches = translator.pattern_atoms(term, patterns, view);
                    translator.solver.any(matches)
                })
            }
            // The next two are exact only for a single path, so they are left opaque on `path`.
            Expr::If(operands) if !reads_path(expr) => {
                let when = self.condition(&operands[0], view);
                let then = self.condition(&operands[1], view);
                let otherwise = self.condition(&operands[2], view);
                self.if_then_else(when, then, otherwise)
            }
            Expr::Quantifier { all, operands } if !reads_path(expr) => {
                // `all x in list: c` is translated as `not (any x in list: not c)`.
                let is_any = !all;
                let body = self.condition(&operands[1], PathView::Chosen).has_truth(is_any);
                let list = self.term(&operands[0]);
                self.atom(list, AtomTest::AnyItem(body), view).has_truth(is_any)
            }
            _ => self.compare_with_constant(expr, Comparison::Equal, &Value::Bool(true), view),
        }
    }

    fn conditions(&mut self, exprs: &[Expr], view: PathView) -> Vec<Formula> {
        exprs.iter().map(|expr| self.condition(expr, view)).collect()
    }

    /// Builds one atom for "`expr` is true", without looking at what `expr` says.
    pub fn opaque_condition(&mut self, expr: &Expr) -> Formula {
        let term = self.opaque_term(expr);
        self.atom(term, AtomTest::IS_TRUE, PathView::Chosen)
    }

    /// Builds the formula for "evaluating `expr` ends in `POLICY_ERROR`", for a request that gives
    /// `cwd` and `home`. `view` is the view in which evaluation goes on past a true operand.
    pub fn evaluation_fails(&mut self, expr: &Expr, view: PathView) -> Formula {
        if !expr.any(&mut operator_can_fail) {
            return Formula::FALSE;
        }

        match expr {
            // Evaluation short-circuits: `a and b` fails if `a` fails, or `a` is true and `b`
            // fails.
            Expr::And(operands) | Expr::Or(operands) => {
                let mut remainder_fails = Formula::FALSE;
                for operand in operands.iter().rev() {
                    let continues = match expr {
                        Expr::And(_) => self.condition(operand, view),
                        _ => !self.condition(operand, view.for_negation()),
                    };
                    let fails_here = self.evaluation_fails(operand, view);
                    let fails_later = self.solver.all([continues, remainder_fails]);
                    remainder_fails = self.solver.any([fails_here, fails_later]);
                }
                remainder_fails
            }
            Expr::Not(_) | Expr::Compare(..) | Expr::In(_) | Expr::InSet(..) => {
                let failures: Vec<Formula> =
                    expr.children().map(|child| self.evaluation_fails(child, view)).collect();
                self.solver.any(failures)
            }
            // Whether a text is a valid host does not depend on the domains, so an edit of the
            // domains leaves this formula as it is.
            Expr::Match(text, Patterns::Domains(_)) => {
                let term = self.opaque_term(text);
                let text_fails = self.evaluation_fails(text, view);
                let is_no_host = self.solver.free_variable(format!("{term} is no host"));
                self.solver.any([text_fails, is_no_host])
            }
            _ => {
                let term = self.opaque_term(expr);
                self.solver.free_variable(format!("fault of {term}"))
            }
        }
    }

    /// Builds the formula for "`expr` is known to have this truth" on a part that has no subject,
    /// that is, no path and no URL.
    ///
    /// The evaluator takes the missing subject as unknown. So `path under "/etc"` is known to be
    /// neither true nor false, while `path under "/etc" or locked` is true where `locked` is.
    pub fn known_without_subject(&mut self, expr: &Expr, truth: bool) -> Formula {
        if !expr.reads(is_subject_field) {
            return self.condition(expr, PathView::Chosen).has_truth(truth);
        }

        match expr {
            Expr::Not(operand) => self.known_without_subject(operand, !truth),
            Expr::And(operands) | Expr::Or(operands) => {
                let known: Vec<Formula> = operands
                    .iter()
                    .map(|operand| self.known_without_subject(operand, truth))
                    .collect();
                // A true `and` and a false `or` need every operand. Otherwise one is enough.
                let needs_every_operand = matches!(expr, Expr::And(_)) == truth;
                if needs_every_operand { self.solver.all(known) } else { self.solver.any(known) }
            }
            _ if is_never_known_without_subject(expr, truth) => Formula::FALSE,
            _ => {
                let term = self.opaque_term(expr);
                self.solver.free_variable(format!("{term} is {truth} without a subject"))
            }
        }
    }

    /// Builds the formula for "one of the patterns in `condition` spells out the chosen path".
    ///
    /// A `fail` rule refuses a part with many paths if it holds of a path that is spelt out so.
    /// Which path a pattern spells out is left open, except that the pattern must match it.
    pub fn names_chosen_path(&mut self, condition: &Expr) -> Formula {
        let mut alternatives = Vec::new();
        // The closure always returns false, so that `any` visits every subexpression.
        condition.any(&mut |expr| {
            if let Expr::Match(text, patterns) = expr
                && **text == Expr::Read(ExprInput::Part(Field::Path))
            {
                let path = self.term(text);
                let mut matches = self.pattern_atoms(path, patterns, PathView::Chosen);
                if matches!(patterns, Patterns::Computed(..)) {
                    matches.push(self.condition(expr, PathView::Chosen));
                }

                for is_match in matches {
                    let is_named = self.solver.free_variable(format!("named by {is_match:?}"));
                    alternatives.push(self.solver.all([is_named, is_match]));
                }
            }
            false
        });
        self.solver.any(alternatives)
    }

    /// Builds the formula for "`expr` has the value at `index`" of its type, a `bool` or an enum.
    pub fn has_nth_value(&mut self, expr: &Expr, ty: &Type, index: u32) -> Formula {
        if *ty == Type::Bool {
            return self.condition(expr, PathView::Chosen).has_truth(index == 1);
        }
        self.compare_with_constant(expr, Comparison::Equal, &ty.nth_value(index), PathView::Chosen)
    }

    /// Builds the formula for "`read` gives the text `name`, or the enum value of that name".
    pub fn equals_name(&mut self, read: ExprInput, name: &str) -> Formula {
        let term = self.term(&Expr::Read(read));
        self.atom(term, AtomTest::Equals(Value::text(name)), PathView::Chosen)
    }

    fn is_in_set(&mut self, expr: &Expr, set: &Arc<FxHashSet<Value>>, view: PathView) -> Formula {
        let term = self.term(expr);
        let address = ListAddress { address: Arc::as_ptr(set).addr(), kind: ListKind::Set };
        self.cached_list_formula(address, term, view, |translator| {
            // A set holds enum values as indexes, which have to be turned into names one by one.
            if set.len() > MAX_EXPANDED_SET_ITEMS && translator.enum_type_of(expr).is_none() {
                translator.atom(term, AtomTest::InSet(ValueSet::new(Arc::clone(set))), view)
            } else {
                translator.equals_any(expr, set.iter(), view)
            }
        })
    }

    fn equals_any<'v>(
        &mut self,
        expr: &Expr,
        values: impl Iterator<Item = &'v Value>,
        view: PathView,
    ) -> Formula {
        let alternatives: Vec<Formula> = values
            .map(|value| self.compare_with_constant(expr, Comparison::Equal, value, view))
            .collect();
        self.solver.any(alternatives)
    }

    /// Returns the formula that tests `term` against the list at `address`. Only the first such
    /// request calls `translate`.
    fn cached_list_formula(
        &mut self,
        address: ListAddress,
        term: TermId,
        view: PathView,
        translate: impl FnOnce(&mut Self) -> Formula,
    ) -> Formula {
        let key = (address, term, view);
        if let Some(formula) = self.solver.list_formulas.get(&key) {
            return *formula;
        }

        let formula = translate(self);
        self.solver.list_formulas.insert(key, formula);
        formula
    }

    /// Builds an atom for each constant pattern, which says that `term` matches it.
    fn pattern_atoms(&mut self, term: TermId, patterns: &Patterns, view: PathView) -> Vec<Formula> {
        pattern_tests(patterns).into_iter().map(|test| self.atom(term, test, view)).collect()
    }

    fn if_then_else(&mut self, when: Formula, then: Formula, otherwise: Formula) -> Formula {
        let first_branch = self.solver.all([when, then]);
        let second_branch = self.solver.all([!when, otherwise]);
        self.solver.any([first_branch, second_branch])
    }

    fn atom(&mut self, term: TermId, test: AtomTest, view: PathView) -> Formula {
        // The views differ only on `path`, so any other term gets one atom for all three.
        let view = if self.solver.terms[term].reads_path() { view } else { PathView::Chosen };
        self.solver.atom(term, test, view)
    }
}

/// Tells whether `expr` reads the `path` of the part that is being judged.
pub(in crate::analysis) fn reads_path(expr: &Expr) -> bool {
    expr.reads(|read| read == ExprInput::Part(Field::Path))
}

/// Counts the patterns that are known when the policy is compiled.
pub(in crate::analysis) fn constant_pattern_count(patterns: &Patterns) -> usize {
    match patterns {
        Patterns::Folders(items) | Patterns::Domains(items) => items.len(),
        Patterns::Fixed { patterns, .. } => patterns.len(),
        Patterns::Computed(..) => 0,
    }
}

/// Lists a test for each constant pattern. A glob with alternatives gives one for each alternative.
fn pattern_tests(patterns: &Patterns) -> Vec<AtomTest> {
    let to_test = |pattern| AtomTest::Matches(Arc::new(pattern));
    match patterns {
        Patterns::Folders(folders) => folders
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|folder| PatternKind::Folder.parse_pattern(folder))
            .map(to_test)
            .collect(),
        Patterns::Domains(domains) => domains
            .iter()
            .filter_map(Value::as_str)
            .map(|domain| AtomTest::InDomain(domain.into()))
            .collect(),
        Patterns::Fixed { patterns, .. } => {
            patterns.iter().flat_map(Pattern::alternatives).map(to_test).collect()
        }
        Patterns::Computed(..) => Vec::new(),
    }
}

/// Tells whether the outermost operator of `expr` can fail. A request is taken to give `cwd` and
/// `home`, and to keep within the limit on nested quantifiers, so those failures don't count.
fn operator_can_fail(expr: &Expr) -> bool {
    match expr {
        Expr::RelativePath(_)
        | Expr::Match(_, Patterns::Fixed { .. })
        | Expr::Quantifier { .. } => false,
        _ => expr.can_fail_itself(),
    }
}

/// Tells whether `read` gives the part's path, its URL, or a piece of that URL.
fn is_subject_field(read: ExprInput) -> bool {
    matches!(read, ExprInput::Part(field) if field == Field::Path || field.is_of_url())
}

/// Tells whether `expr`, which reads the part's subject, tests it so directly that it can't be
/// known to have this truth when the subject is unknown.
fn is_never_known_without_subject(expr: &Expr, truth: bool) -> bool {
    let is_subject = |expr: &Expr| matches!(expr, Expr::Read(read) if is_subject_field(*read));
    match expr {
        Expr::CompareToConst(..) => true,
        Expr::Compare(_, sides) => sides.iter().any(is_subject),
        Expr::InSet(item, _) => is_subject(item),
        // Against an empty list, the next two are known to be false whatever the subject.
        Expr::In(sides) => {
            let has_items = matches!(&sides[1], Expr::Const(list) if !list.items().is_empty());
            is_subject(&sides[0]) && (truth || has_items)
        }
        Expr::Match(text, patterns) => {
            is_subject(text) && (truth || constant_pattern_count(patterns) > 0)
        }
        _ => false,
    }
}
