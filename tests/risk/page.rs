//! `opgate audit --format html`. The ignored tests open the page in Chromium.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::folder::Folder;

const MARKUP: &str = "</script><!--<script><img src=x onerror=document.title='ran'>";

fn page(folder: &Folder, input: &str) -> String {
    let ran = folder.run(&format!("audit {input} --as-of 2027-01-01 --format html"));
    assert!(ran.out.starts_with("<!doctype html>"), "{}", ran.err);
    ran.out
}

fn tour() -> Folder {
    Folder::new()
        .with("tour.opg", include_str!("../../policies/examples/tour.opg"))
        .with("tour.toml", include_str!("../../policies/examples/tour.toml"))
}

/// A topology with markup wherever a user can write.
fn marked_up() -> Folder {
    let text = format!(
        "assumptions = [{MARKUP:?}]\n\
         [node.{MARKUP:?}]\nkind = 'agent'\ntags = [{MARKUP:?}]\npermissions = [\"admin {MARKUP}\"]\n\
         kill.hard_stop = {{ how = {MARKUP:?}, via = '__proto__' }}\n\
         [node.__proto__]\nkind = 'host'\n\
         [[edge]]\nfrom = {MARKUP:?}\nto = '__proto__'\nevidence = {MARKUP:?}\n"
    );
    Folder::new().with("system.toml", text)
}

/// A seeded tangle, with cycles, secrets, read edges, and tools that pass, wait and fail.
fn tangle(nodes: usize) -> Folder {
    let mut seed = 7_usize;
    let mut below = |bound: usize| {
        seed = (seed * 1_103_515_245 + 12_345) % (1 << 31);
        (seed >> 8) % bound
    };
    let mut text = String::new();
    for node in 0..nodes {
        let kind = ["agent", "agent", "service", "secret", "datastore"][below(5)];
        writeln!(text, "[node.n{node}]\nkind = '{kind}'").unwrap();
    }
    for _ in 0..nodes * 2 {
        let (from, to) = (below(nodes), below(nodes));
        let access = ["read", "write", "write"][below(3)];
        let tool = ["go", "go", "ask", "stop"][below(4)];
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
    Folder::new().with("system.toml", text).with("gates.opg", policy)
}

/// What the body of a function returns when it is run on `page`, with `all` and `click` to hand.
fn in_chromium(page: &str, body: &str) -> Value {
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
    let folder = Folder::new().with("page.html", probed);
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--no-first-run", "--disable-quic", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .args(["--window-size=1400,1000", "--dump-dom"])
        .arg(folder.path("page.html"))
        .output()
        .expect("Chromium is on the PATH, or named by CHROMIUM");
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

#[test]
fn no_text_of_a_user_is_markup() {
    let page = page(&marked_up(), "system.toml");
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("<img") && !page.contains("<!--"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_chosen_node_has_its_reach_lit() {
    let answer = in_chromium(
        &page(&tour(), "tour.toml --policy tour.opg"),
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
    let page = page(&tour().with("p.opg", policy), "tour.toml --policy p.opg");
    let trap = in_chromium(&page, "return texts('.trap').join();");
    assert!(trap.as_str().unwrap().starts_with("The trap: agent calls browse"), "{trap}");
}

#[test]
#[ignore = "needs Chromium"]
fn markup_is_shown_as_text() {
    let answer = in_chromium(
        &page(&marked_up(), "system.toml"),
        "click(all('.node.agent')[0]);
         return [all('img').length, document.title, texts('#detail h2'), texts('.node.lit > title')];",
    );
    assert_eq!(answer, json!([0, "system.toml: opgate audit", [MARKUP], ["__proto__"]]));
}

#[test]
#[ignore = "needs Chromium"]
fn among_a_thousand_nodes_the_page_lights_what_blast_finds() {
    let folder = tangle(1000);
    let answer = in_chromium(
        &page(&folder, "system.toml --policy gates.opg"),
        "const drawn = all('.node').length;
         const label = ({ firstChild, classList }) => [firstChild.textContent,
           EFFECTS.find((it) => classList.contains(it)), classList.contains('gated') ? 'review' : 'open'].join(' ');
         const reaches = [...Array(12).keys()].map((id) => (type('find', `n${id}`), all('.node.lit').map(label)));
         return { drawn, reaches };",
    );
    assert_eq!(answer["drawn"], 1000);
    let mut labels = String::new();
    for (node, lit) in answer["reaches"].as_array().unwrap().iter().enumerate() {
        let blast =
            folder.run(&format!("blast system.toml n{node} --policy gates.opg --format json"));
        let label =
            |it: &Value| ["node", "access", "gate"].map(|key| it[key].as_str().unwrap()).join(" ");
        let found: BTreeSet<_> =
            blast.json()["reach"].as_array().unwrap().iter().map(label).collect();
        assert_eq!(
            serde_json::from_value::<BTreeSet<String>>(lit.clone()).unwrap(),
            found,
            "n{node}"
        );
        labels.extend(found);
    }
    assert!(["read", "influence", "write", "review", "open"].iter().all(|it| labels.contains(it)));
}

#[test]
#[ignore = "needs Chromium"]
fn described_services_get_a_table_and_no_graph() {
    let service = include_str!("../../policies/examples/service.json");
    let folder = Folder::new().with("services.json", format!("{service}\n{{}}"));
    let answer = in_chromium(
        &page(&folder, "services.json"),
        "return [byId('reach').hidden, texts('#outcome'), texts('tbody .badge'), texts('summary')];",
    );
    assert_eq!(answer, json!([true, ["fails"], ["degraded", "partial"], ["payment-processor"]]));
}
