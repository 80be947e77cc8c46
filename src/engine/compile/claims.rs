//! Requirements.

use super::expr::{Access, Context};
use super::{Compiler, Space};
use crate::base::value::{Type, Value};
use crate::engine::policy::{Claim, Expr, NodeClaim, Requirement, RoleId, node_fields};
use crate::engine::syntax::tree::{self, Body, Name};

impl Compiler<'_> {
    pub(super) fn requirements(&mut self) -> Vec<Requirement> {
        let all = self.each(Space::Requirement);
        let requirement = |(name, body): (&Name, &Body)| {
            let Body::Require(claim) = body else { return None };
            Some(Requirement {
                name: name.text.clone(),
                span: name.span,
                claim: self.claim(claim)?,
            })
        };
        all.filter_map(requirement).collect()
    }

    fn claim(&mut self, written: &tree::Claim) -> Option<Claim> {
        Some(match written {
            tree::Claim::Never(condition) => Claim::Never(self.on_state(condition)),
            tree::Claim::Once(first, then) => {
                Claim::OnceNever(self.on_state(first), self.on_state(then))
            }
            tree::Claim::CannotCause(role, condition) => {
                let condition = self.on_state(condition);
                Claim::CannotCause(self.role(role)?, condition)
            }
            tree::Claim::CanForce(role, condition, within) => {
                let (condition, role) = (self.on_state(condition), self.role(role));
                let Value::Int(ops) = self.constant(within, &Type::Int)? else { return None };
                Claim::CanForce(role?, condition, ops.unsigned_abs())
            }
            tree::Claim::NodesHave { nodes, levels, within } => {
                let tested_within =
                    match within.as_ref().and_then(|within| self.constant(within, &Type::Duration))
                    {
                        Some(Value::Duration(age)) => Some(age),
                        _ => None,
                    };
                Claim::Nodes(
                    self.on_node(nodes),
                    NodeClaim::Has { levels: self.kill_levels(levels), tested_within },
                )
            }
            tree::Claim::NodesCannotReach { nodes, others, when } => {
                let claim = NodeClaim::CannotReach {
                    others: self.on_node(others),
                    when: when.as_ref().map(|when| self.on_state(when)),
                };
                Claim::Nodes(self.on_node(nodes), claim)
            }
            tree::Claim::NodesCannotReachKillPaths { nodes } => {
                Claim::Nodes(self.on_node(nodes), NodeClaim::CannotReachKillPaths)
            }
        })
    }

    fn role(&mut self, name: &Name) -> Option<RoleId> {
        self.require(Space::Role, name).map(|role| RoleId(role as u32))
    }

    fn on_state(&mut self, condition: &tree::Expr) -> Expr {
        self.condition(
            condition,
            &mut Context { place: "a requirement", session: Access::Finite, ..Context::default() },
        )
    }

    fn on_node(&mut self, condition: &tree::Expr) -> Expr {
        self.condition(
            condition,
            &mut Context {
                place: "a condition on a node",
                node: Some(node_fields()),
                ..Context::default()
            },
        )
    }
}
