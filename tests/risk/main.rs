//! Scores, the Compose importer, the audit page and the governance pipeline.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
mod compose;
mod compose_reach;
mod compose_secrets;
mod folder;
mod govern;
mod import;
mod page;
mod resilience;
mod scope;
