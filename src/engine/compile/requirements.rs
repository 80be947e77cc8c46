//! Compiles `require` declarations. They are only type-checked here: `analysis::check` proves them.

use super::Compiler;
use super::context::{ExprContext, SessionAccess};
use super::namespaces::Namespace;
use crate::base::value::{Type, Value};
use crate::engine::policy::{Claim, Expr, NodeClaim, Requirement, RoleId, node_fields};
use crate::engine::syntax::tree::{ClaimNode, DeclBody, Declaration, ExprNode, NameNode};

impl Compiler<'_> {
    pub(super) fn compile_requirements(&mut self) -> Vec<Requirement> {
        let mut requirements = Vec::new();
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Requirement) {
            let DeclBody::Require(claim) = body else { continue };
            if let Some(claim) = self.compile_claim(claim) {
                requirements.push(Requirement { name: name.text.clone(), span: name.span, claim });
            }
        }
        requirements
    }

    /// Returns `None` for some claims that have an error. All of a claim's parts are checked first,
    /// so that each error is reported.
    fn compile_claim(&mut self, claim: &ClaimNode) -> Option<Claim> {
        Some(match claim {
            ClaimNode::Never(condition) => Claim::Never(self.check_session_condition(condition)),
            ClaimNode::OnceNever { once, never } => {
                let once = self.check_session_condition(once);
                Claim::OnceNever(once, self.check_session_condition(never))
            }
            ClaimNode::CannotCause { role, condition } => {
                let condition = self.check_session_condition(condition);
                Claim::CannotCause(self.resolve_role(role)?, condition)
            }
            ClaimNode::CanForce { role, condition, max_ops } => {
                let condition = self.check_session_condition(condition);
                let role = self.resolve_role(role);
                let Value::Int(max_ops) = self.constant_value(max_ops, &Type::Int)? else {
                    return None;
                };
                Claim::CanForce(role?, condition, max_ops.unsigned_abs())
            }
            ClaimNode::NodesHave { nodes, levels, tested_within } => {
                let tested_within =
                    tested_within.as_ref().and_then(|age| self.constant_millis(age));
                let nodes = self.check_node_condition(nodes);
                let levels = self.resolve_kill_levels(levels);
                Claim::Nodes(nodes, NodeClaim::Has { levels, tested_within })
            }
            ClaimNode::NodesCannotReach { nodes, others, when } => {
                let others = self.check_node_condition(others);
                let when = when.as_ref().map(|when| self.check_session_condition(when));
                let nodes = self.check_node_condition(nodes);
                Claim::Nodes(nodes, NodeClaim::CannotReach { others, when })
            }
            ClaimNode::NodesCannotReachKillPaths { nodes } => {
                Claim::Nodes(self.check_node_condition(nodes), NodeClaim::CannotReachKillPaths)
            }
        })
    }

    fn resolve_role(&mut self, name: &NameNode) -> Option<RoleId> {
        self.resolve(Namespace::Role, name).map(|index| RoleId(index as u32))
    }

    /// Evaluates a constant duration.
    fn constant_millis(&mut self, duration: &ExprNode) -> Option<i64> {
        match self.constant_value(duration, &Type::Duration)? {
            Value::Duration(millis) => Some(millis),
            _ => None,
        }
    }

    /// Compiles a condition on the part of a session that proofs track.
    fn check_session_condition(&mut self, condition: &ExprNode) -> Expr {
        let mut context = ExprContext {
            description: "a requirement",
            session: SessionAccess::Finite,
            ..ExprContext::default()
        };
        self.check_condition(condition, &mut context)
    }

    /// Compiles a condition on a node of a topology.
    fn check_node_condition(&mut self, condition: &ExprNode) -> Expr {
        let mut context = ExprContext {
            description: "a condition on a node",
            node_fields: Some(node_fields()),
            ..ExprContext::default()
        };
        self.check_condition(condition, &mut context)
    }
}
