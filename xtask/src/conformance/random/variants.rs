//! Changes of a scenario that each remove or imitate one way in which stock differs.

use std::collections::BTreeSet;

use super::dice::Dice;
use super::draft::{Action, App, Draft, NodeGroup, PLUG, Settings, Tasks};
use super::standing::Standings;
use super::workload::{self, ASKS, SMALLEST, SUBMISSION};
use super::{capacity, fair};

/// In seconds.
const MOST_DELAY: u64 = 3;
const RUNNING_LIMIT: &str = "max-parallel-apps";

/// Each partition becomes one node that fills in one heartbeat. Then it plays no part where a large
/// request waits, or how long one waits for a host or to borrow.
pub fn on_one_node(draft: &Draft) -> Draft {
    let mut changed = draft.clone();
    changed.nodes.dedup_by_key(|group| group.label);
    for group in &mut changed.nodes {
        *group = NodeGroup { count: 1, size: draft.room(group.label), ..*group };
    }
    for tasks in changed.apps.iter_mut().flat_map(|app| &mut app.tasks) {
        tasks.hosts.clear();
    }
    let settings = &mut changed.settings;
    if draft.is_fair() {
        settings.set(&format!("{}.assignmultiple", fair::PREFIX), true);
        settings.set(&format!("{}.dynamic.max.assign", fair::PREFIX), false);
    } else {
        for limit in ["maximum-offswitch-assignments", "maximum-container-assignments"] {
            settings.set(&format!("{}.per-node-heartbeat.{limit}", capacity::PREFIX), 1000);
        }
    }
    changed
}

/// With legacy mode off, stock overlooks the maximum of a template that states no capacity, and
/// gives a maximum of nothing to a queue whose amount has no memory.
pub fn as_stock_reads(draft: &Draft) -> Option<Draft> {
    let legacy = format!("{}.legacy-queue-mode.enabled", capacity::PREFIX);
    if draft.settings.properties.get(&legacy)? == "true" {
        return None;
    }
    let mut changed = draft.clone();
    for settings in changed.all_settings() {
        settings.properties.retain(|key, _| !key.ends_with("leaf-template.maximum-capacity"));
        for (key, value) in settings.properties.clone() {
            if let Some(queue) = key.strip_suffix(".capacity")
                && value.starts_with("[memory=0,")
            {
                settings.set(&format!("{queue}.maximum-capacity"), 0);
            }
        }
    }
    (changed.to_string() != draft.to_string()).then_some(changed)
}

/// Stock serves no ask before the next heartbeat, and its AMs and tasks start a few heartbeats
/// after their room is given. `None` if nothing in the scenario can depend on that.
pub fn slower(draft: &Draft, seed: u64) -> Option<Draft> {
    // The first seeds delay all alike.
    let mut dice = Dice::new(seed);
    let mut delay = || if seed <= MOST_DELAY { seed } else { dice.between(0, MOST_DELAY) };
    let mut changed = draft.clone();
    let mut can_matter = false;
    for app in changed.apps.iter_mut().filter(|app| !app.is_plug()) {
        let after = if app.master.is_some() { delay() } else { 0 };
        for tasks in &mut app.tasks {
            tasks.after = after;
            tasks.duration = tasks.duration.map(|seconds| seconds + delay());
            can_matter |= app.master.is_some() || tasks.duration.is_some();
        }
    }
    let asks = draft.backlog().flat_map(|app| &app.tasks).map(|tasks| tasks.at);
    if let Some(late) = asks.max().filter(|&at| at > ASKS) {
        for label in draft.partitions() {
            workload::plug_asks(&mut changed, format!("{PLUG}{label}-late"), label, late);
        }
        can_matter = true;
    }
    can_matter.then_some(changed)
}

/// Stock's Capacity Scheduler does not give the place of a running application that is moved to
/// one that waits under `max-parallel-apps`, and may then never start that one.
pub fn without_moves_under_limits(draft: &Draft, _: &Standings) -> Option<Draft> {
    let mut changed = draft.clone();
    changed.events.retain(|(_, action)| !matches!(action, Action::Move { .. }));
    let has_limits = draft.settings.properties.keys().any(|key| key.ends_with(RUNNING_LIMIT));
    (has_limits && changed.events.len() < draft.events.len()).then_some(changed)
}

/// Leaves out the applications that never get anything under Heddle. Under stock's Capacity
/// Scheduler, one that waits for a limit on applications can change the limits of other users.
pub fn without_idle_apps(draft: &Draft, ours: &Standings) -> Option<Draft> {
    without_apps(draft, |index| ours.looks.iter().all(|look| look.apps[index].containers == 0))
}

/// Leaves out those that ask with the rest, and get nothing until the sequel. Stock does not count
/// the user of an unmanaged AM as active if that asked while it waited for such a limit.
pub fn without_late_starters(draft: &Draft, ours: &Standings) -> Option<Draft> {
    let first = &ours.looks[0].apps;
    without_apps(draft, |index| first[index].containers == 0 && first[index].pending > 0)
}

