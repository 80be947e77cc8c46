//! Loads and parses all of a policy's files, and puts their declarations in one list.
//!
//! `use` works like textual inclusion: a used file's declarations stand where it is first used. A
//! file that is used again, even in a circle, is not loaded again. Two things then remove
//! declarations from the list: `use … except NAMES`, and a `default` that overrides a used file's.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use petgraph::graph::DiGraph;
use petgraph::visit::Dfs;
use rustc_hash::{FxHashMap, FxHashSet};

use super::loader::{BUILT_IN_PROGRAMS, Loader, not_built_in};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::Text;
use crate::engine::parts::ProgramTable;
use crate::engine::policy::UseLink;
use crate::engine::syntax;
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode};

/// A policy's files, loaded and parsed.
#[derive(Default)]
pub(crate) struct ParsedSources {
    /// The main file, then the others in the order in which they were first used.
    pub files: Vec<Arc<Source>>,
    pub links: Vec<UseLink>,
    /// Every declaration but the `use` declarations.
    pub declarations: Vec<Declaration>,
    pub errors: Vec<Diagnostic>,
    /// The words in declarations that did not parse. Any of them may be a name that the author
    /// meant to declare, so the compiler does not report those as unknown.
    pub unparsed_words: FxHashSet<Text>,
    /// Whether all or much of some file could not be read, so that its names are not known.
    pub is_missing_a_file: bool,
    /// The names that an `except` has removed.
    pub excepted_names: FxHashSet<Text>,
    /// The names after `except` that are still to be applied.
    exceptions: Vec<ExceptedName>,
    /// The size of all the files so far.
    total_bytes: usize,
}

/// One name after `use PATH except`.
struct ExceptedName {
    name: NameNode,
    /// The index of the file that `PATH` names.
    used_file: u32,
}

/// A file that a loader has found.
struct FoundFile {
    name: String,
    text: String,
}

impl ParsedSources {
    /// Parses the main file, which has this name and text, and every file that it uses.
    pub fn read(name: &str, text: &str, loader: &dyn Loader) -> Self {
        let mut sources = Self::default();
        sources.add_file(name, text, loader, 1);

        let reachable = sources.reachable_files();
        sources.apply_exceptions(&reachable);
        sources.remove_overridden_defaults(&reachable);
        sources
    }

    /// Adds a file and all that it uses. The file is number `depth` in its chain of `use`.
    fn add_file(&mut self, name: &str, text: &str, loader: &dyn Loader, depth: usize) {
        let file = self.files.len() as u32;
        self.total_bytes += text.len();

        if let Some(message) = self.size_limit_message(text) {
            // The file is kept without its text, so that the error has something to point at.
            self.files.push(Source::new(name, ""));
            self.errors.push(self.error("limit", message, Span { file, start: 0, end: 0 }));
            self.is_missing_a_file = true;
            return;
        }

        let source = Source::new(name, text);
        self.files.push(Arc::clone(&source));
        if file > 0 && is_program_table(name) {
            return;
        }

        // The parser gives up on the rest of a file when it reaches the limit on errors.
        let parsed = syntax::parse(&source, file);
        self.is_missing_a_file |= parsed.errors.len() >= limits::MAX_ERRORS;
        self.errors.extend(parsed.errors);
        for skipped in parsed.skipped {
            let skipped_text = &source.text[skipped.range()];
            self.is_missing_a_file |= skipped_text.starts_with("use");

            let words = skipped_text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
            self.unparsed_words.extend(words.map(Text::from));
        }

        self.declarations.reserve(parsed.declarations.len());
        for declaration in parsed.declarations {
            let DeclBody::Use { except } = declaration.body else {
                self.declarations.push(declaration);
                continue;
            };
            if let Err(error) = self.follow_use(&declaration.name, except, loader, depth) {
                self.errors.push(*error);
                self.is_missing_a_file = true;
            }
        }
    }

