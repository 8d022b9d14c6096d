//! Why the files cannot be read for editing, edited or written.

use std::io;
use std::path::PathBuf;

use heddle_model::QueuePath;

use super::RULES;
use super::limits::LONGEST_VALUE;
use crate::diagnostic::quote;
use crate::tree_limits::{DEEPEST_QUEUE, LONGEST_PATH};
use crate::{ConfigError, SCHEDULES_FILE};

/// Each message is whole, and says what to do where there is something to do.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error(
        "cannot write {}: {error}; the manager's user must be able to write it and its directory",
        path.display()
    )]
    Unwritable { path: PathBuf, error: io::Error },
    #[error("cannot make {}: {error}", path.display())]
    CannotMake { path: PathBuf, error: io::Error },
    #[error("the files cannot be edited until this is mended in them:\n{0}")]
    Invalid(ConfigError),
    #[error("{} can be edited only as UTF-8; save it in that encoding", .0.display())]
    NotUtf8(PathBuf),
    #[error("{} is no longer one of the files", .0.display())]
    UnknownFile(PathBuf),
    #[error("cannot edit {}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<EditError> },
    #[error("{0}")]
    Malformed(roxmltree::Error),
    #[error("its settings are nested in one another, or come from an entity")]
    OverlappingSettings,
    #[error("{SCHEDULES_FILE} cannot be edited until this is mended in it:\n{0}")]
    BadSchedules(String),
    #[error("there already is a schedule {0}; choose another name")]
    DuplicateSchedule(String),
    #[error("{0}")]
    BadTime(String),
    #[error("a schedule's name is one line of text; give it one")]
    BadScheduleName,

    #[error("the files declare no queue {0}; give its full path, such as root.etl")]
    UndeclaredQueue(QueuePath),
    #[error("there already is a queue {0}; choose another name")]
    DuplicateQueue(QueuePath),
    #[error("{0:.100} cannot be removed; give a path below the root, such as root.etl")]
    RemovesTopQueue(QueuePath),
    #[error("{} is no full path; write one such as root.etl", quote(.0.as_str()))]
    PartialPath(QueuePath),
    #[error("a queue cannot be named {}; use no space, comma, dot, * or $", quote(.0.name()))]
    BadQueueName(QueuePath),
    #[error("a queue below the root cannot be named root; choose another name")]
    ChildNamedRoot,
    #[error("a queue's path may have {LONGEST_PATH} bytes and {DEEPEST_QUEUE} levels")]
    PathTooLarge,

    #[error("{} is no name of a setting; write one without spaces", quote(.0))]
    BadSettingName(String),
    #[error("{0} is no setting of the queues; change it in its file, and run `heddle refresh`")]
    NotEditable(String),
    #[error("{name} is no setting {place}{}", suggest(*nearest))]
    UnknownElement { name: String, place: &'static str, nearest: Option<&'static str> },
    #[error("{0} is final there; change it by hand")]
    Final(String),
    #[error("{0} is final, or set in a way that cannot be edited here; change it in its file")]
    NoEffect(String),
    #[error("{0} may have {most} KiB; shorten it", most = LONGEST_VALUE >> 10)]
    ValueTooLong(String),
    #[error("{what} has the character {character:?}, which XML cannot hold; take it out")]
    BadCharacter { what: String, character: char },
    #[error("{what} has ${{...}}; write the value itself, or edit the file")]
    HasVariable { what: String },
    #[error(r#"{RULES} must be a list such as [{{"name": "specified", "create": false}}, {{"name": "default"}}]: {0}"#)]
    BadRules(serde_json::Error),
}

fn suggest(nearest: Option<&str>) -> String {
    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
