//! Tests of turning a Docker Compose project into a topology, with the helpers that the other
//! Compose tests share. The projects are held in memory. `hunter2` stands for a secret.

use std::io;
use std::path::{Path, PathBuf};

use jiff::civil::{Date, date};
use opgate::compose::{ImportError, ImportOptions, ProjectFiles, import};
use opgate::topology::{Access, NodeKind, Topology};

const TODAY: Date = date(2027, 1, 1);

/// A project's files, each as its name and its text, with a fixed set of shell variables.
struct MemoryFiles<'a>(&'a [(&'a str, &'a str)]);

impl ProjectFiles for MemoryFiles<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        match self.0.iter().find(|(name, _)| Path::new(name) == path) {
            Some((_, text)) => Ok((*text).to_owned()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        let known = [("FROM_SHELL", "db"), ("PWD", "/srv/shop"), ("HOME", "/var/home/ana")];
        let (_, value) = known.iter().find(|(known_name, _)| *known_name == name)?;
        Some((*value).to_owned())
    }
}

/// Imports a project as if the files whose names begin with `compose` were on the command line.
///
/// Also asserts that the topology is unchanged by printing it and parsing it again.
pub fn try_import(
    files: &[(&str, &str)],
    options: &ImportOptions,
) -> Result<Topology, ImportError> {
    let given = files.iter().filter(|(name, _)| name.starts_with("compose"));
    let given: Vec<PathBuf> = given.map(|(name, _)| name.into()).collect();

    let topology = import(&given, options, &MemoryFiles(files), TODAY)?;

    assert_eq!(Topology::parse("printed.toml", &topology.to_string(), TODAY).unwrap(), topology);
    Ok(topology)
}

/// Imports a project that must be valid, with the default options.
pub fn import_project(files: &[(&str, &str)]) -> Topology {
    try_import(files, &ImportOptions::default()).unwrap_or_else(|error| panic!("{error}"))
}

/// Imports a valid project whose only file is `yaml`.
pub fn import_yaml(yaml: &str) -> Topology {
    import_project(&[("compose.yaml", yaml)])
}

/// Lists the target of each edge from `node`, sorted and joined by spaces. The target of a read
/// edge has a `?` after it, so `db db?` means that the node both writes and reads `db`.
pub fn edge_targets(topology: &Topology, node: &str) -> String {
    let edges = topology.edges().iter().filter(|edge| Some(edge.from) == topology.find(node));
    let mut names = Vec::new();
    for edge in edges {
        let suffix = if edge.access == Access::Read { "?" } else { "" };
        names.push(format!("{}{}", topology[edge.to].name(), suffix));
    }

    names.sort();
    names.join(" ")
}

#[test]
fn hosts_in_the_environment_are_edges_with_evidence_and_no_values() {
    let topology = import_project(&[
        (
            "compose.yaml",
            "
services:
  agent:
    env_file: agent.env
    environment:
      DATABASE_URL: postgres://app:hunter2@${DB:-${FROM_SHELL}}/cache
      QUEUE:
      POSTGRES_DB: other
      PRICE: $$other
    command: [run, --model-url, 'https://key-hunter2@api.example.com/v1/hunter2']
  db: {image: 'postgres:17'}
  cache: {image: redis, networks: {default: {aliases: [kv]}}}
  bus: {container_name: the-bus, image: nats}
  other:
",
        ),
        (
            ".env",
            "\u{feff}# the bus\r\nexport PORT = 4222 # usual\r\nQUEUE=\"the-bus:${PORT}\"\r\n",
        ),
        ("agent.env", "NOTE='two\nlines $other'\nCACHE_HOST=kv\nAPI_TOKEN=hunter2\n"),
    ]);

    assert_eq!(edge_targets(&topology, "agent"), "api.example.com bus bus? cache cache? db db?");
    let kind = |name| topology[topology.find(name).unwrap()].kind;
    assert_eq!(
        ["agent", "db", "bus"].map(kind),
        [NodeKind::Agent, NodeKind::Datastore, NodeKind::Queue]
    );
    assert!(topology[topology.find("api.example.com").unwrap()].external);

    let printed = topology.to_string();
    assert!(printed.contains("environment DATABASE_URL (compose.yaml:6)"), "{printed}");
    assert!(printed.contains("environment CACHE_HOST (agent.env:3)"), "{printed}");
    assert!(!printed.contains("hunter2"), "{printed}");
}

