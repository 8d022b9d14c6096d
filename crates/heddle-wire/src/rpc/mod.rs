//! Hadoop's RPC, version 9.

mod client;
mod connection;
mod frame;
mod handshake;
mod in_flight;
mod login;
mod server;
mod unsent;
mod wrapping;

pub use client::{CallError, Client};
pub use login::{KerberosLogin, Login};
pub use server::{Delegation, Identity, Peer, Service, serve, serve_on};

/// The most bytes in one frame from a client that has not yet said who it is.
pub const MAX_HANDSHAKE_FRAME: usize = 16 << 10;
/// The same on a port that takes Kerberos. A ticket from Active Directory lists the user's groups,
/// and can have 64 KiB.
pub const MAX_TICKET_FRAME: usize = 80 << 10;
/// The most bytes in one call.
pub const MAX_REQUEST_FRAME: usize = 16 << 20;
/// The most bytes in one reply, which is also what Hadoop's clients accept.
pub const MAX_REPLY_FRAME: usize = 128 << 20;
/// The most bytes in the name that a caller gives, which becomes a key of caches and records.
pub const LONGEST_USER_NAME: usize = 1 << 10;
/// The most connections on one port. Further ones wait to be accepted.
pub const MAX_CONNECTIONS: usize = 200_000;
/// A connection with this many unanswered calls is not read until one is answered.
pub const MAX_CALLS_IN_FLIGHT: usize = 32;

const MAGIC: &[u8; 4] = b"hrpc";
const VERSION: u8 = 9;
/// The last byte of a connection's preamble.
const WITHOUT_SASL: u8 = 0;
const WITH_SASL: u8 = 0xdf;

/// Call ids of the frames that are not calls.
const NO_CALL: i32 = -1;
const CONTEXT_CALL: i32 = -3;
const PING_CALL: i32 = -4;
const SASL_CALL: i32 = -33;
