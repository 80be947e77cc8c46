//! Compares opgate's whole work on a shell command, from JSON text to verdict, with the time that
//! the brush-parser crate takes only to parse the command.

use std::hint::black_box;

use anyhow::Result;
use brush_parser::{Parser, ParserOptions};
use opgate::{Decider, Policy};

use crate::table;
use crate::timing::fastest_of;
use crate::workloads::shell;

/// How many times each workload is timed.
const RUNS: usize = 30;

/// Prints the mean time for one command of each workload.
pub fn compare() -> Result<()> {
    let policy = Policy::built_in(shell::POLICY)?;
    let mut decider = Decider::new(&policy);
    let options = ParserOptions::default();

    let columns = ["Commands", "opgate", "brush-parser's parse", "opgate ÷ the parse"];
    table::heading("Judging a shell command", &columns);

    for (name, commands) in shell::workloads() {
        let requests: Vec<String> =
            commands.iter().map(|command| shell::request(command)).collect();

        let judging = fastest_of(RUNS, || {
            for request in &requests {
                black_box(decider.answer(request));
            }
            Ok(())
        })?;
        let parsing = fastest_of(RUNS, || {
            for command in &commands {
                black_box(Parser::new(command.as_bytes(), &options).parse_program().is_ok());
            }
            Ok(())
        })?;

        let per_command = |seconds: f64| table::time(seconds / commands.len() as f64);
        table::row([
            name,
            per_command(judging.seconds),
            per_command(parsing.seconds),
            table::ratio(judging.seconds / parsing.seconds),
        ]);
    }
    Ok(())
}
