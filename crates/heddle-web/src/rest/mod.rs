//! `/ws/v1/cluster`, in the shapes of Hadoop 3.4.

mod activities;
mod amounts;
mod app;
mod app_changes;
mod apps;
mod attempts;
mod capacity;
mod cluster;
mod delegation_tokens;
mod explain;
mod fair;
mod history;
mod labels;
mod nodes;
mod queue_access;
mod queue_tree;
mod scheduler_conf;
mod submission;

use std::sync::Arc;

use axum::routing::{MethodRouter, any, get, post, put};

pub(crate) use cluster::describe_manager;
pub use explain::{explanation_json, queue_explanation_json};
pub(crate) use fair::policy_name;

use crate::{Routes, Site};

pub fn routes() -> Routes {
    mount([
        ("", get(cluster::info)),
        ("/info", get(cluster::info)),
        ("/userinfo", get(cluster::user)),
        ("/metrics", get(cluster::metrics)),
        ("/scheduler", get(cluster::scheduler)),
        ("/scheduler-overview", get(cluster::scheduler_overview)),
        ("/scheduler/activities", get(activities::of_cluster::show)),
        ("/scheduler/bulk-activities", get(activities::of_cluster::in_bulk)),
        ("/scheduler/app-activities/{app}", get(activities::of_app::show)),
        ("/queues/{queue}/access", get(queue_access::check)),
        ("/scheduler-conf", get(scheduler_conf::show).put(scheduler_conf::change)),
        ("/scheduler-conf/validate", post(scheduler_conf::validate)),
        ("/scheduler-conf/version", get(scheduler_conf::version)),
        ("/scheduler-conf/format", any(scheduler_conf::format)),
        ("/appstatistics", get(apps::statistics)),
        ("/explain", get(explain::of_queue)),
        ("/usage", get(history::usage)),
        ("/history/apps", get(history::apps)),
        ("/history/demand", get(history::demand)),
        ("/apps", get(apps::all).post(submission::submit)),
        ("/apps/new-application", post(submission::new_app)),
        ("/apps/{app}", get(apps::one)),
        ("/apps/{app}/explain", get(explain::one)),
        ("/apps/{app}/state", get(app_changes::state).put(app_changes::set_state)),
        ("/apps/{app}/queue", get(app_changes::queue).put(app_changes::set_queue)),
        ("/apps/{app}/priority", get(app_changes::priority).put(app_changes::set_priority)),
        ("/apps/{app}/timeouts", get(app_changes::timeouts)),
        ("/apps/{app}/timeouts/{kind}", get(app_changes::timeout)),
        ("/apps/{app}/timeout", put(app_changes::set_timeout)),
        ("/apps/{app}/appattempts", get(attempts::all)),
        ("/apps/{app}/appattempts/{attempt}", get(attempts::one)),
        ("/apps/{app}/appattempts/{attempt}/containers", get(attempts::containers)),
        ("/apps/{app}/appattempts/{attempt}/containers/{container}", get(attempts::container)),
        ("/containers/{container}/signal/{command}", post(attempts::signal)),
        ("/nodes", get(nodes::all)),
        ("/nodes/{node}", get(nodes::one)),
        ("/nodes/{node}/resource", post(nodes::resize)),
        ("/nodes/{node}/get-labels", get(labels::of_node)),
        ("/nodes/{node}/replace-labels", post(labels::replace_on_node)),
        ("/get-node-labels", get(labels::all)),
        ("/get-rm-node-labels", get(labels::partitions)),
        ("/get-node-to-labels", get(labels::by_node)),
        ("/label-mappings", get(labels::by_label)),
        ("/add-node-labels", post(labels::add)),
        ("/remove-node-labels", post(labels::remove)),
        ("/replace-node-to-labels", post(labels::replace)),
        ("/delegation-token", post(delegation_tokens::issue).delete(delegation_tokens::cancel)),
        ("/delegation-token/expiration", post(delegation_tokens::renew)),
    ])
}

/// Hadoop takes each path with or without a slash at its end.
pub fn mount(routes: impl IntoIterator<Item = (&'static str, MethodRouter<Arc<Site>>)>) -> Routes {
    routes.into_iter().fold(Routes::new(), |router, (path, handler)| {
        router
            .route(&format!("/ws/v1/cluster{path}"), handler.clone())
            .route(&format!("/ws/v1/cluster{path}/"), handler)
    })
}
