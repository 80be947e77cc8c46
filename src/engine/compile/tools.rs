//! Compiles `tool` declarations, which say what a tool does with each of its arguments.

use std::sync::Arc;

use super::Compiler;
use super::namespaces::{Namespace, to_strings};
use crate::base::value::{RecordType, Type, Value};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Tool, ToolAction};
use crate::engine::syntax::tree::{
    ActionModifier, DeclBody, Declaration, NameNode, ToolActionNode,
};

/// The type of argument that a verb or a preposition takes. Plain `text` is accepted in its stead.
enum AcceptedArgument {
    One(Type),
    OneOrList(Type),
}

impl Compiler<'_> {
    pub(super) fn compile_tools(&mut self) {
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Tool) {
            let DeclBody::Tool(decl) = body else { continue };
            let parameters = self.compile_record_type(&decl.parameters);

            let mut actions = Vec::with_capacity(decl.actions.len());
            for node in &decl.actions {
                actions.extend(self.compile_tool_action(node, &parameters));
            }

            self.tool_parameters.push(Arc::new(parameters.clone()));
            self.tools.push(Tool {
                name: Value::Text(name.text.clone()),
                parameters,
                only: decl.only,
                actions,
                // Each `calls(…)` that counts this tool widens the window.
                window: None,
            });
        }
    }

    /// Returns the action, and the index of the argument that it is done to.
    fn compile_tool_action(
        &mut self,
        node: &ToolActionNode,
        parameters: &RecordType,
    ) -> Option<(ToolAction, usize)> {
        let mut action = self.resolve_keyword("verb", &node.verb, &ToolAction::NAMES)?;
        let accepted = match action {
            ToolAction::Touches(PartKind::Fetch) => AcceptedArgument::OneOrList(Type::Url),
            ToolAction::Touches(_) | ToolAction::Searches { .. } => {
                AcceptedArgument::OneOrList(Type::Path)
            }
            // A list here would be the words of one command, and not several commands.
            ToolAction::Runs { .. } | ToolAction::Patches => AcceptedArgument::One(Type::Text),
        };
        let index = self.resolve_tool_argument(&node.verb, &node.argument, accepted, parameters)?;

        if let Some(ActionModifier { preposition, argument }) = &node.modifier {
            match (&mut action, &*preposition.text) {
                (ToolAction::Runs { folder }, "in") => {
                    let accepted = AcceptedArgument::One(Type::Path);
                    *folder =
                        self.resolve_tool_argument(preposition, argument, accepted, parameters);
                }
                (ToolAction::Searches { filter }, "matching") => {
                    let accepted = AcceptedArgument::One(Type::Text);
                    *filter =
                        self.resolve_tool_argument(preposition, argument, accepted, parameters);
                }
                _ => {
                    let message =
                        format!("`{}` can't follow `{}`", preposition.text, node.verb.text);
                    self.error("type-mismatch", message, preposition.span)
                        .help("write `runs COMMAND in FOLDER` or `searches PATH matching GLOB`");
                }
            }
        }
        Some((action, index))
    }

    /// Finds the index of the `argument` that is named after `keyword`, and checks its type.
    fn resolve_tool_argument(
        &mut self,
        keyword: &NameNode,
        argument: &NameNode,
        accepted: AcceptedArgument,
        parameters: &RecordType,
    ) -> Option<usize> {
        let Some(index) = parameters.index_of(&argument.text) else {
            self.report_unknown("argument", &argument.text, argument.span, |_| {
                to_strings(parameters.names())
            });
            return None;
        };

        let (_, declared) = &parameters.fields[index];
        let (wanted, given) = match &accepted {
            AcceptedArgument::One(wanted) => (wanted, declared.non_optional()),
            AcceptedArgument::OneOrList(wanted) => (wanted, declared.non_optional().item_type()),
        };
        if !given.is_assignable_to(wanted) && *given != Type::Text {
            let message = format!(
                "`{}` takes `{wanted}`, and `{}` is `{declared}`",
                keyword.text, argument.text
            );
            self.error("type-mismatch", message, argument.span);
        }
        Some(index)
    }
}
