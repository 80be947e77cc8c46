//! The crate's layout: modules import one way, and the core is pure.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::ROOT;

/// Each module of `lib.rs`, in order, and whether a feature guards it.
fn modules() -> Vec<(String, bool)> {
    let text = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let module = |item: &str| {
        let name = item.lines().find_map(|line| {
            line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')
        })?;
        Some((name.to_owned(), item.contains("#[cfg(feature")))
    };
    text.split("\n\n").filter_map(module).collect()
}

/// The code of a module and all below it, without comments and tests.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    let base = Path::new(ROOT).join("src").join(module);
    let (mut open, mut found) = (vec![base.with_extension("rs"), base], Vec::new());
    while let Some(path) = open.pop() {
        if path.is_dir() {
            open.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.exists() && path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n");
            found.extend((!code.contains("#[test]")).then_some((path, code)));
        }
    }
    found
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let modules = modules();
    assert!(modules.len() > 10);
    for (place, (module, _)) in modules.iter().enumerate() {
        for (path, code) in sources(module) {
            let paths = code.split("crate::").skip(1);
            let first_words = paths.flat_map(|rest| match rest.strip_prefix('{') {
                Some(list) => list.split('}').next().unwrap().split(',').collect(),
                None => vec![rest],
            });
            for name in first_words.filter_map(|rest| {
                rest.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next()
            }) {
                let is_below = modules[place + 1..].iter().any(|(other, _)| other == name);
                assert!(!is_below, "{} imports `{name}`", path.display());
            }
        }
    }
}

#[test]
fn the_core_has_no_files_clock_environment_or_printing() {
    let impure =
        ["std::fs", "std::env", "std::process", "::now()", "println!", "stdout()", "stderr()"];
    for (module, _) in modules().iter().filter(|(module, is_edge)| !is_edge || module == "plane") {
        for (path, code) in sources(module) {
            assert_eq!(
                impure.iter().find(|word| code.contains(**word)),
                None,
                "{}",
                path.display()
            );
        }
    }
}
