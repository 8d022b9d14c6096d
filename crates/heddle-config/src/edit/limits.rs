//! What an edit may touch. Whoever edits queues must not gain more than the queues by it.

use heddle_model::QueuePath;
use heddle_model::settings::{MONITOR_POLICIES, MONITOR_PREFIX, MONITOR_SWITCH};

use super::{Edit, EditError, Updates};
use crate::tree_limits::{DEEPEST_QUEUE, LONGEST_PATH};

const LONGEST_NAME: usize = 2048;
pub(super) const LONGEST_VALUE: usize = 256 << 10;

/// Not the keys that name a file, nor those that say who may edit.
pub fn is_editable_key(key: &str) -> bool {
    let of_scheduler = key.strip_prefix("yarn.scheduler.").is_some_and(|rest| {
        !rest.starts_with("configuration.")
            && !["fair.allocation.file", "capacity.mapping-rule-json-file"].contains(&rest)
    });
    of_scheduler
        || key.starts_with(MONITOR_PREFIX)
        || [MONITOR_SWITCH, MONITOR_POLICIES].contains(&key)
}

pub(super) fn check(edit: &Edit) -> Result<(), EditError> {
    match edit {
        Edit::Add(path) => check_new_path(path),
        Edit::Remove(path) if path.parent().is_none() => {
            Err(EditError::RemovesTopQueue(path.clone()))
        }
        Edit::Queue(_, updates) | Edit::Global(updates) => check_updates(updates),
        Edit::Remove(_) | Edit::Preemption(_) => Ok(()),
    }
}

fn check_new_path(path: &QueuePath) -> Result<(), EditError> {
    let (name, text) = (path.name(), path.as_str());
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || ",*$".contains(c);
    if path.parent().is_none() {
        Err(EditError::PartialPath(path.clone()))
    } else if name.is_empty() || name.contains(is_odd) {
        Err(EditError::BadQueueName(path.clone()))
    } else if text.len() > LONGEST_PATH || text.matches('.').count() > DEEPEST_QUEUE {
        Err(EditError::PathTooLarge)
    } else {
        check_text("the queue's name", name)
    }
}

fn check_updates(updates: &Updates) -> Result<(), EditError> {
    for (name, value) in updates {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_whitespace) {
            return Err(EditError::BadSettingName(name.clone()));
        }
        check_text("a setting's name", name)?;
        let value = value.as_deref().unwrap_or_default();
        if value.len() > LONGEST_VALUE {
            return Err(EditError::ValueTooLong(name.clone()));
        }
        check_text(name, value)?;
    }
    Ok(())
}

pub(super) fn check_text(what: &str, text: &str) -> Result<(), EditError> {
    if let Some(character) = text.chars().find(|c| !xml::common::is_xml10_char(*c)) {
        return Err(EditError::BadCharacter { what: what.to_owned(), character });
    }
    // It would be replaced by another key's value, which may be a secret.
    if text.contains("${") {
        return Err(EditError::HasVariable { what: what.to_owned() });
    }
    Ok(())
}
