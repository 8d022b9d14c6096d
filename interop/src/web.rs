//! Requests to a web address on loopback.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

#[derive(Debug, Clone, Copy)]
pub struct Web(pub SocketAddr);

#[derive(Debug)]
pub struct WebReply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Web {
    /// Any status is a reply, and no redirect is followed. Both ways are JSON unless `headers` say
    /// otherwise.
    pub fn send(
        self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<WebReply> {
        let url = format!("http://{}{path}", self.0);
        let mut request = Request::builder().method(method).uri(&url);
        let defaults = [("Accept", "application/json"), ("Content-Type", "application/json")];
        let defaults =
            defaults.iter().filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        for (name, value) in headers.iter().chain(defaults) {
            request = request.header(*name, *value);
        }
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(60))).build().new_agent();
        let reply = match method {
            "GET" => agent.run(request.body(())?),
            _ => agent.run(request.body(body)?),
        };
        let (head, mut body) =
            reply.with_context(|| format!("cannot {method} {url}"))?.into_parts();
        Ok(WebReply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string()?,
        })
    }

    pub fn text(self, path: &str) -> Result<String> {
        let reply = self.send("GET", path, &[], "")?;
        ensure!(reply.status == 200, "{path} gave {}: {}", reply.status, reply.body);
        Ok(reply.body)
    }

    /// `route` is under `/ws/v1/cluster`.
    pub fn rest(self, route: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(&format!("/ws/v1/cluster/{route}"))?)?)
    }
}
