//! Live sessions, for operators and for loops.
