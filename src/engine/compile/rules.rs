//! Compiles `rule` declarations, and the `default` for the parts that no rule covers.
//!
//! A rule's *targets* are what follows its `on`: tools, kinds of part, ops, or `any`. They decide
//! what the rule's condition may read, so they are resolved before it.

use std::sync::Arc;

use super::Compiler;
use super::context::{ExprContext, OfferedFields};
use super::namespaces::{Namespace, to_strings};
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    DefaultRule, Expr, OpDefinition, OpId, ReasonId, Rule, RuleId, RuleTarget, Tool, ToolAction,
    ToolId, Verdict,
};
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode, RuleDecl, TargetNode};

impl Compiler<'_> {
    /// Compiles the rules, and lists each rule on an op in that op's `rules`.
    pub(super) fn compile_rules(&mut self, ops: &mut [OpDefinition]) -> Vec<Rule> {
        let declarations = self.declarations_to_compile(Namespace::Rule);
        let mut rules = Vec::with_capacity(declarations.len());

        for Declaration { name, body } in declarations {
            let DeclBody::Rule(decl) = body else { continue };
            let rule = self.compile_rule(name, decl);
            attach_to_ops(RuleId(rules.len() as u32), &rule.targets, ops);
            rules.push(rule);
        }
        rules
    }

    fn compile_rule(&mut self, name: &NameNode, decl: &RuleDecl) -> Rule {
        let verdict = decl.verdict.as_ref().and_then(|word| self.resolve_verdict(word));
        let reason = match (&decl.reason, verdict) {
            (Some(reason), _) => Some(self.resolve_reason(reason)),
            (None, Some(Verdict::Fail)) => Some(ReasonId::REFUSED),
            (None, Some(Verdict::Review)) => Some(ReasonId::NEEDS_REVIEW),
            (None, Some(Verdict::Pass) | None) => None,
        };
        self.check_verdict_suits_rule(name, decl, verdict);

        let mut rule = Rule {
            name: name.text.clone(),
            span: name.span,
            verdict,
            reason,
            targets: Vec::new(),
            is_any_except: !decl.except.is_empty(),
            when: Expr::TRUE,
            effects: Vec::new(),
        };
        let targets = if rule.is_any_except {
            self.resolve_any_except(&decl.except, verdict)
        } else {
            self.resolve_targets(&decl.targets)
        };
        // Without its targets, nothing is known of what the rule's expressions may read.
        let Some(targets) = targets else { return rule };

        let mut context = self.context_for_targets(&targets);
        if let Some(when) = &decl.when {
            rule.when = self.check_condition(when, &mut context);
        }
        rule.effects = context.assuming_true(decl.when.as_ref(), |context| {
            decl.effects.iter().map(|effect| self.compile_effect(effect, context)).collect()
        });
        rule.targets = targets;
        rule
    }

    pub(super) fn resolve_verdict(&mut self, word: &NameNode) -> Option<Verdict> {
        self.resolve_keyword("verdict", word, &Verdict::NAMES)
    }

    /// A rule on an op can only refuse it. Any other rule needs a verdict or an effect.
    fn check_verdict_suits_rule(
        &mut self,
        name: &NameNode,
        decl: &RuleDecl,
        verdict: Option<Verdict>,
    ) {
        if let Some(op) = decl.targets.iter().find(|target| target.is_op) {
            if verdict != Some(Verdict::Fail) {
                self.error("bad-rule", "only a `fail` rule can name an op", op.name.span)
                    .help("an op's own `from` clauses say when it passes");
            } else if let Some(effect) = decl.effects.first() {
                let message = "a refused op changes nothing, so a rule on an op has no effects";
                self.error("bad-rule", message, effect.span);
            }
        } else if verdict.is_none() && decl.effects.is_empty() {
            self.error("bad-rule", format!("`{}` does nothing", name.text), name.span)
                .help("give it a verdict before `on`, or effects after `then`");
        }
    }

    /// The targets of `any except KINDS`, which are all the other kinds of part.
    fn resolve_any_except(
        &mut self,
        names: &[NameNode],
        verdict: Option<Verdict>,
    ) -> Option<Vec<RuleTarget>> {
        let kinds = PartKind::ALL.map(|kind| (kind.name(), kind));
        let mut excepted: Vec<PartKind> = names
            .iter()
            .filter_map(|name| self.resolve_keyword("kind of part", name, &kinds))
            .collect();
        // As with plain `any`, only a rule that names `unknown` can pass such a part.
        if verdict == Some(Verdict::Pass) {
            excepted.push(PartKind::Unknown);
        }

        let remaining = PartKind::ALL.into_iter().filter(|kind| !excepted.contains(kind));
        let targets: Vec<RuleTarget> = remaining.map(RuleTarget::Kind).collect();
        if targets.is_empty()
            && let Some(last) = names.last()
        {
            self.error("bad-rule", "this leaves the rule no kind of part", last.span);
            return None;
        }
        Some(targets)
    }

    /// Resolves every target, so that each error is reported. Returns `None` if there was one.
    fn resolve_targets(&mut self, nodes: &[TargetNode]) -> Option<Vec<RuleTarget>> {
        let mut targets = Vec::with_capacity(nodes.len());
        for TargetNode { is_op, name } in nodes {
            let target =
                if *is_op { self.resolve_op_target(name) } else { self.resolve_call_target(name) };
            targets.extend(target);
        }

        if targets.len() == nodes.len() { Some(targets) } else { None }
    }

    /// Resolves the name in `op NAME`.
    fn resolve_op_target(&mut self, name: &NameNode) -> Option<RuleTarget> {
        if name.text == "any" {
            return Some(RuleTarget::AnyOp);
        }
        let index = self.resolve(Namespace::Op, name)?;
        Some(RuleTarget::Op(OpId(index as u32)))
    }

    /// Resolves `any`, a kind of part, or a tool. A quoted name always means a tool.
    fn resolve_call_target(&mut self, name: &NameNode) -> Option<RuleTarget> {
        if !name.is_quoted
            && let Some((_, target)) = keyword_targets().find(|(word, _)| *word == name.text)
        {
            // A built-in policy always means the keyword, whatever tools its users declare.
            if !self.is_built_in(name.span) && self.has_unquoted_tool(&name.text) {
                let message = format!("`{}` is both a tool and a kind of part", name.text);
                self.error("ambiguous-name", message, name.span)
                    .help("quote the tool's name, where it is declared and wherever it is meant");
                return None;
            }
            return Some(target);
        }

        if let Some(index) = self.look_up(Namespace::Tool, &name.text) {
            return Some(RuleTarget::Tool(ToolId(index as u32)));
        }

        if self.is_declared(Namespace::Op, &name.text) {
            self.error("unknown-name", format!("there is no tool `{}`", name.text), name.span)
                .help(format!("did you mean `op {}`?", name.text));
        } else {
            self.report_unknown("tool or kind of part", &name.text, name.span, |compiler| {
                let keywords = keyword_targets().map(|(word, _)| word);
                to_strings(compiler.names_in(Namespace::Tool).chain(keywords))
            });
        }
        None
    }

    /// Whether a tool is declared with this name, and without quotes around it.
    fn has_unquoted_tool(&self, name: &str) -> bool {
        self.find_declaration(Namespace::Tool, name).is_some_and(|tool| !tool.name.is_quoted)
    }

    /// The context of a rule's expressions, which may read what all of its targets offer.
    fn context_for_targets(&self, targets: &[RuleTarget]) -> ExprContext {
        let mut offered = OfferedFields::ALL;
        for target in targets {
            offered = offered.intersection(self.fields_offered_by(*target));
        }

        let parameters_of = |target: &RuleTarget| {
            let parameters = match target {
                RuleTarget::Tool(tool) => &self.tool_parameters[tool.index()],
                RuleTarget::Op(op) => &self.op_parameters[op.index()],
                RuleTarget::Any | RuleTarget::Kind(_) | RuleTarget::AnyOp => return None,
            };
            Some((*target, Arc::clone(parameters)))
        };
        let parameters: Option<_> = targets.iter().map(parameters_of).collect();

        ExprContext {
            has_request: true,
            parameters: parameters.unwrap_or_default(),
            offered,
            ..ExprContext::for_session("a rule with these targets")
        }
    }

    fn fields_offered_by(&self, target: RuleTarget) -> OfferedFields {
        match target {
            RuleTarget::AnyOp | RuleTarget::Op(_) => OfferedFields::default(),
            RuleTarget::Any => OfferedFields { tool: true, ..OfferedFields::default() },
            RuleTarget::Kind(kind) => OfferedFields {
                tool: true,
                path: kind.has_path(),
                url: kind == PartKind::Fetch,
                command: kind != PartKind::Call,
            },
            RuleTarget::Tool(tool) => fields_offered_by_tool(&self.tools[tool.index()]),
        }
    }

    /// Compiles the policy's `default`. A policy without one has `default fail NO_RULE`.
    pub(super) fn compile_default(&mut self) -> DefaultRule {
        let declaration = self.declared(Namespace::Default).first().copied();
        let Some(Declaration { name, body: DeclBody::Default { verdict: word, reason, unless } }) =
            declaration
        else {
            let reason = ReasonId::NO_RULE;
            return DefaultRule { span: None, verdict: Verdict::Fail, reason, unless: None };
        };

        let verdict = self.resolve_verdict(word).unwrap_or(Verdict::Fail);
        match (verdict, unless) {
            (Verdict::Pass, _) => {
                self.error("bad-rule", "the default is `review` or `fail`", word.span)
                    .help("to pass all that is not refused, write a rule with `pass on any`");
            }
            (Verdict::Fail, Some(unless)) => {
                self.error("bad-rule", "only `default review` takes `unless`", unless.span)
                    .help("write a rule with `pass on any when …`");
            }
            (Verdict::Fail, None) | (Verdict::Review, _) => {}
        }

        let mut context = self.context_for_targets(&[RuleTarget::Any]);
        context.description = "the default";
        let unless = unless.as_ref().map(|unless| self.check_condition(unless, &mut context));
        DefaultRule { span: Some(name.span), verdict, reason: self.resolve_reason(reason), unless }
    }
}

