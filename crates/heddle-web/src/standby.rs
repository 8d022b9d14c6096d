//! The web address of a standby, which sends all but a few requests to the active manager.

use std::time::SystemTime;

use axum::extract::{Request, State};
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use heddle_model::{Caller, Scheme, Timestamp};
use heddle_wire::Listener;
use tokio::sync::watch;

use crate::answer::{Failure, heavy};
use crate::health::NOT_ACTIVE;
use crate::metrics::Spelling;
use crate::request_context::Query;
use crate::security::{CookieName, Visitor, WebSecurity};
use crate::{INSTRUMENTS, conf, metrics, rest};

/// Tools look for these words.
const NOTICE: &str = "This is standby RM.";

/// What a standby knows of the election.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    /// Whether it is connected to ZooKeeper, without which it cannot take over.
    pub is_connected: bool,
    /// The web address of the active manager.
    pub active: Option<String>,
    /// Why it has declined to take over, while no other manager has done so.
    pub objection: Option<String>,
}

fn health(outlook: &Outlook) -> (StatusCode, String) {
    let trouble = match &outlook.objection {
        Some(why) => format!("it has declined to take over: {why}"),
        None if outlook.is_connected => return (StatusCode::OK, "standby\n".to_owned()),
        None => "not connected to ZooKeeper".to_owned(),
    };
    (StatusCode::SERVICE_UNAVAILABLE, format!("standby, and {trouble}\n"))
}

fn redirect(scheme: Scheme, active: Option<&str>, uri: &Uri) -> Response {
    let Some(active) = active else {
        return (StatusCode::SERVICE_UNAVAILABLE, format!("{NOTICE} No manager is active now.\n"))
            .into_response();
    };
    let page = format!("{scheme}://{active}{}", uri.path());
    let url = uri.query().map_or(page.clone(), |query| format!("{page}?{query}"));
    (
        StatusCode::TEMPORARY_REDIRECT,
        [(LOCATION, url)],
        format!("{NOTICE} The active one is at {page}\n"),
    )
        .into_response()
}

/// A standby cannot check a token or a sign-in, so it answers their holders only with the way to the
/// active manager. It looks up no groups either, so only administrators by name count here.
async fn check_visitor(
    State((security, outlook)): State<(WebSecurity, watch::Receiver<Outlook>)>,
    request: Request,
    next: Next,
) -> Response {
    let user = match (request.extensions().get::<Visitor>(), &security.gate) {
        (Some(Visitor::Kerberos(principal)), Some(gate)) => gate.short_name(principal),
        (Some(Visitor::Reader), Some(gate)) => Some(gate.static_user().clone()),
        (_, None) => {
            let named = Query::of(request.uri().query()).get("user.name").map(Into::into);
            let named = named.filter(|_| security.takes_names());
            named.or_else(|| Some(request.extensions().get::<CookieName>()?.0.clone()))
        }
        _ => return redirect(security.scheme(), outlook.borrow().active.as_deref(), request.uri()),
    };
    if let Some(readers) = &security.metrics_readers
        && INSTRUMENTS.contains(&request.uri().path())
        && !readers.allows(&Caller::without_groups(user.unwrap_or_else(|| "".into())))
    {
        let why = "only a user whom yarn.admin.acl names may read a standby's metrics and settings \
                   (hadoop.security.instrumentation.requires.admin)";
        return Failure::forbidden(why).into_response();
    }
    next.run(request).await
}

/// Never returns, and closes the port when it is dropped.
pub async fn stand_by(
    listener: Listener,
    outlook: watch::Receiver<Outlook>,
    security: WebSecurity,
) {
    let started = Timestamp::from(SystemTime::now());
    let (for_info, for_health) = (outlook.clone(), outlook.clone());
    let info = get(async move || {
        rest::describe_manager(started.0, started, "STANDBY", Some(for_info.borrow().is_connected))
    });
    let (state, scheme) = ((security.clone(), outlook.clone()), security.scheme());
    let for_beans = security.clone();
    let beans = move || metrics::process_beans(&crate::hostname(), started, &for_beans, true);
    let for_jmx = beans.clone();
    let jmx = async move |uri: Uri| Spelling::jmx(&Query::of(uri.query()))?.respond(for_jmx());
    let (for_prom, settings) = (beans.clone(), security.settings.clone());
    let prom = async move || Spelling::prom(&settings)?.respond(for_prom());
    let (for_series, news) = (security.clone(), outlook.clone());
    let series = async move || {
        metrics::of_standby(health(&news.borrow()).0.is_success(), started, &for_series)
    };
    let settings = security.settings.clone();
    let conf = async move |uri: Uri, headers: HeaderMap| {
        heavy(move || conf::respond(&settings, &Query::of(uri.query()), &headers)).await?
    };
    let mut router = Router::new();
    for path in ["", "/", "/info", "/info/"] {
        router = router.route(&format!("/ws/v1/cluster{path}"), info.clone());
    }
    router = router
        .route("/health", get(async move || health(&for_health.borrow())))
        .route("/isActive", get(async || NOT_ACTIVE))
        .route("/conf", get(conf))
        .route("/prom", get(prom))
        .route("/prometheus", get(series))
        .route("/jmx", get(jmx))
        .route("/metrics", get(async move || Spelling::METRICS.respond(beans())))
        .fallback(async move |uri: Uri| redirect(scheme, outlook.borrow().active.as_deref(), &uri))
        .layer(middleware::from_fn_with_state(state, check_visitor));
    let router = security.around(router);
    heddle_http::serve(listener, security.transport(), router, Default::default()).await;
}
