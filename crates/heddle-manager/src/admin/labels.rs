//! Administrators adding, removing and assigning node labels.

use std::collections::BTreeSet;

use heddle_model::settings::LabelSource;
use heddle_model::{Caller, Label, LabelInfo, NodeId, Refusal};

use super::refuse;
use crate::nodes::LONGEST_HOST;
use crate::{Manager, NodeRefusal};

impl Manager {
    fn check_may_label(&self, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "change node labels")?;
        if self.cx.settings().label_source == LabelSource::Disabled {
            return refuse(
                "node labels are off; set yarn.node-labels.enabled to true, under the Capacity Scheduler, and restart",
            );
        }
        Ok(())
    }

    pub fn add_labels(&mut self, labels: &[LabelInfo], caller: &Caller) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        self.cx.scheduler.add_labels(labels)?;
        self.cx.writes.save_labels();
        Ok(())
    }

    /// The labels' nodes go to the default partition.
    pub fn remove_labels(&mut self, labels: &[Label], caller: &Caller) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        let (nodes, cx) = (&mut self.nodes, &mut self.cx);
        labels.iter().try_for_each(|label| cx.scheduler.check_label_removal(label))?;
        nodes.labels.retain(|label| !labels.contains(label));
        for node in nodes.iter() {
            if labels.contains(cx.scheduler.reports().node(node.key()).label) {
                node.relabel(&Label::default(), cx);
            }
        }
        labels.iter().for_each(|label| cx.scheduler.remove_label(label));
        cx.writes.save_labels();
        Ok(())
    }

    /// Gives each node a label, now or when it registers. Port 0 stands for every node of the
    /// host, and the default label for none.
    pub fn assign_labels(
        &mut self,
        wanted: &[(NodeId, Label)],
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        let (nodes, cx) = (&mut self.nodes, &mut self.cx);
        if cx.settings().label_source == LabelSource::Nodes {
            return refuse(
                "the nodes set their own labels here (yarn.node-labels.configuration-type)",
            );
        }
        if let Some((_, label)) = wanted.iter().find(|(_, label)| !cx.scheduler.has_label(label)) {
            return refuse(format!("the cluster has no label {label}; add it first"));
        }
        if wanted.iter().any(|(node, _)| node.host.as_str().len() > LONGEST_HOST) {
            return refuse(NodeRefusal::HostTooLong.to_string());
        }
        wanted.iter().for_each(|(node, label)| nodes.labels.assign(node, label));
        let hosts: BTreeSet<_> = wanted.iter().map(|(node, _)| &node.host).collect();
        for node in nodes.iter().filter(|node| hosts.contains(&node.id().host)) {
            node.relabel(&nodes.labels.label_for(node.id(), None, cx).unwrap_or_default(), cx);
        }
        cx.writes.save_labels();
        Ok(())
    }
}
