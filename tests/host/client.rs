//! Tests of the public client that all the adapters share: how it follows links on the disk, how
//! its waits are cancelled, and how it takes arguments from any `Serialize`. Each test runs on a
//! store, and again through a server.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use opgate::service::internal::{Command, Reply};
use opgate::service::{
    Call, CancellationToken, Error, GateResponse, LogFilter, Loop, NewSession, Op, OpHandling,
    OpStatus, PendingOps, ReasonCode, Selector, Service,
};
use opgate::{FsSnapshot, Landing, Policy};
use serde::Serialize;
use serde_json::json;

use crate::world::{ChildGuard, OPGATE, TIMEOUT, TestDir, wait_for_server_url, wait_until};

const POLICY: &str = r#"
use "std/control"
reason SECRET "the file holds credentials"
reason RISKY "this needs a person"
tool view(file: path) only reads file
tool save(file: path) only writes file
tool deploy(..)
tool refund(amount: int)
rule files: pass on read
rule saves: review RISKY on write
rule secrets: fail SECRET on read, write when path matches "**/.env"
rule deploys: review RISKY on deploy
rule small: pass on refund when args.amount <= 50
"#;

/// The timeout of a request that must not wait.
const NOW: Duration = Duration::ZERO;

/// Far longer than any test may take, so that only a cancellation can end such a wait in time.
const FOREVER: Duration = Duration::from_secs(3_600);

/// A folder with a secret and a link to it, and the session `s`.
struct Fixture<'a> {
    dir: &'a TestDir,
    /// The client that sends ops.
    operator: Service,
    /// The client that makes the session's calls.
    agent: Loop,
}

