//! Waking those who wait for a record, whichever process wrote it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// By session, or under `None` for the whole log.
type Ropes = HashMap<Option<String>, Rope>;

#[derive(Default)]
struct Rope {
    sender: watch::Sender<()>,
    parked: usize,
}

#[derive(Default)]
pub(super) struct Bell(Mutex<Ropes>);

/// Hears every ring after it was made. Make it before reading, and no record slips between the
/// reading and the waiting.
pub(super) struct Ear<'a> {
    bell: &'a Bell,
    session: Option<String>,
    receiver: watch::Receiver<()>,
    is_parked: bool,
}

impl Bell {
    pub fn listen(&self, session: Option<&str>) -> Ear<'_> {
        let session = session.map(str::to_owned);
        let receiver = self.ropes().entry(session.clone()).or_default().sender.subscribe();
        Ear { bell: self, session, receiver, is_parked: false }
    }

    pub fn is_unheard(&self) -> bool {
        self.ropes().is_empty()
    }

    /// Tells of new records in these sessions.
    pub fn ring(&self, sessions: impl IntoIterator<Item = String>) {
        let ropes = self.ropes();
        let keys = sessions.into_iter().map(Some).chain([None]);
        keys.filter_map(|key| ropes.get(&key)).for_each(|rope| rope.sender.send_replace(()));
    }

    fn ropes(&self) -> MutexGuard<'_, Ropes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ear<'_> {
    pub async fn rung(&mut self) {
        let _ = self.receiver.changed().await;
    }

    /// Counts this among those who were let in to wait on its session, and says how many they are.
    /// Anybody may listen for a while, before their authority has been checked.
    pub fn park(&mut self) -> usize {
        let mut ropes = self.bell.ropes();
        let Some(rope) = self.session.as_ref().and(ropes.get_mut(&self.session)) else { return 0 };
        rope.parked += usize::from(!std::mem::replace(&mut self.is_parked, true));
        rope.parked
    }
}

impl Drop for Ear<'_> {
    fn drop(&mut self) {
        // The receiver must go under the lock, or two that leave together each count the other.
        let spare = watch::channel(()).1;
        let mut ropes = self.bell.ropes();
        self.receiver = spare;
        let Some(rope) = ropes.get_mut(&self.session) else { return };
        rope.parked -= usize::from(self.is_parked);
        if rope.sender.is_closed() {
            ropes.remove(&self.session);
        }
    }
}
