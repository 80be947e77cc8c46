//! Fuzzes the reading of topology files. Any text must either be a topology that can be analysed,
//! or get diagnostics.
#![no_main]

use opgate::topology::Topology;
use opgate_fuzz::{TODAY, check_topology};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Topology::parse("topology.toml", text, TODAY) {
        Ok(topology) => check_topology(topology),
        Err(errors) => assert!(!errors.to_string().is_empty()),
    }
});
