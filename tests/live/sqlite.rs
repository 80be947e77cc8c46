//! The SQLite file: its format, its permissions, and a disk that fills.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::process::Process;
use crate::store::{carry_on, populate};
use crate::world::*;

/// With `OPGATE_WRITE_FIXTURE` set, this writes the fixture, for a new version of the format.
#[test]
fn a_store_of_the_first_format_still_works() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/format-1.db");
    if std::env::var_os("OPGATE_WRITE_FIXTURE").is_some() {
        let world = World::at(Site::sqlite());
        populate(&world.service);
        world.site.sql(&format!("VACUUM INTO '{}'", fixture.display()));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture, folder.path().join("copy.db")).unwrap();
    carry_on(&Service::open(folder.path().join("copy.db")).unwrap());
}

#[test]
fn a_file_that_is_no_store_of_this_format_is_refused() {
    let world = World::at(Site::sqlite());
    let refusal = |path: &Path| Service::open(path).err().unwrap().to_string();
    world.site.sql("PRAGMA user_version = 2");
    assert!(refusal(world.site.location.as_ref()).contains("its format is 2"));
    let (other, text) =
        (world.site.folder.path().join("other.db"), world.site.folder.path().join("notes"));
    rusqlite::Connection::open(&other).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    assert!(refusal(&other).contains("some other program's"));
    fs::write(&text, "some notes that are no database").unwrap();
    assert!(refusal(&text).contains("not a database"));
    assert!(refusal(world.site.folder.path()).contains("can't open the store"));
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

/// A child's job: make calls until the store has refused a few.
pub fn fill(store: &str) {
    let agent = Service::open(store).unwrap().agent("s");
    let call = Call::new("search", json!({ "text": "x".repeat(8_000) }));
    let results = (0..10_000).map(|_| agent.gate(call.clone(), NOW));
    let failures = results.filter(|result| {
        match result {
            Ok(gated) => println!("{}", gated.ruling),
            Err(error) => println!("{error}"),
        }
        result.is_err()
    });
    assert_eq!(failures.take(3).count(), 3);
}

#[test]
fn a_full_disk_lets_no_call_through_unrecorded() {
    let world = World::at(Site::sqlite());
    let agent = world.start(session("s"));
    // A limit on the size of its files fails the child's writes as a full disk would.
    let mut process = Process::start(&world.site, "fill", "s", "trap '' XFSZ; ulimit -f 1500");
    assert!(process.exits_well());
    process.prints(0, "the store failed");
    let passed = process.lines().iter().filter(|line| *line == "pass").count() as u64;
    assert!(passed > 0);
    let status = world.status("s");
    assert_eq!((status.used.calls, status.records), (passed, passed + 1));
    assert_eq!(gate(&agent, search()), "pass");
    assert!(world.service.verify(None).unwrap().ok);
}
