//! Merges a project's files into one [`ComposeProject`].
//!
//! The files that the caller names are applied in order. A file can bring in others in three ways:
//! `include` applies whole files before it, `extends` bases one service on another, and `env_file`
//! adds variables to a service. All three are limited, since a small project could otherwise make
//! the importer read without end.

mod environment;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{ImportError, bad_value, undefined_name};
use super::input::ProjectFiles;
use super::paths::{folder_of, join_normalized};
use super::project::{ComposeProject, ResourceKey};
use super::service::{ANNOTATION_KEY, ComposeService, service_keys};
use super::variables::{VariableExpander, Variables};
use super::yaml::{MergeMode, Yaml, YamlEntry, YamlValue};
use super::yaml_parser::parse_documents;
use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan, closest_name};
use crate::topology::summarize_names;

/// The longest chain of `include`, or of `extends`.
const MAX_CHAIN_LENGTH: usize = 32;
/// How many files `include` and `extends` may read.
const MAX_FILES: usize = 10_000;
/// How much `include`, `extends` and `env_file` may bring in, counted at each use.
const MAX_IMPORTED_BYTES: usize = 64 << 20;

const TOP_LEVEL_KEYS: [&str; 9] = [
    "services", "include", "volumes", "secrets", "configs", "networks", "models", "name", "version",
];

/// The project's own folder, from which all its relative paths start.
const PROJECT_FOLDER: &str = "";

/// Loads the project in `files`. If there are no `env_files`, the project's `.env` is used.
pub(super) fn load_project(
    files: &[PathBuf],
    env_files: &[PathBuf],
    project_files: &dyn ProjectFiles,
) -> Result<ComposeProject, ImportError> {
    let read_named_file = |path: &PathBuf| match project_files.read(path) {
        Ok(text) => Ok(TextFile::new(path, text)),
        Err(cause) => Err(ImportError::Unreadable { path: path.clone(), cause }),
    };
    let root = files.first().and_then(|first| first.parent()).unwrap_or(Path::new(""));
    let mut loader = ProjectLoader::new(project_files, root);

    let env_files = if env_files.is_empty() {
        Vec::from_iter(loader.read_default_env_file(Path::new(PROJECT_FOLDER))?)
    } else {
        env_files.iter().map(read_named_file).collect::<Result<_, _>>()?
    };
    let variables = loader.collect_variables(&env_files, &Variables::default())?;
    loader.locate_folders(&variables);
    loader.note_unread_compose_files(files, &variables);

    let mut last_file = None;
    for path in files {
        let file = read_named_file(path)?;
        loader.apply_file(&file, Path::new(PROJECT_FOLDER), &variables)?;
        last_file = Some(file);
    }

    if let Some(file) = last_file
        && loader.project.services.is_empty()
    {
        let start_of_file = SourceSpan::new(&Source::new(&file.name, &file.text), 0..0);
        return Err(bad_value("the project has no `services`", &start_of_file).into());
    }
    Ok(loader.finish()?)
}

/// The state of loading one project.
struct ProjectLoader<'a> {
    project_files: &'a dyn ProjectFiles,
    /// The folder of the first file, as the caller gave it.
    root: &'a Path,
    expander: VariableExpander<'a>,
    project: ComposeProject,
    /// The first file of each `include` that is being applied, outermost first.
    include_stack: Vec<PathBuf>,
    /// Every `include` so far. One that is repeated exactly is applied only once.
    seen_includes: FxHashSet<IncludeKey>,
    files_read: usize,
    imported_bytes: usize,
    /// The env files that services name, and that don't exist.
    missing_env_files: BTreeSet<String>,
}

/// A file that has been read.
#[derive(PartialEq, Eq, Hash)]
struct TextFile {
    name: String,
    text: String,
}

/// Everything in an item of `include` that decides what it adds.
#[derive(PartialEq, Eq, Hash)]
struct IncludeKey {
    files: Vec<PathBuf>,
    folder: PathBuf,
    env_files: Vec<TextFile>,
}

/// The services as one file writes them, among which `extends` looks for a base.
struct ServiceDefinitions {
    by_name: FxHashMap<String, Yaml>,
    /// Where the relative paths of the definitions start.
    folder: PathBuf,
}

/// One service in a chain of `extends`.
struct ExtendsLink {
    name: String,
    file: Rc<ServiceDefinitions>,
}

/// The files that `extends` has read, by path.
type BaseFiles = FxHashMap<PathBuf, Rc<ServiceDefinitions>>;

