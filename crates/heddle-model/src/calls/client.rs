use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::{Acl, AppId, Ask, Caller, Label};

/// An encoded container launch context. The manager stores it and never looks inside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchContext(pub Arc<[u8]>);

/// Encoded rules for gathering an application's logs, which reach the nodes in container tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogContext(pub Arc<[u8]>);

#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub id: AppId,
    pub name: String,
    /// The kind of application, such as `SPARK`.
    pub app_type: String,
    pub tags: BTreeSet<String>,
    /// As the client sent it: a full path, a last component, or `default`.
    pub queue: String,
    /// The user whom a tag names, for whom the queue is chosen if the submitter may use that queue.
    /// The driver sets it, and it is not stored.
    pub tagged_user: Option<Caller>,
    /// Higher goes first.
    pub priority: Option<i32>,
    /// The label of requests that name none.
    pub label: Option<Label>,
    pub master: Master,
    /// For an unmanaged AM, a launch context that has only the tokens to renew.
    pub unmanaged_tokens: Option<LaunchContext>,
    /// Whether its delegation tokens are cancelled when it ends.
    pub cancels_tokens: bool,
    /// The limit on attempts. `None` leaves it to the cluster.
    pub max_attempts: Option<u32>,
    /// Failures older than this no longer count against `max_attempts`.
    pub failure_window: Option<Duration>,
    pub lifetime: Option<Duration>,
    /// Whether tasks go on when their attempt fails, for the next to take over.
    pub keeps_containers: bool,
    pub log_context: Option<LogContext>,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// The fields of its message that Heddle does not know, which another manager may need.
    pub unknown_fields: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Master {
    /// The client runs the AM itself.
    Unmanaged,
    /// The manager finds a container for the AM and launches it.
    Managed {
        /// Rows for one container: one for [`Location::Any`](crate::Location::Any), and any for
        /// hosts and racks.
        asks: Vec<Ask>,
        launch: LaunchContext,
    },
}

impl Master {
    /// The rows for the AM's container. An unmanaged AM has none.
    pub fn asks(&self) -> &[Ask] {
        match self {
            Master::Unmanaged => &[],
            Master::Managed { asks, .. } => asks,
        }
    }

    pub fn launch(&self) -> Option<&LaunchContext> {
        match self {
            Master::Unmanaged => None,
            Master::Managed { launch, .. } => Some(launch),
        }
    }
}

impl Submission {
    /// A submission with what Hadoop assumes for all that a client leaves out.
    pub fn new(id: AppId, master: Master) -> Submission {
        Submission {
            id,
            name: "N/A".to_owned(),
            app_type: "YARN".to_owned(),
            tags: BTreeSet::new(),
            queue: "default".to_owned(),
            tagged_user: None,
            priority: None,
            label: None,
            master,
            unmanaged_tokens: None,
            cancels_tokens: true,
            max_attempts: None,
            failure_window: None,
            lifetime: None,
            keeps_containers: false,
            log_context: None,
            view_acl: Acl::nobody(),
            modify_acl: Acl::nobody(),
            unknown_fields: Arc::default(),
        }
    }
}

/// A node label as the administrator declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelInfo {
    pub label: Label,
    /// False if idle nodes are lent to requests that name no label.
    pub exclusive: bool,
}

/// What a client may have a node send to a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    DumpThreads,
    Terminate,
    Kill,
}
