//! Turns a project's services into nodes, and their settings into edges with evidence.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use rustc_hash::FxHashMap;

use super::ImportOptions;
use super::annotation::declared_kind;
use super::clues::{CLUES, Holds};
use super::load::{Project, Resource, undefined};
use super::service::{ANNOTATION, Service};
use super::yaml::{Yaml, cited, invalid};
use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::topology::{Access, Edge, Kind, Node, NodeId, Topology, listed};

const MOST_EVIDENCE: usize = 3;
const MOST_ERRORS: usize = 50;
/// Shared folders, names and `volumes_from` can link each service to every other.
const MOST_LINKS: usize = 1_000_000;

pub(super) fn build(
    project: &Project,
    options: &ImportOptions,
    today: Date,
) -> Result<Topology, Diagnostics> {
    let mut graph = Graph {
        project,
        topology: Topology::default(),
        services: Vec::new(),
        containers: FxHashMap::default(),
        edges: BTreeMap::new(),
        links: 0,
        errors: Vec::new(),
    };
    graph.add_services(&options.profiles)?;
    for id in graph.service_ids() {
        graph.add_dependencies(id)?;
        graph.add_privileges(id)?;
        graph.add_secrets(id)?;
    }
    graph.add_named_hosts()?;
    graph.add_mounts()?;
    graph.add_ports()?;
    graph.add_networks(options.networks)?;
    graph.add_declared(today)?;
    graph.add_implied();
    graph.finish()
}

pub(super) struct Graph<'a> {
    pub project: &'a Project,
    pub topology: Topology,
    /// The active services, which are the first nodes.
    services: Vec<&'a Service>,
    /// Those that have a `container_name`, by it.
    containers: FxHashMap<&'a str, NodeId>,
    /// The evidence for each edge, by its ends and whether it only reads.
    edges: BTreeMap<(NodeId, NodeId, bool), Vec<String>>,
    /// How many uses of one node by another have been found, repeats included.
    pub links: usize,
    errors: Vec<Diagnostic>,
}

impl<'a> Graph<'a> {
    fn add_services(&mut self, profiles: &[String]) -> Result<(), Diagnostics> {
        let (mut all_profiles, mut left_out, mut guessed) =
            (BTreeSet::new(), Vec::new(), Vec::new());
        for (name, service) in &self.project.services {
            let own =
                service.list("profiles").iter().map(Yaml::text).collect::<Result<Vec<_>, _>>()?;
            let is_active = |chosen: &String| chosen == "*" || own.contains(&chosen.as_str());
            all_profiles.extend(own.iter().copied());
            if !(own.is_empty() || profiles.is_empty() || profiles.iter().any(is_active)) {
                left_out.push(name.as_str());
                continue;
            }
            let declared = declared_kind(service)?;
            let kind = declared.unwrap_or(CLUES.kind(name, service.text("image")?, service));
            if declared.is_none() && kind == Kind::Agent {
                guessed.push(name.as_str());
            }
            let mut node = Node::new(name, kind);
            let limits = service.limits.iter();
            node.limits = limits.map(|(key, it)| ((*key).to_owned(), it.as_str().into())).collect();
            self.containers.insert(service.text("container_name")?, self.topology.insert(node));
            self.services.push(service);
        }
        self.check_profiles(profiles, &all_profiles);
        if let Some(names) = listed(left_out) {
            self.assume(format!("These services are in no active profile: {names}."));
        } else if let Some(names) = listed(all_profiles).filter(|_| profiles.is_empty()) {
            self.assume(format!("Every profile is active: {names}."));
        }
        if let Some(names) = listed(guessed) {
            self.assume(format!(
                "These are taken to be agents, by their names or models: {names}."
            ));
        } else if self.topology.nodes().iter().all(|node| node.kind != Kind::Agent) {
            self.assume(format!(
                "No service is an agent; `{ANNOTATION}: {{kind: agent}}` marks one."
            ));
        }
        Ok(())
    }

    /// Compose ignores a misspelt profile. Here that would hide services from an audit.
    fn check_profiles(&mut self, chosen: &[String], known: &BTreeSet<&str>) {
        let first = self.project.services.values().find_map(|it| it.list("profiles").first());
        let is_unknown =
            |name: &&String| !["", "*"].contains(&&name[..]) && !known.contains(&name[..]);
        if let Some((name, first)) = chosen.iter().find(is_unknown).zip(first) {
            self.errors.push(undefined("profile", name, &first.place, known.iter().copied()));
        }
    }

