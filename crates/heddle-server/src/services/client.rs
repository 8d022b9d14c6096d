//! The client protocol: what submitters and the `yarn` command call.

use std::sync::Arc;

use heddle_model::{
    AppId, AppReport, AppState, AttemptId, Caller, ContainerId, NodeState, Refusal, RefusalKind,
    Submission,
};
use heddle_wire::convert::{Wire, present, priority, queue_info, required, to_protos};
use heddle_wire::proto::*;
use heddle_wire::{ClientCall, Peer, RemoteError, Reply, Service};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::app_filter;
use crate::Shared;

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) struct ClientService(pub Arc<Shared>);

fn app_id(field: Option<ApplicationIdProto>) -> Result<AppId, Refusal> {
    required(field, "an application id")
}

impl Service for ClientService {
    type Call = ClientCall;

    async fn call(&self, peer: &Peer, call: ClientCall) -> Result<Reply, RemoteError> {
        let Shared { manager, types, .. } = &*self.0;
        let caller = self.0.caller(peer).await?;
        Ok(match call {
            ClientCall::GetNewApplication(_, reply) => {
                let (id, largest) = manager.call(|m| m.new_app()).await?;
                reply.with(GetNewApplicationResponseProto {
                    application_id: Some(id.into()),
                    maximum_capability: Some(largest.to_proto(types)),
                })
            }
            ClientCall::SubmitApplication(request, reply) => {
                reply.with(self.submit(request, caller).await?)
            }
            ClientCall::GetApplicationReport(request, reply) => {
                let (id, viewer) = (app_id(request.application_id)?, caller.clone());
                let report = manager.read(move |m| m.app_report(id, &viewer)).await??;
                let application_report = Some(self.report_with_token(&report, &caller));
                reply.with(GetApplicationReportResponseProto { application_report })
            }
            ClientCall::GetApplications(filter, reply) => {
                reply.with(self.list(filter, caller).await?)
            }
            ClientCall::ForceKillApplication(request, reply) => {
                let (id, user) = (app_id(request.application_id)?, caller.user.clone());
                manager.call(move |m| m.kill(id, &caller, request.diagnostics())).await??;
                tracing::info!("user {user:?} killed {id}");
                reply.with(KillApplicationResponseProto { is_kill_completed: Some(true) })
            }
            ClientCall::MoveApplicationAcrossQueues(request, reply) => {
                let (id, user) = (AppId::try_from(request.application_id)?, caller.user.clone());
                let queue = request.target_queue.clone();
                manager.call(move |m| m.move_app(id, &queue, &caller)).await??;
                tracing::info!("user {user:?} moved {id} to queue {:?}", request.target_queue);
                reply.with(MoveApplicationAcrossQueuesResponseProto {})
            }
            ClientCall::UpdateApplicationPriority(request, reply) => {
                let id = AppId::try_from(request.application_id)?;
                let wanted = request.application_priority.priority();
                let given = manager.call(move |m| m.set_priority(id, wanted, &caller)).await??;
                reply.with(UpdateApplicationPriorityResponseProto {
                    application_priority: priority(given),
                })
            }
            ClientCall::GetApplicationAttempts(request, reply) => {
                let id = app_id(request.application_id)?;
                let reports = manager.read(move |m| m.attempt_reports(id, &caller)).await??;
                let application_attempts = reports.iter().map(Into::into).collect();
                reply.with(GetApplicationAttemptsResponseProto { application_attempts })
            }
            ClientCall::GetApplicationAttemptReport(request, reply) => {
                let id = required(request.application_attempt_id, "an attempt id")?;
                let report = manager.read(move |m| m.attempt_report(id, &caller)).await??;
                let application_attempt_report = Some((&report).into());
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
                let cluster_metrics = Some(manager.read(|m| m.node_counts()).await?.into());
                reply.with(GetClusterMetricsResponseProto { cluster_metrics })
            }
            ClientCall::GetClusterNodes(request, reply) => {
                let states: Vec<NodeState> = request.node_states().map(Into::into).collect();
                let nodes = manager.read(|m| m.node_reports()).await?;
                let wanted =
                    nodes.iter().filter(|node| states.is_empty() || states.contains(&node.state));
                reply.with(GetClusterNodesResponseProto { node_reports: to_protos(wanted, types) })
            }
            ClientCall::GetClusterNodeLabels(_, reply) => {
                let labels = manager.read(|m| m.labels()).await?;
                reply.with(GetClusterNodeLabelsResponseProto {
                    deprecated_node_labels: labels
                        .iter()
                        .map(|info| info.label.to_string())
                        .collect(),
                    node_labels: labels.iter().map(Into::into).collect(),
                })
            }
            ClientCall::GetResourceTypeInfo(_, reply) => reply.with(types.into()),
            ClientCall::GetQueueInfo(request, reply) => {
                reply.with(self.queue(request, caller).await?)
            }
            ClientCall::HeddlePreemptions(_, reply) => {
                let reports = manager.read(move |m| m.preemptions(&caller)).await?;
                let preemptions = to_protos(reports.iter().map(Arc::as_ref), types);
                reply.with(HeddlePreemptionsResponseProto { preemptions })
            }
            ClientCall::GetQueueUserAcls(_, reply) => reply.with(self.rights(caller).await?),
        })
    }
}

