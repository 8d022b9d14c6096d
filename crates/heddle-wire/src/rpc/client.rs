//! A client that makes one call at a time and needs no task of its own.

use std::io;
use std::time::Duration;

use heddle_model::{Protection, RefusalKind};
use prost::Message;
use tokio::net::TcpStream;

use super::frame::{Frame, FrameError, Framed};
use super::*;
use crate::proto::common::rpc_request_header_proto::OperationProto;
use crate::proto::common::rpc_response_header_proto::RpcStatusProto;
use crate::proto::common::*;
use crate::{Method, RemoteError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server refused the call or the connection.
    #[error(transparent)]
    Remote(#[from] RemoteError),
    /// No usable answer came, so the call may or may not have been carried out. The kind is
    /// `TimedOut` if time ran out, and `InvalidData` if the server broke the protocol. A login
    /// that fails on this side gives `PermissionDenied`, or `NotConnected` if no KDC answers.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl CallError {
    /// What kind of refusal this is, if the server answered.
    pub fn refusal_kind(&self) -> Option<RefusalKind> {
        match self {
            CallError::Remote(error) => Some(error.kind()),
            CallError::Io(_) => None,
        }
    }
}

impl From<FrameError> for CallError {
    fn from(error: FrameError) -> CallError {
        match error {
            FrameError::Io(error) => error.into(),
            FrameError::Layer(error) => error.into(),
            FrameError::TooLarge { .. } => invalid(error),
        }
    }
}

fn invalid(error: impl ToString) -> CallError {
    let message = format!("the server's answer is not valid Hadoop RPC: {}", error.to_string());
    io::Error::new(io::ErrorKind::InvalidData, message).into()
}

/// Connects at the first call, and again at the next call after the connection broke or was closed.
/// It never repeats a call.
pub struct Client {
    address: String,
    login: Login,
    protection: Vec<Protection>,
    server_hosts: Vec<String>,
    largest_reply: usize,
    timeout: Duration,
    id: [u8; 16],
    next_call: i32,
    /// The open connection, and the protocol that it was opened for.
    connection: Option<(&'static str, Framed)>,
}

impl Client {
    /// `address` is `host:port`.
    pub fn new(address: impl ToString, login: Login) -> Client {
        Client {
            address: address.to_string(),
            login,
            protection: vec![Protection::Authentication],
            server_hosts: Vec::new(),
            largest_reply: MAX_REPLY_FRAME,
            timeout: DEFAULT_TIMEOUT,
            id: crate::random(),
            next_call: 0,
            connection: None,
        }
    }

    /// How long a call may take, connecting included. It is 60 s unless set.
    pub fn with_timeout(self, timeout: Duration) -> Client {
        Client { timeout, ..self }
    }

    /// The levels that a login with a token or a ticket accepts, the best liked first. It is
    /// `authentication` alone unless set.
    pub fn with_protection(self, levels: &[Protection]) -> Client {
        Client { protection: levels.to_vec(), ..self }
    }

    /// A ticket is then sent only for a principal on one of these hosts, whatever else the login
    /// allows. A server cannot pass such a ticket on to one elsewhere.
    pub fn with_server_hosts(self, server_hosts: Vec<String>) -> Client {
        Client { server_hosts, ..self }
    }

    /// Lowers the limit on the bytes of a reply, for a server that is not trusted.
    pub fn with_largest_reply(self, largest_reply: usize) -> Client {
        Client { largest_reply, ..self }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Takes effect at the next connection, as when an AM is given a new token.
    pub fn set_login(&mut self, login: Login) {
        self.login = login;
    }

    /// Connects and logs in ahead of a call of `M`. A failure here means that no call was sent.
    pub async fn connect_for<M: Method>(&mut self, limit: Duration) -> Result<(), CallError> {
        let framed = tokio::time::timeout(limit, Box::pin(self.connect(M::PROTOCOL)))
            .await
            .map_err(|_| {
                io::Error::new(io::ErrorKind::TimedOut, format!("no connection within {limit:?}"))
            })??;
        self.connection = Some((M::PROTOCOL, framed));
        Ok(())
    }

    /// Makes a call. If the future is dropped, so is the connection.
    pub async fn call<M: Method>(&mut self, request: &M) -> Result<M::Response, CallError> {
        self.call_as(request).await
    }

    /// As [`Client::call`], for a caller that reads only the fields of the response that `R` has.
    pub async fn call_as<M: Method, R: Message + Default>(
        &mut self,
        request: &M,
    ) -> Result<R, CallError> {
        let limit = self.timeout;
        tokio::time::timeout(limit, self.exchange(request)).await.unwrap_or_else(|_| {
            let message = format!("{} got no answer within {limit:?}", M::NAME);
            Err(io::Error::new(io::ErrorKind::TimedOut, message).into())
        })
    }

    async fn exchange<M: Method, R: Message + Default>(
        &mut self,
        request: &M,
    ) -> Result<R, CallError> {
        let mut framed = match self.connection.take() {
            Some((protocol, framed)) if protocol == M::PROTOCOL && framed.is_quiet() => framed,
            _ => Box::pin(self.connect(M::PROTOCOL)).await?,
        };
        let call_id = self.next_call;
        self.next_call = call_id.checked_add(1).unwrap_or(0);
        let method = RequestHeaderProto {
            method_name: M::NAME.to_owned(),
            declaring_class_protocol_name: M::PROTOCOL.to_owned(),
            client_protocol_version: 1,
        };
        let frame = start_frame(call_id, &self.id).with(&method).with(request);
        framed.send(frame.finish()).await?;
        let outcome = receive(&mut framed, call_id, self.largest_reply).await?;
        self.connection = Some((M::PROTOCOL, framed));
        Ok(outcome?)
    }

    async fn connect(&self, protocol: &str) -> Result<Framed, CallError> {
        let mut framed = Framed::new(TcpStream::connect(&self.address).await?)?;
        let user_info = self
            .login
            .open(&mut framed, &self.address, &self.server_hosts, &self.protection)
            .await?;
        let context = IpcConnectionContextProto {
            user_info: Some(user_info),
            protocol: Some(protocol.to_owned()),
        };
        framed.send(start_frame(CONTEXT_CALL, &self.id).with(&context).finish()).await?;
        Ok(framed)
    }
}

pub(super) fn start_frame(call_id: i32, client_id: &[u8]) -> Frame {
    Frame::new(&RpcRequestHeaderProto {
        rpc_kind: Some(RpcKindProto::RpcProtocolBuffer.into()),
        rpc_op: Some(OperationProto::RpcFinalPacket.into()),
        call_id,
        client_id: client_id.to_vec(),
        retry_count: Some(if call_id < 0 { -1 } else { 0 }),
    })
}

/// The outer error ends the connection, and the inner one only the call.
pub(super) async fn receive<M: Message + Default>(
    framed: &mut Framed,
    call_id: i32,
    limit: usize,
) -> Result<Result<M, RemoteError>, CallError> {
    let mut frame = framed.next(limit).await?;
    let header = RpcResponseHeaderProto::decode_length_delimited(&mut frame).map_err(invalid)?;
    let exception = || RemoteError::new(header.exception_class_name(), header.error_msg());
    match RpcStatusProto::try_from(header.status).map_err(invalid)? {
        RpcStatusProto::Fatal => Err(exception().into()),
        _ if header.call_id.cast_signed() != call_id => Err(invalid("it is for another call")),
        RpcStatusProto::Error => Ok(Err(exception())),
        RpcStatusProto::Success => Ok(Ok(M::decode_length_delimited(frame).map_err(invalid)?)),
    }
}
