//! The server's policy, and what it lets a token do beyond any one session.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use sha2::{Digest, Sha256};

use super::Source;
use super::hub::off_thread;
use super::writer::Turn;
use crate::control::plane::Privilege;
use crate::control::service::{Command, Error, NewSession, Principal, Witness};
use crate::engine::policy::{Mark, OpDefinition, Policy};
use crate::engine::wire::Decider;

#[derive(Clone)]
pub(super) struct Policies(Arc<Shared>);

struct Shared {
    source: Box<dyn Source>,
    current: RwLock<Arc<Loaded>>,
    /// The fingerprints of the policies that sessions have brought, and that were proved. Its lock
    /// also keeps proofs and reloads to one at a time.
    proved: Mutex<HashSet<String>>,
}

/// A policy whose requirements are proved.
pub(super) struct Loaded {
    pub policy: Arc<Policy>,
    pub own_files: Vec<String>,
    pub fingerprint: String,
}

impl Policies {
    pub fn new(source: Box<dyn Source>) -> Result<Self, Error> {
        let current = RwLock::new(Loaded::from(&*source)?);
        Ok(Self(Arc::new(Shared { source, current, proved: Mutex::default() })))
    }

    pub fn current(&self) -> Arc<Loaded> {
        Arc::clone(&self.0.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Takes up the policy as it now is on the disk, or keeps the old one and says why.
    pub async fn reload(&self) -> Result<Arc<Loaded>, Error> {
        let shared = Arc::clone(&self.0);
        let reloaded = off_thread(move || {
            let mut proved = shared.proved.lock().unwrap_or_else(PoisonError::into_inner);
            let loaded = Loaded::from(&*shared.source)?;
            proved.clear();
            *shared.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&loaded);
            Ok(loaded)
        });
        let reloaded = reloaded.await;
        match &reloaded {
            Ok(loaded) => tracing::info!(policy = loaded.fingerprint, "the policy is reloaded"),
            Err(error) => tracing::error!(%error, "the old policy stays"),
        }
        reloaded
    }

    /// The server's own checks on a command, before the plane's.
    pub async fn admit(&self, by: &Principal, command: Command) -> Result<Command, Error> {
        let is_host = by.through.is_some();
        match command {
            Command::Create(new) => return Ok(Command::Create(self.govern(by, new).await?)),
            Command::Sweep => return Err(Error::not_permitted("a server sweeps by itself")),
            Command::List { .. } | Command::Log(_) if is_host => {}
            Command::List { .. }
            | Command::Log(_)
            | Command::Inbox { .. }
            | Command::Entries { .. }
            | Command::Head
            | Command::Broadcast { .. } => self.current().must_trust(by)?,
            _ => {}
        }
        Ok(command)
    }

    /// A session takes the server's policy, or its parent's. One of its own could give anyone any
    /// power over it, so that is for those who manage the server's.
    async fn govern(
        &self,
        by: &Principal,
        mut new: Box<NewSession>,
    ) -> Result<Box<NewSession>, Error> {
        let loaded = self.current();
        match new.policy.clone().filter(|_| !new.fallback).map(|own| (fingerprint(&own), own)) {
            None if new.parent.is_some() => new.policy = None,
            Some((print, own)) if print != loaded.fingerprint => {
                if !by.may_under(Privilege::Manage, &loaded.policy) {
                    return Err(Error::not_permitted(format!(
                        "`{}` may start sessions only under the server's policy, and this is another",
                        by.name
                    )));
                }
                let shared = Arc::clone(&self.0);
                off_thread(move || {
                    let mut proved = shared.proved.lock().unwrap_or_else(PoisonError::into_inner);
                    if !proved.contains(&print) {
                        shared.source.prove(&own).map_err(unproved)?;
                        proved.insert(print);
                    }
                    Ok(())
                })
                .await?;
            }
            _ => {
                new.policy = Some(Arc::clone(&loaded.policy));
                new.own_files.extend_from_slice(&loaded.own_files);
            }
        }
        Ok(new)
    }
}

impl Loaded {
    fn from(source: &dyn Source) -> Result<Arc<Self>, Error> {
        let (policy, own_files) = source.load().map_err(unproved)?;
        source.prove(&policy).map_err(unproved)?;
        let fingerprint = fingerprint(&policy);
        Ok(Arc::new(Self { policy: Arc::new(policy), own_files, fingerprint }))
    }

    pub fn decider(&self) -> Decider<'_> {
        Decider::new(&self.policy).located(None, None, self.own_files.clone())
    }

    /// Refuses an agent, and a role that the policy lacks. One with no roles lacks none.
    pub fn must_trust(&self, by: &Principal) -> Result<(), Error> {
        let is_open = self.policy.roles.is_empty() && by.role.is_some();
        permit(by, is_open || by.is_trusted_by(&self.policy))
    }

    /// Refuses all but those who may address every session.
    pub fn must_manage(&self, by: &Principal) -> Result<(), Error> {
        let manages = self.policy.roles.is_empty() || by.may_under(Privilege::Manage, &self.policy);
        permit(by, manages && !by.is_confined())
    }

    /// How a command queues. The asking that a stop needs before and after it is favoured too.
    pub fn turn(&self, by: &Principal, command: &Command) -> Turn {
        let policy = &*self.policy;
        let is_stop = |op: &OpDefinition| self.is_stop(by, op);
        match command {
            Command::Send { op, .. } | Command::Broadcast { op, .. }
                if policy
                    .names
                    .ops
                    .get(op.name.as_str())
                    .is_some_and(|op| is_stop(&policy[*op])) =>
            {
                Turn::Stop
            }
            Command::Policy { .. } if policy.ops.iter().any(is_stop) => Turn::Stop,
            Command::Status { .. }
            | Command::Fate { .. }
            | Command::Witness { witness: Witness { supervisor: true, .. }, .. }
            | Command::Finish { supervisor: true, .. }
                if by.through.as_deref().unwrap_or(by).role.is_some() =>
            {
                Turn::Oversight
            }
            _ => Turn::New,
        }
    }

    /// Whether an op reins a session in, and this is one who may send it.
    fn is_stop(&self, by: &Principal, op: &OpDefinition) -> bool {
        let policy = &*self.policy;
        let mut targets = op.transitions.iter().filter_map(|transition| transition.to);
        (!op.provides.is_empty() || targets.any(|to| policy[to].mark != Mark::Runs))
            && by.is_trusted_by(policy)
            && by.role_in(policy).is_some_and(|role| op.senders.contains(role))
    }
}

fn permit(by: &Principal, is_permitted: bool) -> Result<(), Error> {
    let refusal = || Error::not_permitted(format!("the token of `{}` is not for this", by.name));
    is_permitted.then_some(()).ok_or_else(refusal)
}

fn unproved(why: String) -> Error {
    Error::refused("POLICY_ERROR", why)
}

/// A digest of a policy's texts, which is the same wherever its files lie.
fn fingerprint(policy: &Policy) -> String {
    let mut hasher = Sha256::new();
    for source in &policy.sources {
        hasher.update((source.text.len() as u64).to_be_bytes());
        hasher.update(&source.text);
    }
    hex::encode(hasher.finalize())
}
