//! Finding arguments that the server might read differently from the policy.
//!
//! A verdict is worth something only if it is about what the server will really do. There are three
//! known ways in which the two can part: a key in another letter case, a relative path that the
//! server starts from another folder, and a `..` that comes after a symbolic link.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use super::message::{AmbiguousKeyError, check_key_case, file_path, parse_object, parse_raw};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Type};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Policy, ToolAction};

/// A path with more `..` components is refused, which bounds the looks at the disk.
const MAX_PARENT_STEPS: usize = 64;

/// The folders from which the server's paths start.
#[derive(Debug)]
pub(crate) struct ServerFolders {
    pub cwd: Option<String>,
    pub home: Option<String>,
    /// Whether the server has been told of a folder other than `cwd`. MCP does not say where a
    /// relative path starts, and a server that is given a folder tends to start there.
    has_other_folder: bool,
}

/// Why a verdict on a call's arguments might not be about what the server would do.
#[derive(Debug, thiserror::Error)]
pub(super) enum AmbiguityError {
    #[error("{0}")]
    Key(#[from] AmbiguousKeyError),
    #[error(
        "give an absolute path: the server may start a relative one from any of the folders that it \
        was given"
    )]
    RelativePath,
    #[error("give the path without `..`, which may follow a link here")]
    ParentOfLink,
    #[error("`{name}`: {source}")]
    InArgument { name: String, source: Box<AmbiguityError> },
}

impl ServerFolders {
    /// `command` is the server's command line, which may name other folders.
    pub fn new(cwd: Option<String>, home: Option<String>, command: &[OsString]) -> Self {
        let mut folders = Self { cwd, home, has_other_folder: false };
        for word in command.iter().skip(1).filter_map(|word| word.to_str()) {
            folders.note_folder(word);
            if let Some((_, value)) = word.split_once('=') {
                folders.note_folder(value);
            }
        }
        folders
    }

    /// Looks in a client's line for *roots*, which are folders that the client offers the server.
    pub(super) fn note_roots(&mut self, line: &[u8]) {
        if self.has_other_folder || memchr::memmem::find(line, br#""roots""#).is_none() {
            return;
        }

        // Older revisions of MCP send the roots as a response, and newer ones inside a request.
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let mut answers = vec![&message["result"]];
        if let Some(input_responses) = message["params"]["inputResponses"].as_object() {
            answers.extend(input_responses.values());
        }

        for root in answers.into_iter().filter_map(|answer| answer["roots"].as_array()).flatten() {
            let url = root["uri"].as_str().and_then(|uri| uri.parse().ok());
            if let Some(folder) = url.as_ref().and_then(file_path) {
                self.note_folder(&folder);
            }
        }
    }

    /// Takes note of `word` if it names an existing folder other than the working folder.
    fn note_folder(&mut self, word: &str) {
        let Ok(absolute) = path::to_absolute(word, self.base_dirs()) else { return };
        let Some(folder) = real_folder(&absolute) else { return };
        if Some(folder) != self.cwd.as_deref().and_then(real_folder) {
            self.has_other_folder = true;
        }
    }

    fn base_dirs(&self) -> BaseDirs<'_> {
        BaseDirs { cwd: self.cwd.as_deref(), home: self.home.as_deref() }
    }

    /// Checks the arguments that the policy declares for a tool. A tool that it does not declare
    /// and arguments of the wrong type are left to the policy to refuse.
    pub(super) fn find_ambiguity(
        &self,
        policy: &Policy,
        tool_name: &str,
        arguments: &str,
    ) -> Option<AmbiguityError> {
        let tool = &policy[*policy.names.tools.get(tool_name)?];
        let arguments = serde_json::from_str(arguments).ok()?;

        // An argument that the tool reads, writes or deletes is a path, even if its type is text.
        let is_acted_on_as_path = |parameter_index: usize| {
            tool.actions.iter().any(|(action, index)| {
                *index == parameter_index
                    && matches!(action, ToolAction::Touches(kind) if *kind != PartKind::Fetch)
            })
        };
        self.check_record(&tool.parameters, arguments, &is_acted_on_as_path).err()
    }

    fn check_record(
        &self,
        record: &RecordType,
        json: &RawValue,
        is_path_field: &dyn Fn(usize) -> bool,
    ) -> Result<(), AmbiguityError> {
        let object = parse_object(json).unwrap_or_default();
        check_key_case(&object, &record.names().collect::<Vec<_>>())?;

        for (index, (name, ty)) in record.fields.iter().enumerate() {
            let Some(value) = object.get(name.as_str()) else { continue };
            if let Err(error) = self.check_value(ty, value, is_path_field(index)) {
                let source = Box::new(error);
                return Err(AmbiguityError::InArgument { name: name.to_string(), source });
            }
        }
        Ok(())
    }

    fn check_value(&self, ty: &Type, json: &RawValue, is_path: bool) -> Result<(), AmbiguityError> {
        match ty.non_optional() {
            Type::Record(record) => self.check_record(record, json, &|_| false),
            Type::List(item_type) => {
                let items: Vec<&RawValue> = parse_raw(json).unwrap_or_default();
                items.into_iter().try_for_each(|item| self.check_value(item_type, item, is_path))
            }
            ty if is_path || *ty == Type::Path => match parse_raw::<String>(json) {
                Some(path) => self.check_path(&path),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn check_path(&self, text: &str) -> Result<(), AmbiguityError> {
        if self.has_other_folder && !text.starts_with(['/', '~']) {
            return Err(AmbiguityError::RelativePath);
        }

        // Some servers resolve `link/..` by dropping `link`. Others leave it to the system, which
        // goes to the parent of the link's target.
        let is_whole_component =
            |offset: &usize| matches!(text.as_bytes().get(offset + "/..".len()), None | Some(b'/'));
        let parent_steps = text.match_indices("/..").map(|(offset, _)| offset);

        for (count, offset) in parent_steps.filter(is_whole_component).enumerate() {
            let before = path::to_absolute(&text[..offset], self.base_dirs());
            if count >= MAX_PARENT_STEPS || before.is_ok_and(|path| Path::new(&path).is_symlink()) {
                return Err(AmbiguityError::ParentOfLink);
            }
        }
        Ok(())
    }
}

/// Follows all links in `path`. Returns `None` unless it leads to a folder.
fn real_folder(path: &str) -> Option<PathBuf> {
    Path::new(path).canonicalize().ok().filter(|real_path| real_path.is_dir())
}
