//! Does each leaf get its share back by preemption, once other leaves have taken all the room?

use std::cmp::Reverse;

use heddle_manager::Fork;
use heddle_model::settings::{ManagerSettings, QueueSettings};
use heddle_model::{Obstacle, QueuePath, RequestKey, Resources};

use super::stand_in::{self, each_queue};
use super::{Failure, Probes};

/// The cluster is filled with so many containers, where the smallest container allows that.
const CONTAINERS: i64 = 200;
/// The most leaves that fill it.
const MOST_HOGS: usize = 32;
/// A leaf has failed if it gets less than this part of what preemption is set to give it.
const ENOUGH: f64 = 0.75;

const STARVES: &str = "does not get its share back when other queues have taken the resources";

/// One user and large containers stand for the many users and small containers of a busy queue.
fn adapt(settings: &mut ManagerSettings) {
    stand_in::open_up(settings);
    let scheduler = &mut settings.scheduler;
    let largest =
        Resources::from_fn(scheduler.resource_types.all().len(), |_| Resources::LARGEST_AMOUNT);
    scheduler.largest_container.value = largest.clone();
    each_queue(&mut scheduler.root, &|queue| {
        queue.largest_container.value = largest.clone();
        queue.leaf.user_limit_factor.value = None;
    });
}

pub(super) fn probe(
    probes: &mut Probes<'_>,
    leaves: &[&QueueSettings],
    size: Option<&Resources>,
) -> (Vec<Failure>, usize) {
    let size = size.cloned().unwrap_or_else(|| stand_in::assumed_size(probes.settings));
    let step = probes.settings.scheduler.minimum_allocation.memory.max(1);
    let memory = (size.memory / CONTAINERS / step).max(1) * step;
    let container = Resources::new(memory, (size.vcores * memory / size.memory.max(memory)).max(1));
    let idle = stand_in::cluster(probes.settings_after(adapt), &size);
    let caps = idle.manager().uncounted_queues();
    let caps = Vec::from_iter(caps.iter().flat_map(|root| root.flatten()));
    // Those that are protected come first, and then those that may hold the most, so that few fill the room.
    let mut hogs =
        Vec::from_iter(caps.iter().filter(|queue| queue.is_leaf && queue.default_label.is_none()));
    hogs.sort_by_key(|queue| (queue.preemptable, Reverse(queue.partitions[0].cap.memory)));
    let is_capped = |path: &QueuePath| {
        caps.iter().any(|queue| queue.path == *path && queue.partitions[0].cap.memory < size.memory)
    };

    probes.for_leaves(leaves, |probes, leaf| {
        // Room runs out under the root, and under each ancestor that has a maximum.
        let ancestors = std::iter::successors(leaf.path.parent(), QueuePath::parent);
        let mut tops = ancestors.filter(|top| {
            leaf.default_label.is_none() && (top.parent().is_none() || is_capped(top))
        });
        tops.find_map(|top| {
            let below = format!("{top}.");
            let hogs = hogs
                .iter()
                .map(|queue| &queue.path)
                .filter(|path| **path != leaf.path && path.as_str().starts_with(&below));
            probes.charge(idle.size() + caps.len() as u64 * 20);
            starve(probes, idle.clone(), leaf, hogs.take(MOST_HOGS), &container)
        })
    })
}

fn starve<'a>(
    probes: &mut Probes<'_>,
    mut fork: Fork,
    leaf: &QueueSettings,
    hogs: impl Iterator<Item = &'a QueuePath>,
    container: &Resources,
) -> Option<Failure> {
    let start = |fork: &mut Fork, user: &str, queue: &QueuePath| {
        let app = stand_in::submit(fork, user, queue, None).ok()?;
        fork.ask(app, stand_in::ask(container, 2 * CONTAINERS as u32))
            .ok()
            .map(|()| (app, RequestKey::default()))
    };
    for hog in hogs {
        let had = fork.granted().len();
        let Some(target) = start(&mut fork, hog.as_str(), hog) else { continue };
        fork.play(probes.work_left, |_| true);
        if fork.granted().len() == had {
            fork.end_app(target.0);
        }
    }
    let target @ (app, request) = start(&mut fork, "starved", &leaf.path)?;
    fork.play(probes.work_left, |_| true);
    let queue = fork.manager().queue_report(leaf.path.as_str()).ok()?;
    let cap = &queue.partitions[0].cap;
    let mut share = queue.partitions[0].guarantee.memory.min(cap.memory);
    // A Fair queue's maximum counts vcores, even where its share does not.
    if probes.settings.scheduler.fair.is_some() {
        share = share.min((cap.vcores / container.vcores).saturating_mul(container.memory));
    }
    let threshold = probes
        .settings
        .scheduler
        .fair
        .as_ref()
        .map_or(1.0, |_| leaf.preemption.fair_share_threshold.value);
    let due = (share as f64 * f64::from(threshold) * ENOUGH / container.memory as f64) as u32;
    let got =
        |fork: &Fork| (2 * CONTAINERS as u32).saturating_sub(fork.manager().pending(app, request));
    fork.play(probes.work_left, |fork| got(fork) >= due);
    probes.charge(fork.take_work());

    let has = Some(got(&fork)).filter(|&has| has < due && probes.work_left > 0)?;
    let report = fork.manager().explain_request(app, request, &probes.caller)?;
    // Its own limits are no fault of preemption.
    let note = report
        .preemption
        .clone()
        .filter(|note| !["preemption_no_help", "has_share", "no_share"].contains(&&*note.code))?;
    let text = format!(
        "it stays at {}% of it, as {}",
        i64::from(has) * container.memory * 100 / share,
        note.text
    );
    let changes = probes.changes_for(&fork, adapt, target, &report, due - has);
    Some(Failure {
        leaf: leaf.path.clone(),
        effect: STARVES,
        reason: Obstacle { text, ..note },
        may_be_meant: false,
        changes,
    })
}
