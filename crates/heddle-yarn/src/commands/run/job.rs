//! The AM of `heddle run`: asks for containers, starts the command in each, and waits for them.

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use heddle_model::{
    AllocateReply, AllocateRequest, AppId, AppState, Ask, ContainerId, ExitStatus, FinalStatus,
    FinishedContainer, Grant, MasterRegistration, NodeId, RefusalKind, RequestKey,
    UnregisterRequest,
};
use heddle_wire::convert::{Wire, present, required};
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, Message, RemoteError};
use tokio::time::sleep;

use super::Args;
use super::follow::Follower;
use crate::cluster::{Cluster, Port};
use crate::output;

/// The pause between rounds grows from the one to the other while nothing happens.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How long to wait for a manager that restarts or fails over.
pub const MANAGER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a node that cannot be reached is tried, as by Hadoop's own clients.
const NODE_TIMEOUT: Duration = Duration::from_secs(180);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long nothing may run before the user is told why.
const IDLE_BEFORE_NOTE: Duration = Duration::from_secs(2);

struct Job<'a> {
    id: AppId,
    args: &'a Args,
    command: &'a str,
    cluster: &'a mut Cluster,
    scheduler: Port,
    node_tokens: BTreeMap<NodeId, TokenProto>,
    /// What goes into the next `allocate`.
    request: AllocateRequest,
    started: u32,
    running: BTreeMap<ContainerId, (u32, Follower)>,
    failures: Vec<ExitStatus>,
}

pub async fn run(cluster: &mut Cluster, id: AppId, args: &Args, command: &str) -> Result<ExitCode> {
    let token = token(cluster, id).await?;

    let mut job = Job {
        id,
        args,
        command,
        scheduler: Port::new(
            cluster.addresses.iter().map(|all| &all.scheduler),
            Login::Token(token),
            &cluster.security.protection,
        ),
        cluster,
        node_tokens: BTreeMap::new(),
        request: AllocateRequest::default(),
        started: 0,
        running: BTreeMap::new(),
        failures: Vec::new(),
    };
    job.scheduler.retry_for = MANAGER_TIMEOUT;
    match job.run().await {
        Ok(exit) => Ok(exit),
        Err(error) if error.is::<RemoteError>() => {
            // If someone has killed the application, that is the thing to say.
            let (report, _) = job.cluster.app(id).await?;
            Err(if report.state.has_ended() {
                anyhow!("{id}: {}", report.diagnostics)
            } else {
                error
            })
        }
        Err(error) => Err(error),
    }
}

async fn token(cluster: &mut Cluster, id: AppId) -> Result<TokenProto> {
    loop {
        match cluster.app(id).await? {
            (report, _) if report.state.has_ended() => bail!("{id}: {}", report.diagnostics),
            (report, Some(token)) if report.state == AppState::Accepted => return Ok(token),
            _ => sleep(LONGEST_PAUSE).await,
        }
    }
}

