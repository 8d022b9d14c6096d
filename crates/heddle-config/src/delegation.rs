//! How long the manager's own delegation tokens live.

use std::time::Duration;

use crate::reader::{Reader, period};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DelegationSettings {
    /// A token expires this long after it was issued or last renewed.
    pub renew_interval: Duration,
    pub max_lifetime: Duration,
    /// A key signs new tokens for this long.
    pub key_update_interval: Duration,
    /// Expired tokens are removed this often.
    pub remove_scan_interval: Duration,
}

pub(crate) fn read(reader: &Reader) -> DelegationSettings {
    let time = |name: &str, default| {
        let millis = reader.long(&format!("yarn.resourcemanager.delegation.{name}"));
        period(millis.map_or(default, |millis| millis.value))
    };
    DelegationSettings {
        renew_interval: time("token.renew-interval", DAY),
        max_lifetime: time("token.max-lifetime", 7 * DAY),
        key_update_interval: time("key.update-interval", DAY),
        remove_scan_interval: reader.duration_or(
            "yarn.resourcemanager.delegation.token.remove-scan-interval",
            period(HOUR),
        ),
    }
}
