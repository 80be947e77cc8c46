//! The fixture that fills a temporary store with sessions. Through it a test acts as their agents,
//! or as another operator, while the console looks on.

use std::sync::Arc;
use std::time::Duration;

use opgate::Policy;
use opgate::service::{Call, GateResponse, NewSession, Op, Service};
use serde_json::Value;

use crate::world::TestDir;

/// A store in a temporary folder, whose sessions share one policy.
pub struct Fleet {
    pub dir: TestDir,
    pub service: Service,
    pub policy: Arc<Policy>,
}

impl Fleet {
    /// Creates sessions under `std/control`. The console lists them in this order.
    pub fn new(ids: &[&str]) -> Self {
        Self::with_policy(Policy::built_in("std/control").unwrap(), ids)
    }

    /// Creates sessions under any policy.
    pub fn with_policy(policy: Policy, ids: &[&str]) -> Self {
        let dir = TestDir::new();
        let service = Service::open(dir.path("store.db")).unwrap();
        let fleet = Self { dir, service, policy: policy.into() };

        for id in ids {
            fleet.service.create(fleet.new_session(id)).unwrap();
        }
        fleet
    }

    /// Describes a session under the fleet's policy, without creating it.
    pub fn new_session(&self, id: &str) -> NewSession {
        NewSession::new(Arc::clone(&self.policy)).named(id)
    }

    /// Returns a session's state.
    pub fn state(&self, id: &str) -> String {
        self.service.status(id).unwrap().state
    }

    /// Sends an op that must pass.
    pub fn send(&self, id: &str, op: &str, args: Value) {
        assert!(self.service.send(id, Op::new(op).args(args)).unwrap().ruling.passed());
    }

    /// Makes a call as a session's agent, or asks again about one that waits. It never blocks.
    pub fn call(&self, id: &str, tool: &str, args: &Value) -> GateResponse {
        self.service.agent(id).gate(Call::new(tool, args.clone()), Duration::ZERO).unwrap()
    }

    /// Lists the ids of the calls that wait for an approval.
    pub fn inbox_ids(&self) -> Vec<String> {
        let inbox = self.service.inbox(Default::default()).unwrap();
        inbox.into_iter().map(|request| request.call).collect()
    }
}
