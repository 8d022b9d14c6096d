//! The REST API and the web proxy.

mod cross_origin;

use std::time::Duration;

use heddle_model::{Scheme, Setting, UserName};

use crate::properties::PublishedConf;
use crate::reader::Reader;
use crate::{Address, CookieSettings, ServerTls, WebLogin, addresses, java, timeline, web_login};
use cross_origin::CrossOrigin;

const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE", "CONNECT"];

#[derive(Clone, Debug, PartialEq)]
pub struct WebSettings {
    /// Who a request without `user.name` is from. `None`: it is refused.
    pub anonymous: Option<UserName>,
    /// Whether `user.name` is taken on trust.
    pub takes_names: bool,
    pub takes_submissions: bool,
    /// Hadoop's standalone web proxy, if the cluster has one.
    pub proxy: Option<Address>,
    /// The URL of the server that shows gathered logs, if the cluster has one.
    pub log_server: Option<String>,
    /// The URL of that server's REST API, if it is known.
    pub log_service: Option<String>,
    /// The port of applications' own pages, if one is set.
    pub apps_port: Option<u16>,
    /// The URL under which a gateway serves that port, with no path.
    pub apps_url: Option<String>,
    /// The timeline server, if its pages show the applications that the manager has forgotten.
    pub history_server: Option<Address>,
    /// For how long an application may be silent while the proxy fetches one of its pages.
    pub proxy_timeout: Duration,
    /// The `X-Frame-Options` of applications' pages, unless they may be put in any frame.
    pub frame_options: Option<String>,
    /// The only HTTP methods that are answered, in capitals. `None`: all are.
    pub methods: Option<Setting<Vec<String>>>,
    /// The settings of HTTPS, which is then served in place of HTTP.
    pub tls: Option<ServerTls>,
    /// `None`: a visitor's own word is taken for who they are.
    pub login: Option<WebLogin>,
    /// The cookie that remembers a visitor's name where that is taken on trust.
    pub name_cookie: Option<CookieSettings>,
    /// `None`: no other site's page may read a reply.
    pub cross_origin: Option<CrossOrigin>,
    /// Whether only administrators may read the metrics and `/conf`.
    pub metrics_need_admin: bool,
    /// Whether `/prom` is served.
    pub has_prom: bool,
    /// Whether the Capacity Scheduler's queues have a bean for each user. Fair queues always do.
    pub has_user_metrics: bool,
    pub cluster_id: Option<String>,
    pub conf: PublishedConf,
}

impl WebSettings {
    /// A copy that stays equal when an edit only moves the settings to other lines, or changes
    /// others that `/conf` merely shows.
    pub fn without_lines(&self) -> WebSettings {
        let mut copy = WebSettings { conf: PublishedConf::default(), ..self.clone() };
        let mut origins = Vec::from_iter(copy.methods.as_mut().map(|methods| &mut methods.origin));
        origins.extend(copy.tls.as_mut().map(|tls| &mut tls.keystore.store.path.origin));
        let secret_file = copy.name_cookie.as_mut().and_then(|cookie| cookie.secret_file.as_mut());
        origins.extend(secret_file.map(|file| &mut file.origin));
        if let Some(spnego) = copy.login.as_mut().and_then(|login| login.spnego.as_mut()) {
            origins.extend([&mut spnego.principal.origin, &mut spnego.keytab.origin]);
            origins.extend(spnego.cookie.secret_file.as_mut().map(|file| &mut file.origin));
        }
        origins.into_iter().for_each(|origin| origin.place = None);
        copy
    }

    pub fn allows_method(&self, method: &str) -> bool {
        self.methods.as_ref().is_none_or(|allowed| allowed.value.iter().any(|name| name == method))
    }

    pub fn scheme(&self) -> Scheme {
        if self.tls.is_some() { Scheme::Https } else { Scheme::Http }
    }
}

/// Who a visitor with no name is.
pub(crate) fn static_user(reader: &Reader) -> UserName {
    reader.trimmed("hadoop.http.staticuser.user").map_or("dr.who".into(), |name| name.value.into())
}

