//! The manager's own settings, and the choice of scheduler.

mod nodes;
mod placement;
mod profiles;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::settings::{LabelSource, ManagerSettings, STARTUP_WAIT_KEY, SchedulerSettings};
use heddle_model::{Acl, Setting};

use crate::reader::{Reader, bounded};
use crate::{capacity, fair, java, lint, resources};

const SCHEDULER_PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.";
const BLACKLISTING: &str = "yarn.resourcemanager.am-scheduling.node-blacklisting";
const HEARTBEAT: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
const MOST_DIAGNOSTICS_KIB: i32 = 256;
const MOST_AGE_BUCKETS: usize = 100;

pub(crate) fn read(reader: &Reader) -> ManagerSettings {
    let default = ManagerSettings::default();
    let attempts = |key: &str| positive(reader, key).map(|count| count.unsigned_abs());
    let default_max_attempts =
        attempts("yarn.resourcemanager.am.max-attempts").unwrap_or(default.default_max_attempts);
    let master_expiry = reader.parsed(
        &default.master_expiry.origin.key.text(),
        "milliseconds, or a whole number with a unit such as 15m",
        |text| java::duration(text).map(bounded),
    );
    let node_expiry =
        reader.millis(&default.node_expiry.origin.key.text()).unwrap_or(default.node_expiry);
    let node_heartbeat = reader.millis(HEARTBEAT).map(|set| set.value);
    let node_heartbeat =
        node_heartbeat.filter(|time| !time.is_zero()).unwrap_or(default.node_heartbeat);
    if node_expiry.value < node_heartbeat && !reader.is_rejected(HEARTBEAT) {
        let problem =
            format!("is shorter than the {} ms of {HEARTBEAT}", node_heartbeat.as_millis());
        reader.reject(&node_expiry.origin, problem, "allow a node several heartbeats");
    }
    let kept = reader.count("yarn.resourcemanager.max-completed-applications");
    let kept = kept.map_or(default.finished_apps_kept, |kept| kept.value as usize);
    let stored = reader.count("yarn.resourcemanager.state-store.max-completed-applications");
    let millis_or = |key: &str, default| reader.millis(key).map_or(default, |set| set.value);
    let policy = policy(reader);
    let mut settings = ManagerSettings {
        default_max_attempts,
        highest_max_attempts: attempts("yarn.resourcemanager.am.global.max-attempts")
            .unwrap_or(default_max_attempts),
        master_expiry: master_expiry.unwrap_or(default.master_expiry),
        node_expiry,
        container_expiry: reader
            .millis(&default.container_expiry.origin.key.text())
            .unwrap_or(default.container_expiry),
        node_heartbeat,
        missed_heartbeats: nodes::missed_heartbeats(reader).unwrap_or(default.missed_heartbeats),
        heartbeat_scaling: nodes::heartbeat_scaling(reader, node_heartbeat),
        minimum_node_version: nodes::minimum_version(reader),
        requires_node_address: {
            let key = default.requires_node_address.origin.key.text();
            Setting { value: reader.security_flag(&key), origin: reader.origin(&key) }
        },
        profiles: None,
        launch_timeout: launch_timeout(reader, default.launch_timeout),
        launch_retry_interval: millis_or(
            "yarn.client.nodemanager-connect.retry-interval-ms",
            default.launch_retry_interval,
        ),
        untracked_node_timeout: millis_or(
            "yarn.resourcemanager.node-removal-untracked.timeout-ms",
            default.untracked_node_timeout,
        ),
        untracked_states: nodes::untracked_states(reader),
        finished_apps_kept: kept,
        finished_apps_stored: stored.map_or(kept, |stored| kept.min(stored.value as usize)),
        diagnostics_limit: reader
            .leniently(|| diagnostics_limit(reader))
            .unwrap_or(default.diagnostics_limit),
        age_buckets: reader.leniently(|| age_buckets(reader)).unwrap_or(default.age_buckets),
        admins: admins(reader, default.admins),
        label_source: label_source(reader),
        master_blacklist_limit: if reader.flag(&format!("{BLACKLISTING}-enabled"), true) {
            reader
                .float(&format!("{BLACKLISTING}-disable-threshold"))
                .map_or(default.master_blacklist_limit, |limit| limit.value)
        } else {
            0.0
        },
        log_gathering: reader.flag("yarn.log-aggregation-enable", false).then(|| {
            let patience =
                reader.millis("yarn.log-aggregation-status.time-out.ms").map(|set| set.value);
            patience.filter(|time| !time.is_zero()).unwrap_or(Duration::from_secs(600))
        }),
        announces_growth: reader.flag("yarn.resourcemanager.auto-update.containers", false),
        filters_listings: reader.flag("yarn.webapp.filter-entity-list-by-user", false),
        epochs: epochs(reader),
        recovers_apps: reader.flag("yarn.resourcemanager.recovery.enabled", true),
        fail_fast: reader.switch(&default.fail_fast.origin.key.text(), false),
        scheduler: scheduler(reader, default.scheduler, policy),
    };
    match policy {
        Some(Policy::Capacity) => capacity::read(reader, &mut settings.scheduler),
        Some(Policy::Fair) => fair::read(reader, &mut settings),
        None => settings.scheduler.root.children.clear(),
    }
    placement::read(reader, &mut settings.scheduler, settings.label_source);
    settings.profiles = profiles::read(reader, &settings.scheduler).map(Arc::new);
    settings
}

