//! Deciding and compiling: on the workloads that `benches/peers` runs beside other engines, on
//! policies that grow in one way each, and through `opgate decide`.

pub mod workloads;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use opgate::{Decider, Policy, Verdict};
use workloads::growth::SHAPES;

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .sample_size(10)
        .configure_from_args();
    for (name, policy, requests) in workloads::decisions() {
        workload(&mut criterion, &name, &policy, &requests)?;
    }
    for name in ["std/control", "std/coding-agent"] {
        criterion.bench_function(&format!("compile {name}"), |b| b.iter(|| Policy::built_in(name)));
    }
    growth(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}

fn workload(criterion: &mut Criterion, name: &str, text: &str, requests: &[String]) -> Outcome {
    let policy = Policy::compile(name, text)?;
    let mut decider = Decider::new(&policy);
    let built = workloads::Built::new(&policy, requests);
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("compile", |b| b.iter(|| Policy::compile(name, black_box(text))));
    group.throughput(Throughput::Elements(requests.len() as u64));
    group.bench_function("built", |b| b.iter(|| black_box(&built).passes(&policy)));
    group.bench_function("from JSON", |b| {
        b.iter(|| requests.iter().for_each(|json| drop(black_box(decider.answer(json)))));
    });

    const COPIES: usize = 50;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(folder.join("policy.opg"), text)?;
    std::fs::write(folder.join("requests.jsonl"), (requests.join("\n") + "\n").repeat(COPIES))?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.args(["decide", "--policy", "policy.opg", "requests.jsonl"]);
    command.current_dir(folder).stdout(Stdio::null());
    group.throughput(Throughput::Elements((COPIES * requests.len()) as u64));
    group.bench_function("opgate decide", |b| {
        b.iter(|| assert!(command.status().is_ok_and(|status| status.success())));
    });
    group.finish();
    Ok(())
}

fn growth(criterion: &mut Criterion) -> Outcome {
    for (name, small, shape) in SHAPES {
        let mut group = criterion.benchmark_group(format!("growth/{name}"));
        for size in [small, 10 * small] {
            let case = shape(size);
            let policy = case.compile()?;
            let mut decider = Decider::new(&policy);
            assert_eq!(decider.answer(&case.request).verdict, Verdict::Pass, "{name}");
            group.bench_function(BenchmarkId::new("compile", size), |b| b.iter(|| case.compile()));
            group.bench_function(BenchmarkId::new("from JSON", size), |b| {
                b.iter(|| decider.answer(black_box(&case.request)));
            });
        }
        group.finish();
    }
    Ok(())
}
