//! `opgate graph`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::world::World;

const LEAKY: &str = r#"use "std/control" except no-self-resume
    op wake { needs report from paused to running noop in running, throttled }
    require never-both: never isolated and state == stopped
    require no-self-resume: agent cannot cause state in [running, throttled]"#;

/// Its names are keywords of the formats, and its guards are markup.
const HOSTILE: &str = r#"reason NO "no" role user can all
    state end initial refuses NO state when refuses NO state 図 final refuses NO
    op graph(text: text) { needs all
      from end to when when args.text == "</text><b>&lt;\"]|#1;"
      from when to 図 when # a comment
        args.text == "\\N direction TB `*a*`" }
    require _never_: never state == 図"#;

fn draw(source: &str, args: &[&str]) -> String {
    let world = World::new();
    world.write("p.opg", source);
    let output = world.opgate(&[&["graph", "p.opg"], args].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn facts(source: &str, args: &[&str]) -> Value {
    serde_json::from_str(&draw(source, &[args, &["--format", "json"]].concat())).unwrap()
}

/// The arrows and then the states that have steps of the trace.
fn marked(diagram: &Value) -> Vec<Value> {
    let all = |kind: &str| {
        diagram[kind].as_array().unwrap().iter().filter(|it| it["steps"][0] != json!(null))
    };
    let arrows = all("arrows").map(|it| json!([it["from"], it["to"], it["steps"]]));
    arrows.chain(all("states").map(|it| json!([it["name"], it["steps"]]))).collect()
}

#[test]
fn the_manuals_picture_is_current() {
    let drawn = String::from_utf8(World::new().opgate(&["graph"]).stdout).unwrap();
    let kept = include_str!("../../docs/control.svg");
    assert!(drawn == kept, "run `opgate graph std/control > docs/control.svg`");
}

#[test]
fn a_refuted_requirements_trace_is_marked() {
    let first = facts(LEAKY, &[]);
    assert_eq!(first["caption"][0], "never-both is refuted");
    assert_eq!(marked(&first), [json!([null, 5, [2]]), json!(["running", [1]])]);

    let named = ["--requirement", "no-self-resume"];
    assert_eq!(marked(&facts(LEAKY, &named)), [json!([0, 2, [1]]), json!([2, 0, [2]])]);
    for (format, mark) in
        [("svg", "arrow framed traced"), ("mermaid", "linkStyle"), ("dot", "step ")]
    {
        let text = draw(LEAKY, &[&named[..], &["--format", format]].concat());
        assert_eq!(text.matches(mark).count(), 2, "{text}");
        assert!(text.contains("agent sends wake"), "{text}");
    }
}

#[test]
fn a_named_requirement_is_told_as_it_is() {
    let told = |source: &str, name| facts(source, &["--requirement", name])["caption"][0].clone();
    assert_eq!(told(LEAKY, "can-stop"), "can-stop is proved");
    let about_nodes = r#"use "std/control" require n: node where external has throttle"#;
    assert_eq!(told(about_nodes, "n"), "n is unknown");
    let output = World::new().opgate(&["graph", "--requirement", "nothing"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn users_text_stays_text() {
    let svg = draw(HOSTILE, &[]);
    assert!(svg.contains("&lt;/text&gt;&lt;b&gt;&amp;lt;") && !svg.contains("<b>"), "{svg}");
    assert!(!svg.contains("comment") && !svg.contains("when when"), "{svg}");
    let mermaid = draw(HOSTILE, &["--format", "mermaid"]);
    for markup in ["<b>", "&lt", "direction TB", "`", "*", "_never", "]|"] {
        assert!(!mermaid.contains(markup), "{markup} in {mermaid}");
    }
    let dot = draw(HOSTILE, &["--format", "dot"]);
    assert!(dot.contains(r#"&amp;lt;\\\"]|"#) && dot.contains(r"\\\\N"), "{dot}");
}

#[test]
#[ignore = "needs dot and xmllint"]
fn real_readers_get_the_text_back() {
    let world = World::new();
    world.write("ours.svg", &draw(HOSTILE, &[]));
    world.write("theirs.dot", &draw(HOSTILE, &["--format", "dot"]));
    world.write("framed.dot", &draw(LEAKY, &["--format", "dot"]));
    let dot =
        world.command("dot").args(["-Tsvg", "-O", "theirs.dot", "framed.dot"]).output().unwrap();
    assert!(
        dot.status.success() && !String::from_utf8_lossy(&dot.stderr).contains("ltail"),
        "{dot:?}"
    );
    for file in ["ours.svg", "theirs.dot.svg"] {
        let mut xmllint = world.command("xmllint");
        let read = xmllint.args(["--nonet", "--xpath", "string(/)", file]).output().unwrap();
        let text = String::from_utf8(read.stdout).unwrap();
        assert!(text.contains(r#""</text><b>&lt;\"]|#1;""#), "{file}: {text}");
        assert!(text.contains(r#""\\N direction TB `*a*`"#), "{file}: {text}");
    }
}

/// A policy with an op for each of these moves.
fn lifecycle(states: usize, moves: &BTreeSet<(usize, usize)>) -> String {
    let state = |n| format!("state s{n} {} refuses NO\n", if n == 0 { "initial" } else { "" });
    let op = |(from, to): &(usize, usize)| {
        format!("op to{to}-{from} {{ needs all from s{from} to s{to} }}\n")
    };
    let mut source = "reason NO \"no\" role user can all\n".to_owned();
    source.extend((0..states).map(state).chain(moves.iter().map(op)));
    source
}

#[test]
fn a_lifecycle_too_large_for_svg_has_the_other_formats() {
    let source = lifecycle(1_000, &(1..1_000).map(|to| (to - 1, to)).collect());
    assert_eq!(draw(&source, &["--format", "dot"]).matches(" -> ").count(), 999);
    let world = World::new();
    for source in [source, lifecycle(42, &(1..42).map(|to| (0, to)).collect())] {
        world.write("p.opg", &source);
        let output = world.opgate(&["graph", "p.opg"]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8(output.stderr).unwrap().contains("--format dot"));
    }
}

/// The left, top, right and bottom of each rectangle of a class.
fn rectangles(svg: &str, class: &str) -> Vec<[f64; 4]> {
    let edges = |line: &str| {
        let [x, y, width, height] = ["x", "y", "width", "height"].map(|name| {
            let (_, rest) = line.split_once(&format!(" {name}=\"")).unwrap();
            rest.split('"').next().unwrap().parse::<f64>().unwrap()
        });
        [x, y, x + width, y + height]
    };
    svg.lines()
        .filter(|line| line.starts_with(&format!("<rect class=\"{class}\"")))
        .map(edges)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_move_is_drawn_and_nothing_overlaps(
        moves in prop::collection::btree_set((0..7_usize, 0..7_usize), 0..20),
    ) {
        let svg = draw(&lifecycle(7, &moves), &[]);
        for (from, to) in &moves {
            prop_assert_eq!(svg.matches(&format!(">to{to}-{from}<")).count(), usize::from(from != to));
        }
        let (boxes, card) = (rectangles(&svg, "box"), rectangles(&svg, "card")[0]);
        prop_assert_eq!(boxes.len(), 7);
        let all = [boxes, rectangles(&svg, "label")].concat();
        for (index, a) in all.iter().enumerate() {
            prop_assert!(card[0] < a[0] && card[1] < a[1] && a[2] < card[2] && a[3] < card[3]);
            let is_apart = |b: &[f64; 4]| a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1];
            prop_assert!(all[..index].iter().all(is_apart));
        }
    }
}
