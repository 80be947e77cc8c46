//! Follows `use`, and puts the declarations of all the files in one order.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use petgraph::graph::DiGraph;
use petgraph::visit::Dfs;
use rustc_hash::{FxHashMap, FxHashSet};

use super::loader::{Loader, PROGRAMS, not_built_in};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::Text;
use crate::engine::parts::ProgramTable;
use crate::engine::policy::UseLink;
use crate::engine::syntax;
use crate::engine::syntax::tree::{Body, Declaration, Name};

/// A policy's files, read and parsed.
#[derive(Default)]
pub(crate) struct Sources {
    pub files: Vec<Arc<Source>>,
    pub links: Vec<UseLink>,
    /// A used file's declarations stand where it is first used.
    pub declarations: Vec<Declaration>,
    pub errors: Vec<Diagnostic>,
    /// The words of declarations that did not parse, any of which may be a name.
    pub lost_words: FxHashSet<Text>,
    /// Whether a file could not be read, so that nothing is known of its names.
    pub lost_file: bool,
    /// The names that `except` has taken away.
    pub left_out: FxHashSet<Text>,
    /// Each `except`, with the file that it applies to.
    exceptions: Vec<(u32, Name)>,
    bytes: usize,
}

impl Sources {
    pub fn read(name: &str, text: &str, loader: &dyn Loader) -> Self {
        let mut sources = Self::default();
        sources.add(name, text, loader, 1);
        let closures = sources.closures();
        sources.leave_out(&closures);
        sources.keep_one_default(&closures);
        sources
    }

    fn add(&mut self, name: &str, text: &str, loader: &dyn Loader, depth: usize) {
        let file = self.files.len() as u32;
        self.bytes += text.len();
        let excess = if text.len() > limits::MAX_FILE_BYTES {
            Some(format!("this file is larger than {} MiB", limits::MAX_FILE_BYTES >> 20))
        } else {
            (self.bytes > limits::MAX_POLICY_BYTES).then(|| {
                format!("the policy is larger than {} MiB", limits::MAX_POLICY_BYTES >> 20)
            })
        };
        let source = Source::new(name, if excess.is_some() { "" } else { text });
        self.files.push(Arc::clone(&source));
        if let Some(message) = excess {
            self.lost_file = true;
            return self.errors.push(Diagnostic::error(
                "limit",
                message,
                SourceSpan::new(&source, 0..0),
            ));
        }
        if file > 0 && is_table(name) {
            return;
        }
        let parsed = syntax::parse(&source, file);
        self.lost_file |= parsed.errors.len() >= limits::MAX_ERRORS;
        self.errors.extend(parsed.errors);
        for skipped in parsed.skipped {
            let text = &source.text[skipped.range()];
            self.lost_file |= text.starts_with("use");
            self.lost_words.extend(
                text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').map(Text::from),
            );
        }
        self.declarations.reserve(parsed.declarations.len());
        for declaration in parsed.declarations {
            match declaration.body {
                Body::Use { except } => self.follow(&declaration.name, except, loader, depth),
                _ => self.declarations.push(declaration),
            }
        }
    }

