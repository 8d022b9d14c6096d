//! How the server learns who a client is: the preamble, any SASL, then the context.

use std::net::SocketAddr;

use heddle_model::UserName;
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;

use super::connection::{Disconnect, read_header, success};
use super::frame::{Frame, Framed};
use super::wrapping::End;
use super::*;
use crate::proto::common::rpc_response_header_proto::RpcErrorCodeProto as Code;
use crate::proto::common::rpc_sasl_proto::SaslState;
use crate::proto::common::{IpcConnectionContextProto, RpcSaslProto, UserInformationProto};
use crate::sasl::{self, Proven, SaslError, ServerStep};
use crate::{Calls, PortSecurity, RemoteError, TokenId, blocking, class};

/// Tickets are checked on a few threads, so that a storm of logins leaves the other cores to the
/// manager and to the clients that are in already.
static TICKET_CHECKS: Semaphore = Semaphore::const_new(2);

/// A peer, and the protocol that it has been admitted to.
pub struct Admitted {
    pub peer: Peer,
    pub protocol: Box<str>,
}

pub async fn accept<S: Service>(
    framed: &mut Framed,
    address: SocketAddr,
    service: &S,
) -> Result<Admitted, Disconnect> {
    let (uses_sasl, security) = (read_preamble(framed).await?, service.security());
    let proven = if S::TOKEN_KIND.is_some() || security.kerberos.is_some() {
        Some(prove(framed, uses_sasl, security, service).await?)
    } else {
        // A process that holds any token offers SASL on every port. Success at once turns it to
        // simple authentication.
        if uses_sasl {
            let opening: RpcSaslProto = read(framed, SASL_CALL, MAX_HANDSHAKE_FRAME).await?;
            if opening.state != i32::from(SaslState::Negotiate) {
                return Err(refusal(SaslError::OutOfTurn, false));
            }
            send(framed, &sasl::message(SaslState::Success, None)).await?;
        }
        None
    };
    let context: IpcConnectionContextProto =
        read(framed, CONTEXT_CALL, MAX_HANDSHAKE_FRAME).await?;
    let refused = |error| unauthorized(CONTEXT_CALL, error);
    let identity = identify(proven, context.user_info.unwrap_or_default())
        .map_err(|why| refused(RemoteError::new(class::ACCESS_CONTROL, why)))?;
    let named = context.protocol.filter(|protocol| S::Call::speaks(protocol));
    let protocol = named.map_or(S::Call::PROTOCOL.into(), String::into_boxed_str);
    let peer = Peer { address, identity };
    service.admit(&peer, &protocol).await.map_err(refused)?;
    Ok(Admitted { peer, protocol })
}

/// Joins what SASL has proved with the names that the context claims.
fn identify(proven: Option<Identity>, names: UserInformationProto) -> Result<Identity, String> {
    if let Some(token @ Identity::Token(_)) = proven {
        return Ok(token);
    }
    if names.effective_user().len().max(names.real_user().len()) > LONGEST_USER_NAME {
        return Err(format!(
            "a user's name may have {LONGEST_USER_NAME} bytes; give a shorter one"
        ));
    }
    let name = |name: Option<String>| name.filter(|name| !name.is_empty()).map(UserName::from);
    match (proven, name(names.effective_user)) {
        (None, None) => Err("the connection names no user".to_owned()),
        (None, Some(user)) => Ok(Identity::User { user, real_user: name(names.real_user) }),
        (Some(Identity::Kerberos { principal, .. }), user) => {
            Ok(Identity::Kerberos { acts_for: user.filter(|user| *user != principal), principal })
        }
        (Some(Identity::Delegation { owner, .. }), Some(user)) if user != owner => {
            Err(format!("the token is that of {owner}, and its holder cannot act as anyone else"))
        }
        (Some(proven), _) => Ok(proven),
    }
}

/// Whether the client goes on with SASL.
async fn read_preamble(framed: &mut Framed) -> Result<bool, Disconnect> {
    let mut preamble = [0; 7];
    framed.stream.read_exact(&mut preamble).await?;
    let [magic @ .., version, _service_class, authentication] = preamble;
    if magic != *MAGIC || version != VERSION {
        let message = format!("this port speaks only Hadoop RPC, version {VERSION}");
        let error = RemoteError::new(class::VERSION_MISMATCH, message);
        return Err(Disconnect::Fatal {
            call_id: NO_CALL,
            code: Code::FatalVersionMismatch,
            error,
        });
    }
    match authentication {
        WITHOUT_SASL => Ok(false),
        WITH_SASL => Ok(true),
        other => {
            let message = format!("authentication protocol {other} is unknown");
            Err(Disconnect::malformed(NO_CALL, Code::FatalInvalidRpcHeader, message))
        }
    }
}

