//! A topology together with the policies that its nodes name.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::engine::policy::Policy;
use crate::topology::Topology;

/// A topology, and the compiled form of each `policy` that its nodes name.
#[derive(Debug)]
pub struct System {
    topology: Topology,
    /// The policies, by the text of the `policy` key that names them.
    policies: BTreeMap<String, Policy>,
    /// `std/control`, compiled when [`System::enforced_policy`] first needs it.
    fallback_policy: OnceLock<Option<Policy>>,
}

impl System {
    /// Calls `load` once for each distinct `policy` key of the topology.
    ///
    /// # Errors
    /// Returns the first error of `load`.
    pub fn new<E>(
        topology: Topology,
        mut load: impl FnMut(&str) -> Result<Policy, E>,
    ) -> Result<Self, E> {
        let mut policies = BTreeMap::new();
        for name in topology.nodes().iter().filter_map(|node| node.policy.as_ref()) {
            if !policies.contains_key(name) {
                policies.insert(name.clone(), load(name)?);
            }
        }
        Ok(Self { topology, policies, fallback_policy: OnceLock::new() })
    }

    /// The system's nodes and edges.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The policy that a node's `policy` key names.
    pub(super) fn policy_named(&self, name: &str) -> Option<&Policy> {
        self.policies.get(name)
    }

    /// The policy that judges the calls of a node that is put under `policy`.
    ///
    /// That is usually `policy` itself. But a policy that only states requirements is enforced
    /// nowhere, so `std/control` stands in for it. Otherwise its default, which refuses every call,
    /// would block every edge with a tool, and every `cannot reach` would hold trivially. The
    /// result is `None` only if `std/control` does not compile.
    pub(super) fn enforced_policy<'a>(&'a self, policy: &'a Policy) -> Option<&'a Policy> {
        let has_only_requirements = policy.ops.is_empty()
            && policy.rules.is_empty()
            && policy.tools.is_empty()
            && policy.default.span.is_none();
        if has_only_requirements {
            self.fallback_policy.get_or_init(|| Policy::built_in("std/control").ok()).as_ref()
        } else {
            Some(policy)
        }
    }
}
