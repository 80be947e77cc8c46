//! Tests of patterns, and of how extents compare with them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::value::path;

const BASES: BaseDirs<'static> = BaseDirs { cwd: Some("/srv/a[p]p"), home: Some("/home/dev") };

fn glob(text: &str) -> Pattern {
    Pattern::parse_path_glob(text, false).unwrap()
}

#[test]
fn path_globs_match_by_component() {
    for (pattern, path, expected) in [
        ("**/.env", "/.env", true),
        ("**/.env", "/a/b/.env", true),
        ("**/.env", "/a/.env/b", false),
        ("**.pem", "/a/b.pem", true),
        ("~/.ssh/**", "/home/dev/.ssh", true),
        ("~/.ssh/**", "/home/dev/.sshd", false),
        ("*.rs", "/srv/a[p]p/.x.rs", true),
        ("*.rs", "/srv/app/x.rs", false),
        ("*.rs", "/srv/a[p]p/src/x.rs", false),
        ("../x/./{a,b/{c,d}}/[!0-9]?", "/srv/x/b/d/é1", true),
        ("/a/**/b/**/c", "/a/b/x/b/y/c", true),
        ("/a/\\*", "/a/b", false),
        ("/a/\\*", "/a/*", true),
        ("/", "/", true),
        ("/*", "/", false),
    ] {
        assert_eq!(
            glob(pattern).matches(&MatchInput::new(path), BASES),
            expected.into(),
            "{pattern} on {path}"
        );
    }
}

#[test]
fn case_is_folded_as_file_systems_fold_it() {
    let keys = Pattern::parse_path_glob("~/.ssh/**", true).unwrap();
    assert_eq!(keys.matches(&MatchInput::new("/HOME/dev/.ſSh/id"), BASES), Truth::True);
}

#[test]
fn a_missing_base_is_unknown_only_where_it_matters() {
    let keys = glob("~/.ssh/**");
    assert_eq!(
        keys.matches(&MatchInput::new("/root/.ssh/id"), BaseDirs::default()),
        Truth::Unknown
    );
    assert_eq!(keys.matches(&MatchInput::new("/root/id"), BaseDirs::default()), Truth::False);
}

#[test]
fn malformed_globs_are_refused() {
    for text in ["", "a[", "a{b", "a\\", "[z-a]", "**/..", "~root/x", &"{a,b}".repeat(9)] {
        assert!(Pattern::parse_path_glob(text, false).is_err(), "{text}");
    }
}

#[test]
fn many_stars_take_no_exponential_time() {
    let pattern = Pattern::parse_text_glob(&format!("{}b", "*a".repeat(50)), false).unwrap();
    assert_eq!(pattern.matches(&MatchInput::new(&"a/".repeat(5000)), BASES), Truth::False);
}

#[test]
fn the_literal_folder_holds_every_match() {
    assert_eq!(glob("/a/{bc,bd}/*").literal_folder(), Some("/a"));
    assert_eq!(Pattern::parse_folder("/a/*/").unwrap().literal_folder(), Some("/a/*"));
    for text in ["/{a,b}", "a/b", "**/a", "/"] {
        assert_eq!(glob(text).literal_folder(), None);
    }
}

#[test]
fn extents_lie_inside_outside_or_across_a_pattern() {
    let all = Extent::default().then_any_depth(Dotfiles::Included);
    let visible = Extent::default().then_any_depth(Dotfiles::Skipped);
    assert_eq!(all.matched_by(&MatchInput::new("/a/b"), &glob("/a/**"), BASES), Truth::True);
    assert_eq!(all.matched_by(&MatchInput::new("/a"), &glob("**/.env"), BASES), Truth::Unknown);
    assert_eq!(visible.matched_by(&MatchInput::new("/a"), &glob("**/.env"), BASES), Truth::False);
    assert_eq!(all.path_named_by("/home", &glob("~/.ssh/**"), BASES).unwrap(), "/home/dev/.ssh");
    assert_eq!(visible.path_named_by("/home", &glob("~/.ssh/**"), BASES), None);
    assert_eq!(all.path_named_by("/a", &glob("**/.env"), BASES), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn a_relation_holds_of_every_path_in_the_extent(
        pattern in r"(/(\*\*|\*|a|\.a|a\*|\*b|\?|\[ab\])){1,4}",
        levels in prop::collection::vec((r"\*\*|\*|a|\.\*|\*a|\?b", any::<bool>()), 0..3),
    ) {
        let mut extent = Extent::default();
        for (name, includes_dotfiles) in levels {
            let dotfiles = Dotfiles::included_if(includes_dotfiles);
            extent = match name.as_str() {
                "**" => extent.then_any_depth(dotfiles),
                name => extent.then_name(name, dotfiles),
            };
        }
        let pattern = glob(&pattern);
        let relation = extent.matched_by(&MatchInput::new("/a"), &pattern, BASES);

        // Try every path of up to three components under `/a`.
        let names = ["", "a", "b", "ab", ".a", ".b"];
        let paths = names.iter().flat_map(|a| names.iter().flat_map(move |b| {
            names.map(|c| path::join("/a", &format!("{a}/{b}/{c}")))
        }));
        for path in paths.filter(|path| extent.contains("/a", path)) {
            let matches = pattern.matches(&MatchInput::new(&path), BASES);
            prop_assert!(relation == Truth::Unknown || relation == matches);
        }
    }
}
