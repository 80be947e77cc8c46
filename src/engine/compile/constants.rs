//! Constants, worked out when the policy is compiled.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::expr::Context;
use super::{Compiler, Space};
use crate::base::limits;
use crate::base::value::{Type, Value};
use crate::engine::eval::{ConcreteOracle, EvalError, EvalScope};
use crate::engine::policy::Expr;
use crate::engine::syntax::tree::{self, Body, Form, Name};

impl Compiler<'_> {
    pub(super) fn declare_constants(&mut self) {
        let constants: Vec<_> = self
            .each(Space::Const)
            .filter_map(|(name, body)| {
                if let Body::Const { ty, value } = body { Some((name, ty, value)) } else { None }
            })
            .collect();
        self.constants = vec![(Value::None, Type::Never); constants.len()];
        let names: Vec<&Name> = constants.iter().map(|(name, ..)| *name).collect();
        let needs = constants.iter().map(|(.., value)| self.constants_in(value)).collect();
        let mut room = limits::MAX_CONSTANT_VALUES;
        for place in self.in_dependency_order(&names, needs) {
            let (name, declared, written) = constants[place];
            let (expr, ty) = match declared.as_ref().map(|ty| self.ty(ty)) {
                Some(ty) => (self.expect(written, &ty, &mut Context::constant()), ty),
                None => self.infer(written, None, &mut Context::constant()),
            };
            let Some(value) = self.evaluate(&expr, written) else { continue };
            if weigh_value(&value, &mut room).and_then(|()| weigh_type(&ty, &mut room, 0)).is_none()
            {
                let (values, levels) = (limits::MAX_CONSTANT_VALUES, limits::MAX_NESTING);
                self.error(
                    "limit",
                    format!("constants hold at most {values} values in all, {levels} levels deep"),
                    name.span,
                );
                return;
            }
            self.constants[place] = (value, ty);
        }
    }

    fn constants_in(&self, expr: &tree::Expr) -> Vec<usize> {
        match &expr.form {
            Form::Dotted(path) => path
                .split('.')
                .next()
                .and_then(|root| self.find(Space::Const, root))
                .into_iter()
                .collect(),
            form => form.children().flat_map(|child| self.constants_in(child)).collect(),
        }
    }

    /// The places of `names`, each after all that it `needs`. Those in a circle are reported and left out.
    pub(super) fn in_dependency_order(
        &mut self,
        names: &[&Name],
        needs: Vec<Vec<usize>>,
    ) -> Vec<usize> {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = names.iter().map(|_| graph.add_node(())).collect();
        graph.extend_with_edges(
            nodes
                .iter()
                .zip(&needs)
                .flat_map(|(from, all)| all.iter().map(|to| (*from, nodes[*to]))),
        );
        let mut order = Vec::new();
        for component in kosaraju_scc(&graph) {
            let Some(first) = component.iter().map(|node| node.index()).min() else { continue };
            if component.len() > 1 || needs[first].contains(&first) {
                self.error(
                    "circular",
                    format!("`{}` is defined in terms of itself", names[first].text),
                    names[first].span,
                );
            } else {
                order.push(first);
            }
        }
        order
    }

    /// Counts `bytes` that a name stands for, and says whether they are within the limit.
    pub(super) fn may_copy(&mut self, bytes: usize, written: &tree::Expr) -> bool {
        let was_within = self.copied <= limits::MAX_COPIED_BYTES;
        self.copied += bytes;
        if was_within && self.copied > limits::MAX_COPIED_BYTES {
            let most = limits::MAX_COPIED_BYTES >> 20;
            let message = format!("the uses of constants and groups come to more than {most} MiB");
            self.error("limit", message, written.span);
        }
        self.copied <= limits::MAX_COPIED_BYTES
    }

    /// The value of an expression that reads nothing but constants.
    pub(super) fn constant(&mut self, written: &tree::Expr, ty: &Type) -> Option<Value> {
        let expr = self.expect(written, ty, &mut Context::constant());
        self.evaluate(&expr, written)
    }

    pub(super) fn evaluate(&mut self, expr: &Expr, written: &tree::Expr) -> Option<Value> {
        if expr.any(&mut |inner| *inner == Self::IN_ERROR) {
            return None;
        }
        let message = match EvalScope::of_arguments(&[], &ConcreteOracle::default()).value(expr) {
            Ok(value) => return Some(value.into_owned()),
            Err(EvalError::NoBase) => "a path here must be absolute".to_owned(),
            Err(fault) => fault.to_string(),
        };
        self.error("bad-literal", message, written.span);
        None
    }
}

/// Constants can share their items, so a short text can stand for a vast value or type.
fn weigh_value(value: &Value, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(1)?;
    if let Value::List(items) = value {
        items.iter().try_for_each(|item| weigh_value(item, room))
    } else {
        Some(())
    }
}

fn weigh_type(ty: &Type, room: &mut usize, depth: usize) -> Option<()> {
    *room = room.checked_sub(1).filter(|_| depth <= limits::MAX_NESTING)?;
    match ty {
        Type::List(inner) | Type::Optional(inner) => weigh_type(inner, room, depth + 1),
        Type::Record(record) => {
            record.fields.iter().try_for_each(|(_, ty)| weigh_type(ty, room, depth + 1))
        }
        _ => Some(()),
    }
}
