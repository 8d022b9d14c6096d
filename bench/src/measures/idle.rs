//! Heartbeats that have no news.

use anyhow::Result;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::echo;
use crate::figures::Better::{Less, Neither};
use crate::figures::Figures;
use crate::load::{Demand, Work};
use crate::subject::Manager;

const CONTAINERS: usize = 30;
const A_DAY_MS: u64 = 24 * 3600 * 1000;

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let mut conf = trial.conf();
    conf.shape.node_gib = 2 * CONTAINERS as i64;
    let work = Work { demand: Demand::Share, task_life: A_DAY_MS..A_DAY_MS + 1, app_life: None };
    let run = trial.start(conf, work, AMPLE_HEAP_MIB).await?;
    let all = conf.shape.nodes * CONTAINERS;
    run.load.until("the cluster to fill", || run.load.running() == all).await?;
    trial.warm_up().await;
    for _ in 0..trial.pace.rounds {
        let (tally, cpu) = run.round().await?;
        figures.fell_behind |= !tally.is_answered();
        figures.add("CPU a heartbeat, µs", Less, cpu * 1e6 / tally.heartbeats as f64);
    }
    let (bytes, round) = (run.load.node_status(), run.round);
    drop(run);
    if trial.manager == Manager::Heddle {
        figures.add("bytes", Neither, bytes.len() as f64);
        for cost in echo::cost(&bytes, conf.shape.nodes, trial.pace.rounds, round).await? {
            figures.add("CPU an echo, µs", Neither, cost);
        }
    }
    Ok(())
}
