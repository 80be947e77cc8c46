//! The audit of a topology: every node scored by what it reaches, and its kill paths proved.

pub(crate) mod html;
mod report;

use jiff::civil::Date;

use crate::analysis::check::{NodeFacts, Proof};
use crate::analysis::reach::Analysis;
use crate::analysis::risk::{Dependencies, ResilienceVerdict, Scorer};
use crate::engine::policy::Policy;
use crate::topology::{Level, NodeId};

pub use report::{AuditReport, NodeReport};

/// How many of a node's dependencies a finding names.
const NAMED: usize = 3;

/// Scores every node of a system, and checks the requirements that `policy` has about nodes.
pub fn audit<'a>(
    analysis: &'a Analysis<'a>,
    policy: &'a Policy,
    scorer: &Scorer,
    today: Date,
) -> AuditReport<'a> {
    let topology = analysis.topology();
    let survey = NodeFacts::new(analysis, scorer, today);
    let requirements = survey.requirements(policy);
    let outside = analysis.graph.nearest_of(|node| topology[node].external, &survey.gates);
    let nodes: Vec<_> =
        topology.ids().zip(outside).map(|(id, outside)| node(&survey, id, outside)).collect();
    let worst = nodes.iter().map(|node| node.resilience_verdict).max();
    let resilience_verdict = worst.unwrap_or(ResilienceVerdict::Partial);
    let mut assumptions = analysis.assumptions("in the state that allows most");
    assumptions.extend(analysis.unexplored().map(|why| format!("Tools are taken as open: {why}.")));
    let has_prose = |node: &NodeReport| node.kill_paths.iter().any(|path| path.is_taken_on_trust());
    if nodes.iter().any(has_prose) {
        assumptions.push("Kill paths that are given in prose work as described.".to_owned());
    }
    AuditReport {
        ok: resilience_verdict.passes() && requirements.iter().all(Proof::passes),
        resilience_verdict,
        policy: &policy.sources[0].name,
        as_of: today,
        requirements,
        nodes,
        assumptions,
        analysis,
        gates: survey.gates,
    }
}

/// `outside` is the nearest external node that `id` reaches.
fn node<'a>(survey: &NodeFacts<'a, '_>, id: NodeId, outside: Option<NodeId>) -> NodeReport<'a> {
    let (analysis, scorer) = (survey.analysis, survey.scorer);
    let node = &analysis.topology()[id];
    let counted = survey.dependencies(id);
    let names = analysis.names(analysis.graph.nearest(id, &survey.gates, NAMED.min(counted.count)));
    let dependencies =
        Dependencies { names: &names, external_names: &analysis.names(outside), ..counted };
    let blast_radius = scorer.blast_radius(&survey.profile(id), &dependencies);

    let kill_paths = survey.kill_paths(id);
    let counting = || kill_paths.iter().filter(|path| path.counts());
    let present = Level::ALL.map(|level| counting().any(|path| path.level == level));
    // The paths are only as well tested as the one that was tested longest ago, or never.
    let oldest = counting().map(|path| path.tested).min().flatten();
    let mut kill_path = scorer.kill_path(present, oldest.map(|day| survey.days_since(day)));
    kill_path.gaps.extend(kill_paths.iter().flat_map(|path| path.gaps()).map(Into::into));
    NodeReport {
        node: node.name(),
        kind: node.kind,
        reach_count: counted.count as u32,
        resilience_verdict: scorer.verdict(blast_radius.risk_score, kill_path.coverage_score),
        blast_radius,
        kill_path,
        kill_paths,
    }
}
