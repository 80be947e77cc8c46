//! Layers a project's files, through `include` and `extends`, into one set of services.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::service::{ANNOTATION, Service, Setting};
use super::variables::{Expander, Variables};
use super::yaml::{self, Entry, Layering, Value, Yaml, invalid};
use super::{Error, ProjectFiles};
use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan, closest};
use crate::topology::listed;

/// The longest chain of `include`, or of `extends`.
const LONGEST_CHAIN: usize = 32;
const MOST_FILES: usize = 10_000;
/// The bytes that `include`, `extends` and `env_file` may bring in, counted at each use.
const MOST_BROUGHT: usize = 64 << 20;
const SECTIONS: [&str; 9] = [
    "services", "include", "volumes", "secrets", "configs", "networks", "models", "name", "version",
];

/// A project with nothing left to look up. Its paths start at the folder of its first file.
#[derive(Default)]
pub(super) struct Project {
    pub services: BTreeMap<String, Service>,
    /// Each volume, secret, config, network and model, by its section and name.
    pub resources: BTreeMap<(String, String), Resource>,
    pub assumptions: BTreeSet<String>,
    /// The absolute path of its folder, if that is known.
    pub folder: Option<PathBuf>,
    /// The user's home folder, likewise.
    pub home: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Resource {
    /// The file or folder of the host that backs it.
    pub path: Option<PathBuf>,
    /// Its name outside the project, which two resources may share.
    pub name: Option<String>,
    /// The text of a config that is written in place.
    pub content: Option<Setting>,
    pub external: bool,
}

pub(super) fn load(
    files: &[PathBuf],
    env_files: &[PathBuf],
    loader: &dyn ProjectFiles,
) -> Result<Project, Error> {
    let named = |path: &PathBuf| match loader.read(path) {
        Ok(text) => Ok((path.to_string_lossy().into_owned(), text)),
        Err(cause) => Err(Error::Unreadable { path: path.clone(), cause }),
    };
    let mut reader = Reader {
        loader,
        root: files.first().and_then(|first| first.parent()).unwrap_or(Path::new("")),
        expander: Expander::new(loader),
        project: Project::default(),
        including: Vec::new(),
        included: FxHashSet::default(),
        files_read: 0,
        brought: 0,
        missing: BTreeSet::new(),
    };
    let env_files = match env_files {
        [] => reader.default_env_file(Path::new(""))?.into_iter().collect(),
        given => given.iter().map(named).collect::<Result<Vec<_>, _>>()?,
    };
    let variables = reader.variables(&env_files, &Variables::default())?;
    reader.survey(files, &variables);
    let mut last = None;
    for file in files {
        let (name, text) = named(file)?;
        let source = Source::new(name, &text);
        let documents = reader.documents(&source, &variables)?;
        reader.layer(&documents, Path::new(""), &variables)?;
        last = Some(SourceSpan::new(&source, 0..0));
    }
    match last {
        Some(place) if reader.project.services.is_empty() => {
            Err(invalid("the project has no `services`", &place).into())
        }
        _ => Ok(reader.finish()?),
    }
}

struct Reader<'a> {
    loader: &'a dyn ProjectFiles,
    root: &'a Path,
    expander: Expander<'a>,
    project: Project,
    including: Vec<PathBuf>,
    included: FxHashSet<(Vec<PathBuf>, PathBuf, Vec<File>)>,
    files_read: usize,
    brought: usize,
    /// The env files that services name, and that are not there.
    missing: BTreeSet<String>,
}

/// The services of one file, among which `extends` looks.
struct Definitions {
    services: FxHashMap<String, Yaml>,
    folder: PathBuf,
}

/// A file's name and text.
type File = (String, String);

/// The files that `extends` has read.
type Bases = FxHashMap<PathBuf, Rc<Definitions>>;

