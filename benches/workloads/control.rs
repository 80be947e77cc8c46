//! A workload of ops, which are control messages to a session: 20 ops on 5 states. Each op needs a
//! capability and is legal in 2 to 4 states, and 6 of the ops also limit their argument.

use serde_json::json;

use super::{REQUESTS, Random, join};

const STATES: [&str; 5] = ["running", "paused", "draining", "isolated", "stopping"];
const CAPABILITIES: [&str; 4] = ["observe", "steer", "control", "administer"];
/// Each role, with how many capabilities it has, counted from the start of [`CAPABILITIES`].
const ROLES: [(&str, usize); 4] = [("viewer", 1), ("reviewer", 2), ("operator", 3), ("owner", 4)];

/// The ops, and requests of which about a third are accepted.
pub struct Control {
    /// The ops that the policy declares.
    pub ops: Vec<Op>,
    /// Each request as JSON, with the state of its session.
    pub requests: Vec<String>,
}

/// One op, which takes an integer `amount`.
pub struct Op {
    /// The op's name.
    pub name: String,
    /// The roles that have the op's capability.
    pub roles: Vec<&'static str>,
    /// The states in which the op is legal.
    pub states: Vec<&'static str>,
    /// The greatest `amount` that the op accepts, if it has a limit.
    pub most: Option<i64>,
    /// The capability that a sender needs.
    capability: &'static str,
    /// The state to which the op moves the session.
    next: &'static str,
}

impl Control {
    /// Generates the workload, which is the same every time.
    pub fn generate() -> Self {
        let mut random = Random(1);
        let ops: Vec<Op> = (0..20).map(|index| Op::generate(index, &mut random)).collect();

        let random_request = |_| {
            json!({
                "op": random.pick(&ops).name,
                "role": random.pick(&ROLES).0,
                "args": { "amount": random.below(1_000) },
                "session": { "state": random.pick(&STATES) },
            })
            .to_string()
        };
        Self { requests: (0..REQUESTS).map(random_request).collect(), ops }
    }

    /// Returns the policy in opgate's language.
    pub fn policy(&self) -> String {
        let roles = join(ROLES, "\n", |(role, capability_count)| {
            format!("role {role} can {}", CAPABILITIES[..capability_count].join(", "))
        });
        let states = join(STATES, "\n", |state| {
            let mark = if state == STATES[0] { " initial" } else { "" };
            format!("state {state}{mark} refuses WRONG_STATE")
        });
        let ops = join(&self.ops, "\n", Op::declaration);

        let reasons = "reason WRONG_STATE \"not in this state\"\nreason TOO_MUCH \"too much\"";
        format!("{reasons}\n{roles}\n{states}\n{ops}\n")
    }
}

impl Op {
    /// Generates the op whose index is `at`.
    fn generate(at: usize, random: &mut Random) -> Self {
        let capability_index = at % CAPABILITIES.len();
        let roles =
            ROLES.iter().filter(|(_, capability_count)| capability_index < *capability_count);

        let state_count = 2 + random.below(3);
        let states = random.pick_distinct(state_count, &STATES);
        let most = if at < 6 { Some(300 + random.below(500) as i64) } else { None };
        let next = STATES[random.below(STATES.len())];

        Self {
            name: format!("action-{at}"),
            roles: roles.map(|(role, _)| *role).collect(),
            states,
            most,
            capability: CAPABILITIES[capability_index],
            next,
        }
    }

    /// Returns the op's declaration in opgate's language.
    fn declaration(&self) -> String {
        let Self { name, capability, next, .. } = self;
        let from = self.states.join(", ");
        let guard = match self.most {
            Some(most) => format!("refuse TOO_MUCH when args.amount > {most} "),
            None => String::new(),
        };
        format!("op {name}(amount: int) {{ needs {capability} from {from} to {next} {guard}}}")
    }
}
