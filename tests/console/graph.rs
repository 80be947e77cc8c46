//! Tests of `opgate graph`, which draws a policy's states and ops as SVG, Mermaid, DOT or JSON, and
//! marks the trace that refutes a requirement.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::world::TestDir;

/// A policy with two requirements that are refuted. Its op `wake` lets an agent resume itself.
const REFUTED_POLICY: &str = r#"use "std/control" except no-self-resume
    op wake { needs report from paused to running noop in running, throttled }
    require never-both: never isolated and state == stopped
    require no-self-resume: agent cannot cause state in [running, throttled]"#;

/// A policy whose names are keywords of the output formats, and whose guards look like markup.
const MARKUP_POLICY: &str = r#"reason NO "no" role user can all
    state end initial refuses NO state when refuses NO state 図 final refuses NO
    op graph(text: text) { needs all
      from end to when when args.text == "</text><b>&lt;\"]|#1;"
      from when to 図 when # a comment
        args.text == "\\N direction TB `*a*`" }
    require _never_: never state == 図"#;

/// Runs `opgate graph` on a policy's source, and returns its output.
fn draw(source: &str, args: &[&str]) -> String {
    let dir = TestDir::new();
    dir.write("p.opg", source);

    let output = dir.opgate(&[&["graph", "p.opg"], args].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the diagram of a policy as JSON.
fn draw_json(source: &str, args: &[&str]) -> Value {
    serde_json::from_str(&draw(source, &[args, &["--format", "json"]].concat())).unwrap()
}

/// Lists what the trace marks in a diagram: first the arrows, as `[from, to, steps]`, and then the
/// states, as `[name, steps]`.
fn marked(diagram: &Value) -> Vec<Value> {
    let with_steps = |kind: &str| {
        diagram[kind].as_array().unwrap().iter().filter(|item| item["steps"][0] != json!(null))
    };

    let arrows =
        with_steps("arrows").map(|arrow| json!([arrow["from"], arrow["to"], arrow["steps"]]));
    let states = with_steps("states").map(|state| json!([state["name"], state["steps"]]));
    arrows.chain(states).collect()
}

#[test]
fn the_manuals_picture_is_current() {
    let drawn = String::from_utf8(TestDir::new().opgate(&["graph"]).stdout).unwrap();
    let kept = include_str!("../../docs/control.svg");

    assert!(drawn == kept, "run `opgate graph std/control > docs/control.svg`");
}

#[test]
fn a_refuted_requirements_trace_is_marked() {
    // Unless a requirement is named, the first one that is refuted is shown.
    let first = draw_json(REFUTED_POLICY, &[]);
    assert_eq!(first["caption"][0], "never-both is refuted");
    assert_eq!(marked(&first), [json!([null, 5, [2]]), json!(["running", [1]])]);

    let named = ["--requirement", "no-self-resume"];
    assert_eq!(
        marked(&draw_json(REFUTED_POLICY, &named)),
        [json!([0, 2, [1]]), json!([2, 0, [2]])]
    );

    for (format, mark) in
        [("svg", "arrow framed traced"), ("mermaid", "linkStyle"), ("dot", "step ")]
    {
        let text = draw(REFUTED_POLICY, &[&named[..], &["--format", format]].concat());
        assert_eq!(text.matches(mark).count(), 2, "{text}");
        assert!(text.contains("agent sends wake"), "{text}");
    }
}

#[test]
fn a_named_requirement_is_told_as_it_is() {
    let caption =
        |source: &str, name| draw_json(source, &["--requirement", name])["caption"][0].clone();

    assert_eq!(caption(REFUTED_POLICY, "can-stop"), "can-stop is proved");

    let about_nodes = r#"use "std/control" require n: node where external has throttle"#;
    assert_eq!(caption(about_nodes, "n"), "n is unknown");

    let output = TestDir::new().opgate(&["graph", "--requirement", "nothing"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn users_text_stays_text() {
    let svg = draw(MARKUP_POLICY, &[]);
    assert!(svg.contains("&lt;/text&gt;&lt;b&gt;&amp;lt;") && !svg.contains("<b>"), "{svg}");
    assert!(!svg.contains("comment") && !svg.contains("when when"), "{svg}");

    let mermaid = draw(MARKUP_POLICY, &["--format", "mermaid"]);
    for markup in ["<b>", "&lt", "direction TB", "`", "*", "_never", "]|"] {
        assert!(!mermaid.contains(markup), "{markup} in {mermaid}");
    }

    let dot = draw(MARKUP_POLICY, &["--format", "dot"]);
    assert!(dot.contains(r#"&amp;lt;\\\"]|"#) && dot.contains(r"\\\\N"), "{dot}");
}

#[test]
#[ignore = "needs dot and xmllint"]
fn real_readers_get_the_text_back() {
    let dir = TestDir::new();
    dir.write("ours.svg", &draw(MARKUP_POLICY, &[]));
    dir.write("theirs.dot", &draw(MARKUP_POLICY, &["--format", "dot"]));
    dir.write("framed.dot", &draw(REFUTED_POLICY, &["--format", "dot"]));

    let dot =
        dir.command("dot").args(["-Tsvg", "-O", "theirs.dot", "framed.dot"]).output().unwrap();
    assert!(
        dot.status.success() && !String::from_utf8_lossy(&dot.stderr).contains("ltail"),
        "{dot:?}"
    );

    for file in ["ours.svg", "theirs.dot.svg"] {
        let mut xmllint = dir.command("xmllint");
        let read = xmllint.args(["--nonet", "--xpath", "string(/)", file]).output().unwrap();
        let text = String::from_utf8(read.stdout).unwrap();
        assert!(text.contains(r#""</text><b>&lt;\"]|#1;""#), "{file}: {text}");
        assert!(text.contains(r#""\\N direction TB `*a*`"#), "{file}: {text}");
    }
}

/// Writes a policy with `states` states, and an op for each move from one state's index to another.
fn lifecycle(states: usize, moves: &BTreeSet<(usize, usize)>) -> String {
    let mut source = "reason NO \"no\" role user can all\n".to_owned();
    for n in 0..states {
        source += &format!("state s{n} {} refuses NO\n", if n == 0 { "initial" } else { "" });
    }
    for (from, to) in moves {
        source += &format!("op to{to}-{from} {{ needs all from s{from} to s{to} }}\n");
    }
    source
}

#[test]
fn a_lifecycle_too_large_for_svg_has_the_other_formats() {
    let source = lifecycle(1_000, &(1..1_000).map(|to| (to - 1, to)).collect());
    assert_eq!(draw(&source, &["--format", "dot"]).matches(" -> ").count(), 999);

    // SVG is refused for a long chain of states, and for one state that leads to many.
    let dir = TestDir::new();
    for source in [source, lifecycle(42, &(1..42).map(|to| (0, to)).collect())] {
        dir.write("p.opg", &source);
        let output = dir.opgate(&["graph", "p.opg"]);

        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8(output.stderr).unwrap().contains("--format dot"));
    }
}

/// The edges of a rectangle in an SVG, where y grows downwards.
#[derive(Clone, Copy)]
struct Rectangle {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl Rectangle {
    /// Reads a line that holds one `<rect>` element.
    fn parse(line: &str) -> Self {
        let attribute = |name: &str| {
            let (_, after_quote) = line.split_once(&format!(" {name}=\"")).unwrap();
            after_quote.split('"').next().unwrap().parse::<f64>().unwrap()
        };

        let left = attribute("x");
        let top = attribute("y");
        Self { left, top, right: left + attribute("width"), bottom: top + attribute("height") }
    }

    /// Whether `inner` lies inside this rectangle, without touching its edges.
    fn surrounds(&self, inner: &Self) -> bool {
        self.left < inner.left
            && self.top < inner.top
            && inner.right < self.right
            && inner.bottom < self.bottom
    }

    /// Whether the two rectangles share no area. They may touch.
    fn is_apart_from(&self, other: &Self) -> bool {
        self.right <= other.left
            || other.right <= self.left
            || self.bottom <= other.top
            || other.bottom <= self.top
    }
}

/// Returns the rectangles of one CSS class.
fn rectangles(svg: &str, class: &str) -> Vec<Rectangle> {
    let prefix = format!("<rect class=\"{class}\"");
    svg.lines().filter(|line| line.starts_with(&prefix)).map(Rectangle::parse).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Generates up to 19 moves among seven states, and reads the SVG back. Each move to another
    /// state must have one label, and all boxes and labels must lie apart, inside the background.
    #[test]
    fn every_move_is_drawn_and_nothing_overlaps(
        moves in prop::collection::btree_set((0..7_usize, 0..7_usize), 0..20),
    ) {
        let svg = draw(&lifecycle(7, &moves), &[]);

        for (from, to) in &moves {
            let labels = svg.matches(&format!(">to{to}-{from}<")).count();
            prop_assert_eq!(labels, usize::from(from != to));
        }

        let boxes = rectangles(&svg, "box");
        let background = rectangles(&svg, "card")[0];
        prop_assert_eq!(boxes.len(), 7);

        let shapes = [boxes, rectangles(&svg, "label")].concat();
        for (index, shape) in shapes.iter().enumerate() {
            prop_assert!(background.surrounds(shape));
            prop_assert!(shapes[..index].iter().all(|earlier| shape.is_apart_from(earlier)));
        }
    }
}
