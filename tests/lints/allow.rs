//! Comments of the form `# allow(code): reason`, which silence a lint on one line.

use opgate::check::CheckOptions;

use crate::{codes, compile, findings, lint};

#[test]
fn a_comment_with_a_reason_allows_one_line() {
    for text in [
        "# allow(unused-declaration): for later\nconst a = 1",
        "const a = 1 # allow(unused-declaration): for later",
        "#allow( unused-declaration ) for later\n# and more\n\n  const a = 1\n",
        "# Allow (unused-declaration): for later\nconst a = 1",
        "\u{feff}# allow(unused-declaration): später\r\nconst a = 1\r\n",
        "const a = \"\\\"#\\\\\" # allow(unused-declaration): for later",
    ] {
        assert_eq!(findings(text), [""; 0], "{text}");
    }

    // The comment doesn't reach the second constant.
    let reported = lint("# allow(unused-declaration): for later\nconst a = 1\nconst b = 2");
    assert_eq!(reported.iter().map(|finding| finding.position.line).collect::<Vec<_>>(), [3]);
}

#[test]
fn text_and_prose_allow_nothing() {
    let quoted = "const a = \"# allow(unused-declaration): for later\"";
    assert_eq!(codes(quoted), ["unused-declaration"]);
    assert_eq!(codes("# allow reads: they are safe\nconst a = 1"), ["unused-declaration"]);
}

#[test]
fn a_faulty_comment_is_reported_and_allows_nothing() {
    for comment in
        ["(unused-declaration)", "(unused-declaration): ", "(unused-declaration", "(): x"]
    {
        let text = format!("# allow{comment}\nconst a = 1");
        assert_eq!(codes(&text), ["bad-allow", "unused-declaration"], "{comment}");
    }

    // A misspelt code is reported, and the valid code beside it still counts.
    let reported = lint("# allow(dead-ends, unused-declaration): for later\nconst a = 1");
    assert_eq!(reported.len(), 1);
    assert_eq!(reported[0].help.as_deref(), Some("did you mean `dead-end`?"));

    assert_eq!(codes("# allow(dead-end): nothing follows"), ["bad-allow"]);
}

#[test]
fn a_vacuous_requirement_fails_unless_it_is_allowed() {
    let text = "var a: bool = false\nrequire r: once a never not a";

    let checked = compile(text).check(&CheckOptions::default());
    assert!(!checked.is_ok() && checked.proofs.requirements[0].vacuous);

    let allowed = format!("{text} # allow(vacuous-requirement): others set it");
    assert!(compile(&allowed).check(&CheckOptions::default()).is_ok());
}

#[test]
fn past_the_state_limit_no_comment_counts_as_idle_and_no_state_as_unreachable() {
    let text = "use \"std/control\"\n# allow(dead-end): on purpose\nstate spare refuses REFUSED";
    let mut options = CheckOptions::default();
    options.limits.max_states = 5;

    let checked = compile(text).check(&options);
    assert!(checked.diagnostics.is_empty() && !checked.is_ok());

    // Under the default limit the search is complete, so both are reported.
    assert_eq!(codes(text), ["bad-allow", "unreachable-state"]);
}
