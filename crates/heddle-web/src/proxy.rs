//! `/proxy/APP/...`: an application's own pages, fetched from the address that its AM registered.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use heddle_model::{AppId, NodeId, UserName};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpStream;

use crate::answer::Failure;
use crate::visit::{Visit, id};

/// Marks the proxy's requests, so that the manager never answers one itself.
pub const VIA: &str = "1.1 heddle";
const COOKIE_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const SANDBOX: &str = "sandbox allow-scripts allow-forms allow-popups allow-modals allow-downloads";
/// Until the reply's head has come.
const PATIENCE: Duration = Duration::from_secs(60);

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

pub async fn forward(visit: Visit, request: Request) -> Result<Response, Failure> {
    if ![Method::GET, Method::HEAD, Method::PUT].contains(request.method()) {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "the proxy passes only GET, HEAD and PUT",
        ));
    }
    let path = request.uri().path().trim_start_matches("/proxy/");
    let path = path.strip_prefix("redirect/").unwrap_or(path);
    let (app, rest) = path.split_once('/').unwrap_or((path, ""));
    let (app, links): (AppId, _) = (id(app)?, &visit.server.links);
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let redirect = |to: &str| Ok(Redirect::temporary(to).into_response());
    if visit.server.web.proxy.is_some() {
        return redirect(&format!("{}{rest}{query}", links.proxied(app)));
    }
    let report = visit.read(move |m, caller| m.app_report(app, caller)).await?;
    let Some(base) = links.of_app(&report).original.as_deref().and_then(tracking_uri) else {
        return redirect(&format!("/cluster/app/{app}"));
    };
    if report.state.has_ended() {
        return redirect(&base.to_string());
    }
    let target = match rest {
        "" if query.is_empty() => {
            base.path_and_query().map_or("/", |whole| whole.as_str()).to_owned()
        }
        "" => format!("{}{query}", base.path()),
        _ => format!("{}/{rest}{query}", base.path().trim_end_matches('/')),
    };
    let fetched = tokio::time::timeout(PATIENCE, fetch(&visit, &base, &target, request)).await;
    let reply = fetched.map_err(io::Error::from).flatten().map_err(|error| {
        Failure::new(
            StatusCode::BAD_GATEWAY,
            format!("cannot get the pages of {app} from {base}: {error}"),
        )
    })?;

    let (head, body) = reply.into_parts();
    let mut response = (head.status, body).into_response();
    let kept = head.headers.iter().filter(|(name, _)| HEADERS_RETURNED.contains(name));
    response.headers_mut().extend(kept.map(|(name, value)| (name.clone(), value.clone())));
    let location = head.headers.get(header::LOCATION).and_then(|to| to.to_str().ok());
    if let Some(Ok(to)) = location.map(|to| HeaderValue::try_from(relocate(to, &base, app))) {
        response.headers_mut().insert(header::LOCATION, to);
    }
    if needs_sandbox(&visit, &report.user).await {
        response
            .headers_mut()
            .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(SANDBOX));
    }
    // A copy from before the visitor signed in has no sandbox.
    response.headers_mut().append(header::VARY, HeaderValue::from_static("Cookie"));
    Ok(response)
}

/// These pages have the console's origin, so their scripts could edit pools in an editor's name.
/// An owner's name is taken on trust, and so counts only where no other machine can submit.
async fn needs_sandbox(visit: &Visit, owner: &UserName) -> bool {
    let is_local = visit.server.links.web.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    let is_own = is_local && *owner == visit.caller.user && *owner == visit.server.user;
    !is_own && visit.editor().await.is_ok()
}

/// An AM may leave the scheme out. Any but the web's own is not followed.
fn tracking_uri(text: &str) -> Option<Uri> {
    let uri: Uri =
        if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }.ok()?;
    matches!(uri.scheme_str(), Some("http" | "https")).then_some(uri)
}

async fn fetch(visit: &Visit, base: &Uri, target: &str, request: Request) -> io::Result<Response> {
    let (Some("http"), Some(host)) = (base.scheme_str(), base.host()) else {
        return Err(io::Error::other("Heddle does not implement TLS"));
    };
    let port = base.port_u16().unwrap_or(80);
    let node = NodeId { host: host.trim_matches(['[', ']']).into(), port };
    let stream = TcpStream::connect(visit.server.network.address_of(&node).await?).await?;

    let (head, body) = request.into_parts();
    let user = utf8_percent_encode(visit.caller.user.as_str(), COOKIE_VALUE);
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
    // It ends with the reply's body.
    tokio::spawn(connection);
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
