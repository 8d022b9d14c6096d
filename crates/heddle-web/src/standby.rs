//! The web address of a standby, which sends all but a few requests to the active manager.

use std::time::SystemTime;

use axum::http::header::LOCATION;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use heddle_model::Timestamp;
use heddle_wire::Listener;
use tokio::sync::watch;

use crate::metrics::Spelling;
use crate::request_context::Query;
use crate::{answer, metrics, rest};

/// Tools look for these words.
const NOTICE: &str = "This is standby RM.";

/// What a standby knows of the election.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    /// Whether it is connected to ZooKeeper, without which it cannot take over.
    pub is_connected: bool,
    /// The web address of the active manager.
    pub active: Option<String>,
}

fn health(outlook: &Outlook) -> (StatusCode, &'static str) {
    if outlook.is_connected {
        (StatusCode::OK, "standby\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "standby, and not connected to ZooKeeper\n")
    }
}

fn redirect(active: Option<&str>, uri: &Uri) -> Response {
    let Some(active) = active else {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("{NOTICE} No manager is active now.\n"))
            .into_response();
    };
    let url = format!("http://{active}{}", uri.path_and_query().map_or("/", |rest| rest.as_str()));
    (
        StatusCode::TEMPORARY_REDIRECT,
        [(LOCATION, url.clone())],
        format!("{NOTICE} The active one is at {url}\n"),
    )
        .into_response()
}

/// Never returns, and closes the port when it is dropped.
pub async fn stand_by(listener: Listener, outlook: watch::Receiver<Outlook>) {
    let started = Timestamp::from(SystemTime::now());
    let (for_info, for_health) = (outlook.clone(), outlook.clone());
    let info = get(async move || {
        rest::describe_manager(started.0, started, "STANDBY", Some(for_info.borrow().is_connected))
    });
    let beans = move || metrics::process_beans(&crate::hostname(), started);
    let jmx = async move |uri: Uri| Spelling::jmx(&Query::of(uri.query()))?.respond(beans());
    let mut router = Router::new();
    for path in ["", "/", "/info", "/info/"] {
        router = router.route(&format!("/ws/v1/cluster{path}"), info.clone());
    }
    let router = router
        .route("/health", get(async move || health(&for_health.borrow())))
        .route("/jmx", get(jmx))
        .route("/metrics", get(async move || Spelling::Prometheus.respond(beans())))
        .fallback(async move |uri: Uri| redirect(outlook.borrow().active.as_deref(), &uri))
        .layer(middleware::from_fn(answer::render));
    heddle_http::serve(listener, Default::default(), router, Default::default()).await;
}
