//! Edges over the network: hosts that a service names, ports that it publishes, networks it shares.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;

use super::clues::CLUES;
use super::graph::Graph;
use super::hosts::{Mention, mentions};
use super::listed;
use super::service::{COMMANDS, Service, Setting};
use super::yaml::{Value, Yaml};
use crate::diagnostic::Diagnostics;
use crate::topology::{Access, Kind, NodeId};

/// The ports of the host, which is far less than control of it.
const HOST_NETWORK: &str = "host:network";
/// A larger network is drawn as a node, since an edge for each pair would outgrow the file.
const MOST_PAIRED: usize = 32;

/// The services that answer to each name.
type Names = FxHashMap<String, Vec<NodeId>>;

impl Graph<'_> {
    pub(super) fn add_named_hosts(&mut self) -> Result<(), Diagnostics> {
        let names = self.names()?;
        for (id, service) in self.each_service() {
            for (key, value) in &service.environment {
                self.add_mentions(
                    id,
                    service,
                    &names,
                    Some(key),
                    &format!("environment {key}"),
                    value,
                );
            }
            for key in COMMANDS {
                if let Some(command) = service.single(key) {
                    self.add_mentions(id, service, &names, None, key, &Setting::flattened(command));
                }
            }
            for item in service.list("configs") {
                let name = item.main("source")?.text()?;
                let config = self.resource("configs", name, &item.place);
                if let Some(content) = config.and_then(|it| it.content.as_ref()) {
                    self.add_mentions(
                        id,
                        service,
                        &names,
                        None,
                        &format!("config {name}"),
                        content,
                    );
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
                for alias in network.value.get("aliases").map_or(&[][..], Yaml::items) {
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

    fn add_mentions(
        &mut self,
        id: NodeId,
        service: &Service,
        names: &Names,
        key: Option<&str>,
        why: &str,
        value: &Setting,
    ) {
        for Mention { host, sure } in mentions(key, &value.text) {
            let targets = match names.get(&host) {
                Some(services) => services.clone(),
                None if is_the_host(&host, service) => vec![self.node(HOST_NETWORK, Kind::Service)],
                None if sure => self.other_machine(&host).into_iter().collect(),
                None => Vec::new(),
            };
            for target in targets {
                self.edge(id, target, Access::Write, why, &value.place);
            }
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
                let names = listed(members.iter().map(|id| self.topology[*id].name()));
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

fn is_the_host(name: &str, service: &Service) -> bool {
    CLUES.host.names.has(name)
        || service.named("extra_hosts").any(|entry| {
            let (alias, address) =
                entry.key.split_once(':').unwrap_or((&entry.key, entry.value.text().unwrap_or("")));
            alias == name && address == "host-gateway"
        })
}
