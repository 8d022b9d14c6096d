//! Hadoop's RPC, SASL, tokens and YARN's messages, as client and as server.
//!
//! This crate holds no cluster state and decides nothing: it turns bytes into typed calls and
//! [`convert`]s those to and from the words of `heddle-model`.

mod allocate;
mod asks;
mod blocking;
pub mod convert;
mod credentials;
mod delegation;
mod exception;
mod fields;
mod heartbeat;
mod launch;
mod methods;
mod port;
pub mod proto;
mod renewal;
mod rpc;
pub mod sasl;
mod tokens;
mod writable;
mod writer;

pub use allocate::AllocateWriter;
pub use asks::AllocateCall;
pub use blocking::{asking_kdc, blocking, canonical_name};
pub use credentials::{Credentials, CredentialsError};
pub use delegation::{DelegationId, RM_DELEGATION_TOKEN};
pub use exception::{RemoteError, class};
pub use heartbeat::HeartbeatRequest;
pub use launch::prepare_master_launch;
pub use methods::*;
pub use port::{Admission, Listener, Protocol, RefusalLog};
pub use prost::{Message, decode_length_delimiter};
pub use renewal::{CancelHdfsToken, GetHdfsToken, RenewHdfsToken, SubmittedTokens};
pub use rpc::{
    CallError, Client, Delegation, Identity, KerberosLogin, LONGEST_USER_NAME, Login,
    MAX_CALLS_IN_FLIGHT, MAX_CONNECTIONS, MAX_HANDSHAKE_FRAME, MAX_REPLY_FRAME, MAX_REQUEST_FRAME,
    MAX_TICKET_FRAME, Peer, Service, serve, serve_on,
};
pub use sasl::{KerberosPort, PortSecurity, ServerPrincipal};
pub use tokens::{ContainerClaim, MasterKey, TokenId, TokenKind};
pub use writable::Malformed;

/// An encoded `FileDescriptorSet` of all the messages and services that this crate declares.
pub const DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Bytes from the operating system's secure generator.
fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}
