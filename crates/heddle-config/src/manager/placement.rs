//! The settings of either scheduler that say where containers go.

use heddle_model::settings::{
    AssignmentsPerHeartbeat, CAPACITY_PREFIX, ConstraintHandler, LabelSource, NodeOrder,
    SchedulerSettings,
};
use heddle_model::{Label, Setting};

use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

const NODE_ORDER: &str = "heddle.scheduler.node-order";
/// Hadoop's key, and then Amazon EMR's.
const MASTER_LABEL: [&str; 2] = [
    "yarn.resourcemanager.node-labels.am.default-node-label-expression",
    "yarn.node-labels.am.default-node-label-expression",
];
const POLICY_PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.";
const LEAST_USED: &str = "ResourceUsageMultiNodeLookupPolicy";
/// Cloudera's class.
const BIN_PACKING: &str = "BinPackingMultiNodeLookupPolicy";

/// Completes `settings`, which its scheduler's own keys have been read into.
pub(super) fn read(reader: &Reader, settings: &mut SchedulerSettings, labels: LabelSource) {
    settings.constraint_handler = constraint_handler(reader, &settings.constraint_handler);
    settings.masters_borrow = reader.switch(&settings.masters_borrow.origin.key.text(), false);
    settings.master_label = master_label(reader, labels);
    if let Some(list) = reader.text("yarn.node-labels.exclusive-enforced-partitions") {
        settings.enforced_partitions =
            java::list(&list.value).into_iter().map(Label::from).collect();
    }

    let of_hadoop = settings.fair.is_none().then(|| multi_node_order(reader)).flatten();
    let parse = |text: &str| match &*java::trim(text).to_ascii_lowercase() {
        "spread" => Some(NodeOrder::Spread),
        "least-used" => Some(NodeOrder::LeastUsed),
        "pack" => Some(NodeOrder::Pack),
        _ => None,
    };
    let own = reader.parsed(NODE_ORDER, "spread, least-used or pack", parse).map(|set| set.value);
    settings.node_order = own.or(of_hadoop).unwrap_or(NodeOrder::Spread);
    if settings.node_order != NodeOrder::Spread {
        // A node that had had its containers for one heartbeat would send the next to a worse node.
        settings.assignments_per_heartbeat = AssignmentsPerHeartbeat::UNLIMITED;
        settings.fair.iter_mut().for_each(|fair| fair.dynamic_max_assign = false);
    }
}

fn constraint_handler(
    reader: &Reader,
    default: &Setting<ConstraintHandler>,
) -> Setting<ConstraintHandler> {
    let Some(name) = reader.trimmed(&default.origin.key.text()) else { return default.clone() };
    let handler = match &*name.value {
        "disabled" => ConstraintHandler::Disabled,
        "scheduler" => ConstraintHandler::Scheduler,
        "placement-processor" => {
            let tries = reader.count("yarn.resourcemanager.placement-constraints.retry-attempts");
            // Each of Hadoop's tries takes two calls: one starts it, and the next collects it.
            ConstraintHandler::Processor { calls: 2 * tries.map_or(3, |set| set.value).max(1) }
        }
        other => {
            let problem = format!("is {}, which counts as disabled", quote(other));
            reader.warn(&name.origin, problem, "write disabled, scheduler or placement-processor");
            ConstraintHandler::Disabled
        }
    };
    name.map(|_| handler)
}

fn master_label(reader: &Reader, labels: LabelSource) -> Option<Setting<Label>> {
    let label = MASTER_LABEL.into_iter().find_map(|key| reader.trimmed(key))?;
    if labels == LabelSource::Disabled {
        reader.warn(
            &label.origin,
            "has no effect, since node labels are off",
            "set yarn.node-labels.enabled to true, or remove this key",
        );
        return None;
    }
    Some(label.map(Label::from))
}

/// The order that the Capacity Scheduler's multi-node placement asks for. One order holds for all queues.
fn multi_node_order(reader: &Reader) -> Option<NodeOrder> {
    const POLICY: &str = "multi-node-sorting.policy";
    if !reader.flag(&format!("{CAPACITY_PREFIX}multi-node-placement-enabled"), false) {
        return None;
    }
    let of_queues = reader
        .properties
        .below(CAPACITY_PREFIX)
        .filter(|rest| rest.starts_with("root.") && rest.ends_with(POLICY));
    let names = [POLICY]
        .into_iter()
        .chain(of_queues)
        .filter_map(|rest| reader.trimmed(&format!("{CAPACITY_PREFIX}{rest}")));
    let mut orders = names.filter_map(|name| {
        let class = reader.trimmed(&format!("{CAPACITY_PREFIX}{POLICY}.{}.class", name.value));
        let Some(class) = class else {
            let problem = format!("names the policy {}, which has no class", quote(&name.value));
            reader.reject(
                &name.origin,
                problem,
                format!("set {CAPACITY_PREFIX}{POLICY}.{}.class", name.value),
            );
            return None;
        };
        let order = match class.value.strip_prefix(POLICY_PACKAGE) {
            Some(LEAST_USED) => NodeOrder::LeastUsed,
            Some(BIN_PACKING) => NodeOrder::Pack,
            _ => {
                let problem = format!(
                    "names {}, which Heddle does not have, so containers are spread",
                    quote(&class.value)
                );
                reader.warn(
                    &class.origin,
                    problem,
                    format!("use {POLICY_PACKAGE}{LEAST_USED}, or set {NODE_ORDER}"),
                );
                NodeOrder::Spread
            }
        };
        Some(name.map(|_| order))
    });
    let first = orders.next()?;
    for other in orders.filter(|other| other.value != first.value) {
        let problem = format!("has no effect, since all queues follow {}", first.origin.key);
        reader.warn(&other.origin, problem, "give all queues one policy");
    }
    Some(first.value)
}
