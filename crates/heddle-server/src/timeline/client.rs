//! The calls to a timeline server: a login, whose cookie lets the posts of entities in.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use heddle_config::{Address, TimelineSettings};
use heddle_http::{Endpoint, FetchError, HttpClient, Limits};
use heddle_model::{Scheme, UserName};
use http::header::{ACCEPT, CONTENT_TYPE, COOKIE, HOST, SET_COOKIE};
use http::{Method, Request, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::net::TcpStream;

use crate::reachable;

const JSON: &str = "application/json";
const LIMITS: Limits = Limits { time: Duration::from_secs(60), bytes: 4 << 20 };

#[derive(Debug, thiserror::Error)]
pub(super) enum PostError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("it answers {0}; check that it lets the manager's user in")]
    NotLetIn(StatusCode),
    #[error("it answers {0}")]
    Failed(StatusCode),
    #[error("its answer is not that of a timeline server")]
    OtherServer,
    /// The same entities would be refused again.
    #[error("it answers {0}")]
    Refused(StatusCode),
    /// The fault may be the server's own, or that of one entity.
    #[error("it answers 500")]
    Choked,
}

/// An entity that the server has not stored, though it has stored the rest.
#[derive(Deserialize)]
pub(super) struct Unstored {
    #[serde(default)]
    pub entity: String,
    #[serde(default, rename = "errorcode")]
    pub code: i32,
}

#[derive(Deserialize)]
struct PostReply {
    errors: Vec<Unstored>,
}

pub(super) struct TimelineClient {
    http: HttpClient,
    scheme: Scheme,
    address: Address,
    /// The path and the query. Without Kerberos, the server goes by the name in the query.
    target: String,
    /// The cookies of the last login, until a call fails.
    cookies: Option<String>,
}

impl TimelineClient {
    pub fn new(
        settings: &TimelineSettings,
        http: HttpClient,
        user: &UserName,
    ) -> io::Result<TimelineClient> {
        let user = utf8_percent_encode(user.as_str(), NON_ALPHANUMERIC);
        Ok(TimelineClient {
            http,
            scheme: settings.scheme,
            address: reachable(&settings.address)?,
            target: format!("/ws/v1/timeline/?user.name={user}"),
            cookies: None,
        })
    }

    pub fn server(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// `entities` is the JSON of a request.
    pub async fn post(&mut self, entities: Bytes) -> Result<Vec<Unstored>, PostError> {
        if let Some(cookies) = self.cookies.take() {
            // A login lapses, and does not outlast the server's restart.
            if let Ok(unstored) = self.post_with(cookies, entities.clone()).await {
                return Ok(unstored);
            }
        }
        let cookies = self.log_in().await?;
        self.post_with(cookies, entities).await
    }

    async fn log_in(&self) -> Result<String, PostError> {
        let url = format!("{}{}", self.server(), self.target);
        let reply = self.http.send_once(Method::GET, &url, JSON, LIMITS).await?;
        check(reply.status())?;
        let set = reply.headers().get_all(SET_COOKIE).iter();
        let cookies = set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        Ok(Vec::from_iter(cookies).join("; "))
    }

    async fn post_with(
        &mut self,
        cookies: String,
        entities: Bytes,
    ) -> Result<Vec<Unstored>, PostError> {
        let reply = tokio::time::timeout(LIMITS.time, self.exchange(&cookies, entities)).await;
        let (status, body) = reply.map_err(|_| FetchError::TimedOut)??;
        if let StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE = status {
            return Err(PostError::Refused(status));
        }
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            return Err(PostError::Choked);
        }
        check(status)?;
        let reply: PostReply = serde_json::from_slice(&body).map_err(|_| PostError::OtherServer)?;
        self.cookies = Some(cookies);
        Ok(reply.errors)
    }

    async fn exchange(
        &self,
        cookies: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes), FetchError> {
        let Address { host, port } = self.address.clone();
        let request = Request::post(&self.target)
            .header(HOST, self.address.to_string())
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, JSON)
            .header(COOKIE, cookies)
            // The server may demand this header, with any value, as proof that no page has called.
            .header("X-XSRF-HEADER", "true");
        let request = request.body(Body::from(body)).map_err(|_| FetchError::BadUrl)?;
        let stream = TcpStream::connect((&*host, port)).await?;
        let endpoint = Endpoint { scheme: self.scheme, host, port };
        let (head, body) = self.http.exchange(stream, &endpoint, request, ()).await?.into_parts();
        Ok((head.status, to_bytes(body, LIMITS.bytes).await.map_err(|_| FetchError::BadBody)?))
    }
}

fn check(status: StatusCode) -> Result<(), PostError> {
    match status {
        StatusCode::OK => Ok(()),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(PostError::NotLetIn(status)),
        _ => Err(PostError::Failed(status)),
    }
}
