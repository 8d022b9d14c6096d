//! A copy of the queues, from which a reply describes one queue at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{QueueDetail, QueuePath, QueueReport, ResourceTypes, Resources};

use crate::response_body::{ResponseBody, rows};

pub struct QueueTree {
    pub root: QueueReport,
    pub details: BTreeMap<QueuePath, QueueDetail>,
    pub cluster: Resources,
    pub types: ResourceTypes,
}

/// The way from the root to a queue: at each level, its place among the children.
pub type Route = [usize];

impl QueueTree {
    pub fn at(&self, route: &Route) -> &QueueReport {
        route.iter().fold(&self.root, |queue, &place| &queue.children[place])
    }

    /// The children at `places` below `parent`, each described only while it is written.
    pub fn children(
        self: &Arc<Self>,
        parent: &Route,
        places: Vec<usize>,
        describe: fn(&Arc<QueueTree>, &Route) -> ResponseBody,
    ) -> ResponseBody {
        let (tree, parent) = (self.clone(), parent.to_vec());
        rows(places.len(), move |n| describe(&tree, &[&parent[..], &[places[n]]].concat()))
    }
}
