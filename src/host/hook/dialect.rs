//! What differs from one host to the next, but for the form of an answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::engine::policy::Policy;

/// A program that runs a coding agent, and starts hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Host {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
}

/// Where in its loop a host is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookStage {
    /// A conversation begins or is resumed, or an agent is delegated to.
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    /// The model has had its last word.
    Rest,
    /// An agent that was delegated to has had its last word.
    Return,
    /// The host leaves the conversation, which it may resume later.
    End,
}

const CLAUDE: &[(&str, HookStage)] = &[
    ("SessionStart", HookStage::Start),
    ("UserPromptSubmit", HookStage::Prompt),
    ("PreToolUse", HookStage::BeforeTool),
    ("PostToolUse", HookStage::AfterTool),
    ("SubagentStart", HookStage::Start),
    ("SubagentStop", HookStage::Return),
    ("Stop", HookStage::Rest),
    ("SessionEnd", HookStage::End),
    ("PostToolUseFailure", HookStage::AfterTool),
];

const GEMINI: &[(&str, HookStage)] = &[
    ("SessionStart", HookStage::Start),
    ("BeforeAgent", HookStage::Prompt),
    ("BeforeTool", HookStage::BeforeTool),
    ("AfterTool", HookStage::AfterTool),
    ("AfterAgent", HookStage::Rest),
    ("SessionEnd", HookStage::End),
];

impl Host {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// Its word on the command line.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "gemini"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Claude Code", "Codex CLI", "Gemini CLI"][self as usize]
    }

    /// The events that the hook is installed for.
    pub(super) fn events(self) -> &'static [(&'static str, HookStage)] {
        match self {
            Self::Claude => CLAUDE,
            // It has no event of its own for a call that failed.
            Self::Codex => &CLAUDE[..CLAUDE.len() - 1],
            Self::Gemini => GEMINI,
        }
    }

    pub(super) fn stage(self, event: &str) -> Option<HookStage> {
        self.events().iter().find(|(name, _)| *name == event).map(|(_, stage)| *stage)
    }

    /// Why `policy` seems to be written for some other agent, if it does.
    pub fn stranger_to(self, policy: &Policy) -> Option<String> {
        let shell = if self == Self::Gemini { "run_shell_command" } else { "Bash" };
        (!policy.names.tools.contains_key(shell)).then(|| {
            format!(
                "the policy doesn't declare the tool `{shell}`, as std/coding-agent does, \
                so it can't see what {}'s commands do",
                self.title()
            )
        })
    }

    /// Whether a tool's hook can end the agent's loop, and not just refuse each call.
    pub fn can_stop(self) -> bool {
        self != Self::Codex
    }

    /// Whether it can be told to refuse a call whose hook is killed or can't be started.
    pub fn can_block_on_failure(self) -> bool {
        self != Self::Gemini
    }

    /// How long it gives a hook whose settings name no timeout.
    pub(super) fn usual_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::Gemini { 60 } else { 600 })
    }

    /// How long a call may wait if nothing is known of the host's timeout.
    pub fn usual_wait(self) -> Duration {
        Duration::from_secs(if self == Self::Gemini { 45 } else { 540 })
    }

    /// What 1 stands for in a `timeout`.
    pub(super) fn tick(self) -> Duration {
        Duration::from_millis(if self == Self::Gemini { 1 } else { 1_000 })
    }

    /// The file for hooks in a project's folder.
    pub fn project_file(self, project: &Path) -> PathBuf {
        let file = if self == Self::Codex { "hooks.json" } else { "settings.json" };
        project.join(format!(".{}", self.name())).join(file)
    }

    /// The file for hooks that hold in all of the user's projects.
    pub fn user_file(self) -> Option<PathBuf> {
        let variable = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"][self as usize];
        let moved = std::env::var_os(variable).filter(|it| !it.is_empty());
        match moved.and_then(|folder| std::path::absolute(folder).ok()) {
            None => Some(self.project_file(&std::env::home_dir()?)),
            Some(home) if self == Self::Gemini => Some(self.project_file(&home)),
            Some(folder) => Some(folder.join(self.project_file(&folder).file_name()?)),
        }
    }

    /// Every file of the user's or the project's in which it looks for hooks, the weakest first.
    pub fn files(self, project: &Path) -> Vec<PathBuf> {
        // Only Codex looks above the folder in which it starts, up to the repository's.
        let top = project.ancestors().position(|folder| folder.join(".git").exists());
        let folders =
            project.ancestors().take(1 + top.filter(|_| self == Self::Codex).unwrap_or(0));
        let mut files = Vec::from_iter(folders.map(|folder| self.project_file(folder)));
        files.extend(self.user_file().filter(|file| !files.contains(file)));
        files.reverse();
        let local = || self.project_file(project).with_file_name("settings.local.json");
        files.extend((self == Self::Claude).then(local));
        files
    }
}

impl HookStage {
    /// Whether exit status 2 holds something back here. Elsewhere it does nothing, or it tells the
    /// model to keep working.
    pub fn can_block(self) -> bool {
        matches!(self, Self::Prompt | Self::BeforeTool)
    }
}