    fn add_dependencies(&mut self, id: NodeId) -> Result<(), Diagnostics> {
        let service = self.services[id.index()];
        for entry in service.named("depends_on") {
            let is_required = entry.value.get("required").map_or(Ok(true), Yaml::flag)?;
            let is_left_out = self.project.services.contains_key(&entry.key)
                && self.topology.find(&entry.key).is_none();
            if is_left_out && is_required {
                let message = format!("the service `{}` is in no active profile", entry.key);
                return Err(invalid(message, &entry.place));
            }
            if let Some(other) = self.container(&entry.key, &entry.place) {
                self.edge(id, other, Access::Write, "depends_on", &entry.place);
            }
        }
        for (key, prefix) in [("links", ""), ("external_links", "container:")] {
            for link in service.list(key) {
                let name = link.text()?.split(':').next().unwrap_or_default();
                if let Some(other) = self.container(&format!("{prefix}{name}"), &link.place) {
                    self.edge(id, other, Access::Write, key, &link.place);
                }
            }
        }
        for key in ["network_mode", "pid", "ipc"] {
            let Some(mode) = service.single(key) else { continue };
            let text = mode.text()?;
            let name =
                text.strip_prefix("service:").or(text.contains("container:").then_some(text));
            if let Some(other) = name.and_then(|name| self.container(name, &mode.place)) {
                let why = format!("{key} joins the two");
                self.edge(id, other, Access::Write, &why, &mode.place);
                self.edge(other, id, Access::Write, &why, &mode.place);
            }
        }
        for entry in service.named("models") {
            self.resource("models", &entry.key, &entry.place);
            let model = self.node(&format!("model:{}", entry.key), Kind::Api);
            self.edge(id, model, Access::Read, "models", &entry.place);
        }
        Ok(())
    }

    fn add_privileges(&mut self, id: NodeId) -> Result<(), Diagnostics> {
        let service = self.services[id.index()];
        for (key, why) in [
            ("privileged", "privileged"),
            ("use_api_socket", "use_api_socket gives it the Docker socket"),
        ] {
            if let Some(value) = service.single(key)
                && value.flag()?
            {
                self.control_host(id, why, &value.place);
            }
        }
        if let Some(pid) = service.single("pid")
            && pid.text()? == "host"
        {
            self.control_host(id, "pid: host", &pid.place);
        }
        for capability in service.list("cap_add") {
            let name = capability.text()?.to_lowercase();
            if CLUES.host.capabilities.has(name.trim_start_matches("cap_")) {
                self.control_host(
                    id,
                    &format!("cap_add {}", name.to_uppercase()),
                    &capability.place,
                );
            }
        }
        for device in service.list("devices") {
            let path = device.main("source")?.text()?.split(':').next().unwrap_or_default();
            if CLUES.host.devices.has_start_of(path) || path.trim_end_matches('/') == "/dev" {
                self.control_host(id, "has a disk or the memory as a device", &device.place);
            }
        }
        for rule in service.list("device_cgroup_rules") {
            if rule.text()?.starts_with(['a', 'b']) {
                self.control_host(id, "device_cgroup_rules gives it disks", &rule.place);
            }
        }
        for key in ["pre_start", "post_start", "pre_stop"] {
            for privileged in service.list(key).iter().filter_map(|hook| hook.get("privileged")) {
                if privileged.flag()? {
                    self.control_host(id, &format!("a privileged {key}"), &privileged.place);
                }
            }
        }
        Ok(())
    }

    fn add_secrets(&mut self, id: NodeId) -> Result<(), Diagnostics> {
        let service = self.services[id.index()];
        for item in service.list("secrets") {
            let name = item.main("source")?.text()?;
            self.resource("secrets", name, &item.place);
            let secret = self.node(&format!("secret:{name}"), Kind::Secret);
            self.edge(id, secret, Access::Read, "secrets", &item.place);
            self.permit(id, format!("secret:{name}"));
            if matches!(self.topology[id].kind, Kind::Datastore | Kind::Queue) {
                self.edge(secret, id, Access::Write, "the server has it too", &item.place);
            }
        }
        let held = service.environment.keys().filter(|name| CLUES.holds(name) == Holds::Secret);
        self.topology[id].permissions.extend(held.map(|name| format!("secret:{name}")));
        Ok(())
    }

    fn add_declared(&mut self, today: Date) -> Result<(), Diagnostics> {
        for (id, service) in self.each_service() {
            for declared in service.list(ANNOTATION) {
                // A kill path may go through the host though no service reaches it.
                let paths = declared.get("kill").map_or(Ok(&[][..]), Yaml::entries)?;
                if paths.iter().any(|it| it.value.text_of("via").is_ok_and(|via| via == "host")) {
                    self.host();
                }
                self.annotate(id, declared, today)?;
            }
        }
        Ok(())
    }

    /// An agent reads the stores that it may write, and the host holds every file of the project.
    fn add_implied(&mut self) {
        let kind = |id: NodeId| self.topology[id].kind;
        let is_read = |from, to| {
            kind(from) == Kind::Agent && matches!(kind(to), Kind::Datastore | Kind::Queue)
        };
        let written = self.edges.iter().filter(|((from, to, _), _)| is_read(*from, *to));
        let read: Vec<_> =
            written.map(|((from, to, _), why)| ((*from, *to, true), why.clone())).collect();
        let others = self.topology.ids().skip(self.services.len());
        let host = others.clone().find(|id| kind(*id) == Kind::Host);
        let files: Vec<_> =
            others.filter(|id| matches!(kind(*id), Kind::Datastore | Kind::Secret)).collect();
        self.edges.extend(read);
        let Some(host) = host else { return };
        for file in files {
            self.inferred_edge(host, file, Access::Write, "the host holds it".to_owned());
        }
    }

