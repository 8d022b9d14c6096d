//! `/proxy/APP/...`: an application's own pages, fetched from the address that its AM registered.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use heddle_model::{AppId, NodeId, UserName};
use heddle_wire::Admission;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Site;
use crate::answer::Failure;
use crate::request_context::{RequestContext, id};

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
    if !is_at_proxy_address(&context) {
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        return redirect(&format!("{}{rest}{query}", links.proxied(app)));
    }
    let report = context.app_report(app).await?;
    let own = links.of_app(&report).original.filter(|own| *own != links.app_page(app));
    let Some(base) = own.as_deref().and_then(tracking_uri) else {
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        return redirect(&format!("/cluster/app/{app}{query}"));
    };
    let target = target(&base, rest, query);
    if report.state.has_ended() {
        let (scheme, authority) = (base.scheme_str(), base.authority().map(|all| all.as_str()));
        let origin = format!("{}://{}", scheme.unwrap_or("http"), authority.unwrap_or_default());
        return redirect(&format!("{origin}{target}"));
    }
    let permit = site.fetches.0.clone().try_acquire_owned().map_err(|_| {
        let why = "too many pages are on their way from applications; try again";
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, why)
    })?;
    let patience = context.server.web.proxy_timeout;
    let fetched =
        tokio::time::timeout(patience, fetch(&context, &base, &target, request, permit)).await;
    let reply = fetched.map_err(io::Error::from).flatten().map_err(|error| {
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
    if needs_sandbox(&site, &context, &report.user).await {
        response
            .headers_mut()
            .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(SANDBOX));
    }
    if let Some(Ok(options)) = context.server.web.frame_options.as_ref().map(HeaderValue::try_from)
    {
        response.headers_mut().insert(header::X_FRAME_OPTIONS, options);
    }
    // A copy from before the visitor signed in has no sandbox.
    response.headers_mut().append(header::VARY, HeaderValue::from_static("Cookie"));
    Ok(response)
}

/// Whether `yarn.web-proxy.address` is unset, or leads here, where a redirect would never end.
fn is_at_proxy_address(context: &RequestContext) -> bool {
    let links = &context.server.links;
    let was_asked_for = |asked: Uri| {
        asked.port_u16().unwrap_or(80) == links.proxy.port
            && asked.host().is_some_and(|host| {
                host.trim_matches(['[', ']']).eq_ignore_ascii_case(&links.proxy.host)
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

/// These pages have the console's origin, so their scripts could edit queues in an editor's name.
/// An owner's name is taken on trust, and so counts only where no other user can submit.
async fn needs_sandbox(site: &Site, context: &RequestContext, owner: &UserName) -> bool {
    let is_private = site.admission != Admission::Anyone;
    let is_own = is_private && *owner == context.caller.user && *owner == context.server.user;
    !is_own && context.editor().await.is_ok()
}

/// An AM may leave the scheme out. Any but the web's own is not followed.
fn tracking_uri(text: &str) -> Option<Uri> {
    let uri: Uri =
        if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }.ok()?;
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
    context: &RequestContext,
    base: &Uri,
    target: &str,
    request: Request,
    permit: OwnedSemaphorePermit,
) -> io::Result<Response> {
    let (Some("http"), Some(host)) = (base.scheme_str(), base.host()) else {
        return Err(io::Error::other("Heddle does not implement TLS"));
    };
    let port = base.port_u16().unwrap_or(80);
    let node = NodeId { host: host.trim_matches(['[', ']']).into(), port };
    let stream = connect(context, &node).await?;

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
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    // The connection ends with the reply's body.
    tokio::spawn(async move { (connection.await, drop(permit)) });
    Ok(sender.send_request(onward).await.map_err(io::Error::other)?.map(Body::new))
}

/// A redirect to the application's own address becomes one to the same page here.
fn relocate(location: &str, base: &Uri, app: AppId) -> String {
    let own = format!("http://{}", base.authority().map_or("", |authority| authority.as_str()));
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
        let (base, app) = (tracking_uri("am:4040/ui").unwrap(), AppId { cluster: 1, number: 2 });
        for (location, expected) in [
            ("http://am:4040/ui/jobs/?a=1", "/proxy/application_1_0002/jobs/?a=1"),
            ("/ui/jobs", "/proxy/application_1_0002/jobs"),
            ("http://am:4040/proxy/application_1_0002/x", "/proxy/application_1_0002/x"),
            ("http://am:40400/ui", "http://am:40400/ui"),
            ("jobs/", "jobs/"),
        ] {
            assert_eq!(relocate(location, &base, app), expected);
        }
        assert_eq!(tracking_uri("file:///etc/passwd"), None);
    }
}
