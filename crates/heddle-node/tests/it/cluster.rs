//! A node, and a stand-in for the manager that records what it hears and says what it is told to.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use heddle_model::*;
use heddle_node::{Node, NodeOptions};
use heddle_wire::convert::{RegisterNodeResponse, Wire};
use heddle_wire::proto::*;
use heddle_wire::*;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub const APP: AppId = AppId { cluster: 1700000000000, number: 1 };
pub const OTHER_APP: AppId = AppId { number: 2, ..APP };

pub struct Books {
    pub registered: RegisterNodeResponse,
    pub interval: Duration,
    /// Replies that are given out one for each heartbeat, before the usual empty ones.
    pub replies: VecDeque<NodeHeartbeatResponseProto>,
    pub registrations: Vec<RegisterNodeManagerRequestProto>,
    pub heartbeats: Vec<NodeHeartbeat>,
    pub finished: HashMap<ContainerId, FinishedContainer>,
    pub unregistered: bool,
}

struct Manager(Mutex<Books>);

impl Service for Manager {
    type Call = TrackerCall;

    async fn call(&self, _: &Peer, call: TrackerCall) -> Result<Reply, RemoteError> {
        let mut books = self.0.lock().unwrap();
        Ok(match call {
            TrackerCall::RegisterNodeManager(request, reply) => {
                NodeRegistration::from_proto(request.clone(), &ResourceTypes::default())?;
                books.registrations.push(request);
                reply.with((&books.registered).into())
            }
            TrackerCall::NodeHeartbeat(request, reply) => {
                let beat = request.into_heartbeat(&Default::default())?;
                books.finished.extend(beat.finished.iter().map(|end| (end.id, end.clone())));
                let response = books.replies.pop_front().unwrap_or_default();
                let response_id = Some(beat.response_id + 1);
                books.heartbeats.push(beat);
                let next_heart_beat_interval = Some(books.interval.as_millis() as i64);
                reply.with(NodeHeartbeatResponseProto {
                    response_id,
                    next_heart_beat_interval,
                    ..response
                })
            }
            TrackerCall::UnRegisterNodeManager(_, reply) => {
                books.unregistered = true;
                reply.with(UnRegisterNodeManagerResponseProto {})
            }
        })
    }
}

pub struct Cluster {
    pub dir: TempDir,
    pub options: NodeOptions,
    pub node: Option<Node>,
    pub id: NodeId,
    pub manager_stop: CancellationToken,
    manager: Arc<Manager>,
    address: SocketAddr,
    serial: AtomicU64,
}

