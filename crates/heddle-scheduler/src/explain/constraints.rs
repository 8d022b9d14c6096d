//! What a placement constraint has to do with a wait.

use heddle_model::{Constraint, Remedy, RemedyKind};

use super::Case;
use crate::Reason;
use crate::constraints::could_be_met;
use crate::demand::SizeKey;
use crate::nodes::Census;

impl<'a> Case<'a, '_> {
    /// The reason, if no node meets the request's constraint, whatever room there is.
    pub(super) fn unmet_constraint(self) -> Option<Reason<'a>> {
        let (Case { cluster, request, .. }, id) = (self, self.request.partition);
        let (filter, constraint, label) =
            (request.filter?, request.constraint()?, cluster.label(id));
        if !cluster.filters[filter].allowed(cluster, id, 1).is_empty() {
            return None;
        }
        let scan =
            || cluster.nodes.healthy_in(id).any(|node| could_be_met(cluster, constraint, node));
        let is_possible =
            *self.inquiry.possible.borrow_mut().entry((filter, id)).or_insert_with(scan);
        Some(if is_possible {
            Reason::UnmetConstraint { label, constraint }
        } else {
            Reason::ImpossibleConstraint { label, constraint }
        })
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

    pub(super) fn constraint_remedies(
        self,
        reason: &Reason,
        constraint: &Constraint,
    ) -> Vec<Option<Remedy>> {
        let names_attributes = constraint
            .conditions()
            .iter()
            .any(|condition| matches!(condition, Constraint::Attribute { .. }));
        let other = |text| Remedy::new(RemedyKind::Other, text);
        vec![
            names_attributes.then(|| other("give more nodes the attributes that it asks for; `yarn nodeattributes -list` shows what there is")),
            matches!(reason, Reason::ConstrainedNodesFull { .. }).then(|| Remedy::new(RemedyKind::Wait, "wait for containers on those nodes to end")),
            Some(Remedy::new(RemedyKind::Relax, "ask without that constraint, or with a looser one")),
        ]
    }
}
