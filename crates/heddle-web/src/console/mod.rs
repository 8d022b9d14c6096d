//! The console: pages that are made on the server, and can be read without their script.
//!
//! `maud` escapes all text. A link is made by [`link`], never taken from an application.

mod app;
mod apps;
mod census;
mod chart;
mod configuration;
mod containers;
mod frame;
mod link;
mod logs;
mod node;
mod nodes;
mod overview;
mod page;
mod parts;
mod past;
mod period;
mod preemptions;
mod queue;
mod queues;
mod samples;
mod session;
mod tree;
mod usage;
mod user;
mod waiting;
mod words;

use axum::extract::{Path, Request};
use axum::http::HeaderValue;
use axum::http::header::{self, HeaderName};
use axum::middleware::{self, Next};
use axum::response::{Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use heddle_model::{AppId, AttemptId};

pub use logs::Logs;
pub use samples::Samples;
pub use session::{SIGN_OUT, sign_in_link};

use crate::Routes;
use crate::answer::Failure;
use crate::request_context::id;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "private, no-cache"),
];

fn asset<S: Clone + Send + Sync + 'static>(
    kind: &'static str,
    text: &'static str,
) -> MethodRouter<S> {
    get(async move || ([(header::CONTENT_TYPE, kind)], text))
}

pub fn routes() -> Routes {
    let attempt = async |Path(attempt): Path<String>| {
        id(&attempt).map(|attempt: AttemptId| Redirect::temporary(&link::app(attempt.app)))
    };
    let app = async |Path(app): Path<String>| {
        id(&app).map(|app: AppId| Redirect::temporary(&link::app(app)))
    };
    let in_state = |page: &'static str| {
        get(async move |Path(state): Path<String>| {
            Redirect::temporary(&link::with(page, &[("state", &state)]))
        })
    };
    // The addresses of Hadoop's pages, which people have bookmarked.
    let moved = [
        ("/", "/cluster"),
        ("/cluster/", "/cluster"),
        ("/cluster/cluster", "/cluster"),
        ("/cluster/nodelabels", "/cluster"),
        ("/ui2", "/cluster"),
        ("/cluster/scheduler", "/cluster/queues"),
    ];
    let redirects = moved.into_iter().fold(Routes::new(), |routes, (from, to)| {
        routes.route(
            from,
            get(async move |uri: axum::http::Uri| {
                Redirect::temporary(
                    &uri.query().map_or(to.to_owned(), |query| format!("{to}?{query}")),
                )
            }),
        )
    });
    redirects
        .route("/cluster/appattempt/{attempt}", get(attempt))
        .route("/cluster/container/{container}", get(logs::show))
        .route("/cluster/containers", get(containers::show))
        .route("/cluster/failure/{app}", get(app))
        .route("/cluster/logaggregationstatus/{app}", get(app))
        .route("/cluster/apps/{state}", in_state("/cluster/apps"))
        .route("/cluster/nodes/{state}", in_state("/cluster/nodes"))
        .route("/cluster", get(overview::show))
        .route("/cluster/queues", get(queues::show))
        .route("/cluster/queue/{path}", get(queue::show))
        .route("/cluster/apps", get(apps::show))
        .route("/cluster/app/{app}", get(app::show))
        .route("/cluster/app/{app}/", get(app::show))
        .route("/cluster/app/{app}/kill", post(app::actions::kill))
        .route("/cluster/app/{app}/move", post(app::actions::move_to))
        .route("/cluster/nodes", get(nodes::show))
        .route("/cluster/node/{node}", get(node::show))
        .route("/cluster/waiting", get(waiting::show))
        .route("/cluster/usage", get(usage::show))
        .route("/cluster/usage.csv", get(usage::csv))
        .route("/cluster/past", get(past::show))
        .route("/cluster/user/{user}", get(user::show))
        .route("/cluster/preemptions", get(preemptions::show))
        .route("/cluster/sign-in", get(session::show))
        .route(SIGN_OUT, post(session::end))
        .merge(configuration::routes())
        .route("/cluster/console.css", asset("text/css", include_str!("assets/console.css")))
        .route("/cluster/console.js", asset("text/javascript", include_str!("assets/console.js")))
        .route("/cluster/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route("/cluster/{*other}", get(crate::not_found))
        .layer(middleware::from_fn(finish))
}

/// Whether a path is that of the page on which a visitor signs in, or of one of its parts.
pub fn is_for_signing_in(path: &str) -> bool {
    ["/cluster/sign-in", "/cluster/console.css", "/cluster/console.js", "/cluster/icon.svg"]
        .contains(&path)
}

/// Shows a failure as a page, and adds the headers that all pages have.
async fn finish(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    if let Some(failure) = response.extensions().get::<Failure>() {
        response = frame::failure(failure);
    }
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
