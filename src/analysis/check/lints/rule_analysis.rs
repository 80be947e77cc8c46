//! Works out where each rule can match, for the three lints about rules.
//!
//! A rule may have several targets, as in `on read, write`, and its condition may mean something
//! else on each. So the unit of analysis is a [`RuleSite`]: one rule on one of its targets. A rule
//! with no site on which it can match is dead. Each other site lists its *rivals*, which are the
//! rules that might make it pointless (see `rivals`).

use smallvec::SmallVec;

use super::conditions::ConditionSolver;
use super::rivals::{RivalRule, find_rivals};
use crate::analysis::solver::Formula;
use crate::base::value::Value;
use crate::engine::policy::{
    Comparison, Expr, ExprInput, Field, Policy, Rule, RuleId, RuleTarget, StateId,
};

/// The most rules that are considered as rivals, for all sites together. The rule index keeps most
/// policies far below this.
const MAX_RIVALS_IN_TOTAL: usize = 500_000;
/// The rules that may be considered for one site, however many sites there are.
const MIN_RIVALS_PER_SITE: usize = 32;
/// The most names of one set that are looked up in the table of programs.
const MAX_PROGRAMS_PER_SET: usize = 64;

/// A policy's rules, as formulas.
pub(super) struct RuleAnalysis {
    /// The condition of each rule on each of its targets, by their indexes.
    conditions: Vec<SmallVec<[Formula; 1]>>,
    /// The session is in a state in which calls get as far as the rules.
    state_allows_calls: Formula,
    /// The rules that the author can change, in the order of the source.
    pub editable_rules: Vec<AnalysedRule>,
}

/// A rule with its sites.
pub(super) struct AnalysedRule {
    pub id: RuleId,
    /// The sites on which the rule may match. If there are none, it surely never matches.
    pub sites: SmallVec<[RuleSite; 1]>,
}

/// One rule on one of its targets.
pub(super) struct RuleSite {
    pub rule: RuleId,
    target: RuleTarget,
    /// The index of `target` among the rule's targets.
    target_index: usize,
    /// What follows from the target, such as the value of `tool`.
    target_facts: Formula,
    /// What the table of programs says about `subcommand`.
    program_facts: Formula,
    /// The other rules that may match everything that this rule matches here.
    pub rivals: Vec<RivalRule>,
}

impl RuleAnalysis {
    pub fn new(policy: &Policy, solver: &ConditionSolver<'_>) -> Self {
        let conditions_of = |rule: &Rule| {
            rule.targets.iter().map(|target| solver.formula(&rule.when, *target)).collect()
        };
        let states = (0..policy.states.len() as u32).map(StateId);
        let open_states = states.filter(|state| policy[*state].mark.can_allow_calls());
        let mut analysis = Self {
            conditions: policy.rules.iter().map(conditions_of).collect(),
            state_allows_calls: solver.in_states(open_states),
            editable_rules: Vec::new(),
        };

        let possible_kinds = policy.possible_part_kinds();
        let target_facts = |target: RuleTarget| match target {
            RuleTarget::Tool(tool) => {
                let is_tool = Expr::CompareToConst(
                    ExprInput::Tool,
                    Comparison::Equal,
                    policy[tool].name.clone(),
                );
                solver.formula(&is_tool, RuleTarget::Any)
            }
            // A policy without tools is meant to be used by others, which bring their own.
            RuleTarget::Kind(kind) => {
                Formula::from(policy.tools.is_empty() || possible_kinds.contains(&kind))
            }
            _ => Formula::TRUE,
        };
        let site_count: usize = policy.rules.iter().map(|rule| rule.targets.len()).sum();
        let max_rivals = (MAX_RIVALS_IN_TOTAL / site_count.max(1)).max(MIN_RIVALS_PER_SITE);

        for (rule, id) in policy.rules.iter().zip((0..).map(RuleId)) {
            if !policy.is_editable(rule.span) {
                continue;
            }

            let program_facts = program_facts(policy, solver, rule);
            let mut sites = SmallVec::new();
            for (target_index, &target) in rule.targets.iter().enumerate() {
                let mut site = RuleSite {
                    rule: id,
                    target,
                    target_index,
                    target_facts: target_facts(target),
                    program_facts,
                    rivals: Vec::new(),
                };
                if !solver.is_unsatisfiable(analysis.site_matches(&site)) {
                    site.rivals = find_rivals(policy, id, target, max_rivals);
                    sites.push(site);
                }
            }
            analysis.editable_rules.push(AnalysedRule { id, sites });
        }
        analysis
    }

