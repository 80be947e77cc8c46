//! Measures how long a policy takes to load from its text, and how opgate's times grow with the
//! size of a policy or a request.

use anyhow::{Result, ensure};
use cedar_policy::PolicySet;
use opgate::{Decider, Policy, Verdict};

use crate::engines::cedar;
use crate::table;
use crate::timing::fastest_of;
use crate::workloads::gate::Gate;
use crate::workloads::growth::{Case, SHAPES};

/// Prints the time to load each policy. opgate checks types and builds its index, while Cedar only
/// parses.
pub fn compare() -> Result<()> {
    table::heading("Loading a policy", &["Policy", "opgate", "Cedar", "Cedar ÷ opgate"]);

    let gates =
        [("gate 10000", Gate::many_tools(10_000)), ("one-tool 10000", Gate::one_tool(10_000))];
    for (name, gate) in gates {
        let opgate_source = gate.policy();
        let cedar_source = cedar::source(&gate);

        let opgate_seconds = fastest_of(5, || Ok(Policy::compile(name, &opgate_source)?))?.seconds;
        let cedar_seconds = fastest_of(5, || Ok(cedar_source.parse::<PolicySet>()?))?.seconds;

        table::row([
            name.to_owned(),
            table::time(opgate_seconds),
            table::time(cedar_seconds),
            table::ratio(cedar_seconds / opgate_seconds),
        ]);
    }

    // The built-in policies have no counterpart in Cedar, so its cells stay empty.
    for name in ["std/control", "std/coding-agent"] {
        let seconds = fastest_of(50, || Ok(Policy::built_in(name)?))?.seconds;
        table::row([name.to_owned(), table::time(seconds), String::new(), String::new()]);
    }
    Ok(())
}

/// Prints the times of each shape of input, and the factor by which they grow when the input is ten
/// times as large. A factor near ten means linear growth.
pub fn measure_growth() -> Result<()> {
    let columns = ["What grows", "Size", "Compile", "At ten times", "Decide", "At ten times"];
    table::heading("Growth", &columns);

    for (name, size, make_case) in SHAPES {
        let small = time_case(name, &make_case(size))?;
        let large = time_case(name, &make_case(10 * size))?;

        table::row([
            name.to_owned(),
            size.to_string(),
            table::time(small.compile_seconds),
            table::ratio(large.compile_seconds / small.compile_seconds),
            table::time(small.decide_seconds),
            table::ratio(large.decide_seconds / small.decide_seconds),
        ]);
    }
    Ok(())
}

/// How long opgate takes on one [`Case`].
struct CaseTimes {
    /// The time to compile the policy.
    compile_seconds: f64,
    /// The time to answer the request, from its JSON text.
    decide_seconds: f64,
}

/// Times `case`, and checks that its request passes, since a refusal might skip the work.
fn time_case(name: &str, case: &Case) -> Result<CaseTimes> {
    let compiled = fastest_of(3, || Ok(case.compile()?))?;

    let mut decider = Decider::new(&compiled.output);
    let decided = fastest_of(10, || Ok(decider.answer(&case.request)))?;

    let answer = decided.output;
    ensure!(answer.verdict == Verdict::Pass, "{name}: {answer:?}");
    Ok(CaseTimes { compile_seconds: compiled.seconds, decide_seconds: decided.seconds })
}
