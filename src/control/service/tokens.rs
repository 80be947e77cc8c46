//! Making and revoking the tokens that a server takes.

use super::{Command, Error, Reply, Service, Token, reply};

/// A new token's secret, which only its digest outlives.
pub(crate) struct Secret {
    pub text: String,
    pub digest: String,
}

impl Secret {
    pub fn new() -> Result<Self, Error> {
        let mut bits = [0; 32];
        getrandom::fill(&mut bits).map_err(|why| Error::store(format!("no randomness: {why}")))?;
        let text = format!("opg_{}", hex::encode(bits));
        Ok(Self { digest: Token::digest(&text), text })
    }
}

impl Service {
    /// Makes a token, and gives its secret, which can't be had again. This, [`Service::tokens`] and
    /// [`Service::revoke_token`] work on a store, and never through a server.
    pub fn make_token(&self, token: Token) -> Result<String, Error> {
        let Secret { text, digest } = Secret::new()?;
        self.now(Command::MakeToken { token: Box::new(token), digest }).map(|_| text)
    }

    /// Through a server: gives a secret for the agent of `session`, which lasts as long as this
    /// service's own token.
    pub fn issue_token(&self, session: &str) -> Result<String, Error> {
        let Secret { text, digest } = Secret::new()?;
        self.now(Command::IssueToken { session: session.to_owned(), digest }).map(|_| text)
    }

    /// The tokens that were made and not revoked, by name.
    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        reply!(Tokens, self.now(Command::Tokens))
    }

    /// Revokes a token, and all that were issued with it.
    pub fn revoke_token(&self, name: &str) -> Result<(), Error> {
        self.now(Command::RevokeToken { name: name.to_owned() }).map(drop)
    }
}
