//! What a picture of a policy's lifecycle shows, whatever its format.
//!
//! Often the same ops, such as `terminate`, lead out of each of several states. To save arrows, the
//! diagram puts a *frame* around those states, and draws each such op once, from the frame.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::Serialize;

use super::transitions::{ArrowOp, OutgoingOps, outgoing_ops_by_state};
use crate::analysis::check::{Proof, ProofStatus, TraceStep};
use crate::engine::policy::{Mark, Policy};

/// The title of the frame.
pub(super) const FRAME_TITLE: &str = "from any of these";

/// A policy's states and the arrows between them. This is also the JSON output.
#[derive(Serialize)]
pub(super) struct Diagram<'p> {
    /// The states, in the policy's order. Arrows refer to them by index.
    pub states: Vec<DiagramState<'p>>,
    pub arrows: Vec<DiagramArrow<'p>>,
    /// The lines under the picture: the requirement's result, then each step of its trace.
    pub caption: Vec<String>,
}

/// A state, which is drawn as a box.
#[derive(Serialize)]
pub(super) struct DiagramState<'p> {
    pub name: &'p str,
    /// What the agent's loop does in this state.
    pub mark: Mark,
    /// Whether a new session starts in this state.
    pub initial: bool,
    /// Whether the state is inside the frame.
    pub framed: bool,
    /// Whether the trace passes through the state.
    pub traced: bool,
    /// The numbers, counted from 1, of the trace's steps that stay in this state.
    pub steps: Vec<usize>,
}

/// All the ops that lead from one state to another.
#[derive(Serialize)]
pub(super) struct DiagramArrow<'p> {
    /// `None` means that the arrow starts at the frame, and so at every state inside it.
    pub from: Option<usize>,
    pub to: usize,
    #[serde(rename = "moves")]
    pub ops: Vec<ArrowOp<'p>>,
    /// The numbers, counted from 1, of the trace's steps that follow this arrow.
    pub steps: Vec<usize>,
}

/// The colours of a state's box on a light background.
pub(super) struct BoxColours {
    pub fill: &'static str,
    pub border: &'static str,
}

impl<'p> Diagram<'p> {
    /// Builds the diagram of `policy`. A `proof` adds a caption, and highlights its trace if any.
    pub fn new(policy: &'p Policy, proof: Option<&Proof>) -> Self {
        let outgoing = outgoing_ops_by_state(policy);
        let initial = policy.blank_session().state_id().index();
        let framed = choose_framed_states(&outgoing, initial);

        let mut states = Vec::new();
        for (index, state) in policy.states.iter().enumerate() {
            states.push(DiagramState {
                name: &state.name,
                mark: state.mark,
                initial: index == initial,
                framed: framed[index],
                traced: false,
                steps: Vec::new(),
            });
        }

        let mut arrows = Vec::new();
        for (from, ops_by_target) in outgoing.into_iter().enumerate() {
            for (to, ops) in ops_by_target {
                let leaves_frame = framed[from] && !framed[to];
                if !leaves_frame {
                    arrows.push(DiagramArrow { from: Some(from), to, ops, steps: Vec::new() });
                } else if from == initial {
                    // Every framed state has the same ways out, so one state stands for them all.
                    arrows.push(DiagramArrow { from: None, to, ops, steps: Vec::new() });
                }
            }
        }

        let mut diagram = Self { states, arrows, caption: Vec::new() };
        if let Some(proof) = proof {
            diagram.caption = caption_lines(proof);
            if let Some(trace) = &proof.trace {
                diagram.highlight_trace(policy, initial, trace);
            }
        }
        diagram
    }

    pub fn has_frame(&self) -> bool {
        self.states.iter().any(|state| state.framed)
    }

    pub fn initial_state_index(&self) -> usize {
        self.states.iter().position(|state| state.initial).unwrap_or_default()
    }

