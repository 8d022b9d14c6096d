//! Serves logs on the paths of a stock NodeManager.

use std::fmt::Display;
use std::io::{self, Seek, SeekFrom};
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::header::{CONTENT_TYPE, COOKIE, SET_COOKIE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use cookie::Cookie;
use heddle_model::{AppId, ContainerId, UserName};
use heddle_wire::Listener;
use maud::{DOCTYPE, html};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::access::Denial;
use super::{LogStore, Ownership, segment};
use crate::blocking;
use crate::state::NodeContext;

const CHUNK_BYTES: usize = 64 << 10;
const NAME_COOKIE: &str = "hadoop.auth";
/// Tells this node's cookie from that of a manager on the same host.
const NAME_PREFIX: &str = "reader.";

type Node = State<Arc<NodeContext>>;
type Answer<T> = Result<T, (StatusCode, String)>;

/// Serves the logs, and never returns. Dropping it closes the port.
pub async fn serve(listener: Listener, node: Arc<NodeContext>) {
    let routes = Router::new()
        .route("/node/containerlogs/{container}", get(index))
        .route("/node/containerlogs/{container}/", get(index))
        .route("/node/containerlogs/{container}/{user}", get(index))
        .route("/node/containerlogs/{container}/{user}/", get(index))
        .route("/node/containerlogs/{container}/{user}/{file}", get(page))
        .route("/node/containerlogs/{container}/{user}/{file}/", get(page))
        .route("/ws/v1/node/apps/{app}", get(app))
        .route("/ws/v1/node/containers/{container}/logs", get(listing))
        .route("/ws/v1/node/containers/{container}/logs/{file}", get(download))
        .fallback(async || (StatusCode::NOT_FOUND, "This node serves only containers' logs.\n"))
        .layer(middleware::from_fn(answer_options))
        .layer(middleware::map_response(async |mut response: Response| {
            let nosniff = HeaderValue::from_static("nosniff");
            response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, nosniff);
            response
        }))
        .with_state(node);
    heddle_http::serve(listener, Default::default(), routes, Arc::default()).await;
}

#[derive(Deserialize)]
struct Target {
    container: String,
    #[serde(default)]
    user: String,
    #[serde(default)]
    file: String,
}

/// Offsets in a file. A negative one counts from the end.
#[derive(Deserialize)]
struct Range {
    start: Option<i64>,
    end: Option<i64>,
}

/// So many bytes from the start or, if negative, from the end.
#[derive(Deserialize)]
struct Size {
    size: Option<i64>,
}

/// Who the request says that it is from, as on Hadoop's pages.
#[derive(Deserialize)]
struct Reader {
    #[serde(rename = "user.name")]
    name: Option<String>,
}

impl<S: Sync + Send> FromRequestParts<S> for Reader {
    type Rejection = QueryRejection;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Reader, QueryRejection> {
        let Query(Reader { name }) = Query::try_from_uri(&request.uri)?;
        Ok(Reader { name: name.or_else(|| name_in_cookie(&request.headers)) })
    }
}

/// A name is taken on trust here, so the cookie that carries one needs no signature.
fn name_in_cookie(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    let cookie = cookies.find(|cookie| cookie.name() == NAME_COOKIE)?;
    cookie.value_trimmed().strip_prefix(NAME_PREFIX).map(str::to_owned)
}

/// Hadoop's client gives its name once, in an `OPTIONS` request, and from then on in the cookie
/// that it is answered with.
async fn answer_options(reader: Reader, request: Request, next: Next) -> Response {
    if request.method() != Method::OPTIONS {
        return next.run(request).await;
    }
    let cookie = |name| (SET_COOKIE, format!("{NAME_COOKIE}={NAME_PREFIX}{}", segment(name)));
    AppendHeaders(reader.name().map(cookie)).into_response()
}

