//! What a picture of a lifecycle shows, whatever its format.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::Serialize;

use crate::analysis::check::{Proof, ProofStatus, TraceStep};
use crate::engine::policy::{Mark, Otherwise, Policy, Transition};

/// What stands over the framed states.
pub(super) const FRAME_TITLE: &str = "from any of these";
/// The characters of a guard that a label shows.
const LONGEST_GUARD: usize = 36;

/// States go by their places in `states`.
#[derive(Serialize)]
pub(super) struct Diagram<'p> {
    pub states: Vec<State<'p>>,
    pub arrows: Vec<Arrow<'p>>,
    /// What came of the requirement, then each step of its trace.
    pub caption: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct State<'p> {
    pub name: &'p str,
    pub mark: Mark,
    pub initial: bool,
    /// Whether it is one of those that a new session moves among, all with the same ways out.
    pub framed: bool,
    /// Whether the trace passes through it.
    pub traced: bool,
    /// The steps of the trace, from 1, that stay in it.
    pub steps: Vec<usize>,
}

/// All the ops that lead from one state to another.
#[derive(Serialize)]
pub(super) struct Arrow<'p> {
    /// `None` stands for each of the framed states.
    pub from: Option<usize>,
    pub to: usize,
    pub moves: Vec<Move<'p>>,
    /// The steps of the trace, from 1, that take it.
    pub steps: Vec<usize>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Move<'p> {
    pub op: &'p str,
    pub when: Option<String>,
}

/// A line of a label.
pub(super) struct Line {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Name,
    Note,
    Trace,
}

/// For each state, the moves to each other state.
type Exits<'p> = Vec<BTreeMap<usize, Vec<Move<'p>>>>;

impl<'p> Diagram<'p> {
    pub fn new(policy: &'p Policy, proof: Option<&Proof>) -> Self {
        let (exits, start) = (exits(policy), policy.blank_session().state_id().index());
        let framed = frame(&exits, start);
        let states = policy.states.iter().enumerate().map(|(place, state)| State {
            name: &state.name,
            mark: state.mark,
            initial: place == start,
            framed: framed[place],
            traced: false,
            steps: Vec::new(),
        });
        let mut arrows = Vec::new();
        for (from, ways) in exits.into_iter().enumerate() {
            for (to, moves) in ways {
                let leaves_frame = framed[from] && !framed[to];
                if !leaves_frame || from == start {
                    let from = (!leaves_frame).then_some(from);
                    arrows.push(Arrow { from, to, moves, steps: Vec::new() });
                }
            }
        }
        let caption = proof.map(caption).unwrap_or_default();
        let mut diagram = Self { states: states.collect(), arrows, caption };
        if let Some(trace) = proof.and_then(|proof| proof.trace.as_deref()) {
            diagram.mark(policy, start, trace);
        }
        diagram
    }

    pub fn has_frame(&self) -> bool {
        self.states.iter().any(|state| state.framed)
    }

    /// The place of the initial state.
    pub fn start(&self) -> usize {
        self.states.iter().position(|state| state.initial).unwrap_or_default()
    }

    fn mark(&mut self, policy: &Policy, mut at: usize, trace: &[TraceStep]) {
        self.states[at].traced = true;
        for (step, number) in trace.iter().zip(1..) {
            let to = policy.names.states.find(&step.state).map_or(at, |place| place as usize);
            let from = (!self.states[at].framed || self.states[to].framed).then_some(at);
            match self.arrows.iter_mut().find(|arrow| (arrow.from, arrow.to) == (from, to)) {
                Some(arrow) => arrow.steps.push(number),
                None => self.states[to].steps.push(number),
            }
            (self.states[to].traced, at) = (true, to);
        }
    }
}

impl State<'_> {
    pub fn label(&self) -> Vec<Line> {
        let mark = Mark::NAMES.iter().find(|(_, mark)| *mark == self.mark).map(|(name, _)| *name);
        let words: Vec<&str> = self.initial.then_some("initial").into_iter().chain(mark).collect();
        let note = (!words.is_empty()).then(|| Line { text: words.join(", "), tone: Tone::Note });
        let name = Line { text: self.name.to_owned(), tone: Tone::Name };
        [name].into_iter().chain(note).chain(numbers(&self.steps)).collect()
    }

    /// The colours of its inside and its edge, on a light page.
    pub fn colours(&self) -> (&'static str, &'static str) {
        match self.mark {
            Mark::Runs => ("#dcf5e3", "#2c8a4b"),
            Mark::Waits => ("#dcecff", "#2f74d0"),
            Mark::Drains => ("#fff2c9", "#b58410"),
            Mark::Aborts => ("#ffe3d1", "#cf6420"),
            Mark::Final => ("#e9ecf0", "#69727d"),
        }
    }
}