#[test]
fn each_way_to_the_host_is_found() {
    for (setting, expected) in [
        ("privileged: 'true'", "host"),
        ("use_api_socket: true", "host"),
        ("pid: host", "host"),
        ("cap_add: [NET_ADMIN, CAP_SYS_ADMIN]", "host"),
        ("devices: ['/dev/sda:/dev/sda']", "host"),
        ("volumes: ['/var/run/docker.sock:/s:ro']", "host"),
        ("volumes: ['${UNSET}:/var/run/docker.sock']", "host"),
        ("volumes: [{type: bind, source: /var/run/, target: /r, read_only: true}]", "host"),
        ("volumes: ['/tmp/../etc:/e']", "host"),
        ("volumes: ['root:/r']", "host"),
        ("volumes_from: ['b:ro']", "b? host"),
        ("volumes: ['/etc:/e:ro', '/etc/localtime:/t']", "path:/etc?"),
        (r"volumes: ['C:\data:/d:ro']", "path:C:/data?"),
        ("network_mode: host", "host:network"),
        ("environment: [LLM=http://host.docker.internal:11434]", "host:network"),
        ("privileged: false", ""),
        ("volumes: ['/home/ana:/h']", "host"),
        ("volumes: ['/root/.ssh/authorized_keys:/k']", "host"),
        ("volumes: ['${HOME}/.bashrc:/k']", "host"),
        ("volumes: ['/etc/sudoers.d:/s']", "host"),
        ("volumes: ['/run/user/1000:/r:ro']", "host"),
        (
            "volumes: ['/home/ana/notes:/n', '/etc/nginx:/e']",
            "path:/etc/nginx path:/home/ana/notes",
        ),
        ("devices: ['/dev:/dev']", "host"),
        ("devices: ['/dev/dri:/dev/dri']", ""),
        ("device_cgroup_rules: ['b 8:* rmw']", "host"),
        ("post_start: [{command: id, privileged: true}]", "host"),
        ("environment: ['DOCKER_HOST=tcp://172.17.0.1:2375']", "host host:network"),
        ("extra_hosts: ['llm:host-gateway']", "host:network"),
    ] {
        // `b` and the volume `root` exist for the cases that reach the host through them.
        let topology = import_yaml(&format!(
            "services:\n  a: {{{setting}}}\n  b: {{volumes: ['/run/docker.sock:/s']}}\n\
             volumes: {{root: {{driver_opts: {{o: bind, device: /}}}}}}"
        ));

        assert_eq!(edge_targets(&topology, "a"), expected, "{setting}");
        assert!(edge_targets(&topology, "host").starts_with("a b"));
    }
}

#[test]
fn volumes_secrets_and_ports_are_edges() {
    let topology = import_yaml(
        "
services:
  writer: {volumes: ['data:/d', './shared:/s', /scratch], ports: ['80:80']}
  reader: {volumes: ['data:/d:ro,z', './shared/in:/i:ro', './own.conf:/c:ro'], secrets: [pw]}
  db: {image: mysql, secrets: [{source: pw}], ports: ['127.0.0.1:3306:3306']}
volumes: {data: }
secrets: {pw: {file: shared/pw.txt}}
",
    );

    assert_eq!(
        edge_targets(&topology, "writer"),
        "path:./shared path:./shared/in secret:pw volume:data"
    );
    assert_eq!(edge_targets(&topology, "reader"), "path:./shared/in? secret:pw? volume:data?");
    assert_eq!(edge_targets(&topology, "secret:pw"), "db");
    assert_eq!(edge_targets(&topology, "internet"), "writer");
    assert_eq!(edge_targets(&topology, "host:network"), "db");
}

