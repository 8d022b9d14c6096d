//! Publishing to the timeline server, and links to it.

use std::time::Duration;

use heddle_model::{Scheme, Setting};

use crate::reader::Reader;
use crate::{Address, Diagnostic, addresses, java, tls};

const ENABLED: &str = "yarn.timeline-service.enabled";
const PUBLISHES: &str = "yarn.system-metrics-publisher.enabled";
const HISTORY: &str = "yarn.timeline-service.generic-application-history.enabled";
const TASKS: &str =
    "yarn.timeline-service.generic-application-history.save-non-am-container-meta-info";
const BATCH_SIZE: &str =
    "yarn.resourcemanager.system-metrics-publisher.timeline-server-v1.batch-size";
const SHORTEST_RETRY_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimelineSettings {
    pub scheme: Scheme,
    pub address: Address,
    /// Whether all containers are published, and not only those of AMs.
    pub publishes_tasks: bool,
    /// The most events in one request.
    pub batch_size: usize,
    pub retry_interval: Duration,
}

/// `None` unless the manager publishes to a server of version 1 or 1.5, which take the same calls.
pub(crate) fn read(reader: &Reader) -> Option<TimelineSettings> {
    if !reader.flag(ENABLED, false) {
        return None;
    }
    let versions = versions(reader);
    if versions.value.contains(&2) {
        let message = format!(
            "{} asks for what Heddle does not implement: nothing is published to version 2 of the \
             timeline service, and AMs are told of no collector",
            versions.origin.key
        );
        let help =
            "run a timeline server of version 1.5, and add 1.5 to yarn.timeline-service.versions";
        reader.report(
            Diagnostic::warning(message).at(versions.origin.place).help(help).unsupported(),
        );
    }
    if !versions.value.contains(&1) || !reader.flag(PUBLISHES, false) {
        return None;
    }
    let retry_interval = reader.millis("yarn.timeline-service.client.retry-interval-ms");
    Some(TimelineSettings {
        scheme: tls::scheme(reader),
        address: web_address(reader),
        publishes_tasks: reader.flag(TASKS, true),
        batch_size: reader.count(BATCH_SIZE).map_or(1000, |set| set.value.max(1) as usize),
        retry_interval: retry_interval
            .map_or(Duration::from_secs(1), |set| set.value.max(SHORTEST_RETRY_INTERVAL)),
    })
}

pub(crate) fn history_server(reader: &Reader) -> Option<Address> {
    reader.flag(HISTORY, false).then(|| web_address(reader))
}

fn web_address(reader: &Reader) -> Address {
    let (key, port) = match tls::scheme(reader) {
        Scheme::Http => ("yarn.timeline-service.webapp.address", 8188),
        Scheme::Https => ("yarn.timeline-service.webapp.https.address", 8190),
    };
    let address = addresses::address(reader, key, "yarn.timeline-service.hostname", port);
    address.map_or(Address { host: "0.0.0.0".to_owned(), port }, |set| set.value)
}

/// The whole part of each version that the cluster runs.
fn versions(reader: &Reader) -> Setting<Vec<i32>> {
    let several = "yarn.timeline-service.versions";
    let key = if reader.is_set(several) { several } else { "yarn.timeline-service.version" };
    let parse = |text: &str| text.split(',').map(|one| Some(java::float(one)? as i32)).collect();
    reader.parsed(key, "a version such as 1.5", parse).unwrap_or(Setting::unset(key, vec![1]))
}
