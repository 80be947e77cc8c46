//! Scope rules on real tool calls.

#[test]
fn the_default_policy_compiles() {
    opgate::Policy::built_in("std/coding-agent").map_err(|errors| println!("{errors}")).unwrap();
}
