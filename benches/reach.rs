//! Measures loading, `opgate blast` and `opgate audit` on a generated topology of 100,000 nodes,
//! beside the time that only parsing its TOML takes.
//!
//! The graph has twelve layers and five edges a node, mostly to the next layer. One edge in five
//! only reads, and agents act through tools.

pub mod workloads;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};

use criterion::{Criterion, SamplingMode};
use jiff::civil::{Date, date};
use opgate::reach::{Gates, Graph};
use opgate::topology::{Access, Topology};

const TODAY: Date = date(2027, 1, 1);

fn main() -> Result<(), Box<dyn Error>> {
    let topology = workloads::layers::generate(Access::Read);
    let text = topology.to_string();
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("layers.toml");
    std::fs::write(&file, &text)?;

    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("topology");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);

    group.bench_function("toml alone", |bencher| {
        bencher.iter(|| toml::de::DeTable::parse(black_box(&text)))
    });
    group.bench_function("load", |bencher| {
        bencher.iter(|| Topology::parse("layers", black_box(&text), TODAY))
    });
    group.bench_function("counts", |bencher| {
        bencher.iter(|| Graph::new(black_box(&topology)).counts(&Gates::open(&topology)));
    });
    for command in ["blast", "audit"] {
        group.bench_function(format!("opgate {command}"), |bencher| {
            bencher.iter(|| run_opgate(command, &file))
        });
    }

    group.finish();
    criterion.final_summary();
    Ok(())
}

/// Runs one command of the real binary on `file`. Exit code 1 is an answer too: a failed audit.
fn run_opgate(command: &str, file: &Path) {
    let status = Command::new(env!("CARGO_BIN_EXE_opgate"))
        .args([command, "--format", "json", "--as-of", &TODAY.to_string()])
        .arg(file)
        .stdout(Stdio::null())
        .status();

    let exit_code = status.map(|status| status.code());
    assert!(matches!(exit_code, Ok(Some(0 | 1))), "{command} gave no answer");
}
