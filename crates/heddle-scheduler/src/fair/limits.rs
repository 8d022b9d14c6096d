//! What bounds a Fair application: the share for AMs, holds, locality and headroom.

use heddle_model::Resources;
use heddle_model::settings::{FairPolicy, FairSettings};

use super::{CLUSTER, decimal};
use crate::admission::{Outlook, Refused};
use crate::dialect::Patience;
use crate::state::{App, Queue, Request};
use crate::{Reason, Scheduler};

impl Scheduler {
    fn cluster_free(&self, outlook: Outlook<'_>) -> Resources {
        let root = &self.queues[self.queues.root];
        let used = match outlook {
            Outlook::Now { .. } => root.accounts[CLUSTER].tally.allocated(),
            Outlook::Planned { .. } => self.usage_of(root, CLUSTER, outlook),
        };
        (&self.partitions[CLUSTER].size - &used).at_least_zero()
    }

    pub(crate) fn fair_am_limit(&self, leaf: &Queue, outlook: Outlook<'_>) -> Option<Resources> {
        let fraction = leaf.settings.fair.am_share.value?;
        let base = self.fair_am_base(leaf, outlook);
        Some(base.map(|amount| (amount as f64 * decimal(fraction) - 1e-6).ceil() as i64))
    }

    /// What `maxAMShare` is a fraction of.
    pub(crate) fn fair_am_base(&self, leaf: &Queue, outlook: Outlook<'_>) -> Resources {
        let (share, free) = (self.guarantee(leaf, CLUSTER), self.cluster_free(outlook));
        // Under `fair` there is no share of anything but memory, so what is free stands in.
        share.zip(
            &free.min_each(self.cap(leaf, CLUSTER)),
            |share, free| {
                if share > 0 { share } else { free }
            },
        )
    }

    pub(crate) fn check_fair_am_share<'a>(
        &'a self,
        app: &App,
        size: &Resources,
        outlook: Outlook<'_>,
    ) -> Result<(), Refused<'a>> {
        let leaf = &self.queues[app.leaf];
        if !app.needs_master || app.master_counted {
            return Ok(());
        }
        let setting = &leaf.settings.fair.am_share;
        let Some(limit) = self.fair_am_limit(leaf, outlook) else { return Ok(()) };
        let account = &leaf.accounts[CLUSTER];
        let (share, used) = (self.guarantee(leaf, CLUSTER), &account.used_by_masters);
        let wanted = used + size;
        let mut short =
            (0..self.measure.width()).filter(|&i| wanted.get(i) > limit.get(i)).peekable();
        if short.peek().is_none() {
            return Ok(());
        }
        let depth = if short.any(|i| share.get(i) > 0) { leaf.depth } else { 0 };
        let reason = Reason::AmShare {
            queue: leaf.path(),
            user: None,
            used,
            limit,
            origin: &setting.origin,
        };
        Err(Refused { reason, depth, shortage: None })
    }

    /// Only a large request of an application that is under an even part of its leaf's share may
    /// hold a node, and only a few.
    pub(crate) fn fair_may_hold(&self, fair: &FairSettings, app: &App, request: &Request) -> bool {
        let (leaf, account) = (&self.queues[app.leaf], &app.accounts[CLUSTER]);
        let weigh = |amount: &Resources| self.weigh(leaf.policy.fair, amount);
        let most_holds = (self.node_count as f32 * fair.reservable_nodes).ceil() as u64;
        let sharers = || match leaf.policy.fair {
            FairPolicy::Fair | FairPolicy::Drf => Some(leaf.parallel_apps),
            FairPolicy::Fifo => {
                let oldest = self.runnable_apps(leaf).next();
                oldest.filter(|&oldest| self.apps[oldest].id == app.id).map(|_| 1)
            }
        };
        self.is_large_enough_to_hold(fair, app, request)
            && account.usage.holds < most_holds
            && sharers().is_some_and(|sharers| {
                let usage = weigh(&account.usage.allocated) * f64::from(sharers);
                usage < weigh(self.guarantee(leaf, CLUSTER))
            })
    }

    pub(crate) fn is_large_enough_to_hold(
        &self,
        fair: &FairSettings,
        app: &App,
        request: &Request,
    ) -> bool {
        let policy = self.queues[app.leaf].policy.fair;
        self.weigh(policy, &request.size) >= self.weigh(policy, &fair.reservation_threshold)
    }

    pub(crate) fn fair_patience(&self, fair: &FairSettings) -> Patience {
        let Some((host_rounds, rack_rounds)) = fair.locality_rounds else {
            return Patience { offers: [0, 0], after_rack: None };
        };
        let offers = |rounds: f32| u64::from((self.node_count as f32 * rounds) as u32) + 1;
        let to_rack = offers(host_rounds);
        Patience { offers: [to_rack, to_rack + offers(rack_rounds)], after_rack: Some(to_rack) }
    }

    pub(crate) fn fair_headroom(&self, app: &App) -> Resources {
        let (leaf, mut free) = (&self.queues[app.leaf], self.cluster_free(Outlook::NOW));
        let hosts =
            app.banned_hosts.iter().filter_map(|host| self.nodes_by_host.get(host)).flatten();
        for node in hosts.map(|&node| &self.nodes[node]).filter(|node| node.slot.is_some()) {
            free -= &(&node.size - &node.allocated).at_least_zero();
        }
        let account = &leaf.accounts[CLUSTER];
        let usage = account.tally.allocated();
        let reachable = free.min_each(&(self.cap(leaf, CLUSTER) - &usage));
        let owed = self.guarantee(leaf, CLUSTER) - &usage;
        let has_share = |i: usize| {
            i == 0
                || (leaf.policy.fair == FairPolicy::Drf && self.guarantee(leaf, CLUSTER).get(i) > 0)
        };
        let amount =
            |i| if has_share(i) { reachable.get(i).min(owed.get(i)) } else { reachable.get(i) };
        Resources::from_fn(self.measure.width(), amount).at_least_zero()
    }
}
