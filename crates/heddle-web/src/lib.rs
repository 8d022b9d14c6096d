//! The manager's web address: Hadoop's REST API, `/jmx`, `/metrics` and the web proxy.
//!
//! It reaches the manager through the same handle as RPC does, and decides nothing itself.

mod answer;
mod doc;
mod input;
mod metrics;
mod pages;
mod proxy;
mod rest;
mod visit;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::{any, get};
use axum::{Router, middleware};
use heddle_server::Shared;
use tokio::net::TcpListener;

/// What every handler has.
struct Site {
    server: Arc<Shared>,
    hostname: String,
    averages: metrics::Averages,
}

type Routes = Router<Arc<Site>>;

/// Never returns. Dropping it closes the port.
pub async fn serve(listener: TcpListener, server: Arc<Shared>) {
    let hostname = nix::unistd::gethostname().unwrap_or_default().display().to_string();
    let site = Arc::new(Site { server, hostname, averages: metrics::Averages::default() });
    let router = rest::routes()
        .merge(pages::routes())
        .route("/jmx", get(metrics::jmx))
        .route("/metrics", get(metrics::prometheus))
        .route("/proxy/{*path}", any(proxy::forward))
        .fallback(pages::not_found)
        .layer(middleware::from_fn_with_state(site.clone(), visit::guard))
        .layer(middleware::from_fn(answer::render))
        .with_state(site);
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    if let Err(error) = axum::serve(listener, service).await {
        tracing::error!("the web address has stopped: {error}");
    }
}
