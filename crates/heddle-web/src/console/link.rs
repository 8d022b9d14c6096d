//! The console's own addresses.

use heddle_model::{AppId, QueuePath};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub fn app(id: AppId) -> String {
    format!("/cluster/app/{id}")
}

pub fn queue(path: &QueuePath) -> String {
    format!("/cluster/queue/{}", utf8_percent_encode(path.as_str(), SEGMENT))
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
