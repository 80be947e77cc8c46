//! Finds the rules that could match a part, without looking at the rest.
//!
//! Rules are filed by target, then under the folders, domains or texts that one of their
//! top-level conjuncts demands. The index only nominates: each candidate's whole condition is
//! still evaluated.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Comparison, Expr, Field, Patterns, Read, Rule, RuleId, RuleTarget, ToolId, Verdict};
use crate::engine::parts::PartKind;

use crate::base::value::{Text, Value, host};

/// Fewer rules than this are quicker to try than to look up.
const WORTH_A_TABLE: usize = 6;
/// A list that many rules share is filed once for each of them, so a long one is not filed.
const MOST_TEXTS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct RuleIndex {
    any: Bucket,
    kinds: [Bucket; PartKind::ALL.len()],
    tools: Vec<Bucket>,
}

/// The rules of one target.
#[derive(Debug, Default)]
pub(crate) struct Bucket {
    /// The first `unfiled` are tried for every part.
    candidates: Vec<CandidateRule>,
    unfiled: usize,
    tables: Vec<Table>,
}

/// What judging needs of a rule, kept beside the other rules of its target.
#[derive(Clone, Debug)]
pub(crate) struct CandidateRule {
    pub rule: RuleId,
    pub verdict: Option<Verdict>,
    pub has_effects: bool,
    pub can_fail: bool,
    /// Whether it reads the part's path or URL.
    pub reads_subject: bool,
    /// Whether its condition reads nothing of the part, and so is the same for the whole call.
    pub ignores_part: bool,
    is_blanket: bool,
    pub when: Arc<Expr>,
}

/// What a table is looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key {
    read: Read,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shape {
    Exact,
    Folder,
    Domain,
}

/// A trie on components, flattened: each node is found by its whole folder or domain.
#[derive(Debug)]
struct Table {
    key: Key,
    nodes: FxHashMap<Text, SmallVec<[u32; 2]>>,
    /// The shortest and the longest text among the nodes.
    lengths: (usize, usize),
    members: std::ops::Range<usize>,
}

/// A rule and what it demands, worked out once for all of its targets.
struct Entry<'a> {
    candidate: CandidateRule,
    demand: Option<(Key, Texts<'a>)>,
}

impl RuleIndex {
    pub fn new<'a>(rules: &'a [Rule], tools: usize) -> Self {
        let entry = |(rule, id): (&'a Rule, u32)| Entry {
            candidate: CandidateRule::new(rule, RuleId(id)),
            demand: demand(&rule.when),
        };
        let entries: Vec<Entry<'_>> = rules.iter().zip(0..).map(entry).collect();
        let mut any = Vec::new();
        let mut kinds = [const { Vec::new() }; PartKind::ALL.len()];
        let mut by_tool = vec![Vec::new(); tools];
        for (rule, entry) in rules.iter().zip(&entries) {
            for target in &rule.targets {
                match target {
                    RuleTarget::Any => any.push(entry),
                    RuleTarget::Kind(kind) => kinds[*kind as usize].push(entry),
                    RuleTarget::Tool(tool) => by_tool[tool.index()].push(entry),
                    RuleTarget::AnyOp | RuleTarget::Op(_) => {}
                }
            }
        }
        Self {
            any: Bucket::new(any),
            kinds: kinds.map(Bucket::new),
            tools: by_tool.into_iter().map(Bucket::new).collect(),
        }
    }

    /// The buckets that cover a part, each with the target by which it does.
    #[inline]
    pub fn buckets(
        &self,
        tool: Option<ToolId>,
        kind: PartKind,
    ) -> impl Iterator<Item = (RuleTarget, &Bucket)> {
        static NONE: Bucket = Bucket { candidates: Vec::new(), unfiled: 0, tables: Vec::new() };
        let own = tool.map_or((RuleTarget::Any, &NONE), |tool| {
            (RuleTarget::Tool(tool), &self.tools[tool.index()])
        });
        let all = [
            own,
            (RuleTarget::Kind(kind), &self.kinds[kind as usize]),
            (RuleTarget::Any, &self.any),
        ];
        all.into_iter().filter(|(_, bucket)| !bucket.candidates.is_empty())
    }
}

impl Bucket {
    fn new(entries: Vec<&Entry<'_>>) -> Self {
        let mut by_key: FxHashMap<Key, Vec<&Entry<'_>>> = FxHashMap::default();
        for entry in entries.iter().filter(|_| entries.len() >= WORTH_A_TABLE) {
            if let Some((key, _)) = entry.demand {
                by_key.entry(key).or_default().push(entry);
            }
        }
        by_key.retain(|_, members| members.len() >= WORTH_A_TABLE);
        let is_filed = |entry: &Entry<'_>| {
            entry.demand.as_ref().is_some_and(|(key, _)| by_key.contains_key(key))
        };
        let mut candidates = Vec::with_capacity(entries.len());
        candidates.extend(entries.iter().filter(|it| !is_filed(it)).map(|it| it.candidate.clone()));
        let unfiled = candidates.len();

