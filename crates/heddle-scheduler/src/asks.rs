//! Checking and recording what an AM asks for.

use heddle_model::{
    Ask, Label, Location, Refusal, RefusalKind, RequestKey, Resources, settings::QueueSettings,
};

use crate::Scheduler;
use crate::state::{AppKey, Container, NodeKey, PartitionId};

/// Rows of requests and of the blacklist that one application may have. A job of a million maps
/// on 20,000 hosts has under a tenth of this.
const MAX_ROWS: usize = 500_000;

impl Scheduler {
    /// The most that any container may have now.
    pub fn largest_container(&self) -> Resources {
        let configured = &self.settings.largest_container.value;
        match &self.largest_node.size {
            Some(node) if !self.starting_up => configured.min_each(node),
            _ => configured.clone(),
        }
    }

    pub(crate) fn largest_container_in(&self, queue: &QueueSettings) -> Resources {
        queue.largest_container.value.min_each(&self.largest_container())
    }

    /// The most that a container of this application may have now.
    pub fn largest_container_of(&self, app: AppKey) -> Resources {
        self.largest_container_in(&self.queues[self.apps[app].leaf].settings)
    }

    /// The size and partition that an ask gets in `queue`. `label` is the application's.
    pub(crate) fn check_ask(
        &self,
        queue: &QueueSettings,
        label: Option<&Label>,
        ask: &Ask,
    ) -> Result<(Resources, PartitionId), Refusal> {
        self.check_size(queue, &ask.size)?;
        let largest = if self.fair().is_some() {
            self.largest_container_in(queue)
        } else {
            self.largest_container()
        };
        let size = self.measure.normalize(&ask.size, &largest);
        let refuse = |message: String| Err(RefusalKind::InvalidLabelRequest.because(message));
        if ask.location != Location::Any {
            return match ask.label.as_ref().filter(|label| !label.is_default()) {
                None => Ok((size, PartitionId::DEFAULT)),
                Some(label) => refuse(format!(
                    "label {label} is on the ask for {}; put it only on the ask for *",
                    ask.location,
                )),
            };
        }
        let label = ask.label.as_ref().or(label).or(queue.default_label.as_ref());
        let Some(label) = label.filter(|label| !label.is_default()) else {
            return Ok((size, PartitionId::DEFAULT));
        };
        if label.as_str().contains("&&") {
            return refuse(format!("{label:?} names several labels; a request may name only one"));
        }
        let accessible = &queue.accessible_labels;
        if accessible.value.as_ref().is_some_and(|labels| !labels.contains(label)) {
            let (path, origin) = (&queue.path, &accessible.origin);
            return refuse(format!("queue {path} may not use label {label} ({origin})"));
        }
        match self.partition_of(label) {
            Some(partition) => Ok((size, partition)),
            None => refuse(format!(
                "the cluster has no label {label}; `yarn rmadmin -addToClusterNodeLabels` adds one"
            )),
        }
    }

    pub(crate) fn check_size(
        &self,
        queue: &QueueSettings,
        size: &Resources,
    ) -> Result<(), Refusal> {
        let (types, largest) = (&self.measure.types, self.largest_container_in(queue));
        let negative = size.amounts().any(|amount| amount < 0);
        if !negative && size.fits_in(&largest) {
            return Ok(());
        }
        let asked = types.describe(size);
        let message = if negative {
            format!("a container of {asked} was asked for; no amount may be negative")
        } else {
            let cause = if !size.fits_in(&queue.largest_container.value) {
                queue.largest_container.origin.to_string()
            } else if !size.fits_in(&self.settings.largest_container.value) {
                self.settings.largest_container.origin.to_string()
            } else {
                "no node is larger".to_owned()
            };
            format!(
                "a container of {asked} was asked for, but the largest that queue {} allows is {} \
                 ({cause}); ask for less, or raise the limit",
                queue.path,
                types.describe(&largest),
            )
        };
        Err(RefusalKind::InvalidResourceRequest.because(message))
    }

    /// Records all of an `allocate` call's asks and blacklist changes, or none.
    pub fn update_asks(
        &mut self,
        key: AppKey,
        asks: &[Ask],
        ban: &[Location],
        unban: &[Location],
    ) -> Result<(), Refusal> {
        if asks.is_empty() && ban.is_empty() && unban.is_empty() {
            return Ok(());
        }
        if self.fair().is_some() {
            // A maximum may be a percentage of a cluster that has just grown.
            self.catch_up();
        }
        let app = &self.apps[key];
        if ban.contains(&Location::Any) {
            let message = "a blacklist cannot hold *; name hosts or racks";
            return Err(RefusalKind::InvalidBlacklist.because(message));
        }
        let added = ban.len() + asks.iter().filter(|ask| ask.count > 0).count();
        if added > 0
            && app.rows + app.banned_hosts.len() + app.banned_racks.len() + added > MAX_ROWS
        {
            return Err(RefusalKind::InvalidResourceRequest.because(format!(
                "an application may have at most {MAX_ROWS} asks and blacklist entries at once; \
                 withdraw some, or give equal requests one request id"
            )));
        }
        let queue = &self.queues[app.leaf].settings;
        let check = |ask: &Ask| match ask.count {
            // A withdrawal must work even if the limits have changed since the ask.
            0 => Ok((Resources::default(), PartitionId::DEFAULT)),
            _ => {
                let checked = self.check_ask(queue, app.label.as_ref(), ask)?;
                let allowed = self.check_not_barred(&self.queues[app.leaf], &checked.0);
                allowed
                    .map(|()| checked)
                    .map_err(|why| RefusalKind::InvalidResourceRequest.because(why))
            }
        };
        let checked = asks.iter().map(check).collect::<Result<Vec<_>, _>>()?;

        for (ask, (size, partition)) in asks.iter().zip(checked) {
            self.apply_ask(key, ask, size, partition);
        }
        self.update_blacklist(key, ban, unban);
        let app = &self.apps[key];
        let mut changed: Vec<RequestKey> = asks.iter().map(|ask| ask.key).collect();
        if !ban.is_empty() {
            changed.extend(app.requests.keys());
        }
        changed.sort_unstable();
        changed.dedup();
        changed.into_iter().for_each(|request| self.end_misplaced_promises(key, request));
        self.note_new_demand(key);
        Ok(())
    }

