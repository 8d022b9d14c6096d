//! Reports of the cluster, its nodes, its labels and its queues, which anyone may see.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppReport, Attributes, Caller, ClusterReport, Host, Label, LabelInfo, NodeCounts, NodeId,
    NodeReport, PartitionReport, QueueDetail, QueuePath, QueueReport, Refusal, RefusalKind,
    ResourceProfiles, Resources, Timestamp, Utilization,
};

use crate::Manager;
use crate::apps::UserCounts;
use crate::nodes::Node;

pub struct QueueInfo {
    pub queue: Box<QueueReport>,
    pub apps: Vec<Arc<AppReport>>,
}

/// All that metrics and the scheduler's route say of the queues.
pub struct WholeTree {
    pub root: QueueReport,
    pub details: BTreeMap<QueuePath, QueueDetail>,
    pub cluster_size: Resources,
    /// See [`Manager::age_buckets`].
    pub age_buckets: Vec<u32>,
    pub user_counts: Option<UserCounts>,
}

impl Manager {
    pub fn whole_tree(&self, with_users: bool) -> Result<WholeTree, Refusal> {
        Ok(WholeTree {
            root: self.queue_report("root")?,
            details: self.queue_details(),
            cluster_size: self.cluster_size(),
            age_buckets: self.age_buckets(),
            user_counts: with_users.then(|| self.user_counts()),
        })
    }

    pub fn cluster_report(&self) -> ClusterReport {
        let mut utilization = Utilization::default();
        for own in self.nodes.iter().map(Node::utilization) {
            utilization.physical_memory += own.physical_memory;
            utilization.virtual_memory += own.virtual_memory;
            utilization.cpu += own.cpu;
        }
        ClusterReport {
            started: self.started,
            nodes: self.node_counts(),
            size: self.cluster_size(),
            utilization,
            allocation_delay: self.cx.master_delays.allocation,
            launch_delay: self.cx.master_delays.launch,
            register_delay: self.cx.master_delays.register,
        }
    }

    pub fn started(&self) -> Timestamp {
        self.started
    }

    pub fn cluster_size(&self) -> Resources {
        self.cx.scheduler.reports().cluster_size()
    }

    pub fn report_of_node(&self, id: &NodeId) -> Option<NodeReport> {
        self.nodes.report_of(id, &self.cx)
    }

    /// The registered nodes, then those that were lost or shut down.
    pub fn node_reports(&self) -> Vec<NodeReport> {
        self.nodes.reports(&self.cx)
    }

    pub fn node_counts(&self) -> NodeCounts {
        self.nodes.counts()
    }

    pub fn labels(&self) -> Vec<LabelInfo> {
        self.cx.scheduler.reports().labels()
    }

    /// Each node that has a label, and each host (as port 0) or node that is to have one.
    pub fn labelled_nodes(&self) -> BTreeMap<NodeId, Label> {
        let registered = self
            .nodes
            .iter()
            .map(|node| (node.id(), self.cx.scheduler.reports().node(node.key()).label));
        let all =
            self.nodes.labels.iter().chain(registered).filter(|(_, label)| !label.is_default());
        all.map(|(id, label)| (id.clone(), label.clone())).collect()
    }

    /// What [`Manager::labelled_nodes`] has for one node or host.
    pub fn label_of(&self, id: &NodeId) -> Option<Label> {
        let own = self.nodes.key_of(id).map(|key| self.cx.scheduler.reports().node(key).label);
        own.into_iter().chain(self.nodes.labels.get(id)).find(|label| !label.is_default()).cloned()
    }

    /// How many nodes of each partition add to its size. One that was unhealthy when its drain began does not.
    pub fn active_node_counts(&self) -> BTreeMap<Label, u32> {
        let mut counts = BTreeMap::<Label, u32>::new();
        for node in self.nodes.iter().filter(|node| node.is_healthy()) {
            let label = self.cx.scheduler.reports().node(node.key()).label;
            *counts.entry(label.clone()).or_default() += 1;
        }
        counts
    }

    /// Each host that has attributes.
    pub fn host_attributes(&self) -> BTreeMap<Host, Attributes> {
        self.nodes.attributes.all()
    }

    pub fn profiles(&self) -> Result<Arc<ResourceProfiles>, Refusal> {
        self.cx.settings().profiles.clone().ok_or_else(|| {
            let message = "resource profiles are off; set yarn.resourcemanager.resource-profiles.enabled to true";
            RefusalKind::FeatureNotEnabled.because(message)
        })
    }

    pub fn partition_reports(&self) -> Vec<PartitionReport> {
        self.cx.scheduler.reports().partition_reports()
    }

    pub fn detail_of_queue(&self, path: &QueuePath) -> Option<QueueDetail> {
        self.cx.scheduler.reports().detail_of_queue(path)
    }

    pub fn queue_details(&self) -> BTreeMap<QueuePath, QueueDetail> {
        self.cx.scheduler.reports().queue_details()
    }

    /// The queue with this full path or last component, and all below it.
    pub fn queue_report(&self, name: &str) -> Result<QueueReport, Refusal> {
        let mut report = self.cx.scheduler.reports().queue_report(name)?;
        self.apps.add_counts(&mut report, &self.cx);
        Ok(report)
    }

    pub fn user_counts(&self) -> UserCounts {
        self.apps.user_counts(&self.cx)
    }

    /// The least age, in minutes, of each bucket in which running applications are counted.
    pub fn age_buckets(&self) -> Vec<u32> {
        [0].into_iter().chain(self.cx.settings().age_buckets.iter().copied()).collect()
    }

    /// A queue's report and, with a `viewer`, its live applications that they may view.
    pub fn queue_info(&self, name: &str, viewer: Option<&Caller>) -> Result<QueueInfo, Refusal> {
        let queue = Box::new(self.queue_report(name)?);
        let apps = viewer.map(|viewer| self.app_reports_in(name, viewer)).transpose()?;
        Ok(QueueInfo { queue, apps: apps.unwrap_or_default() })
    }

    /// The report of the root, without the counts, which cost more than all the rest.
    pub fn uncounted_queues(&self) -> Option<QueueReport> {
        self.cx.scheduler.reports().queue_report("root").ok()
    }

    /// Each queue, and whether `caller` may submit to it and administer it.
    pub fn queue_rights(&self, caller: &Caller) -> Vec<(QueuePath, bool, bool)> {
        self.cx.scheduler.access().rights(caller)
    }
}
