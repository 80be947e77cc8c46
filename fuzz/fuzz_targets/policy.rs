//! Fuzzes the policy compiler and the formatter. Any text must either compile into a policy that
//! can be checked and tested, or get diagnostics.
#![no_main]

use opgate::Policy;
use opgate::check::CheckOptions;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let compiled = Policy::compile("policy.opg", text);

    // Formatting is idempotent, and does not change whether the text compiles.
    if let Ok(formatted) = opgate::format("policy.opg", text) {
        assert_eq!(opgate::format("policy.opg", &formatted).unwrap(), formatted);
        assert_eq!(Policy::compile("policy.opg", &formatted).is_ok(), compiled.is_ok());
    }

    match compiled {
        Ok(policy) => {
            // A low limit on the states to explore keeps each run short.
            let mut options = CheckOptions::default();
            options.limits.max_states = 200;

            policy.check(&options);
            policy.run_tests();
        }
        Err(errors) => assert!(!errors.to_string().is_empty()),
    }
});
