//! Why an application waits, and what would let it through.

use crate::{
    AppId, AppState, Label, NodeId, Origin, QueueName, QueuePath, RemedyKind, RequestKey,
    Resources, Timestamp, UserName,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub app: AppId,
    pub user: UserName,
    pub queue: QueueName,
    pub state: AppState,
    pub is_waiting: bool,
    /// While it waits, this is the application's diagnostics.
    pub summary: String,
    /// The most urgent first.
    pub waits: Vec<WaitReport>,
    /// Requests that wait too, beyond those that are explained.
    pub more_requests: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WaitReport {
    /// The request that waits, or `None` if this is about the application as a whole.
    pub request: Option<WaitingRequest>,
    /// The one that binds, then those that it would meet next.
    pub obstacles: Vec<Obstacle>,
    /// When preemption will act, or why it will not.
    pub preemption: Option<Obstacle>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WaitingRequest {
    pub key: RequestKey,
    pub count: u32,
    pub size: Resources,
    pub label: Label,
    pub is_master: bool,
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

/// Who has the room. An amount is `None` if the caller may not see it.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Queue { path: QueuePath, amount: Resources, share: Resources },
    App { id: AppId, user: UserName, queue: QueuePath, amount: Option<Resources> },
    Others { apps: u32, amount: Option<Resources> },
}

/// What to do, in words and as the parts that a program needs to do it.
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub kind: RemedyKind,
    pub text: String,
    /// The changes of settings, which must be made together.
    pub changes: Vec<SettingChange>,
    pub apps: Vec<AppId>,
    pub nodes: Vec<NodeId>,
    pub size: Option<Resources>,
    pub label: Option<Label>,
    pub priority: Option<i32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SettingChange {
    pub setting: Origin,
    /// The new value, as it is written in the file.
    pub value: String,
}

impl Obstacle {
    pub fn new(code: &str, text: impl Into<String>) -> Obstacle {
        Obstacle { code: code.to_owned(), text: text.into(), ..Obstacle::default() }
    }
}

impl Remedy {
    pub fn new(kind: RemedyKind, text: impl Into<String>) -> Remedy {
        Remedy {
            kind,
            text: text.into(),
            changes: Vec::new(),
            apps: Vec::new(),
            nodes: Vec::new(),
            size: None,
            label: None,
            priority: None,
        }
    }

    /// The remedy that makes `changes`, or `None` if there is nothing to change.
    pub fn set(purpose: &str, changes: Vec<SettingChange>) -> Option<Remedy> {
        let text = format!("{purpose}: set {}", SettingChange::list(&changes));
        (!changes.is_empty()).then(|| Remedy { changes, ..Remedy::new(RemedyKind::Set, text) })
    }
}

impl SettingChange {
    pub fn new(setting: Origin, value: impl ToString) -> SettingChange {
        SettingChange { setting, value: value.to_string() }
    }

    /// Words that follow "set".
    pub fn list(changes: &[SettingChange]) -> String {
        let words = |SettingChange { setting, value }: &SettingChange| match &setting.place {
            Some(place) => format!("{} ({place}) to {value}", setting.key),
            None => format!("{} to {value}", setting.key),
        };
        changes.iter().map(words).collect::<Vec<_>>().join(" and ")
    }
}
