//! The `activities` routes. Hadoop records what its scheduler tries at the next heartbeats. Heddle
//! can say at any time why a request waits, so it answers with that, in Hadoop's shapes.

pub mod of_app;
pub mod of_cluster;

use heddle_model::Timestamp;

use crate::answer::Failure;
use crate::request_context::Query;
use crate::response_body::{ResponseBody, object};

/// Hadoop's state for what was looked at and given nothing.
const SKIPPED: &str = "SKIPPED";

fn time(now: Timestamp) -> ResponseBody {
    let date = jiff::Timestamp::from_millisecond(now.0.cast_signed()).unwrap_or_default();
    object! { "timestamp": now, "dateTime": date.strftime("%a %b %d %H:%M:%S UTC %Y").to_string() }
}

/// A reason is given once for all nodes, so there is nothing left to group.
fn check_grouping(query: &Query) -> Result<(), Failure> {
    query.choices("groupBy", &["diagnostic"]).map(drop)
}
