//! Reads logs from an embedded node. It connects directly, whatever proxy variables are set.

use std::error::Error;
use std::time::Duration;

use heddle_model::{AppId, ContainerId};
use http_body_util::{BodyExt, Limited};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use super::segment;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The most bytes that one [`LogClient::read`] gives.
const READ_BYTES: u64 = 4 << 20;
const LARGEST_ANSWER: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read logs from the node at {address}: {reason}")]
pub struct LogError {
    pub address: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub name: String,
    pub size: u64,
}

/// What does not exist, yet or any more, reads as empty.
#[derive(Clone, Debug)]
pub struct LogClient {
    address: String,
}

impl LogClient {
    pub fn new(host: &str, http_port: u16) -> LogClient {
        LogClient { address: format!("{host}:{http_port}") }
    }

    /// The application's containers that have logs on the node, in order.
    pub async fn containers(&self, app: AppId) -> Result<Vec<ContainerId>, LogError> {
        let answer = self.json(&format!("/ws/v1/node/apps/{app}")).await?;
        let ids = items(&answer["app"]["containerids"]).iter();
        let parse = |id: &Value| id.as_str().unwrap_or_default().parse();
        let mut ids: Vec<_> =
            ids.map(parse).collect::<Result<_, _>>().map_err(|e| self.error(e))?;
        ids.sort();
        Ok(ids)
    }

    pub async fn files(&self, container: ContainerId) -> Result<Vec<LogFile>, LogError> {
        let answer = self.json(&format!("/ws/v1/node/containers/{container}/logs")).await?;
        let describe = |file: &Value| {
            let name = file["fileName"].as_str()?.to_owned();
            Some(LogFile { name, size: file["fileSize"].as_str()?.parse().ok()? })
        };
        let sources = items(&answer["containerLogsInfo"]).iter();
        let files = sources.flat_map(|source| items(&source["containerLogInfo"])).map(describe);
        files.collect::<Option<_>>().ok_or_else(|| self.error("its list of files is malformed"))
    }

    /// Up to 4 MiB of a file, from `offset`. No bytes means that there are no more for now.
    pub async fn read(
        &self,
        container: ContainerId,
        file: &str,
        offset: u64,
    ) -> Result<Vec<u8>, LogError> {
        let (file, end) = (segment(file), offset.saturating_add(READ_BYTES));
        let path = format!("/node/containerlogs/{container}/-/{file}?start={offset}&end={end}");
        Ok(self.get(&path, "text/plain").await?.unwrap_or_default())
    }

    async fn json(&self, path: &str) -> Result<Value, LogError> {
        let Some(body) = self.get(path, "application/json").await? else { return Ok(Value::Null) };
        serde_json::from_slice(&body).map_err(|error| self.error(error))
    }

    async fn get(&self, path: &str, media_type: &str) -> Result<Option<Vec<u8>>, LogError> {
        let exchange = tokio::time::timeout(TIMEOUT, self.exchange(path, media_type)).await;
        let response = exchange.map_err(|_| self.error("it does not answer"))?;
        let response = response.map_err(|error| self.error(error))?;
        let given = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK if given.is_some_and(|given| given.starts_with(media_type)) => {
                Ok(Some(response.into_body()))
            }
            StatusCode::OK => Err(self.error("it is no embedded node; use `yarn logs`")),
            status => {
                let text = String::from_utf8_lossy(response.body());
                Err(self.error(format!("{status}: {:.300}", text.trim())))
            }
        }
    }

    async fn exchange(
        &self,
        path: &str,
        media_type: &str,
    ) -> Result<Response<Vec<u8>>, Box<dyn Error + Send + Sync>> {
        let request = Request::get(path).header(HOST, &self.address).header(ACCEPT, media_type);
        let stream = TokioIo::new(TcpStream::connect(&self.address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        // It ends when the sender is dropped, and its errors reach the sender too.
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request.body(String::new())?).await?.into_parts();
        let body = Limited::new(body, LARGEST_ANSWER).collect().await?.to_bytes();
        Ok(Response::from_parts(head, body.into()))
    }

    fn error(&self, reason: impl ToString) -> LogError {
        LogError { address: self.address.clone(), reason: reason.to_string() }
    }
}

/// Hadoop's JSON leaves out an empty list, and may write a list of one as that item alone.
fn items(list: &Value) -> &[Value] {
    match list {
        Value::Null => &[],
        Value::Array(items) => items,
        item => std::slice::from_ref(item),
    }
}
