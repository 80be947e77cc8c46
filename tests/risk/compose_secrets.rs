//! Tests that no secret of a Compose project is copied into a topology or into an error message.
//! `hunter2` stands for the secret.

use opgate::compose::ImportOptions;

use crate::compose::{import_yaml, try_import};

/// Returns a Compose file whose service `a` has `lines` as its environment, starting at line 5.
fn yaml_with_environment(lines: &str) -> String {
    format!("services:\n  db:\n  a:\n    environment:\n      {lines}\n")
}

#[test]
fn a_value_is_never_taken_for_a_name() {
    for lines in [
        "DB_PASSWORD: pa$hunter2",
        "DB_URL: postgres://app:$HUNTER2@db",
        "- 'TOKEN: hunter2'",
        "- TOKEN:hunter2",
        "- TOKEN hunter2",
        "- 'TOKEN: hunter2secret=='",
    ] {
        let printed = import_yaml(&yaml_with_environment(lines)).to_string().to_lowercase();
        assert!(!printed.contains("hunter2"), "{printed}");
    }

    // An unset variable is reported by its position, because its name could be part of a secret.
    let unset = import_yaml(&yaml_with_environment("DB_HOST: $DB")).to_string();
    assert!(unset.contains("left out: one at compose.yaml:5."), "{unset}");
}

#[test]
fn an_error_shows_its_line_without_the_value() {
    for (lines, shown) in [
        ("DB_PASSWORD: 'hunter2${x'", "5 |       DB_PASSWORD: ****"),
        ("A: 1\n      A: hunter2", "6 |       A: *******"),
        ("- STRIPE=hunter2é${", "5 |       - STRIPE=****"),
        ("password: hunter2: x", "5 |       password: ****"),
        ("{a: 1, a: 2, token: hunter2}", "compose.yaml:5:14"),
    ] {
        let yaml = yaml_with_environment(lines);

        let error = try_import(&[("compose.yaml", &yaml)], &ImportOptions::default()).unwrap_err();

        let message = error.to_string();
        assert!(message.contains(shown) && !message.contains("hunter2"), "{message}");
    }
}
