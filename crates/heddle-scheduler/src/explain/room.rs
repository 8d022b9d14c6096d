//! Remedies for a request that is within its limits, but finds no node.

use std::cmp::Reverse;

use heddle_model::{Obstacle, Remedy, RemedyKind, Resources};

use super::{Case, Sight, Viewer};
use crate::Access;
use crate::demand::{App, Request};
use crate::nodes::PartitionId;
use crate::placement::admission::Admission;
use crate::policy::Destination;
use crate::queues::Queue;
use crate::reason::partition as name_of;

/// What a NodeManager has unless it is told otherwise.
const USUAL_NODE: (i64, i64) = (8192, 8);
const MOST_NEW_NODES: u32 = 2000;

impl Case<'_, '_> {
    /// Nodes like those that there are, and enough for all that is asked for in the partition, as
    /// others may be served first.
    pub(super) fn add_nodes(self) -> Remedy {
        let (Case { cluster, request, .. }, id) = (self, self.request.partition);
        let usual = || Resources::new(USUAL_NODE.0, USUAL_NODE.1);
        let size = self.nearest_node_size().unwrap_or_else(usual).max_each(&request.size);
        let waiting = cluster.apps.iter().flat_map(App::waiting).map(|(_, other)| other);
        let nodes_for = |other: &Request| {
            let on_each = (1.0 / cluster.measure.times(&other.size, &size)).floor();
            // A constraint may keep the containers apart.
            f64::from(other.count) / if other.filter.is_some() { 1.0 } else { on_each.max(1.0) }
        };
        let count: f64 = waiting.filter(|other| other.partition == id).map(nodes_for).sum();
        Remedy {
            count: Some((count.ceil() as u32).clamp(1, MOST_NEW_NODES)),
            size: Some(size),
            label: Some(cluster.label(id).clone()),
            ..Remedy::of(RemedyKind::AddNodes)
        }
    }

    /// The declared leaf with the most unused guarantee, of those that the viewer could move it to.
    pub(super) fn move_elsewhere(self, viewer: &Viewer) -> Option<Remedy> {
        let (Case { cluster, app, request, .. }, id) = (self, self.request.partition);
        let (mover, access) = (viewer.mover()?, Access(cluster));
        let is_open = |leaf: &&Queue| {
            leaf.is_leaf
                && !leaf.dynamic
                && leaf.key != app.leaf
                && leaf.may_use(cluster.label(id))
                && request.size.fits_in(&leaf.settings.largest_container.value)
                && Destination::at(cluster, leaf)
                    .is_ok_and(|to| access.check_may_submit(&to, mover).is_ok())
        };
        let unused = |leaf: &&Queue| {
            let used = cluster.tally(leaf, id).used.memory;
            (cluster.guarantee(leaf, id).memory - used, cluster.cap(leaf, id).memory - used)
        };
        let leaf = cluster.queues.all().into_iter().filter(is_open).max_by_key(unused)?;
        Some(Remedy { queue: Some(leaf.path().clone()), ..Remedy::of(RemedyKind::Move) })
    }

    /// `None` if `room` would not take the smallest container, or has none of a resource it needs.
    pub(super) fn shrink_to(self, room: &Resources) -> Option<Remedy> {
        let (measure, asked) = (&self.cluster.measure, &self.request.size);
        let least = measure.round_down(room).min_each(asked);
        let size = Resources::from_fn(asked.width(), |i| {
            if i < measure.width() { least.get(i) } else { asked.get(i) }
        });
        let keeps_all = size.amounts().zip(asked.amounts()).all(|(new, old)| new > 0 || old == 0);
        (keeps_all && size != *asked && measure.fits_smallest(&size))
            .then(|| Remedy { size: Some(size), ..Remedy::of(RemedyKind::Shrink) })
    }

    /// The youngest other applications under `top` whose AMs, on one node, make room for a task.
    pub(super) fn end_masters(self, top: &Queue, viewer: &Viewer) -> Option<Remedy> {
        let (Case { cluster, app, request, .. }, id) = (self, self.request.partition);
        let under_cap =
            &Admission::now(cluster, id).room_under_cap(top) + &cluster.tally(top, id).reserved;
        let choices = cluster.nodes.healthy_in(id).filter(|node| node.live).filter_map(|node| {
            let mut masters =
                Vec::from_iter(cluster.containers_on(node.key).map(|c| &cluster.apps[c.app]));
            masters.retain(|other| {
                other.id != app.id
                    && cluster.queues.is_under(other.leaf, top)
                    && viewer.sees(other, Sight::Full)
            });
            masters.sort_by_key(|other| other.id);
            let (mut room, mut apps) =
                ((&node.size - &node.allocated).min_each(&under_cap), Vec::new());
            while !cluster.measure.fits(&request.size, &room) {
                let youngest = masters.pop()?;
                room += &youngest.master.size;
                apps.push(youngest.id);
            }
            Some(apps).filter(|apps| !apps.is_empty())
        });
        let apps = choices.min_by_key(|apps| (apps.len(), Reverse(apps[0])))?;
        Some(Remedy { apps, ..Remedy::of(RemedyKind::EndApps) })
    }

    /// Another partition that has the room, and why the request does not get it.
    pub(super) fn room_elsewhere(self) -> Option<Obstacle> {
        let (Case { cluster, app, request, .. }, leaf) = (self, self.cluster.leaf(self.app));
        let fits = |room: &Resources| cluster.measure.fits(&request.size, room);
        let free = |id: PartitionId| cluster.size(id) - &cluster.tally(cluster.root(), id).used;
        let is_open = |id: PartitionId| {
            cluster.full_cap(leaf, id).is_accessible && fits(cluster.cap(leaf, id))
        };
        let roomy =
            cluster.nodes.partition_ids().filter(|&id| id != request.partition && fits(&free(id)));
        let id = roomy.max_by_key(|&id| (is_open(id), free(id).memory))?;

        let (partition, own) = (cluster.nodes.partition(id), cluster.label(request.partition));
        let why = if !own.is_default() {
            &format!("it asks for label {own}")
        } else if partition.exclusive {
            "only requests with its label may run there"
        } else if cluster.may_not_borrow(app) {
            &format!(
                "an AM may use a non-exclusive partition only with {}",
                cluster.settings.masters_borrow.origin.key
            )
        } else {
            "it may use a non-exclusive partition only after a round of node heartbeats, and within its limits"
        };
        let (name, room) =
            (name_of(cluster, &partition.label), cluster.measure.describe(&free(id)));
        let mut obstacle =
            Obstacle::new("other_partition", format!("{name} has {room} free, but {why}"));
        if leaf.settings.default_label.as_ref() == Some(own) {
            obstacle.setting = cluster.policy.default_label_setting(cluster, leaf);
        }
        let relabel = Remedy::of(RemedyKind::Relabel);
        obstacle.remedies.extend(
            is_open(id).then(|| Remedy { label: Some(partition.label.clone()), ..relabel }),
        );
        Some(obstacle)
    }
}
