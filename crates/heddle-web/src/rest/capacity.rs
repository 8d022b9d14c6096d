//! The Capacity Scheduler's queues.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::settings::{AppOrder, AutoCreateKind, ChildOrder, Part, QueueSettings, Share};
use heddle_model::*;

use super::amounts::{resources, usages};
use super::queue_tree::{QueueTree, Route};
use crate::response_body::{ResponseBody, list, object};

pub fn describe(tree: &Arc<QueueTree>) -> ResponseBody {
    let tree = Tree(tree);
    let whole = object! { "queueCapacityVectorInfo": tree.vector(&Share::percent(100.0)) };
    ResponseBody::of_type("capacityScheduler").and(tree.common(&[])).and(whole)
}

struct Tree<'a>(&'a Arc<QueueTree>);

fn percent(fraction: f32) -> f32 {
    fraction * 100.0
}

/// Hadoop's weight for none is -1. Weights are shown as parts of the siblings' sum too.
fn weights(share: Option<&Share>, capacity: f32) -> ResponseBody {
    match share {
        Some(&Share::Uniform(Part::Weight(weight))) => {
            object! { "weight": weight, "normalizedWeight": capacity }
        }
        _ => object! { "weight": -1f32, "normalizedWeight": 0f32 },
    }
}

fn mode(share: &Share, types: usize) -> &'static str {
    let name = |index| match share.part(index) {
        Part::Percent(_) => "percentage",
        Part::Weight(_) => "weight",
        Part::Absolute(_) => "absolute",
    };
    if (1..types).all(|index| name(index) == name(0)) { name(0) } else { "mixed" }
}

fn acls(settings: &QueueSettings) -> ResponseBody {
    let priorities = settings
        .leaf
        .priority_acls
        .value
        .iter()
        .map(|entry| format!("[{} max_priority={}]", entry.who, entry.max_priority));
    let priorities = Some(priorities.collect::<String>()).filter(|text| !text.is_empty());
    let all = [
        ("ADMINISTER_QUEUE", settings.administer_acl.value.to_string()),
        ("APPLICATION_MAX_PRIORITY", priorities.unwrap_or("*".to_owned())),
        ("SUBMIT_APP", settings.submit_acl.value.to_string()),
    ];
    object! { "queueAcl": list(all.map(|(kind, acl)| object! { "accessType": kind, "accessControlList": acl })) }
}

