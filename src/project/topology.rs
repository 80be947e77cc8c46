//! Topologies on disk.
