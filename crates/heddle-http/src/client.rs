//! The client for every HTTP call, with TLS and SPNEGO. It connects directly, whatever proxy
//! variables are set.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HOST, LOCATION, WWW_AUTHENTICATE};
use axum::http::{Method, Request, Response, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use heddle_config::ClientTls;
use heddle_gss::{Initiator, Mechanism, Target};
use heddle_model::Scheme;
use heddle_tls::rustls::pki_types::ServerName;
use heddle_tls::{ClientTrust, TlsError};
use heddle_wire::asking_kdc;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsConnector;

const MOST_REDIRECTS: usize = 10;

/// The limits on one call, with its login and its redirects.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub bytes: usize,
}

/// No message has the URL, whose query may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("its address is no http or https URL")]
    BadUrl,
    #[error("it does not answer")]
    TimedOut,
    #[error("it redirects too often, or from HTTPS to HTTP")]
    BadRedirect,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error("its reply is cut short or too large")]
    BadBody,
    #[error(transparent)]
    Trust(#[from] TlsError),
    #[error(
        "TLS with it failed ({0}); check that it serves HTTPS under this name, and that the truststore of ssl-client.xml has its certificate"
    )]
    Handshake(io::Error),
    #[error("it asks for a Kerberos login: {0}")]
    Login(heddle_gss::Error),
}

/// Where a URL leads.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub scheme: Scheme,
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn of(url: &Uri) -> Result<Endpoint, FetchError> {
        let (scheme, usual_port) = match url.scheme_str() {
            Some("http") => (Scheme::Http, 80),
            Some("https") => (Scheme::Https, 443),
            _ => return Err(FetchError::BadUrl),
        };
        let host = url.host().ok_or(FetchError::BadUrl)?.trim_matches(['[', ']']).to_owned();
        Ok(Endpoint { scheme, host, port: url.port_u16().unwrap_or(usual_port) })
    }
}

#[derive(Clone)]
pub struct HttpClient {
    trust: Arc<ClientTrust>,
    login: Option<Initiator>,
    /// Where every call goes, whatever its URL says.
    pinned: Option<SocketAddr>,
}

impl HttpClient {
    /// Neither the truststore nor a ticket is read until a server calls for it.
    pub fn new(tls: ClientTls, login: Option<Initiator>) -> HttpClient {
        HttpClient { trust: Arc::new(ClientTrust::new(tls)), login, pinned: None }
    }

    pub fn with_login(&self, login: Option<Initiator>) -> HttpClient {
        HttpClient { login, ..self.clone() }
    }

    /// For a URL that a user chooses, and whose address the caller has checked. A ticket is for the
    /// very name in the URL. The library would otherwise ask DNS, by which the name's owner could get
    /// a ticket for another server.
    pub fn pinned_to(&self, address: SocketAddr) -> HttpClient {
        HttpClient { pinned: Some(address), ..self.clone() }
    }

    /// Sends a request with no body, and follows redirects. Any other status is a response.
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        limits: Limits,
    ) -> Result<Response<Vec<u8>>, FetchError> {
        let follow = async {
            let mut url = url.to_owned();
            for _ in 0..=MOST_REDIRECTS {
                let response = self.send_once(method.clone(), &url, accept, limits).await?;
                let location = response.headers().get(LOCATION);
                match location.filter(|_| response.status().is_redirection()) {
                    Some(to) => url = redirected(&url, to.to_str().unwrap_or_default())?,
                    None => return Ok(response),
                }
            }
            Err(FetchError::BadRedirect)
        };
        tokio::time::timeout(limits.time, follow).await.map_err(|_| FetchError::TimedOut)?
    }

    /// As [`HttpClient::send`], but a redirect is a response too.
    pub async fn send_once(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        limits: Limits,
    ) -> Result<Response<Vec<u8>>, FetchError> {
        let url: Uri = url.parse().map_err(|_| FetchError::BadUrl)?;
        let endpoint = Endpoint::of(&url)?;
        let fetch = async |authorization| {
            let stream = match self.pinned {
                Some(address) => TcpStream::connect(address).await?,
                None => TcpStream::connect((&*endpoint.host, endpoint.port)).await?,
            };
            let request = request(&method, &url, accept, authorization)?;
            let (head, body) = self.exchange(stream, &endpoint, request, ()).await?.into_parts();
            let body = axum::body::to_bytes(body, limits.bytes).await;
            Ok(Response::from_parts(head, Vec::from(body.map_err(|_| FetchError::BadBody)?)))
        };
        let log_in_and_fetch = async {
            let first = fetch(None).await?;
            match self.login.as_ref().filter(|_| asks_to_negotiate(&first)) {
                Some(login) => {
                    fetch(Some(negotiate(login, &endpoint.host, self.pinned.is_some()).await?))
                        .await
                }
                None => Ok(first),
            }
        };
        tokio::time::timeout(limits.time, log_in_and_fetch)
            .await
            .map_err(|_| FetchError::TimedOut)?
    }

    /// Sends one request on a new connection to `endpoint`, with no login. The connection ends with
    /// the reply's body, and `guard` is kept until then.
    pub async fn exchange(
        &self,
        stream: TcpStream,
        endpoint: &Endpoint,
        request: Request<Body>,
        guard: impl Send + 'static,
    ) -> Result<Response<Body>, FetchError> {
        if endpoint.scheme == Scheme::Http {
            return exchange_on(stream, request, guard).await;
        }
        let name = ServerName::try_from(endpoint.host.clone()).map_err(|_| FetchError::BadUrl)?;
        let trust = self.trust.clone();
        let config = spawn_blocking(move || trust.config()).await.map_err(io::Error::from)??;
        let stream = TlsConnector::from(config).connect(name, stream).await;
        exchange_on(stream.map_err(FetchError::Handshake)?, request, guard).await
    }
}

