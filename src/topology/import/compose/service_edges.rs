//! The edges that a service's settings give outright: to the services that it depends on, to the
//! host if it is privileged, and to its secrets.

use super::builder::TopologyBuilder;
use super::error::bad_value;
use super::heuristics::{HEURISTICS, ValueHint};
use super::service::ComposeService;
use super::yaml::Yaml;
use crate::base::diagnostic::Diagnostics;
use crate::topology::{Access, NodeId, NodeKind};

impl TopologyBuilder<'_> {
    /// Adds edges to the services, containers and models that `service` names.
    pub(super) fn add_dependency_edges(
        &mut self,
        id: NodeId,
        service: &ComposeService,
    ) -> Result<(), Diagnostics> {
        for entry in service.entries("depends_on") {
            let name = &entry.key;
            let is_required = entry.value.get("required").map_or(Ok(true), Yaml::boolean)?;
            let is_inactive =
                self.project.services.contains_key(name) && self.topology.find(name).is_none();
            if is_inactive && is_required {
                let message = format!("the service `{name}` is in no active profile");
                return Err(bad_value(message, &entry.key_span));
            }
            if let Some(other) = self.resolve_container(name, &entry.key_span) {
                self.add_edge(id, other, Access::Write, "depends_on", &entry.key_span);
            }
        }

        // A link is `NAME` or `NAME:ALIAS`.
        for (key, prefix) in [("links", ""), ("external_links", "container:")] {
            for link in service.list(key) {
                let name = link.text()?.split(':').next().unwrap_or_default();
                if let Some(other) = self.resolve_container(&format!("{prefix}{name}"), &link.span)
                {
                    self.add_edge(id, other, Access::Write, key, &link.span);
                }
            }
        }

        // Two containers that share a namespace can each act on the other.
        for key in ["network_mode", "pid", "ipc"] {
            if let Some(mode) = service.value(key)
                && let Some(name) = namespace_owner(mode.text()?)
                && let Some(other) = self.resolve_container(name, &mode.span)
            {
                let reason = format!("{key} joins the two");
                self.add_edge(id, other, Access::Write, &reason, &mode.span);
                self.add_edge(other, id, Access::Write, &reason, &mode.span);
            }
        }

        for entry in service.entries("models") {
            self.resolve_resource("models", &entry.key, &entry.key_span);
            let model = self.ensure_node(&format!("model:{}", entry.key), NodeKind::Api);
            self.add_edge(id, model, Access::Read, "models", &entry.key_span);
        }
        Ok(())
    }

    /// Adds an edge to the host for each setting that lets `service` break out of its container.
    pub(super) fn add_privilege_edges(
        &mut self,
        id: NodeId,
        service: &ComposeService,
    ) -> Result<(), Diagnostics> {
        let mut grant = |reason: &str, setting: &Yaml| {
            self.grant_host_control(id, reason, &setting.span);
        };

        for (key, reason) in [
            ("privileged", "privileged"),
            ("use_api_socket", "use_api_socket gives it the Docker socket"),
        ] {
            if let Some(flag) = service.value(key)
                && flag.boolean()?
            {
                grant(reason, flag);
            }
        }
        if let Some(pid) = service.value("pid")
            && pid.text()? == "host"
        {
            grant("pid: host", pid);
        }

        for capability in service.list("cap_add") {
            let name = capability.text()?.to_lowercase();
            if HEURISTICS.host.capabilities.contains(name.trim_start_matches("cap_")) {
                grant(&format!("cap_add {}", name.to_uppercase()), capability);
            }
        }

        for device in service.list("devices") {
            let path =
                device.short_form_or("source")?.text()?.split(':').next().unwrap_or_default();
            if HEURISTICS.host.devices.has_prefix_of(path) || path.trim_end_matches('/') == "/dev" {
                grant("has a disk or the memory as a device", device);
            }
        }
        // A rule starts with its type of device: `a` for all, `b` for block, `c` for character.
        for rule in service.list("device_cgroup_rules") {
            if rule.text()?.starts_with(['a', 'b']) {
                grant("device_cgroup_rules gives it disks", rule);
            }
        }

        for key in ["pre_start", "post_start", "pre_stop"] {
            for privileged in service.list(key).iter().filter_map(|hook| hook.get("privileged")) {
                if privileged.boolean()? {
                    grant(&format!("a privileged {key}"), privileged);
                }
            }
        }
        Ok(())
    }

    /// Adds edges to the `secrets` of `service`. Those secrets, and its variables that are named
    /// like secrets, also become its permissions.
    pub(super) fn add_secret_edges(
        &mut self,
        id: NodeId,
        service: &ComposeService,
    ) -> Result<(), Diagnostics> {
        for item in service.list("secrets") {
            let name = item.short_form_or("source")?.text()?;
            self.resolve_resource("secrets", name, &item.span);
            let secret = self.ensure_node(&format!("secret:{name}"), NodeKind::Secret);
            self.add_edge(id, secret, Access::Read, "secrets", &item.span);
            self.add_permission(id, format!("secret:{name}"));

            // A secret that a datastore or queue is given is most likely the password to it.
            if matches!(self.topology[id].kind, NodeKind::Datastore | NodeKind::Queue) {
                self.add_edge(secret, id, Access::Write, "the server has it too", &item.span);
            }
        }

        for name in service.environment.keys() {
            if HEURISTICS.hint_for_key(name) == ValueHint::Secret {
                self.topology[id].permissions.push(format!("secret:{name}"));
            }
        }
        Ok(())
    }
}

/// The container whose namespace a mode such as `service:db` or `container:db` joins, in the form
/// that [`TopologyBuilder::resolve_container`] takes.
fn namespace_owner(mode: &str) -> Option<&str> {
    match mode.strip_prefix("service:") {
        Some(service_name) => Some(service_name),
        None if mode.contains("container:") => Some(mode),
        None => None,
    }
}
