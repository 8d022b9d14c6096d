//! The tree of queues, with weights in place of capacities.

use heddle_model::settings::{FairPolicy, FairQueue, Part, QueueSettings, Share};
use heddle_model::words::some_of;
use heddle_model::{Acl, ResourceTypes, Resources};

use super::{Translation, VERY_MANY};

const MADE: &str = "auto-queue-creation-v2";
/// Weights stay as they are written if they give each sibling its steady share within this part.
const NEAR_ENOUGH: f64 = 0.005;

/// The percentage of the cluster's memory and vcores that a queue may have at most.
type Ceiling = [f64; 2];

fn number(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl Translation<'_> {
    pub(super) fn queues(&mut self) {
        let (root, all) = (&self.old.root, self.old.root.flatten());
        let mut maximums = all.iter().flat_map(|queue| {
            queue
                .fair
                .maximum
                .value
                .iter()
                .chain(queue.fair.child_maximum.as_ref().map(|own| &own.value))
        });
        if maximums.any(|share| matches!(share, Share::Each(_))) {
            self.set("legacy-queue-mode.enabled", false);
            self.differences.push(
                "Maximums that are not one percentage need Hadoop 3.4 or later, or Heddle."
                    .to_owned(),
            );
        }
        self.set(
            "maximum-am-resource-percent",
            self.fair.dynamic_queue.fair.am_share.value.unwrap_or(1.0),
        );
        self.queue(root, None, [100.0; 2]);
        let with_minimum = Vec::from_iter(
            all.iter().filter(|queue| !queue.fair.minimum.value.is_zero()).map(|queue| &queue.path),
        );
        if !with_minimum.is_empty() {
            self.differences.push(format!(
                "<minResources> has no counterpart. That of {} is only in the weights, and so grows and shrinks with the cluster.",
                some_of(with_minimum)
            ));
        }
        if root.fair.maximum.value.is_some() {
            self.differences.push("The root can have no maximum. Each queue below it has that maximum, but together they may pass it.".to_owned());
        }
    }

    fn queue(&mut self, queue: &QueueSettings, parent: Option<&QueueSettings>, above: Ceiling) {
        let key = |name: &str| format!("{}.{name}", queue.path);
        let mut ceiling = above;
        if let Some(parent) = parent {
            self.set(key("capacity"), format!("{}w", number(self.weight(queue, parent))));
            let of_root =
                parent.fair.maximum.value.as_ref().filter(|_| parent.path.parent().is_none());
            ceiling = self.maximum(
                key("maximum-capacity"),
                [queue.fair.maximum.value.as_ref(), of_root],
                &queue.fair.minimum.value,
                above,
            );
        }
        for (name, acl) in [
            ("acl_submit_applications", &queue.submit_acl),
            ("acl_administer_queue", &queue.administer_acl),
        ] {
            if parent.is_none() || acl.value != Acl::nobody() {
                self.set(key(name), &acl.value);
            }
        }
        if let Some(limit) = &queue.max_parallel_apps {
            self.set(key("max-parallel-apps"), limit.value);
        }
        let inherited = parent
            .map_or(&self.old.largest_container.value, |parent| &parent.largest_container.value);
        if queue.largest_container.value != *inherited {
            self.set(key("maximum-allocation-mb"), queue.largest_container.value.memory);
            self.set(key("maximum-allocation-vcores"), queue.largest_container.value.vcores);
        }
        if queue.preemption.preemptable.value
            != parent.is_none_or(|parent| parent.preemption.preemptable.value)
        {
            self.set(key("disable_preemption"), !queue.preemption.preemptable.value);
        }
        if queue.is_leaf() && parent.is_some() {
            return self.leaf(queue.path.as_str(), &queue.fair);
        }
        if !queue.children.is_empty() {
            self.set(
                key("queues"),
                Vec::from_iter(queue.children.iter().map(|child| child.path.name())).join(","),
            );
        }
        // A parent that has no children and makes none would be a leaf.
        if self.makes_queues_in(&queue.path) || queue.children.is_empty() {
            self.templates(queue, ceiling);
        }
        queue.children.iter().for_each(|child| self.queue(child, Some(queue), ceiling));
    }

    /// The Fair Scheduler has no limit for one user.
    fn leaf(&mut self, prefix: &str, own: &FairQueue) {
        self.set(format!("{prefix}.user-limit-factor"), -1);
        self.set(
            format!("{prefix}.maximum-am-resource-percent"),
            own.am_share.value.unwrap_or(1.0),
        );
        self.set(
            format!("{prefix}.ordering-policy"),
            if own.policy == FairPolicy::Fifo { "fifo" } else { "fair" },
        );
        if self.fair.size_based_weight && own.policy != FairPolicy::Fifo {
            self.set(format!("{prefix}.ordering-policy.fair.enable-size-based-weight"), true);
        }
    }

    fn templates(&mut self, parent: &QueueSettings, ceiling: Ceiling) {
        let (path, made) = (&parent.path, &self.fair.dynamic_queue);
        self.set(format!("{path}.{MADE}.enabled"), true);
        self.set(format!("{path}.{MADE}.max-queues"), VERY_MANY);
        let own = format!("{path}.{MADE}.leaf-template");
        // A rule may make a parent and a leaf at once. Such a template would also reach declared parents.
        let has_parents = parent.children.iter().any(|child| !child.is_leaf());
        let deeper = (!has_parents).then(|| format!("{path}.*.{MADE}.leaf-template"));
        for prefix in [&own].into_iter().chain(&deeper) {
            self.leaf(prefix, &made.fair);
            if let Some(limit) = &made.max_parallel_apps {
                self.set(format!("{prefix}.max-parallel-apps"), limit.value);
            }
        }
        let maximum = parent.fair.child_maximum.as_ref().map(|own| &own.value).or(made
            .fair
            .maximum
            .value
            .as_ref());
        let of_root = parent.fair.maximum.value.as_ref().filter(|_| path.parent().is_none());
        self.maximum(
            format!("{own}.maximum-capacity"),
            [maximum, of_root],
            &made.fair.minimum.value,
            ceiling,
        );
    }

    /// Minimums and maximums move steady shares away from the weights. The siblings' sum stays, so that
    /// a queue that is made on demand gets the same part.
    fn weight(&self, queue: &QueueSettings, parent: &QueueSettings) -> f64 {
        let steady = |own: &QueueSettings| self.steady.get(&own.path).copied().unwrap_or(0) as f64;
        let written = |own: &QueueSettings| f64::from(own.fair.weight.value);
        let [shares, weights]: [f64; 2] =
            [parent.children.iter().map(steady).sum(), parent.children.iter().map(written).sum()];
        let by_share = |own: &QueueSettings| steady(own) / shares * weights;
        let is_near = |own: &QueueSettings| {
            (by_share(own) - written(own)).abs() <= written(own) * NEAR_ENOUGH
        };
        if shares == 0.0 || parent.children.iter().all(is_near) {
            written(queue)
        } else {
            by_share(queue)
        }
    }

    /// Sets the least of `limits`, which never cut into a `minimum`. A Fair percentage is of the cluster, and a Capacity one of the parent's maximum.
    fn maximum(
        &mut self,
        key: String,
        limits: [Option<&Share>; 2],
        minimum: &Resources,
        above: Ceiling,
    ) -> Ceiling {
        let (mut ceiling, mut parts) = (above, Vec::new());
        for (index, kind) in self.old.resource_types.all().iter().enumerate() {
            let own = limits
                .iter()
                .flatten()
                .map(|share| share.part(index))
                .filter(|part| *part != FairQueue::UNLIMITED);
            let least = own.reduce(|first, second| match (first, second) {
                (Part::Percent(first), Part::Percent(second)) => Part::Percent(first.min(second)),
                _ => first,
            });
            let amount = match least {
                Some(Part::Absolute(amount)) => amount.max(minimum.get(index)).to_string(),
                Some(Part::Percent(percent)) => {
                    let (of_parent, percent) =
                        (above[index.min(1)], f64::from(percent).min(above[index.min(1)]));
                    ceiling.iter_mut().skip(index).take(1).for_each(|own| *own = percent);
                    format!("{}%", number(percent / of_parent.max(f64::MIN_POSITIVE) * 100.0))
                }
                _ => "100%".to_owned(),
            };
            parts.push((
                if kind.name == ResourceTypes::MEMORY { "memory" } else { &kind.name },
                amount,
            ));
        }
        match parts[0]
            .1
            .strip_suffix('%')
            .filter(|_| parts.iter().all(|(_, own)| *own == parts[0].1))
        {
            Some("100") => {}
            Some(percent) => self.set(key, percent),
            None => self.set(
                key,
                format!(
                    "[{}]",
                    Vec::from_iter(parts.iter().map(|(name, own)| format!("{name}={own}")))
                        .join(",")
                ),
            ),
        }
        ceiling
    }
}
