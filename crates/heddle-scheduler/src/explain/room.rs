//! Remedies for a request that is within its limits, but finds no node.

use std::cmp::Reverse;
use std::fmt::Display;

use heddle_model::{Obstacle, Remedy, RemedyKind, Resources};

use super::{Case, Sight, Viewer, demand_of};
use crate::nodes::PartitionId;
use crate::placement::admission::Admission;
use crate::queues::Queue;
use crate::reason::partition as name_of;

pub(super) fn list(items: &[impl Display]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(", ")
}

impl Case<'_, '_> {
    /// Enough for all that is asked for in the partition, as others may be served first.
    pub(super) fn add_nodes(self) -> Remedy {
        let (Case { cluster, request, .. }, label) =
            (self, self.cluster.label(self.request.partition));
        let size = demand_of(cluster.apps.iter(), request.partition).max_each(&request.size);
        let text = format!(
            "add nodes to {}, each with at least {}; all that waits there takes {}",
            name_of(label),
            cluster.measure.describe(&request.size),
            cluster.measure.describe(&size),
        );
        Remedy {
            size: Some(size),
            label: Some(label.clone()),
            ..Remedy::new(RemedyKind::AddNodes, text)
        }
    }

    /// `None` if `room` would not take the smallest container, or has none of a resource it needs.
    pub(super) fn shrink_to(self, room: &Resources) -> Option<Remedy> {
        let (measure, asked) = (&self.cluster.measure, &self.request.size);
        let least = measure.round_down(room).min_each(asked);
        let size = Resources::from_fn(asked.width(), |i| {
            if i < measure.width() { least.get(i) } else { asked.get(i) }
        });
        let keeps_all = size.amounts().zip(asked.amounts()).all(|(new, old)| new > 0 || old == 0);
        (keeps_all && size != *asked && measure.fits_smallest(&size)).then(|| {
            let text = format!("ask for containers of at most {}", measure.describe(&size));
            Remedy { size: Some(size), ..Remedy::new(RemedyKind::Shrink, text) }
        })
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
        let text =
            format!("end {}, and lower the share for AMs so that this does not recur", list(&apps));
        Some(Remedy { apps, ..Remedy::new(RemedyKind::EndApps, text) })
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
            "that is exclusive to requests with its label"
        } else if cluster.may_not_borrow(app) {
            &format!(
                "an AM borrows a shared partition only with {}",
                cluster.settings.masters_borrow.origin.key
            )
        } else {
            "it borrows there only after a round of heartbeats, and within its limits"
        };
        let (name, room) = (name_of(&partition.label), cluster.measure.describe(&free(id)));
        let mut obstacle =
            Obstacle::new("other_partition", format!("{name} has {room} free, but {why}"));
        if leaf.settings.default_label.as_ref() == Some(own) {
            obstacle.setting = cluster.policy.default_label_setting(cluster, leaf);
        }
        let relabel = Remedy::new(RemedyKind::Relabel, format!("ask for {name} instead"));
        obstacle.remedies.extend(
            is_open(id).then(|| Remedy { label: Some(partition.label.clone()), ..relabel }),
        );
        Some(obstacle)
    }
}
