//! Memory over time, while applications finish, nodes restart and the queues are refreshed.

use std::time::Duration;

use anyhow::Result;
use heddle_wire::proto::RefreshQueuesRequestProto;
use tokio::time::{Instant, sleep_until};

use super::disturbance::call_aside;
use super::{AMPLE_HEAP_MIB, Trial, without_failure};
use crate::figures::Better::Neither;
use crate::figures::Figures;
use crate::load::Work;

const MINUTE: Duration = Duration::from_secs(60);
/// The minutes whose readings make one figure.
const SPAN: u32 = 5;
const RESTARTS_A_MINUTE: usize = 50;

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (conf, work) = (trial.conf(), Work { app_life: Some(10..50), ..Work::STANDARD });
    let run = trial.start(conf, work, AMPLE_HEAP_MIB).await?;
    let (started, mut containers, mut apps) = (Instant::now(), 0, 0);
    for minute in 0..trial.pace.minutes {
        let churn = async {
            let first = fastrand::usize(..=conf.shape.nodes - RESTARTS_A_MINUTE);
            run.load.restart_nodes(first..first + RESTARTS_A_MINUTE).await?;
            call_aside::<_, ()>(run.site.ports.admin.address(), RefreshQueuesRequestProto {})
                .await?;
            sleep_until(started + MINUTE * (minute + 1)).await;
            run.subject.process.resident_mib()
        };
        let (tally, resident) = run.load.watch(churn).await;
        let (tally, resident) = (without_failure(tally)?, resident?);
        (containers, apps) = (containers + tally.containers, apps + tally.finished_apps);
        eprintln!("  minute {}: {resident:.1} MiB", minute + 1);
        let first = minute / SPAN * SPAN;
        figures.add(
            &format!("MiB in minutes {} to {}", first + 1, first + SPAN),
            Neither,
            resident,
        );
    }
    figures.add("containers", Neither, containers as f64);
    figures.add("applications", Neither, apps as f64);
    Ok(())
}
