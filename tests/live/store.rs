//! What every store must do: keep all kinds of rows and text, and isolate transactions.

use std::{fs, thread};

use crate::world::*;

/// Leaves one of each kind of thing that a store holds.
pub fn populate(service: &Service) {
    let send = |op: Op| service.send("s", op).unwrap().id.unwrap();
    service
        .create(NewSession { lane: Some("l".into()), labels: vec!["x".into()], ..session("s") })
        .unwrap();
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

/// Goes on from where [`populate`] left off.
pub fn carry_on(service: &Service) {
    let (agent, fork) = (service.agent("s"), service.agent("f"));
    let status = service.send("s", Op::new("query")).unwrap().observed.unwrap();
    assert_eq!(
        (&*status.state, status.used.tokens, status.used.spend),
        ("paused", 9, Decimal::new(25, 2))
    );
    assert!(service.send("s", Op::new("hold").key("k")).unwrap().repeated);
    assert_eq!(fork.inherited().unwrap().unwrap().state.unwrap().as_str(), "[1]");
    assert_eq!(gate(&fork, search()), "fail FORBIDDEN_TOOL");
    assert!(service.policy("f").is_ok());
    assert!(service.send("f", Op::new("resume")).unwrap().ruling.remedy.is_some());
    assert_eq!(service.broadcast(Selector::lane("l"), Op::new("drain"), false).unwrap().len(), 2);
    let boundary = agent.boundary(Landing::Quiesce, NOW).unwrap();
    assert_eq!(boundary.ops.iter().map(|op| &op.op).collect::<Vec<_>>(), ["drain", "fork", "hold"]);
    assert_eq!(boundary.undo, ["forget it"]);
    assert_eq!(service.sessions(Selector::default(), true).unwrap().len(), 2);
    assert!(service.verify(None).unwrap().ok);
}

#[test]
fn a_session_keeps_the_policy_that_it_began_with() {
    let world = World::new();
    let file = world.site.folder.path().join("shop.opg");
    fs::write(&file, SHOP).unwrap();
    world.start(NewSession::new(opgate::project::load(&file).unwrap()).named("s"));
    fs::write(&file, "not a policy").unwrap();
    assert_eq!(gate(&world.reopened().agent("s"), refund(5000)), "fail HUGE");
}

#[test]
fn a_policy_that_no_longer_compiles_can_still_be_terminated() {
    let (world, _) = World::with_session();
    world.start(child("c", "s"));
    world.site.sql(
        "UPDATE items SET text = replace(text, 'rule huge', 'rul huge') WHERE kind = 'bundle'",
    );
    let service = world.reopened();
    let (agent, send) = (service.agent("s"), |op| service.send("s", Op::new(op)).unwrap());
    assert_eq!([gate(&agent, search()), answer(&send("hold").ruling)], ["fail POLICY_ERROR"; 2]);
    assert_eq!(answer(&agent.send(Op::new("terminate")).unwrap().ruling), "fail POLICY_ERROR");
    let sent = send("terminate");
    assert_eq!(
        (sent.ruling.state.as_deref(), sent.cascaded),
        (Some("terminating"), vec!["c".to_owned()])
    );
    assert_eq!(taken(&agent, Landing::Immediate), ["terminate"]);
    agent.witness(&sent.id.unwrap()).unwrap();
    agent.finish().unwrap();
    assert_eq!(["s", "c"].map(|id| world.state(id)), ["stopped", "terminating"]);
    assert_ne!(gate(&world.service.agent("c"), search()), "pass");
    assert!(service.verify(None).unwrap().ok);
}

#[test]
fn text_with_nul_in_it_is_kept_whole_and_names_nothing_else() {
    let (world, agent) = World::with_session();
    let text = "a\0b\u{1}0\u{1}é";
    let call = Call { undo: Some(text.into()), ..Call::new("search", json!({ text: text })) };
    assert_eq!(gate(&agent, call), "pass");
    assert_ne!(gate(&agent, Call::new(text, json!({}))), "pass");
    assert_eq!(reason(world.service.status("s\0")), "UNKNOWN_SESSION");
    assert!(world.service.sessions(Selector::lane("\0"), true).unwrap().is_empty());
    assert_eq!(world.service.checkpoint("s", "\0").unwrap(), None);
    world.accept("s", "drain", json!({}));
    assert_eq!(agent.boundary(Landing::Quiesce, NOW).unwrap().undo, [text]);
    assert!(world.service.verify(None).unwrap().ok);
}

fn order(command: Command) -> CommandRequest {
    CommandRequest::new(Principal::new("ann", "operator"), command)
}

fn report(session: &str) -> CommandRequest {
    order(Command::Report { session: session.into(), used: Used { turns: 1, ..Used::default() } })
}

#[test]
fn each_order_of_a_batch_sees_those_before_it() {
    let world = World::new();
    let send = |op: Op| order(Command::Send { session: "z".into(), op });
    let drain = Op::new("drain").key("k");
    let creations = [session("z"), child("c", "z"), session("a"), session("z")];
    let mut orders = Vec::from(creations.map(|new| order(Command::Create(Box::new(new)))));
    orders.extend([send(drain.clone()), send(drain), order(Command::Log(LogFilter::default()))]);
    orders.push(report("c"));
    let outcomes = world.local().execute_all(&orders).unwrap();
    let replies: Vec<_> = outcomes.into_iter().map(|it| it.map(|it| it.reply)).collect();
    let [.., Err(taken), Ok(Reply::Sent(first)), Ok(Reply::Sent(again)), Ok(Reply::Page(page)), _] =
        &replies[..]
    else {
        panic!("{replies:?}")
    };
    assert_eq!(taken.reason(), Some("SESSION_EXISTS"));
    assert_eq!((&first.cascaded[..], again.repeated), (&["c".to_owned()][..], true));
    assert_eq!(page.records.len(), 5);
    let listed = world.service.sessions(Selector::default(), true).unwrap();
    let turns: Vec<_> = listed.iter().map(|it| (it.session.as_str(), it.used.turns)).collect();
    assert_eq!(turns, [("z", 1), ("c", 1), ("a", 0)]);
    assert!(world.service.verify(None).unwrap().ok);
}

/// Four writers commit batches that cross, and a follower reads behind them.
pub fn cross_batches(world: &World) {
    let ids = ["a", "b", "c", "d", "e", "f"];
    ids.iter().for_each(|id| drop(world.start(session(id))));
    let write = |writer: usize| {
        let local = world.local();
        for round in 0..30 {
            let mut batch = [0, 1 + writer].map(|step| report(ids[(round + step) % ids.len()]));
            batch.rotate_left(writer % 2);
            assert!(local.execute_all(&batch).unwrap().iter().all(Result::is_ok));
        }
    };
    let mut followed = Vec::<Record>::new();
    thread::scope(|scope| {
        (0..4).for_each(|writer| drop(scope.spawn(move || write(writer))));
        while followed.len() < 246 {
            let after = followed.last().map_or(0, |record| record.cursor);
            let page =
                world.service.log(LogFilter { after, ..LogFilter::default() }, LONG).unwrap();
            assert!(!page.records.is_empty(), "a record was passed by");
            followed.extend(page.records);
        }
    });
    assert_eq!(followed, world.records(LogFilter::default()));
    assert_eq!(ids.map(|id| world.status(id).used.turns), [40; 6]);
    assert!(world.service.verify(None).unwrap().ok);
}

#[test]
fn batches_that_cross_lose_no_update_and_a_follower_no_record() {
    cross_batches(&World::new());
}

#[test]
fn of_all_who_take_one_id_at_once_only_one_gets_it() {
    let site = Site::new();
    let take = || {
        let service = Service::open(&site.location).unwrap();
        let results = (0..10).map(|n| service.create(session(&format!("s{n}"))));
        results.filter_map(Result::err).filter(|it| it.reason() == Some("SESSION_EXISTS")).count()
    };
    let refused = thread::scope(|scope| [(); 4].map(|()| scope.spawn(take)).map(|it| it.join()));
    assert_eq!(refused.into_iter().map(Result::unwrap).sum::<usize>(), 30);
    assert_eq!(Service::open(&site.location).unwrap().verify(None).unwrap().records, 10);
}

#[test]
fn items_of_no_session_are_changed_by_one_writer_at_a_time() {
    let site = Site::new();
    let store = open_store(&site.location).unwrap();
    let lengthen = || {
        let mut tally = String::new();
        let mut work = |rows: &mut dyn TransactionRows| {
            tally = rows.item("", "tally", "")?.unwrap_or_default() + "1";
            rows.put_item("", "tally", "", Some(&tally))
        };
        store.transact(true, &mut work).unwrap();
        tally.len()
    };
    thread::scope(|scope| (0..30).for_each(|_| drop(scope.spawn(lengthen))));
    assert_eq!(lengthen(), 31);
}
