//! Tests of `opgate serve`, driven over HTTP and through the commands' `--server` option.
//!
//! Each test starts a [`fixture::TestServer`] of its own, which is the real binary on a new store,
//! and talks to it with an [`http::HttpClient`].
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod a2a;
mod authority;
mod authzen;
mod client;
mod events;
mod fixture;
mod govern;
mod http;
mod limits;
mod openapi;
mod overload;
mod peers;
mod running;
mod sessions;
