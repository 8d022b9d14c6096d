//! How a client says and proves who it is: the preamble, any SASL, then the context.

use std::{fmt, io};

use heddle_gss::{Cause, Initiator};
use heddle_model::{Protection, UserName};
use tokio::io::AsyncWriteExt;

use super::client::{receive, start_frame};
use super::frame::Framed;
use super::wrapping::End;
use super::*;
use crate::proto::TokenProto;
use crate::proto::common::{RpcSaslProto, UserInformationProto};
use crate::sasl::{self, ClientStep, SaslError, ServerPrincipal};
use crate::{asking_kdc, canonical_name};

/// Who a client says that it is.
#[derive(Clone)]
pub enum Login {
    User { user: UserName, real_user: Option<UserName> },
    Token(TokenProto),
    Kerberos(KerberosLogin),
}

#[derive(Clone, Debug)]
pub struct KerberosLogin {
    pub initiator: Initiator,
    pub server: ServerPrincipal,
    /// The user for whom the ticket's holder acts.
    pub proxy_user: Option<UserName>,
    /// Whether to go on with a bare name if the server has no Kerberos, and so proves nothing.
    pub allows_simple: bool,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Login::User { user, real_user } => write!(f, "User({user}, {real_user:?})"),
            Login::Token(token) => write!(f, "Token({})", token.kind),
            Login::Kerberos(login) => login.fmt(f),
        }
    }
}

impl From<SaslError> for CallError {
    fn from(error: SaslError) -> CallError {
        let kind = match &error {
            SaslError::Kerberos(error) => match error.cause() {
                Cause::KdcDown => io::ErrorKind::NotConnected,
                Cause::Tampered => io::ErrorKind::InvalidData,
                _ => io::ErrorKind::PermissionDenied,
            },
            SaslError::NotOffered(_)
            | SaslError::NoCommonProtection(_)
            | SaslError::WrongServer { .. } => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::InvalidData,
        };
        io::Error::new(kind, error).into()
    }
}

impl Login {
    pub fn user(user: impl Into<UserName>) -> Login {
        Login::User { user: user.into(), real_user: None }
    }

    /// Logs in to the server at `address`. Gives the names for the connection's context.
    pub(super) async fn open(
        &self,
        framed: &mut Framed,
        address: &str,
        only_hosts: &[String],
        protection: &[Protection],
    ) -> Result<UserInformationProto, CallError> {
        let sasl = if let Login::User { .. } = self { WITHOUT_SASL } else { WITH_SASL };
        framed.stream.write_all(&[&MAGIC[..], &[VERSION, 0, sasl]].concat()).await?;
        let (effective_user, real_user) = match self {
            Login::User { user, real_user } => {
                (Some(user.to_string()), real_user.as_ref().map(UserName::to_string))
            }
            Login::Token(token) => {
                exchange(framed, sasl::Client::with_token(token.clone(), protection), false)
                    .await?;
                (None, None)
            }
            Login::Kerberos(login) => {
                let principal = login.prove(framed, address, only_hosts, protection).await?;
                match &login.proxy_user {
                    Some(user) => (Some(user.to_string()), Some(principal)),
                    None => (Some(principal), None),
                }
            }
        };
        Ok(UserInformationProto { effective_user, real_user })
    }
}

impl KerberosLogin {
    /// Gives the client's own principal.
    async fn prove(
        &self,
        framed: &mut Framed,
        address: &str,
        only_hosts: &[String],
        protection: &[Protection],
    ) -> Result<String, CallError> {
        let mut hosts = Vec::new();
        if self.server.needs_hosts() {
            hosts.extend(address.rsplit_once(':').map(|(host, _)| host.to_owned()));
            hosts.extend(canonical_name(framed.stream.peer_addr()?.ip()).await);
            hosts.dedup();
        }
        let (initiator, server) = (self.initiator.clone(), self.server.clone());
        let client = sasl::Client::with_ticket(initiator.clone(), server, hosts, protection)
            .only_on(only_hosts);
        match exchange(framed, client, self.allows_simple).await? {
            Some(principal) => Ok(principal),
            None => Ok(asking_kdc(move || initiator.principal()).await.map_err(SaslError::from)?),
        }
    }
}

/// Gives the principal that was proved, if one was.
async fn exchange(
    framed: &mut Framed,
    mut client: sasl::Client,
    allows_simple: bool,
) -> Result<Option<String>, CallError> {
    let mut message = sasl::Client::opening();
    loop {
        send(framed, &message).await?;
        let answer: RpcSaslProto = receive(framed, SASL_CALL, MAX_TICKET_FRAME).await??;
        let step;
        (step, client) = if client.may_block() {
            asking_kdc(move || (client.step(&answer), client)).await
        } else {
            (client.step(&answer), client)
        };
        match step? {
            ClientStep::Send(next) => message = next,
            ClientStep::Done { principal, layer } => {
                framed.protect(layer, End::Client);
                return Ok(principal);
            }
            ClientStep::OnlySimple(last) if allows_simple => {
                if let Some(last) = last {
                    send(framed, &last).await?;
                }
                return Ok(None);
            }
            ClientStep::OnlySimple(_) => return Err(SaslError::NotOffered("Kerberos").into()),
        }
    }
}

async fn send(framed: &mut Framed, message: &RpcSaslProto) -> io::Result<()> {
    framed.stream.write_all(&start_frame(SASL_CALL, &[]).with(message).finish()).await
}
