//! Rumen: MapReduce job histories, with the times of every attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_config::Diagnostic;
use serde::Deserialize;

use super::json::{self, Whole};
use super::{Import, LONGEST, Source, app, size, timed_tasks};
use crate::scenario::Size;
use crate::what_if::counted;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    #[serde(rename = "jobID")]
    id: String,
    user: Option<String>,
    queue: Option<String>,
    submit_time: Whole,
    map_tasks: Option<Vec<Task>>,
    reduce_tasks: Option<Vec<Task>>,
    job_properties: Option<BTreeMap<String, serde_json::Value>>,
}

#[derive(Deserialize)]
struct Task {
    attempts: Option<Vec<Option<Attempt>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    start_time: Whole,
    finish_time: Whole,
    host_name: Option<String>,
}

impl Job {
    /// The size that the two keys after `prefix` give, or else MapReduce's default.
    fn size(&self, prefix: &str, keys: [&str; 2], usual_memory: i64) -> Size {
        let [memory, vcores] = keys.map(|key| {
            let value = self.job_properties.as_ref()?.get(&format!("{prefix}.{key}"))?;
            Whole::deserialize(value).ok()?.amount()
        });
        size(memory.unwrap_or(usual_memory), vcores.unwrap_or(1))
    }
}

pub fn read(source: &Source) -> Result<Import, Diagnostic> {
    let (mut import, mut hosts) = (Import::default(), BTreeSet::new());
    let (mut untimed_jobs, mut untimed_attempts) = (0, 0);
    for job in json::objects::<Job>(source)? {
        let job = job?;
        let Ok(at) = u64::try_from(job.submit_time.0).map(Duration::from_millis) else {
            untimed_jobs += 1;
            continue;
        };
        let master = job.size("yarn.app.mapreduce.am.resource", ["mb", "cpu-vcores"], 1536);
        let (user, queue) = (job.user.as_deref(), job.queue.as_deref());
        let mut spec = app(
            job.id.clone(),
            at,
            user.unwrap_or("default"),
            queue.unwrap_or("default"),
            Some(master),
        );
        for (prefix, tasks) in
            [("mapreduce.map", &job.map_tasks), ("mapreduce.reduce", &job.reduce_tasks)]
        {
            let mut durations = Vec::new();
            for attempt in
                tasks.iter().flatten().flat_map(|task| task.attempts.iter().flatten().flatten())
            {
                let times =
                    attempt.finish_time.known().zip(u64::try_from(attempt.start_time.0).ok());
                let time = times.and_then(|(end, start)| end.checked_sub(start));
                match time.map(Duration::from_millis).filter(|time| *time <= LONGEST) {
                    Some(time) => durations.push(time),
                    None => untimed_attempts += 1,
                }
                hosts.extend(attempt.host_name.clone());
            }
            let size = job.size(prefix, ["memory.mb", "cpu.vcores"], 1024);
            spec.tasks.push(timed_tasks(size, durations, spec.tasks.len()));
        }
        import.apps.push(spec);
    }
    import.cluster.count = Some(hosts.len()).filter(|count| *count > 0);
    import.assumptions.extend([
        "Every attempt, failed ones too, is a task that takes as long as it did, on any node. A job asks for all its maps at once, and for its reduces when those are done.",
        "Sizes are from each job's properties, or else MapReduce's defaults. Priorities are not played.",
    ].map(str::to_owned));
    for (count, what) in [(untimed_jobs, "job"), (untimed_attempts, "attempt")] {
        if count > 0 {
            import
                .assumptions
                .push(format!("Left out for want of times: {}.", counted(count, what)));
        }
    }
    Ok(import)
}
