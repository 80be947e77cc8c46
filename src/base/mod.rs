//! The foundation that every other layer uses: values, patterns, messages and the bounds on input.

pub(crate) mod diagnostic;
pub(crate) mod limits;
pub(crate) mod value;
