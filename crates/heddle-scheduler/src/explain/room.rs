//! Remedies for a request that is within its limits, but finds no node.

use heddle_model::settings::{CAPACITY_PREFIX, FAIR_PREFIX};
use heddle_model::{Obstacle, Remedy, RemedyKind, Resources, SettingChange};

use super::{Sight, Viewer};
use crate::Scheduler;
use crate::reason::partition as name_of;
use crate::state::{App, PartitionId, QueueKey, Request};

impl Scheduler {
    /// Enough for all that is asked for in the partition, as others may be served first.
    pub(crate) fn add_nodes(&self, request: &Request) -> Remedy {
        let label = &self.partitions[request.partition].label;
        let size = Self::demand_of(self.apps.values(), request.partition).max_each(&request.size);
        let text = format!(
            "add nodes to {}, each with at least {}; all that waits there takes {}",
            name_of(label),
            self.measure.describe(&request.size),
            self.measure.describe(&size),
        );
        Remedy {
            size: Some(size),
            label: Some(label.clone()),
            ..Remedy::new(RemedyKind::AddNodes, text)
        }
    }

    /// `None` if `room` would not take the smallest container, or has none of a resource it needs.
    pub(super) fn shrink_to(&self, request: &Request, room: &Resources) -> Option<Remedy> {
        let room = self.measure.round_down(room);
        let counts = |i: usize| i < self.measure.width();
        let part =
            |i| if counts(i) { room.get(i).min(request.size.get(i)) } else { request.size.get(i) };
        let size = Resources::from_fn(request.size.width(), part);
        let keeps_all =
            size.amounts().zip(request.size.amounts()).all(|(new, old)| new > 0 || old == 0);
        (keeps_all && size != request.size && self.measure.fits(&self.measure.step, &size)).then(
            || {
                let text =
                    format!("ask for containers of at most {}", self.measure.describe(&size));
                Remedy { size: Some(size), ..Remedy::new(RemedyKind::Shrink, text) }
            },
        )
    }

    /// Enough containers for each heartbeat that `nodes` nodes serve the application in one.
    pub(super) fn quicken(&self, app: &App, nodes: usize) -> Vec<SettingChange> {
        let allowance = self.settings.assignments_per_heartbeat;
        let least = u64::from(allowance.containers.min(allowance.off_switch)) + 1;
        let each = app.pending.div_ceil(nodes.max(1) as u64).min(i32::MAX as u64);
        let (prefix, changes) = match self.fair() {
            Some(fair) => {
                let each = if fair.dynamic_max_assign { each } else { each.max(least) };
                (
                    FAIR_PREFIX.to_owned(),
                    [
                        ("assignmultiple", "true".to_owned(), allowance.containers == 1),
                        (
                            "dynamic.max.assign",
                            "false".to_owned(),
                            allowance.containers == 1 || fair.dynamic_max_assign,
                        ),
                        ("max.assign", each.to_string(), true),
                    ],
                )
            }
            None => {
                let each = each.max(least);
                (
                    format!("{CAPACITY_PREFIX}per-node-heartbeat."),
                    [
                        (
                            "multiple-assignments-enabled",
                            "true".to_owned(),
                            allowance.containers == 1,
                        ),
                        (
                            "maximum-offswitch-assignments",
                            each.to_string(),
                            each > allowance.off_switch.into(),
                        ),
                        (
                            "maximum-container-assignments",
                            each.to_string(),
                            each > allowance.containers.into(),
                        ),
                    ],
                )
            }
        };
        let needed = changes.into_iter().filter(|(_, _, is_needed)| *is_needed);
        needed.map(|(name, value, _)| self.change(&format!("{prefix}{name}"), value)).collect()
    }

    /// The key that limits the containers of one heartbeat.
    pub(super) fn pace_key(&self) -> String {
        let allowance = self.settings.assignments_per_heartbeat;
        let name = match self.fair() {
            Some(fair) if fair.dynamic_max_assign => {
                return format!("{FAIR_PREFIX}dynamic.max.assign");
            }
            Some(_) if allowance.containers == 1 => return format!("{FAIR_PREFIX}assignmultiple"),
            Some(_) => return format!("{FAIR_PREFIX}max.assign"),
            None if allowance.off_switch <= allowance.containers => "maximum-offswitch-assignments",
            None if allowance.containers == 1 => "multiple-assignments-enabled",
            None => "maximum-container-assignments",
        };
        format!("{CAPACITY_PREFIX}per-node-heartbeat.{name}")
    }

