//! Edges over the network: hosts that a service names, ports that it publishes, networks it shares.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;

use super::clues::CLUES;
use super::graph::Graph;
use super::hosts::{Mention, mentions};
use super::service::{Service, Setting};
use super::yaml::{Entry, Value};
use crate::base::diagnostic::Diagnostics;
use crate::topology::{Access, Kind, NodeId, listed};

/// The ports of the host, which is far less than control of it.
const HOST_NETWORK: &str = "host:network";
/// A larger network is drawn as a node, since an edge for each pair would outgrow the file.
const MOST_PAIRED: usize = 32;

/// The keys whose values may name hosts anywhere in their text.
const COMMANDS: [&str; 7] =
    ["command", "entrypoint", "healthcheck", "pre_start", "post_start", "pre_stop", "provider"];

/// The services that answer to each name.
type Names = FxHashMap<String, Vec<NodeId>>;

impl Graph<'_> {
    pub(super) fn add_named_hosts(&mut self) -> Result<(), Diagnostics> {
        let names = self.names()?;
        for (id, service) in self.each_service() {
            let scan = |graph: &mut Self, key: Option<&str>, why: &str, value: &Setting| {
                for mention in mentions(key, &value.text) {
                    if key == Some("DOCKER_HOST") && is_the_host(&mention.host, service) {
                        graph.control_host(id, why, &value.place);
                    }
                    for target in graph.resolve(&mention, service, &names) {
                        graph.edge(id, target, Access::Write, why, &value.place);
                    }
                    graph.check_size(&value.place)?;
                }
                Ok::<_, Diagnostics>(())
            };
            for (key, value) in &service.environment {
                scan(self, Some(key), &format!("environment {key}"), value)?;
            }
            for key in COMMANDS {
                for command in service.list(key) {
                    scan(self, None, key, &Setting::flattened(command))?;
                }
            }
            for item in service.list("configs") {
                let name = item.main("source")?.text()?;
                let config = self.resource("configs", name, &item.place);
                if let Some(content) = config.and_then(|it| it.content.as_ref()) {
                    scan(self, None, &format!("config {name}"), content)?;
                }
            }
            for entry in service.named("extra_hosts") {
                let host = extra_host(entry).0.to_lowercase();
                for target in self.resolve(&Mention { host, sure: true }, service, &names) {
                    self.edge(id, target, Access::Write, "extra_hosts", &entry.place);
                }
            }
        }
        Ok(())
    }

    fn names(&self) -> Result<Names, Diagnostics> {
        let mut names = Names::default();
        let mut add = |name: &str, id| names.entry(name.to_lowercase()).or_default().push(id);
        for (id, service) in self.each_service() {
            add(self.topology[id].name(), id);
            add(service.text("container_name")?, id);
            add(service.text("hostname")?, id);
            for network in service.named("networks") {
                add(network.value.text_of("ipv4_address")?, id);
                let lists = network.value.entries()?.iter().filter(|it| it.key == "aliases");
                for alias in lists.flat_map(|it| it.value.items()) {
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

    /// The nodes that a host stands for, when `service` names it.
    fn resolve(&mut self, mention: &Mention, service: &Service, names: &Names) -> Vec<NodeId> {
        let host = &mention.host;
        match spellings(host, service).find_map(|name| names.get(name)) {
            Some(services) => services.clone(),
            None if is_the_host(host, service) => vec![self.node(HOST_NETWORK, Kind::Service)],
            None if mention.sure => self.other_machine(host).into_iter().collect(),
            None => Vec::new(),
        }
    }

    /// The node for a host that is no service of the project, unless it is the container itself.
    fn other_machine(&mut self, host: &str) -> Option<NodeId> {
        let is_external = match host.parse::<Ipv4Addr>() {
            Ok(address) if address.is_loopback() || address.is_unspecified() => return None,
            Ok(address) => !address.is_private() && !address.is_link_local(),
            Err(_) if host.rsplit('.').next() == Some("localhost") => return None,
            Err(_) if !host.contains(char::is_alphabetic) => return None,
            Err(_) if self.project.services.contains_key(host) => return None,
            Err(_) if !host.contains('.') => {
                return Some(self.node(&format!("container:{host}"), Kind::Service));
            }
            Err(_) => !CLUES.host.private_domains.has_end_of(host),
        };
        let id = self.node(host, if is_external { Kind::Api } else { Kind::Service });
        self.topology[id].external = is_external;
        Some(id)
    }

    /// A published port is a way in: from anywhere, or if bound to loopback, from the host alone.
    pub(super) fn add_ports(&mut self) -> Result<(), Diagnostics> {
        let mut published = Vec::new();
        for (id, service) in self.each_service() {
            if let Some(mode) = service.single("network_mode")
                && mode.text()? == "host"
            {
                let network = self.node(HOST_NETWORK, Kind::Service);
                self.edge(id, network, Access::Write, "network_mode: host", &mode.place);
                published.push((id, "network_mode: host", &mode.place, false));
            }
            for port in service.list("ports") {
                let address = match &port.value {
                    Value::Text(text) => text,
                    _ => port.text_of("host_ip")?,
                };
                let is_local = ["127.", "[::1]", "::1"].iter().any(|it| address.starts_with(it));
                published.push((id, "published port", &port.place, is_local));
            }
        }
        let is_used = self.topology.find(HOST_NETWORK).is_some();
        for (id, why, place, is_local) in published {
            if is_local || is_used {
                let network = self.node(HOST_NETWORK, Kind::Service);
                self.edge(network, id, Access::Write, why, place);
            }
            if !is_local {
                let internet = self.outer_node("internet", Kind::Channel);
                self.topology[internet].external = true;
                self.edge(internet, id, Access::Write, why, place);
                if self.topology[id].tags.is_empty() {
                    self.topology[id].tags.push("published".to_owned());
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_networks(&mut self, as_edges: bool) -> Result<(), Diagnostics> {
        let mut networks: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        for (id, service) in self.each_service() {
            if service.named("networks").next().is_none()
                && service.text("network_mode")?.is_empty()
            {
                networks.entry("default").or_default().push(id);
            }
            for entry in service.named("networks") {
                let is_default = entry.key == "default";
                let network = if is_default {
                    None
                } else {
                    self.resource("networks", &entry.key, &entry.place)
                };
                let name = network.and_then(|it| it.name.as_ref()).unwrap_or(&entry.key);
                networks.entry(name).or_default().push(id);
            }
        }
        for (name, members) in networks.into_iter().filter(|(_, members)| members.len() > 1) {
            if as_edges {
                self.join_all(name, &members);
            } else {
                let names = members.iter().map(|id| self.topology[*id].name());
                let names = listed(names).unwrap_or_default();
                self.assume(format!(
                    "The network `{name}` lets these call each other, but only the calls that the \
                     files show are edges: {names}."
                ));
            }
        }
        for ((section, name), _) in self.project.resources.iter().filter(|(_, it)| it.external) {
            if section == "networks" {
                self.assume(format!("What else is on the external network `{name}` is not seen."));
            }
        }
        Ok(())
    }

    fn join_all(&mut self, network: &str, members: &[NodeId]) {
        let hub = (members.len() > MOST_PAIRED)
            .then(|| [self.node(&format!("network:{network}"), Kind::Channel)]);
        for &member in members {
            for &other in hub.as_ref().map_or(members, |hub| hub) {
                for (from, to) in [(member, other), (other, member)] {
                    self.inferred_edge(from, to, Access::Write, format!("network {network}"));
                }
            }
        }
    }
}

/// `host`, and the `NAME` in each other way that Docker lets `service` spell a name: `tasks.NAME`,
/// `NAME.NETWORK` and `PROJECT-NAME-1`.
fn spellings<'h>(host: &'h str, service: &Service) -> impl Iterator<Item = &'h str> + use<'h> {
    let is_network = |name: &str| {
        let mut own = service.named("networks").map(|it| it.key.as_str()).chain(["default"]);
        own.any(|it| name.strip_suffix(it).is_some_and(|it| it.is_empty() || it.ends_with('_')))
    };
    let name = host.strip_prefix("tasks.").filter(|name| !name.contains('.')).unwrap_or(host);
    let name = name.split_once('.').filter(|(_, rest)| is_network(rest)).map_or(name, |it| it.0);
    let replica = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(['-', '_']);
    let replica = replica.filter(|it| !it.contains('.')).unwrap_or_default();
    let ends = replica.match_indices(['-', '_']).map(move |(at, _)| &replica[at + 1..]);
    [host, name].into_iter().chain(ends)
}

fn is_the_host(name: &str, service: &Service) -> bool {
    let is_alias = |(alias, address): (&str, &str)| {
        alias.eq_ignore_ascii_case(name) && address == "host-gateway"
    };
    CLUES.host.names.has(name) || service.named("extra_hosts").map(extra_host).any(is_alias)
}

/// The name and the address of an item of `extra_hosts`.
fn extra_host(entry: &Entry) -> (&str, &str) {
    entry.key.split_once(':').unwrap_or((&entry.key, entry.value.text().unwrap_or("")))
}
