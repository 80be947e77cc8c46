//! `opgate decide`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{CONTROL, Format, Global, cwd_and_home};
use super::output::{self, Outcome};
use crate::base::limits;
use crate::engine::wire::Decider;
use crate::project;
use crate::server::Explained;

/// Judge requests, one JSON object a line, keeping no state
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"tool":"search","session":{"isolated":true}}' | opgate decide --explain"#)]
pub(super) struct Args {
    /// The requests [default: standard input]
    file: Option<PathBuf>,
    /// Add the message, the source position, the deciding part and any remedy
    #[arg(long)]
    explain: bool,
    /// Answers are JSON either way
    #[arg(long, hide = true)]
    format: Option<Format>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let policy = global.load_policy(CONTROL)?;
    let (cwd, home) = cwd_and_home();
    let mut decider =
        Decider::new(&policy).located(cwd.as_deref(), home.as_deref(), global.own_files(&policy));
    let mut out = output::raw();
    each_line(args.file, &mut out, |line, out| match args.explain {
        true => output::json_line(out, &Explained::new(&policy, &mut decider, line)),
        false => output::json_line(out, &decider.answer(line)),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Hands over each line that isn't blank, and flushes `out` whenever no more input is waiting. Of
/// a line past the limit, only enough is kept to be refused for its size.
fn each_line<W: Write>(
    file: Option<PathBuf>,
    out: &mut W,
    mut answer: impl FnMut(&[u8], &mut W) -> io::Result<()>,
) -> Result<(), output::Failure> {
    let path = file.unwrap_or_else(|| "-".into());
    let unreadable = |cause| project::Error::Unreadable { path: path.clone(), cause };
    let input: Box<dyn Read> = if path.as_os_str() == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&path).map_err(unreadable)?)
    };
    let mut input = BufReader::with_capacity(1 << 16, input);
    let mut line = Vec::new();
    loop {
        if memchr::memchr(b'\n', input.buffer()).is_none() {
            out.flush()?;
        }
        line.clear();
        let most = limits::MAX_REQUEST_BYTES + "\u{feff}\r\n".len();
        match input.by_ref().take(most as u64).read_until(b'\n', &mut line).map_err(unreadable)? {
            0 => return Ok(()),
            read if read == most && !line.ends_with(b"\n") => {
                input.skip_until(b'\n').map_err(unreadable)?;
                answer(&line, out)?;
            }
            _ => match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
                [] => {}
                request => answer(request, out)?,
            },
        }
    }
}
