//! Users' own entries in the table of programs.

use std::io;

use opgate::{Diagnostics, Loader, Policy};

use crate::{bash, check};

struct Table<'t>(&'t str);

impl Loader for Table<'_> {
    fn load(&self, _: &str, path: &str) -> io::Result<(String, String)> {
        Ok((path.to_owned(), self.0.to_owned()))
    }
}

fn with_table(table: &str) -> Result<Policy, Diagnostics> {
    let policy = r#"use "std/coding-agent" use "./programs.toml"
        rule rendering: pass on run when program == "render""#;
    Policy::compile_with("test.opg", policy, &Table(table))
}

#[test]
fn a_new_program_and_a_new_flag_are_judged_however_the_table_is_saved() {
    let table = "[render]\noperands = ['read...']\nflags.'read  write' = '-o|--output'\n\n\
        [ls]\nflags.plain = '--zero'";
    let cases = [
        ("render -o out.pdf a.md", "pass"),
        ("render --output=.git/config a.md", "fail PROTECTED_PATH"),
        ("render -- .env", "fail SECRET_PATH"),
        ("render --filter x a.md", "review UNCHECKED"),
        ("ls --zero -la", "pass"),
    ];
    for saved in [table.to_owned(), format!("\u{feff}{}\r\n", table.replace('\n', "\r\n"))] {
        let cases = cases.map(|(command, expected)| (bash(command), expected));
        check(&with_table(&saved).unwrap(), cases);
    }
}

#[test]
fn a_flag_before_a_subcommand_is_sorted_by_the_programs_own_entry() {
    let table = "[render]\noperands = ['subcommand']\nflags.filter = '-e'\nsafe = '^calm$'\n\
        ['render page']\nflags.text = '--width='";
    let cases = [
        ("render -e calm page --width=3", "pass"),
        ("render -e wild page", "review UNCHECKED"),
        ("render page --width 3", "review UNCHECKED"),
    ];
    check(&with_table(table).unwrap(), cases.map(|(command, expected)| (bash(command), expected)));
}

#[test]
fn a_faulty_entry_is_a_compile_error() {
    let faults = [
        ("[a]\noperands = ['reed']", "reed"),
        ("[a]\nlike = 'nothing'", "`like` names `nothing`"),
        ("[a]\nwhen.-x = ['read']", "`when` names `-x`"),
        ("[a]\nsafe = '('", "bad regex"),
        ("[a]\noperands = ['filter']", "needs `safe` or `unsafe`"),
        ("[a]\nflags.plain = '-a, --all'", "written as in"),
        ("[a]\nflags.plain = '-a | --all'", "written as in"),
        ("[a]\nflags.read = '-f'\nflags.write = '-f'", "`-f` is listed twice"),
    ];
    for (table, message) in faults {
        let errors = with_table(table).unwrap_err().to_string();
        assert!(errors.contains(message), "{errors}");
    }
}
