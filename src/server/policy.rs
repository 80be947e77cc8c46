//! The server's own policy, and the checks that the server makes with it.
//!
//! The plane judges a command about one session by that session's pinned policy. Some commands are
//! about no single session, such as listing sessions or starting a new one. For those, the server's
//! policy says what each role may do.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use super::body_budget::BodyCharge;
use super::config::{PolicyProvider, ProviderError};
use super::tasks::run_blocking;
use super::writer::Priority;
use crate::control::plane::{
    Command, Error, NewSession, Principal, Privilege, ReasonCode, SessionPolicy, Witness,
};
use crate::engine::policy::{OpDefinition, Policy, PolicyDigest};
use crate::engine::wire::Decider;

/// Holds the server's current policy, and proves the policies that clients bring.
pub(super) struct PolicyRegistry(Arc<RegistryState>);

struct RegistryState {
    provider: Box<dyn PolicyProvider>,
    current: RwLock<Arc<ServerPolicy>>,
    /// The policies that clients have brought, and that were proved. Holding this lock also makes
    /// proofs and reloads run one at a time.
    proved: Mutex<HashSet<PolicyDigest>>,
}

/// The policy of new sessions and of stateless decisions. Its requirements are proved.
pub(super) struct ServerPolicy {
    pub policy: Arc<Policy>,
    /// The paths that the policy's rules see as `own_files`.
    pub own_files: Vec<String>,
}

impl PolicyRegistry {
    pub fn new(provider: Box<dyn PolicyProvider>) -> Result<Self, Error> {
        let current = RwLock::new(ServerPolicy::load(&*provider)?);
        Ok(Self(Arc::new(RegistryState { provider, current, proved: Mutex::default() })))
    }

