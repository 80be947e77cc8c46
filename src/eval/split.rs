//! From a tool's declaration and a call's arguments to the call's parts.

use std::sync::Arc;

use super::Call;
use crate::limits;
use crate::parts::{self, Command, Kind, Part};
use crate::policy::{Act, Policy, ToolId};
use crate::value::path::{self, Bases};
use crate::value::{Type, Value};

impl Call {
    /// A call of a tool that is not declared.
    pub fn undeclared(name: Value) -> Self {
        Self { tool: None, name, parts: Vec::new(), whole: true, sure_parts: 0 }
    }

    /// A real call.
    pub fn split(policy: &Policy, id: ToolId, arguments: &[Value], bases: Bases<'_>) -> Self {
        let tool = &policy[id];
        let (mut parts, mut path_bytes) = (Vec::<Part>::new(), 0);
        let text_at = |place: Option<usize>| arguments.get(place?)?.as_str();
        for &(act, place) in &tool.acts {
            let is_text = *tool.parameters.fields[place].1.present().item() == Type::Text;
            let values = arguments.get(place).map_or(&[][..], Value::items);
            if let (Act::Searches { filter }, []) = (act, values) {
                parts::split_search(".", false, text_at(filter).unwrap_or(""), bases, &mut parts);
            }
            for value in values {
                if is_text && path_bytes > limits::PATH_BYTES {
                    parts.push(Part::unknown(path::TOO_MANY));
                    break;
                }
                let (text, first) = (value.as_str().unwrap_or_default(), parts.len());
                match act {
                    Act::Touches(kind) if !is_text => parts.push(Part::new(kind, value.clone())),
                    Act::Touches(Kind::Fetch) => parts::split_prose(text, &mut parts),
                    Act::Touches(kind) => parts.push(touched_by_text(kind, text, bases)),
                    Act::Searches { filter } => {
                        let filter = text_at(filter).unwrap_or("");
                        parts::split_search(text, is_text, filter, bases, &mut parts);
                    }
                    Act::Runs { folder } => {
                        // Starting in a folder looks into it, as changing to it does.
                        let entered =
                            text_at(folder).map(|name| touched_by_text(Kind::Read, name, bases));
                        let cwd = entered.as_ref().map_or(bases.cwd, |part| {
                            part.subject.as_str().filter(|_| part.kind == Kind::Read)
                        });
                        let bases = Bases { cwd, ..bases };
                        parts::split_command(text, bases, &policy.programs, &mut parts);
                        parts.extend(entered);
                    }
                    Act::Patches => parts::split_patch(text, bases, &mut parts),
                }
                if is_text {
                    let paths = parts[first..].iter().filter_map(|part| part.subject.as_str());
                    path_bytes += paths.map(str::len).sum::<usize>();
                }
            }
        }
        let whole = !tool.only || parts.is_empty();
        Self { tool: Some(id), name: tool.name.clone(), whole, sure_parts: parts.len(), parts }
    }

    /// A call whose data is unknown: the parts that it must have, then those that it may.
    pub fn unknown(policy: &Policy, id: ToolId) -> Self {
        let tool = &policy[id];
        let (mut parts, mut possible) = (Vec::new(), Vec::new());
        let part = |kind| Part::new(kind, Value::Unknown);
        for (act, place) in &tool.acts {
            match (act, &tool.parameters.fields[*place].1) {
                (Act::Touches(kind), Type::Url) => parts.push(part(*kind)),
                // A link adds a part for where it leads, or one that says that this isn't known.
                (Act::Touches(kind), Type::Path) => {
                    parts.push(part(*kind));
                    possible.push(part(Kind::Unknown));
                }
                (Act::Touches(kind), ty) if *ty.present().item() == Type::Url => {
                    possible.push(part(*kind))
                }
                (Act::Searches { .. }, _) => possible.extend([Kind::Read, Kind::Unknown].map(part)),
                (Act::Touches(kind), _) => possible.extend([*kind, Kind::Unknown].map(part)),
                (Act::Patches, _) => possible
                    .extend([Kind::Read, Kind::Write, Kind::Delete, Kind::Unknown].map(part)),
                (Act::Runs { .. }, _) => {
                    let command = Some(Arc::new(unknown_command()));
                    let kinds = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Call);
                    possible
                        .extend(kinds.map(|kind| Part { command: command.clone(), ..part(kind) }));
                }
            }
        }
        let sure_parts = parts.len();
        let whole = !tool.only || tool.acts.is_empty();
        if !whole && sure_parts == 0 {
            possible.push(part(Kind::Call));
        }
        parts.append(&mut possible);
        Self { tool: Some(id), name: tool.name.clone(), parts, whole, sure_parts }
    }

    /// Every part, the one for the call as a whole last.
    #[inline]
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().chain(self.whole.then_some(&WHOLE))
    }

    /// One of [`Call::all_parts`], by its place.
    #[inline]
    pub fn part(&self, place: usize) -> &Part {
        self.parts.get(place).unwrap_or(&WHOLE)
    }

    pub fn is_sure_of(&self, part: usize) -> bool {
        part < self.sure_parts || part == self.parts.len()
    }
}

static WHOLE: Part = Part::new(Kind::Call, Value::None);

/// A `text` argument need not be a path at all.
fn touched_by_text(kind: Kind, text: &str, bases: Bases<'_>) -> Part {
    path::resolve(text, bases).map_or_else(Part::unknown, |path| Part::new(kind, Value::Text(path)))
}

fn unknown_command() -> Command {
    let [program, subcommand, flags, operands, env, fed_by, cwd] = [const { Value::Unknown }; 7];
    Command { text: Default::default(), program, subcommand, flags, operands, env, fed_by, cwd }
}
