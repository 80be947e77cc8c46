//! Terms: the expressions whose values atoms test, such as `args.amount` or `size(args.body)`.
//!
//! The solver does not keep a term's expression. It keeps what it needs in order to choose a value
//! for the term, and to turn that value into part of a request.

use crate::base::value::{Text, Type, Value};
use crate::engine::policy::{Fact, Field};

/// An index into a solver's list of terms.
pub(in crate::analysis) type TermId = usize;

/// What the solver knows of one term. The default is a term of which nothing is known.
#[derive(Clone, Default)]
pub(super) struct Term {
    pub shape: TermShape,
    pub domain: TermDomain,
    /// Everything that the term reads, with its type.
    pub inputs: Vec<(PolicyInput, Type)>,
    /// The term's value in a new session and the simplest request. An opaque term has none.
    pub default_value: Option<Value>,
}

/// How a term's value follows from its inputs.
///
/// The order matters: where several terms read one input, a solution takes the input's value from
/// the term whose shape is first here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TermShape {
    /// The value of the one input, where that is present. An enum's value is its name, as text.
    Input,
    /// The size of the one input.
    Size,
    /// Whether the one input is present.
    Presence,
    /// The current item of the innermost `any` or `all`.
    QuantifierItem,
    /// Any other expression. The solver can't tell which inputs would give it a chosen value.
    #[default]
    Opaque,
}

/// What a term's type says about its possible values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum TermDomain {
    /// Whole numbers, or durations in whole milliseconds.
    Integer,
    /// Whole numbers that are not negative.
    Count,
    #[default]
    Unrestricted,
}

/// Something that a condition reads from a request or its session.
///
/// Vars and arguments go by name, so that an input means the same in two policies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::analysis) enum PolicyInput {
    Var(Text),
    Argument(Text),
    Role,
    Tool,
    Part(Field),
    Fact(Fact),
}

impl Term {
    /// Tells whether the term reads the `path` of the part that is being judged.
    pub fn reads_path(&self) -> bool {
        self.inputs.iter().any(|(input, _)| *input == PolicyInput::Part(Field::Path))
    }
}
