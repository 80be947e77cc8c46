//! From a tool's declaration and a call's arguments to the call's parts.

use std::sync::Arc;

use super::Call;
use crate::parts::{self, Command, Kind, Part};
use crate::policy::{Act, Policy, ToolId};
use crate::value::path::{self, Bases};
use crate::value::{Text, Type, Value};

impl Call {
    /// A call of a tool that is not declared.
    pub fn undeclared(name: Value) -> Self {
        Self { tool: None, name, parts: Vec::new(), whole: true, sure_parts: 0 }
    }

    /// A real call.
    pub fn split(policy: &Policy, id: ToolId, arguments: &[Value], bases: Bases<'_>) -> Self {
        let tool = &policy[id];
        let mut parts = Vec::new();
        for (act, place) in &tool.acts {
            let is_text = *tool.parameters.fields[*place].1.present().item() == Type::Text;
            for value in arguments.get(*place).map_or(&[][..], Value::items) {
                let text = value.as_str().unwrap_or_default();
                match act {
                    Act::Touches(kind) if is_text => {
                        parts.push(touched_by_text(*kind, text, bases))
                    }
                    Act::Touches(kind) => parts.push(Part::new(*kind, value.clone())),
                    Act::Runs => parts::split_command(text, bases, &policy.programs, &mut parts),
                    Act::Patches => parts::split_patch(text, bases, &mut parts),
                }
            }
        }
        let whole = !tool.only || parts.is_empty();
        Self { tool: Some(id), name: tool.name.clone(), whole, sure_parts: parts.len(), parts }
    }

    /// A call whose data is unknown: the parts that it must have, then those that it may.
    pub fn unknown(policy: &Policy, id: ToolId) -> Self {
        let tool = &policy[id];
        let (mut parts, mut possible) = (Vec::new(), Vec::new());
        let part = |kind| Part::new(kind, Value::Unknown);
        for (act, place) in &tool.acts {
            match (act, &tool.parameters.fields[*place].1) {
                (Act::Touches(kind), Type::Path | Type::Url) => parts.push(part(*kind)),
                (Act::Touches(kind), ty) if *ty.present().item() != Type::Text => {
                    possible.push(part(*kind))
                }
                (Act::Touches(kind), _) => possible.extend([*kind, Kind::Unknown].map(part)),
                (Act::Patches, _) => possible
                    .extend([Kind::Read, Kind::Write, Kind::Delete, Kind::Unknown].map(part)),
                (Act::Runs, _) => {
                    let command = Some(Arc::new(unknown_command()));
                    let kinds = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Call);
                    possible
                        .extend(kinds.map(|kind| Part { command: command.clone(), ..part(kind) }));
                }
            }
        }
        let sure_parts = parts.len();
        let whole = !tool.only || tool.acts.is_empty();
        if !whole && sure_parts == 0 {
            possible.push(part(Kind::Call));
        }
        parts.append(&mut possible);
        Self { tool: Some(id), name: tool.name.clone(), parts, whole, sure_parts }
    }

    /// Every part, the one for the call as a whole last.
    #[inline]
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().chain(self.whole.then_some(&WHOLE))
    }

    pub fn is_sure_of(&self, part: usize) -> bool {
        part < self.sure_parts || part == self.parts.len()
    }
}

static WHOLE: Part = Part {
    kind: Kind::Call,
    subject: Value::None,
    extent: None,
    operand: Text::const_new(""),
    command: None,
};

/// A `text` argument need not be a path or a URL at all.
fn touched_by_text(kind: Kind, text: &str, bases: Bases<'_>) -> Part {
    let subject = match kind {
        Kind::Fetch => parts::parse_url(text)
            .map(|url| Value::Url(Arc::new(url)))
            .ok_or("it is not a URL with a host"),
        _ => path::resolve(text, bases).map(Value::Text),
    };
    subject.map_or_else(Part::unknown, |subject| Part::new(kind, subject))
}

fn unknown_command() -> Command {
    let [program, subcommand, flags, operands, env, fed_by, cwd] = [const { Value::Unknown }; 7];
    Command { text: Default::default(), program, subcommand, flags, operands, env, fed_by, cwd }
}
