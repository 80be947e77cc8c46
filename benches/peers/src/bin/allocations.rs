//! Counts what opgate allocates, and fails if deciding a parsed request allocates at all.
//!
//! This is a separate program so that its counting allocator slows no other comparison.

use std::hint::black_box;

use allocation_counter::measure;
use anyhow::{Result, ensure};
use opgate::reach::{Gates, Graph};
use opgate::topology::Access;
use opgate::{Decider, Policy};
use peers::table;
use peers::workloads::{self, Built, layers};

fn main() -> Result<()> {
    print_decision_allocations()?;
    print_reach_memory();
    Ok(())
}

/// Prints the mean number of allocations for one request of each workload.
fn print_decision_allocations() -> Result<()> {
    table::heading("Allocations a request", &["Workload", "Already built", "From JSON"]);

    for (name, policy_source, requests) in workloads::decisions() {
        let policy = Policy::compile(&name, &policy_source)?;
        let built = Built::new(&policy, &requests);
        let mut decider = Decider::new(&policy);

        let from_parsed = measure(|| {
            black_box(built.passes(&policy));
        });
        let from_json = measure(|| {
            for json in &requests {
                _ = black_box(decider.answer(json));
            }
        });
        ensure!(from_parsed.count_total == 0, "`decide` allocates on {name}");

        let per_request = |total: f64| format!("{:.1}", total / requests.len() as f64);
        table::row([
            name,
            per_request(from_parsed.count_total as f64),
            per_request(from_json.count_total as f64),
        ]);
    }
    Ok(())
}

/// Prints the peak memory of counting how many nodes each node of a large topology reaches.
fn print_reach_memory() {
    let topology = layers::generate(Access::Write);

    let allocated = measure(|| {
        black_box(Graph::new(&topology).counts(&Gates::open(&topology)));
    });

    let peak = table::memory(allocated.bytes_max);
    println!("\nThe reach count of every node peaks at {peak} beyond the topology.");
}
