//! The limits on the size and the depth of policies and requests, and on the work for one decision.
//!
//! Input within a limit is accepted. Input past it is refused with an error, and neither overflows
//! the small stack of a test's thread nor runs for long.

use serde_json::json;

use crate::support::{Folder, answer, compile, errors};

/// Returns the codes of the compile errors in a rule whose condition is `text`.
fn condition_errors(text: String) -> Vec<&'static str> {
    errors(&format!("var n: int = 0 var m: int? rule r: pass on any when {text}"))
}

#[test]
fn nesting_and_operator_chains() {
    let nested = |before: &str, inner: &str, after: &str, depth| {
        format!("{}{inner}{}", before.repeat(depth), after.repeat(depth))
    };

    // Each construct is accepted at a modest depth, and refused at a greater one.
    for (depth, expected) in [(25, &[][..]), (70, &["limit"]), (100_000, &["limit"])] {
        for (before, inner, after) in [
            ("(", "true", ")"),
            ("not ", "true", ""),
            ("n + ", "n > 0", ""),
            ("m ?? ", "n > 0", ""),
            ("- ", "n > 0", ""),
            ("if true then true else ", "true", ""),
            ("any x in [1]: ", "true", ""),
        ] {
            let mut codes = condition_errors(nested(before, inner, after, depth));
            // Nested quantifiers all bind `x`, which is an error that this test is not about.
            codes.retain(|code| *code != "duplicate-name");
            assert_eq!(codes, expected, "{depth} of `{before}`");
        }

        assert_eq!(errors(&format!("var v: {}", nested("[", "int", "]", depth))), expected);
        assert_eq!(errors(&format!("const c = {}", nested("[", "1", "]", depth))), expected);
    }

    // A chain of `or` or `and` is flat, so it may be far longer.
    assert_eq!(condition_errors(nested("n > 0 or ", "true", "", 9_000)), [""; 0]);
    assert_eq!(condition_errors(nested("n > 0 and ", "true", "", 11_000)), ["limit"]);
}

#[test]
fn constants_that_double_or_nest_through_each_other() {
    // Each constant is `value`, in which `@` stands for the constant before it.
    let chain_errors = |value: &str, length| {
        let constants = (1..length).map(|i| {
            let previous = format!("c{}", i - 1);
            format!("const c{i} = {}\n", value.replace('@', &previous))
        });
        errors(&format!("const c0 = 1\n{}", constants.collect::<String>()))
    };

    assert_eq!(chain_errors("[@, @]", 60), ["limit"]);
    assert_eq!(chain_errors("[@]", 5_000), ["limit"]);
    assert_eq!(chain_errors("@ + 1", 5_000), [""; 0]);
}

#[test]
fn a_declaration_that_is_too_long_is_never_read_in_part() {
    let comment = |length| format!("#{}\n", "x".repeat(length));
    // If the rule were cut off at the comment, it would lose `when false` and pass every call.
    let rule = |length| format!("rule r: pass on any {} when false\nvar v: int?", comment(length));

    assert_eq!(errors(&rule((4 << 20) - 100)), [""; 0]);
    assert_eq!(errors(&rule(4 << 20)), ["limit"]);
    assert_eq!(errors(&format!("const c = \"{}\"\nvar v: int?", "é".repeat(3 << 20))), ["limit"]);
}

#[test]
fn a_long_constant_that_is_used_too_often() {
    let text =
        format!("const a = \"{}\" const all = [{}]", "x".repeat(1 << 20), "a, ".repeat(100_000));

    assert_eq!(errors(&text), ["limit"]);
}

#[test]
fn braces_that_multiply_long_or_many_globs() {
    // The braces expand each glob into 256 globs.
    let glob = |length| format!("{}{}", "x".repeat(length), "{a,b}".repeat(8));
    let glob_errors = |globs: Vec<String>| condition_errors(format!("tool matches {globs:?}"));

    assert_eq!(glob_errors(vec![glob(4_000)]), [""; 0]);
    assert_eq!(glob_errors(vec![glob(4_100)]), ["bad-pattern"]);

    let policy = compile("tool t(glob: text) rule r: pass on t when not (tool matches args.glob)");
    let call = |glob: String| json!({ "tool": "t", "args": { "glob": glob } }).to_string();
    assert_eq!(answer(&policy, call(glob(10))), "pass");
    assert_eq!(answer(&policy, call(glob(15 << 20))), "fail POLICY_ERROR");

    // The copies of `long` use up most of the policy's size limit, which the globs count towards.
    let errors_when_nearly_full = |globs: Vec<String>| {
        let long = "x".repeat(1 << 20);
        let uses = "long, ".repeat(254);
        errors(&format!(
            "const long = {long:?} const many = [{uses}] rule r: pass on any when tool matches {globs:?}"
        ))
    };
    assert_eq!(errors_when_nearly_full(vec![glob(1); 10]), [""; 0]);
    assert_eq!(errors_when_nearly_full(vec![glob(1); 100]), ["bad-pattern"]);
}

