//! CORS: the headers that let the pages of other sites call the routes that are meant for tools.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::*;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use heddle_config::WebSettings;

use crate::request_context::header;

/// The console's pages hold the tokens of their forms, so no other site may read them.
fn is_shared(path: &str) -> bool {
    crate::is_for_tools(path) || path.starts_with("/proxy/")
}

/// Whether the settings let the site that has sent this request make its change.
pub fn lets_change(settings: &WebSettings, request: &Parts) -> bool {
    let both = settings.cross_origin.as_ref().zip(header(&request.headers, ORIGIN));
    is_shared(request.uri.path())
        && both.is_some_and(|(rules, origin)| rules.lets_change(origin, request.method.as_str()))
}

/// The headers of the reply, unless the request is not from a site that may make it.
fn grant(settings: &WebSettings, request: &HeaderMap) -> Option<[(HeaderName, String); 5]> {
    let (rules, origin) = (settings.cross_origin.as_ref()?, header(request, ORIGIN)?);
    let has_all = |names: &str| names.split(',').all(|name| rules.has_header(name.trim()));
    let is_allowed = rules.lets_read(origin)
        && header(request, ACCESS_CONTROL_REQUEST_METHOD).is_none_or(|name| rules.has_method(name))
        && header(request, ACCESS_CONTROL_REQUEST_HEADERS).is_none_or(has_all);
    is_allowed.then(|| {
        [
            (ACCESS_CONTROL_ALLOW_ORIGIN, origin.to_owned()),
            (ACCESS_CONTROL_ALLOW_CREDENTIALS, "true".to_owned()),
            (ACCESS_CONTROL_ALLOW_METHODS, rules.methods().join(",")),
            (ACCESS_CONTROL_ALLOW_HEADERS, rules.headers().join(",")),
            (ACCESS_CONTROL_MAX_AGE, rules.max_age().to_string()),
        ]
    })
}

/// This comes before the login, since a browser sends its preflight without credentials.
pub async fn add_headers(
    State(settings): State<Arc<WebSettings>>,
    request: Request,
    next: Next,
) -> Response {
    if settings.cross_origin.is_none() || !is_shared(request.uri().path()) {
        return next.run(request).await;
    }
    let granted = grant(&settings, request.headers());
    let is_preflight = request.method() == Method::OPTIONS
        && request.headers().contains_key(ACCESS_CONTROL_REQUEST_METHOD);
    let mut response = if is_preflight && granted.is_some() && settings.allows_method("OPTIONS") {
        ().into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    for (name, value) in granted.into_iter().flatten() {
        headers.extend(HeaderValue::try_from(value).map(|value| (name, value)));
    }
    headers.append(VARY, HeaderValue::from_static("Origin"));
    response
}