    /// The keys of the wait for a host and for a rack.
    pub(super) fn locality_keys(&self) -> [String; 2] {
        let is_set =
            |name: &str| self.settings.places.contains_key(&*format!("{FAIR_PREFIX}{name}"));
        let (prefix, names) = match self.fair() {
            None => (CAPACITY_PREFIX, ["node-locality-delay", "rack-locality-additional-delay"]),
            Some(_)
                if is_set("continuous-scheduling-enabled") && is_set("locality-delay-node-ms") =>
            {
                (FAIR_PREFIX, ["locality-delay-node-ms", "locality-delay-rack-ms"])
            }
            Some(_) => (FAIR_PREFIX, ["locality.threshold.node", "locality.threshold.rack"]),
        };
        names.map(|name| format!("{prefix}{name}"))
    }

    /// The youngest other applications under `top` whose AMs, on one node, make room for a task.
    pub(super) fn end_masters(
        &self,
        app: &App,
        request: &Request,
        top: QueueKey,
        viewer: &Viewer,
    ) -> Option<Remedy> {
        let queue = &self.queues[top];
        let under_cap = self.room_under_cap(queue, &self.lanes[request.partition.0]);
        let under_cap = &under_cap + &queue.accounts[request.partition].tally.held;
        let nodes = self
            .nodes
            .iter()
            .filter(|(_, node)| node.partition == request.partition && node.is_usable());
        let choices = nodes.filter_map(|(key, node)| {
            let masters = self
                .containers_at(key)
                .map(|container| &self.apps[container.app])
                .filter(|other| {
                    other.id != app.id
                        && self.queues.is_under(other.leaf, queue)
                        && viewer.sees(other, Sight::Full)
                });
            let mut masters: Vec<&App> = masters.collect();
            masters.sort_by_key(|other| other.id);
            let mut room = (&node.size - &node.allocated).min_each(&under_cap);
            let mut apps = Vec::new();
            while !self.measure.fits(&request.size, &room) {
                let youngest = masters.pop()?;
                room += &youngest.master_size;
                apps.push(youngest.id);
            }
            Some(apps).filter(|apps| !apps.is_empty())
        });
        let apps = choices.min_by_key(|apps| (apps.len(), std::cmp::Reverse(apps[0])))?;
        let ids: Vec<String> = apps.iter().map(ToString::to_string).collect();
        let text = format!(
            "end {}, and lower the share for AMs so that this does not recur",
            ids.join(", ")
        );
        Some(Remedy { apps, ..Remedy::new(RemedyKind::EndApps, text) })
    }

    /// Another partition that has the room, and why the request does not get it.
    pub(super) fn room_elsewhere(&self, app: &App, request: &Request) -> Option<Obstacle> {
        let (root, leaf) = (&self.queues[self.queues.root], &self.queues[app.leaf]);
        let free = |id: PartitionId| &self.partitions[id].size - &root.accounts[id].tally.used;
        let is_open = |id: PartitionId| {
            self.is_accessible(leaf, id) && self.measure.fits(&request.size, self.cap(leaf, id))
        };
        let others = self.partition_ids().filter(|&id| id != request.partition);
        let roomy = others.filter(|&id| self.measure.fits(&request.size, &free(id)));
        let id = roomy.max_by_key(|&id| (is_open(id), free(id).memory))?;
        let (partition, own) = (&self.partitions[id], &self.partitions[request.partition].label);
        let why = match () {
            () if !own.is_default() => format!("it asks for label {own}"),
            () if partition.exclusive => "that is exclusive to requests with its label".to_owned(),
            () if app.needs_master => "an AM never borrows a shared partition".to_owned(),
            () => "it borrows there only after a round of heartbeats, and within its limits"
                .to_owned(),
        };
        let (name, room) = (name_of(&partition.label), self.measure.describe(&free(id)));
        let mut obstacle =
            Obstacle::new("other_partition", format!("{name} has {room} free, but {why}"));
        if leaf.settings.default_label.as_ref() == Some(own) {
            obstacle.setting = Some(self.queue_key(leaf, "default-node-label-expression"));
        }
        obstacle.remedies.extend(is_open(id).then(|| Remedy {
            label: Some(partition.label.clone()),
            ..Remedy::new(RemedyKind::Relabel, format!("ask for {name} instead"))
        }));
        Some(obstacle)
    }
}
