//! A saved `/ws/v1/cluster/apps` reply. It has each application's times and totals, but no container.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_config::{Diagnostic, when};
use heddle_model::{AppId, Resources, Timestamp};
use serde::Deserialize;

use super::cluster::Cluster;
use super::json::{self, Whole};
use super::shape::{self, Work};
use super::{Import, LONGEST, Source, USUAL_TASK_TIME, app, size};
use crate::scenario::AppSpec;
use crate::what_if::recorded::{History, Record};
use crate::what_if::setup::Basis;
use crate::what_if::{Nodes, Options, counted};

pub const APPS_FILE: &str = "apps.json";
pub const NODES_FILE: &str = "nodes.json";
/// The types whose containers live as long as the application.
const HOLDERS: [&str; 3] = ["SPARK", "APACHE FLINK", "YARN-SERVICE"];

#[derive(Deserialize)]
struct Reply {
    apps: Option<Listing>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    app: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    user: String,
    queue: String,
    started_time: Whole,
    finished_time: Whole,
    memory_seconds: Whole,
    vcore_seconds: Whole,
    launch_time: Option<Whole>,
    priority: Option<Whole>,
    app_node_label_expression: Option<String>,
    resource_info: Option<Partitions>,
    #[serde(default)]
    name: String,
    #[serde(default)]
    application_type: String,
    #[serde(default)]
    elapsed_time: Whole,
    #[serde(default)]
    unmanaged_application: bool,
    #[serde(default)]
    preempted_memory_seconds: Whole,
    #[serde(default)]
    preempted_vcore_seconds: Whole,
    #[serde(default, rename = "numNonAMContainerPreempted")]
    preempted_tasks: Whole,
    #[serde(default, rename = "numAMContainerPreempted")]
    preempted_masters: Whole,
}

#[derive(Deserialize)]
struct Partitions {
    #[serde(default, rename = "resourceUsagesByPartition")]
    all: Vec<Partition>,
}

#[derive(Deserialize)]
struct Partition {
    #[serde(rename = "amUsed")]
    master: Option<Memory>,
}

#[derive(Deserialize)]
struct Memory {
    memory: Whole,
}

impl Listed {
    fn submitted(&self) -> u64 {
        self.started_time.known().unwrap_or(0)
    }

    /// When the application was launched, or `None` if the reply does not say.
    fn launched(&self) -> Option<u64> {
        self.launch_time?.known().map(|time| time.clamp(self.submitted(), self.end()))
    }

    /// When the application ended, or else the time of the capture.
    fn end(&self) -> u64 {
        let running = || self.submitted() + self.elapsed_time.known().unwrap_or(0);
        self.finished_time.known().unwrap_or_else(running).max(self.submitted())
    }

    /// The MiB of its AM, which only the Capacity Scheduler shows, and only while it runs.
    fn master_memory(&self) -> Option<i64> {
        self.resource_info
            .as_ref()?
            .all
            .iter()
            .find_map(|part| part.master.as_ref()?.memory.amount())
    }
}

/// From when a history is whole, if the manager has forgotten its older part. It forgets the
/// applications that ended first, so before the earliest of the rest there are only long ones.
fn whole_from(apps: &[Listed]) -> Option<u64> {
    let mut issued: BTreeMap<u64, u64> = BTreeMap::new();
    for id in apps.iter().filter_map(|app| app.id.parse::<AppId>().ok()) {
        let highest = issued.entry(id.cluster).or_default();
        *highest = u64::from(id.number).max(*highest);
    }
    // Some ids are given out and never used.
    let has_forgotten = (apps.len() as u64) * 10 < issued.values().sum::<u64>() * 9;
    let ended = apps.iter().filter(|app| app.finished_time.known().is_some());
    ended.min_by_key(|app| app.end()).map(Listed::submitted).filter(|_| has_forgotten)
}

