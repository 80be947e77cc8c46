//! `opgate ops`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{CONTROL, Format, Global};
use super::output::{self, FAINT, Outcome, STRONG};
use crate::analysis::check::{OpAnswer, OpEntry};
use crate::base::diagnostic::printable;
use crate::project;

/// List the ops: their arguments, who may send each, when it lands, and its answer in every state
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate ops --policy std/control")]
pub(super) struct Args {
    /// The policy, as a file or std/NAME
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let policy = args.file.map_or_else(|| global.load_policy(CONTROL), project::load)?;
    if args.format == Format::Json {
        output::json(&policy.vocabulary())?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut out = output::text();
    policy.op_entries().try_for_each(|op| show(&mut out, &op))?;
    writeln!(
        out,
        "{} in {}",
        output::count(policy.ops.len(), "op"),
        output::count(policy.states.len(), "state")
    )?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn show(out: &mut impl Write, op: &OpEntry<'_>) -> io::Result<()> {
    let arguments: Vec<String> =
        op.args.iter().map(|argument| format!("{}: {}", argument.name, argument.ty)).collect();
    let arguments =
        if arguments.is_empty() { String::new() } else { format!("({})", arguments.join(", ")) };
    let description =
        op.description.map(|text| format!("  {}", printable(text))).unwrap_or_default();
    writeln!(
        out,
        "{STRONG}{}{STRONG:#}{}{FAINT}{description}{FAINT:#}",
        op.name,
        printable(&arguments)
    )?;
    let mut line = |label: &str, text: &str| {
        writeln!(
            out,
            "  {label:<9} {}",
            printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
        )
    };
    line("sent by", &op.roles.join(", "))?;
    let lands =
        op.at.zip(op.witness).map(|(at, witness)| format!("{}, witness {witness}", at.name()));
    let cascades = if op.cascades { "; cascades" } else { "" };
    line("lands", &format!("{}{cascades}", lands.as_deref().unwrap_or("in the engine")))?;
    op.provides.iter().try_for_each(|level| line("provides", level.name()))?;

    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for answer in op.answers.iter().filter(|answer| op.roles.first() == Some(&answer.role)) {
        let text = answer_text(answer);
        match groups.iter_mut().find(|(other, _)| *other == text) {
            Some((_, states)) => states.push(answer.state),
            None => groups.push((text, vec![answer.state])),
        }
    }
    groups
        .iter()
        .try_for_each(|(text, states)| line("in", &format!("{}: {text}", states.join(", "))))?;
    op.refusals.iter().try_for_each(|clause| line("but", clause))?;
    writeln!(out)
}

fn answer_text(answer: &OpAnswer<'_>) -> String {
    let plain = match answer.reason {
        Some(reason) => format!("fail {reason}"),
        None if answer.noop => "no-op".to_owned(),
        None if answer.to == answer.state => "pass".to_owned(),
        None => format!("pass → {}", answer.to),
    };
    answer.unless.iter().fold(plain, |text, clause| format!("{text}, unless `{clause}`"))
}
