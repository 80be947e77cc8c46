//! A short-lived cache of tokens, which spares most requests a read of the store.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use tokio::sync::Semaphore;

use super::limits;
use crate::control::plane::Principal;

/// The tokens that were recently found in the store.
pub(super) struct TokenCache {
    /// The key is the digest of the token's secret.
    entries: RwLock<HashMap<String, CachedToken>>,
    /// Bounds how many cache misses read the store at once.
    pub lookups: Semaphore,
}

struct CachedToken {
    holder: Arc<Principal>,
    looked_up_at: Instant,
}

impl TokenCache {
    pub fn new() -> Self {
        Self { entries: RwLock::default(), lookups: Semaphore::new(limits::MAX_TOKEN_LOOKUPS) }
    }

    /// Returns the holder of the token with this digest, if the token is cached and still fresh.
    pub fn get(&self, digest: &str) -> Option<Arc<Principal>> {
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let entry = entries.get(digest).filter(|entry| entry.is_fresh())?;
        Some(Arc::clone(&entry.holder))
    }

    /// Caches a token. `looked_up_at` is the time at which the read of the store began, so that a
    /// slow read can't keep a revoked token alive for longer.
    pub fn insert(&self, digest: String, holder: Arc<Principal>, looked_up_at: Instant) {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        entries.insert(digest, CachedToken { holder, looked_up_at });
    }

    pub fn remove_expired(&self) {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, entry| entry.is_fresh());
    }
}

impl CachedToken {
    fn is_fresh(&self) -> bool {
        self.looked_up_at.elapsed() < limits::TOKEN_CACHE_TTL
    }
}
