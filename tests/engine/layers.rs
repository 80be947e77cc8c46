//! The crate's layout: imports run one way, and the core is pure.
//!
//! The tests read the source files as text, inline tests included, and follow each `crate::` or
//! `super::` path through re-exports to the module that defines the item.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use regex_lite::Regex;

use crate::support::ROOT;

/// The folders of `src/`, lowest first.
const LAYERS: [&str; 9] =
    ["base", "topology", "engine", "analysis", "project", "control", "host", "server", "cli"];

/// The modules in which clippy forbids files, clocks, the environment and printing.
const PURE_MODULES: [&str; 5] = ["base", "topology", "engine", "analysis", "control::plane"];

/// The modules whose children must not import each other in a circle.
const ACYCLIC_MODULES: [&str; 6] =
    ["base", "engine", "analysis", "control", "control::plane", "topology::import::compose"];

/// The segments of a path from the crate's root, such as `["engine", "eval"]`.
type ItemPath = Vec<String>;

#[test]
fn the_source_holds_the_layers_and_nothing_else() {
    let tree = SourceTree::read();
    let mut layers = LAYERS.to_vec();
    layers.sort_unstable();

    assert_eq!(tree.children_of(&[]), layers);
}

#[test]
fn a_layer_imports_only_from_lower_layers() {
    let imports = SourceTree::read().imports();
    assert!(imports.len() > 1_000, "only {} imports were found", imports.len());

    let rank = |module: &ItemPath| {
        LAYERS.iter().position(|layer| module.first().is_some_and(|name| name == layer))
    };
    for (importer, imported) in imports.iter().filter(|(importer, _)| !importer.is_empty()) {
        assert!(
            rank(imported) <= rank(importer),
            "`{}` imports from `{}`",
            importer.join("::"),
            imported.join("::")
        );
    }
}

#[test]
fn sibling_modules_do_not_import_each_other_in_a_circle() {
    let tree = SourceTree::read();
    let imports = tree.imports();

    let mut circles = Vec::new();
    for name in ACYCLIC_MODULES {
        let parent = split_path(name);
        let children = tree.children_of(&parent);
        assert!(children.len() > 1, "`{name}` has no children to compare");

        let child_index = |module: &ItemPath| {
            let child = module.strip_prefix(parent.as_slice())?.first()?;
            children.iter().position(|name| name == child).map(|index| index as u32)
        };
        let edges = imports.iter().filter_map(|(from, to)| child_index(from).zip(child_index(to)));
        let graph = DiGraph::<(), ()>::from_edges(edges);

        for component in kosaraju_scc(&graph).iter().filter(|component| component.len() > 1) {
            let members: Vec<&str> = component.iter().map(|node| children[node.index()]).collect();
            circles.push(format!("in `{name}`: {}", members.join(", ")));
        }
    }

    assert!(circles.is_empty(), "these import each other:\n{}", circles.join("\n"));
}

/// Clippy does the checking. This test keeps a module from losing the attribute that asks for it.
#[test]
fn clippy_is_told_to_keep_the_core_pure() {
    let attribute =
        "#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]";
    let tree = SourceTree::read();

    for name in PURE_MODULES {
        let mut parent = split_path(name);
        let child = parent.pop().unwrap();
        let declaration = format!(r"{}\n(pub\S* )?mod {child};", regex_lite::escape(attribute));

        let has_attribute = Regex::new(&declaration).unwrap().is_match(&tree.code[&parent]);
        assert!(has_attribute, "`{name}` must be declared with {attribute}");
    }

    // An `allow` further down would undo the attribute.
    for (module, code) in &tree.code {
        let has_exemption =
            code.lines().any(|line| line.contains("clippy::disallowed_") && line != attribute);
        assert!(!has_exemption, "`{}` exempts itself", module.join("::"));
    }
}

#[test]
fn imports_are_found_through_re_exports_and_in_inline_tests() {
    let mut tree = SourceTree::default();
    tree.add(split_path("low"), "#[cfg(test)]\nmod tests {\n    use super::super::high::Name;\n}");
    tree.add(split_path("high"), "pub use inner::{Other as Name, nested::{self}};");
    tree.add(split_path("high::inner"), "// crate::low::Comment");

    assert_eq!(tree.imports(), [(split_path("low::tests"), split_path("high::inner"))]);
}

fn split_path(path: &str) -> ItemPath {
    path.split("::").map(str::to_owned).collect()
}

/// Every module of the library.
#[derive(Default)]
struct SourceTree {
    /// Each module's code, without comment lines and without its inline modules.
    code: BTreeMap<ItemPath, String>,
    /// The paths that each module's code mentions, as they are written there.
    mentions: BTreeMap<ItemPath, Vec<Mention>>,
}

/// A path in the code, with a `use` group such as `a::{b, c}` taken apart into one for each item.
struct Mention {
    segments: Vec<String>,
    /// The name under which a `use` makes the item available, if the path stands in one.
    imported_as: Option<String>,
}

