//! Many nodes that log in at one moment, while those that are in already go on with their work.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::{AMPLE_HEAP_MIB, Trial, without_failure};
use crate::figures::Better::{Less, Neither};
use crate::figures::Figures;
use crate::load::{Load, Work, percentile_ms};
use crate::shape::Shape;

/// A heartbeat counts as lost only once its node sends the next.
const AFTERMATH: Duration = Duration::from_secs(2);

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (mut conf, at_work) = (trial.conf(), Shape::of(1));
    let newcomers = conf.shape.nodes;
    conf.shape = Shape { nodes: at_work.nodes + newcomers, ..at_work };
    for _ in 0..trial.pace.rounds {
        let site = trial.site(conf)?;
        let subject = site.start(AMPLE_HEAP_MIB)?;
        let load = Load::start_before(&site, at_work, Work::STANDARD, newcomers).await?;
        trial.warm_up().await;
        let before = subject.process.cpu()?;
        let storm = async {
            let started = Instant::now();
            let _nodes = load.add_late_nodes().await?;
            let spent = (started.elapsed(), subject.process.cpu()? - before);
            sleep(AFTERMATH).await;
            anyhow::Ok(spent)
        };
        let (tally, spent) = load.watch(storm).await;
        let (tally, (time, cpu)) = (without_failure(tally)?, spent?);
        figures.add("until all have registered, s", Less, time.as_secs_f64());
        figures.add("CPU a node, µs", Less, cpu.as_secs_f64() * 1e6 / newcomers as f64);
        figures.add("heartbeats", Neither, tally.heartbeats as f64);
        figures.add("heartbeats lost", Neither, tally.lost_heartbeats as f64);
        let times = tally.allocates.iter().map(|(_, time)| *time);
        figures.add("allocate p99, ms", Less, percentile_ms(times, 99));
    }
    Ok(())
}
