//! The resilience audit.
