//! `opgate decide` reads requests as lines of JSON, and prints the policy's decision on each.
//!
//! It uses no store. Each request describes the session that it should be judged in.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::options::{BYTE_ORDER_MARK, CONTROL_POLICY, GlobalArgs, OutputFormat, cwd_and_home};
use super::output::{self, CliError, CliResult};
use crate::base::limits;
use crate::engine::wire::Decider;
use crate::project;
use crate::server::ExplainedResponse;

const INPUT_BUFFER_BYTES: usize = 64 * 1024;
/// The longest line that can hold a valid request.
const MAX_LINE_BYTES: usize = BYTE_ORDER_MARK.len() + limits::MAX_REQUEST_BYTES + "\r\n".len();

/// Decide requests that are given as one JSON object per line, without keeping any state
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// The file of requests [default: standard input]
    file: Option<PathBuf>,
    /// Explain each decision: its message, its position in the policy, the part of the call that
    /// decided it, and any remedy
    #[arg(long)]
    explain: bool,
    /// Accepted as in other commands, though the output is always JSON
    #[arg(long, hide = true)]
    format: Option<OutputFormat>,
}

const EXAMPLE: &str = r#"Example:
  echo '{"tool":"search","session":{"isolated":true}}' | opgate decide --explain"#;

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let policy = global.load_policy(CONTROL_POLICY)?;
    let (cwd, home) = cwd_and_home();
    let own_files = global.own_files(&policy);
    let mut decider = Decider::new(&policy).located(cwd.as_deref(), home.as_deref(), own_files);

    let path = args.file.unwrap_or_else(|| "-".into());
    answer_each_line(&path, &mut output::raw_stdout(), |request, out| {
        if args.explain {
            output::write_json_line(out, &ExplainedResponse::new(&policy, &mut decider, request))
        } else {
            output::write_json_line(out, &decider.answer(request))
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Calls `answer` on each line of a file that isn't blank. The path `-` means standard input.
fn answer_each_line<W: Write>(
    path: &Path,
    out: &mut W,
    mut answer: impl FnMut(&[u8], &mut W) -> io::Result<()>,
) -> Result<(), CliError> {
    let unreadable = |cause| project::Error::Unreadable { path: path.to_owned(), cause };
    let input: Box<dyn Read> = if path.as_os_str() == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut input = BufReader::with_capacity(INPUT_BUFFER_BYTES, input);

    let mut line = Vec::new();
    loop {
        // The next read may block, and the sender may be waiting for its answers. Flushing only
        // then keeps a large batch fast.
        let has_buffered_line = memchr::memchr(b'\n', input.buffer()).is_some();
        if !has_buffered_line {
            out.flush()?;
        }

        line.clear();
        let mut limited_input = input.by_ref().take(MAX_LINE_BYTES as u64);
        let length = limited_input.read_until(b'\n', &mut line).map_err(unreadable)?;
        if length == 0 {
            return Ok(());
        }

        // The start of an overlong line is already over the limit, so the decider refuses it for
        // its size. The remainder is skipped without being stored.
        if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n').map_err(unreadable)?;
            answer(&line, out)?;
            continue;
        }

        let request = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(&line).trim_ascii();
        if !request.is_empty() {
            answer(request, out)?;
        }
    }
}
