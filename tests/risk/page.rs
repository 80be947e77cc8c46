//! Tests of the page that `opgate audit --format html` writes. The ignored tests open the page in
//! Chromium. When a node is chosen there, the nodes that it reaches get the class `lit`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::folder::TestFolder;

/// Text that would change the page's title if it were ever treated as HTML.
const MARKUP: &str = "</script><!--<script><img src=x onerror=document.title='ran'>";

/// Runs `opgate audit` with the arguments in `input`, and returns the page.
fn audit_page(folder: &TestFolder, input: &str) -> String {
    let output = folder.run(&format!("audit {input} --as-of 2027-01-01 --format html"));
    assert!(output.out.starts_with("<!doctype html>"), "{}", output.err);
    output.out
}

/// Returns a folder with the policy and the topology of the tour, the manual's example.
fn tour_folder() -> TestFolder {
    TestFolder::new()
        .with_file("tour.opg", include_str!("../../policies/examples/tour.opg"))
        .with_file("tour.toml", include_str!("../../policies/examples/tour.toml"))
}

/// Returns a folder whose `system.toml` has [`MARKUP`] wherever a user can write text.
fn markup_folder() -> TestFolder {
    let text = format!(
        "assumptions = [{MARKUP:?}]\n\
         [node.{MARKUP:?}]\nkind = 'agent'\ntags = [{MARKUP:?}]\npermissions = [\"admin {MARKUP}\"]\n\
         kill.hard_stop = {{ how = {MARKUP:?}, via = '__proto__' }}\n\
         [node.__proto__]\nkind = 'host'\n\
         [[edge]]\nfrom = {MARKUP:?}\nto = '__proto__'\nevidence = {MARKUP:?}\n"
    );
    TestFolder::new().with_file("system.toml", text)
}

/// Returns a folder with a seeded random topology, `system.toml`, and its policy, `gates.opg`. The
/// topology has cycles, secrets, read edges, and tools that pass, need review and fail.
fn random_system_folder(node_count: usize) -> TestFolder {
    // This is a linear congruential generator.
    let mut seed = 7_usize;
    let mut random_below = |bound: usize| {
        seed = (seed * 1_103_515_245 + 12_345) % (1 << 31);
        (seed >> 8) % bound
    };

    let mut text = String::new();
    for node in 0..node_count {
        let kind = ["agent", "agent", "service", "secret", "datastore"][random_below(5)];
        writeln!(text, "[node.n{node}]\nkind = '{kind}'").unwrap();
    }
    for _ in 0..node_count * 2 {
        let from = random_below(node_count);
        let to = random_below(node_count);
        let access = ["read", "write", "write"][random_below(3)];
        let tool = ["go", "go", "ask", "stop"][random_below(4)];
        if from != to {
            writeln!(
                text,
                "[[edge]]\nfrom = 'n{from}'\nto = 'n{to}'\naccess = '{access}'\ntool = '{tool}'"
            )
            .unwrap();
        }
    }

    let policy = "reason ASK \"ask\"\ntool go(..)\ntool ask(..)\n\
        rule go: pass on go\nrule ask: review ASK on ask";
    TestFolder::new().with_file("system.toml", text).with_file("gates.opg", policy)
}

/// Runs `body`, the body of a JavaScript function, on `page`, and returns its result. Asserts that
/// no script on the page raised an error.
///
/// The body can use the helpers `all`, `click`, `type` and `texts`, and the page's own `byId`.
fn evaluate_in_chromium(page: &str, body: &str) -> Value {
    // Once the page has loaded, this script replaces the whole document with the result as JSON.
    let probe = format!(
        "<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const click = (it) => it.dispatchEvent(new MouseEvent('click', {{ bubbles: true }}));
        const type = (id, value) => Object.assign(byId(id), {{ value }}).dispatchEvent(new Event('input'));
        const texts = (selector) => all(selector).map((it) => it.textContent);
        let answer;
        try {{ answer = (() => {{ {body} }})(); }} catch (error) {{ errors.push(error.stack); }}
        onload = () => document.documentElement.replaceChildren(JSON.stringify({{ errors, answer }}));
        </script></body>"
    );
    let listener = "<head><script>const errors = []; onerror = (it) => errors.push(it);</script>";
    let probed = page.replacen("<head>", listener, 1).replace("</body>", &probe);

    let output = dump_dom(&probed);

    // Chromium prints the JSON as the text of an HTML document, so the escapes must be undone.
    let dom = String::from_utf8(output.stdout).unwrap();
    let start = dom
        .find("{\"errors\"")
        .unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let text = dom[start..].trim_end().trim_end_matches("</html>");
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let mut result: Value = serde_json::from_str(&text).unwrap();

    assert_eq!(result["errors"], json!([]));
    result["answer"].take()
}

