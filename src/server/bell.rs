//! Waking those who wait for a record, whichever process wrote it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// By session, or under `None` for the whole log.
type Ropes = HashMap<Option<String>, watch::Sender<()>>;

#[derive(Default)]
pub(super) struct Bell(Mutex<Ropes>);

/// Hears every ring after it was made. Make it before reading, and no record slips between the
/// reading and the waiting.
pub(super) struct Ear<'a> {
    bell: &'a Bell,
    session: Option<String>,
    receiver: watch::Receiver<()>,
}

impl Bell {
    pub fn listen(&self, session: Option<&str>) -> Ear<'_> {
        let session = session.map(str::to_owned);
        let receiver = self.ropes().entry(session.clone()).or_default().subscribe();
        Ear { bell: self, session, receiver }
    }

    pub fn is_unheard(&self) -> bool {
        self.ropes().is_empty()
    }

    /// Tells of new records in these sessions.
    pub fn ring(&self, sessions: impl IntoIterator<Item = String>) {
        let ropes = self.ropes();
        let keys = sessions.into_iter().map(Some).chain([None]);
        keys.filter_map(|key| ropes.get(&key)).for_each(|rope| rope.send_replace(()));
    }

    fn ropes(&self) -> MutexGuard<'_, Ropes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ear<'_> {
    pub async fn rung(&mut self) {
        let _ = self.receiver.changed().await;
    }

    /// How many listen for the same session.
    pub fn company(&self) -> usize {
        let ropes = self.bell.ropes();
        self.session.as_ref().and(ropes.get(&self.session)).map_or(0, |it| it.receiver_count())
    }
}

impl Drop for Ear<'_> {
    fn drop(&mut self) {
        // The receiver must go under the lock, or two that leave together each count the other.
        let spare = watch::channel(()).1;
        let mut ropes = self.bell.ropes();
        self.receiver = spare;
        if ropes.get(&self.session).is_some_and(watch::Sender::is_closed) {
            ropes.remove(&self.session);
        }
    }
}
