//! `opgate serve`, driven over HTTP and through `--server`.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod a2a;
mod authority;
mod authzen;
mod client;
mod events;
mod govern;
mod limits;
mod overload;
mod peers;
mod running;
mod sessions;
mod world;