impl Cluster {
    pub async fn start() -> Cluster {
        Cluster::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut NodeOptions)) -> Cluster {
        let manager = Arc::new(Manager(Mutex::new(Books {
            registered: RegisterNodeResponse {
                container_key: MasterKey::generate(1),
                nm_key: MasterKey::generate(2),
                manager_id: 7,
                version: "3.4.2".into(),
            },
            interval: Duration::from_millis(20),
            replies: VecDeque::new(),
            registrations: Vec::new(),
            heartbeats: Vec::new(),
            finished: HashMap::new(),
            unregistered: false,
        })));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, manager_stop) = (listener.local_addr().unwrap(), CancellationToken::new());
        tokio::spawn(serve(listener, manager.clone(), manager_stop.clone()));
        let dir = tempfile::tempdir().unwrap();
        let (local, logs) = (dir.path().join("local"), dir.path().join("logs"));
        let mut options = NodeOptions::new(address, Resources::new(8192, 8), local, logs);
        adjust(&mut options);
        let node = Node::start(options.clone()).await.unwrap();
        let (id, node, serial) = (node.id().clone(), Some(node), AtomicU64::new(1));
        Cluster { dir, options, node, id, manager_stop, manager, address, serial }
    }

    pub async fn reopen_manager(&self) {
        let listener = TcpListener::bind(self.address).await.unwrap();
        tokio::spawn(serve(listener, self.manager.clone(), CancellationToken::new()));
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.manager.0.lock().unwrap()
    }

    pub fn http_port(&self) -> u16 {
        self.node.as_ref().unwrap().http_port()
    }

    pub async fn stop(&mut self) {
        self.node.take().unwrap().stop().await;
    }

    /// Returns once the node has taken the reply and reported again.
    pub async fn reply(&self, reply: NodeHeartbeatResponseProto) {
        let heard = {
            let mut books = self.books();
            books.replies.push_back(reply);
            books.heartbeats.len()
        };
        until(|| self.books().heartbeats.len() > heard + 1).await;
    }

    pub async fn order(&self, orders: HeartbeatResponse) {
        self.reply((&HeartbeatReply::Continue(orders)).into()).await;
    }

    pub fn claim(&self, app: AppId) -> ContainerClaim {
        let now = Timestamp::from(SystemTime::now());
        let number = self.serial.fetch_add(1, Ordering::Relaxed);
        ContainerClaim {
            id: ContainerId { attempt: AttemptId { app, number: 1 }, number },
            key: RequestKey::default(),
            size: Resources::new(128, 1),
            node: self.id.clone(),
            label: Label::default(),
            user: "alice".into(),
            log_context: None,
            version: 0,
            tags: Default::default(),
            is_master: false,
            created: now,
            expires: now + Duration::from_secs(600),
            manager_id: self.books().registered.manager_id,
        }
    }

    pub fn client(&self, app: AppId) -> Client {
        let key = self.books().registered.nm_key.clone();
        let token = key.nm_token(AttemptId { app, number: 1 }, &self.id, &"alice".into());
        Client::new(&self.id, Login::Token(token))
    }

    pub fn token(&self, claim: &ContainerClaim) -> TokenProto {
        self.books().registered.container_key.container_token(claim, &ResourceTypes::default())
    }

    pub async fn launch(&self, app: AppId, context: &ContainerLaunchContextProto) -> ContainerId {
        let claim = self.claim(app);
        start(&mut self.client(app), self.token(&claim), context).await.unwrap();
        claim.id
    }

    pub async fn end_of(&self, id: ContainerId) -> FinishedContainer {
        until(|| self.books().finished.contains_key(&id)).await;
        self.books().finished[&id].clone()
    }

    pub async fn run(&self, context: &ContainerLaunchContextProto) -> FinishedContainer {
        self.end_of(self.launch(APP, context).await).await
    }

    /// A context that runs `text` from a file, so that it needs no quoting.
    pub fn script(&self, text: &str) -> ContainerLaunchContextProto {
        let number = self.serial.fetch_add(1, Ordering::Relaxed);
        let path = self.write(&format!("script{number}"), text);
        command(&format!("exec /bin/bash {} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr", path.display()))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    pub fn log_dir(&self, id: ContainerId) -> PathBuf {
        self.options.log_dir.join(id.app().to_string()).join(id.to_string())
    }

    pub fn stdout(&self, id: ContainerId) -> String {
        fs::read_to_string(self.log_dir(id).join("stdout")).unwrap_or_default()
    }

    /// Waits until the container has printed `count` lines.
    pub async fn lines(&self, id: ContainerId, count: usize) -> Vec<String> {
        until(|| self.stdout(id).matches('\n').count() >= count).await;
        self.stdout(id).lines().map(str::to_owned).collect()
    }
}

pub fn command(text: &str) -> ContainerLaunchContextProto {
    ContainerLaunchContextProto { command: vec![text.to_owned()], ..Default::default() }
}

/// The error is that of the call or of the one container.
pub async fn start(
    client: &mut Client,
    token: TokenProto,
    context: &ContainerLaunchContextProto,
) -> Result<(), RemoteError> {
    let start_container_request = vec![StartContainerRequestProto {
        container_launch_context: Some(context.encode_to_vec()),
        container_token: Some(token),
    }];
    match client.call(&StartContainersRequestProto { start_container_request }).await {
        Ok(mut response) => match response.failed_requests.pop() {
            Some(failure) => Err(failure.exception.unwrap().into()),
            None => Ok(()),
        },
        Err(CallError::Remote(error)) => Err(error),
        Err(CallError::Io(error)) => panic!("{error}"),
    }
}

/// Polls. The limit only turns a hang into a failure.
pub async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never came true");
}

pub fn is_alive(pid: &str) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
