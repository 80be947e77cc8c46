//! The rules as formulas, and for each the few others that could match wherever it does.

use smallvec::SmallVec;

use super::conditions::Conditions;
use crate::analysis::solver::Formula;
use crate::base::value::Value;
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Comparison, Expr, Field, Mark, Patterns, Policy, Read, Rule, RuleId, RuleTarget, StateId,
    Verdict,
};

/// Other rules looked at, for all rules together. The index keeps most policies far below it.
const RIVALS_IN_ALL: usize = 500_000;
/// Other rules looked at for one, however many rules there are.
const FEWEST_RIVALS: usize = 32;
/// Names of one list that are looked up in the table of programs.
const MOST_PROGRAMS: usize = 64;

pub(super) struct Rules {
    /// Each rule's condition on each of its targets.
    conditions: Vec<SmallVec<[Formula; 1]>>,
    /// That the state lets a call be judged.
    admits_calls: Formula,
    /// The rules that are the author's own, each with those of its targets on which it may match.
    pub own: Vec<(RuleId, SmallVec<[Site; 1]>)>,
}

/// One rule on one of its targets.
pub(super) struct Site {
    pub rule: RuleId,
    pub target: RuleTarget,
    /// The place of the target among the rule's.
    place: usize,
    /// What the target says of `tool`.
    tool: Formula,
    /// What the table of programs says of `subcommand`.
    programs: Formula,
    /// The other rules that may match all that this one does there.
    pub rivals: Vec<Rival>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rival {
    pub rule: RuleId,
    /// The place, among its targets, of the one that takes in the site.
    place: usize,
}

impl Rules {
    pub fn new(policy: &Policy, logic: &Conditions<'_>) -> Self {
        let formulas = |rule: &Rule| {
            rule.targets.iter().map(|target| logic.formula(&rule.when, *target)).collect()
        };
        let states = (0..policy.states.len() as u32).map(StateId);
        let open = states.filter(|state| matches!(policy[*state].mark, Mark::Runs | Mark::Drains));
        let mut rules = Self {
            conditions: policy.rules.iter().map(formulas).collect(),
            admits_calls: logic.in_states(open),
            own: Vec::new(),
        };
        let given = policy.kinds_given();
        let sites: usize = policy.rules.iter().map(|rule| rule.targets.len()).sum();
        let most = (RIVALS_IN_ALL / sites.max(1)).max(FEWEST_RIVALS);
        for (rule, id) in policy.rules.iter().zip((0..).map(RuleId)) {
            if !policy.is_own(rule.span) {
                continue;
            }
            let unlisted = unlisted_programs(policy, rule).into_iter();
            let others = unlisted.map(|name| {
                Expr::Test(Read::Part(Field::Program), Comparison::Unequal, name.clone())
            });
            let has_none =
                Expr::Test(Read::Part(Field::Subcommand), Comparison::Equal, Value::text(""));
            let programs = match others.collect::<Box<[Expr]>>() {
                others if others.is_empty() => Formula::TRUE,
                others => {
                    logic.formula(&Expr::Or([Expr::And(others), has_none].into()), RuleTarget::Any)
                }
            };
            let site = |(place, target): (usize, &RuleTarget)| {
                let tool = match target {
                    RuleTarget::Tool(tool) => {
                        let name = policy[*tool].name.clone();
                        logic.formula(
                            &Expr::Test(Read::Tool, Comparison::Equal, name),
                            RuleTarget::Any,
                        )
                    }
                    // A policy without tools is written for others, which bring their own.
                    RuleTarget::Kind(kind) => {
                        Formula::from(policy.tools.is_empty() || given.contains(kind))
                    }
                    _ => Formula::TRUE,
                };
                let site =
                    Site { rule: id, target: *target, place, tool, programs, rivals: Vec::new() };
                (!logic.excludes(rules.matching(&site)))
                    .then(|| Site { rivals: Self::rivals(policy, &site, most), ..site })
            };
            let sites = rule.targets.iter().enumerate().filter_map(site).collect();
            rules.own.push((id, sites));
        }
        rules
    }

