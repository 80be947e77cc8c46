//! What an expression may read, which depends on where it stands.
//!
//! A constant reads nothing, a trip reads the session, and an op also reads its request. A rule
//! reads only what every one of its targets *offers*: `path` is offered on `read`, but not on
//! `fetch`. Checking this here means that nothing is undefined when a request is judged.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::value::{RecordType, Text, Type};
use crate::engine::policy::{Field, RuleTarget};
use crate::engine::syntax::tree::{ExprKind, ExprNode};

/// The surroundings of an expression. The default offers nothing.
#[derive(Default)]
pub(super) struct ExprContext {
    /// Where the expression stands, in words for error messages, such as "a trip".
    pub description: &'static str,
    pub session: SessionAccess,
    /// Whether there is a request, and so a `role` and a `sender`.
    pub has_request: bool,
    /// The parameters of each op or tool that the request may be for. This is empty if one of a
    /// rule's targets, such as `any`, has no declared parameters.
    pub parameters: SmallVec<[(RuleTarget, Arc<RecordType>); 1]>,
    /// The fields of a topology's node, if the expression is a condition on one.
    pub node_fields: Option<RecordType>,
    pub offered: OfferedFields,
    /// The name and the type of the item of each enclosing `any` or `all`, outermost first.
    pub items: Vec<(Text, Type)>,
    /// The optionals that are known to have a value here, because a `has` guards them.
    pub known_present: Vec<Text>,
}

/// How much of the session an expression may read, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SessionAccess {
    #[default]
    Nothing,
    /// The state, and the `bool` and enum vars.
    Finite,
    All,
}

/// The groups of fields that every part which a rule covers is sure to have.
#[derive(Clone, Copy, Default)]
pub(super) struct OfferedFields {
    /// The name of the tool.
    pub tool: bool,
    /// `path` and `recursive`.
    pub path: bool,
    /// `url` and its components.
    pub url: bool,
    /// `program` and the other fields of a shell command.
    pub command: bool,
}

impl OfferedFields {
    pub const ALL: Self = Self { tool: true, path: true, url: true, command: true };

    /// The fields that both offer.
    pub fn intersection(self, other: Self) -> Self {
        Self {
            tool: self.tool && other.tool,
            path: self.path && other.path,
            url: self.url && other.url,
            command: self.command && other.command,
        }
    }

    pub fn contains(self, field: Field) -> bool {
        if field.is_of_path() {
            self.path
        } else if field.is_of_url() {
            self.url
        } else {
            self.command
        }
    }
}

impl ExprContext {
    /// The context of an expression that may read only literals and constants.
    pub fn for_constant() -> Self {
        Self { description: "a constant", ..Self::default() }
    }

    /// The context of an expression that may read the whole session, but no request.
    pub fn for_session(description: &'static str) -> Self {
        Self { description, session: SessionAccess::All, ..Self::default() }
    }

    /// The field of the part that `name` means, if that field is offered here.
    pub fn offered_field(&self, name: &str) -> Option<Field> {
        Field::find(name).filter(|field| self.offered.contains(*field))
    }

    /// Whether any op or tool that the request may be for has a parameter with this name.
    pub fn any_target_has_parameter(&self, name: &str) -> bool {
        self.parameters.iter().any(|(_, record)| record.index_of(name).is_some())
    }

    /// Runs `compile` on code that is evaluated only where `condition`, if there is one, is true.
    pub fn assuming_true<T>(
        &mut self,
        condition: Option<&ExprNode>,
        compile: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|context| {
            if let Some(condition) = condition {
                context.assume(condition, true);
            }
            compile(context)
        })
    }

    /// Runs `compile` on code that is evaluated only where `condition` is false.
    pub fn assuming_false<T>(
        &mut self,
        condition: &ExprNode,
        compile: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|context| {
            context.assume(condition, false);
            compile(context)
        })
    }

    /// Runs `compile`, and then forgets whatever it assumed.
    pub fn scoped<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let known_before = self.known_present.len();
        let result = compile(self);
        self.known_present.truncate(known_before);
        result
    }

    /// Notes which optionals must have a value, given that `condition` evaluated to `outcome`.
    ///
    /// For example, `x` has a value where `has x and y` is true, and where `not has x or y` is
    /// false.
    pub fn assume(&mut self, condition: &ExprNode, outcome: bool) {
        match (&condition.kind, outcome) {
            (ExprKind::Has(operand), true) => {
                if let ExprKind::Dotted(path) = &operand.kind {
                    self.known_present.push(path.clone());
                }
            }
            (ExprKind::Not(operand), _) => self.assume(operand, !outcome),
            (ExprKind::And(operands), true) | (ExprKind::Or(operands), false) => {
                for operand in operands {
                    self.assume(operand, outcome);
                }
            }
            _ => {}
        }
    }
}
