//! Loading, `blast` and `audit` on a generated topology of 100,000 nodes, beside a bare TOML parse.
//!
//! The graph has twelve layers and five edges a node, mostly to the next layer. One edge in five
//! only reads, and agents act through tools.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};

use criterion::{Criterion, SamplingMode};
use jiff::civil::{Date, date};
use opgate::reach::{Gates, Graph};
use opgate::topology::{Access, Edge, KillPath, Kind, Level, Node, Topology};

const NODES: usize = 100_000;
const LAYER: usize = NODES.div_ceil(12);
const TODAY: Date = date(2027, 1, 1);

fn main() -> Result<(), Box<dyn Error>> {
    let topology = generate();
    let text = topology.to_string();
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("layers.toml");
    std::fs::write(&file, &text)?;

    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("topology");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("toml alone", |b| b.iter(|| toml::de::DeTable::parse(black_box(&text))));
    group.bench_function("load", |b| b.iter(|| Topology::parse("layers", black_box(&text), TODAY)));
    group.bench_function("counts", |b| {
        b.iter(|| Graph::new(black_box(&topology)).counts(&Gates::open(&topology)));
    });
    for command in ["blast", "audit"] {
        group.bench_function(format!("opgate {command}"), |b| b.iter(|| run(command, &file)));
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

fn run(command: &str, file: &Path) {
    let status = Command::new(env!("CARGO_BIN_EXE_opgate"))
        .args([command, "--format", "json", "--as-of", &TODAY.to_string()])
        .arg(file)
        .stdout(Stdio::null())
        .status();
    assert!(
        matches!(status.map(|status| status.code()), Ok(Some(0 | 1))),
        "{command} gave no answer"
    );
}

fn generate() -> Topology {
    let mut seed = 5_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    let mut topology = Topology::default();
    let ids: Vec<_> = (0..NODES).map(|at| topology.insert(node(at, below(100)))).collect();
    for (at, from) in ids.iter().enumerate().take(11 * LAYER) {
        let next_layer = (at / LAYER + 1) * LAYER;
        for _ in 0..5 {
            let to = match below(100) {
                0 => at ^ 1,
                1..10 => next_layer + below(NODES - next_layer),
                _ => next_layer + below(LAYER.min(NODES - next_layer)),
            };
            let access = if below(5) == 0 { Access::Read } else { Access::Write };
            let mut edge = Edge::new(*from, ids[to], access);
            edge.tool = (topology[*from].kind == Kind::Agent).then(|| format!("tool{}", below(20)));
            topology.connect(edge);
        }
    }
    topology
}

fn node(at: usize, percentile: usize) -> Node {
    let kind = match percentile {
        0..50 if at < LAYER => Kind::Agent,
        0..70 => Kind::Service,
        70..97 => Kind::Datastore,
        _ => Kind::Secret,
    };
    let mut node = Node::new(format!("{kind}-{at}"), kind);
    node.external = percentile == 69;
    if kind == Kind::Agent {
        node.permissions = vec!["orders-write".into(), "customers-read".into()];
        let mut stop = KillPath::new(Level::HardStop);
        (stop.op, stop.tested) = (Some("terminate".into()), Some(date(2026, 12, 1)));
        node.kill.push(stop);
    }
    node
}
