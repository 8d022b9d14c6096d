//! Nodes and AMs that a test works by hand, over RPC.

use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login};

use crate::harness::eventually;
use crate::site::Site;

pub struct PlayedNode {
    pub id: NodeId,
    pub running: Vec<RunningContainer>,
    pub finished: Vec<FinishedContainer>,
    pub logs: Vec<(AppId, LogStatus)>,
    pub is_healthy: bool,
    response_id: i32,
}

fn call<M: heddle_wire::Method>(
    site: &Site,
    client: &mut Client,
    request: M,
) -> Result<M::Response, CallError> {
    site.runtime.block_on(client.call(&request))
}

fn tracker(site: &Site) -> Client {
    Client::new(site.ports.tracker.address(), Login::user("yarn"))
}

impl PlayedNode {
    /// It has 4 GiB, and nothing listens on its port.
    pub fn new(host: &str) -> PlayedNode {
        let (running, finished, logs) = Default::default();
        PlayedNode {
            id: NodeId { host: host.into(), port: 1 },
            running,
            finished,
            logs,
            is_healthy: true,
            response_id: 0,
        }
    }

    pub fn joined(site: &Site, host: &str) -> PlayedNode {
        let mut node = PlayedNode::new(host);
        node.join(site);
        node
    }

    /// Registers, which the manager must allow, and heartbeats.
    pub fn join(&mut self, site: &Site) {
        let registration = NodeRegistration {
            id: self.id.clone(),
            http_port: 1,
            size: Resources::new(4096, 8),
            version: "3.4.2".to_owned(),
            label: None,
            running: self.running.clone(),
            finished: std::mem::take(&mut self.finished),
            apps: self.running.iter().map(|container| container.id.app()).collect(),
            logs: std::mem::take(&mut self.logs),
            address: None,
            physical_cores: None,
        };
        let reply =
            call(site, &mut tracker(site), registration.to_proto(&Default::default())).unwrap();
        assert_eq!(reply.node_action(), NodeActionProto::Normal, "{}", reply.diagnostics_message());
        self.response_id = 0;
        self.heartbeat(site);
    }

    pub fn heartbeat(&mut self, site: &Site) -> NodeActionProto {
        let heartbeat = NodeHeartbeat {
            id: self.id.clone(),
            response_id: self.response_id,
            running: self.running.iter().map(|container| container.id).collect(),
            finished: std::mem::take(&mut self.finished),
            healthy: self.is_healthy,
            health_report: String::new(),
            label: None,
            gauges: NodeGauges::default(),
            logs: std::mem::take(&mut self.logs),
            grown: Vec::new(),
        };
        let reply =
            call(site, &mut tracker(site), heartbeat.to_proto(&Default::default())).unwrap();
        self.response_id = reply.response_id();
        reply.node_action()
    }

    pub fn report(&self, site: &Site) -> serde_json::Value {
        site.ports.site().rest(&format!("nodes/{}", self.id)).unwrap()["node"].take()
    }
}

pub struct PlayedMaster {
    pub app: AppId,
    client: Client,
    response_id: i32,
}

impl PlayedMaster {
    /// An unmanaged AM that has registered.
    pub fn start(site: &Site, edit: impl FnOnce(&mut Submission)) -> PlayedMaster {
        let mut ana = Client::new(site.ports.client.address(), Login::user("ana"));
        let app = site.runtime.block_on(crate::rpc::submit(&mut ana, edit));
        let token = site.runtime.block_on(crate::rpc::token(&mut ana, app)).unwrap();
        let client = Client::new(site.ports.scheduler.address(), Login::Token(token));
        let mut master = PlayedMaster { app, client, response_id: 0 };
        master.register(site).unwrap();
        master
    }

    pub fn register(
        &mut self,
        site: &Site,
    ) -> Result<RegisterApplicationMasterResponseProto, CallError> {
        self.response_id = 0;
        call(site, &mut self.client, RegisterApplicationMasterRequestProto::default())
    }

    pub fn allocate(&mut self, site: &Site, request: AllocateRequest) -> AllocateReply {
        let (request, types) =
            (AllocateRequest { response_id: self.response_id, ..request }, Default::default());
        let reply = call(site, &mut self.client, request.to_proto(&types)).unwrap();
        self.response_id = reply.response_id();
        AllocateReply::from_proto(reply, &types).unwrap()
    }

    /// Asks for a container of 1 GiB, and starts it on `node`.
    pub fn run_task(&mut self, site: &Site, node: &mut PlayedNode) -> Grant {
        let mut asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)];
        let grant = eventually("a container", || {
            node.heartbeat(site);
            let request = AllocateRequest { asks: std::mem::take(&mut asks), ..Default::default() };
            self.allocate(site, request).granted.pop()
        });
        node.running.push(RunningContainer::of(&grant, std::time::SystemTime::now().into()));
        node.heartbeat(site);
        grant
    }
}
