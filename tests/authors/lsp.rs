//! The language server, `opgate lsp`.
//!
//! Most tests speak the Language Server Protocol to the real binary through [`LspClient`]. One runs
//! Neovim with the set-up that the manual gives.

use std::fs;
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Folder, ROOT};

/// The text of `base.opg`, a file that the edited policy, `p.opg`, uses.
const BASE: &str = "# Money goes back.\ntool refund(order: text, amount: decimal)\n";

/// Plays an editor's part: it runs the server in a temporary folder, and exchanges messages with
/// it.
struct LspClient {
    folder: Folder,
    server: Child,
    to_server: ChildStdin,
    from_server: BufReader<ChildStdout>,
}

impl LspClient {
    /// Starts the server, and completes the protocol's handshake.
    fn start() -> Self {
        let folder = Folder::with(&[("base.opg", BASE), ("p.opg", "")]);
        let mut server =
            folder.command("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let to_server = server.stdin.take().unwrap();
        let from_server = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { folder, server, to_server, from_server };

        client.request("initialize", json!({ "capabilities": {} }));
        client.notify("initialized", json!({}));
        client
    }

    /// Returns the `file:` URI of a file in the folder.
    fn uri(&self, name: &str) -> String {
        let path = self.folder.path().canonicalize().unwrap().join(name);
        Url::from_file_path(path).unwrap().into()
    }

    /// Sends a notification, which gets no response.
    fn notify(&mut self, method: &str, parameters: Value) {
        let notification = Notification::new(method.into(), parameters);
        Message::from(notification).write(&mut self.to_server).unwrap();
    }

    /// Waits for the server's next message.
    fn receive(&mut self) -> Message {
        Message::read(&mut self.from_server).unwrap().unwrap()
    }

    /// Sends a request, and returns its result, or its error code if it fails. Other messages that
    /// arrive first are discarded.
    fn request(&mut self, method: &str, parameters: Value) -> Value {
        let request = Request::new(1.into(), method.into(), parameters);
        Message::from(request).write(&mut self.to_server).unwrap();

        loop {
            if let Message::Response(response) = self.receive() {
                return response.response_result.unwrap_or_else(|error| error.code.into());
            }
        }
    }

    /// Opens a file with `text` as its unsaved content, and returns the next diagnostics of
    /// `p.opg`.
    fn open(&mut self, name: &str, text: &str) -> Value {
        self.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": self.uri(name), "text": text } }),
        );

        let uri = self.uri("p.opg");
        loop {
            if let Message::Notification(notification) = self.receive()
                && notification.params["uri"] == uri
            {
                return notification.params["diagnostics"].clone();
            }
        }
    }

    /// Makes `marked` the third line of `p.opg`, and sends a request about the cursor's position.
    /// A `|` in `marked` stands for the cursor.
    fn request_at_cursor(&mut self, method: &str, marked: &str) -> Value {
        self.open(
            "p.opg",
            &format!("use \"std/control\"\nuse \"./base.opg\"\n{}", marked.replace('|', "")),
        );

        // The protocol counts lines from zero, and columns in UTF-16 code units.
        let before_cursor = marked.split('|').next().unwrap();
        let position = json!({ "line": 2, "character": before_cursor.encode_utf16().count() });
        self.request(
            &format!("textDocument/{method}"),
            json!({ "textDocument": { "uri": self.uri("p.opg") }, "position": position }),
        )
    }

    /// Returns the labels of the completions at the `|` in `marked`.
    fn completions(&mut self, marked: &str) -> Vec<String> {
        let response = self.request_at_cursor("completion", marked);
        let items = response.as_array().unwrap();
        items.iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
    }

