//! The SQLite store: its format, its files' permissions, its write-ahead log, and a full disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::fixture::*;
use crate::process::JobProcess;
use crate::store::{check_populated, populate};

/// The test opens a copy of a store that is checked in. With `OPGATE_WRITE_FIXTURE` set, it first
/// writes that store, which is how the file for a new version of the format is made.
#[test]
fn a_store_of_the_first_format_still_works() {
    let saved_store = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/format-1.db");
    if std::env::var_os("OPGATE_WRITE_FIXTURE").is_some() {
        let fixture = Fixture::with_store(TempStore::sqlite());
        populate(&fixture.service);
        fixture.store.execute_sql(&format!("VACUUM INTO '{}'", saved_store.display()));
    }

    let folder = tempfile::tempdir().unwrap();
    fs::copy(saved_store, folder.path().join("copy.db")).unwrap();

    check_populated(&Service::open(folder.path().join("copy.db")).unwrap());
}

#[test]
fn a_file_that_is_no_store_of_this_format_is_refused() {
    let fixture = Fixture::with_store(TempStore::sqlite());
    let folder = fixture.store.folder.path();
    let open_error = |path: &Path| Service::open(path).err().unwrap().to_string();

    fixture.store.execute_sql("PRAGMA user_version = 2");
    assert!(open_error(fixture.store.location.as_ref()).contains("its format is 2"));

    let other_db = folder.join("other.db");
    rusqlite::Connection::open(&other_db).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    assert!(open_error(&other_db).contains("some other program's"));

    let text_file = folder.join("notes");
    fs::write(&text_file, "some notes that are no database").unwrap();
    assert!(open_error(&text_file).contains("not a database"));

    assert!(open_error(folder).contains("can't open the store"));
}

#[test]
fn only_its_owner_can_read_a_store_however_many_make_it_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let store_folder = folder.path().join("a new folder");

    let threads = ["a", "b", "c", "d"].map(|id| {
        let path = store_folder.join("store.db");
        std::thread::spawn(move || {
            let service = Service::open(path).unwrap();
            service.create(new_session(id)).unwrap();
            service
        })
    });
    // The services stay open, so that SQLite's side files are there to be checked too.
    let services = threads.map(|thread| thread.join().unwrap());

    assert_eq!(services[0].sessions(Selector::default(), true).unwrap().len(), 4);
    let files = fs::read_dir(&store_folder).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([store_folder.clone()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn short_lived_processes_do_not_grow_the_write_ahead_log_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let policy = compile("tool search(..)\nrule searches: pass on search");
    Service::open(&path).unwrap().create(NewSession::new(policy).named("s")).unwrap();

    // Each call opens and closes the store, as a hook's process does.
    for _ in 0..120 {
        assert_eq!(gate(&Service::open(&path).unwrap().agent("s"), search()), "pass");
    }

    let log_bytes = fs::metadata(folder.path().join("store.db-wal")).map_or(0, |log| log.len());
    assert!(log_bytes < 1 << 20);
}

/// The job of a child process. It makes large calls, and prints the result of each, until the store
/// has failed three times.
pub fn fill_disk(location: &str) {
    let agent = Service::open(location).unwrap().agent("s");
    let call = Call::new("search", json!({ "text": "x".repeat(8_000) }));

    let mut failures = 0;
    for _ in 0..10_000 {
        match agent.gate(call.clone(), NO_WAIT) {
            Ok(response) => println!("{}", response.ruling),
            Err(error) => {
                println!("{error}");
                failures += 1;
            }
        }
        if failures == 3 {
            break;
        }
    }

    assert_eq!(failures, 3);
}

#[test]
fn a_full_disk_lets_no_call_through_unrecorded() {
    let fixture = Fixture::with_store(TempStore::sqlite());
    let agent = fixture.start(new_session("s"));

    // A limit on the size of its files fails the child's writes as a full disk would.
    let mut process =
        JobProcess::start(&fixture.store, "fill", "s", "trap '' XFSZ; ulimit -f 1500");
    assert!(process.exits_successfully());
    process.wait_for_line(0, "the store failed");

    // The log has a record for each call that passed, and one for the session's creation.
    let passed = process.lines().iter().filter(|line| *line == "pass").count() as u64;
    assert!(passed > 0);
    let status = fixture.status("s");
    assert_eq!(status.used.calls, passed);
    assert_eq!(status.records, passed + 1);

    assert_eq!(gate(&agent, search()), "pass");
    assert!(fixture.service.verify(None).unwrap().ok);
}
