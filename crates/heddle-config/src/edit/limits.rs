//! What an edit may touch. Whoever edits pools must not gain more than the pools by it.

use heddle_model::QueuePath;
use heddle_model::settings::{MONITOR_POLICIES, MONITOR_PREFIX, MONITOR_SWITCH};

use super::{Edit, Updates};
use crate::diagnostic::quote;
use crate::tree_limits::{DEEPEST_QUEUE, LONGEST_PATH};

const LONGEST_NAME: usize = 2048;
const LONGEST_VALUE: usize = 256 << 10;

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

pub(super) fn check(edit: &Edit) -> Result<(), String> {
    match edit {
        Edit::Add(path) => check_new_path(path),
        Edit::Remove(path) if path.parent().is_none() => Err(format!(
            "{path:.100} cannot be removed; give a path below the root, such as root.etl"
        )),
        Edit::Queue(_, updates) | Edit::Global(updates) => check_updates(updates),
        Edit::Remove(_) | Edit::Preemption(_) => Ok(()),
    }
}

fn check_new_path(path: &QueuePath) -> Result<(), String> {
    let (name, text) = (path.name(), path.as_str());
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || ",*$".contains(c);
    if path.parent().is_none() {
        Err(format!("{} is no full path; write one such as root.etl", quote(text)))
    } else if name.is_empty() || name.contains(is_odd) {
        Err(format!("a queue cannot be named {}; use no space, comma, dot, * or $", quote(name)))
    } else if text.len() > LONGEST_PATH || text.matches('.').count() > DEEPEST_QUEUE {
        Err(format!("a queue's path may have {LONGEST_PATH} bytes and {DEEPEST_QUEUE} levels"))
    } else {
        check_text("the queue's name", name)
    }
}

fn check_updates(updates: &Updates) -> Result<(), String> {
    for (name, value) in updates {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_whitespace) {
            return Err(format!(
                "{} is no name of a setting; write one without spaces",
                quote(name)
            ));
        }
        check_text("a setting's name", name)?;
        let value = value.as_deref().unwrap_or_default();
        if value.len() > LONGEST_VALUE {
            return Err(format!("{name} may have {} KiB; shorten it", LONGEST_VALUE >> 10));
        }
        check_text(name, value)?;
    }
    Ok(())
}

pub(super) fn check_text(what: &str, text: &str) -> Result<(), String> {
    if let Some(bad) = text.chars().find(|c| !xml::common::is_xml10_char(*c)) {
        return Err(format!(
            "{what} has the character {bad:?}, which XML cannot hold; take it out"
        ));
    }
    // It would be replaced by another key's value, which may be a secret.
    match text.contains("${") {
        true => Err(format!("{what} has ${{...}}; write the value itself, or edit the file")),
        false => Ok(()),
    }
}
