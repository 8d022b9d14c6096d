//! The second web port, which serves only applications' own pages. It gives them an origin of their own,
//! so that their scripts work and still cannot act as their visitor in the console.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{FORWARDED, HOST, ORIGIN, UPGRADE_INSECURE_REQUESTS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri};
use axum::response::Redirect;
use heddle_model::Scheme;
use heddle_server::Shared;

use crate::Site;
use crate::request_context::header;

/// Marks a request that has come to this port.
#[derive(Clone, Copy)]
pub struct OnAppsPort;

pub struct AppsOrigin {
    scheme: Scheme,
    web_port: u16,
    port: u16,
    /// Where a gateway serves the port.
    url: Option<String>,
}

/// Only a browser sends this header, and only for a page that it is about to show.
pub fn is_navigation(headers: &HeaderMap) -> bool {
    headers.contains_key(UPGRADE_INSECURE_REQUESTS)
}

/// The host that a visitor has asked for, if they have come straight to `port`.
fn direct_host(headers: &HeaderMap, port: u16) -> Option<String> {
    let is_forwarded = ["x-forwarded-host", "x-forwarded-for", FORWARDED.as_str()]
        .iter()
        .any(|name| headers.contains_key(*name));
    let asked: Authority = header(headers, HOST)?.parse().ok()?;
    (!is_forwarded && asked.port_u16() == Some(port)).then(|| asked.host().to_owned())
}

impl AppsOrigin {
    pub fn new(server: &Shared, port: u16) -> AppsOrigin {
        AppsOrigin {
            scheme: server.links.scheme,
            web_port: server.links.web.port,
            port,
            url: server.web.apps_url.clone(),
        }
    }

    /// The origin under which the sender of a request to the web address can reach this port, if that is known.
    pub fn for_request(&self, headers: &HeaderMap) -> Option<String> {
        let asked =
            header(headers, "x-forwarded-host").or(header(headers, HOST)).unwrap_or_default();
        match &self.url {
            // One that leads back to the web address is no other origin.
            Some(url) => Some(url.clone()).filter(|url| {
                url.split_once("://").is_some_and(|(_, at)| !at.eq_ignore_ascii_case(asked))
            }),
            None => direct_host(headers, self.web_port)
                .map(|host| format!("{}://{host}:{}", self.scheme, self.port)),
        }
    }

    fn is(&self, origin: &str) -> bool {
        self.url.as_deref() == Some(origin)
            || origin.parse().is_ok_and(|uri: Uri| uri.port_u16() == Some(self.port))
    }
}

/// On the web address, an application's page has no more rights than one in a sandbox, whatever CORS allows.
pub async fn disown(State(site): State<Arc<Site>>, mut request: Request) -> Request {
    if header(request.headers(), ORIGIN).is_some_and(|origin| site.apps_origin.is(origin)) {
        request.headers_mut().insert(ORIGIN, HeaderValue::from_static("null"));
    }
    request
}

/// Applications' pages link to the manager's as if they were beside them.
pub async fn to_console(State(site): State<Arc<Site>>, headers: HeaderMap, uri: Uri) -> Redirect {
    let (web, AppsOrigin { scheme, port, .. }) = (&site.server.links.web, &site.apps_origin);
    let at =
        direct_host(&headers, *port).map_or(web.to_string(), |host| format!("{host}:{}", web.port));
    Redirect::temporary(&format!(
        "{scheme}://{at}{}",
        uri.path_and_query().map_or("/", |own| own.as_str())
    ))
}
