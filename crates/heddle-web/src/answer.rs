//! Replies and failures of the REST API, in the format that the request accepts.

use std::io::{self, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_http::{Busy, Turn};
use heddle_model::{Refusal, RefusalKind};
use heddle_server::TokenError;
use heddle_wire::{RemoteError, class};

use crate::response_body::{ResponseBody, object};

const AUTHENTICATION: &str =
    "org.apache.hadoop.security.authentication.client.AuthenticationException";

pub type Answered = Result<Answer, Failure>;

pub struct Answer {
    /// The top element in XML.
    root: &'static str,
    body: ResponseBody,
    /// Whether JSON has the root's name too.
    is_wrapped: bool,
    /// A reply that grows with the cluster has one, and is streamed.
    turn: Option<Turn>,
}

impl Answer {
    pub fn wrapped(root: &'static str, body: ResponseBody) -> Answer {
        Answer { root, body, is_wrapped: true, turn: None }
    }

    pub fn bare(root: &'static str, body: ResponseBody) -> Answer {
        Answer { root, body, is_wrapped: false, turn: None }
    }

    pub fn in_turn(self, turn: Turn) -> Answer {
        Answer { turn: Some(turn), ..self }
    }

    fn write(self, as_xml: bool, out: &mut impl Write) -> io::Result<()> {
        match (as_xml, self.is_wrapped) {
            (true, _) => self.body.write_as_xml(self.root, out),
            (false, true) => Ok(serde_json::to_writer(
                out,
                &ResponseBody::Object(vec![(self.root.into(), self.body)]),
            )?),
            (false, false) => Ok(serde_json::to_writer(out, &self.body)?),
        }
    }

    async fn into_body(mut self, as_xml: bool) -> io::Result<Body> {
        if let Some(turn) = self.turn.take() {
            return turn.stream(move |out| self.write(as_xml, out)).await;
        }
        let whole = move || {
            let mut bytes = Vec::new();
            self.write(as_xml, &mut bytes).map(|()| Body::from(bytes))
        };
        tokio::task::spawn_blocking(whole).await?
    }
}

/// The body is left to [`render`], which knows the request.
impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let mut response = Response::default();
        response.extensions_mut().insert(Arc::new(self));
        response
    }
}

pub async fn render(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|types| types.to_str().ok());
    let mut kinds = accepted.unwrap_or_default().split([',', ';']).map(str::trim);
    let as_xml = kinds.find(|kind| ["application/json", "application/xml"].contains(kind))
        == Some("application/xml");
    let mut response = next.run(request).await;
    let answer = response.extensions_mut().remove::<Arc<Answer>>().and_then(Arc::into_inner);
    let Some(answer) = answer else { return response };
    let Ok(body) = answer.into_body(as_xml).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let kind =
        if as_xml { "application/xml; charset=utf-8" } else { "application/json;charset=utf-8" };
    *response.body_mut() = body;
    let headers = response.headers_mut();
    headers.remove(axum::http::header::CONTENT_LENGTH);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Runs work that grows with the cluster where it holds up no heartbeat.
pub async fn heavy<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let failed = |_| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "the reply could not be made");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}

/// A request that has failed. It goes with its response too, for the console to show as a page.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
    /// The exception's class, if it is not the one that goes with the status.
    class: Option<&'static str>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl ToString) -> Failure {
        Failure { status, message: message.to_string(), class: None }
    }

    /// For a failure to which Hadoop gives another class than the one that goes with its status.
    pub fn with_class(self, class: &'static str) -> Failure {
        Failure { class: Some(class), ..self }
    }

    pub fn bad_request(message: impl ToString) -> Failure {
        Failure::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl ToString) -> Failure {
        Failure::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl ToString) -> Failure {
        Failure::new(StatusCode::NOT_FOUND, message)
    }

    /// A ticket or a token that proves nothing.
    pub fn bad_login(message: impl ToString) -> Failure {
        Failure::forbidden(message).with_class(AUTHENTICATION)
    }

    pub fn of_token_login(error: TokenError) -> Failure {
        match error {
            TokenError::NotStored(error) => error.into(),
            error => Failure::bad_login(format!("{}: {error}", error.class())),
        }
    }

    /// A service that may not act for a user, or whose groups cannot be told.
    pub fn of_do_as(error: RemoteError) -> Failure {
        let class = (error.class == class::AUTHORIZATION).then_some(class::AUTHORIZATION);
        Failure { class, ..error.into() }
    }

    pub fn no_web_login() -> Failure {
        Failure::forbidden(
            "the cluster has Kerberos, so a name is no proof of who you are, and its web address \
             has no login; set hadoop.http.authentication.type to kerberos, or set \
             heddle.web.anonymous-reads to true to let anyone read",
        )
    }
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Failure {
        use RefusalKind::{AccessDenied, AppNotFound, AttemptNotFound, ContainerNotFound};
        let status = match error.kind() {
            AppNotFound | AttemptNotFound | ContainerNotFound => StatusCode::NOT_FOUND,
            AccessDenied => StatusCode::FORBIDDEN,
            _ if error.class == class::AUTHORIZATION => StatusCode::FORBIDDEN,
            _ if [class::STANDBY, class::RETRIABLE].contains(&&*error.class) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ if error.class == class::RPC_SERVER => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Failure::new(status, error.message)
    }
}

impl From<Busy> for Failure {
    fn from(_: Busy) -> Failure {
        let message = "the manager is busy with other large replies; try again";
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        RemoteError::from(refusal).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let class = self.class.unwrap_or(match self.status {
            StatusCode::BAD_REQUEST => "org.apache.hadoop.yarn.webapp.BadRequestException",
            StatusCode::NOT_FOUND => "org.apache.hadoop.yarn.webapp.NotFoundException",
            StatusCode::FORBIDDEN => "org.apache.hadoop.yarn.webapp.ForbiddenException",
            StatusCode::UNAUTHORIZED => class::AUTHORIZATION,
            _ => class::YARN,
        });
        let body = object! {
            "exception": class.rsplit('.').next(),
            "message": &self.message,
            "javaClassName": class,
        };
        (self.status, axum::Extension(self), Answer::wrapped("RemoteException", body))
            .into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_server_is_not_blamed_on_the_request() {
        let status = |class| Failure::from(RemoteError::new(class, "")).status.as_u16();
        assert_eq!([class::RPC_SERVER, class::STANDBY, class::YARN].map(status), [500, 503, 400]);
    }
}
