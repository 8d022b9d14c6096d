//! What preemption cost and achieved, from the list of a run's tasks.

use std::fmt;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::workloads::{END, STARVED_AT, VICTIM_APP, VICTIM_MEMORY, Workload};

#[derive(Deserialize)]
struct Task {
    app: String,
    memory: i64,
    started_s: u64,
    preempted_s: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Figures {
    killed: usize,
    /// The cluster was full and no task ends by itself, so all that starved applications hold was
    /// freed by kills. These are the other kills.
    vain: usize,
    /// Memory times age, in GiB-seconds.
    work_lost: u64,
    /// Seconds from submission until the last starved container started, or how many did start.
    share: Result<u64, (usize, usize)>,
}

impl Figures {
    pub const HEADER: &str = "Killed | In vain | Work lost, GiB·s | Time to the share";

    pub fn of(tasks: &Value, workload: &Workload) -> Result<Figures> {
        let tasks = Vec::<Task>::deserialize(tasks)?;
        let lost = |task: &Task| Some((task.preempted_s? - task.started_s) * task.memory as u64);
        let losses: Vec<u64> = tasks.iter().filter_map(lost).collect();
        let is_served = |task: &&Task| task.app != VICTIM_APP && task.preempted_s.is_none();
        let served: Vec<&Task> = tasks.iter().filter(is_served).collect();
        let needed = served.iter().map(|task| task.memory / VICTIM_MEMORY).sum::<i64>() as usize;
        let wanted = workload.starved.iter().map(|(_, count, _)| count).sum();
        let last = served.iter().map(|task| task.started_s - STARVED_AT).max();
        Ok(Figures {
            killed: losses.len(),
            vain: losses.len().saturating_sub(needed),
            work_lost: losses.iter().sum::<u64>() / 1024,
            share: last.filter(|_| served.len() == wanted).ok_or((served.len(), wanted)),
        })
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} | {} | {} | ", self.killed, self.vain, self.work_lost)?;
        match self.share {
            Ok(seconds) => write!(f, "{seconds} s"),
            Err((got, wanted)) => write!(f, "over {} s ({got} of {wanted})", END - STARVED_AT),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kills_beyond_what_the_starved_hold_are_vain() {
        let victim = json!({"app": "hog", "memory": 1024, "started_s": 10, "preempted_s": 50});
        let served = json!({"app": "etl", "memory": 2048, "started_s": 52, "preempted_s": null});
        let tasks = json!([victim, victim, victim, served]);
        let figures = |starved| Figures::of(&tasks, &Workload { name: "", starved }).unwrap();
        let expected = Figures { killed: 3, vain: 1, work_lost: 120, share: Ok(22) };
        assert_eq!(figures(&[("etl", 1, 2048)]), expected);
        assert_eq!(figures(&[("etl", 2, 2048)]).share, Err((1, 2)));
    }
}
