//! A topology together with the policies that its nodes name.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::engine::policy::Policy;
use crate::topology::Topology;

/// A topology, with each `policy` that its nodes name compiled.
#[derive(Debug)]
pub struct System {
    topology: Topology,
    named: BTreeMap<String, Policy>,
    stand_in: OnceLock<Option<Policy>>,
}

impl System {
    /// Calls `load` once for each distinct `policy` key of the topology.
    ///
    /// # Errors
    /// The first error of `load`.
    pub fn new<E>(
        topology: Topology,
        mut load: impl FnMut(&str) -> Result<Policy, E>,
    ) -> Result<Self, E> {
        let mut named = BTreeMap::new();
        for name in topology.nodes().iter().filter_map(|node| node.policy.as_ref()) {
            if !named.contains_key(name) {
                named.insert(name.clone(), load(name)?);
            }
        }
        Ok(Self { topology, named, stand_in: OnceLock::new() })
    }

    /// Its nodes and edges.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub(super) fn named(&self, name: &str) -> Option<&Policy> {
        self.named.get(name)
    }

    /// The policy that judges calls when `policy` is asked to. One that only states requirements
    /// is enforced nowhere, and to take its bare default as closing every gate would prove anything.
    pub(super) fn enforcing<'a>(&'a self, policy: &'a Policy) -> Option<&'a Policy> {
        let judges = !(policy.ops.is_empty() && policy.rules.is_empty() && policy.tools.is_empty());
        if judges || policy.default.span.is_some() {
            return Some(policy);
        }
        self.stand_in.get_or_init(|| Policy::built_in("std/control").ok()).as_ref()
    }
}
