//! Preemption that is set up, and can never take anything.

use std::collections::BTreeMap;

use heddle_model::settings::{
    CAPACITY_PREFIX, ChildOrder, FairRuleKind, FairSettings, MANAGER_PACKAGE, MONITOR_POLICIES,
    MONITOR_PREFIX, MONITOR_SWITCH, PREEMPTION_POLICY, Part, QueueSettings,
};
use heddle_model::{Origin, Setting};

use super::{Lint, last, limits};

const NEVER: &str = "so nothing is ever preempted";

pub(super) fn check(lint: &Lint) {
    let mut leaves = Vec::new();
    lint.walk_with_templates(|line| leaves.extend(Some(last(line)).filter(|q| q.is_leaf())));
    match &lint.settings.fair {
        Some(fair) if fair.preemption.enabled.value => check_fair(lint, fair, &leaves),
        Some(fair) => check_fair_off(lint, &fair.preemption.enabled),
        None if lint.settings.preemption.enabled.value => check_capacity(lint, &leaves),
        None => check_capacity_off(lint),
    }
}

/// The first key that starts with `prefix` and has `part` in the rest.
fn first_key(lint: &Lint, prefix: &str, part: &str) -> Option<Origin> {
    let rest = lint.reader.properties.below(prefix).find(|rest| rest.contains(part))?;
    Some(lint.reader.origin(&format!("{prefix}{rest}")))
}

/// A switch that is set to false was turned off on purpose.
fn report_unset(lint: &Lint, origin: &Origin, switch: &str) {
    if !lint.reader.is_set(switch) && !lint.is_meant(switch) {
        let problem = format!("has no effect, as {switch} is not set");
        lint.reader.warn(origin, problem, "set that to true");
    }
}

fn check_capacity_off(lint: &Lint) {
    let reader = lint.reader;
    let tuned = first_key(lint, MONITOR_PREFIX, "")
        .or_else(|| first_key(lint, CAPACITY_PREFIX, "disable_preemption"))
        .or_else(|| first_key(lint, CAPACITY_PREFIX, "underutilized-preemption.enabled"));
    let policies = reader.trimmed(MONITOR_POLICIES).map(|list| list.origin);
    if !reader.flag(MONITOR_SWITCH, false) {
        tuned
            .or(policies)
            .into_iter()
            .for_each(|origin| report_unset(lint, &origin, MONITOR_SWITCH));
    } else if let Some(origin) = tuned.filter(|_| !reader.is_rejected(MONITOR_POLICIES)) {
        let problem = format!("has no effect, as {MONITOR_POLICIES} lacks the preemption policy");
        let help = format!("add {MANAGER_PACKAGE}{PREEMPTION_POLICY} to that list");
        reader.warn(&origin, problem, help);
    }
}

fn check_capacity(lint: &Lint, leaves: &[&QueueSettings]) {
    let (reader, monitor) = (lint.reader, &lint.settings.preemption);
    if monitor.observe_only.value {
        let help = "set it to false once you have seen enough";
        reader.warn(&monitor.observe_only.origin, format!("is on, {NEVER}"), help);
    }
    let factor = reader.origin(&format!("{MONITOR_PREFIX}natural_termination_factor"));
    for (origin, value) in
        [(&monitor.budget.origin, monitor.budget.value), (&factor, monitor.termination_factor)]
    {
        if value == 0.0 {
            let problem = "is 0, so Hadoop preempts nothing, and Heddle one container at a time";
            reader.warn(origin, problem, "write a fraction such as 0.2");
        }
    }
    let within = &monitor.intra_queue.enabled;
    let tuned = first_key(lint, MONITOR_PREFIX, "intra-queue-preemption.")
        .or_else(|| first_key(lint, CAPACITY_PREFIX, "intra-queue-preemption.up-to"));
    tuned.into_iter().for_each(|origin| report_unset(lint, &origin, &within.origin.key.text()));
    check_priorities(lint);

    let spans = limits::spans(lint);
    let mut victims = leaves.iter().filter(|leaf| leaf.preemption.preemptable.value).peekable();
    let can_borrow = |leaf: &&QueueSettings| {
        leaf.partitions.has_labels() || spans.get(&leaf.path).is_none_or(|span| span.can_grow())
    };
    if victims.peek().is_none() {
        report_all_exempt(lint, leaves);
    } else if leaves.len() > 1 && !within.value && !victims.any(can_borrow) {
        let problem =
            format!("is on, but no leaf that may be preempted can pass its guarantee, {NEVER}");
        let help = "raise maximum-capacity above capacity in the queues that may borrow";
        reader.warn(&monitor.enabled.origin, problem, help);
    }
}

fn check_priorities(lint: &Lint) {
    let switch = &lint.settings.preemption.by_priority;
    let ranks = |parent: &&QueueSettings| {
        parent.child_order == ChildOrder::PriorityUtilization
            && parent.children.windows(2).any(|pair| pair[0].priority != pair[1].priority)
    };
    if switch.value && !lint.settings.root.flatten().iter().any(ranks) {
        let problem = "has no effect, as no queue outranks another";
        let help = "set a parent's ordering-policy to priority-utilization, and give its children \
                    different priorities";
        lint.reader.warn(&switch.origin, problem, help);
    }
}