#[test]
fn file_size() {
    let text = format!("#{}", "x".repeat(16 << 20));
    assert_eq!(errors(&text), ["limit"]);

    let output = Folder::with(&[("p.opg", &text)]).run("check p.opg");
    assert!(output.status != 0 && output.err.contains("16 MiB"), "{}", output.err);
}

#[test]
fn use_depth() {
    // Each file uses the next. The last uses the one before it, which is already loaded.
    let folder = Folder::with(&[("p40.opg", "use \"./p39.opg\"")]);
    for i in 0..40 {
        folder.write(&format!("p{i}.opg"), format!("use \"./p{}.opg\"", i + 1));
    }

    assert_eq!(folder.run("check p9.opg").status, 0);
    assert_eq!(folder.run("check p8.opg --format json").json()["diagnostics"][0]["code"], "limit");
}

#[test]
fn request_size_and_nesting() {
    let policy = compile("rule r: pass on any");
    let nested = |depth| {
        format!(r#"{{"tool":"t","args":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth))
    };

    assert_eq!(answer(&policy, nested(62)), "pass");
    assert_eq!(answer(&policy, nested(63)), "fail MALFORMED");
    assert_eq!(answer(&policy, nested(1_000_000)), "fail MALFORMED");

    // An oversized line fails, and the line after it is still answered.
    let large = format!(r#"{{"tool":"t","args":{{"a":"{}"}}}}"#, "x".repeat(17 << 20));
    let output = Folder::with(&[("p.opg", "rule r: pass on any")])
        .feed("decide --policy p.opg", format!("{large}\n{}", nested(1)));
    // The verdict is the four letters after `{"verdict":"`.
    let verdicts: Vec<&str> = output.out.lines().map(|line| &line[12..16]).collect();
    assert_eq!(verdicts, ["fail", "pass"]);
}

#[test]
fn walks_within_walks() {
    let policy = compile(
        "tool t(l: [int]) rule r: pass on t when all a in args.l: all b in args.l: all c in args.l: true",
    );
    let call =
        |length| answer(&policy, format!(r#"{{"tool":"t","args":{{"l":{:?}}}}}"#, vec![0; length]));

    assert_eq!(call(20), "pass");
    assert_eq!(call(20_000), "fail POLICY_ERROR");
}

#[test]
fn a_text_that_is_measured_for_each_item() {
    let policy = compile(
        "tool t(l: [int], s: text) rule r: pass on t when all at in args.l: at < size(args.s)",
    );
    let call = |length| {
        let args = json!({ "l": vec![0; length], "s": "x".repeat(1 << 20) });
        answer(&policy, json!({ "tool": "t", "args": args }).to_string())
    };

    assert_eq!(call(10), "pass");
    assert_eq!(call(100_000), "fail POLICY_ERROR");
}

#[test]
fn many_paths_from_a_long_folder() {
    for (ty, expected) in [("path", "fail MALFORMED"), ("text", "fail NO_RULE")] {
        let policy = compile(&format!("tool t(l: [{ty}]) only reads l rule r: pass on t"));
        let cwd = format!("/{}", "a".repeat(1 << 20));
        let call = |length| json!({ "tool": "t", "cwd": cwd, "args": { "l": vec!["a"; length] } });

        assert_eq!(answer(&policy, call(3).to_string()), "pass");
        assert_eq!(answer(&policy, call(100_000).to_string()), expected);
    }
}

#[test]
fn too_many_of_a_kind_is_one_error() {
    let roles = |count| (0..count).map(|at| format!("role r{at}\n")).collect::<String>();

    assert_eq!(errors(&roles(126)), [""; 0]);
    assert_eq!(errors(&roles(127)), ["limit"]);
    assert_eq!(errors(&(roles(300) + "rule r: pass on any when role == r200")), ["limit"]);
}