#[test]
fn anchors_extends_includes_and_overrides_are_layered() {
    let topology = import_project(&[
        (
            "compose.yaml",
            "
include: [infra/all.yaml]
x-base: &base {depends_on: [db], privileged: true}
services:
  merged: {<<: [*base], privileged: false}
  child: {extends: {file: lib/base.yaml, service: middle}, depends_on: {merged: {}}}
  reset: {<<: *base, environment: [A_HOST=child, B_HOST=merged]}
  replaced: *base
  gone: *base
",
        ),
        (
            "compose.prod.yaml",
            "
services:
  reset: {privileged: !reset null, environment: {A_HOST: !reset null}}
  replaced: {depends_on: !override [child], privileged: false}
  gone: !reset
",
        ),
        ("lib/base.yaml", "services: {root: {volumes: ['./logs:/l']}, middle: {extends: root}}"),
        ("infra/all.yaml", "services: {db: {volumes: ['../${FOLDER}:/d']}}"),
        ("infra/.env", "FOLDER=state"),
    ]);

    assert_eq!(edge_targets(&topology, "merged"), "db");
    assert_eq!(edge_targets(&topology, "child"), "merged path:./lib/logs");
    assert_eq!(edge_targets(&topology, "reset"), "db merged");
    assert_eq!(edge_targets(&topology, "replaced"), "child");
    assert_eq!(edge_targets(&topology, "db"), "path:./state");
    assert_eq!(topology.find("gone"), None);
}

#[test]
fn networks_and_profiles_are_assumptions_until_asked_for() {
    let files = [(
        "compose.yaml",
        "
services:
  a: {networks: [front], env_file: absent.env, image: '${TAG}'}
  b: {networks: [front, back], depends_on: {c: {required: false}}}
  c: {networks: [back], profiles: [debug]}
networks: {front: , back: }
",
    )];

    let by_default = import_project(&files);
    assert_eq!([edge_targets(&by_default, "a"), edge_targets(&by_default, "b")], ["", "c"]);
    let assumptions = &by_default.assumptions;
    for phrase in ["`front`", "active: debug", "absent.env", "TAG"] {
        assert!(
            assumptions.iter().any(|assumption| assumption.contains(phrase)),
            "{:?}",
            assumptions
        );
    }

    let mut options = ImportOptions::default();
    options.networks = true;
    options.profiles = vec!["debug".to_owned()];
    assert_eq!(edge_targets(&try_import(&files, &options).unwrap(), "b"), "a c");
}

#[test]
fn a_service_can_declare_what_compose_cannot_say() {
    let topology = import_yaml(
        "
services:
  worker:
    mem_limit: 1g
    cpus: 0
    x-opgate:
      kind: agent
      kill: {hard_stop: {how: docker compose kill, via: host, tested: 2026-12-01}}
",
    );

    let worker = &topology.nodes()[0];
    assert_eq!((worker.kind, worker.kill[0].via), (NodeKind::Agent, topology.find("host")));
    assert_eq!(worker.limits.keys().collect::<Vec<_>>(), ["memory"]);
}

