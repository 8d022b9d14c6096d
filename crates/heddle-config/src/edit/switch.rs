//! The cluster's preemption switch, which is more than one key under either scheduler.

use heddle_model::QueuePath;
use heddle_model::settings::{
    MANAGER_PACKAGE, MONITOR_POLICIES, MONITOR_SWITCH, PREEMPTION_POLICY,
};

use super::{Declared, Updates, Values};
use crate::java;
use crate::reader::Reader;

const FAIR_SWITCH: &str = "yarn.scheduler.fair.preemption";
/// The keys by which the switch is on or off.
pub const SWITCHES: [&str; 3] = [FAIR_SWITCH, MONITOR_SWITCH, MONITOR_POLICIES];
/// What turning Fair preemption on sets where no timeout holds for all queues.
pub const FIRST_TIMEOUT: (&str, &str) = ("defaultFairSharePreemptionTimeout", "60");

pub(super) fn is_on(reader: &Reader, is_fair: bool) -> bool {
    if is_fair {
        reader.flag(FAIR_SWITCH, false)
    } else {
        crate::capacity::monitor_policies(reader).iter().any(|runs| runs == PREEMPTION_POLICY)
    }
}

pub(super) fn updates(declared: &Declared, on: bool) -> Updates {
    let set = |name: &str, value: &str| (name.to_owned(), Some(value.to_owned()));
    if declared.is_fair() {
        // A timeout of one queue helps no other, and one for minimums does nothing where there is none.
        let for_all = declared.queue(&QueuePath::root()).into_iter().chain([declared.global()]);
        let has = |ending: &str| {
            for_all.clone().flat_map(Values::keys).any(|name| name.to_lowercase().ends_with(ending))
        };
        let has_minimum =
            declared.queues().iter().any(|(_, values)| values.contains_key("minResources"));
        let has_timeout =
            has("fairsharepreemptiontimeout") || has("minsharepreemptiontimeout") && has_minimum;
        let timeout = (on && !has_timeout).then(|| set(FIRST_TIMEOUT.0, FIRST_TIMEOUT.1));
        return timeout.into_iter().chain([set(FAIR_SWITCH, &on.to_string())]).collect();
    }
    // The monitor may run other policies, which must go on as they are.
    let own = format!("{MANAGER_PACKAGE}{PREEMPTION_POLICY}");
    let mut policies =
        declared.global().get(MONITOR_POLICIES).map_or(vec![&*own], |list| java::list(list));
    let is_running =
        declared.global().get(MONITOR_SWITCH).and_then(|text| java::boolean(text)) == Some(true);
    let is_listed = policies.contains(&&*own);
    policies.retain(|policy| *policy != own);
    if on && is_listed {
        [set(MONITOR_SWITCH, "true")].into()
    } else if on {
        policies.push(&own);
        [set(MONITOR_SWITCH, "true"), set(MONITOR_POLICIES, &policies.join(","))].into()
    } else if is_running && !policies.is_empty() {
        [set(MONITOR_POLICIES, &policies.join(","))].into()
    } else {
        [set(MONITOR_SWITCH, "false")].into()
    }
}
