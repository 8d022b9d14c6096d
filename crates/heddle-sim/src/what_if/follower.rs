//! Demand from samples of a manager's REST API, which shows how many containers each application
//! holds and waits for, but not which. The one that has run longest is taken to end first.

use std::collections::{BTreeMap, VecDeque};

use heddle_history::demand::{AppDemand, Container, Demand, Request, Totals};
use heddle_history::{Amounts, AppFacts};
use heddle_model::ExitStatus;
use serde::Deserialize;
use serde_json::Value;

use super::import::Whole;

/// No application holds or wants more, so a count beyond this is not believed.
const MOST_CONTAINERS: i64 = 1_000_000;

/// A priority, a size and a label.
type Kind = (i32, Amounts, String);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    id: String,
    user: String,
    name: String,
    queue: String,
    state: String,
    application_type: String,
    application_tags: String,
    app_node_label_expression: Option<String>,
    unmanaged_application: bool,
    priority: Whole,
    started_time: Whole,
    launch_time: Whole,
    finished_time: Whole,
    #[serde(rename = "allocatedMB")]
    memory: Whole,
    #[serde(rename = "allocatedVCores")]
    vcores: Whole,
    running_containers: Whole,
    memory_seconds: Whole,
    vcore_seconds: Whole,
    preempted_memory_seconds: Whole,
    #[serde(rename = "numNonAMContainerPreempted")]
    preempted: Whole,
    resource_requests: Vec<Value>,
}

/// One application so far.
#[derive(Default)]
struct Track {
    demand: AppDemand,
    master: Option<Amounts>,
    pending: BTreeMap<Kind, i64>,
    /// Each with its start, the oldest first.
    running: VecDeque<(Kind, i64)>,
    /// The kind of containers that came and went between two samples.
    last_kind: Option<Kind>,
}

pub struct Follower {
    since: i64,
    last_sample: i64,
    apps: BTreeMap<String, Track>,
}

fn amounts(memory: i64, vcores: i64) -> Amounts {
    Amounts { memory, vcores: vcores.max(1), ..Amounts::default() }
}

impl Listed {
    fn pending(&self) -> BTreeMap<Kind, i64> {
        let number = |value: &Value| Whole::deserialize(value).map_or(0, |own| own.0);
        let mut all = BTreeMap::new();
        for ask in self.resource_requests.iter().filter(|ask| ask["resourceName"] == "*") {
            // Older releases have an object around the priority.
            let priority =
                number(ask["priority"].get("priority").unwrap_or(&ask["priority"])) as i32;
            let size =
                amounts(number(&ask["capability"]["memory"]), number(&ask["capability"]["vCores"]));
            let label = ask["nodeLabelExpression"].as_str().unwrap_or_default().to_owned();
            *all.entry((priority, size, label)).or_default() +=
                number(&ask["numContainers"]).clamp(0, MOST_CONTAINERS);
        }
        all
    }

    fn facts(&self) -> AppFacts {
        let time = |own: Whole| own.known().map(u64::cast_signed);
        AppFacts {
            name: self.name.clone(),
            app_type: self.application_type.clone(),
            user: self.user.clone(),
            queue: self.queue.clone(),
            tags: self
                .application_tags
                .split(',')
                .filter(|tag| !tag.is_empty())
                .map(str::to_owned)
                .collect(),
            priority: self.priority.0 as i32,
            label: self.app_node_label_expression.clone(),
            unmanaged: self.unmanaged_application,
            state: self.state.clone(),
            submitted: self.started_time.0,
            launched: time(self.launch_time),
            finished: time(self.finished_time),
            ..AppFacts::default()
        }
    }
}

impl Follower {
    /// Times are milliseconds since 1970.
    pub fn new(now: i64) -> Follower {
        Follower { since: now, last_sample: now, apps: BTreeMap::new() }
    }

    pub fn app_count(&self) -> usize {
        self.apps.len()
    }

    /// `apps` are the items of replies for the applications that are live, or have ended lately.
    pub fn take(&mut self, now: i64, apps: &[Value]) -> Result<(), serde_json::Error> {
        let last = std::mem::replace(&mut self.last_sample, now);
        for listed in apps.iter().map(Listed::deserialize) {
            let listed = listed?;
            let is_older =
                listed.finished_time.known().is_some_and(|end| end.cast_signed() < self.since);
            if !is_older
                && self.apps.get(&listed.id).is_none_or(|own| own.demand.facts.finished.is_none())
            {
                self.apps.entry(listed.id.clone()).or_default().take(&listed, last, now);
            }
        }
        Ok(())
    }

    /// `nodes` are each one's size and label.
    pub fn demand(&self, nodes: Vec<(Amounts, String)>) -> Demand {
        let now = self.last_sample;
        let apps = self.apps.values().map(|own| own.demand_at(now)).collect();
        Demand { since: self.since, until: now, now, nodes, apps, ..Demand::default() }
    }
}

impl Track {
    fn add(
        &mut self,
        (priority, size, label): Kind,
        asks: Vec<(i64, i64)>,
        containers: Vec<Container>,
    ) {
        self.demand.add(Request { priority, size, label, asks, containers, is_master: false }, 0);
    }

