//! The settings of a service that bear on its reach, and how a later file changes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::load::join;
use super::mounts::Mount;
use super::variables::Variables;
use super::yaml::{Entry, Layering, Value, Yaml};
use crate::base::diagnostic::{Diagnostics, SourceSpan};

/// Keys with one value, which a later file replaces.
const SINGLE: [&str; 11] = [
    "image",
    "container_name",
    "hostname",
    "network_mode",
    "pid",
    "ipc",
    "privileged",
    "use_api_socket",
    "provider",
    "command",
    "entrypoint",
];
/// Keys to which a later file adds: lists, and mappings that are kept a layer an item.
const LISTS: [&str; 15] = [
    "profiles",
    "ports",
    "links",
    "external_links",
    "volumes_from",
    "cap_add",
    "devices",
    "device_cgroup_rules",
    "secrets",
    "configs",
    "healthcheck",
    "pre_start",
    "post_start",
    "pre_stop",
    ANNOTATION,
];
pub(super) const ANNOTATION: &str = "x-opgate";
/// Keys with names, as a list or as a mapping, which merge by name.
const NAMED: [&str; 4] = ["depends_on", "networks", "models", "extra_hosts"];
/// The other keys of the Compose specification.
const OTHERS: &str = "\
    annotations attach blkio_config build cap_drop cgroup cgroup_parent cpu_count cpu_percent \
    cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares cpus cpuset credential_spec \
    deploy develop dns dns_opt dns_search domainname env_file environment \
    expose extends gpus group_add init isolation label_file labels logging mac_address mem_limit \
    mem_reservation mem_swappiness memswap_limit oom_kill_disable oom_score_adj pids_limit \
    platform pull_policy pull_refresh_after read_only restart runtime scale \
    security_opt shm_size stdin_open stop_grace_period stop_signal storage_opt sysctls tmpfs tty \
    ulimits user userns_mode uts volume_driver volumes working_dir";

#[derive(Default)]
pub(super) struct Service {
    values: BTreeMap<String, Vec<Yaml>>,
    named: BTreeMap<String, BTreeMap<String, Entry>>,
    pub environment: BTreeMap<String, Setting>,
    /// The variables that it takes, by name alone, from `variables`.
    pub inherited: BTreeMap<String, SourceSpan>,
    pub variables: Rc<Variables>,
    pub env_files: Vec<EnvFile>,
    /// By their paths in the container.
    pub mounts: BTreeMap<String, Mount>,
    pub limits: BTreeMap<&'static str, String>,
}

#[derive(Clone)]
pub(super) struct Setting {
    pub text: String,
    pub place: SourceSpan,
}

pub(super) struct EnvFile {
    pub path: PathBuf,
    /// Whether `$` and quotes stand for themselves.
    pub raw: bool,
    pub place: SourceSpan,
}

pub(super) fn known_keys() -> Vec<&'static str> {
    let read = SINGLE.into_iter().chain(LISTS).chain(NAMED);
    read.chain(OTHERS.split(' ')).collect()
}

