//! The Capacity Scheduler's keys.

mod auto_create;
mod json_rules;
mod labels;
mod leaf;
mod limits;
mod mappings;
mod preemption;
mod scope;
mod share;
mod siblings;
mod targets;
mod tree;

use std::collections::BTreeSet;

use heddle_model::QueuePath;
use heddle_model::settings::{
    AssignmentsPerHeartbeat, CAPACITY_PREFIX, Calculator, LocalityDelays, MANAGER_PACKAGE,
    MONITOR_POLICIES, MONITOR_SWITCH, PREEMPTION_POLICY, SchedulerSettings, WorkflowPriority,
};

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{java, resources};

pub(crate) const AUTO_REFRESH_POLICY: &str =
    "scheduler.capacity.QueueConfigurationAutoRefreshPolicy";
const DELETION_POLICY: &str = "scheduler.capacity.AutoCreatedQueueDeletionPolicy";
const RECLAIM_POLICY: &str = "scheduler.capacity.QueueManagementDynamicEditPolicy";

fn global(name: &str) -> String {
    format!("{CAPACITY_PREFIX}{name}")
}

/// Completes `settings`, which already has the resource types, sizes and highest priority.
pub(crate) fn read(reader: &Reader, settings: &mut SchedulerSettings) {
    settings.calculator = calculator(reader, settings);
    settings.assignments_per_heartbeat = assignments_per_heartbeat(reader);
    let rack_delay = reader.int_or(&global("rack-locality-additional-delay"), -1);
    settings.locality = LocalityDelays {
        node: reader.int_or(&global("node-locality-delay"), 40),
        rack: rack_delay.try_into().ok(),
        rack_resets: reader.flag(&global("rack-locality-full-reset"), true),
    };
    settings.reservations_continue_looking =
        reader.flag(&global("reservations-continue-look-all-nodes"), true);
    settings.legacy_queue_mode = reader.flag(&global("legacy-queue-mode.enabled"), true);
    application_limits(reader, settings);
    settings.workflow_priorities = workflow_priorities(reader);
    settings.stopped_queues = stopped_queues(reader);

    // Checked here too, as Hadoop refuses a bad number even if no queue uses it.
    reader.int(&global("auto-queue-creation-v2.maximum-queue-depth"));
    let policies = monitor_policies(reader);
    let runs = |policy: &str| policies.iter().any(|running| running == policy);
    settings.idle_queue_expiry = runs(DELETION_POLICY)
        .then(|| reader.seconds_or(&global("auto-queue-creation-v2.queue-expiration-time"), 300));
    settings.preemption = preemption::read(reader, &policies);
    let root = tree::read(reader, settings, runs(RECLAIM_POLICY));
    settings.placement = mappings::read(reader);
    match root {
        Some(root) => {
            targets::check(reader, &settings.placement.rules, &root);
            settings.root = root;
        }
        None => settings.root.children.clear(),
    }
}

/// The policies that the scheduling monitor runs, without their common package.
pub(crate) fn monitor_policies(reader: &Reader) -> Vec<String> {
    if !reader.flag(MONITOR_SWITCH, false) {
        return Vec::new();
    }
    let Some(list) = reader.text(MONITOR_POLICIES) else {
        return vec![PREEMPTION_POLICY.to_owned()];
    };
    let known = [PREEMPTION_POLICY, DELETION_POLICY, RECLAIM_POLICY, AUTO_REFRESH_POLICY];
    let policy = |class: &str| {
        let policy = class.strip_prefix(MANAGER_PACKAGE).filter(|policy| known.contains(policy));
        if policy.is_none() {
            let choices = format!("these classes of {MANAGER_PACKAGE}*: {}", known.join(", "));
            reader.unknown_choice(&list.origin, class, &choices);
        }
        policy.map(str::to_owned)
    };
    java::list(&list.value).into_iter().filter_map(policy).collect()
}

