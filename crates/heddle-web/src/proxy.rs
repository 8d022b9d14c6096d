//! `/proxy/APP/...`: an application's own pages, fetched from the address that its AM registered.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use heddle_http::{Endpoint, FetchError};
use heddle_model::{AppId, Authentication, NodeId, Scheme};
use heddle_server::Links;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Site;
use crate::answer::Failure;
use crate::apps_origin::{OnAppsPort, is_navigation};
use crate::request_context::{RequestContext, header, id};

/// Marks the proxy's requests, so that the manager never answers one itself.
pub const VIA: &str = "1.1 heddle";
const COOKIE_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const SANDBOX: &str = "sandbox allow-scripts allow-forms allow-popups allow-modals allow-downloads";
/// So many of the port's connections may wait for applications, which leaves the rest to the manager.
const MOST_FETCHES: usize = 1024;

/// No cookie or credential that is meant for the manager reaches an application, and an
/// application sets none.
const HEADERS_SENT: [HeaderName; 9] = [
    header::ACCEPT,
    header::ACCEPT_CHARSET,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::IF_MODIFIED_SINCE,
    header::IF_NONE_MATCH,
    header::USER_AGENT,
];
const HEADERS_RETURNED: [HeaderName; 9] = [
    header::CACHE_CONTROL,
    header::CONTENT_DISPOSITION,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::ETAG,
    header::LAST_MODIFIED,
    header::VARY,
    header::X_CONTENT_TYPE_OPTIONS,
];

/// Each page that is on its way from an application holds a permit.
pub struct Fetches(Arc<Semaphore>);

impl Default for Fetches {
    fn default() -> Fetches {
        Fetches(Arc::new(Semaphore::new(MOST_FETCHES)))
    }
}

pub async fn forward(
    State(site): State<Arc<Site>>,
    context: RequestContext,
    request: Request,
) -> Result<Response, Failure> {
    let response = answer(&site, &context, request).await?;
    // A client that follows a redirect sends its token's header along, wherever an AM points it.
    if context.caller.authentication == Authentication::Token
        && let Some(to) = header(response.headers(), header::LOCATION)
        && !is_within_cluster(to, &context.server.links)
    {
        return Err(Failure::forbidden(format!(
            "the page is at {to:.1000}, which must not be shown your token; go there without it"
        )));
    }
    Ok(response)
}

/// Whether a redirect leads to this server or to the standalone proxy.
fn is_within_cluster(location: &str, links: &Links) -> bool {
    let is_relative = fluent_uri::UriRef::parse(location)
        .is_ok_and(|to| to.scheme().is_none() && to.authority().is_none());
    is_relative || location.starts_with(&format!("{}://{}/", links.scheme, links.proxy))
}

async fn answer(
    site: &Site,
    context: &RequestContext,
    request: Request,
) -> Result<Response, Failure> {
    if ![Method::GET, Method::HEAD, Method::PUT].contains(request.method()) {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "the proxy passes only GET, HEAD and PUT",
        ));
    }
    let path = request.uri().path().trim_start_matches("/proxy/");
    let path = path.strip_prefix("redirect/").unwrap_or(path);
    let (app, rest) = path.split_once('/').unwrap_or((path, ""));
    let (app, links): (AppId, _) = (id(app)?, &context.server.links);
    let query = request.uri().query();
    let redirect = |to: &str| Ok(Redirect::temporary(to).into_response());
    let has_own_origin = request.extensions().get::<OnAppsPort>().is_some();
    if !has_own_origin && !is_at_proxy_address(context) {
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        return redirect(&format!("{}{rest}{query}", links.proxied(app)));
    }
    let report = match context.app_report(app).await {
        Ok(report) => report,
        Err(failure) => return context.leave_to_history(app, failure),
    };
    let own = links.of_app(&report).original.filter(|own| *own != links.app_page(app));
    let Some(base) = own.as_deref().and_then(|own| tracking_uri(own, links.scheme)) else {
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        return redirect(&format!("/cluster/app/{app}{query}"));
    };
    let target = target(&base, rest, query);
    if report.state.has_ended() {
        return redirect(&format!("{}{target}", origin_of(&base)));
    }
    // Tools are answered here, and so are browsers that cannot be sent on.
    let is_sent_on = !has_own_origin && is_navigation(request.headers());
    if let Some(origin) = site.apps_origin.for_request(request.headers()).filter(|_| is_sent_on) {
        return redirect(&format!(
            "{origin}{}",
            request.uri().path_and_query().map_or("/", |own| own.as_str())
        ));
    }
    let permit = site.fetches.0.clone().try_acquire_owned().map_err(|_| {
        let why = "too many pages are on their way from applications; try again";
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, why)
    })?;
    let patience = context.server.web.proxy_timeout;
    let fetched =
        tokio::time::timeout(patience, fetch(site, context, &base, &target, request, permit)).await;
    let reply = fetched.unwrap_or(Err(FetchError::TimedOut)).map_err(|error| {
        Failure::new(
            StatusCode::BAD_GATEWAY,
            format!("cannot get the pages of {app} from {base}: {error}"),
        )
    })?;

    let (head, body) = reply.into_parts();
    let mut response = (head.status, heddle_http::unless_stalled(body, patience)).into_response();
    let kept = head.headers.iter().filter(|(name, _)| HEADERS_RETURNED.contains(name));
    response.headers_mut().extend(kept.map(|(name, value)| (name.clone(), value.clone())));
    let location = head.headers.get(header::LOCATION).and_then(|to| to.to_str().ok());
    if let Some(Ok(to)) = location.map(|to| HeaderValue::try_from(relocate(to, &base, app))) {
        response.headers_mut().insert(header::LOCATION, to);
    }
    // With the console's origin, a page's scripts could do there whatever their visitor may.
    if !has_own_origin {
        response
            .headers_mut()
            .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(SANDBOX));
    }
    if let Some(Ok(options)) = context.server.web.frame_options.as_ref().map(HeaderValue::try_from)
    {
        response.headers_mut().insert(header::X_FRAME_OPTIONS, options);
    }
    Ok(response)
}

