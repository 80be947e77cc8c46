//! The options that every live command takes.
