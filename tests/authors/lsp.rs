//! `opgate lsp`, through the protocol and in a real editor.

use std::io::BufReader;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Folder, ROOT};

const BASE: &str = "# Money goes back.\ntool refund(order: text, amount: decimal)\n";

struct Editor {
    folder: Folder,
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Editor {
    fn new() -> Self {
        let folder = Folder::with(&[("base.opg", BASE), ("p.opg", "")]);
        let mut child =
            folder.command("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut editor = Self { folder, child, input, output };
        editor.ask("initialize", json!({ "capabilities": {} }));
        editor.tell("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        Url::from_file_path(self.folder.path().canonicalize().unwrap().join(name)).unwrap().into()
    }

    fn tell(&mut self, method: &str, parameters: Value) {
        Message::from(Notification::new(method.into(), parameters)).write(&mut self.input).unwrap();
    }

    fn next(&mut self, wanted: impl Fn(Message) -> Option<Value>) -> Value {
        std::iter::repeat_with(|| Message::read(&mut self.output).unwrap().unwrap())
            .find_map(wanted)
            .unwrap()
    }

    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        Message::from(Request::new(1.into(), method.into(), parameters))
            .write(&mut self.input)
            .unwrap();
        self.next(|it| {
            if let Message::Response(it) = it {
                Some(it.response_result.unwrap_or_else(|it| it.code.into()))
            } else {
                None
            }
        })
    }

    /// Gives a file its text, and waits for the diagnostics of `p.opg`.
    fn write(&mut self, name: &str, text: &str) -> Value {
        self.tell(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": self.uri(name), "text": text } }),
        );
        let uri = self.uri("p.opg");
        self.next(|it| {
            if let Message::Notification(it) = it {
                (it.params["uri"] == uri).then(|| it.params["diagnostics"].clone())
            } else {
                None
            }
        })
    }

    /// Asks about the place of the `|` in a rule or a test.
    fn at(&mut self, method: &str, marked: &str) -> Value {
        self.write(
            "p.opg",
            &format!("use \"std/control\"\nuse \"./base.opg\"\n{}", marked.replace('|', "")),
        );
        let position = json!({ "line": 2, "character": marked.split('|').next().unwrap().encode_utf16().count() });
        self.ask(
            &format!("textDocument/{method}"),
            json!({ "textDocument": { "uri": self.uri("p.opg") }, "position": position }),
        )
    }

    fn labels(&mut self, marked: &str) -> Vec<String> {
        self.at("completion", marked)
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["label"].as_str().unwrap().to_owned())
            .collect()
    }

    fn close(mut self) {
        self.ask("shutdown", Value::Null);
        self.tell("exit", Value::Null);
        assert!(self.child.wait().unwrap().success());
    }
}

#[test]
fn diagnostics_follow_the_text_of_every_open_file() {
    let mut editor = Editor::new();
    let found = editor
        .write("p.opg", "use \"./base.opg\"\r\nrule a: pass on refund when \"😀\" == args.ordr");
    assert_eq!(
        (&found[0]["code"], &found[0]["range"]["start"]),
        (&json!("unknown-name"), &json!({ "line": 1, "character": 36 }))
    );
    assert_eq!(editor.write("base.opg", "tool refund(ordr: text)"), json!([]));
    assert_eq!(editor.write("p.opg", "const spare = 1")[0]["severity"], 2);
    let found = editor.write(
        "p.opg",
        "use \"std/control\"\nop out { needs report from live set isolated = false }",
    );
    assert!(found.to_string().contains("agent sends out"), "{found}");
    editor.close();
}

/// `opgate check` prints these two outcomes as proofs. Only an editor gets them as diagnostics.
#[test]
fn an_unproved_requirement_is_a_diagnostic() {
    let refuted = "role agent can report untrusted\n\
        var tainted: bool = false\n\
        op taint { needs report  from running  set tainted = true }\n\
        require clean: never tainted\n";

    // Six vars of seven values make 117,649 states, which is more than the server explores.
    let mut too_large =
        "role operator can control\nenum Step = s1, s2, s3, s4, s5, s6, s7\n".to_owned();
    for var in ["a", "b", "c", "d", "e", "f"] {
        too_large += &format!(
            "var {var}: Step = s1\n\
            op set-{var}(to: Step) {{ needs control  from running  set {var} = args.to }}\n"
        );
    }
    too_large += "var done: bool = false\nrequire unfinished: never done\n";

    let mut editor = Editor::new();
    for (code, source) in [("refuted", refuted), ("unknown", too_large.as_str())] {
        let diagnostics = editor.write("p.opg", source);
        assert_eq!(diagnostics[0]["code"], code);

        insta::with_settings!({
            snapshot_path => "snapshots/codes",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(code, format!("{source}--------\n{diagnostics:#}"));
        });
    }
    editor.close();
}

#[test]
fn hover_and_definition_cross_use() {
    let mut editor = Editor::new();
    let hover = editor.at("hover", "rule a: pass on ref|und");
    assert!(
        hover["contents"]["value"]
            .as_str()
            .unwrap()
            .contains("# Money goes back.\n    tool refund("),
        "{hover}"
    );
    let place = editor.at("definition", "rule a: pass on refund when args.amo|unt > 1");
    assert_eq!(
        (&place["uri"], &place["range"]["start"]),
        (&json!(editor.uri("base.opg")), &json!({ "line": 1, "character": 25 }))
    );
    let place = editor.at("definition", "test \"t\" { operator sends set-bud|get => pass }");
    let text = std::fs::read_to_string(
        Url::parse(place["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap(),
    )
    .unwrap();
    assert!(
        text.lines()
            .nth(place["range"]["start"]["line"].as_u64().unwrap() as usize)
            .unwrap()
            .starts_with("op set-budget(")
    );
    assert_eq!(editor.at("definition", "use \"./ba|se.opg\"")["uri"], editor.uri("base.opg"));
    assert_eq!(editor.at("hover", "rule a: pass on any when | true"), Value::Null);
    editor.close();
}

#[test]
fn completion_works_on_text_that_does_not_parse() {
    let mut editor = Editor::new();
    assert_eq!(editor.labels("rule a: pass on refund when args.|"), ["args.amount", "args.order"]);
    assert_eq!(
        editor.labels("op x(n: int) { needs |"),
        ["approve", "brake", "control", "nudge", "observe", "report"]
    );
    assert!(editor.labels("test \"t\" { operator sends set-|").contains(&"set-budget".to_owned()));
    assert!(
        editor
            .labels("rule a: pass on any when used.t|")
            .iter()
            .all(|label| label.starts_with("used."))
    );
    assert!(editor.labels("rule a: pass on any when iso|").contains(&"isolated".to_owned()));
    assert!(editor.labels("rule a: pass on read when path ins|").contains(&"inside".to_owned()));
    let after_fail = editor.labels("rule a: fail |");
    assert!(after_fail.contains(&"ISOLATED".into()) && !after_fail.contains(&"isolated".into()));
    assert_eq!(editor.ask("textDocument/rename", json!({})), -32601);
    assert_eq!(editor.ask("textDocument/hover", json!({})), -32602);
    editor.close();
}

#[test]
#[ignore = "needs Neovim 0.11 or later, as `nvim`"]
fn neovim_is_served() {
    let folder = Folder::with(&[
        ("base.opg", BASE),
        ("p.opg", "use \"./base.opg\"\nrule  a:pass on refnud\n"),
    ]);
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/guides/editors.md")).unwrap();
    folder.write("init.lua", manual.split("```lua\n").nth(1).unwrap().split("```").next().unwrap());
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_opgate")).parent().unwrap();
    let mut editor = Command::new("nvim");
    editor
        .args(["--headless", "-u", "init.lua", "-l", &format!("{ROOT}/tests/authors/editor.lua")])
        .current_dir(folder.path());
    editor
        .env_clear()
        .env("HOME", folder.path())
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    let output = editor.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        std::fs::read_to_string(folder.path().join("p.opg")).unwrap(),
        "use \"./base.opg\"\nrule a: pass on refund\n"
    );
}
