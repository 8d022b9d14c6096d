//! How often the keys that sign tokens are replaced.

use std::time::Duration;

use heddle_model::settings::ManagerSettings;

use crate::reader::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySettings {
    pub amrm: KeySchedule,
    pub nm: KeySchedule,
    pub container: KeySchedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySchedule {
    /// A new key is made this often.
    pub period: Duration,
    /// It is handed out for this long before it signs, so that all who are alive have it by then.
    pub notice: Duration,
}

pub(crate) fn read(reader: &Reader, manager: &ManagerSettings) -> KeySettings {
    let schedule = |kind: &str, expiry: Duration| {
        let key = format!("yarn.resourcemanager.{kind}-tokens.master-key-rolling-interval-secs");
        let (period, notice) = (reader.seconds_or(&key, 86_400), expiry * 3 / 2);
        if period <= notice * 2 && reader.is_set(&key) && !reader.is_rejected(&key) {
            let help = format!(
                "write more than {}, which is three times the expiry of those who hold the key",
                (notice * 2).as_secs()
            );
            reader.reject(
                &reader.origin(&key),
                "is too short for a new key to reach everyone",
                help,
            );
        }
        KeySchedule { period: period.max(notice * 2).max(Duration::from_secs(1)), notice }
    };
    let (masters, nodes) = (manager.master_expiry.value, manager.node_expiry.value);
    KeySettings {
        amrm: schedule("am-rm", masters),
        nm: schedule("nm", nodes),
        container: schedule("container", nodes),
    }
}
