//! The steps that building a request and reading one from JSON have in common.
//!
//! Both look up the request's op or tool (its *target*) and its role, read the arguments as the
//! target's parameters, and then complete the request.

use std::sync::LazyLock;

use super::error::JsonResult;
use super::reader::JsonReader;
use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Value};
use crate::engine::eval::{Request, RequestKind, ToolCall};
use crate::engine::parts::{self, FileSystem};
use crate::engine::policy::{OpId, Policy, RoleId, ToolId};

/// The op or the tool that a request names. The id is `None` if the policy doesn't declare it.
#[derive(Clone, Copy, Debug)]
pub(super) enum RequestTarget {
    Op(Option<OpId>),
    Tool(Option<ToolId>),
}

/// The role that a request says it is sent under.
#[derive(Clone, Copy, Debug)]
pub(super) enum ClaimedRole {
    NotGiven,
    /// A role that the policy doesn't declare.
    Unknown,
    Declared(RoleId),
}

impl RequestTarget {
    #[inline]
    pub fn find_op(policy: &Policy, name: &str) -> Self {
        Self::Op(policy.names.ops.get(name).copied())
    }

    #[inline]
    pub fn find_tool(policy: &Policy, name: &str) -> Self {
        Self::Tool(policy.names.tools.get(name).copied())
    }

    #[inline]
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Op(Some(_)) | Self::Tool(Some(_)))
    }

    /// Reads the object of arguments into `request`, whose `cwd` and `home` resolve any paths.
    #[inline]
    pub fn read_arguments(
        self,
        policy: &Policy,
        reader: &mut JsonReader<'_>,
        request: &mut Request,
    ) -> JsonResult<()> {
        /// An open record with no fields, which accepts and ignores any arguments.
        static ANY_ARGUMENTS: LazyLock<RecordType> =
            LazyLock::new(|| RecordType::new(Vec::new(), true));

        let parameters = match self {
            Self::Op(Some(op)) => &policy[op].parameters,
            Self::Tool(Some(tool)) => &policy[tool].parameters,
            Self::Op(None) | Self::Tool(None) => &*ANY_ARGUMENTS,
        };
        let bases = BaseDirs { cwd: request.cwd.as_deref(), home: request.home.as_deref() };
        reader.read_fields(parameters, "argument", bases, &mut request.arguments)
    }

    /// Sets the kind and the role of a request whose arguments have been read, and splits a call
    /// into its parts. `name` is used only if the target is not declared.
    #[inline]
    pub fn complete_request(
        self,
        policy: &Policy,
        name: &str,
        role: ClaimedRole,
        file_system: Option<&mut dyn FileSystem>,
        request: &mut Request,
    ) {
        // Reading may have stopped halfway, and left some arguments unknown.
        if request.why_malformed.is_some() {
            request.arguments.clear();
        }

        request.kind = match self {
            Self::Op(Some(op)) => RequestKind::Op(op),
            Self::Op(None) => RequestKind::UnknownOp(name.into()),
            Self::Tool(Some(tool)) => {
                let call = ToolCall::split(policy, tool, &request.arguments, request.bases());
                RequestKind::Call(call)
            }
            Self::Tool(None) => RequestKind::Call(ToolCall::undeclared(Value::text(name))),
        };
        if let RequestKind::Call(call) = &mut request.kind
            && let Some(file_system) = file_system
        {
            // Following links may add parts.
            parts::refine_with_file_system(&mut call.parts, file_system);
            call.certain_part_count = call.parts.len();
        }

        request.role = match (role, self) {
            (ClaimedRole::Declared(role), _) => role,
            (ClaimedRole::NotGiven, Self::Tool(_)) => policy.default_caller(),
            _ => policy.no_role(),
        };
        // A policy that declares no roles has no opinion on who calls.
        request.has_unknown_role = matches!(role, ClaimedRole::Unknown) && !policy.roles.is_empty();
    }
}

impl ClaimedRole {
    #[inline]
    pub fn find(policy: &Policy, name: &str) -> Self {
        policy.find_role(name).map_or(Self::Unknown, Self::Declared)
    }
}
