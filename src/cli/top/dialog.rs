//! The dialogs that can be open over the console's panes.
//!
//! A dialog holds its own copy of the session's id or the call that it acts on. So an update that
//! arrives while it is open can't change what the user's next key applies to.

use serde_json::Value;

use super::form::OpForm;
use super::input::TextInput;
use super::list::SelectableList;
use super::pager::Pager;
use super::shortcuts::AvailableOp;
use crate::control::service::ApprovalRequest;

pub(super) enum Dialog {
    /// The user is typing the filter for the list of sessions.
    Filter,
    OpMenu(OpMenu),
    OpForm(OpForm),
    /// A full-screen page of text: a session's details, the log, or the help.
    Pager(Pager),
    CallReview(CallReview),
    ArgsEditor(ArgsEditor),
}

/// A searchable list of the ops that can be sent to one session.
pub(super) struct OpMenu {
    pub ops: SelectableList<AvailableOp>,
    pub search: TextInput,
}

/// A waiting call, shown in full so that the user can approve or deny it.
pub(super) struct CallReview {
    pub request: Box<ApprovalRequest>,
    /// The arguments to approve in place of the call's own, if the user has edited them.
    pub edited_args: Option<Value>,
    pub pager: Pager,
}

/// An editor for a waiting call's arguments, as one line of JSON.
pub(super) struct ArgsEditor {
    pub request: Box<ApprovalRequest>,
    pub input: TextInput,
    /// Why the text was rejected, if the last key submitted it.
    pub error: Option<serde_json::Error>,
}

impl CallReview {
    pub fn new(request: Box<ApprovalRequest>, edited_args: Option<Value>) -> Self {
        let pager = Pager::for_call(&request, edited_args.as_ref());
        Self { request, edited_args, pager }
    }
}
