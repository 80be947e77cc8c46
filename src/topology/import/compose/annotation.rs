//! Reads `x-opgate`, under which a service's author declares what Compose has no key for: the
//! node's kind, tags, permissions, limits, policy and kill paths.

use jiff::civil::Date;

use super::builder::TopologyBuilder;
use super::error::{bad_value, undefined_name};
use super::service::{ANNOTATION_KEY, ComposeService};
use super::yaml::{Yaml, YamlEntry};
use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::topology::{KillLevel, KillPath, Node, NodeId, NodeKind};

const NODE_KEYS: [&str; 7] =
    ["kind", "tags", "permissions", "limits", "external", "policy", "kill"];
const KILL_PATH_KEYS: [&str; 4] = ["op", "how", "via", "tested"];

/// The kind that a service declares. It is read before the other keys, since edges depend on it.
pub(super) fn declared_kind(service: &ComposeService) -> Result<Option<NodeKind>, Diagnostics> {
    let mut latest_first = service.list(ANNOTATION_KEY).iter().rev();
    let Some(kind) = latest_first.find_map(|annotation| annotation.get("kind")) else {
        return Ok(None);
    };
    parse_keyword(kind.text()?, &kind.span, &NodeKind::ALL, NodeKind::name).map(Some)
}

impl TopologyBuilder<'_> {
    /// Applies the annotations of every service, in the order of their files.
    pub(super) fn apply_annotations(&mut self, today: Date) -> Result<(), Diagnostics> {
        for (id, service) in self.services() {
            for annotation in service.list(ANNOTATION_KEY) {
                // A kill path may go via the host even though no service reaches the host.
                let kill_paths = annotation.get("kill").map_or(Ok(&[][..]), Yaml::entries)?;
                let goes_via_host =
                    |path: &YamlEntry| path.value.text_of("via").is_ok_and(|via| via == "host");
                if kill_paths.iter().any(goes_via_host) {
                    self.ensure_host();
                }
                self.apply_annotation(id, annotation, today)?;
            }
        }
        Ok(())
    }

    /// Adds one file's annotation to what earlier files declared for the node `id`.
    fn apply_annotation(
        &mut self,
        id: NodeId,
        annotation: &Yaml,
        today: Date,
    ) -> Result<(), Diagnostics> {
        for YamlEntry { key, key_span, value } in annotation.entries()? {
            let node = &mut self.topology[id];
            match key.as_str() {
                "kind" => {}
                "tags" => node.tags.extend(non_blank_texts(value)?),
                "permissions" => node.permissions.extend(non_blank_texts(value)?),
                "limits" => {
                    for limit in value.entries()? {
                        node.limits.insert(limit.key.clone(), limit.value.text()?.into());
                    }
                }
                "external" => node.external = value.boolean()?,
                "policy" => node.policy = Some(non_blank_text(value)?),
                "kill" => self.merge_kill_paths(id, value, today)?,
                _ => return Err(not_one_of(key, key_span, &NODE_KEYS)),
            }
        }
        Ok(())
    }

    /// Adds the paths under `kill`. Each replaces an earlier path of the same level.
    fn merge_kill_paths(
        &mut self,
        id: NodeId,
        kill: &Yaml,
        today: Date,
    ) -> Result<(), Diagnostics> {
        let mut paths = Vec::new();
        for entry in kill.entries()? {
            paths.push(self.read_kill_path(entry, today)?);
        }

        // The sort is stable, so the first path of each level is the new one.
        paths.append(&mut self.topology[id].kill);
        paths.sort_by_key(|path| path.level);
        paths.dedup_by_key(|path| path.level);
        self.topology[id].kill = paths;
        Ok(())
    }

    fn read_kill_path(&self, entry: &YamlEntry, today: Date) -> Result<KillPath, Diagnostics> {
        let level = parse_keyword(&entry.key, &entry.key_span, &KillLevel::ALL, KillLevel::name)?;
        let mut path = KillPath::new(level);
        for YamlEntry { key, key_span, value } in entry.value.entries()? {
            match key.as_str() {
                "op" => path.op = Some(non_blank_text(value)?),
                "how" => path.how = Some(non_blank_text(value)?),
                "via" => path.via = Some(self.resolve_node(value)?),
                "tested" => path.tested = Some(past_date(value, today)?),
                _ => return Err(not_one_of(key, key_span, &KILL_PATH_KEYS)),
            }
        }

        if path.op.is_none() && path.how.is_none() {
            return Err(bad_value("a kill path needs `op` or `how`", &entry.key_span));
        }
        Ok(path)
    }

    fn resolve_node(&self, value: &Yaml) -> Result<NodeId, Diagnostics> {
        let name = value.text()?;
        self.topology.find(name).ok_or_else(|| {
            let known = self.topology.nodes().iter().map(Node::name);
            undefined_name("node", name, &value.span, known).into()
        })
    }
}

fn past_date(value: &Yaml, today: Date) -> Result<Date, Diagnostics> {
    match value.text()?.parse::<Date>() {
        Ok(date) if date <= today => Ok(date),
        _ => Err(bad_value("expected a day that has come, as YYYY-MM-DD", &value.span)),
    }
}

fn non_blank_text(value: &Yaml) -> Result<String, Diagnostics> {
    match value.text()?.trim() {
        "" => Err(bad_value("this can't be blank", &value.span)),
        text => Ok(text.to_owned()),
    }
}

fn non_blank_texts(list: &Yaml) -> Result<Vec<String>, Diagnostics> {
    list.items().iter().map(non_blank_text).collect()
}

/// Finds the one of `choices` whose name is `text`, in any letter case.
fn parse_keyword<T: Copy>(
    text: &str,
    span: &SourceSpan,
    choices: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<T, Diagnostics> {
    let found = choices.iter().copied().find(|&choice| name_of(choice).eq_ignore_ascii_case(text));
    found.ok_or_else(|| {
        let names: Vec<_> = choices.iter().copied().map(name_of).collect();
        not_one_of(text, span, &names)
    })
}

fn not_one_of(text: &str, span: &SourceSpan, known: &[&str]) -> Diagnostics {
    let message = format!("`{text}` is not one of {}", known.join(", "));
    let mut error = Diagnostic::error("unknown-key", message, span.clone());
    error.suggest(text, known.iter().copied());
    error.into()
}
