//! What an edit may touch. Whoever edits queues must not gain more than the queues by it.

use heddle_model::QueuePath;
use heddle_model::settings::{CAPACITY_PREFIX, MONITOR_POLICIES, MONITOR_PREFIX, MONITOR_SWITCH};

use super::{Edit, EditError, Holder, Key, SET_PREFIX};
use crate::Calendar;
use crate::diagnostic::quote;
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
        Edit::Queue(_, updates) | Edit::Global(updates) => {
            updates.iter().try_for_each(|(name, value)| check_setting(name, value.as_deref()))
        }
        Edit::Remove(_) | Edit::Preemption(_) => Ok(()),
    }
}

/// Whether an editor may give `key` this value.
pub fn check_value(key: &Key, value: Option<&str>) -> Result<(), EditError> {
    let is_name =
        |name: &str| !name.is_empty() && name == name.trim() && !name.contains(char::is_control);
    let set =
        key.name.strip_prefix(SET_PREFIX).map(|name| name.trim_start_matches(CAPACITY_PREFIX));
    match &key.holder {
        Holder::Queue(path) if key.is_holder() => check_new_path(path),
        Holder::Schedule(name) if !is_name(name) => Err(EditError::BadScheduleName),
        Holder::Schedule(name) if key.is_holder() => check_text("the schedule's name", name),
        Holder::Schedule(_)
            if set.is_some_and(|name| !is_editable_key(&format!("{CAPACITY_PREFIX}{name}"))) =>
        {
            Err(EditError::NotEditable(key.name.clone()))
        }
        Holder::Schedules | Holder::Schedule(_) => {
            check_setting(&key.name, value)?;
            let Some(text) = value else { return Ok(()) };
            Calendar::check(&key.name, text)
                .map_err(|why| EditError::BadTime(format!("{} {why}", quote(text))))
        }
        _ => check_setting(&key.name, value),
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

fn check_setting(name: &str, value: Option<&str>) -> Result<(), EditError> {
    if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_whitespace) {
        return Err(EditError::BadSettingName(name.to_owned()));
    }
    check_text("a setting's name", name)?;
    let value = value.unwrap_or_default();
    if value.len() > LONGEST_VALUE {
        return Err(EditError::ValueTooLong(name.to_owned()));
    }
    check_text(name, value)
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
