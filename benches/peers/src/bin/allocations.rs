//! What opgate allocates. It is a program apart, so that its counting allocator slows no peer.

use std::hint::black_box;

use allocation_counter::measure;
use anyhow::{Result, ensure};
use opgate::reach::{Gates, Graph};
use opgate::topology::Access;
use opgate::{Decider, Policy};
use peers::table;
use peers::workloads::{self, Built, layers};

fn main() -> Result<()> {
    table::heading("Allocations a request", &["Workload", "Already built", "From JSON"]);
    for (name, text, requests) in workloads::decisions() {
        let policy = Policy::compile(&name, &text)?;
        let (built, mut decider) = (Built::new(&policy, &requests), Decider::new(&policy));
        let counts = [
            measure(|| _ = black_box(built.passes(&policy))),
            measure(|| requests.iter().for_each(|json| _ = black_box(decider.answer(json)))),
        ];
        ensure!(counts[0].count_total == 0, "`decide` allocates on {name}");
        let each = counts.map(|it| format!("{:.1}", it.count_total as f64 / requests.len() as f64));
        table::row([name].into_iter().chain(each));
    }

    let topology = layers::generate(Access::Write);
    let used = measure(|| _ = black_box(Graph::new(&topology).counts(&Gates::open(&topology))));
    let peak = table::memory(used.bytes_max);
    println!("\nThe reach count of every node peaks at {peak} beyond the topology.");
    Ok(())
}