/// Runs `test` on a store, and then through a server.
fn on_store_and_server(test: impl Fn(&Fixture<'_>)) {
    let dir = prepare_dir();
    let service = Service::open(dir.path("store.db")).unwrap();
    test(&Fixture::new(&dir, service.clone(), &service));

    let dir = prepare_dir();
    let make_token = |role| {
        let output = dir.opgate(&["token", "make", role, "--role", role, "--policy", "p.opg"]);
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let operator_token = make_token("operator");
    let agent_token = make_token("agent");

    let mut serve = dir.command(OPGATE);
    serve.args(["serve", "--listen", "127.0.0.1:0", "--policy", "p.opg"]);
    let mut server = ChildGuard::spawn(serve.stdout(Stdio::piped()).stderr(Stdio::null()));
    let url = wait_for_server_url(&mut server);

    let operator = Service::connect(&url, &operator_token).unwrap();
    let runtime = Service::connect(&url, &agent_token).unwrap();
    test(&Fixture::new(&dir, operator, &runtime));
}

/// Creates a folder with the policy, the secret `.env`, a `link` to it, and the harmless `notes`.
fn prepare_dir() -> TestDir {
    let dir = TestDir::new();
    dir.write("p.opg", POLICY);
    dir.write(".env", "KEY=1");
    dir.write("notes", "");
    symlink(".env", dir.path("link")).unwrap();
    dir
}

impl<'a> Fixture<'a> {
    /// Creates the session through `runtime`, the client that the agent's program would hold.
    fn new(dir: &'a TestDir, operator: Service, runtime: &Service) -> Self {
        let policy = Policy::compile("p.opg", POLICY).unwrap();
        let session = NewSession { fallback: true, ..NewSession::new(policy).named("s") };
        runtime.create(session).unwrap();

        Self { dir, operator, agent: runtime.agent("s") }
    }

    /// A call on the absolute path of a file in the folder.
    fn call(&self, tool: &str, file: &str) -> Call {
        Call::new(tool, json!({ "file": self.dir.path(file) }))
    }

    /// Sends an op that must pass, and returns its id.
    fn send(&self, op: Op) -> Option<String> {
        let response = self.operator.send("s", op).unwrap();
        assert!(response.ruling.passed(), "{}", response.ruling);
        response.id
    }

    /// Lists the ids of the calls that wait for an approval.
    fn inbox_ids(&self) -> Vec<String> {
        let inbox = self.operator.inbox(Selector::default()).unwrap();
        inbox.into_iter().map(|request| request.call).collect()
    }

    /// Gates a call that needs a review, and passes its inbox id to `answer` once it waits.
    fn gate_reviewed(
        &self,
        agent: &Loop,
        call: Call,
        answer: impl FnOnce(&str),
    ) -> Result<GateResponse, Error> {
        thread::scope(|scope| {
            let waiter = scope.spawn(|| agent.gate(call, TIMEOUT));
            wait_until("the call is in the inbox", || self.inbox_ids().len() == 1);
            answer(&self.inbox_ids()[0]);
            waiter.join().unwrap()
        })
    }
}

/// The reason of a refusal, or `pass`.
fn outcome(response: Result<GateResponse, Error>) -> String {
    response.unwrap().ruling.reason.unwrap_or_else(|| "pass".into())
}

#[test]
fn gate_refuses_a_link_to_a_secret() {
    on_store_and_server(|fixture| {
        let agent = &fixture.agent;
        assert_eq!(outcome(agent.gate(fixture.call("view", "notes"), NOW)), "pass");
        assert_eq!(outcome(agent.gate(fixture.call("view", "link"), NOW)), "SECRET");
        assert_eq!(outcome(agent.poll(fixture.call("view", "link"))), "SECRET");

        let cwd = Some(fixture.dir.path(""));
        let relative = Call { cwd, ..Call::new("view", json!({ "file": "link" })) };
        assert_eq!(outcome(agent.gate(relative, TIMEOUT)), "SECRET");

        let unknown = agent.service().agent("nobody").gate(fixture.call("view", "notes"), NOW);
        // A store answers with a verdict, and a server with an error.
        let code = match unknown {
            Ok(response) => response.ruling.code(),
            Err(error) => error.code(),
        };
        assert_eq!(code, Some(ReasonCode::UnknownSession));
    });
}

#[test]
fn only_the_client_looks_at_the_disk_and_only_if_the_call_has_no_snapshot() {
    on_store_and_server(|fixture| {
        let call = fixture.call("view", "link");
        let with_snapshot = Call { survey: Some(FsSnapshot::default()), ..call.clone() };

        assert_eq!(outcome(fixture.agent.gate(with_snapshot, NOW)), "pass");
        assert_eq!(outcome(fixture.agent.without_disk().gate(call.clone(), NOW)), "pass");

        // The server runs on this same machine, so it would find the link if it looked.
        let command = Command::Gate { session: "s".into(), call: Box::new(call) };
        let reply = fixture.agent.service().execute(command, NOW).unwrap();
        assert!(matches!(reply, Reply::Gated(response) if response.ruling.passed()));
    });
}

#[test]
fn a_link_that_appears_during_a_wait_is_followed() {
    on_store_and_server(|fixture| {
        let response = fixture.gate_reviewed(&fixture.agent, fixture.call("save", "new"), |id| {
            symlink(".env", fixture.dir.path("new")).unwrap();
            // The loop may notice the link first, and take the call out of the inbox.
            let approve = Op::new("approve").args(json!({ "call": id }));
            fixture.operator.send("s", approve).unwrap();
        });

        assert_eq!(outcome(response), "SECRET");
    });
}

#[test]
fn links_in_an_approvers_arguments_are_followed() {
    on_store_and_server(|fixture| {
        symlink("notes", fixture.dir.path("harmless")).unwrap();

        for (file, expected) in [("link", "SECRET"), ("harmless", "pass")] {
            let args = json!({ "file": fixture.dir.path(file) });
            let response = fixture.gate_reviewed(&fixture.agent, fixture.call("save", "a"), |id| {
                fixture.send(Op::new("approve").args(json!({ "call": id, "args": args })));
            });

            let edited_args = response.as_ref().unwrap().args.as_ref().map(|args| args.value());
            let expected_args = if expected == "pass" { Some(args) } else { None };
            assert_eq!(edited_args, expected_args);
            assert_eq!(outcome(response), expected);
        }
    });
}

#[test]
fn a_cancelled_call_never_passes_and_leaves_the_inbox() {
    on_store_and_server(|fixture| {
        let deploy = || Call::new("deploy", json!({}));
        let token = CancellationToken::new();
        let agent = fixture.agent.with_cancellation(&token);

        let approved = fixture.gate_reviewed(&agent, deploy(), |id| {
            fixture.send(Op::new("approve").args(json!({ "call": id })));
        });
        assert_eq!(outcome(approved), "pass");

        let cancelled = fixture.gate_reviewed(&agent, deploy(), |_| token.clone().cancel());
        assert_eq!(cancelled, Err(Error::Cancelled));
        assert_eq!(fixture.inbox_ids(), [""; 0]);

        // The token stays cancelled for later calls, but the session can still be finished.
        assert_eq!(agent.gate(fixture.call("view", "notes"), NOW), Err(Error::Cancelled));
        assert_eq!(agent.poll(fixture.call("view", "notes")), Err(Error::Cancelled));
        agent.finish().unwrap();
        assert_eq!(agent.status().unwrap().state, "stopped");
    });
}

#[test]
fn a_token_ends_every_kind_of_wait() {
    on_store_and_server(|fixture| {
        // With the session held and a steer that nobody witnesses, each wait below would go on.
        let hold = fixture.send(Op::new("hold")).unwrap();
        fixture.agent.attach(&[]).unwrap();
        fixture.agent.witness(&hold).unwrap();
        let steer = fixture.send(Op::new("steer").args(json!({ "text": "left" }))).unwrap();

        let token = CancellationToken::new();
        let operator = fixture.operator.with_cancellation(&token);
        let agent = fixture.agent.with_cancellation(&token);
        let seen_records = Some(operator.status("s").unwrap().records);
        let after = operator.log(LogFilter::default(), NOW).unwrap().cursor;

        let waits: [&(dyn Fn() -> Option<Error> + Sync); 5] = [
            &|| operator.watch("s", seen_records, FOREVER).err(),
            &|| operator.op_status("s", &steer, FOREVER).err(),
            &|| operator.log(LogFilter { after, ..LogFilter::default() }, FOREVER).err(),
            &|| agent.boundary(Landing::Immediate, FOREVER).err(),
            &|| agent.gate(fixture.call("view", "notes"), FOREVER).err(),
        ];
        thread::scope(|scope| {
            let waiters = waits.map(|wait| scope.spawn(wait));
            thread::sleep(Duration::from_millis(500));

            let cancelled_at = Instant::now();
            token.cancel();

            assert_eq!(
                waiters.map(|waiter| waiter.join().unwrap()),
                [const { Some(Error::Cancelled) }; 5]
            );
            // An ordinary poll of a server lasts 20 seconds.
            assert!(cancelled_at.elapsed() < Duration::from_secs(10));
        });
    });
}

#[test]
fn arguments_come_from_any_serialize() {
    #[derive(Serialize)]
    struct Refund {
        amount: u64,
    }

    on_store_and_server(|fixture| {
        let gate = |amount| {
            let call = Call::from_serialize("refund", &Refund { amount }).unwrap();
            fixture.agent.gate(call, NOW).unwrap().ruling.passed()
        };

        assert!(gate(50) && !gate(51));

        fixture.send(Op::from_serialize("steer", &BTreeMap::from([("text", "left")])).unwrap());
        let ops = fixture.agent.boundary(Landing::Quiesce, NOW).unwrap().ops;
        assert_eq!(ops[0].args.value(), json!({ "text": "left" }));
    });

    let huge = Call::from_serialize("t", &BTreeMap::from([("n", u128::MAX)])).unwrap();
    assert_eq!(huge.args.as_str(), format!(r#"{{"n":{}}}"#, u128::MAX));

    let list_as_key = Call::from_serialize("t", &BTreeMap::from([([1, 2], 3)]));
    assert_eq!(list_as_key.unwrap_err().code(), Some(ReasonCode::Malformed));

    let not_a_number = Op::from_serialize("t", &BTreeMap::from([("n", f64::NAN)]));
    assert_eq!(not_a_number.unwrap_err().code(), Some(ReasonCode::Malformed));
}

#[test]
fn pending_ops_keep_only_what_was_deferred() {
    on_store_and_server(|fixture| {
        let ids = ["witness", "decline", "defer"]
            .map(|text| fixture.send(Op::new("steer").args(json!({ "text": text }))).unwrap());

        let boundary = fixture.agent.boundary(Landing::Quiesce, NOW).unwrap();
        let mut ops = PendingOps::from(boundary.ops);
        ops.acknowledge_ready(&fixture.agent, |op| match op.args.value()["text"].as_str() {
            Some("witness") => OpHandling::Witness,
            Some("decline") => OpHandling::Decline("it can't".into()),
            _ => OpHandling::Defer,
        })
        .unwrap();

        assert_eq!(ops.iter().map(|op| &op.id).collect::<Vec<_>>(), [&ids[2]]);
        assert_eq!(
            ids.map(|id| fixture.operator.op_status("s", &id, NOW).unwrap()),
            [OpStatus::Applied, OpStatus::Undelivered, OpStatus::Accepted]
        );
    });
}
