//! A workload for the prover: Lamport's two-phase commit, as in `policies/examples/two-phase.opg`,
//! with more participants.

use super::join;

/// The number of resource managers, which are the protocol's participants.
pub const MANAGERS: usize = 7;
/// The number of states that the protocol can reach with [`MANAGERS`] participants.
pub const STATES: usize = 296_448;

/// The declarations that do not depend on the number of resource managers.
const HEAD: &str = r#"
reason NOT_ENABLED "the step is not enabled"
role manager can decide
role resource can work
state undecided initial refuses NOT_ENABLED
state committed refuses NOT_ENABLED
state aborted refuses NOT_ENABLED
group always = undecided, committed, aborted
enum Phase = working, prepared, done, undone
op abort { needs decide from undecided to aborted }"#;

/// The vars and ops of one resource manager, with `#` for its number.
const MANAGER: &str = "
var rm#: Phase = working
var sent#: bool = false
var heard#: bool = false
op prepare# { needs work from always when rm# == working set rm# = prepared set sent# = true }
op give-up# { needs work from always when rm# == working set rm# = undone }
op hear# { needs decide from undecided when sent# set heard# = true }
op take-commit# { needs work from committed set rm# = done }
op take-abort# { needs work from aborted set rm# = undone }";

/// Returns the protocol in opgate's language, with the requirement that no two managers disagree.
pub fn policy() -> String {
    let for_each_manager = |text: &str, separator| {
        join(1..=MANAGERS, separator, |manager| text.replace('#', &manager.to_string()))
    };
    let managers = for_each_manager(MANAGER, "");
    let heard = for_each_manager("heard#", " and ");
    let phases = for_each_manager("rm#", ", ");

    format!(
        "{HEAD}{managers}
op commit {{ needs decide from undecided to committed when {heard} }}
require consistent: never done in [{phases}] and undone in [{phases}]\n"
    )
}
