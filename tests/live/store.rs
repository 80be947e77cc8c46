//! What every kind of store must do: keep all kinds of rows and text, and isolate transactions.

use std::{fs, thread};

use crate::fixture::*;

/// Stores one of each kind of thing that a store can hold, in the session `s` and its fork `f`.
///
/// `format-1.db` holds the result, so [`check_populated`] can't rely on anything that is added
/// here.
pub fn populate(service: &Service) {
    let send = |op: Op| service.send("s", op).unwrap().id.unwrap();
    let session =
        NewSession { lane: Some("l".into()), labels: vec!["x".into()], ..new_session("s") };
    service.create(session).unwrap();
    let agent = service.agent("s");

    let cost = Decimal::new(25, 2);
    assert_eq!(gate(&agent, Call { undo: Some("forget it".into()), cost, ..search() }), "pass");
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
    assert_eq!(service.inbox(Selector::default()).unwrap()[0].call, "c-1");
    agent.report(Used { tokens: 9, ..Used::default() }).unwrap();

    let checkpoint = send(Op::new("checkpoint"));
    agent.witness_with(&checkpoint, json!([1])).unwrap();
    send(Op::new("add-constraint").args(json!({ "forbid_tool": "search" })));
    send(Op::new("fork").args(json!({ "id": "f", "checkpoint": checkpoint })));
    send(Op::new("hold").key("k"));
}

/// Checks that a store holds what [`populate`] put there, and that its sessions can go on.
pub fn check_populated(service: &Service) {
    let agent = service.agent("s");
    let fork = service.agent("f");

    let status = service.send("s", Op::new("query")).unwrap().observed.unwrap();
    assert_eq!(status.state, "paused");
    assert_eq!(status.used.tokens, 9);
    assert_eq!(status.used.spend, Decimal::new(25, 2));
    assert!(service.send("s", Op::new("hold").key("k")).unwrap().repeated);

    assert_eq!(fork.inherited().unwrap().unwrap().state.unwrap().as_str(), "[1]");
    assert_eq!(gate(&fork, search()), "fail FORBIDDEN_TOOL");
    assert!(service.policy("f").is_ok());
    assert!(service.send("f", Op::new("resume")).unwrap().ruling.remedy.is_some());

    assert_eq!(service.broadcast(Selector::lane("l"), Op::new("drain"), false).unwrap().len(), 2);
    let boundary = agent.boundary(Landing::Quiesce, NO_WAIT).unwrap();
    let op_names: Vec<_> = boundary.ops.iter().map(|delivery| &delivery.op).collect();
    assert_eq!(op_names, ["drain", "fork", "hold"]);
    assert_eq!(boundary.undo, ["forget it"]);

    assert_eq!(service.sessions(Selector::default(), true).unwrap().len(), 2);
    assert!(service.verify(None).unwrap().ok);
}

#[test]
fn a_session_keeps_the_policy_that_it_began_with() {
    let fixture = Fixture::new();
    let file = fixture.store.folder.path().join("shop.opg");
    fs::write(&file, SHOP).unwrap();
    fixture.start(NewSession::new(opgate::project::load(&file).unwrap()).named("s"));

    fs::write(&file, "not a policy").unwrap();

    assert_eq!(gate(&fixture.reopen().agent("s"), refund(5000)), "fail HUGE");
}

#[test]
fn a_policy_that_no_longer_compiles_can_still_be_terminated() {
    let (fixture, _) = Fixture::with_session();
    fixture.start(new_child("c", "s"));
    fixture.store.execute_sql(
        "UPDATE items SET text = replace(text, 'rule huge', 'rul huge') WHERE kind = 'bundle'",
    );
    // A new service has to compile the stored policy, which now has a syntax error.
    let service = fixture.reopen();
    let agent = service.agent("s");
    let send = |op| service.send("s", Op::new(op)).unwrap();

    assert_eq!(
        [gate(&agent, search()), verdict_text(&send("hold").ruling)],
        ["fail POLICY_ERROR"; 2]
    );
    let from_agent = agent.send(Op::new("terminate")).unwrap();
    assert_eq!(verdict_text(&from_agent.ruling), "fail POLICY_ERROR");

    let from_operator = send("terminate");
    assert_eq!(from_operator.ruling.state.as_deref(), Some("terminating"));
    assert_eq!(from_operator.cascaded, vec!["c".to_owned()]);

    assert_eq!(take_ops(&agent, Landing::Immediate), ["terminate"]);
    agent.witness(&from_operator.id.unwrap()).unwrap();
    agent.finish().unwrap();
    assert_eq!(["s", "c"].map(|id| fixture.state(id)), ["stopped", "terminating"]);
    assert_ne!(gate(&fixture.service.agent("c"), search()), "pass");
    assert!(service.verify(None).unwrap().ok);
}

/// PostgreSQL's text can't hold a NUL character, so that store has to escape it.
#[test]
fn text_with_nul_in_it_is_kept_whole_and_names_nothing_else() {
    let (fixture, agent) = Fixture::with_session();
    let text = "a\0b\u{1}0\u{1}é";
    let call = Call { undo: Some(text.into()), ..Call::new("search", json!({ text: text })) };
    assert_eq!(gate(&agent, call), "pass");

    assert_ne!(gate(&agent, Call::new(text, json!({}))), "pass");
    assert_eq!(refusal_reason(fixture.service.status("s\0")), "UNKNOWN_SESSION");
    assert!(fixture.service.sessions(Selector::lane("\0"), true).unwrap().is_empty());
    assert_eq!(fixture.service.checkpoint("s", "\0").unwrap(), None);

    fixture.send_ok("s", "drain", json!({}));
    assert_eq!(agent.boundary(Landing::Quiesce, NO_WAIT).unwrap().undo, [text]);
    assert!(fixture.service.verify(None).unwrap().ok);
}

