//! What bounds an application: the share for AMs, reservations, locality and headroom.

use heddle_model::Resources;
use heddle_model::settings::FairPolicy;

use super::{CLUSTER, Fair, settings_of, weigh};
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::measure::decimal;
use crate::nodes::PartitionId;
use crate::placement::admission::{Admission, Outlook, Refused};
use crate::policy::{Limits, LocalityDelay, MasterLimits, NodeRules};
use crate::queues::Queue;

fn cluster_free(cluster: &Cluster, outlook: Outlook<'_>) -> Resources {
    let used = match outlook {
        Outlook::Now { .. } => cluster.tally(cluster.root(), CLUSTER).allocated(),
        Outlook::Planned { .. } => outlook.of_queue(cluster, cluster.root(), CLUSTER),
    };
    (cluster.size(CLUSTER) - &used).at_least_zero()
}

/// What `maxAMShare` is a fraction of. Under `fair` there is no share of anything but memory, so
/// what is free stands in.
pub(super) fn am_base(cluster: &Cluster, leaf: &Queue, outlook: Outlook<'_>) -> Resources {
    let free = cluster_free(cluster, outlook).min_each(cluster.cap(leaf, CLUSTER));
    cluster.guarantee(leaf, CLUSTER).zip(&free, |share, free| if share > 0 { share } else { free })
}

fn am_limit(cluster: &Cluster, leaf: &Queue, outlook: Outlook<'_>) -> Option<Resources> {
    let fraction = decimal(leaf.settings.fair.am_share.value?);
    Some(
        am_base(cluster, leaf, outlook)
            .map(|amount| (amount as f64 * fraction - 1e-6).ceil() as i64),
    )
}

impl Limits for Fair {
    fn check_limits<'a>(
        &self,
        admission: Admission<'a, '_>,
        app: &App,
        size: &Resources,
    ) -> Result<(), Refused<'a>> {
        let (cluster, leaf) = (admission.cluster, admission.cluster.leaf(app));
        if !app.master.is_awaited || cluster.ledger[app.key].has_master_counted {
            return Ok(());
        }
        let Some(limit) = am_limit(cluster, leaf, admission.outlook) else { return Ok(()) };
        let used = &cluster.account(leaf, CLUSTER).used_by_masters;
        let wanted = used + size;
        if wanted.fits_in(&limit) {
            return Ok(());
        }
        // Where what is free stands in for a share, the refusal depends on the whole cluster.
        let share = cluster.guarantee(leaf, CLUSTER);
        let is_by_share =
            (0..share.width()).any(|i| share.get(i) > 0 && wanted.get(i) > limit.get(i));
        let origin = &leaf.settings.fair.am_share.origin;
        let reason = Reason::AmShare { queue: leaf.path(), user: None, used, limit, origin };
        Err(Refused::by_limit(reason, if is_by_share { leaf } else { cluster.root() }))
    }

    fn master_limits(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        _: PartitionId,
        _: f32,
    ) -> Option<MasterLimits> {
        Some(MasterLimits { queue: am_limit(cluster, leaf, Outlook::NOW)?, user: None })
    }

    fn counts_masters_once_placed(&self) -> bool {
        true
    }

    fn headroom(&self, cluster: &Cluster, app: &App) -> Resources {
        let (leaf, mut free) = (cluster.leaf(app), cluster_free(cluster, Outlook::NOW));
        let blacklisted = app.blacklist.hosts.iter().flat_map(|host| cluster.nodes.on_host(host));
        for node in blacklisted.filter(|node| node.is_healthy()) {
            free -= &(&node.size - &node.allocated).at_least_zero();
        }
        let (usage, share) =
            (cluster.tally(leaf, CLUSTER).allocated(), cluster.guarantee(leaf, CLUSTER));
        let reachable = free.min_each(&(cluster.cap(leaf, CLUSTER) - &usage));
        let within_share = reachable.min_each(&(share - &usage));
        let has_share =
            |i: usize| i == 0 || (leaf.settings.fair.policy == FairPolicy::Drf && share.get(i) > 0);
        let amount = |i| if has_share(i) { within_share.get(i) } else { reachable.get(i) };
        Resources::from_fn(cluster.measure.width(), amount).at_least_zero()
    }
}

impl NodeRules for Fair {
    fn locality_delay(&self, cluster: &Cluster, _: &Request) -> LocalityDelay {
        let Some((to_rack, to_any)) = settings_of(&cluster.settings).locality_rounds else {
            return LocalityDelay::default();
        };
        let delay = |rounds: f32| u64::from((cluster.nodes.count() as f32 * rounds) as u32) + 1;
        let to_rack = delay(to_rack);
        LocalityDelay { to_rack, to_any: to_rack + delay(to_any), after_rack: Some(to_rack) }
    }

    /// Only a large request of an application that is under an even part of its leaf's share may
    /// reserve nodes, and only a few.
    fn may_reserve(&self, cluster: &Cluster, app: &App, request: &Request) -> bool {
        if !self.may_ever_reserve(cluster, app, request) {
            return false;
        }
        let (leaf, account) = (cluster.leaf(app), &cluster.ledger[app.key].accounts[CLUSTER]);
        let policy = leaf.settings.fair.policy;
        let most = cluster.nodes.count() as f32 * settings_of(&cluster.settings).reservable_nodes;
        let is_oldest =
            || cluster.apps_in(leaf).find(|app| app.is_active()).is_some_and(|a| a.key == app.key);
        let sharers =
            if policy == FairPolicy::Fifo { 1 } else { cluster.ledger[leaf.key].running_apps };
        let usage = weigh(cluster, policy, &account.tally.allocated()) * f64::from(sharers);
        account.promises < most.ceil() as u64
            && (policy != FairPolicy::Fifo || is_oldest())
            && usage < weigh(cluster, policy, cluster.guarantee(leaf, CLUSTER))
    }

    fn may_ever_reserve(&self, cluster: &Cluster, app: &App, request: &Request) -> bool {
        let weigh = |amount| weigh(cluster, cluster.leaf(app).settings.fair.policy, amount);
        weigh(&request.size) >= weigh(&settings_of(&cluster.settings).reservation_threshold)
    }

    fn goes_first(&self, cluster: &Cluster, request: &Request, awaits_locality: bool) -> bool {
        let could_run = cluster.nodes.largest().is_some_and(|node| request.size.fits_in(node));
        request.is_relaxed() && !awaits_locality && could_run
    }

    fn assigns_half_of_free_room(&self, cluster: &Cluster) -> bool {
        settings_of(&cluster.settings).dynamic_max_assign
    }
}
