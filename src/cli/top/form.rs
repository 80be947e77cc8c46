//! The form that sends one op. It asks for the op's arguments, asks for confirmation if the op
//! stops the session, and then waits for the result.

use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::input::{TextInput, command_key};
use super::shortcuts::{AvailableOp, EDITED_ARGS_PARAMETER};
use super::text::{BAD, FAINT, PLAIN, STRONG, key_hints, span, wrap};
use super::workers::SendId;
use crate::base::value::{Text, Type};
use crate::cli::send::arguments::{TypedArgument, arguments_to_json};
use crate::control::service::Op;

/// The parameter in which an op that approves or denies a call takes the call's id.
const CALL_PARAMETER: &str = "call";
/// An enum with more values than this is described by its name, instead of by its values.
const MAX_LISTED_ENUM_VALUES: usize = 5;

pub(super) struct OpForm {
    /// The op and its session, which stay the same however the list of sessions changes.
    pub op: AvailableOp,
    preset_arguments: Vec<PresetArgument>,
    /// A field for each of the op's other parameters.
    fields: Vec<FormField>,
    focused_field: usize,
    pub stage: FormStage,
    /// Why the last attempt to send the op failed.
    error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FormStage {
    /// The user is typing the arguments.
    Filling,
    /// The op stops the session, and the form is waiting for `y`.
    Confirming,
    /// The op should be sent now.
    Ready,
    /// The op has been sent, and the form is waiting for its result.
    Sent(SendId),
}

/// An argument that the console fills in without asking the user.
struct PresetArgument {
    name: &'static str,
    value: String,
}

struct FormField {
    name: Text,
    ty: Type,
    input: TextInput,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum OpFormError {
    #[error(transparent)]
    InvalidJson(#[from] serde_json::Error),
    /// The arguments don't fit the op's parameters.
    #[error("{message}")]
    InvalidArguments { message: String },
}

impl OpForm {
    /// Opens a form that asks for all of the op's arguments.
    pub fn new(op: AvailableOp) -> Self {
        Self::with_presets(op, Vec::new())
    }

    /// Opens the form of an op that approves a call, with the call's own or with edited arguments.
    pub fn for_approval(
        op: AvailableOp,
        call_id: String,
        edited_args: Option<serde_json::Value>,
    ) -> Self {
        // An empty preset is neither asked for nor sent.
        let edited_args = edited_args.map(|args| args.to_string()).unwrap_or_default();
        let presets = vec![
            PresetArgument { name: CALL_PARAMETER, value: call_id },
            PresetArgument { name: EDITED_ARGS_PARAMETER, value: edited_args },
        ];
        Self::with_presets(op, presets)
    }

    /// Opens the form of an op that denies a call.
    pub fn for_denial(op: AvailableOp, call_id: String) -> Self {
        Self::with_presets(op, vec![PresetArgument { name: CALL_PARAMETER, value: call_id }])
    }

    fn with_presets(op: AvailableOp, preset_arguments: Vec<PresetArgument>) -> Self {
        let mut fields = Vec::new();
        for (name, ty) in op.definition().parameters.fields.iter() {
            let is_preset = preset_arguments.iter().any(|preset| preset.name == name.as_str());
            if !is_preset {
                let input = TextInput::default();
                fields.push(FormField { name: name.clone(), ty: ty.clone(), input });
            }
        }

        let stage = FormStage::Filling;
        let mut form = Self { op, preset_arguments, fields, focused_field: 0, stage, error: None };
        if !form.has_fields() {
            form.finish_filling();
        }
        form
    }

    pub fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    /// Returns the input that has the cursor, if the form is taking text.
    pub fn focused_input(&mut self) -> Option<&mut TextInput> {
        if self.stage != FormStage::Filling {
            return None;
        }
        self.fields.get_mut(self.focused_field).map(|field| &mut field.input)
    }

    /// Lets the user edit the arguments again, with `message` shown below them.
    pub fn reopen_with_error(&mut self, message: String) {
        self.stage = FormStage::Filling;
        self.error = Some(message);
    }

    /// Returns the form as it is after a key, or `None` if the key cancels it.
    pub fn handle_key(mut self, key: KeyEvent) -> Option<Self> {
        // A form that is being filled always has at least one field.
        let field_count = self.fields.len();
        match (self.stage, command_key(key)) {
            (FormStage::Confirming, KeyCode::Char('y')) => self.stage = FormStage::Ready,
            (FormStage::Confirming, _) | (_, KeyCode::Esc) => return None,
            (FormStage::Filling, KeyCode::Enter) => self.finish_filling(),
            (FormStage::Filling, KeyCode::Tab | KeyCode::Down) => {
                self.focused_field = (self.focused_field + 1) % field_count;
            }
            (FormStage::Filling, KeyCode::BackTab | KeyCode::Up) => {
                self.focused_field = (self.focused_field + field_count - 1) % field_count;
            }
            _ => {
                if let Some(input) = self.focused_input() {
                    input.handle_key(key);
                }
            }
        }
        Some(self)
    }

    fn finish_filling(&mut self) {
        let is_stop = self.op.definition().class.is_stop;
        self.stage = if is_stop { FormStage::Confirming } else { FormStage::Ready };
    }

    /// Builds the op to send. The arguments are read as `opgate send` reads them, and empty ones
    /// are left out.
    pub fn build_op(&self) -> Result<Op, OpFormError> {
        let mut arguments = Vec::new();
        for preset in &self.preset_arguments {
            arguments.push(TypedArgument { name: preset.name, value: &preset.value });
        }
        for field in &self.fields {
            arguments.push(TypedArgument { name: &field.name, value: field.input.text() });
        }
        arguments.retain(|argument| !argument.value.is_empty());

        let policy = &*self.op.policy;
        let op_name = self.op.definition().name.as_str();
        let args = arguments_to_json(Some(policy), op_name, &arguments)?;

        // Checking the types here catches a typing mistake without sending anything.
        if let Some(message) = policy.op(op_name).args(args.as_str()).build().why_malformed {
            return Err(OpFormError::InvalidArguments { message: message.into() });
        }
        Ok(Op { if_revision: self.op.required_revision(), ..Op::new(op_name).args(args) })
    }

    /// Returns the form's lines: a header, a blank line, the fields, and a footer.
    ///
    /// If `height` is too small, the header is cut first, and then the fields scroll. The footer
    /// and the focused field are always included.
    pub fn render(&self, width: usize, height: usize) -> Vec<Line<'static>> {
        let footer = self.render_footer(width);
        let height_for_header_and_fields = height.saturating_sub(footer.len() + 1);

        let mut lines = self.render_header(width);
        let min_field_lines = usize::from(self.has_fields());
        lines.truncate(height_for_header_and_fields.saturating_sub(min_field_lines).max(1));
        let field_lines = height_for_header_and_fields.saturating_sub(lines.len()).max(1);
        lines.push(Line::default());

        let first_field = (self.focused_field + 1).saturating_sub(field_lines);
        for index in (first_field..self.fields.len()).take(field_lines) {
            lines.push(self.render_field(index, width));
        }

        lines.extend(footer);
        lines
    }

    fn render_header(&self, width: usize) -> Vec<Line<'static>> {
        let op = self.op.definition();
        let session = &self.op.session;
        let call_id = self.preset_arguments.iter().find(|preset| preset.name == CALL_PARAMETER);
        let title = match call_id {
            Some(call_id) => format!("{} {} of {session}", op.name, call_id.value),
            None => format!("{} {session}", op.name),
        };

        let mut lines = vec![span(title, STRONG)];
        if let Some(description) = &op.description {
            lines.push(span(description, FAINT));
        }
        if op.cascades {
            lines.push(span("It also goes to every descendant.", FAINT));
        }
        wrap(&lines, width)
    }

