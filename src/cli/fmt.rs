//! `opgate fmt`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

use serde_json::json;

use super::options::{Format, Global};
use super::output::{self, Failure, Outcome};
use crate::base::diagnostic::printable;
use crate::base::limits;
use crate::engine::syntax;
use crate::project;

/// Lay policies out in the usual way, keeping their comments and meaning
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate fmt --check policies/")]
pub(super) struct Args {
    /// Policy files, folders of them, or - to filter standard input [default: the project's policy]
    files: Vec<PathBuf>,
    /// Change nothing, and exit 1 if a file would change
    #[arg(long)]
    check: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let named = global.own_policies(args.files)?;
    if named == [Path::new("-")] {
        let text = project::read_all(io::stdin(), limits::MAX_FILE_BYTES)?;
        let formatted = syntax::format("<stdin>", &text)?;
        if !args.check {
            io::stdout().write_all(formatted.as_bytes())?;
        }
        return Ok(output::status(!args.check || formatted == text));
    }
    if named.is_empty() {
        return Err("name the files to format: no opgate.toml here names a policy".into());
    }
    if let Some(name) = named.iter().find_map(|path| project::built_in_name(path)) {
        return Err(format!("`{name}` is built in; a folder of your own is `./{name}`").into());
    }
    // Nothing is written unless every file can be read.
    let mut changes = Vec::new();
    for path in policies_in(named)? {
        let text = project::read_text(&path, limits::MAX_FILE_BYTES)?;
        let formatted = syntax::format(&path.to_string_lossy(), &text)?;
        changes.extend((formatted != text).then_some((path, formatted)));
    }
    for (path, text) in changes.iter().filter(|_| !args.check) {
        replace(path, text)
            .map_err(|cause| format!("cannot write `{}`: {cause}", path.display()))?;
    }
    let (ok, names) =
        (!args.check || changes.is_empty(), changes.iter().map(|(path, _)| path.to_string_lossy()));
    let mut out = output::raw();
    match args.format {
        Format::Json => {
            output::json_line(&mut out, &json!({ "ok": ok, "changed": names.collect::<Vec<_>>() }))?
        }
        Format::Text => {
            let verb = if args.check { "would change" } else { "formatted" };
            names.into_iter().try_for_each(|name| writeln!(out, "{verb} {}", printable(&name)))?;
        }
    }
    out.flush()?;
    Ok(output::status(ok))
}

/// The files that are named, and the `.opg` files in the folders, but for hidden ones and links.
fn policies_in(mut open: Vec<PathBuf>) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    while let Some(path) = open.pop() {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let unreadable = |cause| project::Error::Unreadable { path: path.clone(), cause };
        for entry in fs::read_dir(&path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let kind = entry.file_type().map_err(unreadable)?;
            let is_policy = kind.is_file()
                && entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("opg"));
            if (kind.is_dir() || is_policy)
                && !entry.file_name().as_encoded_bytes().starts_with(b".")
            {
                open.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}

/// A write that fails leaves the old text whole.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let draft = path.with_added_extension(format!("{}.new", process::id()));
    let written = fs::File::create_new(&draft).and_then(|mut file| {
        file.set_permissions(path.metadata()?.permissions())?;
        file.write_all(text.as_bytes())?;
        fs::rename(&draft, &path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
