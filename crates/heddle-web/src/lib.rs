//! The manager's web address: Hadoop's REST API, `/jmx`, `/metrics` and the web proxy.
//!
//! It reaches the manager through the same handle as RPC does, and decides nothing itself.

mod answer;
mod doc;
mod input;
mod metrics;
mod pages;
mod port;
mod proxy;
mod rest;
mod standby;
mod visit;

use std::sync::Arc;

use axum::routing::{any, get};
use axum::{Router, middleware};
use heddle_server::Shared;
pub use rest::explanation_json;
use tokio::net::TcpListener;

pub use standby::{Outlook, stand_by};

/// What every handler has.
struct Site {
    server: Arc<Shared>,
    hostname: String,
    averages: metrics::Averages,
}

type Routes = Router<Arc<Site>>;

/// Never returns. Dropping it closes the port.
pub async fn serve(listener: TcpListener, server: Arc<Shared>) {
    let site =
        Arc::new(Site { server, hostname: hostname(), averages: metrics::Averages::default() });
    let router = rest::routes()
        .merge(pages::routes())
        .route("/jmx", get(metrics::jmx))
        .route("/metrics", get(metrics::prometheus))
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(pages::not_found)
        .layer(middleware::from_fn_with_state(site.clone(), visit::guard))
        .layer(middleware::from_fn(answer::render))
        .with_state(site);
    port::serve(listener, router).await;
}

fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().display().to_string()
}
