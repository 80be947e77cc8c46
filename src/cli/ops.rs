//! `opgate ops` lists a policy's ops: the control messages, such as `hold` or `terminate`, that can
//! be sent to a session.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliResult, FAINT, STRONG, pluralize};
use crate::analysis::check::{OpAnswer, OpEntry};
use crate::base::diagnostic::printable;

/// List a policy's ops, with their arguments, who may send them, when they take effect, and what
/// they do in each state
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate ops --policy std/control")]
pub(super) struct Args {
    /// The policy, as a file or std/NAME
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

/// The states in which an op gets the same answer.
struct AnswerGroup<'a> {
    answer: String,
    states: Vec<&'a str>,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let policy = global.load_named_policy(args.file)?;
    if args.format == OutputFormat::Json {
        output::print_json(&policy.vocabulary())?;
        return Ok(ExitCode::SUCCESS);
    }

    let mut out = output::styled_stdout();
    for op in policy.op_entries() {
        write_op(&mut out, &op)?;
    }

    let op_count = pluralize(policy.ops.len(), "op");
    let state_count = pluralize(policy.states.len(), "state");
    writeln!(out, "{op_count} in {state_count}")?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_op(out: &mut impl Write, op: &OpEntry<'_>) -> io::Result<()> {
    write_heading(out, op)?;
    write_field(out, "sent by", &op.roles.join(", "))?;
    write_field(out, "lands", &describe_landing(op))?;
    for level in op.provides.iter() {
        write_field(out, "provides", level.name())?;
    }

    for group in group_answers(op) {
        write_field(out, "in", &format!("{}: {}", group.states.join(", "), group.answer))?;
    }
    for clause in &op.refusals {
        write_field(out, "but", clause)?;
    }
    writeln!(out)
}

/// Writes the op's name, parameters and description.
fn write_heading(out: &mut impl Write, op: &OpEntry<'_>) -> io::Result<()> {
    write!(out, "{STRONG}{}{STRONG:#}", op.name)?;
    if !op.args.is_empty() {
        let parameters: Vec<String> =
            op.args.iter().map(|argument| format!("{}: {}", argument.name, argument.ty)).collect();
        write!(out, "({})", printable(&parameters.join(", ")))?;
    }

    let description = match op.description {
        Some(text) => format!("  {}", printable(text)),
        None => String::new(),
    };
    writeln!(out, "{FAINT}{description}{FAINT:#}")
}

/// Writes a labelled line. A clause that spans several lines in the policy is joined into one.
fn write_field(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let words: Vec<&str> = text.split_whitespace().collect();
    writeln!(out, "  {label:<9} {}", printable(&words.join(" ")))
}

/// Says when the op takes effect, how the agent's loop confirms it (the witness), and whether it
/// also goes to the session's descendants (cascades).
fn describe_landing(op: &OpEntry<'_>) -> String {
    let mut text = match (op.at, op.witness) {
        (Some(landing), Some(witness)) => format!("{}, witness {witness}", landing.name()),
        _ => "in the engine".to_owned(),
    };
    if op.cascades {
        text += "; cascades";
    }
    text
}

/// Groups the states by the answer that the op gets in them, for the first role that may send it.
fn group_answers<'a>(op: &OpEntry<'a>) -> Vec<AnswerGroup<'a>> {
    let first_role = op.roles.first();
    let mut groups: Vec<AnswerGroup> = Vec::new();
    for answer in op.answers.iter().filter(|answer| Some(&answer.role) == first_role) {
        let text = describe_answer(answer);
        match groups.iter_mut().find(|group| group.answer == text) {
            Some(group) => group.states.push(answer.state),
            None => groups.push(AnswerGroup { answer: text, states: vec![answer.state] }),
        }
    }
    groups
}

fn describe_answer(answer: &OpAnswer<'_>) -> String {
    let mut text = match answer.reason {
        Some(reason) => format!("fail {reason}"),
        None if answer.noop => "no-op".to_owned(),
        None if answer.to == answer.state => "pass".to_owned(),
        None => format!("pass → {}", answer.to),
    };
    for clause in &answer.unless {
        text += &format!(", unless `{clause}`");
    }
    text
}
