//! The login where a visitor's own word is taken: a name in the query, then a cookie that holds it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_model::UserName;
use heddle_wire::LONGEST_USER_NAME;

use super::cookies::Cookies;
use crate::answer::Failure;
use crate::request_context::{Query, RequestContext};
use crate::{Site, console};

/// The name in a request's `hadoop.auth` cookie. Anyone can get one for any name, so it is no proof.
#[derive(Clone)]
pub struct CookieName(pub UserName);

/// Gives a cookie for `?user.name`, and passes a request that has one on with its [`CookieName`].
pub async fn remember_name(
    State(cookies): State<Arc<Cookies>>,
    mut request: Request,
    next: Next,
) -> Response {
    let cookie = cookies.check(request.headers()).and_then(Result::ok);
    if let Some(cookie) = &cookie {
        request.extensions_mut().insert(CookieName(cookie.user.as_str().into()));
    }
    let query = Query::of(request.uri().query());
    let is_signing_out = request.uri().path() == console::SIGN_OUT;
    let mut response = next.run(request).await;
    let new = match query.get("user.name").filter(|name| name.len() <= LONGEST_USER_NAME) {
        _ if is_signing_out && response.status().is_redirection() => Some(cookies.clear()),
        // An earlier name must not outlive one that no cookie can carry.
        Some(name) => Some(cookies.issue(&name.into(), name).unwrap_or_else(|| cookies.clear())),
        None => cookie.and_then(|cookie| cookies.prolong(cookie)),
    };
    if let Some(Ok(new)) = new.map(HeaderValue::try_from) {
        response.headers_mut().append(SET_COOKIE, new);
    }
    response
}

/// Hadoop's client logs in by sending any URL as `OPTIONS`.
pub async fn answer_options(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if request.method() != Method::OPTIONS {
        return Ok(next.run(request).await);
    }
    RequestContext::from_request_parts(&mut request.into_parts().0, &site).await?;
    Ok(().into_response())
}
