//! The plane over HTTP.
