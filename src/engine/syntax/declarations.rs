//! Declarations, from pest's pairs.

use super::tree::{
    self, Body, Claim, Clause, Declaration, Effect, Expr, Fields, Name, Step, Target, Type,
};
use super::{Pair, Read, Reader, Rule};
use crate::base::diagnostic::Span;
use crate::base::limits;

/// The children of one pair, taken in order. Keywords and marks that nobody asks for are passed over.
pub(super) struct Children<'a, 'r> {
    reader: &'r Reader<'r>,
    pairs: pest::iterators::Pairs<'a, Rule>,
    next: Option<Pair<'a>>,
    pub span: Span,
}

impl<'a> Children<'a, '_> {
    /// The next child, if it is one of `rules`. The marks between items are skipped to get there.
    pub fn take(&mut self, rules: &[Rule]) -> Option<Pair<'a>> {
        loop {
            let rule = self.next.as_ref()?.as_rule();
            let wanted = rules.contains(&rule);
            if !wanted && !is_mark(rule) {
                return None;
            }
            let taken = std::mem::replace(&mut self.next, self.pairs.next());
            if wanted {
                return taken;
            }
        }
    }

    /// The next child that is one of `rules`, whatever stands before it. The grammar promises one.
    pub fn find(&mut self, rules: &[Rule]) -> Read<Pair<'a>> {
        while let Some(pair) = std::mem::replace(&mut self.next, self.pairs.next()) {
            if rules.contains(&pair.as_rule()) {
                return Ok(pair);
            }
        }
        Err(self.reader.error("syntax", "this is incomplete", self.span))
    }

    fn has(&mut self, keyword: Rule) -> bool {
        self.take(&[keyword]).is_some()
    }

    pub fn name(&mut self) -> Read<Name> {
        self.reader.name(&self.find(NAMES)?)
    }

    fn optional(&mut self, rule: Rule) -> Read<Option<Name>> {
        self.take(&[rule]).map(|pair| self.reader.name(&pair)).transpose()
    }

    fn names(&mut self) -> Read<Vec<Name>> {
        let reader = self.reader;
        std::iter::from_fn(|| self.take(NAMES)).map(|pair| reader.name(&pair)).collect()
    }

    /// The names that follow `keyword`, if it comes next.
    fn names_after(&mut self, keyword: Rule) -> Read<Vec<Name>> {
        if self.has(keyword) { self.names() } else { Ok(Vec::new()) }
    }

    fn expr(&mut self) -> Read<Expr> {
        self.reader.expr(self.find(&[Rule::expr])?, 0)
    }

    fn expr_after(&mut self, keyword: Rule) -> Read<Option<Expr>> {
        self.has(keyword).then(|| self.expr()).transpose()
    }

    fn parameters(&mut self) -> Read<Fields> {
        self.take(&[Rule::fields]).map_or(Ok(Fields::default()), |pair| self.reader.fields(pair, 0))
    }

    fn arguments(&mut self) -> Read<Vec<(Name, Expr)>> {
        self.take(&[Rule::arguments]).map_or(Ok(Vec::new()), |pair| self.reader.entries(pair, 0))
    }
}

pub(super) const NAMES: &[Rule] = &[Rule::name, Rule::word, Rule::string, Rule::code, Rule::dotted];

fn is_mark(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::comma
            | Rule::colon
            | Rule::equals
            | Rule::arrow
            | Rule::open
            | Rule::close
            | Rule::open_list
            | Rule::close_list
            | Rule::open_brace
            | Rule::close_brace
    )
}

