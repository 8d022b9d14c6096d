//! A queue's limits that cancel each other.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::{
    CAPACITY_PREFIX, ChildOrder, Part, PartitionSettings, QueueSettings, Share,
};
use heddle_model::{Label, Origin, QueuePath};

use super::{Lint, is_stopped, last, some_of};

/// What a sum of percentages may be off by.
const SLACK: f32 = 1.001;

/// A queue's guarantee and cap in the default partition, in one unit.
#[derive(Clone, Copy)]
pub(super) struct Span {
    guarantee: f32,
    cap: f32,
    /// They are MiB, and not fractions of the cluster.
    in_memory: bool,
}

impl Span {
    pub fn can_grow(self) -> bool {
        self.cap > self.guarantee * SLACK
    }

    fn show(self, amount: f32) -> String {
        if self.in_memory {
            format!("{amount} MiB")
        } else {
            format!("{}%", (amount * 1e5).round() / 1e3)
        }
    }
}

fn own(queue: &QueueSettings) -> &PartitionSettings {
    &queue.partitions[&Label::default()]
}

/// The span of each Capacity queue whose span does not depend on the cluster's size.
pub(super) fn spans<'a>(lint: &Lint<'a>) -> BTreeMap<&'a QueuePath, Span> {
    let whole = Span { guarantee: 1.0, cap: 1.0, in_memory: false };
    let mut spans = BTreeMap::from([(&lint.settings.root.path, whole)]);
    for parent in lint.settings.root.flatten() {
        let above = spans.get(&parent.path).copied().filter(|span| !span.in_memory);
        let parts = || parent.children.iter().map(|child| own(child).capacity.value.part(0));
        let weights: f32 = parts().map(|p| if let Part::Weight(w) = p { w } else { 0.0 }).sum();
        let is_mixed = parts().any(|part| matches!(part, Part::Absolute(_)))
            || weights > 0.0 && parts().any(|part| matches!(part, Part::Percent(p) if p > 0.0));
        for child in &parent.children {
            let (capacity, maximum) = (&own(child).capacity.value, &own(child).maximum.value);
            let relative = |fraction: f32| {
                let (Share::Uniform(_), Share::Uniform(Part::Percent(most))) = (capacity, maximum)
                else {
                    return None;
                };
                let above = above.filter(|_| !is_mixed)?;
                let (guarantee, cap) = (fraction * above.guarantee, most / 100.0 * above.cap);
                Some(Span { guarantee, cap, in_memory: false })
            };
            let span = match (capacity.part(0), maximum.part(0)) {
                (Part::Absolute(least), Part::Absolute(most)) => {
                    Some(Span { guarantee: least as f32, cap: most as f32, in_memory: true })
                }
                (Part::Percent(percent), _) => relative(percent / 100.0),
                (Part::Weight(weight), _) if weights > 0.0 => relative(weight / weights),
                _ => None,
            };
            spans.extend(span.map(|span| (&child.path, span)));
        }
    }
    spans
}

pub(super) fn check(lint: &Lint) {
    check_parallel_apps(lint);
    // Settings that are wrong leave queues with nothing, which is no second mistake.
    let is_sound = !lint.reader.has_mistakes();
    if is_sound {
        check_runs_anything(lint);
    }
    if lint.settings.fair.is_some() {
        return lint.walk(|line| check_fair(lint, line));
    }
    let spans = spans(lint);
    let mut held_back: BTreeMap<String, Vec<(&QueueSettings, Span)>> = BTreeMap::new();
    lint.walk(|line| {
        let [.., parent, queue] = *line else { return };
        check_priorities(lint, parent, queue);
        let Some(&span) = spans.get(&queue.path).filter(|_| !is_stopped(line)) else { return };
        let (maximum, factor) = (&own(queue).maximum, &queue.leaf.user_limit_factor);
        let is_capped =
            lint.is_stated(maximum) && !lint.reader.is_rejected(&maximum.origin.key.text());
        if is_capped && !span.in_memory && span.cap * SLACK < span.guarantee {
            let problem = format!(
                "holds {} to {} of the cluster, below its guarantee of {}",
                queue.path,
                span.show(span.cap),
                span.show(span.guarantee)
            );
            lint.reader.warn(&maximum.origin, problem, "raise it; it is a percentage, up to 100");
        }
        if !queue.is_leaf() || lint.is_meant(&format!("{CAPACITY_PREFIX}{}.queues", queue.path)) {
            return;
        }
        if is_capped && factor.value == Some(1.0) && span.guarantee > 0.0 && span.can_grow() {
            let key = factor.origin.key.text();
            if !lint.is_meant(&key) && !lint.reader.is_rejected(&key) {
                let key = if lint.is_stated(factor) { key.into_owned() } else { String::new() };
                held_back.entry(key).or_default().push((queue, span));
            }
        }
        if is_sound {
            check_takes_apps(lint, queue, span);
        }
    });
    held_back.values().for_each(|leaves| report_factor(lint, leaves));
}

