//! Compiles `set VAR = EXPR` and `add EXPR to VAR`, the effects that ops and rules have on vars.

use super::Compiler;
use super::context::ExprContext;
use super::namespaces::Namespace;
use super::session::declared_var_id;
use crate::base::value::Type;
use crate::engine::policy::{Effect, VarId};
use crate::engine::syntax::tree::{EffectNode, NameNode};

impl Compiler<'_> {
    pub(super) fn compile_effect(
        &mut self,
        node: &EffectNode,
        context: &mut ExprContext,
    ) -> Effect {
        let var = self.resolve_changed_var(&node.var);
        let value_type = match var {
            Some(var) => self.effect_value_type(var, node),
            None => Type::Never,
        };

        let when = node.when.as_ref().map(|when| self.check_condition(when, context));
        let value = context.assuming_true(node.when.as_ref(), |context| {
            self.check(&node.value, &value_type, context)
        });

        // Any id can stand in for a var that had an error, since no policy will be made.
        Effect { var: var.unwrap_or(VarId::STATE), adds: node.adds, value, when }
    }

    fn resolve_changed_var(&mut self, name: &NameNode) -> Option<VarId> {
        if name.text == "state" {
            self.error("type-mismatch", "`state` is not a var", name.span)
                .help("an op changes it with `from … to …`");
            return None;
        }
        self.resolve(Namespace::Var, name).map(declared_var_id)
    }

    /// The type that the effect's value must have: the var's for `set`, and its items' for `add`.
    fn effect_value_type(&mut self, var: VarId, node: &EffectNode) -> Type {
        match &self.vars[var.index()].ty {
            ty if !node.adds => ty.clone(),
            Type::List(item) => (**item).clone(),
            Type::Never => Type::Never,
            ty => {
                let message = format!("`add` needs a list, and `{}` is `{ty}`", node.var.text);
                self.error("type-mismatch", message, node.var.span);
                Type::Never
            }
        }
    }
}