/// Reads all but the settings of HTTPS and of logins, which a simulation has no use for.
pub(crate) fn read(reader: &Reader) -> WebSettings {
    const PROXY: &str = "yarn.web-proxy.address";
    let proxy = reader.trimmed(PROXY).and_then(|_| addresses::address(reader, PROXY, PROXY, 9099));
    WebSettings {
        login: None,
        name_cookie: web_login::name_cookie(reader),
        cross_origin: cross_origin::read(reader),
        has_prom: reader.flag("hadoop.prometheus.endpoint.enabled", false),
        has_user_metrics: reader.flag("yarn.scheduler.capacity.user-metrics.enable", false),
        cluster_id: reader.trimmed("yarn.resourcemanager.cluster-id").map(|id| id.value),
        conf: PublishedConf::read(reader),
        metrics_need_admin: reader.security_flag(crate::service_acls::SWITCH)
            && reader.security_flag("hadoop.security.instrumentation.requires.admin"),
        anonymous: reader
            .flag("hadoop.http.authentication.simple.anonymous.allowed", true)
            .then(|| static_user(reader)),
        takes_names: web_login::takes_names(reader),
        takes_submissions: reader.flag("yarn.webapp.enable-rest-app-submissions", true),
        proxy: proxy.map(|proxy| proxy.value),
        log_server: reader.trimmed("yarn.log.server.url").map(|url| url.value),
        log_service: log_service(reader),
        apps_port: reader
            .parsed("heddle.web.apps-port", "a port from 0 to 65535", |text| {
                text.trim().parse().ok()
            })
            .map(|port| port.value),
        apps_url: apps_url(reader),
        history_server: timeline::history_server(reader),
        proxy_timeout: proxy_timeout(reader),
        frame_options: frame_options(reader),
        methods: methods(reader),
        tls: None,
    }
}

/// MapReduce's history server and the timeline server each have their API beside their page of logs.
fn log_service(reader: &Reader) -> Option<String> {
    let beside_page = || {
        let page = reader.trimmed("yarn.log.server.url")?.value;
        let servers =
            [("/jobhistory/logs", "history"), ("/applicationhistory/logs", "applicationhistory")];
        servers.into_iter().find_map(|(end, api)| {
            Some(format!("{}/ws/v1/{api}", page.trim_end_matches('/').strip_suffix(end)?))
        })
    };
    let url = reader
        .trimmed("yarn.log.server.web-service.url")
        .map(|url| url.value)
        .or_else(beside_page)?;
    let url = url.trim_end_matches('/');
    Some(if url.contains("://") { url.to_owned() } else { format!("http://{url}") })
}

fn apps_url(reader: &Reader) -> Option<String> {
    let origin = |text: &str| {
        let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
        let host = text.strip_prefix("https://").or(text.strip_prefix("http://"))?;
        let is_host = !host.is_empty()
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        is_host.then_some(text)
    };
    reader
        .parsed(
            "heddle.web.apps-url",
            "a URL with no path, such as https://apps.example.com",
            origin,
        )
        .map(|url| url.value)
}

/// Where Hadoop would wait for ever, the wait is as long as a connection may last.
fn proxy_timeout(reader: &Reader) -> Duration {
    let is_enabled = reader.flag("yarn.resourcemanager.proxy.timeout.enabled", true);
    let set = reader.millis("yarn.resourcemanager.proxy.connection.timeout");
    let timeout = set.map_or(Duration::from_secs(60), |set| set.value);
    if is_enabled && !timeout.is_zero() { timeout } else { Duration::from_secs(3600) }
}

fn frame_options(reader: &Reader) -> Option<String> {
    let header = |text: &str| text.chars().all(|c| matches!(c, ' '..='~')).then(|| text.to_owned());
    let key = "yarn.resourcemanager.webapp.xfs-filter.xframe-options";
    let options = reader.parsed(key, "a value of X-Frame-Options, such as DENY", header);
    let is_enabled = reader.flag("yarn.webapp.xfs-filter.enabled", true);
    is_enabled.then(|| options.map_or("SAMEORIGIN".to_owned(), |set| set.value))
}

/// The key is Dataproc's, which uses it to make the REST API read-only.
fn methods(reader: &Reader) -> Option<Setting<Vec<String>>> {
    let text = reader.trimmed("yarn.resourcemanager.webapp.methods-allowed")?;
    let names: Vec<String> = java::list(&text.value).into_iter().map(str::to_uppercase).collect();
    if names == ["ALL"] {
        return None;
    }
    if names.is_empty() || names.iter().any(|name| !METHODS.contains(&name.as_str())) {
        reader.reject_text(&text, "ALL, or HTTP methods such as GET,HEAD");
    }
    Some(text.map(|_| names))
}
