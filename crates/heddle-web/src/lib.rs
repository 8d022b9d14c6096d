//! The manager's web address: the console, Hadoop's REST API, the metrics, `/conf` and the web proxy.
//!
//! It reaches the manager as RPC does, through typed inputs and snapshots, and decides nothing.

mod absent;
mod answer;
mod apps_origin;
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
mod times;

use std::sync::Arc;

use axum::http::Uri;
use axum::routing::{any, get};
use axum::{Extension, Router, middleware};
use heddle_http::{Outbox, OwnNames};
use heddle_server::Shared;
use heddle_wire::{Listener, RefusalLog};
pub use rest::{explanation_json, queue_explanation_json};

pub use console::sign_in_link;
pub use security::{WebSecurity, WebSecurityError};
pub use standby::{Outlook, stand_by};

use answer::Failure;

/// The routes that `hadoop.security.instrumentation.requires.admin` closes.
const INSTRUMENTS: [&str; 5] = ["/jmx", "/metrics", "/prom", "/prometheus", "/conf"];

/// What every handler has.
struct Site {
    server: Arc<Shared>,
    security: WebSecurity,
    hostname: String,
    own_names: OwnNames,
    outbox: Arc<Outbox>,
    refused_methods: RefusalLog,
    fetches: proxy::Fetches,
    averages: metrics::Averages,
    below_guarantee: metrics::BelowGuarantee,
    samples: console::Samples,
    logs: console::Logs,
    apps_origin: apps_origin::AppsOrigin,
    /// What every page of the console says first.
    notice: Option<&'static str>,
}

type Routes = Router<Arc<Site>>;

/// Serves the web address, and the port of applications' own pages. It never returns, and dropping it
/// closes both.
pub async fn serve(
    [listener, of_apps]: [Listener; 2],
    server: Arc<Shared>,
    security: WebSecurity,
    notice: Option<&'static str>,
) {
    let (outbox, fetches, averages, samples) = Default::default();
    let own_names = OwnNames::new(Some(&server.links.web.host));
    let login = server.security.kerberos().map(|login| login.initiator().clone());
    let site = Arc::new(Site {
        logs: console::Logs::new(security.client.with_login(login)),
        apps_origin: apps_origin::AppsOrigin::new(
            &server,
            of_apps.local_addr().map_or(0, |at| at.port()),
        ),
        server,
        security,
        hostname: hostname(),
        own_names,
        outbox,
        refused_methods: RefusalLog::new("method"),
        fetches,
        averages,
        below_guarantee: Default::default(),
        samples,
        notice,
    });
    let routes = rest::routes()
        .merge(console::routes())
        .merge(absent::routes())
        .route("/health", get(health::show))
        .route("/isActive", get(health::is_active))
        .route("/conf", get(conf::show))
        .route("/prom", get(metrics::prom))
        .route("/jmx", get(metrics::jmx))
        .route("/metrics", get(metrics::exported))
        .route("/prometheus", get(metrics::prometheus))
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(not_found);
    let router = guarded(routes, &site)
        .layer(middleware::map_request_with_state(site.clone(), apps_origin::disown));
    let pages = Routes::new()
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(apps_origin::to_console);
    let pages = guarded(pages.layer(Extension(apps_origin::OnAppsPort)), &site);
    let port = |listener, router| {
        heddle_http::serve(listener, site.security.transport(), router, site.outbox.clone())
    };
    tokio::join!(
        port(listener, router),
        port(of_apps, pages),
        site.samples.keep(&site.server),
        site.below_guarantee.keep(&site.server)
    );
}

/// The layer that is added last is the first to see a request.
fn guarded(routes: Routes, site: &Arc<Site>) -> Router {
    let routes = match site.security.gate.clone() {
        Some(gate) => routes
            .layer(middleware::from_fn_with_state((site.clone(), gate), security::check_visitor)),
        None => {
            routes.layer(middleware::from_fn_with_state(site.clone(), security::answer_options))
        }
    };
    let routes = routes.layer(middleware::from_fn_with_state(site.clone(), request_context::guard));
    site.security.around(routes.with_state(site.clone()))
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
