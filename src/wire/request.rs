//! A whole request as one JSON object.

use super::builder::{Claimed, Pieces, Target, absolute, within_limit};
use super::json::{Flaw, Json, Read};
use super::session::read_session;
use crate::eval::{Request, Sender, Session};
use crate::parts::{Disk, Survey};
use crate::policy::Policy;
use crate::value::path::Bases;
use crate::value::{Text, Value};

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
        read_request(self, json.as_ref(), Bases::default(), None)
    }
}

/// `defaults` stand in for `cwd` and `home`. `session` takes whatever the request says of it.
#[inline]
pub(super) fn read_request(
    policy: &Policy,
    text: &[u8],
    defaults: Bases<'_>,
    session: Option<&mut Session>,
) -> Request {
    let reading = Reading {
        policy,
        session,
        pieces: Pieces::default(),
        target: None,
        survey: None,
        put_off: [None; 2],
    };
    reading.all(text, defaults).unwrap_or_else(|flaw| Request::unreadable(policy, flaw.0))
}

struct Reading<'a> {
    policy: &'a Policy,
    session: Option<&'a mut Session>,
    pieces: Pieces,
    target: Option<Target>,
    survey: Option<Box<Survey>>,
    /// The arguments and the session, if they could not be read where they stood. What they need,
    /// such as the tool or `cwd`, may come after them.
    put_off: [Option<&'a [u8]>; 2],
}

impl<'a> Reading<'a> {
    #[inline]
    fn all(mut self, text: &'a [u8], defaults: Bases<'_>) -> Read<Request> {
        let mut seen = 0_u16;
        let find = |name: &str| {
            let known = KEYS.iter().find(|(other, _)| *other == name);
            let (_, key) =
                known.ok_or_else(|| Flaw::unknown("key", name, KEYS.map(|(name, _)| name)))?;
            let is_new = seen & 1 << *key as u16 == 0;
            seen |= 1 << *key as u16;
            if is_new { Ok(*key) } else { Err(Flaw::twice(name)) }
        };
        let mut arguments = None;
        Json::whole(within_limit(text)?, |json| {
            json.object(find, |json, key| {
                let read = match key {
                    Key::Args => self.attempt(json, 0, |it, json| match it.target {
                        Some(target) => target.arguments(it.policy, json, it.pieces.bases()),
                        None => Err(Flaw(String::new())),
                    }),
                    Key::Session => self.attempt(json, 1, Self::read_session).map(|_| None),
                    _ => self.entry(json, key).map(|()| None),
                };
                if let Some(read) = read.map_err(|flaw| flaw.within(KEYS[key as usize].0))? {
                    arguments = Some(read);
                }
                Ok(())
            })
        })?;
        let target = self.target.ok_or_else(|| Flaw::new("a request names an `op` or a `tool`"))?;
        for (base, default) in
            [(&mut self.pieces.cwd, defaults.cwd), (&mut self.pieces.home, defaults.home)]
        {
            if base.is_none() {
                *base = default.map(Text::from);
            }
        }
        if let Some(text) = self.put_off[1] {
            self.read_session(&mut Json::new(text)).map_err(|flaw| flaw.within("session"))?;
        }
        let read_late = || {
            target.arguments(
                self.policy,
                &mut Json::new(self.put_off[0].unwrap_or(b"null")),
                self.pieces.bases(),
            )
        };
        let arguments = arguments.map_or_else(read_late, Ok);
        let mut survey = self.survey.as_deref();
        Ok(self.pieces.assemble(
            self.policy,
            target,
            arguments,
            survey.as_mut().map(|it| it as &mut dyn Disk),
        ))
    }

    /// Tries `read`. If that fails, the value is only checked to be JSON, and put off.
    #[inline]
    fn attempt<T>(
        &mut self,
        json: &mut Json<'a>,
        place: usize,
        read: impl FnOnce(&mut Self, &mut Json<'a>) -> Read<T>,
    ) -> Read<Option<T>> {
        let before = json.clone();
        let value = read(self, json).ok();
        if value.is_none() {
            *json = before;
            self.put_off[place] = Some(json.skip()?);
        }
        Ok(value)
    }

    fn read_session(&mut self, json: &mut Json<'_>) -> Read<()> {
        let session =
            self.session.as_deref_mut().ok_or_else(|| Flaw::new("this request can't carry one"))?;
        read_session(self.policy, json, self.pieces.bases(), session)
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
                    self.pieces.name = name.into();
                }
            }
            Key::Role => {
                self.pieces.role =
                    json.text()?.map_or(Claimed::None, |name| Claimed::named(self.policy, name))
            }
            Key::Cwd => self.pieces.cwd = json.text()?.map(absolute).transpose()?,
            Key::Home => self.pieces.home = json.text()?.map(absolute).transpose()?,
            Key::Sender => {
                let GivenSender { name, groups } =
                    json.deserialize::<Option<_>>()?.unwrap_or_default();
                self.pieces.sender = Some(Box::new(Sender {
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
