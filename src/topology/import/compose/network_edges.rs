//! Edges over the network: to the hosts that a service mentions, from the ports that it publishes,
//! and among the services that share a network.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;

use super::builder::TopologyBuilder;
use super::heuristics::HEURISTICS;
use super::hosts::{Certainty, HostMention, find_hosts};
use super::input::ImportOptions;
use super::service::{ComposeService, SpannedText};
use super::yaml::{YamlEntry, YamlValue};
use crate::base::diagnostic::{Diagnostics, SourceSpan};
use crate::topology::{Access, NodeId, NodeKind, summarize_names};

/// The node for the ports of the Docker host. To reach them is far less than to control the host.
const HOST_NETWORK: &str = "host:network";

/// The largest network whose members get an edge for each pair. A larger one becomes a node, since
/// the number of pairs grows with the square of its size.
const MAX_PAIRED_MEMBERS: usize = 32;

/// The keys whose values may mention hosts anywhere in their text.
const COMMAND_KEYS: [&str; 7] =
    ["command", "entrypoint", "healthcheck", "pre_start", "post_start", "pre_stop", "provider"];

/// The services that answer to each host name or address, which is in lower case.
type ServicesByHostName = FxHashMap<String, Vec<NodeId>>;

/// A value of a service that is searched for hosts.
struct SearchedValue<'v> {
    /// The name of the variable, if the value is a variable's.
    variable: Option<&'v str>,
    /// The words that name the setting in an edge's evidence.
    reason: &'v str,
    value: &'v SpannedText,
}

/// A way into a service from outside its networks.
struct PublishedPort<'p> {
    service: NodeId,
    reason: &'static str,
    span: &'p SourceSpan,
    /// Whether only the Docker host can connect to it.
    is_loopback: bool,
}

