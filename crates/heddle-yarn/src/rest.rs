//! Reading from any ResourceManager's REST API.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);
const LARGEST_REPLY: u64 = 2 << 30;

/// `site` is such as `http://rm:8088`, and `route` is under `/ws/v1/cluster`.
pub fn get(site: &str, route: &str) -> Result<Value> {
    get_with_bytes(site, route).map(|(value, _)| value)
}

/// The reply as `T`, and as it came.
pub fn get_with_bytes<T: DeserializeOwned>(site: &str, route: &str) -> Result<(T, Vec<u8>)> {
    let scheme = if site.contains("://") { "" } else { "http://" };
    let (site, query) = site
        .split_once('?')
        .map_or((site, String::new()), |(site, query)| (site, format!("?{query}")));
    let site =
        site.trim_end_matches('/').trim_end_matches("/ws/v1/cluster").trim_end_matches("/cluster");
    let url = format!("{scheme}{site}/ws/v1/cluster/{route}{query}");
    let request = ureq::get(&url).header("Accept", "application/json");
    let reply = request.config().proxy(None).timeout_global(Some(PATIENCE)).build().call();
    let body = reply
        .and_then(|mut reply| reply.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec());
    let help = "give the manager's web address, such as http://HOST:8088";
    let body = body.with_context(|| format!("cannot get {url}; {help}"))?;
    let value = serde_json::from_slice(&body);
    Ok((value.with_context(|| format!("{url} gave no JSON of a manager; {help}"))?, body))
}

/// In some replies Hadoop writes a list of one as its item, and an empty one as null.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