struct Reader<'a> {
    basis: &'a Basis,
    options: &'a Options,
    from: u64,
    /// By type, the sizes of the AMs that the capture shows, sorted.
    masters: BTreeMap<&'a str, Vec<i64>>,
}

impl Reader<'_> {
    fn master_memory(&self, listed: &Listed) -> i64 {
        let alike = self.masters.get(&*listed.application_type).map(|all| all[all.len() / 2]);
        let usual = match &*listed.application_type.to_uppercase() {
            "MAPREDUCE" => 1536,
            "SPARK" => 1408,
            _ => 1024,
        };
        let given = self.options.am_memory.map(i64::from);
        given.or(listed.master_memory()).or(alike).unwrap_or(usual)
    }

    fn app(&self, listed: &Listed) -> (AppSpec, Record) {
        let (basis, end) = (self.basis, listed.end());
        let (at, launched) = (listed.submitted().max(self.from), listed.launched());
        let ran_from = launched.unwrap_or(listed.submitted());
        let millis = end.saturating_sub(ran_from.max(at));
        // Of one that ran before the history is whole, only the rest is played.
        let part = if ran_from < at { millis as f64 / (end - ran_from).max(1) as f64 } else { 1.0 };
        let amount = |total: Whole| total.0.max(0) as f64 * part;
        let seconds = Duration::from_millis(millis).min(LONGEST).as_secs_f64();

        let held = [listed.memory_seconds, listed.vcore_seconds].map(amount);
        let lost = [listed.preempted_memory_seconds, listed.preempted_vcore_seconds].map(amount);
        let keeps = HOLDERS.contains(&&*listed.application_type.to_uppercase());
        // A task that is preempted is done again, where a long-lived container is only replaced.
        let [memory_seconds, vcore_seconds] =
            [0, 1].map(|i| held[i] - if keeps { 0.0 } else { lost[i] });
        let mut work = Work { memory_seconds, vcore_seconds, seconds };
        let master = (!listed.unmanaged_application).then(|| {
            let mean = (held[0] / seconds.max(1.0)) as i64 / basis.memory_increment
                * basis.memory_increment;
            let memory = self.master_memory(listed).min(mean.max(basis.least_memory));
            let steps = (memory as f64 / basis.memory_increment as f64).ceil();
            work.memory_seconds -=
                (steps * basis.memory_increment as f64).max(basis.least_memory as f64) * seconds;
            work.vcore_seconds -= seconds;
            size(memory, 1)
        });

        let name = if listed.name.is_empty() { &listed.id } else { &listed.name };
        let mut spec =
            app(name.clone(), Duration::from_millis(at), &listed.user, &listed.queue, master);
        let task_time = (!keeps).then(|| self.options.task_time.unwrap_or(USUAL_TASK_TIME));
        spec.tasks = shape::groups(&work, task_time, self.options.demand.unwrap_or(1.0), basis);
        spec.priority = listed.priority.and_then(|priority| priority.0.try_into().ok());
        spec.label =
            listed.app_node_label_expression.as_deref().filter(|l| !l.is_empty()).map(Into::into);
        let is_from_start = at == listed.submitted();
        let record = Record {
            queue: listed.queue.clone(),
            start_wait: launched
                .filter(|_| is_from_start)
                .map(|time| Duration::from_millis(time - at)),
            task_waits: Vec::new(),
            elapsed: Duration::from_millis(end.saturating_sub(at)).min(LONGEST),
            is_whole: is_from_start && listed.finished_time.known().is_some(),
            resource_seconds: Resources::new(held[0] as i64, held[1] as i64),
            preempted: [listed.preempted_tasks, listed.preempted_masters]
                .map(Whole::known)
                .iter()
                .flatten()
                .sum(),
            work_lost: lost[0] as u64,
        };
        (spec, record)
    }
}