    fn render_field(&self, index: usize, width: usize) -> Line<'static> {
        let field = &self.fields[index];
        let name = span(&field.name, PLAIN);
        let type_hint = span(format!(" ({}): ", describe_type(&field.ty)), FAINT);
        let input_width = width.saturating_sub(name.width() + type_hint.width());

        let has_cursor = index == self.focused_field && self.stage == FormStage::Filling;
        let input = if has_cursor {
            field.input.render(input_width)
        } else {
            field.input.render_without_cursor(input_width)
        };
        [name, type_hint].into_iter().chain(input).collect()
    }

    fn render_footer(&self, width: usize) -> Vec<Line<'static>> {
        let mut warnings = Vec::new();
        if let Some(error) = &self.error {
            warnings.push(span(error, BAD));
        }
        if self.stage == FormStage::Confirming {
            warnings.push(span("This stops the session. Send it?", BAD));
        }

        let mut lines = wrap(&warnings, width);
        lines.push(match self.stage {
            FormStage::Filling if self.fields.len() > 1 => {
                key_hints(&[("enter", "send"), ("tab", "next"), ("esc", "cancel")])
            }
            FormStage::Filling => key_hints(&[("enter", "send"), ("esc", "cancel")]),
            FormStage::Confirming => key_hints(&[("y", "send"), ("any other key", "cancel")]),
            FormStage::Ready | FormStage::Sent(_) => span("sending…", FAINT).into(),
        });
        lines
    }
}

/// Describes a parameter's type, such as `int, optional` or `low|high`.
fn describe_type(ty: &Type) -> String {
    let description = match ty.non_optional() {
        Type::Enum(enum_type) if enum_type.values.len() <= MAX_LISTED_ENUM_VALUES => {
            enum_type.names().collect::<Vec<_>>().join("|")
        }
        other => other.to_string(),
    };
    if ty.is_optional() { format!("{description}, optional") } else { description }
}
