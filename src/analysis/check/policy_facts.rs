//! Facts about a policy that several checks need: which text its author can change, and which kinds
//! of part its tools give.

use std::collections::BTreeSet;

use crate::base::diagnostic::Span;
use crate::engine::eval::ToolCall;
use crate::engine::parts::PartKind;
use crate::engine::policy::{Policy, ToolId};

/// The index among a policy's sources of the file that was compiled. The others are files it uses.
pub(super) const MAIN_FILE: u32 = 0;

impl Policy {
    /// Tells whether the policy's author can change the text at `span`. That is so in the file that
    /// was compiled, and in any other that is not built in. Lints and coverage ignore the rest.
    pub(super) fn is_editable(&self, span: Span) -> bool {
        span.file == MAIN_FILE || !self.sources[span.file as usize].is_built_in()
    }

    /// Returns the kinds of part that a call of `tool` can have.
    pub(super) fn part_kinds_of(&self, tool: ToolId) -> BTreeSet<PartKind> {
        ToolCall::unknown(self, tool).all_parts().map(|part| part.kind).collect()
    }

    /// Returns the kinds of part that any call can have. A call of an undeclared tool has one part,
    /// of the kind `call`.
    pub(super) fn possible_part_kinds(&self) -> BTreeSet<PartKind> {
        let tools = (0..self.tools.len() as u32).map(ToolId);
        tools.flat_map(|tool| self.part_kinds_of(tool)).chain([PartKind::Call]).collect()
    }
}
