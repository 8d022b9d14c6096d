//! The console's own addresses.

use std::fmt::Display;

use heddle_model::{ContainerId, Label, QueuePath};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const NODE: &AsciiSet = &SEGMENT.remove(b':');

pub fn app(id: impl Display) -> String {
    format!("/cluster/app/{id}")
}

pub fn queue(path: &QueuePath) -> String {
    format!("/cluster/queue/{}", utf8_percent_encode(path.as_str(), SEGMENT))
}

pub fn queue_in(path: &QueuePath, partition: &Label) -> String {
    with(&queue(path), &[("partition", partition.as_str())])
}

pub fn container(id: ContainerId) -> String {
    format!("/cluster/container/{id}")
}

pub fn node(id: impl Display) -> String {
    format!("/cluster/node/{}", utf8_percent_encode(&id.to_string(), NODE))
}

pub fn user(name: &str) -> String {
    format!("/cluster/user/{}", utf8_percent_encode(name, SEGMENT))
}

pub fn queue_settings(path: &QueuePath) -> String {
    format!("/cluster/pool/{}", utf8_percent_encode(path.as_str(), SEGMENT))
}

/// Empty values are left out.
pub fn with(path: &str, query: &[(&str, &str)]) -> String {
    let pairs = query.iter().filter(|(_, value)| !value.is_empty());
    match &*form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}
