//! The client protocol: what submitters and the `yarn` command call.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use heddle_manager::QueueInfo;
use heddle_manager::input::{
    Containers, GetApp, GetAttempt, GetAttempts, GetAttributes, GetContainers, GetLabelledNodes,
    GetLabels, GetLeafQueue, GetNodeCounts, GetNodes, GetProfiles, GetQueueRights, NewApp,
    SignalContainer,
};
use heddle_model::{
    AppId, AppReport, AppState, AttemptId, AttemptReport, Caller, ContainerId, ContainerReport,
    Label, NodeId, NodeState, Refusal, RefusalKind,
};
use heddle_wire::convert::{
    Wire, decode_submission, expiry_text, parse_expiry, present, priority, queue_info, required,
    to_protos,
};
use heddle_wire::proto::*;
use heddle_wire::{ClientCall, Delegation, Peer, RemoteError, Reply, Service, class};
use tokio::sync::Semaphore;

use super::attributes;
use crate::{AppFilter, Shared, giving_way};

/// Each reply that grows with the cluster holds a permit while it is made, which bounds their memory.
static LARGE_REPLIES: Semaphore = Semaphore::const_new(4);
/// Each queue that a listing names is looked up, and compared with every application's.
const MOST_QUEUES_NAMED: usize = 10_000;

pub(crate) struct ClientService(pub Arc<Shared>);

fn app_id(field: Option<ApplicationIdProto>) -> Result<AppId, Refusal> {
    required(field, "an application id")
}

/// The milliseconds from `first` to `last`. No time is before 0, so a span that ends there is empty.
fn span(first: Option<i64>, last: Option<i64>) -> RangeInclusive<u64> {
    let first = first.unwrap_or(0).max(0).cast_unsigned();
    u64::try_from(last.unwrap_or(i64::MAX)).map_or(RangeInclusive::new(1, 0), |last| first..=last)
}

/// What Hadoop reports of an application that has no attempt, or that the caller may not view.
fn unknown_usage() -> ApplicationResourceUsageReportProto {
    let unknown = ResourceProto { memory: Some(-1), virtual_cores: Some(-1), ..Default::default() };
    ApplicationResourceUsageReportProto {
        num_used_containers: Some(-1),
        num_reserved_containers: Some(-1),
        used_resources: Some(unknown.clone()),
        reserved_resources: Some(unknown.clone()),
        needed_resources: Some(unknown),
        ..Default::default()
    }
}

fn has_large_reply(call: &ClientCall) -> bool {
    matches!(
        call,
        ClientCall::GetApplications(..)
            | ClientCall::GetAttributesToNodes(..)
            | ClientCall::GetClusterNodeAttributes(..)
            | ClientCall::GetClusterNodes(..)
            | ClientCall::GetNodesToAttributes(..)
            | ClientCall::GetContainers(..)
            | ClientCall::GetContainerReport(..)
            | ClientCall::GetLabelsToNodes(..)
            | ClientCall::GetNodeToLabels(..)
            | ClientCall::GetQueueInfo(..)
            | ClientCall::GetQueueUserAcls(..)
            | ClientCall::HeddlePreemptions(..)
    )
}

impl Service for ClientService {
    type Call = ClientCall;

    const TAKES_DELEGATION_TOKENS: bool = true;

    async fn delegation(&self, identifier: &[u8]) -> Result<Delegation, RemoteError> {
        let found = self.0.delegation_tokens.password(identifier);
        let (id, password) = found.map_err(|why| RemoteError::new(why.class(), why.to_string()))?;
        let real_user = Some(id.real_user).filter(|name| !name.is_empty()).map(Into::into);
        Ok(Delegation { password, owner: id.owner.into(), real_user })
    }

    async fn call(&self, peer: &Peer, call: ClientCall) -> Result<Reply, RemoteError> {
        let (caller, from) = (self.0.caller_at(peer).await?, peer.address.ip());
        if !has_large_reply(&call) {
            return self.answer(call, caller, from).await;
        }
        // A connection does not run its calls while its client is not reading, so a call that stayed
        // on the connection's task could keep its permit for as long.
        let service = ClientService(self.0.clone());
        let made = tokio::spawn(async move {
            let _permit = LARGE_REPLIES.acquire().await;
            service.answer(call, caller, from).await
        });
        made.await.map_err(|_| RemoteError::new(class::YARN, "the reply could not be made"))?
    }
}