    pub(crate) fn note_new_demand(&mut self, key: AppKey) {
        self.relist_app(key);
        self.mark_demand_stale(self.apps[key].leaf);
    }

    pub(crate) fn apply_ask(
        &mut self,
        key: AppKey,
        ask: &Ask,
        size: Resources,
        partition: PartitionId,
    ) {
        let (count, relax) = (ask.count, ask.relax_locality);
        match &ask.location {
            Location::Host(host) => {
                self.apps[key].edit_request(ask.key, |r| r.set_host(host, count))
            }
            Location::Rack(rack) => {
                self.apps[key].edit_request(ask.key, |r| r.set_rack(rack, count, relax));
            }
            Location::Any => {
                if let Some(old) = self.apps[key].requests.get(&ask.key) {
                    let same = old.size == size && old.partition == partition;
                    self.trim_promises(key, ask.key, if same { count as usize } else { 0 });
                }
                let offers = self.partitions[partition].offers;
                self.apps[key].accounts[partition].asked |= count > 0;
                self.apps[key].edit_request(ask.key, |request| {
                    if request.count == 0 || request.partition != partition {
                        (request.waiting_since, request.borrowing_since) = (offers, offers);
                    }
                    if request.size != size || request.relax != relax {
                        request.no_fit.clear();
                    }
                    (request.size, request.partition) = (size, partition);
                    (request.count, request.relax) = (count, relax);
                });
            }
        }
    }

    fn update_blacklist(&mut self, key: AppKey, ban: &[Location], unban: &[Location]) {
        let app = &mut self.apps[key];
        for location in ban {
            match location {
                Location::Host(host) => app.banned_hosts.insert(host.clone()),
                Location::Rack(rack) => app.banned_racks.insert(rack.clone()),
                Location::Any => false,
            };
        }
        if !unban.is_empty() {
            app.requests.values_mut().for_each(|request| request.no_fit.clear());
        }
        for location in unban {
            match location {
                Location::Host(host) => app.banned_hosts.remove(host),
                Location::Rack(rack) => app.banned_racks.remove(rack),
                Location::Any => false,
            };
        }
    }

    /// Ends a request's holds and plans on nodes that it may no longer run on.
    pub(crate) fn end_misplaced_promises(&mut self, key: AppKey, request: RequestKey) {
        let app = &self.apps[key];
        let Some(request) = app.requests.get(&request) else { return };
        let is_misplaced = |node: NodeKey| {
            app.bans(&self.nodes[node]) || request.level_of(&self.nodes[node]).is_none()
        };
        let holds: Vec<_> =
            request.holds.iter().copied().filter(|&node| is_misplaced(node)).collect();
        let plans = request
            .plans
            .iter()
            .copied()
            .filter(|&plan| is_misplaced(self.preemption.plans[plan].node));
        plans.collect::<Vec<_>>().into_iter().for_each(|plan| self.withdraw_plan(plan));
        holds.into_iter().for_each(|node| self.end_hold(node));
    }

    /// Ends all but `kept` of a request's holds and plans: holds first, and the newest of each.
    pub(crate) fn trim_promises(&mut self, key: AppKey, request: RequestKey, kept: usize) {
        while let Some(request) = self.apps[key].requests.get(&request)
            && request.holds.len() + request.plans.len() > kept
        {
            match (request.holds.last(), request.plans.last()) {
                (Some(&node), _) => self.end_hold(node),
                (None, Some(&plan)) => self.withdraw_plan(plan),
                (None, None) => break,
            }
        }
    }

    /// Drops all of an application's requests and holds.
    pub fn withdraw_asks(&mut self, key: AppKey) {
        let requests: Vec<RequestKey> = self.apps[key].requests.keys().copied().collect();
        requests.into_iter().for_each(|request| self.withdraw_request(key, request));
        self.note_new_demand(key);
    }

    /// Asks again for a container that was lost before its AM ever heard of it. Its node must not
    /// have been removed yet.
    pub fn ask_again(&mut self, lost: &Container) {
        let key = lost.app;
        let (node, offers) = (&self.nodes[lost.node], self.partitions[lost.asked_for].offers);
        self.apps[key].edit_request(lost.request, |request| {
            if request.count == 0 {
                (request.size, request.partition) = (lost.size.clone(), lost.asked_for);
                (request.waiting_since, request.borrowing_since) = (offers, offers);
            }
            request.count_rows(node, lost.rows, 1);
        });
        self.note_new_demand(key);
    }
}
