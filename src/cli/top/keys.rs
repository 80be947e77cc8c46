//! What each key does.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use serde_json::Value;

use super::console::{Console, Dialog};
use super::field::Field;
use super::form::{ARGS, CALL, Form, Stage};
use super::list::{List, Row};
use super::offers::Offer;
use super::page::Page;
use super::text::{DOUBTFUL, FAINT, KEY, STRONG, cell, span};
use crate::control::service::ApprovalRequest;
use crate::engine::policy::Action;

/// The dialog that is open after a key, or why the key did nothing.
type Next = Result<Option<Dialog>, String>;

impl Console {
    pub fn take_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => self.press(key),
            // Terminals send a pasted line break as a carriage return.
            Event::Paste(text) => self.paste(&text.replace("\r\n", "\n").replace('\r', "\n")),
            _ => {}
        }
    }

    fn paste(&mut self, text: &str) {
        let field = match &mut self.dialog {
            Some(Dialog::Filter) => Some(&mut self.filter),
            Some(Dialog::Edit(_, field, _)) => Some(field),
            Some(Dialog::Form(form)) => form.field(),
            _ => None,
        };
        if let Some(field) = field {
            field.insert(text);
            self.sessions.filter(self.filter.text());
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.leaving = key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
        self.notice = None;
        // A letter with Ctrl or Alt is for editing text, and is never the letter's own key.
        let is_bare = (key.modifiers - KeyModifiers::SHIFT).is_empty();
        let code = if is_bare { key.code } else { KeyCode::Null };
        let next = match self.dialog.take() {
            None => self.in_lists(code),
            Some(Dialog::Filter) => Ok(self.in_filter(key)),
            Some(Dialog::Form(mut form)) => match form.press(key, code) {
                true => self.carry_on(form),
                false => Ok(None),
            },
            Some(_) if code == KeyCode::Esc => Ok(None),
            Some(Dialog::Page(_) | Dialog::Call(..)) if code == KeyCode::Char('q') => Ok(None),
            Some(Dialog::Menu(list, words)) => self.in_menu(key, list, words),
            Some(Dialog::Page(mut page)) => {
                page.press(code);
                Ok(Some(Dialog::Page(page)))
            }
            Some(Dialog::Call(call, changed, page)) => self.in_call(code, call, changed, page),
            Some(Dialog::Edit(call, field, _)) => Ok(Some(in_edit(key, call, field))),
        };
        match next {
            Ok(dialog) => self.dialog = dialog,
            Err(why) => self.notice = Some(span(why, DOUBTFUL)),
        }
    }

    fn in_lists(&mut self, key: KeyCode) -> Next {
        match key {
            KeyCode::Char('q') => self.leaving = true,
            KeyCode::Char('?') => return Ok(Some(Dialog::Page(Page::keys()))),
            KeyCode::Char('l') => return Ok(Some(Dialog::Page(Page::log(self.log.iter())))),
            KeyCode::Char('/') => {
                self.in_inbox = false;
                return Ok(Some(Dialog::Filter));
            }
            KeyCode::Esc => self.clear_filter(),
            KeyCode::Tab | KeyCode::BackTab => {
                self.in_inbox ^= true;
                if self.in_inbox && self.inbox.chosen().is_none() {
                    self.inbox.choose(0);
                }
            }
            _ if self.in_inbox && self.inbox.step(key) => {}
            _ if self.in_inbox => return self.on_call(key),
            _ if self.sessions.step(key) => {}
            KeyCode::Enter | KeyCode::Char(_) => return self.on_session(key),
            _ => {}
        }
        Ok(None)
    }

    fn clear_filter(&mut self) {
        self.filter = Field::default();
        self.sessions.filter("");
    }

    fn in_filter(&mut self, key: KeyEvent) -> Option<Dialog> {
        match key.code {
            KeyCode::Esc => self.clear_filter(),
            KeyCode::Enter if self.sessions.chosen().is_none() => self.sessions.choose(0),
            KeyCode::Enter => {}
            _ => {
                self.filter.press(key);
                self.sessions.filter(self.filter.text());
                return Some(Dialog::Filter);
            }
        }
        None
    }

    fn on_session(&mut self, key: KeyCode) -> Next {
        let status = self.sessions.chosen().ok_or("no session is selected: choose one with ↑ ↓")?;
        if key == KeyCode::Char(' ') {
            return Ok(Some(Dialog::Page(Page::session(status))));
        }
        let (controls, mut offers) = self.controls(&status.session)?;
        offers.retain(Offer::is_for_session);
        let KeyCode::Char(letter) = key else { return menu(offers) };
        let Some(name) = controls.named_by(letter) else { return Ok(None) };
        let offer = offers.into_iter().find(|offer| offer.key == Some(letter));
        let offer = offer.ok_or_else(|| format!("{}: {name} is not on offer", status.session))?;
        self.carry_on(Form::new(offer, Vec::new()))
    }

    fn in_menu(&mut self, key: KeyEvent, mut list: List<Offer>, mut words: Field) -> Next {
        match (key.code, list.chosen().cloned()) {
            (KeyCode::Enter, Some(offer)) => return self.carry_on(Form::new(offer, Vec::new())),
            (KeyCode::Char(_) | KeyCode::Backspace, _) => {
                words.press(key);
                list.filter(words.text());
                list.choose(0);
            }
            (code, _) => _ = list.step(code),
        }
        Ok(Some(Dialog::Menu(list, words)))
    }

    fn on_call(&mut self, key: KeyCode) -> Next {
        let call = self.inbox.chosen().ok_or("no call is selected: choose one with ↑ ↓")?;
        let call = Box::new(call.clone());
        match key {
            KeyCode::Enter | KeyCode::Char(' ' | 'a') => Ok(Some(read(call, None))),
            _ => self.change_or_refuse(key, call, None),
        }
    }

    fn in_call(
        &mut self,
        key: KeyCode,
        call: Box<ApprovalRequest>,
        changed: Option<Value>,
        mut page: Page,
    ) -> Next {
        match key {
            KeyCode::Char('y') if page.seen => {
                let offer = self.answer(&call, Action::Approve)?;
                let args = changed.map(|args| args.to_string()).unwrap_or_default();
                return self.carry_on(Form::new(offer, vec![(CALL, call.call), (ARGS, args)]));
            }
            KeyCode::Char('y') => self.notice = Some(span("read it to its end first", DOUBTFUL)),
            KeyCode::Char('e' | 'd') => return self.change_or_refuse(key, call, changed),
            _ => page.press(key),
        }
        Ok(Some(Dialog::Call(call, changed, page)))
    }

    fn change_or_refuse(
        &mut self,
        key: KeyCode,
        call: Box<ApprovalRequest>,
        args: Option<Value>,
    ) -> Next {
        match key {
            KeyCode::Char('d') => {
                let offer = self.answer(&call, Action::Deny)?;
                self.carry_on(Form::new(offer, vec![(CALL, call.call)]))
            }
            KeyCode::Char('e') => {
                let offer = self.answer(&call, Action::Approve)?;
                offer.op().parameters.find(ARGS).ok_or("its policy takes no changed arguments")?;
                let text = args.as_ref().unwrap_or(&call.args).to_string();
                Ok(Some(Dialog::Edit(call, Field::new(text), None)))
            }
            _ => Ok(None),
        }
    }

    /// The op that does `action` to a call, if it is on offer.
    pub fn answer(&self, call: &ApprovalRequest, action: Action) -> Result<Offer, String> {
        let (_, offers) = self.controls(&call.session)?;
        let offer = offers.into_iter().find(|offer| offer.op().does == Some(action));
        offer.ok_or_else(|| format!("{}: {} is not on offer", call.session, action.name()))
    }

    /// Sends a form's op, if it is ready.
    fn carry_on(&mut self, mut form: Form) -> Next {
        if form.stage == Stage::Ready {
            match form.op() {
                Ok(op) => {
                    let sending = format!("{}: sending {}…", form.offer.session, op.name);
                    self.notice = Some(span(sending, FAINT));
                    form.stage = Stage::Sent(self.feed.send(&form.offer.session, op));
                }
                Err(why) if !form.has_fields() => return Err(why),
                Err(why) => (form.stage, form.error) = (Stage::Filling, Some(why)),
            }
        }
        Ok((form.has_fields() || form.stage == Stage::Confirming).then_some(Dialog::Form(form)))
    }
}