impl ClientService {
    async fn answer(
        &self,
        call: ClientCall,
        caller: Caller,
        from: IpAddr,
    ) -> Result<Reply, RemoteError> {
        let server = &*self.0;
        let Shared { core, types, .. } = server;
        Ok(match call {
            ClientCall::GetNewApplication(_, reply) => {
                let (id, largest) = core.call(NewApp {}).await?;
                reply.with(GetNewApplicationResponseProto {
                    application_id: Some(id.into()),
                    maximum_capability: Some(largest.to_proto(types)),
                })
            }
            ClientCall::SubmitApplication(request, reply) => {
                let context = present(request.application_submission_context, "a submission")?;
                server.submit(decode_submission(&context, types)?, &caller, from).await?;
                reply.with(SubmitApplicationResponseProto {})
            }
            ClientCall::GetApplicationReport(request, reply) => {
                let app = app_id(request.application_id)?;
                let report = core.call(GetApp { app, caller: caller.clone() }).await??;
                let application_report = Some(self.report_with_token(&report, &caller));
                reply.with(GetApplicationReportResponseProto { application_report })
            }
            ClientCall::GetApplications(filter, reply) => {
                let apps = self.list(filter, caller.clone()).await?;
                let part = |app: Arc<AppReport>| GetApplicationsResponseProto {
                    applications: vec![self.report(&app, &caller)],
                };
                reply.in_parts(giving_way(apps).map(part))
            }
            ClientCall::ForceKillApplication(request, reply) => {
                let id = app_id(request.application_id)?;
                server.kill(id, request.diagnostics.unwrap_or_default(), &caller).await?;
                reply.with(KillApplicationResponseProto { is_kill_completed: Some(true) })
            }
            ClientCall::MoveApplicationAcrossQueues(request, reply) => {
                let app = request.application_id.try_into()?;
                server.move_app(app, request.target_queue, &caller).await?;
                reply.with(MoveApplicationAcrossQueuesResponseProto {})
            }
            ClientCall::UpdateApplicationPriority(request, reply) => {
                let id = AppId::try_from(request.application_id)?;
                let wanted = request.application_priority.priority();
                let given = server.set_priority(id, wanted, &caller).await?;
                reply.with(UpdateApplicationPriorityResponseProto {
                    application_priority: priority(given),
                })
            }
            ClientCall::GetApplicationAttempts(request, reply) => {
                let app = app_id(request.application_id)?;
                let reports = core.call(GetAttempts { app, caller }).await??;
                let application_attempts = reports.iter().map(|r| self.attempt_report(r)).collect();
                reply.with(GetApplicationAttemptsResponseProto { application_attempts })
            }
            ClientCall::GetApplicationAttemptReport(request, reply) => {
                let attempt = required(request.application_attempt_id, "an attempt id")?;
                let report = core.call(GetAttempt { attempt, caller }).await??;
                let application_attempt_report = Some(self.attempt_report(&report));
                reply.with(GetApplicationAttemptReportResponseProto { application_attempt_report })
            }
            ClientCall::GetContainers(request, reply) => {
                let id = required(request.application_attempt_id, "an attempt id")?;
                reply.with(GetContainersResponseProto {
                    containers: self.containers(id, None, caller).await?,
                })
            }
            ClientCall::GetContainerReport(request, reply) => {
                let id: ContainerId = required(request.container_id, "a container id")?;
                let found = self.containers(id.attempt, Some(id), caller).await?.pop();
                let gone =
                    || RefusalKind::ContainerNotFound.because(format!("{id} is not running"));
                reply.with(GetContainerReportResponseProto {
                    container_report: Some(found.ok_or_else(gone)?),
                })
            }
            ClientCall::GetClusterMetrics(_, reply) => {
                let cluster_metrics = Some(core.call(GetNodeCounts {}).await?.into());
                reply.with(GetClusterMetricsResponseProto { cluster_metrics })
            }
            ClientCall::GetClusterNodes(request, reply) => {
                let states: Vec<NodeState> = request.node_states().map(Into::into).collect();
                let nodes = server.survey(GetNodes {}).await?;
                let wanted =
                    nodes.iter().filter(|node| states.is_empty() || states.contains(&node.state));
                let part =
                    |node| GetClusterNodesResponseProto { node_reports: to_protos([node], types) };
                reply.in_parts(giving_way(wanted).map(part))
            }
            ClientCall::GetClusterNodeLabels(_, reply) => {
                let labels = core.call(GetLabels {}).await?;
                reply.with(GetClusterNodeLabelsResponseProto {
                    deprecated_node_labels: labels
                        .iter()
                        .map(|info| info.label.to_string())
                        .collect(),
                    node_labels: labels.iter().map(Into::into).collect(),
                })
            }
            ClientCall::FailApplicationAttempt(request, reply) => {
                let attempt = required(request.application_attempt_id, "an attempt id")?;
                server.fail_attempt(attempt, &caller).await?;
                reply.with(FailApplicationAttemptResponseProto {})
            }
            ClientCall::SignalToContainer(request, reply) => {
                let (id, signal) = (request.container_id.try_into()?, request.command().into());
                core.call(SignalContainer { id, signal, caller }).await??;
                reply.with(SignalContainerResponseProto {})
            }
            ClientCall::UpdateApplicationTimeouts(request, reply) => {
                reply.with(self.set_lifetime(request, caller).await?)
            }
            ClientCall::GetNodeToLabels(_, reply) => {
                let entry = |(node, label): (NodeId, Label)| NodeIdToLabelsProto {
                    node_id: Some((&node).into()),
                    node_labels: vec![label.to_string()],
                };
                let nodes = server.survey(GetLabelledNodes {}).await?;
                reply.with(GetNodesToLabelsResponseProto {
                    node_to_labels: nodes.into_iter().map(entry).collect(),
                })
            }
            ClientCall::GetLabelsToNodes(request, reply) => {
                reply.with(GetLabelsToNodesResponseProto {
                    labels_to_nodes: self.labelled_nodes(request.node_labels).await?,
                })
            }
            ClientCall::GetClusterNodeAttributes(_, reply) => {
                reply.with(attributes::keys(&server.survey(GetAttributes {}).await?))
            }
            ClientCall::GetAttributesToNodes(request, reply) => {
                reply.with(attributes::by_key(&server.survey(GetAttributes {}).await?, &request))
            }
            ClientCall::GetNodesToAttributes(request, reply) => {
                reply.with(attributes::by_host(&server.survey(GetAttributes {}).await?, &request))
            }
            ClientCall::GetResourceProfiles(_, reply) => {
                let resource_profiles = core.call(GetProfiles {}).await??.to_proto(types);
                reply.with(GetAllResourceProfilesResponseProto { resource_profiles })
            }
            ClientCall::GetResourceProfile(GetResourceProfileRequestProto { profile }, reply) => {
                let profiles = core.call(GetProfiles {}).await??;
                let unknown = || {
                    let names = Vec::from_iter(profiles.keys().map(String::as_str)).join(", ");
                    RefusalKind::Other.because(format!(
                        "there is no resource profile {profile:.255}; use one of {names}"
                    ))
                };
                let resources = profiles.get(&profile).ok_or_else(unknown)?.to_proto(types);
                reply.with(GetResourceProfileResponseProto { resources })
            }
            ClientCall::GetResourceTypeInfo(_, reply) => reply.with(types.into()),
            ClientCall::GetQueueInfo(request, reply) => {
                reply.with(self.queue(request, caller).await?)
            }
            ClientCall::GetDelegationToken(request, reply) => {
                let (token, _) = server.issue_token(&request.renewer, &caller).await?;
                reply.with(common::GetDelegationTokenResponseProto { token: Some(token) })
            }
            ClientCall::RenewDelegationToken(request, reply) => {
                let new_expiry_time = server.renew_token(&request.token, &caller).await?.0;
                reply.with(common::RenewDelegationTokenResponseProto { new_expiry_time })
            }
            ClientCall::CancelDelegationToken(request, reply) => {
                server.cancel_token(&request.token, &caller).await?;
                reply.with(common::CancelDelegationTokenResponseProto {})
            }
            ClientCall::HeddleExplain(request, reply) => {
                reply.with(server.explain(app_id(request.app)?, caller).await??.to_proto(types))
            }
            ClientCall::HeddleExplainQueue(request, reply) => {
                let queue = request.queue.unwrap_or_else(|| "root".to_owned());
                reply.with(server.explain_queue(queue, caller).await??.to_proto(types))
            }
            ClientCall::HeddleHistory(request, reply) => {
                let json = Some(server.answer_from_history(request.json(), caller).await?);
                reply.with(HeddleHistoryProto { json })
            }
            ClientCall::HeddlePreemptions(_, reply) => {
                let reports = server.snapshot(move |m| m.preemptions(&caller)).await?;
                let preemptions = to_protos(reports.iter().map(Arc::as_ref), types);
                reply.with(HeddlePreemptionsResponseProto { preemptions })
            }
            ClientCall::GetQueueUserAcls(_, reply) => reply.with(self.rights(caller).await?),
        })
    }

