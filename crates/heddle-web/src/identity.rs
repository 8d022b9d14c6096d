//! What a request's headers say of who it is from.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use cookie::{Cookie, SameSite};
use heddle_model::{Scheme, UserName};
use heddle_server::{Session, Shared, SignIn};

use crate::Site;
use crate::answer::Failure;
use crate::request_context::header;
use crate::security::{CookieName, TokenHolder, Visitor};

pub struct Identity {
    /// The user whom a ticket, a token, a trusted proxy or a cookie proves.
    pub proven: Option<UserName>,
    /// The session, if its cookie is the proof.
    pub session: Option<Session>,
    /// The name that this client has given before.
    pub remembered: Option<UserName>,
    pub from: IpAddr,
}

#[derive(Clone, Copy, Debug)]
pub enum Kept {
    Session,
    Name,
}

impl Kept {
    /// A browser sends a host's cookies to all its ports, and each may be another cluster's.
    fn name(self, server: &Shared) -> String {
        format!("Heddle{self:?}{}", server.links.web.port)
    }

    /// The value of a `Set-Cookie` header. With no `life` it lasts until the browser closes.
    pub fn set(self, server: &Shared, value: &str, life: Option<Duration>) -> String {
        let mut cookie = Cookie::new(self.name(server), value);
        cookie.set_max_age(life.and_then(|life| life.try_into().ok()));
        let cookie = Cookie::build(cookie).path("/").http_only(true).same_site(SameSite::Lax);
        cookie.secure(server.links.scheme == Scheme::Https).build().encoded().to_string()
    }

    fn get(self, server: &Shared, request: &Parts) -> Option<String> {
        let lines = request.headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut all = lines.flat_map(Cookie::split_parse_encoded).flatten();
        let own = all.find(|cookie| cookie.name() == self.name(server))?;
        Some(own.value().to_owned()).filter(|value| !value.is_empty())
    }
}

impl Identity {
    pub async fn of(site: &Site, request: &Parts) -> Result<Identity, Failure> {
        let server = &*site.server;
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
        let from = peer.ok_or_else(|| Failure::forbidden("the connection has no address"))?.ip();
        if site.security.has_spnego() {
            let proven = match request.extensions.get::<Visitor>() {
                Some(Visitor::Kerberos(principal)) => Some(principal.clone()),
                _ => request.extensions.get::<TokenHolder>().map(|holder| holder.owner.clone()),
            };
            return Ok(Identity { proven, session: None, remembered: None, from });
        }
        let credentials =
            header(&request.headers, AUTHORIZATION).and_then(|all| all.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // A gateway may pass on tokens of its own.
        let token =
            bearer.map(|(_, token)| token.trim()).filter(|token| token.starts_with(SignIn::PREFIX));
        let proven = match token {
            Some(token) => {
                let checked = server.sign_in.check(token);
                Some(checked.map_err(|why| Failure::new(StatusCode::UNAUTHORIZED, why))?.0)
            }
            None => named_by_proxy(server, request, from).await?,
        };
        let cookie = Kept::Session.get(server, request).filter(|_| proven.is_none());
        let session = cookie.and_then(|cookie| server.sign_in.session(&cookie));
        let proven = proven.or_else(|| Some(session.as_ref()?.user.clone()));
        let remembered = Kept::Name.get(server, request).map(UserName::from);
        let remembered =
            remembered.or_else(|| Some(request.extensions.get::<CookieName>()?.0.clone()));
        Ok(Identity { proven, session, remembered, from })
    }
}

async fn named_by_proxy(
    server: &Shared,
    request: &Parts,
    from: IpAddr,
) -> Result<Option<UserName>, Failure> {
    let name = &server.console().proxy_header;
    let all: Vec<_> = request.headers.get_all(name).iter().collect();
    if all.is_empty() || !server.is_trusted_proxy(from).await {
        return Ok(None);
    }
    let [only] = all[..] else {
        return Err(Failure::bad_request(format!(
            "{name} is given twice; the proxy must replace the visitor's own"
        )));
    };
    let user = str::from_utf8(only.as_bytes());
    let user = user.map_err(|_| Failure::bad_request(format!("{name} must be UTF-8")))?.trim();
    Ok((!user.is_empty()).then(|| user.into()))
}
