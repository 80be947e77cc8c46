//! Tests of the command `opgate import compose`, on files on the disk.

use opgate::topology::Topology;
use serde_json::json;

use crate::folder::TestFolder;

/// Returns a Compose project whose `app` uses the service that the variable `DB` names.
fn project_folder() -> TestFolder {
    TestFolder::new()
        .with_file("compose.yaml", "services: {app: {environment: [DB_HOST=$DB]}, one: , two: }")
        .with_file("compose.override.yaml", "services: {extra: {profiles: [debug]}}")
        .with_file(".env", "DB=one")
        .with_file("other.env", "DB=two")
}

#[test]
fn a_folder_stands_for_its_file_its_override_and_its_variables() {
    let printed = project_folder().run("import compose").out;

    let topology = Topology::parse("printed", &printed, jiff::civil::Date::MAX).unwrap();
    assert!(topology.find("extra").is_some());
    assert_eq!(topology[topology.edges()[0].to].name(), "one");
}

#[test]
fn options_choose_the_project() {
    let line = "import compose compose.yaml --env-file other.env --format json";

    let topology = project_folder().run(line).json();

    assert_eq!(topology["edge"][0]["to"], "two");
    assert_eq!(topology["node"]["extra"], json!(null));
    assert!(topology["assumptions"].to_string().contains("compose.override.yaml is not applied"));
}

#[test]
fn a_faulty_project_prints_no_topology() {
    let folder =
        project_folder().with_file("bad.yaml", "services:\n  app:\n    depends_on: [nowhere]\n");

    folder.run("import compose bad.yaml").assert_refused("bad.yaml:3");
    folder.run("import compose absent.yaml").assert_refused("cannot read `absent.yaml`");
    folder.run("import compose --profile debgu").assert_refused("did you mean `debug`?");
}