/// The `leaves` have their factor from one key, or from none.
fn report_factor(lint: &Lint, leaves: &[(&QueueSettings, Span)]) {
    let [(first, span), others @ ..] = leaves else { return };
    let factor = &first.leaf.user_limit_factor;
    let (state, place) = if lint.is_stated(factor) {
        ("is 1", &factor.origin)
    } else {
        ("is not set, and so 1", &own(first).maximum.origin)
    };
    let mut message = format!(
        "{} {state}: {} may grow to {}, but one user stops at its guarantee of {} even on an idle \
         cluster",
        factor.origin.key,
        first.path,
        span.show(span.cap),
        span.show(span.guarantee),
    );
    let help = if others.is_empty() {
        let enough = (span.cap / span.guarantee * 10.0 / SLACK).ceil() / 10.0;
        format!("set it to {enough} to let one user reach the maximum")
    } else {
        message += &format!("; likewise in {}", some_of(others.iter().map(|(q, _)| &q.path)));
        format!("set it on each, or set {CAPACITY_PREFIX}user-limit-factor to -1 for no limit")
    };
    lint.warn_at(place, message, help);
}

/// A leaf's limit on applications follows its guarantee, and is rounded down.
fn check_takes_apps(lint: &Lint, leaf: &QueueSettings, span: Span) {
    let (settings, limit) = (lint.settings, &leaf.leaf.max_apps);
    let follows = limit.value.is_none() && settings.max_apps_per_queue.is_none();
    let capacity = &own(leaf).capacity.origin;
    if follows
        && !span.in_memory
        && !leaf.partitions.has_labels()
        && !lint.is_meant(&capacity.key.text())
        && settings.max_apps.value as f32 * span.guarantee < 1.0
    {
        let message = format!(
            "{} refuses every application: it may have {} of the cluster's {}, which rounds to none",
            leaf.path,
            span.show(span.guarantee),
            settings.max_apps.value,
        );
        let parent = leaf.path.parent().unwrap_or_else(QueuePath::root);
        let list = lint.reader.origin(&format!("{CAPACITY_PREFIX}{parent}.queues"));
        let help = format!("set {}, or raise its capacity", limit.origin.key);
        lint.warn_at(if capacity.place.is_some() { capacity } else { &list }, message, help);
    }
}

fn check_priorities(lint: &Lint, parent: &QueueSettings, queue: &QueueSettings) {
    let origin = |path: &QueuePath, name: &str| {
        lint.reader.origin(&format!("{CAPACITY_PREFIX}{path}.{name}"))
    };
    if queue.priority != 0 && parent.child_order == ChildOrder::Utilization {
        let problem = format!("has no effect, as {} orders its children by use alone", parent.path);
        let help =
            format!("set {} to priority-utilization", origin(&parent.path, "ordering-policy").key);
        lint.reader.warn(&origin(&queue.path, "priority"), problem, help);
    }
    let highest = lint.settings.max_priority;
    if queue.leaf.default_priority > highest {
        const KEY: &str = "yarn.cluster.max-application-priority";
        let problem = format!("counts as {highest}, the highest that {KEY} allows");
        let own = origin(&queue.path, "default-application-priority");
        lint.reader.warn(&own, problem, format!("raise {KEY} in yarn-site.xml"));
    }
}

