//! Waking the requests that wait for a new record of the log.
//!
//! A request subscribes to one session, or to the whole log. The store's watcher then notifies it
//! of each new record, whichever process wrote that record.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// A channel for each session that has a subscription. The key `None` stands for the whole log.
type Channels = HashMap<Option<String>, Channel>;

#[derive(Default)]
pub(super) struct Notifier {
    channels: Mutex<Channels>,
}

#[derive(Default)]
struct Channel {
    sender: watch::Sender<()>,
    /// How many of the channel's subscriptions have called [`Subscription::register_waiter`].
    waiters: usize,
}

/// Receives every notification that is sent after it was made.
///
/// Subscribe before you read the store. Then no record can slip in between reading and waiting.
pub(super) struct Subscription<'a> {
    notifier: &'a Notifier,
    session: Option<String>,
    receiver: watch::Receiver<()>,
    is_waiter: bool,
}

impl Notifier {
    /// Subscribes to the records of one session, or with `None` to all records.
    pub fn subscribe(&self, session: Option<&str>) -> Subscription<'_> {
        let session = session.map(str::to_owned);
        let receiver = self.lock_channels().entry(session.clone()).or_default().sender.subscribe();

        Subscription { notifier: self, session, receiver, is_waiter: false }
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.lock_channels().is_empty()
    }

    /// Wakes the subscriptions to these sessions, and those to the whole log.
    pub fn notify(&self, sessions: impl IntoIterator<Item = String>) {
        let channels = self.lock_channels();

        for key in sessions.into_iter().map(Some).chain([None]) {
            if let Some(channel) = channels.get(&key) {
                channel.sender.send_replace(());
            }
        }
    }

    fn lock_channels(&self) -> MutexGuard<'_, Channels> {
        self.channels.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscription<'_> {
    /// Returns once there has been a notification since the last call.
    pub async fn notified(&mut self) {
        // Waiting fails only if the sender is gone, and a channel outlives its subscriptions.
        let _ = self.receiver.changed().await;
    }

    /// Counts this subscription among its session's waiters, and returns how many there now are.
    /// The caller uses the count to enforce the limit for one session.
    ///
    /// Subscribing alone does not count, because a request subscribes before its token's
    /// permissions have been checked. Waiters on the whole log are not counted.
    pub fn register_waiter(&mut self) -> usize {
        if self.session.is_none() {
            return 0;
        }

        let mut channels = self.notifier.lock_channels();
        let Some(channel) = channels.get_mut(&self.session) else { return 0 };
        if !self.is_waiter {
            self.is_waiter = true;
            channel.waiters += 1;
        }
        channel.waiters
    }
}

impl Drop for Subscription<'_> {
    /// Removes the channel if this was its last subscription.
    fn drop(&mut self) {
        // The receiver must be dropped while the lock is held. Otherwise two subscriptions that end
        // together could each see the other, and neither would remove the channel. Replacing the
        // receiver with an unconnected one drops it at the right moment.
        let (_, unconnected) = watch::channel(());
        let mut channels = self.notifier.lock_channels();
        self.receiver = unconnected;

        let Some(channel) = channels.get_mut(&self.session) else { return };
        if self.is_waiter {
            channel.waiters -= 1;
        }
        if channel.sender.is_closed() {
            channels.remove(&self.session);
        }
    }
}
