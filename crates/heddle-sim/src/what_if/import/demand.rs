//! Recorded demand: what each AM asked for and when, and how long each container ran.
//!
//! An AM asks for more as its tasks end. So each ask is played after as many of the application's tasks
//! have ended as had then, and as long after the last of those.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use heddle_config::{Diagnostic, when};
use heddle_history::Amounts;
use heddle_history::demand::{AppDemand, Demand, Request};
use heddle_model::{ExitStatus, Place, Resources, Timestamp};
use serde::Deserialize;

use super::cluster::{Cluster, Node};
use super::shape::{self, Work};
use super::{Import, LONGEST, Source, USUAL_TASK_TIME, app, json, size, timed_tasks};
use crate::scenario::{AppSpec, Release, Size, TaskGroup};
use crate::what_if::counted;
use crate::what_if::recorded::{History, Record};
use crate::what_if::setup::Basis;

/// An AM may ask for far more than it ever gets.
const MOST_UNMET: usize = 100_000;

/// A container that was, or is yet to be, run to its end.
#[derive(Clone, Copy)]
struct Task {
    asked: i64,
    /// Its start and its end.
    ran: Option<(i64, i64)>,
}

#[derive(Deserialize)]
struct Reply {
    demand: Demand,
}

/// Pages that were saved one after another.
pub fn parse(source: &Source) -> Result<Demand, Diagnostic> {
    let mut all = Demand::default();
    for page in json::objects::<Reply>(source)? {
        all.extend(page?.demand);
    }
    match all.next {
        Some(next) => Err(source
            .error("has only the first pages")
            .help(format!("append the reply to the same URL with &after={next}"))),
        None => Ok(all),
    }
}

/// Gives `demand` the nodes and labels that were saved in a capture's directory, if any were running.
pub fn add_nodes_of_capture(demand: &mut Demand, dir: &Path) {
    let cluster = Cluster::read(&dir.join(super::capture::NODES_FILE)).unwrap_or_default();
    let node = |Node { label, memory, vcores, others }| {
        (Amounts { memory, vcores, others }, label.to_string())
    };
    demand.nodes = cluster.nodes.into_iter().map(node).collect();
    demand.shared_labels =
        cluster.shared_labels.iter().flatten().map(ToString::to_string).collect();
}

/// Heartbeats come on whole seconds, so anything else would be rounded up, and be late on average.
fn seconds(millis: i64) -> Duration {
    Duration::from_secs((millis.saturating_add(500) / 1000).max(0).cast_unsigned()).min(LONGEST)
}

fn exact(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0).cast_unsigned())
}

/// Each container is that of the ask that has waited longest. One that was preempted and asked for
/// again is a single task. An ask that the AM withdrew, or that `is_over` cut off, is none.
fn tasks_of(request: &Request, is_over: bool) -> Vec<Task> {
    enum Step {
        Preempted(i64),
        Asked(i64),
        Started(i64, bool),
    }
    let mut steps =
        Vec::from_iter(request.asks.iter().map(|&(time, change)| (time, 1, Step::Asked(change))));
    for container in &request.containers {
        let (start, end) = (container.3, container.3.saturating_add(container.4));
        let is_lost = container.5 == Some(ExitStatus::PREEMPTED.0);
        steps.push((start, 2, Step::Started(end, is_lost)));
        steps.extend(is_lost.then_some((end, 0, Step::Preempted(start))));
    }
    steps.sort_by_key(|(time, order, _)| (*time, *order));
    let most = request.containers.len() + MOST_UNMET;
    let (mut waiting, mut tasks) = (VecDeque::new(), Vec::new());
    let (mut doomed, mut lost) = (Vec::<Task>::new(), Vec::<Task>::new());
    for (time, _, step) in steps {
        match step {
            Step::Asked(change) if change < 0 => {
                waiting.truncate(waiting.len().saturating_sub(change.unsigned_abs() as usize))
            }
            Step::Asked(change) => {
                for _ in 0..(change as usize).min(most.saturating_sub(waiting.len())) {
                    waiting.push_back(lost.pop().map_or(time, |task| task.asked));
                }
            }
            Step::Started(end, is_lost) => {
                let task =
                    Task { asked: waiting.pop_front().unwrap_or(time), ran: Some((time, end)) };
                if is_lost { &mut doomed } else { &mut tasks }.push(task);
            }
            Step::Preempted(start) => {
                let place = doomed.iter().position(|task| task.ran == Some((start, time)));
                lost.extend(place.map(|place| doomed.swap_remove(place)));
            }
        }
    }
    tasks.extend(lost.into_iter().chain(doomed));
    tasks.extend(waiting.into_iter().filter(|_| !is_over).map(|asked| Task { asked, ran: None }));
    tasks.sort_by_key(|task| (task.asked, task.ran.is_none(), task.ran));
    tasks
}

