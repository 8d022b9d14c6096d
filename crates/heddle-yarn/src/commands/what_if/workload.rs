//! The arguments that say what is played, which `what-if`, `tune` and `convert` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::value_parser;
use heddle_config::Properties;
use heddle_history::demand::Demand;
use heddle_server::Question;
use heddle_sim::what_if::{Nodes, Options, Work};
use indicatif::ProgressBar;

use crate::cluster::ClusterArgs;
use crate::period;

#[derive(clap::Args)]
pub struct WorkloadArgs {
    /// The workload to simulate: a scenario file, a directory from `heddle capture`, a saved
    /// /ws/v1/cluster/apps reply, or a Rumen, SLS or SWIM trace
    workload: Option<PathBuf>,
    /// Take the workload from the cluster's history, from this time on, such as 7d or 2027-01-31
    #[arg(long, value_name = "TIME", value_parser = period::time, conflicts_with = "workload")]
    history: Option<i64>,
    /// Leave out the applications that were submitted from this time on
    #[arg(long, value_name = "TIME", value_parser = period::time, requires = "history")]
    history_until: Option<i64>,
    /// The conf directory of the cluster whose history is read [default: the first --conf if it
    /// names a ResourceManager, else $HADOOP_CONF_DIR, else the local cluster's]
    #[arg(long, value_name = "DIR", requires = "history")]
    cluster: Option<PathBuf>,
    /// Stop each simulation after this much simulated time, such as 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Duration>,
    /// The date of the first submission, such as "2027-01-04 08:00". It decides which queue
    /// schedules apply [default: as recorded, else a Monday at midnight]
    #[arg(long, value_name = "DATE")]
    start: Option<String>,
    #[command(flatten)]
    assumptions: Assumptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Assumptions, for what a capture or a trace does not record")]
struct Assumptions {
    /// How many nodes there are, or a saved /ws/v1/cluster/nodes reply
    #[arg(long, value_name = "COUNT|FILE", value_parser = nodes)]
    nodes: Option<Nodes>,
    /// The memory of every node
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    node_memory: Option<u32>,
    /// The vcores of every node
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    node_vcores: Option<u32>,
    /// The memory of every AM
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    am_memory: Option<u32>,
    /// Submit to these queues in turn. `default` leaves it to the placement rules
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = name)]
    queues: Vec<String>,
    /// Users' groups, as `hdfs groups USER...` prints them. With them, queue ACLs are checked
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// For a capture or a SWIM trace: how long a task runs [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    task_time: Option<Duration>,
    /// For a capture: each application asks for this multiple of its average allocation [default: 1]
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    demand: Option<f64>,
    /// For a SWIM trace: how many users share the jobs [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    users: Option<u32>,
}

pub fn time(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(400 * 24 * 3600);
    let time = heddle_config::when::length(text).ok();
    time.filter(|time| allowed.contains(time))
        .ok_or("write a time from 1s to 400d, such as 90s or 2h")
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|factor| (1.0..=1000.0).contains(factor))
        .ok_or("write a number from 1 to 1000")
}

fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name is empty")
}

fn nodes(text: &str) -> Result<Nodes, &'static str> {
    match text.parse() {
        Ok(0) => Err("a cluster needs a node"),
        Ok(count) => Ok(Nodes::Count(count)),
        Err(_) => Ok(Nodes::Reply(text.into())),
    }
}

impl WorkloadArgs {
    pub fn is_given(&self) -> bool {
        self.workload.is_some() || self.history.is_some()
    }

    /// `conf` is the first configuration that is to be played.
    pub fn open(self, conf: &Path) -> Result<(Work, Options)> {
        let work = match (self.workload, self.history) {
            (Some(file), _) => Work::File(file),
            (None, Some(since)) => {
                let cluster = ClusterArgs {
                    conf: self.cluster.or(names_a_manager(conf).then(|| conf.to_owned())),
                };
                let fetched = fetch(cluster, since, self.history_until.unwrap_or(i64::MAX));
                Work::Demand(tokio::runtime::Runtime::new()?.block_on(fetched)?)
            }
            (None, None) => bail!("there is no workload; name a file, or give --history 7d"),
        };
        let Assumptions {
            nodes,
            node_memory,
            node_vcores,
            am_memory,
            queues,
            groups,
            task_time,
            demand,
            users,
        } = self.assumptions;
        let (until, start) = (self.until, self.start);
        Ok((
            work,
            Options {
                nodes,
                node_memory,
                node_vcores,
                am_memory,
                task_time,
                demand,
                queues,
                users,
                groups,
                start,
                until,
                ..Options::default()
            },
        ))
    }
}

fn names_a_manager(conf: &Path) -> bool {
    let keys =
        ["address", "hostname", "ha.rm-ids"].map(|name| format!("yarn.resourcemanager.{name}"));
    Properties::read(conf)
        .best_effort()
        .is_some_and(|all| keys.iter().any(|key| all.get(key).is_some()))
}

async fn fetch(cluster: ClusterArgs, since: i64, until: i64) -> Result<Demand> {
    let (mut cluster, mut all, bar) =
        (cluster.open()?, Demand::default(), ProgressBar::new_spinner());
    loop {
        all.extend(
            cluster
                .ask_history(&Question::Demand { since, until, after: all.next.clone() })
                .await?,
        );
        bar.set_message(format!("reading the history: {} applications", all.apps.len()));
        if all.next.is_none() {
            bar.finish_and_clear();
            return Ok(all);
        }
    }
}
