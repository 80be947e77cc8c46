//! Reading and printing topology files.

use std::fmt::Write as _;

use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeKind, Topology};
use proptest::prelude::proptest;
use proptest::test_runner::{Config, RngSeed};

use crate::{TODAY, parse};

const TOUR: &str = include_str!("../../policies/examples/tour.toml");

fn errors(text: &str) -> Vec<(&'static str, usize)> {
    let errors = Topology::parse("system.toml", text, TODAY).unwrap_err();
    errors.0.iter().map(|error| (error.code, error.position.line)).collect()
}

/// Declares 400 nodes, each after an edge that names it.
fn filler(prefix: &str) -> String {
    (0..400).fold(String::new(), |mut text, at| {
        let name = format!("{prefix}{at}");
        writeln!(text, "[[edge]]\nfrom = '{name}'\nto = '{prefix}399'").unwrap();
        writeln!(text, "[node.{name}]\nkind = 'service'").unwrap();
        text
    })
}

#[test]
fn the_tour_is_read_in_its_own_order() {
    let topology = parse(TOUR);
    let names: Vec<_> = topology.nodes().iter().map(Node::name).collect();
    assert_eq!(names, ["support-agent", "payments", "ledger", "mail", "gateway"]);
    let throttle = &topology.nodes()[0].kill[0];
    assert_eq!((throttle.level, throttle.via), (KillLevel::Throttle, topology.find("gateway")));
    assert_eq!(topology.edges()[1].tool.as_deref(), Some("send_email"));
    assert_eq!(parse(&topology.to_string()), topology);
}

#[test]
fn other_spellings_mean_the_same() {
    let saved = format!("\u{feff}{}", TOUR.replace('\n', "\r\n"));
    let typed = TOUR.replace("\"agent\"", "\"Agent\"").replace("2026-12-01", "\"2026-12-01\"");
    let timed = TOUR.replace("2026-12-01", "2026-12-01T09:30:00Z");
    for text in [saved, typed, timed] {
        assert_eq!(parse(&text), parse(TOUR));
    }
}

#[test]
fn every_independent_error_is_shown_with_its_line() {
    let text = r#"[node.agent]
kind = "agnet"
permisions = ["mail-send"]
kill.hard-stop = { op = "terminate" }
kill.isolate = { how = "firewall", via = "firewal", tested = 2027-01-02 }
kill.throttle = { tested = "01/02/2026" }

[node.firewall]
external = "yes"

[[edge]]
from = "agent"
too = "firewall"

[[edge]]
from = "agent"
to = "ledger"
access = "delete"
"#;
    insta::assert_snapshot!(Topology::parse("system.toml", text, TODAY).unwrap_err());
}

#[test]
fn a_file_that_is_no_topology_is_refused() {
    assert_eq!(errors(""), [("empty", 1)]);
    assert_eq!(errors("[node.a]\nkind = \n"), [("syntax", 2)]);
    assert_eq!(errors("[[node]]\nkind = 'agent'"), [("wrong-type", 1)]);
    assert_eq!(errors("[node.a]\nkind = 'api'\n[edge]\nfrom = 'a'"), [("wrong-type", 3)]);
    assert_eq!(errors(&format!("a = {}", "[".repeat(10_000))), [("syntax", 1)]);
}

#[test]
fn a_large_file_reads_as_a_small_one_does() {
    let (first, second) = (filler("a"), filler("b"));
    let lines = first.lines().count();
    let topology = parse(&first);
    assert_eq!((topology.nodes().len(), topology.edges().len()), (400, 400));
    assert!(topology.edges().iter().all(|edge| topology[edge.to].name() == "a399"));

    let dangling = format!("{first}[[edge]]\nfrom = 'a0'\nto = 'nowhere'\n{second}");
    assert_eq!(errors(&dangling), [("unknown-name", lines + 3)]);
    assert_eq!(errors(&format!("{first}oops\n{second}")), [("syntax", lines + 1)]);
    assert_eq!(errors(&format!("{first}[node.a0]\nkind = 'api'")), [("syntax", lines + 1)]);

    let scattered = parse(&format!("{first}[node.a0.kill]\nisolate = {{ how = 'firewall' }}"));
    assert_eq!(scattered.nodes()[0].kill.len(), 1);
    let quoted = parse(&format!("assumptions = [\"\"\"\n{second}\"\"\"]\n{first}"));
    assert_eq!((quoted.nodes().len(), &quoted.assumptions), (400, &vec![second]));
}

#[test]
fn printing_escapes_what_a_terminal_would_act_on() {
    for text in
        ["a\u{202e}b", "\u{9b}2J", "\u{e0041}", "a\tb", "\0", r"\u0000", "'\"\\\n", "'\"\"\""]
    {
        let mut topology = Topology::default();
        let id = topology.insert(Node::new(text, NodeKind::Agent));
        topology[id].tags.push(text.to_owned());
        topology[id].limits.insert(text.to_owned(), text.into());

        let printed = topology.to_string();
        assert!(printed.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{printed:?}");
        assert_eq!(parse(&printed), topology);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), ..Config::default() })]

    #[test]
    fn any_text_survives_printing(text in "x(?s:.){0,12}") {
        let mut topology = Topology::default();
        let id = topology.insert(Node::new(&text, NodeKind::Agent));
        let mut path = KillPath::new(KillLevel::HardStop);
        (path.how, path.via, path.tested) = (Some(text.clone()), Some(id), Some(TODAY));
        topology[id].kill.push(path);
        topology[id].tags.push(text.clone());
        topology[id].limits.insert(text.clone(), serde_json::json!([1, 0.5, { "on": true }]));
        let mut edge = Edge::new(id, id, Access::Read);
        edge.evidence = Some(text.clone());
        topology.connect(edge);
        topology.assumptions.push(text);
        let printed = topology.to_string();
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'));
        assert_eq!(parse(&printed), topology);
    }
}
