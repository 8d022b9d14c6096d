//! Hadoop's routes for what Heddle lacks. Each says so, with the status that Hadoop gives while the
//! feature is off, if it can be.

use axum::http::StatusCode;
use axum::routing::{any, get, post};

use crate::Routes;
use crate::answer::{Answer, Failure};
use crate::response_body::object;

const RUNTIME: &str = "org.apache.hadoop.yarn.exceptions.YarnRuntimeException";
const NO_RESERVATIONS: &str = "Heddle has no reservations, so capacity cannot be booked ahead";
const NO_DEBUG_LOG: &str = "Heddle's scheduler has no debug log; `heddle explain APP` and \
                            scheduler/activities say why an application waits";

pub fn routes() -> Routes {
    let failing = |failure: Failure| async move || failure;
    let no_reservation = Failure::new(StatusCode::SERVICE_UNAVAILABLE, NO_RESERVATIONS);
    let no_profiler = "Heddle has no profiler; use the system's, such as perf\n";
    let no_java = || get(failing(Failure::not_found("Heddle is no JVM, so it has no such page")));
    // YARN Services gives the cause of a failure in this field.
    let no_services = async || {
        let body = object! { "diagnostics": "Heddle has no YARN Services" };
        (StatusCode::INTERNAL_SERVER_ERROR, Answer::bare("serviceStatus", body))
    };
    let rest = [
        ("/reservation/new-reservation", post(failing(no_reservation.with_class(RUNTIME)))),
        ("/reservation/{call}", any(failing(Failure::bad_request(NO_RESERVATIONS)))),
        ("/scheduler/logs", post(failing(Failure::bad_request(NO_DEBUG_LOG)))),
    ];
    crate::rest::mount(rest)
        .route("/app/{*path}", any(no_services))
        .route("/prof", get(async move || (StatusCode::INTERNAL_SERVER_ERROR, no_profiler)))
        .route("/stacks", no_java())
        .route("/logLevel", no_java())
}
