//! The bounds of the history.

use std::time::Duration;

use crate::reader::Reader;
use crate::when;

const USUAL_AGE: Duration = Duration::from_secs(400 * 86_400);
const USUAL_BYTES: u64 = 10 << 30;
const LEAST_AGE: Duration = Duration::from_secs(3600);
const LEAST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistorySettings {
    pub age: Duration,
    pub bytes: u64,
}

/// As in Hadoop, `10g` and `10 GB` are both 10 GiB. A bare number could be of any unit.
fn bytes(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic())?);
    let power = ["k", "m", "g", "t"]
        .iter()
        .position(|own| *own == unit.trim_end_matches('b').trim_end_matches('i'))?;
    Some((number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32 + 1)) as u64)
}

/// `None` if no history is kept.
pub(crate) fn read(reader: &Reader) -> Option<HistorySettings> {
    let age = |text: &str| when::length(text).ok().filter(|age| *age >= LEAST_AGE);
    let age = reader.parsed("heddle.history.max-age", "a time of at least 1h, such as 400d", age);
    let size = |text: &str| bytes(text).filter(|bytes| *bytes >= LEAST_BYTES);
    let size =
        reader.parsed("heddle.history.max-size", "a size of at least 1MiB, such as 10GiB", size);
    reader.flag("heddle.history.enabled", true).then(|| HistorySettings {
        age: age.map_or(USUAL_AGE, |set| set.value),
        bytes: size.map_or(USUAL_BYTES, |set| set.value),
    })
}
