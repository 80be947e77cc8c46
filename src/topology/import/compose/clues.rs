//! Guesses from names, by the lists of `clues.toml`, which explains each of them.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::service::Service;
use crate::topology::Kind;

#[expect(clippy::expect_used, reason = "the built-in file is read by every test of the importer")]
pub(super) static CLUES: LazyLock<Clues> =
    LazyLock::new(|| toml::from_str(include_str!("clues.toml")).expect("the clues are valid"));

#[derive(Deserialize)]
pub(super) struct Clues {
    images: Images,
    agents: Agents,
    keys: Keys,
    pub host: Host,
}

#[derive(Deserialize)]
struct Images {
    datastore: List,
    queue: List,
    tool: List,
}

#[derive(Deserialize)]
struct Agents {
    names: List,
    other_senses: List,
    variables: List,
}

#[derive(Deserialize)]
struct Keys {
    address: List,
    secret: List,
    word: List,
    inbound: List,
}

#[derive(Deserialize)]
pub(super) struct Host {
    pub names: List,
    pub private_domains: List,
    pub sockets: List,
    pub socket_folders: List,
    pub system_paths: List,
    pub capabilities: List,
    pub devices: List,
    pub harmless: List,
}

#[derive(Deserialize)]
pub(super) struct List(Vec<String>);

/// What the name of a variable or flag says of its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Address,
    Secret,
    Word,
    Inbound,
    Anything,
}

impl Clues {
    pub fn kind(&self, name: &str, image: &str, service: &Service) -> Kind {
        let (name, image) = (name.to_lowercase(), image.to_lowercase());
        let short = image.rsplit('/').next().and_then(|it| it.split([':', '@']).next());
        let short = short.unwrap_or_default();
        // An image that is built here, or named by an unset variable, leaves only the name to go by.
        let short = if short.is_empty() { &name } else { short };
        let is_server =
            |list: &List| list.has_word_of(short) && !self.images.tool.has_word_of(short);
        let Agents { names, other_senses, variables } = &self.agents;
        let is_named_agent = (names.has_word_of(&name) || names.has_word_of(short))
            && !other_senses.has_word_of(&name)
            && !other_senses.has_word_of(&image);
        let secrets = service.list("secrets").iter();
        let secrets = secrets.filter_map(|it| it.main("source").ok()?.text().ok());
        let mut held = service.environment.keys().map(String::as_str).chain(secrets);
        let has_model = service.named("models").next().is_some()
            || held.any(|key| variables.has_part_of(&snake_case(key)));
        if is_named_agent || (has_model && image.is_empty()) {
            Kind::Agent
        } else if is_server(&self.images.datastore) {
            Kind::Datastore
        } else if is_server(&self.images.queue) {
            Kind::Queue
        } else if has_model {
            Kind::Agent
        } else {
            Kind::Service
        }
    }

    pub fn holds(&self, key: &str) -> Holds {
        let key = snake_case(key);
        let key = key.trim_end_matches(|c: char| !c.is_alphabetic());
        match &self.keys {
            keys if keys.secret.has_end_of(key) => Holds::Secret,
            keys if keys.inbound.has_word_of(key) => Holds::Inbound,
            keys if keys.address.has_end_of(key) || key == "_h" => Holds::Address,
            keys if keys.word.has_end_of(key) => Holds::Word,
            _ => Holds::Anything,
        }
    }
}

fn snake_case(key: &str) -> String {
    key.to_lowercase().replace(['-', '.'], "_")
}

impl List {
    pub fn has(&self, text: &str) -> bool {
        self.0.iter().any(|item| item == text)
    }

    pub fn has_start_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.starts_with(item))
    }

    pub fn has_end_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.ends_with(item))
    }

    fn has_part_of(&self, text: &str) -> bool {
        self.0.iter().any(|item| text.contains(item))
    }

    /// Whether `path` is one of these, lies in one, or holds one.
    pub fn overlaps(&self, path: &Path) -> bool {
        self.0.iter().any(|item| path.starts_with(item) || Path::new(item).starts_with(path))
    }

    fn has_word_of(&self, text: &str) -> bool {
        let is_whole = |(at, word): (usize, &str)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + word.len()..].starts_with(char::is_alphanumeric)
        };
        self.0.iter().any(|item| text.match_indices(item.as_str()).any(is_whole))
    }
}
