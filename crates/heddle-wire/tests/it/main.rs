mod asks;
mod convert;
mod heartbeat;
mod rpc;
mod tokens;

use heddle_model::{AppId, AttemptId, ContainerId, NodeId, ResourceType, ResourceTypes};

const APP: AppId = AppId { cluster: 1700000000000, number: 1 };
const ATTEMPT: AttemptId = AttemptId { app: APP, number: 1 };
const CONTAINER: ContainerId = ContainerId { attempt: ATTEMPT, number: (3 << 40) | 2 };

fn node() -> NodeId {
    NodeId { host: "localhost".into(), port: 8041 }
}

fn types() -> ResourceTypes {
    ResourceTypes::new([ResourceType { name: "scratch".into(), unit: "M".into() }])
}
