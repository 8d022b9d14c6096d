//! What can be measured, and what the measures share.

mod administration;
mod disturbance;
mod idle;
mod interfaces;
mod jobs;
mod latency;
mod logins;
mod pages;
mod queues;
mod recovery;
mod soak;
mod takeover;
mod throughput;
mod timer;
mod what_if;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::value_parser;
use tokio::time::sleep;

use crate::access::Access;
use crate::conf::{Conf, Policy};
use crate::figures::Figures;
use crate::load::{Load, Tally, Work, dashboards};
use crate::mix::Mix;
use crate::shape::Shape;
use crate::subject::{Manager, Site, Subject};

/// A heap so large that stock's collector is no burden.
const AMPLE_HEAP_MIB: u32 = 8192;
/// Hadoop's default.
const USUAL_HISTORY: usize = 1000;
const HEDDLE_WARM_UP: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// Containers for each CPU-second, in a full cluster with a backlog
    Throughput,
    /// Peak memory under that load, for stock with the smallest heap that holds it
    Memory,
    /// From spark-submit to the first task, and a short MapReduce job, on a stock NodeManager
    Jobs,
    /// Each REST route, RPC and command, on a small cluster and a large one
    Interfaces,
    /// Changes of labels and queues, and the commands that move the state, at two sizes
    Administration,
    /// From ask to grant, with room free
    Latency,
    /// CPU for each heartbeat that lists 30 containers and has no news, beside a socket echo
    Idle,
    /// From the start until serving, with 1,000 applications for each tenth to recover
    Recovery,
    /// From winning the election until serving, with 1,000 applications for each tenth in ZooKeeper
    Takeover,
    /// 500 nodes for each tenth log in at once, beside a tenth of the standard load
    Logins,
    /// Memory for each empty queue, from 1,000 queues against 21,000 (Heddle only)
    Queues,
    /// 10,000 nodes and 200,000 containers for each tenth, ten nodes to a connection (Heddle only)
    Large,
    /// The time of `allocate` during refreshes, node storms and listings (Heddle only)
    Disturbance,
    /// The time of `allocate` with preemption at work, against preemption off (Heddle only)
    Preemption,
    /// Each page of the console at 10,000 queues and a million past applications, against a tenth (Heddle only)
    Pages,
    /// `heddle what-if` on traces/FB-2010_samples_24_times_1hr_0.tsv under $HEDDLE_SAMPLES
    WhatIf,
    /// Memory over time, while applications and nodes come and go (Heddle only)
    Soak,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Pace {
    /// How often each figure is taken
    #[arg(long, default_value = "3", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    pub rounds: usize,
    /// The length of a round, which under a mix of jobs is rounded up to a multiple of 15
    #[arg(long, default_value = "4", value_parser = value_parser!(u64).range(1..))]
    pub seconds: u64,
    /// Seconds under load before stock's first round, and before either's under a mix of jobs
    #[arg(long, default_value = "45")]
    pub warm_up: u64,
    /// The heaps, in MiB, that `memory` tries in turn
    #[arg(long, value_delimiter = ',', default_value = "320,400,512,640,800,1024,1280,1600,2048")]
    pub heaps: Vec<u32>,
    /// Turn Heddle's history off, to see what it costs
    #[arg(long)]
    pub without_history: bool,
    /// Another build of `heddle`, which `what-if` is compared with
    #[arg(long, value_name = "FILE")]
    pub earlier: Option<PathBuf>,
    /// The length of the soak
    #[arg(long, default_value = "30", value_parser = value_parser!(u32).range(1..))]
    pub minutes: u32,
}

/// One measure of one manager.
#[derive(Clone)]
pub struct Trial {
    pub manager: Manager,
    pub policy: Policy,
    pub tenths: usize,
    pub mix: Option<Mix>,
    pub pace: Pace,
    pub access: Access,
    /// Takes the conf directory, the state and the log.
    pub dir: PathBuf,
}

