//! Measures compiling a policy and deciding requests. It uses the workloads that `benches/peers`
//! runs on other engines, through the library and through `opgate decide`, and then policies that
//! each grow in one way.

pub mod workloads;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use opgate::{Decider, Policy, Verdict};
use workloads::growth::SHAPES;

type BenchResult = Result<(), Box<dyn Error>>;

/// How many times the input of `opgate decide` repeats the requests, so that starting the process
/// is a small share of the time.
const COPIES: usize = 50;

fn main() -> BenchResult {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .sample_size(10)
        .configure_from_args();

    for (name, policy, requests) in workloads::decisions() {
        bench_workload(&mut criterion, &name, &policy, &requests)?;
    }
    for name in ["std/control", "std/coding-agent"] {
        criterion.bench_function(&format!("compile {name}"), |bencher| {
            bencher.iter(|| Policy::built_in(name))
        });
    }
    bench_growth(&mut criterion)?;

    criterion.final_summary();
    Ok(())
}

/// Measures compiling the policy `text`, and deciding `requests` in three ways: already parsed,
/// from JSON, and through the command.
fn bench_workload(
    criterion: &mut Criterion,
    name: &str,
    text: &str,
    requests: &[String],
) -> BenchResult {
    let policy = Policy::compile(name, text)?;
    let mut decider = Decider::new(&policy);
    let built = workloads::Built::new(&policy, requests);

    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("compile", |bencher| {
        bencher.iter(|| Policy::compile(name, black_box(text)))
    });

    group.throughput(Throughput::Elements(requests.len() as u64));
    group.bench_function("built", |bencher| bencher.iter(|| black_box(&built).passes(&policy)));
    group.bench_function("from JSON", |bencher| {
        bencher.iter(|| requests.iter().for_each(|json| drop(black_box(decider.answer(json)))));
    });

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(folder.join("policy.opg"), text)?;
    std::fs::write(folder.join("requests.jsonl"), (requests.join("\n") + "\n").repeat(COPIES))?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.args(["decide", "--policy", "policy.opg", "requests.jsonl"]);
    command.current_dir(folder).stdout(Stdio::null());

    group.throughput(Throughput::Elements((COPIES * requests.len()) as u64));
    group.bench_function("opgate decide", |bencher| {
        bencher.iter(|| assert!(command.status().is_ok_and(|status| status.success())));
    });
    group.finish();
    Ok(())
}

/// Measures each shape of policy at its base size, and at ten times that size.
fn bench_growth(criterion: &mut Criterion) -> BenchResult {
    for (name, base_size, build_case) in SHAPES {
        let mut group = criterion.benchmark_group(format!("growth/{name}"));
        for size in [base_size, 10 * base_size] {
            let case = build_case(size);
            let policy = case.compile()?;
            let mut decider = Decider::new(&policy);
            assert_eq!(decider.answer(&case.request).verdict, Verdict::Pass, "{name}");

            group.bench_function(BenchmarkId::new("compile", size), |bencher| {
                bencher.iter(|| case.compile())
            });
            group.bench_function(BenchmarkId::new("from JSON", size), |bencher| {
                bencher.iter(|| decider.answer(black_box(&case.request)));
            });
        }
        group.finish();
    }
    Ok(())
}
