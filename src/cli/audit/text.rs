//! Prints audits as text.
//!
//! An audit sets a node's *blast radius* (what it could damage) against its *kill paths* (the ways
//! to stop it). A kill path has one of four levels: throttle, degrade, isolate and hard stop.

use std::cmp::Reverse;
use std::io::{self, Write};

use clap::builder::styling::Style;

use crate::analysis::audit::{AuditReport, NodeReport};
use crate::analysis::check::{KillPathStatus, KillProof};
use crate::analysis::risk::{BlastRadius, KillPathScore, ResilienceVerdict, ServiceAudit};
use crate::base::diagnostic::printable;
use crate::cli::blast::text::write_assumptions;
use crate::cli::check::proof_text::write_proof;
use crate::cli::output::{self, BAD, FAINT, GOOD, STRONG, WARNING, pluralize};
use crate::topology::{NodeKind, summarize_names};

/// How many nodes are shown in full.
const MAX_DETAILED_NODES: usize = 20;
/// How many of the remaining nodes are shown as rows of a table.
const MAX_TABLE_ROWS: usize = 20;

/// Writes the audit of a whole system, with the most worrying nodes first.
pub(super) fn write_system_report(out: &mut impl Write, report: &AuditReport) -> io::Result<()> {
    let mut nodes: Vec<&NodeReport> = report.nodes.iter().collect();
    nodes.sort_by_key(|node| {
        let verdict = node.resilience_verdict;
        let failing_verdict = if verdict.passes() { None } else { Some(verdict) };
        let risk = node.blast_radius.risk_score;
        Reverse((deserves_detail(node), failing_verdict, risk, node.reach_count))
    });
    let detailed_count =
        nodes.partition_point(|node| deserves_detail(node)).min(MAX_DETAILED_NODES);
    let (detailed_nodes, other_nodes) = nodes.split_at(detailed_count);

    for node in detailed_nodes {
        write_heading(out, node.node, node.resilience_verdict)?;
        write_blast_radius(out, &node.blast_radius)?;
        write_kill_paths(out, &node.kill_path, &node.kill_paths)?;
        write_advice(out, &node.blast_radius, &node.kill_path)?;
        writeln!(out)?;
    }
    write_node_table(out, other_nodes)?;

    write_requirements(out, report)?;
    write_assumptions(out, &report.assumptions)?;
    if report.ok { write_passed(out, report) } else { write_failed(out, report) }
}

/// Writes the audit of one described service. `number` counts the file's descriptions from 1.
pub(super) fn write_service_audit(
    out: &mut impl Write,
    audit: &ServiceAudit,
    number: usize,
) -> io::Result<()> {
    if number > 1 {
        writeln!(out)?;
    }

    match audit {
        ServiceAudit::Ok(service) => {
            write_heading(out, &service.service_name, service.resilience_verdict)?;
            write_blast_radius(out, &service.blast_radius)?;
            write_kill_paths(out, &service.kill_path, &[])?;
            write_advice(out, &service.blast_radius, &service.kill_path)
        }
        // The description couldn't be scored, so not even the service's name is known.
        ServiceAudit::Degraded(error) => {
            writeln!(out, "{STRONG}description {number}{STRONG:#}: {BAD}degraded{BAD:#}")?;
            writeln!(out, "  {}: {}", error.stage, printable(&error.reason))
        }
    }
}

fn deserves_detail(node: &NodeReport) -> bool {
    node.kind == NodeKind::Agent || !node.kill_paths.is_empty() || !node.resilience_verdict.passes()
}

fn write_heading(out: &mut impl Write, name: &str, verdict: ResilienceVerdict) -> io::Result<()> {
    let style = match verdict {
        ResilienceVerdict::Adequate => GOOD,
        ResilienceVerdict::Partial => WARNING,
        ResilienceVerdict::AtRisk | ResilienceVerdict::Inadequate => BAD,
    };
    writeln!(out, "{STRONG}{}{STRONG:#}: {style}{verdict}{style:#}", printable(name))
}

fn write_blast_radius(out: &mut impl Write, blast: &BlastRadius) -> io::Result<()> {
    let factors = blast.factors;
    write!(out, "  {STRONG}Risk {}{STRONG:#} ", blast.risk_score)?;
    write!(
        out,
        "{FAINT}(permissions {} + dependencies {} - limits {}){FAINT:#}",
        factors.permissions, factors.dependencies, factors.resource_limit_credit,
    )?;
    writeln!(
        out,
        ": damage {}, detection {}, containment {}",
        blast.max_damage_potential, blast.detection_latency, blast.containment_time,
    )?;

    for finding in &blast.findings {
        writeln!(out, "    - {}", printable(finding))?;
    }
    Ok(())
}

