//! PostgreSQL: every other test again, and then what is peculiar to it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, process, thread};

use crate::commands::{command, outcome};
use crate::site::{ON_POSTGRES, database};
use crate::world::*;

fn world() -> (World, Loop) {
    let world = World::at(Site::postgres());
    let agent = world.start(session("s"));
    (world, agent)
}

fn refusal(location: &str) -> String {
    Service::open(location).err().unwrap().to_string()
}

/// The database's host and port.
fn address() -> String {
    database().split(['@', '/']).nth(3).unwrap().to_owned()
}

/// A `SELECT` from the store's connections.
fn of_connections(site: &Site, what: &str) -> String {
    let name = site.schema.as_ref().unwrap();
    site.psql(&format!("SELECT {what} FROM pg_stat_activity WHERE application_name = '{name}'"))
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn every_test_of_the_plane_passes_on_it_too() {
    let mut tests = process::Command::new(env::current_exe().unwrap());
    tests.env(ON_POSTGRES, "1").args(["--skip", "sqlite::", "--skip", "postgres::"]);
    let (status, printed) = outcome(&mut tests);
    assert!(status == 0 && printed.matches("... ok").count() > 50, "{printed}");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_schema_that_is_no_store_of_this_format_is_refused() {
    let (world, _) = world();
    world.site.sql("UPDATE opgate SET format = 2");
    assert!(refusal(&world.site.location).contains("its format is 2"));
    world.site.sql("DROP TABLE opgate");
    assert!(refusal(&world.site.location).contains("some other program's"));
    world.site.sql("DROP TABLE sessions, records, items");
    crate::store::populate(&world.reopened());
    crate::store::carry_on(&world.reopened());
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn one_tree_does_not_wait_for_another() {
    let (world, _) = world();
    let other = world.start(session("other"));
    let mut answer = String::new();
    world.reopened().while_locked("s", || answer = gate(&other, search())).unwrap();
    assert_eq!(answer, "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn batches_that_cross_do_not_deadlock() {
    let deadlocks = || {
        let log = env::var("OPGATE_POSTGRES_FOLDER").unwrap() + "/log";
        std::fs::read_to_string(log).unwrap().matches("deadlock detected").count()
    };
    let before = deadlocks();
    crate::store::cross_batches(&World::at(Site::postgres()));
    assert_eq!(deadlocks(), before);
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_parked_loop_outlives_its_connections() {
    let (world, agent) = world();
    world.accept("s", "hold", json!({}));
    let parked = thread::spawn(move || agent.gate(search(), LONG).unwrap());
    let listens = || of_connections(&world.site, "query").contains("LISTEN").then_some(());
    eventually(listens);
    of_connections(&world.site, "pg_terminate_backend(pid, 10000)");
    eventually(listens);
    assert!(world.reopened().send("s", Op::new("resume")).unwrap().ruling.passed());
    assert_eq!(answer(&parked.join().unwrap().ruling), "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_call_whose_record_is_refused_does_not_pass() {
    let (world, agent) = world();
    world.site.sql("ALTER TABLE records ADD CONSTRAINT no_room CHECK (cursor < 2)");
    let Err(Error::Store(error)) = agent.gate(search(), NOW) else {
        panic!("the store did not fail")
    };
    assert!(error.to_string().contains("the store failed"));
    assert!(!error.may_have_committed() && !error.is_retryable());
    assert_eq!(world.status("s").used.calls, 0);
    world.site.sql("ALTER TABLE records DROP CONSTRAINT no_room");
    assert_eq!(gate(&agent, search()), "pass");
    assert!(world.service.verify(None).unwrap().ok);
}

/// The address of a relay to the database, which hangs up once, in place of the answer to a commit.
fn faulty_relay() -> String {
    let (listener, armed) = (TcpListener::bind("127.0.0.1:0").unwrap(), AtomicBool::new(true));
    let (own, armed) = (listener.local_addr().unwrap().to_string(), Arc::new(armed));
    let relay = move |mut client: TcpStream| {
        let (mut server, armed) = (TcpStream::connect(address()).unwrap(), Arc::clone(&armed));
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = server.read(&mut buffer) {
                let commits = buffer[..length].windows(7).any(|bytes| bytes == b"COMMIT\0");
                if commits && armed.swap(false, Ordering::SeqCst) {
                    break;
                }
                let _ = client.write_all(&buffer[..length]);
            }
            client.shutdown(Shutdown::Both)
        });
    };
    thread::spawn(move || listener.incoming().map(Result::unwrap).for_each(relay));
    own
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_commit_whose_answer_is_lost_is_neither_acknowledged_nor_made_again() {
    let (world, _) = world();
    let service = Service::open(world.site.location.replace(&address(), &faulty_relay())).unwrap();
    let op = Op::new("signal").args(json!({ "name": "go" })).key("k");
    let Err(Error::Store(error)) = service.send("s", op.clone()) else {
        panic!("the store did not fail")
    };
    assert!(error.to_string().contains("may or may not have been stored"), "{error}");
    assert!(error.may_have_committed() && !error.is_retryable());
    assert!(service.send("s", op).unwrap().repeated);
    assert_eq!(world.status("s").pending.len(), 1);
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn tls_checks_what_the_url_asks_for() {
    let folder = env::var("OPGATE_POSTGRES_FOLDER").unwrap();
    let (good, bad) = ("sslrootcert=DIR/authority.crt", "sslrootcert=DIR/stranger.crt");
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
    for (host, query, complaint) in cases {
        let (address, query) =
            (address().replace("127.0.0.1", host), query.replace("DIR", &folder));
        let schema = Site::postgres().schema.unwrap();
        let url = format!("postgres://guarded:p%40ss%2Fhunter2@{address}/opgate?schema={schema}");
        let error = Service::open(format!("{url}&{query}")).err().map(|error| error.to_string());
        assert_eq!(error.is_none(), complaint.is_empty(), "{query}: {error:?}");
        assert!(error.as_ref().is_none_or(|it| it.contains(complaint)), "{query}: {error:?}");
    }
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn the_password_can_come_from_the_environment() {
    let mut site = Site::postgres();
    site.location = site.location.replace("open@", "guarded@").replace("disable", "require");
    let list = |password| outcome(command(&site, "ps").env("PGPASSWORD", password));
    assert_eq!(list("p@ss/hunter2").0, 0);
    let (status, printed) = list("hunter2");
    assert!(status == 2 && printed.contains("password authentication failed"), "{printed}");
    assert!(!printed.contains("hunter2"));
}

#[test]
fn no_complaint_about_a_url_shows_its_password() {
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
    for (url, complaint) in cases {
        let message = refusal(&url.replace("HOST", &host)).replace(&host, "HOST");
        assert!(message.contains(complaint) && !message.contains("hunter2"), "{url}: {message}");
    }
}
