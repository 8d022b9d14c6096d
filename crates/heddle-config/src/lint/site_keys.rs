//! Keys outside the Capacity Scheduler's that nothing reads.

use heddle_model::settings::{CAPACITY_PREFIX, FAIR_PREFIX, MONITOR_PREFIX};

use super::Lint;
use super::vocabulary::{self, MANAGER, SCHEDULER, SITE};
use crate::resources::TYPES;
use crate::spelling::{SLIP, edits, fewest_edits};

/// The most keys of other components to compare, which is far more than a cluster has. Each is
/// compared with all of ours.
pub(super) const MOST_COMPARED: usize = 3000;
pub(super) const UNKNOWN: &str = "Hadoop has no such setting";

pub(super) fn check(lint: &Lint) {
    let keys = lint.reader.properties.iter().map(|(key, _)| key);
    let mut compared = 0..MOST_COMPARED;
    for key in keys.filter(|key| !key.starts_with(CAPACITY_PREFIX)) {
        if vocabulary::is_site_key(key) || lint.variables.contains(key) {
            continue;
        }
        if key.starts_with(MANAGER) || key.starts_with(SCHEDULER) {
            if lint.admits_stray() {
                lint.stray(key, UNKNOWN, slip(key).or_else(|| nearest(key)));
            }
        } else if let Some(rest) = key.strip_prefix(TYPES).and_then(|rest| rest.strip_prefix('.')) {
            check_resource_type(lint, key, rest);
        } else if compared.next().is_some()
            && let Some(right) = slip(key)
            && lint.admits_stray()
        {
            lint.stray(key, UNKNOWN, Some(right));
        }
    }
}

fn plain_keys() -> impl Iterator<Item = &'static str> {
    SITE.iter().map(String::as_str).filter(|key| !key.contains('*'))
}

/// A key of ours that `key` is so close to that it can be nothing else.
fn slip(key: &str) -> Option<String> {
    let with_id = || {
        let (stem, id) = key.rsplit_once('.')?;
        let right = format!("{}.{id}", fewest_edits(stem, plain_keys(), SLIP)?);
        vocabulary::is_site_key(&right).then_some(right)
    };
    let of_queue = || {
        let (start, rest) = key.split_at(key.find("root.")?);
        let mut splits = rest.match_indices('.').take(40).map(|(dot, _)| &rest[dot + 1..]);
        let is_queue_key = (start.is_empty() || start.starts_with("yarn.") && start.ends_with('.'))
            && splits.any(vocabulary::is_queue_setting);
        is_queue_key.then(|| format!("{CAPACITY_PREFIX}{rest}"))
    };
    let in_prefix = || {
        let (dot, _) = key.match_indices('.').nth(1)?;
        let (start, rest) = key.split_at(dot + 1);
        let near = |prefix: &&str| start != *prefix && edits(start, prefix) <= SLIP;
        Some(format!("{}{rest}", [MANAGER, SCHEDULER].into_iter().find(near)?))
    };
    let whole = fewest_edits(key, plain_keys(), SLIP).map(str::to_owned);
    whole.or_else(with_id).or_else(of_queue).or_else(in_prefix)
}

/// The key of the same name under another prefix, or else the one that is spelt most like it.
pub(super) fn nearest(key: &str) -> Option<String> {
    let prefixes = [MONITOR_PREFIX, CAPACITY_PREFIX, FAIR_PREFIX, SCHEDULER, MANAGER];
    let name = prefixes.iter().find_map(|prefix| key.strip_prefix(prefix))?;
    let ending = format!(".{name}");
    let moved = plain_keys().find(|known| known.ends_with(&ending));
    moved.or_else(|| fewest_edits(key, plain_keys(), SLIP.max(name.len() / 3))).map(str::to_owned)
}

/// `rest` is a type's name and one of its settings.
fn check_resource_type(lint: &Lint, key: &str, rest: &str) {
    const SETTINGS: [&str; 6] = [
        "units",
        "type",
        "tags",
        "minimum-allocation",
        "maximum-allocation",
        "increment-allocation",
    ];
    let (name, setting) = rest.rsplit_once('.').unwrap_or((rest, ""));
    let types = &lint.settings.resource_types;
    let is_declared = types.index_of(name).is_some();
    let is_read = is_declared && SETTINGS.contains(&setting);
    if is_read || lint.reader.is_rejected(TYPES) || !lint.admits_stray() {
        return;
    }
    if is_declared {
        let right = crate::nearest(setting, SETTINGS);
        return lint.stray(key, UNKNOWN, right.map(|right| format!("{TYPES}.{name}.{right}")));
    }
    let names = || types.all().iter().map(|kind| kind.name.as_str());
    let right = names().find(|known| known.contains(name)).or(crate::nearest(name, names()));
    let why = format!("{TYPES} does not list its type");
    lint.stray(key, &why, right.map(|right| format!("{TYPES}.{right}.{setting}")));
}
