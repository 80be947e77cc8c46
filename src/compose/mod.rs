//! Docker Compose files, read as a topology.
