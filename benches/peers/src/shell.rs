//! A shell command from JSON text to verdict, beside the brush-parser crate's parse of it alone.

use std::hint::black_box;

use anyhow::Result;
use brush_parser::{Parser, ParserOptions};
use opgate::{Decider, Policy};

use crate::race::quickest;
use crate::table;
use crate::workloads::shell;

const RUNS: usize = 30;

pub fn compare() -> Result<()> {
    let policy = Policy::built_in(shell::POLICY)?;
    let mut decider = Decider::new(&policy);
    let options = ParserOptions::default();

    let columns = ["Commands", "opgate", "brush-parser's parse", "opgate ÷ the parse"];
    table::heading("Judging a shell command", &columns);

    for (name, commands) in shell::workloads() {
        let requests: Vec<String> =
            commands.iter().map(|command| shell::request(command)).collect();

        let (judging, ()) = quickest(RUNS, || {
            for request in &requests {
                black_box(decider.answer(request));
            }
            Ok(())
        })?;
        let (parsing, ()) = quickest(RUNS, || {
            for command in &commands {
                black_box(Parser::new(command.as_bytes(), &options).parse_program().is_ok());
            }
            Ok(())
        })?;

        let each = |seconds: f64| table::time(seconds / commands.len() as f64);
        table::row([name, each(judging), each(parsing), table::ratio(judging / parsing)]);
    }
    Ok(())
}
