//! The part of a login that only the active manager can do, before any route is chosen.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::Method;
use axum::http::header::USER_AGENT;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_config::Secret;
use heddle_model::{Caller, UserName};
use heddle_server::TokenError;
use heddle_wire::proto::TokenProto;

use super::gate::DELEGATION;
use super::token_operations::{self, Operation};
use super::{Gate, Visitor};
use crate::answer::Failure;
use crate::identity::Identity;
use crate::request_context::{Query, RequestContext, check_origin, header};
use crate::{Site, console};

/// What a request's delegation token has been found to prove.
#[derive(Clone)]
pub struct TokenHolder {
    pub owner: UserName,
    pub real_user: Option<UserName>,
}

pub async fn check_visitor(
    State((site, gate)): State<(Arc<Site>, Arc<Gate>)>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (mut request, body) = request.into_parts();
    let query = Query::of(request.uri.query());
    check_token_in_url(&request, &query)?;
    if let Some(operation) = Operation::of(&request.method, &query).filter(|_| gate.takes_tokens())
    {
        return operate(operation, &site, &mut request, &query).await;
    }
    match request.extensions.get::<Visitor>() {
        // A route that needs no caller must still refuse a service that may not act for the user.
        Some(Visitor::Kerberos(_)) if query.do_as().is_some() => {
            RequestContext::from_request_parts(&mut request, &site).await?;
        }
        Some(Visitor::Kerberos(_) | Visitor::Reader) => {}
        Some(Visitor::Token(text)) => {
            let holder = holder(&site, text).inspect_err(|why| gate.note_refusal(&request, why))?;
            request.extensions.insert(holder);
        }
        Some(Visitor::Unknown) | None => {
            if !console::is_for_signing_in(request.uri.path())
                && Identity::of(&site, &request).await?.proven.is_none()
            {
                return Err(Failure::no_web_login());
            }
        }
    }
    // Hadoop's client logs in by sending any URL with this method.
    if request.method == Method::OPTIONS {
        return Ok(().into_response());
    }
    Ok(next.run(Request::from_parts(request, body)).await)
}

/// An AM's script could read the token in its page's address, or in that of the page before it.
fn check_token_in_url(request: &Parts, query: &Query) -> Result<(), Failure> {
    if !crate::is_for_tools(request.uri.path()) && query.get(DELEGATION).is_some() {
        return Err(Failure::bad_request(
            "a page's address may not hold a token; send it in the header X-Hadoop-Delegation-Token",
        ));
    }
    Ok(())
}

fn holder(site: &Site, text: &Secret) -> Result<TokenHolder, Failure> {
    let token = TokenProto::from_text(text.expose()).map_err(TokenError::Malformed);
    let id = token.and_then(|token| site.server.delegation_tokens.verify(&token));
    let id = id.map_err(Failure::of_token_login)?;
    let real_user = (!id.real_user.is_empty()).then(|| id.real_user.into());
    Ok(TokenHolder { owner: id.owner.into(), real_user })
}

async fn operate(
    operation: Operation,
    site: &Arc<Site>,
    request: &mut Parts,
    query: &Query,
) -> Result<Response, Failure> {
    operation.check_method(&request.method)?;
    // A token is issued on a GET, which a link on any page can make a browser send.
    if header(&request.headers, "sec-fetch-site") != Some("none") {
        check_origin(&request.headers, None).map_err(Failure::forbidden)?;
    }
    // Over plain HTTP a browser does not say where a link was.
    let is_browser =
        header(&request.headers, USER_AGENT).is_some_and(|a| a.starts_with("Mozilla/"));
    if is_browser && header(&request.headers, "sec-fetch-site").is_none() {
        return Err(Failure::forbidden("a browser may ask for a token only over HTTPS; use curl"));
    }
    if let Some(Visitor::Token(_)) = request.extensions.get() {
        return token_operations::cancel(&site.server, None, query).await;
    }
    // As in Hadoop, these calls know a caller only by their short name.
    let caller = RequestContext::from_request_parts(request, site).await?.caller;
    let (full_name, real_full_name) = (caller.user.clone(), caller.real_user.clone());
    let caller = Caller { full_name, real_full_name, ..caller };
    match operation {
        Operation::Get => token_operations::get(&site.server, caller, query).await,
        Operation::Renew => token_operations::renew(&site.server, caller, query).await,
        Operation::Cancel => token_operations::cancel(&site.server, Some(caller), query).await,
    }
}
