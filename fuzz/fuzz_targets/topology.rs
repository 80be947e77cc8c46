//! Any text is a topology that can be analysed, or gets diagnostics.
#![no_main]

use opgate::topology::Topology;
use opgate_fuzz::{TODAY, analyse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Topology::parse("topology.toml", text, TODAY) {
        Ok(topology) => analyse(topology),
        Err(errors) => assert!(!errors.to_string().is_empty()),
    }
});