/// Makes an operator's request, for a *batch* (several requests that share a transaction).
fn request(command: Command) -> CommandRequest {
    CommandRequest::new(Principal::new("ann", "operator"), command)
}

/// Makes a request that reports one turn of a session.
fn report_turn(session: &str) -> CommandRequest {
    request(Command::Report { session: session.into(), used: Used { turns: 1, ..Used::default() } })
}

#[test]
fn each_order_of_a_batch_sees_those_before_it() {
    let fixture = Fixture::new();
    let create = |session: NewSession| request(Command::Create(Box::new(session)));
    let send = |op: Op| request(Command::Send { session: "z".into(), op });
    let drain = Op::new("drain").key("k");
    let batch = [
        create(new_session("z")),
        create(new_child("c", "z")),
        create(new_session("a")),
        create(new_session("z")),
        send(drain.clone()),
        send(drain),
        request(Command::Log(LogFilter::default())),
        report_turn("c"),
    ];

    let results = fixture.open_transport().execute_all(&batch).unwrap();

    let replies: Vec<_> =
        results.into_iter().map(|result| result.map(|response| response.reply)).collect();
    let [
        ..,
        Err(duplicate_id),
        Ok(Reply::Sent(first_drain)),
        Ok(Reply::Sent(second_drain)),
        Ok(Reply::Page(page)),
        _,
    ] = &replies[..]
    else {
        panic!("{replies:?}")
    };
    assert_eq!(duplicate_id.reason(), Some("SESSION_EXISTS"));
    assert_eq!(first_drain.cascaded, ["c".to_owned()]);
    assert!(second_drain.repeated);
    assert_eq!(page.records.len(), 5);

    let listed = fixture.service.sessions(Selector::default(), true).unwrap();
    let turns: Vec<_> =
        listed.iter().map(|status| (status.session.as_str(), status.used.turns)).collect();
    assert_eq!(turns, [("z", 1), ("c", 1), ("a", 0)]);
    assert!(fixture.service.verify(None).unwrap().ok);
}

/// Has four writers commit batches that *cross*: they name the same sessions in opposite orders,
/// which invites a deadlock. No update may be lost, and a follower of the log may miss no record.
pub fn check_crossing_batches(fixture: &Fixture) {
    let ids = ["a", "b", "c", "d", "e", "f"];
    for id in ids {
        fixture.start(new_session(id));
    }
    let write_batches = |writer: usize| {
        let transport = fixture.open_transport();
        for round in 0..30 {
            let offsets = [0, 1 + writer];
            let mut batch = offsets.map(|offset| report_turn(ids[(round + offset) % ids.len()]));
            batch.rotate_left(writer % 2);
            assert!(transport.execute_all(&batch).unwrap().iter().all(Result::is_ok));
        }
    };

    let mut followed = Vec::<Record>::new();
    thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || write_batches(writer));
        }

        // There are 6 creations, and 4 writers with 30 batches of 2 reports.
        while followed.len() < 246 {
            let after = followed.last().map_or(0, |record| record.cursor);
            let filter = LogFilter { after, ..LogFilter::default() };
            let page = fixture.service.log(filter, TIMEOUT).unwrap();
            assert!(!page.records.is_empty(), "a record was passed by");
            followed.extend(page.records);
        }
    });

    assert_eq!(followed, fixture.records(LogFilter::default()));
    assert_eq!(ids.map(|id| fixture.status(id).used.turns), [40; 6]);
    assert!(fixture.service.verify(None).unwrap().ok);
}

#[test]
fn batches_that_cross_lose_no_update_and_a_follower_no_record() {
    check_crossing_batches(&Fixture::new());
}

#[test]
fn of_all_who_take_one_id_at_once_only_one_gets_it() {
    let store = TempStore::new();
    // Each thread tries to create the same ten sessions, and counts how many already exist.
    let create_and_count_refusals = || {
        let service = Service::open(&store.location).unwrap();
        let results = (0..10).map(|n| service.create(new_session(&format!("s{n}"))));
        let errors = results.filter_map(Result::err);
        errors.filter(|error| error.reason() == Some("SESSION_EXISTS")).count()
    };

    let refusal_counts = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(create_and_count_refusals));
        threads.map(|thread| thread.join())
    });

    assert_eq!(refusal_counts.into_iter().map(Result::unwrap).sum::<usize>(), 30);
    assert_eq!(Service::open(&store.location).unwrap().verify(None).unwrap().records, 10);
}

#[test]
fn items_of_no_session_are_changed_by_one_writer_at_a_time() {
    let temp_store = TempStore::new();
    let store = open_store(&temp_store.location).unwrap();
    // The count is the length of an item's text, so a lost update would leave the text too short.
    let increment = || {
        let mut tally = String::new();
        let mut append_digit = |rows: &mut dyn TransactionRows| {
            tally = rows.item("", "tally", "")?.unwrap_or_default() + "1";
            rows.put_item("", "tally", "", Some(&tally))
        };
        store.transact(true, &mut append_digit).unwrap();
        tally.len()
    };

    thread::scope(|scope| {
        for _ in 0..30 {
            scope.spawn(increment);
        }
    });

    assert_eq!(increment(), 31);
}
