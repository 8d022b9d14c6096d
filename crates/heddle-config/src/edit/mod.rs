//! Changing the queues in a conf directory's own files, and nothing else in them.
//!
//! A [`Draft`] is the files in memory. It takes [`Edit`]s, or a [`ChangeSet`] that was made on another
//! state of them. Its [`FileChange`]s can be shown, stored, reversed, and carried to another manager.

mod allocations;
mod capacity;
mod change_set;
mod copy;
mod declared;
mod draft;
mod error;
mod file_change;
mod key;
mod limits;
mod meaning;
mod merge;
mod new_dir;
mod rules;
mod schedules;
mod site;
mod splice;
mod staged;
mod stored_queues;
mod switch;

use std::collections::BTreeMap;
use std::fmt;

use heddle_model::QueuePath;

pub use change_set::{Change, ChangeSet, Clash};
pub use copy::ConfCopy;
pub use declared::Declared;
pub use draft::Draft;
pub use error::EditError;
pub use file_change::FileChange;
pub use key::{Holder, Key, ORDER, ZONE};
pub use limits::{check_value, is_editable_key};
pub use new_dir::NewDir;
pub use rules::{RULES, Rule};
pub use schedules::SET_PREFIX;
pub use staged::{Staged, remove_leftovers};
pub use stored_queues::StoredQueues;
pub use switch::{FIRST_TIMEOUT, SWITCHES};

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
