//! The calls of users and administrators over RPC.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Instant;

use heddle_config::Diagnostic;
use heddle_model::{
    AppId, AppReport, AppState, AttemptId, ContainerReport, NodeId, RefusalKind, ResourceTypes,
    Submission, UserName,
};
use heddle_wire::convert::{QueueInfo, Wire, from_protos, present, required};
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, Method};

use super::{MANAGER_TIMEOUT, POLL, malformed, unreachable};
use crate::play::{QueueView, Verdict};
use crate::{Error, Scenario};

/// Users whose connections are kept open.
pub const MOST_CONNECTIONS: usize = 100;

pub struct Clients {
    address: SocketAddr,
    pub admin: UserName,
    admin_port: Client,
    by_user: HashMap<UserName, Client>,
    types: ResourceTypes,
}

async fn verdict<M: Method>(client: &mut Client, request: &M) -> Verdict<M::Response> {
    match client.call(request).await {
        Ok(response) => Ok(Ok(response)),
        Err(CallError::Remote(error)) => Ok(Err(error.into())),
        Err(CallError::Io(error)) => Err(unreachable(client.address(), &error)),
    }
}

/// A call that the run cannot do without.
pub async fn demand<M: Method>(client: &mut Client, request: &M) -> Result<M::Response, Error> {
    let answer = verdict(client, request).await?;
    answer.map_err(|refusal| Error::Play(format!("the manager refused {}: {refusal}", M::NAME)))
}

impl Clients {
    pub fn new(
        address: SocketAddr,
        admin_address: SocketAddr,
        admin: UserName,
        types: ResourceTypes,
    ) -> Clients {
        let admin_port = Client::new(admin_address, Login::user(admin.clone()));
        Clients { address, admin, admin_port, by_user: HashMap::new(), types }
    }

    fn of(&mut self, user: &UserName) -> &mut Client {
        if self.by_user.len() >= MOST_CONNECTIONS && !self.by_user.contains_key(user) {
            self.by_user.clear();
        }
        let connect = || Client::new(self.address, Login::user(user.clone()));
        self.by_user.entry(user.clone()).or_insert_with(connect)
    }

    fn of_admin(&mut self) -> &mut Client {
        self.of(&self.admin.clone())
    }

    /// Fake nodes in a cluster that is in use would be given real work.
    pub async fn check_fresh(&mut self) -> Result<(), Error> {
        let client = self.of_admin();
        let nodes = demand(client, &GetClusterNodesRequestProto::default()).await?.node_reports;
        let request = GetApplicationsRequestProto { limit: Some(1), ..Default::default() };
        let apps = demand(client, &request).await?.applications;
        if nodes.is_empty() && apps.is_empty() {
            return Ok(());
        }
        let has = if nodes.is_empty() { "applications" } else { "nodes" };
        let message = format!("the manager at {} already has {has}", self.address);
        let help = "a replay registers fake nodes, so start a new manager for each one";
        Err(Diagnostic::error(message).help(help).into())
    }

    pub async fn set_attributes(&mut self, scenario: &Scenario) -> Result<(), Error> {
        let request = NodesToAttributesMappingRequestProto::replacing(scenario.attributes());
        if request.node_to_attributes.is_empty() {
            return Ok(());
        }
        demand(&mut self.admin_port, &request).await.map(drop)
    }

