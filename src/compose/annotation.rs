//! `x-opgate`: what a service's author declares, where Compose has no word for it.

use jiff::civil::Date;

use super::graph::Graph;
use super::load::undefined;
use super::yaml::{Entry, Yaml, invalid};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::topology::{KillPath, Kind, Level, NodeId};

impl Graph<'_> {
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
                "kind" => node.kind = one_of(&Kind::ALL, Kind::name, value.text()?, &value.place)?,
                "tags" => node.tags.extend(texts(value)?),
                "permissions" => node.permissions.extend(texts(value)?),
                "external" => node.external = value.flag()?,
                "policy" => node.policy = Some(filled(value)?),
                "kill" => {
                    let paths = value.entries()?.iter().map(|path| self.kill_path(path, today));
                    let mut paths = paths.collect::<Result<Vec<_>, _>>()?;
                    paths.sort_by_key(|path| path.level);
                    self.topology[id].kill = paths;
                }
                key => {
                    let known = ["kind", "tags", "permissions", "external", "policy", "kill"];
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
        if path.op.is_some() == path.how.is_some() {
            return Err(invalid("a kill path needs either `op` or `how`", &entry.place));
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
    place: &Place,
) -> Result<T, Diagnostics> {
    let names: Vec<_> = all.iter().copied().map(name).collect();
    all.iter().copied().find(|it| name(*it) == text).ok_or_else(|| unexpected(text, place, &names))
}

fn unexpected(text: &str, place: &Place, known: &[&str]) -> Diagnostics {
    let message = format!("`{text}` is not one of {}", known.join(", "));
    let mut error = Diagnostic::error("unknown-key", message, place.clone());
    error.suggest(text, known.iter().copied());
    error.into()
}
