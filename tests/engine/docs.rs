//! The examples in the README and the manual really work, and the manual is complete.
//!
//! Each page has a scratch folder, and its code blocks are taken in order:
//!
//! - A block marked `file=NAME` is written to that file, and one marked `append=NAME` is added to
//!   the end of it.
//! - An `opg` block must compile, pass its tests and have no requirement refuted, unless it is
//!   marked `fragment` or `faulty`.
//! - In a `console` block, each line that starts with `$ ` is run, and must print the lines after
//!   it. There, `...` stands for any text, or on a line of its own for any number of lines.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opgate::check::{CheckOptions, ProofStatus};

use crate::support::{Folder, ROOT};

#[test]
fn the_tutorials_work_from_an_empty_folder() {
    let tutorials: Vec<PathBuf> = pages().into_iter().filter(|page| is_tutorial(page)).collect();
    assert_eq!(tutorials.len(), 3);

    let errors: Vec<String> =
        tutorials.iter().flat_map(|page| run_examples(page, &Folder::with(&[]))).collect();
    assert!(errors.is_empty(), "{}", errors.join("\n\n"));
}

#[test]
fn every_example_works() {
    let mut errors = Vec::new();
    for page in pages().iter().filter(|page| !is_tutorial(page)) {
        // These pages assume a clone of the repository, and use its example policies.
        let folder = Folder::with(&[]);
        let policies = Path::new(ROOT).join("policies");
        let copied = Command::new("cp").arg("-R").arg(policies).arg(folder.path()).status();
        assert!(copied.unwrap().success());

        errors.extend(run_examples(page, &folder));
    }
    assert!(errors.is_empty(), "{}", errors.join("\n\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());

        for link in links.filter(|link| !link.contains([':', ' '])) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };

            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();

    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("]({})", page.strip_prefix(ROOT).unwrap().display());
        assert!(readme.contains(&link), "the README lacks {link}");
    }
}

#[test]
fn every_reason_code_is_explained() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/reference/reasons.md")).unwrap();

    for entry in fs::read_dir(Path::new(ROOT).join("policies/std")).unwrap() {
        let policy = fs::read_to_string(entry.unwrap().path()).unwrap();
        for declaration in policy.lines().filter_map(|line| line.strip_prefix("reason ")) {
            let (code, message) = declaration.split_once(' ').unwrap();
            let row = format!("| `{code}` | {} |", message.trim().trim_matches('"'));
            assert!(page.contains(&row), "the page lacks {row}");
        }
    }
}

#[test]
fn the_reference_of_commands_is_current() {
    const MARKER: &str = "<!-- The rest is made from `--help` by `UPDATE_DOCS=1 cargo test --test engine docs`. -->\n";
    let path = Path::new(ROOT).join("docs/reference/commands.md");
    let page = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");

    let (introduction, _) = page.split_once(MARKER).unwrap();
    let expected = format!("{introduction}{MARKER}{}", help_sections(&Folder::with(&[]), "opgate"));

    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(page == expected, "run `UPDATE_DOCS=1 cargo test --test engine docs`");
    }
}

/// A section with the short help of `command`, followed by the sections of its subcommands.
fn help_sections(folder: &Folder, command: &str) -> String {
    let help = run_shell(folder, &format!("{command} -h"));

    // The options that all commands share are shown only once, in the first section.
    let is_repeated =
        |paragraph: &str| command != "opgate" && paragraph.starts_with("Common options:");
    let paragraphs: Vec<&str> =
        help.trim_end().split("\n\n").filter(|text| !is_repeated(text)).collect();
    let mut sections = format!("\n## `{command}`\n\n```text\n{}\n```\n", paragraphs.join("\n\n"));

    let list = paragraphs.iter().find_map(|text| text.strip_prefix("Commands:\n"));
    let subcommands =
        list.unwrap_or_default().lines().filter_map(|line| line.split_whitespace().next());
    for subcommand in subcommands.filter(|name| *name != "help") {
        sections += &help_sections(folder, &format!("{command} {subcommand}"));
    }
    sections
}

/// The README and every page of the manual.
fn pages() -> Vec<PathBuf> {
    let mut pages = vec![Path::new(ROOT).join("README.md")];
    let mut folders = vec![Path::new(ROOT).join("docs")];

    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }

    pages.sort();
    pages
}

fn is_tutorial(page: &Path) -> bool {
    page.starts_with(Path::new(ROOT).join("docs/tutorials"))
}

