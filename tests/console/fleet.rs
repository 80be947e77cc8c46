//! Sessions in a scratch store, and their agents.

use std::sync::Arc;
use std::time::Duration;

use opgate::Policy;
use opgate::service::{Call, GateResponse, NewSession, Op, Service};
use serde_json::Value;

use crate::world::World;

pub struct Fleet {
    pub world: World,
    pub service: Service,
    pub policy: Arc<Policy>,
}

impl Fleet {
    /// Sessions under `std/control`, listed in this order.
    pub fn of(ids: &[&str]) -> Self {
        Self::under(Policy::built_in("std/control").unwrap(), ids)
    }

    pub fn under(policy: Policy, ids: &[&str]) -> Self {
        let world = World::new();
        let service = Service::open(world.path("store.db")).unwrap();
        let fleet = Self { world, service, policy: policy.into() };
        ids.iter().for_each(|id| _ = fleet.service.create(fleet.session(id)).unwrap());
        fleet
    }

    pub fn session(&self, id: &str) -> NewSession {
        NewSession::new(Arc::clone(&self.policy)).named(id)
    }

    pub fn state(&self, id: &str) -> String {
        self.service.status(id).unwrap().state
    }

    pub fn send(&self, id: &str, op: &str, args: Value) {
        assert!(self.service.send(id, Op::new(op).args(args)).unwrap().ruling.passed());
    }

    /// Makes a call, or asks again about one that waits.
    pub fn call(&self, id: &str, tool: &str, args: &Value) -> GateResponse {
        self.service.agent(id).gate(Call::new(tool, args.clone()), Duration::ZERO).unwrap()
    }

    pub fn waiting(&self) -> Vec<String> {
        let inbox = self.service.inbox(Default::default()).unwrap();
        inbox.into_iter().map(|request| request.call).collect()
    }
}
