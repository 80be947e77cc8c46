//! `opgate hook install` and `opgate hook uninstall`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::{BUILT_IN, Options, Reviewer};
use crate::base::diagnostic::printable;
use crate::base::value::duration;
use crate::cli::live::{Live, Placement, SERVER, STORE, enclosing_session};
use crate::cli::options::Global;
use crate::cli::output::{self, Failure, Outcome};
use crate::host::hook::{Host, HostSettings};
use crate::project;

/// Add the hook to a host's settings, and keep all else in the file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate hook install claude --policy agent.opg --review inbox")]
pub(super) struct Install {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    options: Options,
}

/// Take the hook out of a host's settings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate hook uninstall claude --user")]
pub(super) struct Uninstall {
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Target {
    /// The program that runs the agent
    #[arg(value_enum)]
    host: Host,
    /// Your own settings, for every project [default: those of the project in this folder]
    #[arg(long)]
    user: bool,
}

impl Target {
    fn settings(&self) -> Result<HostSettings, Failure> {
        if let Some(session) = enclosing_session() {
            return Err(
                format!("this runs as the agent of `{session}`, which can't change hooks").into()
            );
        }
        let file = match self.user {
            true => self.host.user_file().ok_or("there is no home folder")?,
            false => self.host.project_file(&std::env::current_dir()?),
        };
        Ok(HostSettings::read(self.host, file)?)
    }
}

pub(super) fn install(
    Install { target, options }: Install,
    live: &Live,
    global: &Global,
) -> Outcome {
    const WAIT: Duration = Duration::from_secs(540);
    let (host, mut settings) = (target.host, target.settings()?);
    // A hook that can't work blocks every call, so it is not installed.
    let mut policy = global.policy_path(BUILT_IN)?;
    let loaded = project::load(&policy)?;
    live.service()?;
    if project::built_in_name(&policy).is_none() {
        policy = std::path::absolute(policy)?;
    }
    let policy = (!live.defers_to_server(global)?).then_some(policy);
    let wait = options.wait.unwrap_or(WAIT);
    settings.install(&command_line(host, policy.clone(), wait, options, live)?, wait)?;
    settings.save()?;
    let doubt = policy.as_ref().and_then(|_| host.stranger_to(&loaded));
    let (title, file) = (host.title(), settings.file.display());
    let policy = policy.map_or("the server's policy".into(), |it| it.display().to_string());
    let next = match host {
        Host::Codex => "Codex skips a hook until you trust it: start it, and do so under /hooks",
        Host::Claude if target.user => "Start it anew, and its session shows in `opgate ps`",
        Host::Claude => "Start it anew in this very folder, and its session shows in `opgate ps`",
        Host::Gemini => {
            "Start it anew in a folder that it trusts, and its session shows in `opgate ps`"
        }
    };
    say(&format!("{title} now asks opgate before each call, under {policy} ({file})."))?;
    if let Some(doubt) = doubt {
        say(&format!("But {doubt}."))?;
    }
    say(&format!("{next}. `opgate hook doctor {}` checks it.", host.name()))
}

pub(super) fn uninstall(Uninstall { target }: &Uninstall) -> Outcome {
    let mut settings = target.settings()?;
    if !settings.uninstall() {
        return say(&format!("{} has no hook of opgate's.", settings.file.display()));
    }
    settings.save()?;
    say(&format!("The hook is out of {}.", settings.file.display()))
}

fn say(text: &str) -> Outcome {
    let mut out = output::text();
    writeln!(out, "{}", printable(text))?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// What the host is to start. It leans on neither the working folder nor the environment, but for
/// a token that is in no file, since no file of settings should hold one.
fn command_line(
    host: Host,
    policy: Option<PathBuf>,
    wait: Duration,
    Options { review, placement, .. }: Options,
    live: &Live,
) -> Result<Vec<String>, Failure> {
    let mut words: Vec<OsString> =
        vec![std::env::current_exe()?.into(), "hook".into(), host.name().into()];
    let mut add = |flag: &str, value: OsString| match value.as_encoded_bytes().starts_with(b"-") {
        true => words.push([format!("--{flag}=").into(), value].into_iter().collect()),
        false => words.extend([format!("--{flag}").into(), value]),
    };
    let token_file = live.token_file.as_ref().map(std::path::absolute).transpose()?;
    for (flag, file) in [("policy", policy), ("token-file", token_file)] {
        file.into_iter().for_each(|file| add(flag, file.into()));
    }
    for (name, place) in live.environment()?.into_iter().filter(|(_, place)| !place.is_empty()) {
        let url = place.to_str().and_then(|place| url::Url::parse(place).ok());
        let is_secret = |url: &url::Url| {
            url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password")
        };
        match name {
            STORE | SERVER if url.as_ref().is_some_and(is_secret) => {
                return Err("the URL's password would be written into the host's settings; \
                    go through `opgate serve` and --server"
                    .into());
            }
            STORE => add("store", place),
            SERVER => add("server", place),
            _ => {}
        }
    }
    add("wait", duration::format(wait.as_millis().try_into()?).into());
    if review == Reviewer::Inbox {
        add("review", "inbox".into());
    }
    let Placement { session, lane, wave, labels, parent } = placement;
    let named = [("session", session), ("lane", lane), ("wave", wave), ("parent", parent)];
    for (flag, value) in named.into_iter().chain(labels.into_iter().map(|it| ("label", Some(it)))) {
        value.into_iter().for_each(|value| add(flag, value.into()));
    }
    let text =
        |word: OsString| word.into_string().map_err(|it| format!("{} is not UTF-8", it.display()));
    Ok(words.into_iter().map(text).collect::<Result<_, _>>()?)
}
