//! Topologies, reach, kill paths and the audit.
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

const TODAY: jiff::civil::Date = jiff::civil::date(2027, 1, 1);
const TOUR_POLICY: &str = include_str!("../../policies/examples/tour.opg");

fn parse(text: &str) -> Topology {
    Topology::parse("system.toml", text, TODAY).unwrap_or_else(|errors| panic!("{errors}"))
}

fn compile(text: &str) -> Policy {
    Policy::compile("policy.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// A system whose nodes give the text of a policy in place of its name.
fn system(text: &str) -> System {
    System::new(parse(text), |policy| Policy::compile("own.opg", policy)).unwrap()
}
