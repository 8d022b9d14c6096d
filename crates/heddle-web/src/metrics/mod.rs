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
use heddle_manager::WholeTree;
use heddle_manager::input::{GetNodes, GetQueueTree, GetTotals};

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
    let with_users = (is_fair || site.server.web.has_user_metrics) && spelling.could_want_users();
    // A dashboard that asks for one bean pays only for that.
    let (report, totals) = *context.survey(GetTotals {}).await?;
    let mut nodes = None;
    if spelling.could_want(cluster::LIVE_NODES) {
        nodes = Some(context.survey(GetNodes {}).await?);
    }
    let mut tree = None;
    if queues::BEAN_NAMES.iter().any(|name| spelling.could_want(name)) {
        tree = Some(*context.survey(GetQueueTree { with_users }).await??);
    }
    let body = turn.stream(move |out| {
        let of_queues = tree.iter().flat_map(|tree| {
            let WholeTree { root, details, age_buckets: ages, user_counts, .. } = tree;
            let of_users = (user_counts.iter())
                .flat_map(|counts| users::beans(&site.hostname, details, counts, ages, is_fair));
            queues::beans(&site.hostname, root, details, ages).chain(of_users)
        });
        let mut beans = cluster::beans(&site, &report, nodes.as_deref(), &totals)
            .into_iter()
            .chain(process::beans(
                &site.hostname,
                report.started,
                &site.security,
                spelling.could_want_runtime(),
            ))
            .chain(tokens::bean(&site))
            .chain(history::bean(&site))
            .chain(of_queues);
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