impl Service {
    /// Lays one key over what the service has so far, and says whether the key is known.
    pub fn apply(
        &mut self,
        entry: &Entry,
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<bool, Diagnostics> {
        let (key, value) = (entry.key.as_str(), &entry.value);
        if value.layering != Layering::Merge {
            self.clear(key);
        }
        if value.layering == Layering::Reset {
            return Ok(true);
        }
        match key {
            "environment" => self.set_environment(value, variables)?,
            "env_file" => {
                self.variables = Rc::clone(variables);
                for file in value.items() {
                    let path = join(folder, file.main("path")?.text()?);
                    let raw = file.text_of("format")? == "raw";
                    self.env_files.push(EnvFile { path, raw, place: file.place.clone() });
                }
            }
            "volumes" => {
                for item in value.items() {
                    let mount = Mount::read(item, folder)?;
                    self.mounts.insert(mount.target.clone(), mount);
                }
            }
            "mem_limit" => self.limit("memory", Some(value))?,
            "cpus" => self.limit("cpu", Some(value))?,
            "deploy" => {
                let limits = value.get("resources").and_then(|it| it.get("limits"));
                self.limit("memory", limits.and_then(|it| it.get("memory")))?;
                self.limit("cpu", limits.and_then(|it| it.get("cpus")))?;
            }
            _ if SINGLE.contains(&key) => {
                self.values.insert(key.to_owned(), vec![value.clone()]);
            }
            _ if LISTS.contains(&key) => {
                self.values.entry(key.to_owned()).or_default().extend_from_slice(value.items());
            }
            _ if NAMED.contains(&key) => {
                let named = self.named.entry(key.to_owned()).or_default();
                for mut entry in value.pairs()? {
                    match (entry.value.layering, named.remove(&entry.key)) {
                        (Layering::Reset, _) => continue,
                        (Layering::Merge, Some(earlier)) => entry.value.lay_over(earlier.value),
                        _ => {}
                    }
                    named.insert(entry.key.clone(), entry);
                }
            }
            _ => return Ok(OTHERS.split(' ').any(|other| other == key)),
        }
        Ok(true)
    }

    pub fn single(&self, key: &str) -> Option<&Yaml> {
        self.list(key).last()
    }

    pub fn text(&self, key: &str) -> Result<&str, Diagnostics> {
        self.single(key).map_or(Ok(""), Yaml::text)
    }

    pub fn list(&self, key: &str) -> &[Yaml] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn named(&self, key: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.named.get(key).into_iter().flat_map(BTreeMap::values)
    }

    fn clear(&mut self, key: &str) {
        self.values.remove(key);
        self.named.remove(key);
        match key {
            "environment" => (self.environment, self.inherited) = Default::default(),
            "env_file" => self.env_files.clear(),
            "volumes" => self.mounts.clear(),
            "mem_limit" => _ = self.limits.remove("memory"),
            "cpus" => _ = self.limits.remove("cpu"),
            "deploy" => self.limits.clear(),
            _ => {}
        }
    }

    fn set_environment(&mut self, to: &Yaml, variables: &Rc<Variables>) -> Result<(), Diagnostics> {
        self.variables = Rc::clone(variables);
        for Entry { mut key, place, mut value } in to.pairs()? {
            // In a list, `NAME: value` is a common slip, and would pass a value off as a name.
            let is_bare = matches!(value.value, Value::Null);
            if let Some(end) = key.find(|c: char| c.is_whitespace() || (is_bare && c == ':')) {
                value.value = Value::Text(format!("{} {}", key.split_off(end), value.text()?));
                key.truncate(key.trim_end_matches(':').len());
            }
            self.environment.remove(&key);
            self.inherited.remove(&key);
            match value.value {
                _ if value.layering == Layering::Reset => {}
                Value::Null => _ = self.inherited.insert(key, place),
                _ => _ = self.environment.insert(key, Setting::of(&value)?),
            }
        }
        Ok(())
    }

    fn limit(&mut self, name: &'static str, value: Option<&Yaml>) -> Result<(), Diagnostics> {
        let Some(value) = value else { return Ok(()) };
        let amount = value.text()?;
        // To Docker, zero and -1 mean unlimited.
        if amount.starts_with('-') || !amount.contains(|c| matches!(c, '1'..='9')) {
            self.limits.remove(name);
        } else {
            self.limits.insert(name, amount.to_owned());
        }
        Ok(())
    }
}

impl Setting {
    pub fn of(value: &Yaml) -> Result<Self, Diagnostics> {
        Ok(Self { text: value.text()?.to_owned(), place: value.place.clone() })
    }

    /// Every text in a tree, as one line.
    pub fn flattened(value: &Yaml) -> Self {
        let text = match &value.value {
            Value::Null => Vec::new(),
            Value::Text(text) => vec![text.clone()],
            Value::List(items) => items.iter().map(|it| Self::flattened(it).text).collect(),
            Value::Map(entries) => {
                entries.iter().map(|it| Self::flattened(&it.value).text).collect()
            }
        };
        Self { text: text.join(" "), place: value.place.clone() }
    }
}
