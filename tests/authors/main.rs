//! Tests of the tools for policy authors.
//!
//! This file covers `opgate init`, the help text, shell completions and the TextMate grammar. The
//! modules `fmt` and `lsp` cover the formatter and the language server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fmt;
mod lsp;
#[allow(dead_code, reason = "each test binary uses a part of it")]
#[path = "../engine/support.rs"]
mod support;

use std::fs;

use support::Folder;

#[test]
fn a_new_project_is_proved_tested_clean_and_formatted() {
    let folder = Folder::with(&[]);

    for command in [
        "init",
        "check --deny-warnings",
        "test --min-coverage 100",
        "fmt --check",
        "blast topology.toml assistant",
        "blast --to mail",
        "audit",
    ] {
        let output = folder.run(command);
        assert_eq!(output.status, 0, "{command}: {}{}", output.out, output.err);
    }
}

#[test]
fn outside_a_project_a_command_says_what_it_lacks() {
    let folder = Folder::with(&[("policy.opg", "not a policy")]);

    for command in ["check", "test"] {
        assert!(folder.run(command).err.contains("about the built-in std/control"));
        assert_eq!(folder.run(&format!("{command} std/control")).err, "");
    }

    folder.run("blast").assert_refused("name a topology");
    folder.run("audit").assert_refused("name a topology");
    folder.run("fmt").assert_refused("name the files");
    folder.run("fmt std/control").assert_refused("is built in");
    folder.run("ops std/other").assert_refused("std/coding-agent, std/governance");
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::with(&[("policy.opg", "mine")]);
    // The link's target doesn't exist, so writing through the link would create it.
    std::os::unix::fs::symlink("elsewhere", folder.path().join("topology.toml")).unwrap();

    let output = folder.run("init --format json");

    assert_eq!(
        (output.status, &output.json()["written"]),
        (1, &serde_json::json!(["opgate.toml"]))
    );
    assert_eq!(fs::read_to_string(folder.path().join("policy.opg")).unwrap(), "mine");
    assert!(!folder.path().join("elsewhere").exists());
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = Folder::with(&[]);
    let script = folder.run("completions fish").out;

    // The walk starts at `opgate` itself, and finds each subcommand in its parent's help.
    let mut unvisited = vec![String::new()];
    while let Some(command) = unvisited.pop() {
        let help = folder.run(&format!("{command} --help")).out;
        assert!(help.contains("Example"), "opgate {command} --help");

        for name in subcommands(&help) {
            assert!(script.contains(name), "{name}");
            unvisited.push(format!("{command} {name}"));
        }
    }
    assert!(script.contains("decide"));
}

/// Returns the names in the `Commands:` section of a help text, except `help`.
fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let after_heading = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let section = after_heading.take_while(|line| !line.is_empty());
    section.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help")
}

#[test]
fn the_textmate_grammar_knows_every_keyword() {
    let grammar = include_str!("../../grammar/opgate.tmLanguage.json");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(grammar).unwrap()["scopeName"],
        "source.opgate"
    );

    // The keywords are the lower-case words that stand in quotes in the parser's grammar.
    let words: Vec<&str> = grammar.split(|c: char| !c.is_alphabetic()).collect();
    let is_word = |text: &&str| text.len() > 1 && text.chars().all(char::is_lowercase);
    for keyword in include_str!("../../grammar/opgate.pest").split('"').filter(is_word) {
        assert!(words.contains(&keyword), "{keyword}");
    }
}
