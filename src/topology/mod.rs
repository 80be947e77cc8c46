//! The system around an agent: its nodes and the edges between them.