    /// Lists the formulas that are all true where the rule matches at `site`.
    pub fn site_matches(&self, site: &RuleSite) -> impl Iterator<Item = Formula> {
        let state_facts = match site.target {
            RuleTarget::AnyOp | RuleTarget::Op(_) => None,
            _ => Some(self.state_allows_calls),
        };
        let condition = self.conditions[site.rule.index()][site.target_index];
        state_facts.into_iter().chain([site.target_facts, condition, site.program_facts])
    }

    pub fn rival_matches(&self, rival: RivalRule) -> Formula {
        self.conditions[rival.rule.index()][rival.target_index]
    }

    /// Tells whether `rival` surely matches wherever the rule at `site` does.
    pub fn is_subsumed_by(
        &self,
        policy: &Policy,
        solver: &ConditionSolver<'_>,
        site: &RuleSite,
        rival: RivalRule,
    ) -> bool {
        policy[site.rule].when == policy[rival.rule].when
            || solver.is_unsatisfiable(self.site_matches(site).chain([!self.rival_matches(rival)]))
    }
}

/// Builds the formula for "if the program is one that `rule` names and that no table lists, then
/// `subcommand` is empty".
fn program_facts(policy: &Policy, solver: &ConditionSolver<'_>, rule: &Rule) -> Formula {
    let unlisted = unlisted_programs(policy, rule);
    if unlisted.is_empty() {
        return Formula::TRUE;
    }

    let is_not = |name: &Value| {
        Expr::CompareToConst(ExprInput::Part(Field::Program), Comparison::Unequal, name.clone())
    };
    let is_another_program = Expr::And(unlisted.into_iter().map(is_not).collect());
    let has_no_subcommand = Expr::CompareToConst(
        ExprInput::Part(Field::Subcommand),
        Comparison::Equal,
        Value::text(""),
    );
    solver.formula(&Expr::Or([is_another_program, has_no_subcommand].into()), RuleTarget::Any)
}

/// For a rule that reads `subcommand`, lists the programs that it names and that the table of
/// programs lacks. Only the table can give a program a subcommand.
pub(super) fn unlisted_programs<'r>(policy: &Policy, rule: &'r Rule) -> Vec<&'r Value> {
    let mut names = Vec::new();
    if rule.when.reads(|read| read == ExprInput::Part(Field::Subcommand)) {
        collect_program_names(&rule.when, &mut names);
    }
    names.retain(|name| name.as_str().is_some_and(|name| !policy.programs.has_entry_for(name)));
    names
}

/// Collects the constants in each `program == …` and `program in […]` of `condition`.
fn collect_program_names<'r>(condition: &'r Expr, names: &mut Vec<&'r Value>) {
    const PROGRAM: ExprInput = ExprInput::Part(Field::Program);
    match condition {
        Expr::CompareToConst(PROGRAM, Comparison::Equal, name) => names.push(name),
        Expr::In(sides) if let [Expr::Read(PROGRAM), Expr::Const(list)] = &**sides => {
            names.extend(list.items());
        }
        Expr::InSet(item, set) if **item == Expr::Read(PROGRAM) => {
            names.extend(set.iter().take(MAX_PROGRAMS_PER_SET));
        }
        _ => {
            for child in condition.children() {
                collect_program_names(child, names);
            }
        }
    }
}