impl Reader<'_> {
    /// Notes what the variables say of the project's surroundings.
    fn survey(&mut self, files: &[PathBuf], variables: &Variables) {
        let value = |name| self.expander.value(name, &[variables]).unwrap_or_default();
        let own = join(Path::new(&value("PWD")), &self.root.to_string_lossy());
        [self.project.folder, self.project.home] = [own, value("HOME").into()]
            .map(|path| Some(path).filter(|path| path.has_root() && path.parent().is_some()));
        let named = value("COMPOSE_FILE");
        let is_read = |name| files.iter().any(|it| it.file_name() == Path::new(name).file_name());
        let unread = named.split([':', ';']).filter(|name| !name.is_empty() && !is_read(*name));
        if let Some(names) = listed(unread) {
            self.project.assumptions.insert(format!("COMPOSE_FILE is not applied: {names}."));
        }
    }

    fn layer(
        &mut self,
        documents: &[Yaml],
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<(), Error> {
        for document in documents {
            for include in document.get("include").map_or(&[][..], Yaml::items) {
                self.include(include, folder, variables)?;
            }
            for section in document.entries()? {
                match section.key.as_str() {
                    "services" => self.services(&section.value, folder, variables)?,
                    "include" | "name" | "version" => {}
                    key if SECTIONS.contains(&key) => self.resources(section, folder)?,
                    _ => self.unknown_key(section, &SECTIONS)?,
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, entry: &Yaml, folder: &Path, outer: &Variables) -> Result<(), Error> {
        let paths = |list: &Yaml| -> Result<Vec<_>, Diagnostics> {
            list.items().iter().map(|path| Ok(join(folder, path.text()?))).collect()
        };
        let files = paths(entry.main("path")?)?;
        let Some(first) = files.first().cloned() else { return Ok(()) };
        if self.including.contains(&first) || self.including.len() >= LONGEST_CHAIN {
            let message = format!("`include` goes in a circle, or over {LONGEST_CHAIN} deep");
            return Err(invalid(message, &entry.place).into());
        }
        let own_folder = match entry.text_of("project_directory")? {
            "" => parent(&first),
            given => join(folder, given),
        };
        let env_files: Vec<_> = match entry.get("env_file") {
            Some(list) => paths(list)?
                .iter()
                .map(|it| self.read(it, &entry.place))
                .collect::<Result<_, _>>()?,
            None => self.default_env_file(&own_folder)?.into_iter().collect(),
        };
        let variables = self.variables(&env_files, outer)?;
        if !self.included.insert((files.clone(), own_folder.clone(), env_files)) {
            return Ok(());
        }
        self.including.push(first);
        for file in &files {
            let (name, text) = self.read(file, &entry.place)?;
            let documents = self.documents(&Source::new(name, &text), &variables)?;
            self.layer(&documents, &own_folder, &variables)?;
        }
        self.including.pop();
        Ok(())
    }

    fn services(
        &mut self,
        section: &Yaml,
        folder: &Path,
        variables: &Rc<Variables>,
    ) -> Result<(), Diagnostics> {
        if section.layering != Layering::Merge {
            self.project.services.clear();
        }
        let siblings = Rc::new(Definitions::of([section], folder.to_owned())?);
        let mut bases = Bases::default();
        for Entry { key: name, place, value } in section.entries()? {
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
                return Err(invalid(
                    "a service's name is letters, digits, `.`, `_` and `-`",
                    place,
                ));
            }
            let earlier = self.project.services.remove(name);
            let mut service = match value.layering {
                Layering::Reset => continue,
                Layering::Override => Service::default(),
                Layering::Merge => earlier.unwrap_or_default(),
            };
            let chain = self.extended(name, place, &siblings, &mut bases, variables)?;
            for (name, file) in &chain[1..] {
                self.bring(file.services[name].measure().0, place)?;
            }
            for (name, file) in chain.iter().rev() {
                for entry in file.services[name].entries()? {
                    if !service.apply(entry, &file.folder, variables)? {
                        self.unknown_key(entry, &super::service::known_keys())?;
                    }
                }
            }
            self.project.services.insert(name.clone(), service);
        }
        Ok(())
    }

    /// A service, the one that it extends, and so on, each with the file that defines it.
    fn extended(
        &mut self,
        name: &str,
        place: &SourceSpan,
        siblings: &Rc<Definitions>,
        bases: &mut Bases,
        variables: &Variables,
    ) -> Result<Vec<(String, Rc<Definitions>)>, Diagnostics> {
        let (mut name, mut place, mut file) = (name.to_owned(), place.clone(), Rc::clone(siblings));
        let mut chain = Vec::new();
        while chain.len() <= LONGEST_CHAIN {
            let current = Rc::clone(&file);
            let Some(definition) = current.services.get(&name) else {
                let known = current.services.keys().map(String::as_str);
                return Err(undefined("service", &name, &place, known).into());
            };
            chain.push((name, Rc::clone(&current)));
            let Some(extends) = definition.get("extends") else { return Ok(chain) };
            let base = extends.main("service")?;
            (name, place) = (base.text()?.to_owned(), base.place.clone());
            if let Some(path) = extends.get("file") {
                let joined = join(&current.folder, path.text()?);
                if !bases.contains_key(&joined) {
                    let (file_name, text) = self.read(&joined, &path.place)?;
                    let documents = self.documents(&Source::new(file_name, &text), variables)?;
                    let sections = documents.iter().filter_map(|it| it.get("services"));
                    let definitions = Definitions::of(sections, parent(&joined))?;
                    bases.insert(joined.clone(), Rc::new(definitions));
                }
                file = Rc::clone(&bases[&joined]);
            }
        }
        Err(invalid(format!("`extends` goes in a circle, or over {LONGEST_CHAIN} deep"), &place))
    }

    fn resources(&mut self, section: &Entry, folder: &Path) -> Result<(), Diagnostics> {
        for Entry { key, value, .. } in section.value.entries()? {
            let slot = (section.key.clone(), key.clone());
            let resource = self.project.resources.entry(slot).or_default();
            if value.layering != Layering::Merge {
                *resource = Resource::default();
            }
            let options = value.get("driver_opts");
            let bound = options.filter(|it| it.text_of("o").is_ok_and(|o| o.contains("bind")));
            if let Some(path) = value.get("file").or(bound.and_then(|it| it.get("device"))) {
                resource.path = Some(join(folder, path.text()?));
            }
            if let Some(name) = value.get("name") {
                resource.name = Some(name.text()?.to_owned()).filter(|name| !name.is_empty());
            }
            if let Some(content) = value.get("content") {
                resource.content = Some(Setting::of(content)?);
            }
            if let Some(external) = value.get("external") {
                resource.external = matches!(external.value, Value::Map(_)) || external.flag()?;
            }
        }
        Ok(())
    }

    /// A near miss is a slip. Anything else may be a key that Compose has gained since.
    fn unknown_key(&mut self, entry: &Entry, known: &[&str]) -> Result<(), Diagnostics> {
        let Entry { key, place, .. } = entry;
        if key.starts_with("x-") && strsim::osa_distance(&key.to_lowercase(), ANNOTATION) > 1 {
            return Ok(());
        }
        if closest(key, known.iter().copied()).is_some() {
            let mut error =
                Diagnostic::error("unknown-key", format!("unknown key `{key}`"), place.clone());
            error.suggest(key, known.iter().copied());
            return Err(error.into());
        }
        self.project.assumptions.insert(format!("The unknown key `{key}` gives no access."));
        Ok(())
    }

    fn documents(
        &self,
        source: &Arc<Source>,
        variables: &Variables,
    ) -> Result<Vec<Yaml>, Diagnostics> {
        let mut documents = yaml::parse(source)?;
        for document in &mut documents {
            if let Value::Map(sections) = &mut document.value {
                sections.retain(|section| !section.key.starts_with("x-"));
            }
            self.expander.expand_all(document, variables)?;
        }
        Ok(documents)
    }

    /// Later files win over earlier ones, and `outer` over them all.
    fn variables(
        &self,
        env_files: &[File],
        outer: &Variables,
    ) -> Result<Rc<Variables>, Diagnostics> {
        let mut variables = outer.clone();
        for (name, text) in env_files {
            let assignments = self.expander.env_file(name, text, &[&variables])?.into_iter();
            let new = assignments.filter(|it| !outer.contains_key(&it.name));
            variables.extend(new.map(|it| (it.name, it.value)));
        }
        Ok(Rc::new(variables))
    }

    fn default_env_file(&self, folder: &Path) -> Result<Option<File>, Error> {
        let path = self.root.join(folder).join(".env");
        match self.loader.read(&path) {
            Ok(text) => Ok(Some((path.to_string_lossy().into_owned(), text))),
            // A folder called `.env` is a Python environment.
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
                Ok(None)
            }
            Err(cause) => Err(Error::Unreadable { path, cause }),
        }
    }

    /// A file that the project names at `place`.
    fn read(&mut self, path: &Path, place: &SourceSpan) -> Result<File, Diagnostics> {
        self.files_read += 1;
        if self.files_read > MOST_FILES {
            return Err(invalid(format!("the project reads over {MOST_FILES} files"), place));
        }
        let path = self.root.join(path);
        let text = self.loader.read(&path).map_err(|cause| unreadable(&path, &cause, place))?;
        self.bring(text.len(), place)?;
        Ok((path.to_string_lossy().into_owned(), text))
    }

    fn bring(&mut self, bytes: usize, place: &SourceSpan) -> Result<(), Diagnostics> {
        self.brought += bytes;
        if self.brought > MOST_BROUGHT {
            let most = MOST_BROUGHT >> 20;
            let message = format!("`include`, `extends` and `env_file` bring in over {most} MiB");
            return Err(invalid(message, place));
        }
        Ok(())
    }

    /// Lays a service's own variables over those that it inherits, and those of its env files.
    fn complete_environment(&mut self, service: &mut Service) -> Result<(), Diagnostics> {
        let mut environment = BTreeMap::new();
        let mut earlier = Variables::default();
        for file in &service.env_files {
            let path = self.root.join(&file.path);
            let text = match self.loader.read(&path) {
                Ok(text) if file.raw => text.replace('$', "$$").replace(['"', '\''], " "),
                Ok(text) => text,
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    self.missing.insert(file.path.to_string_lossy().into_owned());
                    continue;
                }
                Err(cause) => return Err(unreadable(&path, &cause, &file.place)),
            };
            self.bring(text.len(), &file.place)?;
            let scopes = [&*service.variables, &earlier];
            for it in self.expander.env_file(&path.to_string_lossy(), &text, &scopes)? {
                earlier.insert(it.name.clone(), it.value.clone());
                environment.insert(it.name, Setting { text: it.value, place: it.place });
            }
        }
        for (name, place) in std::mem::take(&mut service.inherited) {
            if let Some(text) = self.expander.value(&name, &[&service.variables]) {
                environment.insert(name, Setting { text, place });
            } else {
                environment.entry(name).or_insert_with_key(|name| {
                    self.expander.unset.borrow_mut().insert(name.clone());
                    Setting { text: String::new(), place }
                });
            }
        }
        environment.append(&mut service.environment);
        service.environment = environment;
        Ok(())
    }

    fn finish(mut self) -> Result<Project, Diagnostics> {
        let mut services = std::mem::take(&mut self.project.services);
        services.values_mut().try_for_each(|service| self.complete_environment(service))?;
        self.project.services = services;
        let missing = self.missing;
        let unset = self.expander.unset.take();
        for (names, what) in [(missing, "env files are missing"), (unset, "variables are not set")]
        {
            if let Some(names) = listed(names.iter().map(String::as_str)) {
                let note = format!("These {what}, so what they would name is left out: {names}.");
                self.project.assumptions.insert(note);
            }
        }
        Ok(self.project)
    }
}

