//! Tests of parsing topology files, of their errors, and of printing a topology so that it parses
//! back unchanged.

use std::fmt::Write as _;

use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeKind, Topology};
use proptest::prelude::proptest;
use proptest::test_runner::{Config, RngSeed};

use crate::{TODAY, parse_topology};

const TOUR: &str = include_str!("../../policies/examples/tour.toml");

/// Returns the code and the line of each error in a topology that must be invalid.
fn parse_errors(text: &str) -> Vec<(&'static str, usize)> {
    let errors = Topology::parse("system.toml", text, TODAY).unwrap_err();
    errors.0.iter().map(|error| (error.code, error.position.line)).collect()
}

/// Returns a topology of 400 nodes, each declared after an edge from it to the last node.
fn large_topology_text(prefix: &str) -> String {
    let mut text = String::new();
    for at in 0..400 {
        let name = format!("{prefix}{at}");
        writeln!(text, "[[edge]]\nfrom = '{name}'\nto = '{prefix}399'").unwrap();
        writeln!(text, "[node.{name}]\nkind = 'service'").unwrap();
    }
    text
}

#[test]
fn the_tour_is_read_in_its_own_order() {
    let topology = parse_topology(TOUR);

    let names: Vec<_> = topology.nodes().iter().map(Node::name).collect();
    assert_eq!(names, ["support-agent", "payments", "ledger", "mail", "gateway"]);

    let throttle = &topology.nodes()[0].kill[0];
    assert_eq!((throttle.level, throttle.via), (KillLevel::Throttle, topology.find("gateway")));
    assert_eq!(topology.edges()[1].tool.as_deref(), Some("send_email"));

    assert_eq!(parse_topology(&topology.to_string()), topology);
}

#[test]
fn other_spellings_mean_the_same() {
    let saved_on_windows = format!("\u{feff}{}", TOUR.replace('\n', "\r\n"));
    let capitalised_and_quoted =
        TOUR.replace("\"agent\"", "\"Agent\"").replace("2026-12-01", "\"2026-12-01\"");
    let with_time_of_day = TOUR.replace("2026-12-01", "2026-12-01T09:30:00Z");

    for text in [saved_on_windows, capitalised_and_quoted, with_time_of_day] {
        assert_eq!(parse_topology(&text), parse_topology(TOUR));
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
    assert_eq!(parse_errors(""), [("empty", 1)]);
    assert_eq!(parse_errors("[node.a]\nkind = \n"), [("syntax", 2)]);
    assert_eq!(parse_errors("[[node]]\nkind = 'agent'"), [("wrong-type", 1)]);
    assert_eq!(parse_errors("[node.a]\nkind = 'api'\n[edge]\nfrom = 'a'"), [("wrong-type", 3)]);
    assert_eq!(parse_errors(&format!("a = {}", "[".repeat(10_000))), [("syntax", 1)]);
}

#[test]
fn a_large_file_reads_as_a_small_one_does() {
    let first = large_topology_text("a");
    let second = large_topology_text("b");
    let line_count = first.lines().count();

    let topology = parse_topology(&first);
    assert_eq!((topology.nodes().len(), topology.edges().len()), (400, 400));
    assert!(topology.edges().iter().all(|edge| topology[edge.to].name() == "a399"));

    // An error far into the file keeps its line.
    let dangling = format!("{first}[[edge]]\nfrom = 'a0'\nto = 'nowhere'\n{second}");
    assert_eq!(parse_errors(&dangling), [("unknown-name", line_count + 3)]);
    assert_eq!(parse_errors(&format!("{first}oops\n{second}")), [("syntax", line_count + 1)]);
    assert_eq!(
        parse_errors(&format!("{first}[node.a0]\nkind = 'api'")),
        [("syntax", line_count + 1)]
    );

    // A table at the end of the file can add to a node at its start.
    let scattered =
        parse_topology(&format!("{first}[node.a0.kill]\nisolate = {{ how = 'firewall' }}"));
    assert_eq!(scattered.nodes()[0].kill.len(), 1);

    // Table headers inside a string are only text.
    let quoted = parse_topology(&format!("assumptions = [\"\"\"\n{second}\"\"\"]\n{first}"));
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
        assert_eq!(parse_topology(&printed), topology);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), ..Config::default() })]

    /// Generates a short text of any characters, and puts it in several kinds of text field. The
    /// printed topology must parse back to the original.
    #[test]
    fn any_text_survives_printing(text in "x(?s:.){0,12}") {
        let mut topology = Topology::default();
        let id = topology.insert(Node::new(&text, NodeKind::Agent));
        let mut path = KillPath::new(KillLevel::HardStop);
        path.how = Some(text.clone());
        path.via = Some(id);
        path.tested = Some(TODAY);
        topology[id].kill.push(path);
        topology[id].tags.push(text.clone());
        topology[id].limits.insert(text.clone(), serde_json::json!([1, 0.5, { "on": true }]));

        let mut edge = Edge::new(id, id, Access::Read);
        edge.evidence = Some(text.clone());
        topology.connect(edge);
        topology.assumptions.push(text);

        let printed = topology.to_string();

        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'));
        assert_eq!(parse_topology(&printed), topology);
    }
}