    /// The message for the limit on size that a new file with this text passes, if there is one.
    fn size_limit_message(&self, text: &str) -> Option<String> {
        if text.len() > limits::MAX_FILE_BYTES {
            Some(format!("this file is larger than {} MiB", limits::MAX_FILE_BYTES >> 20))
        } else if self.total_bytes > limits::MAX_POLICY_BYTES {
            Some(format!("the policy is larger than {} MiB", limits::MAX_POLICY_BYTES >> 20))
        } else {
            None
        }
    }

    /// Handles `use PATH except NAMES` in a file at this `depth`.
    fn follow_use(
        &mut self,
        path: &NameNode,
        except: Vec<NameNode>,
        loader: &dyn Loader,
        depth: usize,
    ) -> Result<(), Box<Diagnostic>> {
        let loaded = self.load(path, loader)?;
        let known_index = self.files.iter().position(|file| file.name == loaded.name);

        if known_index.is_none() && depth >= limits::MAX_USE_DEPTH {
            let message = format!("`use` goes more than {} files deep", limits::MAX_USE_DEPTH);
            return Err(Box::new(self.error("limit", message, path.span)));
        }
        if known_index.is_none() && self.files.len() >= limits::MAX_FILES {
            let message = format!("the policy has more than {} files", limits::MAX_FILES);
            return Err(Box::new(self.error("limit", message, path.span)));
        }

        let used_file = known_index.unwrap_or(self.files.len()) as u32;
        self.links.push(UseLink { from: path.span.file, path: path.text.clone(), to: used_file });
        self.exceptions.extend(except.into_iter().map(|name| ExceptedName { name, used_file }));
        if known_index.is_none() {
            self.add_file(&loaded.name, &loaded.text, loader, depth + 1);
        }
        Ok(())
    }

    fn load(&self, path: &NameNode, loader: &dyn Loader) -> Result<FoundFile, Box<Diagnostic>> {
        if path.text.starts_with("std/") {
            return match loader.built_in(&path.text) {
                Some(text) => Ok(FoundFile { name: path.text.to_string(), text: text.to_owned() }),
                None => Err(Box::new(not_built_in(&path.text, self.source_span(path.span)))),
            };
        }

        let using_file = &self.files[path.span.file as usize];
        match loader.load(&using_file.name, &path.text) {
            Ok((name, text)) => Ok(FoundFile { name, text }),
            Err(cause) => {
                let message = format!("cannot read `{}`: {cause}", path.text);
                Err(Box::new(self.error("bad-use", message, path.span)))
            }
        }
    }

    /// For each file, the set of itself and of all the files that it uses, directly or not.
    fn reachable_files(&self) -> Vec<FixedBitSet> {
        let mut graph = DiGraph::<(), ()>::new();
        for _ in &self.files {
            graph.add_node(());
        }
        let edges: FxHashSet<_> = self.links.iter().map(|link| (link.from, link.to)).collect();
        graph.extend_with_edges(edges);

        let reachable_from = |file| {
            let mut search = Dfs::new(&graph, file);
            while search.next(&graph).is_some() {}
            search.discovered.ones().collect()
        };
        graph.node_indices().map(reachable_from).collect()
    }

    /// Removes the declarations that an `except` names, and reports a name that removes nothing.
    fn apply_exceptions(&mut self, reachable: &[FixedBitSet]) {
        let exceptions = std::mem::take(&mut self.exceptions);
        let mut by_name: FxHashMap<&str, Vec<&ExceptedName>> = FxHashMap::default();
        for exception in &exceptions {
            by_name.entry(&exception.name.text).or_default().push(exception);
        }

        self.declarations.retain(|Declaration { name, .. }| {
            let mut with_this_name = by_name.get(&*name.text).into_iter().flatten();
            let is_excepted =
                with_this_name.any(|exception| exception.covers(name.span, reachable));
            if is_excepted {
                self.excepted_names.insert(name.text.clone());
            }
            !is_excepted
        });

        for exception in &exceptions {
            if self.is_missing_a_file || self.errors.len() >= limits::MAX_ERRORS {
                break;
            }
            let name = &exception.name.text;
            if !self.unparsed_words.contains(name) && !self.excepted_names.contains(name) {
                self.report_unused_exception(exception, reachable);
            }
        }
    }

