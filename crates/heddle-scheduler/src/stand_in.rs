//! The real scheduler on nodes that are made up, to see what settings come to.

use std::collections::BTreeSet;

use heddle_model::settings::SchedulerSettings;
use heddle_model::{Label, LabelInfo, NodeId, Rack, Resources};

use crate::Scheduler;

impl Scheduler {
    /// Each partition that the settings name has one node, of the size that `size_of` gives.
    pub fn stand_in(
        settings: &SchedulerSettings,
        size_of: impl Fn(&Label) -> Resources,
    ) -> Scheduler {
        let mut scheduler = Scheduler::new(settings.clone());
        let queues = settings.root.flatten();
        let labels: BTreeSet<&Label> = queues.iter().flat_map(|q| q.partitions.keys()).collect();
        let infos = labels.iter().filter(|label| !label.is_default());
        let infos: Vec<_> =
            infos.map(|&label| LabelInfo { label: label.clone(), exclusive: true }).collect();
        // No cluster could have labels that are refused here, so their partitions are left out.
        let has_labels = scheduler.add_labels(&infos).is_ok();
        let labels = labels.into_iter().filter(|label| has_labels || label.is_default());
        for (port, label) in (1..=u16::MAX).zip(labels) {
            let id = NodeId { host: "stand-in".into(), port };
            scheduler.add_node(id, Rack::UNMAPPED.into(), label, size_of(label));
        }
        scheduler.catch_up();
        scheduler
    }
}
