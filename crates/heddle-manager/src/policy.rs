//! All that the manager needs to know of the scheduling policy.

use heddle_model::SettingChange;
use heddle_model::settings::{CAPACITY_PREFIX, Calculator};
use heddle_scheduler::Scheduler;

/// Whether an AM must give up the very containers that a preemption notice names. Otherwise it may
/// give up others of the same sizes.
pub(crate) fn has_strict_preemption(scheduler: &Scheduler) -> bool {
    scheduler.settings().fair.is_some()
}

/// Whether the `fail-fast` setting applies to a stored application that cannot go on.
pub(crate) fn honours_fail_fast(scheduler: &Scheduler) -> bool {
    scheduler.settings().fair.is_none()
}

/// The change that would make the scheduler count vcores, unless it does.
pub(crate) fn change_to_count_vcores(scheduler: &Scheduler) -> Option<SettingChange> {
    let settings = scheduler.settings();
    let key = settings.origin(&format!("{CAPACITY_PREFIX}resource-calculator"));
    let class = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
    (settings.calculator == Calculator::Memory).then(|| SettingChange::new(key, class))
}
