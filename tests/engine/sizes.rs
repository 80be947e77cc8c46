//! Large inputs get the same answers as small ones.
//!
//! The evaluator switches to other data structures for long lists, many arguments, many effects and
//! many parts. Each test here is large enough to reach one of those.

use opgate::{Decider, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::compile;

/// Makes a text for each number in `range`, and joins the texts with `separator`.
fn joined(range: std::ops::Range<usize>, separator: &str, text: fn(usize) -> String) -> String {
    range.map(text).collect::<Vec<_>>().join(separator)
}

/// Asserts that `x under [a, b, …]` agrees with `x under a or x under b or …` for each subject `x`.
/// `ty` is the subject's type in the policy language.
fn assert_lists_agree(ty: &str, items: &[String], subjects: &[String]) {
    let each: Vec<_> = items.iter().map(|item| format!("args.it under {item:?}")).collect();
    let policy = compile(&format!(
        "tool list(it: {ty}) rule list: pass on list when args.it under {items:?}
         tool each(it: {ty}) rule each: pass on each when {}",
        each.join(" or ")
    ));
    let mut decider = Decider::new(&policy);

    for subject in subjects {
        let mut verdict_of = |tool: &str| {
            let request = json!({ "tool": tool, "args": { "it": subject } });
            decider.answer(request.to_string()).verdict
        };
        assert_eq!(verdict_of("list"), verdict_of("each"), "{subject}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Generates folders and paths from few letters, so that they often overlap, and compares
    /// `under` the whole list with `under` each folder.
    #[test]
    fn a_long_list_of_folders_is_any_of_its_items(
        mut folders in prop::collection::vec("(/[abé][a-]?){2,3}/?", 33..50),
        has_root in prop::bool::weighted(0.2),
        paths in prop::collection::vec("/|(/[abé][a-]?){1,4}", 40),
    ) {
        if has_root {
            folders.push("/".to_owned());
        }

        assert_lists_agree("path", &folders, &paths);
    }

    /// Generates domains and hosts in mixed case, some with a final dot, and compares `under` the
    /// whole list with `under` each domain.
    #[test]
    fn a_long_list_of_domains_is_any_of_its_items(
        domains in prop::collection::vec(r"[abA]{1,2}(\.[ab]{1,2}){1,2}\.?", 33..50),
        hosts in prop::collection::vec(r"([abB]{0,2}\.){0,3}[abA]{1,2}\.?", 40),
    ) {
        assert_lists_agree("text", &domains, &hosts);
    }
}

#[test]
fn each_of_many_arguments_is_found() {
    let parameters = joined(0..40, ", ", |at| format!("a{at}: int"));
    let tests = joined(0..40, " and ", |at| format!("args.a{at} == {at}"));
    let policy = compile(&format!("tool t({parameters}) rule r: pass on t when {tests}"));
    let mut args: Value = (0..40).rev().map(|at| (format!("a{at}"), json!(at))).collect();
    let mut decider = Decider::new(&policy);
    let mut reason =
        |args: &Value| decider.answer(json!({ "tool": "t", "args": args }).to_string()).reason;

    assert_eq!(reason(&args), None);

    args["a39"] = json!(0);
    assert_eq!(reason(&args), Some("NO_RULE"));

    args["a40"] = json!(40);
    assert_eq!(reason(&args), Some("MALFORMED"));
}

#[test]
fn effects_in_any_order_add_in_theirs_and_clash_where_they_differ() {
    let vars = joined(0..40, "\n", |at| format!("var v{at}: int = 0"));
    // Multiplying by 7 modulo 40 visits every var once, out of order.
    let rules = joined(0..40, "\n", |at| {
        format!("rule r{at}: on t then set v{} = 1, add {at} to all", at * 7 % 40)
    });
    let policy = compile(&format!(
        "var all: [int] = [] {vars} tool t(n: int) {rules} rule last: pass on t then set v20 = args.n"
    ));
    let mut decider = Decider::new(&policy);

    assert_eq!(decider.answer(r#"{"tool":"t","args":{"n":1}}"#).verdict, Verdict::Pass);
    assert_eq!(decider.session().var(&policy, "all"), Some((0..40).collect()));

    // The last rule and an earlier one set `v20` to different values.
    assert_eq!(decider.answer(r#"{"tool":"t","args":{"n":2}}"#).reason, Some("POLICY_ERROR"));
}

#[test]
fn a_list_grows_without_being_copied_and_an_earlier_session_keeps_its_own() {
    let policy = compile("var all: [int] tool t rule r: pass on t then add size(all) to all");
    let mut session = policy.session();
    let call = policy.call("t").build();
    let mut grow = |times| {
        for _ in 0..times {
            drop(policy.apply(&mut session, &call));
        }
        session.clone()
    };

    let earlier = grow(3);
    // Copying the list at each addition would make this step take many minutes.
    let later = grow(300_000);

    assert_eq!(earlier.var(&policy, "all"), Some(json!([0, 1, 2])));
    assert_eq!(later.var(&policy, "all"), Some((0..300_003).collect()));
    assert_eq!(policy.restore(&policy.save(&earlier)).unwrap(), earlier);
}

#[test]
fn a_call_with_many_parts_answers_as_one_with_few() {
    let policy = compile(
        r#"var last: [path]  var seen: [path]
        tool look(files: [path]) only reads files
        rule all: pass on look when all file in args.files: file under "/a"
          then set last = args.files, add path to seen
        rule one: review on look when path == "/a/2""#,
    );
    let mut decider = Decider::new(&policy);

    for count in [4, 30_000] {
        let files: Vec<String> = (3..count).map(|at| format!("/a/{at}")).collect();
        for (last_file, expected) in
            [("/b", Verdict::Fail), ("/a/2", Verdict::Review), ("/a/1", Verdict::Pass)]
        {
            let files = json!([&files[..], &[last_file.to_owned()]].concat());
            let request = json!({ "tool": "look", "args": { "files": files } });

            assert_eq!(decider.answer(request.to_string()).verdict, expected);

            // Only a call that passes has effects, and the vars start empty.
            let stored = if expected == Verdict::Pass { files } else { json!([]) };
            for var in ["last", "seen"] {
                assert_eq!(decider.session().var(&policy, var).as_ref(), Some(&stored));
            }
        }
    }
}
