//! Audits, for people.

use std::cmp::Reverse;
use std::io::{self, Write};

use clap::builder::styling::Style;

use crate::analysis::audit::{AuditReport, NodeReport};
use crate::analysis::check::{KillPathStatus, KillProof};
use crate::analysis::risk::{BlastRadius, KillPathScore, ResilienceVerdict, ServiceAudit};
use crate::base::diagnostic::printable;
use crate::cli::blast::assumptions;
use crate::cli::check::show_proof;
use crate::cli::output::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG, count};
use crate::topology::{Kind, listed};

/// The nodes shown in full, and the others shown as rows.
const MOST: usize = 20;

/// The answer for the `number`th description of a file.
pub(super) fn described(
    out: &mut dyn Write,
    audit: &ServiceAudit,
    number: usize,
) -> io::Result<()> {
    if number > 1 {
        writeln!(out)?;
    }
    match audit {
        ServiceAudit::Ok(found) => {
            heading(out, &found.service_name, found.resilience_verdict)?;
            blast_radius(out, &found.blast_radius)?;
            coverage(out, &found.kill_path, &[])?;
            advice(out, &found.blast_radius, &found.kill_path)
        }
        ServiceAudit::Degraded(failure) => {
            writeln!(out, "{STRONG}description {number}{STRONG:#}: {BAD}degraded{BAD:#}")?;
            writeln!(out, "  {}: {}", failure.stage, printable(&failure.reason))
        }
    }
}

pub(super) fn report(mut out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    let deserves_detail = |node: &NodeReport| {
        node.kind == Kind::Agent || !node.kill_paths.is_empty() || !node.resilience_verdict.passes()
    };
    let mut nodes: Vec<&NodeReport> = report.nodes.iter().collect();
    nodes.sort_by_key(|node| {
        let failing = Some(node.resilience_verdict).filter(|verdict| !verdict.passes());
        Reverse((deserves_detail(node), failing, node.blast_radius.risk_score, node.reach_count))
    });
    let (detailed, others) =
        nodes.split_at(nodes.partition_point(|it| deserves_detail(it)).min(MOST));
    for node in detailed {
        heading(out, node.node, node.resilience_verdict)?;
        blast_radius(out, &node.blast_radius)?;
        coverage(out, &node.kill_path, &node.kill_paths)?;
        advice(out, &node.blast_radius, &node.kill_path)?;
        writeln!(out)?;
    }
    table(out, others)?;

    writeln!(out, "{STRONG}Requirements of {}{STRONG:#}", printable(report.policy))?;
    for proof in &report.requirements {
        show_proof(&mut out, proof)?;
        if let Some(remark) = proof.message.as_ref().filter(|_| proof.passes()) {
            writeln!(out, "         {}", printable(remark))?;
        }
    }
    if report.requirements.is_empty() {
        writeln!(out, "It has none about nodes. `use \"std/kill-paths\"` adds the standard ones.")?;
    }
    assumptions(out, &report.assumptions)?;
    conclusion(out, report)
}

fn heading(out: &mut dyn Write, name: &str, verdict: ResilienceVerdict) -> io::Result<()> {
    let style = match verdict {
        ResilienceVerdict::Adequate => GOOD,
        ResilienceVerdict::Partial => DOUBTFUL,
        ResilienceVerdict::AtRisk | ResilienceVerdict::Inadequate => BAD,
    };
    writeln!(out, "{STRONG}{}{STRONG:#}: {style}{verdict}{style:#}", printable(name))
}

fn blast_radius(out: &mut dyn Write, blast: &BlastRadius) -> io::Result<()> {
    let (score, terms) = (blast.risk_score, blast.factors);
    writeln!(
        out,
        "  {STRONG}Risk {score}{STRONG:#} {FAINT}(permissions {} + dependencies {} - limits {}){FAINT:#}: \
         damage {}, detection {}, containment {}",
        terms.permissions,
        terms.dependencies,
        terms.resource_limit_credit,
        blast.max_damage_potential,
        blast.detection_latency,
        blast.containment_time,
    )?;
    blast.findings.iter().try_for_each(|line| writeln!(out, "    - {}", printable(line)))
}

