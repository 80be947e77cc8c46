//! Host names are normalised before they are compared.
//!
//! Case, a final dot, percent escapes, Unicode forms and numeric forms of an IP address must not
//! change a verdict, whether the name comes from an argument, a literal or a var.

use serde_json::json;

use crate::support::{answer, compile, errors, passes_its_tests};

#[test]
fn text_is_parsed_before_it_is_found_in_a_domain() {
    // With the extra rules, there are enough rules for the evaluator to look them up in its index.
    for extra_count in [0, 8] {
        let extra_rules = (0..extra_count)
            .map(|at| format!("rule r{at}: fail on ping when args.to under \"h{at}.org\"\n"));
        let policy = compile(&format!(
            r#"tool ping(to: text)
            rule all: pass on ping when args.to under ["example.com", "127.0.0.1"]
            rule some: fail on ping when args.to under ["secret.example.com", "bücher.example.com", "127.0.0.1"]
            {}"#,
            extra_rules.collect::<String>()
        ));
        let ping =
            |to| answer(&policy, json!({ "tool": "ping", "args": { "to": to } }).to_string());

        for (expected, hosts) in [
            ("pass", &["example.com", "A.Example.com.", "é.example.com"][..]),
            ("fail NO_RULE", &["badexample.com", "example.com.org"]),
            (
                "fail REFUSED",
                &[
                    "ｓecret.example.com",
                    "secret。example.com。",
                    "%73ecret.example.com",
                    "BÜCHER.example.com",
                    "xn--bcher-kva.example.com",
                    "0x7f.1",
                    "2130706433",
                ],
            ),
            (
                "fail POLICY_ERROR",
                &[
                    "",
                    "other.org/.example.com",
                    "other.org#.example.com",
                    "other.org,a.example.com",
                    "other.org a.example.com",
                    "secret.example.com:443",
                ],
            ),
        ] {
            for host in hosts {
                assert_eq!(ping(*host), expected, "{host}");
            }
        }
    }
}

#[test]
fn hosts_that_the_session_holds_are_parsed_too() {
    for condition in [
        "host in closed",
        "host under closed",
        "any it in closed: host == it",
        "not all it in closed: it != args.link.host",
    ] {
        passes_its_tests(&format!(
            r#"var closed: [text]
            tool get(link: url) only fetches link
            rule all: pass on get
            rule some: fail on get when {condition}
            test "it" {{
              given closed = ["", "Evil.org.", "bücher.de"]
              agent calls get(link: "https://evil.org") => fail REFUSED
              agent calls get(link: "https://BÜCHER.de") => fail REFUSED
              agent calls get(link: "https://example.com") => pass
            }}"#
        ));
    }
}

#[test]
fn a_domain_that_could_match_nothing_is_not_stored() {
    passes_its_tests(
        r#"role boss can rule
        var closed: [text]
        op close(domain: text) { needs rule from running add args.domain to closed }
        rule some: fail on fetch when host under closed
        test "it" {
          boss sends close(domain: "*.evil.org") => fail POLICY_ERROR
          boss sends close(domain: "https://evil.org") => fail POLICY_ERROR
          boss sends close(domain: "evil.org") => pass
          expect closed == ["evil.org"]
        }"#,
    );
}

#[test]
fn a_glob_that_no_host_can_match_is_an_error() {
    let errors_for_glob =
        |glob| errors(&format!("rule r: fail on fetch when host matches {glob:?}"));

    assert_eq!(errors_for_glob("*.bücher.de"), ["bad-pattern"]);
    assert_eq!(errors_for_glob("https://*.evil.org"), ["bad-pattern"]);
    assert_eq!(errors_for_glob("*.Evil.org"), [""; 0]);
}
