//! The top level of the allocation file: defaults, users and placement rules.

use heddle_model::settings::{FairPolicy, FairSettings, QueueSettings, SchedulerSettings, Share};
use heddle_model::{QueuePath, Setting};

use super::fields::Fields;
use super::{queues, rules};
use crate::element::Element;
use crate::reader::Reader;

pub(crate) const KNOWN: &str = "queue pool user queuePlacementPolicy queueMaxResourcesDefault \
    queueMaxAppsDefault queueMaxAMShareDefault userMaxAppsDefault defaultQueueSchedulingPolicy \
    defaultQueueSchedulingMode defaultMinSharePreemptionTimeout defaultFairSharePreemptionTimeout \
    fairSharePreemptionTimeout defaultFairSharePreemptionThreshold";

pub(super) fn read(
    reader: &Reader,
    top: &Element,
    settings: &mut SchedulerSettings,
    fair: &mut FairSettings,
) {
    let types = settings.resource_types.clone();
    let fields = Fields::new(reader, &types, String::new(), &[top]);
    fields.check_names(KNOWN);
    settings.max_parallel_apps_per_user = fields.count("userMaxAppsDefault");
    for element in fields.named("user") {
        let name = element.attribute("name");
        let user = Fields::new(reader, &types, format!(" of user {name}"), &[element]);
        element.check_markup(reader, &["name"]);
        user.check_names("maxRunningApps");
        let limit = user.count("maxRunningApps");
        settings.max_parallel_apps_by_user.extend(limit.map(|limit| (name.into(), limit)));
    }
    if let Some(policy) = fields.named("queuePlacementPolicy").last() {
        fair.rules = rules::read(reader, policy).unwrap_or(std::mem::take(&mut fair.rules));
    }
    fair.dynamic_queue = defaults(&fields, settings);
    settings.root = queues::read(&fields, &fair.dynamic_queue, settings);
}

/// A queue that sets nothing. What it has in place of a parent's is root's to inherit.
fn defaults(fields: &Fields, settings: &SchedulerSettings) -> QueueSettings {
    let mut queue = QueueSettings::new(QueuePath::root().child("*"), Share::percent(0.0));
    queue.submit_acl.origin = fields.unset("aclSubmitApps", ()).origin;
    queue.administer_acl.origin = fields.unset("aclAdministerApps", ()).origin;
    queue.largest_container = settings.largest_container.clone().into();
    queue.max_parallel_apps = fields.count("queueMaxAppsDefault");

    let fair = &mut *queue.fair;
    if let Some(maximum) = fields.maximum("queueMaxResourcesDefault") {
        fair.maximum = maximum.map(Some);
    }
    fair.am_share = fields.am_share("queueMaxAMShareDefault").unwrap_or(fair.am_share.clone());
    match fields.policy(&["defaultQueueSchedulingPolicy", "defaultQueueSchedulingMode"]) {
        Some(Setting { value: FairPolicy::Fifo, origin }) => {
            let help = "write fair or drf, and set fifo on the leaves that need it";
            fields.reader.reject(&origin, "cannot be fifo, as parents take it too", help);
        }
        policy => fair.policy = policy.map_or(fair.policy, |policy| policy.value),
    }

    fair.policy_place =
        fields.named("defaultQueueSchedulingPolicy").last().map(|own| own.place.clone());
    let timeout = |name: &str| fields.timeout(name).ok_or_else(|| fields.unset(name, None));
    let legacy = fields.timeout("fairSharePreemptionTimeout");
    let preemption = &mut queue.preemption;
    preemption.preemptable = fields.unset("allowPreemptionFrom", true);
    preemption.min_share_timeout =
        timeout("defaultMinSharePreemptionTimeout").unwrap_or_else(|unset| unset).into();
    preemption.fair_share_timeout = timeout("defaultFairSharePreemptionTimeout")
        .unwrap_or_else(|unset| legacy.unwrap_or(unset))
        .into();
    if let Some(threshold) = fields.threshold("defaultFairSharePreemptionThreshold") {
        preemption.fair_share_threshold = threshold.into();
    }
    queue
}
