//! The checks that load balancers make. They take no user, so that they answer while users' groups
//! cannot be looked up.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;

use crate::Site;

/// Hadoop's status and words, which probes match.
pub const NOT_ACTIVE: (StatusCode, &str) = (StatusCode::METHOD_NOT_ALLOWED, "I am not Active!");

pub async fn show(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.server.check_health().await {
        Ok(()) => (StatusCode::OK, "active\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

pub async fn is_active(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    site.server.check_health().await.map_or(NOT_ACTIVE, |()| (StatusCode::OK, "I am Active!"))
}
