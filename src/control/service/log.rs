//! The methods of [`Service`] that read, verify, replay and erase the log.
//!
//! The log holds a *record* of everything that happens to a session. The records of one session
//! form a hash chain, and the last links of all the chains are the log's *head*.

use std::time::Duration;

use super::client::Service;
use super::transport::reply;
use crate::control::plane::{
    Command, Error, LogFilter, LogHead, LogPage, LogVerifier, Record, Replay, Replayer, Reply,
    VerifyReport,
};
use crate::engine::policy::Policy;

impl Service {
    /// Returns one page of the log. If no record meets `filter`, it waits up to `timeout` for one.
    pub fn log(&self, filter: LogFilter, timeout: Duration) -> Result<LogPage, Error> {
        reply!(Page, self.execute(Command::Log(filter), timeout))
    }

    /// Iterates over every record that meets `filter`, reading a page at a time. The iteration
    /// ends after an error.
    pub fn records(&self, filter: LogFilter) -> impl Iterator<Item = Result<Record, Error>> {
        let mut next_filter = Some(filter);
        let pages = std::iter::from_fn(move || {
            let filter = next_filter.take()?;
            let page = match self.log(filter.clone(), Duration::ZERO) {
                Ok(page) => page,
                Err(error) => return Some(vec![Err(error)]),
            };

            if page.more {
                next_filter = Some(LogFilter { after: page.cursor, ..filter });
            }
            Some(page.records.into_iter().map(Ok).collect())
        });
        pages.flatten()
    }

    /// Returns the last link of each session's chain. Keep it outside the store, and give it to
    /// [`Service::verify`] later.
    pub fn head(&self) -> Result<LogHead, Error> {
        reply!(Head, self.execute_now(Command::Head))
    }

    /// Looks for records that were edited, removed or reordered.
    ///
    /// A log that was cut short or rewritten together with its sessions is consistent in itself,
    /// so only a `saved_head` can expose it.
    pub fn verify(&self, saved_head: Option<&LogHead>) -> Result<VerifyReport, Error> {
        let current_head = self.head()?;
        let mut verifier =
            LogVerifier::new(saved_head.into_iter().chain([&current_head]).collect());

        let mut cursor = i64::MIN;
        loop {
            let rows = reply!(RecordRows, self.execute_now(Command::RecordRows { after: cursor }))?;
            let Some(last_row) = rows.last() else { return Ok(verifier.finish()) };
            cursor = last_row.cursor;
            for row in rows {
                verifier.check_record(row);
            }
        }
    }

    /// Finds the past decisions, of one session or of all, that `policy` would make differently.
    pub fn replay(&self, policy: &Policy, session: Option<&str>) -> Result<Replay, Error> {
        let filter = LogFilter { session: session.map(str::to_owned), ..LogFilter::default() };

        let mut replayer = Replayer::new(policy);
        for record in self.records(filter) {
            replayer.replay_record(&record?);
        }
        Ok(replayer.report)
    }

    /// Erases the payloads of an ended session's records, with its undo notes and checkpoints. The
    /// records' envelopes stay, so the log still verifies.
    pub fn erase(&self, session: &str) -> Result<(), Error> {
        self.execute_now(Command::Erase { session: session.to_owned() })?;
        Ok(())
    }
}