impl Reader {
    fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }

    /// Fails unless the reader may view `app`.
    async fn check(&self, node: &NodeContext, app: AppId) -> Answer<Ownership> {
        let ownership = read(node, app, move |logs| logs.ownership(app)).await?;
        let Some(access) = &node.options.log_access else { return Ok(ownership) };
        let Err(denial) = access.check(self.name().map(UserName::from), app, &ownership).await
        else {
            return Ok(ownership);
        };
        let status = match denial {
            Denial::Unnamed => StatusCode::UNAUTHORIZED,
            Denial::Forbidden(_) => StatusCode::FORBIDDEN,
            Denial::Unanswered(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Err((status, format!("{denial}\n")))
    }

    /// The container that `target` names, if the reader may view its application.
    async fn container(&self, node: &NodeContext, target: &Target) -> Answer<ContainerId> {
        let id: ContainerId = parse(&target.container)?;
        self.check(node, id.app()).await.map(|_| id)
    }
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Answer<T> {
    text.parse().map_err(|error| (StatusCode::BAD_REQUEST, format!("{error}\n")))
}

/// `what` names the thing that is read, for the message if it cannot be.
async fn read<T: Send + 'static>(
    node: &NodeContext,
    what: impl Display,
    work: impl FnOnce(&LogStore) -> io::Result<T> + Send + 'static,
) -> Answer<T> {
    let logs = node.dirs.logs.clone();
    blocking(move || work(&logs)).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename => {
            (StatusCode::NOT_FOUND, format!("This node has no log of {what}.\n"))
        }
        _ => {
            (StatusCode::INTERNAL_SERVER_ERROR, format!("Cannot read the log of {what}: {error}\n"))
        }
    })
}

async fn index(
    State(node): Node,
    reader: Reader,
    Path(target): Path<Target>,
) -> Answer<Html<String>> {
    let id = reader.container(&node, &target).await?;
    let query =
        reader.name().map(|name| format!("?user.name={}", segment(name))).unwrap_or_default();
    let user = if target.user.is_empty() { "-" } else { &target.user };
    let files = read(&node, id, move |logs| logs.files(id)).await?;
    let page = html! {
        (DOCTYPE) meta charset="utf-8"; title { "Logs of " (id) } h1 { "Logs of " (id) }
        ul { @for (name, metadata) in files {
            @let path = format!("/node/containerlogs/{id}/{}/{}{query}", segment(user), segment(&name));
            li { a href=(path) { (name) } ", " (metadata.len()) " bytes" }
        } }
    };
    Ok(Html(page.into_string()))
}

async fn page(
    State(node): Node,
    reader: Reader,
    Path(target): Path<Target>,
    Query(range): Query<Range>,
) -> Answer<Response> {
    stream(&node, &reader, target, range).await
}

async fn download(
    State(node): Node,
    reader: Reader,
    Path(target): Path<Target>,
    Query(Size { size }): Query<Size>,
) -> Answer<Response> {
    let range = Range { start: size.filter(|size| *size < 0), end: size.filter(|size| *size >= 0) };
    stream(&node, &reader, target, range).await
}

async fn stream(
    node: &NodeContext,
    reader: &Reader,
    target: Target,
    range: Range,
) -> Answer<Response> {
    let id = reader.container(node, &target).await?;
    let what = format!("{id} named {:?}", target.file);
    let (file, count) = read(node, what, move |logs| {
        let mut file = logs.open(id, &target.file)?;
        let length = file.metadata()?.len();
        let place = |offset: i64| match u64::try_from(offset) {
            Ok(offset) => offset.min(length),
            Err(_) => length.saturating_sub(offset.unsigned_abs()),
        };
        let start = file.seek(SeekFrom::Start(range.start.map_or(0, place)))?;
        Ok((file, range.end.map_or(length, place).saturating_sub(start)))
    })
    .await?;
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from(file).take(count), CHUNK_BYTES);
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(chunks)).into_response())
}

async fn listing(
    State(node): Node,
    reader: Reader,
    Path(target): Path<Target>,
) -> Answer<Json<Value>> {
    let id = reader.container(&node, &target).await?;
    let files = read(&node, id, move |logs| logs.files(id)).await?;
    let files = files.into_iter().map(|(name, metadata)| {
        let modified = metadata.modified().ok().and_then(|at| jiff::Timestamp::try_from(at).ok());
        let modified = modified.unwrap_or_default().strftime("%a %b %d %H:%M:%S %z %Y").to_string();
        json!({ "fileName": name, "fileSize": metadata.len().to_string(), "lastModifiedTime": modified })
    });
    Ok(Json(json!({
        "containerLogsInfo": {
            "containerLogInfo": files.collect::<Vec<_>>(),
            "logAggregationType": "LOCAL",
            "containerId": id.to_string(),
            "nodeId": node.id.to_string(),
        }
    })))
}

async fn app(State(node): Node, reader: Reader, Path(id): Path<String>) -> Answer<Json<Value>> {
    let id: AppId = parse(&id)?;
    let user = reader.check(&node, id).await?.user.to_string();
    let containers = read(&node, id, move |logs| logs.containers(id)).await?;
    let state = if node.state().apps.contains_key(&id) { "RUNNING" } else { "FINISHED" };
    let containers: Vec<String> = containers.iter().map(ContainerId::to_string).collect();
    Ok(Json(json!({
        "app": { "id": id.to_string(), "state": state, "user": user, "containerids": containers }
    })))
}
