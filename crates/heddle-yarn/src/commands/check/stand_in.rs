//! The real scheduler, on nodes that are made up.

use std::collections::BTreeSet;

use heddle_model::settings::SchedulerSettings;
use heddle_model::{Label, LabelInfo, NodeId, Rack, Resources};
use heddle_scheduler::Scheduler;

/// More than any queue is given in amounts, so that none of those is cut to fit.
pub const VAST: i64 = 1 << 40;

/// Each partition has one node, with `each` of every resource. The default one has the memory and
/// vcores of `known` instead.
pub fn with_nodes(settings: &SchedulerSettings, known: Option<&Resources>, each: i64) -> Scheduler {
    let mut scheduler = Scheduler::new(settings.clone());
    let size = Resources::from_fn(settings.resource_types.all().len(), |_| each);
    let queues = settings.root.flatten();
    let labels: BTreeSet<&Label> = queues.iter().flat_map(|q| q.partitions.keys()).collect();
    let infos = labels.iter().filter(|label| !label.is_default());
    let infos: Vec<_> =
        infos.map(|&label| LabelInfo { label: label.clone(), exclusive: true }).collect();
    // No cluster could have labels that are refused here, so their partitions are left out.
    let has_labels = scheduler.add_labels(&infos).is_ok();
    let labels = labels.into_iter().filter(|label| has_labels || label.is_default());
    for (port, label) in (1..=u16::MAX).zip(labels) {
        let size = match known.filter(|_| label.is_default()) {
            Some(known) => size.with(0, known.memory).with(1, known.vcores),
            None => size.clone(),
        };
        let id = NodeId { host: "stand-in".into(), port };
        scheduler.add_node(id, Rack::UNMAPPED.into(), label, size);
    }
    scheduler.catch_up();
    scheduler
}

/// For submissions. On a vast cluster a queue in amounts would be too small a part to admit any
/// application, so one of unknown size has no nodes, as at a start.
pub fn for_intake(settings: &SchedulerSettings, known: Option<&Resources>) -> Scheduler {
    match known {
        Some(_) => with_nodes(settings, known, VAST),
        None => Scheduler::new(settings.clone()),
    }
}
