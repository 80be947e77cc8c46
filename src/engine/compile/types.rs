//! Compiles `enum` declarations, and the types that other declarations write.

use std::sync::Arc;

use super::Compiler;
use super::namespaces::{Namespace, to_strings};
use crate::base::value::{EnumType, RecordType, Type};
use crate::engine::syntax::tree::{DeclBody, Declaration, FieldList, NameNode, TypeNode};

impl Compiler<'_> {
    /// Compiles the declared enums, and lists the enums that each name of a value belongs to. The
    /// states and the roles count as enums, so they must already be compiled.
    pub(super) fn compile_enums(&mut self) {
        for Declaration { name, body } in self.declarations_to_compile(Namespace::Enum) {
            let DeclBody::Enum { values } = body else { continue };
            let values = self.check_distinct(values.iter());
            let values = values.into_iter().map(|value| value.text.clone()).collect();
            self.enums.push(EnumType::new(name.text.clone(), values));
        }

        for enum_type in self.enums.iter().chain([&self.state_type, &self.role_type]) {
            for value in &enum_type.values {
                self.enums_by_value.entry(value.clone()).or_default().push(Arc::clone(enum_type));
            }
        }
    }

    /// Compiles a written type. An unknown name is reported, and becomes the type `Never`.
    pub(super) fn compile_type(&mut self, node: &TypeNode) -> Type {
        match node {
            TypeNode::Named(name) => self.resolve_type_name(name),
            TypeNode::List(item) => self.compile_type(item).list(),
            TypeNode::Record(fields) => Type::Record(Arc::new(self.compile_record_type(fields))),
            TypeNode::Optional(inner) => match self.compile_type(inner) {
                // An optional `Never` is the type of `none`, which would cause further errors.
                Type::Never => Type::Never,
                inner => inner.optional(),
            },
        }
    }

    /// Compiles the fields of a record type, or the parameters of an op or a tool.
    pub(super) fn compile_record_type(&mut self, list: &FieldList) -> RecordType {
        self.check_distinct(list.fields.iter().map(|field| &field.name));

        let fields =
            list.fields.iter().map(|field| (field.name.text.clone(), self.compile_type(&field.ty)));
        RecordType::new(fields.collect(), list.is_open)
    }

    fn resolve_type_name(&mut self, name: &NameNode) -> Type {
        if let Some((_, ty)) = Type::BUILT_IN.iter().find(|(type_name, _)| *type_name == name.text)
        {
            return ty.clone();
        }
        if let Some(index) = self.look_up(Namespace::Enum, &name.text) {
            return Type::Enum(Arc::clone(&self.enums[index]));
        }

        self.report_unknown("type", &name.text, name.span, |compiler| {
            let built_in = Type::BUILT_IN.map(|(type_name, _)| type_name);
            to_strings(built_in.into_iter().chain(compiler.names_in(Namespace::Enum)))
        });
        Type::Never
    }
}
