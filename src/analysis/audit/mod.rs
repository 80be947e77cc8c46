//! Audits a system: scores what each node could damage, and checks the ways to stop it.
//!
//! A node's *blast radius* is a risk score, from its permissions and from the nodes that it can
//! reach. A *kill path* is a declared way to stop the node, at one of four levels: throttle,
//! degrade, isolate and hard stop. The node's *verdict* says whether its kill paths are enough for
//! its risk.
//!
//! This module only combines the work of others. `reach` finds what a node can reach, `check`
//! proves kill paths and requirements, and `risk` computes the scores.

pub(crate) mod html;
mod report;

use jiff::civil::Date;

use crate::analysis::check::{KillProof, NodeFacts, Proof};
use crate::analysis::reach::Analysis;
use crate::analysis::risk::{
    BlastRadius, DependencySummary, KillPathScore, ResilienceVerdict, Scorer,
};
use crate::engine::policy::Policy;
use crate::topology::{KillLevel, NodeId};

pub use report::{AuditReport, NodeReport};

/// How many of a node's dependencies a finding mentions by name.
const MAX_NAMED_DEPENDENCIES: usize = 3;

/// Scores every node of a system, and checks the requirements that `policy` has about nodes.
///
/// The age of each kill path's last test is measured from `today`.
pub fn audit<'a>(
    analysis: &'a Analysis<'a>,
    policy: &'a Policy,
    scorer: &Scorer,
    today: Date,
) -> AuditReport<'a> {
    let topology = analysis.topology();
    let facts = NodeFacts::new(analysis, scorer, today);
    let requirements = facts.prove_requirements(policy);

    // One search finds, for every node, the nearest node outside the organisation that it reaches.
    let nearest_external =
        analysis.graph.nearest_targets(|node| topology[node].external, &facts.gates);
    let nodes: Vec<NodeReport> = topology
        .ids()
        .zip(nearest_external)
        .map(|(id, external)| audit_node(&facts, id, external))
        .collect();

    // Verdicts are ordered from best to worst.
    let worst_verdict = nodes.iter().map(|node| node.resilience_verdict).max();
    let resilience_verdict = worst_verdict.unwrap_or(ResilienceVerdict::Partial);
    let assumptions = list_assumptions(analysis, &nodes);

    AuditReport {
        ok: resilience_verdict.passes() && requirements.iter().all(Proof::passes),
        resilience_verdict,
        policy: &policy.sources[0].name,
        as_of: today,
        requirements,
        nodes,
        assumptions,
        analysis,
        gates: facts.gates,
    }
}

fn audit_node<'a>(
    facts: &NodeFacts<'a, '_>,
    id: NodeId,
    nearest_external: Option<NodeId>,
) -> NodeReport<'a> {
    let node = &facts.analysis.topology()[id];
    let dependencies = facts.dependencies(id);
    let reach_count = dependencies.count as u32;
    let blast_radius = score_blast_radius(facts, id, dependencies, nearest_external);

    let kill_paths = facts.kill_paths(id);
    let kill_path_score = score_kill_paths(facts, &kill_paths);
    let verdict =
        facts.scorer.resilience_verdict(blast_radius.risk_score, kill_path_score.coverage_score);

    NodeReport {
        node: node.name(),
        kind: node.kind,
        reach_count,
        resilience_verdict: verdict,
        blast_radius,
        kill_path: kill_path_score,
        kill_paths,
    }
}

/// Scores a node's risk. `counts` has only the numbers of its dependencies, so this looks up a few
/// of their names for the findings.
fn score_blast_radius(
    facts: &NodeFacts<'_, '_>,
    id: NodeId,
    counts: DependencySummary<'_>,
    nearest_external: Option<NodeId>,
) -> BlastRadius {
    let analysis = facts.analysis;
    let name_count = MAX_NAMED_DEPENDENCIES.min(counts.count);
    let names = analysis.node_names(analysis.graph.nearest_reached(id, &facts.gates, name_count));
    let external_names = analysis.node_names(nearest_external);

    let dependencies =
        DependencySummary { names: &names, external_names: &external_names, ..counts };
    facts.scorer.blast_radius(&facts.profile(id), &dependencies)
}

/// Scores the kill paths that count, which are those that are proved or are taken on trust.
fn score_kill_paths(facts: &NodeFacts<'_, '_>, kill_paths: &[KillProof<'_>]) -> KillPathScore {
    let counted_paths = || kill_paths.iter().filter(|path| path.counts());
    let has_level = KillLevel::ALL.map(|level| counted_paths().any(|path| path.level == level));

    // The score goes by the path that was tested longest ago. A path that was never tested has
    // `None`, which sorts before every date.
    let oldest_test = counted_paths().map(|path| path.tested).min().flatten();
    let days_since_test = oldest_test.map(|date| facts.days_since(date));

    let mut score = facts.scorer.score_kill_paths(has_level, days_since_test);
    score.gaps.extend(kill_paths.iter().flat_map(|path| path.gaps()).map(Into::into));
    score
}

fn list_assumptions(analysis: &Analysis<'_>, nodes: &[NodeReport<'_>]) -> Vec<String> {
    let mut assumptions = analysis.assumptions("in the state that allows most");
    if let Some(reason) = analysis.unexplored_policy() {
        assumptions.push(format!("Tools are taken as open: {reason}."));
    }

    let mut kill_paths = nodes.iter().flat_map(|node| &node.kill_paths);
    if kill_paths.any(|path| path.is_taken_on_trust()) {
        assumptions.push("Kill paths that are given in prose work as described.".to_owned());
    }
    assumptions
}
