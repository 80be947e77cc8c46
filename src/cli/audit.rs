//! `opgate audit`.

mod text;

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::govern::RiskArgs;
use super::import::ComposeArgs;
use super::options::{self, Global};
use super::output::{self, Failure, Outcome};
use crate::analysis::audit::html;
use crate::analysis::reach::{Analysis, System};
use crate::analysis::risk::{Scorer, documents};
use crate::project;
use crate::topology::LARGEST_FILE;

/// Score what a system could damage, and prove that it can be stopped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A topology, Compose files or their folder, or services described in JSON; - is standard input
    /// [default: the topology of opgate.toml]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Past so many reachable states of a policy, what rests on it is `unknown`
    #[arg(long, value_name = "N", default_value_t = crate::base::limits::MAX_GRAPH_STATES)]
    max_states: usize,
    #[command(flatten)]
    risk: RiskArgs,
    #[command(flatten)]
    compose: ComposeArgs,
}

const EXAMPLES: &str = "Examples:\n  \
    opgate audit system.toml\n  \
    opgate audit compose.yaml --policy agent.opg\n  \
    opgate audit system.toml --format html > audit.html\n  \
    opgate audit services.jsonl --format json\n\n\
    It exits with 1 on at-risk, inadequate or degraded, and if a requirement is not proved.";

const POLICY: &str = "std/kill-paths";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// The same facts, for programs
    Json,
    /// One page that needs no other file, with the graph drawn
    Html,
}

enum Input {
    System(Box<System>),
    /// One JSON object, or one a line.
    Descriptions(String),
}

pub(super) fn run(mut args: Args, global: &Global) -> Outcome {
    if args.files.is_empty() {
        args.files.push(global.needed_topology(None)?);
    }
    let (scorer, today) = (args.risk.scorer(global)?, global.today());
    let passes = match read(&args, today)? {
        Input::Descriptions(_) if global.policy.is_some() => {
            return Err(
                "a policy is checked on a topology; a description in JSON is only scored".into()
            );
        }
        Input::Descriptions(text) => descriptions(&text, &scorer, today, &args)?,
        Input::System(system) => {
            let policy = global.load_policy(POLICY)?;
            let analysis = Analysis::new(&system, &policy).with_max_states(args.max_states);
            let report = crate::analysis::audit::audit(&analysis, &policy, &scorer, today);
            let show =
                |format| super::blast::show(format, &report, |out| text::report(out, &report));
            match args.format {
                Format::Text => show(options::Format::Text)?,
                Format::Json => show(options::Format::Json)?,
                Format::Html => html::system(output::raw(), &args.title(), &report)?,
            }
            // The process is about to end, and to free a large report is slow.
            ManuallyDrop::new(report).ok
        }
    };
    Ok(output::status(passes))
}

fn read(args: &Args, today: Date) -> Result<Input, Failure> {
    let file = match &args.files[..] {
        files if files.iter().all(|file| project::compose::is_compose(file)) => {
            return Ok(Input::System(
                project::topology::load(files, &args.compose.options(), today)?.into(),
            ));
        }
        [file] => file,
        _ => return Err("only the files of one Compose project can be audited together".into()),
    };
    let text = if file == Path::new("-") {
        project::read_all(io::stdin(), LARGEST_FILE)
            .map_err(|why| format!("standard input: {why}"))?
    } else {
        project::read_text(file, LARGEST_FILE)?
    };
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match text.trim_start_matches('\u{feff}').trim_start().chars().next() {
        None => Err(format!("`{}` is empty, so there is nothing to audit", file.display()).into()),
        Some(first) if first == '{' || extension.contains("json") => Ok(Input::Descriptions(text)),
        Some(_) => Ok(Input::System(project::topology::parse(file, &text, today)?.into())),
    }
}

/// Answers each description in turn, and says whether all of them pass.
fn descriptions(text: &str, scorer: &Scorer, today: Date, args: &Args) -> io::Result<bool> {
    let mut passes = true;
    let audits = documents(text).map(|json| scorer.audit(json.as_bytes(), today));
    let mut audits = audits.inspect(|audit| passes &= audit.passes());
    match args.format {
        Format::Html => {
            html::described(output::raw(), &args.title(), &Vec::from_iter(audits), today)?
        }
        Format::Json => {
            let mut out = output::raw();
            audits.try_for_each(|audit| output::json_line(&mut out, &audit))?;
            out.flush()?;
        }
        Format::Text => {
            let mut out = output::text();
            audits
                .zip(1..)
                .try_for_each(|(audit, number)| text::described(&mut out, &audit, number))?;
            out.flush()?;
        }
    }
    Ok(passes)
}

impl Args {
    /// The names of the files, without their folders, since a page gets passed on.
    fn title(&self) -> String {
        let name = |file: &PathBuf| {
            let file = std::path::absolute(file).unwrap_or_else(|_| file.clone());
            file.file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        self.files.iter().map(name).collect::<Vec<_>>().join(", ")
    }
}