    fn finish(mut self) -> Result<Topology, Diagnostics> {
        if !self.errors.is_empty() {
            self.errors.sort_by_key(|it| (it.position.file.clone(), it.place.range.start));
            self.errors.dedup_by(|a, b| a.position == b.position);
            return Err(Diagnostics(self.errors));
        }
        self.topology.assumptions.extend(self.project.assumptions.iter().cloned());
        self.assume("Hosts named only in images, code or mounted files are not seen.".to_owned());
        for ((from, to, reads), evidence) in self.edges {
            let mut edge = Edge::new(from, to, if reads { Access::Read } else { Access::Write });
            edge.evidence = Some(evidence.join("; "));
            self.topology.connect(edge);
        }
        Ok(self.topology)
    }

    pub fn service_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.topology.ids().take(self.services.len())
    }

    pub fn service(&self, id: NodeId) -> Option<&'a Service> {
        self.services.get(id.index()).copied()
    }

    /// Each active service.
    pub fn each_service(&self) -> Vec<(NodeId, &'a Service)> {
        self.service_ids().zip(self.services.iter().copied()).collect()
    }

    /// The node of a service, if it is active, or of `container:NAME`.
    pub fn container(&mut self, name: &str, place: &SourceSpan) -> Option<NodeId> {
        let services = &self.project.services;
        if let Some(container) = name.strip_prefix("container:") {
            let own = self.containers.get(container).copied();
            return Some(own.unwrap_or_else(|| self.node(name, Kind::Service)));
        }
        if services.contains_key(name) {
            return self.topology.find(name);
        }
        if self.errors.len() < MOST_ERRORS {
            self.errors.push(undefined(
                "service",
                name,
                place,
                services.keys().map(String::as_str),
            ));
        }
        None
    }

    /// What the top-level `section` declares as `name`.
    pub fn resource(
        &mut self,
        section: &str,
        name: &str,
        place: &SourceSpan,
    ) -> Option<&'a Resource> {
        let resources = &self.project.resources;
        let found = resources.get(&(section.to_owned(), name.to_owned()));
        if found.is_none() && self.errors.len() < MOST_ERRORS {
            let known = resources.keys().filter(|key| key.0 == section).map(|key| key.1.as_str());
            self.errors.push(undefined(section.trim_end_matches('s'), name, place, known));
        }
        found
    }

    pub fn node(&mut self, name: &str, kind: Kind) -> NodeId {
        self.topology.insert(Node::new(name, kind))
    }

    /// A node of the surroundings, which gives way if a service has its name.
    pub fn outer_node(&mut self, name: &str, kind: Kind) -> NodeId {
        let prefix = if self.project.services.contains_key(name) { "docker:" } else { "" };
        self.node(&format!("{prefix}{name}"), kind)
    }

    pub fn edge(
        &mut self,
        from: NodeId,
        to: NodeId,
        access: Access,
        why: &str,
        place: &SourceSpan,
    ) {
        self.links += 1;
        self.inferred_edge(from, to, access, format!("{why} ({})", cited(place)));
    }

    pub fn check_size(&self, place: &SourceSpan) -> Result<(), Diagnostics> {
        if self.links > MOST_LINKS {
            return Err(invalid(format!("the project has over {MOST_LINKS} links"), place));
        }
        Ok(())
    }

    /// An edge that follows from no one line.
    pub fn inferred_edge(&mut self, from: NodeId, to: NodeId, access: Access, why: String) {
        if from != to {
            let evidence = self.edges.entry((from, to, access == Access::Read)).or_default();
            if evidence.len() < MOST_EVIDENCE && !evidence.contains(&why) {
                evidence.push(why);
            }
        }
    }

    pub fn control_host(&mut self, id: NodeId, why: &str, place: &SourceSpan) {
        let host = self.host();
        self.edge(id, host, Access::Write, why, place);
        self.permit(id, "host-root".to_owned());
    }

    /// Whoever controls the host controls every container on it.
    fn host(&mut self) -> NodeId {
        let count = self.topology.nodes().len();
        let host = self.outer_node("host", Kind::Host);
        if host.index() == count {
            for id in self.service_ids() {
                self.inferred_edge(host, id, Access::Write, "the host runs it".to_owned());
            }
        }
        host
    }

    fn permit(&mut self, id: NodeId, permission: String) {
        let permissions = &mut self.topology[id].permissions;
        if !permissions.contains(&permission) {
            permissions.push(permission);
        }
    }

    pub fn assume(&mut self, assumption: String) {
        self.topology.assumptions.push(assumption);
    }
}
