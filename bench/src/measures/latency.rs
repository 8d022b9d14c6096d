//! From ask to grant, in a cluster that is nearly empty.

use anyhow::Result;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::figures::Better::{Less, Neither};
use crate::figures::Figures;
use crate::load::{Demand, Work, percentile_ms};

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let work = Work { demand: Demand::Trickle, ..Work::STANDARD };
    let run = trial.start(trial.conf(), work, AMPLE_HEAP_MIB).await?;
    trial.warm_up().await;
    for _ in 0..trial.pace.rounds {
        let (tally, _) = run.round().await?;
        figures.fell_behind |= !tally.is_answered();
        figures.add(
            "grants a second",
            Neither,
            tally.waits.len() as f64 / tally.time.as_secs_f64(),
        );
        for (name, percent) in [("median, ms", 50), ("99th percentile, ms", 99)] {
            figures.add(name, Less, percentile_ms(tally.waits.iter().copied(), percent));
        }
    }
    Ok(())
}
