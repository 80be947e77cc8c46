//! Tests of the analyses of a whole system: topology files, reach, kill paths and the audit.
//!
//! A *topology* lists a system's nodes and the edges between them. A node's *reach* is every node
//! that it can read, write or influence. A *kill path* is a way to slow or stop a node. The *tour*
//! is the example in `policies/examples`, which has a policy and a topology.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod blast;
mod command;
mod reach;
mod requirements;
mod topology;

use opgate::Policy;
use opgate::reach::System;
use opgate::topology::Topology;

/// The date on which every test runs, so that the age of a kill path's last test is fixed.
const TODAY: jiff::civil::Date = jiff::civil::date(2027, 1, 1);
const TOUR_POLICY: &str = include_str!("../../policies/examples/tour.opg");

/// Parses a topology that must be valid.
fn parse_topology(text: &str) -> Topology {
    Topology::parse("system.toml", text, TODAY).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Compiles a policy that must be valid.
fn compile(text: &str) -> Policy {
    Policy::compile("policy.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Builds a system from a topology whose nodes give a policy's text instead of its file name.
fn build_system(text: &str) -> System {
    System::new(parse_topology(text), |policy| Policy::compile("own.opg", policy)).unwrap()
}
