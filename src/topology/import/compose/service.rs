//! The settings of a service that bear on its reach, and how a later file changes them.
//!
//! Compose merges each key in one of three ways: a later value replaces the earlier one, is
//! appended to it, or is merged with it by name. The three lists of keys below say which.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::mount::Mount;
use super::paths::join_normalized;
use super::variables::Variables;
use super::yaml::{MergeMode, Yaml, YamlEntry, YamlValue};
use crate::base::diagnostic::{Diagnostics, SourceSpan};

/// The key under which a service's author declares what Compose has no key for.
pub(super) const ANNOTATION_KEY: &str = "x-opgate";

/// The keys with one value, which a later file replaces.
const REPLACED_KEYS: [&str; 11] = [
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

/// The keys to which a later file appends. A mapping, such as `healthcheck`, is kept as a list with
/// one item for each file that gives it.
const APPENDED_KEYS: [&str; 15] = [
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
    ANNOTATION_KEY,
];

/// The keys that hold names, as a list or as a mapping, and that merge by name.
const MERGED_BY_NAME_KEYS: [&str; 4] = ["depends_on", "networks", "models", "extra_hosts"];

/// The other keys of the Compose specification, separated by spaces. [`ComposeService::apply`]
/// treats a few of them specially, and ignores the rest.
const OTHER_KEYS: &str = "\
    annotations attach blkio_config build cap_drop cgroup cgroup_parent cpu_count cpu_percent \
    cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares cpus cpuset credential_spec \
    deploy develop dns dns_opt dns_search domainname env_file environment \
    expose extends gpus group_add init isolation label_file labels logging mac_address mem_limit \
    mem_reservation mem_swappiness memswap_limit oom_kill_disable oom_score_adj pids_limit \
    platform pull_policy pull_refresh_after read_only restart runtime scale \
    security_opt shm_size stdin_open stop_grace_period stop_signal storage_opt sysctls tmpfs tty \
    ulimits user userns_mode uts volume_driver volumes working_dir";

/// One service, as the files so far define it.
#[derive(Default)]
pub(super) struct ComposeService {
    /// The values of the replaced keys and the appended keys.
    values: BTreeMap<String, Vec<Yaml>>,
    /// The entries of the keys that merge by name, by key and then by name.
    named_entries: BTreeMap<String, BTreeMap<String, YamlEntry>>,
    /// The container's environment variables. Once the project is loaded, this includes those of
    /// `inherited_variables` and `env_files`.
    pub environment: BTreeMap<String, SpannedText>,
    /// The variables that `environment` lists by name alone, to take their values from outside.
    pub inherited_variables: BTreeMap<String, SourceSpan>,
    /// The variables in force in the last file that gave the service `environment` or `env_file`.
    pub outer_variables: Rc<Variables>,
    pub env_files: Vec<ServiceEnvFile>,
    /// The items of `volumes`, by their paths in the container.
    pub mounts: BTreeMap<String, Mount>,
    /// The limits on `memory` and `cpu`.
    pub limits: BTreeMap<&'static str, String>,
}

/// A piece of text, and where it was written.
#[derive(Clone)]
pub(super) struct SpannedText {
    pub text: String,
    pub span: SourceSpan,
}

/// An item of a service's `env_file`.
pub(super) struct ServiceEnvFile {
    pub path: PathBuf,
    /// Whether `$` and quotes in the file stand for themselves.
    pub is_raw: bool,
    pub span: SourceSpan,
}

/// Every key that a service may have.
pub(super) fn service_keys() -> impl Iterator<Item = &'static str> {
    let merged_keys = REPLACED_KEYS.into_iter().chain(APPENDED_KEYS).chain(MERGED_BY_NAME_KEYS);
    merged_keys.chain(OTHER_KEYS.split(' '))
}