    /// That the rule matches at `site`.
    pub fn matching(&self, site: &Site) -> impl Iterator<Item = Formula> {
        let is_call = !matches!(site.target, RuleTarget::AnyOp | RuleTarget::Op(_));
        let own = self.conditions[site.rule.index()][site.place];
        is_call.then_some(self.admits_calls).into_iter().chain([site.tool, own, site.programs])
    }

    pub fn condition(&self, rival: Rival) -> Formula {
        self.conditions[rival.rule.index()][rival.place]
    }

    /// Whether `rival` matches wherever the rule at `site` does.
    pub fn is_within(
        &self,
        policy: &Policy,
        logic: &Conditions<'_>,
        site: &Site,
        rival: Rival,
    ) -> bool {
        policy[site.rule].when == policy[rival.rule].when
            || logic.excludes(self.matching(site).chain([!self.condition(rival)]))
    }

    /// At most `most` rules, none milder, that the rule index nominates for an example of the site.
    fn rivals(policy: &Policy, site: &Site, most: usize) -> Vec<Rival> {
        let rule = &policy[site.rule];
        let (mut rivals, mut looked_at) = (Vec::new(), 0);
        let mut consider = |id: RuleId, targets: &[RuleTarget]| {
            let place = policy[id].targets.iter().position(|target| targets.contains(target));
            let counts = id != site.rule && policy[id].verdict >= rule.verdict;
            rivals.extend(place.filter(|_| counts).map(|place| Rival { rule: id, place }));
            looked_at += 1;
            if looked_at < most { Ok(()) } else { Err(()) }
        };
        let (tool, kind) = match site.target {
            _ if rule.verdict.is_none() => return Vec::new(),
            RuleTarget::Any => (None, None),
            RuleTarget::Kind(kind) => (None, Some(kind)),
            RuleTarget::Tool(tool) => {
                // Only a rule that names `unknown` passes such a part, and none has a path.
                let skips_unknown = rule.verdict == Some(Verdict::Pass) || needs_subject(rule);
                let mut kinds = policy.kinds_of_parts(tool);
                kinds.retain(|kind| *kind != PartKind::Unknown || !skips_unknown);
                (Some(tool), kinds.first().copied().filter(|_| kinds.len() == 1))
            }
            RuleTarget::AnyOp | RuleTarget::Op(_) => {
                let op = if let RuleTarget::Op(op) = site.target { op.index() } else { 0 };
                let mut named = policy.ops.get(op).into_iter().flat_map(|op| &op.rules);
                // Running out of rivals to look at only ends the search.
                let _ = named.try_for_each(|id| consider(*id, &[site.target, RuleTarget::AnyOp]));
                return rivals;
            }
        };
        let example = |read| match (read, tool) {
            (Read::Tool, Some(tool)) => Some(policy[tool].name()),
            _ => example(&rule.when, site.target, read).or(Some("")),
        };
        let buckets = policy.index.buckets(tool, kind.unwrap_or(PartKind::Call));
        for (target, bucket) in
            buckets.filter(|(it, _)| kind.is_some() || !matches!(it, RuleTarget::Kind(_)))
        {
            // On a tool, a rule that reads `path` or `url` passes over the parts that have none.
            let may_skip = matches!(target, RuleTarget::Tool(_)) && !needs_subject(rule);
            let _ = bucket.nominate(example, |other| {
                consider(
                    other.rule,
                    if may_skip && other.reads_subject {
                        &[]
                    } else {
                        std::slice::from_ref(&target)
                    },
                )
            });
        }
        rivals.retain(|rival| stands_in(policy, site, *rival));
        rivals.sort_unstable();
        rivals.dedup();
        rivals
    }
}

/// The programs that a rule on `subcommand` names, and that have none since no table lists them.
pub(super) fn unlisted_programs<'r>(policy: &Policy, rule: &'r Rule) -> Vec<&'r Value> {
    fn gather<'r>(condition: &'r Expr, names: &mut Vec<&'r Value>) {
        const PROGRAM: Read = Read::Part(Field::Program);
        match condition {
            Expr::Test(PROGRAM, Comparison::Equal, name) => names.push(name),
            Expr::In(sides) if let [Expr::Read(PROGRAM), Expr::Const(list)] = &**sides => {
                names.extend(list.items())
            }
            Expr::InSet(item, set) if **item == Expr::Read(PROGRAM) => {
                names.extend(set.iter().take(MOST_PROGRAMS))
            }
            _ => condition.children().for_each(|child| gather(child, names)),
        }
    }
    let mut names = Vec::new();
    if rule.when.reads(|read| read == Read::Part(Field::Subcommand)) {
        gather(&rule.when, &mut names);
    }
    names.retain(|name| name.as_str().is_some_and(|name| !policy.programs.lists(name)));
    names
}