impl<'a> ProjectLoader<'a> {
    fn new(project_files: &'a dyn ProjectFiles, root: &'a Path) -> Self {
        Self {
            project_files,
            root,
            expander: VariableExpander::new(project_files),
            project: ComposeProject::default(),
            include_stack: Vec::new(),
            seen_includes: FxHashSet::default(),
            files_read: 0,
            imported_bytes: 0,
            missing_env_files: BTreeSet::new(),
        }
    }

    /// Finds the project's folder and the home folder from `PWD` and `HOME`.
    fn locate_folders(&mut self, variables: &Variables) {
        let path_in =
            |name| PathBuf::from(self.expander.look_up(name, &[variables]).unwrap_or_default());
        // The root folder is of no use, since every absolute path would lie inside it.
        let is_usable = |path: &PathBuf| path.has_root() && path.parent().is_some();

        let folder = join_normalized(&path_in("PWD"), &self.root.to_string_lossy());
        self.project.folder = Some(folder).filter(is_usable);
        self.project.home = Some(path_in("HOME")).filter(is_usable);
    }

    /// Adds an assumption if `COMPOSE_FILE`, which Compose would follow, names other files.
    fn note_unread_compose_files(&mut self, files: &[PathBuf], variables: &Variables) {
        let named = self.expander.look_up("COMPOSE_FILE", &[variables]).unwrap_or_default();
        let is_read =
            |name: &str| files.iter().any(|file| file.file_name() == Path::new(name).file_name());
        let unread = named.split([':', ';']).filter(|name| !name.is_empty() && !is_read(name));
        if let Some(names) = summarize_names(unread) {
            self.project.assumptions.insert(format!("COMPOSE_FILE is not applied: {names}."));
        }
    }

