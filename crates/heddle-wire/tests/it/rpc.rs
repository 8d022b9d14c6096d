use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::RefusalKind;
use heddle_wire::proto::common::*;
use heddle_wire::proto::*;
use heddle_wire::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::*;

/// Answers with the caller's names. A call about the user `slow` first waits for a permit.
struct Groups {
    gate: Semaphore,
    waiting: watch::Sender<usize>,
}

impl Service for Groups {
    type Call = AdminCall;

    async fn call(&self, peer: &Peer, call: AdminCall) -> Result<Reply, RemoteError> {
        let (AdminCall::GetGroupsForUser(request, reply), Identity::User { user, real_user }) =
            (call, &peer.identity)
        else {
            return Err(RefusalKind::AccessDenied.because("not you").into());
        };
        if request.user == "slow" {
            self.waiting.send_modify(|count| *count += 1);
            self.gate.acquire().await.unwrap().forget();
        }
        let groups = [user].into_iter().chain(real_user).map(|name| name.to_string()).collect();
        Ok(reply.with(GetGroupsForUserResponseProto { groups }))
    }
}

/// Answers with the number of the attempt that calls.
struct Scheduler(MasterKey);

impl Service for Scheduler {
    type Call = MasterCall;
    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::AmRm);

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.0.password(token)
    }

    async fn call(&self, peer: &Peer, call: MasterCall) -> Result<Reply, RemoteError> {
        let (MasterCall::Allocate(_, reply), Identity::Token(token)) = (call, &peer.identity)
        else {
            panic!("unexpected call")
        };
        let response_id = Some(token.attempt.number.cast_signed());
        Ok(reply.with(AllocateResponseProto { response_id, ..Default::default() }))
    }
}

async fn start(service: Arc<impl Service>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, service, CancellationToken::new()));
    address
}

fn groups() -> Arc<Groups> {
    Arc::new(Groups { gate: Semaphore::new(0), waiting: watch::Sender::new(0) })
}

fn about(user: &str) -> GetGroupsForUserRequestProto {
    GetGroupsForUserRequestProto { user: user.into() }
}

fn class_of<T: std::fmt::Debug>(outcome: Result<T, CallError>) -> String {
    match outcome {
        Err(CallError::Remote(error)) => error.class,
        other => panic!("expected an exception, got {other:?}"),
    }
}

/// A client that writes its frames by hand.
struct Raw(TcpStream);

impl Raw {
    async fn open(address: SocketAddr, preamble: &[u8]) -> Raw {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(preamble).await.unwrap();
        Raw(stream)
    }

    async fn logged_in(address: SocketAddr) -> Raw {
        let mut raw = Raw::open(address, b"hrpc\x09\0\0").await;
        raw.log_in().await;
        raw
    }

    async fn log_in(&mut self) {
        let user = UserInformationProto { effective_user: Some("ana".into()), real_user: None };
        let context = IpcConnectionContextProto { user_info: Some(user), protocol: None };
        self.send(-3, &context.encode_length_delimited_to_vec()).await;
    }

    async fn send(&mut self, call_id: i32, body: &[u8]) {
        let header = RpcRequestHeaderProto { call_id, rpc_kind: Some(2), ..Default::default() };
        let frame = [&header.encode_length_delimited_to_vec(), body].concat();
        let length = (frame.len() as u32).to_be_bytes();
        self.0.write_all(&[&length[..], &frame].concat()).await.unwrap();
    }

    async fn call(&mut self, call_id: i32, method: &str, user: &str) {
        let method = RequestHeaderProto {
            method_name: method.into(),
            declaring_class_protocol_name: AdminCall::PROTOCOL.into(),
            client_protocol_version: 1,
        };
        let request = about(user).encode_length_delimited_to_vec();
        self.send(call_id, &[method.encode_length_delimited_to_vec(), request].concat()).await;
    }

