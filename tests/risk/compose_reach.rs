//! Tests of the reach that a Compose project has though no single line of it says so, such as two
//! services that mount the same folder under different names.

use opgate::compose::ImportOptions;
use opgate::reach::{Gates, Graph, Impact};
use opgate::topology::{KillLevel, NodeKind, Topology};

use crate::compose::{edge_targets, import_project, import_yaml, try_import};

/// Returns the impact of `origin` on `target` with every gate open, or `None` if it has none.
fn impact_on(topology: &Topology, origin: &str, target: &str) -> Option<Impact> {
    let origin = topology.find(origin).unwrap();
    let target = topology.find(target).unwrap();

    let graph = Graph::new(topology);
    let gates = Gates::open(topology);
    let reach = graph.reach(origin, &gates);
    reach.get(target).map(|routes| routes.mildest.impact)
}

#[test]
fn whoever_writes_what_an_agent_reads_influences_it() {
    for (agent, web) in [
        ("volumes: ['uploads:/u']", "volumes: ['uploads:/u']"),
        ("depends_on: [db]", "environment: [DB_HOST=db]"),
        ("volumes: ['${PWD}/data:/d']", "volumes: ['./data:/d']"),
        ("volumes: ['${HOME}/data:/d']", "volumes: ['~/data:/d']"),
        ("volumes: ['../notes:/n:ro']", "volumes: ['../..:/all']"),
        ("configs: [prompt]", "volumes: ['./prompts:/p']"),
    ] {
        let topology = import_yaml(&format!(
            "services: {{agent: {{{agent}}}, web: {{{web}}}, db: {{image: postgres}}}}\n\
             volumes: {{uploads: }}\nconfigs: {{prompt: {{file: prompts/system.txt}}}}"
        ));

        assert_eq!(impact_on(&topology, "web", "agent"), Some(Impact::Influence), "{agent}");
    }
}

#[test]
fn the_host_can_write_what_is_mounted_read_only() {
    let topology = import_yaml("services: {a: {privileged: true, volumes: ['/srv/switch:/s:ro']}}");

    assert_eq!(impact_on(&topology, "a", "path:/srv/switch"), Some(Impact::Write));
}

#[test]
fn a_service_is_known_by_each_name_that_docker_gives_it() {
    for (host, expected) in [
        ("shop-the-db-1", "the-db"),
        ("shop_the-db_12", "the-db"),
        ("tasks.the-db", "the-db"),
        ("the-db.back", "the-db"),
        ("the-db.shop_default", "the-db"),
        ("the-db.example.com", "the-db.example.com"),
        ("tasks.example.com", "tasks.example.com"),
    ] {
        let topology = import_yaml(&format!(
            "services: {{a: {{networks: [back], environment: ['X=http://{host}']}}, the-db: }}\n\
             networks: {{back: }}"
        ));

        assert_eq!(edge_targets(&topology, "a"), expected, "{host}");
    }
}

#[test]
fn an_agent_is_known_by_its_name_its_image_or_its_model() {
    for (service, kind) in [
        ("helper: {image: acme/db-agent}", NodeKind::Agent),
        ("helper: {secrets: [openai-api-key]}", NodeKind::Agent),
        ("db-chat: {build: ., environment: [OPENAI_API_KEY=x]}", NodeKind::Agent),
        ("helper: {image: datadog/agent}", NodeKind::Service),
        ("helper: {image: weaviate, environment: [OPENAI_API_KEY=x]}", NodeKind::Datastore),
        ("helper: {x-opgate: {kind: Agent}}", NodeKind::Agent),
    ] {
        let topology =
            import_yaml(&format!("services: {{{service}}}\nsecrets: {{openai-api-key: }}"));

        assert_eq!(topology.nodes()[0].kind, kind, "{service}");
        let notes_lack_of_agent = topology
            .assumptions
            .iter()
            .any(|assumption| assumption.contains("No service is an agent"));
        assert_eq!(notes_lack_of_agent, kind != NodeKind::Agent);
    }
}

#[test]
fn a_later_file_takes_away_nothing_that_it_does_not_name() {
    let first = "
services:
  a:
    healthcheck: {test: 'curl http://b'}
    environment: [C_HOST=alias]
    x-opgate: {kind: agent, kill: {throttle: {how: quota}, hard_stop: {how: old}}}
  b:
  c: {networks: {default: {aliases: [alias]}}}
  vault: {image: acme/vault, secrets: [pw], x-opgate: {kind: datastore}}
secrets: {pw: }
";
    let later = "
services:
  a:
    healthcheck: {interval: 5s}
    x-opgate: {limits: {rate: 5}, kill: {hard_stop: {how: new}}}
  c: {networks: {default: {aliases: [another]}}}
";

    let topology = import_project(&[("compose.yaml", first), ("compose.prod.yaml", later)]);

    let node = &topology.nodes()[0];
    let kill_paths: Vec<_> =
        node.kill.iter().map(|path| (path.level, path.how.as_deref().unwrap())).collect();
    assert_eq!(kill_paths, [(KillLevel::Throttle, "quota"), (KillLevel::HardStop, "new")]);
    assert_eq!((node.kind, node.limits.len()), (NodeKind::Agent, 1));
    assert_eq!(
        [edge_targets(&topology, "a"), edge_targets(&topology, "secret:pw")],
        ["b c", "vault"]
    );
}

#[test]
fn env_files_are_read_with_any_line_ending_and_say_what_is_not_applied() {
    for line_ending in ["\n", "\r\n", "\r"] {
        let env = ["# hosts", "DB=b", "COMPOSE_FILE=compose.yaml:gpu.yaml"].join(line_ending);
        let yaml = "services: {a: {environment: [DB_HOST=$DB]}, b: }";

        let topology = import_project(&[("compose.yaml", yaml), (".env", &env)]);

        assert_eq!(edge_targets(&topology, "a"), "b");
        assert!(
            topology
                .assumptions
                .iter()
                .any(|assumption| assumption.ends_with("not applied: gpu.yaml."))
        );
    }
}

#[test]
fn slips_and_projects_that_grow_with_their_square_are_refused() {
    let numbered = |text_of: &dyn Fn(usize) -> String| (1..1500).map(text_of).collect::<String>();
    let large_service = format!("  s0: {{image: {}}}\n", "x".repeat(50_000));

    // After the misspelled key come two small files in which every service copies a large one.
    for (services, message) in [
        ("  a: {x-opgat: {kind: agent}}".to_owned(), "did you mean `x-opgate`"),
        (
            large_service + &numbered(&|n| format!("  s{n}: {{extends: s0}}\n")),
            "bring in over 64 MiB",
        ),
        (
            format!("  s0: {{volumes: [{}]}}\n", numbered(&|n| format!("/{n},")))
                + &numbered(&|n| format!("  s{n}: {{volumes_from: [s0]}}\n")),
            "over 1000000 links",
        ),
    ] {
        let yaml = format!("services:\n{services}");

        let error = try_import(&[("compose.yaml", &yaml)], &ImportOptions::default()).unwrap_err();

        assert!(error.to_string().contains(message), "{error}");
    }
}
