//! The ControlOps scores.
