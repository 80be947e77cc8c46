//! What lints and coverage may hold against a policy's author.

use std::collections::BTreeSet;

use crate::base::diagnostic::Span;
use crate::engine::eval::ToolCall;
use crate::engine::parts::PartKind;
use crate::engine::policy::{Policy, ToolId};

impl Policy {
    /// Whether `span` is in the file that was compiled, or in any other that is not built in.
    pub(super) fn is_own(&self, span: Span) -> bool {
        span.file == 0 || !self.sources[span.file as usize].is_built_in()
    }

    /// The kinds of part that a call of `tool` can have.
    pub(super) fn kinds_of_parts(&self, tool: ToolId) -> BTreeSet<PartKind> {
        ToolCall::unknown(self, tool).all_parts().map(|part| part.kind).collect()
    }

    /// The kinds of part that any call can have, those of tools that are not declared included.
    pub(super) fn kinds_given(&self) -> BTreeSet<PartKind> {
        let declared = (0..self.tools.len() as u32).flat_map(|id| self.kinds_of_parts(ToolId(id)));
        declared.chain([PartKind::Call]).collect()
    }
}
