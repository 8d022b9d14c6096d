//! What each queue comes to, as the scheduler reckons it.

use std::collections::BTreeMap;

use heddle_config::Config;
use heddle_model::settings::{Part, QueueSettings, SchedulerSettings};
use heddle_model::{Label, QueueReport, QueueState, Resources};
use heddle_scheduler::Scheduler;
use serde::Serialize;

use super::stand_in::{self, VAST};
use super::values::{Extent, Holders, NO_AMOUNT};

#[derive(Serialize)]
pub struct Queue {
    pub path: String,
    pub leaf: bool,
    pub state: &'static str,
    pub makes_queues: bool,
    /// The guarantee, which under the Fair Scheduler is the steady share.
    pub guarantee: Extent,
    pub maximum: Extent,
    pub one_user: Option<Extent>,
    pub max_apps: Option<u32>,
    pub max_running_apps: Option<u32>,
    pub am_fraction: Option<f32>,
    pub largest_container: Extent,
    pub preemptable: bool,
    pub submit: Holders,
    pub administer: Holders,
    pub labels: Vec<Labelled>,
    pub fair: Option<Fair>,
}

#[derive(Serialize)]
pub struct Labelled {
    pub label: String,
    pub guarantee: Extent,
    pub maximum: Extent,
}

#[derive(Serialize)]
pub struct Fair {
    pub weight: f32,
    pub policy: &'static str,
    pub minimum: Extent,
    /// The timeout in seconds, as is `min_share_timeout`.
    pub fair_share_timeout: Option<u64>,
    pub min_share_timeout: Option<u64>,
}

/// The guarantee and the cap in a partition.
type Shares = (Label, Resources, Resources);

/// The figures of one queue on one cluster.
struct Figures {
    /// The default one is the first.
    partitions: Vec<Shares>,
    one_user: Option<Resources>,
}

fn tree(scheduler: &Scheduler) -> QueueReport {
    scheduler.reports().queue_report("root").expect("every tree has a root")
}

/// The figures of each queue, in the order of [`QueueReport::flatten`].
fn figures(scheduler: &Scheduler) -> Vec<Figures> {
    let (root, mut caps) = (tree(scheduler), BTreeMap::new());
    let of_queue = |queue: &QueueReport| {
        let all = queue.partitions.iter();
        let mut partitions: Vec<_> =
            all.map(|p| (p.label.clone(), p.guarantee.clone(), p.cap.clone())).collect();
        if let (Some(fair), [(_, guarantee, cap), ..]) = (&queue.fair, &mut partitions[..]) {
            *guarantee = fair.steady_share.clone();
            if let Some(above) = queue.path.parent().and_then(|parent| caps.get(&parent)) {
                *cap = cap.min_each(above);
            }
            caps.insert(queue.path.clone(), cap.clone());
        }
        Figures { partitions, one_user: scheduler.reports().most_for_one_user(&queue.path) }
    };
    root.flatten().into_iter().map(of_queue).collect()
}

/// On a cluster of unknown size, Fair's limits in amounts cannot be set against its weights.
fn without_amounts(queue: &mut QueueSettings) {
    let fair = &mut queue.fair;
    fair.minimum.value = Resources::default();
    fair.maximum.value.take_if(|maximum| matches!(maximum.part(0), Part::Absolute(_)));
    queue.children.iter_mut().for_each(without_amounts);
}

/// Parents come before their children. `size` is that of the default partition.
pub fn of(config: &Config, size: Option<&Resources>) -> Vec<Queue> {
    let settings: &SchedulerSettings = &config.manager.scheduler;
    let types = &settings.resource_types;
    // What is the same on two clusters of different sizes is an amount, and the rest is a part.
    let [small, large] =
        [VAST, 2 * VAST].map(|n| figures(&stand_in::with_nodes(settings, size, n)));
    let extent = |small: &Resources, large: &Resources, size: Option<&Resources>| {
        let fixed = small.zip(large, |small, large| if small == large { small } else { NO_AMOUNT });
        match size {
            Some(size) => Extent::of_both(&fixed, types, size.memory),
            None if fixed.memory > 0 => Extent::of_amount(&fixed, types),
            None => Extent::of_part(small, VAST),
        }
    };
    let by_weight = (settings.fair.is_some() && size.is_none()).then(|| {
        let mut settings = settings.clone();
        without_amounts(&mut settings.root);
        figures(&stand_in::with_nodes(&settings, None, VAST))
    });
    let scheduler = stand_in::for_intake(settings, size);
    let (root, details) = (tree(&scheduler), scheduler.reports().queue_details());
    let preempts = settings.preempts();
    let bounded = |amount| if amount < Resources::LARGEST_AMOUNT { amount } else { NO_AMOUNT };
    let queue = |(index, report): (usize, &QueueReport)| {
        let (small, large, detail) = (&small[index], &large[index], &details[&report.path]);
        let own = &detail.settings;
        let mut partitions = small.partitions.iter().zip(&large.partitions);
        let shares = |((label, least, most), (_, more_least, more_most)): (&Shares, &Shares)| {
            let size = size.filter(|_| label.is_default());
            let (guarantee, maximum) =
                (extent(least, more_least, size), extent(most, more_most, size));
            Labelled { label: label.to_string(), guarantee, maximum }
        };
        let mut main =
            partitions.next().map(shares).expect("the default partition is always there");
        if let Some(by_weight) = &by_weight {
            main.guarantee = Extent::of_part(&by_weight[index].partitions[0].1, VAST);
        }
        let is_capacity_leaf = report.is_leaf && report.fair.is_none();
        let is_known = main.guarantee.is_part() && settings.legacy_queue_mode
            || size.is_some()
            || own.leaf.max_apps.value.is_some();
        let seconds = |timeout: Option<std::time::Duration>| timeout.map(|time| time.as_secs());
        Queue {
            path: report.path.to_string(),
            leaf: report.is_leaf,
            state: report.state.as_str(),
            makes_queues: own.auto_create.is_some(),
            one_user: small
                .one_user
                .as_ref()
                .zip(large.one_user.as_ref())
                .map(|(a, b)| extent(a, b, size)),
            max_apps: (is_capacity_leaf && is_known).then_some(detail.max_apps),
            max_running_apps: report.max_parallel_apps,
            am_fraction: match report.fair {
                _ if !report.is_leaf => None,
                Some(_) => own.fair.am_share.value,
                None => report.partitions.first().map(|partition| partition.am_fraction),
            },
            largest_container: Extent::of_amount(&report.largest_container.map(bounded), types),
            preemptable: preempts && report.preemptable,
            submit: scheduler.access().submitters(&report.path).into(),
            administer: scheduler.access().administrators(&report.path).into(),
            labels: partitions.filter(|((_, _, cap), _)| !cap.is_zero()).map(shares).collect(),
            fair: report.fair.as_ref().map(|fair| Fair {
                weight: fair.weight,
                policy: fair.policy.as_str(),
                minimum: Extent::of_amount(&fair.minimum, types),
                fair_share_timeout: seconds(own.preemption.fair_share_timeout.value),
                min_share_timeout: seconds(own.preemption.min_share_timeout.value),
            }),
            guarantee: main.guarantee,
            maximum: main.maximum,
        }
    };
    root.flatten().into_iter().enumerate().map(queue).collect()
}

impl Queue {
    pub fn is_stopped(&self) -> bool {
        self.state != QueueState::Running.as_str()
    }
}