impl ComposeService {
    /// Merges one key of a file into the service. `folder` is where the file's relative paths
    /// start, and `variables` are those in force in the file.
    pub fn apply(
        &mut self,
        entry: &YamlEntry,
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<(), Diagnostics> {
        let key = entry.key.as_str();
        let value = &entry.value;
        if value.merge_mode != MergeMode::Merge {
            self.clear(key);
        }
        if value.merge_mode == MergeMode::Reset {
            return Ok(());
        }

        match key {
            "environment" => {
                self.outer_variables = Rc::clone(variables);
                self.merge_environment(value)?;
            }
            "env_file" => {
                self.outer_variables = Rc::clone(variables);
                for item in value.items() {
                    let path = join_normalized(folder, item.short_form_or("path")?.text()?);
                    let is_raw = item.text_of("format")? == "raw";
                    self.env_files.push(ServiceEnvFile { path, is_raw, span: item.span.clone() });
                }
            }
            "volumes" => {
                for item in value.items() {
                    let mount = Mount::parse(item, folder)?;
                    self.mounts.insert(mount.target.clone(), mount);
                }
            }
            "mem_limit" => self.set_limit("memory", value)?,
            "cpus" => self.set_limit("cpu", value)?,
            "deploy" => self.set_deploy_limits(value)?,
            _ if REPLACED_KEYS.contains(&key) => {
                self.values.insert(key.to_owned(), vec![value.clone()]);
            }
            _ if APPENDED_KEYS.contains(&key) => {
                self.values.entry(key.to_owned()).or_default().extend_from_slice(value.items());
            }
            _ if MERGED_BY_NAME_KEYS.contains(&key) => self.merge_by_name(key, value)?,
            _ => {}
        }
        Ok(())
    }

    /// The value of one of the [`REPLACED_KEYS`].
    pub fn value(&self, key: &str) -> Option<&Yaml> {
        self.list(key).last()
    }

    /// The text of one of the [`REPLACED_KEYS`], or the empty string if it is not given.
    pub fn text(&self, key: &str) -> Result<&str, Diagnostics> {
        self.value(key).map_or(Ok(""), Yaml::text)
    }

    /// The items of one of the [`APPENDED_KEYS`]. A replaced key gives a list of at most one.
    pub fn list(&self, key: &str) -> &[Yaml] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    /// The entries of one of the [`MERGED_BY_NAME_KEYS`], sorted by name.
    pub fn entries(&self, key: &str) -> impl Iterator<Item = &YamlEntry> + use<'_> {
        self.named_entries.get(key).into_iter().flat_map(BTreeMap::values)
    }

    /// Forgets what earlier files gave for `key`.
    fn clear(&mut self, key: &str) {
        self.values.remove(key);
        self.named_entries.remove(key);
        match key {
            "environment" => {
                self.environment.clear();
                self.inherited_variables.clear();
            }
            "env_file" => self.env_files.clear(),
            "volumes" => self.mounts.clear(),
            "mem_limit" => {
                self.limits.remove("memory");
            }
            "cpus" => {
                self.limits.remove("cpu");
            }
            "deploy" => self.limits.clear(),
            _ => {}
        }
    }

    fn merge_by_name(&mut self, key: &str, value: &Yaml) -> Result<(), Diagnostics> {
        let entries = self.named_entries.entry(key.to_owned()).or_default();
        for mut entry in value.entries_of_map_or_list()? {
            let earlier = entries.remove(&entry.key);
            match (entry.value.merge_mode, earlier) {
                (MergeMode::Reset, _) => continue,
                (MergeMode::Merge, Some(earlier)) => entry.value.merge_earlier(earlier.value),
                _ => {}
            }
            entries.insert(entry.key.clone(), entry);
        }
        Ok(())
    }

    fn merge_environment(&mut self, environment: &Yaml) -> Result<(), Diagnostics> {
        for mut entry in environment.entries_of_map_or_list()? {
            move_value_out_of_name(&mut entry)?;
            let YamlEntry { key: name, key_span, value } = entry;

            self.environment.remove(&name);
            self.inherited_variables.remove(&name);
            if value.merge_mode == MergeMode::Reset {
                continue;
            }
            if matches!(value.value, YamlValue::Null) {
                self.inherited_variables.insert(name, key_span);
            } else {
                self.environment.insert(name, SpannedText::from_scalar(&value)?);
            }
        }
        Ok(())
    }

    fn set_deploy_limits(&mut self, deploy: &Yaml) -> Result<(), Diagnostics> {
        let Some(limits) = deploy.get("resources").and_then(|resources| resources.get("limits"))
        else {
            return Ok(());
        };
        if let Some(memory) = limits.get("memory") {
            self.set_limit("memory", memory)?;
        }
        if let Some(cpus) = limits.get("cpus") {
            self.set_limit("cpu", cpus)?;
        }
        Ok(())
    }

    fn set_limit(&mut self, name: &'static str, value: &Yaml) -> Result<(), Diagnostics> {
        let amount = value.text()?;
        // To Docker, zero and -1 mean unlimited.
        let is_unlimited = amount.starts_with('-') || !amount.contains(|c| matches!(c, '1'..='9'));
        if is_unlimited {
            self.limits.remove(name);
        } else {
            self.limits.insert(name, amount.to_owned());
        }
        Ok(())
    }
}

/// Repairs a variable whose name has swallowed its value.
///
/// In a list, `NAME: value` is a common mistake for `NAME=value`, and makes the whole item a name.
/// Names are copied into the topology, so the value, which may be a secret, is moved out of it.
fn move_value_out_of_name(entry: &mut YamlEntry) -> Result<(), Diagnostics> {
    let has_no_value = matches!(entry.value.value, YamlValue::Null);
    let ends_name = |c: char| c.is_whitespace() || (has_no_value && c == ':');
    let Some(name_end) = entry.key.find(ends_name) else { return Ok(()) };

    let swallowed = entry.key.split_off(name_end);
    entry.value.value = YamlValue::Text(format!("{swallowed} {}", entry.value.text()?));
    entry.key.truncate(entry.key.trim_end_matches(':').len());
    Ok(())
}

impl SpannedText {
    pub fn from_scalar(value: &Yaml) -> Result<Self, Diagnostics> {
        Ok(Self { text: value.text()?.to_owned(), span: value.span.clone() })
    }
}
