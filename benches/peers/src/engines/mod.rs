//! The workloads in each engine's language, in the fastest form that was found for it.
//!
//! A peer may be helped by a hash map from op or tool to its rules, written by hand. All other
//! logic is in the engine's own language. A peer only has to say yes or no, and trusts its input,
//! while opgate also checks types, refuses repeated keys, resolves paths and gives a reason.

pub mod cedar;
pub mod cel;
pub mod opgate;
pub mod rego;
pub mod rust;

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::workloads::gate::{Gate, Test};

/// An op's JSON, read without allocating.
#[derive(Deserialize)]
struct OpRequest<'a> {
    op: &'a str,
    role: &'a str,
    args: OpArguments,
    #[serde(borrow)]
    session: Session<'a>,
}

#[derive(Deserialize)]
struct OpArguments {
    amount: i64,
}

#[derive(Deserialize)]
struct Session<'a> {
    state: &'a str,
}

/// A call's JSON, read without allocating.
#[derive(Deserialize)]
struct CallRequest<'a> {
    tool: &'a str,
    #[serde(borrow)]
    args: CallArguments<'a>,
}

#[derive(Deserialize)]
struct CallArguments<'a> {
    file: &'a str,
    amount: i64,
    region: &'a str,
    mode: &'a str,
}

fn read<'a, T: Deserialize<'a>>(text: &'a str) -> anyhow::Result<T> {
    Ok(serde_json::from_str(text)?)
}

/// Each folder of the one-tool workload, and whether its rule refuses.
fn folders(gate: &Gate) -> impl Iterator<Item = (&str, bool)> {
    gate.rules().filter_map(|(_, rule)| match &rule.tests[..] {
        [Test::Folder(folder)] => Some((folder.as_str(), rule.refuses)),
        _ => None,
    })
}

/// How many components the folders have whose rules refuse, or else pass.
fn depths(gate: &Gate, refuses: bool) -> BTreeSet<usize> {
    let folders = folders(gate).filter(|(_, other)| *other == refuses);
    folders.map(|(folder, _)| folder.matches('/').count()).collect()
}