fn report_all_exempt(lint: &Lint, leaves: &[&QueueSettings]) {
    let first = leaves.first().copied().unwrap_or(&lint.settings.root);
    let problem = format!("exempts {}, and every other leaf is exempt too, {NEVER}", first.path);
    let help = "exempt only the queues whose containers must not be killed";
    lint.reader.warn(&first.preemption.preemptable.origin, problem, help);
}

fn timeouts<'a>(lint: &Lint<'a>) -> impl Iterator<Item = &'a Origin> {
    let queues = lint.settings.root.flatten().into_iter().map(|queue| &queue.preemption);
    let all = queues.flat_map(|own| [&own.fair_share_timeout, &own.min_share_timeout]);
    all.filter(|timeout| timeout.value.is_some()).map(|timeout| &timeout.origin)
}

fn check_fair_off(lint: &Lint, switch: &Setting<bool>) {
    timeouts(lint).take(1).for_each(|origin| report_unset(lint, origin, &switch.origin.key.text()));
}

fn check_fair(lint: &Lint, fair: &FairSettings, leaves: &[&QueueSettings]) {
    let (reader, root) = (lint.reader, &lint.settings.root);
    if timeouts(lint).next().is_none() {
        let problem = format!(
            "is on, but no queue has a fairSharePreemptionTimeout or a \
             minSharePreemptionTimeout, {NEVER}"
        );
        let help = "put <defaultFairSharePreemptionTimeout>60</defaultFairSharePreemptionTimeout> \
                    in the allocation file";
        return reader.warn(&fair.preemption.enabled.origin, problem, help);
    }
    let threshold = &fair.preemption.utilization_threshold;
    if threshold.value >= 1.0 {
        let problem =
            format!("is {}, but the cluster's use never passes 1, {NEVER}", threshold.value);
        reader.warn(&threshold.origin, problem, "write a fraction such as 0.8");
    }
    let maximum = &root.fair.maximum;
    let percent = |index| match maximum.value.as_ref().map(|share| share.part(index)) {
        Some(Part::Percent(percent)) => percent,
        _ => 100.0,
    };
    let most = percent(0).max(percent(1)) / 100.0;
    if most <= threshold.value && threshold.value < 1.0 {
        let problem = format!(
            "keeps the cluster's use from passing {} of {}, so Hadoop never preempts; Heddle measures use against this maximum",
            threshold.origin.key, threshold.value,
        );
        let help = format!("set {} to {:.2}", threshold.origin.key, most * threshold.value);
        reader.warn(&maximum.origin, problem, help);
    }
    let all = root.flatten();
    let can_fire = |queue: &&QueueSettings| {
        queue.preemption.min_share_timeout.value.is_some()
            || queue.preemption.fair_share_threshold.value > 0.0
    };
    if !all.iter().any(can_fire) {
        let problem = format!("is 0, and no queue is ever below that part of its share, {NEVER}");
        reader.warn(
            &root.preemption.fair_share_threshold.origin,
            problem,
            "write a fraction such as 0.5",
        );
    }
    let makes_queues =
        fair.rules.iter().any(|rule| rule.create && rule.kind != FairRuleKind::Reject);
    let is_exempt = |queue: &QueueSettings| !queue.preemption.preemptable.value;
    if is_exempt(root) || !makes_queues && !leaves.is_empty() && leaves.iter().all(|q| is_exempt(q))
    {
        report_all_exempt(lint, leaves);
    }
    // Each setting, and whether any queue that has it can make use of it.
    let (mut for_minimum, mut for_share) = (BTreeMap::new(), BTreeMap::new());
    for queue in all {
        let (timeout, threshold) =
            (&queue.preemption.min_share_timeout, &queue.preemption.fair_share_threshold);
        if timeout.value.is_some() {
            for_minimum.entry(timeout.origin.key.text()).or_insert((&timeout.origin, false)).1 |=
                !queue.fair.minimum.value.is_zero();
        }
        if lint.is_stated(threshold) && threshold.value > 0.0 {
            for_share.entry(threshold.origin.key.text()).or_insert((&threshold.origin, false)).1 |=
                queue.preemption.fair_share_timeout.value.is_some();
        }
    }
    for (origin, _) in for_minimum.values().filter(|(_, is_used)| !is_used) {
        let problem = "never runs out, as no queue that it applies to has <minResources>";
        reader.warn(origin, problem, "set <minResources>, or use <fairSharePreemptionTimeout>");
    }
    for (origin, _) in for_share.values().filter(|(_, is_used)| !is_used) {
        let problem = "has no effect, as no queue that it applies to has a timeout for its share";
        reader.warn(origin, problem, "set <fairSharePreemptionTimeout>");
    }
}
