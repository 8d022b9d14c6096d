//! From the Fair Scheduler's settings to the nearest of the Capacity Scheduler's.

mod queues;
mod rules;

use std::collections::BTreeMap;

use heddle_model::settings::{
    CAPACITY_PREFIX, FAIR_PREFIX, FairSettings, MANAGER_PACKAGE, MONITOR_POLICIES, MONITOR_PREFIX,
    MONITOR_SWITCH, PREEMPTION_POLICY, SchedulerSettings,
};
use heddle_model::{Acl, QueuePath};

use crate::edit::{EditError, NewDir, Updates};
use crate::properties::CAPACITY_FILE;
use crate::{ALLOCATION_FILE, Entry, Properties, SCHEDULES_FILE, to_xml};

/// The Fair Scheduler has no limit on applications, or on queues that are made on demand.
const VERY_MANY: u32 = 100_000;

/// The new settings so far.
struct Translation<'a> {
    old: &'a SchedulerSettings,
    fair: &'a FairSettings,
    /// Each queue's steady share of memory, on a cluster of some size.
    steady: &'a BTreeMap<QueuePath, i64>,
    /// The keys of `capacity-scheduler.xml`, without their prefix, in their order.
    keys: Vec<(String, String)>,
    site: Updates,
    differences: Vec<String>,
}

/// Changes `dir`, whose settings are `old`, and returns what could not be carried over. `steady` has
/// each queue's steady share of memory.
pub fn fair_to_capacity(
    dir: &NewDir,
    old: &SchedulerSettings,
    fair: &FairSettings,
    steady: &BTreeMap<QueuePath, i64>,
) -> Result<Vec<String>, EditError> {
    let properties = Properties::read(dir.path()).into_result().map_err(EditError::Invalid)?.0;
    let is_old = |key: &&str| {
        key.starts_with(FAIR_PREFIX) || key.starts_with("yarn.scheduler.increment-allocation-")
    };
    let in_site = properties.iter().filter(|(key, set)| {
        let is_leftover = key.starts_with(CAPACITY_PREFIX)
            && set.place.as_ref().is_some_and(|place| !place.file().ends_with(CAPACITY_FILE));
        is_old(key) || is_leftover
    });
    let site = in_site.map(|(key, _)| (key.to_owned(), None)).collect();
    let mut new =
        Translation { old, fair, steady, keys: Vec::new(), site, differences: Vec::new() };
    new.cluster();
    new.preemption();
    new.rules();
    new.queues();
    dir.set_keys(&new.site)?;
    let keys = Vec::from_iter(new.keys.iter().map(|(key, _)| format!("{CAPACITY_PREFIX}{key}")));
    let xml = to_xml(keys.iter().zip(&new.keys).map(|(key, (_, value))| Entry::new(key, value)));
    let xml = xml
        .map_err(|error| EditError::BadCharacter { what: error.key, character: error.character })?;
    dir.write(CAPACITY_FILE, xml.as_bytes())?;
    dir.remove(
        properties.get(ALLOCATION_FILE).map_or("fair-scheduler.xml", |set| set.value.trim()),
    );
    if dir.remove(SCHEDULES_FILE) {
        new.differences.push(format!(
            "{SCHEDULES_FILE} is left out, as its keys are the Fair Scheduler's. Write it anew."
        ));
    }
    Ok(new.differences)
}

impl Translation<'_> {
    fn set(&mut self, key: impl Into<String>, value: impl ToString) {
        self.keys.push((key.into(), value.to_string()));
    }

    fn set_in_site(&mut self, key: impl Into<String>, value: impl ToString) {
        self.site.insert(key.into(), Some(value.to_string()));
    }

    fn cluster(&mut self) {
        let Translation { old, fair, .. } = *self;
        self.set_in_site(
            "yarn.resourcemanager.scheduler.class",
            format!("{MANAGER_PACKAGE}scheduler.capacity.CapacityScheduler"),
        );
        // The Fair Scheduler gives no node more vcores than it has, whatever its policies are.
        self.set(
            "resource-calculator",
            "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        );
        self.set("maximum-applications", VERY_MANY);
        self.set("global-queue-max-application", VERY_MANY);
        let at_once = old.assignments_per_heartbeat.containers.min(100);
        self.set("per-node-heartbeat.maximum-container-assignments", at_once);
        self.set("per-node-heartbeat.maximum-offswitch-assignments", at_once);
        match fair.locality_rounds {
            None => self.set("node-locality-delay", -1),
            Some(_) => self.differences.push("The locality thresholds become the Capacity Scheduler's usual delay of 40 heartbeats.".to_owned()),
        }
        for (index, unit) in [(0, "mb"), (1, "vcores")] {
            let (least, step) =
                (old.minimum_allocation.get(index), fair.increment.get(index).max(1));
            if least == 0 {
                self.set_in_site(format!("yarn.scheduler.minimum-allocation-{unit}"), step);
            } else if least != step {
                self.differences.push(format!(
                    "Containers are rounded up to a multiple of yarn.scheduler.minimum-allocation-{unit}, which is {least}, and no longer of {step}."
                ));
            }
        }
        if !old.acls_enabled && old.root.acls().iter().all(|acl| acl.value != Acl::Everyone) {
            self.set_in_site("yarn.acl.enable", true);
            self.differences.push(
                "yarn.acl.enable is now true, as only the Fair Scheduler keeps people out of queues without it. So viewing and killing \
                 applications go by ACLs too, unless yarn.admin.acl is *."
                    .to_owned(),
            );
        }
        if let Some(limit) = &old.max_parallel_apps_per_user {
            self.set("user.max-parallel-apps", limit.value);
        }
        for (user, limit) in &old.max_parallel_apps_by_user {
            self.set(format!("user.{user}.max-parallel-apps"), limit.value);
        }
        self.differences.push(
            "Idle room is shared by how far each queue is from its guarantee, and the limit on AMs is a part of a queue's guarantee \
             or of what it could borrow, not of its instantaneous fair share."
                .to_owned(),
        );
    }

    fn preemption(&mut self) {
        let queues = self.old.root.flatten();
        let has_timeout = queues.iter().any(|own| {
            own.preemption
                .fair_share_timeout
                .value
                .or(own.preemption.min_share_timeout.value)
                .is_some()
        });
        if !(self.fair.preemption.enabled.value && has_timeout) {
            return;
        }
        self.set_in_site(MONITOR_SWITCH, true);
        self.set_in_site(MONITOR_POLICIES, format!("{MANAGER_PACKAGE}{PREEMPTION_POLICY}"));
        self.set_in_site(
            format!("{MONITOR_PREFIX}max_wait_before_kill"),
            self.fair.preemption.wait_before_kill.as_millis(),
        );
        self.set_in_site(format!("{MONITOR_PREFIX}intra-queue-preemption.enabled"), true);
        self.differences.push(
            "The preemption timeouts and thresholds have no counterpart: any queue below its whole guarantee starts to take room back at once."
                .to_owned(),
        );
    }
}