/// Whether a page has a heading that GitHub would give this anchor.
fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();

    text.lines().filter(|line| line.starts_with('#')).any(|heading| {
        let mut words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.retain(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
        words.replace(' ', "-") == anchor
    })
}

/// Runs a page's code blocks in `folder`, and describes each one that does not work.
fn run_examples(page: &Path, folder: &Folder) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.lines().zip(1..);
    let mut errors = Vec::new();

    while let Some((line, number)) = lines.next() {
        let Some(info) = line.strip_prefix("```") else { continue };
        let marks: Vec<&str> = info.split([',', ' ']).collect();
        let body: Vec<&str> =
            lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```").collect();

        let file = save_block(folder, &marks, &body);
        let error = match marks[0] {
            _ if marks.contains(&"fragment") || marks.contains(&"faulty") => None,
            "opg" => policy_error(&file),
            "console" => console_error(folder, &body),
            _ => None,
        };
        errors.extend(error.map(|error| format!("{}:{number}: {error}", page.display())));
    }
    errors
}

/// Saves a code block as its marks say, and returns the file that holds it.
fn save_block(folder: &Folder, marks: &[&str], body: &[&str]) -> PathBuf {
    let value_of = |key: &str| marks.iter().find_map(|mark| mark.strip_prefix(key));
    let mut text = body.join("\n") + "\n";

    let name = match value_of("append=") {
        Some(name) => {
            text.insert_str(0, &fs::read_to_string(folder.path().join(name)).unwrap());
            name
        }
        None => value_of("file=").unwrap_or("example.opg"),
    };

    folder.write(name, text);
    folder.path().join(name)
}

fn policy_error(file: &Path) -> Option<String> {
    let policy = match opgate::project::load(file) {
        Ok(policy) => policy,
        Err(errors) => return Some(errors.to_string()),
    };

    let proofs = policy.prove(&CheckOptions::default()).requirements;
    if let Some(proof) = proofs.iter().find(|proof| proof.status == ProofStatus::Refuted) {
        return Some(format!("{} is refuted", proof.name));
    }

    let failure = policy.run_tests().into_iter().find_map(|test| test.failure);
    failure.map(|failure| failure.to_string())
}

fn console_error(folder: &Folder, body: &[&str]) -> Option<String> {
    for lines in body.chunk_by(|_, next| !next.starts_with("$ ")) {
        // A command continues on the next line after a backslash or a pipe.
        let continued = lines.iter().take_while(|line| line.ends_with(['\\', '|'])).count();
        let (command, expected) = lines.split_at(continued + 1);
        let command = command.join("\n");
        let expected = expected.join("\n");

        let script = command.strip_prefix("$ ").expect("a console block starts with `$ `");
        let printed = run_shell(folder, script);

        let expected_lines: Vec<&str> = expected.trim_end().lines().collect();
        let printed_lines: Vec<&str> = printed.trim_end().lines().collect();
        if !lines_match(&expected_lines, &printed_lines) {
            return Some(format!("{command}\nprints\n{printed}\nand not\n{expected}"));
        }
    }
    None
}

/// Runs a command with a home folder and a store of its own, and returns all that it prints.
///
/// The output goes to a file and not to a pipe, so that a command may leave another one running.
fn run_shell(folder: &Folder, command: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_opgate")).parent().unwrap();
    let output = tempfile::NamedTempFile::new().unwrap();
    let open_output = || File::options().append(true).open(output.path()).unwrap();

    Command::new("sh")
        .args(["-c", command])
        .current_dir(folder.path())
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", binaries.display()))
        .env("HOME", folder.path().join("home"))
        .env("OPGATE_STORE", folder.path().join("store.db"))
        .stdin(Stdio::null())
        .stdout(open_output())
        .stderr(open_output())
        .status()
        .unwrap();

    fs::read_to_string(output.path()).unwrap()
}

fn lines_match(expected: &[&str], printed: &[&str]) -> bool {
    match (expected, printed) {
        ([first, rest @ ..], _) if first.trim() == "..." => {
            (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..]))
        }
        ([first, rest @ ..], [line, others @ ..]) => {
            text_matches(first.trim_end(), line.trim_end()) && lines_match(rest, others)
        }
        _ => expected.is_empty() && printed.is_empty(),
    }
}

fn text_matches(expected: &str, line: &str) -> bool {
    let Some((before, after)) = expected.split_once("...") else { return expected == line };
    let Some(rest) = line.strip_prefix(before) else { return false };

    let mut tails = (0..=rest.len()).filter_map(|skipped| rest.get(skipped..));
    tails.any(|tail| text_matches(after, tail))
}
