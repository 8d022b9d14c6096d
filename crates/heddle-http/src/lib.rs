//! Serves HTTP for the manager's web address and for the embedded node.
//!
//! It keeps a slow peer from holding up the others, and another site's page from reading a port on
//! loopback. It knows no route.

mod connection;
mod host;
mod outbox;
mod stall;

use std::time::Duration;

pub use connection::serve;
pub use host::OwnNames;
pub use outbox::{Busy, Outbox, Turn};
pub use stall::unless_stalled;

/// How long a peer may take over a request's head, or leave a body where it is. An idle connection
/// lasts as long.
pub const PEER_TIMEOUT: Duration = Duration::from_secs(30);