impl SourceTree {
    fn read() -> Self {
        let mut tree = Self::default();
        tree.read_folder(&Path::new(ROOT).join("src"), &[]);
        tree
    }

    fn read_folder(&mut self, folder: &Path, module: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stem = path.file_stem().unwrap().to_string_lossy().into_owned();
            let child = [module, std::slice::from_ref(&stem)].concat();

            if path.is_dir() {
                self.read_folder(&path, &child);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&path).unwrap();
                match stem.as_str() {
                    "main" => {}
                    "lib" | "mod" => self.add(module.to_vec(), &text),
                    _ => self.add(child, &text),
                }
            }
        }
    }

    /// Adds one file. In formatted code an inline module opens and closes in the first column.
    fn add(&mut self, module: ItemPath, text: &str) {
        let inline_start = Regex::new(r"^(?:pub\S* )?mod (\w+) \{$").unwrap();
        let mut pieces = BTreeMap::from([(module.clone(), String::new())]);
        let mut current = module.clone();

        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let is_candidate = line.starts_with(['m', 'p']);
            if is_candidate && let Some(start) = inline_start.captures(line) {
                current.push(start[1].to_owned());
            } else if line == "}" {
                current.clone_from(&module);
            }
            pieces.entry(current.clone()).or_default().extend([line, "\n"]);
        }

        for (module, code) in pieces {
            self.mentions.insert(module.clone(), find_mentions(&code));
            self.code.insert(module, code);
        }
    }

    fn children_of(&self, parent: &[String]) -> Vec<&str> {
        let below = self.code.keys().filter_map(|module| module.strip_prefix(parent));
        below.filter(|rest| rest.len() == 1).map(|rest| rest[0].as_str()).collect()
    }

    /// Each module that reaches outside itself, paired with the module that defines the item.
    fn imports(&self) -> Vec<(ItemPath, ItemPath)> {
        let mut imports = Vec::new();
        for (module, mentions) in &self.mentions {
            for mention in mentions {
                if matches!(mention.segments[0].as_str(), "crate" | "super") {
                    imports.push((module.clone(), self.resolve(module, &mention.segments)));
                }
            }
        }
        imports
    }

    /// The module that defines what `segments` names when it is written in the module `start`.
    fn resolve(&self, start: &[String], segments: &[String]) -> ItemPath {
        let mut module = start.to_vec();

        for (index, segment) in segments.iter().enumerate() {
            let child = [module.as_slice(), std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.code.contains_key(&child) => module = child,
                // An unknown first segment is another crate.
                _ if index == 0 => break,
                _ => return self.follow_re_export(module, segment),
            }
        }
        module
    }

    /// The module that defines the item which `module` offers as `name`.
    fn follow_re_export(&self, module: ItemPath, name: &str) -> ItemPath {
        let mentions = self.mentions.get(&module).map_or(&[][..], Vec::as_slice);
        let import = mentions.iter().find(|mention| mention.imported_as.as_deref() == Some(name));

        match import {
            Some(import) => self.resolve(&module, &import.segments),
            None => module,
        }
    }
}

/// Splits code into words, `::`, and single other characters.
fn tokenize(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();

    while let Some(first) = rest.chars().next() {
        let word_length =
            rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = if rest.starts_with("::") { 2 } else { word_length.max(first.len_utf8()) };

        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

fn find_mentions(code: &str) -> Vec<Mention> {
    let tokens = tokenize(code);

    let mut mentions = Vec::new();
    let mut rest = tokens.as_slice();
    while !rest.is_empty() {
        rest = match rest {
            ["use", path @ ..] => read_path(path, Vec::new(), true, &mut mentions),
            ["crate" | "super", "::", ..] => read_path(rest, Vec::new(), false, &mut mentions),
            _ => &rest[1..],
        };
    }
    mentions
}

/// Reads the path at the start of `tokens`, which continues `segments`, and returns what follows.
fn read_path<'t>(
    mut tokens: &'t [&'t str],
    mut segments: Vec<String>,
    is_use: bool,
    mentions: &mut Vec<Mention>,
) -> &'t [&'t str] {
    while let [segment, "::", rest @ ..] = tokens {
        segments.push((*segment).to_owned());
        tokens = rest;
    }

    if let ["{", group @ ..] = tokens {
        tokens = group;
        loop {
            tokens = match tokens {
                [] => return tokens,
                ["}", rest @ ..] => return rest,
                [",", rest @ ..] => rest,
                _ => read_path(tokens, segments.clone(), is_use, mentions),
            };
        }
    }

    let (last, name, rest) = match tokens {
        [last, "as", alias, rest @ ..] => (last, alias, rest),
        [last, rest @ ..] => (last, last, rest),
        [] => return tokens,
    };
    segments.push((*last).to_owned());
    mentions.push(Mention { segments, imported_as: is_use.then(|| (*name).to_owned()) });
    rest
}
