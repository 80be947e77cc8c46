//! The policies that sessions are pinned to.
//!
//! A session keeps the policy that it started with, whatever happens to the policy's files later.
//! So the store keeps each policy's sources under its digest, and each process compiles them once.
//! A later version of opgate may fail to compile them. The session can then only be stopped, by the
//! [`EmergencyStop`] that was stored with the sources.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::available_ops::AvailableOpsCache;
use super::usage_rules::UsageRules;
use crate::base::diagnostic::Diagnostics;
use crate::control::plane::api::error::Error;
use crate::control::plane::items;
use crate::control::plane::rows::TransactionRows;
use crate::engine::policy::{EmergencyStop, Policy, StoredPolicy};

const MAX_CACHED_POLICIES: usize = 64;

/// A stored policy, compiled, with what the plane has worked out about it.
#[derive(Debug)]
pub struct PinnedPolicy {
    /// The key under which the store keeps the policy.
    pub digest: String,
    /// The policy, or why this version of opgate can't compile it.
    pub policy: Result<Arc<Policy>, Diagnostics>,
    pub emergency_stop: EmergencyStop,
    pub usage_rules: UsageRules,
    pub available_ops: AvailableOpsCache,
}

/// The policies that this process has compiled or been given, newest first.
#[derive(Debug, Default)]
pub struct PolicyCache(Mutex<Vec<Arc<PinnedPolicy>>>);

impl PolicyCache {
    /// The policy that the store keeps under `digest`. It is compiled unless it is in the cache.
    pub fn load(
        &self,
        rows: &mut dyn TransactionRows,
        digest: &str,
    ) -> Result<Arc<PinnedPolicy>, Error> {
        if let Some(cached) = self.find(digest) {
            return Ok(cached);
        }

        let Some(text) = rows.item(items::SHARED, items::POLICY, digest)? else {
            return Err(Error::Damaged(format!("the store lacks policy {digest}")));
        };
        let StoredPolicy { emergency_stop, bundle } = serde_json::from_str(&text)?;
        Ok(self.insert(digest.to_owned(), bundle.compile().map(Arc::new), emergency_stop))
    }

    /// The pinned form of a new session's policy. The caller must see that the store has it.
    pub fn pin(&self, policy: &Arc<Policy>) -> Arc<PinnedPolicy> {
        let digest = policy.digest().to_string();
        // An entry that was compiled from a damaged row has the right key but not the right policy.
        if let Some(cached) = self.find(&digest)
            && cached.policy.as_ref().is_ok_and(|other| other.digest() == policy.digest())
        {
            return cached;
        }

        self.insert(digest, Ok(Arc::clone(policy)), EmergencyStop::of(policy))
    }

    fn find(&self, digest: &str) -> Option<Arc<PinnedPolicy>> {
        self.entries().iter().find(|pinned| pinned.digest == digest).cloned()
    }

    /// Adds a policy, in place of any entry with its digest, and drops the oldest if need be.
    fn insert(
        &self,
        digest: String,
        policy: Result<Arc<Policy>, Diagnostics>,
        emergency_stop: EmergencyStop,
    ) -> Arc<PinnedPolicy> {
        let pinned = Arc::new(PinnedPolicy {
            digest,
            usage_rules: policy.as_deref().map(UsageRules::of).unwrap_or_default(),
            policy,
            emergency_stop,
            available_ops: AvailableOpsCache::default(),
        });

        let mut entries = self.entries();
        entries.retain(|other| other.digest != pinned.digest);
        entries.truncate(MAX_CACHED_POLICIES - 1);
        entries.insert(0, Arc::clone(&pinned));
        pinned
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Arc<PinnedPolicy>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