impl TopologyBuilder<'_> {
    /// Adds an edge to each host that a service's variables, commands or configs mention.
    pub(super) fn add_mentioned_host_edges(&mut self) -> Result<(), Diagnostics> {
        let names = self.index_host_names()?;
        for (id, service) in self.services() {
            for (name, value) in &service.environment {
                let reason = &format!("environment {name}");
                let searched = SearchedValue { variable: Some(name), reason, value };
                self.add_edges_for_value(id, service, &searched, &names)?;
            }

            for key in COMMAND_KEYS {
                for command in service.list(key) {
                    let value =
                        &SpannedText { text: command.flattened_text(), span: command.span.clone() };
                    let searched = SearchedValue { variable: None, reason: key, value };
                    self.add_edges_for_value(id, service, &searched, &names)?;
                }
            }

            for item in service.list("configs") {
                let name = item.short_form_or("source")?.text()?;
                let config = self.resolve_resource("configs", name, &item.span);
                if let Some(value) = config.and_then(|config| config.content.as_ref()) {
                    let reason = &format!("config {name}");
                    let searched = SearchedValue { variable: None, reason, value };
                    self.add_edges_for_value(id, service, &searched, &names)?;
                }
            }

            for entry in service.entries("extra_hosts") {
                let (name, _) = split_extra_host(entry);
                let mention =
                    HostMention { host: name.to_lowercase(), certainty: Certainty::Certain };
                for target in self.resolve_host(&mention, service, &names) {
                    self.add_edge(id, target, Access::Write, "extra_hosts", &entry.key_span);
                }
            }
        }
        Ok(())
    }

    fn add_edges_for_value(
        &mut self,
        id: NodeId,
        service: &ComposeService,
        searched: &SearchedValue<'_>,
        names: &ServicesByHostName,
    ) -> Result<(), Diagnostics> {
        let SearchedValue { variable, reason, value } = *searched;
        for mention in find_hosts(variable, &value.text) {
            if variable == Some("DOCKER_HOST") && is_docker_host(&mention.host, service) {
                self.grant_host_control(id, reason, &value.span);
            }
            for target in self.resolve_host(&mention, service, names) {
                self.add_edge(id, target, Access::Write, reason, &value.span);
            }
            self.check_link_limit(&value.span)?;
        }
        Ok(())
    }

    /// Collects every name and address under which a service can be called.
    fn index_host_names(&self) -> Result<ServicesByHostName, Diagnostics> {
        let mut names = ServicesByHostName::default();
        let mut add = |name: &str, id| names.entry(name.to_lowercase()).or_default().push(id);

        for (id, service) in self.services() {
            add(self.topology[id].name(), id);
            add(service.text("container_name")?, id);
            add(service.text("hostname")?, id);

            for network in service.entries("networks") {
                add(network.value.text_of("ipv4_address")?, id);
                // Each file that gives aliases has left its own `aliases` key.
                let alias_lists =
                    network.value.entries()?.iter().filter(|entry| entry.key == "aliases");
                for alias in alias_lists.flat_map(|list| list.value.items()) {
                    add(alias.text()?, id);
                }
            }

            for link in service.list("links") {
                if let Some((name, alias)) = link.text()?.split_once(':')
                    && let Some(linked) = self.topology.find(name)
                {
                    add(alias, linked);
                }
            }
        }
        Ok(names)
    }

    /// The nodes that a host stands for when `service` mentions it.
    fn resolve_host(
        &mut self,
        mention: &HostMention,
        service: &ComposeService,
        names: &ServicesByHostName,
    ) -> Vec<NodeId> {
        let host = &mention.host;
        if let Some(services) =
            possible_service_names(host, service).find_map(|name| names.get(name))
        {
            services.clone()
        } else if is_docker_host(host, service) {
            vec![self.ensure_node(HOST_NETWORK, NodeKind::Service)]
        } else if mention.certainty == Certainty::Certain {
            self.ensure_other_machine(host).into_iter().collect()
        } else {
            Vec::new()
        }
    }

    /// Returns the node for a host that is no active service. There is none for the container
    /// itself, for an inactive service, or for a number that is no address.
    fn ensure_other_machine(&mut self, host: &str) -> Option<NodeId> {
        let is_external = if let Ok(address) = host.parse::<Ipv4Addr>() {
            if address.is_loopback() || address.is_unspecified() {
                return None;
            }
            !address.is_private() && !address.is_link_local()
        } else {
            let is_localhost = host.rsplit('.').next() == Some("localhost");
            let is_number = !host.contains(char::is_alphabetic);
            if is_localhost || is_number || self.project.services.contains_key(host) {
                return None;
            }
            // Only Docker's own DNS resolves a name without a dot.
            if !host.contains('.') {
                return Some(self.ensure_node(&format!("container:{host}"), NodeKind::Service));
            }
            !HEURISTICS.host.private_domains.has_suffix_of(host)
        };

        let id =
            self.ensure_node(host, if is_external { NodeKind::Api } else { NodeKind::Service });
        self.topology[id].external = is_external;
        Some(id)
    }

    /// Adds an edge into each service that publishes a port: from the internet, or from the Docker
    /// host alone if the port is bound to loopback.
    pub(super) fn add_port_edges(&mut self) -> Result<(), Diagnostics> {
        let mut ports = Vec::new();
        for (id, service) in self.services() {
            // On the host's network, a service reaches the host's ports and publishes all its own.
            if let Some(mode) = service.value("network_mode")
                && mode.text()? == "host"
            {
                let reason = "network_mode: host";
                let host_network = self.ensure_node(HOST_NETWORK, NodeKind::Service);
                self.add_edge(id, host_network, Access::Write, reason, &mode.span);
                ports.push(PublishedPort {
                    service: id,
                    reason,
                    span: &mode.span,
                    is_loopback: false,
                });
            }

            for port in service.list("ports") {
                let address = match &port.value {
                    YamlValue::Text(text) => text,
                    _ => port.text_of("host_ip")?,
                };
                let is_loopback =
                    ["127.", "[::1]", "::1"].iter().any(|prefix| address.starts_with(prefix));
                let reason = "published port";
                ports.push(PublishedPort { service: id, reason, span: &port.span, is_loopback });
            }
        }

        // The host's network reaches every port, which matters if some service reaches the network.
        let is_host_network_reached = self.topology.find(HOST_NETWORK).is_some();
        for PublishedPort { service, reason, span, is_loopback } in ports {
            if is_loopback || is_host_network_reached {
                let host_network = self.ensure_node(HOST_NETWORK, NodeKind::Service);
                self.add_edge(host_network, service, Access::Write, reason, span);
            }
            if !is_loopback {
                let internet = self.ensure_built_in_node("internet", NodeKind::Channel);
                self.topology[internet].external = true;
                self.add_edge(internet, service, Access::Write, reason, span);
                if self.topology[service].tags.is_empty() {
                    self.topology[service].tags.push("published".to_owned());
                }
            }
        }
        Ok(())
    }

    /// Connects the services that share a network if the options ask for that, and otherwise lists
    /// them among the assumptions.
    pub(super) fn add_shared_networks(
        &mut self,
        options: &ImportOptions,
    ) -> Result<(), Diagnostics> {
        let mut members_by_network: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        for (id, service) in self.services() {
            let has_networks = service.entries("networks").next().is_some();
            if !has_networks && service.text("network_mode")?.is_empty() {
                members_by_network.entry("default").or_default().push(id);
            }
            for entry in service.entries("networks") {
                // The default network needs no declaration.
                let network = match entry.key.as_str() {
                    "default" => None,
                    name => self.resolve_resource("networks", name, &entry.key_span),
                };
                let docker_name = network.and_then(|network| network.docker_name.as_ref());
                members_by_network.entry(docker_name.unwrap_or(&entry.key)).or_default().push(id);
            }
        }

        members_by_network.retain(|_, members| members.len() > 1);
        for (network, members) in members_by_network {
            if options.networks {
                self.connect_members(network, &members);
                continue;
            }
            let names = summarize_names(members.iter().map(|&id| self.topology[id].name()))
                .unwrap_or_default();
            self.add_assumption(format!(
                "The network `{network}` lets these call each other, but only the calls that the \
                 files show are edges: {names}."
            ));
        }

        for (key, resource) in &self.project.resources {
            if key.section == "networks" && resource.is_external {
                let name = &key.name;
                self.add_assumption(format!(
                    "What else is on the external network `{name}` is not seen."
                ));
            }
        }
        Ok(())
    }

    /// Lets every member of a network reach every other.
    fn connect_members(&mut self, network: &str, members: &[NodeId]) {
        let peers = if members.len() > MAX_PAIRED_MEMBERS {
            &[self.ensure_node(&format!("network:{network}"), NodeKind::Channel)]
        } else {
            members
        };
        for &member in members {
            for &peer in peers {
                self.add_inferred_edge(member, peer, Access::Write, format!("network {network}"));
                self.add_inferred_edge(peer, member, Access::Write, format!("network {network}"));
            }
        }
    }
}

