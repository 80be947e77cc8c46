//! The files that the editor has open.
//!
//! An open file's text may differ from what is saved. Wherever a policy uses such a file, the
//! compiler is given the editor's text.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use crate::base::diagnostic::Source;
use crate::engine::compile::Loader;
use crate::project::DiskLoader;

/// All the open files.
#[derive(Default)]
pub(super) struct OpenDocuments {
    by_uri: BTreeMap<String, OpenDocument>,
}

/// One open file.
pub(super) struct OpenDocument {
    /// The URI exactly as the editor spells it. An editor may not know it again in another
    /// spelling.
    pub uri: String,
    /// The path, with symbolic links resolved.
    pub path: PathBuf,
    pub source: Arc<Source>,
}

impl OpenDocuments {
    /// Opens a document, or replaces its text.
    pub fn set_text(&mut self, uri: &str, text: &str) {
        // A text that was never saved has no path, and is taken to be in the working folder.
        let path = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
        let path = path.unwrap_or_else(|| PathBuf::from("./untitled.opg"));
        let path = path.canonicalize().unwrap_or(path);

        let source = Source::new(path.to_string_lossy(), text);
        self.by_uri.insert(uri.to_owned(), OpenDocument { uri: uri.to_owned(), path, source });
    }

    pub fn close(&mut self, uri: &str) {
        self.by_uri.remove(uri);
    }

    pub fn get(&self, uri: &str) -> Option<&OpenDocument> {
        self.by_uri.get(uri)
    }

    pub fn uris(&self) -> impl Iterator<Item = String> {
        self.by_uri.keys().cloned()
    }

    /// A loader for the files that `document` uses.
    pub fn loader_for(&self, document: &OpenDocument) -> impl Loader {
        let (_, disk) = DiskLoader::starting_at(&document.path);
        OverlayLoader { documents: self, disk }
    }
}

/// Finds files on the disk, but takes the text of an open one from the editor.
struct OverlayLoader<'d> {
    documents: &'d OpenDocuments,
    disk: DiskLoader,
}

impl Loader for OverlayLoader<'_> {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let (name, saved_text) = self.disk.load(from, path)?;
        let real_path = std::fs::canonicalize(&name)?;

        let mut documents = self.documents.by_uri.values();
        match documents.find(|document| document.path == real_path) {
            Some(document) => Ok((name, document.source.text.clone())),
            None => Ok((name, saved_text)),
        }
    }
}