impl Job<'_> {
    /// A manager that has restarted wants the AM to register again, and has forgotten its asks.
    async fn run(&mut self) -> Result<ExitCode> {
        let is_forgotten = |error: &anyhow::Error| {
            error.downcast_ref().map(RemoteError::kind) == Some(RefusalKind::MasterNotRegistered)
        };
        loop {
            let registration = MasterRegistration { rpc_port: -1, ..MasterRegistration::default() };
            self.scheduler
                .call(&RegisterApplicationMasterRequestProto::from(&registration))
                .await?;
            let ask = Ask::anywhere(
                RequestKey::default(),
                self.args.size(),
                self.args.containers - self.started,
            );
            (self.request.response_id, self.request.asks) = (0, vec![ask]);
            match self.work().await {
                Err(error) if is_forgotten(&error) => {}
                outcome => return outcome,
            }
        }
    }

    async fn work(&mut self) -> Result<ExitCode> {
        let (mut pause, mut idle_since) = (SHORTEST_PAUSE, Some(Instant::now()));
        loop {
            let mut busy = self.allocate().await?;
            if self.started == self.args.containers && self.running.is_empty() {
                return self.finish().await;
            }
            for (_, follower) in self.running.values_mut() {
                busy |= tolerate_node_fault(follower.advance().await)?;
            }
            if !self.running.is_empty() {
                idle_since = Some(Instant::now());
            } else if idle_since.take_if(|since| since.elapsed() > IDLE_BEFORE_NOTE).is_some() {
                let (report, _) = self.cluster.app(self.id).await?;
                let why = Some(&*report.diagnostics).filter(|why| !why.is_empty());
                output::note(format_args!(
                    "{}: {}",
                    self.id,
                    why.unwrap_or("waiting for containers")
                ));
            }
            pause = if busy { SHORTEST_PAUSE } else { (pause * 3 / 2).min(LONGEST_PAUSE) };
            sleep(pause).await;
        }
    }

    /// Makes one call, and does all that its reply asks for. Gives true if a container started or
    /// ended.
    async fn allocate(&mut self) -> Result<bool> {
        let ended = self.started - self.running.len() as u32;
        self.request.progress = ended as f32 / self.args.containers as f32;
        let mut response = self.scheduler.call(&self.request.to_proto(&self.cluster.types)).await?;
        if let Some(token) = response.am_rm_token.take() {
            self.scheduler.set_login(Login::Token(token));
        }
        for entry in std::mem::take(&mut response.nm_tokens) {
            self.node_tokens
                .insert(required(entry.node_id, "a node id")?, present(entry.token, "a token")?);
        }
        let tokens: Vec<_> =
            response.allocated_containers.iter().map(|c| c.container_token.clone()).collect();
        let reply = AllocateReply::from_proto(response, &self.cluster.types)?;
        self.request =
            AllocateRequest { response_id: reply.response_id, ..AllocateRequest::default() };

        let busy = !reply.granted.is_empty() || !reply.finished.is_empty();
        for (grant, token) in reply.granted.into_iter().zip(tokens) {
            let (id, node) = (grant.id, grant.node.clone());
            self.start(grant, token)
                .await
                .with_context(|| format!("cannot start {id} on {node}"))?;
        }
        for container in reply.finished {
            self.end(container).await?;
        }
        Ok(busy)
    }

    async fn start(&mut self, grant: Grant, container_token: Option<TokenProto>) -> Result<()> {
        let (index, count) = (self.started, self.args.containers);
        if index == count {
            self.request.releases.push(grant.id);
            return Ok(());
        }
        let variables = [("HEDDLE_INDEX", index), ("HEDDLE_COUNT", count)].map(|(name, value)| {
            StringStringMapProto { key: Some(name.to_owned()), value: Some(value.to_string()) }
        });
        let context = ContainerLaunchContextProto {
            command: vec![self.command.to_owned()],
            environment: variables.into(),
            ..ContainerLaunchContextProto::default()
        };
        let start = StartContainerRequestProto {
            container_launch_context: Some(context.encode_to_vec()),
            container_token,
        };
        let token = present(self.node_tokens.get(&grant.node), "the node's token")?;
        let mut node = Client::new(&grant.node, Login::Token(token.clone()))
            .with_protection(&self.cluster.security.protection);
        let (since, mut has_said) = (Instant::now(), false);
        while let Err(error) =
            node.connect_for::<StartContainersRequestProto>(CONNECT_TIMEOUT).await
        {
            if matches!(error, CallError::Remote(_)) || since.elapsed() >= NODE_TIMEOUT {
                bail!(error);
            }
            if !std::mem::replace(&mut has_said, true) {
                let node = &grant.node;
                output::note(format_args!(
                    "cannot reach the node {node}: {error}; trying again for {NODE_TIMEOUT:?}"
                ));
            }
            sleep(LONGEST_PAUSE).await;
        }
        let request = StartContainersRequestProto { start_container_request: vec![start] };
        if let Some(failure) = node.call(&request).await?.failed_requests.pop() {
            bail!(RemoteError::from(failure.exception.unwrap_or_default()));
        }
        self.started += 1;
        let reader = self.cluster.logs.clone();
        self.running.insert(grant.id, (index, Follower::new(grant, reader, count > 1)));
        Ok(())
    }

    async fn end(
        &mut self,
        FinishedContainer { id, exit, diagnostics }: FinishedContainer,
    ) -> Result<()> {
        let Some((index, mut follower)) = self.running.remove(&id) else { return Ok(()) };
        let shown = match follower.finish().await {
            Ok(()) => true,
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => {
                output::note(format_args!("the output of {id} may be incomplete: {error}"));
                false
            }
        };
        if exit == ExitStatus::SUCCESS {
            return Ok(());
        }
        self.failures.push(exit);
        let program = self.args.command[0].to_string_lossy();
        let detail = match exit.0 {
            127 if program.contains('/') && !program.starts_with('/') => {
                "\nA container starts in an empty directory, so give the program's full path."
                    .to_owned()
            }
            // These diagnostics are the end of stderr.
            0.. if shown => String::new(),
            _ => format!("\n{diagnostics}"),
        };
        output::note(format_args!("container {index} ({id}) failed with status {exit}{detail}"));
        Ok(())
    }

    async fn finish(&mut self) -> Result<ExitCode> {
        let (failed, count) = (self.failures.len(), self.args.containers);
        let (status, diagnostics) = match failed {
            0 => (FinalStatus::Succeeded, String::new()),
            _ => (FinalStatus::Failed, format!("{failed} of {count} containers failed.")),
        };
        let unregistration = UnregisterRequest { status, diagnostics, tracking_url: String::new() };
        let request = FinishApplicationMasterRequestProto::from(&unregistration);
        while !self.scheduler.call(&request).await?.is_unregistered() {
            sleep(LONGEST_PAUSE).await;
        }
        let code =
            |exit: &ExitStatus| u8::try_from(exit.0).map_or(ExitCode::FAILURE, ExitCode::from);
        Ok(self.failures.first().map_or(ExitCode::SUCCESS, code))
    }
}

/// A node that does not answer now may later, and the manager says so if it is lost. Only a fault
/// of our own output ends the run.
fn tolerate_node_fault(outcome: Result<bool>) -> Result<bool> {
    match outcome {
        Err(error) if !error.is::<io::Error>() => Ok(false),
        outcome => outcome,
    }
}