    /// Follows `trace` from the initial state, and records each step on the arrow that it takes.
    /// A step that takes no arrow, such as one that only sets a var, is recorded on its state.
    fn highlight_trace(&mut self, policy: &Policy, initial: usize, trace: &[TraceStep]) {
        let mut current = initial;
        self.states[current].traced = true;

        for (number, step) in (1..).zip(trace) {
            let next = policy.names.states.index_of(&step.state).map_or(current, |id| id as usize);
            let leaves_frame = self.states[current].framed && !self.states[next].framed;
            let from = if leaves_frame { None } else { Some(current) };

            match self.arrows.iter_mut().find(|arrow| arrow.from == from && arrow.to == next) {
                Some(arrow) => arrow.steps.push(number),
                None => self.states[next].steps.push(number),
            }
            self.states[next].traced = true;
            current = next;
        }
    }
}

impl DiagramState<'_> {
    pub fn colours(&self) -> BoxColours {
        match self.mark {
            Mark::Runs => BoxColours { fill: "#dcf5e3", border: "#2c8a4b" },
            Mark::Waits => BoxColours { fill: "#dcecff", border: "#2f74d0" },
            Mark::Drains => BoxColours { fill: "#fff2c9", border: "#b58410" },
            Mark::Aborts => BoxColours { fill: "#ffe3d1", border: "#cf6420" },
            Mark::Final => BoxColours { fill: "#e9ecf0", border: "#69727d" },
        }
    }
}

impl DiagramArrow<'_> {
    /// Returns whether the trace follows this arrow.
    pub fn is_traced(&self) -> bool {
        !self.steps.is_empty()
    }
}

/// Returns, for each state, whether it goes inside the frame.
///
/// The candidates are the states that a new session can go to and come back from, which form the
/// initial state's strongly connected component. They are framed only if that is accurate and
/// saves arrows: there are at least two of them, all have the same ops leading out, there is at
/// least one such op, and no op leads in from outside.
fn choose_framed_states(outgoing: &[OutgoingOps<'_>], initial: usize) -> Vec<bool> {
    let component = strongly_connected_component(outgoing, initial);
    let mut is_candidate = vec![false; outgoing.len()];
    for node in &component {
        is_candidate[node.index()] = true;
    }

    let ways_out = |state: usize| outgoing[state].iter().filter(|(to, _)| !is_candidate[**to]);
    let saves_arrows = component.len() > 1 && ways_out(initial).next().is_some();
    let is_accurate = (0..outgoing.len()).all(|state| {
        if is_candidate[state] {
            ways_out(state).eq(ways_out(initial))
        } else {
            outgoing[state].keys().all(|to| !is_candidate[*to])
        }
    });

    if saves_arrows && is_accurate { is_candidate } else { vec![false; outgoing.len()] }
}

/// Returns the states that `state` can reach and be reached from, including itself.
fn strongly_connected_component(
    outgoing: &[OutgoingOps<'_>],
    state: usize,
) -> Vec<NodeIndex<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = outgoing.iter().map(|_| graph.add_node(())).collect();
    for (from, ops_by_target) in outgoing.iter().enumerate() {
        for to in ops_by_target.keys() {
            graph.add_edge(nodes[from], nodes[*to], ());
        }
    }

    let components = kosaraju_scc(&graph);
    components.into_iter().find(|component| component.contains(&nodes[state])).unwrap_or_default()
}

fn caption_lines(proof: &Proof) -> Vec<String> {
    let result = match proof.status {
        ProofStatus::Proved if proof.vacuous => "holds only because nothing matches it",
        ProofStatus::Proved => "is proved",
        ProofStatus::Refuted => "is refuted",
        ProofStatus::Unknown => "is unknown",
    };
    let mut lines = vec![format!("{} {result}", proof.name)];

    if let Some(trace) = &proof.trace {
        if trace.is_empty() {
            lines.push("a session begins".to_owned());
        }
        for (number, step) in (1..).zip(trace) {
            lines.push(format!("{number}. {step}"));
        }
    }

    lines.extend(proof.message.clone());
    lines
}
