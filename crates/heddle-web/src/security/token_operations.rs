//! The calls on delegation tokens that any path takes as `?op=`.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use heddle_model::Caller;
use heddle_server::{Shared, TokenError};
use heddle_wire::proto::TokenProto;
use serde_json::{Value, json};

use crate::answer::Failure;
use crate::request_context::Query;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Get,
    Renew,
    Cancel,
}

impl Operation {
    /// Hadoop's client first sends the same URL as `OPTIONS`, only to log in.
    pub fn of(method: &Method, query: &Query) -> Option<Operation> {
        match &*query.get("op").filter(|_| method != Method::OPTIONS)?.to_ascii_uppercase() {
            "GETDELEGATIONTOKEN" => Some(Operation::Get),
            "RENEWDELEGATIONTOKEN" => Some(Operation::Renew),
            "CANCELDELEGATIONTOKEN" => Some(Operation::Cancel),
            _ => None,
        }
    }

    pub fn check_method(self, method: &Method) -> Result<(), Failure> {
        let own = if self == Operation::Get { Method::GET } else { Method::PUT };
        if *method != own {
            return Err(Failure::bad_request(format!("this op takes the method {own}")));
        }
        Ok(())
    }
}

fn reply(body: Value) -> Response {
    let headers = [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")];
    (headers, format!("{body}\n")).into_response()
}

fn token_in(query: &Query) -> Result<Result<TokenProto, TokenError>, Failure> {
    let text =
        query.get("token").ok_or_else(|| Failure::bad_request("this op needs token=TEXT"))?;
    Ok(TokenProto::from_text(text).map_err(TokenError::Malformed))
}

/// The caller is the renewer unless one is named.
pub async fn get(server: &Shared, caller: Caller, query: &Query) -> Result<Response, Failure> {
    let issued = server.issue_token(query.get("renewer").unwrap_or(caller.user.as_str()), &caller);
    let (mut token, _) = issued.await.map_err(Failure::of_token_login)?;
    token.service = query.get("service").unwrap_or_default().to_owned();
    Ok(reply(json!({ "Token": { "urlString": token.to_text() } })))
}

pub async fn renew(server: &Shared, caller: Caller, query: &Query) -> Result<Response, Failure> {
    let token = token_in(query)?.map_err(Failure::of_token_login)?;
    let expiry = server.renew_token(&token, &caller).await.map_err(Failure::of_token_login)?;
    Ok(reply(json!({ "long": expiry.0 })))
}

/// With no `caller`, the request has shown nothing but the token itself.
pub async fn cancel(
    server: &Shared,
    caller: Option<Caller>,
    query: &Query,
) -> Result<Response, Failure> {
    let token = token_in(query)?.map_err(Failure::not_found)?;
    let outcome = match caller {
        Some(caller) => server.cancel_token(&token, &caller).await,
        None => server.cancel_held_token(&token).await,
    };
    match outcome {
        Ok(()) => Ok(StatusCode::OK.into_response()),
        Err(TokenError::NotStored(error)) => Err(error.into()),
        Err(why) => Err(Failure::not_found(why)),
    }
}
