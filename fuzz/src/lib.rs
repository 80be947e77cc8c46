//! The policies and the checks that several fuzz targets share.
//!
//! A target fails when anything panics, so some results here are computed only to be dropped.

use std::sync::LazyLock;

use jiff::civil::{Date, date};
use opgate::reach::{Analysis, Scenario, System};
use opgate::risk::Scorer;
use opgate::topology::Topology;
use opgate::{Decider, Policy, Verdict};

/// A fixed date, so that an input behaves the same on every day.
pub const TODAY: Date = date(2027, 1, 1);

/// The built-in policy for coding agents, which judges shell commands and file access.
pub static CODING_AGENT: LazyLock<Policy> =
    LazyLock::new(|| Policy::built_in("std/coding-agent").unwrap());
/// The example policy that shows the features of the language.
pub static TOUR: LazyLock<Policy> = LazyLock::new(|| {
    Policy::compile("tour.opg", include_str!("../../policies/examples/tour.opg")).unwrap()
});
/// The requirements against which a topology is audited.
static KILL_PATHS: LazyLock<Policy> = LazyLock::new(|| Policy::built_in("std/kill-paths").unwrap());
/// The standard risk scores for an audit.
static SCORER: LazyLock<Scorer> = LazyLock::new(Scorer::standard);

/// Decides, explains and applies the request in `json`, and returns its verdict.
///
/// # Panics
///
/// If deciding and applying give different verdicts.
pub fn judge_request(policy: &Policy, json: &[u8]) -> Verdict {
    let mut decider = Decider::new(policy).located(Some("/srv/app"), Some("/home/dev"), Vec::new());
    let request = decider.read(json);

    let verdict = policy.decide(decider.session(), &request).verdict();
    policy.explain(decider.session(), &request);

    assert_eq!(decider.apply(&request).verdict, verdict);
    verdict
}

/// Prints `topology`, runs the reach analyses on it, and audits it.
///
/// # Panics
///
/// If the printed text does not parse into a topology that prints the same.
pub fn check_topology(topology: Topology) {
    let printed = topology.to_string();
    let reparsed = Topology::parse("printed.toml", &printed, TODAY).unwrap();
    assert_eq!(reparsed.to_string(), printed);

    // Every policy file that the topology names is replaced by a built-in policy.
    let system = System::new(topology, |_| Policy::built_in("std/control")).unwrap();
    let analysis = Analysis::new(&system, &TOUR);
    let scenario = Scenario::default();
    let scene = analysis.scene(&scenario).unwrap();

    scene.ranking();
    // A few nodes are enough, and keep each run short.
    for node in system.topology().ids().take(3) {
        scene.blast(node);
        scene.exposure(node);
    }
    opgate::audit::audit(&analysis, &KILL_PATHS, &SCORER, TODAY);
}
