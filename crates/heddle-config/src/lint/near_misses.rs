//! Keys that nothing has read, and that are one character from a key that loading has asked for.

use heddle_model::settings::CAPACITY_PREFIX;

use super::site_keys::{MOST_COMPARED, UNKNOWN};
use super::vocabulary;
use crate::reader::Reader;
use crate::spelling::fewest_edits;

/// Real keys differ by one character too: in a number, in `http` and `https`, or in `pmem` and `vmem`.
fn stem(key: &str) -> String {
    key.replace("https", "http").replace("vmem", "pmem").replace(char::is_numeric, "")
}

/// This comes last, once everything has been read.
pub(crate) fn check(reader: &Reader) {
    let asked = reader.keys_asked();
    let unset = Vec::from_iter(
        asked.iter().map(String::as_str).filter(|key| reader.properties.get(key).is_none()),
    );
    let keys = reader.properties.iter().map(|(key, _)| key);
    let unread = keys.filter(|key| !key.starts_with(CAPACITY_PREFIX) && !asked.contains(*key));
    for key in unread.take(MOST_COMPARED) {
        if let Some(right) = fewest_edits(key, unset.iter().copied().take(MOST_COMPARED), 1)
            && stem(key) != stem(right)
            && !vocabulary::is_site_key(key)
            && !reader.has_finding_on(key)
        {
            let problem = format!("is ignored, as {UNKNOWN}, and {right} stays unset");
            reader.warn(&reader.origin(key), problem, format!("did you mean {right}?"));
        }
    }
}