fn without_apps(draft: &Draft, is_idle: impl Fn(usize) -> bool) -> Option<Draft> {
    let names = draft.backlog().enumerate().filter(|(index, _)| is_idle(*index));
    let names = BTreeSet::from_iter(names.map(|(_, app)| &app.name));
    let mut changed = draft.clone();
    changed.apps.retain(|app| !names.contains(&app.name));
    changed.events.retain(|(_, action)| match action {
        Action::Kill(app) | Action::Move { app, .. } => !names.contains(app),
        Action::Refresh(_) => true,
    });
    let apps = &changed.apps;
    changed.accounts.retain(|own| apps.iter().any(|app| app.queue == own.queue));
    (!draft.is_fair() && !names.is_empty()).then_some(changed)
}

/// Requests under a maximum ask for no more than Heddle gives them, and those for GPUs for half of
/// that. Under stock's dominant calculator, the lack of one resource at a maximum blocks all.
pub fn without_waits_at_maximums(draft: &Draft, ours: &Standings) -> Option<Draft> {
    let mut changed = draft.clone();
    let maximums = Vec::from_iter(changed.all_settings().flat_map(|settings| {
        let set = settings.properties.iter();
        set.filter(|(key, value)| key.ends_with("maximum-capacity") && *value != "100")
            .map(|(key, _)| key.clone())
    }));
    for (index, app) in changed.apps.iter_mut().filter(|app| !app.is_plug()).enumerate() {
        let is_capped = maximums.iter().any(|key| capacity::is_key_above(key, &app.queue));
        let masters = u64::from(app.master.is_some());
        for tasks in app.tasks.iter_mut().filter(|tasks| tasks.duration.is_none()) {
            let look = &ours.looks[usize::from(tasks.at > ASKS)];
            let served = look.apps[index].containers.saturating_sub(masters);
            if tasks.size.gpus > 0 {
                tasks.count = tasks.count.min(served / 2);
            } else if is_capped {
                tasks.count = tasks.count.min(served);
            }
        }
    }
    (!draft.is_fair() && draft.counts_vcores && changed.to_string() != draft.to_string())
        .then_some(changed)
}

/// The managers count differently how long a request waits before it borrows.
pub fn without_borrowing(draft: &Draft, _: &Standings) -> Option<Draft> {
    let labels = Vec::from_iter(draft.labels.iter().map(|&(label, _)| (label, "exclusive")));
    (labels != draft.labels).then(|| Draft { labels, ..draft.clone() })
}

/// Stock's Fair Scheduler also reserves a node while the whole cluster lacks the room.
pub fn without_reservations(draft: &Draft, _: &Standings) -> Option<Draft> {
    let mut changed = draft.clone();
    changed.settings.set("yarn.scheduler.reservation-threshold.increment-multiple", 1000);
    draft.is_fair().then_some(changed)
}

/// Fair queues get their timeouts only at the first look, so that nothing is preempted before it.
pub fn without_early_preemption(draft: &Draft, _: &Standings) -> Option<Draft> {
    let allocations = draft.reclaimed_percent.and(draft.settings.allocations.clone())?;
    let untimed = allocations.split_inclusive('\n').filter(|line| !line.contains("Timeout"));
    let mut changed = draft.clone();
    changed.settings.allocations = Some(untimed.collect());
    let timed = Settings { allocations: Some(allocations), ..Settings::default() };
    changed.events.push((draft.looks[0], Action::Refresh(timed)));
    Some(changed)
}

/// Only Heddle ever serves a plug, and it must not then plan to preempt it.
pub fn with_plugs_spared(draft: &Draft) -> Draft {
    let mut changed = draft.clone();
    if !draft.is_fair() && draft.reclaimed_percent.is_some() {
        for plug in draft.apps.iter().filter(|app| app.is_plug()) {
            let key = format!("{}.{}.disable_preemption", capacity::PREFIX, plug.queue);
            changed.settings.set(&key, true);
        }
    }
    changed
}

/// All applications ask together on the empty cluster, so nothing needs to be preempted.
pub fn all_at_once(draft: &Draft) -> Draft {
    let mut changed = draft.clone();
    let first = draft.backlog().map(|app| app.at).min().unwrap_or(SUBMISSION);
    for app in changed.apps.iter_mut().filter(|app| !app.is_plug()) {
        app.at = first;
        app.tasks.iter_mut().for_each(|tasks| tasks.at = ASKS);
    }
    changed
}

/// One application in each leaf wants the whole partition, so each comes to hold its guarantee.
pub fn all_leaves_hungry(draft: &Draft) -> Draft {
    let mut changed = draft.clone();
    changed.settings.properties.retain(|key, _| !key.ends_with(RUNNING_LIMIT));
    changed.apps.retain(App::is_plug);
    changed.looks.truncate(1);
    for label in draft.partitions() {
        let leaves = draft.leaves.iter().chain(draft.accounts.iter().map(|own| &own.queue));
        for queue in BTreeSet::from_iter(leaves) {
            let (name, count) = (format!("app{}", changed.apps.len()), draft.room(label).gib);
            let tasks = vec![Tasks { count, size: SMALLEST, at: ASKS, ..Tasks::default() }];
            let (user, queue) = (name.clone(), queue.clone());
            changed.apps.push(App { name, user, queue, label, tasks, ..App::default() });
        }
    }
    changed
}
