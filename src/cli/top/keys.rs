//! What each key does, in the panes and in each dialog.
//!
//! The open dialog is taken out of the console and given to its handler. The handler returns the
//! dialog that should be open afterwards, which may be the same one, another, or none.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use serde_json::Value;

use super::console::{Console, OpLookupError, Pane};
use super::dialog::{ArgsEditor, CallReview, Dialog, OpMenu};
use super::form::{FormStage, OpForm, OpFormError};
use super::input::{TextInput, command_key};
use super::list::SelectableList;
use super::pager::Pager;
use super::rows::op_row;
use super::shortcuts::AvailableOp;
use super::text::{FAINT, WARNING, span};
use crate::control::service::ApprovalRequest;
use crate::engine::policy::Action;

/// The dialog that is open after a key, or the reason why the key did nothing.
type KeyResult = Result<Option<Dialog>, KeyError>;

/// The reasons why a key does nothing. The console shows one as a notice, and closes any dialog.
#[derive(Debug, thiserror::Error)]
enum KeyError {
    #[error("no session is selected: choose one with ↑ ↓")]
    NoSessionSelected,
    #[error("no call is selected: choose one with ↑ ↓")]
    NoCallSelected,
    #[error("its policy allows you no op now")]
    NoOpsAvailable,
    #[error("its policy takes no changed arguments")]
    ArgsNotEditable,
    #[error(transparent)]
    OpLookup(#[from] OpLookupError),
    #[error(transparent)]
    InvalidForm(#[from] OpFormError),
}

impl Console {
    pub fn handle_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => self.handle_key(key),
            // Terminals send a pasted line break as a carriage return.
            Event::Paste(text) => self.paste(&text.replace("\r\n", "\n").replace('\r', "\n")),
            _ => {}
        }
    }

    /// Inserts text into the input that has the cursor. If there is none, the text is dropped.
    fn paste(&mut self, text: &str) {
        let input = match &mut self.dialog {
            Some(Dialog::Filter) => Some(&mut self.filter),
            Some(Dialog::ArgsEditor(editor)) => Some(&mut editor.input),
            Some(Dialog::OpForm(form)) => form.focused_input(),
            _ => None,
        };

        if let Some(input) = input {
            input.insert(text);
            self.sessions.set_filter(self.filter.text());
        }
    }

    fn handle_key(&mut self, key: KeyEvent) {
        self.should_quit = key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
        self.notice = None;

        let command = command_key(key);
        let result = match self.dialog.take() {
            None => self.handle_pane_key(command),
            Some(Dialog::Filter) => Ok(self.handle_filter_key(key)),
            Some(Dialog::OpForm(form)) => match form.handle_key(key) {
                Some(form) => self.advance_form(form),
                None => Ok(None),
            },
            Some(_) if command == KeyCode::Esc => Ok(None),
            Some(Dialog::Pager(_) | Dialog::CallReview(_)) if command == KeyCode::Char('q') => {
                Ok(None)
            }
            Some(Dialog::OpMenu(menu)) => self.handle_menu_key(key, menu),
            Some(Dialog::Pager(mut pager)) => {
                pager.scroll(command);
                Ok(Some(Dialog::Pager(pager)))
            }
            Some(Dialog::CallReview(review)) => self.handle_review_key(command, review),
            Some(Dialog::ArgsEditor(editor)) => Ok(Some(handle_editor_key(key, editor))),
        };

        match result {
            Ok(dialog) => self.dialog = dialog,
            Err(error) => self.notice = Some(span(error.to_string(), WARNING)),
        }
    }

    /// Handles a key when no dialog is open.
    fn handle_pane_key(&mut self, key: KeyCode) -> KeyResult {
        match key {
            KeyCode::Char('q') => self.should_quit = true,
            KeyCode::Char('?') => return Ok(Some(Dialog::Pager(Pager::for_help()))),
            KeyCode::Char('l') => return Ok(Some(Dialog::Pager(Pager::for_log(self.log.iter())))),
            KeyCode::Char('/') => {
                self.focused_pane = Pane::Sessions;
                return Ok(Some(Dialog::Filter));
            }
            KeyCode::Esc => self.clear_filter(),
            KeyCode::Tab | KeyCode::BackTab => self.switch_pane(),
            _ if self.focused_pane == Pane::Inbox => return self.handle_inbox_key(key),
            _ => return self.handle_sessions_key(key),
        }
        Ok(None)
    }

    fn switch_pane(&mut self) {
        if self.focused_pane == Pane::Inbox {
            self.focused_pane = Pane::Sessions;
            return;
        }

        self.focused_pane = Pane::Inbox;
        if self.inbox.selected().is_none() {
            self.inbox.select(0);
        }
    }

    fn clear_filter(&mut self) {
        self.filter = TextInput::default();
        self.sessions.set_filter("");
    }

    fn handle_filter_key(&mut self, key: KeyEvent) -> Option<Dialog> {
        match key.code {
            KeyCode::Esc => {
                self.clear_filter();
                None
            }
            KeyCode::Enter => {
                if self.sessions.selected().is_none() {
                    self.sessions.select(0);
                }
                None
            }
            _ => {
                self.filter.handle_key(key);
                self.sessions.set_filter(self.filter.text());
                Some(Dialog::Filter)
            }
        }
    }

