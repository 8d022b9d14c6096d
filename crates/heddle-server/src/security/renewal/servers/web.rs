//! A call to WebHDFS, a KMS or a timeline server, which all take the same three operations.

use std::net::IpAddr;

use heddle_config::Address;
use heddle_config::token_route::WebSite;
use heddle_http::{FetchError, Limits};
use heddle_model::UserName;
use heddle_wire::proto::TokenProto;
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::super::lease::Failure;
use super::{LARGEST_REPLY, Server, Servers, quoted};
use crate::network::canonical_name;

/// How WebHDFS names the exceptions by which it says that it, or its partner, may decide later.
const NOT_NOW: [&str; 3] = ["StandbyException", "RetriableException", "SafeModeException"];

pub(super) enum Operation<'a> {
    Get { user: &'a UserName, renewer: &'a str },
    Renew(&'a TokenProto),
    Cancel(&'a TokenProto),
}

pub(super) fn not_hadoop() -> Failure {
    Failure::Refused("its answer is not that of a server of delegation tokens".to_owned())
}

impl From<FetchError> for Failure {
    fn from(error: FetchError) -> Failure {
        let why = quoted(&error.to_string());
        match error {
            FetchError::Login(error) if error.cause() == heddle_gss::Cause::KdcDown => {
                Failure::Unavailable(why)
            }
            FetchError::TimedOut | FetchError::Io(_) | FetchError::Http(_) => {
                Failure::Unavailable(why)
            }
            _ => Failure::Refused(why),
        }
    }
}

impl Servers {
    /// Returns the JSON of the reply, or null if it has none. No redirect is followed.
    pub(super) async fn send(
        &self,
        server: &Server<'_>,
        WebSite { scheme, path }: &WebSite,
        operation: Operation<'_>,
    ) -> Result<Value, Failure> {
        let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let (method, name, token) = match operation {
            Operation::Get { user, renewer } => {
                let (user, renewer) = (escaped(user.as_str()), escaped(renewer));
                (Method::GET, format!("GETDELEGATIONTOKEN&doAs={user}&renewer={renewer}"), None)
            }
            Operation::Renew(token) => {
                (Method::PUT, "RENEWDELEGATIONTOKEN".into(), Some(token.to_text()))
            }
            Operation::Cancel(token) => {
                (Method::PUT, "CANCELDELEGATIONTOKEN".into(), Some(token.to_text()))
            }
        };
        // A ticket and a certificate are for a name, and most services are written as addresses.
        let mut host = server.address.host.clone();
        if let Ok(ip) = host.parse::<IpAddr>() {
            host = canonical_name(ip).await.map_err(|why| Failure::Unavailable(why.to_string()))?;
        }
        let address = Address { host: host.to_lowercase(), port: server.address.port };
        if !self.is_listed(server).await {
            server.check_is_no_node(std::slice::from_ref(&address.host)).await?;
        }
        let argument = token.as_ref().map(|token| format!("&token={token}")).unwrap_or_default();
        let url = format!("{scheme}://{address}{path}?op={name}{argument}");
        let limits = Limits { time: server.timeout, bytes: LARGEST_REPLY };
        let reply = self
            .http
            .pinned_to(server.socket)
            .send_once(method, &url, "application/json", limits)
            .await?;
        let body = serde_json::from_slice(reply.body()).unwrap_or(Value::Null);
        if reply.status() == StatusCode::OK {
            return Ok(body);
        }
        Err(failure(reply.status(), &body, token.as_deref()))
    }
}

/// Only a Hadoop exception is quoted, or a user could read any server that the manager can reach.
fn failure(status: StatusCode, body: &Value, token: Option<&str>) -> Failure {
    let part = |name: &str| body["RemoteException"][name].as_str();
    let mut why = format!("it answers {status}");
    if let Some((exception, message)) = part("exception").zip(part("message")) {
        why += &format!(", {exception}: {message}");
    }
    let why = quoted(&token.map_or_else(|| why.clone(), |token| why.replace(token, "...")));
    if status.is_server_error() || part("exception").is_some_and(|name| NOT_NOW.contains(&name)) {
        Failure::Unavailable(why)
    } else {
        Failure::Refused(why)
    }
}
