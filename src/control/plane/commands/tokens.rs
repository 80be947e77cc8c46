//! Making, checking and revoking bearer tokens. The store has only the digest of each secret.
//!
//! A *named* token is made by somebody who can open the store. Its holder can have further tokens
//! *issued*, each for the agent of one session. Revoking a named token also revokes every token
//! that was issued with it, directly or through another issued token.

use serde::{Deserialize, Serialize};

use super::unit_of_work::UnitOfWork;
use crate::control::plane::api::name::{validate_name, validate_names};
use crate::control::plane::api::principal::{AGENT_PREFIX, ENGINE, Privilege};
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{Error, Principal, ReasonCode, Token, TransactionRows, items};

/// A token as the store keeps it, under the digest of its secret.
#[derive(Serialize, Deserialize)]
struct StoredToken {
    token: Token,
    /// For an issued token, the digest of the named token with which it is revoked.
    issuer: Option<String>,
}

impl UnitOfWork<'_> {
    /// Checks that the principal's token has not been revoked, and that a host which acts as a
    /// session's agent may do so. This runs in the command's own transaction, so that a revocation
    /// also stops a command that is waiting.
    pub fn authenticate(&mut self) -> Result<(), Error> {
        let principal = self.principal;
        if let Some(digest) = &principal.token
            && self.shared_item(items::TOKEN, digest)?.is_none()
        {
            return Err(Error::unauthenticated());
        }

        if let (Some(holder), Some(session)) = (&principal.token_holder, &principal.session) {
            let index = self.load(session)?;
            self.sessions[index].authorize(holder, Privilege::Create)?;
        }
        Ok(())
    }

    /// Stores a named token.
    pub(super) fn make_token(&mut self, token: &Token, digest: &str) -> Result<(), Error> {
        self.require_direct_access()?;
        validate_name("a token's name", &token.name)?;
        validate_names("a role", &token.role)?;
        validate_names("a lane", &token.lane)?;
        validate_names("a group", &token.groups)?;
        if token.name.starts_with(AGENT_PREFIX) || token.name == ENGINE {
            return Err(Error::malformed("`engine` and names that begin `agent:` are opgate's"));
        }

        if let Some(session) = &token.session {
            self.load(session)?;
        } else if token.role.is_none() {
            return Err(Error::malformed("a token needs a role or a session"));
        }
        if self.shared_item(items::TOKEN_NAME, &token.name)?.is_some() {
            let message = format!("there is a token `{}` already; revoke it first", token.name);
            return Err(Error::refusal(ReasonCode::TokenExists, message));
        }

        self.put_shared_item(items::TOKEN_NAME, &token.name, digest.to_owned());
        self.store_token(token.clone(), None, digest)
    }

    /// Stores a token for the agent of `session`, on the authority of the principal's own token.
    pub(super) fn issue_token(&mut self, session: &str, digest: &str) -> Result<(), Error> {
        self.open_for(Privilege::Create, session)?;
        let own_digest = self.principal.token.as_deref().ok_or_else(Error::unauthenticated)?;

        // If the principal's token was itself issued, the new one is tied to the same named token.
        let own_issuer = read_token(self.rows, own_digest)?.and_then(|stored| stored.issuer);
        let issuer = own_issuer.unwrap_or_else(|| own_digest.to_owned());

        let agent = Principal::agent(session);
        let token = Token {
            name: agent.name,
            session: agent.session,
            lane: self.principal.lane.clone(),
            ..Token::default()
        };
        self.store_token(token, Some(issuer), digest)
    }

    /// The named tokens, sorted by name.
    pub(super) fn list_tokens(&mut self) -> Result<Vec<Token>, Error> {
        self.require_direct_access()?;

        let mut tokens = Vec::new();
        for (_name, digest) in self.rows.items(items::SHARED, items::TOKEN_NAME)? {
            if let Some(stored) = read_token(self.rows, &digest)? {
                tokens.push(stored.token);
            }
        }
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }

    /// Revokes a named token, and all the tokens that were issued with it.
    pub(super) fn revoke_token(&mut self, name: &str) -> Result<(), Error> {
        self.require_direct_access()?;
        let Some(named_digest) = self.shared_item(items::TOKEN_NAME, name)? else {
            let message = format!("there is no token `{name}`");
            return Err(Error::refusal(ReasonCode::UnknownToken, message));
        };
        self.remove_shared_item(items::TOKEN_NAME, name);

        for (digest, text) in self.rows.items(items::SHARED, items::TOKEN)? {
            let stored: StoredToken = serde_json::from_str(&text)?;
            if digest == named_digest || stored.issuer.as_ref() == Some(&named_digest) {
                self.remove_shared_item(items::TOKEN, &digest);
                self.put_shared_item(items::REVOKED_TOKEN, &digest, String::new());
            }
        }
        Ok(())
    }

    fn store_token(
        &mut self,
        token: Token,
        issuer: Option<String>,
        digest: &str,
    ) -> Result<(), Error> {
        let is_sha256 = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_sha256
            || self.shared_item(items::TOKEN, digest)?.is_some()
            || self.shared_item(items::REVOKED_TOKEN, digest)?.is_some()
        {
            return Err(Error::malformed("a token needs the SHA-256 of a new secret"));
        }

        let token = Token { created: timestamp_from_millis(self.now), ..token };
        let text = serde_json::to_string(&StoredToken { token, issuer })?;
        self.put_shared_item(items::TOKEN, digest, text);
        Ok(())
    }

    /// Named tokens are managed only by somebody who opened the store directly. So no token can
    /// lead to one that is stronger or that outlives it.
    fn require_direct_access(&self) -> Result<(), Error> {
        if self.principal.proved || self.principal.is_confined() {
            let message = "tokens are managed on the store itself, by whoever can open it";
            return Err(Error::not_permitted(message));
        }
        Ok(())
    }
}

impl Token {
    /// The principal that the token with this digest proves, or `None` if there is no such token.
    #[cfg(feature = "server")]
    pub(crate) fn holder(
        rows: &mut dyn TransactionRows,
        digest: &str,
    ) -> Result<Option<Principal>, Error> {
        let Some(StoredToken { token, .. }) = read_token(rows, digest)? else {
            return Ok(None);
        };
        Ok(Some(Principal {
            name: token.name,
            role: token.role,
            groups: token.groups,
            proved: true,
            lane: token.lane,
            session: token.session,
            token: Some(digest.to_owned()),
            token_holder: None,
        }))
    }
}

fn read_token(rows: &mut dyn TransactionRows, digest: &str) -> Result<Option<StoredToken>, Error> {
    match rows.item(items::SHARED, items::TOKEN, digest)? {
        Some(text) => Ok(Some(serde_json::from_str(&text)?)),
        None => Ok(None),
    }
}
