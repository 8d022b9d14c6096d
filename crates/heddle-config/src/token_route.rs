//! From a token's kind and service to the servers that can renew it.
//!
//! A user writes the service, so each part of it is checked before it goes into an address or a URL.

use std::net::Ipv6Addr;

use heddle_model::Scheme;

use crate::{Address, TokenServers, java};

/// The setting that lists servers of tokens which no other setting names.
pub const LISTED_SERVERS: &str = "heddle.token-servers";
const MOST_SERVERS: usize = 16;

/// The kinds of token that the manager can renew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hdfs,
    WebHdfs,
    SecureWebHdfs,
    Kms,
    Timeline,
    Manager,
}

impl Kind {
    pub fn named(name: &str) -> Option<Kind> {
        Some(match name {
            "HDFS_DELEGATION_TOKEN" => Kind::Hdfs,
            "WEBHDFS delegation" => Kind::WebHdfs,
            "SWEBHDFS delegation" => Kind::SecureWebHdfs,
            "kms-dt" => Kind::Kms,
            "TIMELINE_DELEGATION_TOKEN" => Kind::Timeline,
            "RM_DELEGATION_TOKEN" => Kind::Manager,
            _ => return None,
        })
    }
}

/// Why a token's service leads to no server.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct NoRoute(String);

#[derive(Debug, PartialEq)]
pub struct Route {
    pub protocol: Protocol,
    /// Any of them may be the one that answers.
    pub servers: Vec<Address>,
}

#[derive(Debug, PartialEq)]
pub enum Protocol {
    NameNode,
    Manager,
    Web(WebSite),
}

#[derive(Debug, PartialEq)]
pub struct WebSite {
    pub scheme: Scheme,
    /// It ends in a slash.
    pub path: String,
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// Reads `HOST` or `HOST:PORT`.
pub fn address(text: &str, default_port: u16) -> Result<Address, NoRoute> {
    let read = || {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (text, default_port),
        };
        let ipv6 = host.trim_matches(['[', ']']).parse::<Ipv6Addr>().ok().map(|ip| ip.to_string());
        let name = ((1..=253).contains(&host.len()) && is_plain(host)).then(|| host.to_lowercase());
        Some(Address { host: ipv6.or(name)?, port })
    };
    read().ok_or_else(|| NoRoute(format!("{:?} is no host and port", format!("{text:.100}"))))
}

/// Every server that the manager's `own` settings name.
pub fn listed_in(own: &TokenServers) -> Vec<Address> {
    let with_usual_ports = [
        ("dfs.namenode.rpc-address", 8020),
        ("dfs.namenode.http-address", 9870),
        ("dfs.namenode.https-address", 9871),
        (LISTED_SERVERS, 0),
    ];
    let keyed = with_usual_ports.into_iter().flat_map(|(start, port)| {
        own.starting_with(start).flat_map(java::list).map(move |text| (text, port))
    });
    let named = keyed.chain(own.default_hdfs().map(|text| (text, 8020)));
    let routes = [Kind::Kms, Kind::Timeline].map(|kind| Route::of(kind, "", None, own));
    let routed = routes.into_iter().flatten().flat_map(|route| route.servers);
    named.filter_map(|(text, port)| address(text, port).ok()).chain(routed).collect()
}

impl Route {
    /// `sent` is the application's `tokens_conf`, which comes before the manager's `own` settings.
    pub fn of(
        kind: Kind,
        service: &str,
        sent: Option<&TokenServers>,
        own: &TokenServers,
    ) -> Result<Route, NoRoute> {
        let confs = || sent.into_iter().chain([own]);
        let name_nodes = |protocol, prefix, port, default_port| {
            let Some(name) = service.strip_prefix(prefix) else {
                return Route::new(protocol, [service], default_port);
            };
            let known = confs().map(|conf| conf.name_nodes(name, port)).find(|all| !all.is_empty());
            let unknown = || {
                NoRoute(format!(
                    "its name service has no dfs.ha.namenodes and dfs.namenode.{port}-address; add \
                     them to the manager's hdfs-site.xml, or send them in the job's tokens_conf"
                ))
            };
            Route::new(protocol, known.ok_or_else(unknown)?, default_port)
        };
        let web = |scheme, path: &str| Protocol::Web(WebSite { scheme, path: path.to_owned() });
        match kind {
            Kind::Hdfs => name_nodes(Protocol::NameNode, "ha-hdfs:", "rpc", 8020),
            Kind::WebHdfs => {
                name_nodes(web(Scheme::Http, "/webhdfs/v1/"), "ha-webhdfs:", "http", 9870)
            }
            Kind::SecureWebHdfs => {
                name_nodes(web(Scheme::Https, "/webhdfs/v1/"), "ha-swebhdfs:", "https", 9871)
            }
            Kind::Manager => Route::new(Protocol::Manager, service.split(','), 8032),
            Kind::Kms if service.starts_with("kms:/") => Route::of_kms(service),
            Kind::Kms => Route::of_kms(confs().find_map(TokenServers::kms).ok_or_else(|| {
                let why =
                    "its service is no URI, and hadoop.security.key.provider.path names no KMS";
                NoRoute(why.to_owned())
            })?),
            Kind::Timeline => {
                let get = |key| confs().find_map(|conf| conf.get(key));
                let (scheme, key, port) = if get("yarn.http.policy") == Some("HTTPS_ONLY") {
                    (Scheme::Https, "yarn.timeline-service.webapp.https.address", 8190)
                } else {
                    (Scheme::Http, "yarn.timeline-service.webapp.address", 8188)
                };
                let configured = get(key).or(get("yarn.timeline-service.hostname"));
                let server = configured.filter(|_| service.is_empty()).unwrap_or(service);
                Route::new(web(scheme, "/ws/v1/timeline/"), [server], port)
            }
        }
    }