    fn report_unused_exception(&mut self, exception: &ExceptedName, reachable: &[FixedBitSet]) {
        let name = &exception.name;
        let used_file = &self.files[exception.used_file as usize];
        let message = format!("`{}` declares no `{}`", used_file.name, name.text);
        let mut error = self.error("unknown-name", message, name.span);

        let declared = self.declarations.iter().map(|declaration| &declaration.name);
        let removable = declared.filter(|declared| exception.covers(declared.span, reachable));
        error.suggest(&name.text, removable.map(|declared| declared.text.as_str()));
        self.errors.push(error);
    }

    /// Lets a file's `default` override those of the files that it uses.
    ///
    /// Two may remain, from files of which neither uses the other. They are later reported as one
    /// name that is declared twice.
    fn remove_overridden_defaults(&mut self, reachable: &[FixedBitSet]) {
        let is_default =
            |declaration: &Declaration| matches!(declaration.body, DeclBody::Default { .. });
        let file_of = |declaration: &Declaration| declaration.name.span.file as usize;

        let defaults = self.declarations.iter().filter(|declaration| is_default(declaration));
        let mut files_with_default: Vec<usize> = defaults.map(file_of).collect();
        files_with_default.sort_unstable();
        files_with_default.dedup();

        // Where files use each other in a circle, the one that was loaded first wins.
        let mut overridden = FixedBitSet::with_capacity(self.files.len());
        for file in files_with_default {
            if !overridden.contains(file) {
                overridden.union_with(&reachable[file]);
                overridden.remove(file);
            }
        }

        self.declarations.retain(|declaration| {
            !(is_default(declaration) && overridden.contains(file_of(declaration)))
        });
    }

    /// Builds the table that says what shell programs do: the built-in one, if a tool runs
    /// commands, extended by each `.toml` file that the policy uses.
    pub fn load_program_tables(&mut self, loader: &dyn Loader) -> ProgramTable {
        let mut programs = ProgramTable::default();
        if let Some(text) = loader.built_in(BUILT_IN_PROGRAMS)
            && self.declarations.iter().any(is_tool_that_runs_commands)
        {
            let source = Source::new(BUILT_IN_PROGRAMS, text);
            programs = ProgramTable::from_pinned_copy(&source);
            self.files.push(source);
        }

        for file in self.files.iter().skip(1) {
            if is_program_table(&file.name)
                && file.name != BUILT_IN_PROGRAMS
                && let Err(errors) = programs.extend(file)
            {
                self.errors.extend(errors.0);
            }
        }
        programs
    }

    /// Joins `span` with its file, as a diagnostic needs it.
    pub fn source_span(&self, span: Span) -> SourceSpan {
        SourceSpan::new(&self.files[span.file as usize], span.range())
    }

    fn error(&self, code: &'static str, message: String, span: Span) -> Diagnostic {
        Diagnostic::error(code, message, self.source_span(span))
    }
}

impl ExceptedName {
    /// Whether a declaration at `span` came in through this exception's `use`.
    ///
    /// The file that holds the `except` never counts, even if the used file uses it in turn. That
    /// is where the replacement is declared.
    fn covers(&self, span: Span, reachable: &[FixedBitSet]) -> bool {
        span.file != self.name.span.file
            && reachable[self.used_file as usize].contains(span.file as usize)
    }
}

fn is_tool_that_runs_commands(declaration: &Declaration) -> bool {
    let DeclBody::Tool(tool) = &declaration.body else { return false };
    tool.actions.iter().any(|action| action.verb.text == "runs")
}

/// Whether a used file with this name is a table of shell programs, and not a policy.
fn is_program_table(name: &str) -> bool {
    let extension = std::path::Path::new(name).extension();
    extension.is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