fn coverage(out: &mut dyn Write, kill: &KillPathScore, paths: &[KillProof]) -> io::Result<()> {
    let (levels, readiness) = (kill.coverage_score, kill.escalation_readiness);
    let recency = kill.recency_state;
    writeln!(
        out,
        "  {STRONG}Kill paths {levels} of 4{STRONG:#}: readiness {readiness}, last test {recency}"
    )?;
    paths.iter().try_for_each(|path| kill_path(out, path))?;
    kill.gaps.iter().try_for_each(|line| writeln!(out, "    - {}", printable(line)))
}

fn kill_path(out: &mut dyn Write, path: &KillProof) -> io::Result<()> {
    let (style, word) = match path.ruling.status {
        KillPathStatus::Proved => (GOOD, "proved"),
        KillPathStatus::Declared => (Style::new(), "declared"),
        KillPathStatus::Refuted => (BAD, "refuted"),
        KillPathStatus::Unknown => (DOUBTFUL, "unknown"),
    };
    let facts = [
        path.op.map(|op| format!("op {op}")),
        path.ruling.role.map(|role| format!("which {role} can always force")),
        path.how.map(|how| format!("\"{how}\"")),
        path.via.map(|via| format!("via {via}")),
        Some(path.tested.map_or("never tested".to_owned(), |day| format!("tested {day}"))),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    writeln!(out, "    {:9}  {style}{word:8}{style:#}  {}", path.level, printable(&facts))?;
    match path.ruling.trap.as_deref() {
        None => Ok(()),
        Some([]) => writeln!(out, "      The trap: a new session is in it."),
        Some(moves) => {
            writeln!(out, "      The trap, from a new session:")?;
            moves.iter().zip(1..).try_for_each(|(step, n)| writeln!(out, "        {n}. {step}"))
        }
    }
}

fn advice(out: &mut dyn Write, blast: &BlastRadius, kill: &KillPathScore) -> io::Result<()> {
    writeln!(out, "  {STRONG}Next{STRONG:#}")?;
    let mut steps = kill.recommended_actions.iter().take(1).chain(&blast.recommended_controls);
    steps.try_for_each(|step| writeln!(out, "    - {step}"))
}

fn table(mut out: &mut dyn Write, nodes: &[&NodeReport]) -> io::Result<()> {
    if nodes.is_empty() {
        return Ok(());
    }
    let row = |node: &&NodeReport| {
        vec![
            node.node.to_owned(),
            node.kind.to_string(),
            node.reach_count.to_string(),
            node.blast_radius.risk_score.to_string(),
            format!("{} of 4", node.kill_path.coverage_score),
            node.resilience_verdict.to_string(),
        ]
    };
    let rows: Vec<_> = nodes.iter().take(MOST).map(row).collect();
    output::table(&mut out, &["Node", "Kind", "Reach", "Risk", "Kill paths", "Verdict"], &rows)?;
    if let more @ 1.. = nodes.len().saturating_sub(MOST) {
        writeln!(out, "… and {more} more; `--format json` lists them")?;
    }
    writeln!(out)
}

fn conclusion(out: &mut dyn Write, report: &AuditReport) -> io::Result<()> {
    if report.ok {
        let (nodes, proved) = (count(report.nodes.len(), "node"), report.requirements.len());
        let (worst, proved) = (report.resilience_verdict, count(proved, "requirement"));
        return writeln!(out, "\n{GOOD}passed{GOOD:#}: {nodes}, at worst {worst}; {proved} proved");
    }
    let with = |verdict: ResilienceVerdict| {
        let nodes = report.nodes.iter().filter(|node| node.resilience_verdict == verdict);
        listed(nodes.map(|node| node.node)).map(|nodes| format!("{verdict}: {nodes}"))
    };
    let unproved = report.requirements.iter().filter(|proof| !proof.passes());
    let unproved =
        listed(unproved.map(|proof| proof.name.as_str())).map(|all| format!("not proved: {all}"));
    let causes = [with(ResilienceVerdict::Inadequate), with(ResilienceVerdict::AtRisk), unproved];
    let causes = causes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    writeln!(out, "\n{BAD}failed{BAD:#}; {}", printable(&causes))
}
