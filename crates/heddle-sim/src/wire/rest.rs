//! The figures of queues that only the REST API shows.

use std::net::SocketAddr;

use serde_json::Value;

use super::MANAGER_TIMEOUT;
use crate::play::Unseen;

const LARGEST_REPLY: u64 = 512 << 20;

/// `/ws/v1/cluster/scheduler`, or why the manager does not serve it.
pub fn scheduler(web: SocketAddr) -> Result<Value, Unseen> {
    let url = format!("http://{web}/ws/v1/cluster/scheduler");
    let request = ureq::get(&url).header("Accept", "application/json");
    let config =
        request.config().proxy(None).max_redirects(0).timeout_global(Some(MANAGER_TIMEOUT));
    let unavailable = |why| Unseen::RequestFailed { url: url.clone(), why };
    let body = (config.build().call())
        .and_then(|mut reply| reply.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec())
        .map_err(|error| unavailable(error.to_string()))?;
    serde_json::from_slice(&body).map_err(|error| unavailable(error.to_string()))
}

/// The memory of the first of `fields` that the queue has. The two schedulers nest their queues
/// differently, so every object is looked at.
pub fn memory(scheduler: &Value, queue: &str, fields: &'static [&str]) -> Result<i64, Unseen> {
    let mut values = vec![scheduler];
    while let Some(value) = values.pop() {
        if value.get("queuePath").or(value.get("queueName")).is_some_and(|name| name == queue)
            && let Some(memory) = fields.iter().find_map(|field| value[field]["memory"].as_i64())
        {
            return Ok(memory);
        }
        match value {
            Value::Object(object) => values.extend(object.values()),
            Value::Array(array) => values.extend(array),
            _ => {}
        }
    }
    Err(Unseen::NotShown { fields, queue: queue.to_owned() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_queue_is_found_by_its_path_under_either_scheduler() {
        let leaf = |path: &str, memory: i64| json!({"queueName": "x", "queuePath": path, "maximumAllocation": {"memory": memory}});
        let capacity = json!({"queues": {"queue": [leaf("root.a.x", 1), leaf("root.b.x", 2)]}});
        assert_eq!(memory(&capacity, "root.a.x", &["maximumAllocation"]), Ok(1));
        assert!(memory(&capacity, "root.a.x", &["fairResources"]).is_err());
        let fair = json!({"childQueues": {"queue": {"queueName": "root.a", "fairResources": {"memory": 3}}}});
        assert_eq!(memory(&fair, "root.a", &["fairResources"]), Ok(3));
    }
}
