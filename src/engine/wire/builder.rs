//! Requests put together from their pieces.

use std::sync::LazyLock;

use super::json::{Flaw, Json, Read};
use crate::base::limits;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Text, Value};
use crate::engine::eval::{Request, RequestKind, Sender, ToolCall};
use crate::engine::parts::{self, FileSystem, FsSnapshot};
use crate::engine::policy::{OpId, Policy, RoleId, ToolId};

/// A request in the making. Its op or tool and its role are looked up once, so one that is kept
/// serves as a handle for any number of requests.
///
/// ```
/// let policy = opgate::Policy::built_in("std/control")?;
/// let budget = policy.op("set-budget").role("operator");
/// let request = budget.args(r#"{"turns": 20}"#).build();
/// assert_eq!(policy.decide(&policy.session(), &request).verdict(), opgate::Verdict::Pass);
/// # Ok::<(), opgate::Diagnostics>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct RequestBuilder<'a> {
    policy: &'a Policy,
    name: &'a str,
    target: Target,
    role: Claimed,
    arguments: &'a str,
    bases: BaseDirs<'a>,
    sender: Option<(&'a str, &'a [String])>,
    survey: Option<&'a FsSnapshot>,
}

/// What a request asks for. `None` is one that the policy doesn't declare.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Op(Option<OpId>),
    Tool(Option<ToolId>),
}

/// The role that a request gives.
#[derive(Clone, Copy, Debug)]
pub(super) enum Claimed {
    None,
    Unknown,
    Role(RoleId),
}

impl Policy {
    /// Starts a request that sends the op `name`.
    pub fn op<'a>(&'a self, name: &'a str) -> RequestBuilder<'a> {
        RequestBuilder::new(self, name, Target::op(self, name))
    }

    /// Starts a request that calls the tool `name`. Without a role, the caller is the policy's
    /// untrusted role.
    pub fn call<'a>(&'a self, name: &'a str) -> RequestBuilder<'a> {
        RequestBuilder::new(self, name, Target::tool(self, name))
    }
}

impl<'a> RequestBuilder<'a> {
    fn new(policy: &'a Policy, name: &'a str, target: Target) -> Self {
        let (role, bases) = (Claimed::None, BaseDirs::default());
        Self { policy, name, target, role, arguments: "{}", bases, sender: None, survey: None }
    }

    /// The role of whoever sends it.
    pub fn role(self, name: &str) -> Self {
        Self { role: Claimed::named(self.policy, name), ..self }
    }

    /// The arguments, as the text of a JSON object.
    pub fn args(self, json: &'a str) -> Self {
        Self { arguments: json, ..self }
    }

    /// The absolute folder that relative paths start from.
    pub fn cwd(self, folder: &'a str) -> Self {
        Self { bases: BaseDirs { cwd: Some(folder), ..self.bases }, ..self }
    }

    /// The absolute folder that `~` stands for.
    pub fn home(self, folder: &'a str) -> Self {
        Self { bases: BaseDirs { home: Some(folder), ..self.bases }, ..self }
    }

    /// What the policy reads as `sender.name` and `sender.groups`.
    pub fn sender(self, name: &'a str, groups: &'a [String]) -> Self {
        Self { sender: Some((name, groups)), ..self }
    }

    /// What is on the disk where the call points. A path and its link's target are both judged.
    pub fn survey(self, survey: &'a FsSnapshot) -> Self {
        Self { survey: Some(survey), ..self }
    }

    /// The request. One that is faulty is built all the same, and gets refused.
    pub fn build(self) -> Request {
        let mut survey = self.survey;
        self.build_on(survey.as_mut().map(|survey| survey as &mut dyn FileSystem))
    }

