use std::sync::mpsc::channel;

use heddle_manager::input::{Allocate, Heartbeat, NewApp, RegisterMaster, RegisterNode, Submit};
use heddle_model::settings::ManagerSettings;
use heddle_model::*;
use heddle_wire::class;

use super::*;
use crate::core::TestCore;

/// A manager on its thread, with a store and one node.
struct Cluster {
    core: Core,
    snapshots: Arc<Snapshots>,
    _manager: TestCore,
}

fn node() -> NodeId {
    NodeId { host: "n1".into(), port: 1 }
}

fn ana() -> Caller {
    Caller::without_groups("ana")
}

impl Cluster {
    async fn start() -> Cluster {
        // The node sends only the heartbeats that a test asks for, and must stay in service.
        let node_heartbeat = Duration::from_secs(100);
        let settings = ManagerSettings { node_heartbeat, ..ManagerSettings::default() };
        let manager = TestCore::start(settings).await;
        let core = manager.core.clone();
        let (snapshots, task) = Snapshots::of(core.clone());
        tokio::spawn(task);
        let node = Box::new(NodeRegistration {
            id: node(),
            http_port: 2,
            size: Resources::new(8192, 8),
            version: String::new(),
            label: None,
            running: Vec::new(),
            finished: Vec::new(),
            apps: Vec::new(),
            logs: Vec::new(),
            address: None,
            physical_cores: None,
        });
        core.call(RegisterNode { node, rack: "/r".into() }).await.unwrap().reply.unwrap();
        Cluster { core, snapshots: snapshots.into(), _manager: manager }
    }

    async fn submit(&self) -> AppId {
        let (id, _) = self.core.call(NewApp {}).await.unwrap();
        let submission = Box::new(Submission::new(id, Master::Unmanaged));
        assert_eq!(self.core.call(Submit { submission, caller: ana() }).await.unwrap(), Ok(None));
        id
    }

    /// Has the node send its first heartbeat, and a new application get a container there.
    async fn schedule(&self) {
        let heartbeat = NodeHeartbeat {
            id: node(),
            response_id: 0,
            running: Vec::new(),
            finished: Vec::new(),
            healthy: true,
            health_report: String::new(),
            label: None,
            gauges: NodeGauges::default(),
            logs: Vec::new(),
            grown: Vec::new(),
        };
        let reply = self.core.call(Heartbeat { heartbeat }).await.unwrap().reply;
        assert!(matches!(reply, HeartbeatReply::Continue(_)));
        let attempt = AttemptId { app: self.submit().await, number: 1 };
        let registration = MasterRegistration::default();
        self.core
            .call(RegisterMaster { constraints: Vec::new(), attempt, registration })
            .await
            .unwrap()
            .unwrap();
        let asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)];
        let request = AllocateRequest { asks, ..AllocateRequest::default() };
        let answer = self.core.call(Allocate { attempt, request }).await.unwrap().unwrap();
        assert_eq!(answer.reply.granted.len(), 1);
    }

    async fn apps(&self) -> Result<usize, RemoteError> {
        self.snapshots.read(|manager| manager.app_reports(&ana()).len()).await
    }
}

#[tokio::test]
async fn a_reader_sees_what_was_acknowledged_before_it_asked() {
    let cluster = Cluster::start().await;
    for count in 1..=5 {
        cluster.submit().await;
        assert_eq!(cluster.apps().await, Ok(count));
    }
}

#[tokio::test]
async fn a_reader_that_panics_fails_alone_and_scheduling_goes_on() {
    let cluster = Cluster::start().await;
    for _ in 0..=MOST_COPIES {
        let broken = cluster.snapshots.read(|_| panic!("a broken page"));
        let (broken, sound) = tokio::join!(broken, cluster.apps());
        assert_eq!((broken.unwrap_err().class.as_str(), sound), (class::RPC_SERVER, Ok(0)));
    }
    cluster.schedule().await;
    assert_eq!(cluster.apps().await, Ok(1));
}

#[tokio::test]
async fn a_reader_that_blocks_holds_up_neither_heartbeats_nor_later_readers() {
    let cluster = Cluster::start().await;
    let ((has_begun, begun), (release, released)) = (oneshot::channel(), channel());
    let snapshots = cluster.snapshots.clone();
    let blocked = tokio::spawn(async move {
        let read = snapshots.read(move |manager| {
            has_begun.send(()).unwrap();
            let () = released.recv().unwrap();
            manager.app_count()
        });
        read.await
    });
    begun.await.unwrap();
    cluster.schedule().await;
    assert_eq!(cluster.apps().await, Ok(1));
    release.send(()).unwrap();
    assert_eq!(blocked.await.unwrap(), Ok(0), "a copy does not change under its reader");
}

#[test]
fn copies_take_their_share_of_the_thread_however_often_they_are_wanted() {
    let (start, cost, span) = (Instant::now(), Duration::from_millis(20), Duration::from_secs(60));
    let (mut pace, mut now, mut pauses) =
        (Pace { paid_off: start, share: SHARE_OF_THREAD }, start, Vec::new());
    while now < start + span {
        pace.charge(now, cost);
        let pause = pace.pause_at(now + cost);
        now += cost + pause.unwrap_or_default();
        pauses.push(pause);
    }
    assert_eq!(pauses[..2], [None, None]);
    let (spent, share) = (cost * pauses.len() as u32, (span + BURST) / SHARE_OF_THREAD);
    assert!(spent.abs_diff(share) <= cost, "{spent:?}");
}
