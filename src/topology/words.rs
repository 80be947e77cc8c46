//! The closed sets of words in a topology file.

use std::fmt;

use serde::{Serialize, Serializer};

/// Declares an enum beside its spellings, so that reading and printing can't disagree.
macro_rules! words {
    ($(#[$about:meta])* $set:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $set {
            $($(#[$doc])* $variant,)+
        }

        impl $set {
            /// Every value, in order.
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            /// Its spelling in files and reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl fmt::Display for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl Serialize for $set {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }
    };
}

words! {
    /// What a node is. Only `Agent` and `Secret` change how paths run.
    Kind {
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

words! {
    /// What an edge allows.
    Access {
        /// Looking only.
        Read = "read",
        /// Changing, or calling.
        Write = "write",
    }
}

words! {
    /// How far a kill path goes, mildest first.
    Level {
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