fn calculator(reader: &Reader, settings: &SchedulerSettings) -> Calculator {
    const MEMORY: &str = "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator";
    const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
    let key = global("resource-calculator");
    match reader.text(&key).as_ref().map_or(MEMORY, |class| java::trim(&class.value)) {
        DOMINANT => return Calculator::Dominant,
        MEMORY => {
            if let Some(custom) = settings.resource_types.all().get(2) {
                let problem =
                    format!("lists {}, but the scheduler counts only memory", custom.name);
                let help = format!("set {key} to {DOMINANT}");
                reader.reject(&reader.origin(resources::TYPES), problem, help);
            }
        }
        other => {
            reader.unknown_choice(&reader.origin(&key), other, &format!("{MEMORY} or {DOMINANT}"));
        }
    }
    Calculator::Memory
}

fn assignments_per_heartbeat(reader: &Reader) -> AssignmentsPerHeartbeat {
    let key = |name: &str| global(&format!("per-node-heartbeat.{name}"));
    let containers = match reader.int_or(&key("maximum-container-assignments"), 100) {
        _ if !reader.flag(&key("multiple-assignments-enabled"), true) => 1,
        -1 => u32::MAX,
        count => count.max(1).unsigned_abs(),
    };
    let off_switch = reader.int_or(&key("maximum-offswitch-assignments"), 1).max(1).unsigned_abs();
    if reader.flag(&global("schedule-asynchronously.enable"), false) {
        // Heddle has no such threads, but Hadoop does not start on a bad number here.
        for name in ["maximum-threads", "maximum-pending-backlogs"] {
            reader.int(&global(&format!("schedule-asynchronously.{name}")));
        }
        AssignmentsPerHeartbeat::UNLIMITED
    } else {
        AssignmentsPerHeartbeat { containers, off_switch }
    }
}

fn application_limits(reader: &Reader, settings: &mut SchedulerSettings) {
    if let Some(limit) = reader.count(&global("maximum-applications")) {
        settings.max_apps = limit;
    }
    settings.max_apps_per_queue =
        reader.count(&global("global-queue-max-application")).filter(|limit| limit.value > 0);
    // Hadoop first reads these when a user submits.
    reader.leniently(|| {
        settings.max_parallel_apps_per_user = reader.count(&global("user.max-parallel-apps"));
        let prefix = global("user.");
        for rest in reader.properties.below(&prefix) {
            if let Some(user) = rest.strip_suffix(".max-parallel-apps")
                && let Some(limit) = reader.count(&format!("{prefix}{rest}"))
            {
                settings.max_parallel_apps_by_user.insert(user.into(), limit);
            }
        }
    });
}

fn stopped_queues(reader: &Reader) -> BTreeSet<QueuePath> {
    let paths =
        reader.properties.below(CAPACITY_PREFIX).filter_map(|key| key.strip_suffix(".state"));
    let is_stopped = |path: &&str| {
        let state = reader.text(&global(&format!("{path}.state")));
        state.is_some_and(|state| java::trim(&state.value).eq_ignore_ascii_case("STOPPED"))
    };
    paths.filter(is_stopped).map(QueuePath::from).collect()
}

fn workflow_priorities(reader: &Reader) -> Vec<WorkflowPriority> {
    let Some(list) = reader.text(&global("workflow-priority-mappings")) else { return Vec::new() };
    let parse = |item: &str| {
        let [workflow, queue, priority] = java::fields(item, &[':'])[..] else { return None };
        let (workflow, queue) = (workflow.to_lowercase(), queue.to_owned());
        Some(WorkflowPriority { workflow, queue, priority: priority.parse().ok()? })
    };
    let mut priorities = Vec::new();
    for item in java::list(&list.value) {
        match parse(item) {
            Some(priority) => priorities.push(priority),
            None => {
                let problem = format!("has the entry {}", quote(item));
                reader.reject(&list.origin, problem, "write WORKFLOW:QUEUE:PRIORITY");
            }
        }
    }
    if !reader.flag(&global("workflow-priority-mappings-override.enable"), false) {
        priorities.clear();
    }
    priorities
}
