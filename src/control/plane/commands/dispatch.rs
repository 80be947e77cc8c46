//! The table from each command to the method that carries it out.

use super::unit_of_work::UnitOfWork;
use crate::control::plane::{Command, Error, Reply, SessionQuery};

impl UnitOfWork<'_> {
    /// Carries out a command in memory, and gives its reply.
    pub fn dispatch(&mut self, command: &Command) -> Result<Reply, Error> {
        let done = |()| Reply::Done;
        let status = |status| Reply::Status(Box::new(status));

        match command {
            Command::Create(new) => self.create(new).map(status),
            Command::Status { session, seen } => self.status(session, *seen).map(status),
            Command::Policy { session } => self.policy_of(session).map(Reply::Policy),
            Command::List { selector, all } => {
                let query = SessionQuery { unended: !all, ..SessionQuery::for_selector(selector) };
                self.list(&query, selector).map(Reply::Sessions)
            }

            Command::Send { session, op } => self.send(session, op).map(Box::new).map(Reply::Sent),
            Command::Broadcast { selector, op, .. } => {
                self.broadcast(selector, op).map(Reply::Broadcast)
            }
            Command::Remedy { session, op } => self.find_remedy(session, op).map(Reply::Remedy),
            Command::OpStatus { session, op } => {
                self.watch_op_status(session, op).map(Reply::OpStatus)
            }
            Command::Checkpoint { session, id } => {
                self.read_checkpoint(session, id.as_deref()).map(Reply::Checkpoint)
            }
            Command::Inbox { selector } => self.list_inbox(selector).map(Reply::Inbox),

            Command::Attach { session, measures } => self.attach(session, measures).map(status),
            Command::Gate { session, call } => {
                self.gate(session, call).map(Box::new).map(Reply::Gated)
            }
            Command::Withdraw { session, call } => self.withdraw_call(session, call).map(done),
            Command::Report { session, used } => self.report_usage(session, used).map(done),
            Command::Boundary { session, at } => self.boundary(session, *at).map(Reply::Boundary),
            Command::Witness { session, witness } => self.acknowledge(session, witness).map(done),
            Command::Note { session, name, data } => self.add_note(session, name, data).map(done),
            Command::Finish { session, supervisor } => self.finish(session, *supervisor).map(done),

            Command::Log(filter) => self.read_log(filter).map(Reply::Page),
            Command::RecordRows { after } => self.read_record_rows(*after).map(Reply::RecordRows),
            Command::Head => self.read_log_head().map(Reply::Head),
            Command::Erase { session } => self.erase(session).map(done),

            Command::MakeToken { token, digest } => self.make_token(token, digest).map(done),
            Command::IssueToken { session, digest } => self.issue_token(session, digest).map(done),
            Command::Tokens => self.list_tokens().map(Reply::Tokens),
            Command::RevokeToken { name } => self.revoke_token(name).map(done),

            Command::Sweep => self.sweep().map(Reply::Swept),
        }
    }
}
