//! The values that an expression can read from the session and the request.
//!
//! A *part* is one thing that a call does, such as reading a file, and it has [`Field`]s such as
//! `path`. A [`Fact`] is a value that the engine keeps, such as `used.tokens`.

use super::VarId;
use crate::base::value::Type;

/// Names one value that the session or the request holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ExprInput {
    Var(VarId),
    /// The argument with this index. A condition on a topology's node reads its fields this way.
    Argument(u32),
    /// The current item of an enclosing `any` or `all`. The innermost is 0, and the next is 1.
    Item(u32),
    /// The role of the request's sender.
    Role,
    /// The name of the tool that is called.
    Tool,
    /// A field of the part that is being judged.
    Part(Field),
    Fact(Fact),
}

/// Declares an enum of things that expressions can read, each with its name and its type.
macro_rules! readable_enum {
    (
        $(#[$doc:meta])*
        $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal: $ty:expr,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Finds the variant that a policy calls `name`.
            pub fn find(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name by which a policy reads this value.
            pub fn name(self) -> &'static str {
                [$($word,)*][self as usize]
            }

            pub fn ty(self) -> Type {
                match self {
                    $(Self::$variant => $ty,)*
                }
            }
        }
    };
}

readable_enum! {
    /// A field of a part. It describes the part's path, its URL, or the shell command behind it.
    Field {
        Path = "path": Type::Path,
        /// Whether the part touches everything below the path too.
        Recursive = "recursive": Type::Bool,
        Url = "url": Type::Url,
        Scheme = "scheme": Type::Text,
        Host = "host": Type::Text,
        Port = "port": Type::Int,
        Program = "program": Type::Text,
        Subcommand = "subcommand": Type::Text,
        Flags = "flags": Type::Text.list(),
        Operands = "operands": Type::Text.list(),
        /// The names of the environment variables that are set for the command.
        Env = "env": Type::Text.list(),
        /// The programs whose output flows into the command.
        FedBy = "fed_by": Type::Text.list(),
        /// The folder that the command runs in, if that is known.
        Cwd = "cwd": Type::Path.optional(),
    }
}

readable_enum! {
    /// A field of any value whose type is `url`, as in `args.link.host`.
    UrlField {
        Scheme = "scheme": Type::Text,
        Host = "host": Type::Text,
        Port = "port": Type::Int,
    }
}

readable_enum! {
    /// A value that the engine knows about the sender or the session.
    Fact {
        SenderName = "sender.name": Type::Text,
        SenderGroups = "sender.groups": Type::Text.list(),
        Id = "session.id": Type::Text,
        Lane = "session.lane": Type::Text,
        Wave = "session.wave": Type::Text,
        Labels = "session.labels": Type::Text.list(),
        /// The files that opgate relies on: the policy's sources, `opgate.toml` and the store.
        OwnFiles = "own_files": Type::Path.list(),
        Turns = "used.turns": Type::Int,
        Tokens = "used.tokens": Type::Int,
        ContextTokens = "used.context_tokens": Type::Int,
        Calls = "used.calls": Type::Int,
        Questions = "used.questions": Type::Int,
        Spend = "used.spend": Type::Decimal,
        /// Time by the wall clock.
        Wall = "used.wall": Type::Duration,
        /// Tokens a second.
        Throughput = "used.throughput": Type::Decimal,
        /// The calls refused since one went ahead, or since the session left a state that waits.
        RefusalsInRow = "used.refusals_in_row": Type::Int,
        /// How long the loop has gone on without confirming an op.
        UnwitnessedFor = "used.unwitnessed_for": Type::Duration,
        /// How long the session has been in its state.
        InState = "used.in_state": Type::Duration,
    }
}

impl Field {
    /// Whether the field describes the part's path.
    pub fn is_of_path(self) -> bool {
        matches!(self, Self::Path | Self::Recursive)
    }

    /// Whether the field describes the part's URL.
    pub fn is_of_url(self) -> bool {
        matches!(self, Self::Url | Self::Scheme | Self::Host | Self::Port)
    }

    /// Whether the field describes the part's *subject*, which is its path or its URL. The other
    /// fields describe its shell command.
    pub fn is_of_subject(self) -> bool {
        self.is_of_path() || self.is_of_url()
    }
}
