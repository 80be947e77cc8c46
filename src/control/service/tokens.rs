//! The methods of [`Service`] that make and revoke the bearer tokens that a server accepts.
//!
//! The client generates each secret itself and sends only its digest, so no store ever holds one.

use super::client::Service;
use super::transport::reply;
use crate::control::plane::{Command, Error, Reply, StoreError, Token};

impl Service {
    /// Makes a token and returns its secret, which can't be retrieved later.
    ///
    /// This method, [`Service::tokens`] and [`Service::revoke_token`] work on a store, and never
    /// through a server.
    pub fn make_token(&self, token: Token) -> Result<String, Error> {
        let TokenSecret { text, digest } = TokenSecret::new()?;
        self.execute_now(Command::MakeToken { token: Box::new(token), digest })?;
        Ok(text)
    }

    /// Asks a server for a token for the agent of `session`, and returns its secret. The new token
    /// lasts as long as the token that this service connected with.
    pub fn issue_token(&self, session: &str) -> Result<String, Error> {
        let TokenSecret { text, digest } = TokenSecret::new()?;
        self.execute_now(Command::IssueToken { session: session.to_owned(), digest })?;
        Ok(text)
    }

    /// Lists the tokens that were made and not revoked, ordered by name.
    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        reply!(Tokens, self.execute_now(Command::Tokens))
    }

    /// Revokes a token, and every token that was issued with it.
    pub fn revoke_token(&self, name: &str) -> Result<(), Error> {
        self.execute_now(Command::RevokeToken { name: name.to_owned() })?;
        Ok(())
    }
}

/// The secret of a new token.
pub(crate) struct TokenSecret {
    /// What the holder presents to the server. It is shown once and never stored.
    pub text: String,
    /// What the store keeps in order to recognise the secret.
    pub digest: String,
}

impl TokenSecret {
    /// Generates a secret from 256 random bits.
    pub fn new() -> Result<Self, Error> {
        let mut random_bytes = [0; 32];
        getrandom::fill(&mut random_bytes).map_err(StoreError::no_randomness)?;

        let text = format!("opg_{}", hex::encode(random_bytes));
        Ok(Self { digest: Token::digest(&text), text })
    }
}