    /// Reads a URI such as `kms://https@host1;host2:9600/kms`.
    fn of_kms(uri: &str) -> Result<Route, NoRoute> {
        let bad = || NoRoute("its KMS is not written as kms://https@HOST:PORT/PATH".to_owned());
        let (scheme, default_port, rest) = match uri.split_once('@') {
            Some(("kms://http", rest)) => (Scheme::Http, 80, rest),
            Some(("kms://https", rest)) => (Scheme::Https, 443, rest),
            _ => return Err(bad()),
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, port) = match authority.rsplit_once(':') {
            Some((hosts, port)) => (hosts, port.parse().map_err(|_| bad())?),
            None => (authority, default_port),
        };
        // A query, an escape or a step upwards would let the user choose the whole request.
        let steps = Vec::from_iter(path.split('/').filter(|step| !step.is_empty()).chain(["v1"]));
        if path.len() > 200 || steps.iter().any(|step| !is_plain(step) || step.starts_with('.')) {
            return Err(bad());
        }
        let path = format!("/{}/", steps.join("/"));
        Route::new(Protocol::Web(WebSite { scheme, path }), hosts.split(';'), port)
    }

    fn new<'a>(
        protocol: Protocol,
        servers: impl IntoIterator<Item = &'a str>,
        default_port: u16,
    ) -> Result<Route, NoRoute> {
        let servers =
            servers.into_iter().take(MOST_SERVERS).map(|text| address(text, default_port));
        Ok(Route { protocol, servers: servers.collect::<Result<_, _>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conf(lines: &str) -> TokenServers {
        let pairs = lines.split_whitespace().map(|line| line.split_once('=').unwrap());
        TokenServers::new(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())))
    }

    fn route(kind: Kind, service: &str, sent: Option<&str>) -> Result<String, NoRoute> {
        let own = conf(
            "dfs.ha.namenodes.prod=a,b dfs.namenode.rpc-address.prod.a=n1:1 \
             dfs.namenode.rpc-address.prod.b=n2 dfs.namenode.https-address.prod.b=n2:2 \
             hadoop.security.key.provider.path=kms://http@k0/kms yarn.timeline-service.hostname=t0",
        );
        let Route { protocol, servers } = Route::of(kind, service, sent.map(conf).as_ref(), &own)?;
        let servers = Vec::from_iter(servers.iter().map(Address::to_string)).join(" ");
        Ok(match protocol {
            Protocol::Web(WebSite { scheme, path }) => format!("{scheme} {servers} {path}"),
            _ => servers,
        })
    }

    #[test]
    fn each_kind_finds_its_servers() {
        let other = Some("dfs.ha.namenodes.prod=x dfs.namenode.rpc-address.prod.x=far:3");
        let https = Some("yarn.http.policy=HTTPS_ONLY");
        for (kind, service, sent, expected) in [
            (Kind::Hdfs, "127.0.0.1:9", None, "127.0.0.1:9"),
            (Kind::Hdfs, "ha-hdfs:prod", None, "n1:1 n2:8020"),
            (Kind::Hdfs, "ha-hdfs:prod", other, "far:3"),
            (Kind::Hdfs, "ha-hdfs:prod", https, "n1:1 n2:8020"),
            (Kind::WebHdfs, "n1:5", None, "http n1:5 /webhdfs/v1/"),
            (Kind::SecureWebHdfs, "ha-swebhdfs:prod", None, "https n2:2 /webhdfs/v1/"),
            (Kind::Kms, "kms://https@k1;k2:9600/kms/", None, "https k1:9600 k2:9600 /kms/v1/"),
            (Kind::Kms, "127.0.0.1:9600", None, "http k0:80 /kms/v1/"),
            (Kind::Timeline, "t1:7", https, "https t1:7 /ws/v1/timeline/"),
            (Kind::Timeline, "", None, "http t0:8188 /ws/v1/timeline/"),
            (Kind::Manager, "r1:1,r2:2", None, "r1:1 r2:2"),
        ] {
            assert_eq!(route(kind, service, sent).as_deref(), Ok(expected), "{service}");
        }
    }

    #[test]
    fn every_server_in_the_settings_is_listed() {
        let own = conf(
            "dfs.namenode.rpc-address.prod.a=n1:1 dfs.namenode.http-address=n2 fs.defaultFS=hdfs://n3 \
             hadoop.security.key.provider.path=kms://http@k1;k2:2/kms heddle.token-servers=h1:3,h2:4 \
             yarn.timeline-service.hostname=t0",
        );
        let listed = Vec::from_iter(listed_in(&own).iter().map(Address::to_string));
        assert_eq!(listed.join(" "), "n1:1 n2:9870 h1:3 h2:4 n3:8020 k1:2 k2:2 t0:8188");
    }

    #[test]
    fn a_service_cannot_shape_the_request() {
        for (kind, service) in [
            (Kind::Hdfs, "ha-hdfs:unknown"),
            (Kind::Hdfs, ""),
            (Kind::WebHdfs, "n1:5/other"),
            (Kind::WebHdfs, "user@n1:5"),
            (Kind::Timeline, "t1/x?:7"),
            (Kind::Kms, "kms://file@/keys"),
            (Kind::Kms, "kms://http@k1:1/apps/state?x="),
            (Kind::Kms, "kms://http@k1:1/kms#"),
            (Kind::Kms, "kms://http@k1:1/kms/../other"),
            (Kind::Kms, "kms://http@k1:1/%2e%2e"),
            (Kind::Kms, "kms://http@k1\r\nHost:1/kms"),
        ] {
            assert!(route(kind, service, None).is_err(), "{service}");
        }
    }
}