impl Definitions {
    fn of<'a>(
        sections: impl IntoIterator<Item = &'a Yaml>,
        folder: PathBuf,
    ) -> Result<Self, Diagnostics> {
        let mut services = FxHashMap::default();
        for section in sections {
            services.extend(section.entries()?.iter().map(|it| (it.key.clone(), it.value.clone())));
        }
        Ok(Self { services, folder })
    }
}

pub(super) fn undefined<'a>(
    what: &str,
    name: &str,
    place: &SourceSpan,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let message = format!("the {what} `{name}` is not defined");
    let mut error = Diagnostic::error("unknown-name", message, place.clone());
    error.suggest(name, known);
    error
}

fn unreadable(path: &Path, cause: &std::io::Error, place: &SourceSpan) -> Diagnostics {
    let message = format!("can't read {}: {cause}", path.display());
    Diagnostic::error("unreadable", message, place.clone()).into()
}

/// `path` as seen from `folder`, without `.` and with `..` only at its start.
pub(super) fn join(folder: &Path, path: &str) -> PathBuf {
    let mut joined = if starts_elsewhere(path) { PathBuf::new() } else { folder.to_owned() };
    for component in Path::new(path).components() {
        match (component, joined.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = joined.pop(),
            _ => joined.push(component),
        }
    }
    joined
}

/// Whether `path` starts at a home folder or a Windows drive, whatever system reads it.
pub(super) fn starts_elsewhere(path: &str) -> bool {
    path.starts_with('~') || path.get(1..3) == Some(":/")
}

fn parent(file: &Path) -> PathBuf {
    file.parent().map(Path::to_owned).unwrap_or_default()
}
