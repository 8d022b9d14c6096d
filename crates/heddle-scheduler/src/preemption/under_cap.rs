//! The containers under one cap, in the order in which they would be taken to lift it.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::victims::{Kind, Victims};
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::{App, AppKey};

/// The list lasts for one turn. An application's containers are read only when the list has come
/// to them, so a plan costs about as much as the victims that it needs.
#[derive(Default)]
pub(super) struct UnderCap {
    read: VecDeque<ContainerKey>,
    /// The kinds of container and the applications still to be read, the next one last.
    unread: Vec<(Kind, AppKey)>,
}

impl UnderCap {
    pub fn new<'a>(cluster: &Cluster, apps: impl Iterator<Item = &'a App>) -> UnderCap {
        // Without labels, no container borrows a partition.
        let has_labels = cluster.nodes.partition_ids().len() > 1;
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.is_at_home || has_labels);
        let mut unread =
            Vec::from_iter(apps.flat_map(|app| kinds.clone().map(|kind| (kind, app.key))));
        unread.sort_by_key(|&(kind, app)| (Reverse(kind), cluster.apps[app].rank()));
        UnderCap { read: VecDeque::new(), unread }
    }

    /// The container at a place in the list. Asking for the first drops those at the front that
    /// this turn's plans have put out of reach.
    pub fn get(&mut self, victims: Victims<'_>, place: usize) -> Option<ContainerKey> {
        let Victims { cluster, shares, .. } = victims;
        let is_out_of_reach = |key: ContainerKey| {
            let container = &cluster.containers[key];
            container.marked_by.is_some()
                || !shares.may_lose(cluster, &cluster.apps[container.app], &container.size)
        };
        loop {
            match self.read.get(place) {
                Some(&first) if place == 0 && is_out_of_reach(first) => _ = self.read.pop_front(),
                Some(&victim) => return Some(victim),
                None => self.read_next(victims)?,
            }
        }
    }

    fn read_next(&mut self, victims: Victims<'_>) -> Option<()> {
        let (Victims { cluster, shares, claim }, (kind, app)) = (victims, self.unread.pop()?);
        if shares.may_lose(cluster, &cluster.apps[app], &cluster.measure.minimum) {
            let mut keys = Vec::from_iter(cluster.containers.of_app(app).filter(|&key| {
                let container = &cluster.containers[key];
                cluster.nodes[container.node].partition == claim.partition
                    && Kind::of(cluster, container) == kind
            }));
            victims.sort(&mut keys);
            self.read.extend(keys);
        }
        Some(())
    }
}
