//! Compiles `trip` declarations. A trip makes the engine send an op when a condition becomes true.

use std::sync::Arc;

use super::Compiler;
use super::context::ExprContext;
use super::namespaces::Namespace;
use crate::engine::policy::{OpId, Trip};
use crate::engine::syntax::tree::{DeclBody, Declaration, NameNode, TripDecl};

impl Compiler<'_> {
    pub(super) fn compile_trips(&mut self) -> Vec<Trip> {
        let mut trips = Vec::new();
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Trip) {
            let DeclBody::Trip(decl) = body else { continue };
            trips.extend(self.compile_trip(name, decl));
        }
        trips
    }

    /// Returns `None` if the trip's op is unknown.
    fn compile_trip(&mut self, name: &NameNode, decl: &TripDecl) -> Option<Trip> {
        let mut context = ExprContext::for_session("a trip");
        let reason = self.resolve_reason(&decl.reason);
        let when = self.check_condition(&decl.when, &mut context);

        let op_index = self.resolve(Namespace::Op, &decl.op)?;
        let parameters = Arc::clone(&self.op_parameters[op_index]);
        let arguments = context.assuming_true(Some(&decl.when), |context| {
            self.check_named_values(&decl.arguments, &parameters, "argument", decl.op.span, context)
        });

        let op = OpId(op_index as u32);
        Some(Trip { name: name.text.clone(), span: name.span, op, arguments, reason, when })
    }
}
