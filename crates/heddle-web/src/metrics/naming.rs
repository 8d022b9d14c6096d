//! The names and labels that beans have as Prometheus series.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::bean::Bean;
use crate::response_body::ResponseBody;

/// Of the attributes that only the beans have, these are counters, and so are all that start with `Aggregate`.
const COUNTER_ENDINGS: [&str; 8] = [
    "NumOps",
    "UnmanagedAppsSubmitted",
    "UnmanagedAppsCompleted",
    "UnmanagedAppsFailed",
    "UnmanagedAppsKilled",
    "GcCount",
    "GcTimeMillis",
    "RpcCallSuccesses",
];

static COUNTED: LazyLock<Vec<&str>> = LazyLock::new(super::counted_attributes);

#[derive(Clone, Copy)]
pub enum Naming {
    /// As jmx_exporter has it with no rules: by domain and first key, with the other keys as labels.
    Exporter,
    /// As Hadoop's `/prom` has it: by the bean's name in snake case, with the tags as labels.
    Hadoop,
}

/// What the series of one bean share.
pub struct Family {
    pub prefix: String,
    pub labels: Vec<(String, String)>,
}

impl Naming {
    /// Returns `None` for a bean that has no series.
    pub fn family(self, bean: &Bean) -> Option<Family> {
        let ((_, first), keys) = bean.keys.split_first()?;
        if let Naming::Exporter = self {
            let prefix = format!("{}_{first}", bean.domain.replace('.', "_"));
            return Some(Family { prefix, labels: keys.to_vec() });
        }
        let (_, name) = keys.first()?;
        let tag = |(name, value): &(Cow<str>, ResponseBody)| match value {
            ResponseBody::Text(text) => {
                Some((name.strip_prefix("tag.")?.to_lowercase(), text.clone()))
            }
            _ => None,
        };
        Some(Family {
            prefix: if name.starts_with("RpcActivity") { "rpc".to_owned() } else { name.clone() },
            labels: bean.attributes.fields().filter_map(tag).collect(),
        })
    }

    /// The name and the type of the series for `PREFIX_ATTRIBUTE`.
    pub fn series(self, joined: &str) -> (String, &'static str) {
        let attribute = joined.rsplit('_').next().unwrap_or(joined);
        let is_counter = COUNTED.contains(&attribute)
            || attribute.starts_with("Aggregate")
            || COUNTER_ENDINGS.iter().any(|end| attribute.ends_with(end));
        let (name, is_counter) = match self {
            Naming::Exporter => (joined.to_owned(), is_counter),
            // Hadoop's `/prom` calls this count a gauge.
            Naming::Hadoop => (snake_case(joined), is_counter && attribute != "TotalRequests"),
        };
        (name, if is_counter { "counter" } else { "gauge" })
    }
}

/// A word starts at a capital that follows no capital, or that a small letter follows.
fn snake_case(name: &str) -> String {
    let (bytes, mut snake) = (name.as_bytes(), String::new());
    for (at, letter) in bytes.iter().enumerate() {
        let starts_word = at > 0
            && letter.is_ascii_uppercase()
            && (!bytes[at - 1].is_ascii_uppercase()
                || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
        if starts_word && !snake.ends_with('_') {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase().into());
    }
    snake
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_where_hadoop_splits_them() {
        for (joined, name, kind) in [
            ("ClusterMetrics_NumActiveNMs", "cluster_metrics_num_active_n_ms", "gauge"),
            (
                "QueueMetrics_AMResourceLimitVCores",
                "queue_metrics_am_resource_limit_v_cores",
                "gauge",
            ),
            ("QueueMetrics_running_60", "queue_metrics_running_60", "gauge"),
            ("rpc_RpcQueueTimeNumOps", "rpc_rpc_queue_time_num_ops", "counter"),
            ("rpc_TotalRequests", "rpc_total_requests", "gauge"),
        ] {
            assert_eq!(Naming::Hadoop.series(joined), (name.to_owned(), kind));
        }
    }
}