    /// Merges a Compose file into the project. Its relative paths start at `folder`.
    fn apply_file(
        &mut self,
        file: &TextFile,
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<(), ImportError> {
        for document in self.parse_and_expand(file, variables)? {
            // Included files come first wherever the key stands, so that this file overrides them.
            if let Some(includes) = document.get("include") {
                for item in includes.items() {
                    self.apply_include(item, folder, variables)?;
                }
            }
            for section in document.entries()? {
                match section.key.as_str() {
                    "services" => self.apply_services(&section.value, folder, variables)?,
                    "include" | "name" | "version" => {}
                    key if TOP_LEVEL_KEYS.contains(&key) => {
                        self.apply_resources(section, folder)?
                    }
                    _ => self.handle_unknown_key(section, &TOP_LEVEL_KEYS)?,
                }
            }
        }
        Ok(())
    }

    /// Applies one item of `include`, which has a folder and variables of its own.
    fn apply_include(
        &mut self,
        item: &Yaml,
        folder: &Path,
        outer_variables: &Variables,
    ) -> Result<(), ImportError> {
        let files = resolve_paths(item.short_form_or("path")?, folder)?;
        let Some(first_file) = files.first().cloned() else { return Ok(()) };
        if self.include_stack.contains(&first_file) || self.include_stack.len() >= MAX_CHAIN_LENGTH
        {
            let message = format!("`include` goes in a circle, or over {MAX_CHAIN_LENGTH} deep");
            return Err(bad_value(message, &item.span).into());
        }

        let included_folder = match item.text_of("project_directory")? {
            "" => folder_of(&first_file),
            given => join_normalized(folder, given),
        };
        let mut env_files = Vec::new();
        if let Some(list) = item.get("env_file") {
            for path in resolve_paths(list, folder)? {
                env_files.push(self.read_referenced_file(&path, &item.span)?);
            }
        } else {
            env_files.extend(self.read_default_env_file(&included_folder)?);
        }
        let variables = self.collect_variables(&env_files, outer_variables)?;

        let key = IncludeKey { files: files.clone(), folder: included_folder.clone(), env_files };
        if !self.seen_includes.insert(key) {
            return Ok(());
        }

        self.include_stack.push(first_file);
        for path in &files {
            let file = self.read_referenced_file(path, &item.span)?;
            self.apply_file(&file, &included_folder, &variables)?;
        }
        self.include_stack.pop();
        Ok(())
    }

    /// Merges one file's `services` section into the project.
    fn apply_services(
        &mut self,
        section: &Yaml,
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<(), Diagnostics> {
        if section.merge_mode != MergeMode::Merge {
            self.project.services.clear();
        }

        let this_file = Rc::new(ServiceDefinitions::new([section], folder.to_owned())?);
        let mut base_files = BaseFiles::default();
        for YamlEntry { key: name, key_span, value } in section.entries()? {
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
                let message = "a service's name is letters, digits, `.`, `_` and `-`";
                return Err(bad_value(message, key_span));
            }

            let earlier = self.project.services.remove(name);
            let mut service = match value.merge_mode {
                MergeMode::Reset => continue,
                MergeMode::Override => ComposeService::default(),
                MergeMode::Merge => earlier.unwrap_or_default(),
            };

            let chain =
                self.follow_extends(name, key_span, &this_file, &mut base_files, variables)?;
            for base in &chain[1..] {
                self.count_imported_bytes(base.definition().size().bytes, key_span)?;
            }
            // The furthest base is applied first, so that each service overrides its base.
            for link in chain.iter().rev() {
                self.apply_definition(&mut service, link, variables)?;
            }
            self.project.services.insert(name.clone(), service);
        }
        Ok(())
    }

    fn apply_definition(
        &mut self,
        service: &mut ComposeService,
        link: &ExtendsLink,
        variables: &Rc<Variables>,
    ) -> Result<(), Diagnostics> {
        for entry in link.definition().entries()? {
            // To reset a key is harmless, whatever the key is.
            let is_reset = entry.value.merge_mode == MergeMode::Reset;
            if is_reset || service_keys().any(|key| key == entry.key) {
                service.apply(entry, &link.file.folder, variables)?;
            } else {
                self.handle_unknown_key(entry, &service_keys().collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    /// Returns the service `name` of `file`, then the service that it extends, and so on.
    fn follow_extends(
        &mut self,
        name: &str,
        span: &SourceSpan,
        file: &Rc<ServiceDefinitions>,
        base_files: &mut BaseFiles,
        variables: &Variables,
    ) -> Result<Vec<ExtendsLink>, Diagnostics> {
        let mut name = name.to_owned();
        let mut span = span.clone();
        let mut next_file = Rc::clone(file);
        let mut chain = Vec::new();

        while chain.len() <= MAX_CHAIN_LENGTH {
            let file = Rc::clone(&next_file);
            let Some(definition) = file.by_name.get(&name) else {
                let known = file.by_name.keys().map(String::as_str);
                return Err(undefined_name("service", &name, &span, known).into());
            };
            chain.push(ExtendsLink { name, file: Rc::clone(&file) });
            let Some(extends) = definition.get("extends") else { return Ok(chain) };

            let base = extends.short_form_or("service")?;
            name = base.text()?.to_owned();
            span = base.span.clone();
            if let Some(written_path) = extends.get("file") {
                let path = join_normalized(&file.folder, written_path.text()?);
                if !base_files.contains_key(&path) {
                    let definitions = self.read_base_file(&path, &written_path.span, variables)?;
                    base_files.insert(path.clone(), Rc::new(definitions));
                }
                next_file = Rc::clone(&base_files[&path]);
            }
        }

        let message = format!("`extends` goes in a circle, or over {MAX_CHAIN_LENGTH} deep");
        Err(bad_value(message, &span))
    }

    /// Reads the services of a file that `extends` names. The rest of the file is not applied.
    fn read_base_file(
        &mut self,
        path: &Path,
        span: &SourceSpan,
        variables: &Variables,
    ) -> Result<ServiceDefinitions, Diagnostics> {
        let file = self.read_referenced_file(path, span)?;
        let documents = self.parse_and_expand(&file, variables)?;
        let sections = documents.iter().filter_map(|document| document.get("services"));
        ServiceDefinitions::new(sections, folder_of(path))
    }

    /// Merges a top-level section such as `volumes` into the project.
    fn apply_resources(&mut self, section: &YamlEntry, folder: &Path) -> Result<(), Diagnostics> {
        for entry in section.value.entries()? {
            let key = ResourceKey { section: section.key.clone(), name: entry.key.clone() };
            self.project.resources.entry(key).or_default().apply(&entry.value, folder)?;
        }
        Ok(())
    }

    /// Refuses a key that looks like a misspelling of a `known` one. Any other key may be one that
    /// Compose has gained since this was written, so it only adds an assumption.
    fn handle_unknown_key(&mut self, entry: &YamlEntry, known: &[&str]) -> Result<(), Diagnostics> {
        let key = &entry.key;
        // Keys that start with `x-` are extensions, which Compose ignores.
        let resembles_annotation =
            || strsim::osa_distance(&key.to_lowercase(), ANNOTATION_KEY) <= 1;
        if key.starts_with("x-") && !resembles_annotation() {
            return Ok(());
        }

        if closest_name(key, known.iter().copied()).is_some() {
            let message = format!("unknown key `{key}`");
            let mut error = Diagnostic::error("unknown-key", message, entry.key_span.clone());
            error.suggest(key, known.iter().copied());
            return Err(error.into());
        }
        self.project.assumptions.insert(format!("The unknown key `{key}` gives no access."));
        Ok(())
    }

    /// Parses the YAML documents of `file`, and expands the variables in them.
    fn parse_and_expand(
        &self,
        file: &TextFile,
        variables: &Variables,
    ) -> Result<Vec<Yaml>, Diagnostics> {
        let mut documents = parse_documents(&Source::new(&file.name, &file.text))?;
        for document in &mut documents {
            // Top-level extensions only hold anchors, which are already copied to their uses.
            if let YamlValue::Map(sections) = &mut document.value {
                sections.retain(|section| !section.key.starts_with("x-"));
            }
            self.expander.expand_tree(document, variables)?;
        }
        Ok(documents)
    }

    /// Adds the variables of `env_files` to `outer_variables`. Later files win over earlier ones,
    /// and `outer_variables` win over them all.
    fn collect_variables(
        &self,
        env_files: &[TextFile],
        outer_variables: &Variables,
    ) -> Result<Rc<Variables>, Diagnostics> {
        let mut variables = outer_variables.clone();
        for file in env_files {
            for assignment in self.expander.read_env_file(&file.name, &file.text, &[&variables])? {
                if !outer_variables.contains_key(&assignment.name) {
                    variables.insert(assignment.name, assignment.value);
                }
            }
        }
        Ok(Rc::new(variables))
    }

    /// Reads the `.env` in `folder`, if there is one.
    fn read_default_env_file(&self, folder: &Path) -> Result<Option<TextFile>, ImportError> {
        let path = self.root.join(folder).join(".env");
        match self.project_files.read(&path) {
            Ok(text) => Ok(Some(TextFile::new(&path, text))),
            // A folder called `.env` is a Python environment.
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
                Ok(None)
            }
            Err(cause) => Err(ImportError::Unreadable { path, cause }),
        }
    }

    /// Reads a file that the project names at `span`, and counts it against the limits.
    fn read_referenced_file(
        &mut self,
        path: &Path,
        span: &SourceSpan,
    ) -> Result<TextFile, Diagnostics> {
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            return Err(bad_value(format!("the project reads over {MAX_FILES} files"), span));
        }

        let path = self.root.join(path);
        let text =
            self.project_files.read(&path).map_err(|cause| unreadable(&path, &cause, span))?;
        self.count_imported_bytes(text.len(), span)?;
        Ok(TextFile::new(&path, text))
    }

    fn count_imported_bytes(&mut self, bytes: usize, span: &SourceSpan) -> Result<(), Diagnostics> {
        self.imported_bytes += bytes;
        if self.imported_bytes > MAX_IMPORTED_BYTES {
            let max_mib = MAX_IMPORTED_BYTES >> 20;
            let message =
                format!("`include`, `extends` and `env_file` bring in over {max_mib} MiB");
            return Err(bad_value(message, span));
        }
        Ok(())
    }

    /// Completes each service's environment, and adds assumptions for what could not be found.
    fn finish(mut self) -> Result<ComposeProject, Diagnostics> {
        let mut services = std::mem::take(&mut self.project.services);
        for service in services.values_mut() {
            self.complete_environment(service)?;
        }
        self.project.services = services;

        for (names, problem) in [
            (self.missing_env_files, "env files are missing"),
            (self.expander.into_unset(), "variables are not set"),
        ] {
            if let Some(names) = summarize_names(names.iter().map(String::as_str)) {
                let note =
                    format!("These {problem}, so what they would name is left out: {names}.");
                self.project.assumptions.insert(note);
            }
        }
        Ok(self.project)
    }
}

impl TextFile {
    fn new(path: &Path, text: String) -> Self {
        Self { name: path.to_string_lossy().into_owned(), text }
    }
}

impl ServiceDefinitions {
    fn new<'a>(
        sections: impl IntoIterator<Item = &'a Yaml>,
        folder: PathBuf,
    ) -> Result<Self, Diagnostics> {
        let mut by_name = FxHashMap::default();
        for section in sections {
            let entries = section.entries()?.iter();
            by_name.extend(entries.map(|entry| (entry.key.clone(), entry.value.clone())));
        }
        Ok(Self { by_name, folder })
    }
}

impl ExtendsLink {
    fn definition(&self) -> &Yaml {
        &self.file.by_name[&self.name]
    }
}

/// Reads a path or a list of paths, each of which starts at `folder`.
fn resolve_paths(list: &Yaml, folder: &Path) -> Result<Vec<PathBuf>, Diagnostics> {
    list.items().iter().map(|path| Ok(join_normalized(folder, path.text()?))).collect()
}

fn unreadable(path: &Path, cause: &io::Error, span: &SourceSpan) -> Diagnostics {
    let message = format!("can't read {}: {cause}", path.display());
    Diagnostic::error("unreadable", message, span.clone()).into()
}
