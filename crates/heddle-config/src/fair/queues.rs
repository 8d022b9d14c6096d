//! The queues that the allocation file declares.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use heddle_model::settings::{FairPolicy, FairQueue, Part, QueueSettings, SchedulerSettings};
use heddle_model::{Acl, KeyPatterns, QueuePath, Resources, Setting, Shared};

use super::fields::Fields;
use crate::Diagnostic;
use crate::diagnostic::quote;
use crate::element::Element;
use crate::tree_limits::{DEEPEST_QUEUE, LONGEST_PATH, MOST_QUEUES};

pub(crate) const KNOWN: &str = "queue pool weight minResources maxResources maxChildResources \
    maxContainerAllocation maxContainerResources maxRunningApps maxAMShare schedulingPolicy \
    schedulingMode aclSubmitApps aclAdministerApps minSharePreemptionTimeout \
    fairSharePreemptionTimeout fairSharePreemptionThreshold allowPreemptionFrom";
const CONTAINER_LIMIT: [&str; 2] = ["maxContainerAllocation", "maxContainerResources"];
const SCHEDULER_MAXIMUM: &str = "yarn.scheduler.maximum-allocation-mb and -vcores";

struct Tree<'a> {
    top: &'a Fields<'a>,
    defaults: &'a QueueSettings,
    settings: &'a SchedulerSettings,
    queues: Cell<usize>,
    key_patterns: RefCell<KeyPatterns>,
}

/// `defaults` is a queue that sets nothing.
pub(super) fn read(
    top: &Fields,
    defaults: &QueueSettings,
    settings: &SchedulerSettings,
) -> QueueSettings {
    let tree =
        Tree { top, defaults, settings, queues: Cell::new(0), key_patterns: RefCell::default() };
    let declared: Vec<&Element> = top.elements.iter().copied().filter(|e| e.is_queue()).collect();
    let is_root = |element: &&Element| element.attribute("name").eq_ignore_ascii_case("root");
    let Some(root) = declared.iter().copied().find(is_root) else {
        let mut root = tree.queue(QueuePath::root(), &[], None);
        root.children = tree.children(&root, &declared);
        return root;
    };
    for other in declared.iter().filter(|other| !std::ptr::eq(**other, root)) {
        let message = format!("queue {} is beside root", quote(other.attribute("name")));
        let error = Diagnostic::error(message).at(Some(other.place.clone()));
        top.reader.report(error.help("move it into root, or leave root out"));
    }
    tree.queue(QueuePath::root(), &[root], None)
}

