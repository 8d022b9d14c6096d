//! `/jmx`, `/metrics` and `/prom`, which are three spellings of one list of beans.

mod bean;
mod cluster;
mod exposition;
mod history;
mod naming;
mod process;
mod queues;
mod spelling;
mod tokens;
mod users;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

pub(crate) use cluster::Averages;
pub(crate) use process::beans as process_beans;
pub(crate) use queues::available;
pub(crate) use spelling::Spelling;

use crate::Site;
use crate::answer::Failure;
use crate::request_context::RequestContext;

async fn respond(
    site: Arc<Site>,
    context: &RequestContext,
    spelling: Spelling,
) -> Result<Response, Failure> {
    context.check_may_inspect("read the metrics").await?;
    let (turn, media_type) = (context.turn().await?, spelling.media_type());
    let is_fair = site.server.is_fair;
    let has_users = (is_fair || site.server.web.has_user_metrics) && spelling.could_want_users();
    let read = context.snapshot(move |m, _| {
        let queues = (m.queue_report("root")?, m.queue_details(), m.age_buckets());
        Ok((m.cluster_report(), m.node_reports(), queues, has_users.then(|| m.user_counts())))
    });
    let (report, nodes, (root, details, ages), user_counts) = read.await?;
    let body = turn.stream(move |out| {
        let of_users = (user_counts.as_ref())
            .map(|counts| users::beans(&site.hostname, &details, counts, &ages, is_fair));
        let mut beans = cluster::beans(&site, &report, &nodes, &root)
            .into_iter()
            .chain(process::beans(&site.hostname, report.started, &site.security))
            .chain(tokens::bean(&site))
            .chain(history::bean(&site))
            .chain(queues::beans(&site.hostname, &root, &details, &ages))
            .chain(of_users.into_iter().flatten());
        spelling.write(&mut beans, out)
    });
    Ok(([(CONTENT_TYPE, media_type)], body.await?).into_response())
}

pub async fn jmx(
    State(site): State<Arc<Site>>,
    context: RequestContext,
) -> Result<Response, Failure> {
    respond(site, &context, Spelling::jmx(&context.query)?).await
}

pub async fn prometheus(
    State(site): State<Arc<Site>>,
    context: RequestContext,
) -> Result<Response, Failure> {
    respond(site, &context, Spelling::METRICS).await
}

pub async fn prom(
    State(site): State<Arc<Site>>,
    context: RequestContext,
) -> Result<Response, Failure> {
    respond(site, &context, Spelling::prom(&context.server.web)?).await
}
