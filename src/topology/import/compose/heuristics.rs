//! Guesses what something is from its name: the kind of a service, what a variable holds, and
//! which paths and devices give control of the host.
//!
//! The word lists are in `heuristics.toml`, which explains each of them. The structs here mirror
//! its tables.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::topology::NodeKind;

#[expect(clippy::expect_used, reason = "the built-in file is read by every test of the importer")]
pub(super) static HEURISTICS: LazyLock<Heuristics> = LazyLock::new(|| {
    toml::from_str(include_str!("heuristics.toml")).expect("heuristics.toml is valid")
});

/// The contents of `heuristics.toml`.
#[derive(Deserialize)]
pub(super) struct Heuristics {
    images: ImageLists,
    agents: AgentLists,
    keys: KeyLists,
    pub host: HostLists,
}

/// Words in the names of images.
#[derive(Deserialize)]
struct ImageLists {
    datastore: NameList,
    queue: NameList,
    tool: NameList,
}

/// Signs that a service is an AI agent, or only an agent in another sense.
#[derive(Deserialize)]
struct AgentLists {
    names: NameList,
    other_senses: NameList,
    variables: NameList,
}

/// Parts of the names of variables and flags. There is one list for each [`ValueHint`].
#[derive(Deserialize)]
struct KeyLists {
    address: NameList,
    secret: NameList,
    word: NameList,
    inbound: NameList,
}

/// Names, paths and privileges that concern the machine that runs the containers.
#[derive(Deserialize)]
pub(super) struct HostLists {
    pub names: NameList,
    pub private_domains: NameList,
    pub sockets: NameList,
    pub socket_folders: NameList,
    pub system_paths: NameList,
    pub capabilities: NameList,
    pub devices: NameList,
    pub harmless: NameList,
}

/// What the name of a variable or flag says about its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueHint {
    /// The value is an address, as for `DB_HOST`.
    Address,
    /// The value is a secret, as for `DB_PASSWORD`.
    Secret,
    /// The value is a word that may only happen to be a service's name, as for `POSTGRES_DB`.
    Word,
    /// The value says who may call the service, not whom it calls, as for `CORS_ORIGIN`.
    Inbound,
    /// The name says nothing.
    Unknown,
}

impl Heuristics {
    /// Guesses the kind of a service from its name and image. `uses_model` says whether it is given
    /// a language model.
    pub fn guess_kind(&self, name: &str, image: &str, uses_model: bool) -> NodeKind {
        let name = name.to_lowercase();
        let image = image.to_lowercase();

        // An image that is built here, or named by an unset variable, leaves only the service's
        // name to go by.
        let image_name = match short_image_name(&image) {
            "" => &name,
            short_name => short_name,
        };

        let AgentLists { names: agent_names, other_senses, .. } = &self.agents;
        let is_named_agent = (agent_names.has_word_of(&name)
            || agent_names.has_word_of(image_name))
            && !other_senses.has_word_of(&name)
            && !other_senses.has_word_of(&image);
        let is_server_in = |list: &NameList| {
            list.has_word_of(image_name) && !self.images.tool.has_word_of(image_name)
        };

        // A well-known server may use a model too, such as a vector store, and is still no agent.
        if is_named_agent || (uses_model && image.is_empty()) {
            NodeKind::Agent
        } else if is_server_in(&self.images.datastore) {
            NodeKind::Datastore
        } else if is_server_in(&self.images.queue) {
            NodeKind::Queue
        } else if uses_model {
            NodeKind::Agent
        } else {
            NodeKind::Service
        }
    }

    /// Whether a variable or secret with this name gives a service a language model.
    pub fn is_model_variable(&self, name: &str) -> bool {
        self.agents.variables.has_substring_of(&to_snake_case(name))
    }

    /// Guesses what the variable or flag `key` holds.
    pub fn hint_for_key(&self, key: &str) -> ValueHint {
        let key = to_snake_case(key);
        let key = key.trim_end_matches(|c: char| !c.is_alphabetic());
        // In snake case, the common flag `-h HOST` is `_h`.
        let is_host_flag = key == "_h";

        if self.keys.secret.has_suffix_of(key) {
            ValueHint::Secret
        } else if self.keys.inbound.has_word_of(key) {
            ValueHint::Inbound
        } else if self.keys.address.has_suffix_of(key) || is_host_flag {
            ValueHint::Address
        } else if self.keys.word.has_suffix_of(key) {
            ValueHint::Word
        } else {
            ValueHint::Unknown
        }
    }
}

/// An image's name without its registry, owner and tag: `redis` for `docker.io/bitnami/redis:7`.
fn short_image_name(image: &str) -> &str {
    let last_segment = image.rsplit('/').next().unwrap_or_default();
    last_segment.split([':', '@']).next().unwrap_or_default()
}

fn to_snake_case(key: &str) -> String {
    key.to_lowercase().replace(['-', '.'], "_")
}

/// One list of `heuristics.toml`.
#[derive(Deserialize)]
pub(super) struct NameList(Vec<String>);

impl NameList {
    pub fn contains(&self, text: &str) -> bool {
        self.0.iter().any(|item| item == text)
    }

    /// Whether `text` starts with an item of the list.
    pub fn has_prefix_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.starts_with(item))
    }

    /// Whether `text` ends with an item of the list.
    pub fn has_suffix_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.ends_with(item))
    }

    /// Whether `path` is an item of the list, lies inside one, or holds one.
    pub fn overlaps(&self, path: &Path) -> bool {
        self.0.iter().any(|item| path.starts_with(item) || Path::new(item).starts_with(path))
    }

    /// Whether an item of the list occurs anywhere in `text`.
    fn has_substring_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.contains(item))
    }

    /// Whether an item of the list occurs in `text` with no letter or digit on either side.
    fn has_word_of(&self, text: &str) -> bool {
        let is_whole_word = |(start, word): (usize, &str)| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[start + word.len()..].starts_with(char::is_alphanumeric)
        };
        self.0.iter().any(|item| text.match_indices(item.as_str()).any(is_whole_word))
    }
}
