//! The users who submit, each with one connection.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use heddle_model::{
    AppId, Ask, LaunchContext, Master, RequestKey, ResourceTypes, Resources, Submission,
};
use heddle_wire::convert::{encode_submission, present, required};
use heddle_wire::proto::*;
use heddle_wire::{Client, Message, Method};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::{JOINING_AT_ONCE, SETUP_TIMEOUT};
use crate::mix::Job;
use crate::shape::{Shape, user_name};
use crate::subject::Site;

const POLL: Duration = Duration::from_millis(20);

pub struct Users {
    shape: Shape,
    has_labels: bool,
    clients: Vec<Mutex<Client>>,
}

impl Users {
    pub fn new(site: &Site, shape: Shape) -> Users {
        let client = |user| site.access.user(site.ports.client.address(), user_name(user));
        let clients = (0..shape.users).map(client).map(Mutex::new).collect();
        Users { shape, has_labels: site.has_labels, clients }
    }

    /// Calls as the user of the `number`th application.
    async fn call<M: Method>(&self, number: usize, request: &M) -> Result<M::Response> {
        Ok(self.clients[self.shape.user_of(number)].lock().await.call(request).await?)
    }

    pub async fn new_app(&self, number: usize) -> Result<AppId> {
        let new = self.call(number, &GetNewApplicationRequestProto {}).await?;
        Ok(required(new.application_id, "an application id")?)
    }

    pub async fn submit(&self, number: usize, master: Master) -> Result<AppId> {
        let id = self.new_app(number).await?;
        let queue = self.shape.queue_of(number);
        self.send(number, Submission { queue, ..Submission::new(id, master) }).await?;
        Ok(id)
    }

    pub async fn submit_job(&self, number: usize, id: AppId, job: &Job) -> Result<()> {
        let label = Some(job.partition.label()).filter(|own| self.has_labels && !own.is_default());
        let submission = Submission {
            queue: job.queue.clone(),
            app_type: if job.is_spark { "SPARK" } else { "MAPREDUCE" }.to_owned(),
            label,
            ..Submission::new(id, managed_master())
        };
        self.send(number, submission).await
    }

    async fn send(&self, number: usize, submission: Submission) -> Result<()> {
        // Without a limit on attempts, stock logs a warning for each.
        let submission =
            Submission { name: format!("job {number}"), max_attempts: Some(2), ..submission };
        let application_submission_context =
            Some(encode_submission(&submission, &ResourceTypes::default()));
        let request = SubmitApplicationRequestProto { application_submission_context };
        self.call(number, &request).await.map(drop)
    }

    pub async fn report(&self, number: usize, app: AppId) -> Result<ApplicationReportProto> {
        let request = GetApplicationReportRequestProto { application_id: Some(app.into()) };
        Ok(present(self.call(number, &request).await?.application_report, "a report")?)
    }

    /// Stock stores and places an application after it has answered the submission.
    async fn accepted(
        &self,
        number: usize,
        app: AppId,
        is_ready: impl Fn(&ApplicationReportProto) -> bool,
    ) -> Result<ApplicationReportProto> {
        let started = Instant::now();
        while started.elapsed() < SETUP_TIMEOUT {
            let report = self.report(number, app).await?;
            match report.yarn_application_state() {
                YarnApplicationStateProto::Accepted if is_ready(&report) => return Ok(report),
                YarnApplicationStateProto::Failed => bail!("{app}: {}", report.diagnostics()),
                _ => sleep(POLL).await,
            }
        }
        bail!("{app} was not accepted")
    }

    /// The token with which an unmanaged AM logs in.
    pub async fn token(&self, number: usize, app: AppId) -> Result<TokenProto> {
        let report = self.accepted(number, app, |report| report.am_rm_token.is_some()).await?;
        Ok(present(report.am_rm_token, "a token")?)
    }

    /// Submits applications whose AMs wait for room, and gives the last of them.
    pub async fn submit_waiting(&self, numbers: Range<usize>) -> Result<Option<AppId>> {
        let master = managed_master();
        let submit = async |number| {
            let app = self.submit(number, master.clone()).await?;
            self.accepted(number, app, |_| true).await.map(|_| app)
        };
        Ok(each(numbers, submit).await?.pop())
    }

    /// Submits applications and kills them, so that the manager has them to list.
    pub async fn make_history(&self, numbers: Range<usize>) -> Result<()> {
        let submit = async |number| {
            let application_id = Some(self.submit(number, Master::Unmanaged).await?.into());
            let kill = KillApplicationRequestProto { application_id, diagnostics: None };
            self.call(number, &kill).await
        };
        each(numbers, submit).await.map(drop)
    }
}

/// Its launch context has about the size of a Spark job's.
fn managed_master() -> Master {
    let context =
        ContainerLaunchContextProto { command: vec!["x".repeat(2048)], ..Default::default() };
    Master::Managed {
        asks: vec![Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), 1)],
        launch: LaunchContext(context.encode_to_vec().into()),
    }
}

async fn each<T>(numbers: Range<usize>, act: impl AsyncFn(usize) -> Result<T>) -> Result<Vec<T>> {
    stream::iter(numbers).map(|number| act(number)).buffered(JOINING_AT_ONCE).try_collect().await
}
