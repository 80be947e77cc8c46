//! Builds a request from its pieces: an op or a tool, a role, arguments, and so on.

use serde::Serialize;

use super::convert::{check_request_size, parse_base_dir};
use super::error::{JsonError, JsonResult};
use super::reader::JsonReader;
use super::serialize::to_json_text;
use super::target::{ClaimedRole, RequestTarget};
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Value};
use crate::engine::eval::{Request, Sender};
use crate::engine::parts::{FileSystem, FsSnapshot};
use crate::engine::policy::Policy;

/// Builds a [`Request`]. Start one with [`Policy::op`] or [`Policy::call`].
///
/// The op or tool and the role are looked up once, and the builder is `Copy`. So one that is kept
/// can build any number of requests without looking them up again.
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
    /// The name of the op or the tool.
    name: &'a str,
    target: RequestTarget,
    role: ClaimedRole,
    /// The text of a JSON object.
    arguments: &'a str,
    bases: BaseDirs<'a>,
    sender: Option<BorrowedSender<'a>>,
    snapshot: Option<&'a FsSnapshot>,
}

#[derive(Clone, Copy, Debug)]
struct BorrowedSender<'a> {
    name: &'a str,
    groups: &'a [String],
}

impl Policy {
    /// Starts a request that sends the op `name`.
    pub fn op<'a>(&'a self, name: &'a str) -> RequestBuilder<'a> {
        RequestBuilder::new(self, name, RequestTarget::find_op(self, name))
    }

    /// Starts a request that calls the tool `name`. Without a role, the caller is the policy's
    /// untrusted role.
    pub fn call<'a>(&'a self, name: &'a str) -> RequestBuilder<'a> {
        RequestBuilder::new(self, name, RequestTarget::find_tool(self, name))
    }
}

impl<'a> RequestBuilder<'a> {
    fn new(policy: &'a Policy, name: &'a str, target: RequestTarget) -> Self {
        Self {
            policy,
            name,
            target,
            role: ClaimedRole::NotGiven,
            arguments: "{}",
            bases: BaseDirs::default(),
            sender: None,
            snapshot: None,
        }
    }

    /// Sets the role of whoever sends the request.
    pub fn role(self, name: &str) -> Self {
        Self { role: ClaimedRole::find(self.policy, name), ..self }
    }

    /// Sets the arguments, as the text of a JSON object. To give them as a Rust value, finish
    /// with [`RequestBuilder::build_with_args`].
    pub fn args(self, json: &'a str) -> Self {
        Self { arguments: json, ..self }
    }

    /// Sets the absolute folder that relative paths start from.
    pub fn cwd(self, folder: &'a str) -> Self {
        Self { bases: BaseDirs { cwd: Some(folder), ..self.bases }, ..self }
    }

    /// Sets the absolute folder that `~` stands for.
    pub fn home(self, folder: &'a str) -> Self {
        Self { bases: BaseDirs { home: Some(folder), ..self.bases }, ..self }
    }

    /// Sets what the policy reads as `sender.name` and `sender.groups`.
    pub fn sender(self, name: &'a str, groups: &'a [String]) -> Self {
        Self { sender: Some(BorrowedSender { name, groups }), ..self }
    }

    /// Says what is on the disk at the paths that the call names. Where a path is a link, both the
    /// path and the link's target are judged.
    pub fn survey(self, snapshot: &'a FsSnapshot) -> Self {
        Self { snapshot: Some(snapshot), ..self }
    }

    /// Builds the request. This never fails: a faulty request is refused when it is judged.
    pub fn build(self) -> Request {
        let mut snapshot = self.snapshot;
        self.build_with_file_system(
            snapshot.as_mut().map(|snapshot| snapshot as &mut dyn FileSystem),
        )
    }

    /// Builds the request with arguments from any value that serialises as a JSON object, such as a
    /// struct or a map. They take the place of any that [`RequestBuilder::args`] set.
    ///
    /// A value that can't be serialised, or that holds NaN or an infinity, counts as faulty
    /// arguments. The request is then refused as `MALFORMED`.
    ///
    /// ```
    /// use opgate::{Policy, Verdict};
    ///
    /// #[derive(serde::Serialize)]
    /// struct Refund {
    ///     amount: f64,
    /// }
    ///
    /// let policy = Policy::compile(
    ///     "support.opg",
    ///     "tool refund(amount: decimal)  rule small: pass on refund when args.amount <= 50",
    /// )?;
    /// let request = policy.call("refund").build_with_args(&Refund { amount: 19.99 });
    /// assert_eq!(policy.decide(&policy.session(), &request).verdict(), Verdict::Pass);
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn build_with_args<T: Serialize + ?Sized>(self, arguments: &T) -> Request {
        match to_json_text(arguments) {
            Ok(json) => self.args(&json).build(),
            Err(error) => {
                let mut request = Request::blank(self.policy);
                request.why_malformed =
                    Some(format!("the arguments can't be serialised: {error}").into());
                self.target.complete_request(self.policy, self.name, self.role, None, &mut request);
                request
            }
        }
    }

    /// Like [`RequestBuilder::build`], but asks `file_system` about paths, in place of a snapshot.
    pub(crate) fn build_with_file_system(
        self,
        file_system: Option<&mut dyn FileSystem>,
    ) -> Request {
        let mut request = Request::blank(self.policy);
        if let Some(BorrowedSender { name, groups }) = self.sender {
            let groups = groups.iter().map(Value::text).collect();
            request.sender = Some(Box::new(Sender { name: name.into(), groups }));
        }

        request.why_malformed = self.read_input(&mut request).err().map(JsonError::into_message);
        self.target.complete_request(self.policy, self.name, self.role, file_system, &mut request);
        request
    }

    /// Checks the folders and the arguments, and stores them in `request`.
    #[inline]
    fn read_input(&self, request: &mut Request) -> JsonResult<()> {
        let arguments = self.arguments.as_bytes();
        check_request_size(arguments)?;

        request.cwd = parse_optional_base_dir("cwd", self.bases.cwd)?;
        request.home = parse_optional_base_dir("home", self.bases.home)?;

        JsonReader::read_all(arguments, |reader| {
            self.target.read_arguments(self.policy, reader, request)
        })
    }
}

#[inline]
fn parse_optional_base_dir(key: &str, folder: Option<&str>) -> JsonResult<Option<Text>> {
    folder.map(parse_base_dir).transpose().map_err(|error| error.under_key(key))
}
