//! `/jmx`, `/metrics` and `/prom` are three spellings of one list of Hadoop's beans. `/prometheus` has
//! Heddle's own names. A figure that both have is one [`Metric`](metric::Metric).

mod averages;
mod bean;
mod below_guarantee;
mod cluster;
mod exposition;
mod history;
mod metric;
mod naming;
mod process;
mod queue_series;
mod queues;
mod series;
mod spelling;
mod tokens;
mod users;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use heddle_manager::WholeTree;
use heddle_manager::input::{GetNodes, GetOldestWaits, GetQueueTree, GetTotals};
use heddle_model::{ResourceTypes, Timestamp};

pub(crate) use averages::Averages;
pub(crate) use below_guarantee::BelowGuarantee;
pub(crate) use process::beans as process_beans;
pub(crate) use queues::available;
pub(crate) use spelling::Spelling;

use self::metric::Metric;
use self::process::Role;
use self::series::SeriesWriter;
use crate::answer::Failure;
use crate::request_context::RequestContext;
use crate::{Site, WebSecurity};

/// The attributes of beans whose [`Metric`] is a counter.
fn counted_attributes() -> Vec<&'static str> {
    fn of<T>(metrics: &[Metric<T>]) -> Vec<&'static str> {
        metrics.iter().flat_map(Metric::counted_attributes).collect()
    }
    let of_process = [of(process::LOG), of(process::SYSTEM)].concat();
    let of_cluster = [of(cluster::CLUSTER), of(cluster::PORT), of(tokens::METRICS)].concat();
    [of_process, of_cluster, of(queue_series::COUNTS)].concat()
}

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

pub async fn exported(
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

pub async fn prometheus(
    State(site): State<Arc<Site>>,
    context: RequestContext,
) -> Result<Response, Failure> {
    context.check_may_inspect("read the metrics").await?;
    let turn = context.turn().await?;
    let (report, _) = *context.survey(GetTotals {}).await?;
    let tree = context.survey(GetQueueTree { with_users: false }).await??;
    let oldest = context.survey(GetOldestWaits {}).await?;
    let body = turn.stream(move |out| {
        let out = &mut SeriesWriter::new(out, site.server.types.clone());
        process::write_series(out, Role::Active, report.started, &site.security)?;
        cluster::write_series(out, &site.server, &report)?;
        out.write_one(history::METRICS, site.server.is_history_working().as_ref())?;
        out.write_one(tokens::METRICS, tokens::Tokens::of(&site).as_ref())?;
        queue_series::write_series(out, &tree, &oldest, &site.below_guarantee)
    });
    Ok(([(CONTENT_TYPE, exposition::MEDIA_TYPE)], body.await?).into_response())
}

pub fn of_standby(
    can_take_over: bool,
    started: Timestamp,
    security: &WebSecurity,
) -> Result<Response, Failure> {
    let mut text = Vec::new();
    let out = &mut SeriesWriter::new(&mut text, ResourceTypes::default());
    process::write_series(out, Role::Standby { can_take_over }, started, security)?;
    Ok(([(CONTENT_TYPE, exposition::MEDIA_TYPE)], text).into_response())
}