    fn follow(&mut self, path: &Name, except: Vec<Name>, loader: &dyn Loader, depth: usize) {
        let from = path.span.file;
        let loaded = if path.text.starts_with("std/") {
            loader
                .built_in(&path.text)
                .map(|text| (path.text.to_string(), text.to_owned()))
                .ok_or_else(|| {
                    let place = SourceSpan::new(&self.files[from as usize], path.span.range());
                    not_built_in(&path.text, place)
                })
        } else {
            let loaded = loader.load(&self.files[from as usize].name, &path.text);
            loaded.map_err(|cause| {
                self.error("bad-use", format!("cannot read `{}`: {cause}", path.text), path.span)
            })
        };
        let place_of = |name: &str| self.files.iter().position(|file| file.name == name);
        let loaded = loaded.map_err(Box::new).and_then(|(name, text)| {
            let excess = match place_of(&name) {
                None if depth >= limits::MAX_USE_DEPTH => {
                    format!("`use` goes more than {} files deep", limits::MAX_USE_DEPTH)
                }
                None if self.files.len() >= limits::MAX_FILES => {
                    format!("the policy has more than {} files", limits::MAX_FILES)
                }
                known => return Ok((name, text, known)),
            };
            Err(Box::new(self.error("limit", excess, path.span)))
        });
        let (name, text, known) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => {
                self.lost_file = true;
                return self.errors.push(*error);
            }
        };
        let to = known.unwrap_or(self.files.len()) as u32;
        self.links.push(UseLink { from, path: path.text.clone(), to });
        self.exceptions.extend(except.into_iter().map(|name| (to, name)));
        if known.is_none() {
            self.add(&name, &text, loader, depth + 1);
        }
    }

    /// For each file, itself and all that it uses.
    fn closures(&self) -> Vec<FixedBitSet> {
        let mut graph = DiGraph::<(), ()>::new();
        self.files.iter().for_each(|_| _ = graph.add_node(()));
        let links: FxHashSet<_> = self.links.iter().map(|link| (link.from, link.to)).collect();
        graph.extend_with_edges(links);
        let closure = |file| {
            let mut search = Dfs::new(&graph, file);
            while search.next(&graph).is_some() {}
            search.discovered.ones().collect()
        };
        graph.node_indices().map(closure).collect()
    }

    /// Applies each `except`.
    fn leave_out(&mut self, closures: &[FixedBitSet]) {
        let exceptions = std::mem::take(&mut self.exceptions);
        let is_offered = |(file, name): &(u32, Name), other: &Name| {
            let home = other.span.file;
            home != name.span.file && closures[*file as usize].contains(home as usize)
        };
        let mut by_name: FxHashMap<&str, Vec<&(u32, Name)>> = FxHashMap::default();
        exceptions.iter().for_each(|it| by_name.entry(&it.1.text).or_default().push(it));
        self.declarations.retain(|Declaration { name, .. }| {
            let mut all = by_name.get(&*name.text).into_iter().flatten();
            let is_left_out = all.any(|exception| is_offered(exception, name));
            self.left_out.extend(is_left_out.then(|| name.text.clone()));
            !is_left_out
        });
        for exception @ (file, name) in &exceptions {
            if self.lost_file || self.errors.len() >= limits::MAX_ERRORS {
                break;
            } else if self.lost_words.contains(&name.text) || self.left_out.contains(&name.text) {
                continue;
            }
            let message =
                format!("`{}` declares no `{}`", self.files[*file as usize].name, name.text);
            let mut error = self.error("unknown-name", message, name.span);
            let names = self.declarations.iter().map(|declaration| &declaration.name);
            let offered = names.filter(|other| is_offered(exception, other));
            error.suggest(&name.text, offered.map(|other| other.text.as_str()));
            self.errors.push(error);
        }
    }

    /// A file's `default` wins over those of the files that it uses. Any two that are left clash.
    fn keep_one_default(&mut self, closures: &[FixedBitSet]) {
        let is_default =
            |declaration: &Declaration| matches!(declaration.body, Body::Default { .. });
        let mut files: Vec<u32> = self
            .declarations
            .iter()
            .filter(|it| is_default(it))
            .map(|it| it.name.span.file)
            .collect();
        files.sort_unstable();
        files.dedup();
        let mut overruled = FixedBitSet::with_capacity(self.files.len());
        for file in files {
            if !overruled.contains(file as usize) {
                overruled.union_with(&closures[file as usize]);
                overruled.remove(file as usize);
            }
        }
        self.declarations
            .retain(|it| !is_default(it) || !overruled.contains(it.name.span.file as usize));
    }

    /// The built-in table of programs, with those that the policy uses laid over it.
    pub fn programs(&mut self, loader: &dyn Loader) -> ProgramTable {
        let runs = |it: &Declaration| matches!(&it.body, Body::Tool(tool) if tool.acts.iter().any(|act| act.verb.text == "runs"));
        let mut programs = ProgramTable::default();
        if let Some(text) = loader.built_in(PROGRAMS).filter(|_| self.declarations.iter().any(runs))
        {
            let source = Source::new(PROGRAMS, text);
            programs = ProgramTable::from_source(&source);
            self.files.push(source);
        }
        for table in
            self.files.iter().skip(1).filter(|file| is_table(&file.name) && file.name != PROGRAMS)
        {
            self.errors
                .extend(programs.extend(table).err().into_iter().flat_map(|errors| errors.0));
        }
        programs
    }

    fn error(&self, code: &'static str, message: String, span: Span) -> Diagnostic {
        Diagnostic::error(
            code,
            message,
            SourceSpan::new(&self.files[span.file as usize], span.range()),
        )
    }
}

fn is_table(name: &str) -> bool {
    std::path::Path::new(name)
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
