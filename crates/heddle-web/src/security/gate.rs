//! What every request passes first where no name is taken on trust, on a standby too.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_config::{AuthToLocal, Config, Secret, SpnegoSettings, WebLogin};
use heddle_model::UserName;
use heddle_wire::RefusalLog;

use super::WebSecurityError;
use super::cookies::Cookies;
use super::spnego::{Login, Spnego};
use super::token_operations::Operation;
use crate::answer::Failure;
use crate::request_context::{Query, header};

/// The parameter by which a query gives a token.
pub const DELEGATION: &str = "delegation";
const TOKEN_HEADERS: [&str; 2] = ["x-hadoop-delegation-token", "hadoop-yarn-auth-delegation-token"];

/// What the gate has found out about a request's sender.
#[derive(Clone, Debug)]
pub enum Visitor {
    /// A ticket or a cookie proves this principal.
    Kerberos(UserName),
    /// The request shows this text of a delegation token. Only the active manager can check it.
    Token(Secret),
    /// The request reads what anyone may.
    Reader,
    /// The web has no SPNEGO. The request is refused unless the active manager finds other proof.
    Unknown,
}

pub struct Gate {
    settings: WebLogin,
    kerberos: Option<Kerberos>,
    refusals: RefusalLog,
}

struct Kerberos {
    spnego: Spnego,
    cookies: Cookies,
    names: AuthToLocal,
}

impl Gate {
    pub(super) async fn new(
        settings: &WebLogin,
        config: &Config,
    ) -> Result<Gate, WebSecurityError> {
        let kerberos = match &settings.spnego {
            Some(spnego) => Some(Kerberos {
                spnego: Spnego::new(spnego, &config.addresses).await?,
                cookies: Cookies::new(&spnego.cookie, config.web.scheme()).await?,
                names: config.auth_to_local.clone(),
            }),
            None => None,
        };
        Ok(Gate { settings: settings.clone(), kerberos, refusals: RefusalLog::new("webLogin") })
    }

    fn spnego(&self) -> Option<&SpnegoSettings> {
        self.settings.spnego.as_ref()
    }

    pub fn has_spnego(&self) -> bool {
        self.kerberos.is_some()
    }

    pub fn takes_tokens(&self) -> bool {
        self.spnego().is_some_and(|spnego| spnego.takes_tokens)
    }

    pub fn takes_do_as(&self) -> bool {
        self.spnego().is_some_and(|spnego| spnego.takes_do_as)
    }

    /// Who a [`Visitor::Reader`] is.
    pub fn static_user(&self) -> &UserName {
        &self.settings.static_user
    }

    pub fn short_name(&self, principal: &UserName) -> Option<UserName> {
        self.kerberos.as_ref()?.names.short_name(principal).ok()
    }

    pub(super) fn note_refusal(&self, request: &Parts, failure: &Failure) {
        let from = request.extensions.get::<ConnectInfo<SocketAddr>>();
        let from = from.map(|peer| peer.ip().to_string()).unwrap_or_default();
        self.refusals.note(&from, &failure.message);
    }

    fn is_open(&self, request: &Parts) -> bool {
        let WebLogin { has_anonymous_reads, open_paths, .. } = &self.settings;
        [Method::GET, Method::HEAD, Method::OPTIONS].contains(&request.method)
            && (*has_anonymous_reads || open_paths.iter().any(|path| path == request.uri.path()))
    }

    /// The token that logs a request in. To cancel a token it is enough to hold it, but no token
    /// gets or renews one.
    fn token_of(&self, request: &Parts) -> Option<Secret> {
        let query = Query::of(request.uri.query());
        let text = match Operation::of(&request.method, &query) {
            Some(Operation::Cancel) => query.get("token"),
            Some(_) => None,
            None => {
                let headers =
                    TOKEN_HEADERS.iter().filter_map(|name| header(&request.headers, *name));
                headers.filter(|text| !text.is_empty()).chain(query.get(DELEGATION)).next()
            }
        };
        text.filter(|_| self.takes_tokens()).map(Secret::new)
    }

    /// As in Hadoop, a cookie comes before a token, and a token before a ticket.
    async fn identify(&self, request: &Parts, reply: &mut HeaderMap) -> Result<Visitor, Failure> {
        let Some(Kerberos { spnego, cookies, names }) = &self.kerberos else {
            return Ok(if self.is_open(request) { Visitor::Reader } else { Visitor::Unknown });
        };
        let cookie = cookies.check(&request.headers);
        if let Some(Ok(cookie)) = cookie {
            let principal = cookie.principal.as_str().into();
            add(reply, SET_COOKIE, cookies.prolong(cookie));
            return Ok(Visitor::Kerberos(principal));
        }
        if let Some(token) = self.token_of(request) {
            return Ok(Visitor::Token(token));
        }
        let credentials = header(&request.headers, AUTHORIZATION).unwrap_or_default();
        let (scheme, encoded) = credentials.split_once(' ').unwrap_or_default();
        if scheme.eq_ignore_ascii_case("negotiate") {
            let Login { principal, proof } = spnego.log_in(encoded).await?;
            let principal = UserName::from(principal);
            let user = names.short_name(&principal).map_err(Failure::bad_login)?;
            add(reply, WWW_AUTHENTICATE, proof);
            add(reply, SET_COOKIE, cookies.issue(&user, principal.as_str()));
            return Ok(Visitor::Kerberos(principal));
        }
        let is_operation =
            Operation::of(&request.method, &Query::of(request.uri.query())).is_some();
        if self.is_open(request) && !is_operation {
            return Ok(Visitor::Reader);
        }
        add(reply, WWW_AUTHENTICATE, Some("Negotiate".to_owned()));
        let why = cookie.and_then(Result::err);
        let why =
            why.map_or("this address takes a Kerberos login".to_owned(), |why| why.to_string());
        let help = "get a ticket with kinit, and use a client that sends it, such as `curl \
                    --negotiate -u :`, with the host's name";
        Err(Failure::new(StatusCode::UNAUTHORIZED, format!("{why}; {help}")))
    }
}

fn add(headers: &mut HeaderMap, name: HeaderName, value: Option<String>) {
    if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
        headers.append(name, value);
    }
}

/// Refuses the request, or passes it on with its [`Visitor`].
pub async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let ((mut request, body), mut headers) = (request.into_parts(), HeaderMap::new());
    let mut response = match gate.identify(&request, &mut headers).await {
        Ok(visitor) => {
            request.extensions.insert(visitor);
            next.run(Request::from_parts(request, body)).await
        }
        Err(failure) => {
            // Every client is challenged once, so only a failed login is worth a line.
            if failure.status != StatusCode::UNAUTHORIZED {
                gate.note_refusal(&request, &failure);
            }
            add(&mut headers, SET_COOKIE, gate.kerberos.as_ref().map(|all| all.cookies.clear()));
            failure.into_response()
        }
    };
    for (name, value) in &headers {
        response.headers_mut().append(name, value.clone());
    }
    response
}
