//! The topology under construction, which each step of `build` adds nodes and edges to.
//!
//! Many settings can give the same edge, so edges are collected by their ends and access, each with
//! its *evidence*: the settings that gave it, and their lines.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::error::{bad_value, undefined_name};
use super::project::{ComposeProject, ComposeResource, ResourceKey};
use super::service::ComposeService;
use super::yaml::file_and_line;
use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::topology::{Access, Edge, Node, NodeId, NodeKind, Topology};

const MAX_EVIDENCE_PER_EDGE: usize = 3;
const MAX_ERRORS: usize = 50;
/// The limit on [`TopologyBuilder::link_count`]. Shared folders, shared names and `volumes_from`
/// can link each service to every other, so a small project could give a vast topology.
const MAX_LINKS: usize = 1_000_000;

/// Builds the topology of one project.
pub(super) struct TopologyBuilder<'a> {
    pub project: &'a ComposeProject,
    /// The nodes and assumptions so far. The edges are added by [`TopologyBuilder::finish`].
    pub topology: Topology,
    /// The services of the active profiles. They are the first nodes, in the same order.
    services: Vec<&'a ComposeService>,
    /// The nodes of the services, by their `container_name`.
    containers: FxHashMap<&'a str, NodeId>,
    /// The evidence for each edge.
    pub edges: BTreeMap<EdgeKey, Vec<String>>,
    /// How many uses of one node by another have been found, repeats included.
    pub link_count: usize,
    /// The errors for undefined names. Building goes on after them, so that all are reported.
    pub errors: Vec<Diagnostic>,
}

/// Identifies an edge. Edges are listed in the order of these fields, so writes come before reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EdgeKey {
    pub from: NodeId,
    pub to: NodeId,
    pub is_read: bool,
}

impl<'a> TopologyBuilder<'a> {
    pub fn new(project: &'a ComposeProject) -> Self {
        Self {
            project,
            topology: Topology::default(),
            services: Vec::new(),
            containers: FxHashMap::default(),
            edges: BTreeMap::new(),
            link_count: 0,
            errors: Vec::new(),
        }
    }

    /// Adds the node of a service. All services must be added before any other node.
    pub fn add_service(
        &mut self,
        node: Node,
        service: &'a ComposeService,
    ) -> Result<(), Diagnostics> {
        let container_name = service.text("container_name")?;
        self.containers.insert(container_name, self.topology.insert(node));
        self.services.push(service);
        Ok(())
    }

