//! Turns a loaded project into a topology: first a node for each service, and then the edges that
//! each group of settings gives.

use std::collections::BTreeSet;

use jiff::civil::Date;

use super::annotation::declared_kind;
use super::builder::{EdgeKey, TopologyBuilder};
use super::error::undefined_name;
use super::heuristics::HEURISTICS;
use super::input::ImportOptions;
use super::project::ComposeProject;
use super::service::{ANNOTATION_KEY, ComposeService};
use super::yaml::Yaml;
use crate::base::diagnostic::Diagnostics;
use crate::topology::{Access, Node, NodeId, NodeKind, Topology, summarize_names};

/// Builds the topology of `project`. The order of the steps decides the order of the nodes.
pub(super) fn build_topology(
    project: &ComposeProject,
    options: &ImportOptions,
    today: Date,
) -> Result<Topology, Diagnostics> {
    let mut builder = TopologyBuilder::new(project);
    builder.add_active_services(&options.profiles)?;

    for (id, service) in builder.services() {
        builder.add_dependency_edges(id, service)?;
        builder.add_privilege_edges(id, service)?;
        builder.add_secret_edges(id, service)?;
    }
    builder.add_mentioned_host_edges()?;
    builder.add_mount_edges()?;
    builder.add_port_edges()?;
    builder.add_shared_networks(options)?;
    builder.apply_annotations(today)?;
    builder.add_agent_read_edges();
    builder.add_host_file_edges();

    builder.topology.assumptions.extend(project.assumptions.iter().cloned());
    builder
        .add_assumption("Hosts named only in images, code or mounted files are not seen.".into());
    builder.finish()
}

impl TopologyBuilder<'_> {
    /// Adds a node for each service that is active under `chosen_profiles`.
    fn add_active_services(&mut self, chosen_profiles: &[String]) -> Result<(), Diagnostics> {
        let mut all_profiles = BTreeSet::new();
        let mut inactive_services = Vec::new();
        let mut guessed_agents = Vec::new();

        for (name, service) in &self.project.services {
            let profiles: Vec<&str> =
                service.list("profiles").iter().map(Yaml::text).collect::<Result<_, _>>()?;
            all_profiles.extend(profiles.iter().copied());
            if !is_active(&profiles, chosen_profiles) {
                inactive_services.push(name.as_str());
                continue;
            }

            let declared = declared_kind(service)?;
            let guessed = HEURISTICS.guess_kind(name, service.text("image")?, uses_model(service));
            if declared.is_none() && guessed == NodeKind::Agent {
                guessed_agents.push(name.as_str());
            }

            let mut node = Node::new(name, declared.unwrap_or(guessed));
            for (&limit, amount) in &service.limits {
                node.limits.insert(limit.to_owned(), amount.as_str().into());
            }
            self.add_service(node, service)?;
        }

        self.check_chosen_profiles(chosen_profiles, &all_profiles);
        if let Some(names) = summarize_names(inactive_services) {
            self.add_assumption(format!("These services are in no active profile: {names}."));
        } else if chosen_profiles.is_empty()
            && let Some(names) = summarize_names(all_profiles)
        {
            self.add_assumption(format!("Every profile is active: {names}."));
        }

        if let Some(names) = summarize_names(guessed_agents) {
            self.add_assumption(format!(
                "These are taken to be agents, by their names or models: {names}."
            ));
        } else if self.topology.nodes().iter().all(|node| node.kind != NodeKind::Agent) {
            self.add_assumption(format!(
                "No service is an agent; `{ANNOTATION_KEY}: {{kind: agent}}` marks one."
            ));
        }
        Ok(())
    }

    /// Records an error for a chosen profile that no service has. Compose would ignore it, but here
    /// a misspelling would hide services from an audit.
    fn check_chosen_profiles(&mut self, chosen: &[String], known: &BTreeSet<&str>) {
        let is_unknown = |name: &&str| !matches!(*name, "" | "*") && !known.contains(name);
        let Some(unknown) = chosen.iter().map(String::as_str).find(is_unknown) else { return };

        // The name stands in no file, so the error points at the project's first profile.
        let mut services = self.project.services.values();
        if let Some(first_profile) = services.find_map(|service| service.list("profiles").first()) {
            let known = known.iter().copied();
            self.errors.push(undefined_name("profile", unknown, &first_profile.span, known));
        }
    }

    /// Lets each agent read the datastores and queues that it can write, so that their other
    /// writers influence it.
    fn add_agent_read_edges(&mut self) {
        let mut read_edges = Vec::new();
        for (key, evidence) in &self.edges {
            if self.topology[key.from].kind == NodeKind::Agent
                && matches!(self.topology[key.to].kind, NodeKind::Datastore | NodeKind::Queue)
            {
                read_edges.push((EdgeKey { is_read: true, ..*key }, evidence.clone()));
            }
        }
        self.edges.extend(read_edges);
    }

    /// Lets the host, if it is in the topology, write every volume, path and secret.
    fn add_host_file_edges(&mut self) {
        let other_nodes: Vec<NodeId> =
            self.topology.ids().filter(|&id| self.service(id).is_none()).collect();
        let Some(&host) = other_nodes.iter().find(|&&id| self.topology[id].kind == NodeKind::Host)
        else {
            return;
        };

        for id in other_nodes {
            if matches!(self.topology[id].kind, NodeKind::Datastore | NodeKind::Secret) {
                self.add_inferred_edge(host, id, Access::Write, "the host holds it".to_owned());
            }
        }
    }
}

/// Whether a service with `profiles` is taken. Unlike in Compose, to choose none takes them all.
fn is_active(profiles: &[&str], chosen_profiles: &[String]) -> bool {
    profiles.is_empty()
        || chosen_profiles.is_empty()
        || chosen_profiles.iter().any(|chosen| chosen == "*" || profiles.contains(&chosen.as_str()))
}

/// Whether the service is given a language model, by `models` or by a variable or secret.
fn uses_model(service: &ComposeService) -> bool {
    let secrets = service.list("secrets").iter();
    let secret_names = secrets.filter_map(|item| item.short_form_or("source").ok()?.text().ok());
    let mut held_names = service.environment.keys().map(String::as_str).chain(secret_names);
    service.entries("models").next().is_some()
        || held_names.any(|name| HEURISTICS.is_model_variable(name))
}
