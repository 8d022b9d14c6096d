//! A job of the production mix: its client, and the AM that the manager has a node start.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use heddle_model::{
    AllocateRequest, AppId, ContainerId, ExitStatus, FinalStatus, MasterRegistration, RefusalKind,
    UnregisterRequest,
};
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, class};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::messages::Allocated;
use super::port::Launch;
use super::requests::Requests;
use super::{BEAT, Cluster};
use crate::mix::{Job, Mix};

/// Spark's AM calls this soon after it has asked for executors, and then half as often each time.
const SPARK_FIRST_WAIT: Duration = Duration::from_millis(200);
const SPARK_BEAT: Duration = Duration::from_secs(3);
/// How often Hadoop's AM asks whether its unregistration has been stored.
const FINISH_POLL: Duration = Duration::from_millis(100);
/// Scheduled jobs are submitted this often.
const WAVE: Duration = Duration::from_secs(15);
/// The first jobs are spread over this many milliseconds, so that they do not end in waves.
const FIRST_JOBS_MS: u64 = 20_000;

/// Runs one job after another.
pub async fn run(cluster: Rc<Cluster>, mix: Mix, place: usize) {
    cluster.joined.update(|count| count + 1);
    let started = Instant::now();
    let spread = FIRST_JOBS_MS * mix.task_length / 100;
    sleep(Duration::from_millis(spread * (place * 37 % 100) as u64 / 100)).await;
    for job in mix.jobs(cluster.shape, place) {
        if job.is_scheduled {
            let waves = started.elapsed().as_secs() / WAVE.as_secs() + 1;
            sleep_until(started + WAVE * waves as u32).await;
        }
        match live(&cluster, place, &job).await {
            Ok(()) => cluster.tally.borrow_mut().finished_apps += 1,
            Err(error) => {
                cluster.tally.borrow_mut().fail(error.context(format!("job {place}")));
                sleep(BEAT).await;
            }
        }
    }
}

async fn live(cluster: &Cluster, place: usize, job: &Job) -> Result<()> {
    let app = cluster.users.new_app(place).await?;
    let mut launches = cluster.port.await_launches(app);
    cluster.users.submit_job(place, app, job).await?;
    let outcome = tokio::select! {
        outcome = play_attempts(cluster, job, &mut launches) => outcome,
        outcome = follow(cluster, place, app, job) => outcome,
    };
    cluster.port.forget(app);
    outcome
}

/// The client asks for a report each second. MapReduce's turns to the AM once that runs.
async fn follow(cluster: &Cluster, place: usize, app: AppId, job: &Job) -> Result<()> {
    loop {
        let report = cluster.users.report(place, app).await?;
        match report.yarn_application_state() {
            YarnApplicationStateProto::Failed => bail!("{app}: {}", report.diagnostics()),
            YarnApplicationStateProto::Running if !job.is_spark => std::future::pending().await,
            _ => sleep(BEAT).await,
        }
    }
}

/// An AM that is preempted is started again, and its job begins afresh.
async fn play_attempts(
    cluster: &Cluster,
    job: &Job,
    launches: &mut mpsc::UnboundedReceiver<Launch>,
) -> Result<()> {
    loop {
        let Launch { claim, token } = launches.recv().await.context("the nodes have gone")?;
        let node = cluster.node_of(&claim)?.1;
        node.borrow_mut().start(cluster, claim.id, claim.size.memory, None);
        let mut client = cluster.access.master(cluster.scheduler, token);
        let outcome = Attempt::new(cluster, job).play(&mut client).await;
        node.borrow_mut().stop(cluster, claim.id, ExitStatus::SUCCESS);
        match outcome {
            Err(error) if is_dismissal(&error) => {}
            outcome => return outcome,
        }
    }
}

fn is_dismissal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(CallError::Remote(error))
        if error.class == class::INVALID_TOKEN || error.kind() == RefusalKind::AttemptNotFound)
}

struct Attempt<'j> {
    cluster: &'j Cluster,
    job: &'j Job,
    /// Those of the stages that have begun.
    requests: Vec<Requests<'j>>,
    /// Each container's stage and task.
    running: HashMap<ContainerId, (usize, usize)>,
    surplus: Vec<ContainerId>,
}

impl<'j> Attempt<'j> {
    fn new(cluster: &'j Cluster, job: &'j Job) -> Attempt<'j> {
        Attempt { cluster, job, requests: Vec::new(), running: HashMap::new(), surplus: Vec::new() }
    }

    fn is_waiting(&self) -> bool {
        self.requests.iter().any(Requests::is_waiting)
    }

    async fn play(mut self, client: &mut Client) -> Result<()> {
        let registration = MasterRegistration { rpc_port: -1, ..Default::default() };
        client.call(&RegisterApplicationMasterRequestProto::from(&registration)).await?;
        let (mut response_id, mut eager_wait) = (0, SPARK_FIRST_WAIT);
        loop {
            if !self.is_waiting() {
                self.requests.extend(self.job.stages.get(self.requests.len()).map(Requests::new));
            }
            if !self.is_waiting() && self.running.is_empty() {
                return finish(client).await;
            }
            let request = AllocateRequest {
                response_id,
                asks: self.requests.iter_mut().flat_map(Requests::take_asks).collect(),
                releases: std::mem::take(&mut self.surplus),
                ..Default::default()
            };
            let (request, sent) = (request.to_proto(&self.cluster.types), Instant::now());
            let reply: Allocated = client.call_as(&request).await?;
            self.cluster.tally.borrow_mut().allocates.push((sent, sent.elapsed()));
            response_id = reply.response_id;
            self.take(reply)?;
            let wait = if self.is_waiting() { eager_wait } else { SPARK_BEAT };
            sleep(if self.job.is_spark { wait } else { BEAT }).await;
            eager_wait = (eager_wait * 2).min(SPARK_BEAT);
        }
    }

    fn take(&mut self, reply: Allocated) -> Result<()> {
        let (cluster, mut tally) = (self.cluster, self.cluster.tally.borrow_mut());
        for granted in &reply.granted {
            let claim = cluster.verify(&granted.token)?;
            let (number, node) = cluster.node_of(&claim)?;
            let is_own = |own: &Requests| own.stage.priority == claim.key.priority;
            let stage = self.requests.iter().position(is_own).context("nobody asked for this")?;
            let Some((task, is_local)) = self.requests[stage].take_nearest(number) else {
                self.surplus.push(claim.id);
                continue;
            };
            tally.local_containers += u64::from(is_local);
            self.running.insert(claim.id, (stage, task));
            let life = &self.job.stages[stage].task_life;
            node.borrow_mut().start(cluster, claim.id, claim.size.memory, Some(life.clone()));
        }
        for ended in reply.ended {
            let id = ended.id.try_into()?;
            let Some((stage, task)) = self.running.remove(&id) else { continue };
            match ended.exit.map(ExitStatus) {
                Some(ExitStatus::SUCCESS) => tally.containers += 1,
                exit => {
                    tally.preempted += u64::from(exit == Some(ExitStatus::PREEMPTED));
                    self.requests[stage].add(task);
                }
            }
        }
        Ok(())
    }
}

async fn finish(client: &mut Client) -> Result<()> {
    let (diagnostics, tracking_url) = Default::default();
    let request = UnregisterRequest { status: FinalStatus::Succeeded, diagnostics, tracking_url };
    let request = FinishApplicationMasterRequestProto::from(&request);
    while !client.call(&request).await?.is_unregistered() {
        sleep(FINISH_POLL).await;
    }
    Ok(())
}
