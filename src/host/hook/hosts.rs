//! The three hosts, and how they differ in their events, limits and settings files.
//!
//! The differences in what they accept as a hook's response are in `response.rs`.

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

/// The point of its loop at which a host sends an event. Each host has its own names for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookStage {
    /// A conversation begins or is resumed, or a subagent starts.
    Start,
    /// The user has submitted a prompt.
    Prompt,
    BeforeTool,
    AfterTool,
    /// The model has finished its answer, and the host is about to wait for the user.
    TurnEnd,
    /// A subagent has finished, and is about to return to its parent.
    SubagentEnd,
    /// The host leaves the conversation, which it may resume later.
    HostExit,
}

const CLAUDE_EVENTS: &[(&str, HookStage)] = &[
    ("SessionStart", HookStage::Start),
    ("UserPromptSubmit", HookStage::Prompt),
    ("PreToolUse", HookStage::BeforeTool),
    ("PostToolUse", HookStage::AfterTool),
    ("SubagentStart", HookStage::Start),
    ("SubagentStop", HookStage::SubagentEnd),
    ("Stop", HookStage::TurnEnd),
    ("SessionEnd", HookStage::HostExit),
    // This one must stay last, because Codex has all the events but this one.
    ("PostToolUseFailure", HookStage::AfterTool),
];

const GEMINI_EVENTS: &[(&str, HookStage)] = &[
    ("SessionStart", HookStage::Start),
    ("BeforeAgent", HookStage::Prompt),
    ("BeforeTool", HookStage::BeforeTool),
    ("AfterTool", HookStage::AfterTool),
    ("AfterAgent", HookStage::TurnEnd),
    ("SessionEnd", HookStage::HostExit),
];

impl Host {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The host's name on opgate's command line, which is also the name of its own program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The host's name in messages.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex CLI",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// The events that the hook is installed for.
    pub(super) fn events(self) -> &'static [(&'static str, HookStage)] {
        match self {
            Self::Claude => CLAUDE_EVENTS,
            Self::Codex => &CLAUDE_EVENTS[..CLAUDE_EVENTS.len() - 1],
            Self::Gemini => GEMINI_EVENTS,
        }
    }

    pub(super) fn stage_of(self, event_name: &str) -> Option<HookStage> {
        let (_, stage) = self.events().iter().find(|(name, _)| *name == event_name)?;
        Some(*stage)
    }

    /// Returns a warning if `policy` seems to be written for some other kind of agent.
    pub fn policy_mismatch(self, policy: &Policy) -> Option<String> {
        let shell_tool = match self {
            Self::Claude | Self::Codex => "Bash",
            Self::Gemini => "run_shell_command",
        };
        if policy.names.tools.contains_key(shell_tool) {
            return None;
        }

        Some(format!(
            "the policy doesn't declare the tool `{shell_tool}`, as std/coding-agent does, \
            so it can't see what {}'s commands do",
            self.title()
        ))
    }

    /// Whether the response to a tool's event can end the agent's loop, and not just refuse the
    /// call.
    pub fn can_stop_loop(self) -> bool {
        self != Self::Codex
    }

    /// Whether the host can be set to refuse a call whose hook is killed or can't be started.
    pub fn can_block_on_failure(self) -> bool {
        self != Self::Gemini
    }

    /// How long the host waits for a hook whose settings name no timeout.
    pub(super) fn default_hook_timeout(self) -> Duration {
        match self {
            Self::Claude | Self::Codex => Duration::from_secs(600),
            Self::Gemini => Duration::from_secs(60),
        }
    }

    /// How long a call may wait if `--wait` is not given. It is safely below the default timeout.
    pub fn default_wait(self) -> Duration {
        match self {
            Self::Claude | Self::Codex => Duration::from_secs(540),
            Self::Gemini => Duration::from_secs(45),
        }
    }

    /// The unit of a `timeout` in the host's settings.
    pub(super) fn timeout_unit(self) -> Duration {
        match self {
            Self::Claude | Self::Codex => Duration::from_secs(1),
            Self::Gemini => Duration::from_millis(1),
        }
    }

    /// The text that begins a variable in a hook's command. The host expands such a variable before
    /// any quoting counts.
    pub(super) fn variable_prefix(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("${"),
            Self::Codex => None,
            Self::Gemini => Some("$"),
        }
    }

    fn settings_file_name(self) -> &'static str {
        match self {
            Self::Claude | Self::Gemini => "settings.json",
            Self::Codex => "hooks.json",
        }
    }

    /// The file for the hooks of the project in the given folder.
    pub fn project_file(self, project: &Path) -> PathBuf {
        project.join(format!(".{}", self.name())).join(self.settings_file_name())
    }

    /// The file for the hooks of all the user's projects. A variable can move it.
    pub fn user_file(self) -> Option<PathBuf> {
        let variable = match self {
            Self::Claude => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
            Self::Gemini => "GEMINI_CLI_HOME",
        };
        let value = std::env::var_os(variable).filter(|value| !value.is_empty());
        let Some(folder) = value.and_then(|folder| std::path::absolute(folder).ok()) else {
            return Some(self.project_file(&std::env::home_dir()?));
        };

        // Gemini's variable replaces the home folder. The others name the settings' own folder.
        match self {
            Self::Gemini => Some(self.project_file(&folder)),
            Self::Claude | Self::Codex => Some(folder.join(self.settings_file_name())),
        }
    }

    /// Every file in which the host looks for hooks when it starts in `project`. A later file
    /// overrides an earlier one.
    pub fn settings_files(self, project: &Path) -> Vec<PathBuf> {
        // Only Codex also looks in the folders above, up to the root of the repository.
        let levels_up = match self {
            Self::Codex => project.ancestors().position(|folder| folder.join(".git").exists()),
            Self::Claude | Self::Gemini => None,
        };
        let folders = project.ancestors().take(1 + levels_up.unwrap_or(0));

        let mut files: Vec<PathBuf> = folders.map(|folder| self.project_file(folder)).collect();
        if let Some(user_file) = self.user_file()
            && !files.contains(&user_file)
        {
            files.push(user_file);
        }
        files.reverse();

        if self == Self::Claude {
            files.push(self.project_file(project).with_file_name("settings.local.json"));
        }
        files
    }
}

impl HookStage {
    /// Whether a hook's exit status 2 blocks the prompt or the call at this stage. At other stages
    /// it does nothing, or it tells the model to keep working.
    pub fn can_block(self) -> bool {
        matches!(self, Self::Prompt | Self::BeforeTool)
    }

    pub(super) fn is_tool_event(self) -> bool {
        matches!(self, Self::BeforeTool | Self::AfterTool)
    }

    /// Whether a model has just finished. Any text for it would then set it to work again.
    pub(super) fn is_model_finished(self) -> bool {
        matches!(self, Self::TurnEnd | Self::SubagentEnd)
    }
}
