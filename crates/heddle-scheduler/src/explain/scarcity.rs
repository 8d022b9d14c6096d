//! Which resource a request is short of.

use heddle_model::Resources;

use super::{Case, Inquiry};
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::SizeKey;
use crate::nodes::PartitionId;

impl Case<'_, '_> {
    /// The number of the resource type, for a reason that is a lack of room.
    pub(super) fn scarce(self, reason: &Reason) -> Option<usize> {
        let Case { cluster, request, .. } = self;
        let room = match reason {
            Reason::PartitionFull { .. } => return Some(0),
            Reason::Exhausted { resource, .. } => return Some(*resource),
            Reason::QueueCap { used, cap, .. } => *cap - *used,
            Reason::AmShare { used, limit, .. } => limit - *used,
            Reason::Fragmented { nearest, .. } => nearest.clone(),
            Reason::LargerThanNodes { .. } => self.nearest_node_size()?,
            Reason::Behind => return self.inquiry.scarce_ahead(self),
            _ => return None,
        };
        (0..cluster.measure.width()).find(|&i| request.size.get(i) > room.get(i).max(0))
    }

    /// The size of the node that comes nearest to holding the request, if the partition has a node.
    pub(super) fn nearest_node_size(self) -> Option<Resources> {
        self.cluster.nodes.nearest_size(self.request.partition, &self.request.size)
    }
}

impl<'a> Inquiry<'a> {
    /// What the request that `case` is behind lacks. All of a leaf's requests of one size are behind
    /// the same, so a listing looks for it once.
    fn scarce_ahead(&self, case: Case<'a, '_>) -> Option<usize> {
        let key = (case.app.leaf, case.request.partition, SizeKey::of(&case.request.size));
        if let Some(&known) = self.scarce_ahead.borrow().get(&key) {
            return known;
        }
        let scarce = case.blocker().and_then(|(blocker, reason)| {
            let reason = if matches!(reason, Reason::PartitionFull { .. }) {
                blocker.no_node()?
            } else {
                reason
            };
            (reason != Reason::Behind).then(|| blocker.scarce(&reason))?
        });
        self.scarce_ahead.borrow_mut().insert(key, scarce);
        scarce
    }

    /// A reason's words, with the scarce resource where they would leave it open.
    pub(super) fn words_of(&self, reason: &Reason, scarce: Option<usize>) -> String {
        let (measure, text) = (&self.cluster.measure, reason.describe(self.cluster, scarce));
        let Some((index, name)) = scarce.map(|i| (i, measure.types.plain_name(i))) else {
            return text;
        };
        match reason {
            Reason::LargerThanNodes { .. } => {
                format!(
                    "{text} in {name}, which each node sets with {}",
                    measure.types.node_key(index)
                )
            }
            Reason::Behind => format!("{text}, for lack of {name}"),
            _ => text,
        }
    }
}

impl Cluster {
    /// Whether all of a resource in the default partition is in use.
    pub(crate) fn is_out_of(&self, index: usize) -> bool {
        let id = PartitionId::DEFAULT;
        self.tally(self.root(), id).allocated().get(index) >= self.size(id).get(index)
    }
}
