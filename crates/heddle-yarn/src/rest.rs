//! Reading from any ResourceManager's REST API.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use heddle_config::{ClientTls, Environment};
use heddle_gss::Initiator;
use heddle_http::{FetchError, HttpClient, Limits, Method};
use serde::de::DeserializeOwned;
use serde_json::Value;

const LIMITS: Limits = Limits { time: Duration::from_secs(300), bytes: 2 << 30 };
const HELP: &str = "give the manager's web address, such as http://HOST:8088";

#[derive(clap::Args)]
pub struct TrustArgs {
    /// The Hadoop conf directory whose ssl-client.xml says whom to trust under HTTPS [default:
    /// $HADOOP_CONF_DIR, else the system's authorities are trusted]
    #[arg(long, value_name = "DIR")]
    conf: Option<PathBuf>,
}

/// A manager's web address.
pub struct Rest {
    http: HttpClient,
    site: String,
}

/// A client that shows the caller's own ticket to a server that asks for one.
pub fn http_client(tls: ClientTls) -> HttpClient {
    HttpClient::new(tls, Some(Initiator::from_ticket_cache(None)))
}

impl Rest {
    /// `site` is such as `http://rm:8088`.
    pub fn new(site: &str, trust: TrustArgs) -> Rest {
        let named = std::env::var_os("HADOOP_CONF_DIR").filter(|dir| !dir.is_empty());
        let dir = trust.conf.or(named.map(PathBuf::from));
        let tls = dir.map(|dir| heddle_config::load_client_tls(&dir, &Environment::current()));
        Rest::with(http_client(tls.unwrap_or_default()), site)
    }

    pub fn with(http: HttpClient, site: &str) -> Rest {
        Rest { http, site: site.to_owned() }
    }

    /// `route` is under `/ws/v1/cluster`.
    pub async fn get(&self, route: &str) -> Result<Value> {
        self.get_with_bytes(route).await.map(|(value, _)| value)
    }

    /// As [`Rest::get`], with a `query` beside any that the site has.
    pub async fn get_where(&self, route: &str, query: &str) -> Result<Value> {
        let joint = if self.site.contains('?') { '&' } else { '?' };
        Rest::with(self.http.clone(), &format!("{}{joint}{query}", self.site)).get(route).await
    }

    /// The reply as `T`, and as it came.
    pub async fn get_with_bytes<T: DeserializeOwned>(&self, route: &str) -> Result<(T, Vec<u8>)> {
        let url = url_of(&self.site, route);
        // The query may hold a delegation token.
        let shown = url.split('?').next().unwrap_or_default();
        let reply = self.http.send(Method::GET, &url, "application/json", LIMITS).await;
        let help = match &reply {
            Err(FetchError::Login(_) | FetchError::Handshake(_)) => String::new(),
            _ => format!("; {HELP}"),
        };
        let reply = reply.with_context(|| format!("cannot get {shown}{help}"))?;
        let (status, body) = (reply.status(), reply.into_body());
        let refusal = || {
            let reply: Value = serde_json::from_slice(&body).ok()?;
            let why = reply["RemoteException"]["message"].as_str()?;
            [401, 403].contains(&status.as_u16()).then(|| crate::output::printable(why))
        };
        ensure!(
            status.is_success(),
            "cannot get {shown} ({status}); {}",
            refusal().as_deref().unwrap_or(HELP)
        );
        let value = serde_json::from_slice(&body);
        Ok((value.with_context(|| format!("{shown} gave no JSON of a manager; {HELP}"))?, body))
    }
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
