//! Builds the tree of each kind of declaration from pest's pairs.
//!
//! Each method follows one rule of `grammar/opgate.pest`, and takes that rule's children from left
//! to right. Rust evaluates a struct's fields in the order in which they are written, so the fields
//! here are written in the grammar's order.

use super::builder::{BuildResult, Children, NAME_RULES, TreeBuilder};
use super::grammar::{Pair, Rule};
use super::tree::{
    ActionModifier, ClaimNode, ClauseKind, ClauseNode, DeclBody, Declaration, EffectNode, ExprNode,
    FieldDecl, FieldList, NamedExpr, OpDecl, RequestNode, RuleDecl, StepNode, TargetNode,
    ToolActionNode, ToolDecl, TripDecl, TypeNode,
};
use crate::base::limits;

impl TreeBuilder<'_> {
    /// Builds a whole declaration.
    pub(super) fn declaration(&self, pair: Pair<'_>) -> BuildResult<Declaration> {
        let rule = pair.as_rule();
        let mut children = self.children(pair);

        // A `default` has no name, so its keyword stands in for one.
        let name = if rule == Rule::default {
            children.name_of(Rule::kw_default)?
        } else {
            children.name()?
        };

        let body = match rule {
            Rule::use_decl => DeclBody::Use { except: children.names_after(Rule::kw_except)? },
            Rule::reason => DeclBody::Reason { message: children.name()? },
            Rule::role => DeclBody::Role {
                capabilities: children.names_after(Rule::kw_can)?,
                is_untrusted: children.accept(Rule::kw_untrusted),
            },
            Rule::state => self.state(children)?,
            Rule::group => DeclBody::Group { members: children.names()? },
            Rule::enum_decl => DeclBody::Enum { values: children.names()? },
            Rule::var => DeclBody::Var {
                ty: self.type_node(children.skip_to(&[Rule::type_name])?, 0)?,
                initial: children.expr_after(Rule::equals)?,
            },
            Rule::const_decl => self.constant(children)?,
            Rule::op => DeclBody::Op(self.op(children)?),
            Rule::trip => DeclBody::Trip(Box::new(TripDecl {
                op: children.name()?,
                arguments: children.arguments()?,
                reason: children.name()?,
                when: children.expr()?,
            })),
            Rule::tool => DeclBody::Tool(self.tool(children)?),
            Rule::rule_decl => DeclBody::Rule(self.rule(children)?),
            Rule::default => DeclBody::Default {
                verdict: children.name_of(Rule::verdict)?,
                reason: children.name()?,
                unless: children.expr_after(Rule::kw_unless)?,
            },
            Rule::require => DeclBody::Require(Box::new(self.requirement(children)?)),
            // The only declaration left is `test`.
            _ => self.test(children)?,
        };
        Ok(Declaration { name, body })
    }

    fn state(&self, mut children: Children<'_, '_>) -> BuildResult<DeclBody> {
        let mut marks = Vec::new();
        let mut refuses = Vec::new();
        while let Some(pair) = children.take(&[Rule::kw_initial, Rule::mark, Rule::kw_refuses]) {
            match pair.as_rule() {
                Rule::kw_refuses => refuses.push(children.name()?),
                _ => marks.push(self.name(&pair)?),
            }
        }
        Ok(DeclBody::State { marks, refuses })
    }

    fn constant(&self, mut children: Children<'_, '_>) -> BuildResult<DeclBody> {
        let ty = match children.take(&[Rule::type_name]) {
            Some(pair) => Some(self.type_node(pair, 0)?),
            None => None,
        };
        Ok(DeclBody::Const { ty, value: children.expr()? })
    }

    /// Builds a type that stands inside `depth` lists and records.
    fn type_node(&self, pair: Pair<'_>, depth: usize) -> BuildResult<TypeNode> {
        let mut children = self.children(pair);
        if depth >= limits::MAX_NESTING {
            return Err(self.too_deep(children.span));
        }

        let inner = children.skip_to(&[Rule::word, Rule::type_name, Rule::fields])?;
        let ty = match inner.as_rule() {
            Rule::word => TypeNode::Named(self.name(&inner)?),
            Rule::type_name => TypeNode::List(Box::new(self.type_node(inner, depth + 1)?)),
            _ => TypeNode::Record(self.field_list(inner, depth + 1)?),
        };

        Ok(if children.accept(Rule::question) { TypeNode::Optional(Box::new(ty)) } else { ty })
    }

    fn field_list(&self, pair: Pair<'_>, depth: usize) -> BuildResult<FieldList> {
        let mut children = self.children(pair);
        let mut fields = Vec::new();
        while let Some(name) = children.take(NAME_RULES) {
            let name = self.name(&name)?;
            let ty = self.type_node(children.skip_to(&[Rule::type_name])?, depth)?;
            fields.push(FieldDecl { name, ty });
        }
        Ok(FieldList { fields, is_open: children.accept(Rule::dots) })
    }

    fn op(&self, mut children: Children<'_, '_>) -> BuildResult<OpDecl> {
        let parameters = children.parameters()?;
        let description = children.optional_name_of(Rule::string)?;

        let mut clauses = Vec::new();
        while let Some(pair) = children.take_any() {
            clauses.push(ClauseNode { span: self.trimmed_span(&pair), kind: self.clause(pair)? });
        }
        Ok(OpDecl { parameters, description, clauses })
    }

    fn clause(&self, pair: Pair<'_>) -> BuildResult<ClauseKind> {
        let rule = pair.as_rule();
        let mut children = self.children(pair);

        Ok(match rule {
            Rule::needs => ClauseKind::Needs(children.name()?),
            Rule::at => ClauseKind::At(children.name()?),
            Rule::witness => ClauseKind::Witness(children.name()?),
            Rule::does => ClauseKind::Does(children.name()?),
            Rule::provides => ClauseKind::Provides(children.names_after(Rule::kw_provides)?),
            Rule::from => ClauseKind::From {
                states: children.names_after(Rule::kw_from)?,
                to: children.names_after(Rule::kw_to)?.pop(),
                when: children.expr_after(Rule::kw_when)?,
            },
            Rule::noop => {
                children.skip_to(&[Rule::kw_in])?;
                ClauseKind::Noop { states: children.names()? }
            }
            Rule::refuse => {
                let reason = children.name()?;
                match children.expr_after(Rule::kw_when)? {
                    Some(when) => ClauseKind::RefuseWhen { reason, when },
                    None => {
                        ClauseKind::RefuseIn { reason, states: children.names_after(Rule::kw_in)? }
                    }
                }
            }
            Rule::effect => {
                let mut effect = self.effect(children.skip_to(&[Rule::change])?)?;
                effect.when = children.expr_after(Rule::kw_when)?;
                ClauseKind::Effect(effect)
            }
            // The only clause left is `cascades`.
            _ => ClauseKind::Cascades,
        })
    }

    /// Builds `set VAR = EXPR` or `add EXPR to VAR`, which the grammar calls a `change`.
    fn effect(&self, pair: Pair<'_>) -> BuildResult<EffectNode> {
        let span = self.trimmed_span(&pair);
        let mut children = self.children(pair);

        if let Some(value) = children.expr_after(Rule::kw_add)? {
            let var = children.name()?;
            return Ok(EffectNode { span, adds: true, var, value, when: None });
        }
        let var = children.name()?;
        let value = children.expr()?;
        Ok(EffectNode { span, adds: false, var, value, when: None })
    }

    fn tool(&self, mut children: Children<'_, '_>) -> BuildResult<ToolDecl> {
        let parameters = children.parameters()?;
        // The description is only for people who read the policy.
        children.accept(Rule::string);
        let only = children.accept(Rule::kw_only);

        let mut actions = Vec::new();
        while let Some(pair) = children.take(&[Rule::act]) {
            let mut action = self.children(pair);
            let verb = action.name_of(Rule::verb)?;
            let arguments = action.names()?;
            let modifier = match action.optional_name_of(Rule::preposition)? {
                Some(preposition) => Some(ActionModifier { preposition, argument: action.name()? }),
                None => None,
            };

            for argument in arguments {
                let modifier = modifier.clone();
                actions.push(ToolActionNode { verb: verb.clone(), argument, modifier });
            }
        }
        Ok(ToolDecl { parameters, only, actions })
    }

    fn rule(&self, mut children: Children<'_, '_>) -> BuildResult<RuleDecl> {
        let verdict = children.optional_name_of(Rule::verdict)?;
        let reason = children.optional_name_of(Rule::code)?;

        // `any` is a keyword only in `any except`. By itself it arrives as a target's name.
        children.skip_to(&[Rule::kw_on])?;
        children.accept(Rule::kw_any);
        let except = children.names_after(Rule::kw_except)?;

        let mut targets = Vec::with_capacity(1);
        while let Some(pair) = children.take(&[Rule::name, Rule::string, Rule::op_target]) {
            let is_op = pair.as_rule() == Rule::op_target;
            let name = if is_op { self.children(pair).name()? } else { self.name(&pair)? };
            targets.push(TargetNode { is_op, name });
        }

        let when = children.expr_after(Rule::kw_when)?;

        children.accept(Rule::kw_then);
        let mut effects = Vec::new();
        while let Some(pair) = children.take(&[Rule::change]) {
            effects.push(self.effect(pair)?);
        }
        Ok(RuleDecl { verdict, reason, targets, except, when, effects })
    }

    fn requirement(&self, mut children: Children<'_, '_>) -> BuildResult<ClaimNode> {
        let forms = [Rule::never, Rule::once, Rule::nodes, Rule::cannot_cause, Rule::can_force];
        let pair = children.skip_to(&forms)?;
        let form = pair.as_rule();
        let mut claim = self.children(pair);

        Ok(match form {
            Rule::never => ClaimNode::Never(claim.expr()?),
            Rule::once => ClaimNode::OnceNever { once: claim.expr()?, never: claim.expr()? },
            Rule::cannot_cause => {
                ClaimNode::CannotCause { role: claim.name()?, condition: claim.expr()? }
            }
            Rule::can_force => ClaimNode::CanForce {
                role: claim.name()?,
                condition: claim.expr()?,
                max_ops: self.number(&claim.skip_to(&[Rule::number])?)?,
            },
            _ => self.claim_about_nodes(claim)?,
        })
    }

    /// Builds a claim that starts with `node where CONDITION`.
    fn claim_about_nodes(&self, mut children: Children<'_, '_>) -> BuildResult<ClaimNode> {
        let nodes = children.expr()?;
        let pair = children.skip_to(&[Rule::has_levels, Rule::kill_paths, Rule::other_nodes])?;
        let form = pair.as_rule();
        let mut predicate = self.children(pair);

        Ok(match form {
            Rule::has_levels => ClaimNode::NodesHave {
                nodes,
                levels: predicate.names_after(Rule::kw_has)?,
                tested_within: predicate.expr_after(Rule::kw_tested)?,
            },
            Rule::other_nodes => ClaimNode::NodesCannotReach {
                nodes,
                others: predicate.expr()?,
                when: predicate.expr_after(Rule::kw_when)?,
            },
            _ => ClaimNode::NodesCannotReachKillPaths { nodes },
        })
    }

    fn test(&self, mut children: Children<'_, '_>) -> BuildResult<DeclBody> {
        let mut steps = Vec::new();
        while let Some(pair) = children.take(&[Rule::given, Rule::expect, Rule::step]) {
            steps.push(match pair.as_rule() {
                Rule::given => StepNode::Given(self.given_settings(pair)?),
                Rule::expect => StepNode::Expect(self.children(pair).expr()?),
                _ => StepNode::Request(Box::new(self.request(pair)?)),
            });
        }
        Ok(DeclBody::Test { steps })
    }

    fn given_settings(&self, pair: Pair<'_>) -> BuildResult<Vec<NamedExpr>> {
        let mut children = self.children(pair);
        children.skip_to(&[Rule::kw_given])?;

        let mut settings = Vec::new();
        while let Some(pair) = children.take(&[Rule::setting]) {
            let mut setting = self.children(pair);
            settings.push(NamedExpr { name: setting.name()?, value: setting.expr()? });
        }
        Ok(settings)
    }

    fn request(&self, pair: Pair<'_>) -> BuildResult<RequestNode> {
        let span = self.trimmed_span(&pair);
        let mut children = self.children(pair);

        Ok(RequestNode {
            span,
            role: children.name()?,
            target: TargetNode { is_op: children.accept(Rule::kw_sends), name: children.name()? },
            arguments: children.arguments()?,
            verdict: children.optional_name_of(Rule::verdict)?,
            reason: children.optional_name_of(Rule::code)?,
        })
    }
}

/// The pieces that several kinds of declaration share.
impl Children<'_, '_> {
    /// Skips to the next expression, which stands inside no other.
    fn expr(&mut self) -> BuildResult<ExprNode> {
        self.nested_expr(0)
    }

    /// Takes `keyword` and the expression after it, if the keyword is next.
    fn expr_after(&mut self, keyword: Rule) -> BuildResult<Option<ExprNode>> {
        if self.accept(keyword) { self.expr().map(Some) } else { Ok(None) }
    }

    /// Takes `(NAME: TYPE, …)`, if it is next.
    fn parameters(&mut self) -> BuildResult<FieldList> {
        match self.take(&[Rule::fields]) {
            Some(pair) => self.builder.field_list(pair, 0),
            None => Ok(FieldList::default()),
        }
    }

    /// Takes `(NAME: EXPR, …)`, if it is next.
    fn arguments(&mut self) -> BuildResult<Vec<NamedExpr>> {
        match self.take(&[Rule::arguments]) {
            Some(pair) => self.builder.named_exprs(pair, 0),
            None => Ok(Vec::new()),
        }
    }
}
