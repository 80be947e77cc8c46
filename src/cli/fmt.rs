//! `opgate fmt` formats policy files in place, or checks that they are formatted.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

use serde::Serialize;

use super::options::{GlobalArgs, OutputFormat};
use super::output::{self, CliError, CliResult, FileWriteError};
use crate::base::diagnostic::printable;
use crate::base::limits;
use crate::engine::syntax;
use crate::project;

/// Format policy files, keeping their comments and meaning
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate fmt --check policies/")]
pub(super) struct Args {
    /// Policy files or folders, or - to format standard input [default: the policy in opgate.toml]
    files: Vec<PathBuf>,
    /// Change nothing, and exit with 1 if a file would change
    #[arg(long)]
    check: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

#[derive(Debug, thiserror::Error)]
enum FmtUsageError {
    #[error("name the files to format: no opgate.toml here names a policy")]
    NoFiles,
    #[error("`{name}` is built in; a folder of your own is `./{name}`")]
    BuiltInPolicy { name: String },
}

/// A file whose text differs from its formatted text.
struct ReformattedFile {
    path: PathBuf,
    new_text: String,
}

#[derive(Serialize)]
struct FmtReport {
    ok: bool,
    /// The files that were changed, or that would be changed without `--check`.
    changed: Vec<String>,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let paths = global.chosen_policies(args.files.clone())?;
    if paths == [Path::new("-")] {
        return format_stdin(&args);
    }
    if paths.is_empty() {
        return Err(FmtUsageError::NoFiles.into());
    }
    if let Some(name) = paths.iter().find_map(|path| project::built_in_name(path)) {
        return Err(FmtUsageError::BuiltInPolicy { name: name.to_string() }.into());
    }

    // Every file is formatted in memory first, so that an error in one leaves all of them alone.
    let files = format_in_memory(find_policy_files(paths)?)?;
    if !args.check {
        for ReformattedFile { path, new_text } in &files {
            replace_atomically(path, new_text)
                .map_err(|source| FileWriteError { path: path.clone(), source })?;
        }
    }

    let report = FmtReport {
        ok: !args.check || files.is_empty(),
        changed: files.iter().map(|file| file.path.to_string_lossy().into_owned()).collect(),
    };
    print_report(&report, &args)?;
    Ok(output::exit_code(report.ok))
}

fn format_stdin(args: &Args) -> CliResult {
    let text = project::read_all(io::stdin(), limits::MAX_FILE_BYTES)?;
    let formatted = syntax::format("<stdin>", &text)?;
    if args.check {
        return Ok(output::exit_code(formatted == text));
    }

    io::stdout().write_all(formatted.as_bytes())?;
    Ok(process::ExitCode::SUCCESS)
}

/// Replaces each folder among `pending` with the `.opg` files anywhere below it, and sorts the
/// result. The search skips hidden entries and symbolic links.
fn find_policy_files(mut pending: Vec<PathBuf>) -> Result<Vec<PathBuf>, project::Error> {
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        if !path.is_dir() {
            files.push(path);
            continue;
        }

        let unreadable = |cause| project::Error::Unreadable { path: path.clone(), cause };
        for entry in fs::read_dir(&path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let file_type = entry.file_type().map_err(unreadable)?;
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_policy = file_type.is_file() && has_policy_extension(&entry.path());
            if !is_hidden && (file_type.is_dir() || is_policy) {
                pending.push(entry.path());
            }
        }
    }

    files.sort();
    Ok(files)
}

fn has_policy_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("opg"))
}

/// Formats each file without writing it, and returns those whose text would change.
fn format_in_memory(paths: Vec<PathBuf>) -> Result<Vec<ReformattedFile>, CliError> {
    let mut files = Vec::new();
    for path in paths {
        let old_text = project::read_text(&path, limits::MAX_FILE_BYTES)?;
        let new_text = syntax::format(&path.to_string_lossy(), &old_text)?;
        if new_text != old_text {
            files.push(ReformattedFile { path, new_text });
        }
    }
    Ok(files)
}

/// Writes a temporary file and renames it over `path`, so that a failed write leaves the old text
/// whole.
fn replace_atomically(path: &Path, text: &str) -> io::Result<()> {
    // If the path is a symbolic link, its target is replaced and the link stays.
    let path = path.canonicalize()?;
    let temporary_path = path.with_added_extension(format!("{}.new", process::id()));

    let result = fs::File::create_new(&temporary_path).and_then(|mut file| {
        file.set_permissions(path.metadata()?.permissions())?;
        file.write_all(text.as_bytes())?;
        fs::rename(&temporary_path, &path)
    });
    if result.is_err() {
        let _ = fs::remove_file(&temporary_path);
    }
    result
}

fn print_report(report: &FmtReport, args: &Args) -> io::Result<()> {
    if args.format == OutputFormat::Json {
        return output::print_json(report);
    }

    let verb = if args.check { "would change" } else { "formatted" };
    let mut out = output::raw_stdout();
    for path in &report.changed {
        writeln!(out, "{verb} {}", printable(path))?;
    }
    out.flush()
}
