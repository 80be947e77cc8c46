//! The policies in `policies/` have no findings and are fully covered by their tests. A policy that
//! uses a built-in one inherits no findings from it, and nothing to cover.

use std::path::{Path, PathBuf};

use opgate::check::{CheckOptions, Coverage};
use opgate::project;

use crate::{compile, findings};

/// Returns every `.opg` file in `folder`, at any depth.
fn policy_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(policy_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "opg") {
            files.push(path);
        }
    }
    files
}

#[test]
fn every_shipped_policy_is_clean_and_covered() {
    let paths = policy_files(Path::new("policies"));
    assert!(paths.len() >= 8);

    let mut items = Vec::new();
    for path in paths {
        let policy = project::load(&path).unwrap();
        let diagnostics = policy.check(&CheckOptions::default()).diagnostics;
        assert!(diagnostics.is_empty(), "{}", diagnostics[0]);

        let (results, coverage) = policy.run_tests_with_coverage();
        assert!(results.iter().all(|test| test.ok), "{}", path.display());
        items.extend(coverage.items);
    }

    // The coverage is merged, since one file's tests may reach the rules of a file that it uses.
    let coverage: Coverage = items.into_iter().collect();
    let uncovered: Vec<_> = coverage.items.iter().filter(|item| !item.covered).collect();
    assert!(uncovered.is_empty(), "{uncovered:#?}");
}

#[test]
fn a_user_of_a_built_in_policy_hears_nothing_of_it() {
    for uses in [
        r#"use "std/control""#,
        r#"use "std/coding-agent""#,
        r#"use "std/governance" use "std/kill-paths""#,
        r#"use "std/control" except isolate, finish, terminate, drain-overdue, nudge-stalled"#,
    ] {
        assert_eq!(findings(uses), [""; 0], "{uses}");
        assert!(compile(uses).run_tests_with_coverage().1.items.is_empty(), "{uses}");
    }
}

/// `std/control` declares no tool, so its own tests can't reach its rules on paths.
#[test]
fn the_rules_of_control_on_paths_work_with_a_users_tools() {
    let text = r#"use "std/control"
        tool save(file: path) only writes file
        test "paths" {
          given autonomy = free
          operator sends add-constraint(deny_path: "**/*.pem", folder: "/srv/app") => pass
          agent calls save(file: "/srv/app/notes") => pass
          agent calls save(file: "/srv/app/key.pem") => fail DENIED_PATH
          agent calls save(file: "/srv/other") => fail OUTSIDE_FOLDER
          operator sends set-autonomy(level: read_only) => pass
          agent calls save(file: "/srv/app/notes") => fail READ_ONLY
        }"#;

    let results = compile(text).run_tests();

    assert!(matches!(&results[..], [only] if only.ok), "{results:?}");
}
