//! The manager's web address: the console, Hadoop's REST API, the metrics, `/conf` and the web proxy.
//!
//! It reaches the manager as RPC does, through typed inputs and snapshots, and decides nothing.

mod absent;
mod answer;
mod conf;
mod console;
mod cross_origin;
mod health;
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

use axum::http::Uri;
use axum::routing::{any, get};
use axum::{Router, middleware};
use heddle_http::{Outbox, OwnNames};
use heddle_server::Shared;
use heddle_wire::{Admission, Listener, RefusalLog};
pub use rest::{explanation_json, queue_explanation_json};

pub use console::sign_in_link;
pub use security::{WebSecurity, WebSecurityError};
pub use standby::{Outlook, stand_by};

use answer::Failure;

/// The routes that `hadoop.security.instrumentation.requires.admin` closes.
const INSTRUMENTS: [&str; 4] = ["/jmx", "/metrics", "/prom", "/conf"];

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
        .merge(absent::routes())
        .route("/health", get(health::show))
        .route("/isActive", get(health::is_active))
        .route("/conf", get(conf::show))
        .route("/prom", get(metrics::prom))
        .route("/jmx", get(metrics::jmx))
        .route("/metrics", get(metrics::prometheus))
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(not_found);
    // The layer that is added last is the first to see a request.
    if let Some(gate) = site.security.gate.clone() {
        let state = (site.clone(), gate);
        router = router.layer(middleware::from_fn_with_state(state, security::check_visitor));
    } else {
        router =
            router.layer(middleware::from_fn_with_state(site.clone(), security::answer_options));
    }
    router = router.layer(middleware::from_fn_with_state(site.clone(), request_context::guard));
    let router = site.security.around(router.with_state(site.clone()));
    let port = heddle_http::serve(listener, site.security.transport(), router, site.outbox.clone());
    tokio::join!(port, site.samples.keep(&site.server));
}

/// Whether a path is one that programs call, and not a page.
fn is_for_tools(path: &str) -> bool {
    path.starts_with("/ws/")
        || INSTRUMENTS.contains(&path)
        || ["/health", "/isActive"].contains(&path)
}

async fn not_found(uri: Uri) -> Failure {
    Failure::not_found(format!("Heddle serves nothing at {:.200}", uri.path()))
}

fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().display().to_string()
}
