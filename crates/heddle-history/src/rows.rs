//! The rows of listings. Their JSON is a promise to scripts.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{AppReport, ResourceTypes};
use serde::{Deserialize, Serialize};

use crate::{Amounts, AppFacts};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppRow {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub app_type: String,
    pub user: String,
    pub queue: String,
    pub placed_by: Option<String>,
    pub priority: i32,
    pub state: String,
    pub final_status: String,
    /// This and the next two are `None` if the caller may not view the application.
    pub progress: Option<f32>,
    pub containers: Option<u64>,
    pub allocated: Option<Amounts>,
    pub submitted: u64,
    pub finished: Option<u64>,
    pub tracking_url: Option<String>,
    pub diagnostics: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageRow {
    pub key: String,
    /// Those that were there at any time of the period.
    pub applications: i64,
    pub memory_mib_s: i64,
    pub vcore_s: i64,
    /// The resource-seconds of each other type.
    pub others_s: BTreeMap<String, i64>,
    /// Of the applications whose first AM started in the period.
    pub mean_start_wait_s: Option<f64>,
    /// The time for which applications had a request that was not met, summed over them.
    pub waited_s: i64,
    pub preempted: i64,
    pub work_lost_mib_s: i64,
}

impl AppRow {
    pub fn of_report(report: AppReport, types: &ResourceTypes) -> AppRow {
        let is_known = report.is_usage_known();
        AppRow {
            id: report.id.to_string(),
            name: report.name,
            app_type: report.app_type,
            user: report.user.to_string(),
            queue: report.queue.to_string(),
            placed_by: report.placed_by,
            priority: report.priority,
            state: report.state.to_string(),
            final_status: report.final_status.to_string(),
            progress: report.attempt.map(|_| report.progress),
            containers: is_known.then_some(report.usage.containers),
            allocated: is_known.then(|| Amounts::new(&report.usage.allocated, types)),
            submitted: report.submitted.0,
            finished: report.finished.map(|time| time.0),
            tracking_url: report
                .master
                .map(|master| master.tracking_url)
                .filter(|url| !url.is_empty()),
            diagnostics: report.diagnostics,
        }
    }

    pub(crate) fn of_facts(id: String, facts: AppFacts, may_view: bool) -> AppRow {
        AppRow {
            id,
            progress: (may_view && facts.state == "FINISHED").then_some(1.0),
            containers: Some(0),
            allocated: Some(Amounts::default()),
            submitted: facts.submitted.cast_unsigned(),
            finished: facts.finished.map(i64::cast_unsigned),
            tracking_url: facts.tracking_url.filter(|_| may_view),
            diagnostics: if may_view { facts.diagnostics } else { String::new() },
            name: facts.name,
            app_type: facts.app_type,
            user: facts.user,
            queue: facts.queue,
            placed_by: facts.placed_by,
            priority: facts.priority,
            state: facts.state,
            final_status: facts.final_status,
        }
    }
}

impl UsageRow {
    /// The resource types other than memory and vcores that any of `rows` has.
    pub fn other_types(rows: &[UsageRow]) -> BTreeSet<&str> {
        rows.iter().flat_map(|row| row.others_s.keys()).map(String::as_str).collect()
    }

    /// Of memory in GiB, of vcores, and of the other types.
    pub fn hours(&self, others: &BTreeSet<&str>) -> Vec<f64> {
        let others =
            others.iter().map(|name| self.others_s.get(*name).copied().unwrap_or(0) as f64);
        let all =
            [self.memory_mib_s as f64 / 1024.0, self.vcore_s as f64].into_iter().chain(others);
        all.map(|seconds| seconds / 3600.0).collect()
    }

    pub fn lost_gib_hours(&self) -> f64 {
        self.work_lost_mib_s as f64 / 1024.0 / 3600.0
    }
}