    /// Shuts the server down, and asserts that it exits with success.
    fn shut_down(mut self) {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn diagnostics_follow_the_text_of_every_open_file() {
    let mut client = LspClient::start();

    // The emoji is two UTF-16 code units, which the column must count.
    let diagnostics = client
        .open("p.opg", "use \"./base.opg\"\r\nrule a: pass on refund when \"😀\" == args.ordr");
    assert_eq!(diagnostics[0]["code"], json!("unknown-name"));
    assert_eq!(diagnostics[0]["range"]["start"], json!({ "line": 1, "character": 36 }));

    // An unsaved edit of the used file mends the error.
    assert_eq!(client.open("base.opg", "tool refund(ordr: text)"), json!([]));

    // A lint's finding has the protocol's severity for a warning.
    assert_eq!(client.open("p.opg", "const spare = 1")[0]["severity"], 2);

    // A refuted requirement comes with its trace.
    let found = client.open(
        "p.opg",
        "use \"std/control\"\nop out { needs report from live set isolated = false }",
    );
    assert!(found.to_string().contains("agent sends out"), "{found}");

    client.shut_down();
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

    let mut client = LspClient::start();
    for (code, source) in [("refuted", refuted), ("unknown", too_large.as_str())] {
        let diagnostics = client.open("p.opg", source);
        assert_eq!(diagnostics[0]["code"], code);

        insta::with_settings!({
            snapshot_path => "snapshots/codes",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(code, format!("{source}--------\n{diagnostics:#}"));
        });
    }
    client.shut_down();
}

#[test]
fn hover_and_definition_cross_use() {
    let mut client = LspClient::start();

    // A hover shows the declaration with the comment above it.
    let hover = client.request_at_cursor("hover", "rule a: pass on ref|und");
    let contents = hover["contents"]["value"].as_str().unwrap();
    assert!(contents.contains("# Money goes back.\n    tool refund("), "{hover}");

    let location =
        client.request_at_cursor("definition", "rule a: pass on refund when args.amo|unt > 1");
    assert_eq!(location["uri"], json!(client.uri("base.opg")));
    assert_eq!(location["range"]["start"], json!({ "line": 1, "character": 25 }));

    // A definition in a built-in policy leads to a file that an editor can open.
    let location =
        client.request_at_cursor("definition", "test \"t\" { operator sends set-bud|get => pass }");
    let path = Url::parse(location["uri"].as_str().unwrap()).unwrap().to_file_path().unwrap();
    let text = fs::read_to_string(path).unwrap();
    let line_index = location["range"]["start"]["line"].as_u64().unwrap() as usize;
    assert!(text.lines().nth(line_index).unwrap().starts_with("op set-budget("));

    assert_eq!(
        client.request_at_cursor("definition", "use \"./ba|se.opg\"")["uri"],
        client.uri("base.opg")
    );
    assert_eq!(client.request_at_cursor("hover", "rule a: pass on any when | true"), Value::Null);

    client.shut_down();
}

#[test]
fn completion_works_on_text_that_does_not_parse() {
    let mut client = LspClient::start();

    assert_eq!(
        client.completions("rule a: pass on refund when args.|"),
        ["args.amount", "args.order"]
    );
    assert_eq!(
        client.completions("op x(n: int) { needs |"),
        ["approve", "brake", "control", "nudge", "observe", "report"]
    );
    assert!(
        client.completions("test \"t\" { operator sends set-|").contains(&"set-budget".to_owned())
    );
    assert!(
        client
            .completions("rule a: pass on any when used.t|")
            .iter()
            .all(|label| label.starts_with("used."))
    );
    assert!(client.completions("rule a: pass on any when iso|").contains(&"isolated".to_owned()));
    assert!(
        client.completions("rule a: pass on read when path ins|").contains(&"inside".to_owned())
    );

    let after_fail = client.completions("rule a: fail |");
    assert!(after_fail.contains(&"ISOLATED".into()) && !after_fail.contains(&"isolated".into()));

    // These are JSON-RPC's codes for an unknown method and for invalid parameters.
    assert_eq!(client.request("textDocument/rename", json!({})), -32601);
    assert_eq!(client.request("textDocument/hover", json!({})), -32602);

    client.shut_down();
}

#[test]
#[ignore = "needs Neovim 0.11 or later, as `nvim`"]
fn neovim_is_served() {
    let folder = Folder::with(&[
        ("base.opg", BASE),
        ("p.opg", "use \"./base.opg\"\nrule  a:pass on refnud\n"),
    ]);

    // Neovim is set up with the manual's first Lua block, which finds `opgate` on the path.
    let manual = fs::read_to_string(format!("{ROOT}/docs/guides/editors.md")).unwrap();
    let from_block_start = manual.split("```lua\n").nth(1).unwrap();
    folder.write("init.lua", from_block_start.split("```").next().unwrap());
    let binaries = Path::new(env!("CARGO_BIN_EXE_opgate")).parent().unwrap();

    // `editor.lua` makes the edits, and has assertions of its own.
    let output = Command::new("nvim")
        .args(["--headless", "-u", "init.lua", "-l", &format!("{ROOT}/tests/authors/editor.lua")])
        .current_dir(folder.path())
        .env_clear()
        .env("HOME", folder.path())
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .output()
        .unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        fs::read_to_string(folder.path().join("p.opg")).unwrap(),
        "use \"./base.opg\"\nrule a: pass on refund\n"
    );
}
