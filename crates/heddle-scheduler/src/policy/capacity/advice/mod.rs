//! The keys that advice names, and their values as `capacity-scheduler.xml` spells them.

mod capacities;
mod caps;
mod limits;
mod preemption;

use heddle_model::settings::{AppOrder, CAPACITY_PREFIX, Calculator};
use heddle_model::{Label, Origin, Resources, SettingChange};

use super::Capacity;
use super::limits::{over_am_share, over_user_limit};
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, Request, RunningLimit};
use crate::explain::{change, spell};
use crate::nodes::PartitionId;
use crate::placement::admission::Admission;
use crate::policy::Advice;
use crate::queues::Queue;

const LOCALITY_KEYS: [&str; 2] = ["node-locality-delay", "rack-locality-additional-delay"];
const MULTIPLE: &str = "per-node-heartbeat.multiple-assignments-enabled";
const MOST_OFF_SWITCH: &str = "per-node-heartbeat.maximum-offswitch-assignments";
const MOST_CONTAINERS: &str = "per-node-heartbeat.maximum-container-assignments";

fn key(name: &str) -> String {
    format!("{CAPACITY_PREFIX}{name}")
}

fn queue_key(cluster: &Cluster, queue: &Queue, name: &str) -> Origin {
    cluster.settings.origin(&key(&format!("{}.{name}", queue.path())))
}

/// The name of a queue's key for one partition.
fn in_partition(label: &Label, name: &str) -> String {
    if label.is_default() {
        name.to_owned()
    } else {
        format!("accessible-node-labels.{label}.{name}")
    }
}

/// Changes a setting that now comes from `current`, for this queue alone: a default that others
/// share is left as it is. A queue that is made on demand has only its template.
fn change_in(
    cluster: &Cluster,
    queue: &Queue,
    name: &str,
    current: &Origin,
    value: impl ToString,
) -> SettingChange {
    let is_kept = queue.dynamic || current.key.starts_with(&key(&format!("{}.", queue.path())));
    SettingChange::new(
        if is_kept { current.clone() } else { queue_key(cluster, queue, name) },
        value,
    )
}

fn change_am_share(cluster: &Cluster, leaf: &Queue, id: PartitionId, value: f64) -> SettingChange {
    let current = &leaf.settings_in(cluster.label(id)).am_fraction.origin;
    change_in(cluster, leaf, "maximum-am-resource-percent", current, value)
}

fn as_vector(cluster: &Cluster, amount: &Resources) -> String {
    format!("[{}]", spell(cluster, amount, "memory", 0))
}

impl Advice for Capacity {
    fn setting_of(&self, cluster: &Cluster, reason: &Reason) -> Option<Origin> {
        let most = cluster.settings.assignments_per_heartbeat;
        Some(cluster.settings.origin(&match reason {
            Reason::NoCapacity { queue, label } => {
                key(&format!("{queue}.{}", in_partition(label, "capacity")))
            }
            Reason::Locality { .. } => key(LOCALITY_KEYS[0]),
            Reason::Pace if most.off_switch <= most.containers => key(MOST_OFF_SWITCH),
            Reason::Pace if most.containers == 1 => key(MULTIPLE),
            Reason::Pace => key(MOST_CONTAINERS),
            _ => return None,
        }))
    }

    fn later_limits<'a>(
        &self,
        cluster: &'a Cluster,
        app: &App,
        request: &Request,
    ) -> Vec<Reason<'a>> {
        if app.is_active() {
            return Vec::new();
        }
        // The limit of a user who is not active yet may rise by itself when they are.
        let over = over_user_limit(Admission::now(cluster, request.partition), app);
        let over = over.filter(|over| !self.lift(cluster, app, request, over).is_empty());
        over_am_share(cluster, app).into_iter().chain(over).collect()
    }

    fn lift(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
        reason: &Reason,
    ) -> Vec<SettingChange> {
        match reason {
            Reason::AmShare { .. } => limits::lift_am_share(cluster, app),
            Reason::UserLimit { .. } => limits::lift_user_limit(cluster, app, request),
            Reason::NoCapacity { .. } => {
                capacities::give_partition(cluster, app, request.partition)
            }
            Reason::Locality { .. } => {
                LOCALITY_KEYS.map(|name| change(cluster, &key(name), 0)).into()
            }
            _ => Vec::new(),
        }
    }

    fn set_running_limit(
        &self,
        cluster: &Cluster,
        limit: &RunningLimit,
        to: u32,
    ) -> Option<SettingChange> {
        let current = &limit.setting(cluster)?.origin;
        Some(match limit {
            RunningLimit::User(user)
                if cluster.settings.max_parallel_apps_by_user.contains_key(user) =>
            {
                SettingChange::new(current.clone(), to)
            }
            RunningLimit::User(user) => {
                change(cluster, &key(&format!("user.{user}.max-parallel-apps")), to)
            }
            RunningLimit::Queue(queue) => {
                change_in(cluster, &cluster.queues[*queue], "max-parallel-apps", current, to)
            }
        })
    }

    fn raise_caps(
        &self,
        cluster: &Cluster,
        app: &App,
        partition: PartitionId,
        wanted: &dyn Fn(&Queue) -> Resources,
    ) -> Vec<SettingChange> {
        caps::raise(cluster, app, partition, wanted)
    }

    fn grow_for_masters(&self, cluster: &Cluster, app: &App) -> Option<Vec<SettingChange>> {
        limits::grow_for_masters(cluster, app)
    }

    fn am_share_setting<'a>(
        &self,
        cluster: &Cluster,
        leaf: &'a Queue,
        id: PartitionId,
    ) -> Option<&'a Origin> {
        Some(&leaf.settings_in(cluster.label(id)).am_fraction.origin)
    }

    fn set_am_share(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        id: PartitionId,
        to: f64,
    ) -> Option<SettingChange> {
        Some(change_am_share(cluster, leaf, id, to))
    }

    fn is_fifo(&self, leaf: &Queue) -> bool {
        leaf.settings.leaf.app_order == AppOrder::Fifo
    }

    fn order_setting(&self, cluster: &Cluster, leaf: &Queue) -> Option<Origin> {
        Some(queue_key(cluster, leaf, "ordering-policy"))
    }

    fn default_label_setting(&self, cluster: &Cluster, leaf: &Queue) -> Option<Origin> {
        Some(queue_key(cluster, leaf, "default-node-label-expression"))
    }

    fn count_vcores(&self, cluster: &Cluster) -> Option<SettingChange> {
        let class = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
        (cluster.measure.calculator == Calculator::Memory)
            .then(|| change(cluster, &key("resource-calculator"), class))
    }

    fn assign_more(&self, cluster: &Cluster, each: u64) -> Vec<SettingChange> {
        let most = cluster.settings.assignments_per_heartbeat;
        let each = each.max(u64::from(most.containers.min(most.off_switch)) + 1);
        let multiple = (most.containers == 1).then(|| change(cluster, &key(MULTIPLE), true));
        let limits = [(MOST_OFF_SWITCH, most.off_switch), (MOST_CONTAINERS, most.containers)];
        let too_low = limits.into_iter().filter(|&(_, limit)| each > limit.into());
        multiple
            .into_iter()
            .chain(too_low.map(|(name, _)| change(cluster, &key(name), each)))
            .collect()
    }
}
