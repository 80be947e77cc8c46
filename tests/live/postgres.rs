//! The PostgreSQL store: schemas, locks, lost connections, TLS and URLs.
//!
//! The first test also runs the tests of the other modules again, on PostgreSQL.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, process, thread};

use crate::commands::{opgate_command, run_command};
use crate::fixture::*;
use crate::store::{check_crossing_batches, check_populated, populate};
use crate::temp_store::{ON_POSTGRES_VARIABLE, database_url};

/// Makes a fixture on PostgreSQL with the one session `s`, and also returns that session's agent.
fn postgres_with_session() -> (Fixture, Loop) {
    let fixture = Fixture::with_store(TempStore::postgres());
    let agent = fixture.start(new_session("s"));
    (fixture, agent)
}

/// Returns the error's message for a store that must fail to open.
fn open_error(location: &str) -> String {
    Service::open(location).err().unwrap().to_string()
}

/// Returns the `HOST:PORT` of the database, whose URL is `postgres://USER@HOST:PORT/NAME`.
fn database_address() -> String {
    database_url().split(['@', '/']).nth(3).unwrap().to_owned()
}

/// Evaluates the SQL expression `what` for each of the store's connections.
fn select_from_connections(store: &TempStore, what: &str) -> String {
    let name = store.schema.as_ref().unwrap();
    store.psql(&format!("SELECT {what} FROM pg_stat_activity WHERE application_name = '{name}'"))
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn every_test_of_the_plane_passes_on_it_too() {
    let mut tests = process::Command::new(env::current_exe().unwrap());
    tests.env(ON_POSTGRES_VARIABLE, "1").args(["--skip", "sqlite::", "--skip", "postgres::"]);

    let (status, printed) = run_command(&mut tests);

    assert!(status == 0 && printed.matches("... ok").count() > 50, "{printed}");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_schema_that_is_no_store_of_this_format_is_refused() {
    let (fixture, _) = postgres_with_session();

    fixture.store.execute_sql("UPDATE opgate SET format = 2");
    assert!(open_error(&fixture.store.location).contains("its format is 2"));

    fixture.store.execute_sql("DROP TABLE opgate");
    assert!(open_error(&fixture.store.location).contains("some other program's"));

    // A schema with no tables at all becomes a new store.
    fixture.store.execute_sql("DROP TABLE sessions, records, items");
    populate(&fixture.reopen());
    check_populated(&fixture.reopen());
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn one_tree_does_not_wait_for_another() {
    let (fixture, _) = postgres_with_session();
    let other = fixture.start(new_session("other"));

    let mut verdict = String::new();
    fixture.reopen().while_locked("s", || verdict = gate(&other, search())).unwrap();

    assert_eq!(verdict, "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn batches_that_cross_do_not_deadlock() {
    // The store retries after a deadlock, so only the database's own log would show one.
    let count_deadlocks = || {
        let log = env::var("OPGATE_POSTGRES_FOLDER").unwrap() + "/log";
        std::fs::read_to_string(log).unwrap().matches("deadlock detected").count()
    };
    let before = count_deadlocks();

    check_crossing_batches(&Fixture::with_store(TempStore::postgres()));

    assert_eq!(count_deadlocks(), before);
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_parked_loop_outlives_its_connections() {
    let (fixture, agent) = postgres_with_session();
    fixture.send_ok("s", "hold", json!({}));
    let parked = thread::spawn(move || agent.gate(search(), TIMEOUT).unwrap());
    let is_listening = || select_from_connections(&fixture.store, "query").contains("LISTEN");
    wait_until(is_listening);

    // The database closes all of the store's connections, and the loop has to listen again.
    select_from_connections(&fixture.store, "pg_terminate_backend(pid, 10000)");
    wait_until(is_listening);

    assert!(fixture.reopen().send("s", Op::new("resume")).unwrap().ruling.passed());
    assert_eq!(verdict_text(&parked.join().unwrap().ruling), "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_call_whose_record_is_refused_does_not_pass() {
    let (fixture, agent) = postgres_with_session();
    fixture.store.execute_sql("ALTER TABLE records ADD CONSTRAINT no_room CHECK (cursor < 2)");

    let Err(Error::Store(error)) = agent.gate(search(), NO_WAIT) else {
        panic!("the store did not fail")
    };
    assert!(error.to_string().contains("the store failed"));
    assert!(!error.may_have_committed() && !error.is_retryable());
    assert_eq!(fixture.status("s").used.calls, 0);

    fixture.store.execute_sql("ALTER TABLE records DROP CONSTRAINT no_room");
    assert_eq!(gate(&agent, search()), "pass");
    assert!(fixture.service.verify(None).unwrap().ok);
}

/// Starts a TCP proxy to the database, and returns its address. When the database confirms the
/// first commit, the proxy closes that connection instead of passing the confirmation on.
fn start_faulty_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_address = listener.local_addr().unwrap().to_string();
    let is_fault_pending = Arc::new(AtomicBool::new(true));

    thread::spawn(move || {
        for client in listener.incoming() {
            proxy_connection(client.unwrap(), Arc::clone(&is_fault_pending));
        }
    });
    proxy_address
}

/// Starts a thread for each direction of one of the faulty proxy's connections.
fn proxy_connection(mut client: TcpStream, is_fault_pending: Arc<AtomicBool>) {
    let mut server = TcpStream::connect(database_address()).unwrap();

    let mut from_client = client.try_clone().unwrap();
    let mut to_server = server.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut from_client, &mut to_server));

    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = server.read(&mut buffer) {
            let confirms_commit = buffer[..length].windows(7).any(|bytes| bytes == b"COMMIT\0");
            if confirms_commit && is_fault_pending.swap(false, Ordering::SeqCst) {
                break;
            }
            let _ = client.write_all(&buffer[..length]);
        }
        client.shutdown(Shutdown::Both)
    });
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_commit_whose_answer_is_lost_is_neither_acknowledged_nor_made_again() {
    let (fixture, _) = postgres_with_session();
    let proxied = fixture.store.location.replace(&database_address(), &start_faulty_proxy());
    let service = Service::open(proxied).unwrap();
    let op = Op::new("signal").args(json!({ "name": "go" })).key("k");

    let Err(Error::Store(error)) = service.send("s", op.clone()) else {
        panic!("the store did not fail")
    };
    assert!(error.to_string().contains("may or may not have been stored"), "{error}");
    assert!(error.may_have_committed() && !error.is_retryable());

    // The op was stored, so sending it again under the same key adds nothing.
    assert!(service.send("s", op).unwrap().repeated);
    assert_eq!(fixture.status("s").pending.len(), 1);
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn tls_checks_what_the_url_asks_for() {
    let folder = env::var("OPGATE_POSTGRES_FOLDER").unwrap();
    // The database's certificate is for `localhost`, and `authority` has signed it.
    let good = "sslrootcert=DIR/authority.crt";
    let bad = "sslrootcert=DIR/stranger.crt";
    // Each case is a host, the URL's options, and part of the error, or "" if the store must open.
    let cases = [
        ("127.0.0.1", String::new(), ""),
        ("127.0.0.1", "sslmode=require".into(), ""),
        ("127.0.0.1", "sslmode=disable".into(), "no encryption"),
        ("127.0.0.1", format!("sslmode=require&{bad}"), "UnknownIssuer"),
        ("127.0.0.1", format!("sslmode=verify-ca&{good}"), ""),
        ("127.0.0.1", format!("sslmode=verify-full&{good}"), "not valid for name"),
        ("localhost", format!("sslmode=verify-full&{good}"), ""),
        ("localhost", format!("sslmode=verify-full&{bad}"), "UnknownIssuer"),
        ("localhost", "sslmode=verify-full".into(), "certificate"),
        ("localhost", "user=certified".into(), "valid client certificate"),
        (
            "localhost",
            "user=certified&sslcert=DIR/certified.crt&sslkey=DIR/certified.key".into(),
            "",
        ),
    ];

    for (host, query, expected_error) in cases {
        let address = database_address().replace("127.0.0.1", host);
        let query = query.replace("DIR", &folder);
        let schema = TempStore::postgres().schema.unwrap();
        let url = format!("postgres://guarded:p%40ss%2Fhunter2@{address}/opgate?schema={schema}");

        let error = Service::open(format!("{url}&{query}")).err().map(|error| error.to_string());

        assert_eq!(error.is_none(), expected_error.is_empty(), "{query}: {error:?}");
        if let Some(message) = &error {
            assert!(message.contains(expected_error), "{query}: {error:?}");
        }
    }
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn the_password_can_come_from_the_environment() {
    // The role `guarded` needs a password and TLS.
    let mut store = TempStore::postgres();
    store.location = store.location.replace("open@", "guarded@").replace("disable", "require");
    let run_ps = |password| run_command(opgate_command(&store, "ps").env("PGPASSWORD", password));

    assert_eq!(run_ps("p@ss/hunter2").0, 0);

    let (status, printed) = run_ps("hunter2");
    assert!(status == 2 && printed.contains("password authentication failed"), "{printed}");
    assert!(!printed.contains("hunter2"));
}

#[test]
fn no_complaint_about_a_url_shows_its_password() {
    // `HOST` stands for this listener, which closes each connection at once.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(drop));
    let cases = [
        ("postgres://ann:hunter2@HOST/db", "can't open the store postgres://HOST/db: "),
        (" PostgreSQL://ann:hunter2@HOST/db\r\n", "can't open the store postgres://HOST/db: "),
        ("postgres://HOST/db?password=hunter2", "can't open the store"),
        ("postgres://ann:a@hunter2@HOST/db", "write @ as %40"),
        ("postgres://ann:a/hunter2@HOST/db", "write @ as %40"),
        ("postgres://HOST/db?password=a@hunter2", "write @ as %40"),
        ("postgres://HOST/db?password=a&hunter2=b", "invalid connection string"),
        ("postgres://ann:hunter2/db", "`port`"),
        ("postgres://ann:hunter2@/db", "no host"),
        ("postgres://ann:hunter2@HOST/db?sslmdoe=require", "unknown option `sslmdoe`"),
        ("postgres://ann:hunter2@HOST/db?sslmode=on", "verify-full"),
        ("postgres://ann:hunter2@HOST/db?schema=a%22b", "`schema` is"),
        ("mysql://ann:hunter2@HOST/db", "can't open a mysql:// store"),
    ];

    for (url, expected) in cases {
        let message = open_error(&url.replace("HOST", &host)).replace(&host, "HOST");
        assert!(message.contains(expected) && !message.contains("hunter2"), "{url}: {message}");
    }
}