/// One of the texts, folders or domains to which `condition` holds `read`.
fn example(condition: &Expr, target: RuleTarget, read: Read) -> Option<&str> {
    let is_read = |subject: &Expr| match (subject, read) {
        (Expr::ArgumentOf(places), Read::Argument(place)) => {
            places.contains(&(target, place as usize))
        }
        _ => *subject == Expr::Read(read),
    };
    match condition {
        Expr::And(items) | Expr::Or(items) => items.iter().find_map(|it| example(it, target, read)),
        Expr::Test(own, Comparison::Equal, value) if *own == read => value.as_str(),
        Expr::Compare(Comparison::Equal, sides) | Expr::In(sides) => match &**sides {
            [subject, Expr::Const(value)] if is_read(subject) => value.items().first()?.as_str(),
            _ => None,
        },
        Expr::InSet(subject, set) if is_read(subject) => set.iter().find_map(Value::as_str),
        Expr::Match(subject, patterns) if is_read(subject) => match patterns {
            Patterns::Folders(items) | Patterns::Domains(items) => items.first()?.as_str(),
            Patterns::Fixed { patterns, .. } => patterns.first()?.literal_folder(),
            Patterns::Computed(..) => None,
        },
        _ => None,
    }
}

/// Whether the rival's verdict is the part's wherever it matches, with no help from the site's rule.
fn stands_in(policy: &Policy, site: &Site, rival: Rival) -> bool {
    let (rule, other) = (&policy[site.rule], &policy[rival.rule]);
    match (other.verdict, other.targets[rival.place]) {
        // It leaves `default fail` standing, which a rule that covers the part does not.
        (Some(Verdict::Review), target) if target == RuleTarget::Any || other.is_blanket => {
            policy.default.verdict != Verdict::Fail
                || (rule.verdict == other.verdict
                    && (site.target == RuleTarget::Any || rule.is_blanket))
        }
        (Some(Verdict::Pass), RuleTarget::Any) => {
            site.target != RuleTarget::Kind(PartKind::Unknown)
        }
        _ => true,
    }
}

/// Whether it has no say on a part without a path or a URL.
fn needs_subject(rule: &Rule) -> bool {
    let is_of_subject = |read| matches!(read, Read::Part(field) if field.is_of_subject());
    let is_missing = |read: &Read| is_of_subject(*read) && *read != Read::Part(Field::Recursive);
    let tests_it = |conjunct: &Expr| match conjunct {
        Expr::Test(read, ..) => is_missing(read),
        Expr::Match(subject, _) => matches!(&**subject, Expr::Read(read) if is_missing(read)),
        _ => false,
    };
    match rule.verdict {
        Some(Verdict::Review | Verdict::Fail) => rule.when.conjuncts().iter().any(tests_it),
        _ => rule.expressions().any(|expr| expr.reads(is_of_subject)),
    }
}