    fn report(&self, report: &AppReport, caller: &Caller) -> ApplicationReportProto {
        let (mut proto, tracking) = (report.to_proto(&self.0.types), self.0.links.of_app(report));
        if report.attempt.is_none() {
            (proto.app_resource_usage, proto.progress) = (Some(unknown_usage()), Some(0.0));
        }
        ApplicationReportProto {
            client_to_am_token: self.0.client_keys.token_for(report, caller),
            tracking_url: tracking.url.or(proto.tracking_url),
            original_tracking_url: tracking.original.or(proto.original_tracking_url),
            ..proto
        }
    }

    fn attempt_report(&self, report: &AttemptReport) -> ApplicationAttemptReportProto {
        let (proto, tracking) =
            (ApplicationAttemptReportProto::from(report), self.0.links.of_attempt(report));
        ApplicationAttemptReportProto {
            tracking_url: tracking.url,
            original_tracking_url: tracking.original.or(proto.original_tracking_url),
            ..proto
        }
    }

    async fn set_lifetime(
        &self,
        request: UpdateApplicationTimeoutsRequestProto,
        caller: Caller,
    ) -> Result<UpdateApplicationTimeoutsResponseProto, RemoteError> {
        let (id, mut timeouts) =
            (AppId::try_from(request.application_id)?, request.application_timeouts);
        let lifetime = present(timeouts.last_mut(), "a timeout")?;
        let wanted = parse_expiry(lifetime.expire_time())?;
        let given = self.0.set_expiry(id, wanted, &caller).await?;
        // The `yarn` command compares the text with its own, to tell whether the time was cut.
        if given != wanted {
            lifetime.expire_time = expiry_text(given);
        }
        Ok(UpdateApplicationTimeoutsResponseProto { application_timeouts: timeouts })
    }

