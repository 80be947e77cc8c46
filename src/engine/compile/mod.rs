//! The compiler, which turns a policy's source files into a [`Policy`].
//!
//! It works in three steps:
//!
//! 1. `sources` parses the main file and every file that it uses.
//! 2. `namespaces` records each declaration under its name, so declarations may come in any order.
//! 3. One module for each kind of declaration resolves its names, checks its types and builds its
//!    part of the model. Each adds methods to [`Compiler`], which holds what has been built so far.
//!
//! An error does not stop the third step. A faulty expression gets the type `Never`, which fits
//! everywhere, and a faulty name gets a placeholder. One run therefore reports every independent
//! error, and none that only follows from another. No policy is made if there was any error, so a
//! placeholder never reaches the evaluator.

mod classify;
mod constants;
mod context;
mod dependencies;
mod effects;
mod expr;
mod literals;
mod loader;
mod namespaces;
mod op_table;
mod operators;
mod ops;
mod patterns;
mod requirements;
mod resolve;
mod rules;
mod session;
mod sources;
mod test_blocks;
mod tools;
mod trips;
mod types;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::{EnumType, RecordType, Text};
use crate::engine::parts::ProgramTable;
use crate::engine::policy::{
    NameTable, OpDefinition, OpId, Policy, Reason, Role, Rule, RuleIndex, State, StateId, Tool,
    ToolId, Var, VarId,
};
use constants::{Constant, ListCaches};
use loader::BuiltInsOnly;
pub use loader::Loader;
use namespaces::{Namespace, NamespaceEntries};
pub(crate) use sources::ParsedSources;

impl Policy {
    /// Compiles a policy that uses no file but the built-in policies. Error messages give `name` as
    /// the name of its file.
    pub fn compile(name: &str, text: &str) -> Result<Self, Diagnostics> {
        Self::compile_with(name, text, &BuiltInsOnly)
    }

    /// Compiles a built-in policy, such as `std/control`.
    pub fn built_in(name: &str) -> Result<Self, Diagnostics> {
        let Some(text) = loader::built_in_policy(name) else {
            // There is no file for the error to point into, so it points at the name itself.
            let span = SourceSpan::new(&Source::new(name, name), 0..name.len());
            return Err(loader::not_built_in(name, span).into());
        };
        Self::compile(name, text)
    }

    /// Compiles a policy whose other files come from `loader`.
    pub fn compile_with(name: &str, text: &str, loader: &dyn Loader) -> Result<Self, Diagnostics> {
        let mut sources = ParsedSources::read(name, text, loader);
        let programs = sources.load_program_tables(loader);
        let errors = std::mem::take(&mut sources.errors);

        // Every use of a name from a missing file would be one more error.
        if sources.is_missing_a_file {
            return Err(in_source_order(errors, &sources.files));
        }
        Compiler::new(&sources, errors).compile(programs)
    }
}

/// The parts of a policy that have been compiled so far, and the errors that have been found.
struct Compiler<'a> {
    sources: &'a ParsedSources,
    errors: Vec<Diagnostic>,
    /// The declarations of each kind, indexed by [`Namespace`].
    namespaces: [NamespaceEntries<'a>; Namespace::COUNT],

    // Each list below is in the order of its namespace. The engine's own reasons come before the
    // declared ones, and the lifecycle state comes before the declared vars.
    reasons: Vec<Reason>,
    roles: Vec<Role>,
    states: Vec<State>,
    /// The states in each group. A group that has an error is empty.
    groups: Vec<Vec<StateId>>,
    enums: Vec<Arc<EnumType>>,
    vars: Vec<Var>,
    constants: Vec<Constant>,
    tools: Vec<Tool>,
    op_parameters: Vec<Arc<RecordType>>,
    tool_parameters: Vec<Arc<RecordType>>,

    /// The type of `role`, an enum of the declared roles and `engine`.
    role_type: Arc<EnumType>,
    /// The type of `state`, an enum of the states.
    state_type: Arc<EnumType>,
    /// For each name of a value, the enums that have it: the declared ones, then the two above.
    enums_by_value: FxHashMap<Text, Vec<Arc<EnumType>>>,

    /// The running total that [`limits::MAX_COPIED_BYTES`] bounds.
    copied_bytes: usize,
    caches: ListCaches,
}

