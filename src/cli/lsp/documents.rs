//! The texts that the editor has open, laid over the disk, and places in them as it counts them.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::diagnostic::Source;
use crate::engine::compile::Loader;
use crate::project::Files;

/// By URI.
#[derive(Default)]
pub(super) struct Documents(BTreeMap<String, Open>);

pub(super) struct Open {
    pub uri: String,
    /// With its links resolved. A text that was never saved stands in the working folder.
    pub path: PathBuf,
    pub source: Arc<Source>,
}

/// A line, and the UTF-16 units before a place in it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Point {
    line: usize,
    character: usize,
}

impl Documents {
    pub fn set(&mut self, uri: &str, text: &str) {
        let path = Url::parse(uri)
            .ok()
            .and_then(|url| url.to_file_path().ok())
            .unwrap_or_else(|| "./untitled.opg".into());
        let path = path.canonicalize().unwrap_or(path);
        let source = Source::new(path.to_string_lossy(), text);
        self.0.insert(uri.to_owned(), Open { uri: uri.to_owned(), path, source });
    }

    pub fn close(&mut self, uri: &str) {
        self.0.remove(uri);
    }

    pub fn get(&self, uri: &str) -> Option<&Open> {
        self.0.get(uri)
    }

    pub fn uris(&self) -> impl Iterator<Item = String> {
        self.0.keys().cloned()
    }

    /// Finds what `open` uses, with the editor's text for any file that it has open.
    pub fn loader(&self, open: &Open) -> impl Loader {
        Overlay(self, Files::starting_at(&open.path).1)
    }
}

struct Overlay<'d>(&'d Documents, Files);

impl Loader for Overlay<'_> {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let (name, saved) = self.1.load(from, path)?;
        let real = std::fs::canonicalize(&name)?;
        let open = self.0.0.values().find(|open| open.path == real);
        Ok((name, open.map_or(saved, |open| open.source.text.clone())))
    }
}

/// The file that holds `source`. A built-in one is written to the user's cache, for editors to show.
pub(super) fn file_of(source: &Source) -> Option<PathBuf> {
    if !source.is_built_in() {
        return std::path::absolute(&source.name).ok();
    }
    let cache = etcetera::choose_base_strategy().ok()?.cache_dir();
    let file = cache.join("opgate").join(&source.name).with_extension("opg");
    std::fs::create_dir_all(file.parent()?)
        .and_then(|()| std::fs::write(&file, &source.text))
        .ok()?;
    Some(file)
}

impl Point {
    fn at(source: &Source, offset: usize) -> Self {
        let offset = source.text.floor_char_boundary(offset);
        let (line, start) = source.line_of(offset);
        Self { line: line - 1, character: source.text[start..offset].encode_utf16().count() }
    }

    /// A point past the end of its line, or of the text, is at that end.
    pub fn offset(self, source: &Source) -> usize {
        let start: usize = source.text.split_inclusive('\n').take(self.line).map(str::len).sum();
        let mut units = 0;
        let before = source.text[start..].chars().take_while(|c| {
            units += c.len_utf16();
            units <= self.character && !matches!(c, '\r' | '\n')
        });
        start + before.map(char::len_utf8).sum::<usize>()
    }
}

pub(super) fn range(source: &Source, bytes: Range<usize>) -> serde_json::Value {
    serde_json::json!({ "start": Point::at(source, bytes.start), "end": Point::at(source, bytes.end) })
}