async fn prove<S: Service>(
    framed: &mut Framed,
    uses_sasl: bool,
    mut security: PortSecurity,
    service: &S,
) -> Result<Identity, Disconnect> {
    let is_kerberos = security.kerberos.is_some();
    security.kerberos = security.kerberos.filter(|_| S::TOKEN_KIND.is_none());
    let limit = if security.kerberos.is_some() { MAX_TICKET_FRAME } else { MAX_HANDSHAKE_FRAME };
    let mut server =
        sasl::Server::new(security, S::TOKEN_KIND.is_some() || S::TAKES_DELEGATION_TOKENS);
    if !uses_sasl {
        let why = match S::TOKEN_KIND {
            Some(kind) => format!("this port admits only holders of a {}", kind.as_str()),
            None => format!(
                "{}; set hadoop.security.authentication to kerberos",
                server.refuse_simple()
            ),
        };
        return Err(unauthorized(NO_CALL, RemoteError::new(class::ACCESS_CONTROL, why)));
    }
    loop {
        let message: RpcSaslProto = read(framed, SASL_CALL, limit).await?;
        let mut step;
        (step, server) = if server.may_block(&message) {
            let turn = TICKET_CHECKS.acquire().await;
            blocking(move || {
                let _turn = turn;
                (server.step(&message), server)
            })
            .await
        } else {
            (server.step(&message), server)
        };
        let mut holder = None;
        if let Ok(ServerStep::NeedsPassword(identifier)) = &step {
            let found = look_up(service, identifier).await;
            let (identity, password) = found.map_err(|error| unauthorized(SASL_CALL, error))?;
            (step, holder) = (server.check_password(&password), Some(identity));
        }
        match step.map_err(|error| refusal(error, is_kerberos))? {
            ServerStep::Send(answer) => send(framed, &answer).await?,
            ServerStep::Done { last, proven, layer } => {
                send(framed, &last).await?;
                framed.protect(layer, End::Server);
                return match proven {
                    Proven::Token => holder.ok_or(Disconnect::Gone),
                    Proven::Principal(name) => {
                        Ok(Identity::Kerberos { principal: name.into(), acts_for: None })
                    }
                };
            }
            ServerStep::NeedsPassword(_) => return Err(refusal(SaslError::OutOfTurn, is_kerberos)),
        }
    }
}

/// Whom the token with this identifier stands for, and its password.
async fn look_up<S: Service>(
    service: &S,
    identifier: &[u8],
) -> Result<(Identity, Vec<u8>), RemoteError> {
    let Some(kind) = S::TOKEN_KIND else {
        let Delegation { password, owner, real_user } = service.delegation(identifier).await?;
        return Ok((Identity::Delegation { owner, real_user }, password));
    };
    let token = TokenId::decode(kind, identifier)?;
    let password = service.password(&token).await?;
    Ok((Identity::Token(token), password))
}

fn refusal(error: SaslError, is_kerberos: bool) -> Disconnect {
    let class = match error {
        SaslError::OutOfTurn => {
            return Disconnect::malformed(SASL_CALL, Code::FatalInvalidRpcHeader, error);
        }
        SaslError::NotEnabled { .. } => class::ACCESS_CONTROL,
        _ if is_kerberos => class::SASL,
        _ => class::INVALID_TOKEN,
    };
    unauthorized(SASL_CALL, RemoteError::new(class, error.to_string()))
}

fn unauthorized(call_id: i32, error: RemoteError) -> Disconnect {
    Disconnect::Fatal { call_id, code: Code::FatalUnauthorized, error }
}

async fn read<M: Message + Default>(
    framed: &mut Framed,
    call_id: i32,
    limit: usize,
) -> Result<M, Disconnect> {
    loop {
        let mut frame = framed.next(limit).await?;
        match read_header(&mut frame)?.call_id {
            PING_CALL => {}
            id if id == call_id => {
                return M::decode_length_delimited(frame).map_err(|error| {
                    Disconnect::malformed(id, Code::FatalDeserializingRequest, error)
                });
            }
            id => {
                let message = format!("the handshake needs call {call_id} here, not {id}");
                return Err(Disconnect::malformed(id, Code::FatalInvalidRpcHeader, message));
            }
        }
    }
}

async fn send(framed: &mut Framed, message: &RpcSaslProto) -> Result<(), Disconnect> {
    Ok(framed.send(Frame::new(&success(SASL_CALL)).with(message).finish()).await?)
}
