//! A start after a crash, with applications that are all still to run.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

use super::{AMPLE_HEAP_MIB, Trial};
use crate::figures::Better::Less;
use crate::figures::Figures;
use crate::load::users::Users;

const APPS_A_TENTH: usize = 1000;
const POLL: Duration = Duration::from_millis(5);
const START_TIMEOUT: Duration = Duration::from_secs(300);

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (conf, count) = (trial.conf(), APPS_A_TENTH * trial.tenths);
    let site = std::sync::Arc::new(trial.site(conf)?);
    let mut subject = site.start(AMPLE_HEAP_MIB)?;
    let users = Users::new(&site, conf.shape);
    let last = users.submit_waiting(0..count).await?.context("nothing was submitted")?;
    for _ in 0..trial.pace.rounds {
        drop(subject);
        let (started, site) = (Instant::now(), site.clone());
        // The harness waits for more than is asked here, and looks less often.
        let start = tokio::task::spawn_blocking(move || site.start(AMPLE_HEAP_MIB));
        let served = timeout(START_TIMEOUT, async {
            while users.report(count - 1, last).await.is_err() {
                sleep(POLL).await;
            }
            started.elapsed()
        });
        let served = served.await;
        subject = start.await??;
        let time = served.context("the last application was not recovered")?;
        figures.add("until serving, s", Less, time.as_secs_f64());
    }
    Ok(())
}