/// Limits that leave a leaf no container at all. A stopped queue, no applications and a maximum of
/// nothing are the usual ways to close one, and count as meant.
fn check_runs_anything(lint: &Lint) {
    let (least, mut reported) = (lint.settings.minimum_allocation.memory, BTreeSet::new());
    lint.walk(|line| {
        let leaf = last(line);
        let is_closed = leaf.max_parallel_apps.as_ref().is_some_and(|limit| limit.value == 0);
        if !leaf.is_leaf() || is_stopped(line) || is_closed {
            return;
        }
        let mut report = |origin: &Origin, state: &str| {
            if reported.insert(origin.key.to_string()) {
                let problem = format!("is {state}, so nothing can run in {}", leaf.path);
                lint.reader.warn(origin, problem, "raise it");
            }
        };
        let too_small = format!("below the smallest container, of {least} MiB");
        if (1..least).contains(&leaf.largest_container.value.memory) {
            report(&leaf.largest_container.origin, &too_small);
        }
        let largest = &leaf.largest_container;
        // A list with no vcores has a warning of its own.
        if largest.value.vcores == 0
            && largest.value.memory > 0
            && !largest.origin.key.ends_with(".maximum-allocation")
        {
            report(&largest.origin, "without vcores");
        }
        if lint.settings.fair.is_none() {
            if leaf.leaf.user_limit_factor.value == Some(0.0) {
                report(&leaf.leaf.user_limit_factor.origin, "0");
            }
            return;
        }
        if leaf.fair.am_share.value == Some(0.0) {
            report(&leaf.fair.am_share.origin, "0");
        }
        for maximum in line.iter().map(|queue| &queue.fair.maximum) {
            let memory = maximum.value.as_ref().map(|share| share.part(0));
            if matches!(memory, Some(Part::Absolute(most)) if (1..least).contains(&most)) {
                report(&maximum.origin, &too_small);
            }
        }
    });
}

/// The default for all queues applies to parents too, the root among them.
fn check_parallel_apps(lint: &Lint) {
    let is_default = |origin: &Origin| {
        origin.key.starts_with("<queueMaxAppsDefault>")
            || origin.key.text().strip_prefix(CAPACITY_PREFIX) == Some("max-parallel-apps")
    };
    let mut is_reported = false;
    lint.walk(|line| {
        let Some(own) = &last(line).max_parallel_apps else { return };
        for above in line {
            if let Some(limit) = &above.max_parallel_apps
                && is_default(&limit.origin)
                && limit.value < own.value
                && !std::mem::replace(&mut is_reported, true)
            {
                let problem = format!(
                    "applies to parents too, so all of {} runs at most {} applications, and {} \
                     never its {}",
                    above.path,
                    limit.value,
                    last(line).path,
                    own.value
                );
                let help = format!("give {} and the other parents limits of their own", above.path);
                lint.reader.warn(&limit.origin, problem, help);
            }
        }
    });
}

fn check_fair(lint: &Lint, line: &[&QueueSettings]) {
    let [above @ .., queue] = line else { return };
    if let Some(maximum) = queue.fair.child_maximum.as_ref().filter(|_| queue.is_leaf()) {
        let problem = format!("has no effect, as {} is a leaf", queue.path);
        lint.reader.warn(&maximum.origin, problem, "give the queue type=\"parent\"");
    }
    let minimum = &queue.fair.minimum;
    let is_lower = |parent: &&&QueueSettings| {
        let most = parent.fair.maximum.value.as_ref().map(|maximum| maximum.part(0));
        let least = parent.fair.minimum.value.memory;
        matches!(most, Some(Part::Absolute(most)) if most.max(least) < minimum.value.memory)
    };
    if let Some(parent) = above.iter().find(is_lower) {
        let problem = format!("can never be met, as it is above {}", parent.fair.maximum.origin);
        lint.reader.warn(&minimum.origin, problem, "lower it, or raise that maximum");
    }
}
