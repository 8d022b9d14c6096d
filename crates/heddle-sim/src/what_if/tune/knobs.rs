//! The changes that might help some leaves. None is of an ACL or a placement rule.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use heddle_config::edit::{Edit, Updates};
use heddle_model::settings::{
    AppOrder, CAPACITY_PREFIX, FairPolicy, MONITOR_PREFIX, Part, QueueSettings, SchedulerSettings,
};
use heddle_model::{Label, QueuePath};

const MULTIPLES: [f64; 5] = [1.5, 2.0, 3.0, 5.0, 10.0];
/// The percentages to which a rival is held, the mildest first.
const CAPS: [f64; 6] = [95.0, 90.0, 80.0, 70.0, 60.0, 50.0];

/// One setting, or a few that go together.
#[derive(PartialEq)]
pub(super) struct Knob {
    /// The smallest change first.
    pub rungs: Vec<Vec<Edit>>,
    pub kind: Kind,
}

/// The order is that of their cost to others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// It lets work use room that is idle.
    Limit,
    Order,
    Share,
    Cap,
    Preemption,
}

struct Knobs<'a> {
    settings: &'a SchedulerSettings,
    queues: BTreeMap<&'a QueuePath, &'a QueueSettings>,
    /// The cluster's.
    memory: i64,
    all: Vec<Knob>,
}

fn updates(name: &str, value: impl ToString) -> Updates {
    Updates::from([(name.to_owned(), Some(value.to_string()))])
}

fn of_queue(queue: &QueueSettings, name: &str, value: impl ToString) -> Edit {
    Edit::Queue(queue.path.clone(), updates(name, value))
}

fn above(values: &[f64], current: f32) -> impl Iterator<Item = f64> {
    values.iter().copied().filter(move |value| *value > f64::from(current) + 1e-4)
}

fn multiples(current: f64) -> impl Iterator<Item = f64> {
    MULTIPLES.into_iter().map(move |factor| (current * factor * 100.0).round() / 100.0)
}

/// A Capacity queue's share and maximum of memory.
fn parts(queue: &QueueSettings) -> (Part, Part) {
    let own = &queue.partitions[&Label::default()];
    (own.capacity.value.part(0), own.maximum.value.part(0))
}

/// `rivals` are the other leaves that hold the most.
pub(super) fn for_leaves(
    settings: &SchedulerSettings,
    leaves: &BTreeSet<QueuePath>,
    rivals: &[QueuePath],
    memory: i64,
) -> Vec<Knob> {
    let queues = settings.root.flatten().into_iter().map(|queue| (&queue.path, queue)).collect();
    let mut knobs = Knobs { settings, queues, memory, all: Vec::new() };
    let declared = |knobs: &Knobs<'_>, path: &QueuePath| {
        knobs.queues.contains_key(path) && path.parent().is_some()
    };
    for path in leaves.iter().flat_map(|leaf| successors(Some(leaf.clone()), QueuePath::parent)) {
        if declared(&knobs, &path) {
            let queue = knobs.queues[&path];
            if settings.fair.is_some() {
                knobs.of_fair_queue(queue)
            } else {
                knobs.of_capacity_queue(queue)
            }
        }
    }
    for rival in rivals {
        if declared(&knobs, rival) {
            knobs.of_rival(knobs.queues[rival]);
        }
    }
    knobs.of_cluster();
    knobs.all
}

