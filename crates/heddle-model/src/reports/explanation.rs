//! Why applications wait, and what would let them through.

use std::time::Duration;

use crate::{
    AppId, AppState, Label, NodeId, Origin, OutlookKind, QueueName, QueuePath, RemedyKind,
    RequestKey, Resources, Timestamp, UserName,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub app: AppId,
    pub user: UserName,
    pub queue: QueueName,
    pub state: AppState,
    pub is_waiting: bool,
    /// While it waits, this starts with the application's diagnostics.
    pub summary: String,
    /// How long the request that has waited longest has waited.
    pub waited: Option<Duration>,
    /// What its containers have together, and its AM's part of that.
    pub holds: Resources,
    pub master: Resources,
    /// The most urgent first.
    pub waits: Vec<WaitReport>,
    /// Requests that wait too, beyond those that are explained.
    pub more_requests: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WaitReport {
    /// The request that waits, or `None` if this is about the application as a whole.
    pub request: Option<WaitingRequest>,
    /// The one that binds, then those that it would meet next.
    pub obstacles: Vec<Obstacle>,
    /// When preemption will act, or why it will not.
    pub preemption: Option<Obstacle>,
    /// What happens if nothing is changed. `None` unless that was tried.
    pub outlook: Option<Outlook>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WaitingRequest {
    pub key: RequestKey,
    pub count: u32,
    pub size: Resources,
    pub label: Label,
    pub is_master: bool,
    pub waited: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outlook {
    pub kind: OutlookKind,
    pub text: String,
}

/// One reason for a wait.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Obstacle {
    /// The kind, for scripts.
    pub code: String,
    /// A sentence without its full stop.
    pub text: String,
    /// What is in use, and the limit that it is held against.
    pub figures: Option<(Quantity, Quantity)>,
    /// The name of the resource that runs short.
    pub scarce: Option<String>,
    pub setting: Option<Origin>,
    /// When it ends by itself, if that is known.
    pub until: Option<Timestamp>,
    pub holders: Vec<Holder>,
    /// Each is enough by itself. The most direct comes first.
    pub remedies: Vec<Remedy>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Quantity {
    Resources(Resources),
    Apps(u32),
}

/// Who has the room. What the caller may not see is `None`.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Queue { path: QueuePath, amount: Resources, share: Resources },
    App { id: AppId, user: UserName, queue: QueuePath, holding: Option<Holding> },
    Others { apps: u32, amount: Option<Resources> },
}

/// What one application has of the room in question.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    pub amount: Resources,
    /// Its AM's part of the amount.
    pub master: Resources,
    /// The age of its oldest container.
    pub held: Duration,
}

/// What to do, in words and as the parts that a program needs to do it. The scheduler only proposes
/// one. It gets its words and its result when it has been tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub kind: RemedyKind,
    pub text: String,
    /// The changes of settings, which must be made together, and before the rest.
    pub changes: Vec<SettingChange>,
    pub apps: Vec<AppId>,
    pub nodes: Vec<NodeId>,
    /// The size of each container to ask for, or of each node to add.
    pub size: Option<Resources>,
    /// How many nodes to add.
    pub count: Option<u32>,
    pub label: Option<Label>,
    pub priority: Option<i32>,
    pub queue: Option<QueuePath>,
    pub result: Option<TrialResult>,
}

/// What came of a remedy on a copy of the manager.
#[derive(Clone, Debug, PartialEq)]
pub struct TrialResult {
    pub text: String,
    /// The application and the request whose times and containers these are.
    pub app: AppId,
    pub request: RequestKey,
    /// When it has its first new container, and its last.
    pub starts_in: Duration,
    pub ends_in: Duration,
    pub containers: u32,
    /// For a queue's fix: how many of its applications get containers that they otherwise would not.
    pub apps_started: Option<u32>,
    /// The containers that are killed for it, by their queues.
    pub preempted: Vec<(QueuePath, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SettingChange {
    pub setting: Origin,
    /// The new value, as it is written in the file.
    pub value: String,
}

/// What waits in a queue and below it.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueExplanation {
    pub queue: QueuePath,
    pub summary: String,
    /// The largest first.
    pub groups: Vec<WaitGroup>,
    /// Waiting applications that are in no group: those of small groups, and those that the caller
    /// may not view.
    pub more_apps: u32,
    /// The one change that starts the most of them.
    pub fix: Option<Remedy>,
}

/// The applications whose most urgent requests wait for one cause.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitGroup {
    /// The reason of the one that has waited longest, and what preemption does for that one.
    pub reason: Obstacle,
    pub preemption: Option<Obstacle>,
    pub is_deadlock: bool,
    /// The longest wait comes first.
    pub apps: Vec<AppId>,
    pub queues: Vec<QueuePath>,
    /// What those requests want together.
    pub containers: u64,
    pub size: Resources,
    pub longest_wait: Duration,
}

impl Explanation {
    pub fn is_in_deadlock(&self) -> bool {
        self.waits.iter().flat_map(WaitReport::reasons).any(|reason| reason.code == "deadlock")
    }

    /// Whether one of its remedies takes a refresh.
    pub fn advises_settings(&self) -> bool {
        let reasons = self.waits.iter().flat_map(WaitReport::reasons);
        reasons
            .flat_map(|reason| &reason.remedies)
            .any(|remedy| remedy.result.is_some() && !remedy.changes.is_empty())
    }
}

impl RemedyKind {
    /// Whether it is done to the cluster, and not to the application that it is for.
    pub fn is_for_all(self) -> bool {
        use RemedyKind::{AddNodes, EndApps, Refresh, RepairNodes, Set};
        matches!(self, Set | Refresh | EndApps | AddNodes | RepairNodes)
    }
}

impl WaitReport {
    /// Its obstacles, and then its note on preemption.
    pub fn reasons(&self) -> impl Iterator<Item = &Obstacle> {
        self.obstacles.iter().chain(&self.preemption)
    }

    pub fn reasons_mut(&mut self) -> impl Iterator<Item = &mut Obstacle> {
        self.obstacles.iter_mut().chain(&mut self.preemption)
    }
}

impl Obstacle {
    pub fn new(code: &str, text: impl Into<String>) -> Obstacle {
        Obstacle { code: code.to_owned(), text: text.into(), ..Obstacle::default() }
    }

    /// Its remedies but waiting, of which the outlook tells.
    pub fn fixes(&self) -> impl Iterator<Item = &Remedy> {
        self.remedies.iter().filter(|remedy| remedy.kind != RemedyKind::Wait)
    }
}

impl Remedy {
    /// One whose words follow from its parts.
    pub fn of(kind: RemedyKind) -> Remedy {
        Remedy::new(kind, "")
    }

    pub fn new(kind: RemedyKind, text: impl Into<String>) -> Remedy {
        Remedy {
            kind,
            text: text.into(),
            changes: Vec::new(),
            apps: Vec::new(),
            nodes: Vec::new(),
            size: None,
            count: None,
            label: None,
            priority: None,
            queue: None,
            result: None,
        }
    }

    /// The remedy that makes `changes`, or `None` if there is nothing to change.
    pub fn set(changes: Vec<SettingChange>) -> Option<Remedy> {
        (!changes.is_empty()).then(|| Remedy { changes, ..Remedy::of(RemedyKind::Set) })
    }
}

impl SettingChange {
    pub fn new(setting: Origin, value: impl ToString) -> SettingChange {
        SettingChange { setting, value: value.to_string() }
    }
}