impl Tree<'_> {
    fn show(&self, amounts: &Resources) -> ResponseBody {
        resources(amounts, &self.0.types)
    }

    /// What the root has too.
    fn common(&self, route: &Route) -> ResponseBody {
        let queue = self.0.at(route);
        let (detail, main) = (&self.0.details[&queue.path], &queue.partitions[0]);
        let settings = &detail.settings;
        let share = &settings.partitions[""].capacity.value;
        let mode = mode(share, self.0.types.all().len());
        let parent = queue.path.parent().map(|parent| &self.0.details[&parent].settings);
        let kind = |settings: &QueueSettings| settings.auto_create.as_ref().map(|auto| auto.kind);
        // Leaves come first, as in Hadoop.
        let mut places = Vec::from_iter(0..queue.children.len());
        places.sort_by_key(|&place| !queue.children[place].is_leaf);
        let children = self.0.children(route, places, |tree, child| Tree(tree).queue(child));
        let capacities =
            self.partitions(queue).map(|(_, partition)| self.capacities(queue, partition));
        object! {
            "queuePath": &queue.path,
            "queueName": queue.path.name(),
            "capacity": percent(main.capacity),
            "usedCapacity": percent(main.used_capacity),
            "maxCapacity": percent(main.maximum_capacity),
            "maxParallelApps": queue.max_parallel_apps.unwrap_or(i32::MAX.unsigned_abs()),
            "isAbsoluteResource": mode == "absolute",
            "queues": (!queue.is_leaf).then(|| object! { "queue": children }),
            "capacities": object! { "queueCapacitiesByPartition": list(capacities) },
            "maximumAllocation": self.show(&queue.largest_container),
            "queueAcls": acls(settings),
            "queuePriority": settings.priority,
            "orderingPolicyInfo": match (queue.is_leaf, settings.leaf.app_order, settings.child_order) {
                (true, AppOrder::Fifo, _) => "fifo",
                (true, AppOrder::Fair { .. }, _) => "fair",
                (false, _, ChildOrder::Utilization) => "utilization",
                (false, _, ChildOrder::PriorityUtilization) => "priority-utilization",
            },
            "mode": mode,
            "queueType": if queue.is_leaf { "leaf" } else { "parent" },
            "creationMethod": match parent.and_then(kind) {
                _ if !detail.is_dynamic => "static",
                Some(AutoCreateKind::Managed { .. }) => "dynamicLegacy",
                _ => "dynamicFlexible",
            },
            "autoCreationEligibility": match kind(settings) {
                None => "off",
                Some(AutoCreateKind::Managed { .. }) => "legacy",
                Some(AutoCreateKind::Flexible { .. }) => "flexible",
            },
            "autoQueueTemplateProperties": object! {},
            "autoQueueParentTemplateProperties": object! {},
            "autoQueueLeafTemplateProperties": object! {},
        }
        .and(weights(Some(share), main.capacity))
    }

    /// Returns the partitions that a queue has settings for or uses, each with its place in the
    /// report.
    fn partitions<'q>(
        &self,
        queue: &'q QueueReport,
    ) -> impl Iterator<Item = (usize, &'q QueuePartitionReport)> {
        let configured = &self.0.details[&queue.path].settings.partitions;
        queue.partitions.iter().enumerate().filter(|(_, partition)| {
            configured.contains_key(&partition.label) || partition.usage != Usage::default()
        })
    }

    fn vector(&self, share: &Share) -> ResponseBody {
        let parts = self.0.types.all().iter().enumerate().map(|(index, kind)| {
            let value = match share.part(index) {
                Part::Percent(percent) => format!("{percent:?}%"),
                Part::Weight(weight) => format!("{weight:?}w"),
                Part::Absolute(amount) => format!("{amount}.0"),
            };
            (&kind.name, value)
        });
        let text: Vec<String> =
            parts.clone().map(|(name, value)| format!("{name}={value}")).collect();
        object! {
            "configuredCapacityVector": format!("[{}]", text.join(",")),
            "capacityVectorEntries": list(parts.map(|(name, value)| object! { "resourceName": name, "resourceValue": value })),
        }
    }

    /// How much of the whole partition a queue uses.
    fn absolute_use(&self, partition: &QueuePartitionReport) -> f32 {
        let whole = self.0.root.partitions.iter().find(|whole| whole.label == partition.label);
        let used = (&partition.usage.allocated + &partition.usage.reserved).memory as f32;
        match whole.map_or(0, |whole| whole.guarantee.memory) {
            _ if partition.absolute_capacity > 0.0 => {
                partition.used_capacity * partition.absolute_capacity
            }
            0 => 0.0,
            size => used / size as f32,
        }
    }

    fn capacities(&self, queue: &QueueReport, partition: &QueuePartitionReport) -> ResponseBody {
        let settings = self.0.details[&queue.path].settings.partitions.get(&partition.label);
        let (whole, nothing) = (Share::percent(100.0), Share::percent(0.0));
        let share = if queue.path == self.0.root.path {
            Some(&whole)
        } else {
            settings.map(|settings| &settings.capacity.value)
        };
        let stated = |share: Option<&Share>| {
            let amount = |index| match share.map(|share| share.part(index)) {
                Some(Part::Absolute(amount)) => amount,
                _ => 0,
            };
            self.show(&Resources::from_fn(self.0.types.all().len(), amount))
        };
        object! {
            "partitionName": &partition.label,
            "queueCapacityVectorInfo": self.vector(share.unwrap_or(&nothing)),
            "capacity": percent(partition.capacity),
            "usedCapacity": percent(partition.used_capacity),
            "maxCapacity": percent(partition.maximum_capacity),
            "absoluteCapacity": percent(partition.absolute_capacity),
            "absoluteUsedCapacity": percent(self.absolute_use(partition)),
            "absoluteMaxCapacity": percent(partition.absolute_maximum_capacity),
            "maxAMLimitPercentage": if queue.is_leaf { percent(partition.am_fraction) } else { 0.0 },
            "configuredMinResource": stated(share),
            "configuredMaxResource": stated(settings.map(|settings| &settings.maximum.value)),
            "effectiveMinResource": self.show(&partition.guarantee),
            "effectiveMaxResource": self.show(&partition.cap),
        }
        .and(weights(share, partition.capacity))
    }

    fn queue(&self, route: &Route) -> ResponseBody {
        let queue = self.0.at(route);
        let (detail, main) = (&self.0.details[&queue.path], &queue.partitions[0]);
        let usage = |(place, partition): (usize, &QueuePartitionReport)| {
            let masters = Some(&detail.masters[place]).filter(|_| queue.is_leaf);
            object! {
                "partitionName": &partition.label,
                "used": self.show(&(&partition.usage.allocated + &partition.usage.reserved)),
                "reserved": self.show(&partition.usage.reserved),
                "pending": self.show(&partition.pending),
                "amUsed": masters.map(|masters| self.show(&masters.used)),
                "amLimit": masters.map(|masters| self.show(&masters.limit)),
                "userAmLimit": masters.map(|masters| self.show(&masters.user_limit)),
            }
        };
        let kind = detail.settings.auto_create.as_ref().map(|auto| auto.kind);
        let head = if queue.is_leaf {
            ResponseBody::of_type("capacitySchedulerLeafQueueInfo")
        } else {
            object! {}
        };
        let below_root = object! {
            "absoluteCapacity": percent(main.absolute_capacity),
            "absoluteMaxCapacity": percent(main.absolute_maximum_capacity),
            "absoluteUsedCapacity": percent(self.absolute_use(main)),
            "numApplications": queue.running_apps + queue.waiting_apps,
            "state": queue.state,
            "resourcesUsed": self.show(&(&main.usage.allocated + &main.usage.reserved)),
            "hideReservationQueues": false,
            "nodeLabels": queue.accessible_labels.as_ref().map_or(list(["*"]), list),
            "allocatedContainers": main.usage.containers,
            "reservedContainers": main.usage.reservations,
            "pendingContainers": main.pending_containers,
            "resources": object! { "resourceUsagesByPartition": list(self.partitions(queue).map(usage)) },
            "minEffectiveCapacity": self.show(&main.guarantee),
            "maxEffectiveCapacity": self.show(&main.cap),
            "autoCreateChildQueueEnabled": matches!(kind, Some(AutoCreateKind::Managed { .. })),
            "leafQueueTemplate": object! {},
        };
        head.and(self.common(route))
            .and(below_root)
            .and(queue.is_leaf.then(|| self.leaf(queue, detail)))
    }

    fn leaf(&self, queue: &QueueReport, detail: &QueueDetail) -> ResponseBody {
        let (settings, masters) = (&detail.settings.leaf, &detail.masters[0]);
        let seconds = |lifetime: Option<Duration>| {
            lifetime.map_or(-1, |lifetime| lifetime.as_secs().cast_signed())
        };
        let containers = queue.partitions.iter().map(|p| p.usage.containers + p.usage.reservations);
        let users = detail.users.iter().map(|user| self.user(queue, detail, user));
        object! {
            "numActiveApplications": detail.active_apps,
            "numPendingApplications": detail.inactive_apps,
            "numContainers": containers.sum::<u64>(),
            "maxApplications": detail.max_apps,
            "maxApplicationsPerUser": detail.max_apps_per_user,
            "userLimit": settings.minimum_user_percent.value,
            "users": object! { "user": list(users) },
            "userLimitFactor": settings.user_limit_factor.value.unwrap_or(-1.0),
            "configuredMaxAMResourceLimit": queue.partitions[0].am_fraction,
            "AMResourceLimit": self.show(&masters.limit),
            "usedAMResource": self.show(&masters.used),
            "userAMResourceLimit": self.show(&masters.user_limit),
            "preemptionDisabled": !queue.preemptable,
            "intraQueuePreemptionDisabled": !queue.preempts_within,
            "defaultNodeLabelExpression": queue.default_label.as_ref(),
            "defaultPriority": settings.default_priority,
            "isAutoCreatedLeafQueue": detail.is_dynamic,
            "maxApplicationLifetime": seconds(settings.max_lifetime),
            "defaultApplicationLifetime": seconds(settings.default_lifetime.or(settings.max_lifetime)),
        }
    }

    fn user(&self, queue: &QueueReport, detail: &QueueDetail, user: &UserReport) -> ResponseBody {
        let used = user
            .partitions
            .iter()
            .fold(Resources::default(), |sum, p| &(&sum + &p.allocated) + &p.reserved);
        let limit = |usage: &PartitionUsage| {
            let mut shares = queue.partitions.iter().zip(&detail.masters);
            let share = shares.find(|(partition, _)| partition.label == usage.label);
            share.map(|(_, masters)| masters.user_limit.clone()).unwrap_or_default()
        };
        object! {
            "username": &user.name,
            "resourcesUsed": self.show(&used),
            "numPendingApplications": user.inactive_apps,
            "numActiveApplications": user.active_apps,
            "AMResourceUsed": self.show(&user.partitions[0].masters),
            "userResourceLimit": self.show(&user.limit),
            "resources": usages(&user.partitions, limit, &self.0.types),
            "userWeight": user.weight,
            "isActive": user.is_active,
        }
    }
}
