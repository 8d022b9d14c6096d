//! Hadoop's SASL exchange, with tokens (DIGEST-MD5) and Kerberos (GSSAPI).
//!
//! [`Server`] and [`Client`] are state machines: messages go in and come out, and the caller does
//! the sending. Only their Kerberos steps can block, inside the system's library.

mod client;
mod digest;
mod digest_layer;
pub mod gssapi;
mod layer;
mod server;
mod server_principal;
mod triple_des;

use heddle_model::Protection;

pub use client::{Client, ClientStep};
pub use digest::{Challenge, Response, UncheckedResponse};
pub use layer::Layer;
pub use server::{KerberosPort, PortSecurity, Proven, Server, ServerStep};
pub use server_principal::ServerPrincipal;

use crate::proto::common::RpcSaslProto;
use crate::proto::common::rpc_sasl_proto::SaslState;

const TOKEN: &str = "TOKEN";
const KERBEROS: &str = "KERBEROS";
const SIMPLE: &str = "SIMPLE";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SaslError {
    #[error("the SASL message is malformed")]
    Malformed,
    #[error("the SASL message comes out of turn")]
    OutOfTurn,
    #[error("the DIGEST-MD5 message has a missing, repeated or unexpected {0}")]
    Directive(&'static str),
    #[error("the token's password is wrong")]
    WrongPassword,
    #[error("the server did not prove that it knows the token's password")]
    UnprovenServer,
    /// Clients and their users know this refusal by Hadoop's words.
    #[error("{method:.20} authentication is not enabled.  Available:[{}]", available.join(", "))]
    NotEnabled { method: String, available: Vec<&'static str> },
    #[error("the port takes no {0}; check the address, and hadoop.security.authentication")]
    NotOffered(&'static str),
    #[error(
        "the two sides have no level of protection in common; this one has {}. Give both the same \
         hadoop.rpc.protection",
        .0.iter().map(|level| level.as_str()).collect::<Vec<_>>().join(",")
    )]
    NoCommonProtection(Vec<Protection>),
    #[error(
        "the server says that it is {offered:.200}, not {expected}; check its principal's setting"
    )]
    WrongServer { offered: String, expected: String },
    #[error("{0} asks to be authorized as someone else; use a proxy user for that")]
    OtherAuthorization(String),
    #[error("a message was changed or is out of order; check what lies between the two machines")]
    Tampered,
    #[error("a message lacks the protection that was agreed on")]
    Unprotected,
    #[error(transparent)]
    Kerberos(#[from] heddle_gss::Error),
}

pub(crate) fn message(state: SaslState, token: Option<Vec<u8>>) -> RpcSaslProto {
    RpcSaslProto { state: state.into(), token, auths: Vec::new() }
}

/// The first of this side's levels that the other side has too.
fn agree(own: &[Protection], other: impl Fn(Protection) -> bool) -> Result<Protection, SaslError> {
    let level = own.iter().copied().find(|level| other(*level));
    level.ok_or_else(|| SaslError::NoCommonProtection(own.to_vec()))
}
