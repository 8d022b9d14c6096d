//! What the player needs of a manager, however it is reached.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    AppId, AppReport, AppState, AttemptId, ContainerId, ContainerReport, HeartbeatReply, Label,
    NodeHeartbeat, NodeId, NodeRegistration, QueuePath, Refusal, Submission, UserName,
};

use super::Master;
use crate::Error;
use crate::scenario::Edit;

/// The outer error ends the run. The inner one is the manager's answer.
pub type Verdict<T = ()> = Result<Result<T, Refusal>, Error>;

/// What the manager asked of a node.
pub enum NodeRequest {
    StartMaster { node: NodeId, container: heddle_model::RunningContainer },
    Stop { node: NodeId, container: ContainerId },
}

pub struct Accepted {
    /// The manager's report, once it has placed the application or failed it.
    pub report: Arc<AppReport>,
    /// The attempt for which the submitter must now run an unmanaged AM.
    pub unmanaged: Option<AttemptId>,
}

/// The manager rejects a submission either by refusing the call or by failing the application.
pub fn accepted(answer: Result<Accepted, Refusal>) -> Result<Accepted, ManagerRefusal> {
    let accepted = answer.map_err(|refusal| ManagerRefusal(refusal.message))?;
    if accepted.report.state == AppState::Failed {
        return Err(ManagerRefusal(accepted.report.diagnostics.clone()));
    }
    Ok(accepted)
}

pub struct QueueView {
    pub path: QueuePath,
    pub default_label: Option<Label>,
}

/// The manager's reason for turning away a node or an application.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ManagerRefusal(pub String);

/// Why a driver cannot see a figure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unseen {
    #[error("it takes the REST API, which is not on loopback")]
    NotOnLoopback,
    #[error("it takes the REST API, and {url} gave: {why}")]
    RequestFailed { url: String, why: String },
    #[error("the REST API shows no {} for {queue}", fields.join(" or "))]
    NotShown { fields: &'static [&'static str], queue: String },
}

/// A queue's figures in MiB, or why the driver cannot see one.
pub struct QueueFigures {
    pub fair_share: Result<i64, Unseen>,
    pub max_container_memory: Result<i64, Unseen>,
}

/// Nodes are indexes into the scenario's.
pub trait Driver {
    /// Whether time passes by itself. If so, the first nodes heartbeat before time zero.
    const IS_REAL_TIME: bool;

    /// Returns at `time` on the scenario's clock, which starts at the first call.
    fn wait_until(&mut self, time: Duration) -> Result<(), Error>;

    /// The date as the manager sees it.
    fn now(&self) -> heddle_model::Timestamp {
        std::time::SystemTime::now().into()
    }

    /// Ends the manager without warning, and starts another on what it had stored.
    fn crash(&mut self) -> Result<(), Error> {
        Err(Error::Play("only `heddle simulate` can crash a manager".to_owned()))
    }

    /// The port on which a node answers.
    fn port_of(&self, node: usize) -> u16;
    /// Registers nodes, and says for each whether it was refused.
    fn register_nodes(
        &mut self,
        nodes: Vec<(usize, NodeRegistration)>,
    ) -> Result<Vec<Result<(), ManagerRefusal>>, Error>;
    fn node_heartbeats(
        &mut self,
        heartbeats: Vec<(usize, NodeHeartbeat)>,
    ) -> Result<Vec<HeartbeatReply>, Error>;
    /// The requests that have come since the last call, oldest first.
    fn node_requests(&mut self) -> Vec<NodeRequest>;

    /// Makes every call of each AM's heartbeat.
    fn master_heartbeats(&mut self, masters: Vec<&mut Master>) -> Result<(), Error>;

    /// An administrator of the cluster.
    fn admin(&self) -> UserName;
    fn new_app(&mut self, user: &UserName) -> Result<AppId, Error>;
    fn submit(&mut self, submission: Submission, user: &UserName) -> Verdict<Accepted>;
    fn kill(&mut self, app: AppId, user: &UserName) -> Verdict;
    fn move_app(&mut self, app: AppId, queue: &str, user: &UserName) -> Verdict;
    /// The edit stays even if the refresh is refused.
    fn refresh(&mut self, edit: &Edit) -> Verdict;

    fn app_reports(&mut self) -> Result<Vec<Arc<AppReport>>, Error>;
    /// The live containers of each attempt.
    fn containers(&mut self, attempts: &[AttemptId]) -> Result<Vec<Vec<ContainerReport>>, Error>;
    fn queues(&mut self) -> Result<Vec<QueueView>, Error>;
    fn queue_figures(&mut self, queue: &QueuePath) -> Result<QueueFigures, Error>;
    /// Why an application's requests wait, as far as the manager says.
    fn waits(&mut self, app: AppId) -> Vec<String>;
}