/// Whether `yarn.web-proxy.address` is unset, or leads here, where a redirect would never end.
fn is_at_proxy_address(context: &RequestContext) -> bool {
    let links = &context.server.links;
    let was_asked_for = |asked: Uri| {
        Endpoint::of(&asked).is_ok_and(|asked| {
            asked.port == links.proxy.port && asked.host.eq_ignore_ascii_case(&links.proxy.host)
        })
    };
    links.proxy == links.web || context.origin.parse().is_ok_and(was_asked_for)
}

/// The path and query of the page `rest` below an application's tracking URL.
fn target(base: &Uri, rest: &str, query: Option<&str>) -> String {
    let path = match rest {
        "" => base.path().to_owned(),
        _ => format!("{}/{rest}", base.path().trim_end_matches('/')),
    };
    let queries: Vec<&str> = [base.query(), query].into_iter().flatten().collect();
    if queries.is_empty() { path } else { format!("{path}?{}", queries.join("&")) }
}

/// An AM may leave the scheme out. Any but the web's own is not followed.
fn tracking_uri(text: &str, usual: Scheme) -> Option<Uri> {
    let uri: Uri =
        if text.contains("://") { text.parse() } else { format!("{usual}://{text}").parse() }
            .ok()?;
    matches!(uri.scheme_str(), Some("http" | "https")).then_some(uri)
}

/// An AM's filter sends back to the proxy whatever does not come from the proxy's own address. That
/// need not be the one that the kernel would choose, so it is bound where it can reach the AM.
async fn connect(context: &RequestContext, master: &NodeId) -> io::Result<TcpStream> {
    let (network, proxy) = (&context.server.network, &context.server.links.proxy);
    let to = network.address_of(master).await?;
    let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    let own = network.address_of(&NodeId { host: proxy.host.as_str().into(), port: 0 }).await;
    let can_reach = |from: &SocketAddr| to.ip().is_loopback() || !from.ip().is_loopback();
    if let Some(from) = own.ok().filter(can_reach)
        && let Err(error) = socket.bind(from)
    {
        // Behind a load balancer or a NAT, the address is not this machine's.
        tracing::debug!("the proxy cannot call from {from}: {error}");
    }
    socket.connect(to).await
}

async fn fetch(
    site: &Site,
    context: &RequestContext,
    base: &Uri,
    target: &str,
    request: Request,
    permit: OwnedSemaphorePermit,
) -> Result<Response, FetchError> {
    let endpoint = Endpoint::of(base)?;
    let (host, port) = (base.host().unwrap_or_default(), endpoint.port);
    let stream = connect(context, &NodeId { host: endpoint.host.as_str().into(), port }).await?;

    let (head, body) = request.into_parts();
    let user = utf8_percent_encode(context.caller.user.as_str(), COOKIE_VALUE);
    let mut onward = Request::builder()
        .method(head.method)
        .uri(target)
        .header(header::HOST, format!("{host}:{port}"))
        .header(header::VIA, VIA)
        .header(header::COOKIE, format!("proxy-user={user}"));
    for (name, value) in head.headers.iter().filter(|(name, _)| HEADERS_SENT.contains(name)) {
        onward = onward.header(name, value);
    }
    let onward = onward.body(body).map_err(io::Error::other)?;
    site.security.client.exchange(stream, &endpoint, onward, permit).await
}

fn origin_of(base: &Uri) -> String {
    let authority = base.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", base.scheme_str().unwrap_or_default())
}

/// A redirect to the application's own address becomes one to the same page here.
fn relocate(location: &str, base: &Uri, app: AppId) -> String {
    let own = origin_of(base);
    let path = location.strip_prefix(&own).unwrap_or(location);
    if !path.starts_with('/') || path.starts_with("//") {
        return location.to_owned();
    }
    let proxied = format!("/proxy/{app}");
    match path.strip_prefix(base.path().trim_end_matches('/')) {
        _ if path.starts_with(&proxied) => path.to_owned(),
        Some(rest) => format!("{proxied}{rest}"),
        None => format!("{own}{path}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_redirects_to_the_applications_own_pages_are_changed() {
        let (base, app) =
            (tracking_uri("am:4040/ui", Scheme::Http).unwrap(), AppId { cluster: 1, number: 2 });
        for (location, expected) in [
            ("http://am:4040/ui/jobs/?a=1", "/proxy/application_1_0002/jobs/?a=1"),
            ("/ui/jobs", "/proxy/application_1_0002/jobs"),
            ("http://am:4040/proxy/application_1_0002/x", "/proxy/application_1_0002/x"),
            ("http://am:40400/ui", "http://am:40400/ui"),
            ("jobs/", "jobs/"),
        ] {
            assert_eq!(relocate(location, &base, app), expected);
        }
        assert_eq!(tracking_uri("file:///etc/passwd", Scheme::Http), None);
    }
}
