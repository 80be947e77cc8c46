//! Measures the time that a shell command takes from JSON text to verdict. No command is run.
#![allow(clippy::unwrap_used, missing_docs)]

#[path = "workloads/shell.rs"]
mod shell;

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use opgate::{Decider, Policy};

/// Measures judging each workload's commands with a policy that is already compiled.
fn judge_commands(criterion: &mut Criterion) {
    let policy = Policy::built_in(shell::POLICY).unwrap();
    let mut decider = Decider::new(&policy);
    let mut group = criterion.benchmark_group("judge");

    for (name, commands) in shell::workloads() {
        let requests: Vec<String> =
            commands.iter().map(|command| shell::request(command)).collect();

        group.throughput(Throughput::Elements(requests.len() as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                for request in &requests {
                    black_box(decider.answer(request));
                }
            });
        });
    }
    group.finish();
}

/// Measures the work of a process that judges a single call, as a hook does.
fn cold_start(criterion: &mut Criterion) {
    let command = "cargo test 2>&1 | tail -30 && sed -n 1,20p src/lib.rs && git status";
    let request = shell::request(command);

    criterion.bench_function("compile", |bencher| bencher.iter(|| Policy::built_in(shell::POLICY)));
    criterion.bench_function("compile_and_judge", |bencher| {
        bencher.iter(|| {
            let policy = Policy::built_in(shell::POLICY).unwrap();
            Decider::new(&policy).answer(&request).verdict
        });
    });
}

criterion_group!(benches, judge_commands, cold_start);
criterion_main!(benches);
