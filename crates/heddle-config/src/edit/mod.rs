//! Changing the queues in a conf directory's own files, and nothing else in them.
//!
//! A [`Draft`] takes [`Edit`]s in memory. Its [`FileChange`]s can be shown, stored, reversed, and
//! carried to another manager's copy of the files.

mod allocations;
mod capacity;
mod change;
mod copy;
mod draft;
mod error;
mod follow;
mod limits;
mod meaning;
mod new_dir;
mod rules;
mod site;
mod splice;
mod staged;
mod stored_queues;
mod switch;

use std::collections::BTreeMap;
use std::fmt;

use heddle_model::QueuePath;

pub use change::FileChange;
pub use copy::ConfCopy;
pub use draft::Draft;
pub use error::EditError;
pub use limits::is_editable_key;
pub use new_dir::NewDir;
pub use rules::{RULES, Rule};
pub use staged::{Staged, remove_leftovers};
pub use stored_queues::StoredQueues;
pub use switch::FIRST_TIMEOUT;

/// Settings as they are written, by name.
pub type Values = BTreeMap<String, String>;
/// New values by name, in which `None` removes a setting.
pub type Updates = BTreeMap<String, Option<String>>;

/// A name in a queue is what follows the queue's path in a Capacity key, or an element of a Fair
/// `<queue>`, or `type`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Add(QueuePath),
    /// Removes a queue and all that are below it.
    Remove(QueuePath),
    Queue(QueuePath, Updates),
    /// A name is a whole key, an element at the top of the allocation file, [`RULES`], or
    /// `user.NAME.maxRunningApps`.
    Global(Updates),
    /// The cluster's switch, with all that it needs to have an effect.
    Preemption(bool),
}

/// What the files say of the queues, before any default or inheritance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declared {
    pub is_fair: bool,
    /// Parents come before their children, and the root first.
    pub queues: Vec<(QueuePath, Values)>,
    pub global: Values,
    /// The cluster's switch.
    pub preempts: bool,
    /// The Fair Scheduler's placement rules while the allocation file has none.
    pub implied_rules: Vec<Rule>,
}

impl Declared {
    pub fn queue(&self, path: &QueuePath) -> Option<&Values> {
        self.queues.iter().find(|(own, _)| own == path).map(|(_, values)| values)
    }
}

/// The name in [`Edit::Global`] of one user's limit under the Fair Scheduler.
pub fn user_limit(user: &str) -> String {
    format!("user.{user}.maxRunningApps")
}

/// The reverse of [`user_limit`].
pub fn limited_user(name: &str) -> Option<&str> {
    name.strip_prefix("user.")?.strip_suffix(".maxRunningApps")
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |updates: &Updates| {
            let each = updates.iter().map(|(name, value)| match value {
                Some(value) if value.len() > 60 || name == RULES => format!("{name} changed"),
                Some(value) if value.contains(' ') => format!("{name} = \"{value}\""),
                Some(value) => format!("{name} = {value}"),
                None => format!("{name} unset"),
            });
            each.collect::<Vec<_>>().join(", ")
        };
        match self {
            Edit::Add(path) => write!(f, "Add {path}"),
            Edit::Remove(path) => write!(f, "Remove {path}"),
            Edit::Queue(path, updates) => write!(f, "{path}: {}", list(updates)),
            Edit::Global(updates) => f.write_str(&list(updates)),
            Edit::Preemption(true) => f.write_str("Turn preemption on"),
            Edit::Preemption(false) => f.write_str("Turn preemption off"),
        }
    }
}