fn write_kill_paths(
    out: &mut impl Write,
    score: &KillPathScore,
    paths: &[KillProof],
) -> io::Result<()> {
    writeln!(
        out,
        "  {STRONG}Kill paths {} of 4{STRONG:#}: readiness {}, last test {}",
        score.coverage_score, score.escalation_readiness, score.recency_state,
    )?;

    for path in paths {
        write_kill_path(out, path)?;
    }
    for gap in &score.gaps {
        writeln!(out, "    - {}", printable(gap))?;
    }
    Ok(())
}

fn write_kill_path(out: &mut impl Write, path: &KillProof) -> io::Result<()> {
    let (style, status) = match path.finding.status {
        KillPathStatus::Proved => (GOOD, "proved"),
        KillPathStatus::Declared => (Style::new(), "declared"),
        KillPathStatus::Refuted => (BAD, "refuted"),
        KillPathStatus::Unknown => (WARNING, "unknown"),
    };

    let mut facts = Vec::new();
    facts.extend(path.op.map(|op| format!("op {op}")));
    facts.extend(path.finding.role.map(|role| format!("which {role} can always force")));
    facts.extend(path.how.map(|how| format!("\"{how}\"")));
    facts.extend(path.via.map(|via| format!("via {via}")));
    facts.push(match path.tested {
        Some(date) => format!("tested {date}"),
        None => "never tested".to_owned(),
    });
    let facts = facts.join(", ");
    writeln!(out, "    {:9}  {style}{status:8}{style:#}  {}", path.level, printable(&facts))?;

    // A trap is a state in which the kill path's op can't be forced on the agent.
    let Some(steps_to_trap) = &path.finding.trap else { return Ok(()) };
    if steps_to_trap.is_empty() {
        return writeln!(out, "      The trap: a new session is in it.");
    }
    writeln!(out, "      The trap, from a new session:")?;
    for (number, step) in (1..).zip(steps_to_trap) {
        writeln!(out, "        {number}. {step}")?;
    }
    Ok(())
}

/// Writes the first recommended action on kill paths, and every recommended control.
fn write_advice(
    out: &mut impl Write,
    blast: &BlastRadius,
    score: &KillPathScore,
) -> io::Result<()> {
    writeln!(out, "  {STRONG}Next{STRONG:#}")?;
    for advice in score.recommended_actions.iter().take(1).chain(&blast.recommended_controls) {
        writeln!(out, "    - {advice}")?;
    }
    Ok(())
}

fn write_node_table(out: &mut impl Write, nodes: &[&NodeReport]) -> io::Result<()> {
    if nodes.is_empty() {
        return Ok(());
    }

    let mut rows = Vec::new();
    for node in nodes.iter().take(MAX_TABLE_ROWS) {
        rows.push(vec![
            node.node.to_owned(),
            node.kind.to_string(),
            node.reach_count.to_string(),
            node.blast_radius.risk_score.to_string(),
            format!("{} of 4", node.kill_path.coverage_score),
            node.resilience_verdict.to_string(),
        ]);
    }
    output::write_table(out, &["Node", "Kind", "Reach", "Risk", "Kill paths", "Verdict"], &rows)?;

    let omitted = nodes.len() - rows.len();
    if omitted > 0 {
        writeln!(out, "… and {omitted} more; `--format json` lists them")?;
    }
    writeln!(out)
}

fn write_requirements(out: &mut impl Write, report: &AuditReport) -> io::Result<()> {
    writeln!(out, "{STRONG}Requirements of {}{STRONG:#}", printable(report.policy))?;
    if report.requirements.is_empty() {
        writeln!(out, "It has none about nodes. `use \"std/kill-paths\"` adds the standard ones.")?;
    }

    for proof in &report.requirements {
        write_proof(out, proof)?;
        // `write_proof` prints the message only for a requirement that doesn't pass.
        if proof.passes()
            && let Some(message) = &proof.message
        {
            writeln!(out, "         {}", printable(message))?;
        }
    }
    Ok(())
}

fn write_passed(out: &mut impl Write, report: &AuditReport) -> io::Result<()> {
    let nodes = pluralize(report.nodes.len(), "node");
    let worst = report.resilience_verdict;
    let requirements = pluralize(report.requirements.len(), "requirement");
    writeln!(out, "\n{GOOD}passed{GOOD:#}: {nodes}, at worst {worst}; {requirements} proved")
}

fn write_failed(out: &mut impl Write, report: &AuditReport) -> io::Result<()> {
    let mut causes = Vec::new();
    for verdict in [ResilienceVerdict::Inadequate, ResilienceVerdict::AtRisk] {
        let nodes = report.nodes.iter().filter(|node| node.resilience_verdict == verdict);
        if let Some(names) = summarize_names(nodes.map(|node| node.node)) {
            causes.push(format!("{verdict}: {names}"));
        }
    }

    let unproved = report.requirements.iter().filter(|proof| !proof.passes());
    if let Some(names) = summarize_names(unproved.map(|proof| proof.name.as_str())) {
        causes.push(format!("not proved: {names}"));
    }

    writeln!(out, "\n{BAD}failed{BAD:#}; {}", printable(&causes.join("; ")))
}
