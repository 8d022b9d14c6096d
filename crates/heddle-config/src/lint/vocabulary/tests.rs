//! The manual's keys and defaults, held to the code.

use std::fs;

use super::*;
use crate::{Config, Environment, Properties};

const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

fn pages() -> Vec<String> {
    let dirs =
        ["docs", "docs/guides"].map(|dir| format!("{}/../../{dir}", env!("CARGO_MANIFEST_DIR")));
    let paths =
        dirs.iter().flat_map(|dir| fs::read_dir(dir).unwrap()).map(|own| own.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|own| own == "md"));
    pages.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn terms(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('`').skip(1).step_by(2))
}

/// Writes out the manual's abbreviations, with `root.default` for any queue.
fn in_full(term: &str) -> String {
    let queue = &format!("{CAPACITY_PREFIX}root.default.");
    let short = [
        ("RM.", MANAGER),
        ("C.", CAPACITY_PREFIX),
        ("F.", FAIR_PREFIX),
        ("Q.", queue),
        ("yarn.scheduler.capacity.QUEUE.", queue),
    ];
    let long =
        short.iter().find_map(|(short, long)| Some(format!("{long}{}", term.strip_prefix(short)?)));
    long.unwrap_or_else(|| term.to_owned())
}

fn is_known(key: &str) -> bool {
    let start = key.trim_end_matches("KEY").split('*').next().unwrap();
    let is_family = start != key || key.ends_with('.');
    let of_queue = key.strip_prefix(CAPACITY_PREFIX).and_then(|rest| rest.strip_prefix("root."));
    is_site_key(key)
        || (is_family && (of_queue.is_some() || SITE.iter().any(|known| known.starts_with(start))))
        || of_queue.is_some_and(|rest| {
            is_queue_setting(rest)
                || rest.split_once('.').is_some_and(|(_, own)| is_queue_setting(own))
        })
}

#[test]
fn every_key_of_the_manager_or_a_scheduler_in_the_manual_exists() {
    let (pages, starts) = (pages(), [MANAGER, SCHEDULER, "heddle."]);
    let mut keys = Vec::from_iter(pages.iter().flat_map(|page| terms(page)).map(in_full));
    keys.retain(|key| starts.iter().any(|start| key.starts_with(start)) && !key.contains(' '));
    assert!(keys.len() > 200, "{keys:?}");
    keys.retain(|key| !is_known(key));
    assert!(keys.is_empty(), "{keys:#?}");
}

/// A test beside stock Hadoop looks after the other keys.
#[test]
fn every_key_of_heddles_own_is_in_the_manual() {
    let manual = pages().concat();
    let own = Vec::from_iter(SITE.iter().filter(|key| key.starts_with("heddle.")));
    let is_given = |key: &str| {
        let (stem, last) = key.rsplit_once('.').unwrap();
        manual.contains(key) || (manual.contains(stem) && manual.contains(&format!("`.{last}`")))
    };
    let missing = Vec::from_iter(own.iter().filter(|key| !is_given(key)));
    assert!(own.len() > 10 && missing.is_empty(), "{missing:?}");
}

/// The rows that give one key, and a number or a flag as its default. A table's heading may have the
/// start of its keys.
fn documented_defaults() -> Vec<(String, String)> {
    let mut defaults = Vec::new();
    for table in pages().iter().flat_map(|page| page.split("\n\n")) {
        let mut rows = table.lines().map(|row| Vec::from_iter(row.split('|').map(str::trim)));
        let Some(heading) = rows.next().filter(|cells| cells.get(2) == Some(&"Default")) else {
            continue;
        };
        let start = terms(heading[1]).next().filter(|_| heading[1].starts_with('`')).unwrap_or("");
        for cells in rows.skip(1) {
            let (keys, value) = (Vec::from_iter(terms(cells[1])), cells[2].trim_matches('`'));
            if keys.len() == 1 && (value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok()) {
                defaults.push((in_full(&format!("{start}{}", keys[0])), value.to_owned()));
            }
        }
    }
    defaults
}

#[test]
fn setting_a_key_to_the_default_in_the_manual_changes_nothing() {
    let load = |key: &str, value: Option<&str>| {
        let mut properties = Properties::new();
        properties.set(&format!("{CAPACITY_PREFIX}root.queues"), "default,other", None);
        properties.set(&format!("{CAPACITY_PREFIX}root.other.capacity"), "100", None);
        if key.starts_with(FAIR_PREFIX) {
            properties.set("yarn.resourcemanager.scheduler.class", FAIR, None);
        }
        value.inspect(|value| properties.set(key, value, None));
        let loaded = Config::from_properties(&properties, &Environment::of_user("yarn"));
        let mut settings = loaded.into_result().ok()?.0.manager;
        settings.scheduler.places = Default::default();
        Some(settings)
    };
    let (mut compared, mut wrong) = (0, Vec::new());
    for (key, default) in documented_defaults() {
        let (unset, other) = (
            load(&key, None),
            default.parse().map_or("7".to_owned(), |on: bool| (!on).to_string()),
        );
        // Only the scheduler and the lifecycles are looked at, with their features off.
        compared += usize::from(load(&key, Some(&other)) != unset);
        if load(&key, Some(&default)) != unset {
            wrong.push((key, default));
        }
    }
    assert!(compared > 40 && wrong.is_empty(), "of {compared}, these are wrong: {wrong:?}");
}
