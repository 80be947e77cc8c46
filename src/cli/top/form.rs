//! An op on its way: its arguments are asked for, a stop is confirmed, and the answer is awaited.

use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::field::Field;
use super::offers::Offer;
use super::text::{BAD, FAINT, PLAIN, STRONG, hints, span, wrap};
use crate::base::value::{Text, Type};
use crate::cli::send;
use crate::control::service::Op;

/// The parameters by which the plane knows a call, and its changed arguments.
pub(super) const CALL: &str = "call";
pub(super) const ARGS: &str = "args";

/// It holds its session's id from the moment it opens, whatever the lists do.
pub(super) struct Form {
    pub offer: Offer,
    /// Arguments that are not asked for. An empty one is left out.
    given: Vec<(&'static str, String)>,
    fields: Vec<(Text, Type, Field)>,
    focus: usize,
    pub stage: Stage,
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Filling,
    Confirming,
    Ready,
    /// With its ticket.
    Sent(u64),
}

impl Form {
    pub fn new(offer: Offer, given: Vec<(&'static str, String)>) -> Self {
        let asked = offer.op().parameters.fields.iter();
        let asked = asked.filter(|(name, _)| given.iter().all(|(it, _)| name.as_str() != *it));
        let fields = asked.map(|(name, ty)| (name.clone(), ty.clone(), Field::default())).collect();
        let mut form = Self { offer, given, fields, focus: 0, stage: Stage::Filling, error: None };
        if !form.has_fields() {
            form.stage = form.after_filling();
        }
        form
    }

    pub fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    fn after_filling(&self) -> Stage {
        if self.offer.stops() { Stage::Confirming } else { Stage::Ready }
    }

    pub fn field(&mut self) -> Option<&mut Field> {
        let is_filling = self.stage == Stage::Filling;
        self.fields.get_mut(self.focus).filter(|_| is_filling).map(|(.., field)| field)
    }

    /// Takes a key, which means `code` unless it edits text. Says whether the form stays open.
    pub fn press(&mut self, key: KeyEvent, code: KeyCode) -> bool {
        let count = self.fields.len();
        match (self.stage, code) {
            (Stage::Confirming, KeyCode::Char('y')) => self.stage = Stage::Ready,
            (Stage::Confirming, _) | (_, KeyCode::Esc) => return false,
            (Stage::Filling, KeyCode::Enter) => self.stage = self.after_filling(),
            (Stage::Filling, KeyCode::Tab | KeyCode::Down) => self.focus = (self.focus + 1) % count,
            (Stage::Filling, KeyCode::BackTab | KeyCode::Up) => {
                self.focus = (self.focus + count - 1) % count;
            }
            _ => self.field().into_iter().for_each(|field| field.press(key)),
        }
        true
    }

    /// The op, with its arguments read as `opgate send` reads them.
    pub fn op(&self) -> Result<Op, String> {
        let (policy, name) = (&self.offer.policy, self.offer.op().name.as_str());
        let given = self.given.iter().map(|(name, text)| (*name, text.as_str()));
        let typed = self.fields.iter().map(|(name, _, field)| (name.as_str(), field.text()));
        let filled = given.chain(typed).filter(|(_, text)| !text.is_empty());
        let words: Vec<String> = filled.map(|(name, text)| format!("{name}={text}")).collect();
        let args = send::arguments(Some(&**policy), name, &words).map_err(|why| why.to_string())?;
        if let Some(flaw) = policy.op(name).args(args.as_str()).build().flaw {
            return Err(flaw.into());
        }
        Ok(Op { if_revision: self.offer.if_revision(), ..Op::new(name).args(args) })
    }

    /// What it shows in `width` columns. In too few lines, the field with the cursor is among them.
    pub fn lines(&self, width: usize, height: usize) -> Vec<Line<'static>> {
        let (op, session) = (self.offer.op(), &self.offer.session);
        let call = self.given.iter().find(|(name, _)| *name == CALL);
        let target = call.map_or_else(|| session.clone(), |(_, id)| format!("{id} of {session}"));
        let mut head = vec![span(format!("{} {target}", op.name), STRONG)];
        head.extend(op.description.iter().map(|text| span(text, FAINT)));
        head.extend(op.cascades.then(|| span("It also goes to every descendant.", FAINT)));
        let mut foot: Vec<_> = self.error.iter().map(|error| span(error, BAD)).collect();
        if self.stage == Stage::Confirming {
            foot.push(span("This stops the session. Send it?", BAD));
        }
        let (mut lines, mut foot) = (wrap(&head, width), wrap(&foot, width));
        foot.push(match self.stage {
            Stage::Filling if self.fields.len() > 1 => {
                hints(&[("enter", "send"), ("tab", "next"), ("esc", "cancel")])
            }
            Stage::Filling => hints(&[("enter", "send"), ("esc", "cancel")]),
            Stage::Confirming => hints(&[("y", "send"), ("any other key", "cancel")]),
            Stage::Ready | Stage::Sent(_) => span("sending…", FAINT).into(),
        });
        lines.truncate(height.saturating_sub(foot.len() + 1 + self.fields.len().min(1)).max(1));
        let room = height.saturating_sub(lines.len() + foot.len() + 1).max(1);
        let shown = self.fields.iter().enumerate().skip((self.focus + 1).saturating_sub(room));
        lines.push(Line::default());
        for (place, (name, ty, field)) in shown.take(room) {
            let label = [span(name, PLAIN), span(format!(" ({}): ", kind(ty)), FAINT)];
            let left = width.saturating_sub(label[0].width() + label[1].width());
            let has_cursor = place == self.focus && self.stage == Stage::Filling;
            lines.push(label.into_iter().chain(field.view(left, has_cursor)).collect());
        }
        lines.extend(foot);
        lines
    }
}

/// A type in words. An enum of a few values lists them.
fn kind(ty: &Type) -> String {
    let name = match ty.present() {
        Type::Enum(it) if it.values.len() <= 5 => it.names().collect::<Vec<_>>().join("|"),
        other => other.to_string(),
    };
    if ty.is_optional() { format!("{name}, optional") } else { name }
}
