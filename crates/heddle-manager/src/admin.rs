//! The calls of administrators: refreshing the queues, and node labels.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::{LabelSource, ManagerSettings, SchedulerSettings};
use heddle_model::{Acl, Caller, Label, LabelInfo, NodeId, Refusal, RefusalKind, Setting};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::nodes::LONGEST_HOST;

fn refuse(message: impl Into<String>) -> Result<(), Refusal> {
    Err(RefusalKind::Other.because(message))
}

impl Manager {
    /// Applies new settings whole, or changes nothing.
    pub fn refresh(
        &mut self,
        mut settings: ManagerSettings,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the queues")?;
        if let Some(objection) = self.own_objection(&settings) {
            return refuse(objection);
        }
        if let Err(objections) = self.scheduler.refresh(std::mem::take(&mut settings.scheduler)) {
            return refuse(objections.join("\n"));
        }
        self.settings = settings;
        self.watch_idle_queues();
        Ok(())
    }

    /// All that would keep [`Manager::refresh`] from applying `settings` now.
    pub fn objections(&self, settings: &ManagerSettings) -> Vec<String> {
        let of_scheduler = self.scheduler.objections(&settings.scheduler);
        self.own_objection(settings).into_iter().chain(of_scheduler).collect()
    }

    fn own_objection(&self, new: &ManagerSettings) -> Option<String> {
        let fixed = [
            (new.label_source != self.settings.label_source, "yarn.node-labels.*"),
            (
                new.recovers_apps != self.settings.recovers_apps,
                "yarn.resourcemanager.recovery.enabled",
            ),
        ];
        let (_, what) = fixed.into_iter().find(|(changed, _)| *changed)?;
        Some(format!("{what} cannot change while running; undo that, or restart"))
    }

    /// Those in force, without the queues below the root.
    pub fn scheduler_settings(&self) -> &SchedulerSettings {
        self.scheduler.settings()
    }

    pub fn admins(&self) -> &Setting<Acl> {
        &self.settings.admins
    }

    pub fn set_admins(&mut self, admins: Setting<Acl>) {
        self.settings.admins = admins;
    }

    pub fn set_max_priority(&mut self, priority: i32) {
        self.scheduler.set_max_priority(priority);
    }

    /// Each node that has a label, and each host (as port 0) or node that is to have one.
    pub fn labelled_nodes(&self) -> BTreeMap<NodeId, Label> {
        let assigned = (self.assigned_labels.iter()).map(|((host, port), label)| {
            (NodeId { host: host.clone(), port: *port }, label.clone())
        });
        let registered = self.nodes.keys().map(|key| self.scheduler.node(key));
        let registered = registered.map(|node| (node.id.clone(), node.label.clone()));
        assigned.chain(registered).filter(|(_, label)| !label.is_default()).collect()
    }

    fn check_may_label(&self, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "change node labels")?;
        match self.settings.label_source {
            LabelSource::Disabled => {
                refuse("node labels are off; set yarn.node-labels.enabled to true and restart")
            }
            LabelSource::Administrator | LabelSource::Nodes => Ok(()),
        }
    }

    pub fn add_labels(&mut self, labels: &[LabelInfo], caller: &Caller) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        self.scheduler.add_labels(labels)?;
        self.save_labels();
        Ok(())
    }

    /// The labels' nodes go to the default partition.
    pub fn remove_labels(&mut self, labels: &[Label], caller: &Caller) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        labels.iter().try_for_each(|label| self.scheduler.check_label_removal(label))?;
        self.assigned_labels.retain(|_, label| !labels.contains(label));
        for key in self.node_keys_where(|_, label| labels.contains(label)) {
            self.relabel(key, &Label::default());
        }
        labels.iter().for_each(|label| self.scheduler.remove_label(label));
        self.save_labels();
        Ok(())
    }

    /// Gives each node a label, now or when it registers. Port 0 stands for every node of the
    /// host, and the default label for none.
    pub fn assign_labels(
        &mut self,
        nodes: &[(NodeId, Label)],
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_may_label(caller)?;
        if self.settings.label_source == LabelSource::Nodes {
            return refuse(
                "the nodes set their own labels here (yarn.node-labels.configuration-type)",
            );
        }
        if let Some((_, label)) = nodes.iter().find(|(_, label)| !self.scheduler.has_label(label)) {
            return refuse(format!("the cluster has no label {label}; add it first"));
        }
        if nodes.iter().any(|(node, _)| node.host.as_str().len() > LONGEST_HOST) {
            return refuse(format!("a node's host name may have {LONGEST_HOST} bytes"));
        }
        self.save_labels();
        for (NodeId { host, port }, label) in nodes {
            if *port == 0 {
                let own = self.assigned_labels.range((host.clone(), 1)..=(host.clone(), u16::MAX));
                for key in own.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
                    self.assigned_labels.remove(&key);
                }
            }
            self.assigned_labels.insert((host.clone(), *port), label.clone());
        }
        let hosts: BTreeSet<_> = nodes.iter().map(|(node, _)| &node.host).collect();
        for key in self.node_keys_where(|id, _| hosts.contains(&id.host)) {
            let label = self.label_for(self.scheduler.node(key).id, None).unwrap_or_default();
            self.relabel(key, &label);
        }
        Ok(())
    }

    fn node_keys_where(&self, test: impl Fn(&NodeId, &Label) -> bool) -> Vec<NodeKey> {
        let nodes = self.nodes.keys().map(|key| (key, self.scheduler.node(key)));
        nodes.filter(|(_, node)| test(node.id, node.label)).map(|(key, _)| key).collect()
    }
}
