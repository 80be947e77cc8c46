//! The examples in the README and the manual really work.
//!
//! An `opg` block must compile, pass its tests and have no requirement refuted, unless it is
//! marked `fragment` or `faulty`. A block marked `file=NAME` is written to the page's scratch
//! folder. Each `$ ` line of a `console` block runs there, and must print the lines after it, in
//! which `...` stands for any text, or on a line of its own for any lines.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opgate::check::{CheckOptions, ProofStatus};

use crate::support::{Folder, ROOT};

fn pages() -> Vec<PathBuf> {
    let manual =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> =
        manual.filter(|path| path.extension().is_some_and(|it| it == "md")).collect();
    pages.push(Path::new(ROOT).join("README.md"));
    pages.sort();
    pages
}

#[test]
fn every_example_works() {
    let faults: Vec<String> = pages().iter().flat_map(|page| faults_of(page)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_local = !target.contains(':') && !target.contains(' ');
            assert!(
                !is_local || page.with_file_name(target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}

fn faults_of(page: &Path) -> Vec<String> {
    let folder = Folder(tempfile::tempdir().unwrap());
    let copied = Command::new("cp")
        .arg("-R")
        .arg(Path::new(ROOT).join("policies"))
        .arg(folder.path())
        .status();
    assert!(copied.unwrap().success());
    let text = fs::read_to_string(page).unwrap();
    let (mut lines, mut faults) = (text.lines().zip(1..), Vec::new());
    while let Some((line, number)) = lines.next() {
        let Some(info) = line.strip_prefix("```") else { continue };
        let body: Vec<&str> =
            lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```").collect();
        let marks: Vec<&str> = info.split([',', ' ']).collect();
        let name =
            marks.iter().find_map(|mark| mark.strip_prefix("file=")).unwrap_or("example.opg");
        folder.write(name, body.join("\n") + "\n");
        let fault = match marks[0] {
            _ if marks.contains(&"fragment") || marks.contains(&"faulty") => None,
            "opg" => policy_fault(&folder.path().join(name)),
            "console" => console_fault(&folder, &body),
            _ => None,
        };
        faults.extend(fault.map(|fault| format!("{}:{number}: {fault}", page.display())));
    }
    faults
}

fn policy_fault(file: &Path) -> Option<String> {
    let policy = match opgate::project::load(file) {
        Ok(policy) => policy,
        Err(errors) => return Some(errors.to_string()),
    };
    let refuted = policy
        .prove(&CheckOptions::default())
        .requirements
        .into_iter()
        .find(|it| it.status == ProofStatus::Refuted);
    let failed =
        || policy.run_tests().into_iter().find_map(|test| test.failure).map(|it| it.to_string());
    refuted.map(|proof| format!("{} is refuted", proof.name)).or_else(failed)
}

fn console_fault(folder: &Folder, body: &[&str]) -> Option<String> {
    body.chunk_by(|_, next| !next.starts_with("$ ")).find_map(|lines| {
        let length = 1 + lines.iter().take_while(|line| line.ends_with(['\\', '|'])).count();
        let command = lines[..length].join("\n");
        let printed =
            shell(folder, command.strip_prefix("$ ").expect("a console block starts with `$ `"));
        let wanted = lines[length..].join("\n");
        let [wanted_lines, printed_lines] =
            [&wanted, &printed].map(|text| text.trim_end().lines().collect::<Vec<_>>());
        (!lines_match(&wanted_lines, &printed_lines))
            .then(|| format!("{command}\nprints\n{printed}\nand not\n{wanted}"))
    })
}

/// Output goes to a file, so that a command may leave another running behind it.
fn shell(folder: &Folder, command: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_opgate")).parent().unwrap();
    let log = tempfile::NamedTempFile::new().unwrap();
    let out = || File::options().append(true).open(log.path()).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .current_dir(folder.path())
        .env_clear()
        .stdin(Stdio::null())
        .stdout(out())
        .stderr(out());
    shell
        .env("PATH", format!("{}:/usr/bin:/bin", binaries.display()))
        .env("HOME", folder.path().join("home"));
    shell.env("OPGATE_STORE", folder.path().join("store.db")).status().unwrap();
    fs::read_to_string(log.path()).unwrap()
}

fn lines_match(wanted: &[&str], printed: &[&str]) -> bool {
    match (wanted, printed) {
        ([first, rest @ ..], _) if first.trim() == "..." => {
            (0..=printed.len()).any(|skip| lines_match(rest, &printed[skip..]))
        }
        ([first, rest @ ..], [line, others @ ..]) => {
            text_matches(first.trim_end(), line.trim_end()) && lines_match(rest, others)
        }
        _ => wanted.is_empty() && printed.is_empty(),
    }
}

fn text_matches(wanted: &str, line: &str) -> bool {
    let Some((before, after)) = wanted.split_once("...") else { return wanted == line };
    let Some(rest) = line.strip_prefix(before) else { return false };
    (0..=rest.len()).filter_map(|skip| rest.get(skip..)).any(|tail| text_matches(after, tail))
}
