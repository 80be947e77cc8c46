//! The store's file: its format, its permissions, and the policies pinned in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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
    send(Op { key: Some("k".into()), ..Op::new("hold") });
}

/// Goes on from where [`populate`] left off.
pub fn carry_on(service: &Service) {
    let (agent, fork) = (service.agent("s"), service.agent("f"));
    let status = service.send("s", Op::new("query")).unwrap().observed.unwrap();
    assert_eq!(
        (&*status.state, status.used.tokens, status.used.spend),
        ("paused", 9, Decimal::new(25, 2))
    );
    assert!(service.send("s", Op { key: Some("k".into()), ..Op::new("hold") }).unwrap().repeated);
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

/// With `OPGATE_WRITE_FIXTURE` set, this writes the fixture, for a new version of the format.
#[test]
fn a_store_of_the_first_format_still_works() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/format-1.db");
    if std::env::var_os("OPGATE_WRITE_FIXTURE").is_some() {
        let world = World::new();
        populate(&world.service);
        world.sql(&format!("VACUUM INTO '{}'", fixture.display()));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture, folder.path().join("copy.db")).unwrap();
    carry_on(&Service::open(folder.path().join("copy.db")).unwrap());
}

#[test]
fn a_file_that_is_no_store_of_this_format_is_refused() {
    let world = World::new();
    let refusal = |path: &Path| Service::open(path).err().unwrap().to_string();
    world.sql("PRAGMA user_version = 2");
    assert!(refusal(&world.path()).contains("its format is 2"));
    let (other, text) = (world.folder.path().join("other.db"), world.folder.path().join("notes"));
    rusqlite::Connection::open(&other).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    assert!(refusal(&other).contains("some other program's"));
    fs::write(&text, "some notes that are no database").unwrap();
    assert!(refusal(&text).contains("not a database"));
    assert!(refusal(world.folder.path()).contains("can't open the store"));
}

#[test]
fn only_its_owner_can_read_a_store_however_many_make_it_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("a new folder");
    let open = |id: &'static str| {
        let path = inner.join("store.db");
        std::thread::spawn(move || {
            Service::open(path).inspect(|it| drop(it.create(session(id)).unwrap())).unwrap()
        })
    };
    let services = ["a", "b", "c", "d"].map(open).map(|thread| thread.join().unwrap());
    assert_eq!(services[0].sessions(Selector::default(), true).unwrap().len(), 4);
    let files = fs::read_dir(&inner).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([inner.clone()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn short_lived_processes_do_not_grow_the_write_ahead_log_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let policy = compile("tool search(..)\nrule searches: pass on search");
    Service::open(&path).unwrap().create(NewSession::new(policy).named("s")).unwrap();
    for _ in 0..120 {
        assert_eq!(gate(&Service::open(&path).unwrap().agent("s"), search()), "pass");
    }
    assert!(fs::metadata(folder.path().join("store.db-wal")).map_or(0, |log| log.len()) < 1 << 20);
}

#[test]
fn a_session_keeps_the_policy_that_it_began_with() {
    let world = World::new();
    let file = world.folder.path().join("shop.opg");
    fs::write(&file, SHOP).unwrap();
    world.start(NewSession::new(opgate::project::load(&file).unwrap()).named("s"));
    fs::write(&file, "not a policy").unwrap();
    assert_eq!(gate(&world.reopened().agent("s"), refund(5000)), "fail HUGE");
}

#[test]
fn a_policy_that_no_longer_compiles_can_still_be_terminated() {
    let (world, _) = World::with_session();
    world.start(child("c", "s"));
    world.sql(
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
