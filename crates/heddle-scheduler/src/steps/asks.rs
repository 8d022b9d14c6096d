//! Recording what an AM asks for.

use heddle_model::{AllocateRequest, Ask, Location, Refusal, RequestKey, Resources};

use super::Scheduler;
use crate::cluster::Cluster;
use crate::containers::{Container, ContainerKey};
use crate::demand::{AppKey, AskRules, RequestRef};
use crate::nodes::{Node, PartitionId};

impl Scheduler {
    /// Records all of an `allocate` call's requests and changes of the blacklist, or none.
    pub fn update_asks(&mut self, app: AppKey, call: &AllocateRequest) -> Result<(), Refusal> {
        let AllocateRequest {
            asks,
            scheduling_requests,
            blacklist_additions: ban,
            blacklist_removals: unban,
            ..
        } = call;
        if asks.is_empty() && scheduling_requests.is_empty() && ban.is_empty() && unban.is_empty() {
            return Ok(());
        }
        let asker = &self.cluster.apps[app];
        let rules = AskRules::of(&self.cluster, asker);
        let checked = rules.check_call(asker, call)?;
        let requests = rules.check_requests(asker, scheduling_requests, asks)?;
        asks.iter().zip(checked).for_each(|(ask, whole)| self.apply_ask(app, ask, whole));
        requests.into_iter().for_each(|request| self.apply_request(app, request));
        self.cluster.apps.update_blacklist(app, ban, unban);

        let mut changed = Vec::from_iter(asks.iter().map(|ask| ask.key));
        if !ban.is_empty() {
            changed.extend(self.cluster.apps[app].requests.keys());
        }
        changed.sort_unstable();
        changed.dedup();
        changed.into_iter().for_each(|key| self.end_misplaced_promises(RequestRef { app, key }));
        self.note_new_demand(app);
        Ok(())
    }

    pub fn update_blacklist(
        &mut self,
        app: AppKey,
        ban: Vec<Location>,
        unban: Vec<Location>,
    ) -> Result<(), Refusal> {
        self.update_asks(
            app,
            &AllocateRequest {
                blacklist_additions: ban,
                blacklist_removals: unban,
                ..Default::default()
            },
        )
    }

    /// `whole` is the size and the partition that an ask for `*` gets.
    pub(super) fn apply_ask(&mut self, app: AppKey, ask: &Ask, whole: (Resources, PartitionId)) {
        if ask.location == Location::Any
            && let Some(old) = self.cluster.apps[app].requests.get(&ask.key)
        {
            let kept = if old.size == whole.0 && old.partition == whole.1 { ask.count } else { 0 };
            self.trim_promises(RequestRef { app, key: ask.key }, kept as usize);
        }
        self.cluster.apps.apply_ask(
            app,
            ask,
            whole,
            &self.cluster.nodes,
            self.cluster.clock.moment,
        );
    }

    pub fn withdraw_request(&mut self, app: AppKey, key: RequestKey) {
        let at = RequestRef { app, key };
        let filter = self.cluster.apps[app].requests.get(&key).and_then(|request| request.filter);
        self.trim_promises(at, 0);
        self.cluster.apps.withdraw(at);
        self.release_filter(at, filter);
        self.note_new_demand(app);
    }

    pub fn withdraw_asks(&mut self, app: AppKey) {
        while let Some((&key, _)) = self.cluster.apps[app].requests.first_key_value() {
            self.withdraw_request(app, key);
        }
    }

    /// Asks again for a container that was lost before its AM ever heard of it. Its node must not
    /// have been removed yet.
    pub fn ask_again(&mut self, lost: &Container) {
        let at = RequestRef { app: lost.app, key: lost.request };
        let waiting = self.cluster.apps[at.app].requests.get(&at.key);
        match (waiting, &lost.terms) {
            // The AM has put another request in its place.
            (Some(request), terms) if request.terms != *terms => return,
            (None, Some(terms)) => {
                self.set_request(at, (lost.size.clone(), lost.asked_for), 1, terms.clone())
            }
            _ => self.cluster.apps.ask_again(lost, &self.cluster.nodes),
        }
        // A rack's row that comes back may close the rack's other hosts.
        self.end_misplaced_promises(at);
        self.note_new_demand(lost.app);
    }

    /// Asks for `more` as a container of its own on the same node, which waits its turn under every
    /// limit and is then [merged](Scheduler::merge). It returns the key of that request.
    pub fn ask_to_grow(&mut self, container: ContainerKey, more: Resources) -> RequestKey {
        let Cluster { containers, nodes, .. } = &self.cluster;
        let Container { app, number, node, asked_for, request, .. } = containers[container];
        // No AM numbers its own requests from here.
        let key = RequestKey { id: i64::MIN.saturating_add_unsigned(number), ..request };
        let Node { id, name, rack, .. } = &nodes[node];
        let (port, name, rack) = (id.port, name.clone(), rack.clone());
        for location in [Location::Any, Location::Rack(rack), Location::Host(name)] {
            let ask =
                Ask { location, relax_locality: false, ..Ask::anywhere(key, more.clone(), 1) };
            self.apply_ask(app, &ask, (more.clone(), asked_for));
        }
        self.cluster.apps.keep_to_port(RequestRef { app, key }, port);
        self.end_misplaced_promises(RequestRef { app, key });
        self.note_new_demand(app);
        key
    }
}
