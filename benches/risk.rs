//! Measures the flat audit, which scores one service from its JSON description, beside the cost of
//! only reading that JSON and writing the answer. The descriptions are the tests' cases.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use jiff::civil::date;
use opgate::risk::Scorer;
use serde_json::{Value, json};

fn flat_audit(criterion: &mut Criterion) {
    let scorer = Scorer::standard();
    let today = date(2027, 1, 1);

    let cases = include_str!("../tests/risk/cases/controlops-resilience.jsonl").lines();
    let inputs: Vec<String> = cases
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["input"].to_string())
        .collect();
    let answers: Vec<Value> =
        inputs.iter().map(|input| json!(scorer.audit(input.as_bytes(), today))).collect();
    let mut output = Vec::new();

    let mut group = criterion.benchmark_group("flat_audit");
    group.throughput(Throughput::Elements(inputs.len() as u64));
    group.bench_function("json_alone", |bencher| {
        bencher.iter(|| {
            output.clear();
            for (input, answer) in inputs.iter().zip(&answers) {
                black_box(serde_json::from_str::<Value>(input).unwrap());
                serde_json::to_writer(&mut output, answer).unwrap();
            }
        });
    });
    group.bench_function("opgate", |bencher| {
        bencher.iter(|| {
            output.clear();
            for input in &inputs {
                serde_json::to_writer(&mut output, &scorer.audit(input.as_bytes(), today)).unwrap();
            }
        });
    });
    group.finish();

    criterion.bench_function("load_scorer", |bencher| bencher.iter(Scorer::standard));
}

criterion_group!(benches, flat_audit);
criterion_main!(benches);
