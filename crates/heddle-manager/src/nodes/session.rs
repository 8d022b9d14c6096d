//! The exchange of heartbeats with one node: what it has listed, and what it is to be told.

use std::mem::{replace, take};
use std::time::Duration;

use heddle_model::{
    AppId, ContainerId, Grant, Grantee, HeartbeatReply, HeartbeatResponse, Resources, Signal,
};

/// The id that follows `id` in a sequence of replies, to a node or to an AM.
pub(crate) fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}

fn sort_distinct<T: Ord>(list: &mut Vec<T>) {
    if !list.is_sorted_by(|a, b| a < b) {
        list.sort_unstable();
        list.dedup();
    }
}

#[derive(Clone, Default)]
pub(crate) struct Session {
    /// The containers that the last heartbeat listed as running, in order.
    listed: Vec<ContainerId>,
    /// The finished containers that the node is to keep until their AM has heard of them.
    kept: Vec<ContainerId>,
    /// The orders that wait for the next response.
    next: HeartbeatResponse,
    last: HeartbeatResponse,
}

/// How a node's list of running containers differs from its last. Both parts are in order.
#[derive(Default)]
pub(crate) struct ListChange {
    pub new: Vec<ContainerId>,
    pub gone: Vec<ContainerId>,
}

impl Session {
    /// The node has registered, and is to be told `size` if that is not its own.
    pub(super) fn restart(&mut self, size: Option<Resources>) {
        (self.last, self.next.size) = (HeartbeatResponse::default(), size);
    }

    /// The reply to a heartbeat that is repeated or out of step. `None` if it is the next one.
    pub fn reply_unless_next(&self, response_id: i32) -> Option<HeartbeatReply> {
        let expected = self.last.response_id;
        if next_response_id(response_id) == expected {
            return Some(HeartbeatReply::Continue(self.last.clone()));
        }
        (response_id != expected).then(|| {
            HeartbeatReply::Resync(format!("heartbeat {response_id} came, not {expected}"))
        })
    }

    /// Gives out the orders that have waited.
    pub fn respond(&mut self, next_heartbeat: Duration) -> HeartbeatResponse {
        sort_distinct(&mut self.next.kill);
        sort_distinct(&mut self.next.forget);
        sort_distinct(&mut self.next.clean_up);
        let response_id = next_response_id(self.last.response_id);
        self.last = HeartbeatResponse { response_id, next_heartbeat, ..take(&mut self.next) };
        self.last.clone()
    }

    /// Takes the node's list of running containers. One that has not changed costs no look-up.
    pub fn replace_list(&mut self, mut running: Vec<ContainerId>) -> ListChange {
        sort_distinct(&mut running);
        if running == self.listed {
            return ListChange::default();
        }
        let (mut new, mut gone) = (Vec::new(), replace(&mut self.listed, running));
        let mut rest = self.listed.iter().copied().peekable();
        gone.retain(|old| {
            new.extend(std::iter::from_fn(|| rest.next_if(|id| id < old)));
            rest.next_if_eq(old).is_none()
        });
        new.extend(rest);
        ListChange { new, gone }
    }

    /// Makes every container of the next list count as new.
    pub fn forget_list(&mut self) {
        self.listed.clear();
    }

    pub fn keep(&mut self, finished: ContainerId) {
        self.kept.push(finished);
    }

    pub fn stop_keeping(&mut self, finished: ContainerId) {
        if let Some(place) = self.kept.iter().position(|&kept| kept == finished) {
            self.kept.swap_remove(place);
        }
        self.next.forget.push(finished);
    }

    /// The node reports the end of a container that the manager does not have.
    pub fn forget_unless_kept(&mut self, finished: ContainerId) {
        if !self.kept.contains(&finished) {
            self.next.forget.push(finished);
        }
    }

    pub fn kill(&mut self, container: ContainerId) {
        self.next.kill.push(container);
    }

    pub fn clean_up(&mut self, app: AppId) {
        self.next.clean_up.push(app);
    }

    /// Whether the node has yet to be told of an application's end.
    pub fn has_clean_ups(&self) -> bool {
        !self.next.clean_up.is_empty()
    }

    pub fn signal(&mut self, container: ContainerId, signal: Signal) {
        if !self.next.signals.contains(&(container, signal)) {
            self.next.signals.push((container, signal));
        }
    }

    pub fn resize_container(&mut self, grant: Grant, grantee: Grantee) {
        self.next.resized.retain(|(earlier, _)| earlier.id != grant.id);
        self.next.resized.push((grant, grantee));
    }

    pub(super) fn resize_node(&mut self, size: Resources) {
        self.next.size = Some(size);
    }
}