    fn handle_sessions_key(&mut self, key: KeyCode) -> KeyResult {
        let has_moved = self.sessions.move_selection(key);
        if has_moved || !matches!(key, KeyCode::Enter | KeyCode::Char(_)) {
            return Ok(None);
        }

        let status = self.sessions.selected().ok_or(KeyError::NoSessionSelected)?;
        let letter = match key {
            KeyCode::Char(' ') => return Ok(Some(Dialog::Pager(Pager::for_session(status)))),
            KeyCode::Char(letter) => letter,
            _ => return open_menu(self.session_ops(status)?),
        };

        // A letter that is no op's shortcut is ignored. An op that can't be sent now gets a notice.
        let Some(op_name) = self.shortcuts_for(status)?.op_name_for_key(letter) else {
            return Ok(None);
        };
        let op = self.session_ops(status)?.into_iter().find(|op| op.key == Some(letter));
        let op = op.ok_or_else(|| OpLookupError::NotAvailable {
            session: status.session.clone(),
            op: op_name.to_owned(),
        })?;
        self.advance_form(OpForm::new(op))
    }

    fn handle_menu_key(&mut self, key: KeyEvent, mut menu: OpMenu) -> KeyResult {
        match key.code {
            KeyCode::Enter => {
                if let Some(op) = menu.ops.selected() {
                    return self.advance_form(OpForm::new(op.clone()));
                }
            }
            KeyCode::Char(_) | KeyCode::Backspace => {
                menu.search.handle_key(key);
                menu.ops.set_filter(menu.search.text());
                menu.ops.select(0);
            }
            code => {
                menu.ops.move_selection(code);
            }
        }
        Ok(Some(Dialog::OpMenu(menu)))
    }

    fn handle_inbox_key(&mut self, key: KeyCode) -> KeyResult {
        if self.inbox.move_selection(key) {
            return Ok(None);
        }

        let request = Box::new(self.inbox.selected().ok_or(KeyError::NoCallSelected)?.clone());
        match key {
            // Even `a` only opens the call, because a call must be read before it is approved.
            KeyCode::Enter | KeyCode::Char(' ' | 'a') => {
                Ok(Some(Dialog::CallReview(CallReview::new(request, None))))
            }
            KeyCode::Char('e') => self.open_args_editor(request, None),
            KeyCode::Char('d') => self.deny_call(*request),
            _ => Ok(None),
        }
    }

    fn handle_review_key(&mut self, key: KeyCode, mut review: CallReview) -> KeyResult {
        match key {
            // An agent could hide the dangerous part of a call below the edge of the screen.
            KeyCode::Char('y') if !review.pager.has_shown_end => {
                self.notice = Some(span("read it to its end first", WARNING));
            }
            KeyCode::Char('y') => return self.approve_call(*review.request, review.edited_args),
            KeyCode::Char('e') => return self.open_args_editor(review.request, review.edited_args),
            KeyCode::Char('d') => return self.deny_call(*review.request),
            _ => review.pager.scroll(key),
        }
        Ok(Some(Dialog::CallReview(review)))
    }

    fn approve_call(&mut self, request: ApprovalRequest, edited_args: Option<Value>) -> KeyResult {
        let op = self.op_for_call(&request, Action::Approve)?;
        self.advance_form(OpForm::for_approval(op, request.call, edited_args))
    }

    fn deny_call(&mut self, request: ApprovalRequest) -> KeyResult {
        let op = self.op_for_call(&request, Action::Deny)?;
        self.advance_form(OpForm::for_denial(op, request.call))
    }

    fn open_args_editor(
        &self,
        request: Box<ApprovalRequest>,
        edited_args: Option<Value>,
    ) -> KeyResult {
        if !self.op_for_call(&request, Action::Approve)?.accepts_edited_args() {
            return Err(KeyError::ArgsNotEditable);
        }

        let input = TextInput::new(edited_args.as_ref().unwrap_or(&request.args).to_string());
        Ok(Some(Dialog::ArgsEditor(ArgsEditor { request, input, error: None })))
    }

    /// Sends a form's op if the form is ready, and keeps the form open if it has anything to show.
    fn advance_form(&mut self, mut form: OpForm) -> KeyResult {
        if form.stage == FormStage::Ready {
            match form.build_op() {
                Ok(op) => {
                    let session = &form.op.session;
                    self.notice = Some(span(format!("{session}: sending {}…", op.name), FAINT));
                    form.stage = FormStage::Sent(self.workers.send_op(session, op));
                }
                Err(error) if form.has_fields() => form.reopen_with_error(error.to_string()),
                Err(error) => return Err(error.into()),
            }
        }

        if form.has_fields() || form.stage == FormStage::Confirming {
            Ok(Some(Dialog::OpForm(form)))
        } else {
            Ok(None)
        }
    }
}

fn open_menu(ops: Vec<AvailableOp>) -> KeyResult {
    if ops.is_empty() {
        return Err(KeyError::NoOpsAvailable);
    }

    let mut ops = SelectableList::new(ops.into_iter().map(op_row).collect());
    ops.select(0);
    Ok(Some(Dialog::OpMenu(OpMenu { ops, search: TextInput::default() })))
}

/// Enter leads back to the review of the call, so that edited arguments are read in full before
/// they can be approved, like any others.
fn handle_editor_key(key: KeyEvent, mut editor: ArgsEditor) -> Dialog {
    if key.code != KeyCode::Enter {
        editor.input.handle_key(key);
        editor.error = None;
        return Dialog::ArgsEditor(editor);
    }

    match serde_json::from_str(editor.input.text()) {
        Ok(members) => {
            let args = Value::Object(members);
            let edited_args = if args == editor.request.args { None } else { Some(args) };
            Dialog::CallReview(CallReview::new(editor.request, edited_args))
        }
        Err(error) => {
            editor.error = Some(error);
            Dialog::ArgsEditor(editor)
        }
    }
}
