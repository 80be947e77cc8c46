//! Writes the workloads in each engine's language, in the fastest form that is known for it.
//!
//! There are three workloads: *control* has ops, *gate* has rules on many tools, and *one-tool* has
//! rules on one tool that differ only by folder. A module's `prepare…` functions load them into its
//! engine, ready to be timed. This module holds what several engines share.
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
    session: RequestSession<'a>,
}

/// The arguments that every op takes.
#[derive(Deserialize)]
struct OpArguments {
    amount: i64,
}

/// The session to which an op is sent.
#[derive(Deserialize)]
struct RequestSession<'a> {
    state: &'a str,
}

/// A call's JSON, read without allocating.
#[derive(Deserialize)]
struct CallRequest<'a> {
    tool: &'a str,
    #[serde(borrow)]
    args: CallArguments<'a>,
}

/// The arguments that every tool takes.
#[derive(Deserialize)]
struct CallArguments<'a> {
    file: &'a str,
    amount: i64,
    region: &'a str,
    mode: &'a str,
}

/// Parses a request, which borrows its strings from `text`.
fn parse_json<'a, T: Deserialize<'a>>(text: &'a str) -> anyhow::Result<T> {
    Ok(serde_json::from_str(text)?)
}

/// Returns each folder of the one-tool workload, and whether its rule refuses.
fn folder_rules(gate: &Gate) -> impl Iterator<Item = (&str, bool)> {
    gate.rules().filter_map(|(_, rule)| match &rule.tests[..] {
        [Test::Folder(folder)] => Some((folder.as_str(), rule.refuses)),
        _ => None,
    })
}

/// What a rule does to the calls that it matches.
#[derive(Clone, Copy)]
enum RuleEffect {
    Pass,
    Refuse,
}

impl RuleEffect {
    /// Returns the value that a rule with this effect has in its field `refuses`.
    fn refuses(self) -> bool {
        matches!(self, Self::Refuse)
    }
}

/// Returns the folders of the one-tool workload whose rules have `effect`.
fn folders_with(gate: &Gate, effect: RuleEffect) -> impl Iterator<Item = &str> {
    folder_rules(gate)
        .filter(move |(_, refuses)| *refuses == effect.refuses())
        .map(|(folder, _)| folder)
}

/// Returns the distinct depths of the folders whose rules have `effect`. `/srv/app` has depth 2.
fn folder_depths(gate: &Gate, effect: RuleEffect) -> BTreeSet<usize> {
    folders_with(gate, effect).map(|folder| folder.matches('/').count()).collect()
}