#[test]
fn what_compose_would_refuse_is_refused_at_its_line() {
    // Each anchor refers twice to the one before it, so the expanded size doubles 39 times.
    let bomb: String =
        (1..40).map(|n| format!("x-{n}: &a{n} [*a{m}, *a{m}], ", m = n - 1)).collect();

    for (service, message) in [
        ("{depends_on: [bd]}", "the service `bd` is not defined"),
        ("{volumes: ['data:/d']}", "the volume `data` is not defined"),
        ("{secrets: [pw]}", "the secret `pw` is not defined"),
        ("{networks: [lan]}", "the network `lan` is not defined"),
        ("{priviliged: true}", "unknown key `priviliged`"),
        ("{privileged: maybe}", "expected `true` or `false`"),
        ("{image: a, image: b}", "`image` is given twice"),
        ("{image: '${TAG:?}'}", "`TAG` must be set"),
        ("{image: '${TAG'}", "never closed"),
        ("{extends: a}", "goes in a circle"),
        ("{extends: {file: nowhere.yaml, service: a}}", "can't read nowhere.yaml"),
        ("&a {x-self: *a}", "holds itself"),
        ("{x-opgate: {kill: {hard_stop: {how: x, tested: 2027-01-02}}}}", "a day that has come"),
        (&format!("{{x-0: &a0 {}, {bomb}}}", "x".repeat(100_000)), "expands to over"),
        (&format!("{}{}", "[".repeat(100), "]".repeat(100)), "nests over"),
    ] {
        let yaml = format!("services:\n  db:\n  a: {service}\n");

        let result = try_import(&[("compose.yaml", &yaml)], &ImportOptions::default());

        let Err(ImportError::Invalid(errors)) = result else {
            panic!("{service} was accepted");
        };
        assert!(errors.0[0].message.contains(message), "{}", errors.0[0].message);
        assert_eq!(errors.0[0].position.line, 3, "{message}");
    }
}

#[test]
fn a_broken_env_file_is_not_shown() {
    let files = [("compose.yaml", "services: {a: }"), (".env", "A=1\nTOKEN='hunter2\n")];

    let message = try_import(&files, &ImportOptions::default()).unwrap_err().to_string();

    assert!(message.contains(".env:2") && !message.contains("hunter2"), "{message}");
}

#[test]
fn circles_and_empty_files_are_refused() {
    for yaml in ["include: [compose.yaml]", "", "web: {image: nginx}", "[1]"] {
        let result = try_import(&[("compose.yaml", yaml)], &ImportOptions::default());
        assert!(result.is_err(), "{yaml}");
    }
}

/// The files on the disk, with no shell variable set.
struct DiskFiles;

impl ProjectFiles for DiskFiles {
    fn read(&self, path: &Path) -> io::Result<String> {
        std::fs::read_to_string(path)
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }
}

/// The corpus's `truth.json` gives the files of each project, and each service's `depends_on`.
#[test]
#[ignore = "needs the folder of real projects that OPGATE_CORPUS names"]
fn real_projects_have_their_known_edges() {
    let folder = Path::new(&std::env::var("OPGATE_CORPUS").unwrap()).join("compose");
    let projects: serde_json::Map<_, _> =
        serde_json::from_str(&DiskFiles.read(&folder.join("truth.json")).unwrap()).unwrap();

    for (name, truth) in projects {
        let files = truth["files"].as_array().unwrap().iter();
        let files: Vec<_> = files.map(|file| folder.join(file.as_str().unwrap())).collect();

        let imported = import(&files, &ImportOptions::default(), &DiskFiles, TODAY);

        // A project that lacks this key names an undefined service, and must be refused.
        if truth.get("agrees_with_docker_compose_config").is_none() {
            assert!(imported.unwrap_err().to_string().contains("`opamp-server` is not defined"));
            continue;
        }

        let topology = imported.unwrap_or_else(|error| panic!("{name}: {error}"));
        let has_edge = |from: &str, to: &str| {
            edge_targets(&topology, from).split(' ').any(|target| target == to)
        };
        for (from, targets) in truth["direct_depends_on"].as_object().unwrap() {
            assert!(topology.find(from).is_some(), "{name}: {from}");
            for to in targets.as_array().unwrap() {
                assert!(has_edge(from, to.as_str().unwrap()), "{name}: {from} -> {to}");
            }
        }
        if name == "agents-langgraph.yaml" {
            assert!(has_edge("agent", "mcp-gateway") && has_edge("mcp-gateway", "host"));
        }
    }
}
