//! The closed sets of words in a topology file.

/// Gives an enum its spellings, the same for people and in JSON.
macro_rules! impl_names {
    ($set:ident { $($variant:ident => $word:literal),+ $(,)? }) => {
        impl $set {
            /// Its spelling in files and reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $set {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl serde::Serialize for $set {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.name())
            }
        }
    };
}
pub(crate) use impl_names;

/// Declares an enum beside its spellings, so that reading and printing can't disagree.
macro_rules! named_enum {
    ($(#[$about:meta])* $set:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $set {
            $($(#[$doc])* $variant,)+
        }

        impl $set {
            /// Every value, in order.
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];
        }

        $crate::topology::impl_names!($set { $($variant => $word),+ });
    };
}
pub(crate) use named_enum;

named_enum! {
    /// What a node is. Only `Agent` and `Secret` change how paths run.
    NodeKind {
        /// Acts on what it reads.
        Agent = "agent",
        /// A running program.
        Service = "service",
        /// A database, bucket or volume.
        Datastore = "datastore",
        /// A queue or topic.
        Queue = "queue",
        /// An interface that others call.
        Api = "api",
        /// Source code or artefacts.
        Repository = "repository",
        /// A way to address people.
        Channel = "channel",
        /// A release of software.
        Deployment = "deployment",
        /// Gives its edges to whoever reads it.
        Secret = "secret",
        /// A machine.
        Host = "host",
    }
}

named_enum! {
    /// What an edge allows.
    Access {
        /// Looking only.
        Read = "read",
        /// Changing, or calling.
        Write = "write",
    }
}

named_enum! {
    /// How far a kill path goes, mildest first.
    KillLevel {
        /// Slows the node down.
        Throttle = "throttle",
        /// Takes some of its abilities away.
        Degrade = "degrade",
        /// Cuts it off.
        Isolate = "isolate",
        /// Ends it.
        HardStop = "hard_stop",
    }
}
