//! A full cluster with a backlog: what it costs in CPU and in memory.

use std::io;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::time::sleep;

use super::{AMPLE_HEAP_MIB, Run, Trial};
use crate::conf::Policy;
use crate::figures::Better::{Less, More, Neither};
use crate::figures::Figures;
use crate::load::{Work, percentile_ms};
use crate::shape::Shape;
use crate::subject::Manager;

const ORDERING_THREAD: &str = "manager";
const LARGE_CONTAINERS_A_NODE: usize = 20;

/// The load counts as held if it is in most rounds.
async fn rounds(trial: &Trial, run: &Run, figures: &mut Figures) -> Result<()> {
    trial.warm_up().await;
    let mut held = 0;
    for _ in 0..trial.pace.rounds {
        let ordering = || run.subject.process.cpu_of(ORDERING_THREAD);
        let (before, (tally, cpu)) = (ordering()?, run.round().await?);
        let (containers, seconds) = (tally.containers as f64, tally.time.as_secs_f64());
        figures.add("containers a CPU-second", More, containers / cpu);
        figures.add("containers a second", Neither, containers / seconds);
        figures.add("cores", Neither, cpu / seconds);
        if trial.manager == Manager::Heddle {
            let part = (ordering()? - before).as_secs_f64() / cpu;
            figures.add("the ordering thread's part, %", Neither, part * 100.0);
        }
        if trial.mix.is_some() {
            figures.add("jobs a second", Neither, tally.finished_apps as f64 / seconds);
            figures.add("preempted a second", Neither, tally.preempted as f64 / seconds);
            figures.add(
                "on their hosts a second",
                Neither,
                tally.local_containers as f64 / seconds,
            );
        }
        let times = tally.allocates.iter().map(|(_, time)| *time);
        figures.add("allocate, median, ms", Neither, percentile_ms(times, 50));
        figures.add("containers running", Neither, run.load.running() as f64);
        figures.add("memory busy, %", Neither, tally.busy * 100.0);
        figures.add("heartbeats lost", Neither, tally.lost_heartbeats as f64);
        held += usize::from(tally.is_held(trial.mix.is_some()));
    }
    figures.add("rounds held", Neither, held as f64);
    figures.fell_behind = 2 * held <= trial.pace.rounds;
    Ok(())
}

async fn with_peak(trial: &Trial, run: &Run, figures: &mut Figures) -> Result<()> {
    rounds(trial, run, figures).await?;
    // With an ample heap, stock's peak says nothing of what it needs.
    if trial.manager == Manager::Heddle {
        figures.add("peak memory, MiB", Neither, run.subject.process.peak_mib()?);
    }
    Ok(())
}

pub async fn rate(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let run = trial.start(trial.conf(), Work::STANDARD, AMPLE_HEAP_MIB).await?;
    with_peak(trial, &run, figures).await
}

pub async fn large(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let mut conf = trial.conf();
    conf.shape = Shape {
        nodes: 10_000 * trial.tenths,
        // Room for a little over 20 containers. Fair's reservations give the large ones a greater part.
        node_gib: if trial.policy == Policy::Fair { 58 } else { 48 },
        node_beat: Duration::from_secs(3),
        nodes_a_connection: 10,
        ..conf.shape
    };
    let work = Work { task_life: 2_000..118_000, ..Work::STANDARD };
    let longest = Duration::from_millis(work.task_life.end);
    let run = trial.start(conf, work, AMPLE_HEAP_MIB).await?;
    // Containers end at their steady rate only once all of the first wave have.
    sleep(longest).await;
    with_peak(trial, &run, figures).await?;
    let (running, due) = (run.load.running(), LARGE_CONTAINERS_A_NODE * conf.shape.nodes);
    ensure!(running >= due, "only {running} containers run, not {due}");
    Ok(())
}

async fn peak_if_held(trial: &Trial, heap_mib: u32) -> Result<f64> {
    let run = trial.start(trial.conf(), Work::STANDARD, heap_mib).await?;
    let mut tried = Figures::default();
    let outcome = rounds(trial, &run, &mut tried).await;
    run.load.stop().await;
    outcome?;
    ensure!(!tried.fell_behind, "it fell behind");
    run.subject.process.peak_mib()
}

/// That is the load's own failure, which says nothing of the heap.
fn is_port_taken(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|own| own.kind() == io::ErrorKind::AddrInUse)
}

/// Stock is given each heap in turn, until one holds the load.
pub async fn memory(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let is_stock = trial.manager != Manager::Heddle;
    for (failed, &heap) in trial.pace.heaps.iter().enumerate() {
        match peak_if_held(trial, heap).await {
            Ok(peak) => {
                figures.add("peak memory, MiB", Less, peak);
                if is_stock {
                    figures.add("heap, MiB", Neither, heap.into());
                    figures.add("smaller heaps that did not hold the load", Neither, failed as f64);
                }
                return Ok(());
            }
            Err(error) if is_stock && !is_port_taken(&error) => {
                let cause = format!("{error:#}");
                eprintln!("  not with {heap} MiB: {}", cause.lines().next().unwrap_or_default());
            }
            Err(error) => return Err(error),
        }
    }
    bail!("no heap holds the load; add larger ones with --heaps")
}
