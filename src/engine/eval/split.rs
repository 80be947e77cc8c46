//! From a tool's declaration and a call's arguments to the call's parts.

use std::sync::Arc;

use super::ToolCall;
use crate::base::limits;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Type, Value};
use crate::engine::parts::{self, Part, PartKind, ShellCommand};
use crate::engine::policy::{Policy, ToolAction, ToolId};

impl ToolCall {
    /// A call of a tool that is not declared.
    pub fn undeclared(name: Value) -> Self {
        Self { tool: None, name, parts: Vec::new(), whole: true, sure_parts: 0 }
    }

    /// A real call.
    pub fn split(policy: &Policy, id: ToolId, arguments: &[Value], bases: BaseDirs<'_>) -> Self {
        let tool = &policy[id];
        let (mut parts, mut path_bytes) = (Vec::<Part>::new(), 0);
        let text_at = |place: Option<usize>| arguments.get(place?)?.as_str();
        for &(act, place) in &tool.acts {
            let is_text = *tool.parameters.fields[place].1.present().item() == Type::Text;
            let values = arguments.get(place).map_or(&[][..], Value::items);
            if let (ToolAction::Searches { filter }, []) = (act, values) {
                parts::split_search(".", false, text_at(filter).unwrap_or(""), bases, &mut parts);
            }
            for value in values {
                if is_text && path_bytes > limits::MAX_PATH_BYTES {
                    parts.push(Part::unknown(path::TOO_MANY));
                    break;
                }
                let (text, first) = (value.as_str().unwrap_or_default(), parts.len());
                match act {
                    ToolAction::Touches(kind) if !is_text => {
                        parts.push(Part::new(kind, value.clone()))
                    }
                    ToolAction::Touches(PartKind::Fetch) => parts::split_prose(text, &mut parts),
                    ToolAction::Touches(kind) => parts.push(touched_by_text(kind, text, bases)),
                    ToolAction::Searches { filter } => {
                        let filter = text_at(filter).unwrap_or("");
                        parts::split_search(text, is_text, filter, bases, &mut parts);
                    }
                    ToolAction::Runs { folder } => {
                        // Starting in a folder looks into it, as changing to it does.
                        let entered = text_at(folder)
                            .map(|name| touched_by_text(PartKind::Read, name, bases));
                        let cwd = entered.as_ref().map_or(bases.cwd, |part| {
                            part.subject.as_str().filter(|_| part.kind == PartKind::Read)
                        });
                        let bases = BaseDirs { cwd, ..bases };
                        parts::split_command(text, bases, &policy.programs, &mut parts);
                        parts.extend(entered);
                    }
                    ToolAction::Patches => parts::split_patch(text, bases, &mut parts),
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
                (ToolAction::Touches(kind), Type::Url) => parts.push(part(*kind)),
                // A link adds a part for where it leads, or one that says that this isn't known.
                (ToolAction::Touches(kind), Type::Path) => {
                    parts.push(part(*kind));
                    possible.push(part(PartKind::Unknown));
                }
                (ToolAction::Touches(kind), ty) if *ty.present().item() == Type::Url => {
                    possible.push(part(*kind))
                }
                (ToolAction::Searches { .. }, _) => {
                    possible.extend([PartKind::Read, PartKind::Unknown].map(part))
                }
                (ToolAction::Touches(kind), _) => {
                    possible.extend([*kind, PartKind::Unknown].map(part))
                }
                (ToolAction::Patches, _) => possible.extend(
                    [PartKind::Read, PartKind::Write, PartKind::Delete, PartKind::Unknown]
                        .map(part),
                ),
                (ToolAction::Runs { .. }, _) => {
                    let command = Some(Arc::new(unknown_command()));
                    let kinds = PartKind::ALL.into_iter().filter(|kind| *kind != PartKind::Call);
                    possible
                        .extend(kinds.map(|kind| Part { command: command.clone(), ..part(kind) }));
                }
            }
        }
        let sure_parts = parts.len();
        let whole = !tool.only || tool.acts.is_empty();
        if !whole && sure_parts == 0 {
            possible.push(part(PartKind::Call));
        }
        parts.append(&mut possible);
        Self { tool: Some(id), name: tool.name.clone(), parts, whole, sure_parts }
    }

    /// Every part, the one for the call as a whole last.
    #[inline]
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().chain(self.whole.then_some(&WHOLE))
    }

    /// One of [`ToolCall::all_parts`], by its place.
    #[inline]
    pub fn part(&self, place: usize) -> &Part {
        self.parts.get(place).unwrap_or(&WHOLE)
    }

    pub fn is_sure_of(&self, part: usize) -> bool {
        part < self.sure_parts || part == self.parts.len()
    }
}

static WHOLE: Part = Part::new(PartKind::Call, Value::None);

/// A `text` argument need not be a path at all.
fn touched_by_text(kind: PartKind, text: &str, bases: BaseDirs<'_>) -> Part {
    path::resolve(text, bases).map_or_else(Part::unknown, |path| Part::new(kind, Value::Text(path)))
}

fn unknown_command() -> ShellCommand {
    let [program, subcommand, flags, operands, env, fed_by, cwd] = [const { Value::Unknown }; 7];
    ShellCommand {
        text: Default::default(),
        program,
        subcommand,
        flags,
        operands,
        env,
        fed_by,
        cwd,
    }
}
