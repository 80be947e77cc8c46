//! 20 ops on 5 states. Each op needs a capability and is legal in 2 to 4 states, and 6 have a guard.

use serde_json::json;

use super::{REQUESTS, Random, join};

const STATES: [&str; 5] = ["running", "paused", "draining", "isolated", "stopping"];
const CAPABILITIES: [&str; 4] = ["observe", "steer", "control", "administer"];
/// Each role, with how many of the capabilities it has.
const ROLES: [(&str, usize); 4] = [("viewer", 1), ("reviewer", 2), ("operator", 3), ("owner", 4)];

/// The ops, and requests of which about a third are accepted.
pub struct Control {
    /// The policy.
    pub ops: Vec<Op>,
    /// Each request as JSON, with the state of its session.
    pub requests: Vec<String>,
}

/// One op, which takes an integer `amount`.
pub struct Op {
    /// Its name.
    pub name: String,
    /// The roles that have its capability.
    pub roles: Vec<&'static str>,
    /// The states in which it is legal.
    pub states: Vec<&'static str>,
    /// The greatest `amount` that it accepts.
    pub most: Option<i64>,
    capability: &'static str,
    next: &'static str,
}

impl Control {
    /// The one workload of this kind.
    pub fn generate() -> Self {
        let mut random = Random(1);
        let ops: Vec<Op> = (0..20).map(|at| Op::generate(at, &mut random)).collect();
        let request = |_| {
            json!({
                "op": random.pick(&ops).name,
                "role": random.pick(&ROLES).0,
                "args": { "amount": random.below(1_000) },
                "session": { "state": random.pick(&STATES) },
            })
            .to_string()
        };
        Self { requests: (0..REQUESTS).map(request).collect(), ops }
    }

    /// The policy in opgate's language.
    pub fn policy(&self) -> String {
        let roles = join(ROLES, "\n", |(role, held)| {
            format!("role {role} can {}", CAPABILITIES[..held].join(", "))
        });
        let states = join(STATES, "\n", |state| {
            let mark = if state == STATES[0] { " initial" } else { "" };
            format!("state {state}{mark} refuses WRONG_STATE")
        });
        let ops = join(&self.ops, "\n", |Op { name, capability, states, next, most, .. }| {
            let guard = most.map(|most| format!("refuse TOO_MUCH when args.amount > {most} "));
            let (from, guard) = (states.join(", "), guard.unwrap_or_default());
            format!("op {name}(amount: int) {{ needs {capability} from {from} to {next} {guard}}}")
        });
        let reasons = "reason WRONG_STATE \"not in this state\"\nreason TOO_MUCH \"too much\"";
        format!("{reasons}\n{roles}\n{states}\n{ops}\n")
    }
}

impl Op {
    fn generate(at: usize, random: &mut Random) -> Self {
        let (capability, legal) = (at % CAPABILITIES.len(), 2 + random.below(3));
        let roles = ROLES.iter().filter(|(_, held)| capability < *held);
        Self {
            name: format!("action-{at}"),
            roles: roles.map(|(role, _)| *role).collect(),
            states: random.several(legal, &STATES),
            most: (at < 6).then(|| 300 + random.below(500) as i64),
            capability: CAPABILITIES[capability],
            next: STATES[random.below(STATES.len())],
        }
    }
}
