//! The preemption monitor's keys, and each queue's part in it.

use std::time::Duration;

use heddle_model::Setting;
use heddle_model::settings::{
    CapacityPreemption, IntraQueuePreemption, MANAGER_PACKAGE, MONITOR_POLICIES, MONITOR_PREFIX,
    PREEMPTION_POLICY, QueuePreemption,
};

use super::scope::Scope;
use crate::reader::{Reader, period};

const BALANCE_WAIT: &str = "preemption-to-balance-queue-after-satisfied.max-wait-before-kill";

/// `policies` are those that the monitor runs, without their common package.
pub(super) fn read(reader: &Reader, policies: &[String]) -> CapacityPreemption {
    let runs = policies.iter().any(|policy| policy == PREEMPTION_POLICY);
    let others = policies.iter().filter(|policy| *policy != PREEMPTION_POLICY);
    let other_policies = others.map(|policy| format!("{MANAGER_PACKAGE}{policy}")).collect();
    // Hadoop reads none of these while the policy is off.
    let settings = if runs { monitor(reader) } else { reader.leniently(|| monitor(reader)) };
    let switch = reader.switch(&settings.enabled.origin.key.text(), false);
    let origin =
        if switch.value && !runs { reader.origin(MONITOR_POLICIES) } else { switch.origin };
    let enabled = Setting { value: runs, origin };
    CapacityPreemption { enabled, other_policies, ..settings }
}

fn key(name: &str) -> String {
    format!("{MONITOR_PREFIX}{name}")
}

fn monitor(reader: &Reader) -> CapacityPreemption {
    let default = CapacityPreemption::default();
    let wait =
        |name: &str, default: Duration| reader.millis(&key(name)).map_or(default, |set| set.value);
    let fraction = |name: &str| Some(reader.float(name)?.map(|value| value.max(0.0)));
    let fraction_or =
        |default: Setting<f32>| fraction(&default.origin.key.text()).unwrap_or(default);
    let plain = |name: &str, default: f32| fraction(&key(name)).map_or(default, |set| set.value);
    let switch = |default: Setting<bool>| reader.switch(&default.origin.key.text(), default.value);
    let order = |text: &str| match text.to_ascii_lowercase().as_str() {
        "priority_first" => Some(true),
        "userlimit_first" => Some(false),
        _ => None,
    };
    let order_key = key("intra-queue-preemption.preemption-order-policy");
    let order = reader.parsed(&order_key, "userlimit_first or priority_first", order);
    let interval = reader.long(&key("monitoring_interval"));
    let intra = default.intra_queue;
    CapacityPreemption {
        enabled: default.enabled,
        other_policies: Vec::new(),
        interval: interval.map_or(default.interval, |millis| period(millis.value)),
        wait_before_kill: wait("max_wait_before_kill", default.wait_before_kill),
        budget: fraction_or(default.budget),
        dead_zone: fraction_or(default.dead_zone),
        termination_factor: plain("natural_termination_factor", default.termination_factor),
        observe_only: switch(default.observe_only),
        balance: switch(default.balance),
        balance_wait: wait(BALANCE_WAIT, default.balance_wait),
        by_priority: switch(default.by_priority),
        priority_delay: reader
            .millis(&default.priority_delay.origin.key.text())
            .unwrap_or(default.priority_delay),
        intra_queue: IntraQueuePreemption {
            enabled: switch(intra.enabled),
            threshold: fraction_or(intra.threshold),
            budget: plain("intra-queue-preemption.max-allowable-limit", intra.budget),
            priority_first: order.is_some_and(|order| order.value),
        },
    }
}

/// A queue has its parent's settings, and may override each. `own` has the defaults.
pub(super) fn of_queue(
    scope: &Scope,
    own: QueuePreemption,
    parent: Option<&QueuePreemption>,
) -> QueuePreemption {
    let inherited = parent.unwrap_or(&own);
    let flag = |name: &str, inherited: &Setting<bool>, is_negated: bool| {
        let key = scope.key(name);
        if scope.reader.is_set(&key) || inherited.origin.place.is_none() {
            let stated = scope.reader.switch(&key, inherited.value != is_negated);
            return stated.map(|stated| stated != is_negated);
        }
        inherited.clone()
    };
    QueuePreemption {
        preemptable: flag("disable_preemption", &inherited.preemptable, true),
        intra_queue: flag(
            "intra-queue-preemption.disable_preemption",
            &inherited.intra_queue,
            true,
        ),
        up_to_minimum_user_limit: flag(
            "intra-queue-preemption.up-to-minimum-user-limit",
            &inherited.up_to_minimum_user_limit,
            false,
        ),
        ..inherited.clone()
    }
}
