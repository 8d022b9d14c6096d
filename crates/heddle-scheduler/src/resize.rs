//! Changing the size of a container that is running.
//!
//! To grow, it asks for the difference as a container of its own on the same node. That waits its
//! turn under every limit, and is merged with it when granted.

use heddle_model::{Ask, Location, RequestKey, Resources};

use crate::state::{AppKey, Charge, Request};
use crate::{ContainerKey, Freed, Scheduler};

impl Scheduler {
    /// The size that a container of this application would get, if it may have it.
    pub fn allowed_size(&self, key: AppKey, size: &Resources) -> Option<Resources> {
        self.check_size(&self.queues[self.apps[key].leaf].settings, size).ok()?;
        Some(self.measure.normalize(size, &self.largest_container_of(key)))
    }

    /// Gives the key of the request for `more`.
    pub fn ask_to_grow(&mut self, container: ContainerKey, more: Resources) -> RequestKey {
        let container = &self.containers[container];
        let (key, number) = (container.app, container.number);
        let (node, partition) = (&self.nodes[container.node], container.asked_for);
        // No AM numbers its own requests from here.
        let id = i64::MIN.saturating_add_unsigned(number);
        let request = RequestKey { priority: container.request.priority, id };
        let port = node.id.port;
        for location in
            [Location::Any, Location::Rack(node.rack.clone()), Location::Host(node.id.host.clone())]
        {
            let whole = Ask::anywhere(request, more.clone(), 1);
            let ask = Ask { location, relax_locality: false, ..whole };
            self.apply_ask(key, &ask, more.clone(), partition);
        }
        self.apps[key].edit_request(request, |request| request.port = Some(port));
        self.note_new_demand(key);
        request
    }

    pub fn withdraw_request(&mut self, key: AppKey, request: RequestKey) {
        self.trim_promises(key, request, 0);
        self.apps[key].edit_request(request, |request| *request = Request::empty());
        self.note_new_demand(key);
    }

    /// Adds the container `extra`, which nobody has heard of, to `container`.
    pub fn merge(&mut self, container: ContainerKey, extra: ContainerKey) {
        let extra = self.release(extra, Freed::Now);
        self.resize(container, &self.containers[container].size + &extra.size);
    }

    /// Room that this frees is usable from the heartbeat that tells the node.
    pub fn resize(&mut self, container: ContainerKey, size: Resources) {
        if let Some(plan) = self.containers[container].marked_by {
            self.withdraw_plan(plan);
        }
        let record = &self.containers[container];
        let (key, old, node_key) = (record.app, record.size.clone(), record.node);
        self.containers.set_size(container, size.clone());
        let node = &mut self.nodes[node_key];
        node.allocated += &(&size - &old);
        node.stopping += &(&old - &size).at_least_zero();
        let partition = node.partition;
        self.charge(key, partition, Charge::Container, &old, -1);
        self.charge(key, partition, Charge::Container, &size, 1);
        self.reindex_node(node_key);
    }
}