/// The names of a service that `host` may stand for when `caller` uses it: `host` itself, and the
/// `NAME` in Docker's other spellings, `tasks.NAME`, `NAME.NETWORK` and `PROJECT-NAME-1`.
fn possible_service_names<'h>(
    host: &'h str,
    caller: &ComposeService,
) -> impl Iterator<Item = &'h str> + use<'h> {
    let mut name = host;
    if let Some(after_tasks) = name.strip_prefix("tasks.")
        && !after_tasks.contains('.')
    {
        name = after_tasks;
    }
    if let Some((before_dot, after_dot)) = name.split_once('.')
        && is_network_of(caller, after_dot)
    {
        name = before_dot;
    }

    // It is not known where `PROJECT` ends, so what follows each separator is tried.
    let without_number =
        name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(['-', '_']);
    let project_and_name = without_number.filter(|text| !text.contains('.')).unwrap_or_default();
    let separators = project_and_name.match_indices(['-', '_']);
    let tails = separators.map(move |(offset, _)| &project_and_name[offset + 1..]);
    [host, name].into_iter().chain(tails)
}

/// Whether `name` is one of the service's networks, as `NETWORK` or as `PROJECT_NETWORK`.
fn is_network_of(service: &ComposeService, name: &str) -> bool {
    let mut networks =
        service.entries("networks").map(|entry| entry.key.as_str()).chain(["default"]);
    networks.any(|network| {
        name.strip_suffix(network).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('_'))
    })
}

/// Whether `service` finds the machine that it runs on under `name`.
fn is_docker_host(name: &str, service: &ComposeService) -> bool {
    let mut extra_hosts = service.entries("extra_hosts").map(split_extra_host);
    HEURISTICS.host.names.contains(name)
        || extra_hosts
            .any(|(alias, address)| alias.eq_ignore_ascii_case(name) && address == "host-gateway")
}

/// The name and the address in an item of `extra_hosts`.
fn split_extra_host(entry: &YamlEntry) -> (&str, &str) {
    entry.key.split_once(':').unwrap_or((&entry.key, entry.value.text().unwrap_or("")))
}
