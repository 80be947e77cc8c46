//! `opgate hook HOST`, which answers one event from standard input.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use super::fail_closed::{read_event, run_fail_closed};
use super::{DEFAULT_POLICY, HookOptions, Reviewer, protected_files, state_folder};
use crate::cli::live::{ConnectionArgs, enclosing_session};
use crate::cli::options::{GlobalArgs, cwd_and_home};
use crate::cli::output::CliError;
use crate::control::service::ReasonCode;
use crate::host::HostError;
use crate::host::hook::{
    EventHandler, HookEvent, HookStage, Host, JudgeOptions, RefusalMarker, RunHistory,
    SessionFinder,
};

pub(super) fn help_example(host: Host) -> String {
    format!(
        "Example:\n  opgate hook {} --policy agent.opg < event.json\n\n\
        Exit status: 0 with any answer; on an error 2, which blocks, or 1 where nothing is to be blocked.",
        host.name()
    )
}

pub(super) fn run(
    host: Host,
    options: HookOptions,
    live: &ConnectionArgs,
    global: &GlobalArgs,
) -> ExitCode {
    let wait = options.wait.unwrap_or(host.default_wait());
    let deadline = Instant::now() + wait;
    run_fail_closed(host, wait, || answer_event(host, deadline, options, live, global)).into()
}

fn answer_event(
    host: Host,
    deadline: Instant,
    options: HookOptions,
    live: &ConnectionArgs,
    global: &GlobalArgs,
) -> Result<(), CliError> {
    let Some(event) = read_event(host)? else { return Ok(()) };

    let state_folder = state_folder(live)?;
    let invocation = HookInvocation {
        refusal_marker: RefusalMarker::new(&state_folder, &event),
        run_history: RunHistory::new(&state_folder, &event),
        event,
        deadline,
    };

    let response = invocation.handle(options, live, global);
    // A failure before a tool blocks the call, so it counts as a refusal.
    if response.is_err() && invocation.event.stage == HookStage::BeforeTool {
        invocation.refusal_marker.create();
    }

    if let Some(text) = response? {
        writeln!(io::stdout(), "{text}")?;
    }
    Ok(())
}

/// An event, with the files in which the hook remembers its conversation.
struct HookInvocation {
    event: HookEvent,
    refusal_marker: RefusalMarker,
    run_history: RunHistory,
    /// The time at which a call that still waits is refused.
    deadline: Instant,
}

impl HookInvocation {
    /// Finds the event's sessions and acts on the event. Returns the JSON to print, if any.
    fn handle(
        &self,
        options: HookOptions,
        live: &ConnectionArgs,
        global: &GlobalArgs,
    ) -> Result<Option<String>, CliError> {
        let HookOptions { review, placement, .. } = options;
        let service = live.connect()?;

        let chosen_id = placement.session.clone();
        let enclosing_session = enclosing_session();
        let finder = SessionFinder {
            service: &service,
            event: &self.event,
            session_id: chosen_id.as_deref().unwrap_or(self.event.conversation()),
            enclosing_session: enclosing_session.as_deref(),
            run_history: &self.run_history,
        };
        let load_template = || {
            let mut template =
                placement.into_new_session(global, global.load_policy(DEFAULT_POLICY)?);
            template.own_files.extend(protected_files(live));
            template.fallback = live.uses_server_policy(global)?;
            Ok(template)
        };
        let sessions = finder.find(load_template).map_err(with_advice)?;

        let (_, home) = cwd_and_home();
        let prefers_inbox = review == Reviewer::Inbox;
        let handler = EventHandler {
            event: &self.event,
            sessions: &sessions,
            refusal_marker: &self.refusal_marker,
            options: JudgeOptions { home, prefers_inbox, deadline: self.deadline },
        };
        handler.handle().map_err(with_advice)
    }
}

/// Adds the likely remedy to the two commonest errors.
fn with_advice(error: HostError) -> CliError {
    match error {
        HostError::Policy(cause) => {
            format!("the policy can't be used; mend it until `opgate check` passes\n{cause}").into()
        }
        HostError::Plane(cause) if cause.code() == Some(ReasonCode::UnknownSession) => {
            format!("{cause}\n`opgate run` and the hook must use the same store.").into()
        }
        other => other.into(),
    }
}