impl Knobs<'_> {
    fn add(&mut self, kind: Kind, rungs: impl IntoIterator<Item = Vec<Edit>>) {
        let mut knob = Knob { rungs: Vec::from_iter(rungs), kind };
        knob.rungs.dedup();
        if !knob.rungs.is_empty() && !self.all.contains(&knob) {
            self.all.push(knob);
        }
    }

    fn set<T: ToString>(
        &mut self,
        kind: Kind,
        queue: &QueueSettings,
        name: &str,
        values: impl IntoIterator<Item = T>,
    ) {
        self.add(kind, values.into_iter().map(|value| vec![of_queue(queue, name, value)]));
    }

    fn set_global<T: ToString>(
        &mut self,
        kind: Kind,
        name: &str,
        values: impl IntoIterator<Item = T>,
    ) {
        self.add(kind, values.into_iter().map(|value| vec![Edit::Global(updates(name, value))]));
    }

    /// A limit of 0 closes a queue on purpose.
    fn running_limit(&mut self, queue: &QueueSettings, name: &str) {
        let limit =
            queue.max_parallel_apps.iter().filter(|limit| (1..10_000).contains(&limit.value));
        self.set(
            Kind::Limit,
            queue,
            name,
            limit.flat_map(|limit| multiples(limit.value.into())).map(f64::ceil),
        );
    }

    fn of_cluster(&mut self) {
        let (settings, is_fair) = (self.settings, self.settings.fair.is_some());
        let limit = settings
            .max_parallel_apps_per_user
            .iter()
            .filter(|limit| (1..10_000).contains(&limit.value));
        let name = if is_fair {
            "userMaxAppsDefault"
        } else {
            &format!("{CAPACITY_PREFIX}user.max-parallel-apps")
        };
        self.set_global(
            Kind::Limit,
            name,
            limit.flat_map(|limit| multiples(limit.value.into())).map(f64::ceil),
        );
        if let Some(fair) = &settings.fair {
            self.set_global(
                Kind::Limit,
                "yarn.scheduler.fair.assignmultiple",
                (settings.assignments_per_heartbeat.containers == 1).then_some(true),
            );
            let limit = fair
                .dynamic_queue
                .max_parallel_apps
                .iter()
                .filter(|limit| (1..10_000).contains(&limit.value));
            self.set_global(
                Kind::Limit,
                "queueMaxAppsDefault",
                limit.flat_map(|limit| multiples(limit.value.into())).map(f64::ceil),
            );
            self.add(
                Kind::Preemption,
                (!settings.preempts()).then(|| vec![Edit::Preemption(true)]),
            );
            return;
        }
        let pace = above(&[2.0, 4.0, 16.0], settings.assignments_per_heartbeat.off_switch as f32);
        self.set_global(
            Kind::Limit,
            &format!("{CAPACITY_PREFIX}per-node-heartbeat.maximum-offswitch-assignments"),
            pace,
        );
        let with = |name: &str, value: &str| {
            vec![
                Edit::Preemption(true),
                Edit::Global(updates(&format!("{MONITOR_PREFIX}{name}"), value)),
            ]
        };
        let sooner = [5000, 1000]
            .into_iter()
            .filter(|wait| *wait < settings.preemption.wait_before_kill.as_millis());
        let on = (!settings.preempts()).then(|| vec![Edit::Preemption(true)]);
        self.add(
            Kind::Preemption,
            on.into_iter()
                .chain(sooner.map(|wait| with("max_wait_before_kill", &wait.to_string()))),
        );
        self.add(
            Kind::Preemption,
            (!settings.preemption.intra_queue.enabled.value)
                .then(|| with("intra-queue-preemption.enabled", "true")),
        );
    }

    fn of_capacity_queue(&mut self, queue: &QueueSettings) {
        self.running_limit(queue, "max-parallel-apps");
        let (share, maximum) = parts(queue);
        match maximum {
            Part::Percent(most) => {
                let steps =
                    [5.0, 10.0, 20.0, 40.0, 100.0].map(|more| (most + more).round().min(100.0));
                self.set(
                    Kind::Limit,
                    queue,
                    "maximum-capacity",
                    steps.into_iter().filter(|new| *new > most),
                );
            }
            Part::Absolute(1..) => self.add(
                Kind::Limit,
                [vec![Edit::Queue(
                    queue.path.clone(),
                    [("maximum-capacity".to_owned(), None)].into(),
                )]],
            ),
            _ => {}
        }
        match share {
            Part::Percent(_) => self.add(
                Kind::Share,
                Vec::from_iter(
                    [2.0, 5.0, 10.0, 20.0, 35.0, 50.0]
                        .into_iter()
                        .filter_map(|more| self.with_more(queue, more)),
                ),
            ),
            Part::Weight(weight) => self.set(
                Kind::Share,
                queue,
                "capacity",
                multiples(weight.into()).map(|new| format!("{new}w")),
            ),
            Part::Absolute(_) => {}
        }
        if !queue.is_leaf() {
            return;
        }
        let (leaf, share_of_ams) =
            (&queue.leaf, queue.partitions[&Label::default()].am_fraction.value);
        let factors = leaf
            .user_limit_factor
            .value
            .into_iter()
            .flat_map(|factor| above(&[1.5, 2.0, 3.0, 5.0, 10.0, 100.0], factor));
        self.set(Kind::Limit, queue, "user-limit-factor", factors);
        // With more, AMs could take the room that their own tasks need.
        self.set(
            Kind::Limit,
            queue,
            "maximum-am-resource-percent",
            above(&[0.15, 0.2, 0.3, 0.4, 0.5], share_of_ams),
        );
        self.set(
            Kind::Order,
            queue,
            "ordering-policy",
            [if leaf.app_order == AppOrder::Fifo { "fair" } else { "fifo" }],
        );
        let parts =
            [50.0, 25.0, 10.0].into_iter().filter(|part| *part < leaf.minimum_user_percent.value);
        self.set(Kind::Order, queue, "minimum-user-limit-percent", parts);
    }

    /// The siblings give in proportion, and keep a fifth of what they had.
    fn with_more(&self, queue: &QueueSettings, more: f64) -> Option<Vec<Edit>> {
        let percent = |part: Part| {
            if let Part::Percent(percent) = part { Some(f64::from(percent)) } else { None }
        };
        let siblings = self.queues[&queue.path.parent()?]
            .children
            .iter()
            .filter(|other| other.path != queue.path);
        let others = 100.0 - percent(parts(queue).0)?;
        let (mut edits, mut left) = (Vec::new(), 100.0);
        for other in siblings {
            let share = (percent(parts(other).0)? * (others - more) / others * 10.0).round() / 10.0;
            left -= share;
            edits.push(of_queue(other, "capacity", share));
        }
        let own = (left * 10.0_f64).round() / 10.0;
        edits.insert(0, of_queue(queue, "capacity", own));
        edits.extend(
            percent(parts(queue).1)
                .filter(|most| *most < own)
                .map(|_| of_queue(queue, "maximum-capacity", own)),
        );
        (more <= others * 0.8).then_some(edits)
    }

    /// A Fair queue's maximum, as a percentage of the cluster's memory.
    fn fair_maximum(&self, queue: &QueueSettings) -> f32 {
        match queue.fair.maximum.value.as_ref().map(|share| share.part(0)) {
            Some(Part::Percent(percent)) => percent,
            Some(Part::Absolute(amount)) => (amount as f32 / self.memory as f32 * 100.0).min(100.0),
            _ => 100.0,
        }
    }

    fn of_fair_queue(&mut self, queue: &QueueSettings) {
        self.running_limit(queue, "maxRunningApps");
        let most = self.fair_maximum(queue);
        let steps = [5.0, 10.0, 20.0, 40.0, 100.0].map(|more| (most + more).round().min(100.0));
        self.set(
            Kind::Limit,
            queue,
            "maxResources",
            steps.into_iter().filter(|new| *new > most && most > 0.0).map(|new| format!("{new}%")),
        );
        self.set(
            Kind::Share,
            queue,
            "weight",
            multiples(queue.fair.weight.value.into()).filter(|new| *new > 0.0),
        );
        if !queue.is_leaf() {
            return;
        }
        self.set(
            Kind::Limit,
            queue,
            "maxAMShare",
            queue
                .fair
                .am_share
                .value
                .into_iter()
                .flat_map(|share| above(&[0.2, 0.3, 0.5, 0.65, 0.8], share)),
        );
        self.set(
            Kind::Order,
            queue,
            "schedulingPolicy",
            [if queue.fair.policy == FairPolicy::Fifo { "fair" } else { "fifo" }],
        );
        // The cluster's switch alone gives no other queue a timeout.
        let on = || Edit::Global(updates("yarn.scheduler.fair.preemption", true));
        let timeout =
            queue.preemption.fair_share_timeout.value.filter(|_| self.settings.preempts());
        let sooner = [300, 120, 60, 30, 10, 1]
            .into_iter()
            .filter(|seconds| timeout.is_none_or(|own| *seconds < own.as_secs()));
        self.add(
            Kind::Preemption,
            sooner
                .map(|seconds| vec![on(), of_queue(queue, "fairSharePreemptionTimeout", seconds)]),
        );
        self.set(
            Kind::Preemption,
            queue,
            "fairSharePreemptionThreshold",
            above(&[0.75, 1.0], queue.preemption.fair_share_threshold.value),
        );
    }

    fn of_rival(&mut self, rival: &QueueSettings) {
        if self.settings.fair.is_some() {
            let most = f64::from(self.fair_maximum(rival));
            self.set(
                Kind::Cap,
                rival,
                "maxResources",
                CAPS.into_iter().filter(|cap| *cap < most).map(|cap| format!("{cap}%")),
            );
        } else if let (share, Part::Percent(most)) = parts(rival) {
            let least = if let Part::Percent(share) = share { share } else { 0.0 };
            self.set(
                Kind::Cap,
                rival,
                "maximum-capacity",
                CAPS.into_iter().filter(|cap| (least.into()..most.into()).contains(cap)),
            );
        }
    }
}