impl Reader<'_> {
    pub(super) fn children<'a>(&self, pair: Pair<'a>) -> Children<'a, '_> {
        let span = self.span(&pair);
        let mut pairs = pair.into_inner();
        Children { reader: self, next: pairs.next(), pairs, span }
    }

    pub(super) fn declaration(&self, pair: Pair<'_>) -> Read<Declaration> {
        let rule = pair.as_rule();
        let mut parts = self.children(pair);
        let name = if rule == Rule::default {
            self.name(&parts.find(&[Rule::kw_default])?)?
        } else {
            parts.name()?
        };
        let body = match rule {
            Rule::use_decl => Body::Use { except: parts.names_after(Rule::kw_except)? },
            Rule::reason => Body::Reason { message: parts.name()? },
            Rule::role => Body::Role {
                capabilities: parts.names_after(Rule::kw_can)?,
                untrusted: parts.has(Rule::kw_untrusted),
            },
            Rule::state => self.state(parts)?,
            Rule::group => Body::Group { members: parts.names()? },
            Rule::enum_decl => Body::Enum { values: parts.names()? },
            Rule::var => Body::Var {
                ty: self.type_name(parts.find(&[Rule::type_name])?, 0)?,
                initial: parts.expr_after(Rule::equals)?,
            },
            Rule::const_decl => Body::Const {
                ty: parts
                    .take(&[Rule::type_name])
                    .map(|pair| self.type_name(pair, 0))
                    .transpose()?,
                value: parts.expr()?,
            },
            Rule::op => Body::Op(self.op(parts)?),
            Rule::trip => Body::Trip(Box::new(tree::Trip {
                op: parts.name()?,
                arguments: parts.arguments()?,
                reason: parts.name()?,
                when: parts.expr()?,
            })),
            Rule::tool => Body::Tool(self.tool(parts)?),
            Rule::rule_decl => Body::Rule(self.rule(parts)?),
            Rule::default => Body::Default {
                verdict: self.name(&parts.find(&[Rule::verdict])?)?,
                reason: parts.name()?,
                unless: parts.expr_after(Rule::kw_unless)?,
            },
            Rule::require => {
                let forms =
                    [Rule::never, Rule::once, Rule::nodes, Rule::cannot_cause, Rule::can_force];
                Body::Require(Box::new(self.claim(parts.find(&forms)?)?))
            }
            _ => {
                let steps =
                    std::iter::from_fn(|| parts.take(&[Rule::given, Rule::expect, Rule::step]));
                Body::Test { steps: steps.map(|pair| self.step(pair)).collect::<Read<_>>()? }
            }
        };
        Ok(Declaration { name, body })
    }

    fn state(&self, mut parts: Children<'_, '_>) -> Read<Body> {
        let (mut marks, mut refuses) = (Vec::new(), Vec::new());
        while let Some(pair) = parts.take(&[Rule::kw_initial, Rule::mark, Rule::kw_refuses]) {
            match pair.as_rule() {
                Rule::kw_refuses => refuses.push(parts.name()?),
                _ => marks.push(self.name(&pair)?),
            }
        }
        Ok(Body::State { marks, refuses })
    }

    fn type_name(&self, pair: Pair<'_>, depth: usize) -> Read<Type> {
        let mut parts = self.children(pair);
        if depth >= limits::MAX_NESTING {
            return Err(self.too_deep(parts.span));
        }
        let inner = parts.find(&[Rule::word, Rule::type_name, Rule::fields])?;
        let ty = match inner.as_rule() {
            Rule::word => Type::Named(self.name(&inner)?),
            Rule::type_name => Type::List(Box::new(self.type_name(inner, depth + 1)?)),
            _ => Type::Record(self.fields(inner, depth + 1)?),
        };
        Ok(if parts.has(Rule::question) { Type::Optional(Box::new(ty)) } else { ty })
    }

    fn fields(&self, pair: Pair<'_>, depth: usize) -> Read<Fields> {
        let mut parts = self.children(pair);
        let mut fields = Vec::new();
        while let Some(name) = parts.take(NAMES) {
            fields
                .push((self.name(&name)?, self.type_name(parts.find(&[Rule::type_name])?, depth)?));
        }
        Ok(Fields { fields, open: parts.has(Rule::dots) })
    }

    fn op(&self, mut parts: Children<'_, '_>) -> Read<tree::Op> {
        let parameters = parts.parameters()?;
        let description = parts.optional(Rule::string)?;
        let clauses =
            parts.next.into_iter().chain(parts.pairs).filter(|pair| !is_mark(pair.as_rule()));
        let clauses = clauses
            .map(|pair| Ok((self.tight_span(&pair), self.clause(pair)?)))
            .collect::<Read<_>>()?;
        Ok(tree::Op { parameters, description, clauses })
    }

    fn clause(&self, pair: Pair<'_>) -> Read<Clause> {
        let rule = pair.as_rule();
        let mut parts = self.children(pair);
        Ok(match rule {
            Rule::needs => Clause::Needs(parts.name()?),
            Rule::at => Clause::At(parts.name()?),
            Rule::witness => Clause::Witness(parts.name()?),
            Rule::does => Clause::Does(parts.name()?),
            Rule::provides => Clause::Provides(parts.names_after(Rule::kw_provides)?),
            Rule::from => Clause::From {
                states: parts.names_after(Rule::kw_from)?,
                to: parts.names_after(Rule::kw_to)?.pop(),
                when: parts.expr_after(Rule::kw_when)?,
            },
            Rule::noop => {
                parts.find(&[Rule::kw_in])?;
                Clause::Noop(parts.names()?)
            }
            Rule::refuse => match (parts.name()?, parts.expr_after(Rule::kw_when)?) {
                (reason, Some(when)) => Clause::RefuseWhen(reason, when),
                (reason, None) => Clause::RefuseIn(reason, parts.names_after(Rule::kw_in)?),
            },
            Rule::effect => {
                let change = self.change(parts.find(&[Rule::change])?)?;
                Clause::Effect(Effect { when: parts.expr_after(Rule::kw_when)?, ..change })
            }
            _ => Clause::Cascades,
        })
    }

    fn change(&self, pair: Pair<'_>) -> Read<Effect> {
        let span = self.tight_span(&pair);
        let mut parts = self.children(pair);
        Ok(match parts.expr_after(Rule::kw_add)? {
            Some(value) => Effect { span, adds: true, var: parts.name()?, value, when: None },
            None => {
                Effect { span, adds: false, var: parts.name()?, value: parts.expr()?, when: None }
            }
        })
    }

    fn tool(&self, mut parts: Children<'_, '_>) -> Read<tree::Tool> {
        let parameters = parts.parameters()?;
        parts.take(&[Rule::string]);
        let only = parts.has(Rule::kw_only);
        let mut acts = Vec::new();
        while let Some(act) = parts.take(&[Rule::act]) {
            let mut act = self.children(act);
            let verb = self.name(&act.find(&[Rule::verb])?)?;
            let arguments = act.names()?;
            let modifier = match act.optional(Rule::preposition)? {
                Some(preposition) => Some((preposition, act.name()?)),
                None => None,
            };
            acts.extend(arguments.into_iter().map(|argument| tree::Act {
                verb: verb.clone(),
                argument,
                modifier: modifier.clone(),
            }));
        }
        Ok(tree::Tool { parameters, only, acts })
    }

    fn rule(&self, mut parts: Children<'_, '_>) -> Read<tree::Rule> {
        let verdict = parts.optional(Rule::verdict)?;
        let reason = parts.optional(Rule::code)?;
        parts.find(&[Rule::kw_on])?;
        parts.has(Rule::kw_any);
        let except = parts.names_after(Rule::kw_except)?;
        let mut targets = Vec::with_capacity(1);
        while let Some(pair) = parts.take(&[Rule::name, Rule::string, Rule::op_target]) {
            let is_op = pair.as_rule() == Rule::op_target;
            targets.push(Target {
                is_op,
                name: if is_op { self.children(pair).name()? } else { self.name(&pair)? },
            });
        }
        let when = parts.expr_after(Rule::kw_when)?;
        parts.has(Rule::kw_then);
        let effects =
            std::iter::from_fn(|| parts.take(&[Rule::change])).map(|pair| self.change(pair));
        Ok(tree::Rule {
            verdict,
            reason,
            targets,
            except,
            when,
            effects: effects.collect::<Read<_>>()?,
        })
    }

    fn claim(&self, pair: Pair<'_>) -> Read<Claim> {
        let rule = pair.as_rule();
        let mut parts = self.children(pair);
        Ok(match rule {
            Rule::never => Claim::Never(parts.expr()?),
            Rule::once => Claim::Once(parts.expr()?, parts.expr()?),
            Rule::cannot_cause => Claim::CannotCause(parts.name()?, parts.expr()?),
            Rule::can_force => Claim::CanForce(
                parts.name()?,
                parts.expr()?,
                self.number(&parts.find(&[Rule::number])?)?,
            ),
            _ => {
                let nodes = parts.expr()?;
                let rest = parts.find(&[Rule::has_levels, Rule::kill_paths, Rule::other_nodes])?;
                match (rest.as_rule(), self.children(rest)) {
                    (Rule::has_levels, mut rest) => Claim::NodesHave {
                        nodes,
                        levels: rest.names_after(Rule::kw_has)?,
                        within: rest.expr_after(Rule::kw_tested)?,
                    },
                    (Rule::other_nodes, mut rest) => Claim::NodesCannotReach {
                        nodes,
                        others: rest.expr()?,
                        when: rest.expr_after(Rule::kw_when)?,
                    },
                    _ => Claim::NodesCannotReachKillPaths { nodes },
                }
            }
        })
    }

    fn step(&self, pair: Pair<'_>) -> Read<Step> {
        let (rule, span) = (pair.as_rule(), self.tight_span(&pair));
        let mut parts = self.children(pair);
        Ok(match rule {
            Rule::expect => Step::Expect(parts.expr()?),
            Rule::given => {
                parts.find(&[Rule::kw_given])?;
                let settings = std::iter::from_fn(|| parts.take(&[Rule::setting]))
                    .map(|pair| self.children(pair));
                Step::Given(
                    settings
                        .map(|mut setting| Ok((setting.name()?, setting.expr()?)))
                        .collect::<Read<_>>()?,
                )
            }
            _ => Step::Request(Box::new(tree::Request {
                span,
                role: parts.name()?,
                target: Target { is_op: parts.has(Rule::kw_sends), name: parts.name()? },
                arguments: parts.arguments()?,
                verdict: parts.optional(Rule::verdict)?,
                reason: parts.optional(Rule::code)?,
            })),
        })
    }
}
