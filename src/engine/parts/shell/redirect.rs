//! Turns a redirect, such as `> out` or `2>&1`, into parts.

use std::rc::Rc;

use super::CommandSplitter;
use super::argument::ExpandedArg;
use super::state::ShellState;
use super::syntax::tree::{Redirect, RedirectKind};
use crate::engine::parts::PartKind;

/// The file descriptor of standard input.
const STDIN: u16 = 0;

impl CommandSplitter<'_> {
    /// Adds the parts of a redirect, and returns what it may put on standard input.
    pub(super) fn follow_redirect(
        &mut self,
        redirect: &Redirect,
        state: &mut Rc<ShellState>,
    ) -> Option<ExpandedArg> {
        if redirect.kind == RedirectKind::HereText {
            let text = self.expand_unsplit(&redirect.target, state);
            return if matches!(redirect.descriptor, None | Some(STDIN)) {
                Some(text)
            } else {
                None
            };
        }

        let accesses = file_accesses(redirect);
        let affects_input =
            redirect.kind == RedirectKind::CopyInput || accesses.contains(&PartKind::Read);

        let mut targets = Vec::new();
        self.expand_word(&redirect.target, state, &mut targets);
        for target in &targets {
            match copied_descriptor(redirect.kind, target) {
                // Closing a descriptor, or copying one output to another, touches no new file.
                Some("-") => {}
                // Whether `1-` moves a descriptor or names a file depends on how it is quoted.
                Some(source) if source.is_empty() || source.contains('-') => {
                    self.add_unknown("a redirect may name either a descriptor or a file");
                }
                Some(source) if !source.starts_with('0') && !affects_input => {}
                // The file behind the descriptor was judged for one direction only.
                Some(_) => self.add_unknown("an input and an output share a descriptor"),
                None => {
                    // Bash expands the file name of `>&` a second time, so that `>&'$(cmd)'` runs
                    // the command. Only a name that no expansion can change is taken as it stands.
                    let is_expanded_again = redirect.kind == RedirectKind::CopyOutput;
                    if is_expanded_again && !target.as_literal().is_some_and(is_plain_file_name) {
                        self.add_unknown("the shell expands the target of `>&` twice");
                    }

                    for kind in accesses {
                        self.add_access(*kind, target, state.cwd.as_deref());
                    }
                }
            }
        }

        if affects_input { Some(ExpandedArg::from_input()) } else { None }
    }
}

fn is_plain_file_name(name: &str) -> bool {
    name.chars().all(|character| character.is_alphanumeric() || "_./-+:,@".contains(character))
}

/// Returns what the command can do to the target of `redirect`, if that is a file.
fn file_accesses(redirect: &Redirect) -> &'static [PartKind] {
    match (redirect.kind, redirect.descriptor) {
        (RedirectKind::Read, None | Some(STDIN)) => &[PartKind::Read],
        // A descriptor can be opened again in the other direction. After `1< file`, for example,
        // the file can be written through `/dev/stdout`.
        (RedirectKind::Read | RedirectKind::ReadWrite, _) | (_, Some(STDIN)) => {
            &[PartKind::Read, PartKind::Write]
        }
        _ => &[PartKind::Write],
    }
}

/// Returns the descriptor that `<&` or `>&` copies, or `-` if it closes one. With any other target,
/// `>&` redirects to a file.
fn copied_descriptor(kind: RedirectKind, target: &ExpandedArg) -> Option<&str> {
    if !matches!(kind, RedirectKind::CopyInput | RedirectKind::CopyOutput) {
        return None;
    }
    target
        .as_literal()
        .filter(|text| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
}
