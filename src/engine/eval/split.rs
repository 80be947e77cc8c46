//! Splits a call into parts, as its tool's declaration says.
//!
//! A tool declares *actions* on its arguments, such as `reads file` or `runs command`. Each action
//! gives one or more parts. The `parts` module knows how to take a shell command or a patch apart.

use std::sync::Arc;

use super::request::ToolCall;
use crate::base::limits;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Type, Value};
use crate::engine::parts::{self, Part, PartKind, ShellCommand};
use crate::engine::policy::{Policy, ToolAction, ToolId};

impl ToolCall {
    /// A real call of a declared tool.
    pub fn split(policy: &Policy, id: ToolId, arguments: &[Value], bases: BaseDirs<'_>) -> Self {
        let tool = &policy[id];
        let mut splitter =
            CallSplitter { policy, arguments, bases, parts: Vec::new(), path_bytes: 0 };
        for &(action, index) in &tool.actions {
            let (_, ty) = &tool.parameters.fields[index];
            let values = arguments.get(index).map_or(&[][..], Value::items);
            splitter.add_action(action, values, ty.non_optional().item_type());
        }

        let parts = splitter.parts;
        Self {
            tool: Some(id),
            name: tool.name.clone(),
            // A call is never left with no part, since no rule would then judge it.
            has_call_part: !tool.only || parts.is_empty(),
            certain_part_count: parts.len(),
            parts,
        }
    }

    /// A call of a tool that the policy doesn't declare. It has only the `call` part.
    pub fn undeclared(name: Value) -> Self {
        Self { tool: None, name, parts: Vec::new(), has_call_part: true, certain_part_count: 0 }
    }

    /// A call whose data is unknown, for analyses. It has the parts that every call of the tool
    /// has, followed by those that some calls have.
    pub fn unknown(policy: &Policy, id: ToolId) -> Self {
        let tool = &policy[id];
        let mut certain = Vec::new();
        let mut possible = Vec::new();
        for &(action, index) in &tool.actions {
            let (_, ty) = &tool.parameters.fields[index];
            add_abstract_parts(action, ty, &mut certain, &mut possible);
        }

        let certain_part_count = certain.len();
        let has_call_part = !tool.only || tool.actions.is_empty();
        if !has_call_part && certain_part_count == 0 {
            // The arguments may give no part, and the call then gets the `call` part after all.
            possible.push(abstract_part(PartKind::Call));
        }

        let mut parts = certain;
        parts.append(&mut possible);
        Self { tool: Some(id), name: tool.name.clone(), parts, has_call_part, certain_part_count }
    }
}

/// Collects the parts of one real call.
struct CallSplitter<'a> {
    policy: &'a Policy,
    arguments: &'a [Value],
    bases: BaseDirs<'a>,
    parts: Vec<Part>,
    /// The total length of the paths that `text` arguments have given. Those in `path` arguments
    /// were counted when the request was read.
    path_bytes: usize,
}

impl<'a> CallSplitter<'a> {
    /// Adds the parts of one action. `values` are its argument's items, each of type `item_type`.
    #[inline]
    fn add_action(&mut self, action: ToolAction, values: &[Value], item_type: &Type) {
        if values.is_empty()
            && let ToolAction::Searches { filter } = action
        {
            // A search that names no folder searches the working folder.
            let filter = self.text_argument(filter).unwrap_or("");
            parts::split_search(".", false, filter, self.bases, &mut self.parts);
        }

        let is_text = *item_type == Type::Text;
        for value in values {
            if is_text && self.path_bytes > limits::MAX_PATH_BYTES {
                self.parts.push(Part::unknown(path::TOTAL_SIZE_MESSAGE));
                break;
            }

            let first_new_part = self.parts.len();
            let text = value.as_str().unwrap_or_default();
            match action {
                ToolAction::Touches(kind) if !is_text => {
                    self.parts.push(Part::new(kind, value.clone()));
                }
                ToolAction::Touches(PartKind::Fetch) => parts::split_prose(text, &mut self.parts),
                ToolAction::Touches(kind) => self.parts.push(path_part(kind, text, self.bases)),
                ToolAction::Searches { filter } => {
                    let filter = self.text_argument(filter).unwrap_or("");
                    parts::split_search(text, is_text, filter, self.bases, &mut self.parts);
                }
                ToolAction::Runs { folder } => self.add_command(text, self.text_argument(folder)),
                ToolAction::Patches => parts::split_patch(text, self.bases, &mut self.parts),
            }

            if is_text {
                let new_parts = &self.parts[first_new_part..];
                let paths = new_parts.iter().filter_map(|part| part.subject.as_str());
                self.path_bytes += paths.map(str::len).sum::<usize>();
            }
        }
    }