/// Loads `page` in headless Chromium, which prints the document as the page's scripts left it.
fn dump_dom(page: &str) -> std::process::Output {
    let folder = TestFolder::new().with_file("page.html", page);
    let is_root = folder.path("").metadata().unwrap().uid() == 0;

    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium
        .args(["--headless", "--disable-gpu", "--no-first-run", "--disable-quic", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"]);
    if is_root {
        // Chromium refuses to start as root with its sandbox on.
        chromium.arg("--no-sandbox");
    }
    chromium
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .args(["--window-size=1400,1000", "--dump-dom"])
        .arg(folder.path("page.html"))
        .output()
        .expect("Chromium is on the PATH, or named by CHROMIUM")
}

#[test]
fn no_text_of_a_user_is_markup() {
    let page = audit_page(&markup_folder(), "system.toml");

    // The page has two script elements of its own.
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<img") && !page.contains("<!--"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_chosen_node_has_its_reach_lit() {
    let answer = evaluate_in_chromium(
        &audit_page(&tour_folder(), "tour.toml --policy tour.opg"),
        "const lit = () => texts('.node.lit > title').sort();
         click(all('.node').find((it) => it.firstChild.textContent === 'payments'));
         const clicked = lit();
         click(all('#table button.name').find((it) => it.textContent === 'support-agent'));
         const named = lit(), address = location.hash;
         click(byId('clear'));
         type('filter', 'agent');
         const paths = texts('tbody td').slice(3, 7).map((it) => it[0]).join('');
         return { clicked, named, address, cleared: lit(), paths, rows: all('tbody tr').length };",
    );

    let expected = json!({
        "clicked": ["ledger"],
        "named": ["ledger", "mail", "payments"],
        "address": "#node=support-agent",
        "cleared": [],
        "paths": "✓✗✓✓",
        "rows": 1,
    });
    assert_eq!(answer, expected);
}

#[test]
#[ignore = "needs Chromium"]
fn an_op_that_cannot_be_forced_has_its_trap_shown() {
    let policy = "use \"./tour.opg\" except isolate\n\
        op isolate { needs control from live, draining refuse TAINTED when tainted provides isolate }";
    let page = audit_page(&tour_folder().with_file("p.opg", policy), "tour.toml --policy p.opg");

    let trap = evaluate_in_chromium(&page, "return texts('.trap').join();");

    assert!(trap.as_str().unwrap().starts_with("The trap: agent calls browse"), "{trap}");
}

#[test]
#[ignore = "needs Chromium"]
fn markup_is_shown_as_text() {
    let answer = evaluate_in_chromium(
        &audit_page(&markup_folder(), "system.toml"),
        "click(all('.node.agent')[0]);
         return [all('img').length, document.title, texts('#detail h2'), texts('.node.lit > title')];",
    );

    assert_eq!(answer, json!([0, "system.toml: opgate audit", [MARKUP], ["__proto__"]]));
}

#[test]
#[ignore = "needs Chromium"]
fn among_a_thousand_nodes_the_page_lights_what_blast_finds() {
    let folder = random_system_folder(1000);

    // The script chooses each of the first twelve nodes, and lists what the page lights for it.
    let answer = evaluate_in_chromium(
        &audit_page(&folder, "system.toml --policy gates.opg"),
        "const drawn = all('.node').length;
         const label = ({ firstChild, classList }) => [firstChild.textContent,
           EFFECTS.find((it) => classList.contains(it)), classList.contains('gated') ? 'review' : 'open'].join(' ');
         const reaches = [...Array(12).keys()].map((id) => (type('find', `n${id}`), all('.node.lit').map(label)));
         return { drawn, reaches };",
    );

    assert_eq!(answer["drawn"], 1000);
    let label = |entry: &Value| {
        ["node", "access", "gate"].map(|key| entry[key].as_str().unwrap()).join(" ")
    };
    let mut all_labels = String::new();
    for (node, lit) in answer["reaches"].as_array().unwrap().iter().enumerate() {
        let blast =
            folder.run(&format!("blast system.toml n{node} --policy gates.opg --format json"));
        let found_by_blast: BTreeSet<_> =
            blast.json()["reach"].as_array().unwrap().iter().map(label).collect();
        let lit_on_page: BTreeSet<String> = serde_json::from_value(lit.clone()).unwrap();
        assert_eq!(lit_on_page, found_by_blast, "n{node}");
        all_labels.extend(found_by_blast);
    }

    // The comparison must have met every kind of access and of gate.
    assert!(
        ["read", "influence", "write", "review", "open"]
            .iter()
            .all(|word| all_labels.contains(word))
    );
}

#[test]
#[ignore = "needs Chromium"]
fn described_services_get_a_table_and_no_graph() {
    let service = include_str!("../../policies/examples/service.json");
    let folder = TestFolder::new().with_file("services.json", format!("{service}\n{{}}"));

    let answer = evaluate_in_chromium(
        &audit_page(&folder, "services.json"),
        "return [byId('reach').hidden, texts('#outcome'), texts('tbody .badge'), texts('summary')];",
    );

    assert_eq!(answer, json!([true, ["fails"], ["degraded", "partial"], ["payment-processor"]]));
}
