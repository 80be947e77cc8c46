//! The enums whose values are keywords of a topology file, and the macros that declare such enums.

/// Gives each variant of an enum a name, which `name`, `Display` and `Serialize` all use.
macro_rules! impl_names {
    ($enum_name:ident { $($variant:ident => $name:literal),+ $(,)? }) => {
        impl $enum_name {
            /// The value's name in files and reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $enum_name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl serde::Serialize for $enum_name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }
    };
}
pub(crate) use impl_names;

/// Declares an enum together with the names of its variants, so that reading and printing can't
/// disagree. The enum gets a list of `ALL` its values, and everything that `impl_names!` gives.
macro_rules! named_enum {
    (
        $(#[$enum_doc:meta])*
        $enum_name:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)+ }
    ) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $enum_name {
            $($(#[$doc])* $variant,)+
        }

        impl $enum_name {
            /// Every value, in order.
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];
        }

        $crate::topology::impl_names!($enum_name { $($variant => $name),+ });
    };
}
pub(crate) use named_enum;

named_enum! {
    /// What a node is. Only `Agent` and `Secret` change how paths run.
    NodeKind {
        /// An AI agent. It acts on what it reads, so whoever writes that influences it.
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
        /// A credential. Whoever reads it can use its edges.
        Secret = "secret",
        /// A machine.
        Host = "host",
    }
}

named_enum! {
    /// What an edge allows.
    Access {
        /// The user can only look.
        Read = "read",
        /// The user can change or call what it uses.
        Write = "write",
    }
}

named_enum! {
    /// How far a kill path goes, mildest first.
    KillLevel {
        /// Slows the node down.
        Throttle = "throttle",
        /// Takes some of the node's abilities away.
        Degrade = "degrade",
        /// Cuts the node off from the rest of the system.
        Isolate = "isolate",
        /// Ends the node.
        HardStop = "hard_stop",
    }
}
