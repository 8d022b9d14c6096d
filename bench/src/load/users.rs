//! The users who submit, each with one connection.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use heddle_model::{
    AppId, Ask, LaunchContext, Master, RequestKey, ResourceTypes, Resources, Submission,
};
use heddle_wire::convert::{encode_submission, present, required};
use heddle_wire::proto::YarnApplicationStateProto::{Accepted, Failed, Killed};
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

    /// Stock changes an application's state after it has answered the call.
    async fn report_when(
        &self,
        number: usize,
        app: AppId,
        state: YarnApplicationStateProto,
        is_ready: impl Fn(&ApplicationReportProto) -> bool,
    ) -> Result<ApplicationReportProto> {
        let started = Instant::now();
        while started.elapsed() < SETUP_TIMEOUT {
            let report = self.report(number, app).await?;
            match report.yarn_application_state() {
                own if own == state && is_ready(&report) => return Ok(report),
                Failed => bail!("{app}: {}", report.diagnostics()),
                // The first looks follow each other at once, so that a short wait is timed well.
                _ if started.elapsed() < POLL => {}
                _ => sleep(POLL).await,
            }
        }
        bail!("{app} did not come to the state {state:?}")
    }

    /// The token with which an unmanaged AM logs in.
    pub async fn token(&self, number: usize, app: AppId) -> Result<TokenProto> {
        let has_token = |report: &ApplicationReportProto| report.am_rm_token.is_some();
        let report = self.report_when(number, app, Accepted, has_token).await?;
        Ok(present(report.am_rm_token, "a token")?)
    }

    /// Submits applications whose AMs wait for room, and gives the last of them.
    pub async fn submit_waiting(&self, numbers: Range<usize>) -> Result<Option<AppId>> {
        let master = managed_master();
        let submit = async |number| {
            let app = self.submit(number, master.clone()).await?;
            self.report_when(number, app, Accepted, |_| true).await.map(|_| app)
        };
        Ok(each(numbers, submit).await?.pop())
    }

    /// Submits applications and kills them, so that the manager has them to list.
    pub async fn make_history(&self, numbers: Range<usize>) -> Result<()> {
        each(numbers, async |number| self.submit_and_kill(number).await).await.map(drop)
    }

    async fn submit_and_kill(&self, number: usize) -> Result<AppId> {
        let app = self.submit(number, Master::Unmanaged).await?;
        let application_id = Some(app.into());
        let kill = KillApplicationRequestProto { application_id, diagnostics: None };
        self.call(number, &kill).await.map(|_| app)
    }

    /// Submits an application and kills it, and waits until a report shows that.
    pub async fn see_killed(&self, number: usize) -> Result<()> {
        let app = self.submit_and_kill(number).await?;
        self.report_when(number, app, Killed, |_| true).await.map(drop)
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
