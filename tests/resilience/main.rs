//! Topologies, reach, kill paths and the audit.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod reach;
mod topology;

use opgate::topology::Topology;

const TODAY: jiff::civil::Date = jiff::civil::date(2027, 1, 1);

fn parse(text: &str) -> Topology {
    Topology::parse("system.toml", text, TODAY).unwrap_or_else(|errors| panic!("{errors}"))
}