    /// Adds the parts of a shell command, which starts in `start_folder` if the call gives one.
    fn add_command(&mut self, command: &str, start_folder: Option<&str>) {
        // To start in a folder counts as reading it, as `cd` does.
        let folder_part = start_folder.map(|folder| path_part(PartKind::Read, folder, self.bases));
        let cwd = match &folder_part {
            None => self.bases.cwd,
            Some(part) if part.kind == PartKind::Read => part.subject.as_str(),
            // The folder could not be resolved, so it is not known where the command runs.
            Some(_) => None,
        };

        let bases = BaseDirs { cwd, ..self.bases };
        parts::split_command(command, bases, &self.policy.programs, &mut self.parts);
        self.parts.extend(folder_part);
    }

    /// The text of the argument at `index`, if there is such an argument and it is given.
    fn text_argument(&self, index: Option<usize>) -> Option<&'a str> {
        self.arguments.get(index?)?.as_str()
    }
}

/// A part for a path that is given as `text`. If the text is no valid path, the part is `unknown`.
fn path_part(kind: PartKind, text: &str, bases: BaseDirs<'_>) -> Part {
    match path::to_absolute(text, bases) {
        Ok(path) => Part::new(kind, Value::Text(path)),
        Err(error) => Part::from_error(error),
    }
}

/// Adds the parts that `action` gives on an unknown argument of type `ty`: to `certain` those that
/// every value gives, and to `possible` those that only some values give.
fn add_abstract_parts(
    action: ToolAction,
    ty: &Type,
    certain: &mut Vec<Part>,
    possible: &mut Vec<Part>,
) {
    match (action, ty) {
        (ToolAction::Touches(kind), Type::Url) => certain.push(abstract_part(kind)),
        (ToolAction::Touches(kind), Type::Path) => {
            certain.push(abstract_part(kind));
            // The path may be a link that can't be followed, which adds an `unknown` part.
            possible.push(abstract_part(PartKind::Unknown));
        }
        // An optional or a list may hold nothing, and text may not be readable.
        (ToolAction::Touches(kind), _) if *ty.non_optional().item_type() == Type::Url => {
            possible.push(abstract_part(kind));
        }
        (ToolAction::Touches(kind), _) => {
            possible.extend([kind, PartKind::Unknown].map(abstract_part));
        }
        (ToolAction::Searches { .. }, _) => {
            possible.extend([PartKind::Read, PartKind::Unknown].map(abstract_part));
        }
        (ToolAction::Patches, _) => {
            let kinds = [PartKind::Read, PartKind::Write, PartKind::Delete, PartKind::Unknown];
            possible.extend(kinds.map(abstract_part));
        }
        (ToolAction::Runs { .. }, _) => {
            let command = Arc::new(abstract_command());
            for kind in PartKind::ALL.into_iter().filter(|kind| *kind != PartKind::Call) {
                possible.push(Part { command: Some(Arc::clone(&command)), ..abstract_part(kind) });
            }
        }
    }
}

/// A part whose path or URL is unknown.
fn abstract_part(kind: PartKind) -> Part {
    Part::new(kind, Value::Unknown)
}

/// A shell command of which nothing is known.
fn abstract_command() -> ShellCommand {
    ShellCommand {
        text: Default::default(),
        program: Value::Unknown,
        subcommand: Value::Unknown,
        flags: Value::Unknown,
        operands: Value::Unknown,
        env: Value::Unknown,
        fed_by: Value::Unknown,
        cwd: Value::Unknown,
    }
}
