//! Tools, rules and the default.

use std::sync::Arc;

use super::expr::{Context, Offers};
use super::{Compiler, Space};
use crate::base::value::{RecordType, Type, Value};
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    DefaultRule, Expr, OpDefinition, OpId, ReasonId, Rule, RuleId, RuleTarget, Tool, ToolAction,
    ToolId, Verdict,
};
use crate::engine::syntax::tree::{self, Body, Name};

impl Compiler<'_> {
    pub(super) fn tools(&mut self) {
        for (name, body) in self.each(Space::Tool) {
            let Body::Tool(written) = body else { continue };
            let parameters = self.record(&written.parameters);
            let acts = written.acts.iter().filter_map(|act| self.act(act, &parameters)).collect();
            self.tool_parameters.push(Arc::new(parameters.clone()));
            self.tools.push(Tool {
                name: Value::Text(name.text.clone()),
                parameters,
                only: written.only,
                acts,
                window: None,
            });
        }
    }

    fn act(&mut self, written: &tree::Act, parameters: &RecordType) -> Option<(ToolAction, usize)> {
        let tree::Act { verb, argument, modifier } = written;
        let mut act = self.keyword("verb", verb, &ToolAction::NAMES)?;
        let wanted = match act {
            ToolAction::Touches(PartKind::Fetch) => Type::Url,
            ToolAction::Touches(_) | ToolAction::Searches { .. } => Type::Path,
            ToolAction::Runs { .. } | ToolAction::Patches => Type::Text,
        };
        // The items of a list of words are no commands of their own.
        let takes_list = wanted != Type::Text;
        let place = self.acted_on(verb, argument, &wanted, takes_list, parameters)?;
        let Some((word, argument)) = modifier else { return Some((act, place)) };
        match (&mut act, &*word.text) {
            (ToolAction::Runs { folder }, "in") => {
                *folder = self.acted_on(word, argument, &Type::Path, false, parameters);
            }
            (ToolAction::Searches { filter }, "matching") => {
                *filter = self.acted_on(word, argument, &Type::Text, false, parameters);
            }
            _ => {
                let message = format!("`{}` can't follow `{}`", word.text, verb.text);
                self.error("type-mismatch", message, word.span)
                    .help("write `runs COMMAND in FOLDER` or `searches PATH matching GLOB`");
            }
        }
        Some((act, place))
    }

    /// The place of the argument that follows `word`, which must be text or of the type `wanted`.
    fn acted_on(
        &mut self,
        word: &Name,
        argument: &Name,
        wanted: &Type,
        takes_list: bool,
        parameters: &RecordType,
    ) -> Option<usize> {
        let known = |_: &Self| parameters.names().map(str::to_owned).collect();
        let place = parameters
            .find(&argument.text)
            .or_else(|| self.unknown("argument", &argument.text, argument.span, known))?;
        let ty = &parameters.fields[place].1;
        let given = if takes_list { ty.present().item() } else { ty.present() };
        if !given.fits(wanted) && *given != Type::Text {
            let message =
                format!("`{}` takes `{wanted}`, and `{}` is `{ty}`", word.text, argument.text);
            self.error("type-mismatch", message, argument.span);
        }
        Some(place)
    }

    /// Each `fail` rule that names an op is also listed in that op.
    pub(super) fn rules(&mut self, ops: &mut [OpDefinition]) -> Vec<Rule> {
        let mut rules = Vec::with_capacity(self.all(Space::Rule).len());
        for ((name, body), id) in self.each(Space::Rule).zip((0..).map(RuleId)) {
            let Body::Rule(written) = body else { continue };
            let rule = self.rule(name, written);
            for target in &rule.targets {
                match target {
                    RuleTarget::AnyOp => ops.iter_mut().for_each(|op| op.rules.push(id)),
                    RuleTarget::Op(op) if !rule.targets.contains(&RuleTarget::AnyOp) => {
                        ops[op.index()].rules.push(id)
                    }
                    _ => {}
                }
            }
            rules.push(rule);
        }
        rules
    }

    fn rule(&mut self, name: &Name, written: &tree::Rule) -> Rule {
        let verdict = written
            .verdict
            .as_ref()
            .and_then(|verdict| self.keyword("verdict", verdict, &Verdict::NAMES));
        let reason = written.reason.as_ref().map(|reason| self.reason(reason)).or(match verdict {
            Some(Verdict::Fail) => Some(ReasonId::REFUSED),
            Some(Verdict::Review) => Some(ReasonId::NEEDS_REVIEW),
            _ => None,
        });
        if let Some(op) = written.targets.iter().find(|target| target.is_op) {
            if verdict != Some(Verdict::Fail) {
                self.error("bad-rule", "only a `fail` rule can name an op", op.name.span)
                    .help("an op's own `from` clauses say when it passes");
            } else if let Some(effect) = written.effects.first() {
                self.error(
                    "bad-rule",
                    "a refused op changes nothing, so a rule on an op has no effects",
                    effect.span,
                );
            }
        } else if verdict.is_none() && written.effects.is_empty() {
            self.error("bad-rule", format!("`{}` does nothing", name.text), name.span)
                .help("give it a verdict before `on`, or effects after `then`");
        }
        let mut rule = Rule {
            name: name.text.clone(),
            span: name.span,
            verdict,
            reason,
            targets: Vec::new(),
            is_blanket: !written.except.is_empty(),
            when: Expr::TRUE,
            effects: Vec::new(),
        };
        let targets: Vec<Option<RuleTarget>> = if rule.is_blanket {
            self.kinds_except(&written.except, verdict)
        } else {
            written.targets.iter().map(|target| self.target(target)).collect()
        };
        // Without its targets, nothing is known of what the condition may read.
        let Some(targets) = targets.into_iter().collect::<Option<Vec<RuleTarget>>>() else {
            return rule;
        };
        let context = &mut self.context_of(&targets);
        rule.when = written.when.as_ref().map_or(Expr::TRUE, |when| self.condition(when, context));
        rule.effects = context.given(written.when.as_ref(), true, |context| {
            written.effects.iter().map(|effect| self.effect(effect, context)).collect()
        });
        rule.targets = targets;
        rule
    }

    /// The targets of `any except …`. Like plain `any`, it passes no `unknown` part.
    fn kinds_except(
        &mut self,
        names: &[Name],
        verdict: Option<Verdict>,
    ) -> Vec<Option<RuleTarget>> {
        let words = PartKind::ALL.map(|kind| (kind.name(), kind));
        let mut left_out: Vec<PartKind> =
            names.iter().filter_map(|name| self.keyword("kind of part", name, &words)).collect();
        left_out.extend((verdict == Some(Verdict::Pass)).then_some(PartKind::Unknown));
        let kinds = PartKind::ALL.into_iter().filter(|kind| !left_out.contains(kind));
        let targets: Vec<_> = kinds.map(|kind| Some(RuleTarget::Kind(kind))).collect();
        if let (true, Some(last)) = (targets.is_empty(), names.last()) {
            self.error("bad-rule", "this leaves the rule no kind of part", last.span);
            return vec![None];
        }
        targets
    }

    fn target(&mut self, written: &tree::Target) -> Option<RuleTarget> {
        let name = &written.name;
        if written.is_op {
            return if name.text == "any" {
                Some(RuleTarget::AnyOp)
            } else {
                self.require(Space::Op, name).map(|op| RuleTarget::Op(OpId(op as u32)))
            };
        }
        let general = || {
            PartKind::ALL
                .map(|kind| (kind.name(), RuleTarget::Kind(kind)))
                .into_iter()
                .chain([("any", RuleTarget::Any)])
        };
        if let Some((_, target)) = general().find(|(word, _)| *word == name.text && !name.quoted) {
            let is_bare_tool = |it: &Self| {
                it.all(Space::Tool)
                    .iter()
                    .any(|tool| tool.name.text == name.text && !tool.name.quoted)
            };
            if self.is_declared(Space::Tool, &name.text)
                && !self.is_built_in(name.span)
                && is_bare_tool(self)
            {
                let message = format!("`{}` is both a tool and a kind of part", name.text);
                self.error("ambiguous-name", message, name.span)
                    .help("quote the tool's name, where it is declared and wherever it is meant");
                return None;
            }
            return Some(target);
        }
        let known = |it: &Self| {
            it.names(Space::Tool)
                .chain(general().map(|(word, _)| word))
                .map(str::to_owned)
                .collect()
        };
        let tool =
            self.find(Space::Tool, &name.text).map(|tool| RuleTarget::Tool(ToolId(tool as u32)));
        if tool.is_none() && self.is_declared(Space::Op, &name.text) {
            self.error("unknown-name", format!("there is no tool `{}`", name.text), name.span)
                .help(format!("did you mean `op {}`?", name.text));
            return None;
        }
        tool.or_else(|| self.unknown("tool or kind of part", &name.text, name.span, known))
    }

    /// What all of `targets` offer.
    fn context_of(&self, targets: &[RuleTarget]) -> Context {
        let all =
            |offers: fn(Offers) -> bool| targets.iter().all(|target| offers(self.offers(*target)));
        let parameters = targets.iter().map(|target| match target {
            RuleTarget::Tool(tool) => {
                Some((*target, Arc::clone(&self.tool_parameters[tool.index()])))
            }
            RuleTarget::Op(op) => Some((*target, Arc::clone(&self.op_parameters[op.index()]))),
            _ => None,
        });
        Context {
            request: true,
            parameters: parameters.collect::<Option<_>>().unwrap_or_default(),
            offers: Offers {
                tool: all(|it| it.tool),
                path: all(|it| it.path),
                url: all(|it| it.url),
                command: all(|it| it.command),
            },
            ..Context::of_session("a rule with these targets")
        }
    }

    fn offers(&self, target: RuleTarget) -> Offers {
        match target {
            RuleTarget::AnyOp | RuleTarget::Op(_) => Offers::default(),
            RuleTarget::Any => Offers { tool: true, ..Offers::default() },
            RuleTarget::Kind(kind) => Offers {
                tool: true,
                path: kind.has_path(),
                url: kind == PartKind::Fetch,
                command: kind != PartKind::Call,
            },
            RuleTarget::Tool(tool) => {
                let tool = &self.tools[tool.index()];
                let only = |test: fn(ToolAction) -> bool| {
                    tool.only
                        && !tool.acts.is_empty()
                        && tool.acts.iter().all(|(act, _)| test(*act))
                };
                Offers {
                    tool: true,
                    path: only(|act| {
                        !matches!(
                            act,
                            ToolAction::Touches(PartKind::Fetch) | ToolAction::Runs { .. }
                        )
                    }),
                    url: only(|act| act == ToolAction::Touches(PartKind::Fetch)),
                    command: only(|act| matches!(act, ToolAction::Runs { .. })),
                }
            }
        }
    }

    pub(super) fn default(&mut self) -> DefaultRule {
        let Some((keyword, Body::Default { verdict: word, reason, unless })) =
            self.each(Space::Default).next()
        else {
            return DefaultRule {
                span: None,
                verdict: Verdict::Fail,
                reason: ReasonId::NO_RULE,
                unless: None,
            };
        };
        let verdict = self.keyword("verdict", word, &Verdict::NAMES).unwrap_or(Verdict::Fail);
        match (verdict, unless) {
            (Verdict::Pass, _) => {
                self.error("bad-rule", "the default is `review` or `fail`", word.span)
                    .help("to pass all that is not refused, write a rule with `pass on any`");
            }
            (Verdict::Fail, Some(unless)) => {
                self.error("bad-rule", "only `default review` takes `unless`", unless.span)
                    .help("write a rule with `pass on any when …`");
            }
            _ => {}
        }
        let context = &mut Context { place: "the default", ..self.context_of(&[RuleTarget::Any]) };
        let unless = unless.as_ref().map(|unless| self.condition(unless, context));
        DefaultRule { span: Some(keyword.span), verdict, reason: self.reason(reason), unless }
    }
}