/// Lists a rule in each op that one of its targets covers.
fn attach_to_ops(rule: RuleId, targets: &[RuleTarget], ops: &mut [OpDefinition]) {
    for target in targets {
        match target {
            RuleTarget::AnyOp => {
                for op in ops.iter_mut() {
                    op.rules.push(rule);
                }
            }
            RuleTarget::Op(op) if !targets.contains(&RuleTarget::AnyOp) => {
                ops[op.index()].rules.push(rule);
            }
            _ => {}
        }
    }
}

/// The targets that the language has a word for: the kinds of part, and `any`.
fn keyword_targets() -> impl Iterator<Item = (&'static str, RuleTarget)> {
    let kinds = PartKind::ALL.map(|kind| (kind.name(), RuleTarget::Kind(kind)));
    kinds.into_iter().chain([("any", RuleTarget::Any)])
}

/// A tool offers a group of fields if it is marked `only` and each of its actions gives them.
/// Without `only`, a call also has a part for the call as a whole, which has none of them.
fn fields_offered_by_tool(tool: &Tool) -> OfferedFields {
    let name_only = OfferedFields { tool: true, ..OfferedFields::default() };
    if !tool.only || tool.actions.is_empty() {
        return name_only;
    }

    let mut offered = OfferedFields::ALL;
    for (action, _) in &tool.actions {
        offered = offered.intersection(match action {
            ToolAction::Touches(PartKind::Fetch) => OfferedFields { url: true, ..name_only },
            ToolAction::Runs { .. } => OfferedFields { command: true, ..name_only },
            ToolAction::Touches(_) | ToolAction::Searches { .. } | ToolAction::Patches => {
                OfferedFields { path: true, ..name_only }
            }
        });
    }
    offered
}
