//! A full cluster with a backlog: what it costs in CPU and in memory.

use anyhow::{Result, bail};

use super::{AMPLE_HEAP_MIB, Run, Trial};
use crate::figures::Better::{Less, More, Neither};
use crate::figures::Figures;
use crate::load::Work;
use crate::subject::Manager;

/// Gives whether the load was held in most rounds.
async fn rounds(trial: &Trial, run: &Run, figures: &mut Figures) -> Result<bool> {
    trial.warm_up().await;
    let mut held = 0;
    for _ in 0..trial.pace.rounds {
        let (tally, cpu) = run.round().await?;
        let (containers, seconds) = (tally.containers as f64, tally.time.as_secs_f64());
        figures.add("containers a CPU-second", More, containers / cpu);
        figures.add("containers a second", Neither, containers / seconds);
        figures.add("cores", Neither, cpu / seconds);
        figures.add("containers running", Neither, run.load.running() as f64);
        figures.add("memory busy, %", Neither, tally.busy * 100.0);
        figures.add("heartbeats lost", Neither, tally.lost_heartbeats as f64);
        held += usize::from(tally.is_held());
    }
    figures.add("rounds held", Neither, held as f64);
    Ok(2 * held > trial.pace.rounds)
}

async fn with_peak(trial: &Trial, run: Run, figures: &mut Figures) -> Result<()> {
    rounds(trial, &run, figures).await?;
    // With an ample heap, stock's peak says nothing of what it needs.
    if trial.manager == Manager::Heddle {
        figures.add("peak memory, MiB", Neither, run.subject.process.peak_mib()?);
    }
    Ok(())
}

pub async fn rate(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let run = trial.start(trial.conf(), Work::STANDARD, AMPLE_HEAP_MIB).await?;
    with_peak(trial, run, figures).await
}

pub async fn large(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let mut conf = trial.conf();
    // Room for a little over 30 containers, as some of it always awaits an AM's next call.
    (conf.shape.nodes, conf.shape.node_gib) = (3 * conf.shape.nodes, 68);
    let work = Work { task_life: 2_000..118_000, ..Work::STANDARD };
    with_peak(trial, trial.start(conf, work, AMPLE_HEAP_MIB).await?, figures).await
}

pub async fn memory(trial: &Trial, figures: &mut Figures) -> Result<()> {
    for &heap in &trial.pace.heaps {
        let peak = async {
            let run = trial.start(trial.conf(), Work::STANDARD, heap).await?;
            match rounds(trial, &run, &mut Figures::default()).await? {
                true => run.subject.process.peak_mib(),
                false => bail!("it fell behind"),
            }
        };
        match peak.await {
            Ok(peak) => {
                figures.add("peak memory, MiB", Less, peak);
                if trial.manager != Manager::Heddle {
                    figures.add("heap, MiB", Neither, heap.into());
                }
                return Ok(());
            }
            Err(error) if trial.manager == Manager::Heddle => return Err(error),
            Err(error) => eprintln!(
                "  not with {heap} MiB: {}",
                format!("{error:#}").lines().next().unwrap_or_default()
            ),
        }
    }
    bail!("no heap holds the load")
}