    async fn labelled_nodes(
        &self,
        only: Vec<String>,
    ) -> Result<Vec<LabelsToNodeIdsProto>, RemoteError> {
        let mut by_label: BTreeMap<String, Vec<NodeIdProto>> = BTreeMap::new();
        for (node, label) in self.0.survey(GetLabelledNodes {}).await? {
            by_label.entry(label.to_string()).or_default().push((&node).into());
        }
        let wanted =
            by_label.into_iter().filter(|(label, _)| only.is_empty() || only.contains(label));
        Ok(wanted
            .map(|(label, node_id)| LabelsToNodeIdsProto { node_labels: Some(label), node_id })
            .collect())
    }

    /// The report is how the owner of an unmanaged AM gets its token.
    fn report_with_token(&self, report: &AppReport, caller: &Caller) -> ApplicationReportProto {
        let awaits_master = report.unmanaged && report.state == AppState::Accepted;
        let attempt = report.attempt.filter(|_| awaits_master && report.user == caller.user);
        ApplicationReportProto {
            am_rm_token: attempt.map(|attempt| self.0.keys.amrm_token(attempt)),
            ..self.report(report, caller)
        }
    }

    async fn list(
        &self,
        request: GetApplicationsRequestProto,
        caller: Caller,
    ) -> Result<Vec<Arc<AppReport>>, RemoteError> {
        if request.queues.len() > MOST_QUEUES_NAMED {
            let why = format!("a listing may name {MOST_QUEUES_NAMED} queues; name their parents");
            return Err(RemoteError::new(class::YARN, why));
        }
        let scope = request.scope();
        let mut filter = AppFilter {
            states: request.application_states().map(AppState::from).collect(),
            final_statuses: Vec::new(),
            users: request.users,
            queues: request.queues.into_iter().collect(),
            types: request.application_types,
            tags: request.application_tags,
            name: request.name,
            submitted: Some(span(request.start_begin, request.start_end)),
            finished: Some(span(request.finish_begin, request.finish_end)),
            only_viewable: scope != ApplicationsRequestScopeProto::All,
        };
        if scope == ApplicationsRequestScopeProto::Own {
            let own = caller.user.to_string();
            if !filter.users.is_empty() && !filter.users.contains(&own) {
                return Ok(Vec::new());
            }
            filter.users = vec![own];
        }
        let limit = request.limit.map_or(usize::MAX, |limit| usize::try_from(limit).unwrap_or(0));
        Ok(self.0.list_apps(&filter, &caller, limit).await?.apps)
    }

