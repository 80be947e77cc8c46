//! Gates and blast radius.
