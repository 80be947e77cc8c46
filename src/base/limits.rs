//! The limits on policies, requests and proofs.
//!
//! They keep any input from exhausting the stack, the memory or the time available. Reaching one
//! gives an error, a refusal or an unknown result, and never a pass or a proof. Each is far above
//! real use. `docs/reference/limits.md` lists them for users.

// Policies.

/// The size of one policy file.
pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;
/// The size of one declaration. The parser holds all of a declaration's tokens at once, and they
/// take up to 150 bytes of memory for each byte of text.
pub(crate) const MAX_DECLARATION_BYTES: usize = 4 << 20;
/// The size of a policy together with all the files that it uses.
pub(crate) const MAX_POLICY_BYTES: usize = 64 << 20;
/// The number of files in a chain where each one uses the next.
pub(crate) const MAX_USE_DEPTH: usize = 32;
/// The number of files in one policy.
pub(crate) const MAX_FILES: usize = 1_000;
/// The depth of an expression or a type. Each operator in `a + b + c` adds a level.
pub(crate) const MAX_NESTING: usize = 64;
/// The number of operands in one chain of `and` or `or`.
pub(crate) const MAX_CHAIN_OPERANDS: usize = 10_000;
/// The number of values in all constants together, counting those inside lists and records.
pub(crate) const MAX_CONSTANT_VALUES: usize = 4_000_000;
/// The memory that a short policy may expand to. It counts each use of a constant or a group that
/// needs a copy of its own, and each alternative that the braces in a glob stand for.
pub(crate) const MAX_COPIED_BYTES: usize = 256 << 20;
/// The number of lifecycle states.
pub(crate) const MAX_STATES: usize = 1_000;
/// The number of ops.
pub(crate) const MAX_OPS: usize = 2_000;
/// The number of trips.
pub(crate) const MAX_TRIPS: usize = 500;
/// The number of roles. A set of roles is a `u128`, in which the engine takes two bits: one for
/// itself, and one for a request that names no role.
pub(crate) const MAX_ROLES: usize = 126;
/// The number of errors that are reported in one run.
pub(crate) const MAX_ERRORS: usize = 100;

// Requests.

/// The size of one request.
pub(crate) const MAX_REQUEST_BYTES: usize = 16 << 20;
/// The total size of a request's paths once they are absolute. This can pass the size of the
/// request, because each relative path gains a copy of `cwd` or `home`.
pub(crate) const MAX_PATH_BYTES: usize = 64 << 20;
/// The depth of the JSON in a request.
pub(crate) const MAX_JSON_NESTING: usize = 64;
/// The number of steps that one decision may spend on walking lists and texts inside `any` or
/// `all`.
pub(crate) const MAX_NESTED_STEPS: usize = 10_000_000;

// Proofs. A *move* is one op, trip or call that a proof tries in one state of the session.

/// The number of reachable states that a proof explores, unless it is asked for more.
pub(crate) const MAX_GRAPH_STATES: usize = 2_000_000;
/// The number of moves that a proof may try, for each state that it may explore.
pub(crate) const MAX_MOVES_PER_STATE: usize = 200;
/// The number of ways in which one move may turn out.
pub(crate) const MAX_OUTCOMES: usize = 65_536;
/// The number of combinations of an op's `bool` and enum arguments that are tried one by one.
/// Any further arguments are treated as unknown.
pub(crate) const MAX_ARGUMENT_COMBINATIONS: usize = 1_024;
