//! The monitor's policy that refreshes the queues when `capacity-scheduler.xml` changes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_model::settings::MONITOR_POLICIES;

use crate::capacity::{AUTO_REFRESH_POLICY, monitor_policies};
use crate::properties::CAPACITY_FILE;
use crate::reader::Reader;
use crate::{FileVersion, java, manager};

const INTERVAL: &str = "yarn.scheduler.capacity.queue.auto.refresh.monitoring-interval";

/// The file that the policy watches, as it was at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuesFile {
    pub path: PathBuf,
    /// `None` if the file is absent.
    pub version: Option<FileVersion>,
}

impl QueuesFile {
    pub fn in_dir(dir: &Path) -> QueuesFile {
        let path = dir.join(CAPACITY_FILE);
        QueuesFile { version: path.metadata().ok().as_ref().map(FileVersion::of), path }
    }
}

/// How soon a change of the file is in force, if the policy runs.
pub(crate) fn read(reader: &Reader) -> Option<Duration> {
    if manager::is_fair(reader) {
        let list = reader.text(MONITOR_POLICIES)?;
        if java::list(&list.value).iter().any(|class| class.ends_with(AUTO_REFRESH_POLICY)) {
            let problem = "has a policy that refreshes only the Capacity Scheduler's queues";
            reader.warn(&list.origin, problem, "remove it; the allocation file is always watched");
        }
        return None;
    }
    let runs = monitor_policies(reader).iter().any(|policy| policy == AUTO_REFRESH_POLICY);
    runs.then(|| reader.millis(INTERVAL).map_or(Duration::from_secs(5), |set| set.value))
}