        let mut filed: Vec<_> = by_key.into_iter().collect();
        filed.sort_unstable_by_key(|(_, members)| members[0].candidate.rule);
        let mut tables = Vec::new();
        for (key, members) in filed {
            let first = candidates.len();
            let mut nodes: FxHashMap<Text, SmallVec<[u32; 2]>> = FxHashMap::default();
            for entry in members {
                for text in entry.demand.iter().flat_map(|(_, texts)| texts) {
                    nodes.entry(Text::from(*text)).or_default().push(candidates.len() as u32);
                }
                candidates.push(entry.candidate.clone());
            }
            let lengths = nodes.keys().fold((usize::MAX, 0), |(min, max), text| {
                (min.min(text.len()), max.max(text.len()))
            });
            tables.push(Table { key, nodes, lengths, members: first..candidates.len() });
        }
        Self { candidates, unfiled, tables }
    }

    pub fn candidates(&self) -> &[CandidateRule] {
        &self.candidates
    }

    /// Visits every rule that could match, some perhaps twice. `text` gives what a key reads, or
    /// `None` if that is not one known text.
    pub fn nominate<'a, 't, E>(
        &'a self,
        text: impl Fn(Read) -> Option<&'t str>,
        mut visit: impl FnMut(&'a CandidateRule) -> Result<(), E>,
    ) -> Result<(), E> {
        self.nominate_in_runs(text, |run| run.iter().try_for_each(&mut visit))
    }

    /// As [`Bucket::nominate`], visiting together the rules that lie side by side.
    #[inline]
    pub fn nominate_in_runs<'a, 't, E>(
        &'a self,
        text: impl Fn(Read) -> Option<&'t str>,
        mut visit: impl FnMut(&'a [CandidateRule]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.unfiled > 0 {
            visit(&self.candidates[..self.unfiled])?;
        }
        for table in &self.tables {
            // Domains are filed as parsed hosts are spelt, which other text may not be.
            let is_parsed =
                table.key.shape != Shape::Domain || table.key.read == Read::Part(Field::Host);
            let Some(subject) = text(table.key.read).filter(|it| is_parsed || host::is_plain(it))
            else {
                visit(&self.candidates[table.members.clone()])?;
                continue;
            };
            let (shortest, longest) = table.lengths;
            let mut look_up = |node: &str| match (shortest..=longest)
                .contains(&node.len())
                .then(|| table.nodes.get(node))
            {
                Some(Some(places)) => places
                    .iter()
                    .try_for_each(|place| visit(&self.candidates[*place as usize..][..1])),
                _ => Ok(()),
            };
            match table.key.shape {
                Shape::Exact => look_up(subject)?,
                Shape::Domain => host::domains(subject).try_for_each(look_up)?,
                Shape::Folder => {
                    let bytes = subject.bytes().enumerate().take(longest + 1).skip(shortest);
                    bytes
                        .filter(|(_, byte)| *byte == b'/')
                        .try_for_each(|(end, _)| look_up(&subject[..end]))?;
                    look_up(subject)?;
                }
            }
        }
        Ok(())
    }
}

impl CandidateRule {
    fn new(rule: &Rule, id: RuleId) -> Self {
        let is_of_subject = |read| matches!(read, Read::Part(field) if field.is_of_subject());
        Self {
            rule: id,
            verdict: rule.verdict,
            has_effects: !rule.effects.is_empty(),
            can_fail: rule.when.can_fail(),
            reads_subject: rule.expressions().any(|expr| expr.reads(is_of_subject)),
            ignores_part: !rule.when.reads_part(),
            is_blanket: rule.is_blanket,
            when: Arc::new(rule.when.clone()),
        }
    }

    /// Whether its verdict takes the place of the default for a part that it matches by `target`.
    #[inline]
    pub fn replaces_default(&self, target: RuleTarget) -> bool {
        self.verdict != Some(Verdict::Review) || !(self.is_blanket || target == RuleTarget::Any)
    }
}

type Texts<'a> = SmallVec<[&'a str; 2]>;

/// The most telling thing that `condition` demands of one text. Conjuncts after one that could
/// fail are left alone, since passing over the rule would hide that failure.
fn demand(condition: &Expr) -> Option<(Key, Texts<'_>)> {
    let conjuncts = condition.conjuncts();
    // Text that is no host fails a match on domains, and is not looked up.
    let seen = conjuncts.iter().position(Expr::can_fail).map_or(conjuncts.len(), |first| {
        first + usize::from(matches!(conjuncts[first], Expr::Match(_, Patterns::Domains(_))))
    });
    let demands = conjuncts[..seen].iter().filter_map(demand_of_conjunct);
    demands.min_by_key(|(key, texts)| (key.shape == Shape::Exact, texts.len()))
}

fn demand_of_conjunct(conjunct: &Expr) -> Option<(Key, Texts<'_>)> {
    fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<Texts<'a>> {
        values.into_iter().take(MOST_TEXTS + 1).map(Value::as_str).collect()
    }
    let read = |subject: &Expr| if let Expr::Read(read) = subject { Some(*read) } else { None };
    let (read, shape, texts) = match conjunct {
        Expr::Test(read, Comparison::Equal, value) => (*read, Shape::Exact, texts([value])?),
        Expr::InSet(subject, set) => (read(subject)?, Shape::Exact, texts(&**set)?),
        Expr::In(operands) => match &**operands {
            [subject, Expr::Const(list)] => (read(subject)?, Shape::Exact, texts(list.items())?),
            _ => return None,
        },
        Expr::Match(subject, Patterns::Domains(domains)) => {
            (read(subject)?, Shape::Domain, texts(&**domains)?)
        }
        Expr::Match(subject, Patterns::Folders(folders)) => (
            read(subject)?,
            Shape::Folder,
            texts(&**folders).filter(|folders| !folders.contains(&"/"))?,
        ),
        Expr::Match(subject, Patterns::Fixed { patterns, .. }) => {
            let folders =
                patterns.iter().take(MOST_TEXTS + 1).map(|pattern| pattern.literal_folder());
            (read(subject)?, Shape::Folder, folders.collect::<Option<_>>()?)
        }
        _ => return None,
    };
    (texts.len() <= MOST_TEXTS).then_some((Key { read, shape }, texts))
}