    pub async fn set_labels(&mut self, scenario: &Scenario) -> Result<(), Error> {
        if scenario.labels.is_empty() {
            return Ok(());
        }
        let node_labels = scenario.labels.iter().map(Into::into).collect();
        let request = AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() };
        demand(&mut self.admin_port, &request).await?;
        let labelled = scenario.nodes.iter().filter(|node| !node.label.is_default());
        let node_to_labels = labelled.map(|node| NodeIdToLabelsProto {
            node_id: Some((&NodeId { host: node.host.clone(), port: 0 }).into()),
            node_labels: vec![node.label.to_string()],
        });
        let request = ReplaceLabelsOnNodeRequestProto {
            node_to_labels: node_to_labels.collect(),
            fail_on_unknown_nodes: Some(false),
        };
        demand(&mut self.admin_port, &request).await.map(drop)
    }

    pub async fn refresh(&mut self) -> Verdict {
        Ok(verdict(&mut self.admin_port, &RefreshQueuesRequestProto {}).await?.map(drop))
    }

    /// A new id, and the memory of the largest container in the cluster.
    pub async fn new_app(&mut self, user: &UserName) -> Result<(AppId, i64), Error> {
        let response = demand(self.of(user), &GetNewApplicationRequestProto {}).await?;
        let id = required(response.application_id, "an application id").map_err(malformed)?;
        Ok((id, response.maximum_capability.unwrap_or_default().memory()))
    }

    /// Returns once the manager has placed or failed the application, with the token of an
    /// unmanaged AM. Waiting here keeps submissions in their order.
    pub async fn submit(
        &mut self,
        submission: &Submission,
        user: &UserName,
    ) -> Verdict<(AppReport, Option<TokenProto>)> {
        let context = Some(heddle_wire::convert::encode_submission(submission, &self.types));
        let request = SubmitApplicationRequestProto { application_submission_context: context };
        if let Err(refusal) = verdict(self.of(user), &request).await? {
            return Ok(Err(refusal));
        }
        let request =
            GetApplicationReportRequestProto { application_id: Some(submission.id.into()) };
        let started = Instant::now();
        while started.elapsed() < MANAGER_TIMEOUT {
            let response = demand(self.of(user), &request).await?;
            let mut proto = present(response.application_report, "a report").map_err(malformed)?;
            let token = proto.am_rm_token.take();
            let report = AppReport::from_proto(proto, &self.types).map_err(malformed)?;
            let is_ready =
                report.state >= AppState::Accepted && (token.is_some() || !report.unmanaged);
            if is_ready || report.state.has_ended() {
                return Ok(Ok((report, token)));
            }
            tokio::time::sleep(POLL).await;
        }
        let name = &submission.name;
        Err(Error::Play(format!(
            "the manager neither accepted nor failed {name} in {MANAGER_TIMEOUT:?}"
        )))
    }

    pub async fn kill(&mut self, app: AppId, user: &UserName) -> Verdict {
        let request =
            KillApplicationRequestProto { application_id: Some(app.into()), diagnostics: None };
        let started = Instant::now();
        while started.elapsed() < MANAGER_TIMEOUT {
            match verdict(self.of(user), &request).await? {
                Ok(response) if !response.is_kill_completed() => tokio::time::sleep(POLL).await,
                answer => return Ok(answer.map(drop)),
            }
        }
        Err(Error::Play(format!("the manager did not finish killing {app} in {MANAGER_TIMEOUT:?}")))
    }

    pub async fn move_app(&mut self, app: AppId, queue: &str, user: &UserName) -> Verdict {
        let request = MoveApplicationAcrossQueuesRequestProto {
            application_id: app.into(),
            target_queue: queue.to_owned(),
        };
        Ok(verdict(self.of(user), &request).await?.map(drop))
    }

    /// The reports of all applications, in the order of their ids.
    pub async fn app_reports(&mut self) -> Result<Vec<AppReport>, Error> {
        let response = demand(self.of_admin(), &GetApplicationsRequestProto::default()).await?;
        let mut reports: Vec<AppReport> =
            from_protos(response.applications, &self.types).map_err(malformed)?;
        reports.sort_by_key(|report| report.id);
        Ok(reports)
    }

    pub async fn containers(&mut self, attempt: AttemptId) -> Result<Vec<ContainerReport>, Error> {
        let request = GetContainersRequestProto { application_attempt_id: Some(attempt.into()) };
        match verdict(self.of_admin(), &request).await? {
            Ok(response) => from_protos(response.containers, &self.types).map_err(malformed),
            // It has ended since it was listed.
            Err(refusal)
                if matches!(
                    refusal.kind,
                    RefusalKind::AppNotFound | RefusalKind::AttemptNotFound
                ) =>
            {
                Ok(Vec::new())
            }
            Err(refusal) => Err(Error::Play(format!("the manager hides containers: {refusal}"))),
        }
    }

    /// Describes a queue and all the queues below it.
    pub async fn queue(&mut self, path: &str) -> Result<QueueInfo, Error> {
        let request = GetQueueInfoRequestProto {
            queue_name: Some(path.to_owned()),
            include_applications: Some(false),
            include_child_queues: Some(true),
            recursive: Some(true),
        };
        let queue = present(demand(self.of_admin(), &request).await?.queue_info, "the queue");
        queue.and_then(|queue| QueueInfo::from_proto(queue, &self.types)).map_err(malformed)
    }

    pub async fn queues(&mut self) -> Result<Vec<QueueView>, Error> {
        let root = self.queue("root").await?;
        let view = |queue: &QueueInfo| QueueView {
            path: queue.path.clone(),
            default_label: queue.default_label.clone(),
        };
        Ok(root.flatten().into_iter().map(view).collect())
    }
}
