//! Tags and attributes changing, which may open a node to a request that waits with a constraint.

use heddle_model::{Attributes, Cardinality, Scope, Tag};

use super::Scheduler;
use crate::cluster::Cluster;
use crate::constraints::{Bearer, FilterKey};
use crate::demand::AppKey;
use crate::nodes::NodeKey;

impl Scheduler {
    pub fn set_attributes(&mut self, node: NodeKey, attributes: Attributes) {
        if self.cluster.nodes[node].attributes != attributes {
            self.cluster.nodes.set_attributes(node, attributes);
            self.offer_to_all_filters(node);
        }
    }

    /// Counts the tags of a container that has started (1) or ended (-1).
    pub(super) fn count_tags(&mut self, tags: &[Tag], app: AppKey, node: NodeKey, sign: i32) {
        self.cluster.tags.count(tags, app, &self.cluster.nodes[node], Bearer::Container, sign);
        for tag in tags {
            for filter in self.cluster.filters.counting(app, tag) {
                let nodes = match self.opened_scope(filter, tag, node, sign) {
                    None => Vec::new(),
                    Some(Scope::Node) => vec![node],
                    Some(Scope::Rack) => {
                        self.cluster.nodes.on_rack(&self.cluster.nodes[node].rack).collect()
                    }
                };
                nodes.into_iter().for_each(|node| self.offer_to_filter(filter, node));
            }
        }
    }

    /// The widest scope around `node` in which a count has just come within a bound of the filter's.
    fn opened_scope(
        &self,
        filter: FilterKey,
        tag: &Tag,
        node: NodeKey,
        sign: i32,
    ) -> Option<Scope> {
        let Cluster { filters, tags, nodes, apps, .. } = &self.cluster;
        let has_come_within = |wanted: &&Cardinality| {
            let bound = if sign > 0 { Some(wanted.least) } else { wanted.most };
            wanted.tags.is_empty()
                || bound
                    == Some(tags.running(wanted, tag, filters[filter].owner(), &nodes[node], apps))
        };
        let counting =
            filters[filter].constraint().cardinalities().filter(|wanted| wanted.counts(tag));
        counting.filter(has_come_within).map(|wanted| wanted.scope).max()
    }

    /// For a node that has joined, or whose attributes or rack have changed.
    pub(super) fn offer_to_all_filters(&mut self, node: NodeKey) {
        for filter in Vec::from_iter(self.cluster.filters.attentive()) {
            self.offer_to_filter(filter, node);
        }
    }

    /// If the node meets the filter, has its requests look at the node again.
    fn offer_to_filter(&mut self, filter: FilterKey, node: NodeKey) {
        if !self.cluster.filters[filter].allows(&self.cluster, &self.cluster.nodes[node]) {
            return;
        }
        self.cluster.nodes.count_as_gain(node);
        if self.cluster.filters.admit(filter, &self.cluster.nodes[node]) {
            Vec::from_iter(self.cluster.filters[filter].apps())
                .into_iter()
                .for_each(|app| self.note_new_demand(app));
        }
    }
}
