//! Serves HTTP and HTTPS for the manager's web address and for the embedded node, and calls other
//! servers.
//!
//! It keeps a slow peer from holding up the others, and another site's page from reading a port on
//! loopback. It knows no route.

mod auth_cookie;
mod client;
mod connection;
mod host;
mod outbox;
mod stall;

use std::time::Duration;

pub use auth_cookie::{AuthCookie, CookieError, CookieSigner};
pub use axum::http::{Method, Response, StatusCode, header};
pub use client::{Endpoint, FetchError, HttpClient, Limits};
pub use connection::{Transport, serve};
pub use host::OwnNames;
pub use outbox::{Busy, ChunkWriter, Outbox, Turn};
pub use stall::unless_stalled;

/// How long a peer may take over a request's head, or leave a body where it is. An idle connection
/// lasts as long.
pub const PEER_TIMEOUT: Duration = Duration::from_secs(30);