fn menu(offers: Vec<Offer>) -> Next {
    let row = |offer: Offer| {
        let op = offer.op();
        let cells = vec![
            cell(offer.key.map(String::from).unwrap_or_default(), KEY),
            cell(&op.name, STRONG),
            cell(op.description.as_deref().unwrap_or_default(), FAINT),
        ];
        let key = op.name.to_string();
        Row { words: key.to_lowercase(), key, cells, item: offer }
    };
    let mut list = List::new(offers.into_iter().map(row).collect());
    list.choose(0);
    list.chosen().ok_or("its policy allows you no op now")?;
    Ok(Some(Dialog::Menu(list, Field::default())))
}

fn read(call: Box<ApprovalRequest>, changed: Option<Value>) -> Dialog {
    let page = Page::call(&call, changed.as_ref());
    Dialog::Call(call, changed, page)
}

/// Changed arguments are read in full, like any others, before they can be approved.
fn in_edit(key: KeyEvent, call: Box<ApprovalRequest>, mut field: Field) -> Dialog {
    if key.code != KeyCode::Enter {
        field.press(key);
        return Dialog::Edit(call, field, None);
    }
    match serde_json::from_str(field.text()).map(Value::Object) {
        Ok(args) => {
            let changed = (args != call.args).then_some(args);
            read(call, changed)
        }
        Err(why) => Dialog::Edit(call, field, Some(format!("this is no JSON object: {why}"))),
    }
}