struct Reader<'a> {
    demand: &'a Demand,
    basis: &'a Basis,
    place: Place,
}

impl Reader<'_> {
    fn size(&self, amounts: &Amounts) -> Size {
        let custom = amounts.others.iter().filter(|(_, amount)| **amount > 0);
        let custom =
            custom.map(|(name, amount)| (name.clone(), *amount, self.place.clone())).collect();
        Size { custom, ..size(amounts.memory, amounts.vcores) }
    }

    fn app(&self, own: &AppDemand) -> (AppSpec, Record) {
        let (facts, Demand { since, now, .. }) = (&own.facts, self.demand);
        let (at, end) = (facts.submitted.max(*since), facts.finished.unwrap_or(*now));
        let first_master = own.requests.iter().find(|request| request.is_master);
        let master = first_master
            .map_or(size(self.basis.least_memory, 1), |request| self.size(&request.size));
        let mut spec = app(
            facts.name.clone(),
            exact(at),
            &facts.user,
            &facts.queue,
            (!facts.unmanaged).then_some(master),
        );
        (spec.tags, spec.priority) = (facts.tags.clone(), Some(facts.priority));
        spec.label = facts.label.as_deref().filter(|label| !label.is_empty()).map(Into::into);

        let begun = if facts.unmanaged { Some(facts.submitted) } else { facts.launched }
            .unwrap_or(end)
            .max(at);
        let requests = own.requests.iter().filter(|request| !request.is_master);
        let mut groups = Vec::from_iter(
            requests.map(|request| (request, tasks_of(request, facts.finished.is_some()))),
        );
        let all = || groups.iter().flat_map(|(_, tasks)| tasks);
        let started = all().filter_map(|task| Some(task.ran?.0)).min();
        let start = if facts.unmanaged { started } else { facts.launched };
        let record = Record {
            queue: facts.queue.clone(),
            start_wait: start.filter(|_| at == facts.submitted).map(|time| exact(time - at)),
            task_waits: all()
                .filter(|task| task.asked >= at)
                .map(|task| seconds(task.ran.map_or(end, |ran| ran.0) - task.asked))
                .collect(),
            elapsed: exact(end - at).min(LONGEST),
            is_whole: at == facts.submitted && facts.finished.is_some(),
            resource_seconds: self.used_in_period(own),
            preempted: own.totals.preempted.cast_unsigned(),
            work_lost: own.totals.lost_mib_s.cast_unsigned(),
        };
        groups
            .iter_mut()
            .for_each(|(_, tasks)| tasks.retain(|task| task.ran.is_none_or(|ran| ran.1 > at)));
        spec.tasks = if own.requests.is_empty() {
            self.shaped(own, &spec, begun..end)
        } else {
            self.released(&groups, begun..end)
        };
        (spec, record)
    }

    fn used_in_period(&self, own: &AppDemand) -> Resources {
        let (facts, used) = (&own.facts, &own.totals.used);
        let end = facts.finished.unwrap_or(self.demand.now);
        let part = ((end - self.demand.since) as f64
            / (end - facts.launched.unwrap_or(facts.submitted)).max(1) as f64)
            .clamp(0.0, 1.0);
        Resources::new(used.memory, used.vcores).map(|amount| (amount as f64 * part) as i64)
    }

    /// For an application of which only the totals are known.
    fn shaped(
        &self,
        own: &AppDemand,
        spec: &AppSpec,
        life: std::ops::Range<i64>,
    ) -> Vec<TaskGroup> {
        let (seconds, used) =
            (exact(life.end - life.start).min(LONGEST).as_secs_f64(), self.used_in_period(own));
        let master = spec.master.clone().unwrap_or_default();
        let work = Work {
            memory_seconds: used.memory as f64 - master.memory as f64 * seconds,
            vcore_seconds: used.vcores as f64 - master.vcores as f64 * seconds,
            seconds,
        };
        shape::groups(&work, Some(USUAL_TASK_TIME), 1.0, self.basis)
    }

    /// `life` is from the start of its AM to its end.
    fn released(
        &self,
        groups: &[(&Request, Vec<Task>)],
        life: std::ops::Range<i64>,
    ) -> Vec<TaskGroup> {
        let mut ends = Vec::from_iter(
            groups.iter().flat_map(|(_, tasks)| tasks).filter_map(|task| Some(task.ran?.1)),
        );
        ends.sort_unstable();
        let release = |count, time: i64, after_tasks: usize| {
            // An AM here registers at the next heartbeat, on average half a second after its launch.
            let from = after_tasks.checked_sub(1).map_or(life.start + 500, |last| ends[last]);
            Release { count, after_tasks, delay: seconds(time - from) }
        };
        let group = |(request, tasks): &(&Request, Vec<Task>)| {
            let length = |task: &Task| {
                task.ran.map(|(start, end)| {
                    seconds(end - start.max(self.demand.since)).max(Duration::from_secs(1))
                })
            };
            let known = Vec::from_iter(tasks.iter().filter_map(length));
            let usual = known
                .iter()
                .sum::<Duration>()
                .checked_div(known.len() as u32)
                .unwrap_or(USUAL_TASK_TIME);
            let durations = tasks.iter().map(|task| length(task).unwrap_or(usual)).collect();
            let mut group = timed_tasks(self.size(&request.size), durations, 0);
            // One that began and ended within a moment must not wait for itself.
            let asks = tasks.chunk_by(|a, b| a.asked == b.asked);
            group.pace.releases = asks
                .map(|alike| {
                    release(
                        alike.len() as u32,
                        alike[0].asked,
                        ends.partition_point(|&end| end < alike[0].asked),
                    )
                })
                .collect();
            group.priority = request.priority;
            group.label =
                Some(request.label.as_str()).filter(|label| !label.is_empty()).map(Into::into);
            group
        };
        let mut last = timed_tasks(size(self.basis.least_memory, 1), Vec::new(), 0);
        last.pace.releases = vec![release(0, life.end, ends.len())];
        groups.iter().filter(|(_, tasks)| !tasks.is_empty()).map(group).chain([last]).collect()
    }
}

