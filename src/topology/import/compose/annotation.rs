//! `x-opgate`: what a service's author declares, where Compose has no word for it.

use jiff::civil::Date;

use super::graph::Graph;
use super::load::undefined;
use super::service::{ANNOTATION, Service};
use super::yaml::{Entry, Yaml, invalid};
use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan};
use crate::topology::{KillPath, Kind, Level, NodeId};

/// The kind that a service declares. It is read first, since edges depend on it.
pub(super) fn declared_kind(service: &Service) -> Result<Option<Kind>, Diagnostics> {
    let declared = service.list(ANNOTATION).iter().rev().find_map(|layer| layer.get("kind"));
    declared.map(|kind| one_of(&Kind::ALL, Kind::name, kind.text()?, &kind.place)).transpose()
}

impl Graph<'_> {
    /// Lays one file's declarations over those of the files before it.
    pub(super) fn annotate(
        &mut self,
        id: NodeId,
        with: &Yaml,
        today: Date,
    ) -> Result<(), Diagnostics> {
        for entry in with.entries()? {
            let value = &entry.value;
            let node = &mut self.topology[id];
            match entry.key.as_str() {
                "kind" => {}
                "tags" => node.tags.extend(texts(value)?),
                "permissions" => node.permissions.extend(texts(value)?),
                "limits" => {
                    for Entry { key, value, .. } in value.entries()? {
                        node.limits.insert(key.clone(), value.text()?.into());
                    }
                }
                "external" => node.external = value.flag()?,
                "policy" => node.policy = Some(filled(value)?),
                "kill" => {
                    let paths = value.entries()?.iter().map(|path| self.kill_path(path, today));
                    let mut paths = paths.collect::<Result<Vec<_>, _>>()?;
                    paths.append(&mut self.topology[id].kill);
                    paths.sort_by_key(|path| path.level);
                    paths.dedup_by_key(|path| path.level);
                    self.topology[id].kill = paths;
                }
                key => {
                    let known =
                        ["kind", "tags", "permissions", "limits", "external", "policy", "kill"];
                    return Err(unexpected(key, &entry.place, &known));
                }
            }
        }
        Ok(())
    }

    fn kill_path(&self, entry: &Entry, today: Date) -> Result<KillPath, Diagnostics> {
        let mut path = KillPath::new(one_of(&Level::ALL, Level::name, &entry.key, &entry.place)?);
        for Entry { key, place, value } in entry.value.entries()? {
            match key.as_str() {
                "op" => path.op = Some(filled(value)?),
                "how" => path.how = Some(filled(value)?),
                "via" => {
                    let name = value.text()?;
                    let known = self.topology.nodes().iter().map(|node| node.name());
                    let via = self.topology.find(name);
                    path.via =
                        Some(via.ok_or_else(|| undefined("node", name, &value.place, known))?);
                }
                "tested" => {
                    let date = value.text()?.parse().ok().filter(|date| *date <= today);
                    let wrong =
                        || invalid("expected a day that has come, as YYYY-MM-DD", &value.place);
                    path.tested = Some(date.ok_or_else(wrong)?);
                }
                _ => return Err(unexpected(key, place, &["op", "how", "via", "tested"])),
            }
        }
        if path.op.is_none() && path.how.is_none() {
            return Err(invalid("a kill path needs `op` or `how`", &entry.place));
        }
        Ok(path)
    }
}

fn filled(value: &Yaml) -> Result<String, Diagnostics> {
    match value.text()?.trim() {
        "" => Err(invalid("this can't be blank", &value.place)),
        text => Ok(text.to_owned()),
    }
}

fn texts(list: &Yaml) -> Result<Vec<String>, Diagnostics> {
    list.items().iter().map(filled).collect()
}

fn one_of<T: Copy>(
    all: &[T],
    name: fn(T) -> &'static str,
    text: &str,
    place: &SourceSpan,
) -> Result<T, Diagnostics> {
    let names: Vec<_> = all.iter().copied().map(name).collect();
    let found = all.iter().copied().find(|it| name(*it).eq_ignore_ascii_case(text));
    found.ok_or_else(|| unexpected(text, place, &names))
}

fn unexpected(text: &str, place: &SourceSpan, known: &[&str]) -> Diagnostics {
    let message = format!("`{text}` is not one of {}", known.join(", "));
    let mut error = Diagnostic::error("unknown-key", message, place.clone());
    error.suggest(text, known.iter().copied());
    error.into()
}