impl Arrow<'_> {
    pub fn label(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for Move { op, when } in &self.moves {
            lines.push(Line { text: (*op).to_owned(), tone: Tone::Name });
            lines.extend(when.iter().map(|guard| {
                let shown: String = guard.chars().take(LONGEST_GUARD).collect();
                let cut = if shown.len() < guard.len() { "…" } else { "" };
                Line { text: format!("when {shown}{cut}"), tone: Tone::Note }
            }));
        }
        lines.extend(numbers(&self.steps));
        lines
    }
}

fn numbers(steps: &[usize]) -> Option<Line> {
    let list = match steps {
        [] => return None,
        [only] => format!("step {only}"),
        [first, .., last] if steps.len() > 4 => format!("steps {first}, …, {last}"),
        _ => format!("steps {}", Vec::from_iter(steps.iter().map(usize::to_string)).join(", ")),
    };
    Some(Line { text: list, tone: Tone::Trace })
}

/// It reads the table that the evaluator reads, so a clause that an earlier one hides is left out.
fn exits(policy: &Policy) -> Exits<'_> {
    let mut exits: Exits = policy.states.iter().map(|_| BTreeMap::new()).collect();
    for op in &policy.ops {
        for (from, cell) in op.table.iter().enumerate() {
            let plain = if let Otherwise::Accept(it) = cell.otherwise { Some(it) } else { None };
            for place in cell.guarded.iter().copied().chain(plain) {
                let transition = &op.transitions[place as usize];
                if let Some(to) = transition.to.filter(|to| to.index() != from) {
                    let way = Move { op: &op.name, when: guard(policy, transition) };
                    exits[from].entry(to.index()).or_default().push(way);
                }
            }
        }
    }
    exits
}

/// The text of a clause's condition, on one line.
fn guard(policy: &Policy, transition: &Transition) -> Option<String> {
    transition.when.as_ref()?;
    let lines = policy.text(transition.span).lines().map(without_comment);
    let clause = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    // Keywords are contextual: after `from`, `to` or a comma, `when` is the name of a state.
    let is_keyword = |at: &usize| {
        let (before, after) = (&clause[..*at], &clause[*at + " when".len()..]);
        before != "from"
            && !before.ends_with(',')
            && !before.ends_with(" to")
            && !after.starts_with(|next: char| next.is_alphanumeric() || next == '_')
    };
    let at = clause.match_indices(" when").map(|(at, _)| at).find(is_keyword);
    Some(clause[at.map_or(0, |at| at + " when".len())..].trim_start().to_owned())
}

fn without_comment(line: &str) -> &str {
    let (mut quoted, mut escaped) = (false, false);
    let starts_comment = |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == '#' && !quoted
    };
    line.find(starts_comment).map_or(line, |at| &line[..at])
}

/// Which states are framed: those that a new session can move among and come back from, if
/// nothing else leads in and they all have the same ways out. Each way out is then drawn once.
fn frame(exits: &Exits<'_>, start: usize) -> Vec<bool> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = exits.iter().map(|_| graph.add_node(())).collect();
    for (from, ways) in nodes.iter().zip(exits) {
        graph.extend_with_edges(ways.keys().map(|to| (*from, nodes[*to])));
    }
    let cycle = kosaraju_scc(&graph).into_iter().find(|it| it.contains(&NodeIndex::new(start)));
    let mut framed = vec![false; exits.len()];
    cycle.iter().flatten().for_each(|node| framed[node.index()] = true);

    let ways_out = |from: usize| exits[from].iter().filter(|(to, _)| !framed[**to]);
    let fits = |place: usize| match framed[place] {
        true => ways_out(place).eq(ways_out(start)),
        false => exits[place].keys().all(|to| !framed[*to]),
    };
    let helps = cycle.is_some_and(|cycle| cycle.len() > 1) && ways_out(start).next().is_some();
    if helps && (0..exits.len()).all(fits) { framed } else { vec![false; exits.len()] }
}

fn caption(proof: &Proof) -> Vec<String> {
    let verdict = match proof.status {
        ProofStatus::Proved if proof.vacuous => "holds only because nothing matches it",
        ProofStatus::Proved => "is proved",
        ProofStatus::Refuted => "is refuted",
        ProofStatus::Unknown => "is unknown",
    };
    let mut lines = vec![format!("{} {verdict}", proof.name)];
    match proof.trace.as_deref() {
        Some([]) => lines.push("a session begins".to_owned()),
        Some(steps) => lines.extend(steps.iter().zip(1..).map(|(it, n)| format!("{n}. {it}"))),
        None => {}
    }
    lines.extend(proof.message.clone());
    lines
}