    pub fn current(&self) -> Arc<ServerPolicy> {
        Arc::clone(&self.0.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Reads the policy again, and switches to it if it is proved. Otherwise the old policy stays.
    pub async fn reload(&self) -> Result<Arc<ServerPolicy>, Error> {
        let registry = Arc::clone(&self.0);
        let result = run_blocking(move || registry.reload()).await;

        match &result {
            Ok(new) => tracing::info!(policy = %new.policy.digest(), "the policy is reloaded"),
            Err(error) => tracing::error!(%error, "the old policy stays"),
        }
        result
    }

    /// Makes the server's own checks on a command, which come before those of the plane. It returns
    /// the command, with the policy filled in if the command starts a session.
    pub async fn authorize(
        &self,
        by: &Principal,
        mut command: Command,
        body: &BodyCharge,
    ) -> Result<Command, Error> {
        let is_acting_as_agent = by.token_holder.is_some();

        match &mut command {
            Command::Create(new) => self.choose_policy(by, new, body).await?,
            Command::Sweep => return Err(Error::not_permitted("a server sweeps by itself")),
            // The plane itself limits what an agent sees of these.
            Command::List { .. } | Command::Log(_) if is_acting_as_agent => {}
            Command::List { .. }
            | Command::Log(_)
            | Command::Inbox { .. }
            | Command::RecordRows { .. }
            | Command::Head
            | Command::Broadcast { .. } => self.current().require_trusted(by)?,
            _ => {}
        }
        Ok(command)
    }

    /// Sets the policy of a new session, which is normally the server's or the parent's.
    ///
    /// A different policy could give anyone any power over the session. So only a role that may
    /// manage the server can bring one, and the server proves it first.
    async fn choose_policy(
        &self,
        by: &Principal,
        new: &mut NewSession,
        body: &BodyCharge,
    ) -> Result<(), Error> {
        let current = self.current();

        // A fallback is only the client's default, so it gives way to the server's policy.
        let requested = match new.policy.take() {
            Some(policy) if !new.fallback => {
                Some(body.run_on_worker(move || policy.compile()).await?)
            }
            _ => None,
        };

        match requested {
            None if new.parent.is_some() => {}
            // The client's copy may lie in another folder, so the texts are compared.
            Some(requested) if !requested.has_same_texts(&current.policy) => {
                if !by.has_privilege_under(Privilege::Manage, &current.policy) {
                    return Err(Error::not_permitted(format!(
                        "`{}` may start sessions only under the server's policy, and this is another",
                        by.name
                    )));
                }

                new.policy = Some(SessionPolicy::Compiled(Arc::clone(&requested)));
                let registry = Arc::clone(&self.0);
                run_blocking(move || registry.prove_once(&requested)).await?;
            }
            _ => {
                new.policy = Some(SessionPolicy::Compiled(Arc::clone(&current.policy)));
                new.own_files.extend_from_slice(&current.own_files);
            }
        }
        Ok(())
    }
}

impl RegistryState {
    fn reload(&self) -> Result<Arc<ServerPolicy>, Error> {
        let mut proved = self.lock_proved();
        let new = ServerPolicy::load(&*self.provider)?;

        // A proof may rest on the topology, which may have changed too.
        proved.clear();
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&new);
        Ok(new)
    }

    /// Proves a client's policy, unless it has been proved since the last reload.
    fn prove_once(&self, policy: &Policy) -> Result<(), Error> {
        let mut proved = self.lock_proved();

        if !proved.contains(&policy.digest()) {
            self.provider.prove(policy).map_err(policy_error)?;
            proved.insert(policy.digest());
        }
        Ok(())
    }

    fn lock_proved(&self) -> MutexGuard<'_, HashSet<PolicyDigest>> {
        self.proved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ServerPolicy {
    fn load(provider: &dyn PolicyProvider) -> Result<Arc<Self>, Error> {
        let (policy, own_files) = provider.load().map_err(policy_error)?;
        provider.prove(&policy).map_err(policy_error)?;

        Ok(Arc::new(Self { policy: Arc::new(policy), own_files }))
    }

    /// Makes a decider for stateless requests, which must give their own `cwd` and `home`.
    pub fn decider(&self) -> Decider<'_> {
        Decider::new(&self.policy).located(None, None, self.own_files.clone())
    }

    /// Refuses an agent, and a role that the policy doesn't declare. A policy that declares no
    /// roles at all accepts any role.
    pub fn require_trusted(&self, by: &Principal) -> Result<(), Error> {
        let accepts_any_role = self.policy.roles.is_empty() && by.role.is_some();
        require(by, accepts_any_role || by.is_trusted_by(&self.policy))
    }

    /// Refuses everyone but those who may address every session.
    pub fn require_manager(&self, by: &Principal) -> Result<(), Error> {
        let may_manage =
            self.policy.roles.is_empty() || by.has_privilege_under(Privilege::Manage, &self.policy);
        require(by, may_manage && !by.is_confined())
    }

    /// Decides how a command queues for the store.
    ///
    /// Stops go first. So that a stop also works when the server is overloaded, the commands that a
    /// client sends before and after a stop are favoured too.
    pub fn priority(&self, by: &Principal, command: &Command) -> Priority {
        let policy = &*self.policy;
        let token_holder = by.token_holder.as_deref().unwrap_or(by);

        match command {
            Command::Send { op, .. } | Command::Broadcast { op, .. } => {
                match policy.names.ops.get(op.name.as_str()) {
                    Some(id) if self.can_restrain_with(by, &policy[*id]) => Priority::Stop,
                    _ => Priority::Normal,
                }
            }
            // `opgate send` reads the session's policy first, to parse the op's arguments.
            Command::Policy { .. }
                if policy.ops.iter().any(|op| self.can_restrain_with(by, op)) =>
            {
                Priority::Stop
            }
            Command::Status { .. }
            | Command::OpStatus { .. }
            | Command::Witness { witness: Witness { supervisor: true, .. }, .. }
            | Command::Finish { supervisor: true, .. }
                if token_holder.role.is_some() =>
            {
                Priority::Supervision
            }
            _ => Priority::Normal,
        }
    }

    /// Whether `op` pauses, limits or stops a session, and `by` has a trusted role that may send
    /// it.
    fn can_restrain_with(&self, by: &Principal, op: &OpDefinition) -> bool {
        op.class.restrains
            && by.is_trusted_by(&self.policy)
            && by.role_in(&self.policy).is_some_and(|role| op.senders.contains(role))
    }
}

fn require(by: &Principal, is_permitted: bool) -> Result<(), Error> {
    if is_permitted {
        Ok(())
    } else {
        Err(Error::not_permitted(format!("the token of `{}` is not for this", by.name)))
    }
}

fn policy_error(error: ProviderError) -> Error {
    Error::refusal(ReasonCode::PolicyError, error.to_string())
}
