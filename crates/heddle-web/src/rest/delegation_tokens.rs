//! `delegation-token`: getting, renewing and cancelling the manager's own tokens.

use axum::http::HeaderMap;
use axum::http::header::CACHE_CONTROL;
use axum::response::IntoResponse;
use heddle_model::{Authentication, Caller};
use heddle_server::TokenError;
use heddle_wire::proto::TokenProto;

use crate::answer::{Answer, Answered, Failure};
use crate::input::Input;
use crate::request_context::{RequestContext, header};
use crate::response_body::object;

/// It names the token to act on, and logs nobody in.
const TOKEN_HEADER: &str = "Hadoop-YARN-RM-Delegation-Token";

fn failure(error: TokenError) -> Failure {
    match error {
        TokenError::NotStored(error) => error.into(),
        TokenError::NotKerberos(_)
        | TokenError::WrongPassword { .. }
        | TokenError::NotRenewer { .. }
        | TokenError::NotOwner { .. } => Failure::forbidden(error),
        _ => Failure::bad_request(error),
    }
}

fn token_in(headers: &HeaderMap, caller: &Caller) -> Result<TokenProto, Failure> {
    if caller.authentication == Authentication::Simple {
        return Err(Failure::forbidden("a delegation token takes a kerberos login; get a ticket"));
    }
    let absent = || Failure::bad_request(format!("give the token in the header {TOKEN_HEADER}"));
    let text = header(headers, TOKEN_HEADER).ok_or_else(absent)?;
    TokenProto::from_text(text).map_err(|why| failure(TokenError::Malformed(why)))
}

pub async fn issue(context: RequestContext, input: Input) -> Result<impl IntoResponse, Failure> {
    let renewer = input.top().get("renewer").text().unwrap_or_default();
    let issued = context.server.issue_token(&renewer, &context.caller).await;
    let (token, issued) = issued.map_err(failure)?;
    let body = object! {
        "token": token.to_text(),
        "renewer": renewer,
        "owner": issued.id.owner,
        "kind": token.kind,
        "expiration-time": issued.expiry,
        "max-validity": issued.id.max_date,
    };
    Ok(([(CACHE_CONTROL, "no-store")], Answer::bare("delegation-token", body)))
}

pub async fn renew(context: RequestContext, headers: HeaderMap) -> Answered {
    let expiry =
        context.server.renew_token(&token_in(&headers, &context.caller)?, &context.caller).await;
    Ok(Answer::bare("delegation-token", object! { "expiration-time": expiry.map_err(failure)? }))
}

pub async fn cancel(context: RequestContext, headers: HeaderMap) -> Result<(), Failure> {
    context
        .server
        .cancel_token(&token_in(&headers, &context.caller)?, &context.caller)
        .await
        .map_err(failure)
}
