//! Reads a whole request from one JSON object.
//!
//! The keys may come in any order, but `args` can't be read before the op or tool is known, and a
//! relative path in `args` or `session` needs `cwd`. So each of these two is tried where it stands,
//! which usually works. If it fails, its text is kept, and read again after all the other keys.

use serde::Deserialize;

use super::convert::{check_request_size, parse_base_dir};
use super::error::{JsonError, JsonResult};
use super::reader::JsonReader;
use super::restore::read_session;
use super::target::{ClaimedRole, RequestTarget};
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Value};
use crate::engine::eval::{Request, Sender, Session};
use crate::engine::parts::{FileSystem, FsSnapshot};
use crate::engine::policy::Policy;

impl Policy {
    /// Reads a request such as `{"op":"…","role":"…","args":{…}}` or `{"tool":"…","args":{…}}`.
    /// Any other text gives a request that is refused as `MALFORMED`. For requests that carry their
    /// `session`, use [`Decider`](crate::Decider).
    pub fn request(&self, json: impl AsRef<[u8]>) -> Request {
        read_request(self, json.as_ref(), BaseDirs::default(), None)
    }
}

/// Reads a request. `default_bases` are used where it gives no `cwd` or `home`. Its `session` key
/// is written over `session`, and is an error if there is none.
#[inline]
pub(super) fn read_request(
    policy: &Policy,
    text: &[u8],
    default_bases: BaseDirs<'_>,
    session: Option<&mut Session>,
) -> Request {
    let mut request = Request::blank(policy);
    let mut parser = RequestParser {
        policy,
        session,
        request: &mut request,
        target: None,
        undeclared_name: Text::const_new(""),
        role: ClaimedRole::NotGiven,
        snapshot: None,
        // A request without `args` is read as if they were `null`, to find the missing ones.
        deferred_arguments: Some(b"null"),
        deferred_session: None,
    };

    if let Err(error) = parser.parse(text, default_bases) {
        request = Request::unreadable(policy, error.into_message());
    }
    request
}

/// A key of a request's object.
#[derive(Clone, Copy)]
enum RequestKey {
    Op,
    Tool,
    Role,
    Args,
    Session,
    Cwd,
    Home,
    Sender,
    Resolved,
    Listed,
}

impl RequestKey {
    /// Each key with its name, in the order of the variants.
    const NAMED: [(&str, Self); 10] = [
        ("op", Self::Op),
        ("tool", Self::Tool),
        ("role", Self::Role),
        ("args", Self::Args),
        ("session", Self::Session),
        ("cwd", Self::Cwd),
        ("home", Self::Home),
        ("sender", Self::Sender),
        ("resolved", Self::Resolved),
        ("listed", Self::Listed),
    ];

    #[inline]
    fn parse(name: &str) -> JsonResult<Self> {
        match Self::NAMED.iter().find(|(key_name, _)| *key_name == name) {
            Some((_, key)) => Ok(*key),
            None => Err(JsonError::unknown_name("key", name, Self::NAMED.map(|(name, _)| name))),
        }
    }

    fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// The value of the `sender` key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenSender {
    name: Text,
    groups: Vec<Text>,
}

/// What has been read of one request so far. `'j` is the lifetime of the JSON text.
struct RequestParser<'a, 'j> {
    policy: &'a Policy,
    session: Option<&'a mut Session>,
    /// A request is large, so it is filled in where it stands and is not moved.
    request: &'a mut Request,
    target: Option<RequestTarget>,
    /// The name of the op or tool, if the policy doesn't declare it.
    undeclared_name: Text,
    role: ClaimedRole,
    /// What the `resolved` and `listed` keys say about the disk.
    snapshot: Option<Box<FsSnapshot>>,
    /// The text of `args`, if it has yet to be read.
    deferred_arguments: Option<&'j [u8]>,
    /// The text of `session`, if it has yet to be read.
    deferred_session: Option<&'j [u8]>,
}

