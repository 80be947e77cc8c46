//! The path from a policy's text to a verdict.
//!
//! [`syntax`] parses the text, and [`compile`] turns the syntax tree into the model in [`policy`].
//! [`wire`] reads a request, [`parts`] splits a tool call into the things that it does, and
//! [`eval`] judges the request by the model.

pub(crate) mod compile;
pub(crate) mod eval;
pub(crate) mod parts;
pub(crate) mod policy;
pub(crate) mod syntax;
pub(crate) mod wire;
