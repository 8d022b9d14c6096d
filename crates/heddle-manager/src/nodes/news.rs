//! Which nodes became unusable or usable again, and in what order. Each AM reads on from where it
//! stopped, so a change costs the same however many AMs there are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{Moment, NodeId, NodeReport};

/// For this long one report serves all AMs. A change of its state ends that at once.
const REPORT_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct NodeNews {
    latest: u64,
    in_order: BTreeMap<u64, Item>,
    by_node: BTreeMap<NodeId, u64>,
}

#[derive(Clone)]
struct Item {
    node: NodeId,
    /// The report that AMs are given, with the moment at which it was made.
    report: Option<(Moment, Arc<NodeReport>)>,
}

impl NodeNews {
    /// The number of the latest change.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    pub fn publish(&mut self, node: &NodeId) {
        self.forget(node);
        self.latest += 1;
        self.in_order.insert(self.latest, Item { node: node.clone(), report: None });
        self.by_node.insert(node.clone(), self.latest);
    }

    pub fn forget(&mut self, node: &NodeId) {
        if let Some(number) = self.by_node.remove(node) {
            self.in_order.remove(&number);
        }
    }

    /// The reports of the nodes that have changed since change number `read`.
    pub fn after(
        &mut self,
        read: u64,
        now: Moment,
        report_of: impl Fn(&NodeId) -> Option<NodeReport>,
    ) -> Vec<Arc<NodeReport>> {
        let reports =
            self.in_order.range_mut(read + 1..).filter_map(|(_, Item { node, report })| {
                if report.as_ref().is_none_or(|(made, _)| now >= *made + REPORT_LIFE) {
                    *report = report_of(node).map(|new| (now, Arc::new(new)));
                }
                report.as_ref().map(|(_, report)| report.clone())
            });
        reports.collect()
    }
}
