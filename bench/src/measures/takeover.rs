//! A standby's takeover from a manager of the other kind, with applications that are all still to run.

use std::time::Duration;

use anyhow::{Context, Result};
use heddle_interop::ZooKeeper;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use zookeeper_client::Client;

use super::{AMPLE_HEAP_MIB, Trial};
use crate::figures::Better::Less;
use crate::figures::Figures;
use crate::load::users::Users;
use crate::subject::{Manager, Site};

const APPS_A_TENTH: usize = 1000;
const POLL: Duration = Duration::from_millis(2);
/// A standby has this long to finish its start.
const SETTLE: Duration = Duration::from_secs(8);
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(300);
const LOCK: &str = "/yarn-leader-election/bench/ActiveStandbyElectorLock";

/// Makes the sites the managers `rm0` and `rm1` of one cluster.
fn pair_up(sites: &[Site; 2], zookeeper: &ZooKeeper) -> Result<()> {
    let class = "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";
    let shared = [
        ("ha.enabled", "true"),
        ("ha.rm-ids", "rm0,rm1"),
        ("cluster-id", "bench"),
        ("store.class", class),
        ("zk-address", &zookeeper.address().to_string()),
    ];
    let mut shared = Vec::from(
        shared.map(|(key, value)| (format!("yarn.resourcemanager.{key}"), value.to_owned())),
    );
    for (number, site) in sites.iter().enumerate() {
        shared.extend(
            site.ports
                .properties()
                .into_iter()
                .map(|(key, value)| (format!("{key}.rm{number}"), value)),
        );
    }
    for (number, site) in sites.iter().enumerate() {
        site.add_settings(
            &[&shared[..], &[("yarn.resourcemanager.ha.id".to_owned(), format!("rm{number}"))]]
                .concat(),
        )?;
    }
    Ok(())
}

/// Returns as `rm1` takes the election's lock.
async fn election_won(client: &Client) -> Result<Instant> {
    loop {
        let (_, watcher) = client.check_and_watch_stat(LOCK).await?;
        if client.get_data(LOCK).await.is_ok_and(|(claim, _)| claim.ends_with(b"rm1")) {
            return Ok(Instant::now());
        }
        watcher.changed().await;
    }
}

pub async fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let (conf, count) = (trial.conf(), APPS_A_TENTH * trial.tenths);
    let other = if trial.manager == Manager::Heddle { Manager::Stock } else { Manager::Heddle };
    let site = |manager, name| Site::new(manager, conf, trial.access.clone(), trial.dir.join(name));
    let (sites, home) = ([site(other, "rm0")?, site(trial.manager, "rm1")?], tempfile::tempdir()?);
    let zookeeper = ZooKeeper::start(home.path())?;
    pair_up(&sites, &zookeeper)?;
    let users = sites.each_ref().map(|site| Users::new(site, conf.shape));
    let mut active = sites[0].start(AMPLE_HEAP_MIB)?;
    sleep(SETTLE).await;
    let last = users[0].submit_waiting(0..count).await?.context("nothing was submitted")?;
    let served = async |number: usize| {
        while users[number].report(count - 1, last).await.is_err() {
            sleep(POLL).await;
        }
    };
    for round in 0..trial.pace.rounds {
        let mut standby = sites[1].start_standby(AMPLE_HEAP_MIB)?;
        sleep(SETTLE).await;
        let client = Client::connect(&zookeeper.address().to_string()).await?;
        let stopped = spawn_blocking(move || active.stop());
        let takeover = async {
            let won = election_won(&client).await?;
            served(1).await;
            anyhow::Ok(won.elapsed())
        };
        let time = timeout(TAKEOVER_TIMEOUT, takeover)
            .await
            .context("the standby did not take over")??;
        figures.add("from the election until serving, s", Less, time.as_secs_f64());
        stopped.await??;
        standby.stop()?;
        if round + 1 == trial.pace.rounds {
            break;
        }
        active = sites[0].start(AMPLE_HEAP_MIB)?;
        timeout(TAKEOVER_TIMEOUT, served(0)).await.context("the other did not take over again")?;
    }
    Ok(())
}