fn cluster(source: &Source, options: &Options) -> Result<Cluster, Diagnostic> {
    let beside = source.file.with_file_name(NODES_FILE);
    match &options.nodes {
        Some(Nodes::Reply(file)) => Cluster::read(file),
        _ if beside.exists() => Cluster::read(&beside),
        Some(Nodes::Count(_)) | None => Ok(Cluster::default()),
    }
}

pub fn read(source: &Source, basis: &Basis, options: &Options) -> Result<Import, Diagnostic> {
    // Replies that were saved one after another may overlap, and the later knows more.
    let mut by_id = BTreeMap::new();
    for reply in json::objects::<Reply>(source)? {
        by_id.extend(
            reply?.apps.into_iter().flat_map(|all| all.app).map(|app| (app.id.clone(), app)),
        );
    }
    let mut apps: Vec<Listed> = by_id.into_values().collect();
    apps.sort_by_key(Listed::submitted);
    let (listed, from) = (apps.len(), whole_from(&apps).unwrap_or(0));
    apps.retain(|app| app.started_time.known().is_some() && app.memory_seconds.known().is_some());
    if apps.is_empty() {
        let help = "capture a manager that has run some, as a user who may view them: add ?user.name=USER to its URL";
        return Err(source.error("has no application that has used a container").help(help));
    }
    let mut reader = Reader { basis, options, from, masters: BTreeMap::new() };
    for app in &apps {
        if let Some(memory) = app.master_memory() {
            reader.masters.entry(&app.application_type).or_default().push(memory);
        }
    }
    reader.masters.values_mut().for_each(|sizes| sizes.sort_unstable());
    let (specs, records) = apps.iter().map(|app| reader.app(app)).unzip();
    let cluster = cluster(source, options)?;
    let sizes: Vec<_> = cluster.nodes.iter().map(|n| Resources::new(n.memory, n.vcores)).collect();
    let history = Some(History { cluster: sizes.iter().sum(), apps: records });
    let assumptions = assumptions(&apps, listed, from, options);
    let first = apps.iter().map(|app| app.submitted().max(from)).min().unwrap_or(0);
    let starts = Some(when::to_jiff(Timestamp(first)).to_string());
    Ok(Import { apps: specs, cluster, history, starts, assumptions })
}

fn assumptions(apps: &[Listed], listed: usize, from: u64, options: &Options) -> Vec<String> {
    let mut all = vec![
        match options.demand {
            Some(demand) if demand != 1.0 => format!("Each application would take {demand} times what it held on average, and end that much sooner."),
            _ => "Each application wants what it held on average, and runs at least as long as it did. One that was held back wanted more, which a capture cannot show (--demand).".to_owned(),
        },
        format!(
            "Containers are sized by the application's memory for each vcore, and run on any node. Those of Spark, Flink and services last to the end; the others run tasks of about {} (--task-time). Other resources, such as GPUs, are not played.",
            humantime::format_duration(options.task_time.unwrap_or(USUAL_TASK_TIME)),
        ),
    ];
    if options.am_memory.is_none() {
        all.push("An AM is as large as the running ones of its type, or else as its framework's default (--am-memory).".to_owned());
    }
    if options.queues.is_empty() {
        all.push("Each application names the queue that it ended in. With --queues default, the placement rules choose.".to_owned());
    }
    let count = |test: &dyn Fn(&Listed) -> bool| apps.iter().filter(|app| test(app)).count();
    let cases = [
        (listed - apps.len(), "Left out, as they had used no container"),
        (
            count(&|app| app.finished_time.known().is_none()),
            "Still running, and played as far as they had come",
        ),
        (
            count(&|app| app.submitted() < from),
            "Older than the part of the history that is whole, and played from there",
        ),
        (
            count(&|app| app.launched().is_none()),
            "With no time of launch, and taken to have started at once",
        ),
    ];
    let cases = cases.into_iter().filter(|(count, _)| *count > 0);
    all.extend(cases.map(|(count, what)| format!("{what}: {}.", counted(count, "application"))));
    all
}