fn positive(reader: &Reader, key: &str) -> Option<i32> {
    let parse = |text: &str| java::int(text).filter(|count| *count > 0);
    reader.parsed(key, "a whole number from 1 up", parse).map(|set| set.value)
}

fn diagnostics_limit(reader: &Reader) -> Option<usize> {
    let key = "yarn.app.attempt.diagnostics.limit.kc";
    let kib = positive(reader, key)?;
    if kib > MOST_DIAGNOSTICS_KIB {
        let problem = format!("is {kib}, and counts as {MOST_DIAGNOSTICS_KIB}");
        reader.warn(&reader.origin(key), problem, "a larger record would not fit in ZooKeeper");
    }
    Some(kib.min(MOST_DIAGNOSTICS_KIB) as usize * 1024)
}

fn age_buckets(reader: &Reader) -> Option<Vec<u32>> {
    let parse = |text: &str| {
        let minutes = java::list(text).into_iter().map(|one| java::int(one)?.try_into().ok());
        minutes.collect::<Option<BTreeSet<u32>>>().filter(|all| all.len() <= MOST_AGE_BUCKETS)
    };
    let expected = format!("up to {MOST_AGE_BUCKETS} numbers of minutes, such as 60,300,1440");
    let minutes =
        reader.parsed("yarn.resourcemanager.metrics.runtime.buckets", &expected, parse)?;
    Some(minutes.value.into_iter().filter(|&minutes| minutes > 0).collect())
}

/// Hadoop takes -1 to mean for ever.
fn launch_timeout(reader: &Reader, default: Setting<Duration>) -> Setting<Duration> {
    let parse = |text: &str| match java::long(text)? {
        -1 => Some(bounded(Duration::MAX)),
        millis => Some(bounded(Duration::from_millis(millis.try_into().ok()?))),
    };
    reader
        .parsed(&default.origin.key.text(), "milliseconds, or -1 for no limit", parse)
        .unwrap_or(default)
}

fn admins(reader: &Reader, default: Setting<Acl>) -> Setting<Acl> {
    let Some(text) = reader.text(&default.origin.key.text()) else { return default };
    lint::acl_text::parse(reader, text)
}

fn label_source(reader: &Reader) -> LabelSource {
    if !reader.flag("yarn.node-labels.enabled", false) {
        return LabelSource::Disabled;
    }
    let Some(kind) = reader.text("yarn.node-labels.configuration-type") else {
        return LabelSource::Administrator;
    };
    match kind.value.as_str() {
        "centralized" => {}
        "distributed" => return LabelSource::Nodes,
        "delegated-centralized" => {
            let problem = "asks a Java class for the labels of nodes, which Heddle cannot do";
            reader.refuse(&kind.origin, problem, "use centralized or distributed");
        }
        _ => {
            let problem = format!("is {:?}, which counts as centralized", kind.value);
            reader.warn(&kind.origin, problem, "write centralized or distributed");
        }
    }
    LabelSource::Administrator
}

/// Reads what holds for any scheduler.
fn scheduler(
    reader: &Reader,
    mut settings: SchedulerSettings,
    policy: Option<Policy>,
) -> SchedulerSettings {
    settings.resource_types = resources::types(reader);
    let floor = if policy == Some(Policy::Fair) { 0 } else { 1 };
    (settings.minimum_allocation, settings.largest_container) =
        resources::sizes(reader, &settings.resource_types, floor);
    settings.acls_enabled = reader.security_flag("yarn.acl.enable");
    settings.max_priority = reader.int_or("yarn.cluster.max-application-priority", 0);
    settings.names_nodes_by_port = reader.flag("yarn.scheduler.include-port-in-node-name", false);
    let wait = reader.millis(STARTUP_WAIT_KEY);
    settings.startup_wait = wait.map_or(settings.startup_wait, |wait| wait.value);
    if let Some(prefix) = reader.text("yarn.workflow-id.tag-prefix") {
        settings.workflow_tag_prefix = prefix.value;
    }
    let prefixes = ["yarn.scheduler.", "yarn.resourcemanager.", "yarn.cluster."];
    let own =
        reader.properties.places().filter(|(key, _)| prefixes.iter().any(|p| key.starts_with(p)));
    settings.places = own.collect();
    settings
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Capacity,
    Fair,
}

fn policy(reader: &Reader) -> Option<Policy> {
    const CAPACITY: &str = "capacity.CapacityScheduler";
    const FAIR: &str = "fair.FairScheduler";
    let Some(class) = reader.trimmed("yarn.resourcemanager.scheduler.class") else {
        return Some(Policy::Capacity);
    };
    match class.value.strip_prefix(SCHEDULER_PACKAGE) {
        Some(CAPACITY) => Some(Policy::Capacity),
        Some(FAIR) => Some(Policy::Fair),
        _ => {
            let choices = format!("{SCHEDULER_PACKAGE}{CAPACITY} or {SCHEDULER_PACKAGE}{FAIR}");
            reader.unknown_choice(&class.origin, &class.value, &choices);
            None
        }
    }
}

pub(crate) fn is_fair(reader: &Reader) -> bool {
    policy(reader) == Some(Policy::Fair)
}

fn epochs(reader: &Reader) -> heddle_model::Epochs {
    let [base, range] = ["yarn.resourcemanager.epoch", "yarn.resourcemanager.epoch.range"]
        .map(|key| reader.count(key).map_or(0, |count| count.value.into()));
    heddle_model::Epochs { base, range }
}
