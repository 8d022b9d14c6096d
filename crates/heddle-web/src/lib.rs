//! The manager's web address: the console, Hadoop's REST API, `/jmx`, `/metrics` and the web proxy.
//!
//! It reaches the manager as RPC does, through typed inputs and snapshots, and decides nothing.

mod answer;
mod console;
mod identity;
mod input;
mod metrics;
mod proxy;
mod request_context;
mod response_body;
mod rest;
mod security;
mod standby;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::routing::{any, get};
use axum::{Router, middleware};
use heddle_http::{Outbox, OwnNames};
use heddle_server::Shared;
use heddle_wire::{Admission, Listener, RefusalLog};
pub use rest::explanation_json;

pub use console::sign_in_link;
pub use security::{WebSecurity, WebSecurityError};
pub use standby::{Outlook, stand_by};

use answer::Failure;

/// What every handler has.
struct Site {
    server: Arc<Shared>,
    security: WebSecurity,
    hostname: String,
    admission: Admission,
    own_names: OwnNames,
    outbox: Arc<Outbox>,
    refused_methods: RefusalLog,
    fetches: proxy::Fetches,
    averages: metrics::Averages,
    samples: console::Samples,
}

type Routes = Router<Arc<Site>>;

/// Never returns. Dropping it closes the port.
pub async fn serve(listener: Listener, server: Arc<Shared>, security: WebSecurity) {
    let (outbox, fetches, averages, samples) = Default::default();
    let own_names = OwnNames::new(Some(&server.links.web.host));
    let site = Arc::new(Site {
        server,
        security,
        hostname: hostname(),
        admission: listener.admission(),
        own_names,
        outbox,
        refused_methods: RefusalLog::new("method"),
        fetches,
        averages,
        samples,
    });
    let mut router = rest::routes()
        .merge(console::routes())
        .route("/health", get(health))
        .route("/jmx", get(metrics::jmx))
        .route("/metrics", get(metrics::prometheus))
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(not_found);
    // The layer that is added last is the first to see a request.
    let gate = site.security.gate.clone();
    if let Some(gate) = gate.clone() {
        let state = (site.clone(), gate);
        router = router.layer(middleware::from_fn_with_state(state, security::check_visitor));
    }
    router = router.layer(middleware::from_fn_with_state(site.clone(), request_context::guard));
    if let Some(gate) = gate {
        router = router.layer(middleware::from_fn_with_state(gate, security::admit));
    }
    let router = router.layer(middleware::from_fn(answer::render)).with_state(site.clone());
    let port = heddle_http::serve(listener, site.security.transport(), router, site.outbox.clone());
    tokio::join!(port, site.samples.keep(&site.server));
}

/// The check takes no user, so that it answers while users' groups cannot be looked up.
async fn health(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.server.check_health().await {
        Ok(()) => (StatusCode::OK, "active\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

async fn not_found(uri: Uri) -> Failure {
    Failure::not_found(format!("Heddle serves nothing at {:.200}", uri.path()))
}

fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().display().to_string()
}
