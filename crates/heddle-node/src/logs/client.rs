//! Reads logs from an embedded node, a NodeManager, or a server of aggregated logs.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_http::header::CONTENT_TYPE;
use heddle_http::{HttpClient, Limits, Method, StatusCode};
use heddle_model::{AppId, ContainerId, NodeId, Scheme, UserName};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::segment;

const LIMITS: Limits = Limits { time: Duration::from_secs(30), bytes: 64 << 20 };
/// The most bytes that an embedded node is asked for at once.
const READ_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read logs from {address}: {reason}")]
pub struct LogError {
    pub address: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub name: String,
    pub size: u64,
}

/// How a user reaches the web addresses of a cluster's nodes.
#[derive(Clone)]
pub struct LogReader {
    pub http: HttpClient,
    pub scheme: Scheme,
    /// The name that is given to a node which asks for no login.
    pub user: UserName,
}

/// What does not exist, yet or any more, reads as empty.
#[derive(Clone)]
pub struct LogClient {
    /// The URL of a node with no path, or that of a log server's REST API.
    url: String,
    /// For a log server, the node whose logs are wanted.
    node: Option<NodeId>,
    reader: LogReader,
    is_stock: OnceCell<bool>,
}

impl LogClient {
    /// The node gives what the reader may view.
    pub fn new(host: &str, http_port: u16, reader: LogReader) -> LogClient {
        let url = format!("{}://{host}:{http_port}", reader.scheme);
        LogClient { url, node: None, reader, is_stock: OnceCell::new() }
    }

    /// Reads what has been aggregated from `node`. It has only [`LogClient::files`] and [`LogClient::part`].
    pub fn of_server(url: &str, node: &NodeId, reader: LogReader) -> LogClient {
        LogClient {
            url: url.to_owned(),
            node: Some(node.clone()),
            reader,
            is_stock: OnceCell::new_with(Some(true)),
        }
    }

    fn api(&self) -> &'static str {
        if self.node.is_some() { "" } else { "/ws/v1/node" }
    }

    async fn is_stock(&self) -> Result<bool, LogError> {
        let ask = async || Ok(self.json("/ws/v1/node/info").await?.is_object());
        self.is_stock.get_or_try_init(ask).await.copied()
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
        let answer = self.json(&format!("{}/containers/{container}/logs", self.api())).await?;
        let describe = |file: &Value| {
            let name = file["fileName"].as_str()?.to_owned();
            Some(LogFile { name, size: file["fileSize"].as_str()?.parse().ok()? })
        };
        let sources = items(&answer["containerLogsInfo"]).iter();
        let files = sources.flat_map(|source| items(&source["containerLogInfo"])).map(describe);
        let mut files: Vec<LogFile> = files
            .collect::<Option<_>>()
            .ok_or_else(|| self.error("its list of files is malformed"))?;
        // A NodeManager lists a file again once that has been aggregated.
        let mut names = BTreeSet::new();
        files.retain(|file| names.insert(file.name.clone()));
        Ok(files)
    }

    /// So many bytes from the start of a file or, if negative, from its end.
    pub async fn part(
        &self,
        container: ContainerId,
        file: &str,
        bytes: i64,
    ) -> Result<Vec<u8>, LogError> {
        let (api, file) = (self.api(), segment(file));
        if !self.is_stock().await? {
            let path = format!("{api}/containers/{container}/logs/{file}?size={bytes}");
            return Ok(self.get(&path, "text/plain").await?.unwrap_or_default());
        }
        let path = format!("{api}/containerlogs/{container}/{file}?size={bytes}");
        let Some(answer) = self.get(&path, "text/plain").await? else { return Ok(Vec::new()) };
        // A log server gives no header for a file that is empty.
        let (length, rest) = length_and_rest(&answer).unwrap_or_default();
        Ok(rest[..rest.len().min(length.min(bytes.unsigned_abs()) as usize)].to_vec())
    }

    /// Some of a file, from `offset`. No bytes means that there are no more for now.
    pub async fn read(
        &self,
        container: ContainerId,
        file: &str,
        offset: u64,
    ) -> Result<Vec<u8>, LogError> {
        if self.is_stock().await? {
            return self.read_from_stock(container, file, offset).await;
        }
        let (file, end) = (segment(file), offset.saturating_add(READ_BYTES));
        let path = format!("/node/containerlogs/{container}/-/{file}?start={offset}&end={end}");
        Ok(self.get(&path, "text/plain").await?.unwrap_or_default())
    }

    /// A NodeManager gives only the first or the last so many bytes, between a header and a footer.
    async fn read_from_stock(
        &self,
        container: ContainerId,
        file: &str,
        offset: u64,
    ) -> Result<Vec<u8>, LogError> {
        let files = self.files(container).await?;
        let mut length =
            files.iter().find(|listed| listed.name == file).map_or(0, |listed| listed.size);
        while length > offset {
            // It may grow before the answer is made.
            let asked = (length - offset).saturating_add(READ_BYTES / 64);
            let path =
                format!("/ws/v1/node/containers/{container}/logs/{}?size=-{asked}", segment(file));
            let Some(answer) = self.get(&path, "text/plain").await? else { break };
            let (now, rest) =
                length_and_rest(&answer).ok_or_else(|| self.error("its log has no header"))?;
            if let Some(known) = offset.checked_sub(now.saturating_sub(asked)) {
                return Ok(rest
                    .get(known as usize..now.min(asked) as usize)
                    .unwrap_or_default()
                    .to_vec());
            }
            length = now;
        }
        Ok(Vec::new())
    }

    async fn json(&self, path: &str) -> Result<Value, LogError> {
        let Some(body) = self.get(path, "application/json").await? else { return Ok(Value::Null) };
        serde_json::from_slice(&body).map_err(|error| self.error(error))
    }

    async fn get(&self, path: &str, media_type: &'static str) -> Result<Option<Vec<u8>>, LogError> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let (http, user) = (&self.reader.http, segment(self.reader.user.as_str()));
        let node = self
            .node
            .as_ref()
            .map(|node| format!("&nm.id={}", segment(&node.to_string())))
            .unwrap_or_default();
        let url = format!("{}{path}{separator}user.name={user}{node}", self.url);
        let response = http.send_once(Method::GET, &url, media_type, LIMITS).await;
        let response = response.map_err(|error| self.error(error))?;
        let given = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK if given.is_some_and(|given| given.starts_with(media_type)) => {
                Ok(Some(response.into_body()))
            }
            StatusCode::OK => Err(self.error("it is no YARN node; try `yarn logs`")),
            status => {
                let text = String::from_utf8_lossy(response.body());
                Err(self.error(format!("{status}: {:.600}", text.trim())))
            }
        }
    }

    fn error(&self, reason: impl ToString) -> LogError {
        let address = match self.node {
            Some(_) => "the log server".to_owned(),
            None => format!("the node at {}", self.url.rsplit('/').next().unwrap_or_default()),
        };
        LogError { address, reason: reason.to_string() }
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

/// The file's length as a NodeManager's header states it, and what follows the header.
fn length_and_rest(answer: &[u8]) -> Option<(u64, &[u8])> {
    const LAST_LINE: &[u8] = b"\nLogContents:\n";
    let end = answer.windows(LAST_LINE.len()).position(|part| part == LAST_LINE)?;
    let (_, length) = str::from_utf8(&answer[..end]).ok()?.rsplit_once("LogLength:")?;
    Some((length.trim().parse().ok()?, &answer[end + LAST_LINE.len()..]))
}
