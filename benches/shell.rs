//! A shell command from JSON text to verdict, beside the shell library's parse of it.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use brush_parser::{Parser, ParserOptions};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use opgate::{Decider, Policy};
use serde_json::json;

const POLICY: &str = "std/coding-agent";

fn request(command: &str) -> String {
    let request = json!({
        "tool": "Bash", "args": {"command": command}, "cwd": "/srv/app", "home": "/home/dev",
        "session": {"workspace": "/srv/app"},
    });
    request.to_string()
}

fn compare(criterion: &mut Criterion, name: &str, size: usize, commands: &[String]) {
    let (policy, options) = (Policy::built_in(POLICY).unwrap(), ParserOptions::default());
    let mut decider = Decider::new(&policy);
    let requests: Vec<String> = commands.iter().map(|command| request(command)).collect();
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(size as u64));
    group.bench_function(BenchmarkId::new("parse_alone", size), |bench| {
        bench.iter(|| {
            for command in commands {
                black_box(Parser::new(command.as_bytes(), &options).parse_program().is_ok());
            }
        });
    });
    group.bench_function(BenchmarkId::new("opgate", size), |bench| {
        bench.iter(|| {
            for request in &requests {
                black_box(decider.answer(request));
            }
        });
    });
    group.finish();
}

fn cases(criterion: &mut Criterion) {
    let lists = [
        ("everyday", include_str!("../tests/shell/cases/pass.txt")),
        ("doubtful", include_str!("../tests/shell/cases/review.txt")),
        ("forbidden", include_str!("../tests/shell/cases/fail.txt")),
    ];
    for (name, list) in lists {
        let lines = list.lines().filter(|line| !line.starts_with("## "));
        let commands: Vec<_> = lines.map(|line| line.replace('⏎', "\n")).collect();
        compare(criterion, name, commands.len(), &commands);
    }
}

fn lengths(criterion: &mut Criterion) {
    for size in [10, 100, 1000, 10_000] {
        let line = |n| format!("grep -n TODO src/file{n}.rs | head -5\n");
        compare(criterion, "lines", size, &[(0..size).map(line).collect()]);
    }
}

/// What a process that judges one call does.
fn cold(criterion: &mut Criterion) {
    let request = request("cargo test 2>&1 | tail -30 && sed -n 1,20p src/lib.rs && git status");
    criterion.bench_function("compile", |bench| bench.iter(|| Policy::built_in(POLICY)));
    criterion.bench_function("compile_and_judge", |bench| {
        bench.iter(|| Decider::new(&Policy::built_in(POLICY).unwrap()).answer(&request).verdict);
    });
}

criterion_group!(benches, cases, lengths, cold);
criterion_main!(benches);
