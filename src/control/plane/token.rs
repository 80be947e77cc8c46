//! Bearer tokens. The store has only the digest of each secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::create::check_name;
use super::json::digest;
use super::live::timestamp;
use super::principal::Privilege;
use super::work::UnitOfWork;
use super::{Error, Principal, Reply, TransactionRows};

/// The kinds of item that hold a token under its digest, and that digest under its name.
const TOKEN: &str = "token";
const NAME: &str = "token-name";
/// The kind that marks a digest as revoked. Its old holder could otherwise have it issued again.
const REVOKED: &str = "token-revoked";

/// What a token proves of its holder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Token {
    /// What records and policies call the holder. No two tokens have one name.
    pub name: String,
    /// One of the policy's roles, or `None` for the agent of `session`.
    pub role: Option<String>,
    /// What policies read as `sender.groups`.
    pub groups: Vec<String>,
    /// The only lane that it reaches.
    pub lane: Option<String>,
    /// The only session that it reaches, with its descendants.
    pub session: Option<String>,
    /// When it was made. The plane fills this in.
    pub created: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    token: Token,
    /// The digest of the named token with which this one is revoked.
    issuer: Option<String>,
}

impl Token {
    /// What the store knows a secret by. A secret is random, so a fast hash is enough.
    pub(crate) fn digest(secret: &str) -> String {
        digest(secret)
    }

    /// Whom the token with this digest proves, unless there is no such token.
    #[cfg(feature = "server")]
    pub(crate) fn holder(
        rows: &mut dyn TransactionRows,
        digest: &str,
    ) -> Result<Option<Principal>, Error> {
        Ok(stored(rows, digest)?.map(|Stored { token, .. }| {
            let Self { name, role, groups, lane, session, .. } = token;
            let token = Some(digest.to_owned());
            Principal { name, role, groups, proved: true, lane, session, token, through: None }
        }))
    }
}

fn stored(rows: &mut dyn TransactionRows, digest: &str) -> Result<Option<Stored>, Error> {
    Ok(rows.item("", TOKEN, digest)?.map(|text| serde_json::from_str(&text)).transpose()?)
}

impl UnitOfWork<'_> {
    /// Checks, in the command's own transaction, that the principal's token still stands and that
    /// its holder may act as this agent.
    pub(super) fn authenticate(&mut self) -> Result<(), Error> {
        let by = self.by;
        if let Some(digest) = &by.token
            && self.rows.item("", TOKEN, digest)?.is_none()
        {
            return Err(Error::unauthenticated());
        }
        if let (Some(holder), Some(session)) = (&by.through, &by.session) {
            let place = self.known(session)?;
            holder.must(Privilege::Create, &self.sessions[place])?;
        }
        Ok(())
    }

    pub(super) fn make_token(&mut self, token: &Token, digest: &str) -> Result<Reply, Error> {
        self.must_own_the_store()?;
        check_name("a token's name", &token.name)?;
        token.role.iter().try_for_each(|role| check_name("a role", role))?;
        token.lane.iter().try_for_each(|lane| check_name("a lane", lane))?;
        token.groups.iter().try_for_each(|group| check_name("a group", group))?;
        if token.name.starts_with("agent:") || token.name == "engine" {
            return Err(Error::malformed("`engine` and names that begin `agent:` are opgate's"));
        }
        match &token.session {
            Some(session) => drop(self.known(session)?),
            None if token.role.is_some() => {}
            None => return Err(Error::malformed("a token needs a role or a session")),
        }
        if self.rows.item("", NAME, &token.name)?.is_some() {
            let message = format!("there is a token `{}` already; revoke it first", token.name);
            return Err(Error::refused("TOKEN_EXISTS", message));
        }
        self.put_item(None, NAME, &token.name, Some(digest.to_owned()));
        self.keep_token(token.clone(), None, digest)
    }

    pub(super) fn issue_token(&mut self, session: &str, digest: &str) -> Result<Reply, Error> {
        self.open_for(Privilege::Create, session)?;
        let own = self.by.token.as_deref().ok_or_else(Error::unauthenticated)?;
        let issuer = stored(self.rows, own)?.and_then(|own| own.issuer);
        let Principal { name, session, .. } = Principal::agent(session);
        let token = Token { name, session, lane: self.by.lane.clone(), ..Token::default() };
        self.keep_token(token, issuer.or_else(|| Some(own.to_owned())), digest)
    }

    fn keep_token(
        &mut self,
        token: Token,
        issuer: Option<String>,
        digest: &str,
    ) -> Result<Reply, Error> {
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut has = |kind| self.rows.item("", kind, digest).map(|item| item.is_some());
        if !is_digest || has(TOKEN)? || has(REVOKED)? {
            return Err(Error::malformed("a token needs the SHA-256 of a new secret"));
        }
        let stored = Stored { token: Token { created: timestamp(self.now), ..token }, issuer };
        self.put_item(None, TOKEN, digest, Some(serde_json::to_string(&stored)?));
        Ok(Reply::Done)
    }

    pub(super) fn tokens(&mut self) -> Result<Vec<Token>, Error> {
        self.must_own_the_store()?;
        let mut tokens = Vec::new();
        for (_, digest) in self.rows.items("", NAME)? {
            tokens.extend(stored(self.rows, &digest)?.map(|stored| stored.token));
        }
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }

    pub(super) fn revoke_token(&mut self, name: &str) -> Result<Reply, Error> {
        self.must_own_the_store()?;
        let unknown = || Error::refused("UNKNOWN_TOKEN", format!("there is no token `{name}`"));
        let revoked = self.rows.item("", NAME, name)?.ok_or_else(unknown)?;
        self.put_item(None, NAME, name, None);
        for (digest, text) in self.rows.items("", TOKEN)? {
            let Stored { issuer, .. } = serde_json::from_str(&text)?;
            if digest == revoked || issuer.as_ref() == Some(&revoked) {
                self.put_item(None, TOKEN, &digest, None);
                self.put_item(None, REVOKED, &digest, Some(String::new()));
            }
        }
        Ok(Reply::Done)
    }

    /// No token leads to a stronger or a longer-lived one.
    fn must_own_the_store(&self) -> Result<(), Error> {
        if self.by.proved || self.by.is_confined() {
            let message = "tokens are managed on the store itself, by whoever can open it";
            return Err(Error::not_permitted(message));
        }
        Ok(())
    }
}
