//! Sources to a [`Policy`]: names are resolved, types checked and tables laid out.
//!
//! An error never stops the pass. What is in error gets the type that fits everywhere, so that
//! every independent error is reported, and none that only follows from another.

mod claims;
mod classify;
mod constants;
mod expr;
mod loader;
mod names;
mod operators;
mod ops;
mod resolve;
mod rules;
mod session;
mod sources;
mod test_blocks;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::{EnumType, RecordType, Text, Type, Value};
pub use crate::engine::policy::Bundle;
use crate::engine::policy::{
    Effect, Expr, Matcher, Names, OpId, Patterns, Policy, Reason, Role, RuleIndex, State, StateId,
    Tool, ToolId, Var, VarId,
};
use expr::Spelling;
pub use loader::Loader;
use loader::{BUILT_IN, NoFiles};
use names::{Declared, Space};
pub(crate) use sources::Sources;

impl Policy {
    /// Compiles a policy that uses nothing but built-in ones. `name` is what messages call it.
    pub fn compile(name: &str, text: &str) -> Result<Self, Diagnostics> {
        Self::compile_with(name, text, &NoFiles)
    }

    /// Compiles a built-in policy, such as `std/control`.
    pub fn built_in(name: &str) -> Result<Self, Diagnostics> {
        match BUILT_IN.iter().find(|(other, _)| *other == name) {
            Some((name, text)) => Self::compile(name, text),
            None => {
                let place = SourceSpan::new(&Source::new(name, name), 0..name.len());
                Err(loader::not_built_in(name, place).into())
            }
        }
    }

    /// Compiles a policy whose other files come from `loader`.
    pub fn compile_with(name: &str, text: &str, loader: &dyn Loader) -> Result<Self, Diagnostics> {
        let mut sources = Sources::read(name, text, loader);
        let programs = sources.programs(loader);
        let errors = std::mem::take(&mut sources.errors);
        if sources.lost_file {
            return Err(in_source_order(errors, &sources.files));
        }
        let mut compiler = Compiler::new(&sources, errors);
        // Each use of a name for which there was no room would be another error.
        if !compiler.declare() {
            return Err(in_source_order(compiler.errors, &sources.files));
        }
        compiler.session();
        compiler.tools();
        let mut ops = compiler.ops();
        let trips = compiler.trips();
        let rules = compiler.rules(&mut ops);
        let default = compiler.default();
        let requirements = compiler.requirements();
        let tests = compiler.tests();
        if !compiler.errors.is_empty() {
            return Err(in_source_order(compiler.errors, &sources.files));
        }
        for op in &mut ops {
            let stores_patterns = |it: &Effect| !compiler.vars[it.var.index()].matchers.is_empty();
            op.effects_can_fail |= op.effects.iter().any(stores_patterns);
            op.class = classify::classify_op(op, &compiler.states, &rules);
        }
        let names = Names {
            vars: compiler.vars.iter().map(|var| var.name.clone()).zip((0..).map(VarId)).collect(),
            ops: ops.iter().map(|op| op.name.clone()).zip((0..).map(OpId)).collect(),
            tools: compiler
                .tools
                .iter()
                .map(|tool| tool.name().into())
                .zip((0..).map(ToolId))
                .collect(),
            roles: Arc::clone(&compiler.role_type),
            states: Arc::clone(&compiler.state_type),
        };
        let unreferenced = compiler.unreferenced();
        let Compiler { reasons, roles, states, vars, tools, .. } = compiler;
        Ok(Self {
            id: fingerprint(&sources.files),
            digest: OnceLock::new(),
            index: RuleIndex::new(&rules, tools.len()),
            sources: sources.files,
            links: sources.links,
            reasons,
            roles,
            states,
            vars,
            ops,
            trips,
            tools,
            rules,
            default,
            requirements,
            tests,
            programs,
            names,
            unreferenced,
        })
    }
}

/// What is known of a policy so far. Each list is in the order of its namespace.
struct Compiler<'a> {
    sources: &'a Sources,
    errors: Vec<Diagnostic>,
    spaces: [Declared<'a>; Space::COUNT],
    reasons: Vec<Reason>,
    roles: Vec<Role>,
    role_type: Arc<EnumType>,
    states: Vec<State>,
    state_type: Arc<EnumType>,
    groups: Vec<Vec<StateId>>,
    enums: Vec<Arc<EnumType>>,
    /// The enums, of which the states and the roles are two, that have a value of each name.
    enums_with: FxHashMap<Text, Vec<Arc<EnumType>>>,
    vars: Vec<Var>,
    constants: Vec<(Value, Type)>,
    /// The bytes that have been copied out of constants and groups.
    copied: usize,
    tools: Vec<Tool>,
    op_parameters: Vec<Arc<RecordType>>,
    tool_parameters: Vec<Arc<RecordType>>,
    /// What has been made of a constant list, by its address, so that rules share it.
    patterns: FxHashMap<(usize, Matcher, bool), (Value, Patterns)>,
    sets: FxHashMap<usize, (Value, Arc<FxHashSet<Value>>)>,
    respelt: FxHashMap<(usize, Spelling), (Value, Expr)>,
}

impl<'a> Compiler<'a> {
    fn new(sources: &'a Sources, errors: Vec<Diagnostic>) -> Self {
        Self {
            sources,
            errors,
            spaces: Default::default(),
            reasons: Vec::new(),
            roles: Vec::new(),
            role_type: EnumType::new("role", Vec::new()),
            states: Vec::new(),
            state_type: EnumType::new("state", Vec::new()),
            groups: Vec::new(),
            enums: Vec::new(),
            enums_with: FxHashMap::default(),
            vars: Vec::new(),
            constants: Vec::new(),
            copied: 0,
            tools: Vec::new(),
            op_parameters: Vec::new(),
            tool_parameters: Vec::new(),
            patterns: FxHashMap::default(),
            sets: FxHashMap::default(),
            respelt: FxHashMap::default(),
        }
    }

    fn place(&self, span: Span) -> SourceSpan {
        SourceSpan::new(&self.sources.files[span.file as usize], span.range())
    }

    fn text(&self, span: Span) -> &'a str {
        &self.sources.files[span.file as usize].text[span.range()]
    }

    fn is_built_in(&self, span: Span) -> bool {
        self.sources.files[span.file as usize].is_built_in()
    }

    /// Reports an error. Past the limit, each new one takes the place of the last.
    fn error(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        span: Span,
    ) -> &mut Diagnostic {
        self.errors.truncate(limits::MAX_ERRORS);
        let place = if self.has_room() { self.place(span) } else { self.place(Span::default()) };
        self.errors.push_mut(Diagnostic::error(code, message, place))
    }

    /// Whether another error would be shown, and so is worth any effort.
    fn has_room(&self) -> bool {
        self.errors.len() < limits::MAX_ERRORS
    }
}

fn in_source_order(mut errors: Vec<Diagnostic>, files: &[Arc<Source>]) -> Diagnostics {
    errors.truncate(limits::MAX_ERRORS);
    errors.sort_by_cached_key(|error| {
        (
            files.iter().position(|file| Arc::ptr_eq(file, &error.place.source)),
            error.place.range.start,
        )
    });
    Diagnostics(errors)
}

/// Equal for policies compiled from the same texts, whose sessions and requests are alike.
fn fingerprint(files: &[Arc<Source>]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    files.iter().for_each(|file| file.text.hash(&mut hasher));
    hasher.finish()
}
