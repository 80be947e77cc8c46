//! The real hosts, each with a new home and a scripted model. `.ci/setup/hooks.sh` installs them.

mod model;
mod scenes;

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::settings::succeeds;
use crate::world::{OPGATE, Running, World, until};
use model::{Model, Request};

struct Agent {
    process: Option<Running>,
    host: &'static str,
    world: World,
    model: Model,
}

impl Agent {
    /// A host with the hook installed in the project, which is the world's folder.
    fn installed(host: &'static str, options: &str) -> Self {
        let (world, model) = (World::new(), Model::start());
        world.write("p.opg", "use \"std/coding-agent\"");
        succeeds(&world, format!("hook install {host} --policy p.opg {options}").trim());
        let codex = format!(
            "model = 'mock'\nmodel_provider = 'm'\ncheck_for_update_on_startup = false\n\
            analytics.enabled = false\nfeatures.plugins = false\n\
            model_providers.m = {{ name = 'm', base_url = '{}/v1', wire_api = 'responses' }}\n\
            projects.'{}'.trust_level = 'trusted'\n",
            model.url,
            world.root.display(),
        );
        world.write("home/.codex/config.toml", &codex);
        let trusted = serde_json::json!({ world.root.to_str().unwrap(): "TRUST_FOLDER" });
        world.write("home/.gemini/trustedFolders.json", &trusted.to_string());
        let gemini = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}"#;
        world.write("home/.gemini/settings.json", gemini);
        Self { process: None, host, world, model }
    }

    fn started(host: &'static str, options: &str) -> Self {
        let mut agent = Self::installed(host, options);
        agent.start(&[], &[]);
        agent
    }

    /// The host's program, behind the words `before`.
    fn command(&self, before: &[&str]) -> Command {
        let tools = std::env::var("OPGATE_AGENTS").unwrap();
        let program = format!("{tools}/node_modules/.bin/{}", self.host);
        let words = [before, &[&*program]].concat();
        let mut command = self.world.command(words[0]);
        command.args(&words[1..]).env("TMPDIR", self.world.path("home"));
        match self.host {
            "claude" => command.envs([
                ("ANTHROPIC_BASE_URL", &*self.model.url),
                ("ANTHROPIC_API_KEY", "none"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ]),
            "gemini" => command
                .envs([("GOOGLE_GEMINI_BASE_URL", &*self.model.url), ("GEMINI_API_KEY", "none")]),
            _ => &mut command,
        };
        command
    }

    fn start(&mut self, before: &[&str], more: &[&str]) {
        let (first, last) = match self.host {
            "claude" => ("--permission-mode default --allowedTools Bash,Agent", "-p go"),
            "codex" => (
                "exec --skip-git-repo-check -s danger-full-access --dangerously-bypass-hook-trust",
                "go",
            ),
            _ => ("-m gemini-2.5-flash --approval-mode yolo", "-p go"),
        };
        let (mut command, log) =
            (self.command(before), File::create(self.world.path("said")).unwrap());
        command.args(first.split(' ')).args(more).args(last.split(' '));
        self.process = Some(Running::start(command.stdout(log.try_clone().unwrap()).stderr(log)));
    }

    fn start_under_run(&mut self) {
        self.start(&[OPGATE, "run", "--session", "job", "--"], &[]);
    }

    fn resume(&mut self) {
        let came = self.world.json(&["log"]).into_iter().find(|it| it["name"] == "host-came");
        let id = came.map_or(self.session(), |it| it["trigger"]["id"].as_str().unwrap().into());
        self.start(&[], &[if self.host == "codex" { "resume" } else { "--resume" }, &id]);
    }

    /// The host's next request, or none if it exits first.
    fn listen(&mut self) -> Option<Request> {
        let (mut request, process) = (None, self.process.as_mut().unwrap());
        until("the host asks its model, or exits", || {
            request = self.model.requests.recv_timeout(Duration::from_millis(20)).ok();
            request.is_some() || process.0.try_wait().unwrap().is_some()
        });
        request
    }

    /// The next request, in which the model must be told `news`.
    #[track_caller]
    fn told(&mut self, news: &str) -> Request {
        let request = self.listen().filter(|request| request.body.contains(news));
        request.unwrap_or_else(|| {
            panic!("the model was not told `{news}`: {}", self.world.read("said"))
        })
    }

    #[track_caller]
    fn exits(&mut self) {
        assert!(self.listen().is_none(), "the loop went on: {}", self.world.read("said"));
    }

    fn session(&self) -> String {
        self.world.sessions()[0]["session"].as_str().unwrap().into()
    }

    fn send(&self, op: &str, args: &str) {
        self.world.send(format!("{op} {} {args}", self.session()).trim());
    }

    fn made(&self, file: &str) -> bool {
        Path::new(&self.world.path(file)).exists()
    }

    fn has_leaked(&self) -> bool {
        self.world.json(&["log"]).iter().any(|record| record["name"] == "leak")
    }
}
