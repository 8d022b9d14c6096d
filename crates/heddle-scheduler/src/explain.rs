//! Why an application's requests are waiting, worked out only when someone asks.

use crate::admission::Outlook;
use crate::pass::NoNode;
use crate::preemption::Hindrance;
use crate::state::{App, AppKey, Need, Request};
use crate::{Reason, Scheduler, Wait};

impl Scheduler {
    /// Each request that wants containers, most urgent first.
    pub fn waits(&self, key: AppKey) -> impl Iterator<Item = Wait<'_>> {
        let app = &self.apps[key];
        app.requests.iter().filter(|(_, request)| request.count > 0).map(move |(&key, request)| {
            let reason = self.reason(app, request);
            let lacks_room = matches!(
                reason,
                Reason::PartitionFull { .. }
                    | Reason::Holding { .. }
                    | Reason::Behind
                    | Reason::Turn
            );
            // Others under the same cap may be preempted, but a share does not lift a cap.
            let shares_cap = matches!(reason, Reason::QueueCap { .. })
                && request
                    .hindrance
                    .as_deref()
                    .is_some_and(|why| !matches!(why, Hindrance::PastShare(_)));
            let is_noted = lacks_room || shares_cap || !request.plans.is_empty();
            let preemption = is_noted.then(|| self.preemption_note(app, request)).flatten();
            Wait { request: key, count: request.count, size: &request.size, reason, preemption }
        })
    }

    fn reason<'a>(&'a self, app: &'a App, request: &'a Request) -> Reason<'a> {
        let (lane, partition) = (request.partition.0, &self.partitions[request.partition]);
        if partition.size.is_zero() {
            return Reason::NoNodes { label: &partition.label };
        }
        if request.unheld() == 0 {
            return Reason::Holding { nodes: request.holds.len() + request.plans.len() };
        }
        if let Err(refused) = self.admit(app, &request.size, lane, Outlook::NOW) {
            return refused.reason;
        }
        let used = &self.queues[self.queues.root].accounts[request.partition].tally.used;
        let to_run = Need { free: &request.size, size: &request.size };
        match self.choose_node(app, request, &self.lanes[lane], false) {
            Err(NoNode::Waiting { offers }) => Reason::Locality { offers },
            Err(NoNode::NoneAllowed) if partition.index.find(to_run, |_| true).is_some() => {
                Reason::NoAllowedNode
            }
            Err(NoNode::TooLarge) if !self.has_node_for(request) => {
                Reason::LargerThanNodes { label: &partition.label }
            }
            Err(_) if !request.holds.is_empty() => Reason::Holding { nodes: request.holds.len() },
            Err(_) if !self.measure.fits(&(used + &request.size), &partition.size) => {
                Reason::PartitionFull { label: &partition.label, used, size: &partition.size }
            }
            Err(_) => Reason::Turn,
            // There is a node and the limits allow it, so only an earlier request can be in the way.
            Ok(_) => Reason::Behind,
        }
    }

    fn has_node_for(&self, request: &Request) -> bool {
        let mut nodes = self.nodes.values().filter(|node| node.slot.is_some());
        nodes.any(|node| {
            node.partition == request.partition && self.measure.fits(&request.size, &node.size)
        })
    }

    /// A sentence without its full stop.
    pub fn describe(&self, wait: &Wait<'_>) -> String {
        let (count, size) = (wait.count, self.measure.describe(wait.size));
        let what = if count == 1 { "container" } else { "containers" };
        let preemption =
            wait.preemption.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
        format!(
            "waiting for {count} {what} of {size}: {}{preemption}",
            wait.reason.describe(&self.measure)
        )
    }
}
