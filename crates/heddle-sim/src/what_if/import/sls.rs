//! The input of Hadoop's Scheduler Load Simulator.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_config::Diagnostic;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::json::{self, Whole};
use super::{Import, LONGEST, Source, app, size, timed_tasks};
use crate::scenario::{MOST_TASKS, TaskGroup};

/// The simulator's defaults, for AMs and tasks alike.
const MEMORY: i64 = 1024;
const MAP_PRIORITY: i32 = 20;
/// Each is a request of its own, which its AM looks at in every heartbeat.
const MOST_KINDS_OF_TASK: usize = 10_000;

/// A job, or the size of the cluster.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "num.nodes")]
    nodes: Option<Whole>,
    #[serde(rename = "job.id")]
    id: Option<String>,
    #[serde(rename = "job.start.ms")]
    start: Option<Whole>,
    #[serde(rename = "job.user")]
    user: Option<String>,
    #[serde(rename = "job.queue.name")]
    queue: Option<String>,
    #[serde(rename = "job.label.expression")]
    label: Option<String>,
    #[serde(rename = "job.count", default)]
    copies: Whole,
    #[serde(rename = "am.memory-mb", alias = "am.memory", default)]
    memory: Whole,
    #[serde(rename = "am.vcores", default)]
    vcores: Whole,
    #[serde(rename = "job.tasks")]
    tasks: Option<Vec<Task>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Task {
    #[serde(default)]
    count: Whole,
    #[serde(rename = "container.host")]
    host: Option<String>,
    #[serde(rename = "container.duration.ms", alias = "duration.ms")]
    duration: Option<Whole>,
    #[serde(rename = "container.start.ms")]
    start: Option<Whole>,
    #[serde(rename = "container.end.ms")]
    end: Option<Whole>,
    #[serde(rename = "container.request.delay", default)]
    delay: Whole,
    #[serde(rename = "container.priority")]
    priority: Option<Whole>,
    #[serde(rename = "container.type", default)]
    kind: String,
    #[serde(rename = "container.memory-mb", alias = "container.memory", default)]
    memory: Whole,
    #[serde(rename = "container.vcores", default)]
    vcores: Whole,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

impl Task {
    fn time(&self) -> Option<Duration> {
        let span = || Some(Whole(self.end?.0.checked_sub(self.start?.0)?));
        self.duration
            .or_else(span)?
            .known()
            .map(Duration::from_millis)
            .filter(|time| *time <= LONGEST)
    }
}

/// Makes a group for each kind of task, the maps first. `room` is how many more tasks the workload
/// may have.
fn groups(tasks: &[Task], room: &mut u64) -> Result<Vec<TaskGroup>, &'static str> {
    let mut kinds: BTreeMap<_, Vec<Duration>> = BTreeMap::new();
    for task in tasks {
        let time = task.time().ok_or("has a task with no container.duration.ms, and no container.end.ms after its container.start.ms")?;
        let count = task.count.known().unwrap_or(1);
        *room = room.checked_sub(count).ok_or("takes the trace past the limit of tasks")?;
        let kind = (
            task.kind.trim().eq_ignore_ascii_case("reduce"),
            task.priority.and_then(|priority| priority.0.try_into().ok()).unwrap_or(MAP_PRIORITY),
            (task.memory.amount().unwrap_or(MEMORY), task.vcores.amount().unwrap_or(1)),
            Duration::from_millis(task.delay.known().unwrap_or(0)).min(LONGEST),
        );
        kinds.entry(kind).or_default().extend(std::iter::repeat_n(time, count as usize));
    }
    if kinds.len() > MOST_KINDS_OF_TASK {
        return Err("has too many different sizes, priorities and delays");
    }
    let maps = kinds.keys().filter(|(is_reduce, ..)| !is_reduce).count();
    let groups =
        kinds.into_iter().map(|((is_reduce, priority, (memory, vcores), after), times)| {
            let follows = if is_reduce { maps } else { 0 };
            TaskGroup { priority, after, ..timed_tasks(size(memory, vcores), times, follows) }
        });
    Ok(groups.collect())
}

pub fn read(source: &Source) -> Result<Import, Diagnostic> {
    let (mut import, mut room) = (Import::default(), MOST_TASKS);
    let (mut hosts, mut unused) = (BTreeSet::new(), BTreeSet::new());
    for (number, entry) in (1..).zip(json::objects::<Entry>(source)?) {
        let entry = entry?;
        if let Some(count) = entry.nodes {
            import.cluster.count = count.amount().map(|count| count as usize);
            continue;
        }
        let name = entry.id.unwrap_or_else(|| format!("object {number}"));
        let wrong = |problem: &str| source.error(format!("cannot be played: {name} {problem}"));
        let start = entry.start.and_then(|start| u64::try_from(start.0).ok());
        let at = Duration::from_millis(start.ok_or_else(|| wrong("has no job.start.ms"))?);
        let tasks = entry.tasks.ok_or_else(|| wrong("has no job.tasks"))?;
        let master =
            size(entry.memory.amount().unwrap_or(MEMORY), entry.vcores.amount().unwrap_or(1));
        let [user, queue] =
            [&entry.user, &entry.queue].map(|name| name.as_deref().unwrap_or("default"));
        let mut job = app(name.clone(), at, user, queue, Some(master));
        job.tasks = groups(&tasks, &mut room).map_err(wrong)?;
        job.copies = entry.copies.amount().unwrap_or(1) as usize;
        job.label = entry.label.filter(|label| !label.is_empty()).map(Into::into);
        import.apps.push(job);
        unused.extend(entry.others.into_keys());
        for task in tasks {
            hosts.extend(task.host);
            unused.extend(task.others.into_keys());
        }
    }
    import.cluster.count = import.cluster.count.or(Some(hosts.len()).filter(|count| *count > 0));
    import.assumptions.push(format!(
        "A job asks for all its maps at once, and for its reduces when those are done. They run on any node. A container with no size asks for {MEMORY} MiB and 1 vcore."
    ));
    if !unused.is_empty() {
        let keys: Vec<String> = unused.into_iter().take(20).collect();
        import.assumptions.push(format!("These keys are not used: {}.", keys.join(", ")));
    }
    Ok(import)
}
