//! The server's end of one connection.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::net::TcpStream;
use tokio::time::{Instant, interval_at, timeout};

use super::frame::{Frame, FrameError, Framed};
use super::handshake::Admitted;
use super::in_flight::InFlight;
use super::unsent::Unsent;
use super::*;
use crate::fields::Fields;
use crate::port::{LINGER, say_last};
use crate::proto::common::rpc_response_header_proto::{RpcErrorCodeProto as Code, RpcStatusProto};
use crate::proto::common::{
    RequestHeaderProto, RpcKindProto, RpcRequestHeaderProto, RpcResponseHeaderProto,
};
use crate::{Calls, RefusalLog, RemoteError, Reply, class};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// A connection that is silent for one whole such period is closed, as its peer may have vanished.
const IDLE_PERIOD: Duration = Duration::from_secs(600);
/// Decoding more would hold up the other connections of this thread.
const LARGE_FRAME: usize = 64 << 10;
/// More bytes than any response header takes if it carries no message.
const HEADER_ROOM: usize = 1 << 10;

/// Why a connection ends.
pub enum Disconnect {
    /// Nothing more can or need be said.
    Gone,
    /// The client is told, and then the connection is closed.
    Fatal { call_id: i32, code: Code, error: RemoteError },
}

impl Disconnect {
    pub fn malformed(call_id: i32, code: Code, message: impl ToString) -> Disconnect {
        let error = RemoteError::new(class::RPC_SERVER, message.to_string());
        Disconnect::Fatal { call_id, code, error }
    }
}

impl From<io::Error> for Disconnect {
    fn from(_: io::Error) -> Disconnect {
        Disconnect::Gone
    }
}

impl From<FrameError> for Disconnect {
    fn from(error: FrameError) -> Disconnect {
        match error {
            FrameError::Io(_) => Disconnect::Gone,
            FrameError::Layer(_) => {
                let error = RemoteError::new(class::SASL, error.to_string());
                Disconnect::Fatal { call_id: NO_CALL, code: Code::FatalUnauthorized, error }
            }
            FrameError::TooLarge { .. } => {
                Disconnect::malformed(NO_CALL, Code::FatalInvalidRpcHeader, error)
            }
        }
    }
}

/// Gives the connection if its client has logged in and is admitted.
pub async fn open<S: Service>(
    stream: TcpStream,
    address: SocketAddr,
    service: &S,
    refusals: &RefusalLog,
) -> Option<(Framed, Admitted)> {
    let mut framed = Framed::new(stream).ok()?;
    let opening = timeout(HANDSHAKE_TIMEOUT, handshake::accept(&mut framed, address, service));
    let ending = match opening.await.ok()? {
        Ok(admitted) => return Some((framed, admitted)),
        Err(ending) => ending,
    };
    if let Disconnect::Fatal { code: Code::FatalUnauthorized, error, .. } = &ending
        && (service.security().kerberos.is_some() || error.class == class::AUTHORIZATION)
    {
        refusals.note(&address.ip().to_string(), &error.message);
    }
    close(&mut framed, address, ending).await;
    None
}

pub async fn run<S: Service>(mut framed: Framed, peer: &Admitted, service: &S, unsent: &Unsent) {
    let ending = answer_calls(&mut framed, peer, service, unsent).await;
    Box::pin(close(&mut framed, peer.peer.address, ending)).await;
}

async fn close(framed: &mut Framed, address: SocketAddr, ending: Disconnect) {
    let Disconnect::Fatal { call_id, code, error } = ending else { return };
    tracing::debug!("closing the connection from {address}: {error}");
    let header = failure(success(call_id), RpcStatusProto::Fatal, code, error);
    if let Ok(words) = framed.seal(Frame::new(&header).finish()).await {
        let _ = timeout(LINGER, say_last(&mut framed.stream, &words)).await;
    }
}

/// Whether all of `reply` was sent.
async fn send(framed: &mut Framed, unsent: &Unsent, reply: Vec<u8>, calls_behind: usize) -> bool {
    let Ok(reply) = framed.seal(reply).await else { return false };
    unsent.send(&mut framed.stream, reply, calls_behind).await
}

/// The frame that ends a connection which is not admitted.
pub fn refusal(why: &str) -> Vec<u8> {
    let error = RemoteError::new(class::ACCESS_CONTROL, why);
    let header = failure(success(NO_CALL), RpcStatusProto::Fatal, Code::FatalUnauthorized, error);
    Frame::new(&header).finish()
}

async fn answer_calls<S: Service>(
    framed: &mut Framed,
    peer: &Admitted,
    service: &S,
    unsent: &Unsent,
) -> Disconnect {
    let mut in_flight = InFlight::new();
    let mut idle_check = interval_at(Instant::now() + IDLE_PERIOD, IDLE_PERIOD);
    let mut heard = false;
    let ending = loop {
        let has_room = in_flight.len() < MAX_CALLS_IN_FLIGHT;
        tokio::select! {
            biased;
            Some(reply) = in_flight.next() => {
                if !send(framed, unsent, reply, in_flight.len()).await {
                    while in_flight.next().await.is_some() {}
                    return Disconnect::Gone;
                }
            }
            frame = framed.next(MAX_REQUEST_FRAME), if has_room => {
                heard = true;
                let call = match frame {
                    Ok(frame) if frame.len() > LARGE_FRAME => {
                        let read = tokio::task::spawn_blocking(|| read_call::<S::Call>(frame));
                        read.await.unwrap_or(Err(Disconnect::Gone))
                    }
                    small => small.map_err(Disconnect::from).and_then(read_call::<S::Call>),
                };
                match call {
                    Ok(Some((header, call))) => in_flight.push(answer(service, peer, header, call)),
                    Ok(None) => {}
                    Err(ending) => break ending,
                }
            }
            _ = idle_check.tick() => {
                if !std::mem::take(&mut heard) && in_flight.len() == 0 {
                    break Disconnect::Gone;
                }
            }
        }
    };
    let mut open = true;
    while let Some(reply) = in_flight.next().await {
        open = open && send(framed, unsent, reply, in_flight.len()).await;
    }
    ending
}

