//! What the targets share.

use std::sync::LazyLock;

use jiff::civil::{Date, date};
use opgate::reach::{Analysis, Scenario, System};
use opgate::risk::Scorer;
use opgate::topology::Topology;
use opgate::{Decider, Policy, Verdict};

pub const TODAY: Date = date(2027, 1, 1);

pub static CODING_AGENT: LazyLock<Policy> =
    LazyLock::new(|| Policy::built_in("std/coding-agent").unwrap());
pub static TOUR: LazyLock<Policy> = LazyLock::new(|| {
    Policy::compile("tour.opg", include_str!("../../policies/examples/tour.opg")).unwrap()
});
static KILL_PATHS: LazyLock<Policy> = LazyLock::new(|| Policy::built_in("std/kill-paths").unwrap());
static SCORER: LazyLock<Scorer> = LazyLock::new(Scorer::standard);

/// Judges and explains a request. To decide and to apply must agree.
pub fn judge(policy: &Policy, json: &[u8]) -> Verdict {
    let mut decider = Decider::new(policy).located(Some("/srv/app"), Some("/home/dev"), Vec::new());
    let request = decider.read(json);
    let verdict = policy.decide(decider.session(), &request).verdict();
    policy.explain(decider.session(), &request);
    assert_eq!(decider.apply(&request).verdict, verdict);
    verdict
}

/// A topology prints as text that reads back the same, and it can be searched and audited.
pub fn analyse(topology: Topology) {
    let printed = topology.to_string();
    assert_eq!(Topology::parse("printed.toml", &printed, TODAY).unwrap().to_string(), printed);

    let system = System::new(topology, |_| Policy::built_in("std/control")).unwrap();
    let (analysis, question) = (Analysis::new(&system, &TOUR), Scenario::default());
    let scene = analysis.scene(&question).unwrap();
    scene.ranking();
    for node in system.topology().ids().take(3) {
        scene.blast(node);
        scene.exposure(node);
    }
    opgate::audit::audit(&analysis, &KILL_PATHS, &SCORER, TODAY);
}