    /// The node of each active service.
    pub fn service_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.topology.ids().take(self.services.len())
    }

    /// Each active service with its node. The list is a copy, so a loop over it can add edges.
    pub fn services(&self) -> Vec<(NodeId, &'a ComposeService)> {
        self.service_ids().zip(self.services.iter().copied()).collect()
    }

    /// The service that the node `id` stands for, if it stands for one.
    pub fn service(&self, id: NodeId) -> Option<&'a ComposeService> {
        self.services.get(id.index()).copied()
    }

    /// Finds the node for the name of a service, or for `container:NAME`. It returns `None` for a
    /// service that is not active, and also records an error for one that is not defined.
    pub fn resolve_container(&mut self, name: &str, span: &SourceSpan) -> Option<NodeId> {
        if let Some(container_name) = name.strip_prefix("container:") {
            let in_project = self.containers.get(container_name).copied();
            return Some(in_project.unwrap_or_else(|| self.ensure_node(name, NodeKind::Service)));
        }

        let services = &self.project.services;
        if services.contains_key(name) {
            return self.topology.find(name);
        }
        if self.errors.len() < MAX_ERRORS {
            let known = services.keys().map(String::as_str);
            self.errors.push(undefined_name("service", name, span, known));
        }
        None
    }

    /// Finds what the top-level `section` declares as `name`, or records an error.
    pub fn resolve_resource(
        &mut self,
        section: &str,
        name: &str,
        span: &SourceSpan,
    ) -> Option<&'a ComposeResource> {
        let resources = &self.project.resources;
        let found =
            resources.get(&ResourceKey { section: section.to_owned(), name: name.to_owned() });
        if found.is_none() && self.errors.len() < MAX_ERRORS {
            let in_section = resources.keys().filter(|key| key.section == section);
            let known = in_section.map(|key| key.name.as_str());
            let singular = section.trim_end_matches('s');
            self.errors.push(undefined_name(singular, name, span, known));
        }
        found
    }

    /// Returns the node called `name`, which is added if it is new.
    pub fn ensure_node(&mut self, name: &str, kind: NodeKind) -> NodeId {
        self.topology.insert(Node::new(name, kind))
    }

    /// As [`TopologyBuilder::ensure_node`], for `host` or `internet`. If a service has that name,
    /// the node gets the prefix `docker:`.
    pub fn ensure_built_in_node(&mut self, name: &str, kind: NodeKind) -> NodeId {
        let prefix = if self.project.services.contains_key(name) { "docker:" } else { "" };
        self.ensure_node(&format!("{prefix}{name}"), kind)
    }

    /// Returns the node of the machine that runs the containers, which controls them all.
    pub fn ensure_host(&mut self) -> NodeId {
        let node_count = self.topology.nodes().len();
        let host = self.ensure_built_in_node("host", NodeKind::Host);
        let is_new = host.index() == node_count;
        if is_new {
            for id in self.service_ids() {
                self.add_inferred_edge(host, id, Access::Write, "the host runs it".to_owned());
            }
        }
        host
    }

    /// Adds an edge that the setting at `span` gives. `reason` names the setting.
    pub fn add_edge(
        &mut self,
        from: NodeId,
        to: NodeId,
        access: Access,
        reason: &str,
        span: &SourceSpan,
    ) {
        self.link_count += 1;
        self.add_inferred_edge(from, to, access, format!("{reason} ({})", file_and_line(span)));
    }

    /// Adds an edge that follows from no single line. An edge from a node to itself is dropped.
    pub fn add_inferred_edge(&mut self, from: NodeId, to: NodeId, access: Access, reason: String) {
        if from == to {
            return;
        }
        let key = EdgeKey { from, to, is_read: access == Access::Read };
        let evidence = self.edges.entry(key).or_default();
        if evidence.len() < MAX_EVIDENCE_PER_EDGE && !evidence.contains(&reason) {
            evidence.push(reason);
        }
    }

    /// Fails, with an error at `span`, if the project has too many links.
    pub fn check_link_limit(&self, span: &SourceSpan) -> Result<(), Diagnostics> {
        if self.link_count > MAX_LINKS {
            return Err(bad_value(format!("the project has over {MAX_LINKS} links"), span));
        }
        Ok(())
    }

    /// Records that the setting at `span` gives the service `id` control of the host.
    pub fn grant_host_control(&mut self, id: NodeId, reason: &str, span: &SourceSpan) {
        let host = self.ensure_host();
        self.add_edge(id, host, Access::Write, reason, span);
        self.add_permission(id, "host-root".to_owned());
    }

    pub fn add_permission(&mut self, id: NodeId, permission: String) {
        let permissions = &mut self.topology[id].permissions;
        if !permissions.contains(&permission) {
            permissions.push(permission);
        }
    }

    pub fn add_assumption(&mut self, assumption: String) {
        self.topology.assumptions.push(assumption);
    }

    /// Returns the topology with its edges, or the errors that were recorded.
    pub fn finish(mut self) -> Result<Topology, Diagnostics> {
        if !self.errors.is_empty() {
            self.errors.sort_by_key(|error| (error.position.file.clone(), error.span.range.start));
            self.errors.dedup_by(|error, previous| error.position == previous.position);
            return Err(Diagnostics(self.errors));
        }

        for (key, evidence) in self.edges {
            let access = if key.is_read { Access::Read } else { Access::Write };
            let mut edge = Edge::new(key.from, key.to, access);
            edge.evidence = Some(evidence.join("; "));
            self.topology.connect(edge);
        }
        Ok(self.topology)
    }
}