pub fn read(demand: &Demand, place: Place, basis: &Basis) -> Import {
    let reader = Reader { demand, basis, place };
    // One that ended without a container, such as a rejected one, asked for nothing that is known.
    let played =
        demand.apps.iter().filter(|app| app.totals.used.memory > 0 || app.facts.finished.is_none());
    let (apps, records): (Vec<_>, _) = played.clone().map(|app| reader.app(app)).unzip();
    let node = |(size, label): &(Amounts, String)| Node {
        label: label.as_str().into(),
        memory: size.memory,
        vcores: size.vcores,
        others: size.others.clone(),
    };
    let mut nodes = Vec::from_iter(demand.nodes.iter().map(node));
    nodes.sort();
    let size = nodes.iter().map(|node| Resources::new(node.memory, node.vcores)).sum();
    let shared_labels =
        Some(demand.shared_labels.iter().map(|label| label.as_str().into()).collect());
    let mut assumptions = vec![
        "Each AM asks for the same containers as it did, once as many of its tasks have ended as had then. Containers run as long as they did, on any node.".to_owned(),
        "Requests that an AM withdrew are left out, so an application does not grow when there is more room for it.".to_owned(),
        "Each application names the queue that it ended in. With --queues default, the placement rules choose.".to_owned(),
    ];
    let count = |test: &dyn Fn(&AppDemand) -> bool| played.clone().filter(|app| test(app)).count();
    let cases = [
        (demand.apps.len() - apps.len(), "Left out, as they ended without a container"),
        (
            count(&|app| app.facts.finished.is_none()),
            "Not ended, and played as far as they had come",
        ),
        (
            count(&|app| app.facts.submitted < demand.since),
            "Older than the period, and played from its start",
        ),
        (
            count(&|app| app.requests.is_empty() && app.totals.used.memory > 0),
            "With only their totals known, and played at their mean size",
        ),
    ];
    assumptions.extend(
        cases
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {}.", counted(count, "application"))),
    );
    let first = apps.iter().map(|app| app.at).min().unwrap_or_default();
    Import {
        starts: Some(when::to_jiff(Timestamp(0) + first).to_string()),
        history: Some(History { cluster: size, apps: records }),
        cluster: Cluster { nodes, count: None, shared_labels },
        apps,
        assumptions,
    }
}
