//! Reading from any ResourceManager's REST API.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const LARGEST_REPLY: u64 = 2 << 30;

/// `site` is such as `http://rm:8088`, and `route` is under `/ws/v1/cluster`.
pub fn get(site: &str, route: &str) -> Result<Value> {
    get_with_bytes(site, route).map(|(value, _)| value)
}

/// `site` may be any page of the manager, as a browser shows it.
fn url_of(site: &str, route: &str) -> String {
    let (scheme, site) = site.split_once("://").unwrap_or(("http", site));
    let (site, query) = site.split_at(site.find('?').unwrap_or(site.len()));
    let site = format!("{site}/");
    let page =
        ["/ws/v1/cluster/", "/cluster/", "/ui2/"].into_iter().find_map(|page| site.find(page));
    let site = site[..page.unwrap_or(site.len())].trim_end_matches('/');
    format!("{scheme}://{site}/ws/v1/cluster/{route}{query}")
}

/// The reply as `T`, and as it came.
pub fn get_with_bytes<T: DeserializeOwned>(site: &str, route: &str) -> Result<(T, Vec<u8>)> {
    let url = url_of(site, route);
    let request = ureq::get(&url).header("Accept", "application/json");
    let reply = request.config().proxy(None).timeout_global(Some(REQUEST_TIMEOUT)).build().call();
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

#[cfg(test)]
mod tests {
    #[test]
    fn any_page_of_the_manager_names_it() {
        for page in
            ["", "/", "/cluster", "/cluster/apps/RUNNING", "/ws/v1/cluster/apps", "/ui2/#/x"]
        {
            let url = super::url_of(&format!("http://cluster{page}?user.name=ana"), "nodes");
            assert_eq!(url, "http://cluster/ws/v1/cluster/nodes?user.name=ana");
        }
        assert_eq!(
            super::url_of("gw:1/yarn/cluster", "apps"),
            "http://gw:1/yarn/ws/v1/cluster/apps"
        );
    }
}
