//! Tests of the entries that users add to the table of programs, which tells opgate what each
//! program does with its flags and operands.

use std::io;

use opgate::{Diagnostics, Loader, Policy};

use crate::{assert_answers, bash};

/// A loader that gives the same table for every path that a policy uses.
struct TableLoader<'t>(&'t str);

impl Loader for TableLoader<'_> {
    fn load(&self, _: &str, path: &str) -> io::Result<(String, String)> {
        Ok((path.to_owned(), self.0.to_owned()))
    }
}

/// Compiles the default policy with the entries in `table`, and a rule that lets `render` run.
fn compile_with_table(table: &str) -> Result<Policy, Diagnostics> {
    let policy = r#"use "std/coding-agent" use "./programs.toml"
        rule rendering: pass on run when program == "render""#;
    Policy::compile_with("test.opg", policy, &TableLoader(table))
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
    let saved_on_windows = format!("\u{feff}{}\r\n", table.replace('\n', "\r\n"));

    for saved in [table.to_owned(), saved_on_windows] {
        let cases = cases.map(|(command, expected)| (bash(command), expected));
        assert_answers(&compile_with_table(&saved).unwrap(), cases);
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

    assert_answers(
        &compile_with_table(table).unwrap(),
        cases.map(|(command, expected)| (bash(command), expected)),
    );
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
        let errors = compile_with_table(table).unwrap_err().to_string();
        assert!(errors.contains(message), "{errors}");
    }
}
