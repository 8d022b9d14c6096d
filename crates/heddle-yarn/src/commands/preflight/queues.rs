//! Each queue's figures, as Heddle would have them and as the running manager reports them.

use std::collections::BTreeMap;

use heddle_manager::Manager;
use heddle_model::{QueueReport, Resources};
use serde::Serialize;
use serde_json::Value;

use crate::rest::items;

/// Hadoop reports one vcore for this limit unless vcores count, so only memory is compared.
const AM_LIMIT: &str = "MiB for AMs";

#[derive(Serialize)]
pub struct Figure {
    queue: String,
    what: String,
    /// Either is `None` if that manager has no such queue or figure.
    heddle: Option<String>,
    hadoop: Option<String>,
    pub differs: bool,
}

/// Each value by its queue and by what it is.
type Figures = BTreeMap<(String, String), String>;

impl Figure {
    pub const HEADER: [&str; 5] = ["QUEUE", "SETTING", "HEDDLE", "HADOOP", ""];

    pub fn row(&self) -> Vec<String> {
        let [heddle, hadoop] =
            [&self.heddle, &self.hadoop].map(|value| value.as_deref().unwrap_or("-"));
        // The JSON gives `what` as it is.
        let what = match self.what.as_str() {
            "applications" => "maximum applications",
            "applications of one user" => "maximum applications per user",
            "running applications" => "maximum running applications",
            AM_LIMIT => "AM limit (MiB)",
            other => other,
        };
        [self.queue.as_str(), what, heddle, hadoop, if self.differs { "differs" } else { "" }]
            .map(str::to_owned)
            .into()
    }
}

fn in_partition(what: &str, label: &str) -> String {
    if label.is_empty() { what.to_owned() } else { format!("{what} in {label}") }
}

fn shown(memory: i64, vcores: i64) -> String {
    format!("{memory} MiB, {vcores} vcores")
}

fn add_heddle(queue: &QueueReport, manager: &Manager, figures: &mut Figures) {
    queue.children.iter().for_each(|child| add_heddle(child, manager, figures));
    let mut add =
        |what: String, value: String| figures.insert((queue.path.to_string(), what), value);
    let amount = |amount: &Resources| shown(amount.memory, amount.vcores);
    if let Some(fair) = &queue.fair {
        add("steady share".to_owned(), amount(&fair.steady_share));
        add("minimum".to_owned(), amount(&fair.minimum));
        add("maximum".to_owned(), amount(&queue.partitions[0].cap));
        add(
            "running applications".to_owned(),
            queue.max_parallel_apps.unwrap_or(i32::MAX.unsigned_abs()).to_string(),
        );
        return;
    }
    for partition in
        queue.partitions.iter().filter(|own| own.label.is_default() || !own.guarantee.is_zero())
    {
        add(in_partition("guarantee", partition.label.as_str()), amount(&partition.guarantee));
        add(in_partition("maximum", partition.label.as_str()), amount(&partition.cap));
    }
    if let Some(detail) = manager.detail_of_queue(&queue.path).filter(|_| queue.is_leaf) {
        add("applications".to_owned(), detail.max_apps.to_string());
        add("applications of one user".to_owned(), detail.max_apps_per_user.to_string());
        add(AM_LIMIT.to_owned(), detail.masters[0].limit.memory.to_string());
    }
}

fn add_hadoop(queue: &Value, figures: &mut Figures) {
    let children = [&queue["queues"]["queue"], &queue["childQueues"]["queue"], &queue["rootQueue"]];
    children.into_iter().flat_map(items).for_each(|child| add_hadoop(child, figures));
    let Some(path) = queue["queuePath"].as_str().or(queue["queueName"].as_str()) else { return };
    let mut add = |what: String, value: &Value| {
        let amount = value["memory"].as_i64().zip(value["vCores"].as_i64());
        let text = amount
            .map(|(memory, vcores)| shown(memory, vcores))
            .or(value.as_i64().map(|count| count.to_string()));
        figures.extend(text.map(|text| ((path.to_owned(), what), text)));
    };
    for (what, key) in [
        ("steady share", "steadyFairResources"),
        ("minimum", "minResources"),
        ("maximum", "maxResources"),
        ("running applications", "maxApps"),
        ("applications", "maxApplications"),
        ("applications of one user", "maxApplicationsPerUser"),
    ] {
        add(what.to_owned(), &queue[key]);
    }
    add(AM_LIMIT.to_owned(), &queue["AMResourceLimit"]["memory"]);
    for partition in items(&queue["capacities"]["queueCapacitiesByPartition"]) {
        let (label, guarantee) = (
            partition["partitionName"].as_str().unwrap_or_default(),
            &partition["effectiveMinResource"],
        );
        if label.is_empty() || guarantee["memory"] != 0 {
            add(in_partition("guarantee", label), guarantee);
            add(in_partition("maximum", label), &partition["effectiveMaxResource"]);
        }
    }
}

/// `scheduler` is the `schedulerInfo` of the running manager.
pub fn compare(manager: &Manager, scheduler: &Value) -> Vec<Figure> {
    let (mut heddle, mut hadoop) = (Figures::new(), Figures::new());
    manager.uncounted_queues().iter().for_each(|root| add_heddle(root, manager, &mut heddle));
    add_hadoop(scheduler, &mut hadoop);
    let mut keys = Vec::from_iter(heddle.keys().chain(hadoop.keys()).cloned());
    keys.sort();
    keys.dedup();
    let figure = |key: (String, String)| {
        let (heddle, hadoop) = (heddle.remove(&key), hadoop.remove(&key));
        Figure { differs: heddle != hadoop, queue: key.0, what: key.1, heddle, hadoop }
    };
    keys.into_iter().map(figure).collect()
}
