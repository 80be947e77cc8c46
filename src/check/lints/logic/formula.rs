//! A condition in the form that the tableau takes apart.

use std::rc::Rc;

use fixedbitset::FixedBitSet;

use super::Logic;
use super::atom::{Atom, Range, Region, Test};
use crate::explore::Node;
use crate::policy::{Comparison, Expr, Patterns, Read, StateId, Target, VarId};
use crate::value::pattern::Pattern;
use crate::value::{Type, Value};

/// A longer list of folders, domains or globs is compared only as a whole.
const MOST_REGIONS: usize = 64;

#[derive(Clone)]
pub(in crate::check::lints) enum Formula {
    All(Vec<Formula>),
    Any(Vec<Formula>),
    Not(Box<Formula>),
    /// It holds in these of the reachable states.
    States(Rc<FixedBitSet>),
    Atom(Rc<Atom>),
}

impl Formula {
    pub fn known(truth: bool) -> Self {
        if truth { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// What it asks of the data in one reachable state.
    pub fn at(&self, node: Node) -> Self {
        let each = |items: &[Self]| items.iter().map(|item| item.at(node)).collect();
        match self {
            Self::All(items) => Self::All(each(items)),
            Self::Any(items) => Self::Any(each(items)),
            Self::Not(inner) => inner.at(node).negated(),
            Self::States(states) => Self::known(states.contains(node as usize)),
            Self::Atom(_) => self.clone(),
        }
    }

    /// One of the texts, folders or domains to which it holds `read`.
    pub fn example(&self, read: Read) -> Option<&str> {
        match self {
            Self::All(items) | Self::Any(items) => items.iter().find_map(|item| item.example(read)),
            Self::Atom(atom) if atom.subject == Expr::Read(read) => atom.example(),
            _ => None,
        }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Logic<'_> {
    /// `condition`, whose arguments are those of `target`.
    pub fn formula(&self, condition: &Expr, target: Option<Target>) -> Formula {
        let each = |items: &[Expr]| items.iter().map(|item| self.formula(item, target)).collect();
        match condition {
            Expr::Const(Value::Bool(truth)) => Formula::known(*truth),
            Expr::And(items) => Formula::All(each(items)),
            Expr::Or(items) => Formula::Any(each(items)),
            Expr::Not(inner) => self.formula(inner, target).negated(),
            _ => match self.states_where(condition) {
                Some(states) => Formula::States(states),
                None => self.simple(condition, target),
            },
        }
    }

    /// That the lifecycle state is one of `states`.
    pub fn in_states(&self, states: impl IntoIterator<Item = StateId>) -> Formula {
        let states = Value::List(states.into_iter().map(|state| Value::Enum(state.0)).collect());
        let operands = [Expr::Read(Read::Var(VarId::STATE)), Expr::Const(states)];
        self.formula(&Expr::In(Box::new(operands)), None)
    }

    /// The states in which `condition` holds, if it reads the finite part and nothing else.
    fn states_where(&self, condition: &Expr) -> Option<Rc<FixedBitSet>> {
        let mut first = None;
        let reads_data = condition.any(&mut |expr| match expr {
            Expr::Read(read) | Expr::Test(read, ..) => match read {
                Read::Var(var) => {
                    first.get_or_insert(*var);
                    !self.policy[*var].is_finite()
                }
                read => !matches!(read, Read::Item(_)),
            },
            Expr::Calls(..) | Expr::ArgumentOf(_) => true,
            _ => expr.can_fail_itself(),
        });
        let (graph, first) = (self.graph?, first.filter(|_| !reads_data)?);
        let mut judged = self.judged.borrow_mut();
        let judged = judged.entry(first).or_default();
        if let Some((_, states)) = judged.iter().find(|(other, _)| other == condition) {
            return Some(Rc::clone(states));
        }
        self.may_judge.set(self.may_judge.get().checked_sub(1)?);
        let states = Rc::new(graph.may_hold(condition));
        judged.push((condition.clone(), Rc::clone(&states)));
        Some(states)
    }

    /// A condition that has no `and`, `or` or `not` at its top.
    fn simple(&self, condition: &Expr, target: Option<Target>) -> Formula {
        let atom = |subject: &Expr, test| {
            let subject = match subject {
                Expr::ArgumentOf(places) => places
                    .iter()
                    .find(|(other, _)| Some(*other) == target)
                    .map(|(_, place)| Expr::Read(Read::Argument(*place as u32))),
                _ => None,
            }
            .unwrap_or_else(|| subject.clone());
            Formula::Atom(Rc::new(Atom { range: self.range(&subject, target), subject, test }))
        };
        let opaque = |it: &Expr| atom(it, Test::OneOf(Value::Bool(true)));
        let compared = |subject: &Expr, comparison, value: &Value| {
            let equal = || {
                let listed = matches!(value, Value::List(_)).then(|| [value.clone()].into());
                atom(subject, Test::OneOf(listed.map_or_else(|| value.clone(), Value::List)))
            };
            let below = |or_at| atom(subject, Test::Below { bound: value.clone(), or_at });
            match comparison {
                Comparison::Equal => equal(),
                Comparison::Unequal => equal().negated(),
                Comparison::Less => below(false),
                Comparison::AtMost => below(true),
                Comparison::Greater => below(true).negated(),
                Comparison::AtLeast => below(false).negated(),
            }
        };
        match condition {
            Expr::Test(read, comparison, value) => compared(&Expr::Read(*read), *comparison, value),
            Expr::Compare(comparison, sides) => {
                let opposite = |other| opaque(&Expr::Compare(other, sides.clone())).negated();
                match (comparison, &sides[1]) {
                    (_, Expr::Const(value)) => compared(&sides[0], *comparison, value),
                    (Comparison::Unequal, _) => opposite(Comparison::Equal),
                    (Comparison::Greater, _) => opposite(Comparison::AtMost),
                    (Comparison::AtLeast, _) => opposite(Comparison::Less),
                    _ => opaque(condition),
                }
            }
            Expr::In(operands) if let [item, Expr::Const(list)] = &**operands => {
                atom(item, Test::OneOf(list.clone()))
            }
            Expr::InSet(item, set) => atom(item, Test::InSet(set.clone())),
            Expr::Match(subject, patterns) if let Some(regions) = regions(patterns) => {
                atom(subject, Test::Within(regions))
            }
            _ => opaque(condition),
        }
    }

    /// The values that `subject` can take.
    fn range(&self, subject: &Expr, target: Option<Target>) -> Range {
        let policy = self.policy;
        let of_type = |ty: &Type| match ty.present() {
            Type::Bool => Range::Bool,
            Type::Int | Type::Duration => Range::Whole,
            ty => ty.cardinality().map_or(Range::Any, Range::Enum),
        };
        match (subject, target) {
            (Expr::Size(_) | Expr::Calls(..), _) => Range::Count,
            (Expr::Read(Read::Var(var)), _) => of_type(&policy[*var].ty),
            (Expr::Read(Read::Fact(fact)), _) => of_type(&fact.ty()),
            (Expr::Read(Read::Part(field)), _) => of_type(&field.ty()),
            (Expr::Read(Read::Argument(place)), Some(Target::Tool(tool))) => {
                of_type(&policy[tool].parameters.fields[*place as usize].1)
            }
            (Expr::Read(Read::Argument(place)), Some(Target::Op(op))) => {
                of_type(&policy[op].parameters.fields[*place as usize].1)
            }
            _ => Range::Any,
        }
    }
}

fn regions(patterns: &Patterns) -> Option<Vec<Region>> {
    match patterns {
        Patterns::Folders(folders) if folders.len() <= MOST_REGIONS => {
            folders.iter().map(|it| Pattern::folder(it.as_str()?).ok().map(Region::Glob)).collect()
        }
        Patterns::Domains(domains) if domains.len() <= MOST_REGIONS => {
            domains.iter().map(|it| Some(Region::Domain(it.as_str()?.into()))).collect()
        }
        Patterns::Fixed { patterns, .. } if patterns.len() <= MOST_REGIONS => {
            Some(patterns.iter().cloned().map(Region::Glob).collect())
        }
        _ => None,
    }
}
