//! The elements and keys that advice names, and their values as the files spell them.

mod preemption;

use heddle_model::settings::{FAIR_PREFIX, FairPolicy};
use heddle_model::{Origin, ResourceTypes, Resources, SettingChange};

use super::limits::am_base;
use super::{CLUSTER, Fair, settings_of};
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, Request, RunningLimit};
use crate::explain::{MasterNeeds, change, round_up, spell};
use crate::nodes::PartitionId;
use crate::placement::admission::{Admission, Outlook};
use crate::policy::{Advice, Limits};
use crate::queues::Queue;

fn key(name: &str) -> String {
    format!("{FAIR_PREFIX}{name}")
}

/// Changes a setting that now comes from `current`, for this queue alone: a default that others
/// share is left as it is. A dynamic queue has only what it inherits.
fn change_in(queue: &Queue, name: &str, current: &Origin, value: impl ToString) -> SettingChange {
    let own = Origin { key: format!("<{name}> of {}", queue.path()).into(), place: None };
    let is_kept = own.key == current.key || (queue.dynamic && current.place.is_some());
    SettingChange::new(if is_kept { current.clone() } else { own }, value)
}

pub(super) fn policy_origin(queue: &Queue) -> Origin {
    let key = format!("<schedulingPolicy> of {}", queue.path()).into();
    Origin { key, place: queue.settings.fair.policy_place.clone() }
}

/// The keys of the wait for a host and for a rack.
fn locality_keys(cluster: &Cluster) -> [String; 2] {
    let is_set = |name: &str| cluster.settings.places.contains_key(&*key(name));
    if is_set("continuous-scheduling-enabled") && is_set("locality-delay-node-ms") {
        return ["locality-delay-node-ms", "locality-delay-rack-ms"].map(key);
    }
    ["locality.threshold.node", "locality.threshold.rack"].map(key)
}

fn lift_am_share(cluster: &Cluster, app: &App) -> SettingChange {
    let (leaf, needed) = (cluster.leaf(app), MasterNeeds::up_to(cluster, app).queue);
    // Where free room stands in for a share, the AMs ahead will have taken some.
    let ahead = &(&needed - &cluster.account(leaf, CLUSTER).used_by_masters) - &app.master.size;
    let taken = ahead
        .zip(cluster.guarantee(leaf, CLUSTER), |ahead, share| if share > 0 { 0 } else { ahead });
    let fraction =
        round_up(cluster.measure.times(&needed, &(&am_base(cluster, leaf, Outlook::NOW) - &taken)));
    let value = if fraction > 1.0 { -1.0 } else { fraction };
    change_in(leaf, "maxAMShare", &leaf.settings.fair.am_share.origin, value)
}

impl Advice for Fair {
    fn setting_of(&self, cluster: &Cluster, reason: &Reason) -> Option<Origin> {
        Some(cluster.settings.origin(&match reason {
            Reason::Locality { .. } => locality_keys(cluster)[0].clone(),
            Reason::Pace if settings_of(&cluster.settings).dynamic_max_assign => {
                key("dynamic.max.assign")
            }
            Reason::Pace if cluster.settings.assignments_per_heartbeat.containers == 1 => {
                key("assignmultiple")
            }
            Reason::Pace => key("max.assign"),
            _ => return None,
        }))
    }

    fn later_limits<'a>(
        &self,
        cluster: &'a Cluster,
        app: &App,
        request: &Request,
    ) -> Vec<Reason<'a>> {
        let refused = self.check_limits(Admission::now(cluster, CLUSTER), app, &request.size).err();
        refused.map(|refused| refused.reason).into_iter().collect()
    }

    fn lift(
        &self,
        cluster: &Cluster,
        app: &App,
        _: &Request,
        reason: &Reason,
    ) -> Vec<SettingChange> {
        match reason {
            Reason::AmShare { .. } => vec![lift_am_share(cluster, app)],
            Reason::Locality { .. } => {
                locality_keys(cluster).map(|key| change(cluster, &key, 0)).into()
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
                change(cluster, &format!("<maxRunningApps> of user {user}"), to)
            }
            RunningLimit::Queue(queue) => {
                change_in(&cluster.queues[*queue], "maxRunningApps", current, to)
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
        let change = |queue: &Queue| {
            let cap = cluster.cap(queue, partition);
            let new = Some(cap.max_each(&wanted(queue))).filter(|new| new != cap)?;
            let value = spell(cluster, &new, ResourceTypes::MEMORY, i64::MAX);
            Some(change_in(queue, "maxResources", &queue.settings.fair.maximum.origin, value))
        };
        cluster.queues.upward(app.leaf).filter_map(change).collect()
    }

    /// Raises the maximums until the share that is set holds the AMs.
    fn grow_for_masters(&self, cluster: &Cluster, app: &App) -> Option<Vec<SettingChange>> {
        let leaf = cluster.leaf(app);
        let share = f64::from(leaf.settings.fair.am_share.value.filter(|&share| share > 0.0)?);
        let needs = MasterNeeds::up_to(cluster, app).queue;
        let wanted = needs.map(|amount| (amount as f64 / share).ceil() as i64);
        let changes = self.raise_caps(cluster, app, CLUSTER, &|_| wanted.clone());
        (wanted.fits_in(cluster.size(CLUSTER)) && !changes.is_empty()).then_some(changes)
    }

    fn am_share_setting<'a>(
        &self,
        _: &Cluster,
        leaf: &'a Queue,
        _: PartitionId,
    ) -> Option<&'a Origin> {
        Some(&leaf.settings.fair.am_share.origin)
    }

    fn set_am_share(
        &self,
        _: &Cluster,
        leaf: &Queue,
        _: PartitionId,
        to: f64,
    ) -> Option<SettingChange> {
        Some(change_in(leaf, "maxAMShare", &leaf.settings.fair.am_share.origin, to))
    }

    fn is_fifo(&self, leaf: &Queue) -> bool {
        leaf.settings.fair.policy == FairPolicy::Fifo
    }

    fn order_setting(&self, _: &Cluster, leaf: &Queue) -> Option<Origin> {
        Some(policy_origin(leaf))
    }

    fn assign_more(&self, cluster: &Cluster, each: u64) -> Vec<SettingChange> {
        let most = cluster.settings.assignments_per_heartbeat.containers;
        let is_dynamic = settings_of(&cluster.settings).dynamic_max_assign;
        let each = if is_dynamic { each } else { each.max(u64::from(most) + 1) };
        let changes = [
            (most == 1).then(|| change(cluster, &key("assignmultiple"), true)),
            (most == 1 || is_dynamic).then(|| change(cluster, &key("dynamic.max.assign"), false)),
            Some(change(cluster, &key("max.assign"), each)),
        ];
        changes.into_iter().flatten().collect()
    }
}