    async fn containers(
        &self,
        attempt: AttemptId,
        only: Option<ContainerId>,
        caller: Caller,
    ) -> Result<Vec<ContainerReportProto>, RemoteError> {
        let Containers { reports, user } =
            self.0.core.call(GetContainers { attempt, caller }).await??;
        let wanted = reports.iter().filter(|container| only.is_none_or(|id| id == container.id));
        let report = |container: &ContainerReport| ContainerReportProto {
            log_url: Some(self.0.links.logs(&container.site(), &user)),
            node_http_address: Some(self.0.links.node(&container.node, container.node_http_port)),
            ..container.to_proto(&self.0.types)
        };
        Ok(wanted.map(report).collect())
    }

    async fn queue(
        &self,
        request: GetQueueInfoRequestProto,
        caller: Caller,
    ) -> Result<GetQueueInfoResponseProto, RemoteError> {
        let depth = match (request.include_child_queues(), request.recursive()) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => usize::MAX,
        };
        let viewer = request.include_applications().then(|| caller.clone());
        let name = request.queue_name().to_owned();
        let of_leaf = GetLeafQueue { name: name.clone(), viewer: viewer.clone() };
        let found = match self.0.core.call(of_leaf).await? {
            Some(found) => found,
            None => {
                self.0.snapshot(move |manager| manager.queue_info(&name, viewer.as_ref())).await?
            }
        };
        // Hadoop's clients take an empty answer, not an error, to mean that there is no such queue.
        let queue_info = found.ok().map(|QueueInfo { queue, apps }| QueueInfoProto {
            applications: apps.iter().map(|app| self.report(app, &caller)).collect(),
            ..queue_info(&queue, depth, &self.0.types)
        });
        Ok(GetQueueInfoResponseProto { queue_info })
    }

    async fn rights(
        &self,
        caller: Caller,
    ) -> Result<GetQueueUserAclsInfoResponseProto, RemoteError> {
        let rights = self.0.survey(GetQueueRights { caller }).await?;
        let queues = rights.into_iter().map(|(path, submits, administers)| {
            let acls = [
                submits.then_some(QueueAclProto::QaclSubmitApplications.into()),
                administers.then_some(QueueAclProto::QaclAdministerQueue.into()),
            ];
            let user_acls = acls.into_iter().flatten().collect();
            QueueUserAclInfoProto { queue_name: Some(path.to_string()), user_acls }
        });
        Ok(GetQueueUserAclsInfoResponseProto { queue_user_acls: queues.collect() })
    }
}