impl<'a> Compiler<'a> {
    fn new(sources: &'a ParsedSources, errors: Vec<Diagnostic>) -> Self {
        Self {
            sources,
            errors,
            namespaces: Default::default(),
            reasons: Vec::new(),
            roles: Vec::new(),
            states: Vec::new(),
            groups: Vec::new(),
            enums: Vec::new(),
            vars: Vec::new(),
            constants: Vec::new(),
            tools: Vec::new(),
            op_parameters: Vec::new(),
            tool_parameters: Vec::new(),
            role_type: EnumType::new("role", Vec::new()),
            state_type: EnumType::new("state", Vec::new()),
            enums_by_value: FxHashMap::default(),
            copied_bytes: 0,
            caches: ListCaches::default(),
        }
    }

    fn compile(mut self, programs: ProgramTable) -> Result<Policy, Diagnostics> {
        // Every use of a name that a limit kept out would be one more error.
        if self.declare_names().is_err() {
            return Err(in_source_order(self.errors, &self.sources.files));
        }

        // Each step refers only to what the steps before it have built.
        self.compile_session();
        self.compile_tools();
        let mut ops = self.compile_ops();
        let trips = self.compile_trips();
        let rules = self.compile_rules(&mut ops);
        let default = self.compile_default();
        let requirements = self.compile_requirements();
        let tests = self.compile_tests();
        if !self.errors.is_empty() {
            return Err(in_source_order(self.errors, &self.sources.files));
        }

        self.finish_ops(&mut ops, &rules);
        Ok(Policy {
            id: hash_texts(&self.sources.files),
            digest: OnceLock::new(),
            index: RuleIndex::new(&rules, self.tools.len()),
            names: self.name_table(&ops),
            unreferenced: self.unreferenced_declarations(),
            sources: self.sources.files.clone(),
            links: self.sources.links.clone(),
            reasons: self.reasons,
            roles: self.roles,
            states: self.states,
            vars: self.vars,
            tools: self.tools,
            ops,
            trips,
            rules,
            default,
            requirements,
            tests,
            programs,
        })
    }

    /// Fills in the facts about each op that depend on the rest of the policy.
    fn finish_ops(&self, ops: &mut [OpDefinition], rules: &[Rule]) {
        for op in ops {
            // Storing a text fails if some condition reads the var as a pattern and it is not one.
            let mut changed_vars = op.effects.iter().map(|effect| &self.vars[effect.var.index()]);
            op.effects_can_fail |= changed_vars.any(|var| !var.matchers.is_empty());

            op.class = classify::classify_op(op, &self.states, rules);
        }
    }

    fn name_table(&self, ops: &[OpDefinition]) -> NameTable {
        let var_names = self.vars.iter().map(|var| var.name.clone());
        let op_names = ops.iter().map(|op| op.name.clone());
        let tool_names = self.tools.iter().map(|tool| Text::from(tool.name()));

        NameTable {
            roles: Arc::clone(&self.role_type),
            states: Arc::clone(&self.state_type),
            vars: var_names.zip((0..).map(VarId)).collect(),
            ops: op_names.zip((0..).map(OpId)).collect(),
            tools: tool_names.zip((0..).map(ToolId)).collect(),
        }
    }

    /// The policy's text at `span`.
    fn text(&self, span: Span) -> &'a str {
        &self.sources.files[span.file as usize].text[span.range()]
    }

    /// Whether `span` is in a built-in policy.
    fn is_built_in(&self, span: Span) -> bool {
        self.sources.files[span.file as usize].is_built_in()
    }

    /// Reports an error, and returns it so that the caller can add help.
    ///
    /// Past the limit the list keeps one spare error, which each new one replaces and which is
    /// never shown. The spare one points nowhere, which saves working out its line and column.
    fn error(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        span: Span,
    ) -> &mut Diagnostic {
        self.errors.truncate(limits::MAX_ERRORS);
        let span = if self.has_room_for_errors() { span } else { Span::default() };
        self.errors.push_mut(Diagnostic::error(code, message, self.sources.source_span(span)))
    }

    /// Whether another error would be shown, and so is worth any effort.
    fn has_room_for_errors(&self) -> bool {
        self.errors.len() < limits::MAX_ERRORS
    }
}

/// Keeps as many errors as may be shown, and sorts them by file and then by offset.
fn in_source_order(mut errors: Vec<Diagnostic>, files: &[Arc<Source>]) -> Diagnostics {
    errors.truncate(limits::MAX_ERRORS);
    errors.sort_by_cached_key(|error| {
        let file_index = files.iter().position(|file| Arc::ptr_eq(file, &error.span.source));
        (file_index, error.span.range.start)
    });
    Diagnostics(errors)
}

/// Computes a policy's `id`. Policies that are compiled from the same texts have the same ids for
/// everything, so each can take the other's sessions and requests.
fn hash_texts(files: &[Arc<Source>]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    for file in files {
        file.text.hash(&mut hasher);
    }
    hasher.finish()
}
