//! A whole request as one JSON object.

use super::builder::{Claimed, Target, absolute, within_limit};
use super::json::{Flaw, Json, Read};
use super::session::read_session;
use crate::base::value::path::BaseDirs;
use crate::base::value::{Text, Value};
use crate::engine::eval::{Request, Sender, Session};
use crate::engine::parts::{FileSystem, FsSnapshot};
use crate::engine::policy::Policy;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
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

const KEYS: [(&str, Key); 10] = [
    ("op", Key::Op),
    ("tool", Key::Tool),
    ("role", Key::Role),
    ("args", Key::Args),
    ("session", Key::Session),
    ("cwd", Key::Cwd),
    ("home", Key::Home),
    ("sender", Key::Sender),
    ("resolved", Key::Resolved),
    ("listed", Key::Listed),
];

#[derive(serde::Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct GivenSender {
    name: Text,
    groups: Vec<Text>,
}

impl Policy {
    /// Reads a request such as `{"op":"…","role":"…","args":{…}}` or `{"tool":"…","args":{…}}`.
    /// Any other text gives one that is refused as `MALFORMED`. For requests that carry their
    /// `session`, there is [`Decider`](crate::Decider).
    pub fn request(&self, json: impl AsRef<[u8]>) -> Request {
        read_request(self, json.as_ref(), BaseDirs::default(), None)
    }
}

/// `defaults` stand in for `cwd` and `home`. `session` takes whatever the request says of it.
#[inline]
pub(super) fn read_request(
    policy: &Policy,
    text: &[u8],
    defaults: BaseDirs<'_>,
    session: Option<&mut Session>,
) -> Request {
    let mut request = Request::blank(policy);
    let mut reading = Reading {
        policy,
        session,
        request: &mut request,
        target: None,
        name: Text::const_new(""),
        role: Claimed::None,
        survey: None,
    };
    if let Err(flaw) = reading.all(text, defaults) {
        request = Request::unreadable(policy, flaw.0);
    }
    request
}

/// A request is large, so it is filled in where it stands.
struct Reading<'a> {
    policy: &'a Policy,
    session: Option<&'a mut Session>,
    request: &'a mut Request,
    target: Option<Target>,
    /// Of a target that is not declared.
    name: Text,
    role: Claimed,
    survey: Option<Box<FsSnapshot>>,
}

impl Reading<'_> {
    fn all(&mut self, text: &[u8], defaults: BaseDirs<'_>) -> Read<()> {
        let mut seen = 0_u16;
        let find = |name: &str| {
            let known = KEYS.iter().find(|(other, _)| *other == name);
            let (_, key) =
                known.ok_or_else(|| Flaw::unknown("key", name, KEYS.map(|(name, _)| name)))?;
            let is_new = seen & 1 << *key as u16 == 0;
            seen |= 1 << *key as u16;
            if is_new { Ok(*key) } else { Err(Flaw::twice(name)) }
        };
        // What the arguments and the session need, such as the tool or `cwd`, may come after them.
        let (mut late_arguments, mut late_session) = (Some(&b"null"[..]), None);
        Json::whole(within_limit(text)?, |json| {
            json.object(find, |json, key| {
                let read = match key {
                    Key::Args => json
                        .attempt(|json| self.read_arguments(json))
                        .map(|text| late_arguments = text),
                    Key::Session => {
                        json.attempt(|json| self.read_session(json)).map(|text| late_session = text)
                    }
                    _ => self.entry(json, key),
                };
                read.map_err(|flaw| flaw.within(KEYS[key as usize].0))
            })
        })?;
        let target = self.target.ok_or_else(|| Flaw::new("a request names an `op` or a `tool`"))?;
        for (base, default) in
            [(&mut self.request.cwd, defaults.cwd), (&mut self.request.home, defaults.home)]
        {
            if let (None, Some(folder)) = (&base, default) {
                *base = Some(folder.into());
            }
        }
        if let Some(text) = late_session {
            self.read_session(&mut Json::new(text)).map_err(|flaw| flaw.within("session"))?;
        }
        if let Some(text) = late_arguments {
            self.request.flaw = self.read_arguments(&mut Json::new(text)).err().map(|flaw| flaw.0);
        }
        let mut survey = self.survey.as_deref();
        let disk = survey.as_mut().map(|survey| survey as &mut dyn FileSystem);
        target.complete(self.policy, &self.name, self.role, disk, self.request);
        Ok(())
    }

    fn read_arguments(&mut self, json: &mut Json<'_>) -> Read<()> {
        let target = self.target.ok_or_else(|| Flaw::new(""))?;
        target.read_arguments(self.policy, json, self.request)
    }

    fn read_session(&mut self, json: &mut Json<'_>) -> Read<()> {
        let session =
            self.session.as_deref_mut().ok_or_else(|| Flaw::new("this request can't carry one"))?;
        read_session(self.policy, json, self.request.bases(), session)
    }

    #[inline]
    fn entry(&mut self, json: &mut Json<'_>, key: Key) -> Read<()> {
        match key {
            Key::Op | Key::Tool => {
                let Some(name) = json.text()? else { return Ok(()) };
                let target = if key == Key::Op {
                    Target::op(self.policy, name)
                } else {
                    Target::tool(self.policy, name)
                };
                if self.target.replace(target).is_some() {
                    return Err(Flaw::new("a request names an `op` or a `tool`, and not both"));
                }
                if !target.is_declared() {
                    self.name = name.into();
                }
            }
            Key::Role => {
                self.role =
                    json.text()?.map_or(Claimed::None, |name| Claimed::named(self.policy, name))
            }
            Key::Cwd => self.request.cwd = json.text()?.map(absolute).transpose()?,
            Key::Home => self.request.home = json.text()?.map(absolute).transpose()?,
            Key::Sender => {
                let GivenSender { name, groups } =
                    json.deserialize::<Option<_>>()?.unwrap_or_default();
                self.request.sender = Some(Box::new(Sender {
                    name,
                    groups: groups.into_iter().map(Value::Text).collect(),
                }));
            }
            Key::Resolved => self.survey.get_or_insert_default().resolved = json.deserialize()?,
            Key::Listed => self.survey.get_or_insert_default().listed = json.deserialize()?,
            Key::Args | Key::Session => {}
        }
        Ok(())
    }
}
