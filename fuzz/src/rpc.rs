//! All that a peer sends on one connection: the preamble, frames, the handshake and calls.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

trait Convert: Calls + 'static {
    fn convert(self, types: &ResourceTypes);
}

impl Convert for ClientCall {
    fn convert(self, types: &ResourceTypes) {
        if let ClientCall::SubmitApplication(request, _) = self {
            let _ = heddle_wire::convert::decode_submission(
                request.application_submission_context(),
                types,
            );
        }
    }
}

impl Convert for MasterCall {
    fn convert(self, types: &ResourceTypes) {
        if let MasterCall::Allocate(request, _) = self {
            let _ = request.into_request(types);
        }
    }
}

impl Convert for TrackerCall {
    fn convert(self, types: &ResourceTypes) {
        match self {
            TrackerCall::RegisterNodeManager(request, _) => {
                drop(NodeRegistration::from_proto(request, types))
            }
            TrackerCall::NodeHeartbeat(request, _) => drop(request.into_heartbeat(types)),
            TrackerCall::UnRegisterNodeManager(..) => {}
        }
    }
}

static WAS_CALLED: AtomicBool = AtomicBool::new(false);

struct Converter<C, const TAKES_TOKENS: bool>(PhantomData<fn(C)>);

impl<C: Convert, const TAKES_TOKENS: bool> Service for Converter<C, TAKES_TOKENS> {
    type Call = C;
    const TOKEN_KIND: Option<TokenKind> = if TAKES_TOKENS { Some(TokenKind::AmRm) } else { None };

    async fn call(&self, _: &Peer, call: C) -> Result<Reply, RemoteError> {
        call.convert(&ResourceTypes::default());
        WAS_CALLED.store(true, Ordering::Relaxed);
        Err(RemoteError::new(class::YARN, "no"))
    }
}

async fn port(service: impl Service) -> std::net::SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("loopback has a free port");
    let address = listener.local_addr().expect("it is bound");
    tokio::spawn(serve(listener, Arc::new(service), CancellationToken::new()));
    address
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().expect("a runtime starts")
}

thread_local! {
    static SERVER: (Runtime, [std::net::SocketAddr; 4]) = {
        let runtime = runtime();
        let ports = runtime.block_on(async {
            [
                port(Converter::<ClientCall, false>(PhantomData)).await,
                port(Converter::<MasterCall, false>(PhantomData)).await,
                port(Converter::<TrackerCall, false>(PhantomData)).await,
                port(Converter::<MasterCall, true>(PhantomData)).await,
            ]
        });
        (runtime, ports)
    };
}

/// The first byte chooses the port. The engine's panic hook sees a panic in any task.
pub fn run(input: &[u8]) -> bool {
    let Some((port, bytes)) = input.split_first() else { return false };
    SERVER.with(|(runtime, ports)| {
        // The server may hang up at any point, and the machine may be out of ports for a moment.
        let _ = runtime.block_on(async {
            let mut stream = TcpStream::connect(ports[usize::from(*port) % ports.len()]).await?;
            stream.write_all(bytes).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut Vec::new()).await
        });
    });
    WAS_CALLED.swap(false, Ordering::Relaxed)
}

/// What Heddle's own client sends for a call.
fn record(port: u8, request: impl Method) -> Vec<u8> {
    runtime().block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("loopback has a free port");
        let client = Client::new(listener.local_addr().expect("it is bound"), Login::user("ana"));
        let _ = client.with_timeout(std::time::Duration::from_millis(300)).call(&request).await;
        let (mut stream, _) = listener.accept().await.expect("the client has connected");
        let mut bytes = vec![port];
        stream.read_to_end(&mut bytes).await.expect("the client has hung up");
        bytes
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (types, app) = (ResourceTypes::default(), AppId { cluster: 1, number: 1 });
    let asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)];
    let id = ContainerId { attempt: AttemptId { app, number: 1 }, number: 1 };
    let submission = Submission::new(
        app,
        Master::Managed { asks: asks.clone(), launch: LaunchContext::default() },
    );
    let node = NodeRegistration {
        id: NodeId { host: "n1".into(), port: 1 },
        http_port: 2,
        size: Resources::new(1024, 1),
        version: String::new(),
        label: Some("gpu".into()),
        running: Vec::new(),
        finished: vec![FinishedContainer { id, exit: ExitStatus(1), diagnostics: "why".into() }],
        apps: vec![app],
        logs: Vec::new(),
        address: None,
        physical_cores: None,
    };
    vec![
        record(
            0,
            SubmitApplicationRequestProto {
                application_submission_context: Some(heddle_wire::convert::encode_submission(
                    &submission,
                    &types,
                )),
            },
        ),
        record(
            1,
            AllocateRequest { asks, releases: vec![id], ..AllocateRequest::default() }
                .to_proto(&types),
        ),
        record(2, node.to_proto(&types)),
    ]
}