impl<'j> RequestParser<'_, 'j> {
    fn parse(&mut self, text: &'j [u8], default_bases: BaseDirs<'_>) -> JsonResult<()> {
        check_request_size(text)?;
        JsonReader::read_all(text, |reader| self.read_entries(reader))?;
        let Some(target) = self.target else {
            return Err(JsonError::new("a request names an `op` or a `tool`"));
        };

        if self.request.cwd.is_none() {
            self.request.cwd = default_bases.cwd.map(Text::from);
        }
        if self.request.home.is_none() {
            self.request.home = default_bases.home.map(Text::from);
        }

        if let Some(text) = self.deferred_session {
            self.read_session(&mut JsonReader::new(text))
                .map_err(|error| error.under_key("session"))?;
        }
        if let Some(text) = self.deferred_arguments {
            // Faulty arguments don't make the request unreadable. It keeps its op and its role,
            // since `NOT_PERMITTED` takes precedence over `MALFORMED`.
            let read = target.read_arguments(self.policy, &mut JsonReader::new(text), self.request);
            self.request.why_malformed = read.err().map(JsonError::into_message);
        }

        let mut snapshot = self.snapshot.as_deref();
        let file_system = snapshot.as_mut().map(|snapshot| snapshot as &mut dyn FileSystem);
        let name = &self.undeclared_name;
        target.complete_request(self.policy, name, self.role, file_system, self.request);
        Ok(())
    }

    #[inline]
    fn read_entries(&mut self, reader: &mut JsonReader<'j>) -> JsonResult<()> {
        // One bit for each key that has been seen.
        let mut seen_keys = 0_u16;
        let resolve_key = |name: &str| {
            let key = RequestKey::parse(name)?;
            let bit = 1 << key as u16;
            if seen_keys & bit != 0 {
                return Err(JsonError::duplicate_key(name));
            }
            seen_keys |= bit;
            Ok(key)
        };

        reader.read_object(resolve_key, |reader, key| {
            self.read_entry(reader, key).map_err(|error| error.under_key(key.name()))
        })
    }

    #[inline]
    fn read_entry(&mut self, reader: &mut JsonReader<'j>, key: RequestKey) -> JsonResult<()> {
        let policy = self.policy;
        match key {
            RequestKey::Op => {
                if let Some(name) = reader.read_optional_str()? {
                    self.set_target(RequestTarget::find_op(policy, name), name)?;
                }
            }
            RequestKey::Tool => {
                if let Some(name) = reader.read_optional_str()? {
                    self.set_target(RequestTarget::find_tool(policy, name), name)?;
                }
            }
            RequestKey::Role => {
                if let Some(name) = reader.read_optional_str()? {
                    self.role = ClaimedRole::find(policy, name);
                }
            }
            RequestKey::Args => {
                self.deferred_arguments = match self.target {
                    Some(target) => reader.read_or_defer(|reader| {
                        target.read_arguments(policy, reader, self.request)
                    })?,
                    None => Some(reader.read_raw()?),
                };
            }
            RequestKey::Session => {
                self.deferred_session = reader.read_or_defer(|reader| self.read_session(reader))?;
            }
            RequestKey::Cwd => {
                self.request.cwd = reader.read_optional_str()?.map(parse_base_dir).transpose()?;
            }
            RequestKey::Home => {
                self.request.home = reader.read_optional_str()?.map(parse_base_dir).transpose()?;
            }
            RequestKey::Sender => self.request.sender = Some(read_sender(reader)?),
            RequestKey::Resolved => {
                self.snapshot.get_or_insert_default().resolved = reader.deserialize()?;
            }
            RequestKey::Listed => {
                self.snapshot.get_or_insert_default().listed = reader.deserialize()?;
            }
        }
        Ok(())
    }

    #[inline]
    fn set_target(&mut self, target: RequestTarget, name: &str) -> JsonResult<()> {
        if self.target.is_some() {
            return Err(JsonError::new("a request names an `op` or a `tool`, and not both"));
        }

        self.target = Some(target);
        if !target.is_declared() {
            self.undeclared_name = name.into();
        }
        Ok(())
    }

    fn read_session(&mut self, reader: &mut JsonReader<'_>) -> JsonResult<()> {
        let Some(session) = self.session.as_deref_mut() else {
            return Err(JsonError::new("this request can't carry one"));
        };
        read_session(self.policy, reader, self.request.bases(), session)
    }
}

fn read_sender(reader: &mut JsonReader<'_>) -> JsonResult<Box<Sender>> {
    let given = reader.deserialize::<Option<GivenSender>>()?.unwrap_or_default();
    let groups = given.groups.into_iter().map(Value::Text).collect();
    Ok(Box::new(Sender { name: given.name, groups }))
}
