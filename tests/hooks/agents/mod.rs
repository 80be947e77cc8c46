//! Tests of the hook under the real hosts, which `.ci/setup/hooks.sh` installs. Each host gets a
//! new home folder, and talks to a scripted model on loopback. This file holds the fixture.

mod model;
mod scenes;

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::settings::assert_succeeds;
use crate::world::{ChildGuard, OPGATE, TestDir, wait_until};
use model::{Model, Request};

/// A real host, its folder, and the model that it talks to.
struct Agent {
    /// The host's process, once it has been started. It is the first field, so that it is killed
    /// before its folder is deleted.
    process: Option<ChildGuard>,
    host: &'static str,
    dir: TestDir,
    model: Model,
}

impl Agent {
    /// Installs the hook with `options` in a new project, and does not start the host.
    fn installed(host: &'static str, options: &str) -> Self {
        let dir = TestDir::new();
        let model = Model::start();
        dir.write("p.opg", "use \"std/coding-agent\"");
        assert_succeeds(&dir, format!("hook install {host} --policy p.opg {options}").trim());

        // These settings make Codex and Gemini trust the project, and turn off updates and
        // telemetry.
        let codex = format!(
            "model = 'mock'\nmodel_provider = 'm'\ncheck_for_update_on_startup = false\n\
            analytics.enabled = false\nfeatures.plugins = false\n\
            model_providers.m = {{ name = 'm', base_url = '{}/v1', wire_api = 'responses' }}\n\
            projects.'{}'.trust_level = 'trusted'\n",
            model.url,
            dir.root.display(),
        );
        dir.write("home/.codex/config.toml", &codex);

        let trusted = serde_json::json!({ dir.root.to_str().unwrap(): "TRUST_FOLDER" });
        dir.write("home/.gemini/trustedFolders.json", &trusted.to_string());
        let gemini = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}"#;
        dir.write("home/.gemini/settings.json", gemini);

        Self { process: None, host, dir, model }
    }

    /// Installs the hook with `options`, and starts the host.
    fn started(host: &'static str, options: &str) -> Self {
        let mut agent = Self::installed(host, options);
        agent.start(&[], &[]);
        agent
    }

    /// Prepares the host's program to use the scripted model. `wrapper` is the command that starts
    /// the program, and may be empty.
    fn command(&self, wrapper: &[&str]) -> Command {
        let tools = std::env::var("OPGATE_AGENTS").unwrap();
        let program = format!("{tools}/node_modules/.bin/{}", self.host);
        let words = [wrapper, &[&*program]].concat();
        let mut command = self.dir.command(words[0]);
        command.args(&words[1..]).env("TMPDIR", self.dir.path("home"));

        match self.host {
            "claude" => command.envs([
                ("ANTHROPIC_BASE_URL", &*self.model.url),
                ("ANTHROPIC_API_KEY", "none"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ]),
            "gemini" => command
                .envs([("GOOGLE_GEMINI_BASE_URL", &*self.model.url), ("GEMINI_API_KEY", "none")]),
            // Codex has the model's address in its settings.
            _ => &mut command,
        };
        command
    }

    /// Starts the host on one prompt, with its own permission prompts out of the way. Its output
    /// goes to the file `said`.
    fn start(&mut self, wrapper: &[&str], extra_args: &[&str]) {
        let (options, prompt) = match self.host {
            "claude" => ("--permission-mode default --allowedTools Bash,Agent", "-p go"),
            "codex" => (
                "exec --skip-git-repo-check -s danger-full-access --dangerously-bypass-hook-trust",
                "go",
            ),
            _ => ("-m gemini-2.5-flash --approval-mode yolo", "-p go"),
        };

        let mut command = self.command(wrapper);
        command.args(options.split(' ')).args(extra_args).args(prompt.split(' '));
        let log = File::create(self.dir.path("said")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.process = Some(ChildGuard::spawn(&mut command));
    }

    /// Starts the host under `opgate run`, as the session `job`.
    fn start_under_run(&mut self) {
        self.start(&[OPGATE, "run", "--session", "job", "--"], &[]);
    }

    /// Starts the host again on the same conversation, outside any run.
    fn resume(&mut self) {
        // Under a run, the session has the run's id, and a note holds the conversation's.
        let log = self.dir.opgate_json(&["log"]);
        let arrival = log.iter().find(|record| record["name"] == "host-came");
        let mut id = self.session();
        if let Some(record) = arrival {
            id = record["trigger"]["id"].as_str().unwrap().into();
        }

        let resume = if self.host == "codex" { "resume" } else { "--resume" };
        self.start(&[], &[resume, &id]);
    }

    /// Waits for the host's next request to the model. Returns `None` if the host exits first.
    fn next_request(&mut self) -> Option<Request> {
        let process = self.process.as_mut().unwrap();
        let mut request = None;
        wait_until("the host asks its model, or exits", || {
            request = self.model.requests.recv_timeout(Duration::from_millis(20)).ok();
            request.is_some() || process.child.try_wait().unwrap().is_some()
        });
        request
    }

    /// Waits for the next request, which must contain `news`. An empty string accepts any request.
    #[track_caller]
    fn expect_request(&mut self, news: &str) -> Request {
        match self.next_request() {
            Some(request) if request.body.contains(news) => request,
            _ => panic!("the model was not told `{news}`: {}", self.dir.read("said")),
        }
    }

    /// Checks that the host exits without another request to the model.
    #[track_caller]
    fn expect_exit(&mut self) {
        assert!(self.next_request().is_none(), "the loop went on: {}", self.dir.read("said"));
    }

    /// Returns the id of the first session in the store.
    fn session(&self) -> String {
        self.dir.sessions()[0]["session"].as_str().unwrap().into()
    }

    /// Sends an op that must pass to that session.
    fn send(&self, op: &str, args: &str) {
        self.dir.send(format!("{op} {} {args}", self.session()).trim());
    }

    /// Whether a file exists in the project, which shows whether the call that makes it ran.
    fn has_file(&self, file: &str) -> bool {
        Path::new(&self.dir.path(file)).exists()
    }

    /// Whether the log records that the host ran a call that was refused.
    fn has_leaked(&self) -> bool {
        self.dir.opgate_json(&["log"]).iter().any(|record| record["name"] == "leak")
    }
}