    /// The call id, the status and the error code.
    async fn reply(&mut self) -> (i32, i32, Option<i32>) {
        let mut frame = vec![0; self.0.read_u32().await.unwrap() as usize];
        self.0.read_exact(&mut frame).await.unwrap();
        let header = RpcResponseHeaderProto::decode_length_delimited(&*frame).unwrap();
        (header.call_id.cast_signed(), header.status, header.error_detail)
    }

    async fn ends_with(mut self, code: i32) {
        let (_, status, found) = self.reply().await;
        assert_eq!((status, found), (2, Some(code)));
        assert_eq!(self.0.read(&mut [0]).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn a_simple_client_is_who_it_says_and_outlives_refusals() {
    let login = Login::User { user: "ana".into(), real_user: Some("livy".into()) };
    let mut client = Client::new(start(groups()).await, login);
    let refused = client.call(&RefreshQueuesRequestProto {}).await.unwrap_err();
    assert_eq!(refused.refusal_kind(), Some(RefusalKind::AccessDenied));
    let elsewhere = client.call(&GetClusterMetricsRequestProto {}).await;
    assert_eq!(class_of(elsewhere), class::NO_SUCH_PROTOCOL);
    let large = about(&"x".repeat(3 << 20));
    assert_eq!(client.call(&large).await.unwrap().groups, ["ana", "livy"]);
    assert_eq!(client.call(&about("x")).await.unwrap().groups, ["ana", "livy"]);
}

#[tokio::test]
async fn a_token_port_admits_only_those_who_know_the_password() {
    let key = MasterKey::generate(1);
    let address = start(Arc::new(Scheduler(key.clone()))).await;
    let allocate =
        async |login| Client::new(address, login).call(&AllocateRequestProto::default()).await;
    assert_eq!(allocate(Login::Token(key.amrm_token(ATTEMPT))).await.unwrap().response_id, Some(1));
    for wrong in [MasterKey::generate(1), MasterKey::generate(2)] {
        let outcome = allocate(Login::Token(wrong.amrm_token(ATTEMPT))).await;
        assert_eq!(class_of(outcome), class::INVALID_TOKEN);
    }
    assert_eq!(class_of(allocate(Login::user("ana")).await), class::ACCESS_CONTROL);

    let mut skips_sasl = Raw::open(address, b"hrpc\x09\0\xdf").await;
    skips_sasl.log_in().await;
    skips_sasl.ends_with(12).await;
}

#[tokio::test]
async fn a_simple_port_waves_sasl_through_and_ignores_pings() {
    let mut raw = Raw::open(start(groups()).await, b"hrpc\x09\0\xdf").await;
    raw.send(-33, b"\x02\x10\x01").await;
    assert_eq!(raw.reply().await, (-33, 0, None));
    raw.log_in().await;
    raw.send(-4, b"").await;
    raw.call(7, "noSuchThing", "x").await;
    assert_eq!(raw.reply().await, (7, 1, Some(1)));
    raw.call(9, "getGroupsForUser", "x").await;
    assert_eq!(raw.reply().await, (9, 0, None));
}

#[tokio::test]
async fn bad_frames_close_their_own_connection_only() {
    let address = start(groups()).await;
    let mut bystander = Raw::logged_in(address).await;

    Raw::open(address, b"GET / HTTP/1.1\r\n\r\n").await.ends_with(14).await;
    let mut early = Raw::open(address, b"hrpc\x09\0\0").await;
    early.0.write_u32(MAX_HANDSHAKE_FRAME as u32 + 1).await.unwrap();
    early.ends_with(12).await;
    let too_long = (MAX_REQUEST_FRAME as u32 + 1).to_be_bytes();
    for bytes in [&too_long[..], b"\xff\xff\xff\xff", b"\0\0\0\0", b"\0\0\0\x03\xff\xff\xff"] {
        let mut raw = Raw::logged_in(address).await;
        raw.0.write_all(bytes).await.unwrap();
        raw.ends_with(12).await;
    }
    let mut raw = Raw::logged_in(address).await;
    raw.send(1, b"\x7fgarbage").await;
    raw.ends_with(13).await;

    bystander.call(1, "getGroupsForUser", "x").await;
    assert_eq!(bystander.reply().await, (1, 0, None));
}

#[tokio::test]
async fn replies_overtake_and_calls_in_flight_are_bounded() {
    let service = groups();
    let address = start(service.clone()).await;
    let mut raw = Raw::logged_in(address).await;
    raw.call(0, "getGroupsForUser", "slow").await;
    raw.call(1, "getGroupsForUser", "quick").await;
    assert_eq!(raw.reply().await, (1, 0, None));

    for call_id in 2..101 {
        raw.call(call_id, "getGroupsForUser", "slow").await;
    }
    service.waiting.subscribe().wait_for(|count| *count >= MAX_CALLS_IN_FLIGHT).await.unwrap();
    // Another client's call gives the server every chance to read on.
    Client::new(address, Login::user("bo")).call(&about("x")).await.unwrap();
    assert_eq!(*service.waiting.borrow(), MAX_CALLS_IN_FLIGHT);
    service.gate.add_permits(100);
    for _ in 0..100 {
        assert_eq!(raw.reply().await.1, 0);
    }
}

#[tokio::test]
async fn a_client_connects_again_after_a_timeout_or_a_close() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
    let server = tokio::spawn(serve(listener, groups(), stop.clone()));
    let mut client =
        Client::new(address, Login::user("ana")).with_timeout(Duration::from_millis(20));
    let outcome = client.call(&about("slow")).await;
    assert!(matches!(outcome, Err(CallError::Io(error)) if error.kind() == ErrorKind::TimedOut));
    let mut client = client.with_timeout(Duration::from_secs(60));
    client.call(&about("x")).await.unwrap();

    stop.cancel();
    server.await.unwrap();
    let listener = TcpListener::bind(address).await.unwrap();
    tokio::spawn(serve(listener, groups(), CancellationToken::new()));
    // Lets the runtime notice the close, as it would while a connection lies idle.
    Client::new(address, Login::user("bo")).call(&about("x")).await.unwrap();
    assert_eq!(client.call(&about("x")).await.unwrap().groups, ["ana"]);
}

/// Answers with the name of the thread that runs the call.
struct Whereabouts;

impl Service for Whereabouts {
    type Call = AdminCall;

    async fn call(&self, _: &Peer, call: AdminCall) -> Result<Reply, RemoteError> {
        let AdminCall::GetGroupsForUser(_, reply) = call else { panic!("unexpected call") };
        let groups = std::thread::current().name().map(str::to_owned).into_iter().collect();
        Ok(reply.with(GetGroupsForUserResponseProto { groups }))
    }
}

#[tokio::test]
async fn a_connection_runs_on_the_runtime_where_it_is_seated() {
    let mut other = tokio::runtime::Builder::new_multi_thread();
    let other = other.worker_threads(1).thread_name("near").enable_all().build().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
    let (near, room) = (other.handle().clone(), Arc::new(tokio::sync::Semaphore::new(2)));
    let seat = move |_| match room.clone().try_acquire_owned() {
        Ok(place) => (near.clone(), Some(place)),
        Err(_) => (tokio::runtime::Handle::current(), None),
    };
    let server = tokio::spawn(serve_on(listener, Arc::new(Whereabouts), seat, stop.clone()));

    let mut clients =
        [true, true, false].map(|is_near| (Client::new(address, Login::user("ana")), is_near));
    for (client, is_near) in &mut clients {
        assert_eq!(client.call(&about("ana")).await.unwrap().groups == ["near"], *is_near);
    }
    stop.cancel();
    server.await.unwrap();
    for (client, _) in &mut clients {
        assert!(client.call(&about("ana")).await.is_err());
    }
    other.shutdown_background();
}
