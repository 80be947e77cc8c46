//! The right side of `matches`, `imatches`, `under` and `inside`.
//!
//! A right side that is constant is parsed once, when the policy is compiled. One that comes from a
//! var or an argument is parsed for each request.

use std::sync::Arc;

use super::Expr;
use crate::base::value::pattern::{Pattern, PatternError};
use crate::base::value::{Value, host};

/// What a value is matched against. It matches if any one of the patterns fits.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Patterns {
    /// Absolute folders after `under`, which can be compared as plain text.
    Folders(Arc<[Value]>),
    /// Domains after `under`, in the canonical spelling of a host.
    Domains(Arc<[Value]>),
    /// Constant globs, or constant folders of which some are relative.
    Fixed {
        patterns: Arc<[Pattern]>,
        /// Whether none of the patterns starts from `~` or from the working folder.
        anchored: bool,
    },
    /// An expression that gives one text or a list of texts, and how to read those as patterns.
    Computed(PatternKind, Box<Expr>),
}

impl Patterns {
    /// A list of more folders or domains than this is kept sorted, for a binary search.
    pub const MAX_UNSORTED: usize = 32;
}

/// How a text is read as a pattern. That depends on the operator and on the types of its sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PatternKind {
    /// A glob in which `*` stops at `/`, for a path before `matches` or `imatches`.
    PathGlob { ignore_case: bool },
    /// A glob in which `/` is an ordinary character, for a text or a URL.
    TextGlob { ignore_case: bool },
    /// A path glob that also matches everything below what it matches, for `inside`.
    FolderGlob,
    /// A folder that is given as `text`, and so may start from `~` or the working folder.
    Folder,
    /// A folder that is given as a `path`, and so is already absolute.
    ResolvedFolder,
    /// A domain, which takes in its subdomains.
    Domain,
    /// One exact host, for a text that `==` or `in` compares with a URL's host.
    Host,
}

impl PatternKind {
    /// Whether some texts are not valid patterns of this kind.
    pub fn can_fail(self) -> bool {
        !matches!(self, Self::ResolvedFolder | Self::Host)
    }

    /// Whether `text` is a valid pattern of this kind. An empty domain is valid, and matches no
    /// host.
    pub fn is_valid(self, text: &str) -> bool {
        match self {
            Self::Domain => text.is_empty() || host::parse(text).is_some(),
            _ => !self.can_fail() || self.parse_pattern(text).is_ok(),
        }
    }

    /// Parses `text` as a glob or a folder. Hosts and domains are compared as text, so nothing
    /// calls this for them.
    pub fn parse_pattern(self, text: &str) -> Result<Pattern, PatternError> {
        match self {
            Self::PathGlob { ignore_case } => Pattern::parse_path_glob(text, ignore_case),
            Self::TextGlob { ignore_case } => Pattern::parse_text_glob(text, ignore_case),
            // Adding `/**` to an empty glob would make it match every path.
            Self::FolderGlob if text.is_empty() => Pattern::parse_path_glob(text, false),
            Self::FolderGlob => Pattern::parse_path_glob(&format!("{text}/**"), false),
            Self::Folder | Self::ResolvedFolder | Self::Domain | Self::Host => {
                Pattern::parse_folder(text)
            }
        }
    }
}