impl Measure {
    /// The sizes to measure, in tenths of the standard load.
    pub fn sizes(self) -> &'static [u8] {
        match self {
            // On 2 cores, stock keeps up with no more.
            Measure::Throughput | Measure::Latency | Measure::Idle | Measure::Memory => &[2],
            Measure::Soak | Measure::Queues | Measure::Pages | Measure::Jobs => &[1],
            Measure::Interfaces | Measure::Administration => &[1, 5],
            _ => &[10],
        }
    }

    /// The others have a plain load of their own.
    pub fn takes_any_load(self) -> bool {
        matches!(self, Measure::Throughput | Measure::Memory | Measure::Preemption)
    }

    pub fn suits(self, manager: Manager) -> bool {
        match self {
            Measure::Throughput | Measure::Latency => true,
            // Threads that schedule all the time can only add to these.
            Measure::Memory
            | Measure::Jobs
            | Measure::Interfaces
            | Measure::Administration
            | Measure::Idle
            | Measure::Recovery
            | Measure::Takeover
            | Measure::Logins => manager != Manager::StockAsync,
            _ => manager == Manager::Heddle,
        }
    }

    /// Those that read the web or run a command have no login for it.
    pub fn suits_kerberos(self) -> bool {
        !matches!(
            self,
            Measure::Disturbance
                | Measure::Jobs
                | Measure::Interfaces
                | Measure::Administration
                | Measure::Pages
                | Measure::Queues
                | Measure::Soak
                | Measure::WhatIf
        )
    }

    pub async fn take(self, trial: &Trial, figures: &mut Figures) -> Result<()> {
        match self {
            Measure::Throughput => throughput::rate(trial, figures).await,
            Measure::Memory => throughput::memory(trial, figures).await,
            Measure::Large => throughput::large(trial, figures).await,
            Measure::Jobs => jobs::take(trial, figures),
            Measure::Interfaces => interfaces::take(trial, figures).await,
            Measure::Administration => administration::take(trial, figures).await,
            Measure::Preemption => disturbance::by_preemption(trial, figures).await,
            Measure::Latency => latency::take(trial, figures).await,
            Measure::Idle => idle::take(trial, figures).await,
            Measure::Logins => logins::take(trial, figures).await,
            Measure::Queues => queues::take(trial, figures).await,
            Measure::Pages => pages::take(trial, figures).await,
            Measure::Recovery => recovery::take(trial, figures).await,
            Measure::Takeover => takeover::take(trial, figures).await,
            Measure::Disturbance => disturbance::take(trial, figures).await,
            Measure::WhatIf => what_if::take(trial, figures),
            Measure::Soak => soak::take(trial, figures).await,
        }
    }
}

/// A manager under load.
struct Run {
    load: Load,
    subject: Subject,
    site: Site,
    round: Duration,
}

impl Trial {
    fn conf(&self) -> Conf {
        Conf {
            shape: Shape { mix: self.mix, ..Shape::of(self.tenths) },
            policy: self.policy,
            is_asynchronous: self.manager == Manager::StockAsync,
            records_history: !self.pace.without_history,
            history: USUAL_HISTORY,
            preempts: true,
        }
    }

    fn site(&self, conf: Conf) -> Result<Site> {
        Site::new(self.manager, conf, self.access.clone(), self.dir.clone())
    }

    async fn start(&self, conf: Conf, work: Work, heap_mib: u32) -> Result<Run> {
        let site = self.site(conf)?;
        let subject = site.start(heap_mib)?;
        let load = Load::start(&site, conf.shape, work).await?;
        // Otherwise most rounds would lack the dashboards' calls.
        let cycle = if conf.shape.mix.is_some() { dashboards::CYCLE.as_secs() } else { 1 };
        let round = Duration::from_secs(self.pace.seconds.next_multiple_of(cycle));
        Ok(Run { load, subject, site, round })
    }

    /// Heddle has nothing to compile, and needs only the first wave of tasks or of jobs to pass.
    async fn warm_up(&self) {
        match self.manager {
            Manager::Heddle if self.mix.is_none() => sleep(HEDDLE_WARM_UP).await,
            _ => sleep(Duration::from_secs(self.pace.warm_up)).await,
        }
    }
}

impl Run {
    /// What the load sees in one round, and the CPU-seconds that the manager uses for it.
    async fn round(&self) -> Result<(Tally, f64)> {
        let before = self.subject.process.cpu()?;
        let (tally, ()) = self.load.watch(sleep(self.round)).await;
        let cpu = self.subject.process.cpu()? - before;
        Ok((without_failure(tally)?, cpu.as_secs_f64()))
    }
}

fn without_failure(tally: Tally) -> Result<Tally> {
    match &tally.first_failure {
        Some(failure) => bail!("{failure}"),
        None => Ok(tally),
    }
}
