//! The addresses of Hadoop's pages that tools and tracking URLs lead to, as plain text.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Redirect;
use axum::routing::get;

use crate::answer::Failure;
use crate::visit::{Visit, id};
use crate::{Routes, Site};

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async || Redirect::temporary("/cluster")))
        .route("/health", get(health))
        .route("/cluster", get(cluster))
        .route("/cluster/app/{app}", get(app))
}

/// Answers only if the manager's thread and the store both do. It takes no user.
async fn health(State(site): State<Arc<Site>>) -> Result<&'static str, Failure> {
    Ok(site.server.manager.call(|_| "active\n").await?)
}

async fn cluster(Visit { origin, .. }: Visit) -> String {
    let paths =
        ["ws/v1/cluster/apps", "ws/v1/cluster/scheduler", "ws/v1/cluster/nodes", "jmx", "metrics"];
    let links: String = paths.iter().map(|path| format!("{origin}/{path}\n")).collect();
    format!("Heddle is the active manager of this cluster.\n\n{links}")
}

async fn app(visit: Visit, Path(app): Path<String>) -> Result<String, Failure> {
    let app = id(&app)?;
    let app = visit.read(move |m, caller| m.app_report(app, caller)).await?;
    let logs = app.master_site.as_ref().map(|site| heddle_server::Links::logs(site, &app.user));
    Ok(format!(
        "{} ({:?}) of {} in queue {} is {}.\n\n{}\n\n{}\n",
        app.id,
        app.name,
        app.user,
        app.queue,
        app.state,
        app.diagnostics,
        logs.unwrap_or_default(),
    ))
}

pub async fn not_found(uri: Uri) -> Failure {
    Failure::not_found(format!("Heddle serves nothing at {:.200}", uri.path()))
}
