//! Whose work new settings would stop, block or expose to preemption, in the live cluster.

use std::collections::{BTreeMap, BTreeSet};

use heddle_manager::{Fork, Standing};
use heddle_model::settings::ManagerSettings;
use heddle_model::words::{count, duration, some_of};
use heddle_model::{AppId, AppInfo, QueuePath, QueueReport};

use crate::phrases;
use crate::trials::WORK_PER_PLAY;

/// The kinds of wait that last however much room comes free.
const LIMITS: [&str; 5] =
    ["running_apps_limit", "am_limit", "user_limit", "queue_maximum", "label"];

/// A sentence for each queue and kind of harm. There are none if the cluster would refuse `settings`.
pub fn impact(cluster: &Fork, settings: ManagerSettings) -> Vec<String> {
    let (mut before, mut after) = (cluster.clone(), cluster.clone());
    if after.refresh(settings).is_err() {
        return Vec::new();
    }
    let standings = cluster.manager().standings();
    let apps = Apps(standings.iter().map(|Standing { info, .. }| (info.id, &**info)).collect());
    let oversized = apps.those(|app| {
        after.manager().is_oversized(app.id) && !before.manager().is_oversized(app.id)
    });
    let [old, new] = [&before, &after].map(queues_of);
    let exposed = apps.those(|app| {
        let is_preemptable = |all: &BTreeMap<QueuePath, Kind>| {
            all.get(&app.queue.path_or_root()).is_some_and(|own| own.is_preemptable)
        };
        is_preemptable(&new) && !is_preemptable(&old)
    });
    for fork in [&mut before, &mut after] {
        fork.play(WORK_PER_PLAY, |_| false);
    }
    let [served_before, served_after] = [&before, &after]
        .map(|fork| BTreeSet::from_iter(fork.granted().iter().map(|grant| grant.app)));
    let blocked =
        apps.those(|app| served_before.contains(&app.id) && !served_after.contains(&app.id));

    let [waited, waits] = [&before, &after].map(|fork| fork.manager().wait_names());
    let limited = apps.those(|app| {
        let limit = waits(app.id).filter(|name| LIMITS.contains(name));
        limit.is_some() && limit != waited(app.id) && !served_before.contains(&app.id)
    });

    let mut sentences = losses(&standings, &apps, &before, &after);
    sentences
        .extend(each_queue(limited, "would go on waiting, but for a limit of the new settings"));
    sentences.extend(each_queue(blocked, "would not get the containers that are about to come"));
    sentences.extend(each_queue(
        oversized,
        "would have the next request refused, as the containers are larger than the queue allows",
    ));
    sentences.extend(each_queue(exposed, "could lose containers to preemption from now on"));
    let new_parents = new
        .iter()
        .filter(|(path, kind)| !kind.is_leaf && old.get(*path).is_some_and(|was| was.is_leaf));
    sentences.extend(new_parents.map(|(path, _)| {
        format!("{path} becomes a parent, so applications that name it, or that a rule places in it, are refused.")
    }));
    sentences
}

struct Apps<'a>(BTreeMap<AppId, &'a AppInfo>);

type ByQueue<'a> = BTreeMap<QueuePath, Vec<&'a AppInfo>>;

impl<'a> Apps<'a> {
    fn those(&self, test: impl Fn(&AppInfo) -> bool) -> ByQueue<'a> {
        let mut by_queue = ByQueue::new();
        for app in self.0.values().filter(|app| test(app)) {
            by_queue.entry(app.queue.path_or_root()).or_default().push(app);
        }
        by_queue
    }
}

struct Kind {
    is_leaf: bool,
    is_preemptable: bool,
}

fn queues_of(fork: &Fork) -> BTreeMap<QueuePath, Kind> {
    let (root, preempts) =
        (fork.manager().uncounted_queues(), fork.manager().scheduler_settings().preempts());
    let kind = |queue: &QueueReport| Kind {
        is_leaf: queue.is_leaf,
        is_preemptable: preempts && queue.preemptable,
    };
    root.iter()
        .flat_map(QueueReport::flatten)
        .map(|queue| (queue.path.clone(), kind(queue)))
        .collect()
}

fn whose(apps: &[&AppInfo]) -> String {
    format!(
        "{} of {}",
        count(apps.len(), "application"),
        some_of(BTreeSet::from_iter(apps.iter().map(|app| &app.user)))
    )
}

fn each_queue(apps: ByQueue<'_>, harm: &str) -> impl Iterator<Item = String> {
    apps.into_iter().map(move |(queue, apps)| format!("In {queue}, {} {harm}.", whose(&apps)))
}

/// The queues that lose more containers with the new settings than with the old.
fn losses(standings: &[Standing], apps: &Apps<'_>, before: &Fork, after: &Fork) -> Vec<String> {
    let anyway = BTreeMap::from_iter(phrases::by_queue(before.preempted()));
    let victims = BTreeSet::from_iter(after.preempted().map(|victim| victim.container.app()));
    let losers = apps.those(|app| victims.contains(&app.id));
    let unstarted =
        standings.iter().filter(|own| own.request.as_ref().is_some_and(|own| own.is_master));
    let unstarted = BTreeSet::from_iter(unstarted.map(|own| own.info.id));
    let later = if after.preempted().any(|victim| unstarted.contains(&victim.beneficiary)) {
        " That starts only AMs: more would be lost when those ask for their tasks."
    } else {
        ""
    };
    let sentence = |(queue, lost): (QueuePath, u32)| {
        let more =
            lost.checked_sub(anyway.get(&queue).copied().unwrap_or(0)).filter(|&more| more > 0)?;
        let first = after.preempted().find(|victim| victim.queue == queue)?.time;
        let soon = phrases::stated(
            after.elapsed().saturating_sub(after.manager().clock().date.since(first)),
            after,
        );
        let (who, what) = (whose(losers.get(&queue)?), count(more, "container"));
        Some(format!(
            "In {queue}, {who} would lose {what} to preemption, the first within about {}.{later}",
            duration(soon)
        ))
    };
    phrases::by_queue(after.preempted()).into_iter().filter_map(sentence).collect()
}