    /// As [`RequestBuilder::build`], asking `disk` what a survey would say.
    pub(crate) fn build_on(self, disk: Option<&mut dyn FileSystem>) -> Request {
        let groups = |groups: &[String]| groups.iter().map(Value::text).collect();
        let mut request = Request::blank(self.policy);
        request.sender = self
            .sender
            .map(|(name, all)| Box::new(Sender { name: name.into(), groups: groups(all) }));
        let read = within_limit(self.arguments.as_bytes()).and_then(|text| {
            request.cwd =
                self.bases.cwd.map(absolute).transpose().map_err(|flaw| flaw.within("cwd"))?;
            request.home =
                self.bases.home.map(absolute).transpose().map_err(|flaw| flaw.within("home"))?;
            Json::whole(text, |json| self.target.read_arguments(self.policy, json, &mut request))
        });
        request.flaw = read.err().map(|flaw| flaw.0);
        self.target.complete(self.policy, self.name, self.role, disk, &mut request);
        request
    }
}

impl Target {
    #[inline]
    pub fn op(policy: &Policy, name: &str) -> Self {
        Self::Op(policy.names.ops.get(name).copied())
    }

    #[inline]
    pub fn tool(policy: &Policy, name: &str) -> Self {
        Self::Tool(policy.names.tools.get(name).copied())
    }

    #[inline]
    pub fn is_declared(self) -> bool {
        matches!(self, Self::Op(Some(_)) | Self::Tool(Some(_)))
    }

    #[inline]
    pub fn read_arguments(
        self,
        policy: &Policy,
        json: &mut Json<'_>,
        request: &mut Request,
    ) -> Read<()> {
        static ANY: LazyLock<RecordType> = LazyLock::new(|| RecordType::new(Vec::new(), true));
        let record = match self {
            Self::Op(Some(op)) => &policy[op].parameters,
            Self::Tool(Some(tool)) => &policy[tool].parameters,
            _ => &*ANY,
        };
        let bases = BaseDirs { cwd: request.cwd.as_deref(), home: request.home.as_deref() };
        json.fields(record, "argument", bases, &mut request.arguments)
    }

    /// Gives its intent and its role to a request whose arguments have been read. `name` is needed
    /// only if the target is not declared.
    #[inline]
    pub fn complete(
        self,
        policy: &Policy,
        name: &str,
        role: Claimed,
        disk: Option<&mut dyn FileSystem>,
        request: &mut Request,
    ) {
        if request.flaw.is_some() {
            request.arguments.clear();
        }
        request.intent = match self {
            Self::Op(Some(op)) => RequestKind::Op(op),
            Self::Op(None) => RequestKind::UnknownOp(name.into()),
            Self::Tool(Some(tool)) => RequestKind::Call(ToolCall::split(
                policy,
                tool,
                &request.arguments,
                request.bases(),
            )),
            Self::Tool(None) => RequestKind::Call(ToolCall::undeclared(Value::text(name))),
        };
        if let (RequestKind::Call(call), Some(disk)) = (&mut request.intent, disk) {
            parts::consult(&mut call.parts, disk);
            call.sure_parts = call.parts.len();
        }
        request.role = match (role, self) {
            (Claimed::Role(role), _) => role,
            (Claimed::None, Self::Tool(_)) => policy.default_caller(),
            _ => policy.no_role(),
        };
        // A policy that declares no roles has no opinion on who calls.
        request.unknown_role = matches!(role, Claimed::Unknown) && !policy.roles.is_empty();
    }
}

impl Claimed {
    #[inline]
    pub fn named(policy: &Policy, name: &str) -> Self {
        policy.find_role(name).map_or(Self::Unknown, Self::Role)
    }
}

#[inline]
pub(super) fn absolute(folder: &str) -> Read<Text> {
    path::resolve(folder, BaseDirs::default()).map_err(|_| Flaw::new("it must be an absolute path"))
}

#[inline]
pub(super) fn within_limit(text: &[u8]) -> Read<&[u8]> {
    if text.len() > limits::MAX_REQUEST_BYTES {
        return Err(Flaw::new(format!(
            "it is larger than {} MiB",
            limits::MAX_REQUEST_BYTES >> 20
        )));
    }
    Ok(text)
}
