//! How the server learns who a client is: the preamble, any SASL, then the context.

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::connection::{Disconnect, read_header, success};
use super::frame::{Frame, Framed};
use super::*;
use crate::proto::common::rpc_response_header_proto::RpcErrorCodeProto as Code;
use crate::proto::common::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::proto::common::{IpcConnectionContextProto, RpcSaslProto};
use crate::sasl::{self, Challenge, SaslError};
use crate::{RemoteError, TokenId, TokenKind, class};

pub async fn accept<S: Service>(framed: &mut Framed, service: &S) -> Result<Identity, Disconnect> {
    let uses_sasl = read_preamble(framed).await?;
    let token = match (S::TOKEN_KIND, uses_sasl) {
        (None, false) => None,
        // A process that holds any token offers SASL on every port. Success at once turns it to
        // simple authentication.
        (None, true) => {
            read_sasl(framed, SaslState::Negotiate).await?;
            send_sasl(framed, SaslState::Success, None, Vec::new()).await?;
            None
        }
        (Some(kind), true) => Some(prove_token(framed, kind, service).await?),
        (Some(kind), false) => {
            let message = format!("this port admits only holders of a {}", kind.as_str());
            return Err(unauthorized(NO_CALL, RemoteError::new(class::ACCESS_CONTROL, message)));
        }
    };
    let context: IpcConnectionContextProto = read(framed, CONTEXT_CALL).await?;
    if let Some(token) = token {
        return Ok(Identity::Token(token));
    }
    let names = context.user_info.unwrap_or_default();
    if names.effective_user().len().max(names.real_user().len()) > LONGEST_USER_NAME {
        let message =
            format!("a user's name may have {LONGEST_USER_NAME} bytes; give a shorter one");
        return Err(unauthorized(CONTEXT_CALL, RemoteError::new(class::ACCESS_CONTROL, message)));
    }
    let name = |name: Option<String>| name.filter(|name| !name.is_empty()).map(Into::into);
    let user = name(names.effective_user).ok_or_else(|| {
        let error = RemoteError::new(class::ACCESS_CONTROL, "the connection names no user");
        unauthorized(CONTEXT_CALL, error)
    })?;
    Ok(Identity::User { user, real_user: name(names.real_user) })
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

async fn prove_token<S: Service>(
    framed: &mut Framed,
    kind: TokenKind,
    service: &S,
) -> Result<TokenId, Disconnect> {
    read_sasl(framed, SaslState::Negotiate).await?;
    let challenge = Challenge::fresh();
    let offer = SaslAuth {
        method: TOKEN_METHOD.to_owned(),
        mechanism: sasl::MECHANISM.to_owned(),
        protocol: Some(String::new()),
        server_id: Some(sasl::REALM.to_owned()),
        challenge: Some(challenge.message()),
    };
    send_sasl(framed, SaslState::Negotiate, None, vec![offer]).await?;

    let initiation = read_sasl(framed, SaslState::Initiate).await?;
    let refused = |error| unauthorized(SASL_CALL, error);
    let unproven =
        |error: SaslError| refused(RemoteError::new(class::INVALID_TOKEN, error.to_string()));
    let response = challenge.read_response(initiation.token()).map_err(unproven)?;
    let token = TokenId::decode(kind, &response.identifier).map_err(refused)?;
    let password = service.password(&token).await.map_err(refused)?;
    let proof = response.check(&password).map_err(unproven)?;
    send_sasl(framed, SaslState::Success, Some(proof), Vec::new()).await?;
    Ok(token)
}

fn unauthorized(call_id: i32, error: RemoteError) -> Disconnect {
    Disconnect::Fatal { call_id, code: Code::FatalUnauthorized, error }
}

async fn read<M: Message + Default>(framed: &mut Framed, call_id: i32) -> Result<M, Disconnect> {
    loop {
        let mut frame = framed.next(MAX_HANDSHAKE_FRAME).await?;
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

async fn read_sasl(framed: &mut Framed, state: SaslState) -> Result<RpcSaslProto, Disconnect> {
    let step: RpcSaslProto = read(framed, SASL_CALL).await?;
    if step.state != i32::from(state) {
        let message = format!("SASL needs the step {} here", state.as_str_name());
        return Err(Disconnect::malformed(SASL_CALL, Code::FatalInvalidRpcHeader, message));
    }
    Ok(step)
}

async fn send_sasl(
    framed: &mut Framed,
    state: SaslState,
    token: Option<Vec<u8>>,
    auths: Vec<SaslAuth>,
) -> Result<(), Disconnect> {
    let step = RpcSaslProto { state: state.into(), token, auths };
    Ok(framed.stream.write_all(&Frame::new(&success(SASL_CALL)).with(&step).finish()).await?)
}