/// A call, or why the method that it names cannot be called.
type Dispatch<C> = Result<C, (Code, RemoteError)>;

/// Reads a call, or gives `None` for a ping.
fn read_call<C: Calls>(
    mut frame: Bytes,
) -> Result<Option<(RpcRequestHeaderProto, Dispatch<C>)>, Disconnect> {
    let header = read_header(&mut frame)?;
    let id = header.call_id;
    if id == PING_CALL {
        return Ok(None);
    }
    if id < 0 || header.rpc_kind() != RpcKindProto::RpcProtocolBuffer {
        return Err(Disconnect::malformed(
            id,
            Code::FatalInvalidRpcHeader,
            "expected a protobuf call",
        ));
    }
    let undecodable = |error| Disconnect::malformed(id, Code::FatalDeserializingRequest, error);
    let decoded;
    let (name, protocol, length) = match usual_method(&frame) {
        Some(usual) => usual,
        None => {
            let mut rest = &frame[..];
            decoded =
                RequestHeaderProto::decode_length_delimited(&mut rest).map_err(undecodable)?;
            (
                &*decoded.method_name,
                &*decoded.declaring_class_protocol_name,
                frame.len() - rest.len(),
            )
        }
    };
    let call = if !C::speaks(protocol) {
        let message = format!(
            "this port serves {}, not {protocol:.200}; check the address that the client uses",
            C::PROTOCOL
        );
        Err((Code::ErrorNoSuchProtocol, RemoteError::new(class::NO_SUCH_PROTOCOL, message)))
    } else {
        C::decode(name, frame.slice(length..)).transpose().map_err(undecodable)?.ok_or_else(|| {
            let message = format!("Heddle does not implement {name:.200} of {protocol}");
            // Given Hadoop's own class for this, a client of two managers would fail over for ever.
            (Code::ErrorApplication, RemoteError::new(class::YARN, message))
        })
    };
    Ok(Some((header, call)))
}

/// The method and the protocol of the `RequestHeaderProto` that `bytes` begin with, and its length.
fn usual_method(bytes: &[u8]) -> Option<(&str, &str, usize)> {
    let mut after = Fields(bytes);
    let mut fields = Fields(after.delimited()?);
    let (name, protocol, _version) = (fields.text(1)?, fields.text(2)?, fields.int64(3)?);
    fields.0.is_empty().then_some((name, protocol, bytes.len() - after.0.len()))
}

pub fn read_header(frame: &mut Bytes) -> Result<RpcRequestHeaderProto, Disconnect> {
    RpcRequestHeaderProto::decode_length_delimited(frame)
        .map_err(|error| Disconnect::malformed(NO_CALL, Code::FatalInvalidRpcHeader, error))
}

async fn answer<S: Service>(
    service: &S,
    Admitted { peer, protocol }: &Admitted,
    request: RpcRequestHeaderProto,
    call: Dispatch<S::Call>,
) -> Vec<u8> {
    let outcome = match call {
        Ok(call) => {
            let mut admission = Ok(());
            if call.protocol() != &**protocol {
                admission = Box::pin(service.admit(peer, call.protocol())).await;
            }
            match admission {
                Ok(()) => service.call(peer, call).await,
                Err(refusal) => Err(refusal),
            }
            .map_err(|error| (Code::ErrorApplication, error))
        }
        Err(unknown) => Err(unknown),
    };
    let header = RpcResponseHeaderProto {
        client_id: Some(request.client_id),
        retry_count: request.retry_count,
        ..success(request.call_id)
    };
    let (code, error) = match outcome {
        Ok(Reply(response)) if response.len() <= MAX_REPLY_FRAME - HEADER_ROOM => {
            return Frame::new(&header).with_encoded(&response).finish();
        }
        Ok(_) => {
            let message = "the reply is too large to send; narrow the request with a filter";
            (Code::ErrorSerializingResponse, RemoteError::new(class::YARN, message))
        }
        Err(failure) => failure,
    };
    Frame::new(&failure(header, RpcStatusProto::Error, code, error)).finish()
}

pub fn success(call_id: i32) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        call_id: call_id.cast_unsigned(),
        status: RpcStatusProto::Success.into(),
        server_ipc_version_num: Some(VERSION.into()),
        ..Default::default()
    }
}

fn failure(
    header: RpcResponseHeaderProto,
    status: RpcStatusProto,
    code: Code,
    error: RemoteError,
) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        status: status.into(),
        exception_class_name: Some(error.class),
        error_msg: Some(error.message),
        error_detail: Some(code.into()),
        ..header
    }
}