impl Tree<'_> {
    fn children(&self, parent: &QueueSettings, elements: &[&Element]) -> Vec<QueueSettings> {
        let mut by_name: BTreeMap<&str, Vec<&Element>> = BTreeMap::new();
        for element in elements.iter().filter(|element| element.is_queue()) {
            by_name.entry(element.attribute("name").trim()).or_default().push(element);
        }
        let child = |(name, holders): (&str, Vec<&Element>)| {
            let path = parent.path.child(name);
            let report = |found: Diagnostic, at: &Element| {
                self.top.reader.report(found.at(Some(at.place.clone())));
            };
            if let Err(error) = self.check_name(name, &path) {
                report(error, holders[0]);
                return None;
            }
            for again in &holders[1..] {
                let message = format!("queue {path} is declared again; the two are taken as one");
                report(Diagnostic::warning(message).help("rename one, or join them"), again);
            }
            Some(self.queue(path, &holders, Some(parent)))
        };
        let within_limit = by_name.into_iter().take_while(|_| self.queues.get() <= MOST_QUEUES);
        let mut children: Vec<_> = within_limit.filter_map(child).collect();
        children.shrink_to_fit();
        children
    }

    fn check_name(&self, name: &str, path: &QueuePath) -> Result<(), Diagnostic> {
        self.queues.set(self.queues.get() + 1);
        let path = path.as_str();
        if name.is_empty() {
            Err(Diagnostic::error("the queue has no name").help("write <queue name=\"...\">"))
        } else if name.contains('.') {
            let message = format!("the queue name {} has a dot", quote(name));
            Err(Diagnostic::error(message).help("nest one <queue> in another, or write _dot_"))
        } else if path.matches('.').count() > DEEPEST_QUEUE
            || path.len() > LONGEST_PATH
            || self.queues.get() > MOST_QUEUES
        {
            let message = format!(
                "a tree may have {MOST_QUEUES} queues, {DEEPEST_QUEUE} levels, and paths of \
                 {LONGEST_PATH} bytes"
            );
            Err(Diagnostic::error(message)
                .help("declare fewer, or use shorter names")
                .unsupported())
        } else {
            Ok(())
        }
    }

    fn queue(
        &self,
        path: QueuePath,
        holders: &[&Element],
        parent: Option<&QueueSettings>,
    ) -> QueueSettings {
        let (reader, types) = (self.top.reader, &self.settings.resource_types);
        let fields = Fields::new(reader, types, format!(" of {path}"), holders);
        fields.check_names(KNOWN);
        for holder in holders {
            holder.check_markup(reader, &["name", "type"]);
            if !["", "parent", "leaf"].contains(&holder.attribute("type")) {
                let message = format!("the type of {path} is ignored, as it is not \"parent\"");
                let warning = Diagnostic::warning(message).at(Some(holder.place.clone()));
                reader.report(warning.help("write type=\"parent\", or no type"));
            }
        }
        let is_parent = parent.is_none()
            || holders.iter().any(|holder| holder.attribute("type") == "parent")
            || fields.elements.iter().any(|element| element.is_queue());
        let acl =
            |name| fields.acl(name, if parent.is_none() { Acl::Everyone } else { Acl::nobody() });
        let above = parent.unwrap_or(self.defaults);
        let mut queue = QueueSettings {
            path,
            submit_acl: acl("aclSubmitApps"),
            administer_acl: acl("aclAdministerApps"),
            largest_container: (self.largest_container(&fields, parent.is_none()))
                .map_or_else(|| above.largest_container.clone(), Shared::from),
            max_parallel_apps: fields
                .count("maxRunningApps")
                .or(self.defaults.max_parallel_apps.clone()),
            preemption: above.preemption.clone(),
            fair: self.shares(&fields, is_parent, parent).into(),
            ..self.defaults.clone()
        };
        override_preemption(&fields, &mut queue);
        let is_branch =
            is_parent && (parent.is_some() || fields.elements.iter().any(|e| e.is_queue()));
        for element in fields.named("maxAMShare").chain(fields.named("reservation")) {
            if is_branch {
                reader.reject(&fields.origin(element), "is on a parent", "move it to the leaves");
            }
        }
        self.share_keys(&mut queue);
        queue.children = self.children(&queue, &fields.elements);
        queue
    }

    /// Frees the queue's own copies of the text of its keys.
    fn share_keys(&self, queue: &mut QueueSettings) {
        let fair = &mut *queue.fair;
        let origins = [
            &mut queue.submit_acl.origin,
            &mut queue.administer_acl.origin,
            &mut fair.weight.origin,
            &mut fair.minimum.origin,
            &mut fair.maximum.origin,
            &mut fair.am_share.origin,
        ];
        let of_limit = queue.max_parallel_apps.as_mut().map(|limit| &mut limit.origin);
        let keys = origins.into_iter().chain(of_limit).map(|origin| &mut origin.key);
        self.key_patterns.borrow_mut().share(&queue.path, keys);
    }

    fn shares(
        &self,
        fields: &Fields,
        is_parent: bool,
        parent: Option<&QueueSettings>,
    ) -> FairQueue {
        let defaults = &self.defaults.fair;
        let weight = fields.number("weight");
        let minimum = fields.absolute(&["minResources"], 0);
        let queue = FairQueue {
            is_parent,
            weight: weight.map_or_else(
                || fields.unset("weight", 1.0),
                |weight| fields.bounded(weight, f32::MAX, "write a number from 0 up"),
            ),
            minimum: minimum.map_or_else(
                || fields.unset("minResources", Resources::default()),
                |own| own.map(|own| own.map(|amount| amount.min(Resources::LARGEST_AMOUNT))),
            ),
            maximum: fields
                .maximum("maxResources")
                .map_or(defaults.maximum.clone(), |m| m.map(Some)),
            child_maximum: fields.maximum("maxChildResources"),
            policy: self.policy(fields, is_parent, parent),
            policy_place: fields.named("schedulingPolicy").last().map(|own| own.place.clone()),
            am_share: fields.am_share("maxAMShare").unwrap_or_else(|| {
                match defaults.am_share.origin.place {
                    Some(_) => defaults.am_share.clone(),
                    None => fields.unset("maxAMShare", defaults.am_share.value),
                }
            }),
        };
        let is_below = |(index, least): (usize, i64)| {
            let most = queue.maximum.value.as_ref().map(|maximum| maximum.part(index));
            matches!(most, Some(Part::Absolute(most)) if most < least)
        };
        if queue.minimum.value.amounts().enumerate().any(is_below) {
            let problem = format!("is above {}, which is raised to it", queue.maximum.origin.key);
            fields.reader.warn(
                &queue.minimum.origin,
                problem,
                "lower it to the maximum, or raise that",
            );
        }
        queue
    }

    /// Hadoop leaves the queues out in both cases that are warned of here, and says so only in its log.
    fn policy(
        &self,
        fields: &Fields,
        is_parent: bool,
        parent: Option<&QueueSettings>,
    ) -> FairPolicy {
        let Some(Setting { value, origin }) =
            fields.policy(&["schedulingPolicy", "schedulingMode"])
        else {
            return self.defaults.fair.policy;
        };
        if value == FairPolicy::Fifo && is_parent {
            let problem = "is fifo, which is only for leaves, so fair is used";
            fields.reader.warn_unportable(
                &origin,
                problem,
                "write fair or drf here, and fifo on the leaves",
            );
            return FairPolicy::Fair;
        }
        if let Some(parent) = parent.filter(|parent| parent.fair.policy == FairPolicy::Fair)
            && value == FairPolicy::Drf
        {
            let problem = format!(
                "is drf, but {} above it is fair and shares out only memory; Hadoop would not \
                 create this queue",
                parent.path,
            );
            let help = format!("set <schedulingPolicy> of {} to drf", parent.path);
            fields.reader.warn_unportable(&origin, &problem, &help);
        }
        value
    }

    fn largest_container(&self, fields: &Fields, is_root: bool) -> Option<Setting<Resources>> {
        let own = fields.absolute(&CONTAINER_LIMIT, i64::MAX)?;
        if is_root {
            let help = format!("set {SCHEDULER_MAXIMUM} for the whole cluster");
            let problem = format!("is ignored: root's limit is {SCHEDULER_MAXIMUM}");
            fields.reader.warn_unportable(&own.origin, &problem, &help);
            return None;
        }
        let most = &self.settings.largest_container.value;
        let stated = own.value.map(|amount| if amount == i64::MAX { 0 } else { amount });
        if !stated.fits_in(most) {
            let problem = format!(
                "is above {SCHEDULER_MAXIMUM}, so the limit is {}",
                self.settings.resource_types.describe(&own.value.min_each(most)),
            );
            fields.reader.warn(&own.origin, problem, "lower it, or raise the scheduler's maximum");
        }
        // What is above the scheduler's maximum stays, so that a refusal names the limit that binds.
        Some(own)
    }
}

/// `queue` has its parent's settings so far.
fn override_preemption(fields: &Fields, queue: &mut QueueSettings) {
    let preemption = &mut queue.preemption;
    if let Some(timeout) = fields.timeout("minSharePreemptionTimeout") {
        preemption.min_share_timeout = timeout.into();
    }
    if let Some(timeout) = fields.timeout("fairSharePreemptionTimeout") {
        preemption.fair_share_timeout = timeout.into();
    }
    if let Some(threshold) = fields.threshold("fairSharePreemptionThreshold") {
        preemption.fair_share_threshold = threshold.into();
    }
    match fields.flag("allowPreemptionFrom") {
        Some(own) if preemption.preemptable.value => preemption.preemptable = own,
        Some(own) if own.value => {
            let problem = format!("cannot undo {}", preemption.preemptable.origin);
            fields.reader.warn(&own.origin, problem, "set false on this queue's siblings instead");
        }
        _ => {}
    }
}