impl ClientService {
    async fn submit(
        &self,
        request: SubmitApplicationRequestProto,
        caller: Caller,
    ) -> Result<SubmitApplicationResponseProto, RemoteError> {
        let context = present(request.application_submission_context, "a submission")?;
        let submission = Submission::from_proto(context, &self.0.types)?;
        let (id, user, queue) = (submission.id, caller.user.clone(), submission.queue.clone());
        let outcome = self.0.manager.call(move |m| m.submit(submission, &caller)).await?;
        match &outcome {
            Ok(()) => tracing::info!("user {user:?} submitted {id} to queue {queue:?}"),
            Err(refusal) => tracing::info!("refused {id} of user {user:?}: {:?}", refusal.message),
        }
        Ok(outcome.map(|()| SubmitApplicationResponseProto {})?)
    }

    /// The report is how the owner of an unmanaged AM gets its token.
    fn report_with_token(&self, report: &AppReport, caller: &Caller) -> ApplicationReportProto {
        let awaits_master = report.unmanaged && report.state == AppState::Accepted;
        let attempt = report.attempt.filter(|_| awaits_master && report.user == caller.user);
        ApplicationReportProto {
            am_rm_token: attempt.map(|attempt| self.0.keys.amrm.amrm_token(attempt)),
            ..report.to_proto(&self.0.types)
        }
    }

    async fn list(
        &self,
        filter: GetApplicationsRequestProto,
        caller: Caller,
    ) -> Result<GetApplicationsResponseProto, RemoteError> {
        let (user, scope) = (caller.user.clone(), filter.scope());
        let all = self.0.manager.read(move |m| match scope {
            ApplicationsRequestScopeProto::All => m.app_reports(&caller),
            _ => m.viewable_app_reports(&caller),
        });
        let all = all.await?;
        let limit = filter.limit.map_or(usize::MAX, |limit| usize::try_from(limit).unwrap_or(0));
        let wanted =
            all.iter().map(Arc::as_ref).filter(|app| app_filter::admits(&filter, &user, app));
        Ok(GetApplicationsResponseProto {
            applications: to_protos(wanted.take(limit), &self.0.types),
        })
    }

    async fn containers(
        &self,
        attempt: AttemptId,
        only: Option<ContainerId>,
        caller: Caller,
    ) -> Result<Vec<ContainerReportProto>, RemoteError> {
        let read = self.0.manager.read(move |m| {
            Ok::<_, Refusal>((
                m.container_reports(attempt, &caller)?,
                m.app_report(attempt.app, &caller)?,
            ))
        });
        let (containers, app) = read.await??;
        let wanted = containers.iter().filter(|container| only.is_none_or(|id| id == container.id));
        let mut reports = to_protos(wanted, &self.0.types);
        for url in reports.iter_mut().filter_map(|report| report.log_url.as_mut()) {
            url.push('/');
            url.extend(utf8_percent_encode(app.user.as_str(), PATH_SEGMENT));
        }
        Ok(reports)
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
        let read = self.0.manager.read(move |m| {
            let apps = request
                .include_applications()
                .then(|| m.app_reports_in(request.queue_name(), &caller));
            Ok::<_, Refusal>((
                m.queue_report(request.queue_name())?,
                apps.transpose()?.unwrap_or_default(),
            ))
        });
        // Hadoop's clients take an empty answer, not an error, to mean that there is no such queue.
        let queue_info = read.await?.ok().map(|(queue, apps)| QueueInfoProto {
            applications: to_protos(apps.iter().map(Arc::as_ref), &self.0.types),
            ..queue_info(&queue, depth, &self.0.types)
        });
        Ok(GetQueueInfoResponseProto { queue_info })
    }

    async fn rights(
        &self,
        caller: Caller,
    ) -> Result<GetQueueUserAclsInfoResponseProto, RemoteError> {
        let rights = self.0.manager.read(move |m| m.queue_rights(&caller)).await?;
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
