//! What a placement constraint has to do with a wait.

use super::Case;
use crate::Reason;
use crate::constraints::could_be_met;
use crate::demand::SizeKey;
use crate::nodes::{Census, Node};

impl<'a> Case<'a, '_> {
    /// The reason, if no node that is large enough meets the request's constraint.
    pub(super) fn unmet_constraint(self) -> Option<Reason<'a>> {
        let (Case { cluster, request, .. }, id) = (self, self.request.partition);
        let (filter, constraint, label) =
            (request.filter?, request.constraint()?, cluster.label(id));
        let is_large = |node: &&Node| cluster.measure.fits(&request.size, &node.size);
        if cluster.filters[filter]
            .allowed(cluster, id, 1)
            .iter()
            .any(|&key| is_large(&&cluster.nodes[key]))
        {
            return None;
        }
        let scan = || {
            let large = || cluster.nodes.healthy_in(id).filter(is_large);
            if large().any(|node| cluster.filters[filter].allows(cluster, node)) {
                None
            } else if large().any(|node| could_be_met(cluster, constraint, node)) {
                Some(Reason::UnmetConstraint { label, constraint })
            } else {
                Some(Reason::ImpossibleConstraint { label, constraint })
            }
        };
        let key = (filter, id, SizeKey::of(&request.size));
        self.inquiry.unmet.borrow_mut().entry(key).or_insert_with(scan).clone()
    }

    /// The census of the nodes that meet the request's constraint, if it has one.
    pub(super) fn constrained_census(self) -> Option<Census> {
        let Case { cluster, app, request, .. } = self;
        let (filter, id) = (request.filter?, request.partition);
        let count = || {
            let allowed = cluster.filters[filter].allowed(cluster, id, usize::MAX);
            let nodes = allowed.into_iter().map(|key| &cluster.nodes[key]);
            cluster.nodes.census_of(nodes.filter(|node| !app.blacklist.has(node)), &request.size)
        };
        let key = (app.key, filter, id, SizeKey::of(&request.size));
        Some(self.inquiry.censuses.borrow_mut().entry(key).or_insert_with(count).clone())
    }
}
