//! Tests of risk scores, of the Docker Compose importer, of the audit's HTML page, and of
//! `opgate govern`, which scores a proposed action and runs its command if the action passes.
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