async fn exchange_on(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Body>,
    guard: impl Send + 'static,
) -> Result<Response<Body>, FetchError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(async move { (connection.await, drop(guard)) });
    Ok(sender.send_request(request).await?.map(Body::new))
}

fn request(
    method: &Method,
    url: &Uri,
    accept: &str,
    authorization: Option<String>,
) -> Result<Request<Body>, FetchError> {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    // A gateway may want the name and password that the URL has before its host.
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let basic = (!user.is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(user)));
    let mut request = Request::builder()
        .method(method)
        .uri(url.path_and_query().map_or("/", |target| target.as_str()))
        .header(HOST, host)
        .header(ACCEPT, accept);
    if let Some(authorization) = authorization.or(basic) {
        request = request.header(AUTHORIZATION, authorization);
    }
    if !method.is_safe() {
        // Hadoop's servers may demand this header, with any value, as proof that no page has called.
        request = request.header(CONTENT_LENGTH, 0).header("X-XSRF-HEADER", "true");
    }
    request.body(Body::empty()).map_err(|_| FetchError::BadUrl)
}

fn asks_to_negotiate(response: &Response<Vec<u8>>) -> bool {
    let mut challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
    response.status() == StatusCode::UNAUTHORIZED
        && challenges.any(|offer| offer.as_bytes().to_ascii_lowercase().starts_with(b"negotiate"))
}

/// The value of an `Authorization` header, with a ticket for `HTTP/host`.
async fn negotiate(login: &Initiator, host: &str, is_literal: bool) -> Result<String, FetchError> {
    let (login, host) = (login.clone(), host.to_owned());
    let first_token = move || {
        let realm = is_literal.then(|| heddle_gss::host_realm(&host)).transpose()?;
        let principal = realm.map(|realm| format!("HTTP/{host}@{realm}"));
        let target = principal.as_deref().map_or(Target::Service("HTTP", &host), Target::Principal);
        login.initiate(target, Mechanism::Spnego)?.step(&[])
    };
    let token = asking_kdc(first_token).await;
    Ok(format!("Negotiate {}", BASE64_STANDARD.encode(token.map_err(FetchError::Login)?)))
}

fn redirected(from: &str, location: &str) -> Result<String, FetchError> {
    let base = fluent_uri::Uri::parse(from).map_err(|_| FetchError::BadUrl)?;
    let to = fluent_uri::UriRef::parse(location).ok().and_then(|to| to.resolve_against(&base).ok());
    let to = to.ok_or(FetchError::BadUrl)?;
    let is_safe =
        |url: &str| url.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("https:"));
    if is_safe(from) && !is_safe(to.as_str()) {
        return Err(FetchError::BadRedirect);
    }
    Ok(to.into_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_be_relative_but_may_not_give_up_tls() {
        let to = |location| redirected("https://rm1:8090/ws/a?b=1", location).ok();
        assert_eq!(to("https://rm2:8090/ws/a").as_deref(), Some("https://rm2:8090/ws/a"));
        assert_eq!(to("/cluster").as_deref(), Some("https://rm1:8090/cluster"));
        assert_eq!(to("http://rm2:8088/ws/a"), None);
    }
}
