//! Heartbeats that have no news.

use std::time::Duration;

use anyhow::Result;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::echo;
use crate::figures::Better::{Less, Neither};
use crate::figures::Figures;
use crate::load::Work;
use crate::subject::Manager;

const CONTAINERS: usize = 30;
/// How long Heddle lets the heartbeats of 1,000 nodes gather.
const PAUSE: Duration = Duration::from_millis(30);

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let mut conf = trial.conf();
    conf.shape.node_gib = 2 * CONTAINERS as i64;
    let run = trial.start(conf, Work::STILL, AMPLE_HEAP_MIB).await?;
    let all = conf.shape.nodes * CONTAINERS;
    run.load.until("the cluster to fill", || run.load.running() == all).await?;
    trial.warm_up().await;
    let (mut total_cpu, mut heartbeats) = (0.0, 0.0);
    for _ in 0..trial.pace.rounds {
        let (tally, cpu) = run.round().await?;
        figures.fell_behind |= !tally.is_answered();
        figures.add("CPU a heartbeat, µs", Less, cpu * 1e6 / tally.heartbeats as f64);
        (total_cpu, heartbeats) = (total_cpu + cpu, heartbeats + tally.heartbeats as f64);
    }
    let (bytes, round) = (run.load.node_status(), run.round);
    drop(run);
    if trial.manager == Manager::Heddle {
        figures.add("bytes", Neither, bytes.len() as f64);
        for (name, pause) in [("an echo", Duration::ZERO), ("an echo that pauses", PAUSE)] {
            let costs =
                echo::cost(&bytes, conf.shape.nodes, pause, trial.pace.rounds, round).await?;
            for cost in costs {
                figures.add(&format!("CPU of {name}, µs"), Neither, cost);
                figures.add(&format!("times {name}"), Neither, total_cpu * 1e6 / heartbeats / cost);
            }
        }
    }
    Ok(())
}
