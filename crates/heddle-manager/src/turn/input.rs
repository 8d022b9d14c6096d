//! Everything that a driver can give the manager.
//!
//! An entry has the input's fields, the type of its reply, and what the manager does with it. Its
//! section gives its [`Durability`]. A question runs on the manager's thread, so it is for what
//! clients poll: one application, attempt, node or queue. A driver must ration the few
//! that look at every application, node or queue. Explanations read a copy of the manager.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::settings::{ManagerSettings, NodeLists, NodeResize};
use heddle_model::*;
use heddle_scheduler::Rejection;

use super::Pending;
use super::request::{Durability, Request, inputs};
use crate::{
    AppBrief, LaunchError, Manager, MasterReply, NodeRefusal, Oversight, QueueInfo, Removal,
    Tenant, WholeTree,
};

/// A reply to a node.
pub struct NodeReply<T> {
    pub reply: T,
    /// Whether the node has the label that it claims, if it claims one.
    pub has_label: Option<bool>,
}

/// The containers of an attempt that are alive.
pub struct Containers {
    pub reports: Vec<ContainerReport>,
    /// The application's owner.
    pub user: UserName,
}

inputs! {
    |manager|

    answered after the pass {
        Allocate { attempt: AttemptId, request: AllocateRequest } -> Result<MasterReply, Refusal> {
            match manager.allocate(attempt, request) {
                Ok(()) => Pending::Allocate(attempt),
                Err(refusal) => Pending::Answered(Reply::Allocate(Err(refusal))),
            }
        }
    }

    commands (AtOnce) {
        RegisterNode { node: Box<NodeRegistration>, rack: Rack } -> NodeReply<Result<(), NodeRefusal>> {
            let claim = node.label.clone().map(|label| (node.id.clone(), label));
            let reply = manager.register_node(*node, rack);
            let has_label = claim.map(|(id, label)| manager.node_has_label(&id, &label));
            NodeReply { reply, has_label }
        }
        Heartbeat { heartbeat: NodeHeartbeat } -> NodeReply<HeartbeatReply> {
            let claim = heartbeat.label.clone().map(|label| (heartbeat.id.clone(), label));
            let reply = manager.node_heartbeat(heartbeat);
            let has_label = claim.map(|(id, label)| manager.node_has_label(&id, &label));
            NodeReply { reply, has_label }
        }
        ReportAttributes { node: NodeId, attributes: Attributes } -> Result<(), Refusal> {
            manager.report_attributes(&node, attributes)
        }
        SampleAll {} -> () {
            manager.sample_all()
        }
        Retell {} -> () {
            manager.retell()
        }
        UnregisterNode { node: NodeId } -> () {
            manager.unregister_node(&node)
        }
        RegisterMaster { attempt: AttemptId, registration: MasterRegistration, constraints: Vec<TagConstraint> }
            -> Result<(RegisterResponse, Option<Grantee>), Refusal> {
            let response = manager.register_constrained_master(attempt, registration, constraints);
            response.map(|response| (response, manager.grantee(attempt.app)))
        }
        /// Asks whether an [`Effect`](crate::Effect) that has had to wait is still wanted.
        AwaitsLaunch { container: ContainerId } -> bool {
            manager.awaits_launch(container)
        }
        /// Gives the outcome of an [`Effect`](crate::Effect).
        MasterLaunched { container: ContainerId, outcome: Result<(), LaunchError> } -> () {
            manager.master_launched(container, outcome)
        }
        /// Replaces what a live application's users are told of its delegation tokens.
        WarnOfTokens { app: AppId, warnings: Vec<Obstacle> } -> () {
            if let Some(live) = manager.apps.live_mut(app) {
                live.set_token_warnings(warnings);
            }
        }
        /// Says that the manager could not listen until now, as when its process was stopped. No
        /// node, AM or container is taken for dead on account of that silence.
        Resume {} -> () {
            manager.skip_to(manager.clock())
        }
        /// Shows that the manager takes turns.
        Ping {} -> () {}
    }

    commands (Committed) {
        NewApp {} -> (AppId, Resources) {
            manager.new_app()
        }
        /// The reply says why the application failed at once, if it did.
        Submit { submission: Box<Submission>, caller: Caller } -> Result<Option<String>, Refusal> {
            let id = submission.id;
            let outcome = manager.submit(*submission, &caller);
            outcome.map(|()| manager.rejection_of(id).map(str::to_owned))
        }
        /// Records a submission as an application that has failed, for a reason of the driver's.
        Reject { submission: Box<Submission>, why: String, caller: Caller } -> Result<(), Refusal> {
            manager.apps.submit(*submission, &caller, Some(why), &manager.nodes, &mut manager.cx)
        }
        Kill { app: AppId, note: String, caller: Caller } -> Result<(), Refusal> {
            manager.kill(app, &caller, &note)
        }
        MoveApp { app: AppId, queue: String, caller: Caller } -> Result<(), Refusal> {
            manager.move_app(app, &queue, &caller)
        }
        SetPriority { app: AppId, priority: i32, caller: Caller } -> Result<i32, Refusal> {
            manager.set_priority(app, priority, &caller)
        }
        SetExpiry { app: AppId, expiry: Timestamp, caller: Caller } -> Result<Timestamp, Refusal> {
            manager.set_expiry(app, expiry, &caller)
        }
        FailAttempt { attempt: AttemptId, caller: Caller } -> Result<(), Refusal> {
            manager.fail_attempt_as(attempt, &caller)
        }
        SignalContainer { id: ContainerId, signal: Signal, caller: Caller } -> Result<(), Refusal> {
            manager.signal(id, signal, &caller)
        }
        FinishMaster { attempt: AttemptId, request: UnregisterRequest } -> Result<(), Refusal> {
            manager.finish_master(attempt, request)
        }
        /// With `keeps_admins`, the administrators stay as they are, whatever the settings say.
        Refresh { settings: Box<ManagerSettings>, keeps_admins: bool, caller: Caller }
            -> Result<(), Refusal> {
            let mut settings = *settings;
            if keeps_admins {
                settings.admins = manager.admins().clone();
            }
            manager.refresh(settings, &caller)
        }
        SetAdmins { admins: Setting<Acl> } -> () {
            manager.set_admins(admins)
        }
        SetMaxPriority { priority: i32 } -> () {
            manager.set_max_priority(priority)
        }
        RefreshNodes { lists: Box<NodeLists>, removal: Removal, caller: Caller }
            -> Result<(), Refusal> {
            manager.refresh_nodes(*lists, removal, &caller)
        }
        EndDrains { caller: Caller } -> Result<(), Refusal> {
            manager.end_drains(&caller)
        }
        ResizeNodes { sizes: BTreeMap<NodeId, NodeResize>, caller: Caller } -> Result<(), Refusal> {
            manager.resize_nodes(&sizes, &caller)
        }
        RefreshNodeSizes { sizes: BTreeMap<NodeId, NodeResize>, caller: Caller }
            -> Result<(), Refusal> {
            manager.refresh_node_sizes(sizes, &caller)
        }
        AddLabels { labels: Vec<LabelInfo>, caller: Caller } -> Result<(), Refusal> {
            manager.add_labels(&labels, &caller)
        }
        RemoveLabels { labels: Vec<Label>, caller: Caller } -> Result<(), Refusal> {
            manager.remove_labels(&labels, &caller)
        }
        AssignLabels { nodes: Vec<(NodeId, Label)>, caller: Caller } -> Result<(), Refusal> {
            manager.assign_labels(&nodes, &caller)
        }
        EditAttributes {
            edit: AttributeEdit, hosts: Vec<(Host, Attributes)>, known_only: bool, caller: Caller
        } -> Result<(), Refusal> {
            manager.edit_attributes(edit, &hosts, known_only, &caller)
        }
        /// Gives out the records that are otherwise stored only now and then.
        Checkpoint {} -> () {
            manager.checkpoint()
        }
    }

    questions {
        CheckSubmission { submission: Box<Submission>, caller: Caller } -> Result<bool, Rejection> {
            manager.check_submission(&submission, &caller)
        }
        GetApp { app: AppId, caller: Caller } -> Result<Arc<AppReport>, Refusal> {
            manager.app_report(app, &caller)
        }
        GetAppDetail { app: AppId, caller: Caller }
            -> Result<(Arc<AppReport>, Option<Box<AppDetail>>), Refusal> {
            let detail = manager.app_detail(app, &caller, true).map(Box::new);
            manager.app_report(app, &caller).map(|report| (report, detail))
        }
        GetAttempts { app: AppId, caller: Caller } -> Result<Vec<AttemptReport>, Refusal> {
            manager.attempt_reports(app, &caller)
        }
        GetAttempt { attempt: AttemptId, caller: Caller } -> Result<Box<AttemptReport>, Refusal> {
            manager.attempt_report(attempt, &caller).map(Box::new)
        }
        GetContainers { attempt: AttemptId, caller: Caller } -> Result<Containers, Refusal> {
            manager.container_reports(attempt, &caller).and_then(|reports| {
                let user = manager.app_report(attempt.app, &caller)?.user.clone();
                Ok(Containers { reports, user })
            })
        }
        /// Asks for [`Manager::queue_info`]. The reply is `None` for a parent, whose report may be of
        /// the whole cluster.
        GetLeafQueue { name: String, viewer: Option<Caller> } -> Option<Result<QueueInfo, Refusal>> {
            let is_parent = manager.cx.scheduler.reports().is_parent(&name);
            (!is_parent).then(|| manager.queue_info(&name, viewer.as_ref()))
        }
        /// Asks whether a node in service has one of these names.
        HasNodeOn { hosts: Vec<Host> } -> bool {
            hosts.iter().any(|host| manager.cx.scheduler.reports().has_node_on(host))
        }
        GetNode { node: NodeId } -> Option<Box<NodeReport>> {
            manager.report_of_node(&node).map(Box::new)
        }
        GetNodeCounts {} -> NodeCounts {
            manager.node_counts()
        }
        GetLabels {} -> Vec<LabelInfo> {
            manager.labels()
        }
        GetPartitionSizes {} -> Vec<(Label, Resources)> {
            manager.cx.scheduler.reports().partition_sizes()
        }
        GetProfiles {} -> Result<Arc<ResourceProfiles>, Refusal> {
            manager.profiles()
        }
        GetPartitions {} -> Vec<PartitionReport> {
            manager.partition_reports()
        }
        /// The reply has the time at which the term began too.
        GetTerm {} -> (Term, Timestamp) {
            (manager.term(), manager.started())
        }
        GetQueues {} -> Option<Box<QueueReport>> {
            manager.uncounted_queues().map(Box::new)
        }
        GetAdmins {} -> Setting<Acl> {
            manager.admins().clone()
        }
        GetApps { apps: Vec<AppId>, caller: Caller } -> Vec<Arc<AppReport>> {
            manager.reports_of(&apps, &caller)
        }
        GetAppPage { apps: Vec<AppId>, caller: Caller, only_viewable: bool } -> Vec<Arc<AppReport>> {
            manager.app_page(&apps, &caller, only_viewable)
        }
        GetAppDetails { apps: Vec<AppId>, caller: Caller, with_asks: bool } -> Vec<Option<AppDetail>> {
            apps.into_iter().map(|app| manager.app_detail(app, &caller, with_asks)).collect()
        }
        GetLabelOf { node: NodeId } -> Option<Label> {
            manager.label_of(&node)
        }
        /// The full path of each queue, which may be named by its last component.
        GetPathsOf { queues: Vec<String> } -> Vec<Result<QueuePath, Refusal>> {
            queues.iter().map(|name| manager.cx.scheduler.reports().path_of(name)).collect()
        }
        GetMoveTargets { app: AppId, caller: Caller, most: usize } -> Option<Vec<QueuePath>> {
            manager.move_targets(app, &caller, most)
        }
        GetTenants { node: NodeId, caller: Caller } -> (Vec<Tenant>, usize) {
            manager.tenants_of(&node, &caller)
        }
        /// Asks for the nodes in service on a host.
        GetNodesOn { host: Host } -> Vec<NodeReport> {
            let reports = manager.cx.scheduler.reports();
            let ids = reports.nodes_on(&host).into_iter().map(|key| reports.node(key).id);
            ids.filter_map(|id| manager.report_of_node(id)).collect()
        }
        GetQueueDetail { queue: String } -> Option<Box<QueueDetail>> {
            let path = manager.cx.scheduler.reports().path_of(&queue).ok();
            path.and_then(|path| manager.detail_of_queue(&path)).map(Box::new)
        }
        Preempts {} -> bool {
            manager.scheduler_settings().preempts()
        }
        // From here to the copy, each looks at every application, node, queue or preemption.
        GetCensus { caller: Caller, with_ended: bool } -> Vec<AppBrief> {
            manager.census(&caller, with_ended)
        }
        /// The reply has those that wait, each with its reason's name and whether the caller may view it.
        GetWaitNames { apps: Vec<AppId>, caller: Caller } -> Vec<(AppId, &'static str, bool)> {
            let name_of = manager.wait_names();
            apps.into_iter().filter_map(|id| Some((id, name_of(id)?, manager.may_view_app(id, &caller)))).collect()
        }
        /// The cluster's report, and the root's without those of the other queues.
        GetTotals {} -> Box<(ClusterReport, QueueReport)> {
            let mut root = manager.cx.scheduler.reports().report_with(&[]);
            manager.apps.add_counts(&mut root, &manager.cx);
            Box::new((manager.cluster_report(), root))
        }
        GetAppIds { with_ended: bool } -> Vec<AppId> {
            manager.apps.ids(with_ended)
        }
        GetAppCounts { caller: Caller, kind: Option<String> } -> BTreeMap<AppState, usize> {
            manager.app_counts(&caller, kind.as_deref())
        }
        GetLabelledNodes {} -> BTreeMap<NodeId, Label> {
            manager.labelled_nodes()
        }
        GetActiveNodeCounts {} -> BTreeMap<Label, u32> {
            manager.active_node_counts()
        }
        GetAttributes {} -> BTreeMap<Host, Attributes> {
            manager.host_attributes()
        }
        GetQueueRights { caller: Caller } -> Vec<(QueuePath, bool, bool)> {
            manager.queue_rights(&caller)
        }
        GetQueueTree { with_users: bool } -> Result<Box<WholeTree>, Refusal> {
            manager.whole_tree(with_users).map(Box::new)
        }
        GetOldestWaits {} -> BTreeMap<QueuePath, OldestWaits> {
            manager.oldest_waits()
        }
        GetBelowGuarantee {} -> Vec<(QueuePath, Label)> {
            manager.cx.scheduler.reports().below_guarantee()
        }
        GetNodes {} -> Vec<NodeReport> {
            manager.node_reports()
        }
        GetQueuePaths { top: QueuePath } -> Vec<QueuePath> {
            manager.cx.scheduler.reports().paths_from(&top)
        }
        /// The reply is the root's report, with only these queues and those above them.
        GetSomeQueues { paths: Vec<QueuePath> } -> Box<QueueReport> {
            manager.cx.scheduler.reports().report_with(&paths).into()
        }
        GetOversight { caller: Caller } -> Oversight {
            manager.oversight(&caller)
        }
        /// The smallest container, the largest one, and the highest priority.
        GetBounds {} -> (Resources, Resources, i32) {
            let largest = manager.cx.scheduler.reports().largest_container();
            let settings = manager.scheduler_settings();
            (settings.minimum_allocation.clone(), largest, settings.max_priority)
        }
        /// The reply has those that the caller may see, and the outcomes of the others.
        GetPreemptions { caller: Caller } -> (Vec<Arc<PreemptionReport>>, Vec<PreemptionOutcome>) {
            manager.preemptions_and_hidden(&caller)
        }
        /// Asks for a copy of the whole manager, for other threads to read. It costs the most.
        GetCopy {} -> Box<Manager> {
            Box::new(manager.clone())
        }
        /// `action` is the verb for the refusal.
        CheckAdmin { action: &'static str, caller: Caller } -> Result<(), Refusal> {
            manager.check_admin(&caller, action)
        }
    }
}