    fn take(&mut self, listed: &Listed, last: i64, now: i64) {
        let facts = listed.facts();
        let (masters, running) =
            (i64::from(!facts.unmanaged), listed.running_containers.0.clamp(0, MOST_CONTAINERS));
        let mut pending = listed.pending();
        if masters == 1 && running == 0 {
            self.master = pending.pop_first().map(|((_, size, _), _)| size).or(self.master.take());
            pending.clear();
        } else if masters == 1 && (running == 1 || self.master.is_none()) {
            self.master = Some(amounts(listed.memory.0 / running, listed.vcores.0 / running));
        }
        // What has changed did so between two samples, and while its AM ran.
        let from = last.max(facts.launched.unwrap_or(facts.submitted));
        let time = from.midpoint(facts.finished.unwrap_or(now).max(from));
        let preempted =
            (listed.preempted.0 - self.demand.totals.preempted).clamp(0, self.running.len() as i64);
        if facts.finished.is_none() {
            let (tasks, master) =
                ((running - masters).max(0), self.master.clone().unwrap_or_default());
            let mean = (tasks > 0).then(|| {
                amounts(
                    (listed.memory.0 - master.memory) / tasks,
                    (listed.vcores.0 - master.vcores) / tasks,
                )
            });
            self.last_kind = pending
                .keys()
                .next()
                .cloned()
                .or(self.last_kind.take())
                .or(mean.map(|size| (0, size, String::new())));
            let lost =
                listed.preempted_memory_seconds.0.saturating_sub(self.demand.totals.lost_mib_s);
            self.preempt(preempted, lost, time);
            self.change(pending, tasks, time);
        } else {
            self.end_oldest(self.running.len(), time);
        }
        let used = Amounts {
            memory: listed.memory_seconds.0,
            vcores: listed.vcore_seconds.0,
            ..Amounts::default()
        };
        self.demand.totals = Totals {
            used,
            preempted: listed.preempted.0.max(0),
            lost_mib_s: listed.preempted_memory_seconds.0.max(0),
        };
        (self.demand.id, self.demand.facts) = (listed.id.clone(), facts);
    }

    /// A count of pending containers falls as they start, and rises as they are asked for.
    fn change(&mut self, pending: BTreeMap<Kind, i64>, tasks: i64, time: i64) {
        let (old, mut started) =
            (std::mem::replace(&mut self.pending, pending.clone()), Vec::new());
        for (kind, had) in &old {
            let fall = had - pending.get(kind).copied().unwrap_or(0);
            started.extend(std::iter::repeat_n(kind.clone(), fall.max(0) as usize));
        }
        for (kind, has) in pending {
            let rise = has - old.get(&kind).copied().unwrap_or(0);
            if rise > 0 {
                self.add(kind, vec![(time, rise)], Vec::new());
            }
        }
        // The others that were pending have been withdrawn.
        for kind in started.split_off(started.len().min(tasks as usize)) {
            self.add(kind, vec![(time + 1, -1)], Vec::new());
        }
        let unseen = tasks - (self.running.len() + started.len()) as i64;
        self.end_oldest((-unseen).max(0) as usize, time);
        if let Some(kind) = self.last_kind.clone().filter(|_| unseen > 0) {
            self.add(kind.clone(), vec![(time, unseen)], Vec::new());
            started.extend(std::iter::repeat_n(kind, unseen as usize));
        }
        self.running.extend(started.into_iter().map(|kind| (kind, time)));
    }

    fn end_oldest(&mut self, count: usize, time: i64) {
        (0..count.min(self.running.len())).for_each(|_| self.end(0, time, ExitStatus::SUCCESS));
    }

    /// The victims are those whose work comes nearest to their part of the MiB-seconds that were `lost`.
    fn preempt(&mut self, count: i64, mut lost: i64, time: i64) {
        for left in (1..=count).rev() {
            let work = |((_, size, _), start): &(Kind, i64)| {
                size.memory.saturating_mul(time - start) / 1000
            };
            let all = self.running.iter().map(work).enumerate();
            let Some((place, work)) = all.min_by_key(|(_, work)| work.abs_diff(lost / left)) else {
                return;
            };
            lost = lost.saturating_sub(work);
            self.end(place, time, ExitStatus::PREEMPTED);
        }
    }

    fn end(&mut self, place: usize, time: i64, exit: ExitStatus) {
        if let Some((kind, start)) = self.running.remove(place) {
            self.add(
                kind,
                Vec::new(),
                vec![Container(1, 0, None, start, time - start, Some(exit.0))],
            );
        }
    }

    fn demand_at(&self, now: i64) -> AppDemand {
        let mut demand = self.demand.clone();
        for ((priority, size, label), start) in self.running.iter().cloned() {
            let containers = vec![Container(1, 0, None, start, now - start, None)];
            demand.add(Request { priority, size, label, containers, ..Request::default() }, 0);
        }
        // Of one whose tasks were never seen, the totals say more.
        let size = self
            .master
            .clone()
            .filter(|_| !demand.requests.is_empty() || demand.facts.finished.is_none());
        demand.requests.extend(size.map(|size| Request {
            size,
            is_master: true,
            ..Request::default()
        }));
        demand
    }
}
