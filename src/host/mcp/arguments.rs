//! Arguments that the server might read otherwise than the policy does.

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;

use super::message::{fields, file_path, parse, spelled_exactly};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Type};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Policy, ToolAction};

/// Where the server's paths start.
#[derive(Debug)]
pub(crate) struct Folders {
    pub cwd: Option<String>,
    pub home: Option<String>,
    /// Whether the server has been told of another folder. MCP doesn't say where a relative path
    /// starts, and servers that are given a folder tend to start there.
    is_ambiguous: bool,
}

impl Folders {
    pub fn new(cwd: Option<String>, home: Option<String>, command: &[OsString]) -> Self {
        let mut folders = Self { cwd, home, is_ambiguous: false };
        for word in command.iter().skip(1).filter_map(|word| word.to_str()) {
            folders.note(word);
            folders.note(word.split_once('=').map_or("", |(_, value)| value));
        }
        folders
    }

    /// Takes note of the roots in a client's answer, in either revision's place for them.
    pub fn note_roots(&mut self, line: &[u8]) {
        if self.is_ambiguous || memchr::memmem::find(line, br#""roots""#).is_none() {
            return;
        }
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let responses = message["params"]["inputResponses"].as_object();
        let answers =
            responses.into_iter().flat_map(|all| all.values()).chain([&message["result"]]);
        for root in answers.filter_map(|answer| answer["roots"].as_array()).flatten() {
            let url = root["uri"].as_str().and_then(|uri| uri.parse().ok());
            self.note(&url.as_ref().and_then(file_path).unwrap_or_default());
        }
    }

    fn note(&mut self, word: &str) {
        let real = |folder: &str| Path::new(folder).canonicalize().ok().filter(|it| it.is_dir());
        let folder = path::resolve(word, self.bases()).ok().and_then(|folder| real(&folder));
        self.is_ambiguous |= folder.is_some() && folder != self.cwd.as_deref().and_then(real);
    }

    fn bases(&self) -> BaseDirs<'_> {
        BaseDirs { cwd: self.cwd.as_deref(), home: self.home.as_deref() }
    }

    /// Why a verdict on these arguments might not be about what the server would do.
    pub fn doubt(&self, policy: &Policy, tool: &str, arguments: &str) -> Option<String> {
        let tool = &policy[*policy.names.tools.get(tool)?];
        let names_a_path = |place: usize| {
            tool.acts.iter().any(|(act, at)| {
                *at == place && matches!(act, ToolAction::Touches(kind) if *kind != PartKind::Fetch)
            })
        };
        self.check_record(&tool.parameters, serde_json::from_str(arguments).ok()?, &names_a_path)
            .err()
    }

    fn check_record(
        &self,
        record: &RecordType,
        json: &RawValue,
        names_a_path: &dyn Fn(usize) -> bool,
    ) -> Result<(), String> {
        let given = fields(json).unwrap_or_default();
        spelled_exactly(&given, &Vec::from_iter(record.names()))?;
        for (place, (name, ty)) in record.fields.iter().enumerate() {
            if let Some(value) = given.get(name.as_str()) {
                self.check(ty, value, names_a_path(place))
                    .map_err(|why| format!("`{name}`: {why}"))?;
            }
        }
        Ok(())
    }

    fn check(&self, ty: &Type, json: &RawValue, is_path: bool) -> Result<(), String> {
        match ty.present() {
            Type::Record(record) => self.check_record(record, json, &|_| false),
            Type::List(item) => {
                let items: Vec<&RawValue> = parse(json).unwrap_or_default();
                items.into_iter().try_for_each(|json| self.check(item, json, is_path))
            }
            ty if is_path || *ty == Type::Path => {
                parse::<String>(json).map_or(Ok(()), |path| self.check_path(&path))
            }
            _ => Ok(()),
        }
    }

    fn check_path(&self, spelled: &str) -> Result<(), String> {
        const MOST_STEPS_UP: usize = 64;
        if self.is_ambiguous && !spelled.starts_with(['/', '~']) {
            return Err("give an absolute path: the server may start a relative one from any of \
                        the folders that it was given"
                .into());
        }
        // Some servers drop the name before `..`, and others leave it to the system.
        let steps_up = spelled.match_indices("/..").map(|(at, _)| at);
        let steps_up =
            steps_up.filter(|at| matches!(spelled.as_bytes().get(at + 3), None | Some(b'/')));
        for (count, at) in steps_up.enumerate() {
            let before = path::resolve(&spelled[..at], self.bases());
            if count >= MOST_STEPS_UP || before.is_ok_and(|it| Path::new(&it).is_symlink()) {
                return Err("give the path without `..`, which may follow a link here".into());
            }
        }
        Ok(())
    }
}
