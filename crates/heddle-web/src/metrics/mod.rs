//! `/jmx` and `/metrics`, which are two spellings of one list of beans.

mod bean;
mod cluster;
mod exposition;
mod process;
mod queues;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

pub(crate) use cluster::Averages;
pub(crate) use exposition::text;
pub(crate) use process::beans as process_beans;
pub(crate) use queues::available;

use crate::Site;
use crate::answer::{Failure, heavy};
use crate::doc::Doc;
use crate::visit::{Query, Visit};
use bean::{Bean, Pattern};

async fn with_beans<T: Send + 'static>(
    site: Arc<Site>,
    visit: &Visit,
    show: impl FnOnce(Vec<Bean>) -> T + Send + 'static,
) -> Result<T, Failure> {
    let read = visit.read(|m, _| {
        Ok((m.cluster_report(), m.node_reports(), m.queue_report("root")?, m.queue_details()))
    });
    let (report, nodes, root, details) = read.await?;
    heavy(move || {
        let mut beans = cluster::beans(&site, &report, &nodes, &root);
        beans.extend(process::beans(&site.hostname, report.started));
        beans.extend(queues::beans(&site.hostname, &root, &details));
        show(beans)
    })
    .await
}

/// What makes the reply of the beans. `qry` is a bean's name or a pattern, and `get` is
/// `NAME::ATTRIBUTE`.
pub fn jmx_of(query: &Query) -> Result<impl FnOnce(Vec<Bean>) -> Response + use<>, Failure> {
    let (name, attribute) = match query.get("get") {
        None => (query.get("qry").unwrap_or("*:*"), None),
        Some(text) => {
            let parts =
                text.split_once("::").map(|(name, attribute)| (name, Some(attribute.to_owned())));
            parts.ok_or_else(|| Failure::bad_request("write get=NAME::ATTRIBUTE"))?
        }
    };
    let pattern = Pattern::parse(name)?;
    Ok(move |beans: Vec<Bean>| {
        let wanted = beans.into_iter().filter(|bean| pattern.matches(bean));
        let docs: Vec<Doc> = wanted.map(|bean| bean.into_doc(attribute.as_deref())).collect();
        // A map, so that the key is there even with no beans. Scripts read it line by line.
        let json = serde_json::to_vec_pretty(&std::collections::BTreeMap::from([("beans", docs)]));
        ([(CONTENT_TYPE, "application/json; charset=utf8")], json.unwrap_or_default())
            .into_response()
    })
}

pub async fn jmx(State(site): State<Arc<Site>>, visit: Visit) -> Result<Response, Failure> {
    with_beans(site, &visit, jmx_of(&visit.query)?).await
}

pub async fn prometheus(
    State(site): State<Arc<Site>>,
    visit: Visit,
) -> Result<impl IntoResponse, Failure> {
    Ok((
        [(CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        with_beans(site, &visit, exposition::text).await?,
    ))
}
