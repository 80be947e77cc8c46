//! The bounds on what opgate reads. Each is far above real use; `docs/limits.md` lists them.

/// Bytes in one policy file.
pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;
/// Bytes in one declaration. The parser holds all its tokens, at up to 150 bytes for each of text.
pub(crate) const MAX_DECLARATION_BYTES: usize = 4 << 20;
/// Bytes in a policy and all that it uses.
pub(crate) const MAX_POLICY_BYTES: usize = 64 << 20;
/// Files in a chain of `use`.
pub(crate) const MAX_USE_DEPTH: usize = 32;
/// Files in one policy.
pub(crate) const MAX_FILES: usize = 1_000;
/// Levels of an expression or a type. Each arithmetic operator in a chain is a level.
pub(crate) const MAX_NESTING: usize = 64;
/// Operands in one chain of `and` or `or`.
pub(crate) const MAX_CHAIN_OPERANDS: usize = 10_000;
/// Values in all constants together, counting those in lists and records.
pub(crate) const MAX_CONSTANT_VALUES: usize = 4_000_000;
/// Bytes that constants, groups and braces stand for, counted at each use that needs its own copy.
pub(crate) const MAX_COPIED_BYTES: usize = 256 << 20;
/// Lifecycle states.
pub(crate) const MAX_STATES: usize = 1_000;
/// Ops.
pub(crate) const MAX_OPS: usize = 2_000;
/// Trips.
pub(crate) const MAX_TRIPS: usize = 500;
/// Roles. With the engine's own two, they fit the bits of a `u128`.
pub(crate) const MAX_ROLES: usize = 126;
/// Errors reported in one run.
pub(crate) const MAX_ERRORS: usize = 100;

/// Bytes in one request.
pub(crate) const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Bytes in a request's paths once they are absolute, each then holding its `cwd` or `home`.
pub(crate) const MAX_PATH_BYTES: usize = 64 << 20;
/// Levels of JSON in a request.
pub(crate) const MAX_JSON_NESTING: usize = 64;
/// Steps that one decision may spend on lists and texts walked inside `any` or `all`.
pub(crate) const MAX_NESTED_STEPS: usize = 10_000_000;

/// Reachable states that a proof explores, unless it is asked for more.
pub(crate) const MAX_GRAPH_STATES: usize = 2_000_000;
/// Moves that a proof may try, for each state that it is allowed.
pub(crate) const MAX_MOVES_PER_STATE: usize = 200;
/// Ways in which one move may turn out.
pub(crate) const MAX_OUTCOMES: usize = 65_536;
/// Combinations of `bool` and enum arguments tried one by one. The rest count as unknown.
pub(crate) const MAX_ARGUMENT_COMBINATIONS: usize = 1_024;
